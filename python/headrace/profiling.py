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
    """Where a layer's time in Winograd's algorithm goes: three transforms and the product."""

    filters_ms: float
    input_ms: float
    product_ms: float
    output_ms: float


@dataclass(frozen=True)
class LayerProfile:
    """One layer, with those that were fused into it."""

    name: str
    op: str
    kind: str
    algorithm: str
    """Empty where there is no choice, as is the next."""
    backward_algorithm: str
    fused: tuple[str, ...]
    """The other layers whose work its steps do."""
    shape: tuple[int, ...]
    """Of its output."""
    forward_ms: float
    backward_ms: float
    share: float
    """Of all layers' time, from 0 to 1."""
    gflops: float
    """A second, by the plain algorithm's count. 0 where none is kept."""
    parameters: int
    memory_bytes: int
    """What its steps write."""
    phases: WinogradPhases | None
    block: str = ""
    """Empty if its name puts it in none."""
    kernel_size: tuple[int, ...] = ()
    """Of a convolution, as are the next two."""
    stride: tuple[int, ...] = ()
    groups: int = 0
    precision: str = "float32"
    """That of its quantized weights, such as "int8", or else the model's."""


@dataclass(frozen=True)
class KindProfile:
    """The totals of one kind of layer, such as "convolution" or "fully connected"."""

    kind: str
    layer_count: int
    forward_ms: float
    backward_ms: float
    share: float
    gflops: float
    parameters: int


@dataclass(frozen=True)
class BlockProfile:
    """The totals of the layers whose names put them in one block, such as "encoder.layer.3"."""

    name: str
    """Empty for the layers that are in no block."""
    layer_count: int
    forward_ms: float
    backward_ms: float
    share: float
    gflops: float
    parameters: int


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
    """Where the time of one call goes. It comes from `Model.profile`, and prints as a table."""

    total_ms: float
    """Of a pass without timers."""
    forward_ms: float
    """The sum over the layers, as is the next."""
    backward_ms: float
    parameters: int
    memory_bytes: int
    """What one call takes for its intermediate values and results."""
    repeats: int
    launches: str
    """How a GPU is given the pass without timers: "one CUDA graph", or "launch by launch, as" and
    the reason. Empty on the CPU."""
    layers: list[LayerProfile]
    """In the order in which they were added."""
    kinds: list[KindProfile]
    """With the slowest first."""
    blocks: list[BlockProfile]
    """In the order of their first layers. Empty if no layer's name is a path."""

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
        """The profile as "table", "json", "csv", "html" (a page) or "notebook" (a part of one)."""
        return get_str(lib.hr_profile_render, self._handle, arguments.text(format, "format"))

    def save(self, path: PathLike, format: str | None = None) -> None:
        """Writes a rendering, by default the one of the extension: .txt, .json, .csv or .html."""
        chosen = arguments.optional_text(format, "format")
        check(lib.hr_profile_save(self._handle, arguments.path(path), chosen))

    def __str__(self) -> str:
        return self.render().rstrip("\n")

    def __repr__(self) -> str:
        return f"Profile(total_ms={self.total_ms:.3f}, layers={len(self.layers)})"

    def _repr_html_(self) -> str:
        return self.render("notebook")


class Tracer(Native):
    """Records what all threads and devices do until it is closed, for Perfetto or chrome://tracing.

    One tracer records at a time. It keeps the first `max_events` spans, and counts the rest.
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
