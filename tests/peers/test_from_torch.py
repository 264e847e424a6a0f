"""What from_torch and to_torch promise of names, weights and modes, and what they refuse."""

import copy
import dataclasses
import inspect
import random
import subprocess
import sys

import dotnet_programs
import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
from benchmarks.models.torch_modules import TASKS
from torch import nn
from torch_twins import Calling, assert_alike, assert_close, with_loss

import headrace as hr

pytestmark = pytest.mark.filterwarnings("ignore")

X = {"x": torch.randn(4, 3, generator=torch.Generator().manual_seed(0))}
BATCH = {"x": {0: "batch"}}


def names(infos):
    return [info.name for info in infos]


def trainable(model):
    return with_loss(model, {"output": torch.linspace(-1, 2, 12).view(4, 3)})


def moved_by_a_step(model, **options):
    before = model.parameters()
    hr.Trainer(model, hr.AdamW(lr=0.1, weight_decay=0.1), **options).step(X)
    after = model.parameters()
    return [name for name in before if (before[name].numpy() != after[name].numpy()).any()]


def training_output(model, inputs):
    g = hr.Graph()
    y = g.include(model, {x.name: g.input(x.name, x.shape, x.dtype) for x in model.inputs()})
    g.output("y", y["output"])
    g.output("loss", g.sum(y["output"]) * g.parameter("unused", ()))
    return hr.Trainer(hr.Model(g), hr.SGD(lr=0)).step(inputs, ["y"])["y"].numpy()


# ---- Inputs and outputs


@dataclasses.dataclass
class Pair:
    first: torch.Tensor
    second: torch.Tensor | None


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: x, ["output"]),
        (lambda x: (x + 1, None, [x, (x * 2,)]), ["output_0", "output_2_0", "output_2_1_0"]),
        (lambda x: {"b": x + 1, "a": (x, x), "count": 3}, ["b", "a_0", "a_1"]),
        (lambda x: Pair(x + 1, None), ["first"]),
    ],
)
def test_names_of_outputs(function, expected):
    assert names(hr.from_torch(Calling(function), X).outputs()) == expected


class Optional(nn.Module):
    def forward(self, a, b=None, c=None, *, twice=False):
        y = a + (0 if b is None else 10 * b) + (0 if c is None else 100 * c[0] - c[1])
        return 2 * y if twice else y


@pytest.mark.parametrize(
    ("examples", "inputs", "expected"),
    [
        ({"b": 1, "a": 2}, ["b", "a"], 21),  # The order counts, not the names.
        ({"p": 1, "q": None, "r": (2, 3)}, ["p", "r_0", "r_1"], 198),
        ({"a": 1, "c": (2, 3), "twice": True}, ["a", "c_0", "c_1"], 396),
    ],
)
def test_examples_reach_forward_in_their_order(examples, inputs, expected):
    given = torch.utils._pytree.tree_map(
        lambda x: np.float64([x]) if type(x) is int else x, examples
    )
    model = hr.from_torch(Optional(), given)
    assert names(model.inputs()) == inputs
    arrays = [x for x in torch.utils._pytree.tree_leaves(given) if isinstance(x, np.ndarray)]
    assert model.run(dict(zip(inputs, arrays, strict=True)))["output"].item() == expected


def test_an_example_of_one_row_still_gives_a_varying_batch():
    module = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2))
    model = hr.from_torch(module, {"x": X["x"][:1]}, {"x": {-2: "batch"}})
    assert [info.shape for info in (*model.inputs(), *model.outputs())] == [
        ("batch", 3),
        ("batch", 2),
    ]
    assert_close(model.run(X)["output"], module.eval()(X["x"]))


