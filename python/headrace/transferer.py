"""Asynchronous copies to and from a device, for a loop of your own."""

from __future__ import annotations

from collections.abc import Mapping

from . import _arguments as arguments
from ._arguments import DTypeLike, ShapeLike
from ._calls import Native, create
from ._library import lib
from .batch import Batch, map_handle, new_batch


class Transferer(Native):
    """Copies batches on a stream of its own, while the device computes.

    `slots` copies may be under way before a submit has to wait for the oldest.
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
        """Starts one copy of all the host arrays or tensors, and gives the device tensors at once.

        Models and DLPack consumers wait for them on the device. Ordinary memory has been read on
        return. Reserved tensors are sent from where they lie: wait on them before refilling them.
        """
        given = map_handle(tensors, "tensors", widen=False)
        return new_batch(lib.hr_transferer_submit, self._handle, given)

    def reserve(self, specs: Mapping[str, tuple[ShapeLike, DTypeLike]]) -> Batch:
        """Pinned host tensors for {name: (shape, dtype)}, to be filled in place and submitted."""
        table = arguments.Specs(specs, "specs")
        return new_batch(lib.hr_transferer_reserve, self._handle, table.pointer, table.count)

    def download(self, tensors: Mapping[str, object]) -> Batch:
        """Starts copying device tensors to pinned host tensors, and gives these at once."""
        given = map_handle(tensors, "tensors", widen=False)
        return new_batch(lib.hr_transferer_download, self._handle, given)
