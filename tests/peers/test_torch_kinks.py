"""Every op and every ONNX rule at its kinks, bounds, ties, zeros and infinities.

Wherever PyTorch's float32 gradient is finite, Headrace's must be the same. Each case is tried with
an ordinary gradient of its result; with zeros, as if a later op masked it; and with infinities, as
if a root or a logarithm of zero followed.
"""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from onnx import TensorProto
from onnx_support import make_model, node, saved

import headrace as hr

torch.set_num_threads(1)
INF = np.inf


def array(*values):
    return np.array(values, np.float32)


POINTS = array(0, -0.0, 0.5, -0.5, 1, -1, 2, -2, 3, -3, 6, 20, -20, 100, -100, 1e4, -1e4, INF, -INF)
FEW = array(0, 0.5, 1, -1, 2, -3, INF, -INF)
PAIRS = tuple(np.array(np.meshgrid(FEW, FEW)))
TRIPLES = tuple(np.array(np.meshgrid(FEW, FEW, FEW)))
# PyTorch gives neither of two equal bounds the gradient of an x below them, which loses it.
BOUNDED = tuple(x[TRIPLES[1] != TRIPLES[2]] for x in TRIPLES)
FINITE_ROWS = array(
    [0, 0, 0, 0], [2, 2, 2, 2], [3, 1, 3, -1], [-1, 1, -1, 1], [0, 2, 3, 4], [0, 2, 0, -4]
)
MASKED_ROWS = array([-INF, 0, 1, -INF], [-INF, -INF, -INF, 5], [-INF] * 4, [1e4, -1e4, 0, 1e3])
ROWS = np.concatenate([FINITE_ROWS, MASKED_ROWS, array([INF, 0, 1, 2], [0, 1e30, 1e20, 1])])
# Whole channels and windows of zeros, of equal values and of minus infinity.
IMAGES = np.stack([np.roll(FINITE_ROWS, shift, 0) for shift in range(4)]).reshape(2, 2, 6, 4)
IMAGES[0, 0] = 0
FLAT_IMAGES = IMAGES * array([[0]], [[1]])  # A channel with no variance in the whole batch.
MASKED_IMAGES = np.where(IMAGES > 2, IMAGES, np.float32(-INF))
SIGNALS = IMAGES.reshape(2, 2, 24)
FILTERS = array([[[1, 0, -1]] * 3, [[0, 0, 0]] * 3], [[[2, 1, 0]] * 3, [[0, -1, 1]] * 3])
GAINS = array(0, -2)
LABELS = np.arange(len(ROWS)) % 4

OPS, RULES = {}, {}


def add(table, name, *row):
    number = sum(key.startswith(f"{name}-") for key in table)
    table[f"{name}-{number}"] = row


def op(name, theirs, *inputs, build=None, **attributes):
    """`theirs` gets the inputs, and then the parameters of a layer."""

    def call(g, *values):
        result = getattr(g, name)(*values, **attributes, name="op")
        return result[0] if isinstance(result, tuple) else result

    add(OPS, name, build or call, theirs, inputs)


def rule(name, theirs, *inputs, constants=(), **attributes):
    """One node, whose inputs are followed by `constants`."""
    add(RULES, name, theirs, inputs, constants, attributes)


def both(name, onnx_name, theirs, *inputs):
    op(name, theirs, *inputs)
    rule(onnx_name, theirs, *inputs)


# ---- Element by element

for name in "Relu", "Sigmoid", "Tanh", "Gelu", "Softplus", "HardSwish", "Elu":
    both(name.lower(), name, getattr(F, name.lower()), POINTS)
for name in "Erf", "Exp", "Log", "Sqrt", "Abs", "Neg":
    both(name.lower(), name, getattr(torch, name.lower()), POINTS)
for name in "Selu", "Mish", "Softsign":
    rule(name, getattr(F, name.lower()), POINTS)
