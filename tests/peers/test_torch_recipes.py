"""Each part of a training recipe follows PyTorch's for 50 updates, alone and with the others."""

import fnmatch
import math

import numpy as np
import pytest
import torch
from torch.optim import lr_scheduler, swa_utils

import headrace as hr

UPDATES = 50
GROUPS = [
    hr.ParamGroup(["*.bias", "norm.*"], weight_decay=0.0, lr_scale=2.0),
    hr.ParamGroup(["h?ad.*", "norm.bias"], lr_scale=0.25),
]


class Peer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden = torch.nn.Linear(7, 19)
        self.norm = torch.nn.BatchNorm1d(19)
        self.head = torch.nn.Linear(19, 5)

    def forward(self, x, label):
        logits = self.head(self.norm(self.hidden(torch.tensor(x).double()).tanh()))
        return torch.nn.functional.cross_entropy(logits, torch.tensor(label))


def twins(device):
    """The same network here and, in float64, in PyTorch."""
    g = hr.Graph()
    hidden = g.dense(g.input("x", ("batch", 7)), 19, activation="tanh", name="hidden")
    logits = g.dense(g.batch_norm(hidden, name="norm"), 5, name="head")
    g.output("loss", g.cross_entropy(logits, g.input("label", ("batch",), "int64")))
    model, peer = hr.Model(g, device), Peer()
    first = {name: torch.tensor(value.numpy()) for name, value in model.parameters().items()}
    peer.load_state_dict(first, strict=False)
    return model, peer.double()


def draw(rng, rows=24):
    x = rng.standard_normal((rows, 7), np.float32)
    return {"x": x, "label": (x[:, :5] + rng.standard_normal((rows, 5))).argmax(axis=1)}


def peer_optimizer(peer, ours, groups=()):
    listed = []
    for name, parameter in peer.named_parameters():
        matching = (g for g in groups if any(fnmatch.fnmatchcase(name, p) for p in g.patterns))
        group = next(matching, hr.ParamGroup("*"))
        decay = ours.weight_decay if group.weight_decay is None else group.weight_decay
        listed.append({"params": parameter, "lr": ours.lr * group.lr_scale, "weight_decay": decay})
    return getattr(torch.optim, type(ours).__name__)(listed, **vars(ours))


def warmed_up(optimizer, steps, then):
    """PyTorch's line from lr / steps to lr, and then the scheduler that `then` makes."""
    warmup = lr_scheduler.LinearLR(optimizer, 1 / steps, total_iters=steps - 1)
    return lr_scheduler.SequentialLR(optimizer, [warmup, then(optimizer)], [steps])


def peaks(optimizer):
    return [group["lr"] for group in optimizer.param_groups]


SCHEDULES = {
    "none": (None, lambda o: lr_scheduler.ConstantLR(o, 1)),
    "warm-up": (hr.ConstantSchedule(8), lambda o: lr_scheduler.LinearLR(o, 1 / 8, total_iters=7)),
    "cosine": (
        hr.CosineSchedule(50, warmup_steps=10),
        lambda o: warmed_up(o, 10, lambda o: lr_scheduler.CosineAnnealingLR(o, 40)),
    ),
    "cosine to a floor": (
        hr.CosineSchedule(50, min_lr=0.004),
        lambda o: lr_scheduler.CosineAnnealingLR(o, 50, eta_min=0.004),
    ),
    "linear": (
        hr.LinearSchedule(45, warmup_steps=5),
        lambda o: warmed_up(o, 5, lambda o: lr_scheduler.LinearLR(o, 1, 0, total_iters=40)),
    ),
    "step": (
        hr.StepSchedule(12, 0.5, warmup_steps=4),
        lambda o: warmed_up(o, 4, lambda o: lr_scheduler.StepLR(o, 12, 0.5)),
    ),
    "multi-step": (hr.MultiStepSchedule([7, 30]), lambda o: lr_scheduler.MultiStepLR(o, [7, 30])),
    "one cycle": (hr.OneCycleSchedule(51), lambda o: lr_scheduler.OneCycleLR(o, peaks(o), 51)),
    "one cycle of the rate": (
        hr.OneCycleSchedule(51, 0.5, 10, 100, cycle_momentum=False),
        lambda o: lr_scheduler.OneCycleLR(
            o,
            peaks(o),
            51,
            pct_start=0.5,
            cycle_momentum=False,
            div_factor=10,
            final_div_factor=100,
        ),
    ),
}


