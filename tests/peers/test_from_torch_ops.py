"""PyTorch's functions and layers, converted with a varying batch and length."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch_twins import Calling, check

pytestmark = pytest.mark.filterwarnings("ignore")


def written(change):
    def function(x):
        y = x * 1
        change(y, x)
        return y

    return function


def view_taken_before_a_write(x):
    y = x * 1
    early, other = y[:, 1], y.transpose(1, 2)
    other[..., 1:3].mul_(3)
    y.narrow(2, 3, 3).neg_()
    return early, other, y


def filled_step_by_step(x):
    y, state = torch.zeros(x.shape[0], 6), x[:, 0, 0]
    for step in range(6):
        y[:, step] = state = torch.tanh(state + x[:, -1, step])
    return y


def without_gradient(x):
    with torch.no_grad():
        scale = x.abs().mean(1, keepdim=True)
        scale += 1
    return x / scale + x.detach() * x


def written_after_detach(x):
    y, source = (x * 1).detach(), x * 1
    y[..., 0] = x[..., 1]
    follower = source.detach()
    source.mul_(2)
    return y, follower


def written_through_idle_dropout(x):
    y = x * 1
    F.dropout(y, 0.0)[..., 1:] += 1
    F.dropout(y, training=False).type_as(x).mul_(2)
    return y


def positions(x):
    angles = torch.arange(x.size(1)).unsqueeze(1) * torch.exp(torch.arange(0, 6, 2) * -0.3)
    table = torch.zeros(x.size(1), 6)
    table[:, 0::2], table[:, 1::2] = angles.sin(), angles.cos()
    return x + table


def top(x):
    return x.argmax(-1)


# Of x, which is (batch, length, 6).
FUNCTIONS = {
    "smooth": lambda x: [
        f(x) for f in (torch.sin, torch.atan, torch.erf, torch.expm1, torch.square)
    ],
    "positive": lambda x: [f(x.exp()) for f in (torch.log2, torch.log1p, torch.rsqrt, torch.log10)],
    "tiny": lambda x: (torch.log1p(x * 1e-9) * 1e9, torch.expm1(x * 1e-9) * 1e9),
    "rounding": lambda x: [f(3 * x) for f in (torch.floor, torch.round, torch.trunc, torch.sign)],
    "activations": lambda x: [
        f(x) for f in (F.mish, F.selu, F.celu, F.softsign, F.logsigmoid, F.glu)
    ],
    "more activations": lambda x: [f(x) for f in (F.hardswish, F.hardtanh, F.softshrink, F.silu)],
    "settings": lambda x: (F.gelu(x, approximate="tanh"), F.softplus(x, 2), F.leaky_relu(x, 0.3)),
    "arithmetic": lambda x: (torch.add(x, x, alpha=2), 1 - x, 2 / x.exp(), 2**x, x % 0.7),
    "promotion": lambda x: (top(x) / 2, top(x) * 0.5, (x > 0) * x, (x > 0) + (x > 1), top(x) > 2.5),
    "integers": lambda x: ((top(x) - 3) // 2, (top(x) - 3) % 2, (-top(x)).abs(), top(x).int() ** 2),
    "rounded division": lambda x: (
        torch.div(top(x) - 3, 2, rounding_mode="trunc"),
        x.detach() // 0.3,
    ),
    "logic": lambda x: ((x > 0) & ~(x > 1) | (x != x.relu()), torch.logical_not(x.relu())),
    "bounds": lambda x: (
        x.clamp(-0.5, 0.5),
        x.clamp(min=0.1),
        torch.max(x, -x),
        top(x).clamp(1, 3),
    ),
    "masks": lambda x: (
        x.masked_fill(x > 0, -1e9),
        torch.where(x > 0, x, 0.5),
        x.tril(),
        x.triu(1),
    ),
    "blends": lambda x: (torch.lerp(x, x.sin(), 0.3), torch.addcmul(x, x, x), x.nan_to_num()),
    "sums": lambda x: (x.sum(), x.mean((0, 2), True), x.prod(-1), (x > 0).sum(1), x.cumsum(1)),
    "extremes": lambda x: (x.max(), *x.max(1), *x.min(-1, True), x.amax((1, 2)), x.argmin()),
    "truth": lambda x: ((x > 1).any(-1), (x > -2).all()),
    "moments": lambda x: (x.var(1), x.std(-1, unbiased=False), *torch.var_mean(x), x.logsumexp(1)),
    "norms": lambda x: (x.norm(dim=-1), x.norm(1), F.normalize(x), F.cosine_similarity(x, x + 1)),
    "softmax": lambda x: (x.softmax(1), F.log_softmax(x, -1)),
    "losses": lambda x: (
        F.cross_entropy(x.transpose(1, 2), top(x.sin()), ignore_index=2, label_smoothing=0.1),
        F.nll_loss(x.flatten(0, 1), top(x).flatten()),
        F.binary_cross_entropy_with_logits(x, (x > 1).float()),
        F.mse_loss(x, x.sin()) + F.smooth_l1_loss(x, x.cos()) + F.l1_loss(x, x.cos()),
    ),
    "products": lambda x: (x @ x.mT, torch.einsum("bij,bik->bjk", x, x), x @ x[0, 0]),
    "other products": lambda x: (torch.baddbmm(x[..., :1], x, x.mT), torch.outer(x[0, 0], x[0, 1])),
    "reshapes": lambda x: (x.view(-1, 2, 3), x.flatten(0, 1), x.reshape(x.size(1), x.size(0), -1)),
    "axes": lambda x: (x.movedim(0, 2), x[0].T, x[:, None].squeeze(1), x.permute(2, 0, -2)),
    "slices": lambda x: (
        x[:, 1:],
        x[:, :-1, ::2],
        x[:, -1],
        x[:, x.size(1) // 2 :],
        x.narrow(2, 1, 2),
    ),
    "parts": lambda x: (*x.split([1, 5], 2), *x.chunk(2, 1), *x.unbind(2), *x.tensor_split(2, 2)),
    "joins": lambda x: (torch.cat([x, top(x)[..., None]], 2), torch.stack([x, -x], -1)),
    "repeats": lambda x: (x.repeat(2, 1, 2, 1), x[:1].expand_as(x), x.repeat_interleave(2, 1)),
    "moves": lambda x: (x.flip(1, 2), x.roll(2, 1), x.unfold(1, 3, 2), x.diagonal(0, 1, 2)),
    "rolls": lambda x: (x.roll((-2, 7), (1, 2)), x.roll(3), x.roll(x.size(1) // 2, -2)),
    "pads": lambda x: [F.pad(x, (1, 2), mode) for mode in ("reflect", "replicate", "circular")],
    "varying pads": lambda x: (F.pad(x, (1, -2), value=3), F.pad(x, (0, 0, 1, 6 - x.size(1)))),
    "sizes as numbers": lambda x: (x / x.size(1), x * x.size(1) ** -0.5, x * math.sqrt(x.size(-1))),
    "factories": lambda x: (x.new_ones(x.size(0), 2), torch.full_like(x, 2), torch.eye(x.size(1))),
    "ranges": lambda x: (torch.arange(1, x.size(1), 2), torch.linspace(-1, 1, 6) * x),
    "literals": lambda x: x * torch.tensor([1.0, 2, 3, 4, 5, 6]) + torch.tensor(2),
    "indices": lambda x: (x[:, [0, 2]], x[torch.arange(x.size(0)), top(x[..., 0])], x[..., top(x)]),
    "gathers": lambda x: (x.gather(2, top(x)[..., None]), x.index_select(2, top(x)[0])),
    "scatters": lambda x: (
        x.scatter(2, top(x)[..., None], 1),
        x.scatter_add(2, x.argsort() // 2, x),
    ),
    "order": lambda x: (*x.topk(2), *x.sort(1, descending=True), x.argsort(), F.one_hot(top(x), 6)),
    "sizes from data": lambda x: (x[x > 0], (x > 0).nonzero(), x[x[..., 0] > 0].sum(0)),
    "an item": lambda x: x * x.max().item(),
    "casts": lambda x: ((3 * x).long(), x.double().float(), top(x).to(x.dtype), x.bool()),
    "a written slice": written(lambda y, x: y[:, 1:, :2].copy_(x[:, :-1, 2:4])),
    "a written mask": written(lambda y, x: y.__setitem__(x > 0, 0.5)),
    "written indices": written(lambda y, x: y.__setitem__((..., [0, 3]), x[..., :2])),
    "added indices": written(lambda y, x: y.index_add_(2, torch.tensor([1, 1]), x[..., :2])),
    "a written reshape": written(lambda y, x: y.view(-1).add_(1).masked_fill_(x.view(-1) > 0, 2)),
    "a written copy": written(lambda y, x: y.transpose(1, 2).reshape(-1).zero_()),
    "a written input": lambda x: F.relu(x, inplace=True) + x,
    **{f.__name__: f for f in (view_taken_before_a_write, filled_step_by_step, without_gradient)},
    **{f.__name__: f for f in (written_after_detach, written_through_idle_dropout, positions)},
}


def sequences(batch, length):
    return {"x": torch.randn(batch, length, 6)}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function(name):
    torch.manual_seed(0)
    check(Calling(FUNCTIONS[name]), sequences, {"x": {0: "batch", 1: "length"}}, (3, 5), [(2, 8)])


@pytest.mark.parametrize("length", [3, 7])
def test_a_slice_may_be_longer_than_the_axis_in_one_call_and_shorter_in_another(length):
    def function(x):
        parts = x[:, -4:], x[..., :4, :], x[None, :, 1:6], x[torch.tensor([0]), -5:]
        parts += (x[..., : x.size(1)], x[:, :, -x.size(1) :].mT)
        y = x * 1
        y[:, :4] = 2 * x[:, -4:]
        return y, *(part.flatten(-2) * part.numel() for part in parts)

    others = [(2, n) for n in (2, 4, 9)]
    check(Calling(function), sequences, {"x": {0: "batch", 1: "length"}}, (3, length), others)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
def test_nearest_neighbours_are_the_ones_that_pytorch_picks(mode):
    def function(x, like):
        resized = [F.interpolate(x, None, factor, mode) for factor in (0.7, 1.1, 3)]
        return F.interpolate(x, like.shape[2:], mode=mode), *resized

    def signals(old, new):
        return {"x": torch.randn(1, 1, old), "like": torch.zeros(1, 1, new)}

    others = [(old, new) for old in (14, 26, 30) for new in (22, 46, 82)]
    check(Calling(function), signals, {"x": {2: "old"}, "like": {2: "new"}}, (12, 17), others)


def stirred(layer):
    with torch.no_grad():
        for tensor in layer.state_dict().values():
            if tensor.is_floating_point():
                tensor += 0.3 * torch.rand_like(tensor)
    return layer


# Of images with 4 channels.
IMAGE_LAYERS = {
    "convolutions": lambda: [
        nn.Conv2d(4, 6, (3, 2), 2, 1, 2, 2),
        nn.Conv2d(6, 2, 2, padding="same"),
    ],
    "padded convolution": lambda: [nn.Conv2d(4, 2, 3, padding=1, padding_mode="reflect")],
    "transposed": lambda: [nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2), nn.PReLU(6)],
    "signals": lambda: [nn.Flatten(2), nn.Conv1d(4, 3, 3), nn.MaxPool1d(2), nn.AvgPool1d(3, 1, 1)],
    "volumes": lambda: [nn.Unflatten(1, (2, 2)), nn.Conv3d(2, 3, 2), nn.AdaptiveAvgPool3d(1)],
    "pools": lambda: [nn.MaxPool2d(3, 2, 1, ceil_mode=True), nn.AvgPool2d(2, 1, 1, False, False)],
    "indices of maxima": lambda: [nn.MaxPool2d(2, return_indices=True)],
    "adaptive pools": lambda: [nn.AdaptiveAvgPool2d((4, 3)), nn.AdaptiveMaxPool2d((2, 1))],
    "global pools": lambda: [nn.AdaptiveMaxPool2d(1), nn.Flatten(2), nn.AdaptiveAvgPool1d(2)],
    "batch norms": lambda: [
        nn.BatchNorm2d(4, affine=False),
        nn.BatchNorm2d(4, 1e-3, 0.3),
        nn.SiLU(),
    ],
    "no statistics": lambda: [nn.BatchNorm2d(4, track_running_stats=False)],
    "other norms": lambda: [nn.GroupNorm(2, 4), nn.Tanh(), nn.InstanceNorm2d(4, affine=True)],
    "response norm": lambda: [nn.LocalResponseNorm(3, 0.5)],
    "weight norm": lambda: [nn.utils.parametrizations.weight_norm(nn.Conv2d(4, 2, 3))],
    "nearest": lambda: [
        nn.Upsample(scale_factor=(2, 1.5)),
        nn.Upsample((9, 7), mode="nearest-exact"),
    ],
    "bilinear": lambda: [nn.Upsample(scale_factor=2, mode="bilinear"), nn.UpsamplingBilinear2d(7)],
    "bicubic": lambda: [nn.Upsample((5, 11), mode="bicubic")],
    "antialiased": lambda: [
        Calling(lambda x: F.interpolate(x, 4, None, "bilinear", antialias=True))
    ],
    "to a skip's size": lambda: [
        Calling(lambda x: x + F.interpolate(x[..., ::2, ::2], x.shape[2:]))
    ],
    "shuffles": lambda: [nn.PixelShuffle(2), nn.PixelUnshuffle(2), nn.ChannelShuffle(2)],
    "patches": lambda: [nn.Unfold(2, stride=2)],
    "samples": lambda: [Calling(lambda x: F.grid_sample(x, x[:, :2].permute(0, 2, 3, 1).tanh()))],
    "one image": lambda: [Calling(lambda x: x[0]), nn.Conv2d(4, 2, 3), nn.MaxPool2d(2)],
}


@pytest.mark.parametrize("name", IMAGE_LAYERS)
def test_image_layer(name):
    def images(batch, height, width):
        return {"x": torch.randn(batch, 4, height, width)}

    torch.manual_seed(0)
    module, axes = stirred(nn.Sequential(*IMAGE_LAYERS[name]())), {0: "batch", 2: "h", 3: "w"}
    check(module, images, {"x": axes}, (3, 8, 10), [(2, 11, 9)])


def plain(layer, x, _lengths):
    return layer(x)


def from_a_state(layer, x, _lengths):
    return layer(x.transpose(0, 1), x[None, :, 0, :4].repeat(2, 1, 1))


def packed(layer, x, lengths, **options):
    y, state = layer(pack_padded_sequence(x, lengths.cpu(), True, enforce_sorted=False))
    return pad_packed_sequence(y, **options), state


def two_steps(cell, x, _lengths):
    return cell(x[:, 1], cell(x[:, 0]))


def padding(x, lengths):
    return torch.arange(x.size(1)) >= lengths[:, None]


def causal(x):
    return nn.Transformer.generate_square_subsequent_mask(x.size(1))


class OwnLstm(nn.LSTM):
    def forward(self, x):
        return super().forward(2 * x)[0]


def attention(**options):
    return nn.MultiheadAttention(6, 2, batch_first=True, **options)


def encoder():
    layer = nn.TransformerEncoderLayer(6, 2, 8, 0, "gelu", batch_first=True, norm_first=True)
    return nn.TransformerEncoder(layer, 2, nn.LayerNorm(6))


# A layer, how it is called, and the fused op that it has to become.
SEQUENCE_LAYERS = {
    "lstm": (lambda: nn.LSTM(6, 4, 2, batch_first=True, bidirectional=True), plain, "lstm"),
    "subclass": (lambda: OwnLstm(6, 4, bias=False), plain, "lstm"),
    "gru from a state": (lambda: nn.GRU(6, 4, 2), from_a_state, "gru"),
    "rnn": (lambda: nn.RNN(6, 4, nonlinearity="relu"), plain, "rnn"),
    "one sequence": (lambda: nn.LSTM(6, 4), lambda layer, x, _: layer(x[0]), "lstm"),
    "packed": (lambda: nn.LSTM(6, 4, bidirectional=True), packed, "lstm"),
    "packed, to a length": (
        lambda: nn.GRU(6, 4, 2, bidirectional=True),
        lambda *a: packed(*a, batch_first=True, padding_value=-1, total_length=a[1].size(1)),
        "gru",
    ),
    "lstm cell": (lambda: nn.LSTMCell(6, 4), two_steps, "lstm_cell"),
    "gru cell": (lambda: nn.GRUCell(6, 4, bias=False), two_steps, "gru_cell"),
    "rnn cell": (lambda: nn.RNNCell(6, 4), two_steps, "linear"),
    "layer norm": (lambda: nn.LayerNorm(6, bias=False), plain, "layer_norm"),
    "layer norm over two axes": (
        lambda: nn.Sequential(nn.Unflatten(2, (2, 3)), nn.LayerNorm((2, 3))),
        plain,
        "layer_norm",
    ),
    "rms norm": (lambda: nn.RMSNorm(6), plain, "rms_norm"),
    "padded embedding": (lambda: nn.Embedding(6, 3, 2), lambda e, x, _: e(top(x)), "embedding"),
    "attention": (attention, lambda a, x, n: a(x, x, x, padding(x, n)), "attention"),
    "cross attention": (
        lambda: nn.MultiheadAttention(6, 3, kdim=4, vdim=2, bias=False),
        lambda a, x, _: a(x[1:], x[..., :4], x[..., 4:], average_attn_weights=False),
        "attention",
    ),
    "a mask for each head": (
        attention,
        lambda a, x, _: a(x, x + 1, x, attn_mask=(x @ x.mT).repeat_interleave(2, 0))[0],
        "attention",
    ),
    "extra keys": (
        lambda: attention(add_bias_kv=True),
        lambda a, x, _: a(x, x, x, need_weights=False),
        "attention",
    ),
    "shared key heads": (
        lambda: nn.Linear(6, 12),
        lambda f, x, _: F.scaled_dot_product_attention(
            *(y.unflatten(2, (-1, 3)).transpose(1, 2) for y in (f(x), x, x)),
            is_causal=True,
            enable_gqa=True,
        ),
        "attention",
    ),
    "masked encoder": (
        encoder,
        lambda e, x, n: e(x, causal(x).isinf(), padding(x, n)),
        "attention",
    ),
    "causal encoder": (encoder, lambda e, x, _: e(x, causal(x), is_causal=True), "attention"),
    "transformer": (
        lambda: nn.Transformer(6, 2, 1, 1, 8, 0, batch_first=True),
        lambda t, x, n: t(x[:, 1:], x, tgt_mask=causal(x)),
        "attention",
    ),
}


@pytest.mark.parametrize("name", SEQUENCE_LAYERS)
def test_sequence_layer(name):
    def draw(batch, length):
        return {**sequences(batch, length), "lengths": torch.randint(1, length, (batch,))}

    torch.manual_seed(0)
    create, call, op = SEQUENCE_LAYERS[name]
    dynamic = {"x": {0: "batch", 1: "length"}, "lengths": {0: "batch"}}
    model = check(Calling(call, layer=stirred(create())), draw, dynamic, (3, 5), [(4, 8)])
    assert op in {node.op for node in model.nodes()}
