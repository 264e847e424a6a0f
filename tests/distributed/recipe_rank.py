"""What test_recipe_ranks.py has mpiexec start: recipe_rank.py SCENARIO FOLDER."""

import json
import os
import signal
import sys
from pathlib import Path

import numpy as np

import headrace as hr

EPOCHS, PATIENCE, ACCUMULATE = 12, 3, 3
EPOCH_STEPS = 7
"""Of 49 draws, rank 0 has seven batches and rank 1 has six."""
CHECKPOINT_STEPS = 10
KILLED_AFTER_EPOCHS = 2


def new_trainer(group):
    g = hr.Graph()
    image = g.input("image", ("batch", 1, 4, 4))
    label = g.input("label", ("batch",), "int64")
    image = g.batch_norm(g.random_flip(g.random_crop(image, (4, 4), padding=1)), name="norm")
    hidden = g.dense(g.reshape(image, (-1, 16)), 8, activation="tanh", name="hidden")
    logits = g.dense(hidden, 2, name="head")
    g.output("loss", g.cross_entropy(logits, label, label_smoothing=0.1))
    g.output("accuracy", g.accuracy(logits, label))
    return hr.Trainer(
        hr.Model(g, seed=group.rank),
        hr.AdamW(lr=0.05, weight_decay=0.05),
        group=group,
        schedule=hr.CosineSchedule(EPOCHS * EPOCH_STEPS // ACCUMULATE, warmup_steps=2),
        param_groups=[hr.ParamGroup(["*.bias", "norm.*"], weight_decay=0.0, lr_scale=0.5)],
        accumulate=ACCUMULATE,
        ema_decay=0.5,
    )


def new_feeders(group):
    """Validation has the opposite labels, so it gets worse as the model learns."""
    label = (np.arange(60) % 4 == 0).astype(np.int64)
    image = np.random.default_rng(0).standard_normal((60, 1, 4, 4), np.float32)
    image += (2 * label - 1).reshape(-1, 1, 1, 1)
    training, _ = hr.ArraySource({"image": image, "label": label}).split(0.25)
    _, held_out = hr.ArraySource({"image": image, "label": 1 - label}).split(0.25)
    classes = label[training.indices]
    place = {"rank": group.rank, "world_size": group.world_size, "pad_shards": False}
    balanced = {"weights": 1 / np.bincount(classes)[classes], "num_samples": 49}
    return hr.Feeder(training, 4, **balanced, **place), hr.Feeder(held_out, 4, **place)


def bits(model):
    return {name: value.numpy().tobytes().hex() for name, value in model.parameters().items()}


def train(group, folder, run, killed=False):
    """Goes on from the run's checkpoint if there is one, and writes how this rank ends."""
    trainer, (feeder, held_out) = new_trainer(group), new_feeders(group)
    checkpoint = folder / f"{run}.safetensors"
    if checkpoint.exists():
        trainer.load(checkpoint, feeder)
    first_step = trainer.steps

    def watch(_):
        if killed and group.rank == 1 and len(trainer.history) == KILLED_AFTER_EPOCHS:
            os.kill(os.getpid(), signal.SIGKILL)

    trainer.fit(
        feeder,
        EPOCHS - len(trainer.history),
        watch,
        validation=held_out,
        patience=PATIENCE,
        checkpoint=checkpoint,
        checkpoint_every=EPOCHS,
        checkpoint_every_steps=CHECKPOINT_STEPS,
    )
    outcome = {
        "first_step": first_step,
        "history": trainer.history,
        "best_epoch": trainer.best_epoch,
        "val_loss": trainer.evaluate(held_out)["loss"],
        "weights": bits(trainer.model),
        "average": bits(trainer.ema_model()),
        "last_weights": bits(hr.load(checkpoint)),
    }
    (folder / f"{run}{group.rank}.json").write_text(json.dumps(outcome))


if __name__ == "__main__":
    group, folder = hr.mpi(), Path(sys.argv[2])
    if sys.argv[1] == "begin":
        train(group, folder, "whole")
    train(group, folder, "stopped", killed=sys.argv[1] == "begin")
