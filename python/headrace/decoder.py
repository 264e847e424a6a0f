"""Running a model token by token, with a cache."""

from collections.abc import Iterable, Mapping

from . import _arguments as arguments
from ._calls import Native, check, create, get_int
from ._ctrl_c import cancellable
from ._inputs import call_with_inputs
from ._library import lib, new_struct
from .batch import new_tensors
from .model import Model
from .tensor import Tensor

_run = cancellable(lib.hr_decoder_run)


class Decoder(Native):
    """Runs a model on one piece of a sequence after another, and holds its cache between them.

    `carry` maps inputs to outputs, as in {"past_key": "key"}: each run's input is the output of
    the run before, and is empty or zeros at first. By default, "past_key_values.X" or "pastX" is
    carried from "present.X" or "presentX". A cache that the model extends with
    `concat(past, new)` grows in place.

    `outputs` names what a run returns: by default, all that are not carried.
    """

    __slots__ = ("_model",)

    def __init__(
        self,
        model: Model,
        carry: Mapping[str, str] | None = None,
        outputs: Iterable[str] | None = None,
    ) -> None:
        self._model = arguments.instance(model, Model, "model")
        carried, wanted = arguments.Carry(carry), arguments.Names(outputs, "outputs")
        options = new_struct(
            "hr_decoder_options",
            carry=carried.pointer,
            carry_count=carried.count,
            outputs=wanted.pointer,
            output_count=wanted.count,
        )
        self._handle = create("hr_decoder", lib.hr_decoder_create, model._handle, options)

    @property
    def model(self) -> Model:
        """The model that is run."""
        return self._model

    @property
    def length(self) -> int:
        """The tokens of each row so far, padding included."""
        return get_int(lib.hr_decoder_length, self._handle)

    def run(self, inputs: Mapping[str, object]) -> dict[str, Tensor]:
        """Runs the new tokens, of shape (batch, new). If it fails, the state is as it was.

        If the model takes "attention_mask" and it is left out, it is the last one with ones added,
        and "position_ids" count its ones. A carried input that is given replaces the state, and
        the last mask is forgotten.
        """
        return call_with_inputs(_run, self._handle, inputs, self._model._input_names)

    def state(self) -> dict[str, Tensor]:
        """A copy of what is carried, by input, on the model's device. Empty before a run."""
        return new_tensors(lib.hr_decoder_state, self._handle)

    def reset(self) -> None:
        """Starts new sequences, which may be another number. The plans are kept."""
        check(lib.hr_decoder_reset(self._handle))
