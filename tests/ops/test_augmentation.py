"""Augmentation in training: where its draws come from, and what it refuses.

tests/peers/test_torch_augmentation.py checks its results and distributions.
"""

import numpy as np
import pytest

import headrace as hr

RNG = np.random.default_rng(0)
BATCH = {"x": RNG.integers(256, size=(32, 3, 9, 11), dtype="u1"), "label": np.arange(32) % 5}
OUTPUTS = "crop", "resized", "flip", "erased", "mixed", "probabilities"


def new_model(device, seed=0):
    g = hr.Graph()
    x = g.input("x", ("batch", 3, "height", "width"), "uint8")
    values = (
        g.random_crop(x, 8, 2),
        g.random_resized_crop(x, 8, interpolation="nearest"),
        g.random_flip(x),
        g.random_erasing(x),
        *g.mixup(x, g.input("label", ("batch",), "int64"), 5),
    )
    for name, value in zip(OUTPUTS, values, strict=True):
        g.output(name, value)
    g.output("loss", g.sum(g.parameter("w", 1)))
    return hr.Model(g, device, seed)


def new_trainer(device, seed=0):
    return hr.Trainer(new_model(device, seed), hr.SGD())


def step(trainer, batch=BATCH):
    return [tensor.numpy().tobytes() for tensor in trainer.step(batch, OUTPUTS).values()]


def test_each_step_and_each_seed_draws_anew(device):
    trainer = new_trainer(device)
    steps = [step(trainer), step(trainer), step(new_trainer(device, seed=1))]
    assert all(len({*results}) == 3 for results in zip(*steps, strict=True))


def test_every_device_draws_the_same(device):
    ours, on_cpu = new_trainer(device), new_trainer("cpu")
    assert [step(ours), step(ours)] == [step(on_cpu), step(on_cpu)]


def test_a_checkpoint_resumes_the_draws(device, tmp_path):
    trainer, resumed = new_trainer(device), new_trainer(device, seed=1)
    step(trainer)
    trainer.save(tmp_path / "checkpoint")
    resumed.load(tmp_path / "checkpoint")
    assert step(resumed) == step(trainer)


def test_a_loaded_model_still_augments():
    model = new_model("cpu")
    loaded = hr.load(model.to_bytes("safetensors"))
    assert step(hr.Trainer(loaded, hr.SGD())) == step(hr.Trainer(model, hr.SGD()))


@pytest.mark.parametrize("form", ["onnx", "safetensors"])
def test_mixed_images_need_no_labels(device, form):
    model = new_model(device)
    loaded = hr.load(model.to_bytes(form, ["mixed"]), device)
    assert [info.name for info in loaded.inputs()] == ["x"]
    for each in model, loaded:
        mixed = each.run({"x": BATCH["x"]}, ["mixed"])["mixed"].numpy()
        np.testing.assert_array_equal(mixed, np.float32(BATCH["x"]), strict=True)


def test_an_empty_batch(device):
    assert step(new_trainer(device), {name: x[:0] for name, x in BATCH.items()}) == [b""] * 6


def trained_once(device, x, build):
    g = hr.Graph()
    for index, value in enumerate(results := build(g, g.constant(x))):
        g.output(str(index), value)
    g.output("loss", g.sum(g.parameter("w", 1)))
    found = hr.Trainer(hr.Model(g, device), hr.SGD()).step({}, map(str, range(len(results))))
    return [tensor.numpy() for tensor in found.values()]


@pytest.mark.parametrize("seeds", [(1, 1), (1, 2), (None, None)])
def test_equal_seeds_give_an_image_and_its_mask_one_crop_and_flip(device, seeds):
    def augmented(g, x, seed):
        x = g.random_resized_crop(x, 12, interpolation="nearest-exact", seed=seed)
        return g.random_flip(g.random_crop(x, 10, 1, seed=seed), seed=seed)

    def build(g, x):
        mask = g.cast(g.take(x, 0, axis=1), "int64")
        return augmented(g, x, seeds[0]), augmented(g, mask, seeds[1])

    image, mask = trained_once(device, BATCH["x"], build)
    assert mask.dtype == "int64"
    assert np.array_equal(image[:, 0], mask) == (seeds == (1, 1))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
@pytest.mark.parametrize("dtype", ["bool", "float64"])
def test_a_crop_as_large_as_the_padded_image_is_that_image(device, mode, dtype):
    x = (BATCH["x"] % 3).astype(dtype)
    (y,) = trained_once(
        device, x, lambda g, x: [g.random_crop(x, (19, 15), (1, 2, 3, 8), padding_mode=mode)]
    )
    np.testing.assert_array_equal(y, np.pad(x, [(0, 0), (0, 0), (2, 8), (1, 3)], mode), strict=True)