def assert_same_weights(model, peer):
    for name, value in model.parameters().items():
        np.testing.assert_allclose(value.numpy(), peer.state_dict()[name], 0, 1e-5, err_msg=name)


def check_recipe(device, ours, schedule="none", own_loop=False, **options):
    model, peer = twins(device)
    trainer = hr.Trainer(model, ours, schedule=SCHEDULES[schedule][0], **options)
    optimizer = peer_optimizer(peer, ours, options.get("param_groups", ()))
    scheduler = SCHEDULES[schedule][1](optimizer)
    moving = swa_utils.get_ema_multi_avg_fn(options.get("ema_decay", 0))
    average = swa_utils.AveragedModel(peer, multi_avg_fn=moving, use_buffers=True)
    average.update_parameters(peer)  # The first call copies.
    peer.train(not own_loop)
    rng, steps = np.random.default_rng(0), options.get("accumulate", 1)
    for _ in range(UPDATES):
        assert trainer.lr == pytest.approx(optimizer.param_groups[0]["lr"], rel=1e-9, abs=1e-15)
        optimizer.zero_grad()
        for batch in (draw(rng) for _ in range(steps)):
            trainer.apply_gradients(model.gradients(batch)) if own_loop else trainer.step(batch)
            (peer(**batch) / steps).backward()
        torch.nn.utils.clip_grad_norm_(peer.parameters(), options.get("clip_grad_norm", math.inf))
        optimizer.step()
        scheduler.step()
        average.update_parameters(peer)
        assert_same_weights(model, peer)
    if "ema_decay" in options:
        assert_same_weights(trainer.ema_model(), average.module)
        batch = draw(rng)
        expected = average.module.eval()(**batch).item()
        assert trainer.ema_model().run(batch)["loss"].item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    "optimizer",
    [
        hr.RMSprop(),
        hr.RMSprop(0.003, 0.9, 1e-3, weight_decay=0.1, momentum=0.7),
        hr.RMSprop(0.003, centered=True),
        hr.RMSprop(0.003, 0.8, 1e-3, momentum=0.5, centered=True),
        hr.Adagrad(),
        hr.Adagrad(0.1, lr_decay=0.05, weight_decay=0.1, initial_accumulator_value=0.3, eps=1e-2),
    ],
    ids=str,
)
def test_an_optimizer(device, optimizer):
    check_recipe(device, optimizer)


@pytest.mark.parametrize("kind", ["RMSprop", "Adagrad"])
def test_the_defaults_are_pytorchs(kind):
    ours = vars(getattr(hr, kind)())
    theirs = getattr(torch.optim, kind)(Peer().parameters()).defaults
    assert ours == {name: theirs[name] for name in ours}


# Plain SGD on the CPU adds its products straight to the weights, and works out the rate itself.
@pytest.mark.parametrize("optimizer", [hr.SGD(0.1), hr.AdamW(0.01, weight_decay=0.1)], ids=str)
@pytest.mark.parametrize("schedule", list(SCHEDULES)[1:])
def test_a_schedule(device, schedule, optimizer):
    check_recipe(device, optimizer, schedule)


@pytest.mark.parametrize(
    "optimizer", [hr.SGD(0.05, weight_decay=0.1), hr.AdamW(0.01, weight_decay=0.3)], ids=str
)
@pytest.mark.parametrize(
    "part",
    [{"param_groups": GROUPS}, {"accumulate": 3}, {"ema_decay": 0.9}, {"own_loop": True}],
    ids=lambda part: next(iter(part)),
)
def test_a_part_alone(device, part, optimizer):
    check_recipe(device, optimizer, **part)