both("silu", "Swish", F.silu, POINTS)
both("leaky_relu", "LeakyRelu", F.leaky_relu, POINTS)
op("leaky_relu", lambda x: F.leaky_relu(x, -2), POINTS, negative_slope=-2.0)
op("elu", lambda x: F.elu(x, 0.3), POINTS, alpha=0.3)
op("relu6", F.relu6, POINTS)
op("hardsigmoid", F.hardsigmoid, POINTS)
op("cast", torch.Tensor.float, POINTS, dtype="float32")
op("dropout", lambda x: F.dropout(x, 1), POINTS, p=1.0)
rule("HardSigmoid", F.hardsigmoid, POINTS, alpha=1 / 6)
rule("HardSigmoid", lambda x: (x / 4 + 0.5).clamp(0, 1), POINTS, alpha=0.25)
rule("Celu", lambda x: F.celu(x, 0.5), POINTS, alpha=0.5)
rule("Gelu", lambda x: F.gelu(x, approximate="tanh"), POINTS, approximate="tanh")
rule("Swish", lambda x: x * (2 * x).sigmoid(), POINTS, alpha=2.0)
rule("ThresholdedRelu", lambda x: F.threshold(x, 1, 0), POINTS)
rule("PRelu", F.prelu, POINTS[None], np.full(len(POINTS), 0.25, np.float32))
for name in "Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh":
    both(name.lower(), name, getattr(torch, name.lower()), POINTS)
for name in "Floor", "Ceil", "Round":
    both(name.lower(), name, getattr(torch, name.lower()), POINTS)
rule("Shrink", F.softshrink, POINTS, bias=0.5)
op("fmod", torch.fmod, *PAIRS)
rule("Mod", torch.fmod, *PAIRS, fmod=1)
rule("Mod", torch.remainder, *np.array(np.meshgrid(FEW[:6], FEW[1:6])))
GRAM, SQUARES = "ij,kj->ik", (FINITE_ROWS, FINITE_ROWS)
op("einsum", partial(torch.einsum, GRAM), *SQUARES, build=lambda g, *x: g.einsum(GRAM, x))
rule("Einsum", partial(torch.einsum, GRAM), *SQUARES, equation=GRAM)
rule("Sign", torch.sign, POINTS)
rule("Reciprocal", torch.reciprocal, POINTS)
rule("Cast", torch.Tensor.double, POINTS, to=TensorProto.DOUBLE)
rule("CastLike", torch.Tensor.double, POINTS, constants=[np.float64(0)])
rule("Dropout", lambda x: F.dropout(x, 0), POINTS, constants=[np.float32(0)])

for name in "Add", "Sub", "Mul", "Div", "Pow":
    both(name.lower(), name, getattr(torch, name.lower()), *PAIRS)
for exponent in 0.5, 1, 2, 3, -1:
    op("pow", lambda x, b=exponent: x**b, POINTS, b=exponent)
both("maximum", "Max", torch.maximum, *PAIRS)
both("minimum", "Min", torch.minimum, *PAIRS)
op("maximum", torch.maximum, array(np.nan, 1), array(1, np.nan))
rule("Max", lambda a, b, c: a.maximum(b).maximum(c), *TRIPLES)
rule("Max", partial(torch.clamp, min=1), POINTS, constants=array(1))
rule("Min", partial(torch.clamp, max=1), POINTS, constants=array(1))
rule("Sum", lambda a, b, c: a + b + c, *TRIPLES)
rule("Mean", lambda a, b, c: (a + b + c) / 3, *TRIPLES)
both("where", "Where", torch.where, PAIRS[0] > 0, *PAIRS)
op("clip", torch.clamp, *BOUNDED)
op("clip", torch.clamp_min, *PAIRS)
op("clip", torch.clamp_max, *PAIRS, build=lambda g, x, high: g.clip(x, max=high))
for low, high in (0, 1), (-1, 6), (2, 2), (3, -3):
    clamp = partial(torch.clamp, min=low, max=high)
    op("clip", clamp, POINTS, min=low, max=high)
    rule("Clip", clamp, POINTS, constants=array(low, high))
rule("Clip", F.relu6, POINTS, constants=array(0, 6))

# ---- Along an axis

