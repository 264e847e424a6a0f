"""The tutorial's C99 programs, built against each platform's SDK where it was unpacked."""

import shutil

import pytest
from manual import blocks, code_blocks
from package_support import PLATFORMS, ROOT, VERSION, accuracy, package, run
from platforms import runner, variables

TUTORIAL = (ROOT / "docs/tutorials/c.md").read_text("utf-8")
REFERENCE = (ROOT / "docs/reference/c.md").read_text("utf-8")


def left_to_this_test(page):
    mark = "run by", "tests/packages/test_c_sdk.py"
    return [block.code for block in blocks(page) if (block.mark, block.argument) == mark]


CMAKE_LISTS, WITH_CMAKE, WITH_PKG_CONFIG = left_to_this_test(REFERENCE)


def unpack(platform, folder):
    name = f"headrace-sdk-{VERSION}-{platform}"
    shutil.unpack_archive(package(f"{name}.*"), folder)
    for file, code in zip(("circle.c", "predict.c"), code_blocks(TUTORIAL, "c"), strict=True):
        (folder / file).write_text(code)
    (folder / "CMakeLists.txt").write_text(CMAKE_LISTS)
    return folder / name


def shell(folder, commands, sdk):
    return run(folder, "bash", "-euc", commands, SDK=sdk)


def test_the_tutorials_commands(tmp_path):
    sdk = unpack("linux-x64", tmp_path)
    train, predict = left_to_this_test(TUTORIAL)
    assert accuracy(shell(tmp_path, train, sdk)) > 0.9
    assert "inside outside" in shell(tmp_path, predict, sdk)


def test_the_references_commands_for_cmake(tmp_path):
    shell(tmp_path, WITH_CMAKE, unpack("linux-x64", tmp_path))
    assert accuracy(run(tmp_path, "build/circle")) > 0.9


@pytest.mark.parametrize("platform", PLATFORMS)
def test_through_cmake(platform, tmp_path):
    sdk = unpack(platform, tmp_path)
    options = [f"-DCMAKE_PREFIX_PATH={sdk}", "-DCMAKE_C_STANDARD=99", "-DCMAKE_C_EXTENSIONS=OFF"]
    if platform != "linux-x64":
        options += ["--toolchain", ROOT / f"cmake/toolchains/{platform}.cmake"]
    run(tmp_path, "cmake", "-S", ".", "-B", "build", "-G", "Ninja", *options)
    run(tmp_path, "cmake", "--build", "build")
    circle = tmp_path / "build/circle"
    if platform == "win-x64":
        shutil.copy(sdk / "bin/libheadrace.dll", circle.parent)
        circle = circle.with_suffix(".exe")
    assert accuracy(run(tmp_path, *runner(platform), circle, **variables(platform))) > 0.9


def test_the_example_builds_by_itself(tmp_path):
    sdk = unpack("linux-x64", tmp_path)
    run(tmp_path, "cmake", "-S", ROOT / "examples/c", "-B", "build", f"-DCMAKE_PREFIX_PATH={sdk}")
    run(tmp_path, "cmake", "--build", "build")
    assert str(sdk / "lib") in run(tmp_path, "ldd", "build/fashion_mnist")


def test_through_pkg_config(tmp_path):
    sdk = unpack("linux-x64", tmp_path)
    search = {"PKG_CONFIG_LIBDIR": sdk / "lib/pkgconfig"}
    assert run(tmp_path, "pkg-config", "--modversion", "headrace", **search).split() == [VERSION]
    shell(tmp_path, WITH_PKG_CONFIG, sdk)
    assert accuracy(run(tmp_path, "./circle")) > 0.9
    soname = f"[libheadrace.so.{VERSION.partition('.')[0]}]"
    assert soname in run(tmp_path, "readelf", "--dynamic", "circle")
