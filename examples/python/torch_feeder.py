"""Headrace's feeder in front of an ordinary PyTorch loop, in place of a DataLoader."""

import argparse

import numpy as np
import torch

import headrace as hr


def main(epochs: int, device: str) -> None:
    # Any arrays or memory maps will do. These are noisy copies of ten random pictures.
    random = np.random.default_rng(0)
    labels = random.integers(10, size=8192)
    pictures = random.integers(64, size=(10, 784), dtype=np.uint8)
    images = pictures[labels] + random.integers(192, size=(len(labels), 784), dtype=np.uint8)

    # The bytes are gathered, moved and scaled to float32 while PyTorch works on the batch before.
    feeder = hr.Feeder(
        hr.ArraySource({"image": images, "label": labels}),
        batch_size=64,
        shuffle=True,
        device=device,
        convert={"image": hr.Conversion("float32", scale=1 / 256, offset=-0.5)},
    )

    torch.manual_seed(0)
    layers = torch.nn.Linear(784, 200), torch.nn.ReLU(), torch.nn.Linear(200, 10)
    network = torch.nn.Sequential(*layers).to(device)
    optimizer = torch.optim.SGD(network.parameters(), lr=0.1)
    for epoch in range(epochs):
        total = torch.zeros((), device=device)
        for batch in feeder:
            # No copy, and no wait on the host: PyTorch's stream waits for the transfer.
            image, label = torch.from_dlpack(batch["image"]), torch.from_dlpack(batch["label"])
            loss = torch.nn.functional.cross_entropy(network(image), label)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.detach()
        print(f"epoch {epoch + 1} loss {total.item() / len(feeder):.4f}")
    print(f"waited {feeder.stats().wait_seconds:.3f} s for batches")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    main(**vars(parser.parse_args()))
