"""nonzero and non_max_suppression, on more data than the table's cases have."""

import numpy as np
import op_picking as pk
import pytest
from op_checks import build_model, gradients, run


def test_nonzero_counts_anew_in_each_call(device):
    x = np.zeros((3, 1201), np.float32)
    model = build_model(device, lambda g, x: g.nonzero(x), {"x": x})
    for share in 0.3, 0, 1, 0.001:
        x = np.where(np.random.default_rng(0).random(x.shape) < share, np.nan, -0.0).astype("f")
        np.testing.assert_array_equal(model.run({"x": x})["y"].numpy(), np.argwhere(x), strict=True)


def test_a_gradient_reaches_what_a_mask_picks(device):
    def build(g, x):
        return g.sum(g.gather_nd(x * x, g.nonzero(x > 0)))

    (dx,) = gradients(device, build, 1, x=np.float32([[1, -2], [-3, 4]]))
    assert dx.tolist() == [[2, 0], [0, 8]]


@pytest.mark.parametrize("most", [7, 2**63 - 1])
def test_many_boxes_with_a_limit_of_any_size(device, most):
    rng = np.random.default_rng(0)
    boxes = np.concatenate(
        [rng.integers(80, size=(1, 600, 2)), rng.integers(5, 15, (1, 600, 2))], 2
    )
    inputs = {"boxes": boxes.astype("f"), "scores": rng.random((1, 2, 600), np.float32)}
    settings = {"score_threshold": 0.125, "max_per_class": most, "center_point_box": True}
    rows = run(device, lambda g, b, s: g.non_max_suppression(b, s, 0.125, **settings), **inputs)
    expected = pk.non_max_suppression(*inputs.values(), 0.125, **settings)
    assert len(expected) >= min(2 * most, 100)
    np.testing.assert_array_equal(rows, expected, strict=True)
