"""Every op gives the same bits at any number of threads, on operands large enough to be split.

The extents are odd, so that the cuts fall inside vectors, strips and rows.
"""

import inspect

import numpy as np
import pytest
from op_cases import ACTIVATIONS
from op_checks import declare
from op_table import OPS

import headrace as hr

THREADS = 1, 2, 3, 5, 8
FLAT, BLOCK, IMAGES, SIGNALS = (131_101,), (7, 33, 17, 35), (3, 21, 45, 47), (3, 21, 2111)
FUNCTIONS = *ACTIVATIONS, "relu6", "hardsigmoid", "hardswish", "erf", "exp", "abs", "neg"
COMPARISONS = "equal", "less", "less_equal", "greater", "greater_equal"
RNG = np.random.default_rng(0)
CASES = {}


def normal(shape):
    return RNG.standard_normal(shape, np.float32)


def case(op, *inputs, build=None, **attributes):
    """An input is an array, or the shape of a float32 one."""

    def call(g, *values):
        result = getattr(g, op)(*values, **attributes)
        return result[0] if isinstance(result, tuple) else result

    number = sum(name.startswith(f"{op}-") for name in CASES)
    CASES[f"{op}-{number}"] = build or call, inputs


for name in FUNCTIONS:
    case(name, FLAT)
    # As an epilogue, a function runs on pieces of rows.
    case("dense", (40, 130), units=211, activation=name)
for name in "log", "sqrt":
    case(name, np.abs(normal(FLAT)))
for name in "add", "sub", "mul", "div", "maximum", "minimum", *COMPARISONS:
    case(name, BLOCK, BLOCK[-2:])
for name in "asin", "acos", "atanh":
    case(name, np.tanh(normal(FLAT) / 2))
case("fake_quantize", FLAT, np.array(0.03, np.float32), np.array(99, np.float32))
case("acosh", 1.5 + np.abs(normal(FLAT)))
for name in "bitwise_and", "bitwise_or", "bitwise_xor":
    case(name, RNG.integers(-99, 99, FLAT), RNG.integers(-99, 99, FLAT))
case("bitwise_not", normal(FLAT) > 0)
for name in "sum", "argmax":
    case(name, RNG.integers(-99, 99, BLOCK), axis=1)
for name in "rand", "randn":
    case(name, shape=FLAT)
    case(f"{name}_like", FLAT)
case("einsum", BLOCK, BLOCK, build=lambda g, a, b: g.einsum("bihd,bjhd->bhij", [a, b]))
case("pow", np.abs(normal(BLOCK)), BLOCK[-1:])
case("trunc_divide", RNG.integers(-99, 99, FLAT), RNG.integers(-9, 9, FLAT))
case("clip", BLOCK, BLOCK[-1:], BLOCK[-2:])
case("where", normal(BLOCK) > 0, BLOCK, BLOCK[-1:])
case("cast", RNG.integers(0, 255, FLAT, np.uint8), dtype="float32")
case("dropout", FLAT, p=0.3)
case("transpose", BLOCK)
case("concat", BLOCK, BLOCK, build=lambda g, a, b: g.concat([a, b], 2))
case("gather", BLOCK, build=lambda g, x: g.gather(x, 1, g.argsort(x, 2)))
case("gather_nd", BLOCK, RNG.integers(7, size=(2003, 2)))
case("scatter", BLOCK, build=lambda g, x: g.scatter(x, 1, g.argsort(x, 2), x, "add"))
case("scatter_nd", BLOCK, RNG.integers(7, size=(211, 2)), (211, 17, 35))
case("one_hot", RNG.integers(35, size=3001), num_classes=35)
case("argsort", BLOCK, axis=1)
case("sort", BLOCK)
case("topk", BLOCK, k=3)
case("cumsum", BLOCK, axis=1)
case("cumsum", BLOCK, axis=3)
case("nonzero", normal(BLOCK) > 1, build=lambda g, x: g.take(g.nonzero(x), np.arange(9001)))
case(
    "non_max_suppression",
    (3, 2111, 4),
    SIGNALS,
    build=lambda g, *x: g.take(
        g.non_max_suppression(*x, 0.5, max_per_class=9), np.arange(3 * 21 * 9)
    ),
)
case("split", BLOCK, build=lambda g, x: g.concat(g.split(x, 5, 2)[::-1], 2))
case("slice", BLOCK, axis=2, step=-1)
case("take", BLOCK, RNG.integers(33, size=50), axis=1)
case("broadcast_to", (33, 1, 35), shape=BLOCK)
for mode in "constant", "reflect", "replicate":
    case("pad", BLOCK, padding=[(2, 3), (4, 1)], mode=mode)