@pytest.mark.parametrize(
    ("optimizer", "schedule", "own_loop"),
    [
        (hr.AdamW(0.01, weight_decay=0.1), "cosine", False),
        (hr.SGD(0.05, 0.9, 0.01, nesterov=True), "linear", True),
        (hr.RMSprop(0.002, weight_decay=0.05), "one cycle", False),
        (hr.Adagrad(0.05, weight_decay=0.05), "step", False),
    ],
    ids=str,
)
def test_all_parts_together(device, optimizer, schedule, own_loop):
    parts = {"param_groups": GROUPS, "accumulate": 2, "ema_decay": 0.95, "clip_grad_norm": 0.6}
    check_recipe(device, optimizer, schedule, own_loop, **parts)


@pytest.mark.parametrize("mode", ["min", "max"])
def test_reported_plateaus(mode):
    model, peer = twins("cpu")
    settings = {"factor": 0.5, "patience": 2, "threshold": 0.05, "cooldown": 1, "min_lr": 0.002}
    trainer = hr.Trainer(model, hr.SGD(0.1), schedule=hr.PlateauSchedule(**settings))
    optimizer = peer_optimizer(peer, hr.SGD(0.1))
    scheduler = lr_scheduler.ReduceLROnPlateau(optimizer, mode, **settings)
    for value in np.random.default_rng(0).uniform(1, 2, UPDATES):
        trainer.report_metric(value, mode)
        scheduler.step(value)
        assert trainer.lr == optimizer.param_groups[0]["lr"]
    assert trainer.lr == 0.002


def test_a_fit_that_lowers_the_rate_on_plateaus_stops_early_and_keeps_the_best(device):
    model, peer = twins(device)
    rng = np.random.default_rng(0)
    rows, held_out = draw(rng, 120), draw(rng, 50)
    trainer = hr.Trainer(model, hr.Adam(0.02), schedule=hr.PlateauSchedule(0.5, patience=1))
    feeders = [hr.Feeder(hr.ArraySource(data), 12, device=device) for data in (rows, held_out)]
    losses = trainer.fit(feeders[0], 30, validation=feeders[1], patience=5)

    optimizer = peer_optimizer(peer, hr.Adam(0.02))
    scheduler = lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=1)
    states, scores = [], []
    while not scores or len(scores) - 1 - np.argmin(scores) < 5:
        for first in range(0, 120, 12):
            optimizer.zero_grad()
            peer.train()(**{name: a[first : first + 12] for name, a in rows.items()}).backward()
            optimizer.step()
        scores.append(peer.eval()(**held_out).item())
        scheduler.step(scores[-1])
        states.append({name: value.clone() for name, value in peer.state_dict().items()})
    assert UPDATES <= trainer.steps == 10 * len(losses) < 300
    assert [epoch["val_loss"] for epoch in trainer.history] == pytest.approx(scores, rel=1e-5)
    assert trainer.lr == optimizer.param_groups[0]["lr"] < 0.02
    peer.load_state_dict(states[np.argmin(scores)])
    assert_same_weights(model, peer)


@pytest.mark.parametrize(
    ("ours", "kind"), [(hr.Adam(0.05), "SparseAdam"), (hr.Adagrad(0.1), "Adagrad")]
)
def test_sparse_gradients_are_accumulated_and_scheduled(device, ours, kind):
    g = hr.Graph()
    vectors = g.embedding(g.input("tokens", (7,), "int64"), 40, 19, sparse=True, name="table")
    g.output("loss", g.sum(g.tanh(vectors)))
    model = hr.Model(g, device)
    trainer = hr.Trainer(model, ours, schedule=hr.CosineSchedule(UPDATES), accumulate=3)
    first = torch.tensor(model.parameters()["table.weight"].numpy()).double()
    table = torch.nn.Embedding.from_pretrained(first, freeze=False, sparse=True)
    optimizer = getattr(torch.optim, kind)(table.parameters(), ours.lr)
    scheduler = lr_scheduler.CosineAnnealingLR(optimizer, UPDATES)
    for batches in np.random.default_rng(0).integers(40, size=(UPDATES, 3, 7)):
        optimizer.zero_grad()
        for tokens in batches:
            trainer.step({"tokens": tokens})
            (table(torch.tensor(tokens)).tanh().sum() / 3).backward()
        with torch.sparse.check_sparse_tensor_invariants():
            optimizer.step()
        scheduler.step()
    assert_same_weights(model, torch.nn.ModuleDict({"table": table}))
