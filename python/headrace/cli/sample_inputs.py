"""Inputs to time a model on, from what the command line says of their shapes."""

from collections.abc import Mapping

import numpy as np

import headrace as hr

from .._arrays import Array

Shape = tuple[int, ...]

_BATCH_NAMES = ("batch", "batch_size", "n")


class SampleInputs:
    """`shapes` names inputs or axes, and "" the first input. `arrays` are taken as they are."""

    def __init__(
        self,
        inputs: list[hr.ValueInfo],
        batch: int | None,
        shapes: Mapping[str, Shape],
        arrays: Mapping[str, Array],
    ) -> None:
        self._inputs = {info.name: info for info in inputs}
        self._arrays = arrays
        self._shapes: dict[str, Shape] = {}
        self._axes: dict[str, int] = {}
        for name, shape in {**shapes, **{name: x.shape for name, x in arrays.items()}}.items():
            self._learn(name or next(iter(self._inputs), ""), shape, name in arrays)
        self._learn_batch(batch)

    def make(self) -> dict[str, Array]:
        """Those whose shapes are known. A call that needs another will say so."""
        shapes = {name: self._shape(info) for name, info in self._inputs.items()}
        known = {name: shape for name, shape in shapes.items() if shape is not None}
        return {name: self._values(name, known) for name in known}

    def unknown(self) -> list[hr.ValueInfo]:
        return [info for info in self._inputs.values() if self._shape(info) is None]

    def _learn(self, name: str, shape: Shape, is_array: bool) -> None:
        axes = [axis for info in self._inputs.values() for axis in info.shape]
        if name in self._inputs:
            self._shapes[name] = shape
            for axis, extent in zip(self._inputs[name].shape, shape, strict=False):
                if isinstance(axis, str):
                    self._axes.setdefault(axis, extent)
        elif name in axes and len(shape) == 1 and not is_array:
            self._axes[name] = shape[0]
        else:
            declared = ", ".join(f"{info.name!r} {info.shape}" for info in self._inputs.values())
            raise hr.UnknownNameError(f"the model has no input {name!r}; it has: {declared}")

    def _learn_batch(self, batch: int | None) -> None:
        shapes = [info.shape for info in self._inputs.values() if info.shape]
        axes = [a for shape in shapes for a in shape if str(a).lower() in _BATCH_NAMES]
        self._batch_axes = axes or [shape[0] for shape in shapes if not isinstance(shape[0], int)]
        self._batch = batch or 1
        if batch is not None and not self._batch_axes:
            if any(shape[0] != batch for shape in shapes):
                raise hr.ShapeError("--batch needs an axis that varies, but the model has none")
        elif batch is not None and any(
            self._axes.get(str(a), batch) != batch for a in self._batch_axes
        ):
            raise hr.ShapeError(f"--batch is {batch}, but the shapes given have another")

    def _shape(self, info: hr.ValueInfo) -> Shape | None:
        if info.name in self._shapes:
            return self._shapes[info.name]
        extents = []
        for index, axis in enumerate(info.shape):
            if isinstance(axis, int):
                extents.append(axis)
            elif axis in self._axes:
                extents.append(self._axes[axis])
            elif axis in self._batch_axes and (axis is not None or index == 0):
                extents.append(self._batch)
            else:
                return None
        return tuple(extents)

    def _values(self, name: str, shapes: Mapping[str, Shape]) -> Array:
        """Floats are random. Integers are 0, which any index may be, except for lengths."""
        if name in self._arrays:
            return self._arrays[name]
        shape, dtype = shapes[name], self._inputs[name].dtype
        try:
            if dtype.kind == "f":
                return np.random.default_rng(0).random(shape, dtype)
            is_length = "len" in name.lower() and len(shape) == 1
            return np.full(
                shape, self._steps(name, shapes) if is_length else dtype.kind == "b", dtype
            )
        except (MemoryError, ValueError):
            raise hr.OutOfMemoryError(f"an input {name!r} of shape {shape} is too large") from None

    def _steps(self, lengths: str, shapes: Mapping[str, Shape]) -> int:
        """The full length of the sequences that an input gives the lengths of."""
        sequences = [name for name, shape in shapes.items() if len(shape) > 1]
        if not sequences:
            return 0
        name = max(sequences, key=lambda name: len(name) if lengths.startswith(name) else 0)
        time_first = self._inputs[name].shape[1:2] == self._inputs[lengths].shape
        return shapes[name][0 if time_first else 1]
