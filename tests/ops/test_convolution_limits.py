"""What convolutions refuse, how far one input reaches, and what they ask of memory and threads."""

import numpy as np
import pytest
from image_networks import normal, relative_error
from op_checks import build_model, run
from test_convolution import BOUNDS, TILES

import headrace as hr


def conv2d(shape=(2, 4, 8, 8), dtype="float32", out_channels=6, kernel_size=3, **attributes):
    g = hr.Graph()
    return g.conv2d(g.input("x", shape, dtype), out_channels, kernel_size, name="c", **attributes)


@pytest.mark.parametrize(
    ("arguments", "error", "phrase"),
    [
        ({"kernel_size": 9}, hr.ShapeError, "window's height is 9, but the input's is only 8"),
        ({"dilation": (1, 5), "padding": 1}, hr.ShapeError, "width is 11.* 10 with its padding"),
        ({"shape": (2, 4, 0, 8), "padding": 2}, hr.ShapeError, "height is 0"),
        ({"shape": (4, 8, 8)}, hr.ShapeError, r"must be \(batch, channels, height, width\)"),
        ({"shape": (2, "c", 8, 8)}, hr.ShapeError, "channels .* must be fixed"),
        ({"dtype": "uint8"}, hr.DTypeError, "must be float32"),
        ({"groups": 3}, hr.ShapeError, "4 input channels do not divide into 3 groups"),
        ({"groups": 4}, hr.ShapeError, "6 output channels do not divide into 4 groups"),
        ({"groups": 0}, hr.InvalidArgumentError, "groups must be at least 1"),
        ({"out_channels": 0}, hr.InvalidArgumentError, "at least 1 output channel"),
        ({"kernel_size": 0}, hr.InvalidArgumentError, "kernel_size must be from 1"),
        ({"kernel_size": (3, 3, 3)}, hr.InvalidArgumentError, "kernel_size .* has 3"),
        ({"stride": 0}, hr.InvalidArgumentError, "stride must be from 1"),
        ({"stride": 1.5}, hr.ArgumentTypeError, "stride"),
        ({"dilation": 2**62}, hr.InvalidArgumentError, "dilation must be from 1 to"),
        ({"padding": -1}, hr.InvalidArgumentError, "padding must be from 0"),
        ({"padding": (1, 1, 1)}, hr.InvalidArgumentError, "padding .* has 3"),
        ({"padding": [(1, 2)]}, hr.InvalidArgumentError, "a pair for each of the 2 axes"),
        ({"padding": [(1, 2, 3), 1]}, hr.InvalidArgumentError, r"\(before, after\) pairs"),
        ({"padding": "causal"}, hr.InvalidArgumentError, "only for 1D"),
        ({"padding": "full"}, hr.InvalidArgumentError, "one of 'valid', 'same'"),
        ({"algorithm": "fft"}, hr.InvalidArgumentError, "one of 'auto', 'direct'"),
        ({"activation": "softmax"}, hr.Error, "softmax"),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_impossible_geometry_is_refused_with_its_reason(arguments, error, phrase):
    with pytest.raises(error, match=phrase):
        conv2d(**arguments)


@pytest.mark.parametrize("algorithm", ["winograd", *TILES])
@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ({"stride": (1, 2)}, "a stride of 1"),
        ({"dilation": 2}, "a dilation of 1"),
        ({"groups": 2}, "groups to be 1"),
        ({"kernel_size": 1}, "a kernel of 3 or 5"),
        ({"kernel_size": (3, 5)}, "a kernel of 3 or 5"),
    ],
)
def test_winograd_is_refused_where_it_does_not_apply(algorithm, arguments, phrase):
    with pytest.raises(hr.InvalidArgumentError, match=f"'c'.*'{algorithm}' needs {phrase}"):
        conv2d(algorithm=algorithm, **arguments)


def test_the_largest_tile_is_refused_for_the_largest_kernel():
    with pytest.raises(hr.InvalidArgumentError, match="too inaccurate"):
        conv2d(kernel_size=5, algorithm="winograd_6")


@pytest.mark.parametrize(
    ("weight", "bias", "phrase"),
    [
        ((6, 3, 3, 3), (6,), "takes 3 channels"),
        ((6, 4, 3), (6,), "4 fixed extents"),
        ((6, 4, "k", 3), (6,), "4 fixed extents"),
        ((6, 4, 3, 3), (5,), "one entry for each filter"),
    ],
)
def test_weights_of_your_own_must_fit(weight, bias, phrase):
    g = hr.Graph()
    with pytest.raises(hr.ShapeError, match=phrase):
        g.convolve(g.input("x", (2, 4, 8, 8)), g.input("w", weight), g.input("b", bias))


