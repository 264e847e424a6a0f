"""Rows from a pandas or polars frame. Neither library is imported: only their methods are used."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from .. import _arguments as arguments
from .._arrays import Array, host_array, widened
from ..errors import DTypeError, InvalidArgumentError, ShapeError, UnknownNameError
from .arrays import Sequences, array_source_handle
from .source import NumberedSource


class FrameSource(NumberedSource):
    """A source over the numeric columns of a pandas or polars DataFrame, in place if possible.

    Args:
        frame: The DataFrame. The columns that are used must have no missing values.
        streams: Maps each stream's name to one column, which arrives as (batch,), or to a list of
            columns, which arrives as (batch, columns). A plain list of columns makes a stream of
            each, under the column's name. The default does so for all columns but `group_by`.
        group_by: A column that says which series each of the frame's rows belongs to. Each series
            is then one row of the source, as with `Sequences`. The rows of a series must be next to
            each other, in order.
    """

    def __init__(
        self,
        frame: Any,
        streams: Mapping[str, Hashable | Iterable[Hashable]] | Iterable[str] | None = None,
        group_by: Hashable | None = None,
    ) -> None:
        if not (hasattr(frame, "to_numpy") and hasattr(frame, "columns")):
            raise arguments.wrong_type("frame", "a pandas or polars DataFrame", frame)
        if streams is None:
            streams = {str(label): label for label in frame.columns if label != group_by}
        elif not isinstance(streams, Mapping):
            streams = {name: name for name in arguments.Names(streams, "streams").names}
        arrays: dict[str, object] = {
            name: _matrix(frame, list(labels), name)
            if isinstance(labels, Iterable) and not isinstance(labels, str | tuple)
            else _numbers(frame, labels)
            for name, labels in streams.items()
        }
        if group_by is not None:
            lengths = _group_lengths(frame, group_by)
            arrays = {name: Sequences(steps, lengths) for name, steps in arrays.items()}
        self._handle = array_source_handle(arrays, "streams")


def _values(frame: Any, label: Hashable) -> Array:
    labels = list(frame.columns)
    if labels.count(label) != 1:
        count = "more than one" if label in labels else "no"
        raise UnknownNameError(f"the frame has {count} column {label!r}; it has {labels}")
    column = frame[label]
    values: Array = column.to_numpy()
    missing = (column.isna() if hasattr(column, "isna") else column.is_null()).to_numpy()
    if values.dtype.kind == "f":  # To polars, NaN is not null.
        missing = missing | np.isnan(values).any(axis=tuple(range(1, values.ndim)))
    if missing.any():
        raise InvalidArgumentError(
            f"the column {label!r} lacks {missing.sum()} of its values, first in row "
            f"{missing.argmax()}; fill them in, or drop those rows"
        )
    return values


def _numbers(frame: Any, label: Hashable) -> Array:
    values, what = _values(frame, label), f"the column {label!r}"
    if values.dtype.kind not in "biuf":
        raise DTypeError(
            f"{what} is {frame[label].dtype}, which is not an integer, a float or a bool; "
            "convert it or leave it out of `streams`. Categories can become their codes, and "
            "numbers that were read as text may need the CSV reader's option for decimal commas"
        )
    values = host_array(widened(values, what), what)
    arguments.dtype_code(values.dtype, what)
    return values


def _matrix(frame: Any, labels: list[Hashable], name: str) -> Array:
    columns = [_numbers(frame, label) for label in labels]
    if len({column.shape for column in columns}) != 1:
        raise ShapeError(
            f"the stream {name!r} needs one or more columns of one shape, not {labels}"
        )
    # pandas may hold columns of one numpy dtype side by side, and then gives a view of them.
    kinds = (frame[label].dtype for label in labels)
    if all(isinstance(kind, np.dtype) and kind == columns[0].dtype for kind in kinds):
        return host_array(frame[labels].to_numpy(), name)
    return np.stack(columns, axis=1)


def _group_lengths(frame: Any, label: Hashable) -> Array:
    keys = _values(frame, label)
    starts = np.flatnonzero(np.r_[len(keys) > 0, keys[1:] != keys[:-1]])
    seen = set()
    for row, key in zip(starts.tolist(), keys[starts].tolist(), strict=True):
        if key in seen:
            raise InvalidArgumentError(
                f"the rows whose {label!r} is {key!r} do not lie together: there are more from row "
                f"{row}; sort the frame by that column, and then by time"
            )
        seen.add(key)
    return np.diff(starts, append=len(keys))
