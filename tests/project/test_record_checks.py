"""The checks of the records let each kind of addition pass, and find each kind of break."""

import argparse
import sys
import types

import abi_snapshot
import csharp_surface
import header
import pytest
import python_surface
import records

IMPORTS = "from dataclasses import dataclass\nfrom typing import NamedTuple, Protocol\n"
PROPERTY = "class A:\n @property\n def p(self): ..."
SETTER = "\n @p.setter\n def p(self, value): ..."
PROTOCOL = "class A(Protocol):\n def f(self): ..."
RECORD = "@dataclass\nclass A:\n a: int"


def changes(additions, breaks):
    cases = [(*pair, False) for pair in additions] + [(*pair, True) for pair in breaks]
    return pytest.mark.parametrize(("old", "new", "is_break"), cases)


@pytest.fixture
def breaks_python(monkeypatch):
    def describe(source):
        module = types.ModuleType("example")
        monkeypatch.setitem(sys.modules, "example", module)
        exec(IMPORTS + source, vars(module))
        module.__all__ = [name for name in ("A", "B", "f", "g") if hasattr(module, name)]
        return set(python_surface.describe(module))

    return lambda old, new: bool(
        records.broken(describe(old), describe(new), python_surface.still_holds)
    )


@changes(
    additions=[
        ("(a, b=1)", "(a, b=1, c=None)"),
        ("(a, *, b=1)", "(a, *, c=2, b=1)"),
        ("(a, *, b=1)", "(a, c=2, *, b=1)"),
        ("(a, *, b=1)", "(a, b=1)"),
        ("(a)", "(a=1, *more, **options)"),
        ("(a, /)", "(b)"),
        ("(a: int) -> None", "(a: float) -> list"),
    ],
    breaks=[
        ("(a=1)", "(a=2)"),
        ("(a=1)", "(a=True)"),
        ("(a=None)", "(a)"),
        ("(*, a='x')", "(*, a='y')"),
        ("(a)", "(b)"),
        ("(*, a=1)", "(*, b=1)"),
        ("(a, b)", "(b, a)"),
        ("(a, b=1)", "(a, c=1, b=1)"),
        ("(a, b=1)", "(a)"),
        ("(a)", "(a, b)"),
        ("(a)", "(a, *, b)"),
        ("(a, b=1)", "(a, *, b=1)"),
        ("(a)", "(a, /)"),
        ("(a, *more)", "(a)"),
        ("(a, *more)", "(a, b=1, *more)"),
        ("(**options)", "()"),
    ],
)
def test_python_signatures(old, new, is_break, breaks_python):
    assert breaks_python(f"def f{old}: ...", f"def f{new}: ...") == is_break


@changes(
    additions=[
        ("def f(): ...", "def f(): ...\ndef g(): ..."),
        ("class A(ValueError): ...", "class B(ValueError): ...\nclass A(B, KeyError): ..."),
        ("class A:\n def f(self): ...", "class _B:\n def f(self): ...\nclass A(_B): ..."),
        ("class A:\n def _f(self): ...", "class A: ..."),
        (PROPERTY, PROPERTY + SETTER),
        (RECORD, RECORD + "\n b: int = 0"),
    ],
    breaks=[
        ("def f(): ...", "def g(): ..."),
        ("class A(KeyError, ValueError): ...", "class A(KeyError): ..."),
        ("class B: ...\nclass A(B): ...", "class B: ...\nclass A: ..."),
        ("class A(OSError): ...", "class A(OSError):\n def __init__(self, a, b): ..."),
        ("class A:\n def f(self, a=1): ...", "class A:\n def f(self, a=2): ..."),
        ("class A:\n def __init__(self, a): ...", "class A:\n def __init__(self, b): ..."),
        ("class A:\n def __len__(self): ...", "class A: ..."),
        ("class A: ...", "class A:\n def __eq__(self, other): ..."),
        (PROPERTY, "class A:\n def p(self): ..."),
        (PROPERTY + SETTER, PROPERTY),
        (RECORD, RECORD + "\n b: int"),
        (RECORD, RECORD.replace("dataclass", "dataclass(frozen=True)")),
        ("class A(NamedTuple):\n a: int", "class A(NamedTuple):\n a: int\n b: int = 0"),
        (PROTOCOL, PROTOCOL + "\n def g(self): ..."),
    ],
)
def test_python_names_and_classes(old, new, is_break, breaks_python):
    assert breaks_python(old, new) == is_break


