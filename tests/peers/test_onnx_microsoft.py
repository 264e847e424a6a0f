"""The ops of com.microsoft, one node at a time, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx_support import (
    assert_exports,
    assert_imports,
    assert_same,
    make_model,
    node,
    normal,
    run,
    run_in_peer,
    saved,
    session_of,
)

import headrace as hr

RNG = np.random.default_rng(0)
CASES = {}


def floats(*shape):
    return normal(RNG, *shape, scale=0.5)


def ints(values):
    return np.array(values, np.int32)


def file_of(folder, op, operands, outputs=("y",), dynamic=False, **attributes):
    """The file and its inputs. An operand of None is left out, and one in a list is a weight."""
    names = ["" if x is None else f"x{index}" for index, x in enumerate(operands)]
    given = dict(zip(names, operands, strict=True))
    inputs = {name: x for name, x in given.items() if isinstance(x, np.ndarray)}
    weights = {name: x[0] for name, x in given.items() if isinstance(x, list)}
    shapes = {name: [None] * x.ndim for name, x in inputs.items() if dynamic}
    domain = "" if op == "SimplifiedLayerNormalization" else "com.microsoft"
    nodes = [node(op, names, outputs, domain=domain, **attributes)]
    model = make_model(nodes, inputs, weights, [name for name in outputs if name], shapes=shapes)
    for output in model.graph.output:  # ONNX Runtime cannot infer the type of one.
        if output.name == "scores":
            output.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    return saved(model, folder), inputs


def case(op, *operands, **attributes):
    CASES[f"{op}-{sum(key.startswith(f'{op}-') for key in CASES)}"] = op, operands, attributes


# ---- Activations, products and norms

X, ROW, OTHER_ROW = floats(2, 5, 16), [floats(16)], [floats(16)]
case("Gelu", X)
case("BiasGelu", X, ROW)
case("FastGelu", X * 5)
case("FastGelu", X, ROW)
case("QuickGelu", X)
case("QuickGelu", X, alpha=1.0)
case("FusedMatMul", X, [floats(3, 16)], transB=1, alpha=0.25)
case(
    "FusedMatMul",
    floats(4, 2, 3, 5),
    floats(6, 2, 3, 4),
    transA=1,
    transB=1,
    transBatchA=1,
    transBatchB=1,
)
case("TransposeMatMul", X, floats(2, 5, 3), transA=1)
for activation in "Relu", "Tanh", "Sigmoid", "Softplus":
    case("FusedGemm", X[0], [floats(16, 16)], ROW, activation=activation, transB=1)
case("FusedGemm", X[0], [floats(16, 3)], activation="LeakyRelu", activation_alpha=0.3, alpha=2.0)
IMAGES, FILTERS = floats(2, 4, 6, 6), [floats(16, 2, 3, 3)]
for activation, settings in ("LeakyRelu", [0.3]), ("Clip", [0.0, 0.5]), ("HardSigmoid", [0.4, 0.3]):
    case(
        "FusedConv",
        IMAGES,
        FILTERS,
        ROW,
        group=2,
        activation=activation,
        activation_params=settings,
    )
case(
    "FusedConv",
    IMAGES,
    FILTERS,
    None,
    floats(2, 16, 6, 6),
    group=2,
    pads=[1] * 4,
    activation="Relu",
)

WITH_SUM = ("y", "", "", "sum")
case("SimplifiedLayerNormalization", X, ROW, epsilon=0.1)
case("SkipLayerNormalization", X, floats(5, 16), ROW)
case(
    "SkipLayerNormalization", X, X[::-1].copy(), ROW, OTHER_ROW, ROW, outputs=WITH_SUM, epsilon=0.1
)
case("SkipSimplifiedLayerNormalization", X, floats(1, 5, 16), ROW, OTHER_ROW, outputs=WITH_SUM)
TOKENS, PADDING = ints(RNG.integers(9, size=(2, 5))), ints([[1] * 5, [1, 1, 1, 0, 0]])
TABLES, EMBEDDED = [[floats(9, 16)] for _ in range(3)], ("y", "lengths", "sum")
case("EmbedLayerNormalization", TOKENS, PADDING, *TABLES, ROW, OTHER_ROW, PADDING, outputs=EMBEDDED)
case(
    "EmbedLayerNormalization",
    *(TOKENS, None, *TABLES[:2], None, ROW, OTHER_ROW, None, ints([[4, 3, 8, 1, 0]])),
    outputs=EMBEDDED[:2],
)

# ---- Attention, with two sequences of five steps, and two heads of eight features

PROJECTED = X, [floats(16, 48)], [floats(48)]
MASKS = None, PADDING, ints([4, 2]), ints([5, 4, 1, 0]), ints(RNG.random((2, 5, 5)) < 0.8)
for mask in MASKS:
    case("Attention", *PROJECTED, mask, num_heads=2)
case("Attention", *PROJECTED, PADDING, num_heads=2, unidirectional=1, mask_filter_value=-2.0)
case("Attention", *PROJECTED, None, None, floats(1, 2, 5, 5), num_heads=2, scale=0.5)
case("Attention", *PROJECTED, num_heads=2, qkv_hidden_sizes=[12, 12, 24])
PAST, LONGER = floats(2, 2, 2, 3, 8), ints([[1] * 8, [0, 0] + [1] * 6])
case("Attention", *PROJECTED, LONGER, PAST, num_heads=2, unidirectional=1, outputs=("y", "present"))

CACHED = ("y", "keys", "values")
SELF, CROSS = (X, floats(2, 5, 16), floats(2, 5, 16)), (X, floats(2, 8, 16), floats(2, 8, 24))
for mask in MASKS[:3]:
    case("MultiHeadAttention", *SELF, [floats(48)], mask, num_heads=2, unidirectional=1)
case("MultiHeadAttention", *CROSS, [floats(56)], LONGER, floats(2, 1, 5, 8), num_heads=2, scale=0.5)
case("MultiHeadAttention", X, floats(2, 2, 7, 8), floats(2, 2, 7, 8), [floats(48)], num_heads=2)
case("MultiHeadAttention", X[:, :1].copy(), *CROSS[1:], num_heads=2, unidirectional=1)
case("MultiHeadAttention", *CROSS, num_heads=2, unidirectional=1)
case(
    "MultiHeadAttention",
    *SELF,
    None,
    LONGER,
    None,
    *PAST,
    num_heads=2,
    unidirectional=1,
    outputs=CACHED,
)
case("MultiHeadAttention", *SELF, None, PADDING, num_heads=2, outputs=(*CACHED, "scores"))

ANGLES = [floats(20, 8)], [floats(20, 8)]
POSITIONS = RNG.integers(20, size=(2, 5))
case("RotaryEmbedding", floats(2, 5, 32), POSITIONS, *ANGLES)
case("RotaryEmbedding", floats(2, 3, 5, 16), np.array([4]), *ANGLES, interleaved=1)
case("RotaryEmbedding", floats(2, 5, 48), POSITIONS, *ANGLES, num_heads=2, rotary_embedding_dim=16)


def grouped(steps, lengths, past=0, more=(), packed=False, **attributes):
    """Four heads of 16 share two. `lengths` count the past and the new steps."""
    batch = len(lengths)
    fresh = [floats(batch, steps, 16 * heads) for heads in (4, 2, 2)]
    operands = [np.concatenate(fresh, 2), None, None] if packed else fresh
    operands += [*floats(2, batch, 2, past, 16), ints(lengths) - 1, [ints(max(lengths))], *more]
    case(
        "GroupQueryAttention", *operands, num_heads=4, kv_num_heads=2, outputs=CACHED, **attributes
    )


grouped(5, [5, 5])
grouped(5, [5, 5], packed=True, softcap=0.5, scale=1.0)
grouped(1, [7, 4], past=6, more=ANGLES, do_rotary=1)
grouped(1, [7, 4], past=6, more=(*ANGLES, POSITIONS[:, :1].copy()), do_rotary=1)
grouped(5, [5, 5], more=(*ANGLES, POSITIONS), do_rotary=1)
grouped(3, [7], past=4, more=ANGLES, do_rotary=1, rotary_interleaved=1, local_window_size=3)
grouped(1, [7, 4], past=12)
grouped(5, [5, 5], more=(None, None, None, floats(1, 4, 5, 5), [floats(4)]))
grouped(5, [5, 5], smooth_softmax=1)
grouped(5, [5, 5], causal=0)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_a_node_agrees_with_onnx_runtime(name, dynamic, tmp_path):
    op, operands, attributes = CASES[name]
    path, inputs = file_of(tmp_path, op, operands, dynamic=dynamic, **attributes)
    assert_exports(assert_imports(path, inputs), tmp_path / "again.onnx", inputs)


def test_a_padded_prompt_agrees_up_to_its_length(tmp_path):
    fresh = floats(2, 5, 32), floats(2, 5, 16), floats(2, 5, 16)
    operands = (*fresh, None, None, ints([4, 2]), ints(5))
    path, inputs = file_of(
        tmp_path, "GroupQueryAttention", operands, CACHED, num_heads=2, kv_num_heads=1
    )
    ours, theirs = run(hr.load(path), inputs), run_in_peer(session_of(path), inputs)
    for results in ours, theirs:
        for name, y in results.items():
            results[name] = np.concatenate([y[0], y[1, ..., :3, :]], -2)
    assert_same(ours, theirs)


@pytest.mark.parametrize(("last_step", "total"), [(9, 10), (4, 3)])
def test_steps_that_a_cache_lacks_or_has_no_room_for_are_an_error(last_step, total, tmp_path):
    operands = (
        floats(1, 1, 48),
        None,
        None,
        *floats(2, 1, 1, 4, 16),
        ints([last_step]),
        ints(total),
    )
    path, inputs = file_of(
        tmp_path, "GroupQueryAttention", operands, CACHED, num_heads=1, kv_num_heads=1
    )
    with pytest.raises(hr.OutOfRangeError):
        run(hr.load(path), inputs)


# ---- Those that ONNX Runtime has only for GPUs, against their descriptions in PyTorch's terms


def test_the_ops_of_diffusion_models(tmp_path):
    import torch
    import torch.nn.functional as F

    def check(op, function, *operands, **attributes):
        path, inputs = file_of(tmp_path, op, operands, **attributes)
        tensors = (torch.tensor(x[0] if isinstance(x, list) else x) for x in operands)
        assert_same(run(hr.load(path), inputs), {"y": function(*tensors).numpy()}, context=op)

    def last(function):
        return lambda x, *rest: function(x.movedim(3, 1), *rest).movedim(1, 3)

    def norm(x, *affine):
        return F.group_norm(x, 4, *affine, 0.01)

    def attend(packed):
        return (
            F.scaled_dot_product_attention(*packed.permute(3, 0, 2, 1, 4))
            .transpose(1, 2)
            .flatten(2)
        )

    x, groups = floats(2, 3, 5, 16), {"groups": 4, "epsilon": 0.01}
    check("GroupNorm", lambda *a: F.silu(last(norm)(*a)), x, ROW, OTHER_ROW, activation=1, **groups)
    check(
        "GroupNorm",
        norm,
        floats(2, 16, 3, 5),
        ROW,
        OTHER_ROW,
        activation=0,
        channels_last=0,
        **groups,
    )
    check(
        "SkipGroupNorm",
        lambda x, scale, shift, skip, bias: last(norm)(
            x + skip[:, None, None] + bias, scale, shift
        ),
        *(x, ROW, OTHER_ROW, floats(2, 16), ROW),
        activation=0,
        **groups,
    )
    check("NhwcConv", last(lambda x, w: F.conv2d(x, w.movedim(3, 1))), x, [floats(6, 2, 3, 16)])
    check("BiasAdd", lambda x, bias, skip: x + bias + skip, X, ROW, floats(2, 5, 16))
    check("BiasSplitGelu", lambda x, b: (x + b)[..., :8] * F.gelu((x + b)[..., 8:]), X, ROW)
    check(
        "GemmFastGelu",
        lambda x, w, b: F.gelu(x @ w + b, approximate="tanh"),
        X,
        [floats(16, 16)],
        ROW,
    )
    check("MultiHeadAttention", attend, floats(2, 5, 2, 3, 8), num_heads=2)


@pytest.mark.parametrize(
    ("phrase", "op", "operands", "attributes"),
    [
        ("Attention with do_rotary", "Attention", PROJECTED, {"num_heads": 2, "do_rotary": 1}),
        ("at least 1, not 0", "Attention", PROJECTED, {"num_heads": 0}),
        ("cannot reshape", "Attention", PROJECTED, {"num_heads": 3}),
        ("cannot reshape", "Attention", (*PROJECTED, ints([1] * 8)), {"num_heads": 2}),
        ("three positive", "Attention", PROJECTED, {"num_heads": 2, "qkv_hidden_sizes": [48]}),
        ("numbers of axes: 3, 5", "MultiHeadAttention", (X[0], X, X), {"num_heads": 2}),
        ("the activation 'Other'", "FusedGemm", (X[0], [floats(16, 3)]), {"activation": "Other"}),
        ("'B' must have two axes", "FusedGemm", (X[0], ROW), {"activation": "Relu"}),
        ("to have shape", "SkipLayerNormalization", (X, X, ROW, [floats(3)]), {}),
        ("to have shape", "SkipLayerNormalization", (X, X, [floats(3)]), {}),
        ("the op 'com.microsoft.MatMulBnb4'", "MatMulBnb4", (X,), {}),
    ],
)
def test_what_is_wrong_or_unsupported_is_named(phrase, op, operands, attributes, tmp_path):
    with pytest.raises(hr.FormatError, match=phrase):
        hr.load(file_of(tmp_path, op, operands, **attributes)[0])
