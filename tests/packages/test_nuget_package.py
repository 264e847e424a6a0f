"""New projects, for each target and in F#, that reference the NuGet package and nothing else."""

import re
import shutil
import zipfile

import numpy as np
import pytest
from dotnet_programs import RUNTIMES, dotnet_root, runtime
from manual import program
from manual_runner import IMPLICIT_USINGS
from package_support import DIST, MOST_BYTES, PLATFORMS, ROOT, VERSION, accuracy, package, run

import headrace as hr

PROGRAMS = ROOT / "tests/packages/programs"
TUTORIAL = ROOT / "docs/tutorials/csharp.md"
FOR_LINUX = ["--runtime", "linux-x64", "--no-self-contained"]
SINGLE_FILE = ["-p:PublishSingleFile=true", "-p:IncludeNativeLibrariesForSelfExtract=true"]
SINGLE_FILE += ["-p:EnableSingleFileAnalyzer=false"]  # It would need a package.
ONLY_DIST = f"""<configuration>
  <packageSources><clear /><add key="dist" value="{DIST}" /></packageSources>
  <config><add key="globalPackagesFolder" value="packages" /></config>
</configuration>"""


def dotnet(folder, *arguments):
    return run(folder, ROOT / "tools/dotnet.sh", *arguments, UseSharedCompilation="false")


def new_project(folder, source, target, kind="Exe", items=""):
    """Named after `source`, which is its one file."""
    folder.mkdir(exist_ok=True)
    (folder / "nuget.config").write_text(ONLY_DIST)
    shutil.copy(source, folder)
    if source.suffix == ".fs":
        items += f'<Compile Include="{source.name}" />'
    (folder / f"{source.name}proj").write_text(
        f"""<Project Sdk="Microsoft.NET.Sdk">
          <PropertyGroup>
            <TargetFramework>{target}</TargetFramework>
            <OutputType>{kind}</OutputType>
            <TreatWarningsAsErrors>true</TreatWarningsAsErrors>
          </PropertyGroup>
          <ItemGroup><PackageReference Include="Headrace" Version="{VERSION}" />{items}</ItemGroup>
        </Project>"""
    )
    return folder


def dotnet8(folder, *arguments):
    """The .NET 8 SDK, whose compiler is that of C# 12."""
    (folder / "global.json").write_text(
        '{"sdk": {"version": "8.0.100", "rollForward": "latestFeature"}}'
    )
    quiet = {"DOTNET_CLI_TELEMETRY_OPTOUT": 1, "UseSharedCompilation": "false"}
    host = runtime("net8.0")
    return run(
        folder, host, *arguments, "--disable-build-servers", DOTNET_ROOT=host.parent, **quiet
    )


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The tutorial's program, which trains a network and exports it."""
    folder = tmp_path_factory.mktemp("nuget")
    (folder / "nuget.config").write_text(ONLY_DIST)
    dotnet(folder, "new", "console", "--name", "Circle", "--no-restore", "--no-update-check")
    dotnet(folder / "Circle", "add", "package", "Headrace", "--version", VERSION)
    (folder / "Circle/Program.cs").write_text(program(TUTORIAL, "csharp"), "utf-8")
    return folder / "Circle"


def check_training(printed, folder):
    assert accuracy(printed) > 0.9
    exported = hr.load(folder / "circle.onnx")
    points = np.array([[0, 0], [1, 1]], np.float32)
    assert exported.run({"x": points})["logits"].numpy().argmax(axis=1).tolist() == [1, 0]


def test_the_program_trains_and_exports(project):
    check_training(dotnet(project, "run"), project)


def test_a_project_for_net8_trains(tmp_path):
    folder = new_project(tmp_path, PROGRAMS / "Circle.cs", "net8.0")
    check_training(dotnet8(folder, "run"), folder)


def page_for_net8(page, folder):
    """A project of the page's code, with the implicit usings of `dotnet new console`."""
    (folder / "Page.cs").write_text(program(page, "csharp"), "utf-8")
    usings = "".join(f'<Using Include="System{name}" />' for name in IMPLICIT_USINGS)
    return new_project(folder / "project", folder / "Page.cs", "net8.0", items=usings)