for axis in 0, 1, 2, 3:
    for name in "sum", "mean", "max", "min", "argmax", "softmax", "log_softmax":
        case(name, BLOCK, axis=axis)
    case("prod", 1 + normal(BLOCK) / 9, axis=axis)
case("sum", BLOCK)
case("softmax", BLOCK, RNG.integers(34, size=7), build=lambda g, x, n: g.softmax(x, 1, lengths=n))
case("cross_entropy", (1301, 101), RNG.integers(101, size=1301))
case("cross_entropy", (1301, 101), (1301, 101))
case("cross_entropy", (13_001, 3), RNG.integers(3, size=13_001))
for name in "sum", "softmax", "log_softmax":
    case(name, (13_001, 3), axis=-1)
case("accuracy", (1301, 101), RNG.integers(101, size=1301))
case("cross_entropy", BLOCK, RNG.integers(33, size=(7, 17, 35)), axis=1, label_smoothing=0.1)
case("kl_div", BLOCK, BLOCK, log_target=True)
case("ctc_loss", (19, 131, 29), RNG.integers(1, 29, (19, 23)), RNG.integers(50, 132, 19))
case("ctc_greedy_decode", (19, 131, 29), RNG.integers(132, size=19))
case("mse_loss", BLOCK, BLOCK, RNG.integers(34, size=7))

# Each method of multiplying: by rows, by columns and by dot products.
for m, k, n in (131, 300, 157), (9, 700, 403), (1, 1031, 517), (2003, 530, 3), (45, 67, 1001):
    case("linear", (m, k), (n, k), (n,))
    case("matmul", (m, k), (k, n))
case("matmul", (3, 67, 131), (3, 131, 83))
case("embedding", RNG.integers(1009, size=3001), num_embeddings=1009, embedding_dim=67)
case("layer_norm", BLOCK)
case("attention", (3, 2, 131, 35), (3, 2, 131, 35), (3, 2, 131, 35), causal=True, dropout=0.1)
case("attention", (3, 6, 131, 35), *[(3, 2, 131, 35)] * 2, mask=normal((131, 131)) > 0, softcap=2)
case("attention", (1, 1, 211, 9), *[(1, 1, 1601, 9)] * 2)  # One head, in several parts.
case("attention", (3, 6, 1, 32), *[(3, 2, 701, 32)] * 2)
case("rotary_embedding", (3, 6, 131, 70), (131, 32), (131, 32))

for algorithm in "direct", "winograd":
    case("conv2d", IMAGES, out_channels=35, kernel_size=3, padding=1, algorithm=algorithm)
    case("conv1d", SIGNALS, out_channels=35, kernel_size=3, algorithm=algorithm)
    case("convolve", (1, 67, 13, 15), (83, 67, 3, 3), (83,), algorithm=algorithm)
case("conv2d", (1, 3, 83, 85), out_channels=35, kernel_size=3, activation="gelu")
case("conv2d", IMAGES, out_channels=67, kernel_size=1, activation="silu")
case("conv2d", IMAGES, out_channels=21, kernel_size=5, stride=2, groups=3)
case("conv2d", IMAGES, out_channels=21, kernel_size=3, padding=1, groups=21, activation="gelu")
case("conv1d", SIGNALS, out_channels=21, kernel_size=5, groups=21)


def between_layers(**attributes):
    """A convolution that reads and writes channels last, with all that its epilogue can take."""

    def build(g, x):
        x = g.avg_pool2d(x, 1)
        y = g.batch_norm(g.conv2d(x, 21, padding="same", **attributes))
        return g.avg_pool2d(g.gelu(y + x), 1)

    return build


