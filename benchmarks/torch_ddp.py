"""The Fashion-MNIST CNN in PyTorch, alone and under DistributedDataParallel over gloo."""

from collections import OrderedDict
from collections.abc import Callable

import numpy as np

import headrace as hr
from benchmarks.machine import import_torch

torch = import_torch()
nn = torch.nn


def twin_of(model: hr.Model) -> nn.Module:
    """In channels-last, which is PyTorch's faster layout on a CPU."""
    layers = OrderedDict()
    for stage, before, after in (1, 1, 32), (2, 32, 64):
        layers[f"conv{stage}"] = nn.Conv2d(before, after, 3, padding=1, bias=False)
        layers[f"pool{stage}"] = nn.MaxPool2d(2)
        layers[f"norm{stage}"] = nn.BatchNorm2d(after)
        layers[f"relu{stage}"] = nn.ReLU(inplace=True)
    layers.update(flatten=nn.Flatten(), dropout=nn.Dropout(0.2), hidden=nn.Linear(64 * 7 * 7, 128))
    layers.update(relu=nn.ReLU(inplace=True), head=nn.Linear(128, 10))
    twin = nn.Sequential(layers)
    twin.load_state_dict({name: torch.from_dlpack(x) for name, x in model.parameters().items()})
    return twin.to(memory_format=torch.channels_last)


def pixels(batch: hr.Batch) -> torch.Tensor:
    return torch.from_dlpack(batch["image"]).unsqueeze(1) / 256


class Theirs:
    def __init__(self, model: hr.Model, lr: float, rank: int, ranks: int, store: str) -> None:
        torch.distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=ranks)
        self.rank, self.barrier = rank, torch.distributed.barrier
        parallel = nn.parallel.DistributedDataParallel(
            twin_of(model), forward_sync_buffers=False, gradient_as_bucket_view=True
        )
        self.modules = {False: twin_of(model), True: parallel}
        self.optimizers = {
            together: torch.optim.Adam(module.parameters(), lr, fused=True)
            for together, module in self.modules.items()
        }

    def step(self, together: bool) -> Callable[[hr.Batch], None]:
        module, optimizer = self.modules[together].train(), self.optimizers[together]

        def step(batch: hr.Batch) -> None:
            labels = torch.from_dlpack(batch["label"]).long()
            optimizer.zero_grad()
            nn.functional.cross_entropy(module(pixels(batch)), labels).backward()
            optimizer.step()

        return step

    def weights(self) -> np.ndarray:
        return self.modules[True].module.head.weight.detach().numpy()

    def first_logits(self, batch: hr.Batch) -> np.ndarray:
        return self.modules[False].eval()(pixels(batch)).detach().numpy()
