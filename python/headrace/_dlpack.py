"""The Python side of DLPack: capsules, device pairs and the stream protocol."""

from contextlib import suppress
from typing import Any

from . import _interpreter as interpreter
from ._arguments import int64, optional_text, text, wrong_type
from ._calls import create, get, get_int
from ._library import CData, ffi, lib
from .errors import DLPackError, DTypeError, Error, InvalidArgumentError

_CPU, _CUDA = 1, 2  # DLDeviceType
_NO_ORDERING, _LEGACY_DEFAULT_STREAM = -1, 1
_VERSION = (1, 0)

# A capsule's name before and after a consumer has taken its tensor, by whether it is versioned.
_NAMES = interpreter.immortal(
    {
        True: (b"dltensor_versioned", b"used_dltensor_versioned"),
        False: (b"dltensor", b"used_dltensor"),
    }
)


def device_pair(device: str) -> tuple[int, int]:
    return (_CPU, 0) if device == "cpu" else (_CUDA, int(device.removeprefix("cuda:")))


def device_name(pair: tuple[int, int]) -> str:
    kind, index = pair
    if kind not in (_CPU, _CUDA):
        raise DLPackError(f"Headrace has no device of DLPack type {int(kind)}")
    return "cpu" if kind == _CPU else f"cuda:{index}"


def export(
    handle: CData, device: str, copy: bool, stream: object, max_version: tuple[int, int] | None
) -> Any:
    """A capsule whose consumer will work on `stream` of `device`."""
    if device == "cpu":
        if stream not in (None, _NO_ORDERING):
            raise DLPackError(f"a tensor on the CPU takes no stream, but {stream!r} was given")
        consumer = _NO_ORDERING
    else:
        consumer = int64(stream or _LEGACY_DEFAULT_STREAM, "stream")
    versioned = max_version is not None and max_version[0] >= _VERSION[0]
    copy_to = optional_text(device if copy else None, "device")
    try:
        managed = get("void*", lib.hr_tensor_to_dlpack, handle, versioned, consumer, copy_to)
    except InvalidArgumentError as error:
        raise DLPackError(*error.args) from None
    return interpreter.new_dlpack_capsule(managed, _NAMES[versioned][0])


def _request_capsule(producer: Any, may_copy: bool) -> object:
    """Asks for a tensor that is ordered before Headrace's own work on its device."""
    kind, index = producer.__dlpack_device__()
    stream = None
    if kind == _CUDA:
        device = text(f"cuda:{index}", "device")
        stream = get_int(lib.hr_device_stream, device) or _LEGACY_DEFAULT_STREAM
    # An older producer has fewer of these keywords, and always shares its memory.
    if not may_copy:
        with suppress(TypeError):
            return producer.__dlpack__(stream=stream, max_version=_VERSION, copy=False)
    with suppress(TypeError):
        return producer.__dlpack__(stream=stream, max_version=_VERSION)
    return producer.__dlpack__(stream=stream)


def consume(producer: object, copy_mode: int, what: str) -> CData:
    """An hr_tensor from a producer, or from a capsule that nobody has used."""
    if hasattr(producer, "__dlpack__"):
        try:
            capsule = _request_capsule(producer, copy_mode != lib.HR_COPY_NEVER)
        except Error:
            raise
        except (AttributeError, BufferError, RuntimeError, TypeError, ValueError) as error:
            raise DLPackError(f"{what} could not be exported through DLPack: {error}") from error
    else:
        capsule = producer
    for versioned, (name, used_name) in _NAMES.items():
        if interpreter.capsule_is_valid(capsule, name):
            managed = ffi.cast("void*", interpreter.capsule_pointer(capsule, name))
            # Renamed first, so that an interrupt can at worst leak the tensor, not free it twice.
            interpreter.rename_capsule(capsule, used_name)
            try:
                return create("hr_tensor", lib.hr_tensor_from_dlpack, managed, versioned, copy_mode)
            except Error as error:
                interpreter.rename_capsule(capsule, name)
                if isinstance(error, DTypeError):
                    raise DTypeError(f"{what}: {error}") from None
                if isinstance(error, InvalidArgumentError):
                    raise DLPackError(f"{what}: {error}") from None
                raise
    raise wrong_type(what, "an object with __dlpack__ or an unused DLPack capsule", producer)
