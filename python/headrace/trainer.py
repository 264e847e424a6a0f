"""Training and evaluation."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from . import _arguments as arguments
from . import _jobs
from ._arguments import PathLike
from ._calls import Native, check, create, error_for, get, get_int, get_str
from ._inputs import call_with_inputs
from ._library import NULL, CData, ffi, lib, new_struct
from .batch import Batch
from .errors import InvalidArgumentError
from .feeder import Feeder
from .group import Group, Transport
from .model import Model
from .optimizers import Optimizer
from .progress import TrainingProgress
from .tensor import Tensor

_step = lib.hr_trainer_step  # Looked up once: a step leaves the caches cold.


class Trainer(Native):
    """Minimises one output of a model, and holds the optimizer's state.

    `parameters` names those to train, by default all; the rest are frozen, and their backward pass
    is pruned. `clip_grad_norm` scales the gradients down to at most that joint L2 norm.

    `carry` maps inputs to outputs, as in {"h0": "h"}: each batch's input is then the output of the
    batch before, and zeros at the start of an epoch. No gradient flows back through it.

    `on_non_finite` says what becomes of a step whose loss or gradients have a NaN or an infinity:
    "raise" skips its update and raises `NonFiniteError`, "skip" only skips and counts it, and
    "allow" lets the values reach the weights.

    With a `group`, all ranks start from rank 0's parameters, and each step follows the mean
    gradient of all their samples. Every rank then makes the same calls, in the same order.
    """

    __slots__ = ("_leads", "_loss", "_model", "_transport")

    def __init__(
        self,
        model: Model,
        optimizer: Optimizer,
        loss: str = "loss",
        parameters: Iterable[str] | None = None,
        clip_grad_norm: float | None = None,
        group: Group | None = None,
        *,
        carry: Mapping[str, str] | None = None,
        on_non_finite: str = "raise",
    ) -> None:
        self._model = arguments.instance(model, Model, "model")
        self._loss = loss
        if not isinstance(optimizer, Optimizer):
            raise arguments.wrong_type("optimizer", "an SGD, Adam or AdamW object", optimizer)
        if group is not None:
            arguments.instance(group, Group, "group")
        self._leads = group is None or group.rank == 0
        self._transport = Transport() if group is None else group._transport
        output = arguments.text(loss, "loss")
        trained = arguments.Names(parameters, "parameters")
        limit = NULL
        if clip_grad_norm is not None:
            limit = ffi.new("double*", arguments.real(clip_grad_norm, "clip_grad_norm"))
        carried = arguments.Carry(carry)
        options = new_struct(
            "hr_trainer_options",
            loss=output,
            parameters=trained.pointer,
            parameter_count=trained.count,
            clip_grad_norm=limit,
            carry=carried.pointer,
            carry_count=carried.count,
            group=NULL if group is None else group._handle,
        )
        with self._transport:
            self._handle = create(
                "hr_trainer", lib.hr_trainer_create, model._handle, optimizer._describe(), options
            )
        self.on_non_finite = on_non_finite

    @property
    def model(self) -> Model:
        """The model that is trained."""
        return self._model

    @property
    def lr(self) -> float:
        """The learning rate. Set it to follow a schedule."""
        return float(get("double", lib.hr_trainer_get_lr, self._handle))

    @lr.setter
    def lr(self, lr: float) -> None:
        check(lib.hr_trainer_set_lr(self._handle, arguments.real(lr, "lr")))

    @property
    def steps(self) -> int:
        """The steps taken so far, those before a loaded checkpoint included."""
        return get_int(lib.hr_trainer_get_steps, self._handle)

    @property
    def skipped_steps(self) -> int:
        """How many of `steps` have made no update. Reading it waits for the device."""
        return get_int(lib.hr_trainer_get_skipped_steps, self._handle)

    @property
    def on_non_finite(self) -> str:
        """What becomes of a step with a NaN or an infinity: "raise", "skip" or "allow"."""
        return get_str(lib.hr_trainer_get_on_non_finite, self._handle)

    @on_non_finite.setter
    def on_non_finite(self, policy: str) -> None:
        name = arguments.text(policy, "on_non_finite")
        check(lib.hr_trainer_set_on_non_finite(self._handle, name))

    def reset_carry(self) -> None:
        """Makes the next step start from a carried state of zeros, as `fit` does at each epoch."""
        check(lib.hr_trainer_reset_carry(self._handle))

    def step(self, batch: Mapping[str, object], outputs: Iterable[str] = ()) -> dict[str, Tensor]:
        """Makes one update, and gives `outputs` from the same forward pass.

        Without a group, it does not wait for the device. A label out of range, or a loss or
        gradient that is not finite, skips the update and raises: here on the CPU or in a group, and
        else by the next host read.
        """
        if type(batch) is Batch and not outputs:  # The hot path: nothing to convert either way.
            if status := _step(self._handle, batch._handle, NULL, 0, NULL):
                with self._transport:
                    raise error_for(status)
            return {}
        wanted = arguments.Names(outputs, "outputs")
        declared = self._model._input_names
        with self._transport:
            return call_with_inputs(
                _step, self._handle, batch, declared, wanted.pointer, wanted.count
            )

    def fit(
        self,
        feeder: Feeder,
        epochs: int = 1,
        progress: bool | Callable[[TrainingProgress], object] = False,
        *,
        log_dir: PathLike | None = None,
        metrics: Iterable[str] | None = None,
        log_every: int = 100,
    ) -> list[float]:
        """Trains natively for that many more epochs, and gives the mean loss of each.

        `progress=True` shows a bar on stderr. A function in its place is given a `TrainingProgress`
        about every 100 ms and after each epoch, and may raise to cancel. After that, Ctrl-C or an
        error, the finished steps are kept.

        With `log_dir`, TensorBoard gets the loss, the `metrics`, the learning rate and the speed,
        every `log_every` steps and after each epoch. By default the metrics are all float32 scalar
        outputs that need no other inputs than the loss does.
        """
        source = arguments.instance(feeder, Feeder, "feeder")._handle
        count = arguments.int64(epochs, "epochs")
        bars, report = _jobs.read_progress(progress)
        shown = count if bars and self._leads else 0
        titles = (f"epoch {epoch + 1}/{count}" for epoch in range(shown))
        if log_dir is None and metrics is not None:
            raise InvalidArgumentError("metrics are recorded in the log, so they need a log_dir")
        job = create("hr_job", lib.hr_trainer_begin_fit, self._handle, source, count)
        if log_dir is not None:
            _jobs.set_log(job, log_dir, metrics, log_every)
        with self._transport:
            return _jobs.finish(job, feeder, count, titles, self._loss, report)

    def evaluate(
        self,
        feeder: Feeder,
        outputs: Iterable[str] | None = None,
        progress: bool | Callable[[TrainingProgress], object] = False,
        *,
        log_dir: PathLike | None = None,
    ) -> dict[str, float]:
        """Each output's mean over one epoch's samples, in evaluation mode; by default, the loss.

        The feeder keeps its position. In a group, the samples are those of all ranks. With
        `log_dir`, TensorBoard gets the means. `progress` is as in `fit`.
        """
        source = arguments.instance(feeder, Feeder, "feeder")._handle
        wanted = arguments.Names(self._loss if outputs is None else outputs, "outputs")
        if not wanted.count:
            raise InvalidArgumentError("evaluate needs at least one output")
        bars, report = _jobs.read_progress(progress)
        titles = ["evaluating"] if bars and self._leads else []
        begin = lib.hr_trainer_begin_evaluate
        with self._transport:
            job = create("hr_job", begin, self._handle, source, wanted.pointer, wanted.count)
            if log_dir is not None:
                _jobs.set_log(job, log_dir)
            means = _jobs.finish(job, feeder, wanted.count, titles, wanted.names[0], report)
        return dict(zip(wanted.names, means, strict=True))

    def save(self, path: PathLike, feeder: Feeder | None = None) -> None:
        """Writes a checkpoint, atomically: the model, and all that its training needs to go on.

        That is the optimizer's state, the learning rate, the random and the carried state, and the
        position of `feeder`. In a group every rank calls this, and rank 0 writes. Without
        a group, another thread may call it during `fit`.
        """
        with self._transport:
            check(lib.hr_trainer_save(self._handle, arguments.path(path), _handle_of(feeder)))

    def load(self, path: PathLike, feeder: Feeder | None = None) -> None:
        """Resumes from a checkpoint. One of another model, optimizer or feeder changes nothing.

        In a group every rank calls this, and rank 0 reads.
        """
        with self._transport:
            check(lib.hr_trainer_load(self._handle, arguments.path(path), _handle_of(feeder)))


def _handle_of(feeder: Feeder | None) -> CData:
    return NULL if feeder is None else arguments.instance(feeder, Feeder, "feeder")._handle
