"""The feeder from Python: gathering, parsing CTF, overlap with the step, and memory."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import headrace as hr
from benchmarks.harness import Contender, Result, check_agreement, fastest, race, timed
from benchmarks.machine import import_torch, run_json

BATCH = 64
MEMORY_PROBE = """
import json, sys, numpy as np, headrace as hr
def kilobytes(field):
    return int(open("/proc/self/status").read().split(field + ":")[1].split()[0])
path, before, peak = sys.argv[1], kilobytes("RssAnon"), 0
if path.endswith(".npy"):
    source = hr.ArraySource({"x": np.load(path, mmap_mode="r")})
else:
    source = hr.CtfSource(path, {"x": hr.Stream(100)}, chunk_bytes=2**18, window_bytes=2**22)
for _ in hr.Feeder(source, shuffle=True):
    peak = max(peak, kilobytes("RssAnon"))
print(json.dumps({"megabytes": (peak - before) / 1000}))
"""


def run() -> Iterator[Result]:
    yield from shuffled_batches()
    yield from large_rows()
    yield from overlap()
    with tempfile.TemporaryDirectory() as folder:
        yield from ctf_parsing(Path(folder))
        yield from memory(Path(folder))


def drain(batches: Iterable[object]) -> None:
    for _ in batches:
        pass


def epochs(batches: Iterable[object], work: float) -> Contender:
    return timed(lambda: drain(batches), work)


def shuffled_batches() -> Iterator[Result]:
    """Every contender hands its consumer arrays that it can use."""
    torch = import_torch()
    random = np.random.default_rng(0)
    rows = 60_000
    images, labels = random.random((rows, 784), np.float32), np.arange(rows)
    feeder = hr.Feeder(hr.ArraySource({"image": images, "label": labels}), BATCH, shuffle=True)
    batch = next(iter(feeder))
    check_agreement("a batch", batch["image"], images.take(batch["label"].numpy(), axis=0), 0)

    def by_hand() -> None:
        order = random.permutation(rows)
        for start in range(0, rows, BATCH):
            chosen = order[start : start + BATCH]
            np.take(images, chosen, axis=0), np.take(labels, chosen)

    def as_numpy() -> None:
        for batch in feeder:
            batch["image"].numpy(), batch["label"].numpy()

    dataset = torch.utils.data.TensorDataset(torch.from_numpy(images), torch.from_numpy(labels))
    loaders = {
        f"DataLoader with {workers} workers": torch.utils.data.DataLoader(
            dataset, BATCH, shuffle=True, num_workers=workers, persistent_workers=workers > 0
        )
        for workers in sorted({0, 1, hr.get_num_threads()})
    }
    trial = race({name: epochs(loader, rows) for name, loader in loaders.items()}, rounds=1)
    loader = fastest(trial)
    rates = race(
        {
            "feeder": epochs(feeder, rows),
            "feeder, as numpy views": timed(as_numpy, rows),
            "np.take": timed(by_hand, rows),
            loader: epochs(loaders[loader], rows),
        },
        rounds=7,
    )
    for name, rate in rates.items():
        yield Result(f"64 x 784 floats, shuffled: {name}", rate / 1e6, "M rows/s")
    for name in ("feeder", "feeder, as numpy views"):
        yield Result(f"{name} / np.take", rates[name] / rates["np.take"], "x", at_least=1)
    yield Result("np.take / DataLoader", rates["np.take"] / rates[loader], "x")


def large_rows() -> Iterator[Result]:
    """memcpy moves the same bytes in order, a batch at a time, into one buffer."""
    images = np.random.default_rng(0).random((1024, 3, 224, 224), np.float32)
    feeder = hr.Feeder(hr.ArraySource({"image": images}), BATCH, shuffle=True)
    buffer = np.empty_like(images[:BATCH])

    def memcpy() -> None:
        for start in range(0, len(images), BATCH):
            np.copyto(buffer, images[start : start + BATCH])

    gigabytes = images.nbytes / 1e9
    rates = race({"feeder": epochs(feeder, gigabytes), "memcpy": timed(memcpy, gigabytes)})
    yield Result("3 x 224 x 224 floats, shuffled", rates["feeder"], "GB/s")
    yield Result("large rows / memcpy", rates["feeder"] / rates["memcpy"], "%", at_least=0.7)


def overlap() -> Iterator[Result]:
    for milliseconds in 2, 10:
        yield overlap_at(milliseconds)


def overlap_at(milliseconds: int) -> Result:
    """The source and the step each take that long without the GIL, as reading and computing do."""
    steps, batch = 50, {"x": np.zeros((BATCH, 784), np.float32)}

    def work() -> None:
        time.sleep(milliseconds / 1000)

    def source() -> Iterator[dict[str, NDArray[np.float32]]]:
        for _ in range(steps):
            work()
            yield batch

    def loop(batches: Callable[[], Iterable[object]]) -> Contender:
        def epoch() -> None:
            for _ in batches():
                work()

        return timed(epoch)

    feeder = hr.Feeder(hr.IterableSource(source))
    rates = race(
        {
            "source": timed(lambda: drain(source())),
            "step": loop(lambda: range(steps)),
            "both": loop(lambda: feeder),
        }
    )
    alone = rates[fastest(rates, ("source", "step"))]
    name = f"time with a source as slow as a step of {milliseconds} ms"
    return Result(name, alone / rates["both"], "x", at_most=1.1)


def ctf_samples() -> dict[str, tuple[str, dict[str, hr.Stream]]]:
    """About a megabyte of each kind of file, and its streams."""
    random = np.random.default_rng(0)

    def dense(rows: NDArray[np.generic], form: str) -> str:
        return "".join(f"|x {' '.join(map(form.format, row))}\n" for row in rows.tolist())

    pixels = random.integers(0, 256, (500, 784)) * (random.random((500, 196)) < 0.5).repeat(4, 1)
    words = random.integers(0, 50_000, (50_000, 2)).tolist()
    word = hr.Stream(50_000, sparse=True, indices=True)
    return {
        "decimals": (dense(random.normal(size=(1000, 100)), "{:.6f}"), {"x": hr.Stream(100)}),
        "17 digits": (dense(random.normal(size=(500, 100)), "{!r}"), {"x": hr.Stream(100)}),
        "pixels": (dense(pixels, "{}"), {"x": hr.Stream(784)}),
        "word sequences": (
            "".join(f"{at // 20} |x {x}:1 |y {y}:1\n" for at, (x, y) in enumerate(words)),
            {"x": word, "y": word},
        ),
    }


def ctf_parsing(folder: Path) -> Iterator[Result]:
    """A file that fits in the window is read and parsed when its source is made."""
    path, threads = folder / "parsed.ctf", hr.get_num_threads()
    for kind, (text, streams) in ctf_samples().items():
        megabytes = path.write_text(text * 24) / 1e6

        def parse(count: int, streams: dict[str, hr.Stream] = streams) -> None:
            hr.set_num_threads(count)
            hr.CtfSource(path, streams)

        try:
            rates = race(
                {
                    "one": timed(lambda: parse(1), megabytes),
                    "all": timed(lambda: parse(threads), megabytes),
                },
                rounds=7,
            )
        finally:
            hr.set_num_threads(threads)
        yield Result(f"CTF, {kind}, one core", rates["one"], "MB/s", at_least=200)
        yield Result(f"CTF, {kind}, {threads} threads", rates["all"], "MB/s")


def memory(folder: Path) -> Iterator[Result]:
    """The most that a new process holds over a shuffled epoch, apart from mapped files."""
    text, _ = ctf_samples()["decimals"]
    writers: dict[str, Callable[[Path, int], object]] = {
        "ctf": lambda path, megabytes: path.write_text(text * megabytes),
        "npy": lambda path, megabytes: np.save(path, np.ones((megabytes * 2500, 100), np.float32)),
    }
    for suffix, write in writers.items():
        path, used = folder / f"memory.{suffix}", []
        for megabytes in (25, 250):
            write(path, megabytes)
            used.append(run_json(sys.executable, "-c", MEMORY_PROBE, path)["megabytes"])
        yield Result(f"memory over a 25 MB .{suffix} file", used[0], "MB")
        yield Result(
            f"more memory over a 250 MB .{suffix} file", used[1] - used[0], "MB", at_most=5
        )