def test_gpt2_takes_a_mask_and_labels_by_their_names():
    module = TASKS["GPT-2"](0, True).module.eval()
    tokens = torch.randint(30, (2, 6))
    mask = torch.tensor([[1] * 6, [0, 0, 1, 1, 1, 1]])
    inputs = {"input_ids": tokens, "attention_mask": mask, "labels": tokens.where(mask == 1, -100)}
    model = hr.from_torch(module, inputs, {name: {0: "batch", 1: "length"} for name in inputs})
    ours, theirs = model.run(inputs), module(**inputs)
    assert names(model.outputs()) == ["loss", "logits"]
    assert_close(ours["loss"], theirs.loss)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((torch.relu, X), hr.ArgumentTypeError, "torch.nn.Module"),
        ((nn.ReLU(), X["x"]), hr.ArgumentTypeError, "examples must be a mapping"),
        ((nn.ReLU(), {}), hr.InvalidArgumentError, "no tensor"),
        ((nn.ReLU(), X, {"y": {0: "batch"}}), hr.UnknownNameError, "'y'.*'x'"),
        ((nn.ReLU(), X, {"x": [0]}), hr.ArgumentTypeError, "mapping"),
        ((nn.ReLU(), X, {"x": {2: "batch"}}), hr.ShapeError, "no axis 2"),
        ((nn.ReLU(), X, {"x": {0: 1}}), hr.ArgumentTypeError, "name of an axis"),
        ((nn.ReLU(), X, {"x": {0: "n", 1: "n"}}), hr.ShapeError, "'n'.*4.*3"),
        ((nn.Linear(3, 2), X, {"x": {1: "n"}}), hr.InvalidArgumentError, "'n' of 'x'.*fixed at 3"),
        ((nn.Sequential(nn.Linear(5, 2)), X), hr.InvalidArgumentError, "export failed.*in '0'"),
        ((Calling(lambda x: None), X), hr.InvalidArgumentError, "returns no tensor"),
        ((nn.ReLU(), X, None, "tpu"), hr.InvalidArgumentError, "tpu"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        hr.from_torch(*arguments)


def test_importing_headrace_imports_no_pytorch():
    code = "import sys, headrace; headrace.from_torch; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


# ---- Weights


class Assorted(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.tied, self.spare = nn.Linear(3, 3), nn.Linear(3, 3), nn.Linear(3, 1)
        self.tied.weight = self.first.weight
        self.norms = nn.ModuleDict({"[a]": nn.LayerNorm(3), "a": nn.LayerNorm(3)})
        self.norms["[a]"].requires_grad_(False)
        self.register_buffer("offset", torch.randn(3))
        self.register_buffer("scale", torch.randn(3), persistent=False)
        self.register_buffer("order", torch.tensor([2, 0, 1]))
        self.plain = torch.randn(3)

    def forward(self, x):
        x = self.first(self.first(x + self.offset) * self.scale + self.plain)
        return self.norms["a"](self.tied(self.norms["[a]"](x))[:, self.order])


def test_ties_buffers_and_requires_grad_carry_over_and_are_saved():
    module = Assorted()
    model = hr.from_torch(module, X, BATCH)
    assert_alike(model, module, X)
    assert list(model.parameters()) == [
        name for name in module.state_dict() if name not in ("order", "tied.weight")
    ]
    trained = ["first.weight", "first.bias", "tied.bias", "norms.a.weight", "norms.a.bias"]
    model = trainable(hr.load(model.to_bytes()))
    assert sorted(model.gradients(X)) == sorted(trained)
    assert sorted(moved_by_a_step(model)) == sorted(trained)
    assert moved_by_a_step(model, parameters=["norms.[a].bias"]) == ["norms.[a].bias"]

    weight = module.first.weight
    assert hr.to_torch(model, module) == ([], [])
    assert module.first.weight is module.tied.weight is weight
    np.testing.assert_array_equal(weight.detach(), model.parameters()["first.weight"].numpy())


@pytest.mark.parametrize("context", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_the_module_is_left_as_it_was(context):
    module = nn.Sequential(
        nn.utils.weight_norm(nn.Linear(3, 3)), nn.BatchNorm1d(3), nn.GRUCell(3, 3)
    )
    module.append(Calling(lambda gru, x: gru(x)[0], gru=nn.GRU(3, 3))).double()[1].eval()

    def describe():
        state = {n: (x.dtype, x.tolist()) for n, x in module.state_dict().items()}
        return (
            state,
            [(type(m), m.training) for m in module.modules()],
            torch.get_rng_state().tolist(),
        )

    before = describe()
    with context():
        model = trainable(hr.from_torch(module, X))
    assert sorted(moved_by_a_step(model)) == sorted(model.parameters())
    assert describe() == before


class WithClosures(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(3, 3), nn.BatchNorm1d(3)
        self.gain = nn.Parameter(torch.randn(3))
        self.register_buffer("column", torch.randn(3, 2)[:, 0])
        self.stages = [lambda x: self.norm(x), lambda x, layer=self.linear: layer(x)]
        self.linear.register_forward_hook(lambda _layer, _inputs, y: y * self.gain)

    def forward(self, x):
        return self.stages[1](self.stages[0](x)) + self.column


def test_lambdas_and_hooks_use_the_models_weights():
    module = WithClosures()
    model = hr.from_torch(module, X, BATCH)
    assert module.norm.num_batches_tracked == 0
    assert sorted(moved_by_a_step(trainable(model))) == sorted(set(model.parameters()) - {"column"})
    assert_close(model.run(X)["output"], module.eval()(X["x"]))


def test_weights_go_back_from_any_model_with_their_names():
    g = hr.Graph()
    with g.scope("body"):
        x = g.batch_norm(g.dense(g.input("x", ("batch", 3)), 2, name="0"), name="1")
    g.output("y", g.dense(x, 1, name="head"))
    model, module = hr.Model(g), nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2)).half()
    assert hr.to_torch(model, module, prefix="body.") == ([], ["head.weight", "head.bias"])
    expected = model.parameters()["body.0.weight"].numpy().astype(np.float16)
    np.testing.assert_array_equal(module[0].weight.detach(), expected, strict=True)


def test_weights_that_do_not_fit_change_nothing():
    model = hr.from_torch(nn.Sequential(nn.Linear(3, 2), nn.Linear(2, 2)), X)
    wider, longer = (nn.Sequential(nn.Linear(3, 2), nn.Linear(2, n)) for n in (5, 2))
    longer.append(nn.BatchNorm1d(2, affine=False))
    for module, error, message in (
        (wider, hr.ShapeError, r"'1.weight'.*\(2, 2\).*\(5, 2\)"),
        (longer, hr.UnknownNameError, "'2.running_mean', '2.running_var'"),
    ):
        before = module[0].weight.clone()
        with pytest.raises(error, match=message):
            hr.to_torch(model, module)
        assert torch.equal(module[0].weight, before)
    assert hr.to_torch(model, longer, strict=False).missing_keys == [
        "2.running_mean",
        "2.running_var",
    ]
    assert_close(model.parameters()["0.weight"], longer[0].weight)


def test_a_saved_model_trains_in_csharp_and_in_c(tmp_path, build_dir):
    torch.manual_seed(0)
    features = nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten()
    network = nn.Sequential(*features, nn.Linear(64, 3))
    network[0].requires_grad_(False)
    module = Calling(lambda network, x: {"logits": network(x)}, network=network)
    batch = {"x": torch.randn(8, 1, 6, 6), "label": torch.randint(3, (8,))}
    files = [tmp_path / "model.safetensors", *[tmp_path / "batch.safetensors"] * 5]
    hr.from_torch(module, {"x": batch["x"]}, BATCH).save(files[0])
    hr.write_safetensors(files[1], batch)

    optimizer, expected = torch.optim.AdamW(module.parameters(), 0.01), []
    for _ in files[1:]:
        optimizer.zero_grad()
        (loss := F.cross_entropy(module(batch["x"])["logits"], batch["label"])).backward()
        optimizer.step()
        expected.append(loss.item())
    for program in (
        [*dotnet_programs.command("Headrace.Tests"), "tune"],
        [build_dir / "tests" / "parity" / "fine_tuning"],
    ):
        printed = dotnet_programs.output([*program, "cpu", files[0], "0.01", *files[1:]], build_dir)
        np.testing.assert_allclose(list(map(float, printed.split())), expected, rtol=1e-4)


# ---- Modes


class DropPath(nn.Module):
    def forward(self, x):
        if not self.training:
            return x
        return x * x.new_empty(x.shape[0], 1).bernoulli_(0.75).div_(0.75)


def test_a_branch_on_the_mode_is_kept_and_the_rest_is_not_doubled():
    block = Calling(lambda drop, x: x + drop(x), drop=DropPath())
    module = nn.Sequential(nn.Linear(3, 3), block, nn.Linear(3, 3))
    nn.init.eye_(module[2].weight), nn.init.zeros_(module[2].bias)
    model = hr.load(hr.from_torch(module, X, BATCH).to_bytes())
    assert [node.op for node in model.nodes()].count("linear") == 2
    assert_close(model.run(X)["output"], module.eval()(X["x"]))
    rows = {"x": X["x"][:1].expand(2000, 3)}
    factors = training_output(model, rows) / module[0](rows["x"]).detach().numpy()
    assert np.unique(factors.round(3)).tolist() == pytest.approx([1, 2.333])
    assert factors.mean() == pytest.approx(2, abs=0.05)


class OtherInTraining(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Linear(3, 3), nn.Linear(3, 3)

    def forward(self, x):
        x = self.b(self.a(x)) if self.training else self.a(self.b(x) * torch.tensor(2.0))
        x = x * torch.tensor(3.0 if self.training else 4.0)
        return (x[:, :2] if self.training else x).sum(1), x if self.training else x.softmax(1)


def test_each_mode_computes_its_own():
    module = OtherInTraining()
    assert_alike(hr.from_torch(module, X, BATCH), module, X)


def test_buffers_that_begin_equal_stay_apart():
    class Shifting(nn.Module):
        def __init__(self):
            super().__init__()
            self.a, self.b = nn.Buffer(torch.zeros(3)), nn.Buffer(torch.zeros(3))

        def forward(self, x):
            return x + (self.a if self.training else self.b)

    model = hr.from_torch(Shifting(), X)
    model.load_parameters({"a": np.full(3, 1, "float32"), "b": np.full(3, 2, "float32")})
    assert_close(model.run(X)["output"], X["x"] + 2)
    np.testing.assert_array_equal(training_output(model, X), X["x"] + 1)


def test_batch_norm_that_the_module_keeps_in_evaluation_is_frozen():
    class Frozen(nn.Sequential):
        def train(self, mode=True):
            super().train(mode)[0].eval()
            return self

    module = Frozen(nn.BatchNorm1d(3), nn.BatchNorm1d(3))
    moved = moved_by_a_step(trainable(hr.from_torch(module, X)))
    assert [name for name in moved if "running" in name] == ["1.running_mean", "1.running_var"]


def test_dropout_of_channels_and_dropout_that_always_acts():
    ones = {"x": torch.ones(50, 40, 2, 2)}
    dropped = training_output(hr.from_torch(nn.Dropout2d(0.25), ones), ones)
    assert (dropped == dropped[..., :1, :1]).all()
    always = hr.from_torch(Calling(lambda x: F.dropout(x, 0.25)), ones).run(ones)["output"].numpy()
    for y in dropped, always:
        assert np.unique(y).tolist() == pytest.approx([0, 4 / 3])
        assert y.mean() == pytest.approx(1, abs=0.05)


def test_a_layerdrop_of_zero_is_no_control_flow():
    sizes = {"hidden_size": 8, "ffn_dim": 8, "num_attention_heads": 2, "num_hidden_layers": 1}
    module = transformers.OPTModel(transformers.OPTConfig(vocab_size=9, **sizes)).eval()
    inputs = {"input_ids": torch.randint(9, (2, 5))}
    ours = hr.from_torch(module, inputs).run(inputs)
    assert_close(ours["last_hidden_state"], module(**inputs).last_hidden_state)


# ---- Refusals


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return f"{__file__}:{first + next(i for i, line in enumerate(lines) if text in line)}"


class Exotic(nn.Module):
    def forward(self, x):
        x = torch.lgamma(x)
        torch.erfinv(x)  # Nothing reads it.
        return torch.linalg.qr(x).Q.cummax(0).values


def test_one_error_lists_each_op_with_its_modules_and_line():
    norm = nn.InstanceNorm1d(4, track_running_stats=True)
    module = nn.Sequential(nn.Linear(3, 3), Exotic(), nn.Sequential(Exotic(), norm))
    with pytest.raises(hr.InvalidArgumentError) as caught:
        hr.from_torch(module, X)
    qr = f"in '1', at {line_of(Exotic, 'qr')}: return torch.linalg.qr(x).Q.cummax(0).values"
    assert str(caught.value).splitlines() == [
        "cannot convert this Sequential:",
        f"  aten.lgamma, in '1', at {line_of(Exotic, 'lgamma')}: x = torch.lgamma(x)",
        "    and in '2.0'",
        f"  aten.linalg_qr, {qr}",
        "    and in '2.0'",
        f"  aten.cummax, {qr}",
        "    and in '2.0'",
        "  instance_norm with running statistics, in '2.1'",
    ]


class Branching(nn.Module):
    def forward(self, x):
        if x.sum() > 0:
            return x
        return -x


class Looping(nn.Module):
    def forward(self, x):
        while x.max().item() > 1:
            x = x / 2
        return x


class Choosing(nn.Module):
    def forward(self, x):
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))


@pytest.mark.parametrize(
    ("kind", "text"), [(Branching, "if"), (Looping, "while"), (Choosing, "cond")]
)
def test_control_flow_that_depends_on_data_is_refused(kind, text):
    with pytest.raises(
        hr.InvalidArgumentError, match="control flow that depends on data"
    ) as caught:
        hr.from_torch(nn.Sequential(nn.ReLU(), kind()), X)
    assert f"in '1', at {line_of(kind, text)}" in str(caught.value)


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return x

    @staticmethod
    def backward(_, gradient):
        return -gradient


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))

    def forward(self, x):
        self.total[:2] += x.detach().sum()
        return x - self.total


