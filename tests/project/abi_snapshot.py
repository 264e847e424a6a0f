"""All that compiled clients and saved graphs depend on, one fact to a line."""

import re

import cffi
import header
import records
from pycparser import CParser, c_ast
from pycparser.c_generator import CGenerator

RELEASED_HEADER = records.HERE / "release_0_3" / "headrace.h"
FIXED_WIDTH_TYPES = "typedef int int32_t, int64_t, uint32_t, uint64_t;"
to_c = CGenerator().visit


def parse_header(declarations):
    nodes = CParser().parse(FIXED_WIDTH_TYPES + declarations).ext
    return [node for node in nodes if not (node.name or "").startswith(("int", "uint"))]


def functions():
    nodes = parse_header(header.declarations())
    return [node for node in nodes if isinstance(node.type, c_ast.FuncDecl)]


def describe_struct(ffi, name, struct):
    yield f"struct {name}: {ffi.sizeof(name)} bytes"
    for field in struct.decls:
        yield f"field {name} +{ffi.offsetof(name, field.name):03}: {to_c(field)}"


def describe(op_signatures, declarations):
    ffi = cffi.FFI()
    ffi.cdef(declarations)
    constants = ffi.dlopen(None)
    lines = [f"op {signature}" for signature in op_signatures]
    for node in parse_header(declarations):
        if isinstance(node.type, c_ast.FuncDecl):
            lines.append(f"function {node.name}: {to_c(node)}")
        elif isinstance(node.type, c_ast.Enum):
            lines += [
                f"enum {e.name} = {getattr(constants, e.name)}"
                for e in node.type.values.enumerators
            ]
        elif getattr(node.type.type, "decls", None):
            lines += describe_struct(ffi, node.name, node.type.type)
        else:
            lines.append(to_c(node))
    return sorted(lines)


def describe_helpers(text):
    """Of headrace_ops.h. Programs compile these in, so only their source can break."""
    text = " ".join(re.sub(r"/\*.*?\*/|\\\n", "", text, flags=re.DOTALL).split())
    for name, parameters in re.findall(r"static inline hr_status (hr_graph_\w+)\( ?(.*?)\)", text):
        yield f"inline {name}({parameters})"
    for name, body in re.findall(r"typedef struct (\w+) \{(.*?); \}", text):
        for position, field in enumerate(body.split(";")):
            yield f"member {name} #{position:02}:{field}"
    for macro in re.findall(r"#define (HR_(?!DETAIL_)\w+\(.*?\))", text):
        yield f"macro {macro}"


def parse_op(text):
    """Of "x, y?; axis: int = 0) -> 1": the inputs, the attributes and the number of results."""
    arguments, _, results = text.rpartition(") -> ")
    inputs, _, attributes = arguments.partition("; ")
    named = set(re.split(r", (?=\w+: )", attributes)) - {""}
    return re.findall(r"[^, ]+", inputs), named, results


def op_takes_every_call(old, new):
    (inputs, attributes, results), (new_inputs, new_attributes, new_results) = old, new
    added = [*new_inputs[len(inputs) :], *(new_attributes - attributes)]
    return (
        (new_inputs[: len(inputs)], new_results) == (inputs, results)
        and attributes <= new_attributes
        and all(item.endswith("?") or " = " in item for item in added)
    )


def still_holds(promise, facts):
    """A struct may have grown, and an op may have gained optional inputs and attributes."""
    if struct := re.fullmatch(r"(struct (?!hr_attribute:)\w+: )(\d+) bytes", promise):
        sizes = records.later_forms(struct[1], facts)
        return any(int(size.split()[0]) >= int(struct[2]) for size in sizes)
    if op := re.fullmatch(r"(op \w+\()(.*)", promise):
        later = records.later_forms(op[1], facts)
        return any(op_takes_every_call(parse_op(op[2]), parse_op(new)) for new in later)
    return promise in facts
