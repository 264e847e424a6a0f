"""The inputs from which each fuzz target starts."""

import gzip
import io
import itertools
import json
import struct
import tempfile
import warnings
from pathlib import Path

import numpy as np

import headrace as hr

ARCHIVED_MODEL = Path(__file__).parents[1] / "python" / "archive" / "version_1.safetensors"
QUANTIZED_MODEL = ARCHIVED_MODEL.with_name("version_2.safetensors")
LARGEST = 4096


def idx():
    for code, dtype in (0x08, "u1"), (0x0C, ">i4"), (0x0D, ">f4"), (0x0E, ">f8"):
        for shape in (), (3,), (2, 1, 3):
            header = bytes([0, 0, code, len(shape)]) + np.array(shape, ">u4").tobytes()
            yield header + np.ones(shape, dtype).tobytes()
    yield gzip.compress(b"\0\0\x08\x01\0\0\0\x40" + bytes(range(64)), mtime=0)


def npy():
    for version in (1, 0), (2, 0), (3, 0):
        for array in np.eye(2, 3, dtype=">f4").T, np.array(True), np.zeros((0, 2), "i8"):
            file = io.BytesIO()
            np.lib.format.write_array(file, array, version)
            yield file.getvalue()
    yield gzip.compress(file.getvalue(), mtime=0)


def gzipped():
    texts = b"", b"abc" * 300, bytes(range(256)), Path(__file__).read_bytes()[:900]
    members = [gzip.compress(text, level, mtime=0) for text in texts for level in (0, 9)]
    yield from members
    yield members[3] + members[7] + bytes(3)
    yield b"\x1f\x8b\x08\x1e" + bytes(6) + b"\2\0exname\0comment\0cc" + members[3][10:]


def ctf():
    sequences = (
        "0 |x 1 -2.5e+003 |s 8:.5 0:1 |# note\r\n|w 999:1 |other 1\n12 |w 0:1|x inf 3 |s\n\n"
    )
    rows = "|x 0.00295637000917764240 12345678901234567890\t|s 1:2 |w 7:1\n" * 5
    for text in sequences, rows:
        for encoding in "utf-8", "utf-8-sig", "utf-16", "utf-16-be":
            yield text.encode(encoding)


def json_texts():
    value = {"a": [0, -1, 2.5e-300, 2**64, True, False, None], "é😀\n": {"": [[], {}]}}
    yield json.dumps(value).encode()
    yield json.dumps(value, ensure_ascii=False, indent="\t").encode()


def join(header, data):
    text = json.dumps(header, separators=(",", ":")).encode()
    return struct.pack("<Q", len(text)) + text + data


def safetensors():
    for dtype in "F64", "F32", "F16", "BF16", "I8", "U32", "I16", "F8_E5M2":
        size = 6 * int("".join(filter(str.isdigit, dtype[:4]))) // 8
        first = {"dtype": dtype, "shape": [2, 3], "data_offsets": [0, size]}
        second = {"dtype": "BOOL", "shape": [], "data_offsets": [size, size + 1]}
        yield join({"__metadata__": {"k": "v"}, "a": first, "b": second}, bytes(range(size + 1)))


def saved_parts(suffix="", source=ARCHIVED_MODEL):
    """For each output of the archived model, a file with only what that needs."""
    model = hr.load(source)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"part{suffix}"
        for output in model.outputs():
            try:
                model.save(path, [output.name])
            except hr.Error:
                continue  # ONNX lacks some ops.
            yield path


def split(path):
    contents = path.read_bytes()
    end = 8 + struct.unpack_from("<Q", contents)[0]
    return json.loads(contents[8:end]), contents[end:]


def models():
    for path in itertools.chain(saved_parts(), saved_parts(source=QUANTIZED_MODEL)):
        yield path.read_bytes()
        header, data = split(path)
        del header["__metadata__"]["headrace.checksums"]  # They would stop every mutation.
        yield join(header, data)


def node_tests():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The cases compute their results, overflows included.
        return [case.model for case in collect_testcases(None)]


def control_flow():
    """A loop around a branch, and sizes that the data decides."""
    g = hr.Graph()
    x = g.input("x", ("n",))
    step, state = g.begin_loop(3, [x], condition=g.less(g.sum(x), 5.0), varying=[(0, 0)])
    after = g.cond(g.less(step, 1), g.concat([state, x]), state + 1)
    last, steps = g.end_loop(step, [after, step], condition=g.less(g.sum(after), 9.0), stacked=1)
    g.output("found", g.nonzero(last))
    g.output("counted", g.arange(g.cast(g.sum(g.cast(steps, "float32")), "int64")))
    return hr.Model(g)


def imported_parts():
    """A file for each of ONNX's ops that Headrace has, and one with control flow."""
    by_op = {model.graph.node[-1].op_type: model for model in reversed(node_tests())}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "part"
        control_flow().save(path)
        yield path
        for model in by_op.values():
            try:
                hr.load(model.SerializeToString()).save(path)
            except hr.FormatError:
                continue
            yield path


def graphs():
    for path in itertools.chain(saved_parts(), imported_parts()):
        graph = json.loads(split(path)[0]["__metadata__"]["headrace.graph"])
        graph["tensors"] = {
            name.removeprefix("__constant__."): {"dtype": value.dtype.name, "shape": value.shape}
            for name, value in hr.read_safetensors(path).items()
        }
        yield json.dumps(graph, separators=(",", ":")).encode()