LAST = [np.array([1])]
for name, onnx_name, theirs in [
    ("sum", "ReduceSum", torch.sum),
    ("mean", "ReduceMean", torch.mean),
    ("prod", "ReduceProd", torch.prod),
    ("max", "ReduceMax", torch.amax),
    ("min", "ReduceMin", torch.amin),
    (None, "ReduceL1", partial(torch.linalg.vector_norm, ord=1)),
    (None, "ReduceL2", torch.linalg.vector_norm),
    (None, "ReduceSumSquare", lambda x, dim: x.square().sum(dim)),
    (None, "ReduceLogSum", lambda x, dim: x.sum(dim).log()),
    (None, "ReduceLogSumExp", torch.logsumexp),
]:
    along_rows = partial(theirs, dim=1)
    rule(onnx_name, along_rows, ROWS, constants=LAST, keepdims=0)
    if name:
        op(name, along_rows, ROWS, axis=1)
for name, onnx_name in ("softmax", "Softmax"), ("log_softmax", "LogSoftmax"):
    both(name, onnx_name, lambda x, name=name: getattr(x, name)(1), ROWS)
    op(name, lambda x, name=name: getattr(x, name)(0), ROWS.T.copy(), axis=0)


def cross_entropy(logits, target):
    return F.cross_entropy(logits, target, reduction="none")


op("cross_entropy", cross_entropy, ROWS, LABELS, reduction="none")
op("cross_entropy", cross_entropy, ROWS, np.eye(4, dtype="f")[LABELS], reduction="none")
op("mse_loss", lambda a, b: F.mse_loss(a, b, reduction="none"), *PAIRS, reduction="none")


def loss(name, *inputs, **options):
    theirs = {key: torch.tensor(x) if "weight" in key else x for key, x in options.items()}
    each = partial(getattr(F, name), reduction="none", **theirs)
    op(name, each, *inputs, reduction="none", **options)


for target in LABELS, np.eye(4, dtype="f")[LABELS]:
    loss("cross_entropy", ROWS, target, label_smoothing=0.25, weight=array(0, 1, 2, 0.5))
loss("cross_entropy", ROWS, LABELS, ignore_index=2, weight=array(0, 1, 2, 0.5))
loss("l1_loss", *PAIRS)
loss("huber_loss", *PAIRS)
loss("huber_loss", *PAIRS, delta=0.5)
CHANCES = tuple(np.array(np.meshgrid(POINTS, array(0, 0.25, 1))))
loss("binary_cross_entropy_with_logits", *CHANCES)
loss("binary_cross_entropy_with_logits", *CHANCES, pos_weight=array(3), weight=array(0.5))
loss("kl_div", *CHANCES)
loss("kl_div", *PAIRS, log_target=True)


def ctc_loss(x, targets):
    lengths = [x.shape[1]] * len(x), [targets.shape[1]] * len(x)
    return F.ctc_loss(x.log_softmax(2).transpose(0, 1), targets, *lengths, 0, "none", True)


# The last target needs more steps than there are.
SPELLINGS = np.array([[1, 2, 3, 1], [2, 2, 1, 1], [3, 1, 1, 2], [1, 1, 1, 1]])
op("ctc_loss", ctc_loss, IMAGES.reshape(4, 6, 4), SPELLINGS, reduction="none", zero_infinity=True)

# ---- Layers

both("matmul", "MatMul", torch.matmul, FINITE_ROWS, FINITE_ROWS.T.copy())
op("linear", F.linear, FINITE_ROWS, FINITE_ROWS)
rule("Gemm", F.linear, FINITE_ROWS, FINITE_ROWS, transB=1)
# Without a bias, zeros reach the kink of an activation that is fused into the layer.
for name in "relu", "relu6", "leaky_relu", "elu":
    activation = getattr(F, name)
    settings = {"activation": name, "bias": False}
    op("dense", lambda x, w, f=activation: f(F.linear(x, w)), FINITE_ROWS, units=3, **settings)
    settings |= {"out_channels": 3, "kernel_size": 3}
    op("conv1d", lambda x, w, f=activation: f(F.conv1d(x, w)), SIGNALS, **settings)
    op("conv2d", lambda x, w, f=activation: f(F.conv2d(x, w)), FLAT_IMAGES, **settings)
