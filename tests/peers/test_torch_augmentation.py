"""Given the same draws, augmentation is PyTorch's arithmetic, and the draws are torchvision's.

A layer with the same `seed`, on an image of pixel numbers, shows what has been drawn.
"""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import headrace as hr

RNG = np.random.default_rng(0)
HEIGHT, WIDTH = 13, 18


def numbered(batch, height=HEIGHT, width=WIDTH):
    return np.tile(np.arange(height * width, dtype="i4").reshape(height, width), (batch, 1, 1))


def in_training(device, build, **inputs):
    """The values that `build` gives in one step."""
    g = hr.Graph()
    results = build(g, **{n: g.input(n, x.shape, x.dtype) for n, x in inputs.items()})
    names = [f"y{index}" for index in range(len(results))]
    for name, value in zip(names, results, strict=True):
        g.output(name, value)
    g.output("loss", g.sum(g.parameter("w", 1)))
    found = hr.Trainer(hr.Model(g, device), hr.SGD()).step(inputs, names)
    return [found[name].numpy() for name in names]


def boxes_in(probe, width=WIDTH):
    """(top, left, height, width) of the pixel numbers in each image, but for those below 0."""
    shown = np.ma.masked_less(probe.reshape(len(probe), -1), 0)
    top, left = divmod(shown.min(1).filled(0), width)
    bottom, right = divmod(shown.max(1).filled(0), width)
    return (
        np.stack([top, left, bottom + 1 - top, right + 1 - left], 1) * (shown.count(1) > 0)[:, None]
    )


def corners_in(probe):
    """Where each crop starts, which may be in the padding."""
    at = probe.reshape(len(probe), -1).argmax(1)
    return np.subtract(divmod(probe.max((1, 2)), WIDTH), divmod(at, probe.shape[2])).T


def crop(x, corners, size, margin, mode="constant", fill=0):
    padded = F.pad(x, [margin] * 4, mode, fill)
    pairs = zip(padded, corners + margin, strict=True)
    return torch.stack([one[:, i : i + size[0], j : j + size[1]] for one, (i, j) in pairs])


def resized_crop(x, boxes, size, mode="bilinear", antialias=True):
    parts = (one[None, :, i : i + h, j : j + w] for one, (i, j, h, w) in zip(x, boxes, strict=True))
    antialias = antialias and mode.startswith("bi")
    return torch.cat([F.interpolate(part, size, mode=mode, antialias=antialias) for part in parts])


def flip(x, probe, axis=-1):
    return torch.where(torch.tensor(probe[:, 0, 0] > 0)[:, None, None, None], x.flip(axis), x)


def erase(x, boxes, value):
    x = x.clone()
    for index, (i, j, h, w) in enumerate(boxes):
        x[index, :, i : i + h, j : j + w] = value
    return x


def mix(x, shares):
    shares = torch.tensor(shares).reshape(-1, *[1] * (x.ndim - 1))
    return x.roll(1, 0) * (1 - shares) + x * shares


def erased_pixels(g, probe, **settings):
    return g.where(g.random_erasing(probe, value=-1, **settings) < 0, probe, -1)


def cropping(mode, theirs):
    settings = {"size": (12, 20), "padding": (3, 1, 2, 4), "seed": 1}
    fill = 9 * (mode == "constant")
    return (
        lambda g, x: g.random_crop(x, fill=fill, padding_mode=mode, **settings),
        lambda g, probe: g.random_crop(probe, fill=-1, **settings),
        lambda x, probe: crop(x, corners_in(probe), (12, 20), 4, theirs, fill),
    )


def resizing(mode, antialias=True):
    return (
        lambda g, x: g.random_resized_crop(
            x, (7, 15), interpolation=mode, antialias=antialias, seed=1
        ),
        lambda g, probe: g.random_resized_crop(probe, 40, interpolation="nearest", seed=1),
        lambda x, probe: resized_crop(x, boxes_in(probe), (7, 15), mode, antialias),
    )


def flipping(direction, axis):
    def ours(g, x):
        return g.random_flip(x, direction=direction, seed=1)

    return ours, ours, lambda x, probe: flip(x, probe, axis)


def erasing(value):
    return (
        lambda g, x: g.random_erasing(x, 0.8, value=value, seed=1),
        lambda g, probe: erased_pixels(g, probe, p=0.8, seed=1),
        lambda x, probe: erase(x, boxes_in(probe), torch.tensor(value or 0).reshape(-1, 1, 1)),
    )


