"""Modules of nine families compute and train here as they do in PyTorch."""

import copy
import functools

import numpy as np
import pytest
import torch
from benchmarks.models.torch_modules import TASKS

import headrace as hr

STEPS = 20
families = pytest.mark.parametrize("family", TASKS)


def create(family, dropout):
    torch.manual_seed(0)
    task = TASKS[family](dropout, True)
    with torch.no_grad():  # Fresh norms and biases are all alike, and would hide a mix-up.
        for tensor in task.module.state_dict().values():
            if tensor.ndim == 1 and tensor.is_floating_point():
                tensor += 0.1 * torch.rand_like(tensor)
    return task


@functools.cache
def converted(family):
    task = create(family, 0.0)
    return task, task.convert()


def batch_of(task):
    return {**task.inputs, "target": task.target}


def assert_close(ours, theirs, tolerance, what="", scale=None):
    theirs = theirs.detach().numpy()
    bound = tolerance * (scale or np.abs(theirs).max())
    np.testing.assert_allclose(ours.numpy(), theirs, rtol=0, atol=bound, err_msg=what)


@families
def test_outputs_match_at_other_sizes(family):
    task, model = converted(family)
    module = copy.deepcopy(task.module).eval()
    for sizes in (
        {},
        {"batch": 1, "length": 1, "height": 4},
        {"batch": 5, "length": 11, "width": 24},
    ):
        inputs = dict(task.inputs)
        for name, axes in task.dynamic.items():
            for axis, label in axes.items():
                extent = inputs[name].shape[axis]
                inputs[name] = inputs[name].index_select(
                    axis, torch.arange(sizes.get(label, extent)) % extent
                )
        theirs = module(*inputs.values())
        theirs = theirs if task.output == "output" else theirs[task.output]
        assert_close(model.run(inputs)[task.output], theirs, 1e-5)


@families
def test_parameters_have_the_modules_names_and_values(family):
    task, model = converted(family)
    state, ours = task.module.state_dict(), model.parameters()
    tied = {"lm_head.weight"}
    assert list(ours) == [n for n in state if n not in tied and "num_batches_tracked" not in n]
    for name, value in ours.items():
        np.testing.assert_array_equal(value.numpy(), state[name].numpy(), strict=True)


@families
def test_gradients_match(family):
    task, model = converted(family)
    module = copy.deepcopy(task.module).train()
    task.loss(module).backward()
    ours = task.with_loss(model).gradients(batch_of(task), training=True)
    theirs = {name: parameter.grad for name, parameter in module.named_parameters()}
    assert ours.keys() == theirs.keys()
    # That of a bias before a norm, or of the keys' bias, is only rounding.
    least = 1e-2 * max(gradient.abs().max().item() for gradient in theirs.values())
    for name, gradient in theirs.items():
        assert_close(ours[name], gradient, 1e-4, name, max(least, gradient.abs().max().item()))


@families
def test_training_follows_pytorch_and_the_weights_go_back(family):
    task, model = converted(family)
    model, module = task.with_loss(model), copy.deepcopy(task.module).train()
    lr = 0.002 if family in ("ResNet-18", "MobileNetV2") else 0.02
    trainer = hr.Trainer(model, hr.SGD(lr=lr, momentum=0.9))
    optimizer = torch.optim.SGD(module.parameters(), lr=lr, momentum=0.9)
    ours, theirs = [], []
    for _ in range(STEPS):
        ours.append(trainer.step(batch_of(task), ["loss"])["loss"].item())
        optimizer.zero_grad()
        (loss := task.loss(module)).backward()
        optimizer.step()
        theirs.append(loss.item())
    assert theirs[-1] < 0.98 * theirs[0]
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)
    for name, value in model.parameters().items():
        if "running_" in name:
            assert_close(value, module.state_dict()[name], 1e-3, name)

    home = copy.deepcopy(task.module).eval()
    assert hr.to_torch(model, home) == ([], [])
    assert_close(model.run(task.inputs, [task.output])[task.output], task.result(home), 1e-5)


@families
def test_dropout_acts_in_training_alone(family):
    task = create(family, 0.3)
    task.module.eval()
    model = task.with_loss(task.convert())
    assert not any(layer.training for layer in task.module.modules())
    assert_close(model.run(task.inputs, [task.output])[task.output], task.result(task.module), 1e-5)

    # The two draw other masks, but from one distribution.
    trainer, draws = hr.Trainer(model, hr.SGD(lr=0)), 60
    ours = np.stack(
        [trainer.step(batch_of(task), [task.output])[task.output] for _ in range(draws)]
    )
    with torch.no_grad():
        theirs = np.stack([task.result(task.module.train()) for _ in range(draws)])
    assert ours.std(0).mean() == pytest.approx(theirs.std(0).mean(), rel=0.15)


@pytest.mark.parametrize(
    ("family", "kinds"),
    [
        ("MLP", {"1": "fully connected"}),
        ("ResNet-18", {"features.3.first.0": "convolution", "features.0.1": "normalization"}),
        ("U-Net", {"up.0": "convolution", "max_pool2d": "pooling"}),
        ("LSTM tagger", {"embedding": "embedding", "lstm": "recurrent"}),
        ("GRU forecaster", {"gru": "recurrent", "head": "fully connected"}),
        ("TransformerEncoder", {"layers.1.self_attn.attention": "attention"}),
        ("BERT", {"bert.encoder.layer.1.attention.self.attention": "attention"}),
        ("GPT-2", {"transformer.h.1.attn.c_attn": "fully connected"}),
        ("GPT-2", {"transformer.ln_f": "normalization", "lm_head": "fully connected"}),
    ],
)
def test_a_profile_has_fused_layers_under_the_modules_paths(family, kinds):
    task, model = converted(family)
    rows = model.profile(task.inputs, backward=True, repeats=1).layers
    assert kinds.items() <= {row.name: row.kind for row in rows}.items()
    assert not {"matmul", "softmax", "if_training"} & {node.op for node in model.nodes()}
    assert "unfused" not in {row.algorithm for row in rows}
