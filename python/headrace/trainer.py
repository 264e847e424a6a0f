"""Training and evaluation."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from . import _arguments as arguments
from . import _jobs
from ._calls import Native, check, create, error_for, get
from ._inputs import call_with_inputs
from ._library import NULL, ffi, lib, new_struct
from .batch import Batch
from .errors import InvalidArgumentError
from .feeder import Feeder
from .model import Model
from .optimizers import Optimizer
from .tensor import Tensor

_step = lib.hr_trainer_step  # Looked up once: a step leaves the caches cold.


class Trainer(Native):
    """Minimises one output of a model, and holds the optimizer's state.

    `parameters` names those to train, by default all; the rest are frozen, and their backward pass
    is pruned. `clip_grad_norm` scales the gradients down to at most that joint L2 norm.

    `carry` maps inputs to outputs, as in {"h0": "h"}: each batch's input is then the output of the
    batch before, and zeros at the start of an epoch. No gradient flows back through it.
    """

    __slots__ = ("_loss", "_model")

    def __init__(
        self,
        model: Model,
        optimizer: Optimizer,
        loss: str = "loss",
        parameters: Iterable[str] | None = None,
        clip_grad_norm: float | None = None,
        *,
        carry: Mapping[str, str] | None = None,
    ) -> None:
        self._model = arguments.instance(model, Model, "model")
        self._loss = loss
        if not isinstance(optimizer, Optimizer):
            raise arguments.wrong_type("optimizer", "an SGD, Adam or AdamW object", optimizer)
        output = arguments.text(loss, "loss")
        trained = arguments.Names(parameters, "parameters")
        limit = NULL
        if clip_grad_norm is not None:
            limit = ffi.new("double*", arguments.real(clip_grad_norm, "clip_grad_norm"))
        links = [
            (arguments.text(to, "a carried input"), arguments.text(of, "a carried output"))
            for to, of in ({} if carry is None else arguments.mapping(carry, "carry")).items()
        ]
        carried = ffi.new("hr_carry[]", links)
        options = new_struct(
            "hr_trainer_options",
            loss=output,
            parameters=trained.pointer,
            parameter_count=trained.count,
            clip_grad_norm=limit,
            carry=carried,
            carry_count=len(links),
        )
        self._handle = create(
            "hr_trainer", lib.hr_trainer_create, model._handle, optimizer._describe(), options
        )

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

    def reset_carry(self) -> None:
        """Makes the next step start from a carried state of zeros, as `fit` does at each epoch."""
        check(lib.hr_trainer_reset_carry(self._handle))

    def step(self, batch: Mapping[str, object], outputs: Iterable[str] = ()) -> dict[str, Tensor]:
        """Makes one update, and gives `outputs` from the same forward pass.

        It does not wait for the device. A label out of range skips the update and raises: here on
        the CPU, and by the next host read on a GPU.
        """
        if type(batch) is Batch and not outputs:  # The hot path: nothing to convert either way.
            if status := _step(self._handle, batch._handle, NULL, 0, NULL):
                raise error_for(status)
            return {}
        wanted = arguments.Names(outputs, "outputs")
        declared = self._model._input_names
        return call_with_inputs(_step, self._handle, batch, declared, wanted.pointer, wanted.count)

    def fit(self, feeder: Feeder, epochs: int = 1, progress: bool = False) -> list[float]:
        """Trains natively for that many more epochs, and gives the mean loss of each.

        `progress` shows a bar on stderr. After Ctrl-C or an error, the finished steps are kept.
        """
        source = arguments.instance(feeder, Feeder, "feeder")._handle
        count = arguments.int64(epochs, "epochs")
        shown = count if arguments.flag(progress, "progress") else 0
        titles = (f"epoch {epoch + 1}/{count}" for epoch in range(shown))
        job = create("hr_job", lib.hr_trainer_begin_fit, self._handle, source, count)
        return _jobs.finish(job, feeder, count, titles, self._loss)

    def evaluate(
        self, feeder: Feeder, outputs: Iterable[str] | None = None, progress: bool = False
    ) -> dict[str, float]:
        """Each output's mean over one epoch's samples, in evaluation mode; by default, the loss."""
        source = arguments.instance(feeder, Feeder, "feeder")._handle
        wanted = arguments.Names(self._loss if outputs is None else outputs, "outputs")
        if not wanted.count:
            raise InvalidArgumentError("evaluate needs at least one output")
        titles = ["evaluating"] if arguments.flag(progress, "progress") else []
        begin = lib.hr_trainer_begin_evaluate
        job = create("hr_job", begin, self._handle, source, wanted.pointer, wanted.count)
        means = _jobs.finish(job, feeder, wanted.count, titles, wanted.names[0])
        return dict(zip(wanted.names, means, strict=True))
