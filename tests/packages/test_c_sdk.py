"""The manual's C99 program, built against each platform's SDK where it was unpacked."""

import shlex
import shutil

import pytest
from manual import code_blocks
from package_support import PLATFORMS, ROOT, VERSION, package, run
from platforms import runner, variables

PAGE = (ROOT / "docs/reference/c.md").read_text("utf-8")


def unpack(platform, folder):
    name = f"headrace-sdk-{VERSION}-{platform}"
    shutil.unpack_archive(package(f"{name}.*"), folder)
    (folder / "line.c").write_text(code_blocks(PAGE, "c")[0])
    return folder / name


@pytest.mark.parametrize("platform", PLATFORMS)
def test_through_cmake(platform, tmp_path):
    sdk = unpack(platform, tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(code_blocks(PAGE, "cmake")[0])
    options = [f"-DCMAKE_PREFIX_PATH={sdk}", "-DCMAKE_C_STANDARD=99", "-DCMAKE_C_EXTENSIONS=OFF"]
    if platform != "linux-x64":
        options += ["--toolchain", ROOT / f"cmake/toolchains/{platform}.cmake"]
    run(tmp_path, "cmake", "-S", ".", "-B", "build", "-G", "Ninja", *options)
    run(tmp_path, "cmake", "--build", "build")
    line = tmp_path / "build/line"
    if platform == "win-x64":
        shutil.copy(sdk / "bin/libheadrace.dll", line.parent)
        line = line.with_suffix(".exe")
    assert run(tmp_path, *runner(platform), line, **variables(platform)) == "21.0\n"


def test_the_example_builds_by_itself(tmp_path):
    sdk = unpack("linux-x64", tmp_path)
    run(tmp_path, "cmake", "-S", ROOT / "examples/c", "-B", "build", f"-DCMAKE_PREFIX_PATH={sdk}")
    run(tmp_path, "cmake", "--build", "build")
    assert str(sdk / "lib") in run(tmp_path, "ldd", "build/fashion_mnist")


def test_through_pkg_config(tmp_path):
    sdk = unpack("linux-x64", tmp_path)

    def pkg_config(*options):
        search = {"PKG_CONFIG_LIBDIR": sdk / "lib/pkgconfig"}
        return shlex.split(run(tmp_path, "pkg-config", *options, "headrace", **search))

    assert pkg_config("--modversion") == [VERSION]
    run(tmp_path, "cc", "-std=c99", "line.c", *pkg_config("--cflags", "--libs"), "-o", "line")
    assert run(tmp_path, "./line", LD_LIBRARY_PATH=sdk / "lib") == "21.0\n"
    soname = f"[libheadrace.so.{VERSION.partition('.')[0]}]"
    assert soname in run(tmp_path, "readelf", "--dynamic", "line")
