"""Each feature is in all three languages, with the same names, argument order and defaults.

Both bindings reach all of the C API, which is all that they stand on. surface_differences.py lists
the exceptions.
"""

import dataclasses
import inspect
import json
import re

import header
import pytest
import surface_differences as known
from dotnet_programs import ROOT, command, output

import headrace as hr

SOURCES = {
    "python": [p for p in (ROOT / "python").rglob("*.py") if p.name != "_ffi.py"],
    "csharp": [p for p in (ROOT / "dotnet").rglob("*.cs") if p.name != "Native.g.cs"],
}
MADE_BY_THE_LIBRARY = {hr.Batch, hr.BoundCall, hr.Profile, hr.Subset, hr.Tensor, hr.Value}


def plain(name):
    return name.replace("_", "").lower()


def members_of(kind):
    """With those of its bases in the package. Data has None, and the constructor is "new"."""
    members = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("headrace."):
            members |= dict.fromkeys(inspect.get_annotations(base)) | dict(vars(base))
    found = {name: member for name, member in members.items() if not name.startswith("_")}
    has_constructor = "__init__" in members or dataclasses.is_dataclass(kind) or "_make" in members
    if (
        has_constructor
        and kind not in MADE_BY_THE_LIBRARY
        and kind not in (hr.Collectives, hr.DeviceCollectives)
    ):
        found["new"] = kind
    return found


def python_features():
    """{"Type.member" or "function": what it is}."""
    features = {name: getattr(hr, name) for name in hr.__all__}
    for name, public in list(features.items()):
        if inspect.ismodule(public):
            features |= {f"{name}.{member}": getattr(public, member) for member in public.__all__}
        elif inspect.isclass(public):
            features[name] = None
            features |= {f"{name}.{key}": member for key, member in members_of(public).items()}
    for name in known.RENAMED:
        if name.endswith("__"):
            owner, _, member = name.rpartition(".")
            assert hasattr(getattr(hr, owner, hr), member), name
            features[name] = None
    return features


def in_csharp(name):
    owner, dot, member = name.partition(".")
    if name in known.RENAMED:
        return plain(known.RENAMED[name])
    return plain(known.RENAMED.get(owner, re.sub("Error$", "Exception", owner)) + dot + member)


def is_listed(name, names):
    return name in names or name.partition(".")[0] in names


@pytest.fixture(scope="module")
def csharp(build_dir):
    """{"Type.Member": its overloads}, and the same for each type, which has none."""
    types = json.loads(output([*command("Headrace.Tests"), "surface", "cpu"], build_dir))
    return {name: [] for name in types} | {
        f"{name}.{member}": overloads
        for name, members in types.items()
        for member, overloads in members.items()
        if not name.endswith("Exception")
    }


def test_csharp_has_all_that_python_has(csharp):
    there = set(map(plain, csharp))
    missing = {name for name in python_features() if in_csharp(name) not in there}
    assert {name for name in missing if not is_listed(name, known.ONLY_IN_PYTHON)} == set()
    assert known.ONLY_IN_PYTHON - missing == set()


def test_python_has_all_that_csharp_has(csharp):
    there = set(map(in_csharp, python_features()))
    there |= {name.partition(".")[0] for name in there}  # The homes of free functions.
    missing = {name for name in csharp if plain(name) not in there}
    assert {name for name in missing if not is_listed(name, known.ONLY_IN_CSHARP)} == set()
    assert known.ONLY_IN_CSHARP - missing == set()


def same_default(ours, theirs):
    if not theirs["optional"] or ours.default is ours.empty:
        return not theirs["optional"] and ours.default is ours.empty
    # A struct's default can only be `default`. test_op_parity.py shows what that means.
    return theirs["type"] in ("PerAxis", "Padding") or theirs["default"] == ours.default


def takes_the_same(overload, function, differences):
    theirs = {plain(p["name"]): p for p in overload if p["type"] != "CancellationToken"}
    ours = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]

    def names(parameters):
        return [plain(name) for p in parameters for name in differences.get(p.name, [p.name])]

    positional = names(p for p in ours if p.kind is not p.KEYWORD_ONLY)
    return (
        sorted(names(ours)) == sorted(theirs)
        and positional == list(theirs)[: len(positional)]
        and all(p.name in differences or same_default(p, theirs[plain(p.name)]) for p in ours)
    )


def test_calls_have_the_same_parameters_in_the_same_order_with_the_same_defaults(csharp):
    overloads = {plain(name): found for name, found in csharp.items()}
    features = python_features()
    unlike = [
        name
        for name, function in features.items()
        if callable(function)
        and (found := overloads.get(in_csharp(name)))
        and not any(takes_the_same(o, function, known.PARAMETERS.get(name, {})) for o in found)
    ]
    assert unlike == []
    assert set(known.PARAMETERS) <= set(features)


@pytest.mark.parametrize("language", SOURCES)
def test_a_binding_calls_every_function_of_the_c_api(language):
    code = "".join(path.read_text("utf-8") for path in SOURCES[language])
    functions = set(re.findall(r"\b(hr_\w+)\(", header.declarations()))
    unused = functions - set(re.findall(r"\bhr_\w+", code))
    unused = {name for name in unused if not name.endswith("_release")}  # Found by kind of handle.
    for_python = {name for name in functions if name.startswith("hr_python_")}
    assert unused == known.NOT_IN_EITHER | (
        known.NOT_IN_PYTHON if language == "python" else for_python | known.NOT_IN_CSHARP
    )


@pytest.mark.parametrize("language", SOURCES)
def test_a_binding_uses_every_field_of_the_c_api(language):
    """A field counts as used if a file names both it and its struct."""
    files = [set(re.findall(r"\w+", path.read_text("utf-8"))) for path in SOURCES[language]]
    unused = []
    for struct, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", header.declarations(), re.S):
        holder = "hr_layer_profile" if struct == "hr_winograd_phases" else struct
        fields = set(re.findall(r"(\w+)(?:\[\w+\])?;", body)) - {"struct_size"}
        if language == "python" or struct != "hr_python_api":
            named = set().union(*(words for words in files if holder in words))
            unused += [f"{struct}.{field}" for field in sorted(fields - named)]
    assert unused == []
