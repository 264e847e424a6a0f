"""The onnx package's own node tests, and their account in docs/reference/onnx-coverage.md."""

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

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "reference/onnx-support.md").read_text("utf-8")
COVERAGE = (DOCS / "reference/onnx-coverage.md").read_text("utf-8")


def ops_in(page, heading):
    """Those in the first column that has any, of the table with this first row."""
    rows = re.search(re.escape(heading) + r"\n(.*?)\n(?:\n|$)", page, re.S)[1].splitlines()
    cells = (next((cell for cell in row.split("|") if "`" in cell), "") for row in rows)
    return [op for cell in cells for op in re.findall(r"`(\w+)`", cell)]


OPS = ops_in(MANUAL, "| Family | ONNX ops |") + ops_in(MANUAL, "| Ops | Notes |")
LEFT_OUT = ops_in(COVERAGE, "| Ops | Why |")

PASS = "Pass"
PASS_WITH_SETTINGS = "Pass, once axes and other settings are initializers, as in real models"

# What a refusal says, and the row of the manual's table that it counts for. The first that fits.
REASONS = {
    "the element type": "An element type that Headrace lacks",
    "that are not tensors": "Inputs or outputs that are sequences or optionals",
    "the op '": "An op that is left out",
    "with inputs of": "Arithmetic in a dtype that the op does not take",
    "a mode other than 'avg'": "`RoiAlign` with the mode `max`",
    "the batch axis of opset 8": "`Scan` of opset 8",
}

# The first counts what ceil_mode reaches beyond the padding. ONNX Runtime, like PyTorch, does not.
# The others expect more digits than the ops that they spell LogSoftmax out as have in float32.
HELD_TO_THE_PEER = re.compile(
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    "|test_logsoftmax_small_log_probability_float32_.*_expanded"
)


# They expect numpy's random numbers. test_onnx_functions.py checks the distributions.
DRAWN = "test_bernoulli", "test_training_dropout"

# Headrace computes these in float32, so a test's inputs are widened and its results rounded.
HALVES = {"float16", "bfloat16"}

# The integers that tensors lack come out as these.
WIDER = dict.fromkeys(["int4", "int8", "int16", "uint16"], "i4") | {"uint4": "u1", "uint32": "i8"}


def widened(x):
    return x.astype(np.float32) if x.dtype.name in HALVES else x


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def attempts(case):
    """The model as it is, and then with more and more of its last inputs as initializers."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    for opset in model.opset_import:
        opset.version = max(opset.version, 7)  # Not has never changed.
    inputs = dict(
        zip((x.name for x in model.graph.input), map(as_array, case.data_sets[0][0]), strict=True)
    )
    yield model, inputs
    while inputs:
        name, value = inputs.popitem()
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        yield model, inputs


def expected_of(case):
    given, expected = case.data_sets[0]
    if case.name not in {"test_dft_inverse", "test_dft_inverse_opset19"}:
        return expected
    # These two were made in float32, and have 1.9e-7, twice their tolerance, in place of zeros.
    y = np.fft.ifft(given[0] @ np.array([1, 1j]), axis=1)
    return [np.stack([y.real, y.imag], -1).astype(np.float32)]


def outcome_of(case, folder):
    """The row of the manual's table that it counts for."""
    for frozen, (model, inputs) in enumerate(attempts(case)):
        try:
            loaded = hr.load(model.SerializeToString())
        except hr.FormatError as error:
            refusal = error
            if reasons := [reason for phrase, reason in REASONS.items() if phrase in str(error)]:
                return reasons[0]
        else:
            check_results(case, loaded, model, inputs, folder)
            return PASS_WITH_SETTINGS if frozen else PASS
    raise refusal


def check_results(case, loaded, model, inputs, folder):
    results = run(loaded, {name: widened(np.asarray(x)) for name, x in inputs.items()})
    wanted = expected_of(case)
    if HELD_TO_THE_PEER.match(case.name):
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
            wide = expected.astype(WIDER.get(expected.dtype.name, expected.dtype))
            np.testing.assert_array_equal(actual, wide, strict=True)


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return node_cases.collect_testcases()


@pytest.fixture(scope="module")
def outcomes(cases, tmp_path_factory):
    folder, found = tmp_path_factory.mktemp("nodes"), {}
    for case in cases:
        try:
            found[case.name] = outcome_of(case, folder)
        except (AssertionError, hr.Error) as error:
            found[case.name] = error
    return found


def test_each_node_test_passes_or_is_refused_for_a_stated_reason(outcomes):
    failed = {name: str(error) for name, error in outcomes.items() if isinstance(error, Exception)}
    assert failed == {}


def test_each_op_passes_some_of_its_tests(cases, outcomes):
    def ops_of(cases):
        return {node.op_type for case in cases for node in case.model.graph.node}

    passed = [case for case in cases if outcomes[case.name] in (PASS, PASS_WITH_SETTINGS)]
    # The tests of these all take or give a sequence, or strings. test_onnx_ml.py covers the last.
    exempt = {op for op in OPS if "Sequence" in op and op != "ReverseSequence"} | {"LabelEncoder"}
    assert set(OPS) & ops_of(cases) - exempt == ops_of(passed) - exempt


def test_the_manual_has_the_counts(outcomes):
    """Its second column is for the tests that spell an op out as other ops."""
    counts = collections.Counter((row, "_expanded" in name) for name, row in outcomes.items())
    rows = re.findall(r"^\| (.+) \| (\d+) \| (\d+) \|$", COVERAGE, re.M)
    assert {row: (int(plain), int(spelled)) for row, plain, spelled in rows} == {
        row: (counts[row, False], counts[row, True]) for row in outcomes.values()
    }
    assert f"onnx {onnx.__version__} has {len(outcomes):,} node tests" in COVERAGE


def test_a_file_without_outputs_is_refused_as_a_file():
    model = onnx.helper.make_model(onnx.helper.make_graph([], "g", [], []))
    with pytest.raises(hr.FormatError, match="it has no outputs"):
        hr.load(model.SerializeToString())


def test_the_manual_lists_every_op_as_imported_or_as_left_out():
    def is_left_out(schema):
        only = onnx.helper.make_node(schema.name, [], ["y"], domain=schema.domain)
        model = onnx.helper.make_model(onnx.helper.make_graph([only], "g", [], []))
        with pytest.raises(hr.FormatError) as refusal:
            hr.load(model.SerializeToString())
        return "the op '" in str(refusal.value)

    schemas = onnx.defs.get_all_schemas()
    assert sorted(LEFT_OUT) == sorted(schema.name for schema in schemas if is_left_out(schema))
    assert sorted(OPS + LEFT_OUT) == sorted(schema.name for schema in schemas)