both("convolve", "Conv", F.conv2d, IMAGES, FILTERS)
both("convolve_transposed", "ConvTranspose", F.conv_transpose2d, IMAGES, FILTERS)
VOLUMES = IMAGES.reshape(2, 2, 2, 3, 4)
op("conv3d", F.conv3d, VOLUMES, out_channels=3, kernel_size=2)
for axes, x in enumerate([SIGNALS, IMAGES, VOLUMES], 1):
    name = f"conv_transpose{axes}d"
    op(name, partial(getattr(F, name), stride=2), x, out_channels=3, kernel_size=3, stride=2)
op("embedding", F.embedding, np.array([0, 2, 2]), num_embeddings=4, embedding_dim=3)

for x in IMAGES, MASKED_IMAGES:
    signals = x.reshape(SIGNALS.shape)
    op(
        "max_pool1d",
        lambda x: F.max_pool1d(x, 3, 2, 1),
        signals,
        kernel_size=3,
        stride=2,
        padding=1,
    )
    op("max_pool2d", lambda x: F.max_pool2d(x, 3, 2, 1), x, kernel_size=3, stride=2, padding=1)
    volumes = x.reshape(VOLUMES.shape)
    op("max_pool3d", lambda x: F.max_pool3d(x, 2, 1), volumes, kernel_size=2, stride=1)
    op("avg_pool3d", lambda x: F.avg_pool3d(x, 2, 1), volumes, kernel_size=2, stride=1)
    op("avg_pool1d", lambda x: F.avg_pool1d(x, 3), signals, kernel_size=3)
    op("avg_pool2d", lambda x: F.avg_pool2d(x, 2), x, kernel_size=2)
    op("adaptive_avg_pool2d", lambda x: F.adaptive_avg_pool2d(x, 3), x, output_size=3)
    op("global_avg_pool", lambda x: x.mean((2, 3)), x)
    op("global_max_pool", lambda x: x.amax((2, 3)), x)
    rule("MaxPool", lambda x: F.max_pool2d(x, 2, 1), x, kernel_shape=[2, 2])
    rule("AveragePool", lambda x: F.avg_pool2d(x, 2, 1), x, kernel_shape=[2, 2])
    rule("GlobalAveragePool", lambda x: x.mean((2, 3), True), x)
    rule("GlobalMaxPool", lambda x: x.amax((2, 3), True), x)

rule("LpPool", lambda x: x.unfold(2, 2, 1).norm(3, 3), SIGNALS, kernel_shape=[2], p=3)
rule("GlobalLpPool", lambda x: x.norm(2, (2, 3), True), IMAGES)
PLACES = np.arange(4 * 48).reshape(2, 2, 48)[..., ::2] + (SIGNALS > 0)
rule(
    "MaxUnpool",
    lambda x, i: F.max_unpool1d(x, i % 48, 2),
    SIGNALS,
    PLACES,
    kernel_shape=[2],
    strides=[2],
)

op("layer_norm", lambda x, w, b: F.layer_norm(x, [4], w, b), FINITE_ROWS)
op("rms_norm", lambda x, w: F.rms_norm(x, [4], w), FINITE_ROWS)
op("batch_norm", lambda x, w, b: F.batch_norm(x, None, None, w, b, True), FLAT_IMAGES)
op("local_response_norm", lambda x: F.local_response_norm(x, 3, 0.5), IMAGES, size=3, alpha=0.5)
rule("LRN", lambda x: F.local_response_norm(x, 3, 0.5), IMAGES, size=3, alpha=0.5)
rule("LayerNormalization", lambda x, w: F.layer_norm(x, [4], w), FINITE_ROWS, FINITE_ROWS[4])
rule("RMSNormalization", lambda x, w: F.rms_norm(x, [4], w, 1e-5), FINITE_ROWS, FINITE_ROWS[4])
rule(
    "InstanceNormalization", lambda x, *p: F.instance_norm(x, None, None, *p), IMAGES, GAINS, GAINS
)
rule("GroupNormalization", lambda x, *p: F.group_norm(x, 2, *p), IMAGES, GAINS, GAINS, num_groups=2)
rule(
    "BatchNormalization",
    lambda x, w, b: F.batch_norm(x, None, None, w, b, True),
    *(FLAT_IMAGES, GAINS, GAINS),
    constants=[GAINS * 0, GAINS * 0],
)
op("group_norm", lambda x, w, b: F.group_norm(x, 2, w, b), IMAGES, num_groups=2)
op("instance_norm", F.instance_norm, IMAGES)
rule("LpNormalization", lambda x: F.normalize(x, dim=-1), FINITE_ROWS[1:])
rule(
    "MeanVarianceNormalization",
    lambda x: F.batch_norm(x, None, None, training=True, eps=1e-18),
    IMAGES,
)

