"""`headrace time`, `headrace show` and `headrace convert`."""

import json
from pathlib import Path

import numpy as np
import pytest
from python_support import classifier, run_python, samples

import headrace as hr
from headrace.cli import main
from headrace.cli.sample_inputs import SampleInputs


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hr.Model(classifier()).save("mlp.safetensors")
    g = hr.Graph()
    x, lengths = g.input("x", ("batch", "steps", 4)), g.input("x_lengths", ("batch",), "int64")
    g.output("y", g.lstm(x, 8, lengths=lengths, name="层\x1b[2J")[0])
    hr.Model(g).save("rnn.safetensors")


@pytest.fixture
def run(capfd):
    def succeed(command):
        assert main(command.split()) == 0, capfd.readouterr().err
        return capfd.readouterr().out

    return succeed


def test_time_prints_a_table_and_writes_each_report(run, device):
    options = "--json a.json --csv a.csv --html a.html --trace trace.json"
    table = run(
        f"time mlp.safetensors --batch 8 --backward --repeats 2 --device {device} {options}"
    )
    assert all(part in table for part in ("x (8, 6)", "backward ms", "█", "fully connected"))
    report = json.loads(Path("a.json").read_bytes())
    assert (report["title"], report["repeats"]) == ("mlp.safetensors", 2)
    assert report["device"].startswith(device)
    assert Path("a.csv").read_text().splitlines()[1].startswith('"hidden","dense"')
    assert "<h1>mlp.safetensors</h1>" in Path("a.html").read_text()
    events = json.loads(Path("trace.json").read_bytes())["traceEvents"]
    assert ("head", "backward") in {(event["name"], event.get("cat")) for event in events}


def test_time_takes_a_built_in_network_at_any_size(run):
    report = json.loads(run("time resnet18 --shape 2x3x32x48 --classes 10 --repeats 1 --json"))
    assert report["inputs"] == {"image": [2, 3, 32, 48]}
    assert report["layers"][-1]["shape"] == [2, 10]


@pytest.mark.parametrize(
    "options", ["--shape x=3,7,4", "--batch 3 --shape steps=7", "--input x=x.npy"]
)
def test_varying_axes_are_given_by_shape_name_or_file(run, options):
    np.save("x.npy", np.ones((3, 7, 4), "f4"))
    report = json.loads(run(f"time rnn.safetensors {options} --repeats 1 --json"))
    assert report["inputs"] == {"x": [3, 7, 4], "x_lengths": [3]}


@pytest.mark.parametrize("axes", [("batch", "steps", 4), ("steps", "batch", 4)])
def test_made_up_sequences_have_their_full_length(axes):
    x, lengths = ("x", axes, np.dtype("f4")), ("lengths", ("batch",), np.dtype("i8"))
    made = SampleInputs([hr.ValueInfo(*x), hr.ValueInfo(*lengths)], 2, {"steps": (7,)}, {}).make()
    assert made["lengths"].tolist() == [7, 7]


def test_show_lists_inputs_layers_and_outputs(run):
    rows = [line.split() for line in run("show mlp.safetensors").splitlines()]
    assert ["label", "int64", "(batch,)"] in rows
    assert ["hidden", "dense", "(batch,", "16)", "112"] in rows
    assert rows[-1][:2] == ["163", "parameters"]
    assert "11,689,512 parameters" in run("show resnet18")


def test_a_plain_terminal_gets_plain_text():
    command = "-m headrace time rnn.safetensors --shape steps=2 --repeats 1 --threads 1"
    table = run_python(*command.split(), PYTHONIOENCODING="ascii").stdout
    assert all(part in table for part in (r"\u5c42\x1b[2J", "####", "1 thread;"))


def test_convert_goes_to_onnx_and_back(run):
    run("convert mlp.safetensors mlp.onnx --output logits")
    run("convert mlp.onnx back.safetensors")
    expected = hr.load("mlp.safetensors").run(samples(5))["logits"]
    np.testing.assert_allclose(
        hr.load("back.safetensors").run(samples(5))["logits"], expected, 1e-6
    )


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("time vgg19", "the built-in networks are: alexnet"),
        ("time rnn.safetensors", "give --shape for what varies in: 'x'"),
        ("time mlp.safetensors --shape z=1", "no input 'z'"),
        ("time mlp.safetensors --shape x=2,5", "the graph takes (batch, 6)"),
        ("time mlp.safetensors --shape x=2,6 --batch 3", "--batch is 3"),
        ("time mlp.safetensors --batch 1000000000000000000", "too large"),
        ("time mlp.safetensors --json --csv", "give --json or --csv a file"),
        ("time mlp.safetensors --json a --trace a", "a file of its own"),
        ("time mlp.safetensors --html mlp.safetensors", "the model's own file"),
        ("show mlp.safetensors --classes 3", "only for: alexnet"),
        ("convert mlp.safetensors mlp.pt", "must end in .onnx or .safetensors"),
        ("convert mlp.safetensors ./mlp.safetensors", "the model's own file"),
    ],
)
def test_a_refusal_names_its_cause(capsys, command, cause):
    assert main(command.split()) == 1
    assert cause in capsys.readouterr().err
    assert len(list(Path().iterdir())) == 2
    hr.load("mlp.safetensors")
