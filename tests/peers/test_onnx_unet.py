"""A U-Net from PyTorch's exporter is fine-tuned, and follows PyTorch's losses on each device."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from onnx_support import assert_same, normal
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore")

STEPS, RATE, MOMENTUM = 6, 0.05, 0.9

# A process loads one library, so the emulated GPU needs a process of its own.
FINE_TUNE = f"""
import sys
import numpy as np
import headrace as hr

device = sys.argv[1]
g = hr.Graph()
x = g.input("x", ("batch", 3, "height", "width"))
scores = g.transpose(g.include(hr.load("unet.onnx"), {{"x": x}}, ["y"])["y"], (0, 2, 3, 1))
g.output("loss", g.cross_entropy(scores, g.input("label", ("batch", "height", "width"), "int64")))
model = hr.Model(g, device)
trainer = hr.Trainer(model, hr.SGD(lr={RATE}, momentum={MOMENTUM}))
data = np.load("data.npz")
batches = [{{"x": x, "label": label}} for x, label in zip(data["x"], data["label"])]
losses = [trainer.step(batch, ["loss"])["loss"].numpy() for batch in batches]
tuned = model.parameters()
assert all(str(value.device).startswith(device) for value in tuned.values())
np.savez(device, losses=losses, **{{name: value.numpy() for name, value in tuned.items()}})
"""


def block(inputs, outputs):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.top, self.middle, self.bottom = block(3, 4), block(4, 8), block(8, 16)
        self.lower_up, self.lower_join = nn.ConvTranspose2d(16, 8, 2, 2), block(16, 8)
        self.upper_up, self.upper_join = nn.ConvTranspose2d(8, 4, 3, 2, 1, 1), block(8, 4)
        self.pool, self.head = nn.MaxPool2d(2), nn.Conv2d(4, 3, 1)

    def forward(self, x):
        top = self.top(x)
        middle = self.middle(self.pool(top))
        y = self.bottom(self.pool(middle))
        y = self.lower_join(torch.cat([self.lower_up(y), middle], 1))
        return self.head(self.upper_join(torch.cat([self.upper_up(y), top], 1)))


@pytest.fixture(scope="module")
def tuned_by_pytorch(tmp_path_factory):
    """The folder with the export and the data, and what PyTorch makes of them."""
    torch.manual_seed(0)
    folder, module = tmp_path_factory.mktemp("unet"), UNet()
    # As after some training. The exporter would merge parameters that are still equal.
    for value in module.state_dict().values():
        if value.ndim == 1:
            value.uniform_(0.5, 1.5)
    torch.onnx.export(
        module.eval(),
        (torch.ones(1, 3, 8, 8),),
        folder / "unet.onnx",
        input_names=["x"],
        output_names=["y"],
        dynamic_axes={"x": {0: "batch", 2: "height", 3: "width"}},
        do_constant_folding=False,  # It would fold each batch norm into its convolution.
        dynamo=False,
    )
    x = normal(np.random.default_rng(0), STEPS, 2, 3, 12, 16)
    labels = x.argmax(2)
    np.savez(folder / "data.npz", x=x, label=labels)

    optimizer, losses = torch.optim.SGD(module.train().parameters(), RATE, MOMENTUM), []
    for batch, label in zip(torch.from_numpy(x), torch.from_numpy(labels), strict=True):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(module(batch), label)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    state = {name: value.numpy() for name, value in module.state_dict().items() if value.ndim}
    return folder, losses, state


@pytest.mark.parametrize(
    ("where", "library"), [("cpu", "libheadrace.so"), ("cuda", "libheadrace_emulated.so")]
)
def test_fine_tuning_follows_pytorch(tuned_by_pytorch, build_dir, where, library):
    folder, losses, state = tuned_by_pytorch
    environment = os.environ | {"HEADRACE_LIBRARY": str(build_dir / library)}
    command = [sys.executable, "-c", FINE_TUNE, where]
    subprocess.run(command, cwd=folder, env=environment, check=True, timeout=300)
    found = dict(np.load(folder / f"{where}.npz"))
    assert losses[-1] < 0.9 * losses[0]
    np.testing.assert_allclose(found.pop("losses"), losses, 1e-5)
    assert sorted(found) == sorted(state)
    assert_same({name: found[name] for name in state}, state, 1e-4)
