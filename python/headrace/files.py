"""Reading models, and plain files of named tensors."""

import os
import re
from collections.abc import Mapping

from . import _arguments as arguments
from ._arguments import PathLike
from ._calls import check, create
from ._ctrl_c import cancellable
from ._library import lib
from .batch import map_handle, new_tensors
from .model import Model
from .tensor import Tensor

_LONGEST_PATH = 32767


def load(
    path: "PathLike | bytes | bytearray | memoryview",
    device: str = "cpu",
    precision: str = "float32",
) -> Model:
    """Loads a model from a model file, a checkpoint or an ONNX file, whatever its extension.

    `path` may also be the contents of such a file, as from `Model.to_bytes`. Nothing in the file is
    executed, and the model does not depend on the file or the bytes afterwards. `device` and
    `precision` are as for `Model`: a file records neither.
    """
    if isinstance(path, bytes | bytearray | memoryview) and not _is_path(path):
        with memoryview(path) as contents:
            return object.__new__(Model)._load_bytes(contents, device, precision)
    passed = arguments.path(path), arguments.text(device, "device")
    read = cancellable(lib.hr_model_load_with_precision)
    handle = create("hr_model", read, *passed, arguments.text(precision, "precision"))
    return object.__new__(Model)._adopt(handle)


def _is_path(given: object) -> bool:
    """Python also writes paths as `bytes`. Every model has control characters, and few paths do."""
    if not isinstance(given, bytes) or not 0 < len(given) <= _LONGEST_PATH or b"\0" in given:
        return False
    return re.search(rb"[\x01-\x1f]", given) is None or os.path.lexists(given)


def read_safetensors(path: PathLike) -> dict[str, Tensor]:
    """Reads every tensor of a safetensors file into host memory. 16-bit floats become float32."""
    return new_tensors(cancellable(lib.hr_tensor_map_read_safetensors), arguments.path(path))


def write_safetensors(path: PathLike, tensors: Mapping[str, object]) -> None:
    """Writes named arrays or tensors as a safetensors file, which is replaced atomically.

    16-bit floats are written as float32, and narrow integers as int32 or int64.
    """
    check(
        cancellable(lib.hr_tensor_map_write_safetensors)(
            map_handle(tensors, "tensors"), arguments.path(path)
        )
    )