@changes(
    additions=[
        ({"--a": {}}, {"--a": {}, "--b": {}}),
        ({"--a": {"required": True}}, {"--a": {}}),
        ({"--a": {"choices": "x"}}, {"--a": {"choices": "xy"}}),
        ({"a": {}}, {"renamed": {}, "b": {"nargs": "?"}}),
    ],
    breaks=[
        ({"--a": {}}, {"--b": {}}),
        ({"--a": {"default": 1}}, {"--a": {"default": 2}}),
        ({"--a": {"action": "store_true"}}, {"--a": {}}),
        ({"--a": {"action": "append"}}, {"--a": {}}),
        ({"--a": {"choices": "xy"}}, {"--a": {"choices": "x"}}),
        ({"--a": {}}, {"--a": {"required": True}}),
        ({"a": {}}, {"a": {}, "b": {}}),
        ({}, None),
    ],
)
def test_subcommands(old, new, is_break):
    def describe(arguments):
        parser = argparse.ArgumentParser("tool")
        command = parser.add_subparsers().add_parser("gone" if arguments is None else "run")
        for name, options in (arguments or {}).items():
            command.add_argument(name, **options)
        return set(python_surface.describe_command(parser))

    assert bool(records.broken(describe(old), describe(new), records.holds)) == is_break


def test_csharp_types(build_dir):
    """They are in tests/dotnet/Cases/SurfaceChanges.cs, and each is named for its change."""

    def subjects(facts):
        return {fact.partition(":")[0].partition(".")[0] for fact in facts}

    old = csharp_surface.describe("Headrace.Tests.Before", build_dir)
    new = csharp_surface.describe("Headrace.Tests.After", build_dir)
    breaking = {name for name in subjects(old) if name.startswith("Breaks")}
    assert breaking and subjects(old) - breaking
    assert subjects(records.broken(old, new, csharp_surface.still_holds)) == breaking


@changes(
    additions=[
        ("} hr_progress;", "int64_t more; } hr_progress;"),
        ("HR_ADAMW = 3", "HR_ADAMW = 3, HR_MORE = 1000"),
    ],
    breaks=[
        ("int64_t batch_count;", "int64_t more; int64_t batch_count;"),
        ("int32_t shuffle;", "uint32_t shuffle;"),
        ("} hr_attribute;", "int64_t more; } hr_attribute;"),
        ("HR_ADAMW = 3", "HR_ADAMW = 1000"),
        ("hr_set_num_threads(int32_t", "hr_set_num_threads(int64_t"),
        ("void hr_shutdown(void);", ""),
    ],
)
def test_the_header(old, new, is_break):
    text = header.declarations(abi_snapshot.RELEASED_HEADER)
    assert text.count(old) == 1
    before, after = (abi_snapshot.describe([], form) for form in (text, text.replace(old, new)))
    assert bool(records.broken(before, after, abi_snapshot.still_holds)) == is_break


@changes(
    additions=[
        ("f(x) -> 1", "f(x, mask?; scale: float?, axes: ints = [0, 1]) -> 1"),
        ("f(x; a: int) -> 1", "f(x; b: int = 0, a: int) -> 1"),
    ],
    breaks=[
        ("f(x) -> 1", "g(x) -> 1"),
        ("f(x) -> 1", "f(x) -> 2"),
        ("f(x) -> 1", "f(x, y) -> 1"),
        ("f(x, a?) -> 1", "f(x, b?, a?) -> 1"),
        ("f(x) -> 1", "f(x; a: int) -> 1"),
        ("f(x; a: int = 0) -> 1", "f(x; a: int = 1) -> 1"),
        ("f(x; a: ints = [0, 1]) -> 1", "f(x; a: ints = [0, 2]) -> 1"),
        ("f(x; a: int?) -> 1", "f(x) -> 1"),
    ],
)
def test_op_signatures(old, new, is_break):
    assert bool(records.broken([f"op {old}"], [f"op {new}"], abi_snapshot.still_holds)) == is_break


def test_renewing_adds_facts_and_never_hides_a_break(tmp_path, monkeypatch):
    record = tmp_path / "record.txt"
    record.write_text("f: takes (a)\n")
    monkeypatch.delenv("HEADRACE_RENEW_ABI", raising=False)
    records.check(record, ["f: takes (a, b=1)"], python_surface.still_holds)
    assert record.read_text() == "f: takes (a)\n"

    monkeypatch.setenv("HEADRACE_RENEW_ABI", "1")
    records.check(record, ["f: takes (a, b=1)"], python_surface.still_holds)
    with pytest.raises(AssertionError, match=r"broken:\s+f: takes \(a, b=1\)"):
        records.check(record, ["f: takes (a, b=2)", "g: takes ()"], python_surface.still_holds)
    assert record.read_text() == "f: takes (a)\nf: takes (a, b=1)\n"