def test_a_side_that_only_a_call_brings_is_checked_then(device):
    g = hr.Graph()
    g.output("y", g.conv1d(g.input("x", (1, 1, "length")), 1, 5, name="c"))
    model = hr.Model(g, device)
    with pytest.raises(hr.ShapeError, match="conv1d 'c'.*length is 5, but the input's is only 4"):
        model.run({"x": np.ones((1, 1, 4), np.float32)})
    assert model.run({"x": np.ones((1, 1, 6), np.float32)})["y"].shape == (1, 1, 2)


@pytest.mark.parametrize("poison", [np.nan, np.inf])
@pytest.mark.parametrize(
    ("algorithm", "tile"), [("direct", 1), ("winograd_2", 2), ("winograd_4", 4), ("winograd_6", 6)]
)
def test_a_value_that_is_not_finite_stays_within_the_tiles_that_read_it(
    device, algorithm, tile, poison
):
    x = normal(np.random.default_rng(0), 3, 2, 20, 20)
    model = build_model(
        device, lambda g, x: g.conv2d(x, 3, 3, padding=1, algorithm=algorithm), {"x": x}
    )
    clean = model.run({"x": x})["y"].numpy()
    for row, column in (0, 0), (11, 12), (19, 19):
        spoilt = x.copy()
        spoilt[1, 0, row, column] = poison
        y = model.run({"x": spoilt})["y"].numpy()
        rows, columns = (slice(max(at - 1, 0), at + 2) for at in (row, column))
        assert not np.isfinite(y[1, :, rows, columns]).any()
        rows, columns = (
            slice(span.start // tile * tile, -(-span.stop // tile) * tile)
            for span in (rows, columns)
        )
        y, expected = y.copy(), clean.copy()
        y[1, :, rows, columns] = expected[1, :, rows, columns] = 0
        np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("kernel", [3, 5])
@pytest.mark.parametrize("algorithm", BOUNDS)
def test_a_causal_output_owes_later_inputs_nothing_but_rounding(device, algorithm, kernel):
    def layer(g, x):
        return g.conv1d(x, 16, kernel, padding="causal", algorithm=algorithm, name="c")

    rng = np.random.default_rng(0)
    x = normal(rng, 2, 16, 30)
    y = run(device, layer, x=x)
    for known in range(13, 19):
        changed = np.concatenate([x[..., :known], normal(rng, 2, 16, 30 - known)], -1)
        other = run(device, layer, x=changed)
        bound = 0 if algorithm == "direct" else BOUNDS[algorithm]
        assert relative_error(other[..., :known], y[..., :known]) <= bound
        assert relative_error(other[..., known], y[..., known]) > 0.1


def bytes_held(device):
    stats = hr.memory_stats(device)
    return stats.bytes_in_use + stats.bytes_cached


def workspace(device, algorithm, shape):
    """In bytes. A device's cache keeps what a call has used, so it shows that call's peak."""
    x, y = (hr.asarray(np.ones(shape, np.float32)).to(device) for _ in range(2))
    model = build_model(
        device, lambda g, x: g.conv2d(x, shape[1], 3, padding=1, algorithm=algorithm), {"x": x}
    )
    hr.synchronize(device)
    hr.empty_cache(device)
    before = bytes_held(device)
    model.run({"x": x}, into={"y": y})
    hr.synchronize(device)
    return bytes_held(device) - before


@pytest.mark.parametrize("algorithm", ["direct", *TILES])
def test_the_cpus_workspace_does_not_grow_with_the_batch(algorithm):
    few, many = (workspace("cpu", algorithm, (batch, 32, 24, 24)) for batch in (24, 192))
    assert many <= few


@pytest.mark.emulator  # Its L2 is so small that a few images fill the pipeline's groups.
@pytest.mark.parametrize("algorithm", ["direct", *TILES])
@pytest.mark.float32
def test_a_gpus_workspace_does_not_grow_with_the_batch(device, algorithm):
    few, many = (workspace(device, algorithm, (batch, 4, 24, 24)) for batch in (128, 384))
    assert many <= few