# The op, the op that shows its draws, and PyTorch's function of the images and those draws.
CASES = {
    "constant padding": cropping("constant", "constant"),
    "edge padding": cropping("edge", "replicate"),
    "reflect padding": cropping("reflect", "reflect"),
    **{mode: resizing(mode) for mode in ("bilinear", "bicubic", "nearest", "nearest-exact")},
    **{f"aliased {mode}": resizing(mode, False) for mode in ("bilinear", "bicubic")},
    "horizontal flip": flipping("horizontal", -1),
    "vertical flip": flipping("vertical", -2),
    "erasing": erasing(None),
    "erasing by channel": erasing((1, 2, 3)),
}


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize("case", CASES)
def test_results_match(device, case, dtype):
    ours, show, theirs = CASES[case]
    x = RNG.uniform(0, 256, (24, 3, HEIGHT, WIDTH)).astype(dtype)
    y, probe = in_training(
        device, lambda g, x, probe: [ours(g, x), show(g, probe)], x=x, probe=numbered(24)
    )
    expected = theirs(torch.tensor(x).float(), probe).numpy()
    assert y.dtype == dtype
    assert len(np.unique(probe, axis=0)) > 1
    # Positions are float32, and one unit in their last place moves a result by up to 255 * 2e-6.
    error = 1e-3 * ("linear" in case or "cubic" in case)
    if dtype == "uint8":
        expected, error = expected.clip(0, 255), error and error + 0.5
    np.testing.assert_allclose(y, expected, rtol=0, atol=error)


@pytest.mark.parametrize("case", CASES)
def test_gradients_match(device, case):
    ours, show, theirs = CASES[case]
    x = torch.tensor(RNG.standard_normal((6, 3, HEIGHT, WIDTH), np.float32), requires_grad=True)
    g = hr.Graph()
    y = ours(g, g.parameter("x", value=x.detach()))
    g.output("loss", g.sum(y * y))
    g.output("probe", show(g, g.constant(numbered(6))))
    model = hr.Model(g, device)
    probe = hr.Trainer(model, hr.SGD(lr=1)).step({}, ["probe"])["probe"].numpy()
    theirs(x, probe).square().sum().backward()
    expected = (x - x.grad).detach()
    np.testing.assert_allclose(model.parameters()["x"], expected, 1e-5, 1e-5 * x.grad.abs().max())


def test_fifty_steps_with_all_of_them(device):
    g = hr.Graph()
    shape = HEIGHT, WIDTH
    image, label = g.input("image", (8, 3, *shape), "uint8"), g.input("label", (8,), "int64")
    x = g.random_flip(g.random_crop(image, shape, 2, seed=1), seed=1)
    x = g.random_resized_crop(g.cast(x, "float32") / 255, shape, seed=1)
    x, target = g.mixup(g.random_erasing(x, seed=1), label, 4, 0.4, seed=1)
    hidden = g.conv2d(x, 5, 3, activation="tanh", name="conv")
    g.output("loss", g.cross_entropy(g.dense(g.flatten(hidden), 4, name="head"), target))
    pixels = g.constant(numbered(8))
    probes = {
        "crop": g.random_crop(pixels, shape, 2, fill=-1, seed=1),
        "flip": g.random_flip(pixels, seed=1),
        "resize": g.random_resized_crop(pixels, 40, interpolation="nearest", seed=1),
        "erase": erased_pixels(g, pixels, seed=1),
        "mix": g.mixup(image, alpha=0.4, seed=1)[1],
    }
    for name, value in probes.items():
        g.output(name, value)
    model = hr.Model(g, device)
    peer = torch.nn.ModuleDict(
        {"conv": torch.nn.Conv2d(3, 5, 3), "head": torch.nn.Linear(5 * 11 * 16, 4)}
    )
    peer.load_state_dict({name: torch.tensor(t.numpy()) for name, t in model.parameters().items()})
    trainer = hr.Trainer(model, hr.SGD(lr=0.01, momentum=0.9))
    optimizer = torch.optim.SGD(peer.double().parameters(), lr=0.01, momentum=0.9)
    for _ in range(50):
        images, labels = RNG.integers(256, size=image.shape, dtype="u1"), RNG.integers(4, size=8)
        found = trainer.step({"image": images, "label": labels}, ["loss", *probes])
        drawn = {name: tensor.numpy() for name, tensor in found.items()}

        x = flip(crop(torch.tensor(images), corners_in(drawn["crop"]), shape, 2), drawn["flip"])
        x = resized_crop(x.double() / 255, boxes_in(drawn["resize"]), shape)
        shares = drawn["mix"].astype(float)
        x = mix(erase(x, boxes_in(drawn["erase"]), 0), shares)
        logits = peer["head"](peer["conv"](x).tanh().flatten(1))
        loss = F.cross_entropy(logits, mix(F.one_hot(torch.tensor(labels), 4), shares))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        assert drawn["loss"] == pytest.approx(loss.item(), rel=1e-5)
    for name, tensor in model.parameters().items():
        np.testing.assert_allclose(tensor, peer.state_dict()[name], rtol=0, atol=1e-6)