# ---- Resampling, with points on pixels, on the edges and outside

for mode, theirs in ("nearest", "nearest"), ("linear", "bilinear"), ("cubic", "bicubic"):
    enlarge = partial(F.interpolate, size=(18, 12), mode=theirs)
    op("resize", enlarge, MASKED_IMAGES, scale_factor=3, mode=mode)
    op("dynamic_resize", enlarge, IMAGES, size=(18, 12), mode=mode)
    rule("Resize", enlarge, IMAGES, constants=[array(), array(1, 1, 3, 3)], mode=mode)
rule("Upsample", partial(F.interpolate, scale_factor=2), IMAGES, constants=[array(1, 1, 2, 2)])
PLACES = np.tile(
    np.stack(np.meshgrid(*[array(-2.25, -1, -0.25, 0.5, 1, 1.5)] * 2), -1), (2, 1, 1, 1)
)
for mode in "bilinear", "nearest", "bicubic":
    for padding_mode in "zeros", "border":
        settings = {"mode": mode, "padding_mode": padding_mode, "align_corners": mode != "nearest"}
        op("grid_sample", partial(F.grid_sample, **settings), IMAGES, PLACES, **settings)
rule("GridSample", partial(F.grid_sample, align_corners=False), IMAGES, PLACES)
rule(
    "AffineGrid",
    lambda theta: F.affine_grid(theta, [4, 1, 3, 2], False),
    FINITE_ROWS.reshape(4, 2, 3),
    constants=[np.array([4, 1, 3, 2])],
)


def spectrum(x):
    return torch.view_as_real(
        torch.stft(x, 8, 3, window=torch.ones(8), center=False, return_complex=True)
    )


op("stft", spectrum, SIGNALS[0], n_fft=8, hop_length=3, center=False)
rule(
    "STFT",
    lambda x: spectrum(x[..., 0]).transpose(1, 2),
    SIGNALS[0, ..., None],
    constants=[np.array(3), np.ones(8, "f")],
)
rule("DFT", lambda x: torch.view_as_real(torch.fft.fft(x[..., 0])), SIGNALS[0, ..., None])
# A box over the whole image, with one sample for each pixel, is an average pool.
WHOLE = array([0, 0, 4, 6], [0, 0, 4, 6])
op(
    "roi_align",
    lambda x: F.avg_pool2d(x, 2),
    IMAGES,
    build=lambda g, x: g.roi_align(x, WHOLE, np.arange(2), (3, 2), aligned=True),
)
rule("RoiAlign", lambda x: x.mean((2, 3), True), IMAGES, constants=[WHOLE, np.arange(2)])

attend = partial(F.scaled_dot_product_attention, is_causal=True)
op("attention", attend, IMAGES, IMAGES, IMAGES, causal=True)
SEES = np.tri(6, k=-1, dtype=bool)  # The first query sees nothing.
ANGLES = FINITE_ROWS[None, :, :2].repeat(2, 0)


def attend_in_groups(query, key, value, mask):
    return F.scaled_dot_product_attention(query, key, value, mask, enable_gqa=True)


def rotate(x, cos, sin):
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


for mask in SEES, np.where(SEES, np.float32(0.5), np.float32(-INF)):
    grouped = np.tile(IMAGES / 4, (1, 2, 1, 1)), IMAGES, IMAGES, mask
    op("attention", attend_in_groups, *grouped, build=lambda g, *x: g.attention(*x[:3], mask=x[3]))
    rule("Attention", attend_in_groups, *grouped)
rule("GeGLU", lambda a, b: F.gelu(a) * b, IMAGES, FLAT_IMAGES)
rule("SwiGLU", lambda a, b: F.silu(a) * b, IMAGES, FLAT_IMAGES)
op("rotary_embedding", rotate, IMAGES, ANGLES, ANGLES)
rule("RotaryEmbedding", rotate, IMAGES[0], ANGLES, ANGLES, num_heads=1)

