"""The forecaster example, run as a user would."""

import os
import re
import subprocess

import numpy as np
import pytest
from dotnet_programs import command, library, output


def load_at(hours):
    return 5000 + 0.1 * hours + 300 * np.sin(2 * np.pi * hours / 24)


def write_readings(path, rows):
    """As a spreadsheet saves it: with a byte order mark, CRLF, and text with commas in quotes."""
    noise = np.random.default_rng(0).normal(size=(rows, 2))
    lines = ['when,"outside, C",load'] + [
        f'"day {hour // 24}, {hour % 24}:00",{noise[hour, 0]},{load_at(hour) + 30 * noise[hour, 1]}'
        for hour in range(rows)
    ]
    path.write_text("\r\n".join(lines), "utf-8-sig")
    return path


def test_it_forecasts_a_daily_cycle_and_stops_early(build_dir, tmp_path):
    file = write_readings(tmp_path / "load.csv", 700)
    text = output([*command("Forecaster"), file, "load", "outside, C"], build_dir)
    assert text.startswith("windows: 443 to train, 80 to stop, 96 to test")
    last, best = map(int, re.search(r"after (\d+) epochs, and kept epoch (\d+)", text).groups())
    assert last == best + 5 < 100
    naive, ours = map(float, re.findall(r"RMS error .*: (.*)", text))
    assert ours < 0.2 * naive
    forecast = np.array(text.rpartition(":")[2].split(), float)
    np.testing.assert_allclose(forecast, load_at(np.arange(700, 712)), atol=60)


def test_decimal_commas_and_empty_rows_read_like_a_clean_file(build_dir, tmp_path):
    rows = [("hour", "load"), *((str(hour), f"{load_at(hour):.2f}") for hour in range(95))]
    (tmp_path / "clean.csv").write_text("\n".join(map(",".join, rows)))
    regional = "\r\n".join(map(";".join, [*rows, ("", ""), ("", "")])).replace(".", ",")
    (tmp_path / "regional.csv").write_text(regional, "utf-8-sig")
    clean, read = (
        output([*command("Forecaster"), tmp_path / name, "load", *options], build_dir)
        for name, *options in (["clean.csv"], ["regional.csv", "--decimal-comma"])
    )
    assert read == clean


def test_it_runs_on_a_device(device, build_dir, tmp_path):
    file = write_readings(tmp_path / "load.csv", 95)
    text = output([*command("Forecaster"), file, "load", "--device", device], build_dir)
    assert np.isfinite(np.array(text.rpartition(":")[2].split(), float)).sum() == 12


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "load.csv"),
        ("a,b\n1,2\n", "no column 'load'; it has: a, b"),
        ("a,load\n1,2\n3,x\n", "row 3 has 'x' for 'load'"),
        ('a,load\n1,"50,13"\n', "row 2 has '50,13' for 'load'"),
        ("a;load\n1;50,13\n", "pass --decimal-comma"),
        ("a,load\n1\n", "row 2 has '' for 'load'"),
        ('a,load\n"1,2\n', "Line 2"),
        ("load\n1\n2\n", "the series has 2 steps, but a window needs 60"),
    ],
)
def test_a_bad_file_is_refused_in_one_line(content, message, build_dir, tmp_path):
    if content is not None:
        (tmp_path / "load.csv").write_text(content)
    environment = {**os.environ, "HEADRACE_LIBRARY": library(build_dir)}
    program = [*command("Forecaster"), tmp_path / "load.csv", "load"]
    result = subprocess.run(program, env=environment, capture_output=True, text=True, check=False)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert message in result.stderr
