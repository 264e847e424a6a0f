"""C's header: an inline function and a struct of options for each op. clang-format lays it out."""

import json
import re
from pathlib import Path

from ..header import declarations
from . import prose
from .registry import NAME, Argument, Op

WIDTH = 100
TEMPLATE = Path(__file__).with_name("headrace_ops.h.in")

# An attribute's type as a parameter, and the template's function that makes an hr_attribute of it.
TYPES = {
    "int": ("int64_t", "int"),
    "bool": ("int32_t", "int"),
    "float": ("double", "float"),
    "string": ("const char*", "string"),
    "dtype": ("hr_dtype", "dtype"),
    "ints": ("hr_ints", "ints"),
    "per_axis": ("hr_ints", "ints"),
    "pairs": ("hr_ints", "ints"),
    "padding": ("hr_ints", "ints"),
}

# As options, these are given with HR_SET, because 0 is a value like any other.
NUMBERS = ("int", "bool", "float")


def _comment(paragraphs: list[str], indent: str = "") -> list[str]:
    lines: list[str] = []
    for paragraph in filter(None, paragraphs):
        text = prose.without_links(paragraph).replace("*/", "* /")
        lines += prose.wrap(
            text, WIDTH - len(" */"), f"{indent} * " if lines else f"{indent}/* ", f"{indent} * "
        )
    return [*lines[:-1], f"{lines[-1]} */"] if lines else []


def _meaning(op: Op, argument: Argument) -> str:
    text = prose.meaning(op, argument)
    if argument.type == "pairs":
        text += " The pairs make one flat list."
    if argument.default is not None and argument.name != "reuse":
        default = int(argument.default) if argument.type == "bool" else argument.default
        text += f" By default, {json.dumps(default)}."
    return text.strip()


def _ungrouped(op: Op) -> list[Argument]:
    """C takes the inputs of a group, and the ends of a range, one by one."""
    parts = {x.name: x for x in op.inputs + op.attributes}
    return [y for x in op.arguments for y in ([parts[part] for part in x.parts] or [x])]


def _length(op: Op) -> str:
    """The parameter that has the length of the op's variadic input."""
    return "count" if len(op.inputs) == 1 else f"{op.inputs[-1].name}_count"


def _declared(op: Op, argument: Argument) -> list[str]:
    """As parameters if it is required, and otherwise as fields."""
    name = argument.name
    if argument.type == "values":
        return [f"const hr_value* {name}", f"int64_t {_length(op)}"]
    if argument.type.startswith("value"):
        return [f"hr_value {name}"]
    kind, maker = TYPES[argument.type]
    if argument.type in NUMBERS and not argument.required and name != "reuse":
        return [f"hr_optional_{maker} optional_{name}"]
    return [f"{kind} {name}", *([f"const char* {name}_name"] * (argument.type == "padding"))]


def _options(op: Op) -> list[str]:
    """`name` and `reuse` come first, so that what an op gains later comes last."""
    optional = [argument for argument in _ungrouped(op) if not argument.required]
    lines = [f"typedef struct hr_graph_{op.name}_options {{"]
    for argument in sorted(optional, key=lambda a: a.name not in (NAME.name, "reuse")):
        field, *named = _declared(op, argument)
        lines += [*_comment([_meaning(op, argument)], "  "), f"{field};"]
        lines += [
            f'{other}; /* Such as "same". It is used instead of the numbers. */' for other in named
        ]
    return [*lines, f"}} hr_graph_{op.name}_options;"]


def _passed(argument: Argument) -> str:
    return argument.name if argument.required else f"options->{argument.name}"


def _attribute(attribute: Argument) -> str:
    name, maker, value = attribute.name, TYPES[attribute.type][1], _passed(attribute)
    if attribute.type in NUMBERS and not attribute.required:
        maker, value = f"optional_{maker}", f"options->optional_{name}"
    if attribute.type == "padding":
        maker, value = "ints_or_string", f"{value}, {value}_name"
    return f'hr_detail_{maker}("{name}", {value})'


def _function(op: Op) -> list[str]:
    required = [argument for argument in _ungrouped(op) if argument.required]
    count = len(op.result_names)
    parameters = [
        "hr_graph* graph",
        *(declared for argument in required for declared in _declared(op, argument)),
        f"const hr_graph_{op.name}_options* options",
        f"hr_value out[{count}]" if count > 1 else "hr_value* out",
        *(["int64_t out_count"] * op.gives_list),
    ]
    described = [f"{a.name}: {text}" for a in required if (text := _meaning(op, a))]
    if op.gives_list:
        described.append(
            f"out_count: The length of `out`, which must be the number of {op.result_names[0]}."
        )
    lines = [
        *_comment([*prose.paragraphs(op), *described]),
        f"static inline hr_status hr_graph_{op.name}({', '.join(parameters)}) {{",
        f"const hr_graph_{op.name}_options defaults = HR_DETAIL_ZEROS;",
        "if (!options) options = &defaults;",
    ]
    arrays = []
    if single := [_passed(x) for x in op.inputs if x.type != "values"]:
        lines.append(f"const hr_value inputs[] = {{{', '.join(single)}}};")
        arrays.append(f"inputs, {len(single)}")
    if op.inputs[-1].type == "values":
        arrays.append(f"{op.inputs[-1].name}, {_length(op)}")
    inputs = ", ".join(arrays)
    attributes = "NULL, 0"
    if op.attributes:
        lines.append(
            f"hr_attribute attributes[] = {{{', '.join(map(_attribute, op.attributes))}}};"
        )
        attributes = f"attributes, {len(op.attributes)}"
    reuse = "options->reuse" if op.is_layer else "0"
    passed = f'graph, "{op.name}", options->name, {reuse}, {inputs}, {attributes}, out'
    apply = "hr_detail_apply_joined" if len(arrays) > 1 else "hr_detail_apply"
    return [*lines, f"return {apply}({passed}, {'out_count' if op.gives_list else count});", "}"]


def _dtype_cases() -> str:
    enum = declarations().partition("typedef int32_t hr_dtype;")[2].partition(";")[0]
    names = re.findall(r"HR_(\w+)", enum)
    return "\n".join(f'case HR_{n}: return hr_detail_string(name, "{n.lower()}");' for n in names)


def header(topics: dict[str, list[Op]]) -> str:
    lines = []
    for topic, ops in topics.items():
        lines += [f"/* ---- {topic.title()} ".ljust(94, "-") + " */", ""]
        for op in ops:
            lines += [*_options(op), "", *_function(op), ""]
    text = TEMPLATE.read_text("utf-8").replace("@NOTICE@", prose.NOTICE)
    return text.replace("@DTYPE_CASES@", _dtype_cases()).replace("@OPS@", "\n".join(lines))
