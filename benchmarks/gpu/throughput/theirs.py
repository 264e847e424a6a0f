"""A workload in PyTorch, written as for the most speed in each mode.

The rehearsal goes through the same code with `torch.cpu`, whose streams and events do nothing.
"""

import contextlib
import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from benchmarks.gpu.peer import TORCH_DEVICE, precision
from benchmarks.gpu.setting import EMULATED, sized
from benchmarks.gpu.throughput.modes import DEFAULTS, REFERENCE, Theirs
from benchmarks.gpu.throughput.workloads import Workload

Pair = tuple[torch.Tensor, torch.Tensor]

runtime = getattr(torch, TORCH_DEVICE)
EAGER_STEPS = 4  # Before a capture: they tune, compile, and create the optimizer's state.


def host_batches(workload: Workload) -> list[Pair]:
    """The whole data set is pinned beforehand, so PyTorch has no host copy to make in a step."""
    tensors = [torch.from_numpy(array) for array in (workload.x, workload.label)]
    pinned = tensors if EMULATED else [tensor.pin_memory() for tensor in tensors]
    return list(zip(*(tensor.split(workload.batch_size) for tensor in pinned), strict=True))


def captured(step: Callable[[], Pair]) -> Callable[[], Pair]:
    """Records the step on the current stream, without running it."""
    if EMULATED:
        return step
    graph = torch.cuda.CUDAGraph()
    # Headrace's feeders call CUDA from threads of their own.
    with torch.cuda.graph(
        graph, stream=runtime.current_stream(), capture_error_mode="thread_local"
    ):
        outputs = step()

    def replay() -> Pair:
        graph.replay()
        return outputs

    return replay


@dataclass
class Slot:
    """A batch's place on the device. Each has its own graph, which reads it where it lies."""

    x: torch.Tensor
    label: torch.Tensor
    filled: Any = field(default_factory=runtime.Event)
    used: Any = field(default_factory=runtime.Event)
    replay: Callable[[], Pair] | None = None

    def fill(self, x: torch.Tensor, label: torch.Tensor) -> None:
        self.x.copy_(x, non_blocking=True)
        self.label.copy_(label, non_blocking=True)


class TorchTraining:
    def __init__(self, workload: Workload, mode: Theirs, batches: Sequence[Pair]) -> None:
        self._mode, self._batches, self._steps = mode, batches, 0
        self._tuned = mode not in (DEFAULTS, REFERENCE)
        self._module = copy.deepcopy(workload.module).to(TORCH_DEVICE)
        options = dict(vars(workload.optimizer))
        if self._tuned:
            self._module.to(memory_format=torch.channels_last)
            options["fused"] = True
        kind = getattr(torch.optim, type(workload.optimizer).__name__)
        if mode.graphs and kind is not torch.optim.SGD:  # SGD has no count of steps to capture.
            options["capturable"] = not EMULATED
        self._optimizer = kind(self._module.parameters(), **options)
        self._forward = self._logits_and_loss
        if mode.compiled:
            backend = sized("inductor", rehearsal="eager")
            self._forward = torch.compile(self._forward, dynamic=False, backend=backend)
        # A capture cannot use the default stream, and nor should the steps before it.
        self._compute, self._copies = runtime.Stream(), runtime.Stream()
        self._slots = [Slot(*(t.to(TORCH_DEVICE, copy=True) for t in batches[0])) for _ in range(2)]
        runtime.synchronize()

    def first_batch(self) -> tuple[np.ndarray, float]:
        logits, loss = self._train(self._batches[:1])
        return logits.cpu().float().numpy(), loss.item()

    def epoch(self) -> None:
        self._train(self._batches)

    @contextlib.contextmanager
    def _settings(self) -> Iterator[None]:
        with precision(tf32=self._mode.precision in ("tf32", "bfloat16")):
            torch.backends.cudnn.allow_tf32 = self._mode.precision != "float32"
            torch.backends.cudnn.benchmark = self._tuned
            with runtime.stream(self._compute):
                yield

    def _train(self, batches: Sequence[Pair]) -> Pair:
        """Waits for the device only at the end, and gives the last step's outputs."""
        with self._settings():
            for batch in batches:
                slot = self._slots[self._steps % 2]
                if self._mode.copy_stream:
                    slot.used.wait(self._copies)
                    with runtime.stream(self._copies):
                        slot.fill(*batch)
                    slot.filled.record(self._copies)
                    slot.filled.wait(self._compute)
                    outputs = self._step(slot)
                    slot.used.record(self._compute)
                else:
                    slot.fill(*batch)
                    outputs = self._step(slot)
        runtime.synchronize()
        return outputs

    def _step(self, slot: Slot) -> Pair:
        self._steps += 1
        if not slot.replay and self._mode.graphs and self._steps > EAGER_STEPS:
            slot.replay = captured(partial(self._eager_step, slot.x, slot.label))
        return slot.replay() if slot.replay else self._eager_step(slot.x, slot.label)

    def _eager_step(self, x: torch.Tensor, label: torch.Tensor) -> Pair:
        reduced = self._mode.precision == "bfloat16"
        # A capture cannot use the cache of cast weights, and each is used only once anyway.
        autocast = partial(torch.autocast, TORCH_DEVICE, torch.bfloat16, cache_enabled=False)
        with autocast() if reduced else contextlib.nullcontext():
            logits, loss = self._forward(x, label)
        loss.backward()
        self._optimizer.step()
        self._optimizer.zero_grad()  # To None, so the next backward pass adds to nothing.
        return logits.detach(), loss.detach()

    def _logits_and_loss(self, x: torch.Tensor, label: torch.Tensor) -> Pair:
        logits = self._module(x)
        return logits, F.cross_entropy(logits.flatten(0, -2), label.flatten())
