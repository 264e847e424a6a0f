"""The plain PyTorch loops for the examples' network, in each form that could be the fastest."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from benchmarks.machine import import_torch

torch = import_torch()
functional = torch.nn.functional
Batch = tuple[torch.Tensor, torch.Tensor]

LEARNING_RATE = 0.1


def indexed(images: torch.Tensor, labels: torch.Tensor, size: int) -> Iterator[Batch]:
    for rows in torch.randperm(len(labels)).split(size):
        yield images.index_select(0, rows), labels.index_select(0, rows)


def permuted(images: torch.Tensor, labels: torch.Tensor, size: int) -> Iterator[Batch]:
    for shuffled_images, shuffled_labels in indexed(images, labels, len(labels)):
        yield from zip(shuffled_images.split(size), shuffled_labels.split(size), strict=True)


BATCHINGS = {"indexed": indexed, "permuted": permuted}
UPDATES = ("per-tensor", "foreach", "fused", "hand-written")


def to_tensors(images: np.ndarray, labels: np.ndarray) -> Batch:
    """Converted once, outside the timing."""
    return torch.tensor(images).flatten(1) / 256, torch.tensor(labels).long()


class Loop:
    """Functional layers, which spare PyTorch the cost of calling modules."""

    def __init__(self, parameters: Mapping[str, np.ndarray], update: str) -> None:
        self.parameters = [torch.tensor(value, requires_grad=True) for value in parameters.values()]
        self._minimise = self._by_hand if update == "hand-written" else self._by_optimizer(update)

    def train(self, batches: Iterable[Batch]) -> None:
        hidden, head = self.parameters[:2], self.parameters[2:]
        for images, labels in batches:
            logits = functional.linear(functional.linear(images, *hidden).relu_(), *head)
            self._minimise(functional.cross_entropy(logits, labels))

    def _by_hand(self, loss: torch.Tensor) -> None:
        gradients = torch.autograd.grad(loss, self.parameters)
        with torch.no_grad():
            torch._foreach_add_(self.parameters, gradients, alpha=-LEARNING_RATE)

    def _by_optimizer(self, update: str) -> Callable[[torch.Tensor], None]:
        optimizer = torch.optim.SGD(
            self.parameters, LEARNING_RATE, foreach=update == "foreach", fused=update == "fused"
        )

        def minimise(loss: torch.Tensor) -> None:
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

        return minimise
