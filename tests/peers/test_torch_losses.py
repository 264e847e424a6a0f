"""Training with each loss follows PyTorch's, which computes in float64, step by step."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import headrace as hr

STEPS, FEATURES, CLASSES = 50, 7, 5
WEIGHT = np.float32([0.2, 1, 3, 0.5, 2])


def follows_pytorch(device, layer, peer, ours, theirs, draw):
    """`ours` and `theirs` get the result of the layer "net", and all of a batch but "x"."""
    rng = np.random.default_rng(0)
    g = hr.Graph()
    x, *rest = (
        g.input(name, ("batch", *value.shape[1:]), value.dtype.name)
        for name, value in draw(rng, 2).items()
    )
    g.output("loss", ours(g, layer(g, x), *rest))
    model = hr.Model(g, device)
    start = {n.removeprefix("net."): torch.tensor(p.numpy()) for n, p in model.parameters().items()}
    peer.load_state_dict(start)
    optimizer = torch.optim.SGD(peer.double().parameters(), lr=0.02, momentum=0.9)
    trainer = hr.Trainer(model, hr.SGD(lr=0.02, momentum=0.9))
    for step in range(STEPS):
        batch = draw(rng, rng.integers(4, 12))
        loss = trainer.step(batch, ["loss"])["loss"].item()
        x, *rest = (torch.tensor(v, dtype=float if v.dtype == "f" else int) for v in batch.values())
        optimizer.zero_grad()
        expected = theirs(peer(x), *rest)
        expected.backward()
        optimizer.step()
        assert loss == pytest.approx(expected.item(), rel=2e-6), f"step {step}"
    for name, value in peer.state_dict().items():
        assert (value - start[name]).abs().max() > 1e-3
        np.testing.assert_allclose(model.parameters()[f"net.{name}"].numpy(), value, 0, 2e-6, name)


def dense(g, x):
    return g.dense(x, CLASSES, name="net")


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def labels(rng, *shape):
    return rng.integers(CLASSES, size=shape)


def some_ignored(rng, rows):
    return np.where(np.arange(rows) % 3 == 1, -100, labels(rng, rows))


def numbers(rng, rows):
    return normal(rng, rows, CLASSES)


def truths(rng, rows):
    return np.float32(numbers(rng, rows) > 0.5)


def probabilities(rng, rows):
    return rng.dirichlet(np.ones(CLASSES), rows).astype(np.float32)


def mixed_labels(rng, rows):
    one_hot = np.eye(CLASSES, dtype=np.float32)
    return 0.75 * one_hot[labels(rng, rows)] + 0.25 * one_hot[labels(rng, rows)]


def as_tensors(options):
    return {
        name: torch.tensor(x, dtype=float) if name.endswith("weight") else x
        for name, x in options.items()
    }


ALL_OPTIONS = {"label_smoothing": 0.1, "ignore_index": -100, "weight": WEIGHT}
CASES = [
    ("cross_entropy", labels, {"label_smoothing": 0.1}),
    ("cross_entropy", labels, {"weight": WEIGHT}),
    ("cross_entropy", labels, {"ignore_index": 2}),
    ("cross_entropy", some_ignored, ALL_OPTIONS),
    ("cross_entropy", some_ignored, ALL_OPTIONS | {"reduction": "sum"}),
    ("cross_entropy", mixed_labels, {}),
    ("cross_entropy", mixed_labels, ALL_OPTIONS),
    ("binary_cross_entropy_with_logits", truths, {}),
    ("binary_cross_entropy_with_logits", truths, {"pos_weight": 3.0}),
    ("binary_cross_entropy_with_logits", probabilities, {"weight": WEIGHT, "pos_weight": WEIGHT}),
    ("l1_loss", numbers, {}),
    ("huber_loss", numbers, {}),
    ("huber_loss", numbers, {"delta": 0.3, "reduction": "sum"}),
    ("kl_div", probabilities, {}),
    ("kl_div", mixed_labels, {"reduction": "batchmean"}),
    ("kl_div", lambda *a: np.log(probabilities(*a)), {"reduction": "sum", "log_target": True}),
]


@pytest.mark.filterwarnings("ignore:reduction. 'mean' divides")
@pytest.mark.parametrize(("name", "target", "options"), CASES)
def test_a_loss_trains_as_pytorchs(device, name, target, options):
    def ours(g, y, target):
        return getattr(g, name)(g.log_softmax(y) if name == "kl_div" else y, target, **options)

    def theirs(y, target):
        y = y.log_softmax(-1) if name == "kl_div" else y
        return getattr(F, name)(y, target, **as_tensors(options))

    def draw(rng, rows):
        return {"x": normal(rng, rows, FEATURES), "target": target(rng, rows)}

    follows_pytorch(device, dense, torch.nn.Linear(FEATURES, CLASSES), ours, theirs, draw)


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_a_label_for_each_pixel(device, smoothing):
    options = {"label_smoothing": smoothing, "ignore_index": 255, "weight": WEIGHT}

    def draw(rng, rows):
        mask = np.where(rng.random((rows, 4, 6)) < 0.2, 255, labels(rng, rows, 4, 6))
        return {"x": normal(rng, rows, 3, 4, 6), "mask": mask.astype(np.uint8)}

    follows_pytorch(
        device,
        lambda g, x: g.conv2d(x, CLASSES, 1, name="net"),
        torch.nn.Conv2d(3, CLASSES, 1),
        lambda g, y, mask: g.cross_entropy(y, mask, axis=1, **options),
        lambda y, mask: F.cross_entropy(y, mask, **as_tensors(options)),
        draw,
    )


def pytorchs_ctc(logits, *rest, **options):
    return F.ctc_loss(logits.log_softmax(-1).transpose(0, 1), *rest, **options)


@pytest.mark.parametrize(
    ("shortest", "options"),
    [(7, {}), (7, {"blank": CLASSES - 1, "reduction": "sum"}), (1, {"zero_infinity": True})],
)
def test_ctc_trains_as_pytorchs(device, shortest, options):
    def draw(rng, rows):
        return {
            "x": normal(rng, rows, 10, FEATURES) / 4,
            "targets": rng.integers(1, CLASSES - 1, (rows, 4)),
            "input_lengths": rng.integers(shortest, 11, rows),
            "target_lengths": rng.integers(5, size=rows),
        }

    follows_pytorch(
        device,
        dense,
        torch.nn.Linear(FEATURES, CLASSES),
        lambda g, y, *rest: g.ctc_loss(g.log_softmax(y), *rest, **options),
        lambda *given: pytorchs_ctc(*given, **options),
        draw,
    )


def test_ctc_of_a_long_sequence_is_closer_to_float64_than_pytorchs_float32(device):
    rng = np.random.default_rng(0)
    logits, targets = 3 * normal(rng, 1, 700, 30), rng.integers(1, 30, (1, 300))

    def pytorchs_gradient(dtype):
        x = torch.tensor(logits, dtype=dtype, requires_grad=True)
        pytorchs_ctc(x, torch.tensor(targets), [700], [300], reduction="sum").backward()
        return x.grad.numpy()

    g = hr.Graph()
    g.output("loss", g.ctc_loss(g.input("x", logits.shape), targets, reduction="sum"))
    ours = hr.Model(g, device).gradients({"x": logits}, wrt=["x"])["x"].numpy()
    exact = pytorchs_gradient(torch.float64)
    assert np.abs(ours - exact).max() < np.abs(pytorchs_gradient(torch.float32) - exact).max() / 50


def test_top_k_accuracy_is_that_of_pytorchs_topk(device):
    rng = np.random.default_rng(0)
    logits, label = normal(rng, 200, CLASSES), some_ignored(rng, 200)
    g = hr.Graph()
    g.output("top_3", g.accuracy(g.input("x", logits.shape), label, top_k=3, ignore_index=-100))
    hits = (torch.tensor(logits).topk(3).indices.numpy() == label[:, None]).any(1)
    found = hr.Model(g, device).run({"x": logits})["top_3"].item()
    assert found == pytest.approx(hits[label != -100].mean())
