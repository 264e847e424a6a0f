"""Writes the calls that test_op_parity.py lists as a C program over headrace_ops.h."""

import json

import numpy as np

START = """\
#include <headrace_ops.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static hr_graph* graph;

static void check(hr_status status) {
  if (status == HR_OK) return;
  fprintf(stderr, "%s\\n", hr_last_error());
  exit(1);
}

static hr_value input(const char* name, hr_dtype dtype, hr_ints shape) {
  hr_value value;
  check(hr_graph_input(graph, name, dtype, (int32_t)shape.count, shape.values, NULL, &value));
  return value;
}

static hr_value constant(hr_ints numbers, hr_ints shape) {
  hr_tensor* tensor;
  hr_value value;
  void* data = (void*)numbers.values;
  check(hr_tensor_borrow(data, HR_INT64, (int32_t)shape.count, shape.values, &tensor));
  check(hr_graph_constant(graph, tensor, &value));
  hr_tensor_release(tensor);
  return value;
}

static void save(const char* path) {
  hr_model* model;
  check(hr_model_create(graph, "cpu", 0, &model));
  check(hr_model_save(model, path, NULL, 0));
  hr_model_release(model);
  hr_graph_release(graph);
}

int main(void) {
  hr_value out[256];
"""


def ints(numbers):
    flat = np.ravel(numbers).tolist()
    return f"HR_INTS({', '.join(map(str, flat))})" if flat else "(hr_ints){(int64_t[]){0}, 0}"


def declared(value, lines):
    """A variable for an input or a constant, so that they are added in the order of the call."""
    if "constant" in value:
        made = f"constant({ints(value['constant'])}, {ints(value['shape'])})"
    else:
        made = f'input("{value["name"]}", HR_{value["dtype"].upper()}, {ints(value["shape"])})'
    variable = f"v{len(lines)}"
    lines.append(f"const hr_value {variable} = {made};")
    return variable


def written(argument, value, lines):
    if argument.type == "values":
        return f"(hr_value[]){{{', '.join(declared(v, lines) for v in value)}}}, {len(value)}"
    if isinstance(value, dict):
        return declared(value, lines)
    if argument.type == "dtype":
        return f"HR_{value.upper()}"
    if argument.type in ("ints", "per_axis", "pairs", "padding") and not isinstance(value, str):
        return ints(value)
    text = json.dumps(int(value) if isinstance(value, bool) else value)
    return text.replace("Infinity", "INFINITY").replace("NaN", "NAN")


def add_call(op, index, call, list_length, lines):
    arguments = {argument.name: argument for argument in op.arguments}
    required, options = {}, []
    for name, value in call.items():
        argument = arguments[name]
        if argument.type == "range":
            options += map("HR_SET({}, {})".format, argument.parts, value)
            continue
        if argument.parts:
            values = value if isinstance(value, list) else [value]
            for part, one in zip(argument.parts, values, strict=True):
                options.append(f".{part} = {declared(one, lines)}")
            continue
        text = written(argument, value, lines)
        if argument.required:
            required[name] = text
        elif argument.type in ("int", "bool", "float") and name != "reuse":
            options.append(f"HR_SET({name}, {text})")
        else:
            named = argument.type == "padding" and isinstance(value, str)
            options.append(f".{name}{'_name' * named} = {text}")
    passed = [required[name] for name in arguments if name in required]
    passed.append(f"&(hr_graph_{op.name}_options){{{', '.join(options)}}}")
    count = list_length(op.name, call) if op.gives_list else len(op.result_names)
    passed += ["out", str(count)] if op.gives_list else ["out"]
    lines.append(f"check(hr_graph_{op.name}(graph, {', '.join(passed)}));")
    for part in range(count):
        lines.append(f'check(hr_graph_output(graph, "y{index}.{part}", out[{part}]));')


def program(ops, calls_of, list_length):
    """It saves a model "<op>.c" for each op, in the current folder."""
    lines = []
    for op in ops:
        lines.append("check(hr_graph_create(&graph));")
        for index, call in enumerate(calls_of(op.name)):
            add_call(op, index, call, list_length, lines)
        lines.append(f'save("{op.name}.c");')
    return START + "".join(f"  {line}\n" for line in lines) + "  return 0;\n}\n"
