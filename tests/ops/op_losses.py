"""The losses and metrics: what they mean in float64 numpy, and how their arguments are drawn."""

import itertools

import numpy as np
import op_cases as draw
import op_references as ref
from op_cases import Case, floats, pick, positives, some

REDUCTIONS = "mean", "sum", "none"


def lengths_and_weights(optional):
    """Of the inputs after the target, only the lengths are integers."""
    lengths = [x for x in optional if x.dtype.kind != "f"]
    return next(iter(lengths), None), [x for x in optional if x.dtype.kind == "f"]


def reduce_counted(items, shares, counted, reduction):
    items, total = np.where(counted, items, 0.0), np.where(counted, shares, 0.0).sum()
    return {"none": items, "sum": items.sum(), "mean": items.sum() / (total or np.inf)}[reduction]


# ---- Classes


def classes_last(logits, target, axis):
    moved = np.moveaxis(target, axis, -1) if target.dtype.kind == "f" else target.astype(np.int64)
    return np.moveaxis(logits, axis, -1), moved


def cross_entropy(
    logits, target, *optional, reduction="mean", ignore_index=None, label_smoothing=0, axis=-1
):
    lengths, weights = lengths_and_weights(optional)
    logits, target = classes_last(logits, target, axis)
    classes, weight = logits.shape[-1], weights[0] if weights else 1
    given = ref.probabilities(target, classes)
    smoothed = given * (1 - label_smoothing) + label_smoothing / classes
    losses = -(smoothed * weight * ref.log_softmax(logits)).sum(-1)
    if target.dtype.kind == "f" or (ignore_index is None and not weights):
        return ref.reduce_valid(losses, lengths, reduction)
    counted = ref.validity(target.shape, lengths) & (target != ignore_index)
    return reduce_counted(losses, (given * weight).sum(-1), counted, reduction)


def accuracy(logits, target, lengths=None, top_k=1, ignore_index=None, axis=-1):
    logits, target = classes_last(logits, target, axis)
    labels = target.argmax(-1) if target.dtype.kind == "f" else target
    hits = (np.argsort(-logits, kind="stable")[..., :top_k] == labels[..., None]).any(-1)
    if ignore_index is None:
        return ref.reduce_valid(hits, lengths, "mean")
    counted = ref.validity(labels.shape, lengths) & (labels != ignore_index)
    return reduce_counted(hits, 1, counted, "mean")


def draw_classification(rng):
    case = draw.classification(rng)
    logits, target = case.inputs["logits"], case.inputs["target"]
    if target.dtype.kind != "f" and rng.random() < 0.5:
        ignored = pick(rng, (0, 200 if target.dtype == np.uint8 else -100))
        target[rng.random(target.shape) < 0.3] = case.attributes["ignore_index"] = ignored
    if rng.random() < 0.4:
        axis = case.attributes["axis"] = draw.draw_axis(rng, logits.ndim)
        for name in ("logits", "target") if target.dtype.kind == "f" else ("logits",):
            case.inputs[name] = np.moveaxis(case.inputs[name], -1, axis).copy()
    return case, logits.shape[-1]


def draw_cross_entropy(rng):
    case, classes = draw_classification(rng)
    case.attributes |= some(rng, reduction=pick(rng, REDUCTIONS))
    if rng.random() < 0.4:
        case.attributes["label_smoothing"] = pick(rng, (0.1, 0.5, 1.0))
    if rng.random() < 0.4:
        case.inputs["weight"] = positives(rng, classes) / 3
    return case


def draw_accuracy(rng):
    """Rounding makes ties, of which the first must win."""
    case, classes = draw_classification(rng)
    case.inputs["logits"] = pick(rng, (case.inputs["logits"], case.inputs["logits"].round()))
    case.attributes |= some(rng, top_k=min(pick(rng, (1, 2, 5)), classes))
    return case


# ---- Element by element


def l1_loss(prediction, target, lengths=None, reduction="mean"):
    return ref.reduce_valid(np.abs(prediction - target), lengths, reduction)


def huber_loss(prediction, target, lengths=None, reduction="mean", delta=1):
    error = np.abs(prediction - target)
    losses = np.where(error < delta, error**2 / 2, delta * (error - delta / 2))
    return ref.reduce_valid(losses, lengths, reduction)


def draw_huber(rng):
    case = draw.loss(draw.regression)(rng)
    return Case(case.inputs, case.attributes | some(rng, delta=pick(rng, (0.25, 2.0))))


def binary_cross_entropy(logits, target, *optional, reduction="mean"):
    lengths, weights = lengths_and_weights(optional)
    weight, pos_weight = [*weights, 1, 1][:2]
    p = ref.sigmoid(logits)
    losses = -weight * (pos_weight * target * np.log(p) + (1 - target) * np.log(1 - p))
    return ref.reduce_valid(losses, lengths, reduction)


