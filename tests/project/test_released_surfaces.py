"""The Python package, the command line and the .NET assembly change only by additions."""

import csharp_surface
import python_surface
import records

import headrace as hr
from headrace import cli


def test_the_python_package_keeps_its_promises():
    facts = set(python_surface.describe(hr))
    records.check(records.HERE / "python.txt", facts, python_surface.still_holds)


def test_the_command_line_keeps_its_promises():
    facts = set(python_surface.describe_command(cli._parser()))
    records.check(records.HERE / "command_line.txt", facts, records.holds)


def test_the_assembly_keeps_its_promises(build_dir):
    facts = csharp_surface.describe("Headrace", build_dir)
    records.check(records.HERE / "csharp.txt", facts, csharp_surface.still_holds)