case("conv2d", IMAGES, build=between_layers(kernel_size=1))
case("conv2d", IMAGES, build=between_layers(kernel_size=3, algorithm="direct"))
case("conv2d", IMAGES, build=between_layers(kernel_size=3, algorithm="winograd"))
case("conv2d", IMAGES, build=between_layers(kernel_size=3, groups=21))
# A transposed convolution cuts these into more bands for more threads.
case("conv_transpose1d", (1, 19, 2003), out_channels=21, kernel_size=7, stride=3, activation="gelu")
case("conv_transpose2d", (1, 19, 67, 23), out_channels=21, kernel_size=3, stride=2, padding=1)
case("convolve_transposed", (2, 21, 43, 45), (21, 1, 4, 4), (21,), stride=2, groups=21)
VOLUMES = (2, 11, 7, 19, 21)
case("conv3d", VOLUMES, out_channels=19, kernel_size=3, padding=1, activation="silu")
case("conv_transpose3d", VOLUMES, out_channels=5, kernel_size=3, stride=2)
case("max_pool_indices", VOLUMES, kernel_size=3, stride=1)
for name in "max_pool", "avg_pool":
    case(f"{name}3d", VOLUMES, kernel_size=3, stride=1, padding=1)
    case(f"{name}1d", SIGNALS, kernel_size=3, stride=2)
    case(f"{name}2d", IMAGES, kernel_size=3, stride=1, padding=1)
    case(f"global_{name}", IMAGES)
case("adaptive_avg_pool2d", IMAGES, output_size=(7, 11))
case("batch_norm", IMAGES, build=lambda g, x: g.silu(g.batch_norm(x)))
for mode in "nearest", "linear", "cubic":
    case("resize", IMAGES, size=(67, 31), mode=mode, antialias=mode == "cubic")
case(
    "dynamic_resize", IMAGES, build=lambda g, x: g.dynamic_resize(g.avg_pool2d(x, 1), 53, "linear")
)
case("random_crop", IMAGES, size=43, padding=3)
case("random_resized_crop", IMAGES, size=37)
case("mixup", IMAGES, (3, 5))
case("grid_sample", IMAGES, (3, 37, 29, 2))
case("roi_align", IMAGES, np.abs(normal((67, 4))) * 30, RNG.integers(3, size=67), output_size=7)
case("pixel_shuffle", (3, 20, 45, 47), upscale_factor=2)
case("pixel_unshuffle", (3, 21, 45, 48), downscale_factor=3)
case("group_norm", IMAGES, num_groups=3)
case("group_norm", IMAGES, build=lambda g, x: g.silu(g.group_norm(g.avg_pool2d(x, 1), 3)))
case("instance_norm", IMAGES)
case("stft", (3, 5003), n_fft=66)
case("local_response_norm", IMAGES, size=5, alpha=0.3)
case("local_response_norm", IMAGES, size=4, alpha=0.3, beta=0.6)

for name in "lstm", "gru", "rnn":
    case(name, (61, 4, 37), hidden_size=107, bidirectional=True)
    case(name, (1, 5, 37), hidden_size=299)
case(
    "lstm",
    (61, 5, 37),
    RNG.integers(6, size=61),
    build=lambda g, x, n: g.lstm(x, 107, lengths=n)[0],
)
case("gru", (61, 4, 37), hidden_size=107, linear_before_reset=False)
# Wide enough for paired products, where the processor has them.
case("lstm", (29, 7, 199), hidden_size=259)
case("gru", (29, 3, 199), hidden_size=259, linear_before_reset=False)
for name in "lstm_cell", "gru_cell":
    case(name, (61, 37), hidden_size=107)

# They launch no kernel, or one on a single thread, or are another op with its settings as values.
UNSPLIT = {"reshape", "flatten", "squeeze", "unsqueeze", "detach", "shape", "arange"}
UNSPLIT |= {"dynamic_reshape", "dynamic_slice", "if_training", "cond", "begin_loop", "end_loop"}

