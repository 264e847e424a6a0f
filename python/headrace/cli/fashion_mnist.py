"""Finds Fashion-MNIST (Zalando Research, MIT licence) on this machine, or downloads it."""

import gzip
import hashlib
import http.client
import os
import shutil
import subprocess
import tempfile
import time
import urllib.request
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import headrace as hr

PUBLISHER = (
    "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
    "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
)
DEBIAN_PACKAGE = "dataset-fashion-mnist"
DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")

# SHA-256 of each file's content. Debian's gzip headers differ from the publisher's.
CHECKSUMS = {
    "train-images-idx3-ubyte": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    "train-labels-idx1-ubyte": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    "t10k-images-idx3-ubyte": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    "t10k-labels-idx1-ubyte": "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
}

SILENCE_SECONDS = 5.0
DOWNLOAD_SECONDS = 300.0
MAX_FILE_BYTES = 64 << 20

_FAILURES = (OSError, EOFError, zlib.error, http.client.HTTPException, subprocess.SubprocessError)


def cache_folder() -> Path:
    root = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(root, "headrace", "fashion-mnist")


def _file(folder: Path, name: str) -> Path:
    return folder / name if os.path.isfile(folder / name) else folder / f"{name}.gz"


def _missing(folder: Path) -> list[str]:
    return [name for name in CHECKSUMS if not os.path.isfile(_file(folder, name))]


def sources(folder: Path) -> tuple[hr.ArraySource, hr.ArraySource]:
    """The training part and the test part."""

    def part(prefix: str) -> hr.ArraySource:
        image, label = f"{prefix}-images-idx3-ubyte", f"{prefix}-labels-idx1-ubyte"
        return hr.ArraySource({"image": _file(folder, image), "label": _file(folder, label)})

    return part("train"), part("t10k")


def locate(given: Path | None, download: bool) -> Path | None:
    """A folder that holds the four files, or None. It prints what fails on the way."""
    if given is not None:
        if not (missing := _missing(given)):
            return given
        print(f"{given} lacks {', '.join(missing)} (with or without .gz); looking elsewhere.")
    cache = cache_folder()
    for folder in (cache, DEBIAN_FOLDER):
        if not _missing(folder):
            return folder
    print(f"Fashion-MNIST is neither in {cache} nor in {DEBIAN_FOLDER}.")
    if not download:
        return None
    origins: dict[str, Callable[[Path], Path]] = {
        **{address: partial(_fetch_files, address) for address in PUBLISHER},
        f"Debian's package {DEBIAN_PACKAGE}": _fetch_package,
    }
    for origin, fetch in origins.items():
        print(f"Downloading from {origin}", flush=True)
        try:
            _install(fetch, cache)
        except _FAILURES as error:
            print(f"  That failed: {error}")
        else:
            return cache
    return None


def _install(fetch: Callable[[Path], Path], cache: Path) -> None:
    """Only whole, checked files reach the cache, however a download ends."""
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="partial-", dir=cache) as scratch:
        folder = fetch(Path(scratch))
        for name, checksum in CHECKSUMS.items():
            with gzip.open(folder / f"{name}.gz") as content:
                if hashlib.sha256(content.read(MAX_FILE_BYTES)).hexdigest() != checksum:
                    raise OSError(f"{name}.gz has the wrong checksum")
        for name in CHECKSUMS:
            (folder / f"{name}.gz").replace(cache / f"{name}.gz")


def _fetch_files(address: str, scratch: Path) -> Path:
    from tqdm.auto import tqdm

    deadline = time.monotonic() + DOWNLOAD_SECONDS
    for name in (f"{name}.gz" for name in CHECKSUMS):
        with (
            urllib.request.urlopen(address + name, timeout=SILENCE_SECONDS) as response,
            open(scratch / name, "wb") as file,
            tqdm(desc=name, total=response.length, unit="B", unit_scale=True) as bar,
        ):
            while piece := response.read1(1 << 16):
                bar.update(file.write(piece))
                if file.tell() > MAX_FILE_BYTES:
                    raise OSError(f"{name} is larger than {MAX_FILE_BYTES:,} bytes")
                if time.monotonic() > deadline:
                    raise OSError(f"the download took over {DOWNLOAD_SECONDS:g} seconds")
    return scratch


def _fetch_package(scratch: Path) -> Path:
    """Gets the package from the mirror that apt is set up with, and unpacks it. Needs no root."""

    def run(*command: str) -> None:
        if shutil.which(command[0]) is None:
            raise OSError(f"this machine has no {command[0]}")
        result = subprocess.run(command, cwd=scratch, capture_output=True, timeout=DOWNLOAD_SECONDS)
        if result.returncode != 0:
            raise OSError(f"{command[0]} says: {result.stderr.decode(errors='replace').strip()}")

    patience = (f"Acquire::http::Timeout={SILENCE_SECONDS:.0f}", "Acquire::Retries=0")
    run("apt-get", *(f"--option={setting}" for setting in patience), "download", DEBIAN_PACKAGE)
    for package in scratch.glob("*.deb"):
        run("dpkg-deb", "--extract", package.name, "root")
    return scratch / "root" / DEBIAN_FOLDER.relative_to(DEBIAN_FOLDER.anchor)
