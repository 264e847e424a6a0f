# Generated from the op registry, core/graph/ops, by `make ops`. Do not edit.

from __future__ import annotations

from collections.abc import Sequence

from .. import convert
from ..builder import Builder
from ..convert import Integers, given
from ..value import Operand, Value


class Sequences(Builder):
    __slots__ = ()

    def attention(
        self,
        query: Operand,
        key: Operand,
        value: Operand,
        *,
        lengths: Operand | None = None,
        scale: float | None = None,
        causal: bool = False,
        dropout: float = 0.0,
        name: str | None = None,
        mask: Operand | None = None,
        softcap: float | None = None,
        causal_offset: Integers | None = None,
    ) -> Value:
        """Scaled dot-product attention: `softmax(query @ key.T * scale) @ value`.

        The result is (..., queries, value_features). The leading axes, such as (batch,) or (batch,
        heads), broadcast. With four axes or more, the key and the value may also have fewer heads
        than the query: with a quarter as many, each serves four neighbouring ones. A query that
        sees no step gives zeros.

        Args:
            query: Of shape (..., queries, features).
            key: Of shape (..., steps, features).
            value: Of shape (..., steps, value_features).
            lengths: Of shape (batch,). Keys and values past a length are ignored, even if NaN.
            scale: By default, `1 / sqrt(features)`.
            causal: Whether query i sees only the steps up to i.
            dropout: The probability with which training drops each weight.
            mask: It broadcasts to (..., queries, steps). A bool one is true where a query sees a
                step, and a float32 one is added to the scores.
            softcap: Makes each score `softcap * tanh(score / softcap)`, before the mask.
            causal_offset: An integer, or one for each sequence: the step at which the first query
                stands. With `causal`, query i then sees the steps up to `i + causal_offset`. When
                decoding, it is the number of steps that were in the cache before.
        """
        return self._apply(
            "attention",
            [query, key, value, lengths, mask, convert.integers(causal_offset)],
            name,
            causal=causal,
            dropout=dropout,
            **given(scale=scale, softcap=softcap),
        )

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
        activations: str | None = None,
        clip: float | None = None,
    ) -> tuple[Value, Value]:
        """Gated recurrent units over whole sequences, with shapes and parameters as in `lstm`.
        Gives `y, h`.

        Args:
            x: Of shape (batch, steps, features).
            hidden_size: The width of each direction's state.
            num_layers: How many layers are stacked.
            bidirectional: Adds a direction that starts at each sequence's last step.
            dropout: The rate of dropout between layers, in training.
            lengths: Of shape (batch,). They may be unsorted, and may be zero.
            state: The initial state, shaped like the final one. By default, zeros.
            batch_first: If false, steps come before the batch in `x` and `y`.
            algorithm: "unfused" composes ordinary ops step by step. One of "auto", "fused" or
                "unfused".
            linear_before_reset: Whether the reset gate scales `h @ weight.T + bias`, as in PyTorch
                and cuDNN, or `h`, as in ONNX's default.
            name: Prefixes the parameters.
            reuse: Shares the parameters of the earlier layer of this name, instead of refusing.
            activations: Other functions for the gates and the candidate, with commas between them.
                See docs/guides/sequences.md#other-activations-clipping-and-peepholes.
            clip: Limits each gate's sum, and the candidate's, to this magnitude.
        """
        h0 = convert.alone(state, "h", "gru's state")
        y, h = self._apply_many(
            2,
            "gru",
            [x, lengths, h0],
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
            **given(activations=activations, clip=clip),
        )
        return y, h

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
        """One step of a GRU, with shapes and parameters as in `lstm_cell`.

        Args:
            x: Of shape (batch, features).
            state: The initial state, shaped like the final one. By default, zeros.
            linear_before_reset: Whether the reset gate scales `h @ weight.T + bias`, as in PyTorch
                and cuDNN, or `h`, as in ONNX's default.
            name: Prefixes the parameters.
            reuse: Shares the parameters of the earlier layer of this name, instead of refusing.
        """
        h0 = convert.alone(state, "h", "gru_cell's state")
        return self._apply(
            "gru_cell",
            [x, h0],
            name,
            reuse,
            hidden_size=hidden_size,
            bias=bias,
            linear_before_reset=linear_before_reset,
        )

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
        activations: str | None = None,
        clip: float | None = None,
        input_forget: bool = False,
        peepholes: bool = False,
    ) -> tuple[Value, tuple[Value, Value]]:
        """Long short-term memory over whole sequences. Gives `y, (h, c)`.

        `y` is (batch, steps, directions * hidden_size), and zero past each length. The final state
        is taken at each row's length, and each of its parts is (num_layers * directions, batch,
        hidden_size).

        Its parameters are PyTorch's: `<name>.weight_ih_l0`, `<name>.weight_hh_l0`,
        `<name>.bias_ih_l0` and `<name>.bias_hh_l0`, then the same ending in `_reverse`, and so on
        for each layer. See docs/guides/sequences.md.

        Args:
            x: Of shape (batch, steps, features).
            hidden_size: The width of each direction's state.
            num_layers: How many layers are stacked.
            bidirectional: Adds a direction that starts at each sequence's last step.
            dropout: The rate of dropout between layers, in training.
            lengths: Of shape (batch,). They may be unsorted, and may be zero.
            state: The initial state, shaped like the final one. By default, zeros.
            batch_first: If false, steps come before the batch in `x` and `y`.
            algorithm: "unfused" composes ordinary ops step by step. One of "auto", "fused" or
                "unfused".
            name: Prefixes the parameters.
            reuse: Shares the parameters of the earlier layer of this name, instead of refusing.
            activations: Other functions for the gates and the candidate, with commas between them.
                See docs/guides/sequences.md#other-activations-clipping-and-peepholes.
            clip: Limits each gate's sum, and the candidate's, to this magnitude.
            input_forget: Makes the forget gate one minus the input gate.
            peepholes: Lets the gates see `c`, through `<name>.peephole_l0` and so on.
        """
        h0, c0 = convert.parts(state, ("h", "c"), "lstm's state")
        y, h, c = self._apply_many(
            3,
            "lstm",
            [x, lengths, h0, c0],
            name,
            reuse,
            hidden_size=hidden_size,
            num_layers=num_layers,
            bias=bias,
            bidirectional=bidirectional,
            dropout=dropout,
            batch_first=batch_first,
            algorithm=algorithm,
            input_forget=input_forget,
            peepholes=peepholes,
            **given(activations=activations, clip=clip),
        )
        return y, (h, c)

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
        """One step of an LSTM. Each part of the state is (batch, hidden_size). Gives `h, c`.

        It creates `<name>.weight_ih`, `<name>.weight_hh`, `<name>.bias_ih` and `<name>.bias_hh`.
        Later steps share them with `reuse`.

        Args:
            x: Of shape (batch, features).
            state: The initial state, shaped like the final one. By default, zeros.
            name: Prefixes the parameters.
            reuse: Shares the parameters of the earlier layer of this name, instead of refusing.
        """
        h0, c0 = convert.parts(state, ("h", "c"), "lstm_cell's state")
        h, c = self._apply_many(
            2, "lstm_cell", [x, h0, c0], name, reuse, hidden_size=hidden_size, bias=bias
        )
        return h, c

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
        activations: str | None = None,
        clip: float | None = None,
    ) -> tuple[Value, Value]:
        """The plain recurrent layer, with shapes and parameters as in `lstm`. Gives `y, h`.

        Args:
            x: Of shape (batch, steps, features).
            hidden_size: The width of each direction's state.
            num_layers: How many layers are stacked.
            bidirectional: Adds a direction that starts at each sequence's last step.
            dropout: The rate of dropout between layers, in training.
            lengths: Of shape (batch,). They may be unsorted, and may be zero.
            state: The initial state, shaped like the final one. By default, zeros.
            batch_first: If false, steps come before the batch in `x` and `y`.
            algorithm: "unfused" composes ordinary ops step by step. One of "auto", "fused" or
                "unfused".
            nonlinearity: One of "tanh" or "relu".
            name: Prefixes the parameters.
            reuse: Shares the parameters of the earlier layer of this name, instead of refusing.
            activations: Other functions for the gates and the candidate, with commas between them.
                See docs/guides/sequences.md#other-activations-clipping-and-peepholes.
            clip: Limits each gate's sum, and the candidate's, to this magnitude.
        """
        h0 = convert.alone(state, "h", "rnn's state")
        y, h = self._apply_many(
            2,
            "rnn",
            [x, lengths, h0],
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
            **given(activations=activations, clip=clip),
        )
        return y, h

    def rotary_embedding(
        self,
        x: Operand,
        cos: Operand,
        sin: Operand,
        *,
        interleaved: bool = False,
        name: str | None = None,
    ) -> Value:
        """Rotates pairs of features, each by its own angle: `(a, b)` becomes `(a * cos - b *
        sin, a * sin + b * cos)`.

        With n angles, feature i is paired with feature i + n, and the features from 2n on are left
        as they are.

        Args:
            x: Of shape (..., features), such as an attention's queries.
            cos: Of shape (..., n), whose leading axes broadcast to `x`'s.
            sin: Of the same shape as `cos`.
            interleaved: Pairs feature 2i with feature 2i + 1 instead.
        """
        return self._apply("rotary_embedding", [x, cos, sin], name, interleaved=interleaved)