def microsoft_ops():
    """A node of each, with the shapes that most of them take."""
    from onnx import TensorProto, helper

    shapes = {"x": [1, 2, 4], "w": [4, 12], "b": [12], "v": [4], "t": [2, 1]}
    heads = {"num_heads": 2}
    for op, inputs, attributes in (
        ("Attention", "xwb", heads),
        ("MultiHeadAttention", "xxx", heads),
        ("GroupQueryAttention", ["x", "x", "x", "", "", "n", "n"], heads | {"kv_num_heads": 2}),
        ("RotaryEmbedding", "xitt", {}),
        ("EmbedLayerNormalization", ["i", "", "e", "e", "", "v", "v"], {}),
        ("SkipLayerNormalization", "xxvv", {}),
        ("BiasGelu", "xv", {}),
        ("FusedMatMul", "xw", {"alpha": 0.5}),
    ):
        kinds = {name: (TensorProto.FLOAT, shape) for name, shape in shapes.items()}
        kinds |= {"e": (TensorProto.FLOAT, [4, 4]), "n": (TensorProto.INT32, [1])}
        kinds["i"] = TensorProto.INT64 if op == "RotaryEmbedding" else TensorProto.INT32, [1, 2]
        graph = helper.make_graph(
            [helper.make_node(op, list(inputs), ["y"], domain="com.microsoft", **attributes)],
            op,
            [helper.make_tensor_value_info(name, *kinds[name]) for name in kinds if name in inputs],
            [helper.make_empty_tensor_value_info("y")],
        )
        yield helper.make_model(graph)


def quantized_ops():
    """Those that read their weights as the file is imported."""
    from onnx import parser

    for weights, nodes in (
        (
            "uint8[2, 1, 2] b = {1, 2, 3, 4}, float[2] s = {1, 2}, uint8[2] z = {7, 8}",
            "y = com.microsoft.MatMulNBits<K = 4, N = 2, bits = 4, block_size = 4>(x, b, s, z)",
        ),
        (
            "int8[4, 2] b = {1, 2, 3, 4, 5, 6, 7, 8}, float[2] s = {1, 2}, int8[2] z = {0, 1}",
            "q, qs, qz = DynamicQuantizeLinear(x)  i = MatMulInteger(q, b, qz, z)  "
            "f = Cast<to = 1>(i)  both = Mul(qs, s)  y = Mul(f, both)",
        ),
        (
            "int8[4, 1] b = {1, 2, 3, 4}, float[2, 1] s = {1, 2}, float t = {0.5}",
            "w = DequantizeLinear<axis = 0, block_size = 2>(b, s)  q = QuantizeLinear(x, t)  "
            "r = DequantizeLinear(q, t)  y = MatMul(r, w)",
        ),
        (
            "int8[1, 4, 4] w = {1, 2, 3, 4, 5, 6, 7, 8, 1, 2, 3, 4, 5, 6, 7, 8}, "
            "int8[1, 1, 4] r = {1, 2, 3, 4}, float[1] s = {0.5}, int8[1] z = {1}",
            'y = com.microsoft.DynamicQuantizeLSTM(x, w, r, "", "", "", "", "", s, z, s, z)',
        ),
    ):
        yield parser.parse_model(f"""
            <ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
            g (float[2, 1, 4] x) => (float y) <{weights}> {{ {nodes} }}""")


def spelled_gru():
    """A masked Loop that import turns into a recurrent layer."""
    from onnx import parser

    return parser.parse_model("""
        <ir_version: 8, opset_import: ["": 15]>
        g (float[3, 2, 1] x, bool[3, 2, 1] m, float[2, 1] first) => (float[3, 2, 1] y)
        <float[1, 3] w = {1, 2, 3}, float[3] b = {4, 5, 6}, int64 n = {3}, bool on = {1}> {
            last, y = Loop(n, on, first) <body = g (int64 t, bool go, float[2, 1] h)
                                                => (bool more, float[2, 1] next, float[2, 1] out) {
                row = Gather(x, t)  live = Gather(m, t)  more = Less(t, n)
                a = Gemm(row, w, b)  a0, a1, a2 = Split<axis = 1>(a)
                s = MatMul(h, w)  s0, s1, s2 = Split<axis = 1>(s)
                u = Add(a0, s0)  z = Sigmoid(u)  v = Add(a1, s1)  r = Sigmoid(v)
                p = Mul(r, s2)  q = Add(a2, p)  c = Tanh(q)
                d = Sub(h, c)  e = Mul(z, d)  f = Add(c, e)
                next = Where(live, f, h)  out = Identity(next)
            }>
        }""")


def onnx_models():
    yield from (path.read_bytes() for path in saved_parts(".onnx"))
    yield from (path.read_bytes() for path in saved_parts(".onnx", QUANTIZED_MODEL))
    yield from (model.SerializeToString() for model in quantized_ops())
    yield control_flow().to_bytes("onnx")
    yield spelled_gru().SerializeToString()
    yield from (model.SerializeToString() for model in (*node_tests(), *microsoft_ops()))


SEEDS = {
    "idx": idx,
    "npy": npy,
    "gzip": gzipped,
    "ctf": ctf,
    "json": json_texts,
    "safetensors": safetensors,
    "model": models,
    "graph": graphs,
    "onnx": onnx_models,
}