def test_each_mixup_gives_images_and_labels_the_same_shares(device):
    def build(g, x):
        return *g.mixup(x, x), *g.mixup(x, np.arange(16), 16), *g.mixup(x)

    first, labels, second, more_labels, third, shares = trained_once(
        device, np.eye(16, dtype="f"), build
    )
    np.testing.assert_array_equal([first, second], [labels, more_labels])
    np.testing.assert_array_equal(third.diagonal(), shares)
    assert not np.array_equal(first, second)


def test_erasing_with_noise(device):
    x = np.full((8, 2, 20, 20), 100, "f")
    (y,) = trained_once(device, x, lambda g, x: [g.random_erasing(x, 1, value=g.randn_like(x))])
    assert (y != 100).any((1, 2, 3)).all()
    assert y[y != 100].std() == pytest.approx(1, abs=0.15)


def test_outside_training_bytes_are_resized_and_rounded(device):
    g = hr.Graph()
    x = g.input("x", BATCH["x"].shape, "uint8")
    for name, value in ("bytes", x), ("floats", g.cast(x, "float32")):
        g.output(name, g.random_resized_crop(value, 14, interpolation="bicubic"))
    y = hr.Model(g, device).run(BATCH)
    expected = y["floats"].numpy().round().clip(0, 255).astype("u1")
    np.testing.assert_array_equal(y["bytes"].numpy(), expected, strict=True)


@pytest.mark.parametrize(
    ("op", "settings", "error", "cause"),
    [
        ("random_crop", {"size": 10}, hr.ShapeError, "height 10 does not fit"),
        ("random_crop", {"size": 0}, hr.InvalidArgumentError, "size must be from 1"),
        ("random_crop", {"size": (1, 2, 3)}, hr.InvalidArgumentError, "one number or"),
        ("random_crop", {"size": 4, "padding": -1}, hr.InvalidArgumentError, "padding must be"),
        ("random_crop", {"size": 4, "padding": (1, 2, 3)}, hr.InvalidArgumentError, "1, 2 or 4"),
        ("random_crop", {"size": 4, "fill": -1}, hr.DTypeError, "does not fit uint8"),
        (
            "random_crop",
            {"size": 4, "padding": 9, "padding_mode": "reflect"},
            hr.ShapeError,
            "at most 8",
        ),
        ("random_resized_crop", {"size": 4, "scale": (1, 0.5)}, hr.InvalidArgumentError, "scale"),
        ("random_resized_crop", {"size": 4, "ratio": (0, 1)}, hr.InvalidArgumentError, "ratio"),
        ("random_resized_crop", {"size": 4, "scale": 0.5}, hr.ArgumentTypeError, "min, max"),
        ("random_flip", {"p": 2}, hr.InvalidArgumentError, "p must be from 0 to 1"),
        ("random_flip", {"direction": "up"}, hr.InvalidArgumentError, "'vertical'"),
        ("random_erasing", {"scale": (0, 2)}, hr.InvalidArgumentError, "end at 1"),
        ("random_erasing", {"value": (1, 2)}, hr.ShapeError, "one for each channel"),
        ("mixup", {"labels": np.arange(4)}, hr.InvalidArgumentError, "need num_classes"),
        ("mixup", {"labels": np.eye(4), "alpha": 0}, hr.InvalidArgumentError, "alpha must be"),
        ("mixup", {"labels": np.eye(4), "num_classes": 3}, hr.ShapeError, "not have 3 classes"),
        ("mixup", {"labels": np.eye(5)}, hr.ShapeError, "a row for each"),
    ],
)
def test_bad_settings_are_refused(op, settings, error, cause):
    g = hr.Graph()
    with pytest.raises(error, match=cause):
        getattr(g, op)(g.input("x", (4, 3, 9, 11), "uint8"), **settings)


def test_bad_images_are_refused():
    g = hr.Graph()
    with pytest.raises(hr.ShapeError, match="batch of images"):
        g.random_flip(g.input("rows", (4, 9)))
    with pytest.raises(hr.DTypeError, match="for a mask"):
        g.random_resized_crop(g.input("mask", (4, 9, 9), "int64"), 4)
    with pytest.raises(hr.ShapeError, match="height 8 does not fit"):
        step(new_trainer("cpu"), BATCH | {"x": BATCH["x"][:, :, :3]})
    with pytest.raises(hr.OutOfRangeError, match="class"):
        step(new_trainer("cpu"), BATCH | {"label": BATCH["label"] + 1})
