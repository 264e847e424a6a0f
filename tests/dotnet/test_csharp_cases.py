"""Runs each case of the C# test assembly in this process, through pythonnet."""

import os

import dotnet_programs
import pytest
from dotnet_programs import cases


@pytest.fixture(scope="session")
def runner(build_dir):
    import pythonnet

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "HEADRACE_LIBRARY", dotnet_programs.library(build_dir))
        patch.setitem(os.environ, "DOTNET_ROOT", str(dotnet_programs.dotnet_root()))
        pythonnet.load("coreclr")
        import clr

        clr.AddReference(str(dotnet_programs.assembly("Headrace.Tests")))
        from Headrace.Tests import Runner

        Runner.LoadLibrary()
    return Runner


@pytest.mark.parametrize("case", cases(on_device=False))
def test_case(runner, case):
    runner.Run(case, None)


@pytest.mark.parametrize("case", cases(on_device=True))
def test_case_on_device(runner, case, device):
    runner.Run(case, device)


def test_no_case_is_missed(runner):
    assert sorted(runner.Cases()) == sorted(cases(False) + cases(True))


def test_struct_layouts_are_the_c_compilers(runner, build_dir, tmp_path):
    import generate_pinvoke
    import header

    sizes = {}
    for struct, fields in generate_pinvoke.Api().structs.items():
        sizes[struct] = f"sizeof({struct})"
        sizes |= {f"{struct}.{field.name}": f"offsetof({struct}, {field.name})" for field in fields}
    body = "".join(f'printf("{name}=%zu\\n", {size});' for name, size in sizes.items())
    source = tmp_path / "layout.c"
    source.write_text(f"#include <stddef.h>\n#include <stdio.h>\nint main(void) {{ {body} }}")
    compiler = ["cc", "-include", header.HEADER, source, "-o", tmp_path / "layout"]
    dotnet_programs.output(compiler, build_dir)
    in_c = dotnet_programs.output([tmp_path / "layout"], build_dir).split()
    assert sorted(runner.Layouts()) == sorted(in_c)
