"""The ops of ai.onnx.ml, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import helper, numpy_helper
from onnx_support import assert_imports, make_model, node, normal, run, saved

import headrace as hr

RNG = np.random.default_rng(0)
ROWS = np.concatenate([normal(RNG, 4, 3), np.float32([[0, 0, 0], [-1, -2, -4]])])
GAPS = np.where(ROWS > 0, ROWS, np.float32("nan"))
CODES = np.array([[7, 2**40 + 1, -3], [2**40, 7, 0]])
LINEAR = {"coefficients": normal(RNG, 6).tolist(), "intercepts": [0.5, -1.0]}
CLASSIFIER = LINEAR | {"classlabels_ints": [10, 20]}
PICKED = {"indices": np.array([[2], [0]])}


def tensor(values, dtype):
    return numpy_helper.from_array(np.array(values, dtype))


def file_of(folder, op, x, attributes):
    weights = PICKED if op == "ArrayFeatureExtractor" else {}
    outputs = ["label", "y"] if op == "LinearClassifier" else ["y"]
    only = node(op, ["x", *weights], outputs, "op", domain="ai.onnx.ml", **attributes)
    model = make_model([only], {"x": x}, weights, outputs, shapes={"x": ("n", *x.shape[1:])})
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 4))
    return saved(model, folder)


@pytest.mark.parametrize(
    ("op", "x", "attributes"),
    [
        ("Scaler", ROWS, {"offset": [1.0, 2.0, 3.0], "scale": [0.5, -1.0, 2.0]}),
        ("Scaler", CODES, {"offset": [1.0], "scale": [0.5]}),
        *[("Normalizer", ROWS, {"norm": norm}) for norm in ("MAX", "L1", "L2")],
        ("Binarizer", ROWS, {"threshold": -1.0}),
        ("Imputer", GAPS, {"imputed_value_floats": [1.0, 2, 3], "replaced_value_float": np.nan}),
        ("Imputer", ROWS, {"imputed_value_floats": [9.0], "replaced_value_float": 0.0}),
        ("Imputer", CODES, {"imputed_value_int64s": [1, 2, 3], "replaced_value_int64": 2**40}),
        ("ArrayFeatureExtractor", ROWS, {}),
        ("ArrayFeatureExtractor", CODES[0], {}),
        ("OneHotEncoder", CODES, {"cats_int64s": [7, -3, 2**40]}),
        ("OneHotEncoder", ROWS[4:], {"cats_int64s": [-4, -2, -1, 0], "zeros": 0}),
        ("LabelEncoder", CODES, {"keys_int64s": [2**40, 7], "values_int64s": [1, 2**50 + 1]}),
        (
            "LabelEncoder",
            GAPS,
            {"keys_floats": [np.nan], "values_floats": [3.0], "default_float": 2.0},
        ),
        (
            "LabelEncoder",
            CODES,
            {
                "keys_tensor": tensor([0, -3], "int64"),
                "values_tensor": tensor([0.5, 4], "float32"),
                "default_tensor": tensor([8], "float32"),
            },
        ),
        ("LinearRegressor", ROWS, LINEAR | {"targets": 2}),
        *[
            ("LinearClassifier", ROWS, CLASSIFIER | {"post_transform": transform})
            for transform in ("NONE", "SOFTMAX", "LOGISTIC")
        ],
    ],
)
def test_an_op(op, x, attributes, tmp_path):
    model = assert_imports(file_of(tmp_path, op, x, attributes), {"x": x})
    assert list(model.parameters()) == (["op.weight", "op.bias"] if "Linear" in op else [])


def test_zip_map_gives_the_scores_as_a_tensor(tmp_path):
    model = hr.load(file_of(tmp_path, "ZipMap", ROWS, {"classlabels_int64s": [4, 5, 6]}))
    np.testing.assert_array_equal(run(model, {"x": ROWS})["y"], ROWS)


def test_an_unknown_category_is_an_error_unless_it_is_to_be_zeros(tmp_path):
    model = hr.load(file_of(tmp_path, "OneHotEncoder", CODES, {"cats_int64s": [7], "zeros": 0}))
    with pytest.raises(hr.Error, match="the category must be known"):
        run(model, {"x": CODES})


@pytest.mark.parametrize(
    ("op", "attributes", "message"),
    [
        ("Scaler", {"offset": [1.0, 2.0]}, "2 numbers for features"),
        ("Normalizer", {"norm": "L3"}, "'norm' is 'L3'"),
        ("LabelEncoder", {"keys_floats": [1.0], "values_int64s": [1, 2]}, "a value for each key"),
        ("OneHotEncoder", {"cats_strings": ["a"]}, "the attribute 'cats_strings'"),
        ("LinearRegressor", LINEAR | {"targets": 4}, "cannot reshape"),
        ("LinearClassifier", CLASSIFIER | {"post_transform": "PROBIT"}, "the post_transform"),
        ("TreeEnsembleRegressor", {}, "the op 'ai.onnx.ml.TreeEnsembleRegressor'"),
    ],
)
def test_a_refusal(op, attributes, message, tmp_path):
    with pytest.raises(hr.FormatError, match=message):
        hr.load(file_of(tmp_path, op, ROWS, attributes))
