"""The summary, which `headrace show` prints, lists the parameters that several layers read."""

import re

import pytest
from python_support import classifier

import headrace as hr
from headrace.cli import main


def shared_rows(summary):
    tables = [table for table in summary.split("\n\n") if table.startswith("shared parameter")]
    return [re.split(r"\s{2,}", row.strip()) for table in tables for row in table.splitlines()[1:]]


@pytest.mark.parametrize("suffix", [".safetensors", ".onnx"])
def test_show_names_each_shared_parameter_and_its_readers(suffix, tmp_path, capsys):
    g = hr.Graph()
    shift, scale = g.parameter("shift", 4), g.parameter("scale", 4)
    x = g.add(g.input("x", ("batch", 4)), shift, name="first")
    x = g.dense(x, 4, name="alone") * g.mul(scale, scale, name="reads_twice")
    g.output("y", g.sub(x, shift, name="last"))
    hr.Model(g).save(tmp_path / f"m{suffix}")
    main(["show", str(tmp_path / f"m{suffix}")])
    assert shared_rows(capsys.readouterr().out) == [["shift", "(4,)", "first, last"]]


def test_a_model_that_shares_nothing_has_no_such_table():
    assert "shared" not in hr.Model(classifier()).summary()
