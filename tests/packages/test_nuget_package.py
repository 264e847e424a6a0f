"""A new console project that references the NuGet package and nothing else."""

import shutil
import zipfile

import numpy as np
import pytest
from dotnet_programs import dotnet_root
from manual import program
from package_support import DIST, MOST_BYTES, PLATFORMS, ROOT, VERSION, accuracy, package, run

import headrace as hr

ONLY_DIST = f"""<configuration>
  <packageSources><clear /><add key="dist" value="{DIST}" /></packageSources>
  <config><add key="globalPackagesFolder" value="packages" /></config>
</configuration>"""


def dotnet(folder, *arguments):
    return run(folder, ROOT / "tools/dotnet.sh", *arguments, UseSharedCompilation="false")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The README's program, which trains a network and exports it."""
    folder = tmp_path_factory.mktemp("nuget")
    (folder / "nuget.config").write_text(ONLY_DIST)
    dotnet(folder, "new", "console", "--name", "Circle", "--no-restore", "--no-update-check")
    dotnet(folder / "Circle", "add", "package", "Headrace", "--version", VERSION)
    (folder / "Circle/Program.cs").write_text(program(ROOT / "README.md", "csharp"), "utf-8")
    return folder / "Circle"


def check_training(printed, folder):
    assert accuracy(printed) > 0.9
    exported = hr.load(folder / "circle.onnx")
    points = np.array([[0, 0], [1, 1]], np.float32)
    assert exported.run({"x": points})["logits"].numpy().argmax(axis=1).tolist() == [1, 0]


def test_the_program_trains_and_exports(project):
    check_training(dotnet(project, "run"), project)


@pytest.mark.parametrize("options", [[], ["--runtime", "linux-x64", "--no-self-contained"]])
def test_the_published_program_needs_only_its_own_folder(project, tmp_path, options):
    dotnet(project, "publish", "--output", tmp_path / "published", *options)
    moved = shutil.move(tmp_path / "published", tmp_path / "là-bas")
    check_training(run(tmp_path, moved / "Circle", DOTNET_ROOT=dotnet_root()), tmp_path)


@pytest.mark.skipif("win-x64" not in PLATFORMS, reason="`make test-cross` builds for Windows")
def test_no_two_files_published_for_windows_differ_only_in_case(project, tmp_path):
    options = ["--runtime", "win-x64", "--no-self-contained", "-p:UseAppHost=false"]
    dotnet(project, "publish", "--output", tmp_path, *options)
    names = [path.name.lower() for path in tmp_path.iterdir()]
    assert names.count("headrace.dll") == names.count("libheadrace.dll") == 1


def test_the_package_is_small_and_whole():
    path = package(f"Headrace.{VERSION}.nupkg")
    assert path.stat().st_size < MOST_BYTES
    with zipfile.ZipFile(path) as archive:
        names = set(archive.namelist())
        assert b"<dependency " not in archive.read("Headrace.nuspec")
    assert {"README.md", "LICENSE", "lib/net10.0/Headrace.dll", "lib/net10.0/Headrace.xml"} < names
    assert {name for name in names if "/native/" in name} == {
        f"runtimes/{platform}/native/libheadrace.{'dll' if platform == 'win-x64' else 'so'}"
        for platform in PLATFORMS
    }
    with zipfile.ZipFile(package(f"Headrace.{VERSION}.snupkg")) as symbols:
        assert "lib/net10.0/Headrace.pdb" in symbols.namelist()
