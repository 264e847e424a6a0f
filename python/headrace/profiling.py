"""Where the time goes: a profile of one call by layer, and a trace of a live run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from . import _arguments as arguments
from ._arguments import PathLike
from ._calls import Native, check, create, get_int, get_str, get_struct, to_record
from ._ctrl_c import cancellable
from ._library import CData, lib, to_str
from .errors import ArgumentTypeError


class WinogradPhases(NamedTuple):
    """The time of a Winograd convolution by phase, in milliseconds."""

    filters_ms: float
    """The time to transform the filters."""
    input_ms: float
    """The time to transform the input."""
    product_ms: float
    """The time to multiply the transformed filters and input."""
    output_ms: float
    """The time to transform the product into the output."""


@dataclass(frozen=True)
class LayerProfile:
    """The measurements of one layer, together with the layers that were fused into it."""

    name: str
    """The layer's name."""
    op: str
    """The name of its op."""
    kind: str
    """The kind of layer that it counts as, such as "convolution"."""
    algorithm: str
    """The algorithm of the forward pass. Empty if the op has no choice of algorithms."""
    backward_algorithm: str
    """The algorithm of the backward pass. Empty if the op has no choice of algorithms."""
    fused: tuple[str, ...]
    """The names of the layers that were fused into this one."""
    shape: tuple[int, ...]
    """The shape of its output."""
    forward_ms: float
    """The time of its forward pass in milliseconds."""
    backward_ms: float
    """The time of its backward pass in milliseconds."""
    share: float
    """Its fraction of the time of all layers, from 0 to 1."""
    gflops: float
    """Its speed in GFLOP/s, counting the operations of the direct algorithm. 0 if not counted."""
    parameters: int
    """The number of elements in its parameters."""
    memory_bytes: int
    """The size of the results that it writes."""
    phases: WinogradPhases | None
    """The time by phase if it uses Winograd's algorithm, and otherwise None."""
    block: str = ""
    """The block that its name puts it in, such as "encoder.layer.3". Empty if there is none."""
    kernel_size: tuple[int, ...] = ()
    """The kernel size of a convolution. Empty for other layers."""
    stride: tuple[int, ...] = ()
    """The stride of a convolution. Empty for other layers."""
    groups: int = 0
    """The number of groups of a convolution. 0 for other layers."""
    precision: str = "float32"
    """The precision of its quantized weights, such as "int8", or else the model's precision."""


@dataclass(frozen=True)
class KindProfile:
    """The totals of one kind of layer, such as "convolution" or "fully connected"."""

    kind: str
    """The name of the kind."""
    layer_count: int
    """The number of layers of this kind."""
    forward_ms: float
    """The time of their forward passes in milliseconds."""
    backward_ms: float
    """The time of their backward passes in milliseconds."""
    share: float
    """Their fraction of the time of all layers, from 0 to 1."""
    gflops: float
    """Their speed in GFLOP/s, counted as in `LayerProfile`."""
    parameters: int
    """The number of elements in their parameters."""


@dataclass(frozen=True)
class BlockProfile:
    """The totals of the layers whose names put them in one block, such as "encoder.layer.3"."""

    name: str
    """The name of the block. Empty for the layers that are in no block."""
    layer_count: int
    """The number of layers in the block."""
    forward_ms: float
    """The time of their forward passes in milliseconds."""
    backward_ms: float
    """The time of their backward passes in milliseconds."""
    share: float
    """Their fraction of the time of all layers, from 0 to 1."""
    gflops: float
    """Their speed in GFLOP/s, counted as in `LayerProfile`."""
    parameters: int
    """The number of elements in their parameters."""


def _read_layer(profile: CData, index: int) -> LayerProfile:
    row = get_struct("hr_layer_profile", lib.hr_profile_layer, profile, index)
    phases = WinogradPhases._make(getattr(row.phases, field) for field in WinogradPhases._fields)
    texts = ("name", "op", "kind", "algorithm", "backward_algorithm", "block", "precision")
    return to_record(
        LayerProfile,
        row,
        **{field: to_str(getattr(row, field)) for field in texts},
        fused=tuple(to_str(row.fused[member]) for member in range(row.fused_count)),
        shape=tuple(row.shape[0 : row.rank]),
        kernel_size=tuple(row.kernel_size[0 : row.kernel_rank]),
        stride=tuple(row.stride[0 : row.kernel_rank]),
        phases=phases if any(phases) else None,
    )


