"""Every op against its row of the table, on seeded random shapes and attributes."""

import os
import zlib
from functools import partial

import numpy as np
import pytest
from op_cases import by_name, floats
from op_checks import Probes, assert_close, assert_gradients_match, build_model, in_float64
from op_functions import NOISE_OPS
from op_table import CONTROL_OPS, OPS

import headrace as hr

CASES = int(os.environ.get("HEADRACE_OP_CASES", "60"))
RECURRENT_OPS = "lstm", "gru", "rnn", "lstm_cell", "gru_cell"  # See test_recurrent_layers.py.


def cases_of(op):
    for seed in range(CASES):
        rng = np.random.default_rng([zlib.crc32(op.encode()), seed])
        case = OPS[op].draw(rng)
        yield rng, case, f"{op}({case}), seed {seed}"


def model_of(device, op, case, rng, weights=None):
    def build(graph, *values):
        named = by_name(op, case, values)
        return getattr(graph, op)(**named, **case.attributes, name="op")

    # A layer's parameters take their shapes from its input's, which must then be known. So must
    # the features that give attention its default scale, and a convolution's weight.
    fixed = (
        case.parameters
        or op.startswith("convolve")
        or op.endswith("_nd")  # The length of an index tuple decides the rank.
        or (op == "attention" and "scale" not in case.attributes)
    )
    symbolic = not fixed and rng.random() < 0.5
    model = build_model(device, build, case.inputs, symbolic, weights)
    model.load_parameters({f"op.{name}": value for name, value in case.parameters.items()})
    return model


def test_every_op_has_a_row(op_signatures):
    assert sorted([*OPS, *RECURRENT_OPS, *CONTROL_OPS, *NOISE_OPS]) == sorted(
        line.partition("(")[0] for line in op_signatures
    )


def test_the_isa_under_test_is_the_one_asked_for():
    assert hr.isa() == os.environ.get("HEADRACE_ISA", hr.available_isas()[0])


@pytest.mark.parametrize("op", OPS)
def test_values_match_the_reference(device, op):
    row = OPS[op]
    for rng, case, context in cases_of(op):
        arrays = case.arrays.values()
        expected = in_float64(partial(row.reference, **case.attributes), arrays)
        scale = row.scale and in_float64(partial(row.scale, **case.attributes), arrays)
        actual = model_of(device, op, case, rng).run(case.inputs)["y"].numpy()
        assert actual.dtype == (row.dtype or case.attributes.get("dtype", next(iter(arrays)).dtype))
        assert_close(actual, expected, row.epsilons, scale, context)


@pytest.mark.parametrize("op", [op for op, row in OPS.items() if row.differentiable])
def test_gradients_match_finite_differences(device, op):
    checked, probes = 0, Probes()
    for rng, case, context in cases_of(op):
        reference = partial(OPS[op].reference, **case.attributes)
        y = in_float64(reference, case.arrays.values())
        arrays = case.inputs | {f"op.{name}": value for name, value in case.parameters.items()}
        names = [name for name, x in arrays.items() if x.dtype == np.float32]
        names = [name for name in names if not name.startswith("op.running_")]
        if names and np.isfinite(y).all():  # The mean of nothing has no slope to compare with.
            weights = floats(rng, y.shape)
            found = model_of(device, op, case, rng, weights).gradients(case.inputs, "score", names)
            assert list(found) == names
            assert_gradients_match(rng, found, reference, arrays, weights, context, probes)
            checked += 1
    assert checked > CASES / 3
    probes.assert_enough(op)


@pytest.mark.parametrize(("kinks", "message"), [(9, "none of"), (1, "were skipped")])
def test_a_gradient_check_fails_if_kinks_hide_the_gradient(kinks, message):
    x = np.float32(np.arange(9) >= kinks)
    found, rng = {"x": hr.asarray(np.sign(x))}, np.random.default_rng(0)
    with pytest.raises(AssertionError, match=message):
        assert_gradients_match(rng, found, np.abs, {"x": x}, np.ones(9), "abs")
