"""One row for each op: what it means, how its arguments are drawn, and how exact it must be."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import op_augmentation as aug
import op_cases as draw
import op_functions as fun
import op_images as img
import op_losses as loss
import op_picking as pk
import op_references as ref
import op_resampling as res
import op_selection as sel
import op_sequences as seq
import op_transposed as up


@dataclass(frozen=True)
class Op:
    reference: Callable
    draw: Callable
    # The error allowed in each element, in float32 epsilons of its scale. 0.5 is correct rounding.
    epsilons: float = 0
    # That scale, from the reference's arguments, where terms can cancel. Else it is the result.
    scale: Callable | None = None
    differentiable: bool = True
    dtype: str | None = None  # Of the result, if that is not the first argument's.


def on_magnitudes(function):
    """The scale of a sum of products: what it would come to if no term were negative."""
    return lambda *arrays, **attributes: function(*map(np.abs, arrays), **attributes)


def dense_scale(*arrays, **attributes):
    return on_magnitudes(ref.linear)(*arrays) + np.abs(ref.dense(*arrays, **attributes))


def at_least_one(function):
    """The scale of a logarithm, whose error is absolute near zero."""
    return lambda *arrays, **attributes: 1 + np.abs(function(*arrays, **attributes))


def averaging(reference, draw):
    return Op(reference, draw, 3, on_magnitudes(reference))


def comparison(reference):
    return Op(reference, sel.draw_comparison, differentiable=False, dtype="bool")


def rms_norm(x, weight=1, eps=2.0**-23, **_):
    return x / np.sqrt((x**2).mean(-1, keepdims=True) + eps) * weight


def draw_rms_norm(rng):
    case = seq.draw_layer_norm(rng)
    case.attributes.pop("bias", None)
    case.parameters.pop("bias", None)
    return case


OPS = {
    "dense": Op(ref.dense, draw.dense, 3, dense_scale),
    "linear": Op(ref.linear, draw.linear, 3, on_magnitudes(ref.linear)),
    "matmul": Op(np.matmul, draw.matmul, 3, on_magnitudes(np.matmul)),
    "relu": Op(ref.ACTIVATIONS["relu"], draw.unary()),
    "leaky_relu": Op(ref.ACTIVATIONS["leaky_relu"], draw.unary(negative_slope=(0, 0.2, -3)), 1),
    "elu": Op(ref.ACTIVATIONS["elu"], draw.unary(alpha=(0.3, 2, -1)), 3),
    "sigmoid": Op(ref.sigmoid, draw.unary(), 3),
    "tanh": Op(np.tanh, draw.unary(), 3),
    "gelu": Op(ref.ACTIVATIONS["gelu"], draw.unary(), 3, np.abs),
    "silu": Op(ref.ACTIVATIONS["silu"], draw.unary(), 3),
    "softplus": Op(ref.ACTIVATIONS["softplus"], draw.unary(), 3),
    "softsign": Op(lambda x: x / (1 + np.abs(x)), draw.unary(sel.wide), 1.5),
    "relu6": Op(lambda x: np.clip(x, 0, 6), draw.unary(sel.wide)),
    "hardsigmoid": Op(sel.hardsigmoid, draw.unary(sel.wide), 1),
    "hardswish": Op(lambda x: x * sel.hardsigmoid(x), draw.unary(sel.wide), 1.5),
    "erf": Op(sel.erf, draw.unary(sel.wide), 3),
    "exp": Op(np.exp, draw.unary(), 2),
    "log": Op(np.log, draw.unary(draw.positives), 2),
    "sqrt": Op(np.sqrt, draw.unary(draw.positives), 0.5),
    "abs": Op(np.abs, draw.unary()),
    "neg": Op(np.negative, draw.unary()),
    "sin": Op(np.sin, draw.unary(sel.wide), 2),
    "cos": Op(np.cos, draw.unary(sel.wide), 2),
    "tan": Op(np.tan, draw.unary(fun.off_the_poles), 3),
    "asin": Op(np.arcsin, draw.unary(fun.within_one), 3),
    "acos": Op(np.arccos, draw.unary(fun.within_one), 3),
    "atan": Op(np.arctan, draw.unary(sel.wide), 2),
    "sinh": Op(np.sinh, draw.unary(sel.wide), 3),
    "cosh": Op(np.cosh, draw.unary(sel.wide), 3),
    "asinh": Op(np.arcsinh, draw.unary(sel.wide), 3),
    "acosh": Op(np.arccosh, draw.unary(fun.above_one), 3),
    "atanh": Op(np.arctanh, draw.unary(fun.within_one), 3),
    "floor": Op(np.floor, draw.unary(fun.quarters), differentiable=False),
    "ceil": Op(np.ceil, draw.unary(fun.quarters), differentiable=False),
    "round": Op(np.round, draw.unary(fun.quarters), differentiable=False),
    "fake_quantize": Op(fun.fake_quantize, fun.draw_fake_quantize, differentiable=False),
    "isnan": Op(np.isnan, draw.unary(fun.specials), differentiable=False, dtype="bool"),
    "isinf": Op(np.isinf, draw.unary(fun.specials), differentiable=False, dtype="bool"),
    "fmod": Op(fun.fmod, fun.draw_fmod),
    "bitwise_and": Op(np.bitwise_and, fun.draw_bitwise, differentiable=False),
    "bitwise_or": Op(np.bitwise_or, fun.draw_bitwise, differentiable=False),
    "bitwise_xor": Op(np.bitwise_xor, fun.draw_bitwise, differentiable=False),
    "bitwise_not": Op(np.invert, draw.unary(fun.bits), differentiable=False),
    "any": Op(np.any, fun.draw_truths, differentiable=False, dtype="bool"),
    "all": Op(np.all, fun.draw_truths, differentiable=False, dtype="bool"),
    "argmin": Op(fun.argmin, draw.argmax, differentiable=False, dtype="int64"),
    "einsum": Op(fun.einsum, fun.draw_einsum, 4, on_magnitudes(fun.einsum)),
    "bernoulli": Op(lambda p: p, fun.draw_certainties, differentiable=False),
    "detach": Op(lambda x: x, draw.unary(), differentiable=False),
    "dropout": Op(lambda x, **_: x, draw.unary(p=(0, 0.1, 0.9))),
    "if_training": Op(lambda _, evaluation: evaluation, draw.modes),
    "add": Op(np.add, draw.binary(integers=True), 0.5),
    "sub": Op(np.subtract, draw.binary(integers=True), 0.5),
    "mul": Op(np.multiply, draw.binary(integers=True), 0.5),
    "div": Op(np.divide, draw.binary(), 0.5),
    "pow": Op(np.power, draw.binary(draw.positives), 4),
    "maximum": Op(np.maximum, draw.binary(integers=True)),
    "minimum": Op(np.minimum, draw.binary(integers=True)),
    "trunc_divide": Op(sel.trunc_divide, sel.draw_division, differentiable=False),
    "clip": Op(sel.clip, sel.draw_clip),
    "equal": comparison(np.equal),
    "less": comparison(np.less),
    "less_equal": comparison(np.less_equal),
    "greater": comparison(np.greater),
    "greater_equal": comparison(np.greater_equal),
    "where": Op(lambda a, b, condition: np.where(condition, a, b), sel.draw_where),
    "cast": Op(lambda x, dtype: x.astype(dtype), draw.cast, differentiable=False),
    "reshape": Op(ref.reshape, draw.reshape),
    "flatten": Op(ref.flatten, draw.flatten),
    "squeeze": Op(np.squeeze, draw.squeeze),
    "unsqueeze": Op(np.expand_dims, draw.unsqueeze),
    "transpose": Op(np.transpose, draw.transpose),
    "concat": Op(lambda *arrays, axis=0: np.concatenate(arrays, axis), draw.concat),
    "slice": Op(ref.slice_, draw.slice_),
    "split": Op(pk.split, pk.draw_split),
    "gather": Op(pk.gather, pk.draw_gather),
    "gather_nd": Op(pk.gather_nd, pk.draw_gather_nd),
    "scatter": Op(pk.scatter, pk.draw_scatter, 2.5, pk.scatter_scale(pk.scatter)),
    "scatter_nd": Op(pk.scatter_nd, pk.draw_scatter_nd, 3, pk.scatter_scale(pk.scatter_nd)),
    "one_hot": Op(pk.one_hot, pk.draw_one_hot, differentiable=False),
    "argsort": Op(pk.argsort, pk.draw_sort, differentiable=False, dtype="int64"),
    "sort": Op(pk.sort, pk.draw_sort),
    "topk": Op(pk.topk, pk.draw_topk),
    "cumsum": Op(pk.cumsum, pk.draw_cumsum, 0.5, on_magnitudes(pk.cumsum)),
    "nonzero": Op(np.argwhere, pk.draw_nonzero, differentiable=False, dtype="int64"),
    "non_max_suppression": Op(
        pk.non_max_suppression, pk.draw_boxes, differentiable=False, dtype="int64"
    ),
    "take": Op(sel.take, sel.draw_take),
    "shape": Op(
        lambda x: np.array(x.shape, np.int64), sel.draw_any, differentiable=False, dtype="int64"
    ),
    "arange": Op(
        lambda stop: np.arange(stop), sel.draw_arange, differentiable=False, dtype="int64"
    ),
    "broadcast_to": Op(sel.broadcast_to, sel.draw_broadcast),
    "dynamic_reshape": Op(np.reshape, sel.draw_dynamic_reshape),
    "dynamic_slice": Op(ref.slice_, sel.draw_dynamic_slice),
    "prod": Op(np.prod, sel.draw_prod, 0.5, sel.prod_scale),
    "sum": Op(np.sum, draw.reduction(empty=True), 2, on_magnitudes(np.sum)),
    "mean": Op(ref.mean, draw.reduction(empty=True), 3, on_magnitudes(ref.mean)),
    "max": Op(np.max, draw.reduction(empty=False)),
    "min": Op(np.min, draw.reduction(empty=False)),
    "argmax": Op(
        lambda x, axis=-1, **rest: x.argmax(axis, **rest),
        draw.argmax,
        differentiable=False,
        dtype="int64",
    ),
    "softmax": Op(ref.softmax, draw.softmax, 8),
    "log_softmax": Op(ref.log_softmax, draw.along_axis, 3, at_least_one(ref.log_softmax)),
    "embedding": Op(seq.embedding, seq.draw_embedding, dtype="float32"),
    "layer_norm": Op(seq.layer_norm, seq.draw_layer_norm, 4, seq.layer_norm_scale),
    "rms_norm": Op(rms_norm, draw_rms_norm, 4),
    "attention": Op(seq.attention, seq.draw_attention, 8, seq.attention_scale),
    "rotary_embedding": Op(
        seq.rotary_embedding, seq.draw_rotary_embedding, 1, seq.rotary_embedding_scale
    ),
    "conv1d": Op(img.conv_layer, img.draw_conv(1), 4, img.conv_layer_scale),
    "conv2d": Op(img.conv_layer, img.draw_conv(2), 4, img.conv_layer_scale),
    "conv3d": Op(img.conv_layer, img.draw_conv(3), 4, img.conv_layer_scale),
    "conv_transpose1d": Op(up.layer, up.draw_layer(1), 4, up.layer_scale),
    "conv_transpose2d": Op(up.layer, up.draw_layer(2), 4, up.layer_scale),
    "conv_transpose3d": Op(up.layer, up.draw_layer(3), 4, up.layer_scale),
    "convolve_transposed": Op(up.convolve, up.draw_function, 4, on_magnitudes(up.convolve)),
    "convolve": Op(img.convolve, img.draw_convolve, 4, on_magnitudes(img.convolve)),
    "max_pool1d": Op(img.max_pool, img.draw_pool(1)),
    "max_pool2d": Op(img.max_pool, img.draw_pool(2)),
    "max_pool3d": Op(img.max_pool, img.draw_pool(3)),
    "max_pool_indices": Op(
        img.max_pool_indices, img.draw_pool_indices, differentiable=False, dtype="int64"
    ),
    "avg_pool1d": averaging(img.avg_pool, img.draw_pool(1, mean=True)),
    "avg_pool2d": averaging(img.avg_pool, img.draw_pool(2, mean=True)),
    "avg_pool3d": averaging(img.avg_pool, img.draw_pool(3, mean=True)),
    "adaptive_avg_pool2d": averaging(img.adaptive_avg_pool2d, img.draw_adaptive),
    "global_avg_pool": averaging(img.global_pool(np.mean), img.draw_global),
    "global_max_pool": Op(img.global_pool(np.max), img.draw_global),
    "batch_norm": Op(img.batch_norm, img.draw_batch_norm, 3, img.batch_norm_scale),
    "local_response_norm": Op(img.local_response_norm, img.draw_response_norm, 6),
    "pad": Op(img.pad, img.draw_pad),
    "resize": Op(res.resize, res.draw_resize(dynamic=False), 4, res.resize_scale),
    "dynamic_resize": Op(res.resize, res.draw_resize(dynamic=True), 4, res.resize_scale),
    "random_crop": Op(aug.centre_crop, aug.draw_crop),
    "random_resized_crop": Op(aug.resize_whole, aug.draw_resized_crop, 4, aug.resize_scale),
    "random_flip": Op(aug.unchanged, aug.draw_flip),
    "random_erasing": Op(aug.unchanged, aug.draw_erasing),
    "mixup": Op(aug.mixup, aug.draw_mixup, dtype="float32"),
    "pixel_shuffle": Op(res.pixel_shuffle, res.draw_shuffle("upscale_factor")),
    "pixel_unshuffle": Op(res.pixel_unshuffle, res.draw_shuffle("downscale_factor")),
    "group_norm": Op(res.group_norm, res.draw_group_norm(grouped=True), 4, res.group_norm_scale),
    "instance_norm": Op(
        res.group_norm, res.draw_group_norm(grouped=False), 4, res.group_norm_scale
    ),
    "grid_sample": Op(res.grid_sample, res.draw_grid_sample, 4, res.grid_sample_scale),
    "roi_align": Op(res.roi_align, res.draw_roi_align, 4, res.roi_align_scale),
    "stft": Op(res.stft, res.draw_stft, 3, res.stft_scale),
    "cross_entropy": Op(
        loss.cross_entropy, loss.draw_cross_entropy, 4, at_least_one(loss.cross_entropy)
    ),
    "binary_cross_entropy_with_logits": Op(
        loss.binary_cross_entropy, loss.draw_binary_cross_entropy, 4
    ),
    "kl_div": Op(loss.kl_div, loss.draw_kl_div, 4, loss.kl_div_scale),
    "ctc_loss": Op(loss.ctc_loss, loss.draw_ctc_loss, 4, at_least_one(loss.ctc_loss)),
    "ctc_greedy_decode": Op(
        loss.ctc_greedy_decode, loss.draw_steps, differentiable=False, dtype="int64"
    ),
    "l1_loss": Op(loss.l1_loss, draw.loss(draw.regression), 3),
    "huber_loss": Op(loss.huber_loss, loss.draw_huber, 4),
    "mse_loss": Op(ref.mse_loss, draw.loss(draw.regression), 4),
    "accuracy": Op(loss.accuracy, loss.draw_accuracy, 1, differentiable=False),
}

CONTROL_OPS = "cond", "begin_loop", "end_loop"  # They have no row: see test_control_flow.py.