def draw_binary_cross_entropy(rng):
    shape = draw.draw_shape(rng, 0, 4)
    target = np.asarray(rng.random(shape), np.float32)
    inputs = {"logits": floats(rng, shape), "target": pick(rng, (target, np.array(target.round())))}
    inputs = draw.with_padding(rng, inputs, len(shape))
    for name in ("weight", "pos_weight")[: rng.integers(3)]:
        inputs[name] = positives(rng, draw.broadcastable(rng, shape))
    return Case(inputs, some(rng, reduction=pick(rng, REDUCTIONS)))


def reduce_divergence(terms, lengths, reduction):
    if reduction != "batchmean":
        return ref.reduce_valid(terms, lengths, reduction)
    return ref.reduce_valid(terms, lengths, "sum") / np.float64(len(np.atleast_1d(terms)))


def kl_div(log_probs, target, lengths=None, reduction="mean", log_target=False):
    target = np.exp(target) if log_target else target
    return reduce_divergence(target * (np.log(target) - log_probs), lengths, reduction)


def kl_div_scale(log_probs, target, lengths=None, reduction="mean", log_target=False):
    target = np.exp(target) if log_target else target
    terms = target * (np.abs(np.log(target)) + np.abs(log_probs))
    return reduce_divergence(terms, lengths, reduction)


def draw_kl_div(rng):
    shape = draw.draw_shape(rng, 0, 4)
    attributes = some(
        rng, reduction=pick(rng, (*REDUCTIONS, "batchmean")), log_target=pick(rng, (False, True))
    )
    target = (floats if attributes.get("log_target") else positives)(rng, shape)
    inputs = {"log_probs": floats(rng, shape), "target": target}
    return Case(draw.with_padding(rng, inputs, len(shape)), attributes)


# ---- CTC


def ctc_of_one(log_probs, target, blank):
    states = np.full(2 * len(target) + 1, blank)
    states[1::2] = target
    skips = np.zeros(len(states), bool)
    skips[3::2] = target[1:] != target[:-1]
    alphas = np.where(np.arange(len(states)) == 0, 0, -np.inf)  # As if after a blank.
    for row in log_probs:
        before = np.concatenate([[-np.inf] * 2, alphas])
        moved = np.logaddexp(before[1:-1], np.where(skips, before[:-2], -np.inf))
        alphas = np.logaddexp(alphas, moved) + row[states]
    return -np.logaddexp.reduce(alphas[-2:])


def trimmed(rows, lengths):
    return list(rows) if lengths is None else [x[:n] for x, n in zip(rows, lengths, strict=True)]


def ctc_loss(
    log_probs,
    targets,
    input_lengths=None,
    target_lengths=None,
    blank=0,
    reduction="mean",
    zero_infinity=False,
):
    scores = trimmed(ref.log_softmax(log_probs), input_lengths)
    targets = trimmed(targets, target_lengths)
    losses = np.array([ctc_of_one(*pair, blank) for pair in zip(scores, targets, strict=True)])
    losses = np.where(np.isinf(losses) & zero_infinity, 0, losses)
    if reduction == "mean":
        losses = losses / [max(len(target), 1) for target in targets]
    return ref.reduce_valid(losses, None, reduction)


def ctc_greedy_decode(log_probs, input_lengths=None, blank=0):
    """Both results, as one vector."""
    labels, lengths = np.full(log_probs.shape[:2], blank), np.zeros(len(log_probs), np.int64)
    for row, best in enumerate(trimmed(log_probs.argmax(-1), input_lengths)):
        kept = [label for label, _ in itertools.groupby(best) if label != blank]
        labels[row, : len(kept)], lengths[row] = kept, len(kept)
    return np.concatenate([labels.ravel(), lengths])


def draw_steps(rng):
    batch, steps = pick(rng, (0, 1, 1, 2, 2, 3, 3, 5)), pick(rng, (0, 1, 2, 5, 8, 9, 9, 17, 17))
    classes = pick(rng, (2, 3, 5, 33))
    inputs = {"log_probs": floats(rng, (batch, steps, classes))}
    if rng.random() < 0.7:
        inputs["input_lengths"] = draw.draw_lengths(rng, batch, steps)
        draw.spoil_padding(inputs["log_probs"], inputs["input_lengths"])
    return Case(inputs, some(rng, blank=int(rng.integers(classes))))


def draw_ctc_loss(rng):
    case = draw_steps(rng)
    log_probs = case.inputs.pop("log_probs")
    batch, steps, classes = log_probs.shape
    targets = rng.integers(classes - 1, size=(batch, rng.integers(steps // 2 + 2)))
    targets += targets >= case.attributes.get("blank", 0)
    targets = targets.astype(pick(rng, ("int64", "int32", "uint8")))
    inputs = {"log_probs": log_probs, "targets": targets} | case.inputs
    if "input_lengths" in inputs and rng.random() < 0.8:
        inputs["target_lengths"] = draw.draw_lengths(rng, *targets.shape)
        draw.spoil_padding(targets, inputs["target_lengths"])
    options = some(rng, reduction=pick(rng, REDUCTIONS), zero_infinity=bool(rng.random() < 0.8))
    return Case(inputs, case.attributes | options)