# ---- Distributions

DRAWS = 4000


def assert_same_distribution(ours, theirs):
    """Kolmogorov and Smirnov's test, which equal distributions fail once in 100,000 times."""
    points = np.union1d(ours, theirs)
    below = [np.searchsorted(np.sort(x), points, "right") / len(x) for x in (ours, theirs)]
    assert np.abs(below[0] - below[1]).max() < 2.47 * np.sqrt(1 / len(ours) + 1 / len(theirs))


def sampled_box(scale, ratio, erases):
    """By the procedure that torchvision follows. None if ten attempts do not fit."""
    for _ in range(10):
        area, aspect = HEIGHT * WIDTH * RNG.uniform(*scale), np.exp(RNG.uniform(*np.log(ratio)))
        w, h = (round(np.sqrt(area * r)) for r in (aspect, 1 / aspect)[:: -1 if erases else 1])
        if h < HEIGHT and w < WIDTH if erases else 0 < h <= HEIGHT and 0 < w <= WIDTH:
            return RNG.integers(HEIGHT - h + 1), RNG.integers(WIDTH - w + 1), h, w
    return None


def assert_same_boxes(ours, theirs):
    ours, theirs = (np.c_[x, np.prod(x[:, 2:], 1), x[:, 2] - x[:, 3]] for x in (ours, theirs))
    for column in range(6):
        assert_same_distribution(ours[:, column], theirs[:, column])


@pytest.mark.parametrize(
    ("settings", "fallback"),
    [
        ({}, (0, 0, 13, 17)),
        ({"scale": (0.5, 1.0), "ratio": (0.4, 0.6)}, (0, 5, 13, 8)),
        ({"scale": (0.5, 1.0), "ratio": (2.5, 4.0)}, (3, 0, 7, 18)),
    ],
)
def test_resized_crops_are_torchvisions(settings, fallback):
    def build(g, x):
        return [g.random_resized_crop(x, 18, interpolation="nearest", **settings)]

    settings = {"scale": (0.08, 1.0), "ratio": (3 / 4, 4 / 3)} | settings
    theirs = [sampled_box(**settings, erases=False) or fallback for _ in range(DRAWS)]
    (probe,) = in_training("cpu", build, x=numbered(DRAWS))
    assert_same_boxes(boxes_in(probe), np.array(theirs))


def test_erased_boxes_are_torchvisions():
    (probe,) = in_training("cpu", lambda g, x: [erased_pixels(g, x)], x=numbered(DRAWS))
    theirs = [
        (RNG.random() < 0.5 and sampled_box((0.02, 0.33), (0.3, 3.3), True)) or (0, 0, 0, 0)
        for _ in range(DRAWS)
    ]
    assert_same_boxes(boxes_in(probe), np.array(theirs))


@pytest.mark.parametrize(
    ("settings", "tops", "lefts"),
    [
        ({"size": 11}, (0, 2), (0, 7)),
        ({"size": (13, 18), "padding": (3, 1)}, (-1, 1), (-3, 3)),
        ({"size": (13, 18), "padding": (1, 2, 3, 4)}, (-2, 4), (-1, 3)),
        ({"size": 17, "padding": 1, "pad_if_needed": True}, (-3, -1), (-1, 2)),
    ],
)
def test_crops_start_anywhere_in_the_padded_image(settings, tops, lefts):
    (probe,) = in_training(
        "cpu", lambda g, x: [g.random_crop(x, fill=-1, **settings)], x=numbered(DRAWS)
    )
    ours = corners_in(probe)
    theirs = np.stack([RNG.integers(*span, DRAWS, endpoint=True) for span in (tops, lefts)], 1)
    assert {*map(tuple, ours)} == {*map(tuple, theirs)}
    assert_same_distribution(ours @ (100, 1), theirs @ (100, 1))


@pytest.mark.parametrize("p", [0, 0.2, 1])
def test_the_two_flips_are_independent_even_with_one_seed(p):
    def build(g, x):
        return [g.random_flip(g.random_flip(x, p, seed=1), p, "vertical", seed=1)]

    (y,) = in_training("cpu", build, x=numbered(DRAWS, 2, 2))
    assert_same_distribution(y[:, 0, 0], (RNG.random((DRAWS, 2)) < p) @ (1, 2))


@pytest.mark.parametrize("alpha", [0.05, 0.2, 1, 8, 1000])
def test_mixup_draws_from_a_beta_distribution(alpha):
    x = np.arange(2 * DRAWS, dtype="f") % 2
    mixed, _ = in_training(
        "cpu", lambda g, x, labels: g.mixup(x, labels, 2, alpha), x=x, labels=x.astype(int)
    )
    assert_same_distribution(mixed[1::2], np.float32(RNG.beta(alpha, alpha, 4 * DRAWS)))
