"""A workload in Headrace: a feeder and `fit`."""

import numpy as np

import headrace as hr
from benchmarks.gpu.setting import DEVICE, variable
from benchmarks.gpu.throughput.modes import Ours
from benchmarks.gpu.throughput.workloads import Workload


class MissingPrecisionError(Exception):
    """The card has no such arithmetic."""


class HeadraceTraining:
    def __init__(self, workload: Workload, mode: Ours) -> None:
        try:
            model = hr.Model(workload.graph(), DEVICE, precision=mode.precision)
        except hr.DeviceError as error:
            if mode.precision == "float32":
                raise
            raise MissingPrecisionError(error) from error
        data = {"x": workload.x, "label": workload.label}
        self._first = {name: array[: workload.batch_size] for name, array in data.items()}
        self._feeder = hr.Feeder(hr.ArraySource(data), workload.batch_size, device=DEVICE)
        self._trainer = hr.Trainer(model, workload.optimizer)
        self._graphs = "1" if mode.graphs else "0"

    def first_batch(self) -> tuple[np.ndarray, float]:
        outputs = self._trainer.step(self._first, ["logits", "loss"])
        return outputs["logits"].numpy(), float(outputs["loss"].item())

    def epoch(self) -> None:
        with variable("HEADRACE_CUDA_GRAPHS", self._graphs):
            self._trainer.fit(self._feeder)
        hr.synchronize(DEVICE)