# Zeros keep a layer without biases at zero, and large inputs saturate its gates.
STEPS = np.stack([np.zeros((3, 4), "f"), np.float32(1e4) * FINITE_ROWS[1:4]])


def recurrent(function):
    def run(x, *weights):
        h = torch.zeros(1, 2, 3)
        state = (h, h) if function is torch.lstm else h
        return function(x, state, weights, False, 1, 0.0, False, False, True)[0]

    return run


def cell(function):
    h = torch.zeros(2, 3)
    return lambda x, *w: (
        function(x, (h, h), *w)[0] if function is torch.lstm_cell else function(x, h, *w)
    )


UNBIASED = {"hidden_size": 3, "bias": False}
op("lstm", recurrent(torch.lstm), STEPS, **UNBIASED)
op("gru", recurrent(torch.gru), STEPS, **UNBIASED)
op("rnn", recurrent(torch.rnn_tanh), STEPS, **UNBIASED)
op("rnn", recurrent(torch.rnn_relu), STEPS, nonlinearity="relu", **UNBIASED)
op("lstm_cell", cell(torch.lstm_cell), STEPS[:, 0].copy(), **UNBIASED)
op("gru_cell", cell(torch.gru_cell), STEPS[:, 0].copy(), **UNBIASED)

# ---- Picking: what is left out gets zero, whatever it holds

INDICES = np.array([1, 1, 3])
op("slice", lambda x: x[:, 1::2], ROWS, axis=1, start=1, step=2)
op("dynamic_slice", lambda x: x[:, 1:3], ROWS, axis=1, start=1, stop=3)
COLUMNS = np.tile(INDICES, (len(ROWS), 1))
op("gather", lambda x, i: x.gather(1, i), ROWS, COLUMNS, build=lambda g, x, i: g.gather(x, 1, i))
rule("GatherElements", lambda x, i: x.gather(1, i), ROWS, COLUMNS, axis=1)
both("gather_nd", "GatherND", lambda x, i: x[i[:, 0]], ROWS, INDICES[:, None])
both(
    "scatter_nd",
    "ScatterND",
    lambda x, i, u: x.index_put((i[:, 0],), u),
    ROWS,
    INDICES[1:, None],
    ROWS[-2:],
)
for ours, theirs in ("add", "sum"), ("mul", "prod"), ("max", "amax"), ("min", "amin"):
    arrays = FINITE_ROWS, COLUMNS[:6], FINITE_ROWS[::-1, :3].copy()

    def reduced(x, indices, updates, how=theirs):
        return x.scatter_reduce(1, indices, updates, how)

    op("scatter", reduced, *arrays, build=lambda g, x, i, u, how=ours: g.scatter(x, 1, i, u, how))
    rule("ScatterElements", reduced, *arrays, axis=1, reduction=ours)
op("sort", lambda x: x.sort(stable=True)[0], ROWS)
op("topk", lambda x: x.sort(stable=True, descending=True)[0][:, :2], ROWS, k=2)
op("cumsum", lambda x: x.cumsum(1), ROWS, axis=1)
rule("CumSum", lambda x: x.cumsum(1), ROWS, constants=[np.int64(1)])
op("split", lambda x: x[:, 1:], ROWS, build=lambda g, x: g.split(x, (1, 3), 1)[1])
op("take", lambda x, indices: x[:, indices], ROWS, INDICES, axis=1)
op("pad", lambda x: F.pad(x, (2, -1), value=-INF), ROWS, padding=[(2, -1)], value=-INF)
rule("Gather", lambda x, indices: x[:, indices], ROWS, INDICES, axis=1)
rule("Slice", lambda x: x[1:7], ROWS, constants=np.array([[1], [7]]))
rule("Trilu", torch.triu, ROWS)
for mode, onnx_mode in ("reflect", "reflect"), ("replicate", "edge"), ("circular", "wrap"):
    pad = partial(F.pad, pad=(2, 1), mode=mode)
    rule("Pad", pad, ROWS, constants=[np.array([0, 2, 0, 1])], mode=onnx_mode)
    if mode != "circular":
        op("pad", pad, ROWS, padding=[(2, 1)], mode=mode)

