"""Optimizers at the ends of float32's range."""

import numpy as np
import pytest

import headrace as hr

TINY = np.finfo(np.float32).tiny


def follow(optimizer, gradients, device, folder, start=1.0):
    """All the tensors of a checkpoint, after a step on each gradient."""
    g = hr.Graph()
    p = g.parameter("p", value=np.full(3, start, np.float32))
    g.output("loss", g.sum(p * g.input("slope", (3,))))
    trainer = hr.Trainer(hr.Model(g, device), optimizer)
    for gradient in gradients:
        trainer.step({"slope": np.full(3, gradient, np.float32)})
    trainer.save(folder / "checkpoint")
    return {k: v.numpy() for k, v in hr.read_safetensors(folder / "checkpoint").items()}


@pytest.mark.parametrize(
    "optimizer",
    [hr.SGD(momentum=0.6), hr.Adam(betas=(0.6, 0.6)), hr.AdamW(betas=(0.6, 0.6), eps=0)],
)
def test_moments_decay_to_zero_and_not_into_the_subnormals(optimizer, device, tmp_path):
    state = follow(optimizer, [1e-15] + [0] * 130, device, tmp_path)
    moments = [value for name, value in state.items() if "moment" in name]
    assert moments
    assert all((moment == 0).all() for moment in moments)
    np.testing.assert_allclose(state["p"], 1, atol=0.02)


def test_a_weight_decays_to_zero_too(device, tmp_path):
    state = follow(hr.AdamW(lr=1, weight_decay=0.4), [0] * 5, device, tmp_path, start=4 * TINY)
    assert (state["p"] == 0).all()


def test_a_gradient_whose_square_overflows_leaves_the_weights_finite(device, tmp_path):
    """As in PyTorch, where the second moment stays infinite, and so the weight stays put."""
    state = follow(hr.Adam(), [1e30, 1, 1], device, tmp_path)
    assert (state["p"] == 1).all()
