"""Python, C# and C get the same batches and end with the same bits."""

import os
import re
import sys
from pathlib import Path

import numpy as np
from dotnet_programs import ROOT, command, library, output

import headrace as hr
from headrace.cli.fashion_mnist import locate


def short_training(device, features, labels):
    """The twin of short_training.c."""
    g = hr.Graph()
    logits = g.dense(g.input("x", ("batch", 5)), 2, name="head")
    g.output("loss", g.cross_entropy(logits, g.input("y", ("batch",), "int64")))
    model = hr.Model(g, device=device)
    trainer = hr.Trainer(model, hr.Adam(lr=0.01))
    source = hr.ArraySource({"x": features, "y": labels})
    feeder = hr.Feeder(source, batch_size=16, shuffle=True, seed=7, device=device)
    for _ in range(2):
        for batch in feeder:
            yield batch["x"]
            trainer.step(batch)
    yield from model.parameters().values()


def test_one_seed_gives_the_same_batches_and_parameters(device, build_dir, tmp_path):
    random = np.random.default_rng(0)
    files = tmp_path / "x.npy", tmp_path / "y.npy"
    np.save(files[0], random.standard_normal((42, 5), np.float32))
    np.save(files[1], random.integers(2, size=42))
    in_python = [
        " ".join(map(str, tensor.numpy().view(np.uint32).flat))
        for tensor in short_training(device, *files)
    ]
    assert len(set(in_python)) == 2 * 3 + 2

    suffix = Path(library(build_dir)).name.partition(".")[0].removeprefix("libheadrace")
    in_c = [build_dir / "tests" / "parity" / f"short_training{suffix}"]
    for program in (in_c, [*command("Headrace.Tests"), "parity"]):
        assert output([*program, device, *files], build_dir).splitlines() == in_python


def write_stand_in(folder):
    """IDX files in which the label says which row of a noisy image is bright."""
    random = np.random.default_rng(0)
    for part, count in (("train", 2000), ("t10k", 500)):
        labels = random.integers(10, size=count, dtype=np.uint8)
        images = random.integers(64, size=(count, 28, 28), dtype=np.uint8)
        images[np.arange(count), labels] = 255
        for name, array in (("images", images), ("labels", labels)):
            head = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            (folder / f"{part}-{name}-idx{array.ndim}-ubyte").write_bytes(head + array.tobytes())
    return folder


def test_the_three_examples_reach_85_percent_with_the_same_bits(build_dir, tmp_path):
    given = os.environ.get("HEADRACE_FASHION_MNIST")
    folder = locate(Path(given) if given else None, download=False)
    assert folder or not os.environ.get("CI"), "CI needs Fashion-MNIST: set HEADRACE_FASHION_MNIST"
    folder = folder or write_stand_in(tmp_path)
    examples = {
        "python": [sys.executable, ROOT / "examples" / "python" / "fashion_mnist.py"],
        "csharp": command("FashionMnist"),
        "c": [build_dir / "examples" / "c" / "fashion_mnist"],
    }
    for language, program in examples.items():
        printed = output([*program, folder, "10", tmp_path / language], build_dir)
        assert float(re.search(r"test accuracy (\S+)", printed)[1]) >= 0.85, language
    (parameters,) = {(tmp_path / language).read_bytes() for language in examples}
    assert len(parameters) == 4 * (785 * 200 + 201 * 10)
