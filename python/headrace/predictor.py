"""Serving a model that can be replaced while requests are in flight."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from . import _arguments as arguments
from ._arrays import Array, host_array
from ._calls import Native, create, get_int
from ._ctrl_c import cancellable
from ._library import CData, ffi, lib
from .errors import InvalidArgumentError, UnknownNameError
from .model import Model
from .value_info import ValueInfo, read_value_infos

_run = cancellable(lib.hr_predictor_run)


class Prediction(NamedTuple):
    """The result of `Predictor.run`."""

    version: int
    """The version of the model that answered the request."""
    outputs: dict[str, Array]
    """The part of each buffer that was written, as a view with the output's shape."""


class Predictor(Native):
    """Serves a model to any number of threads at once, each with its own input and output arrays.

    `outputs` names what each request computes: by default, all of the model's outputs.
    """

    __slots__ = ("_inputs", "_outputs")

    def __init__(self, model: Model, outputs: Iterable[str] | None = None) -> None:
        served = arguments.instance(model, Model, "model")
        wanted = arguments.Names(outputs, "outputs")
        self._handle = handle = create(
            "hr_predictor", lib.hr_predictor_create, served._handle, wanted.pointer, wanted.count
        )
        self._inputs = read_value_infos(
            lib.hr_predictor_input_count, lib.hr_predictor_input_info, handle
        )
        self._outputs = read_value_infos(
            lib.hr_predictor_output_count, lib.hr_predictor_output_info, handle
        )

    @property
    def version(self) -> int:
        """The version of the present model: 0 for the first, and one more after each swap."""
        return get_int(lib.hr_predictor_version, self._handle)

    def inputs(self) -> list[ValueInfo]:
        """Lists the inputs that a request must have. A swap does not change them."""
        return list(self._inputs)

    def outputs(self) -> list[ValueInfo]:
        """Lists the outputs that a request computes. A swap does not change them."""
        return list(self._outputs)

    def run(self, inputs: Mapping[str, object], outputs: Mapping[str, object]) -> Prediction:
        """Answers one request. One model computes all of it, even during a swap.

        `outputs` has a contiguous, writable array for each output. An array may have any shape and
        more room than the output needs, and is filled from its start.
        """
        given = [
            np.require(array, array.dtype.newbyteorder("="), ["C", "ALIGNED"])
            for array in _arrays(inputs, self._inputs, "input", copy=None)
        ]
        rooms = _arrays(outputs, self._outputs, "output", copy=False)
        for info, room in zip(self._outputs, rooms, strict=True):
            if not (room.flags.carray and room.dtype.isnative):
                raise InvalidArgumentError(
                    f"the buffer for {info.name!r} must be contiguous, aligned, writable and in "
                    "this machine's byte order"
                )
        read, written = _buffers(given), _buffers(rooms)
        version = get_int(_run, self._handle, read, len(given), written, len(rooms))
        views = {
            info.name: room.reshape(-1)[: buffer.written].reshape(list(buffer.shape)[: buffer.rank])
            for info, room, buffer in zip(self._outputs, rooms, written, strict=True)
        }
        return Prediction(version, views)

    def swap(self, model: Model) -> int:
        """Sends later requests to `model`, and returns its version.

        Requests that are already running finish on the old model. The new model must take the
        predictor's inputs and give its outputs.
        """
        served = arguments.instance(model, Model, "model")
        return get_int(lib.hr_predictor_swap, self._handle, served._handle)


def _arrays(named: object, ports: list[ValueInfo], noun: str, copy: bool | None) -> list[Array]:
    values = arguments.mapping(named, f"the {noun}s")
    for port in ports:
        if port.name not in values:
            raise UnknownNameError(f"the {noun} {port.name!r} is missing; got: {list(values)}")
    return [host_array(values[port.name], f"{noun} {port.name!r}", copy) for port in ports]


def _buffers(arrays: list[Array]) -> CData:
    """The result points into the arrays, and does not keep them alive."""
    fields = [
        {
            "struct_size": ffi.sizeof("hr_buffer"),
            "data": ffi.cast("void*", array.ctypes.data),
            "count": array.size,
            "dtype": arguments.dtype_code(array.dtype),
            "rank": array.ndim,
            "shape": array.shape[: lib.HR_MAX_RANK],  # The core refuses a higher rank.
        }
        for array in arrays
    ]
    return ffi.new("hr_buffer[]", fields)
