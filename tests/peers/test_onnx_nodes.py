"""The onnx package's own node tests, and the account of them that docs/onnx.md gives."""

import collections
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case import node as node_cases
from onnx_support import run, saved, session_of

import headrace as hr

MANUAL = (Path(__file__).parents[2] / "docs" / "onnx.md").read_text("utf-8")
OP_TABLE = re.search(r"\| Family \| ONNX ops \|.*?\n\n", MANUAL, re.S)[0]
OPS = re.findall(r"`(\w+)`", OP_TABLE)

# The tests give everything as inputs. These must be initializers, as they are in real models.
SETTINGS = {
    "ConstantOfShape": [0],
    "CumSum": [1],
    "AffineGrid": [1],
    "BlackmanWindow": [0],
    "DFT": [1, 2],
    "HammingWindow": [0],
    "HannWindow": [0],
    "MelWeightMatrix": [0, 1, 2, 3, 4],
    "Resize": [2, 3],
    "STFT": [1, 3],
    "Upsample": [1],
    "Dropout": [1, 2],
    "Expand": [1],
    "OneHot": [1],
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "Reshape": [1],
    "Slice": [1, 2, 3, 4],
    "Split": [1],
    "Squeeze": [1],
    "Tile": [1],
    "TopK": [1],
    "Unsqueeze": [1],
} | {op: [1] for op in OPS if op.startswith("Reduce")}

# What a refusal says, and the row of the manual's table that it counts for.
REASONS = {
    "a mode other than 'avg'": "`RoiAlign` with the mode `max`",
    "the element type": "An element type that Headrace lacks",
    "that are not tensors": "Sequences and optionals",
    "with inputs of": "Arithmetic in a dtype that the op does not take",
    "spatial axes": "Three spatial axes",
    "training_mode": "Training mode",
    "the output 'Indices'": "The `Indices` of `MaxPool`",
}


# It counts what ceil_mode reaches beyond the padding. ONNX Runtime, like PyTorch, does not.
HELD_TO_THE_PEER = {"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"}


# They expect numpy's random numbers. test_onnx_functions.py checks the distributions.
DRAWN = "test_bernoulli", "test_training_dropout"

# Headrace computes these in float32, so a test's inputs are widened and its results rounded.
HALVES = {"float16", "bfloat16"}


def widened(x):
    return x.astype(np.float32) if x.dtype.name in HALVES else x


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def prepare(case):
    """The model with its settings as initializers, and the inputs that are left."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    model.opset_import[0].version = max(model.opset_import[0].version, 7)  # Not has never changed.
    (only,) = model.graph.node
    inputs = dict(
        zip((x.name for x in model.graph.input), map(as_array, case.data_sets[0][0]), strict=True)
    )
    for index in SETTINGS.get(only.op_type, ()):
        if index < len(only.input) and (name := only.input[index]):
            model.graph.initializer.append(
                numpy_helper.from_array(np.asarray(inputs.pop(name)), name)
            )
    return model, inputs


def expected_of(case):
    given, expected = case.data_sets[0]
    if case.name not in {"test_dft_inverse", "test_dft_inverse_opset19"}:
        return expected
    # These two were made in float32, and have 1.9e-7, twice their tolerance, in place of zeros.
    y = np.fft.ifft(given[0] @ np.array([1, 1j]), axis=1)
    return [np.stack([y.real, y.imag], -1).astype(np.float32)]


def outcome_of(case, folder):
    """None if it passes, and otherwise the reason for which it was refused."""
    model, inputs = prepare(case)
    try:
        loaded = hr.load(saved(model, folder))
    except hr.FormatError as error:
        reasons = [reason for phrase, reason in REASONS.items() if phrase in str(error)]
        if not reasons:
            raise
        return reasons[0]
    results = run(loaded, {name: widened(np.asarray(x)) for name, x in inputs.items()})
    wanted = expected_of(case)
    if case.name in HELD_TO_THE_PEER:
        wanted = session_of(saved(model, folder)).run(None, inputs)
    for actual, expected in zip(results.values(), wanted, strict=True):
        expected = np.asarray(as_array(expected))
        if case.name.startswith(DRAWN) and "zero_ratio" not in case.name:
            assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        elif expected.dtype.name in HALVES:
            # onnx's own runner allows bfloat16 this much.
            rtol = max(case.rtol, 2**-6 if expected.dtype.name == "bfloat16" else 0)
            rounded = widened(actual.astype(expected.dtype))
            np.testing.assert_allclose(rounded, widened(expected), rtol, case.atol, strict=True)
        elif expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, case.rtol, case.atol, strict=True)
        else:
            np.testing.assert_array_equal(actual, expected, strict=True)
    return None


@pytest.fixture(scope="module")
def cases():
    """By op. Those that spell an op out as other ops are left out."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        every = node_cases.collect_testcases()
    found = collections.defaultdict(list)
    for case in every:
        nodes = case.model.graph.node
        if len(nodes) == 1 and not nodes[0].domain and "_expanded" not in case.name:
            found[nodes[0].op_type].append(case)
    return found


@pytest.fixture(scope="module")
def outcomes(cases, tmp_path_factory):
    folder, found = tmp_path_factory.mktemp("nodes"), {}
    for case in (case for op in OPS for case in cases[op]):
        try:
            found[case.name] = outcome_of(case, folder)
        except (AssertionError, hr.Error) as error:
            found[case.name] = error
    return found


@pytest.mark.parametrize("op", OPS)
def test_the_node_tests_pass(cases, outcomes, op):
    results = {case.name: outcomes[case.name] for case in cases[op]}
    assert {
        name: str(error) for name, error in results.items() if isinstance(error, Exception)
    } == {}
    # Some random ops have no tests, and those of sequences all take or give one.
    on_sequences = "Sequence" in op and op != "ReverseSequence"
    assert None in results.values() or on_sequences or op.startswith(("Random", "Multinomial"))


def test_the_manual_has_the_counts(outcomes):
    counts = collections.Counter(outcomes.values())
    passed = counts.pop(None)
    stated = {
        reason: int(count) for reason, count in re.findall(r"^\| (.+) \| (\d+) \|$", MANUAL, re.M)
    }
    assert stated == {"Pass": passed} | counts
    assert (
        f"onnx {onnx.__version__} has {len(outcomes)} node tests for these {len(OPS)} ops" in MANUAL
    )


def test_the_manual_lists_every_op_that_is_supported(tmp_path):
    for op in {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain} - set(
        OPS
    ):
        graph = onnx.helper.make_graph([onnx.helper.make_node(op, [], ["y"])], "g", [], [])
        with pytest.raises(hr.FormatError, match=f"the op '{op}'"):
            hr.load(saved(onnx.helper.make_model(graph), tmp_path))
