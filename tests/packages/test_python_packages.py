"""The wheel, the sdist and a git URL, each installed into a fresh environment."""

import json
import shutil
import sys
import zipfile

import pytest
from manual import program
from package_support import MOST_BYTES, ROOT, VERSION, accuracy, package, run

OLDEST_PYTHON, NEWEST_PYTHON = "3.10", "3.15"


def wheel():
    return package(f"headrace-{VERSION}-py3-none-manylinux*_x86_64.whl")


def check_installing(folder, requirement, python=sys.executable):
    environment = folder / "environment"
    run(folder, python, "-m", "venv", "--without-pip", environment)
    pip = [sys.executable, "-m", "pip", "--python", environment, "install", "--no-compile"]
    # Where ccache is in use, these settings let it find the objects of the checkout's own builds.
    (folder / "tmp").mkdir()
    caching = {"TMPDIR": folder / "tmp", "CCACHE_BASEDIR": folder, "SKBUILD_BUILD_DIR": "build/pip"}
    run(folder, *pip, "--no-cache-dir", requirement, **caching)

    work = folder / "work"
    work.mkdir()
    info = run(work, environment / "bin/headrace", "info")
    assert f"version  {VERSION}\nlibrary  {environment}/" in info
    demo = run(work, environment / "bin/headrace", "demo", "--no-download", "--epochs", 2)
    assert accuracy(demo) > 0.75
    example = program(ROOT / "docs/tutorials/python.md", "python")
    assert accuracy(run(work, environment / "bin/python", "-W", "error", "-c", example)) > 0.9


def test_the_wheel_installs(tmp_path):
    check_installing(tmp_path, wheel())


def test_the_sdist_installs(tmp_path):
    check_installing(tmp_path, package(f"headrace-{VERSION}.tar.gz"))


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a clone")
def test_the_latest_commit_installs(tmp_path):
    check_installing(tmp_path, f"git+{ROOT.as_uri()}")


@pytest.mark.parametrize("version", [OLDEST_PYTHON, NEWEST_PYTHON])
def test_the_wheel_serves_other_pythons(tmp_path, version):
    conda = shutil.which("micromamba") or shutil.which("conda")
    if conda is None:
        pytest.skip("micromamba or conda fetches the other Pythons")
    create = [conda, "create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"]
    run(tmp_path, *create, "--prefix", tmp_path / "python", f"python={version}")
    check_installing(tmp_path, wheel(), tmp_path / "python/bin/python")


def test_the_wheel_is_small_and_whole(tmp_path):
    assert wheel().stat().st_size < MOST_BYTES
    with zipfile.ZipFile(wheel()) as archive:
        archive.extractall(tmp_path)
    assert (tmp_path / "headrace/py.typed").exists()
    assert (tmp_path / "headrace/include/headrace.h").exists()
    assert (tmp_path / "headrace/include/headrace_ops.h").exists()
    assert (tmp_path / f"headrace-{VERSION}.dist-info/licenses/LICENSE").exists()
    (library,) = tmp_path.rglob("*.so*")
    has_kernels = ".nv_fatbin" in run(tmp_path, "readelf", "--sections", "--wide", library)
    assert has_kernels == (shutil.which("nvcc") is not None)


def test_auditwheel_agrees_with_the_wheels_tag(tmp_path):
    report = json.loads(
        run(tmp_path, sys.executable, "-m", "auditwheel", "show", "--json", wheel())
    )
    assert report["overall_tag"].startswith("manylinux")
    assert report["overall_tag"] in wheel().name
    assert report["external_libs"] == {}
    assert not any("libstdc++" in library for library in report["versioned_symbols"])
