"""The ways in which each side can train, and which of them are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from benchmarks.gpu.setting import sized

PEER = sized("PyTorch", rehearsal="PyTorch on the CPU")
PRECISIONS = "float32", "tf32", "bfloat16"


@dataclass(frozen=True)
class Ours:
    precision: str
    graphs: bool = True

    def __str__(self) -> str:
        return f"Headrace, {self.precision}" + ("" if self.graphs else ", no graphs")


@dataclass(frozen=True)
class Theirs:
    precision: str  # Or "defaults": eager float32, with TF32 in cuDNN alone and nothing tuned.
    graphs: bool = False
    copy_stream: bool = True  # Its events may cost a short step more than the overlap saves.
    compiled: bool = False

    def __str__(self) -> str:
        words = [PEER, self.precision]
        words += ["graphs"] * self.graphs + ["one stream"] * (not self.copy_stream)
        return ", ".join(words + ["torch.compile"] * self.compiled)


Mode = Ours | Theirs
DEFAULTS = Theirs("defaults")
REFERENCE = Theirs("float32")  # Errors are measured from it, and it is not timed.


@dataclass(frozen=True)
class Comparison:
    """The fastest of some modes against the fastest of others."""

    title: str
    modes: Sequence[Mode]
    rivals: Sequence[Mode]
    at_least: float | None = None


def with_compiled(modes: list[Theirs], compiled: bool) -> list[Theirs]:
    return modes + [replace(mode, compiled=True) for mode in modes if mode.graphs and compiled]


def at_each_precision(compiled: bool) -> list[Comparison]:
    """For networks with short steps, where the cost of launching kernels decides."""

    def graphed(precision: str) -> list[Theirs]:
        modes = [Theirs(precision, graphs=True, copy_stream=copy) for copy in (True, False)]
        return with_compiled(modes, compiled)

    ours = [Ours(precision) for precision in PRECISIONS]
    theirs = [DEFAULTS, *(mode for precision in PRECISIONS for mode in graphed(precision))]
    return [
        Comparison(f"float32 against {PEER}'s defaults", [Ours("float32")], [DEFAULTS]),
        *(Comparison(f"both in {p}, with graphs", [Ours(p)], graphed(p)) for p in PRECISIONS),
        Comparison("each side's fastest mode", ours, theirs, at_least=1.5),
    ]


def in_bfloat16(compiled: bool) -> list[Comparison]:
    """For networks with long steps, where the kernels decide."""
    ours = [Ours("bfloat16")]
    autocast = with_compiled([Theirs("bfloat16"), Theirs("bfloat16", graphs=True)], compiled)
    return [
        Comparison(f"float32 against {PEER}'s defaults", [Ours("float32")], [DEFAULTS]),
        Comparison(f"bfloat16 against {PEER}'s defaults", ours, [DEFAULTS], at_least=1.5),
        Comparison("both in bfloat16", ours, autocast, at_least=0.9),
    ]


GAIN_FROM_GRAPHS = Comparison(
    "Headrace with graphs against without", [Ours("float32")], [Ours("float32", graphs=False)]
)