class Auxiliary(nn.Module):
    def forward(self, x):
        return (x, x + 1) if self.training else x


def rounded_without_gradient(x):
    with torch.no_grad():
        x.round_()
    return x


def rounded_through_detach(x):
    x.detach().round_()
    return x


def with_a_hook(x):
    x.register_hook(torch.neg)
    return x


class Averaging(Counting):
    def forward(self, x):
        self.total = 0.9 * self.total + x.detach().mean(0)
        return x - self.total


def hooked_weight():
    layer = nn.Linear(3, 3)
    layer.weight.register_hook(torch.neg)
    return layer


def tied_by_memory():
    layers = nn.Sequential(nn.Linear(3, 2), nn.Linear(2, 3))
    layers[1].weight = nn.Parameter(layers[0].weight.T)
    return layers


GLOBAL = nn.BatchNorm1d(3)


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (Calling(Reversed.apply), "Reversed, which has a backward pass of its own"),
        (Counting(), "a change to '1.total' in forward, in '1'"),
        (Calling(lambda e, x: e(x.argmax(1)), e=nn.Embedding(3, 2, max_norm=1)), "'1.e.weight'"),
        (Auxiliary(), r"\['output_0', 'output_1'\] in training, but \['output'\]"),
        (Calling(lambda x: x * random.random()), "random numbers from Python"),
        (Calling(rounded_without_gradient), "no_grad hides"),
        (Calling(rounded_through_detach), "detach hides"),
        (Calling(with_a_hook), "a hook on a gradient, in '1'"),
        (hooked_weight(), "a hook on the gradient of '1.weight'"),
        (Averaging(), "a change to '1.total' in forward, in '1'"),
        (tied_by_memory(), "'1.1.weight', which shares memory with '1.0.weight'"),
        (Calling(torch.inference_mode()(lambda x: x.sin())), "inference_mode"),
        (Calling(lambda _, x: GLOBAL(x), norm=GLOBAL), "through a global"),
        (
            Calling(lambda a, x: x @ a.to_dense(), a=nn.Buffer(torch.eye(3).to_sparse())),
            "(?i)sparse",
        ),
        (Calling(lambda x: x.view(torch.int32)), "aten.view"),
        (Calling(lambda x: torch.fft.rfft(x).abs()), "fft"),
        (nn.BatchNorm1d(3, momentum=None), "'1'"),
    ],
)
def test_what_would_train_otherwise_is_refused(layer, message):
    with pytest.raises(hr.InvalidArgumentError, match=message):
        hr.from_torch(nn.Sequential(nn.Linear(3, 3), layer), X)