def test_the_tutorial_runs_on_net8(tmp_path):
    folder = page_for_net8(TUTORIAL, tmp_path)
    check_training(dotnet8(folder, "run"), folder)


def test_the_guide_to_serving_compiles_for_net8(tmp_path):
    dotnet8(page_for_net8(ROOT / "docs/guides/serving.md", tmp_path), "build")


def test_a_project_for_net_standard_trains_on_mono(tmp_path):
    folder = new_project(tmp_path, PROGRAMS / "Circle.cs", "netstandard2.1")
    dotnet8(folder, "publish", *FOR_LINUX, "--output", "out")
    check_training(run(folder, runtime("netstandard2.1"), "out/Circle.dll"), folder)


def test_a_project_in_fsharp_trains(tmp_path):
    folder = new_project(tmp_path, PROGRAMS / "Circle.fs", "net10.0")
    check_training(dotnet(folder, "run"), folder)


def test_a_library_for_net_standard_runs_on_the_assembly_for_net10(tmp_path):
    """NuGet gives a program one build of Headrace, whichever its libraries were compiled for."""
    (tmp_path / "Lib.cs").write_text(
        """using Headrace;
        public static class Lib {
            public static object Spec() => new TensorSpec("x", [1]) with { Shape = [2] };
            public static object Rule() => new Sgd() with { Momentum = 0.5 };
            public static object Source() => new IndexedSource([new("x", [1])], 3, (_, _) => { });
        }"""
    )
    lib = new_project(tmp_path / "lib", tmp_path / "Lib.cs", "netstandard2.1", "Library")
    dotnet8(lib, "build", "--output", "out", "-p:LangVersion=12")
    (tmp_path / "App.cs").write_text(
        'System.Console.Write($"{Lib.Spec()} {Lib.Rule()} {Lib.Source()}");'
    )
    reference = f'<Reference Include="{lib}/out/Lib.dll" />'
    app = new_project(tmp_path / "app", tmp_path / "App.cs", "net10.0", items=reference)
    printed = dotnet(app, "run")
    assert all(part in printed for part in ("Shape = (2)", "Momentum = 0.5", "3 rows"))


@pytest.mark.parametrize("holder", ["headrace", "headrace.native.linux-x64"])
def test_a_host_that_loads_the_assembly_from_nugets_cache_finds_the_library(holder, tmp_path):
    """As a notebook or F# Interactive does. The second layout is that of Arm and Windows."""
    with zipfile.ZipFile(package(f"Headrace.{VERSION}.nupkg")) as archive:
        for name in archive.namelist():
            owner = holder if name.startswith("runtimes/") else "headrace"
            archive.extract(name, tmp_path / owner / VERSION)
    (tmp_path / "script.fsx").write_text(
        f'#r "headrace/{VERSION}/lib/net10.0/Headrace.dll"\nprintf "%s" Headrace.Runtime.Version'
    )
    assert dotnet(tmp_path, "fsi", "script.fsx") == VERSION


@pytest.mark.parametrize("options", [[], FOR_LINUX, FOR_LINUX + SINGLE_FILE])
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
        nuspec = archive.read("Headrace.nuspec").decode()
    needed = set(re.findall(r'<dependency id="(.+?)"', nuspec))
    assert needed == {f"Headrace.Native.{name}" for name in PLATFORMS if name != "linux-x64"}
    for native in (package(f"{name}.{VERSION}.nupkg") for name in needed):
        assert native.stat().st_size < MOST_BYTES
        with zipfile.ZipFile(native) as archive:
            names |= set(archive.namelist())
    built = {f"lib/{target}/Headrace.{kind}" for target in RUNTIMES for kind in ("dll", "xml")}
    assert {"README.md", "LICENSE", *built} < names
    assert {name for name in names if "/native/" in name} == {
        f"runtimes/{platform}/native/libheadrace.{'dll' if platform == 'win-x64' else 'so'}"
        for platform in PLATFORMS
    }
    with zipfile.ZipFile(package(f"Headrace.{VERSION}.snupkg")) as symbols:
        assert {f"lib/{target}/Headrace.pdb" for target in RUNTIMES} < set(symbols.namelist())
