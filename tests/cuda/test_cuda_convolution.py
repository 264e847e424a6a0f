"""What a convolution queues, and what each piece of it has to wait for."""

import numpy as np
import pytest
from emulator_control import EAGER, LAZY

import headrace as hr

pytestmark = pytest.mark.emulator

VARIABLE = "HEADRACE_CUDA_WINOGRAD_WITHOUT"


def layer(algorithm, channels=2, **options):
    g = hr.Graph()
    x = g.input("x", ("batch", channels, "length"))
    y = g.conv1d(x, channels, 3, algorithm=algorithm, name="conv", **({"padding": 1} | options))
    g.output("y", y)
    g.output("with_x", y + x if "stride" not in options else x)
    g.output("score", g.sum(y * y))
    return hr.Model(g, "cuda")


def signals(batch, length, channels=2):
    return np.random.default_rng(0).standard_normal((batch, channels, length), np.float32)


def queued_by(emulator, call):
    """The timeline of a second call, for which the filters are ready, by kind."""
    call()
    with emulator.timeline() as entries:
        call()
    return {kind: [e for e in entries if e.kind == kind] for kind in ("upload", "kernel", "gemm")}


def waits_for(entry, earlier):
    return entry.after.get(earlier.stream, 0) >= earlier.id


def test_a_groups_upload_and_transform_do_not_wait_for_the_product_before(emulator):
    model, x = layer("winograd_6"), signals(24, 6144)
    queued = queued_by(emulator, lambda: model.run({"x": x}, ["y"]))
    uploads, products, transforms = queued["upload"], queued["gemm"], queued["kernel"][::2]
    assert len(uploads) == len(products) == len(transforms) > 3
    assert sum(upload.bytes for upload in uploads) == x.nbytes, "each value is sent once"
    for group in range(1, len(products)):
        assert waits_for(transforms[group], uploads[group])
        assert not waits_for(products[group - 1], uploads[group])
        assert not waits_for(uploads[group], products[group - 1])
        assert not waits_for(transforms[group], products[group - 1])


@pytest.mark.parametrize(("missing", "several"), [("overlap", True), ("groups", False)])
def test_without_groups_or_overlap_there_is_one_upload_and_one_stream(
    emulator, monkeypatch, missing, several
):
    monkeypatch.setenv(VARIABLE, missing)
    model, x = layer("winograd_6"), signals(24, 6144)
    queued = queued_by(emulator, lambda: model.run({"x": x}, ["y"]))
    assert [upload.bytes for upload in queued["upload"]] == [x.nbytes]
    assert {entry.stream for entry in queued["kernel"] + queued["gemm"]} == {
        hr.device_stream("cuda")
    }
    assert (len(queued["gemm"]) > 1) == several


@pytest.mark.parametrize("order", [LAZY, EAGER])
@pytest.mark.parametrize(
    ("algorithm", "batch", "options", "output"),
    [
        ("winograd_6", 22, {}, "y"),
        ("winograd_6", 22, {}, "with_x"),
        ("direct", 100, {"stride": 100}, "y"),
    ],
)
def test_an_input_sent_in_pieces_gives_the_same_bits(
    emulator, order, algorithm, batch, options, output
):
    emulator["stream_order"] = order
    model, x = layer(algorithm, **options), signals(batch, 6000)
    whole = model.run({"x": hr.asarray(x).to("cuda")}, [output])[output]
    # Each call may be given the memory that the one before has yet to read.
    in_pieces = []
    for shift in 1, 2:
        rolled = np.roll(x, shift, axis=0)
        in_pieces.append((shift, model.run({"x": rolled}, [output])[output]))
        rolled[:] = np.nan
    for shift, result in in_pieces:
        np.testing.assert_array_equal(result.numpy(), np.roll(whole.numpy(), shift, axis=0))


@pytest.mark.parametrize(("algorithm", "kernels"), [("winograd_4", 2), ("direct", 1)])
def test_filters_are_prepared_once_for_each_version_of_the_weights(emulator, algorithm, kernels):
    model, x = layer(algorithm), signals(1, 20)

    def count_kernels():
        with emulator.timeline() as entries:
            model.run({"x": x}, ["y"])
        return sum(entry.kind == "kernel" for entry in entries)

    assert [count_kernels(), count_kernels()] == [kernels + 1, kernels]
    model.load_parameters(model.parameters())
    assert [count_kernels(), count_kernels()] == [kernels + 1, kernels]


def test_gradients_do_not_depend_on_which_stream_is_ahead(emulator):
    model, x = layer("winograd_4", channels=8), signals(3, 1500, channels=8)
    found = []
    for emulator["stream_order"] in LAZY, EAGER:
        gradients = model.gradients({"x": x}, "score", ["x", "conv.weight"])
        found.append([value.numpy().tobytes() for value in gradients.values()])
    assert found[0] == found[1]
