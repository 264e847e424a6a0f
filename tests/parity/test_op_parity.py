"""The same call of any op, with any of its arguments, builds the same model in each language."""

import inspect
import json
import subprocess
import zlib

import c_op_calls
import numpy as np
import pytest
from dotnet_programs import command, output
from op_cases import by_name
from op_table import OPS
from tools.generate_ops import files, registry

import headrace as hr

DRAWS = 30


def zeros(*shape, dtype="float32"):
    return np.zeros(shape, dtype)


def recurrent_calls(op, **own):
    if op.endswith("_cell"):
        x, h, rest = zeros(3, 4), zeros(3, 5), {}
    else:
        x, h = zeros(2, 3, 4), zeros(4, 3, 5)
        rest = {"num_layers": 2, "bidirectional": True, "dropout": 0.25, "batch_first": False}
        rest |= {"lengths": zeros(3, dtype="int64"), "algorithm": "unfused"}
    least = {"x": x, "hidden_size": 5}
    state = [h, h] if op.startswith("lstm") else h
    # One call each for the flags, which would pass for one another if they changed together.
    flags = [least | {name: value} for name, value in (rest | own).items() if type(value) is bool]
    return [least, least | rest | own | {"state": state, "bias": False}, *flags]


CALLS = {
    "lstm": recurrent_calls(
        "lstm", activations="sigmoid, relu, elu(2)", clip=3.5, input_forget=True, peepholes=True
    ),
    "gru": recurrent_calls("gru", linear_before_reset=False, activations="tanh, relu", clip=3.5),
    "rnn": [
        *recurrent_calls("rnn", nonlinearity="relu"),
        *recurrent_calls("rnn", activations="elu", clip=3.5),
    ],
    "lstm_cell": recurrent_calls("lstm_cell"),
    "gru_cell": recurrent_calls("gru_cell", linear_before_reset=False),
}
for op, row in OPS.items():
    cases = (row.draw(np.random.default_rng([zlib.crc32(op.encode()), n])) for n in range(DRAWS))
    CALLS[op] = [
        by_name(op, case, case.inputs.values())
        | {name: value for name, value in case.attributes.items() if value is not None}
        for case in cases
    ]
CALLS |= {op: [{"shape": (2, 3)}] for op in ("rand", "randn")}
CALLS |= {op: [{"x": zeros(2, 3)}] for op in ("rand_like", "randn_like")}
CALLS["clip"] = [{"x": zeros(2), bound: zeros()} for bound in ("min", "max")]
FLAG, STEP = zeros(dtype="bool"), zeros(dtype="int64")
CALLS["cond"] = [{"condition": FLAG, side: zeros(2)} for side in ("if_true", "if_false")]
CALLS["cond"][1]["shares_branches"] = True
CALLS["begin_loop"] = [
    {"count": STEP, "states": [zeros(2), zeros(3)]} | more
    for more in ({}, {"condition": FLAG, "varying": [(1, 0)]})
]
CALLS["end_loop"] = [
    {"step": STEP, "values": [zeros(2), zeros(3)]} | more
    for more in ({}, {"condition": FLAG, "stacked": 1, "varying": [(0, 0)]})
]
CALLS["dynamic_resize"] += [
    {"x": zeros(1, 2, 3), "size": [6], "scales": zeros(1)},
    {"x": zeros(1, 2, 3), "size": [6], "roi": zeros(2), "extrapolation_value": 2.5},
]

# Inputs that Python also takes as plain integers.
INTEGER_INPUTS = {
    "arange": ["stop"],
    "broadcast_to": ["shape"],
    "dynamic_reshape": ["shape"],
    "dynamic_resize": ["size"],
    "rand": ["shape"],
    "randn": ["shape"],
    "dynamic_slice": ["start", "stop"],
    "topk": ["k"],
}


def parameters_of(op):
    return dict(list(inspect.signature(getattr(hr.Graph, op)).parameters.items())[1:])


def described(value, name):
    """For JSON, with each array as the input to declare for it."""
    if isinstance(value, np.ndarray):
        return {"name": name, "shape": value.shape, "dtype": value.dtype.name}
    if isinstance(value, list | tuple):
        return [described(item, f"{name}.{index}") for index, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def described_calls(op):
    calls = [call | {"name": f"op{index}"} for index, call in enumerate(CALLS[op])]
    if "reuse" in parameters_of(op):
        calls.append(calls[0] | {"reuse": True})
    for index, call in enumerate(calls):
        arguments = {name: described(value, f"{name}{index}") for name, value in call.items()}
        for name in INTEGER_INPUTS.get(op, ()):
            numbers = np.array(call[name], np.int64)
            arguments[name] = {"constant": numbers.ravel().tolist(), "shape": numbers.shape}
        yield arguments


def read(g, value):
    if isinstance(value, list):
        return [read(g, item) for item in value]
    if not isinstance(value, dict):
        return value
    if "constant" in value:
        return g.constant(np.array(value["constant"], np.int64).reshape(value["shape"]))
    return g.input(**value)


def flattened(result):
    several = isinstance(result, list | tuple)
    return [v for part in result for v in flattened(part)] if several else [result]


def results_of(g, op, call):
    return flattened(getattr(g, op)(**{name: read(g, value) for name, value in call.items()}))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With the model that Python has built for each op."""
    folder = tmp_path_factory.mktemp("ops")
    for op in CALLS:
        g = hr.Graph()
        for index, call in enumerate(described_calls(op)):
            for part, value in enumerate(results_of(g, op, call)):
                g.output(f"y{index}.{part}", value)
        hr.Model(g).save(folder / f"{op}.python")
    return folder


def unlike_python(folder, language):
    def saved(op, language):
        return (folder / f"{op}.{language}").read_bytes()

    return [op for op in CALLS if saved(op, "python") != saved(op, language)]


def test_every_op_is_called(op_signatures):
    assert sorted(CALLS) == sorted(line.partition("(")[0] for line in op_signatures)


def test_every_argument_is_given_something_other_than_its_default():
    untried = [
        f"{op}({name})"
        for op in CALLS
        for name, parameter in parameters_of(op).items()
        if all(
            call.get(name, parameter.default) == parameter.default for call in described_calls(op)
        )
    ]
    assert untried == []


def test_csharp_saves_the_same_bytes(folder, build_dir):
    (folder / "calls.json").write_text(json.dumps({op: [*described_calls(op)] for op in CALLS}))
    output([*command("Headrace.Tests"), "ops", "cpu", folder], build_dir)
    assert unlike_python(folder, "csharp") == []


def test_c_saves_the_same_bytes(folder, build_dir):
    ops = registry.read(registry.describe(build_dir))
    source = c_op_calls.program(ops, described_calls, lambda *c: len(results_of(hr.Graph(), *c)))
    (folder / "calls.c").write_text(source)
    options = ["-std=c99", "-pedantic-errors", "-Wall", "-Werror", f"-I{files.C_HEADER.parent}"]
    linking = [f"-L{build_dir}", f"-Wl,-rpath,{build_dir}", "-lheadrace"]
    subprocess.run(["cc", *options, "calls.c", *linking, "-o", "calls"], cwd=folder, check=True)
    subprocess.run([folder / "calls"], cwd=folder, check=True)
    assert unlike_python(folder, "c") == []
