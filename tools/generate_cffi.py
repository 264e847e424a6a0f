"""Generates the Python package's cffi declarations from headrace.h."""

import argparse
import contextlib
import io
import sys

import cffi
from header import ROOT, declarations, version

TARGET = ROOT / "python" / "headrace" / "_ffi.py"
PREAMBLE = """\
# Generated from headrace.h by tools/generate_cffi.py. Do not edit.
# mypy: ignore-errors
# ruff: noqa
# fmt: off
"""


def generate() -> str:
    """The module in cffi's out-of-line ABI form, which loads without parsing any C."""
    builder = cffi.FFI()
    builder.cdef(declarations())
    builder.set_source("headrace._ffi", None)
    module = io.StringIO()
    with contextlib.redirect_stdout(io.StringIO()):
        builder.emit_python_code(module)
    code = module.getvalue().removeprefix("# auto-generated file\n")
    return f'{PREAMBLE}{code}\nVERSION = "{version()}"\n'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only fail if the file is stale")
    if not parser.parse_args().check:
        TARGET.write_text(generate(), encoding="utf-8")
    elif TARGET.read_text(encoding="utf-8") != generate():
        sys.exit(f"{TARGET} does not match headrace.h: run tools/generate_cffi.py")


if __name__ == "__main__":
    main()
