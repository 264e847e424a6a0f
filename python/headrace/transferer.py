"""Asynchronous copies to and from a device, for a loop of your own."""

from __future__ import annotations

from collections.abc import Mapping

from . import _arguments as arguments
from ._arguments import DTypeLike, ShapeLike
from ._calls import Native, create
from ._library import lib
from .batch import Batch, map_handle, new_batch


class Transferer(Native):
    """Copies batches to and from a device on a separate stream, while the device computes.

    Up to `slots` copies may be under way. After that, `submit` waits for the oldest.
    """

    __slots__ = ()

    def __init__(self, device: str, slots: int = 3) -> None:
        self._handle = create(
            "hr_transferer",
            lib.hr_transferer_create,
            arguments.text(device, "device"),
            arguments.int32(slots, "slots"),
        )

    def submit(self, tensors: Mapping[str, object]) -> Batch:
        """Starts copying host arrays or tensors to the device, and returns the device tensors.

        Models and DLPack consumers wait for the copy on the device. You may reuse ordinary arrays
        as soon as the call returns. Tensors from `reserve` are copied straight from their own
        memory, so call their `wait` before you refill them.
        """
        given = map_handle(tensors, "tensors", widen=False)
        return new_batch(lib.hr_transferer_submit, self._handle, given)

    def reserve(self, specs: Mapping[str, tuple[ShapeLike, DTypeLike]]) -> Batch:
        """Returns pinned host tensors for `{name: (shape, dtype)}`, to fill and then `submit`."""
        table = arguments.Specs(specs, "specs")
        return new_batch(lib.hr_transferer_reserve, self._handle, table.pointer, table.count)

    def download(self, tensors: Mapping[str, object]) -> Batch:
        """Starts copying device tensors to pinned host tensors, and returns those at once."""
        given = map_handle(tensors, "tensors", widen=False)
        return new_batch(lib.hr_transferer_download, self._handle, given)