class BySize(nn.Module):
    def forward(self, x):
        if x.shape[0] > 5:
            return -x
        return x


def test_a_branch_on_a_size_holds_only_for_sizes_that_take_it():
    model = hr.from_torch(BySize(), X, BATCH)
    for rows in 1, 5:
        assert (model.run({"x": torch.ones(rows, 3)})["output"].numpy() == 1).all()
    with pytest.raises(hr.Error, match="only for batch <= 5, by test_from_torch.py"):
        model.run({"x": torch.ones(6, 3)})
    assert copy.deepcopy(model).run(X)["output"].shape == (4, 3)


def test_chunks_hold_only_for_sizes_that_give_as_many():
    module = Calling(lambda x: sum(part.mean(0) for part in x.chunk(3)))
    model = hr.from_torch(module, {"x": torch.ones(6, 3)}, BATCH)
    for rows in 3, 8:
        assert_alike(model, module, {"x": torch.randn(rows, 3)})
    with pytest.raises(hr.Error, match="only for extents that give 3 parts"):
        model.run(X)


def test_an_example_that_shrinks_to_one_pixel_is_refused():
    module, sides = nn.Sequential(nn.Conv1d(1, 2, 4, 4), nn.Flatten()), {"x": {2: "length"}}
    with pytest.raises(hr.InvalidArgumentError, match="example so small.*in '0'"):
        hr.from_torch(module, {"x": torch.ones(1, 1, 7)}, sides)
    model = hr.from_torch(module, {"x": torch.ones(1, 1, 8)}, sides)
    assert_alike(model, module, {"x": torch.randn(1, 1, 7)})
