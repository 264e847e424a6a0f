"""What a profile says of layers, and its reports. Times are only checked against each other."""

import csv
import io
import json
from html.parser import HTMLParser

import numpy as np
import pytest
from python_support import classifier, samples, weights

import headrace as hr

IMAGES = {"x": np.random.default_rng(0).standard_normal((2, 8, 12, 12), np.float32)}
ODD_NAMES = [
    "<img src=x onerror=alert(1)>",
    "</td></table>&amp;'\"",
    "=SUM(A1:A9)",
    " @cmd",
    'a,"b"\r\n-c',
    "\x1b[2J\x9b31m\u202e",
    "层 é",
]


def cnn(device):
    g = hr.Graph()
    x = g.conv2d(g.input("x", ("batch", 8, 12, 12)), 16, 3, 1, 1, algorithm="winograd_4", name="a")
    x = g.conv2d(g.relu(x, name="act"), 4, 3, stride=2, name="b")
    x = g.flatten(g.max_pool2d(x, 2, name="pool"), name="flat")
    g.output("y", g.dense(x, 5, name="head"))
    return hr.Model(g, device)


def by_name(profile):
    return {layer.name: layer for layer in profile.layers}


def operations(cost):
    return cost.gflops * (cost.forward_ms + cost.backward_ms) * 1e6


@pytest.fixture(scope="module")
def odd_profile():
    g = hr.Graph()
    x = g.input(ODD_NAMES[0], (2, 4))
    for name in ODD_NAMES:
        x = g.relu(g.dense(x, 4, name=name), name=f"{name}!")
    g.output("y", x)
    return hr.Model(g).profile({ODD_NAMES[0]: np.ones((2, 4), "f4")}, repeats=1, title=ODD_NAMES[1])


def test_layers_have_their_algorithms_shapes_parameters_and_work(device):
    profile = cnn(device).profile(IMAGES, repeats=2)
    a, b, pool, head = (by_name(profile)[name] for name in ("a", "b", "pool", "head"))
    assert [(layer.op, layer.kind, layer.algorithm) for layer in (a, b, pool, head)] == [
        ("conv2d", "convolution", "winograd_4"),
        ("conv2d", "convolution", "direct"),
        ("max_pool2d", "pooling", ""),
        ("dense", "fully connected", ""),
    ]
    assert (a.shape, b.shape, head.shape) == ((2, 16, 12, 12), (2, 4, 5, 5), (2, 5))
    assert (a.parameters, b.parameters, pool.parameters) == (16 * 73, 4 * 145, 0)
    assert profile.parameters == 16 * 73 + 4 * 145 + 5 * 17
    assert head.memory_bytes == 2 * 5 * 4
    assert profile.memory_bytes >= 2 * 16 * 12 * 12 * 4
    assert operations(a) == pytest.approx(2 * (2 * 16 * 12 * 12) * 72)
    assert operations(head) == pytest.approx(2 * 2 * 5 * 16)
    assert (profile.repeats, profile.backward_ms) == (2, 0)
    assert profile.total_ms > 0


def test_a_fused_step_is_one_row_that_lists_its_members(device):
    layers = by_name(cnn(device).profile(IMAGES, repeats=1))
    assert layers["a"].fused == ("act",)
    assert "act" not in layers


def test_a_folded_batch_norm_brings_its_parameters_to_the_convolution(device):
    g = hr.Graph()
    x = g.conv2d(g.input("x", ("batch", 8, 12, 12)), 4, 1, bias=False, name="conv")
    g.output("y", g.max_pool2d(g.batch_norm(x, name="norm"), 2, name="pool"))
    conv, _ = hr.Model(g, device).profile(IMAGES, repeats=1).layers
    assert (conv.fused, conv.parameters) == (("norm",), 4 * 8 + 2 * 4)


