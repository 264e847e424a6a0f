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
    """Runs a model on one piece of a sequence after another, and keeps its cache between runs.

    Args:
        model: The model to run.
        carry: Maps inputs to outputs, as in `{"past_key": "key"}`. Each such input gets that output
            of the previous run, and is empty or zeros in the first run. By default,
            "past_key_values.X" or "pastX" is carried from "present.X" or "presentX". A cache that
            the model extends with `concat(past, new)` grows in place.
        outputs: The outputs that a run returns. The default is all that are not carried.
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
        """The number of tokens in each row so far, padding included."""
        return get_int(lib.hr_decoder_length, self._handle)

    def run(self, inputs: Mapping[str, object]) -> dict[str, Tensor]:
        """Runs the model on new tokens, of shape (batch, new), and returns its outputs.

        If the model takes "attention_mask" and you leave it out, the decoder extends the previous
        mask with ones. It derives "position_ids" by counting the mask's ones. If you pass a carried
        input, it replaces the state, and the previous mask is forgotten. If the run fails, the
        state has not changed.
        """
        return call_with_inputs(_run, self._handle, inputs, self._model._input_names)

    def state(self) -> dict[str, Tensor]:
        """Copies the carried tensors, by input name, on the model's device. Empty before a run."""
        return new_tensors(lib.hr_decoder_state, self._handle)

    def reset(self) -> None:
        """Clears the cache to start new sequences, whose batch size may be different."""
        check(lib.hr_decoder_reset(self._handle))