# PyTorch's own fake quantization passes the gradient straight through, and ours does not.
op(
    "fake_quantize",
    lambda x: (x / 0.25).clamp(-3, 252).round() * 0.25,
    POINTS,
    build=lambda g, x: g.fake_quantize(x, 0.25, 3.0),
)

# Those that have no gradient, and those that only move or pass on every element.
OTHER_OPS = """
    accuracy all any arange argmax argmin argsort begin_loop bernoulli bitwise_and bitwise_not
    bitwise_or bitwise_xor broadcast_to concat cond ctc_greedy_decode detach dynamic_reshape
    end_loop equal flatten greater greater_equal if_training isinf isnan less less_equal
    max_pool_indices non_max_suppression nonzero one_hot pixel_shuffle pixel_unshuffle rand
    rand_like randn randn_like reshape shape squeeze transpose trunc_divide unsqueeze
    mixup random_crop random_erasing random_flip random_resized_crop
"""
# The same, and those that have the gradient of an op above, as the recurrent rules do.
OTHER_RULES = """
    And ArgMax ArgMin Bernoulli BitwiseAnd BitwiseNot BitwiseOr BitwiseXor BlackmanWindow
    Compress Concat ConcatFromSequence Constant ConstantOfShape DepthToSpace Equal Expand
    EyeLike Flatten GRU Greater GreaterOrEqual HammingWindow HannWindow Hardmax Identity If
    IsInf IsNaN LSTM Less LessOrEqual Loop MelWeightMatrix Multinomial NonMaxSuppression NonZero
    Not OneHot Or RNN RandomNormal RandomNormalLike RandomUniform RandomUniformLike Range
    Reshape ReverseSequence Scan Scatter SequenceAt SequenceConstruct SequenceEmpty
    SequenceErase SequenceInsert SequenceLength Shape Size SpaceToDepth Split SplitToSequence
    Squeeze TensorScatter Tile TopK Transpose Unsqueeze Xor
    ConvInteger DequantizeLinear DynamicQuantizeLinear MatMulInteger QLinearConv QLinearMatMul
    QuantizeLinear
"""

# Any other op must be PyTorch's function of one tensor that has the same name.
RECORD = (Path(__file__).parents[1] / "project" / "abi.txt").read_text("utf-8")
for name in re.findall(r"^op (\w+)", RECORD, re.MULTILINE):
    if f"{name}-0" not in OPS and name not in OTHER_OPS.split():
        op(name, getattr(F, name, None) or getattr(torch, name), POINTS)

FINITE_UPSTREAM = {"ordinary": 1, "zero": 0}
UPSTREAM = FINITE_UPSTREAM | {"infinite": INF}


def assert_gradients_match(device, build, theirs, arrays, upstreams=UPSTREAM):
    inputs = {f"x{index}": x for index, x in enumerate(arrays)}
    g = hr.Graph()
    y = g.cast(build(g, *(g.input(n, x.shape, x.dtype.name) for n, x in inputs.items())), "float32")
    g.output("loss", g.sum(y * g.input("dy", y.shape)))
    model = hr.Model(g, device)
    own = {n: x.numpy() for n, x in model.parameters().items() if re.match(r"op\.(?!running)", n)}
    given = inputs | own
    tensors = {name: torch.tensor(x, requires_grad=x.dtype == "f") for name, x in given.items()}
    leaves = {name: x for name, x in tensors.items() if x.requires_grad}
    result = theirs(*tensors.values()).float()
    ordinary = np.random.default_rng(0).uniform(0.5, 2, y.shape).astype(np.float32)
    for upstream, factor in upstreams.items():
        dy = np.asarray(ordinary * np.float32(factor))
        found = model.gradients(inputs | {"dy": dy}, wrt=list(leaves), training=True)
        expected = torch.autograd.grad(result, list(leaves.values()), torch.tensor(dy), True)
        for name, slope in zip(leaves, expected, strict=True):
            finite = slope.isfinite().numpy()
            assert finite.any() or upstream == "infinite", "nothing is compared"
            actual, wanted = found[name].numpy()[finite], slope.numpy()[finite]
            where = f"{name}, {upstream} upstream"
            # Both sides are float32, and a sum cancels to a few roundings of its terms.
            floor = 1e-5 * max(np.median(np.abs(wanted)) if wanted.size else 0, 1)
            np.testing.assert_allclose(actual, wanted, 1e-4, floor, err_msg=where)