@pytest.mark.parametrize("backward", [False, True])
def test_phases_kinds_and_shares_add_up(device, backward):
    profile = cnn(device).profile(IMAGES, backward, repeats=3)
    a, b = by_name(profile)["a"], by_name(profile)["b"]
    assert b.phases is None
    assert min(a.phases.input_ms, a.phases.product_ms, a.phases.output_ms) > 0
    assert sum(a.phases) <= (a.forward_ms + a.backward_ms) * (1 + 1e-9)
    assert (a.phases.filters_ms > 0) == backward  # Only training changes the filters.
    assert sum(layer.share for layer in profile.layers) == pytest.approx(1)
    assert sum(layer.forward_ms for layer in profile.layers) == pytest.approx(profile.forward_ms)
    assert sum(kind.backward_ms for kind in profile.kinds) == pytest.approx(profile.backward_ms)
    (convolution,) = (kind for kind in profile.kinds if kind.kind == "convolution")
    assert (convolution.layer_count, convolution.share) == (2, pytest.approx(a.share + b.share))
    shares = [kind.share for kind in profile.kinds]
    assert shares == sorted(shares, reverse=True)


def test_a_backward_pass_is_timed_and_changes_nothing(device):
    model = hr.Model(classifier(dropout=0.5), device)
    before = weights(model)
    layers = by_name(model.profile(samples(8), backward=True, repeats=1))
    assert list(layers) == ["hidden", "dropout_0", "head", "cross_entropy_0"]
    assert all(layer.backward_ms > 0 for layer in layers.values())
    # The first layer's input needs no gradient.
    assert operations(layers["hidden"]) == pytest.approx(2 * (2 * 8 * 6 * 16))
    assert operations(layers["head"]) == pytest.approx(3 * (2 * 8 * 16 * 3))
    assert weights(model) == before


def test_without_a_loss_or_parameters_outputs_are_differentiated_by_inputs(device):
    g = hr.Graph()
    y = g.tanh(g.input("x", (3, 4)), name="tanh")
    g.input("unused", (1,))
    g.output("y", y)
    g.output("best", g.argmax(y, axis=1))
    profile = hr.Model(g, device).profile({"x": np.ones((3, 4), "f4")}, True, repeats=1)
    assert list(by_name(profile)) == ["tanh", "(sum of outputs)"]
    assert profile.layers[0].backward_ms > 0


@pytest.mark.parametrize("algorithm", ["fused", "unfused"])
def test_a_recurrent_layer_is_one_row(device, algorithm):
    g = hr.Graph()
    g.output("y", g.gru(g.input("x", (2, "steps", 4)), 8, algorithm=algorithm, name="r")[0])
    (layer,) = hr.Model(g, device).profile({"x": np.ones((2, 5, 4), "f4")}, repeats=1).layers
    assert (layer.kind, layer.algorithm, layer.shape) == ("recurrent", algorithm, (2, 5, 8))
    assert operations(layer) == pytest.approx(2 * 10 * 24 * (4 + 8))


def test_shared_parameters_count_once_in_all():
    g = hr.Graph()
    x = g.dense(g.input("x", (1, 4)), 4, name="d")
    g.output("y", g.dense(x, 4, name="d", reuse=True))
    profile = hr.Model(g).profile({"x": np.ones((1, 4), "f4")})
    assert [(layer.name, layer.parameters) for layer in profile.layers] == [("d", 20), ("d:2", 20)]
    assert profile.parameters == 20
    assert 3 <= profile.repeats <= 200


def chain_of(*names):
    g = hr.Graph()
    x = g.input("x", (1, 4))
    for name in names:
        x = g.dense(x, 4, name=name)
    g.output("y", x)
    return hr.Model(g).profile({"x": np.ones((1, 4), "f4")}, repeats=1)


@pytest.mark.parametrize(
    "blocks",
    [
        {"a": "", "b": ""},
        {"stem": "", "layer1.0.conv1": "layer1.0", "layer1.0.down.0": "layer1.0", "fc.1": "fc"},
        {"net.in.a.b": "net.in", "net.h.10.mlp.2.fc": "net.h.10", "net.norm": "net"},
        {"/m/h.0/q/MatMul": "/m/h.0", "/m/Gemm": "/m", "/m/Gemm/bias": "/m", "/m/a/b/c": "/m/a"},
        {"only.a": "only", "only.b": "only"},
        {"/": "", "..": "", "0.": "0", "./x": ""},
    ],
    ids=", ".join,
)
def test_names_put_layers_in_blocks(blocks):
    profile = chain_of(*blocks)
    assert {layer.name: layer.block for layer in profile.layers} == blocks
    names = list(dict.fromkeys(blocks.values())) if any(blocks.values()) else []
    assert [block.name for block in profile.blocks] == names
    for block in profile.blocks:
        layers = [layer for layer in profile.layers if layer.block == block.name]
        assert (block.layer_count, block.parameters) == (len(layers), 20 * len(layers))
        assert block.share == pytest.approx(sum(layer.share for layer in layers))