# Any other op is tried with a block for each argument that it requires.
for name in sorted(set(OPS) - UNSPLIT - {key.partition("-")[0] for key in CASES}):
    _, *arguments = inspect.signature(getattr(hr.Graph, name)).parameters.values()
    case(name, *(BLOCK for argument in arguments if argument.default is argument.empty))


@pytest.fixture(autouse=True)
def restore_threads():
    before = hr.get_num_threads()
    yield
    hr.set_num_threads(before)


def assert_same_bits(compute):
    """`compute` gives tensors by name."""
    expected = {}
    for threads in THREADS:
        hr.set_num_threads(threads)
        for name, tensor in compute().items():
            found = tensor.numpy()
            assert np.isfinite(found).all(), name
            same = found.tobytes() == expected.setdefault(name, found.tobytes())
            assert same, f"{name} differs at {threads} threads"


def test_every_op_has_a_case(op_signatures):
    covered = {name.partition("-")[0] for name in CASES} | UNSPLIT
    assert covered == {line.partition("(")[0] for line in op_signatures}


@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients_have_the_same_bits(name):
    build, given = CASES[name]
    rng = np.random.default_rng(0)
    inputs = {
        f"x{index}": rng.standard_normal(x, np.float32) if isinstance(x, tuple) else x
        for index, x in enumerate(given)
    }
    g = hr.Graph()
    y = build(g, *(declare(g, *item) for item in inputs.items()))
    g.output("y", y)
    g.output("loss", g.sum(g.cast(y, "float32") * rng.standard_normal(y.shape, np.float32)))
    start = {name: x.numpy() for name, x in hr.Model(g).parameters().items()}
    # A batch norm that starts as the identity would hide how its scale is rounded.
    start |= {n: rng.uniform(0.5, 2, x.shape).astype("f") for n, x in start.items() if x.ndim == 1}
    wrt = [n for n, x in (inputs | start).items() if x.dtype == "f" and "running_" not in n]

    def compute():
        model = hr.Model(g)
        model.load_parameters(start)
        found = dict(model.run(inputs))
        return found | dict(model.gradients(inputs, wrt=wrt, training=True) if wrt else {})

    assert_same_bits(compute)


OPTIMIZERS = {
    "sgd": hr.SGD(0.01, weight_decay=0.1),
    "momentum": hr.SGD(0.01, momentum=0.9, weight_decay=0.1),
    "nesterov": hr.SGD(0.01, momentum=0.9, nesterov=True, weight_decay=0.1),
    "adam": hr.Adam(0.01, weight_decay=0.1),
    "adamw": hr.AdamW(0.01, weight_decay=0.1),
}


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("clip", [None, 0.1])
def test_training_gives_the_same_bits(optimizer, clip):
    g = hr.Graph()
    hidden = g.batch_norm(g.dense(g.input("x", (37, 301)), 437, "tanh"))
    g.output("loss", g.mean(g.dense(hidden, 211) ** 2))
    batch = {"x": np.random.default_rng(0).standard_normal((37, 301), np.float32)}

    def compute():
        model = hr.Model(g)
        trainer = hr.Trainer(model, OPTIMIZERS[optimizer], clip_grad_norm=clip)
        for _ in range(3):
            trainer.step(batch)
        return model.parameters()

    assert_same_bits(compute)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_partial_vector_rounds_as_a_whole_one(name):
    """A cut moves only a few elements into a partial vector, so this tries many more."""
    g = hr.Graph()
    y = getattr(g, name)(g.input("x", ("n",)))
    g.output("y", y)
    g.output("loss", g.sum(y * g.input("dy", ("n",))))
    model = hr.Model(g)

    def compute(x, dy):
        inputs = {"x": x, "dy": dy}
        return model.run(inputs)["y"].numpy(), model.gradients(inputs, wrt=["x"])["x"].numpy()

    x, dy = np.random.default_rng(0).standard_normal((2, 64, 3), np.float32) * 2
    in_threes = np.concatenate(list(map(compute, x, dy)), axis=1)
    np.testing.assert_array_equal(in_threes, compute(x.ravel(), dy.ravel()))
