"""language_model.py's network in PyTorch, for perplexity_curves.py to compare with."""

from collections.abc import Mapping

import numpy as np
import torch
from language_model import LAYERS
from torch import nn

import headrace as hr


class TorchLearner(nn.Module):
    def __init__(self, weights: Mapping[str, hr.Tensor], cell: str, lr: float, clip: float) -> None:
        super().__init__()
        words, width = weights["embedding.weight"].shape
        self.embedding = nn.Embedding(words, width)
        self.rnn = (nn.LSTM if cell == "lstm" else nn.GRU)(width, width, LAYERS, batch_first=True)
        self.bias = nn.Parameter(torch.empty(words))
        self.load_state_dict({name: torch.from_dlpack(value) for name, value in weights.items()})
        self.optimizer = torch.optim.Adam(self.parameters(), lr)
        self.clip = clip

    def forward(self, batch: Mapping[str, np.ndarray]) -> torch.Tensor:
        """No step depends on later ones, so it is enough to keep the padding out of the loss."""
        previous, target, lengths = (
            torch.from_numpy(batch[name]) for name in ("previous", "next", "next_lengths")
        )
        valid = torch.arange(target.shape[1]) < lengths[:, None]
        y, _ = self.rnn(self.embedding(previous))
        logits = nn.functional.linear(y[valid], self.embedding.weight, self.bias)
        return nn.functional.cross_entropy(logits, target[valid])

    def step(self, batch: Mapping[str, np.ndarray]) -> None:
        self.optimizer.zero_grad()
        self(batch).backward()
        nn.utils.clip_grad_norm_(self.parameters(), self.clip)
        self.optimizer.step()

    @torch.no_grad()
    def loss(self, batch: Mapping[str, np.ndarray]) -> float:
        return self(batch).item()