def test_every_report_has_the_blocks():
    profile = chain_of("first", "body.0.in", "body.0.out", "body.1.in")
    assert json.loads(profile.render("json"))["blocks"] == list(map(vars, profile.blocks))
    rows = csv.DictReader(io.StringIO(profile.render("csv")))
    assert [row["block"] for row in rows] == ["", "body.0", "body.0", "body.1"]
    lines = [line.split()[:3] for line in str(profile).splitlines()]
    assert ["(none)", "1", "20"] in lines and ["body.0", "2", "40"] in lines
    assert ">body.0</td><td>2</td><td>40</td>" in profile.render("html")


def test_a_convolution_has_its_geometry_in_every_report():
    g = hr.Graph()
    x = g.conv2d(g.input("x", (2, 8, 12, 12)), 8, (5, 3), stride=(2, 1), groups=4, name="conv")
    x = g.conv_transpose1d(g.mean(x, axis=2, name="mean"), 2, 4, stride=3, name="up")
    g.output("y", x)
    profile = hr.Model(g).profile(IMAGES, repeats=1)
    assert {k: (v.kernel_size, v.stride, v.groups) for k, v in by_name(profile).items()} == {
        "conv": ((5, 3), (2, 1), 4),
        "mean": ((), (), 0),
        "up": ((4,), (3,), 1),
    }
    row = next(csv.DictReader(io.StringIO(profile.render("csv"))))
    assert (row["kernel_size"], row["stride"], row["groups"]) == ("[5, 3]", "[2, 1]", "4")
    assert "5x3 2x1 4" in " ".join(str(profile).split())
    assert "5x3, stride 2x1, 4 groups" in profile.render("html")


def test_kinds_and_parameters_are_found_however_a_layer_is_spelled():
    g = hr.Graph()
    table = g.parameter("table", (9, 4))
    x = g.take(table, g.input("x", (2, 3), "int64"), name="rows")
    x = g.attention(*[g.rms_norm(x, name="norm")] * 3, name="attend")
    x = g.matmul(x, g.transpose(g.parameter("weight", (5, 4)), (1, 0)), name="product")
    g.output("y", x)
    profile = hr.Model(g).profile({"x": np.zeros((2, 3), np.int64)}, repeats=1)
    assert [(layer.name, layer.kind, layer.parameters) for layer in profile.layers] == [
        ("rows", "embedding", 36),
        ("norm", "normalization", 4),
        ("attend", "attention", 0),
        ("product", "fully connected", 20),
    ]
    assert profile.parameters == 60


def test_spelled_out_attention_is_one_row_of_its_kind():
    g = hr.Graph()
    x = g.input("x", (2, 8, 12, 12))
    scores = g.matmul(x, g.transpose(x, (0, 1, 3, 2)), name="/block/scores/MatMul")
    g.output(
        "y", g.matmul(g.softmax(scores, name="/block/mix/Softmax"), x, name="/block/mix/MatMul")
    )
    profile = hr.Model(g).profile(IMAGES, repeats=1)
    assert [(layer.op, layer.kind) for layer in profile.layers] == [("matmul", "attention")]
    assert all(text in str(profile) for text in ("(attention)", "../scores/MatMul", " ./Softmax"))


def test_a_long_name_breaks_only_between_its_parts_and_keeps_the_columns():
    long = "/model/encoder/layer.11/attention/output/LayerNorm/LayerNormalization"
    profile = chain_of(long, "short")
    page = profile.render("html")
    assert long.replace("/", "/<wbr>").replace(".", ".<wbr>") in page
    assert "overflow-wrap" not in page.split(".name {")[1].split("}")[0]
    assert len({line.index(" dense ") for line in str(profile).splitlines()[3:5]}) == 1


