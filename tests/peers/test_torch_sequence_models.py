"""Embedding, layer norm, attention, carried state and whole models against PyTorch."""

import encoder_decoder
import language_model
import numpy as np
import perplexity_curves
import pytest
import torch
from test_torch_layers import LENGTHS, VALID, check_against, normal
from torch import nn
from torch.nn import functional

import headrace as hr


class Tied(nn.Module):
    def __init__(self, **norm_options):
        super().__init__()
        self.emb = nn.Embedding(11, 37)
        self.rnn = nn.GRU(37, 37, batch_first=True)
        self.norm = nn.LayerNorm(37, **norm_options)
        for parameter in self.norm.parameters():
            nn.init.normal_(parameter)

    def forward(self, tokens, target, h):
        y, h = self.rnn(self.emb(tokens), h)
        logits = functional.linear(self.norm(y), self.emb.weight)
        return functional.cross_entropy(logits.transpose(1, 2), target), h


def tied_models(device, **norm_options):
    g = hr.Graph()
    tokens, target = (g.input(name, ("batch", "steps"), "int64") for name in ("tokens", "target"))
    x = g.embedding(tokens, 11, 37, name="emb")
    y, h = g.gru(x, 37, state=g.input("h0", (1, "batch", 37)), name="rnn")
    logits = g.linear(g.layer_norm(y, **norm_options, name="norm"), g.parameter("emb.weight"))
    g.output("h", h)
    g.output("loss", g.cross_entropy(logits, target))
    torch.manual_seed(0)
    ours, theirs = hr.Model(g, device), Tied(**norm_options)
    ours.load_parameters(theirs.state_dict())
    return ours, theirs.double()


def assert_all_close(ours, theirs):
    assert sorted(ours) == sorted(theirs)
    for name, wanted in theirs.items():
        bound = 1e-5 * wanted.abs().max().item()
        np.testing.assert_allclose(ours[name].numpy(), wanted, 0, bound, err_msg=name)


@pytest.mark.parametrize(
    "options", [{}, {"eps": 0.1}, {"bias": False}, {"elementwise_affine": False}], ids=str
)
def test_a_tied_embedding_and_layer_norm(device, options):
    ours, theirs = tied_models(device, **options)
    tokens, target = np.random.default_rng(0).integers(10, size=(2, 5, 7))
    inputs = {"tokens": tokens, "target": target, "h0": np.zeros((1, 5, 37), np.float32)}
    loss, _ = theirs(torch.tensor(tokens), torch.tensor(target), None)
    loss.backward()
    assert ours.run(inputs)["loss"].item() == pytest.approx(loss.item(), 1e-6)
    assert_all_close(ours.gradients(inputs), {k: v.grad for k, v in theirs.named_parameters()})


def test_carried_state_is_truncated_backpropagation(device):
    ours, theirs = tied_models(device)
    text = np.random.default_rng(0).integers(11, size=3 * 10 + 1)
    source = hr.ArraySource({"tokens": text[:-1], "target": text[1:]})
    trainer = hr.Trainer(ours, hr.SGD(lr=0.01), carry={"h0": "h"})
    trainer.fit(hr.Feeder(source, 3, device=device, chunk_length=4), epochs=2)

    optimizer = torch.optim.SGD(theirs.parameters(), lr=0.01)
    lanes = [torch.tensor(part).view(3, 10).split(4, dim=1) for part in (text[:-1], text[1:])]
    for _ in range(2):
        h = None
        for tokens, target in zip(*lanes, strict=True):
            optimizer.zero_grad()
            loss, h = theirs(tokens, target, h)
            loss.backward()
            optimizer.step()
            h = h.detach()
    assert_all_close(ours.parameters(), theirs.state_dict())


def test_the_layers_start_as_pytorchs_do():
    g = hr.Graph()
    x = g.embedding(g.input("tokens", (1,), "int64"), 1000, 50, name="emb")
    g.output("y", g.layer_norm(x, name="norm"))
    ours = hr.Model(g).parameters()
    for name, wanted in nn.LayerNorm(50).state_dict().items():
        np.testing.assert_array_equal(ours[f"norm.{name}"].numpy(), wanted, strict=True)
    torch.manual_seed(0)
    levels = [0.02, 0.2, 0.5, 0.8, 0.98]
    wanted = np.quantile(nn.Embedding(1000, 50).weight.detach().numpy(), levels)
    np.testing.assert_allclose(np.quantile(ours["emb.weight"].numpy(), levels), wanted, atol=0.06)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("scale", [None, 0.2])
@pytest.mark.parametrize("queries", [3, 7])
def test_attention(device, causal, scale, queries):
    check_against(
        device,
        lambda g, *values: g.attention(*values, scale=scale, causal=causal),
        lambda *tensors: functional.scaled_dot_product_attention(
            *tensors, scale=scale, is_causal=causal
        ),
        query=normal(4, 2, queries, 9),
        key=normal(4, 2, 5, 9),
        value=normal(4, 2, 5, 6),
    )


def test_lengths_in_attention_are_a_mask_that_also_stops_nan(device):
    valid = VALID[:, None, :, None]

    def masked(query, key, value):
        key, value = (torch.where(valid, x, 0) for x in (key, value))
        return functional.scaled_dot_product_attention(query, key, value, valid.mT)

    check_against(
        device,
        lambda g, *values: g.attention(*values, lengths=g.constant(LENGTHS)),
        masked,
        query=normal(4, 2, 3, 9),
        key=np.where(valid, normal(4, 2, 5, 9), np.nan),
        value=np.where(valid, normal(4, 2, 5, 6), np.nan),
    )


def assert_learn_alike(curves):
    assert perplexity_curves.spread(curves) <= perplexity_curves.TOLERANCE
    first, *_, last = curves["fused"].values()
    assert last < 0.8 * first


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_the_language_model_learns_alike_fused_unfused_and_in_pytorch(cell):
    sentences = language_model.read_sentences(None)[:500]
    assert_learn_alike(perplexity_curves.language_model_curves(sentences, cell, 33, 3, points=5))


def test_the_encoder_decoder_learns_alike_fused_and_unfused():
    pairs = encoder_decoder.pronunciations()[::30]
    assert_learn_alike(perplexity_curves.encoder_decoder_curves(pairs, 33, points=8))
