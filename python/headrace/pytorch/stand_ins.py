"""Other ways to trace some of PyTorch's own layers, with the same results.

As they are, recurrent layers would fix the length, attention would come in pieces, and packed
sequences and a transformer's masks would make the trace depend on data.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

torch.library.define(
    "headrace::recurrent",
    "(Tensor x, Tensor? lengths, Tensor[] state, Tensor[] weights, str mode, int hidden_size,"
    " int num_layers, bool bidirectional, bool bias, bool batch_first, float dropout, bool train)"
    " -> Tensor[]",
)


def _recurrent_results(x: Tensor, *arguments: Any) -> list[Tensor]:
    _, _, _, mode, hidden_size, num_layers, bidirectional, _, batch_first, _, _ = arguments
    directions = 2 if bidirectional else 1
    state = directions * num_layers, x.shape[0 if batch_first else 1], hidden_size
    y = x.new_empty(*x.shape[:2], directions * hidden_size)
    return [y, *(x.new_empty(state) for _ in range(2 if mode == "LSTM" else 1))]


torch.library.register_fake("headrace::recurrent", _recurrent_results)


@dataclass
class Padded:
    """The `data` of a PackedSequence, which stays padded."""

    x: Tensor
    lengths: Tensor
    batch_first: bool

    @classmethod
    def __torch_function__(
        cls, function: Any, _types: Any, args: Any = (), _kwargs: Any = 0
    ) -> Any:
        if function is torch._pad_packed_sequence:
            padded, _, batch_first, padding_value, total_length = args
            return padded.unpack(batch_first, padding_value, total_length), padded.lengths
        raise TypeError("only recurrent layers and pad_packed_sequence can read a PackedSequence")

    @classmethod
    def pack(cls, x: Tensor, lengths: Tensor, batch_first: bool) -> tuple[Padded, Tensor]:
        """With no `batch_sizes`, a `total_length` that is left out reaches `unpack` as 0."""
        return cls(x, lengths, batch_first), lengths.new_empty(0)

    def unpack(self, batch_first: bool, padding_value: float, total_length: int) -> Tensor:
        x = self.x if self.batch_first else self.x.transpose(0, 1)
        if isinstance(total_length, int) and total_length == 0:
            total_length = self.lengths.max().item()
            torch._check(total_length > 0)
        x = F.pad(x, (0, 0) * (x.ndim - 2) + (0, total_length - x.shape[1]))
        is_padding = torch.arange(total_length) >= self.lengths.unsqueeze(1)
        x = x.masked_fill(is_padding[(...,) + (None,) * (x.ndim - 2)], padding_value)
        return x if batch_first else x.transpose(0, 1)


class _Recurrent(nn.RNNBase):
    def forward(self, input: Any, hx: Any = None) -> Any:
        if self.proj_size > 0:
            return super().forward(input, hx)
        if isinstance(input, PackedSequence):
            padded = input.data
            start = None if hx is None else self.permute_hidden(hx, input.sorted_indices)
            y, state = self._run(padded.x, start, padded.batch_first, padded.lengths)
            packed = input._replace(data=Padded(y, padded.lengths, padded.batch_first))
            return packed, self.permute_hidden(state, input.unsorted_indices)
        if input.ndim != 2:
            return self._run(input, hx, self.batch_first)
        each = torch.utils._pytree.tree_map_only
        x, start = each(Tensor, lambda t: t.unsqueeze(1), (input, hx))
        return each(Tensor, lambda t: t.squeeze(1), self._run(x, start, False))

    def _run(self, x: Tensor, hx: Any, batch_first: bool, lengths: Tensor | None = None) -> Any:
        is_lstm = self.mode == "LSTM"
        start = [] if hx is None else list(hx) if is_lstm else [hx]
        weights = [getattr(self, name) for name in self._flat_weights_names]
        sizes = self.mode, self.hidden_size, self.num_layers, self.bidirectional, self.bias
        y, *state = torch.ops.headrace.recurrent(
            x, lengths, start, weights, *sizes, batch_first, self.dropout, self.training
        )
        return y, tuple(state) if is_lstm else state[0]


def _additive(mask: Tensor) -> Tensor:
    return torch.where(mask, -torch.inf, 0.0) if mask.dtype == torch.bool else mask


class _Attention(nn.MultiheadAttention):
    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> Any:
        if self.bias_k is not None or self.add_zero_attn or query.ndim != 3:
            options = key_padding_mask, need_weights, attn_mask, average_attn_weights, is_causal
            return super().forward(query, key, value, *options)
        to_heads, back = ((0, 2, 1, 3),) * 2 if self.batch_first else ((1, 2, 0, 3), (2, 0, 1, 3))
        q, k, v = (
            x.unflatten(-1, (self.num_heads, self.head_dim)).permute(to_heads)
            for x in self._project(query, key, value)
        )
        causal = is_causal and key_padding_mask is None and not need_weights
        mask = None if attn_mask is None or causal else _additive(attn_mask)
        if mask is not None and mask.ndim == 3:
            mask = mask.unflatten(0, (-1, self.num_heads))
        if key_padding_mask is not None:
            padding = _additive(key_padding_mask)[:, None, None]
            mask = padding if mask is None else mask + padding
        dropout = self.dropout if self.training else 0.0
        y = F.scaled_dot_product_attention(q, k, v, mask, dropout, causal)
        y = F.linear(y.permute(back).flatten(2), self.out_proj.weight, self.out_proj.bias)
        if not need_weights:
            return y, None
        # Most callers discard the weights, and these steps are then dropped.
        scores = q @ k.transpose(2, 3) * self.head_dim**-0.5
        weights = (scores if mask is None else scores + mask).softmax(-1)
        weights = F.dropout(weights, self.dropout, self.training)
        return y, weights.mean(1) if average_attn_weights else weights

    def _project(self, query: Tensor, key: Tensor, value: Tensor) -> Any:
        if self.in_proj_weight is None:
            weights = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        elif query is key is value:
            return F.linear(query, self.in_proj_weight, self.in_proj_bias).chunk(3, -1)
        else:
            weights = self.in_proj_weight.chunk(3)
        biases = [None] * 3 if self.in_proj_bias is None else self.in_proj_bias.chunk(3)
        return map(F.linear, (query, key, value), weights, biases)


# These two read a mask to see if it is causal, unless they are told. The answer is only a hint.


class _Encoder(nn.TransformerEncoder):
    def forward(
        self, src: Tensor, mask: Any = None, src_key_padding_mask: Any = None, is_causal: Any = None
    ) -> Any:
        self.use_nested_tensor = False
        return super().forward(src, mask, src_key_padding_mask, bool(is_causal))


class _Decoder(nn.TransformerDecoder):
    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if len(args) <= 6:
            kwargs["tgt_is_causal"] = bool(kwargs.get("tgt_is_causal"))
        return super().forward(*args, **kwargs)


_STAND_INS = {
    nn.MultiheadAttention: _Attention,
    nn.TransformerEncoder: _Encoder,
    nn.TransformerDecoder: _Decoder,
    **{kind: type(kind.__name__, (_Recurrent, kind), {}) for kind in (nn.LSTM, nn.GRU, nn.RNN)},
}


def substitute_layers(module: nn.Module) -> None:
    """A user's subclass keeps its own methods, and reaches the stand-in through `super()`."""
    for layer in module.modules():
        for kind, stand_in in _STAND_INS.items():
            if type(layer) is kind:
                layer.__class__ = stand_in
            elif isinstance(layer, kind):
                layer.__class__ = type(type(layer).__name__, (type(layer), stand_in), {})
