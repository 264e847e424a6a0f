"""`headrace info`, `headrace demo` and the example. Downloads come from servers set up here."""

import gzip
import hashlib
import http.server
import re
import shutil
import socket
import subprocess
import threading
from functools import partial

import numpy as np
import pytest
from python_support import ROOT, run_python, write_idx

import headrace as hr
from headrace.cli import digits, fashion_mnist, main


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A small stand-in for the data set, gzipped."""
    folder = tmp_path_factory.mktemp("published")
    for part, count in (("train", 4000), ("t10k", 200)):
        drawn = digits.draw(count, seed=count)
        for name, stream in (("images-idx3", "image"), ("labels-idx1", "label")):
            path = write_idx(folder / f"{part}-{name}-ubyte.gz", drawn[stream])
            path.write_bytes(gzip.compress(path.read_bytes(), compresslevel=1))
    return folder


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch, published):
    """No data, no addresses to download from, and no programs."""
    contents = {path.stem: gzip.decompress(path.read_bytes()) for path in published.iterdir()}
    checksums = {name: hashlib.sha256(data).hexdigest() for name, data in contents.items()}
    monkeypatch.setattr(fashion_mnist, "CHECKSUMS", checksums)
    monkeypatch.setattr(fashion_mnist, "PUBLISHER", ())
    monkeypatch.setattr(fashion_mnist, "DEBIAN_FOLDER", tmp_path / "debian")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "programs"))
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def serve(monkeypatch):
    """Adds a loopback server over a folder to the publisher's addresses."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    servers = []

    def start(folder):
        server = http.server.HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        servers.append(server)
        addresses = [f"http://127.0.0.1:{server.server_port}/" for server in servers]
        monkeypatch.setattr(fashion_mnist, "PUBLISHER", addresses)

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def accuracy(output):
    assert re.search(r"^[\d,]+ samples/s$", output, re.MULTILINE)
    return float(re.search(r"^test accuracy (\d\.\d{4})", output, re.MULTILINE)[1])


def test_info(device):
    result = run_python("-m", "headrace", "info", HEADRACE_NUM_THREADS="3")
    facts = dict(line.split(maxsplit=1) for line in result.stdout.splitlines())
    assert (facts["version"], facts["threads"]) == (hr.__version__, "3")
    assert facts["isa"].startswith(hr.isa())
    assert device in facts["devices"]
    assert facts["cuda"].endswith(hr.cuda_unavailable_reason() or "available")


def test_the_demo_trains_on_a_given_folder(published, capsys):
    assert main(["demo", "--data", str(published)]) == 0
    output, bars = capsys.readouterr()
    assert f"Fashion-MNIST from {published}" in output
    assert "epoch 10/10: 100%" in bars
    assert accuracy(output) > 0.8


def test_without_data_the_demo_says_so_and_draws_digits(tmp_path, capsys):
    assert main(["demo", "--data", str(tmp_path), "--epochs", "3"]) == 0
    output = capsys.readouterr().out
    assert re.search(f"(?s){tmp_path} lacks .*no apt-get.*draws digit images", output)
    assert accuracy(output) > 0.8


def test_errors_end_the_demo_with_one_line(published, tmp_path, capsys):
    broken = shutil.copytree(published, tmp_path / "broken") / "t10k-images-idx3-ubyte.gz"
    broken.write_bytes(broken.read_bytes()[:500])
    assert main(["demo", "--data", str(broken.parent)]) == 1
    assert re.fullmatch(f"headrace: .*{broken}.*\n", capsys.readouterr().err)
    assert main(["demo", "--device", "cuda:99"]) == 1
    assert re.fullmatch("(?i)headrace: .*cuda.*\n", capsys.readouterr().err)


def test_folders_are_searched_in_order(published, tmp_path):
    given = tmp_path / "given"
    for folder in (fashion_mnist.DEBIAN_FOLDER, fashion_mnist.cache_folder(), given):
        shutil.copytree(published, folder)
        assert fashion_mnist.locate(given, download=False) == folder


def test_a_download_fills_the_cache_unless_it_is_forbidden(published, serve):
    serve(published)
    assert fashion_mnist.locate(None, download=False) is None
    assert contents(fashion_mnist.locate(None, download=True)) == contents(published)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.unlink(), "404"),
        (lambda path: path.write_bytes(gzip.compress(b"other data")), "wrong checksum"),
        (lambda path: path.write_bytes(path.read_bytes()[:50]), "ended before"),
        (lambda path: path.write_bytes(b"<html>Please log in</html>"), "Not a gzipped file"),
        (lambda path: path.write_bytes(bytes(5 << 20)), "larger than"),
    ],
)
def test_a_bad_download_is_reported_and_dropped(published, serve, tmp_path, capsys, spoil, cause):
    spoiled = shutil.copytree(published, tmp_path / "spoiled")
    spoil(spoiled / "t10k-labels-idx1-ubyte.gz")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fashion_mnist, "MAX_FILE_BYTES", 4 << 20)
        serve(spoiled)
        assert fashion_mnist.locate(None, download=True) is None
    assert cause in capsys.readouterr().out
    assert contents(fashion_mnist.cache_folder()) == {}
    serve(published)
    assert contents(fashion_mnist.locate(None, download=True)) == contents(published)


def test_a_silent_server_is_given_up_on(monkeypatch, capsys):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}/"
        monkeypatch.setattr(fashion_mnist, "PUBLISHER", [address])
        monkeypatch.setattr(fashion_mnist, "SILENCE_SECONDS", 0.1)
        assert fashion_mnist.locate(None, download=True) is None
    assert "timed out" in capsys.readouterr().out


DPKG_DEB, TAR = shutil.which("dpkg-deb"), shutil.which("tar")


@pytest.mark.skipif(DPKG_DEB is None, reason="needs dpkg-deb")
def test_debians_package_is_unpacked(published, tmp_path):
    programs, tree, package = tmp_path / "programs", tmp_path / "tree", tmp_path / "data.deb"
    programs.mkdir()
    (programs / "dpkg-deb").symlink_to(DPKG_DEB)
    (programs / "tar").symlink_to(TAR)
    shutil.copytree(published, tree / fashion_mnist.DEBIAN_FOLDER.relative_to("/"))
    (tree / "DEBIAN").mkdir(mode=0o755)
    (tree / "DEBIAN" / "control").write_text("Package: data\nVersion: 1\nArchitecture: all\n")
    build = ["dpkg-deb", "--nocheck", "-Znone", "--build", tree, package]
    subprocess.run(build, check=True, capture_output=True)
    (programs / "apt-get").write_text(
        f'#!/bin/sh\ncase "$*" in *" download dataset-fashion-mnist") /bin/cp {package} .; esac\n'
    )
    (programs / "apt-get").chmod(0o755)
    assert contents(fashion_mnist.locate(None, download=True)) == contents(published)


def test_the_example_reads_plain_and_gzipped_files_alike(published, tmp_path):
    for path in published.iterdir():
        (tmp_path / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
    example, saved = ROOT / "examples" / "python" / "fashion_mnist.py", []
    for folder in (published, tmp_path):
        assert accuracy(run_python(example, folder, 10, tmp_path / "saved").stdout) > 0.8
        saved.append(np.fromfile(tmp_path / "saved", np.float32))
    assert saved[0].size == 785 * 200 + 201 * 10
    np.testing.assert_array_equal(*saved)
