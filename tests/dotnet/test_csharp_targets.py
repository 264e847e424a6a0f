"""The cases on .NET 8 and on Mono, each in a process, and what must hold on all three targets."""

import shutil
import subprocess

import pytest
from dotnet_programs import ROOT, RUNTIMES, assembly, cases, command, library, output, runtime

import headrace as hr


@pytest.fixture(scope="module")
def scenario(build_dir, tmp_path_factory):
    """Runs Headrace.Tests for a target. Mono takes the library that is beside the assembly."""
    built = assembly("Headrace.Tests", "netstandard2.1")
    folder = tmp_path_factory.mktemp("mono")
    for path in built.parent.glob("*.dll"):
        shutil.copy(path, folder)
    (folder / "libheadrace.so").symlink_to(library(build_dir))

    def run(target, *arguments):
        moved = target == "netstandard2.1"
        program = folder / built.name if moved else assembly("Headrace.Tests", target)
        return output([runtime(target), program, *arguments], build_dir)

    return run


older_targets = pytest.mark.parametrize("target", list(RUNTIMES)[1:])
all_targets = pytest.mark.parametrize("target", RUNTIMES)


@older_targets
@pytest.mark.parametrize("case", cases(on_device=False))
def test_case(scenario, target, case):
    scenario(target, "case", case)


@older_targets
@pytest.mark.parametrize("case", cases(on_device=True))
def test_case_on_device(scenario, target, case, device):
    scenario(target, "case", case, device)


@older_targets
def test_struct_layouts_are_those_of_net10(scenario, target):
    assert sorted(scenario(target, "layouts").split()) == sorted(
        scenario("net10.0", "layouts").split()
    )


@all_targets
@pytest.mark.parametrize("ending", ["return", "exit"])
def test_ending_in_mid_epoch_is_clean(scenario, target, ending, device):
    assert scenario(target, ending, device) == "leaving\n"


def peaks(scenario, *arguments):
    """Of the process and of the core: with Dispose, and without."""
    return [list(map(int, scenario(*arguments, way).split())) for way in ("dispose", "forget")]


@all_targets
def test_models_that_are_not_disposed_do_not_pile_up(scenario, target, tmp_path):
    g = hr.Graph()
    g.output("y", g.dense(g.input("x", (1, 4096)), 4096))
    hr.Model(g).save(tmp_path / "model")
    disposing, forgetting = peaks(scenario, target, "models", tmp_path / "model")
    assert forgetting[0] < 3 * disposing[0]
    assert forgetting[1] <= 3 * disposing[1]


@all_targets
def test_outputs_that_are_not_disposed_do_not_pile_up_beside_a_large_heap(scenario, target):
    disposing, forgetting = peaks(scenario, target, "outputs")
    assert forgetting[0] < 3 * disposing[0]
    assert forgetting[1] < disposing[1] + (128 << 20)  # About the heap, of the 3 GB that go by.


def test_memory_that_comes_and_goes_stops_causing_full_collections(scenario):
    assert int(scenario("net10.0", "scratch")) <= 2


def test_mono_names_a_library_that_is_missing(tmp_path):
    for path in assembly("Headrace.Tests", "netstandard2.1").parent.glob("*.dll"):
        shutil.copy(path, tmp_path)
    program = [runtime("netstandard2.1"), tmp_path / "Headrace.Tests.dll", "exit", "cpu"]
    result = subprocess.run(program, capture_output=True, text=True, check=False)
    assert "DllNotFoundException: libheadrace, Headrace's native library" in result.stderr


def test_the_assembly_calls_nothing_that_trimming_or_native_aot_would_break(build_dir):
    def flagged(name):
        return output([*command("Headrace.Tests"), "aot", "cpu", name], build_dir).split()

    assert flagged("Headrace") == []
    assert {"Assembly.get_Location", "Type.GetMethods", "Assembly.GetTypes"} < set(
        flagged("Headrace.Tests")
    )


def test_the_project_file_can_be_asked_for_a_property():
    project = ROOT / "dotnet/Headrace/Headrace.csproj"
    asking = [ROOT / "tools/dotnet.sh", "msbuild", project, "-getProperty:TargetFrameworks"]
    assert subprocess.check_output(asking, text=True).strip().split(";") == list(RUNTIMES)
