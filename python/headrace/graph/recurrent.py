"""Recurrent layers and single cells. Parameters are named and laid out as in PyTorch."""

from __future__ import annotations

from collections.abc import Sequence

from .. import _arguments as arguments
from ..errors import InvalidArgumentError
from .builder import Builder
from .value import Operand, Value


def _h_and_c(op: str, state: Sequence[Operand | None] | None) -> Sequence[Operand | None]:
    if state is None:
        return None, None
    if not isinstance(state, tuple | list):
        raise arguments.wrong_type(f"{op}'s state", "a pair (h, c)", state)
    if len(state) != 2:
        raise InvalidArgumentError(f"{op}'s state must be a pair (h, c), not {len(state)} values")
    return state


def _h_alone(op: str, state: Operand | None) -> Operand | None:
    if isinstance(state, tuple | list) and any(isinstance(part, Value) for part in state):
        raise arguments.wrong_type(f"{op}'s state", "h alone", state)
    return state


class Recurrent(Builder):
    __slots__ = ()

    def lstm(
        self,
        x: Operand,
        hidden_size: int,
        num_layers: int = 1,
        bidirectional: bool = False,
        dropout: float = 0.0,
        lengths: Operand | None = None,
        state: Sequence[Operand | None] | None = None,
        batch_first: bool = True,
        algorithm: str = "auto",
        *,
        bias: bool = True,
        name: str | None = None,
        reuse: bool = False,
    ) -> tuple[Value, tuple[Value, Value]]:
        """Long short-term memory over whole sequences. Gives `y, (h, c)`.

        `x` is (batch, steps, features) and `y` (batch, steps, directions * hidden_size); without
        `batch_first`, steps come first in both. The initial `state`, a pair (h, c) that defaults to
        zeros, and the final one are (num_layers * directions, batch, hidden_size).

        `lengths`, of shape (batch,), may be unsorted and may hold zeros. The final state is taken
        at each row's length, and `y` is zero past it. In training, `dropout` acts between layers.
        `algorithm` is "auto", "fused", or "unfused", which composes ordinary ops step by step.

        It creates `<name>.weight_ih_l0`, `<name>.weight_hh_l0`, `<name>.bias_ih_l0` and
        `<name>.bias_hh_l0`, then the same ending in `_reverse`, and so on for each layer. A name
        may be repeated only with `reuse=True`, which shares the earlier layer's parameters.
        """
        y, h, c = self._apply_many(
            3,
            "lstm",
            [x, lengths, *_h_and_c("lstm", state)],
            name,
            reuse,
            hidden_size=hidden_size,
            num_layers=num_layers,
            bias=bias,
            bidirectional=bidirectional,
            dropout=dropout,
            batch_first=batch_first,
            algorithm=algorithm,
        )
        return y, (h, c)

    def gru(
        self,
        x: Operand,
        hidden_size: int,
        num_layers: int = 1,
        bidirectional: bool = False,
        dropout: float = 0.0,
        lengths: Operand | None = None,
        state: Operand | None = None,
        batch_first: bool = True,
        algorithm: str = "auto",
        *,
        bias: bool = True,
        linear_before_reset: bool = True,
        name: str | None = None,
        reuse: bool = False,
    ) -> tuple[Value, Value]:
        """Gated recurrent units over whole sequences. Gives `y, h`.

        With `linear_before_reset`, the reset gate scales `h @ weight.T + bias`, as in PyTorch and
        cuDNN. Without, it scales `h`, as in ONNX's default. The rest is as in `lstm`.
        """
        y, h = self._apply_many(
            2,
            "gru",
            [x, lengths, _h_alone("gru", state)],
            name,
            reuse,
            hidden_size=hidden_size,
            num_layers=num_layers,
            bias=bias,
            bidirectional=bidirectional,
            dropout=dropout,
            batch_first=batch_first,
            algorithm=algorithm,
            linear_before_reset=linear_before_reset,
        )
        return y, h

    def rnn(
        self,
        x: Operand,
        hidden_size: int,
        num_layers: int = 1,
        bidirectional: bool = False,
        dropout: float = 0.0,
        lengths: Operand | None = None,
        state: Operand | None = None,
        batch_first: bool = True,
        algorithm: str = "auto",
        *,
        bias: bool = True,
        nonlinearity: str = "tanh",
        name: str | None = None,
        reuse: bool = False,
    ) -> tuple[Value, Value]:
        """The plain recurrent layer over whole sequences. Gives `y, h`.

        `nonlinearity` is "tanh" or "relu". The rest is as in `lstm`.
        """
        y, h = self._apply_many(
            2,
            "rnn",
            [x, lengths, _h_alone("rnn", state)],
            name,
            reuse,
            hidden_size=hidden_size,
            num_layers=num_layers,
            bias=bias,
            bidirectional=bidirectional,
            dropout=dropout,
            batch_first=batch_first,
            algorithm=algorithm,
            nonlinearity=nonlinearity,
        )
        return y, h

    def lstm_cell(
        self,
        x: Operand,
        hidden_size: int,
        state: Sequence[Operand | None] | None = None,
        *,
        bias: bool = True,
        name: str | None = None,
        reuse: bool = False,
    ) -> tuple[Value, Value]:
        """One step of an LSTM. Gives `h, c`.

        `x` is (batch, features). `state` is a pair (h, c), each (batch, hidden_size), and defaults
        to zeros. It creates `<name>.weight_ih`, `<name>.weight_hh`, `<name>.bias_ih` and
        `<name>.bias_hh`; later steps share them with `reuse=True`.
        """
        inputs = [x, *_h_and_c("lstm_cell", state)]
        h, c = self._apply_many(
            2, "lstm_cell", inputs, name, reuse, hidden_size=hidden_size, bias=bias
        )
        return h, c

    def gru_cell(
        self,
        x: Operand,
        hidden_size: int,
        state: Operand | None = None,
        *,
        bias: bool = True,
        linear_before_reset: bool = True,
        name: str | None = None,
        reuse: bool = False,
    ) -> Value:
        """One step of a GRU. Gives `h`. The arguments are as in `lstm_cell` and `gru`."""
        return self._apply(
            "gru_cell",
            [x, _h_alone("gru_cell", state)],
            name,
            reuse,
            hidden_size=hidden_size,
            bias=bias,
            linear_before_reset=linear_before_reset,
        )