def _read_kind(profile: CData, index: int) -> KindProfile:
    row = get_struct("hr_kind_profile", lib.hr_profile_kind, profile, index)
    return to_record(KindProfile, row, kind=to_str(row.kind))


def _read_block(profile: CData, index: int) -> BlockProfile:
    row = get_struct("hr_block_profile", lib.hr_profile_block, profile, index)
    return to_record(BlockProfile, row, name=to_str(row.name))


class Profile(Native):
    """The time of one call, layer by layer. `Model.profile` returns it. It prints as a table."""

    total_ms: float
    """The time of one whole pass in milliseconds, measured without the layers' timers."""
    forward_ms: float
    """The sum of the layers' forward times."""
    backward_ms: float
    """The sum of the layers' backward times."""
    parameters: int
    """The number of elements in the parameters."""
    memory_bytes: int
    """The memory that one call needs for its intermediate values and results."""
    repeats: int
    """The number of passes that were timed."""
    launches: str
    """How the pass is launched on a GPU. Empty on the CPU.

    It is "one CUDA graph", or "launch by launch, as" followed by the reason.
    """
    layers: list[LayerProfile]
    """The layers, in the order in which they were added to the graph."""
    kinds: list[KindProfile]
    """The totals for each kind of layer, with the slowest first."""
    blocks: list[BlockProfile]
    """The totals for each block, in the graph's order. Empty if no layer's name is a path."""

    def __init__(self, *_: object) -> None:
        raise ArgumentTypeError("a Profile is made by Model.profile")

    @classmethod
    def _finish(cls, handle: CData) -> Profile:
        while not get_int(cancellable(lib.hr_profile_advance), handle, ctype="int32_t"):
            pass  # Between slices, Python can take Ctrl-C.
        info = get_struct("hr_profile_info", lib.hr_profile_get_info, handle)
        profile = object.__new__(cls)
        profile._handle = handle
        profile.total_ms = info.total_ms
        profile.forward_ms = info.forward_ms
        profile.backward_ms = info.backward_ms
        profile.parameters = info.parameters
        profile.memory_bytes = info.memory_bytes
        profile.repeats = info.repeats
        profile.launches = to_str(info.launches)
        profile.layers = [_read_layer(handle, index) for index in range(info.layer_count)]
        profile.kinds = [_read_kind(handle, index) for index in range(info.kind_count)]
        profile.blocks = [_read_block(handle, index) for index in range(info.block_count)]
        return profile

    def render(self, format: str = "table") -> str:
        """Returns the profile as "table", "json", "csv", "html" or "notebook".

        "html" is a whole page, and "notebook" is an HTML fragment.
        """
        return get_str(lib.hr_profile_render, self._handle, arguments.text(format, "format"))

    def save(self, path: PathLike, format: str | None = None) -> None:
        """Writes the profile. By default the extension picks the format: txt, json, csv or html."""
        chosen = arguments.optional_text(format, "format")
        check(lib.hr_profile_save(self._handle, arguments.path(path), chosen))

    def __str__(self) -> str:
        return self.render().rstrip("\n")

    def __repr__(self) -> str:
        return f"Profile(total_ms={self.total_ms:.3f}, layers={len(self.layers)})"

    def _repr_html_(self) -> str:
        return self.render("notebook")


class Tracer(Native):
    """Records a timeline of all threads and devices, for Perfetto or chrome://tracing.

    Recording lasts until the tracer is closed, as at the end of a `with` block. Only one tracer can
    record at a time. It keeps the first `max_events` spans, and only counts later ones.
    """

    __slots__ = ()

    def __init__(self, path: PathLike, max_events: int = 1_000_000) -> None:
        most = arguments.int64(max_events, "max_events")
        self._handle = create("hr_tracer", lib.hr_tracer_create, arguments.path(path), most)

    def close(self) -> None:
        """Stops recording and writes the file. After a failure it may be called again."""
        check(lib.hr_tracer_close(self._handle))

    def __enter__(self) -> Tracer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
