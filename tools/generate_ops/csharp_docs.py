"""The XML docs of C#'s methods."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from xml.sax.saxutils import escape

from . import prose
from .csharp_names import WIDTH, camel, pascal
from .registry import Argument, Op

# For arguments that have no doc in the registry, by name or by "op.name". Any other is referred to
# its op's description, so a new op needs nothing here.
MEANINGS = {
    "a": "The first operand.",
    "affine": "Whether the layer learns a weight and a bias for each channel.",
    "arange.stop": "The number to stop before.",
    "axes": "For each axis of the result, the axis of `x` that it is.",
    "axis": "The axis to work along. A negative one counts from the last.",
    "b": "The second operand.",
    "begin_loop.count": "The most steps that the loop takes.",
    "bernoulli.p": "The probability of a 1, for each element.",
    "broadcast_to.shape": "The shape to broadcast with.",
    "clip.max": "The upper bound, or null for none.",
    "clip.min": "The lower bound, or null for none.",
    "concat.values": "The values to join, in order.",
    "cond.condition": "One bool, which chooses the branch.",
    "cubic_coeff_a": "The coefficient of cubic interpolation.",
    "descending": "Whether the largest element comes first.",
    "direction": "The way in which images are mirrored.",
    "downscale_factor": "What the height and the width are divided by.",
    "dropout.p": "The probability that an element is zeroed.",
    "dtype": "The type of the result's elements.",
    "dynamic_resize.mode": "How values between elements are found.",
    "dynamic_resize.size": "The new extents.",
    "elementwise_affine": "Whether the layer learns a weight for each element of the last axis.",
    "elu.alpha": "Scales the negative side.",
    "embedding.indices": "The tokens, as integers.",
    "embedding_dim": "The length of each token's vector.",
    "end_axis": "The last of the axes. A negative one counts from the end.",
    "end_loop.step": "The first result of `begin_loop`.",
    "end_loop.values": "The states' next values, and then those to stack.",
    "eps": "A small number that keeps the denominator above 0.",
    "equation": "The letters of each operand's axes, and of the result's.",
    "grid": "The points to sample at.",
    "grid_sample.mode": "How values between elements are found.",
    "hidden_size": "The number of features in the state.",
    "if_false": "The result if the condition does not hold.",
    "if_training.evaluation": "The result outside training.",
    "if_training.training": "The result in training.",
    "if_true": "The result if the condition holds.",
    "indices": "The positions, as integers.",
    "interpolation": "How values between elements are found.",
    "iou_threshold": "The intersection over union above which a box is dropped.",
    "keepdims": "Whether the axis stays, with an extent of 1.",
    "kernel_size": "The size of the window.",
    "largest": "False takes the smallest elements instead.",
    "lengths": "The length of each row of the batch.",
    "local_response_norm.alpha": "Multiplies the mean square.",
    "local_response_norm.before": "How many of the channels precede an element's own.",
    "local_response_norm.beta": "The exponent of the denominator.",
    "local_response_norm.k": "Is added to the scaled mean square.",
    "local_response_norm.size": "The number of channels in the mean.",
    "logits": "The scores, before they are made probabilities.",
    "momentum": "How far each training step moves the running statistics.",
    "name": "Labels the node. Null picks a name.",
    "nearest_mode": "How the nearest element is chosen.",
    "negative_slope": "The slope below 0.",
    "nonlinearity": "The function that is applied at each step.",
    "num_classes": "The number of classes.",
    "num_embeddings": "The number of tokens in the vocabulary.",
    "num_groups": "The number of groups that the channels are divided into.",
    "operands": "The values to work on, in order.",
    "out_channels": "The number of channels in the result.",
    "output_size": "The height and the width of the result.",
    "pad_mode": "What fills the margin.",
    "padding_mode": "What fills the margin.",
    "prediction": "What the model gives.",
    "random_erasing.p": "The probability that an image gets a rectangle.",
    "random_flip.p": "The probability that an image is mirrored.",
    "reduction": "How the results are combined.",
    "resize.mode": "How values between elements are found.",
    "shape": "The extents that the result is to have.",
    "stacked": "How many of the values are stacked, and are not states.",
    "start": "The first position.",
    "start_axis": "The first of the axes. A negative one counts from the end.",
    "step": "The distance between positions.",
    "stop": "The position to stop before.",
    "target": "What the model should give.",
    "topk.k": "How many elements to take.",
    "units": "The number of features in the result.",
    "unsqueeze.axis": "The new axis's place in the result. A negative one counts from the end.",
    "updates": "What is written at those positions.",
    "upscale_factor": "What the height and the width are multiplied by.",
    "weight": "The weight, such as a parameter of your own.",
    "where.a": "The elements where the condition holds.",
    "where.b": "The elements where it does not.",
    "where.condition": "The bools that choose.",
    "x": "The input.",
}

# The same, for names whose meaning depends on the type.
MEANINGS_BY_TYPE = {
    ("bias", "bool"): "Whether the layer learns a bias.",
    ("bias", "value"): "The bias to add, or null for none.",
}

# Ops that refuse no input for its dtype.
ANY_DTYPE = {
    *("all", "any", "argsort", "cast", "detach", "flatten", "nonzero", "pixel_shuffle"),
    *("pixel_unshuffle", "rand_like", "randn_like", "random_flip", "reshape", "shape", "slice"),
    *("sort", "split", "squeeze", "transpose", "unsqueeze"),
}

# Topics whose ops need certain axes, even if they have one input and no setting for an axis.
SHAPED_TOPICS = {"augmentation", "images", "pooling"}


def _tag(op: Op, op_names: set[str], tag: str, paragraphs: list[str]) -> list[str]:
    """An element of the XML doc, with the names of arguments and ops as C# has them."""
    own = {argument.name for argument in op.arguments}

    def translated(text: str) -> str:
        text = re.sub(r"\w+", lambda w: camel(w[0]) if w[0] in own else w[0], text)
        text = re.sub(
            r"`(\w+)`", lambda w: f"`{pascal(w[1])}`" if w[1] in op_names - own else w[0], text
        )
        return re.sub(r"`(.+?)`", r"<c>\1</c>", escape(text))

    text = " ".join(translated(prose.without_links(paragraph)) for paragraph in paragraphs)
    start, end = f"    /// <{tag}>", f"</{tag.split()[0]}>"
    if len(start + text + end) <= WIDTH:
        return [start + text + end] if text else []
    return [start, *prose.wrap(text, WIDTH, "    /// "), f"    /// {end}"]


