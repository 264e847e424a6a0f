"""The Python example's training as a loop of steps: FOLDER BATCH_SIZE EPOCHS DEVICE"""

import json
import sys
import time
from pathlib import Path

from examples.python.fashion_mnist import network, source

import headrace as hr


def prepare(folder: Path, batch_size: int, device: str = "cpu") -> tuple[hr.Trainer, hr.Feeder]:
    feeder = hr.Feeder(source(folder, "train"), batch_size=batch_size, shuffle=True, device=device)
    return hr.Trainer(hr.Model(network(), device), hr.SGD(lr=0.1)), feeder


def main(folder: str, batch_size: str, epochs: str, device: str) -> None:
    trainer, feeder = prepare(Path(folder), int(batch_size), device)

    def seconds_for(epochs: int) -> float:
        start = time.perf_counter()
        for _ in range(epochs):
            for batch in feeder:
                trainer.step(batch)
        hr.synchronize(device)
        return time.perf_counter() - start

    seconds_for(1)
    samples = feeder.stats().rows * int(epochs)
    print(json.dumps({"samples_per_second": samples / seconds_for(int(epochs))}))


if __name__ == "__main__":
    main(*sys.argv[1:])
