"""Trains a CNN for Fashion-MNIST on all the ranks of a job, and resumes it if it is run again.

mpiexec -n 2 python data_parallel.py DATA_FOLDER
tensorboard --logdir run
"""

import argparse
import contextlib
import sys
from pathlib import Path

from fashion_mnist import source

import headrace as hr

FIRST_LR = 2e-3


def network() -> hr.Graph:
    g = hr.Graph()
    image = g.input("image", ("batch", 28, 28), "uint8")
    label = g.input("label", ("batch",), "uint8")
    x = g.cast(g.unsqueeze(image, 1), "float32") * (1 / 256)
    for stage, channels in (1, 32), (2, 64):
        x = g.conv2d(x, channels, 3, padding=1, bias=False, name=f"conv{stage}")
        x = g.relu(g.batch_norm(g.max_pool2d(x, 2), name=f"norm{stage}"))
    hidden = g.dense(g.dropout(g.flatten(x), 0.2), 128, activation="relu", name="hidden")
    logits = g.dense(hidden, 10, name="head")
    g.output("logits", logits)
    g.output("loss", g.cross_entropy(logits, label))
    g.output("accuracy", g.accuracy(logits, label))
    return g


def main(folder: Path, epochs: int, run: Path) -> None:
    group = hr.mpi(timeout=1800)
    shard = {"rank": group.rank, "world_size": group.world_size, "device": group.device}
    train = hr.Feeder(source(folder, "train"), batch_size=64, shuffle=True, **shard)
    test = hr.Feeder(source(folder, "t10k"), batch_size=64, pad_shards=False, **shard)
    trainer = hr.Trainer(hr.Model(network(), group.device), hr.Adam(), group=group)

    checkpoint = run / "checkpoint.safetensors"
    # Only rank 0 looks for the file, and every rank hears if it is missing.
    with contextlib.suppress(hr.FileMissingError):
        trainer.load(checkpoint, feeder=train)

    for epoch in range(train.state_dict()["epoch"], epochs):
        trainer.lr = FIRST_LR * (epochs - epoch) / epochs
        (loss,) = trainer.fit(train, log_dir=run)
        scores = trainer.evaluate(test, ["accuracy"], log_dir=run)
        trainer.save(checkpoint, feeder=train)
        if group.rank == 0:
            print(
                f"epoch {epoch + 1} loss {loss:.4f} accuracy {scores['accuracy']:.4f}", flush=True
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("epochs", type=int, nargs="?", default=5)
    parser.add_argument("run", type=Path, nargs="?", default="run", help="for logs and checkpoints")
    try:
        main(**vars(parser.parse_args()))
    except hr.Error as error:
        sys.exit(str(error))
