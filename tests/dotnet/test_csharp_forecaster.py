"""The forecaster example, run as a user would."""

import os
import subprocess

import numpy as np
import pytest
from dotnet_programs import command, library, output


def figures(text):
    pairs = (line.split(": ") for line in text.splitlines()[-4:])
    return {name.split()[-1]: float(value) for name, value in pairs}


def as_list(series):
    return "".join(", ".join(map(str, [*x, target])) + "\n" for x, target in series)


def as_ctf(series):
    return "".join(
        f"{index} |target {target}\n" + "".join(f"{index} |features {value}\n" for value in x)
        for index, (x, target) in enumerate(series)
    )


def test_it_learns_its_own_series_and_serves_what_batches_give(build_dir):
    text = output([*command("Forecaster"), "--epochs", "8"], build_dir)
    found = figures(text)
    assert "synthetic" in text
    assert found["step"] < 0.3 * min(found["target"], found["reading"])
    assert found["batches"] < 1e-4


def test_a_list_and_a_ctf_file_of_the_same_series_give_the_same(device, build_dir, tmp_path):
    rng, texts = np.random.default_rng(0), []
    series = [(x, x.sum()) for x in (rng.integers(9, size=rng.integers(1, 5)) for _ in range(50))]
    for name, write in ("series.txt", as_list), ("series.ctf", as_ctf):
        (tmp_path / name).write_text(write(series))
        arguments = [tmp_path / name, "--epochs", "2", "--device", device]
        texts.append(output([*command("Forecaster"), *arguments], build_dir))
    assert texts[0] == texts[1]
    assert texts[0].startswith("training on 45 series")
    assert figures(texts[0])["batches"] < 1e-4


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "1 2\n\n3 x\n", "line 3: 'x' is not a number"),
        ("a.txt", "1 2\n3\n", "line 2: a series needs some readings"),
        ("a.txt", "1 NaN 2\n", "line 1: a series needs"),
        ("a.txt", "1 2\n", "has 1 series"),
        ("a.ctf", "0 |features 1 |target 2\n1 |features 3\n", "sequence 2: a series needs"),
    ],
)
def test_a_bad_file_is_refused_in_one_line(name, content, message, build_dir, tmp_path):
    (tmp_path / name).write_text(content)
    environment = {**os.environ, "HEADRACE_LIBRARY": library(build_dir)}
    program = [*command("Forecaster"), tmp_path / name]
    result = subprocess.run(program, env=environment, capture_output=True, text=True, check=False)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert message in result.stderr