def names_in(table):
    return {key.partition("-")[0] for key in table}


def test_every_op_and_every_rule_is_accounted_for(op_signatures):
    ops = [line.partition("(")[0] for line in op_signatures]
    assert sorted([*names_in(OPS), *OTHER_OPS.split()]) == sorted(ops)
    manual = (Path(__file__).parents[2] / "docs/reference/onnx-support.md").read_text("utf-8")
    table = manual.partition("| Family | ONNX ops |")[2].partition("\n\n")[0]
    assert sorted([*names_in(RULES), *OTHER_RULES.split()]) == sorted(re.findall(r"`(\w+)`", table))


@pytest.mark.parametrize("case", OPS)
def test_an_op_has_pytorchs_gradient(device, case):
    assert_gradients_match(device, *OPS[case])


def included(path):
    def build(g, *values):
        return g.include(hr.load(path), {value.name: value for value in values}, ["y"])["y"]

    return build


@pytest.mark.parametrize("case", RULES)
def test_an_imported_node_has_pytorchs_gradient(device, case, tmp_path):
    theirs, arrays, constants, attributes = RULES[case]
    inputs = {f"x{index}": x for index, x in enumerate(arrays)}
    weights = {f"constant{index}": x for index, x in enumerate(constants)}
    nodes = [node(case.partition("-")[0], [*inputs, *weights], ["y"], **attributes)]
    path = saved(make_model(nodes, inputs, weights, opset=29), tmp_path)
    # An infinity at a positive x makes PRelu's weight NaN, where PyTorch passes it only to x.
    upstreams = FINITE_UPSTREAM if case.startswith("PRelu") else UPSTREAM
    assert_gradients_match(device, included(path), theirs, arrays, upstreams)


# ---- What PyTorch's exporters spell out as several nodes


def masked_attention(x):
    sees = torch.tensor([[1, 1, 0, 1, 0, 1]]).bool() & torch.tensor([[1, 0, 1, 1, 0, 1]]).bool().T
    x = x[None, None] / 4
    return F.scaled_dot_product_attention(x, x, x, sees)


SPELLED_OUT = {
    "std": lambda x: x.std(1),
    "biased_std": lambda x: x.std(1, correction=0, keepdim=True),
    "std_mean": lambda x: torch.std_mean(x, 1)[0],
    "norm": lambda x: x.norm(dim=1),
    "cubic_norm": lambda x: x.norm(3, dim=1),
    "largest_norm": lambda x: x.norm(INF, dim=1),
    "frobenius_norm": lambda x: torch.linalg.matrix_norm(x.reshape(-1, 2, 2)),
    "normalize": lambda x: F.normalize(x, eps=0.01),
    "distance": lambda x: F.pairwise_distance(x, x.abs(), eps=0.0),
    "clamp": lambda x: x.clamp(min=0) + x.clamp(max=2),
}


class SpelledOut(torch.nn.Module):
    def __init__(self, functions):
        super().__init__()
        self.functions = functions

    def forward(self, *inputs):
        pairs = zip(self.functions, inputs, strict=True)
        return torch.cat([function(x).flatten() for function, x in pairs])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])
def test_an_exported_function_keeps_its_gradient(device, dynamo, tmp_path):
    """They share a file, since an export takes seconds."""
    # dynamo masks with a finite number, so its file has other results for a fully masked row.
    functions = [*SPELLED_OUT.values(), *([] if dynamo else [masked_attention])]
    path, arrays = tmp_path / "model.onnx", [FINITE_ROWS.copy() for _ in functions]
    theirs = SpelledOut(functions).eval()
    names = {"input_names": [f"x{index}" for index in range(len(arrays))], "output_names": ["y"]}
    examples = tuple(map(torch.from_numpy, arrays))
    torch.onnx.export(theirs, examples, path, dynamo=dynamo, verbose=False, **names)
    assert_gradients_match(device, included(path), theirs, arrays, FINITE_UPSTREAM)
