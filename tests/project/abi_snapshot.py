"""All that compiled clients and saved graphs depend on, one fact to a line."""

import cffi
import header
from pycparser import CParser, c_ast
from pycparser.c_generator import CGenerator

FIXED_WIDTH_TYPES = "typedef int int32_t, int64_t, uint32_t, uint64_t;"
to_c = CGenerator().visit


def parse_header():
    nodes = CParser().parse(FIXED_WIDTH_TYPES + header.declarations()).ext
    return [node for node in nodes if not (node.name or "").startswith(("int", "uint"))]


def functions():
    return [node for node in parse_header() if isinstance(node.type, c_ast.FuncDecl)]


def describe_struct(ffi, name, struct):
    yield f"struct {name}: {ffi.sizeof(name)} bytes"
    for field in struct.decls:
        yield f"field {name} +{ffi.offsetof(name, field.name):03}: {to_c(field)}"


def describe(op_signatures):
    ffi = cffi.FFI()
    ffi.cdef(header.declarations())
    constants = ffi.dlopen(None)
    lines = [f"op {signature}" for signature in op_signatures]
    for node in parse_header():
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
