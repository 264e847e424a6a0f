"""Training and evaluation."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType

from . import _arguments as arguments
from . import _jobs
from ._arguments import PathLike
from ._calls import Native, check, create, error_for, get, get_int, get_name_lists, get_str
from ._ctrl_c import cancellable
from ._inputs import call_with_inputs
from ._library import NULL, CData, ffi, lib, new_struct
from .batch import Batch, map_handle, new_tensors
from .errors import InvalidArgumentError
from .feeder import Feeder
from .group import Group, Transport
from .model import Model
from .optimizers import Optimizer, ParamGroup, ParamGroups, optional_real
from .progress import TrainingProgress
from .schedules import Schedule
from .tensor import Tensor

_step = cancellable(lib.hr_trainer_step)  # Looked up once: a step leaves the caches cold.


class Trainer(Native):
    """Trains a model to minimise one of its outputs, and holds the optimizer's state.

    Args:
        model: The model, whose parameters the trainer changes.
        optimizer: The optimizer and its settings, such as `Adam(lr=0.01)`.
        loss: The name of the output to minimise.
        parameters: The names of the parameters to train. The default is all that are not frozen. No
            gradients are computed for the others.
        clip_grad_norm: Scales the gradients down so that their joint L2 norm is at most this.
        group: The ranks that train together. All start from rank 0's parameters, and each step uses
            the mean gradient of all their samples. Every rank must then make the same calls, in the
            same order.
        carry: Maps inputs to outputs, as in `{"h0": "h"}`. Each such input gets that output of the
            previous batch, and zeros at the start of an epoch. No gradient flows back through it.
        on_non_finite: What to do when a step's loss or gradients have a NaN or an infinity. "raise"
            skips the update and raises `NonFiniteError`, "skip" skips and counts it, and "allow"
            lets the values reach the weights.
        schedule: Changes the learning rate from update to update.
        param_groups: Other settings for some parameters. A parameter takes those of the first group
            that matches it.
        accumulate: The number of steps for each update, which uses the mean of their gradients.
        ema_decay: Keeps an exponential moving average of the weights with this decay, for
            `ema_model`. The average starts from the present weights and moves after each update.
    """

    __slots__ = ("_group", "_loss", "_model", "_recipe", "_transport")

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
        schedule: Schedule | None = None,
        param_groups: Iterable[ParamGroup] | None = None,
        accumulate: int = 1,
        ema_decay: float | None = None,
    ) -> None:
        self._model = arguments.instance(model, Model, "model")
        self._loss = loss
        if not isinstance(optimizer, Optimizer):
            raise arguments.wrong_type(
                "optimizer", "an SGD, Adam, AdamW, RMSprop or Adagrad object", optimizer
            )
        if group is not None:
            arguments.instance(group, Group, "group")
        self._group = group
        self._transport = Transport() if group is None else group._transport
        output = arguments.text(loss, "loss")
        trained = arguments.Names(parameters, "parameters")
        limit = optional_real(clip_grad_norm, "clip_grad_norm")
        decay = optional_real(ema_decay, "ema_decay")
        rates, _milestones = NULL, NULL
        if schedule is not None:
            rates, _milestones = arguments.instance(schedule, Schedule, "schedule")._describe()
        groups = ParamGroups(() if param_groups is None else param_groups)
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
            schedule=rates,
            param_groups=groups.pointer,
            param_group_count=groups.count,
            accumulate=_jobs.positive(accumulate, "accumulate"),
            ema_decay=decay,
        )
        with self._transport:
            self._handle = create(
                "hr_trainer", lib.hr_trainer_create, model._handle, optimizer._describe(), options
            )
        self.on_non_finite = on_non_finite
        chosen = {
            "clip_grad_norm": clip_grad_norm,
            "schedule": schedule,
            "param_groups": groups.groups or None,
            "accumulate": None if accumulate == 1 else accumulate,
            "ema_decay": ema_decay,
        }
        named = (f"{name}={value!r}" for name, value in chosen.items() if value is not None)
        self._recipe = ", ".join([repr(optimizer), f"{loss=}", *named])

    def __repr__(self) -> str:
        return f"Trainer({self._recipe}, steps={self.steps}, device={self._model.device!r})"

    @property
    def model(self) -> Model:
        """The model that is trained."""
        return self._model

    @property
    def lr(self) -> float:
        """The learning rate of the next update. Setting it scales the rest of a schedule.

        Under a schedule that counts updates, reading or setting it waits for the device.
        """
        return float(get("double", lib.hr_trainer_get_lr, self._handle))

    @lr.setter
    def lr(self, lr: float) -> None:
        check(lib.hr_trainer_set_lr(self._handle, arguments.real(lr, "lr")))

    @property
    def steps(self) -> int:
        """The number of steps taken so far, including those before a loaded checkpoint."""
        return get_int(lib.hr_trainer_get_steps, self._handle)

    @property
    def skipped_steps(self) -> int:
        """How many of `steps` were skipped. Reading it waits for the device."""
        return get_int(lib.hr_trainer_get_skipped_steps, self._handle)

    @property
    def on_non_finite(self) -> str:
        """What a step with a NaN or an infinity does: "raise", "skip" or "allow". It can be set."""
        return get_str(lib.hr_trainer_get_on_non_finite, self._handle)

    @on_non_finite.setter
    def on_non_finite(self, policy: str) -> None:
        name = arguments.text(policy, "on_non_finite")
        check(lib.hr_trainer_set_on_non_finite(self._handle, name))

    @property
    def history(self) -> list[dict[str, float]]:
        """A record for each epoch of all fits, including those before a loaded checkpoint.

        A record has "steps" and "lr" at the end of the epoch, and the mean of the loss and of each
        metric by name. The validation means have `val_` before their names. A value that was
        recorded only in other epochs is NaN.
        """
        columns = new_tensors(lib.hr_trainer_get_history, self._handle)
        rows = zip(*(column.numpy().tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    @property
    def best_epoch(self) -> int | None:
        """The index in `history` of the best epoch of the latest fit with validation."""
        epoch = get_int(lib.hr_trainer_get_best_epoch, self._handle)
        return epoch if epoch >= 0 else None

    @property
    def metadata(self) -> Mapping[str, str]:
        """Up to 1 MiB of your own text, saved in checkpoints. To change it, assign a mapping."""
        keys, values = get_name_lists(lib.hr_trainer_get_metadata, self._handle)
        return MappingProxyType(dict(zip(keys, values, strict=True)))

    @metadata.setter
    def metadata(self, metadata: Mapping[str, str]) -> None:
        entries = arguments.mapping(metadata, "metadata").items()
        keys = [arguments.text(key, "a key of the metadata") for key, _ in entries]
        values = [arguments.text(value, f"metadata[{key!r}]") for key, value in entries]
        lists = ffi.new("char*[]", keys), ffi.new("char*[]", values)
        check(lib.hr_trainer_set_metadata(self._handle, *lists, len(keys)))

    def ema_model(self) -> Model:
        """Returns a new model with the present moving average of the weights and statistics."""
        handle = create("hr_model", lib.hr_trainer_ema_model, self._handle)
        return object.__new__(Model)._adopt(handle)

    def report_metric(self, value: float, mode: str = "min") -> None:
        """Reports a metric to a `PlateauSchedule`. `mode` is "min", or "max" if more is better."""
        passed = arguments.real(value, "value"), arguments.text(mode, "mode")
        check(lib.hr_trainer_report_metric(self._handle, *passed))

    def reset_carry(self) -> None:
        """Makes the next step start from a carried state of zeros, as `fit` does at each epoch."""
        check(lib.hr_trainer_reset_carry(self._handle))

    def step(self, batch: Mapping[str, object], outputs: Iterable[str] = ()) -> dict[str, Tensor]:
        """Takes one training step on a batch, and returns `outputs` from its forward pass.

        Without a group, the call does not wait for the device. If a label is out of range, or the
        loss or a gradient is not finite, the update is skipped and an error is raised. On the CPU
        or in a group, this call raises it. On a GPU, the next read of a result on the host does at
        the latest.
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

    def apply_gradients(self, gradients: Mapping[str, object]) -> None:
        """Takes a step with gradients of your own, by parameter name, as from `Model.gradients`.

        They are checked, accumulated and clipped as in `step`, and in a group averaged over the
        ranks. Gradients of frozen parameters are ignored. The call waits for the device.
        """
        given = map_handle(gradients, "gradients")
        with self._transport:
            check(lib.hr_trainer_apply_gradients(self._handle, given))

    def fit(
        self,
        feeder: Feeder,
        epochs: int = 1,
        progress: bool | Callable[[TrainingProgress], object] = False,
        *,
        log_dir: PathLike | None = None,
        metrics: Iterable[str] | None = None,
        log_every: int = 100,
        validation: Feeder | None = None,
        monitor: str | None = None,
        mode: str | None = None,
        patience: int | None = None,
        min_delta: float = 0.0,
        keep_best: bool | None = None,
        checkpoint: PathLike | None = None,
        checkpoint_every: int = 1,
        checkpoint_every_steps: int | None = None,
    ) -> list[float]:
        """Trains for up to `epochs` more epochs, and returns the mean loss of each.

        If Ctrl-C, an error or the `progress` function stops the fit, the finished steps are kept.

        Args:
            feeder: The training data.
            epochs: The number of epochs, unless `patience` stops the fit earlier.
            progress: True shows a bar on stderr. A function gets a `TrainingProgress` about every
                100 ms and after each epoch, and may raise an exception to cancel.
            log_dir: A folder for TensorBoard, which gets the loss, the `metrics`, the learning rate
                and the speed.
            metrics: The outputs whose means go into `history` and the log. The default is every
                float32 scalar output that needs no other inputs than the loss does.
            log_every: The number of steps between records in the log. Each epoch also ends with
                one.
            validation: Data to evaluate after each epoch.
            monitor: The output whose validation mean decides the best epoch, by default the loss.
            mode: Whether the best value is the "min" or the "max". The default is "max" for an
                accuracy, and otherwise "min".
            patience: Stops the fit this many epochs after the best one.
            min_delta: An epoch must beat the best by more than this to become the best.
            keep_best: Whether to end with the best epoch's weights. By default it does with
                `patience`.
            checkpoint: A path to `save` checkpoints to, with the feeder's position.
            checkpoint_every: The number of epochs between checkpoints. The last epoch also saves
                one.
            checkpoint_every_steps: Also saves a checkpoint whenever `steps` is a multiple of this.
        """
        feeders = [arguments.instance(feeder, Feeder, "feeder")]
        if validation is not None:
            feeders.append(arguments.instance(validation, Feeder, "validation"))
        elif log_dir is None and metrics is not None:
            raise InvalidArgumentError("metrics need a log_dir or validation to be recorded with")
        count = arguments.int64(epochs, "epochs")
        bars, report = _jobs.read_progress(progress)
        shown = count if bars and (self._group is None or self._group.rank == 0) else 0
        titles = (f"epoch {epoch + 1}/{count}" for epoch in range(shown))
        recorded = arguments.Names(metrics, "metrics")
        pointers = {
            "validation": NULL if validation is None else validation._handle,
            "monitor": arguments.optional_text(monitor, "monitor"),
            "mode": arguments.optional_text(mode, "mode"),
            "checkpoint": NULL if checkpoint is None else arguments.path(checkpoint, "checkpoint"),
        }
        if keep_best is not None:
            pointers["keep_best"] = ffi.new("int32_t*", arguments.flag(keep_best, "keep_best"))
        counts = {
            "patience": patience,
            "checkpoint_every": checkpoint_every,
            "checkpoint_every_steps": checkpoint_every_steps,
        }
        options = new_struct(
            "hr_fit_options",
            metrics=recorded.pointer,
            metric_count=recorded.count,
            min_delta=arguments.real(min_delta, "min_delta"),
            **pointers,
            **{name: _jobs.positive(n, name) for name, n in counts.items() if n is not None},
        )

        def summarize() -> str:
            name = f"val_{monitor or self._loss}"
            return "" if validation is None else f", {name}={self.history[-1][name]:.4f}"

        with self._transport:
            begin = lib.hr_trainer_begin_fit_with_options
            job = create("hr_job", begin, self._handle, feeder._handle, count, options)
            if log_dir is not None:
                _jobs.set_log(job, log_dir, None if metrics is None else recorded.names, log_every)
            return _jobs.finish(job, feeders, titles, self._loss, report, summarize)

    def evaluate(
        self,
        feeder: Feeder,
        outputs: Iterable[str] | None = None,
        progress: bool | Callable[[TrainingProgress], object] = False,
        *,
        log_dir: PathLike | None = None,
    ) -> dict[str, float]:
        """Returns the mean of each output over one epoch's samples; by default, of the loss.

        The model runs in evaluation mode, and the feeder keeps its position. In a group, the
        samples are those of all ranks. With `log_dir`, TensorBoard gets the means. `progress` is as
        in `fit`.
        """

        def begin(*passed: object) -> CData:
            job = create("hr_job", lib.hr_trainer_begin_evaluate, self._handle, *passed)
            if log_dir is not None:
                _jobs.set_log(job, log_dir)
            return job

        wanted = self._loss if outputs is None else outputs
        return _jobs.evaluate(begin, feeder, wanted, progress, self._group)

    def save(self, path: PathLike, feeder: Feeder | None = None) -> None:
        """Writes a checkpoint, from which `load` can resume. The file is replaced atomically.

        It holds the model, the trainer's state with its `history` and `metadata`, and the position
        of `feeder`. In a group every rank calls this, and rank 0 writes. Without a group, another
        thread may call it during `fit`.
        """
        with self._transport:
            check(
                cancellable(lib.hr_trainer_save)(
                    self._handle, arguments.path(path), _handle_of(feeder)
                )
            )

    def load(self, path: PathLike, feeder: Feeder | None = None) -> None:
        """Resumes from a checkpoint, and restores the position of `feeder`.

        A checkpoint from a different model, training set-up or feeder raises an error and changes
        nothing. In a group every rank calls this, and rank 0 reads.
        """
        with self._transport:
            check(
                cancellable(lib.hr_trainer_load)(
                    self._handle, arguments.path(path), _handle_of(feeder)
                )
            )


def _handle_of(feeder: Feeder | None) -> CData:
    return NULL if feeder is None else arguments.instance(feeder, Feeder, "feeder")._handle
