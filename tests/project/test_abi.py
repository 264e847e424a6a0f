"""The C boundary: what is exported, and that it changes only on purpose."""

import os
import re
import subprocess
from pathlib import Path

import abi_snapshot
import header

SNAPSHOT = Path(__file__).with_name("abi.txt")
HANDLE_TESTS = Path(__file__).parents[1] / "c_api" / "handle_test.c"


def exported_symbols(path):
    listing = subprocess.check_output(["nm", "--dynamic", "--defined-only", path], text=True)
    return {line.split()[-1] for line in listing.splitlines()}


def test_the_library_exports_the_header_and_nothing_else(build_dir):
    declared = {function.name for function in abi_snapshot.functions()}
    assert all(name.startswith("hr_") for name in declared)
    assert exported_symbols(build_dir / "libheadrace.so") == declared
    emulated = exported_symbols(build_dir / "libheadrace_emulated.so")
    assert {name for name in emulated if not name.startswith("hr_emulator_")} == declared


def test_the_abi_is_the_one_recorded(op_signatures):
    lines = abi_snapshot.describe(op_signatures)
    if os.environ.get("HEADRACE_RENEW_ABI"):
        SNAPSHOT.write_text("\n".join(lines) + "\n", "utf-8")
    recorded = set(SNAPSHOT.read_text("utf-8").splitlines())
    assert sorted(recorded - set(lines)) == [], "these have changed or gone, which breaks clients"
    assert sorted(set(lines) - recorded) == [], "these are new: record them with `make renew-abi`"


def test_every_handle_argument_is_tried_with_a_bad_handle():
    text = HANDLE_TESTS.read_text("utf-8")
    opaque = re.findall(r"typedef struct (\w+) \1;", header.declarations())
    assert "hr_tensor" in opaque
    untried = []
    for function in abi_snapshot.functions():
        for position, parameter in enumerate(function.type.args.params):
            declaration = abi_snapshot.to_c(parameter)
            is_handle = re.fullmatch(rf"(const )?({'|'.join(opaque)}) \*\w+", declaration)
            if is_handle and not re.search(
                rf"{function.name}\(([^,;]+, ){{{position}}}BAD\b", text
            ):
                untried.append(f"{function.name}: {declaration}")
    assert untried == []
