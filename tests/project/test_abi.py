"""The C boundary: what is exported, and that it changes only on purpose."""

import re
import subprocess
from pathlib import Path

import abi_snapshot
import header
import records

SNAPSHOT = Path(__file__).with_name("abi.txt")
HELPERS = header.HEADER.with_name("headrace_ops.h")
HANDLE_TESTS = Path(__file__).parents[1] / "c_api" / "handle_test.c"


def exported_symbols(path):
    listing = subprocess.check_output(["nm", "--dynamic", "--defined-only", path], text=True)
    return {line.split()[-1] for line in listing.splitlines()}


def fields_in_old_padding(recorded, lines):
    """New fields that begin within a recorded size of their struct."""
    sizes = re.findall(r"^struct (\w+): (\d+)", "\n".join(recorded), re.MULTILINE)
    new = "\n".join(sorted(set(lines) - set(recorded)))
    return [
        f"{struct}: {field}"
        for struct, offset, field in re.findall(r"^field (\w+) \+(\d+): (.*)", new, re.MULTILINE)
        if any(struct == name and int(offset) < int(size) for name, size in sizes)
    ]


def test_the_library_exports_the_header_and_nothing_else(build_dir):
    declared = {function.name for function in abi_snapshot.functions()}
    assert all(name.startswith("hr_") for name in declared)
    assert exported_symbols(build_dir / "libheadrace.so") == declared
    emulated = exported_symbols(build_dir / "libheadrace_emulated.so")
    assert {name for name in emulated if not name.startswith("hr_emulator_")} == declared


def test_the_abi_is_the_one_recorded(op_signatures):
    lines = abi_snapshot.describe(op_signatures, header.declarations())
    lines += abi_snapshot.describe_helpers(HELPERS.read_text("utf-8"))
    in_padding = fields_in_old_padding(records.read(SNAPSHOT), lines)
    assert in_padding == [], "older callers leave these bytes undefined"
    records.check(SNAPSHOT, lines, abi_snapshot.still_holds)
    new = sorted(set(lines) - records.read(SNAPSHOT))
    assert new == [], "these are new: record them with `make renew-abi`"


def test_the_record_has_all_of_the_released_header():
    released = abi_snapshot.describe([], header.declarations(abi_snapshot.RELEASED_HEADER))
    assert sorted(set(released) - records.read(SNAPSHOT)) == []


def test_a_field_in_the_padding_of_any_recorded_size_is_found():
    recorded = ["struct hr_s: 8 bytes", "struct hr_s: 16 bytes"]
    lines = ["field hr_s +012: int32_t within", "field hr_s +016: int32_t past"]
    assert fields_in_old_padding(recorded, lines) == ["hr_s: int32_t within"]


def test_every_struct_can_grow():
    first_fields = re.findall(r"typedef struct (\w+) \{\s*([^;]+);", header.declarations())
    fixed = {name for name, field in first_fields if field != "uint64_t struct_size"}
    # These grow through the struct that holds them: hr_op_call and hr_layer_profile.
    assert fixed == {"hr_attribute", "hr_winograd_phases"}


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