def test_a_model_without_steps_has_empty_reports():
    g = hr.Graph()
    g.output("y", g.input("x", (1,)))
    profile = hr.Model(g).profile({"x": np.ones(1, "f4")}, repeats=1)
    assert profile.layers == json.loads(profile.render("json"))["layers"] == []
    assert "nan" not in str(profile) + profile.render("html")


def test_bad_requests_are_refused(device):
    model, batch = hr.Model(classifier(), device), samples(4)
    assert len(model.profile({"x": batch["x"]}, outputs=["logits"], repeats=1).layers) == 2
    with pytest.raises(hr.UnknownNameError, match="'label' is missing"):
        model.profile({"x": batch["x"]})
    with pytest.raises(hr.OutOfRangeError, match="the label 9"):
        model.profile({**batch, "label": np.full(4, 9)})
    with pytest.raises(hr.ShapeError, match="one number"):
        model.profile(batch, backward=True, of="logits")
    with pytest.raises(hr.InvalidArgumentError, match="backward"):
        model.profile(batch, of="loss")
    with pytest.raises(hr.InvalidArgumentError, match="repeats"):
        model.profile(batch, repeats=-1)


def test_json_and_csv_hold_the_same_figures():
    profile = cnn("cpu").profile(IMAGES, backward=True, repeats=1)
    report = json.loads(profile.render("json"))
    assert (report["total_ms"], report["inputs"]) == (profile.total_ms, {"x": [2, 8, 12, 12]})
    assert report["kinds"] == [vars(kind) for kind in profile.kinds]
    rows = csv.DictReader(io.StringIO(profile.render("csv")))
    for layer, entry, row in zip(profile.layers, report["layers"], rows, strict=True):
        fields = vars(layer) | {"phases": layer.phases and layer.phases._asdict()}
        assert entry == json.loads(json.dumps(fields))
        assert (row["name"], json.loads(row["shape"])) == (layer.name, list(layer.shape))
        assert float(row["backward_ms"]) == pytest.approx(layer.backward_ms, abs=1e-6)


def test_names_stay_text_in_a_terminal_and_in_json(odd_profile):
    table = str(odd_profile)
    assert all(line.isprintable() for line in table.split("\n"))
    assert r"\x1b[2J\x9b31m\u202e" in table
    assert [
        layer["name"] for layer in json.loads(odd_profile.render("json"))["layers"]
    ] == ODD_NAMES


def test_names_stay_text_in_csv(odd_profile):
    rows = list(csv.DictReader(io.StringIO(odd_profile.render("csv"))))
    assert [row["name"] for row in rows[1:5]] == [
        ODD_NAMES[1],
        "'=SUM(A1:A9)",
        "' @cmd",
        r'a,"b"\x0d\x0a-c',
    ]
    assert not any(cell.lstrip()[:1] in tuple("=+-@") for row in rows for cell in row.values())


def test_names_stay_text_in_a_page_that_loads_nothing(odd_profile):
    tags, attributes, texts = set(), set(), []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, pairs):
            tags.add(tag)
            attributes.update(name for name, _ in pairs)

        def handle_data(self, text):
            texts.append(text)

    Reader().feed(odd_profile.render("html"))
    assert {*ODD_NAMES[:4], ODD_NAMES[-1], f"with {ODD_NAMES[0]}!"} <= set(texts)
    assert not tags & {"img", "script", "link"}
    assert not attributes & {"src", "href", "onerror"}


def test_saving_goes_by_the_extension(odd_profile, tmp_path):
    for name, format in ("a.HTML", "html"), ("é.csv", "csv"), ("a.txt", "table"):
        odd_profile.save(tmp_path / name)
        assert (tmp_path / name).read_bytes().decode() == odd_profile.render(format)
    with pytest.raises(hr.InvalidArgumentError, match=".json"):
        odd_profile.save(tmp_path / "a.pdf")
    with pytest.raises(hr.InvalidArgumentError, match="no format 'pdf'"):
        odd_profile.save(tmp_path / "a.txt", "pdf")
    with pytest.raises(hr.FileError):
        odd_profile.save(tmp_path / "absent" / "a.txt")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.HTML", "a.txt", "é.csv"]
