"""The reference of the Python API: a block for mkdocstrings for each name in `headrace.__all__`.

Griffe reads the sources without importing them, so this needs no native library.
"""

import json
from pathlib import Path

import griffe

# The modules whose public names each section has, in this order. The last also has all others.
SECTIONS = {
    "Graphs": ("graph", "value_info", "init"),
    "Models": ("model", "files", "pytorch", "networks", "quantization"),
    "Inference": ("predictor", "decoder"),
    "Tensors": ("tensor",),
    "Sources": ("sources.source", "sources"),
    "Feeding": ("feeder", "batch", "transferer"),
    "Training": ("trainer", "progress", "event_log"),
    "Optimizers and schedules": ("optimizers", "schedules"),
    "Distributed training": ("group",),
    "Profiling": ("profiling",),
    "Errors": ("errors",),
    "Devices and the runtime": ("runtime",),
}
# These lead their sections, ahead of the small types that their modules must define first.
MAIN = ("Graph", "Model", "Predictor", "ArraySource", "Feeder", "Group", "Profile")
MANY_MEMBERS = 10  # A class with as many begins with a list of its methods.
OPS = "headrace.graph.ops."

Member = griffe.Object | griffe.Alias


def markdown(root: Path) -> str:
    package = griffe.load("headrace", search_paths=[root / "python"], allow_inspection=False)
    left = [package[str(name)] for name in package.exports or ()]
    left.sort(key=lambda m: (m.name not in MAIN, m.module.path, 0 if m.is_module else m.lineno))
    public = {member.canonical_path for member in left}
    sections: dict[str, list[Member]] = {title: [] for title in SECTIONS}
    for title, modules in SECTIONS.items():
        for module in modules:
            here = [m for m in left if f"{m.canonical_path}.".startswith(f"headrace.{module}.")]
            sections[title] += here
            left = [member for member in left if member not in here]
    sections[title] += left
    return "".join(
        f"## {title}\n\n" + "".join(_block(member, public) for member in members)
        for title, members in sections.items()
    )


def _block(member: Member, public: set[str]) -> str:
    options: dict[str, object] = {}
    if member.is_module:
        options = {"members": list(map(str, member.exports or ())), "show_root_full_path": True}
    elif isinstance(kind := _defined(member), griffe.Class):
        shown = [m.name for m in kind.all_members.values() if _is_shown(m, kind, public)]
        options = {
            "members": shown,
            "inherited_members": shown,
            "show_bases": all(base.path in public for base in kind.resolved_bases),
            "summary": {"functions": len(shown) >= MANY_MEMBERS},
            "merge_init_into_class": _is_constructed_by_users(kind),
        }
    return f"::: {member.path}\n    options: {json.dumps(options)}\n\n"


def _defined(member: Member) -> griffe.Object:
    return member.final_target if isinstance(member, griffe.Alias) else member


def _is_shown(member: Member, kind: griffe.Class, public: set[str]) -> bool:
    """Leaves out the ops, which have their own page, and what a public base class shows."""
    owner = member.canonical_path.rpartition(".")[0]
    if owner.startswith(OPS) or (owner != kind.path and owner in public):
        return False
    return not member.name.startswith("_") or (member.is_special and member.has_docstring)


def _is_constructed_by_users(kind: griffe.Class) -> bool:
    """The constructors of the others only raise, or take the library's private types."""
    constructor = kind.all_members.get("__init__")
    if constructor is None or not isinstance(function := _defined(constructor), griffe.Function):
        return False
    return not any(p.name == "_" or str(p.annotation) == "Native" for p in function.parameters)
