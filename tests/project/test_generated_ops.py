"""The code that is generated from the op registry is up to date, and follows its rules."""

import re
import subprocess

import csharp_surface
import pytest
from tools.generate_ops import c_helpers, csharp_methods, files, python_methods, registry


@pytest.fixture(scope="module")
def descriptions(build_dir):
    return registry.describe(build_dir)


@pytest.fixture(scope="module")
def texts(descriptions):
    return files.generate(registry.read(descriptions))


def test_the_committed_files_are_what_the_registry_gives(texts):
    assert files.stale(texts) == [], "run `make ops`"


def test_a_changed_a_missing_and_a_left_over_file_are_stale(texts):
    changed, missing, left_over = (
        files.C_HEADER,
        files.PYTHON / "new.py",
        files.PYTHON / "losses.py",
    )
    drifted = {path: text for path, text in texts.items() if path != left_over}
    drifted |= {changed: texts[changed] + "\n", missing: ""}
    assert set(files.stale(drifted)) - set(files.stale(texts)) == {changed, missing, left_over}


def spec(name, kind, **rest):
    return {"name": name, "type": kind, "doc": "", "required": not rest, **rest}


def new_op(**changes):
    inputs = [spec("x", "value"), spec("mask", "value", required=False)]
    attributes = [spec("start_axis", "int", default=-1), spec("top_k", "int")]
    fields = {"name": "pick_top", "topic": "selection", "doc": "Picks `top_k`.", "is_layer": False}
    fields |= {"order": "", "additions": [], "results": "y"}
    return registry.read([fields | {"inputs": inputs, "attributes": attributes} | changes])[0]


def python_signature(op):
    text = re.search(r"def pick_top\((.*)\) ->", python_methods.module(op.topic, [op]))[1]
    return re.sub(r": [^=,]+", "", text).replace("= ", "=")


def csharp_signatures(op):
    return re.findall(r"public Value PickTop(\(.*\)) =>", csharp_methods.source([op], set()))


def c_fields(op):
    body = re.search(
        r"hr_graph_pick_top_options \{(.*?)\}", c_helpers.header({"": [op]}), re.DOTALL
    )[1]
    return re.findall(r"(\w+);", body)


def test_by_default_what_is_required_comes_first_and_inputs_precede_attributes():
    op = new_op()
    assert python_signature(op) == "self, x, top_k, mask=None, start_axis=-1, *, name=None"
    assert csharp_signatures(op) == [
        "(Value x, long topK, Value? mask = null, int startAxis = -1, string? name = null)"
    ]
    assert c_fields(op) == ["name", "mask", "optional_start_axis"]


def test_an_order_need_name_only_the_first_arguments():
    op = new_op(order="x, top_k, start_axis, *")
    assert python_signature(op) == "self, x, top_k, start_axis=-1, *, mask=None, name=None"


def test_an_addition_keeps_released_calls_working():
    released, op = new_op(inputs=[spec("x", "value")]), new_op(additions=["mask"])
    assert python_signature(op) == python_signature(released) + ", mask=None"
    assert c_fields(op) == [*c_fields(released), "mask"]
    (promise,) = csharp_signatures(released)
    facts = [f"F: takes {signature}" for signature in csharp_signatures(op)]
    assert csharp_surface.still_holds(f"F: takes {promise}", facts)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"doc": ""}, "needs a doc"),
        ({"results": "y, parts..."}, "list must be its only result"),
        ({"order": "x, topk"}, "'topk'"),
        ({"order": "x, x"}, "'x' twice"),
        ({"order": "x, mask"}, "required argument after an optional"),
        ({"additions": ["top_k"]}, "required argument after an optional"),
    ],
)
def test_a_faulty_record_is_refused(changes, cause):
    with pytest.raises(ValueError, match=f"pick_top.*{cause}"):
        new_op(**changes)


def compile_errors(compiler, *options, code):
    strict = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror", "-pedantic-errors"]
    command = [compiler, *options, *strict, f"-I{files.C_HEADER.parent}", "-fsyntax-only", "-"]
    text = f"#include <headrace_ops.h>\n{code}\n"
    return subprocess.run(command, input=text, capture_output=True, text=True).stderr


def test_the_c_header_is_also_cpp():
    assert compile_errors("c++", "-xc++", "-std=c++11", code="") == ""


def test_a_list_of_results_and_a_list_of_inputs_after_others():
    inputs = [spec("count", "value"), spec("mask", "value", required=False), spec("rest", "values")]
    op = new_op(inputs=inputs, attributes=[], results="parts...")
    python = python_methods.module(op.topic, [op])
    assert python_signature(op) == "self, count, rest, mask=None, *, name=None"
    assert "-> list[Value]:" in python
    assert "(None, 'pick_top', [count, mask, *items(rest, 'rest')], name)" in python
    csharp = csharp_methods.source([op], set())
    assert "public Value[] PickTop(" in csharp
    assert 'ApplyMany(null, "pick_top", name, [count, mask, .. rest]);' in csharp
    code = "typedef" + c_helpers.header({"": [op]}).rpartition("typedef")[2].removesuffix(
        "#endif\n"
    )
    code += "int f(hr_graph* g, hr_value* v) { return hr_graph_pick_top(g, *v, v, 2, NULL, v, 3); }"
    assert compile_errors("cc", "-xc", "-std=c99", code=code) == ""


def test_an_option_that_zero_would_leave_unset_cannot_be_assigned():
    code = "const hr_graph_softmax_options options = {%s};"
    assert compile_errors("cc", "-xc", "-std=c99", code=code % "HR_SET(axis, 0)") == ""
    assert "axis" in compile_errors("cc", "-xc", "-std=c99", code=code % ".axis = 0")
