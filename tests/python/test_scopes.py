"""Scopes prefix names. Also what a graph says about itself."""

import html

import numpy as np
import pytest

import headrace as hr


def finished(g, y):
    g.output("y", y)
    return hr.Model(g)


def test_scopes_nest_and_number_their_own_layers():
    g = hr.Graph()
    x = g.dense(g.input("x", ("batch", 3)), 3, bias=False)
    with g.scope("a"):
        x = g.dense(x, 3, bias=False) * g.parameter("gain", (3,))
        with g.scope("b"):
            x = g.dense(x + g.input("z", (3,)), 3, bias=False, name="hidden")
            g.output("inner", x * g.parameter("given", value=np.ones(3)))
    with g.scope("a"):
        x = g.dense(x, 3, bias=False)
    model = finished(g, g.dense(x, 3, bias=False))
    assert list(model.parameters()) == [
        *("dense_0.weight", "a.dense_0.weight", "a.gain", "a.b.hidden.weight", "a.b.given"),
        *("a.dense_1.weight", "dense_1.weight"),
    ]
    assert [info.name for info in model.inputs() + model.outputs()] == ["x", "z", "inner", "y"]
    assert hr.NodeInfo("a.b.add_0", "add") in model.nodes()


def test_a_scope_is_the_same_as_writing_the_names_out():
    scoped, spelled = hr.Graph(), hr.Graph()
    with scoped.scope("block"):
        y = scoped.dense(scoped.input("x", (2,)), 2, name="hidden")
        first = finished(scoped, scoped.dense(y, 2, name="hidden", reuse=True))
    y = spelled.dense(spelled.input("x", (2,)), 2, name="block.hidden")
    second = finished(spelled, spelled.dense(y, 2, name="block.hidden", reuse=True))
    assert first.to_bytes("safetensors") == second.to_bytes("safetensors")


def test_a_look_up_goes_from_the_inside_out():
    g = hr.Graph()
    g.parameter("shared", (1,)), g.parameter("w", (1,))
    with g.scope("a"):
        g.parameter("w", (1,))
        with g.scope("b"):
            assert [g.parameter(name).name for name in ("w", "a.w", "shared")] == [
                *("a.w", "a.w", "shared")
            ]
    assert g.parameter("w").name == "w"


def test_included_models_and_networks_are_prefixed():
    inner = hr.Graph()
    model = finished(inner, inner.dense(inner.input("x", (2,)), 2, name="d"))
    g = hr.Graph()
    with g.scope("outer"):
        y = g.include(model, {"x": g.input("x", (2,))}, prefix="p.")["y"]
        features = g.network("resnet18", g.input("image", (1, 3, 32, 32)), 0, name="net")
    assert (y.name, features.name) == ("outer.p.d", "outer.net.avgpool")
    assert g.parameter("outer.p.d.weight").shape == (2, 2)
    assert g.parameter("outer.net.layer1.0.conv1.weight").shape == (64, 64, 3, 3)


def test_a_scope_ends_on_an_error_and_a_bad_one_never_begins():
    g = hr.Graph()
    x = g.input("x", (2,))
    with pytest.raises(hr.UnknownNameError, match="'a.r'"), g.scope("a"):
        g.relu(g.relu(x, name="r"), name="r")
    with pytest.raises(hr.InvalidArgumentError, match="1 to 1024 bytes"), g.scope(""):
        pass
    with g.scope("a" * 1020):
        for add in (lambda: g.relu(x), lambda: g.parameter("", (1,)), g.scope("longer").__enter__):
            with pytest.raises(hr.InvalidArgumentError, match="1 to 1024 bytes"):
                add()
    assert g.relu(x).name == "relu_0"


def test_a_graph_describes_itself():
    g = hr.Graph()
    assert repr(g) == "Graph(inputs=[], outputs=[], layers=0, parameters=0)"
    model = finished(g, g.batch_norm(g.dense(g.input("x", ("batch", 3)), 2)))
    assert repr(g) == (
        "Graph(inputs=[x: float32 (batch, 3)], outputs=[y: float32 (batch, 2)], "
        "layers=2, parameters=12)"
    )
    assert g.summary() == model.summary()


def test_names_stay_text_in_html():
    g = hr.Graph()
    g.output("<i>y", g.relu(g.input("<b>x", ("<u>",)), name="</pre><script>&"))
    page = g._repr_html_()
    assert "</pre><script>&" in html.unescape(page)
    assert not any(tag in page for tag in ("<i>", "<b>", "<u>", "<script>"))
