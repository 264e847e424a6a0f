"""Builds the packages: an sdist, a manylinux wheel, the NuGet package, and a C SDK a platform.

It runs on x86-64 Linux, and needs the `dist` extra, CMake, Ninja and each platform's compiler.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from header import ROOT, version

HOST = "linux-x64"
# By .NET's name for the platform: the library's place in the SDK, and Debian's cross compiler.
LIBRARIES = {
    HOST: "lib/libheadrace.so",
    "linux-arm64": "lib/libheadrace.so",
    "win-x64": "bin/libheadrace.dll",
}
DEBIAN_COMPILERS = {
    "linux-arm64": "g++-aarch64-linux-gnu",
    "win-x64": "g++-mingw-w64-x86-64-posix",
}
# The DLL has mingw's runtime and threads linked in, whose licences ask to go along with it.
MINGW_NOTICE = Path("/usr/share/doc/mingw-w64-common/copyright")
NOTICE_NAME = "mingw-w64-notice.txt"


def run(*command: object) -> None:
    words = [str(word) for word in command]
    if subprocess.run(words, cwd=ROOT).returncode != 0:
        sys.exit(f"This failed: {' '.join(words)}")


def toolchain(platform: str) -> Path:
    return ROOT / "cmake" / "toolchains" / f"{platform}.cmake"


def require_compiler(platform: str) -> None:
    (compiler,) = re.findall(r"CMAKE_CXX_COMPILER (\S+)\)", toolchain(platform).read_text())
    if shutil.which(compiler) is None:
        sys.exit(
            f"{platform} needs {compiler}: install Debian's {DEBIAN_COMPILERS[platform]}, or leave "
            f"the platform out, as in `make dist PLATFORMS={HOST}`."
        )


def build_python_packages(scratch: Path, output: Path) -> None:
    """auditwheel gives the wheel the tag of the oldest glibc that it can run on."""
    build = (sys.executable, "-m", "build", "--quiet", "--no-isolation", "--outdir")
    run(*build, output, "--sdist")
    settings = (f"-Cbuild-dir=build/{HOST}", "-Ccmake.define.HEADRACE_STATIC_RUNTIME=ON")
    run(*build, scratch, "--wheel", *settings)
    (wheel,) = scratch.glob("*.whl")
    run(sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", output, wheel)


def build_sdk(platform: str, scratch: Path, output: Path) -> Path:
    """Gives the folder that was archived. For the host, it only links the wheel's objects anew."""
    folder, sdk = ROOT / "build" / platform, scratch / f"headrace-sdk-{version()}-{platform}"
    options = ["-DHEADRACE_STATIC_RUNTIME=ON", "-DCMAKE_INSTALL_LIBDIR=lib"]
    if platform == HOST:
        options += ["-DSKBUILD=OFF"]
    else:
        options += ["--toolchain", str(toolchain(platform)), "-DHEADRACE_CUDA=OFF"]
    run("cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", "--log-level=WARNING", *options)
    run("cmake", "--build", folder, "--target", "headrace")
    run("cmake", "--install", folder, "--prefix", sdk, "--strip")
    if platform == "win-x64":
        shutil.copy(MINGW_NOTICE, sdk / "share/doc/headrace" / NOTICE_NAME)
    kind = "zip" if platform == "win-x64" else "gztar"
    shutil.make_archive(str(output / sdk.name), kind, scratch, sdk.name)
    return sdk


def pack(project: str, platform: str, sdk: Path, scratch: Path, output: Path, *more: str) -> None:
    """A project's NuGet package, with the library of one platform."""
    runtimes = scratch / f"runtimes-{platform}"
    (runtimes / platform / "native").mkdir(parents=True)
    shutil.copy(sdk / LIBRARIES[platform], runtimes / platform / "native")
    if platform == "win-x64":
        shutil.copy(MINGW_NOTICE, runtimes / platform / NOTICE_NAME)
    run(
        *(ROOT / "tools/dotnet.sh", "pack", f"dotnet/{project}/{project}.csproj"),
        *("--output", output, "--artifacts-path", scratch / f"dotnet-{platform}", *more),
        f"-p:HeadraceRuntimes={runtimes}",
        f"-p:PathMap={ROOT}=/_%2C{scratch}=/_",  # The symbols then name no folder of this machine.
    )


def build_nuget_packages(sdks: dict[str, Path], scratch: Path, output: Path) -> None:
    """The three libraries would make one package too large, so only the host's is in Headrace's."""
    crossed = [platform for platform in sdks if platform != HOST]
    for platform in crossed:
        option = f"-p:HeadracePlatform={platform}"
        pack("Headrace.Native", platform, sdks[platform], scratch, output, option)
    # They are restored into the scratch folder, or NuGet's cache would keep this build's for good.
    dependencies = [
        "-p:HeadraceNativePackages=" + "%3B".join(f"Headrace.Native.{name}" for name in crossed),
        f"-p:RestoreAdditionalProjectSources={output}",
        f"-p:RestorePackagesPath={scratch / 'restored'}",
    ]
    pack("Headrace", HOST, sdks[HOST], scratch, output, *(dependencies if crossed else ()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--platforms",
        nargs="+",
        choices=LIBRARIES,
        default=list(LIBRARIES),
        help=f"default: all; {HOST} is always among them",
    )
    parser.add_argument("--output", type=Path, default=ROOT / "dist", help="default: dist/")
    arguments = parser.parse_args()
    crossed = [platform for platform in DEBIAN_COMPILERS if platform in arguments.platforms]
    for platform in crossed:
        require_compiler(platform)

    # Nothing reaches the output folder until every package has been built.
    with tempfile.TemporaryDirectory() as temporary:
        scratch, packages = Path(temporary), Path(temporary, "packages")
        build_python_packages(scratch, packages)
        sdks = {platform: build_sdk(platform, scratch, packages) for platform in (HOST, *crossed)}
        build_nuget_packages(sdks, scratch, packages)
        arguments.output.mkdir(parents=True, exist_ok=True)
        for package in sorted(packages.iterdir()):
            print(
                f"{package.stat().st_size / 1e6:6.2f} MB  {shutil.copy(package, arguments.output)}"
            )


if __name__ == "__main__":
    main()
