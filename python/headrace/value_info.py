"""What is known of a graph's values, and of a model's inputs and outputs, before a run."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._arguments import DTYPES
from ._calls import Function, Native, get_structs
from ._library import CData, lib, to_str

Extent: TypeAlias = int | str | None


class ValueInfo(NamedTuple):
    """The name, shape and dtype of an input, an output, a layer's result or a stream."""

    name: str
    """The value's name."""
    shape: tuple[Extent, ...]
    """For each axis: its size if that is fixed, or else its name, or None if it has no name."""
    dtype: np.dtype[Any]
    """The element type."""


def read_value_info(info: CData) -> ValueInfo:
    def extent(axis: int) -> Extent:
        if info.shape[axis] >= 0:
            return int(info.shape[axis])
        return to_str(info.axis_names[axis]) if info.axis_names[axis] else None

    name = to_str(info.name) if info.name else ""
    return ValueInfo(name, tuple(map(extent, range(info.rank))), DTYPES[info.dtype])


def read_value_infos(count: Function, item: Function, handle: CData) -> list[ValueInfo]:
    return [read_value_info(info) for info in get_structs("hr_value_info", count, item, handle)]


class ModelBase(Native):
    """As much of a `Model` as a graph needs to include it. The rest of it depends on `Graph`."""

    __slots__ = ()

    def inputs(self) -> list[ValueInfo]:
        """The name, shape and dtype of each input."""
        return read_value_infos(lib.hr_model_input_count, lib.hr_model_input_info, self._handle)

    def outputs(self) -> list[ValueInfo]:
        """The name, shape and dtype of each output."""
        return read_value_infos(lib.hr_model_output_count, lib.hr_model_output_info, self._handle)