def _meaning(op: Op, argument: Argument) -> str:
    doc = (
        argument.doc
        or MEANINGS.get(f"{op.name}.{argument.name}")
        or MEANINGS_BY_TYPE.get((argument.name, argument.type))
        or MEANINGS.get(argument.name)
        or f"The op's {'input' if argument in op.inputs else 'setting'} `{argument.name}`."
    )
    return prose.meaning(op, replace(argument, doc=doc))


def _returns(op: Op) -> str:
    if op.gives_list:
        return f"The {op.results[0].name}, as new values of this graph."
    if len(op.results) > 1:
        names = re.sub(r"\w+", lambda name: pascal(name[0]), prose.results(op))
        return f"`({names})`, as new values of this graph."
    return "The result, as a new value of this graph."


def _takes_any_shape(op: Op) -> bool:
    return (
        [x.type for x in op.inputs] == ["value"]
        and all(setting.type in ("float", "string", "dtype", "bool") for setting in op.attributes)
        and not op.is_layer
        and op.topic not in SHAPED_TOPICS
    )


def _exceptions(op: Op) -> Iterator[tuple[str, str]]:
    """What adding the op can throw, and why."""
    if not _takes_any_shape(op):
        yield "Shape", "An input's shape does not fit the op or its other arguments."
    if any(x.type == "value_or_number" for x in op.inputs):
        yield "DType", "An input's type does not fit the op, or cannot hold a number beside it."
    elif op.name not in ANY_DTYPE:
        yield "DType", "An input's type does not fit the op."
    if op.is_layer:
        yield "UnknownName", "The name is taken, or the layer to reuse lacks a parameter."
    else:
        yield "UnknownName", "The name is taken."
    yield "InvalidArgument", "An argument is not valid, such as a value of another graph."


def comment(
    op: Op, op_names: set[str], arguments: Sequence[Argument], unseen_defaults: set[str]
) -> list[str]:
    """For a method of `op` that takes `arguments`.

    `unseen_defaults` names those whose default the declaration does not show.
    """
    first, *rest = op.doc.split("\n")
    lines = [*_tag(op, op_names, "summary", [first]), *_tag(op, op_names, "remarks", rest)]
    for argument in arguments:
        text = _meaning(op, argument)
        if argument.name in unseen_defaults:
            text += f" By default, {argument.default}."
        lines += _tag(op, op_names, f'param name="{camel(argument.name)}"', [text])
    lines += _tag(op, op_names, "returns", [_returns(op)])
    for kind, cause in _exceptions(op):
        lines += _tag(op, op_names, f'exception cref="{kind}Exception"', [cause])
    return lines
