"""References and draws for the ops that cut, pick, scatter, sort and accumulate."""

import numpy as np
from op_cases import DTYPES, Case, draw_axis, draw_shape, pick, some, storable, values


def joined(*results):
    """As op_checks.joined has them."""
    return np.concatenate([part.ravel().astype(results[0].dtype) for part in results])


def split(x, sizes=None, axis=0, parts=None):
    if parts is not None:
        sizes = [-(-x.shape[axis] // parts)] * parts
    return joined(*np.split(x, np.cumsum(sizes)[:-1], axis))


def draw_split(rng):
    x = storable(rng, draw_shape(rng, 1))
    attributes = some(rng, axis=draw_axis(rng, x.ndim))
    if rng.random() < 0.5:
        return Case({"x": x}, attributes | {"parts": int(rng.integers(1, 6))})
    extent = x.shape[attributes.get("axis", 0)]
    cuts = np.sort(rng.integers(extent + 1, size=rng.integers(1, 5)))
    return Case({"x": x}, attributes | {"sizes": tuple(np.diff([0, *cuts, extent]).tolist())})


# ---- Gathering and scattering

REDUCTIONS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def element_places(indices, axis):
    places = list(np.indices(indices.shape))
    places[axis] = indices
    return tuple(places)


def tuple_places(indices, batch_dims=0):
    return (*np.indices(indices.shape[:-1])[:batch_dims], *np.moveaxis(indices, -1, 0))


def gather(x, indices, axis):
    return x[element_places(indices, axis)]


def gather_nd(x, indices, batch_dims=0):
    return x[tuple_places(indices, batch_dims)]


def scattered(x, places, updates, reduction):
    """numpy, too, assigns in order."""
    y = x.copy()
    if reduction == "none":
        y[places] = updates
    else:
        REDUCTIONS[reduction].at(y, places, updates)
    return y


def scatter(x, indices, updates, axis, reduction="none"):
    return scattered(x, element_places(indices, axis), updates, reduction)


def scatter_nd(x, indices, updates, reduction="none"):
    return scattered(x, tuple_places(indices), updates, reduction)


def scatter_scale(reference):
    def scale(x, indices, updates, **attributes):
        adds = attributes.get("reduction") == "add"
        x, updates = (np.abs(x), np.abs(updates)) if adds else (x, updates)
        return np.abs(reference(x, indices, updates, **attributes).astype(float))

    return scale


def draw_indices(rng, extent, shape):
    dtype = pick(rng, ("int64", "int64", "int32", "uint8"))
    return rng.integers(0 if dtype == "uint8" else -extent, max(extent, 1), shape).astype(dtype)


def draw_gather(rng):
    x = storable(rng, draw_shape(rng, 1))
    axis = draw_axis(rng, x.ndim)
    shape = [pick(rng, (extent, extent, (extent + 1) // 2)) for extent in x.shape]
    shape[axis] = pick(rng, (0, 1, 1, 2, 3, 3, 5)) if x.shape[axis] else 0
    return Case({"x": x, "indices": draw_indices(rng, x.shape[axis], shape)}, {"axis": axis})


def draw_gather_nd(rng, batched=True):
    x = storable(rng, draw_shape(rng, 1, 4))
    attributes = some(rng, batch_dims=int(rng.integers(x.ndim))) if batched else {}
    batch = attributes.get("batch_dims", 0)
    extents = x.shape[batch : rng.integers(batch, x.ndim) + 1]
    own = pick(rng, ((), (1,), (5,), (2, 3), (3, 1), (0,))) if all(extents) else (0,)
    columns = [draw_indices(rng, extent, x.shape[:batch] + own) for extent in extents]
    return Case({"x": x, "indices": np.stack(columns, -1)}, attributes)


def with_updates(rng, case, gathering):
    shape = gathering(*case.inputs.values(), **case.attributes).shape if rng.random() < 0.8 else ()
    case.inputs["updates"] = values(rng, shape, case.inputs["x"].dtype.name)
    case.attributes |= some(rng, reduction=pick(rng, ("none", *REDUCTIONS)))
    return case


def draw_scatter(rng):
    return with_updates(rng, draw_gather(rng), gather)


def draw_scatter_nd(rng):
    return with_updates(rng, draw_gather_nd(rng, batched=False), gather_nd)


def one_hot(indices, num_classes, dtype):
    return np.eye(num_classes, dtype=dtype)[indices]


def draw_one_hot(rng):
    classes, dtype = pick(rng, (1, 2, 5, 17)), pick(rng, ("int64", "int32", "uint8"))
    indices = np.asarray(rng.integers(classes, size=draw_shape(rng)), dtype)
    return Case({"indices": indices}, {"num_classes": classes, "dtype": pick(rng, DTYPES)})


# ---- Ordering


def argsort(x, axis=-1, descending=False):
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(argsort(np.flip(x, axis), axis), axis)


def sort(x, axis=-1, descending=False):
    return topk(x, x.shape[axis], axis, descending)


def topk(x, k, axis=-1, largest=True):
    indices = argsort(x, axis, largest).take(np.arange(k), axis)
    return joined(np.take_along_axis(x, indices, axis), indices)


def draw_sort(rng, flag="descending"):
    """Floats lie apart, so that a small step leaves their order. Integers have many ties."""
    x = storable(rng, draw_shape(rng, 1))
    if x.dtype.kind == "f":
        x = ((rng.permutation(x.size).reshape(x.shape) - x.size / 2) / 512).astype(x.dtype)
    elif x.dtype.kind == "i" and rng.random() < 0.5:
        x = x % 5 - 2
    return Case({"x": x}, some(rng, axis=draw_axis(rng, x.ndim), **{flag: rng.random() < 0.5}))


def draw_topk(rng):
    case = draw_sort(rng, "largest")
    extent = case.inputs["x"].shape[case.attributes.get("axis", -1)]
    case.attributes["k"] = min(extent, pick(rng, (0, 1, 1, 2, 3, 5, 40, extent)))
    return case


def cumsum(x, axis, exclusive=False, reverse=False):
    if reverse:
        return np.flip(cumsum(np.flip(x, axis), axis, exclusive), axis)
    sums = np.cumsum(np.insert(x, 0, 0, axis), axis, x.dtype)
    return np.delete(sums, -1 if exclusive else 0, axis)


def draw_cumsum(rng):
    x = values(rng, draw_shape(rng, 1), pick(rng, ("float32",) * 4 + DTYPES[:4]))
    flags = some(rng, exclusive=rng.random() < 0.5, reverse=rng.random() < 0.5)
    return Case({"x": x}, {"axis": draw_axis(rng, x.ndim)} | flags)


# ---- Sizes that depend on the data


def draw_nonzero(rng):
    x = storable(rng, draw_shape(rng))
    x[rng.random(x.shape) < pick(rng, (0, 0.5, 0.5, 0.9, 1))] = 0
    return Case({"x": x})


def non_max_suppression(
    boxes,
    scores,
    iou_threshold,
    score_threshold=-np.inf,
    max_per_class=None,
    center_point_box=False,
):
    a, b = boxes[..., :2], boxes[..., 2:]
    low, high = (a - b / 2, a + b / 2) if center_point_box else (np.minimum(a, b), np.maximum(a, b))
    areas, rows = (high - low).prod(-1), []
    for image, label in np.ndindex(scores.shape[:2]):
        kept = []
        for box in argsort(scores[image, label], descending=True):
            sides = np.minimum(high[image, kept], high[image, box])
            sides -= np.maximum(low[image, kept], low[image, box])
            both = sides.clip(0).prod(-1)
            unions = areas[image, kept] + areas[image, box] - both
            if scores[image, label, box] > score_threshold and all(both <= iou_threshold * unions):
                kept.append(box)
        rows += [(image, label, box) for box in kept[:max_per_class]]
    return np.array(rows, np.int64).reshape(-1, 3)


def draw_boxes(rng):
    """Whole coordinates and thresholds of few bits leave nothing to rounding."""
    batch, classes, count = (pick(rng, (0, *[1, 2, 3] * 4)) for _ in range(3))
    count *= pick(rng, (1, 5, 21))
    inputs = {
        "boxes": rng.integers(12, size=(batch, count, 4)).astype(np.float32),
        "scores": rng.integers(20, size=(batch, classes, count)).astype(np.float32),
        "iou_threshold": np.array(pick(rng, (0, 0.125, 0.25, 0.5, 1)), np.float32),
    }
    if rng.random() < 0.7:
        inputs["score_threshold"] = np.array(rng.integers(20), np.float32)
        inputs |= some(rng, max_per_class=np.array(pick(rng, (0, 1, 3, 3, 2**62))))
    return Case(inputs, some(rng, center_point_box=rng.random() < 0.5))
