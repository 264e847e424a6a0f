"""Takes safetensors files apart and puts them together, following docs/reference/formats.md."""

import json
import struct


def split(path):
    """The header, and the bytes that follow it."""
    contents = path.read_bytes()
    (length,) = struct.unpack_from("<Q", contents)
    return json.loads(contents[8 : 8 + length]), contents[8 + length :]


def join(path, header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)
    return path


def write_plain(path, tensors):
    """From {name: (the file's name for the dtype, array)}."""
    header, data = {}, b""
    for name, (dtype, array) in tensors.items():
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    return join(path, header, data)


def edit_graph(path, change):
    """Lets `change` edit the graph in place, and drops the checksums, as a forger could."""
    header, data = split(path)
    metadata = header["__metadata__"]
    graph = json.loads(metadata["headrace.graph"])
    change(graph)
    metadata["headrace.graph"] = json.dumps(graph)
    metadata.pop("headrace.checksums", None)
    return join(path, header, data)
