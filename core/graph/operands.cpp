#include "graph/operands.hpp"

#include "base/error.hpp"
#include "graph/extents.hpp"
#include "graph/symbols.hpp"

namespace hr {
namespace {

bool reads_only_symbols(const Node& node, const ValueTypes& types) {
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const bool read = node.op->input(index).kind != InputSpec::Kind::shape_only;
    if (read && node.inputs[index] != kNoValue && !types[node.inputs[index]].symbols) return false;
  }
  return true;
}

}  // namespace

std::string Operands::input_name(int input) const {
  const InputSpec& spec = node_.op->input(input);
  if (spec.kind != InputSpec::Kind::variadic) return quote(spec.name);
  return quote(concat(spec.name, "[", input + 1 - std::ssize(node_.op->inputs), "]"));
}

std::string Operands::describe(int input) const {
  return concat(input_name(input), " of shape ", shape(input));
}

Shape Operands::float_shape(int input, int least_rank) const {
  if (dtype(input) != DType::float32) {
    fail(Code::dtype, input_name(input), " must be float32, but is ", dtype(input),
         "; cast it first");
  }
  if (rank(input) < least_rank) {
    fail(Code::shape, describe(input), " needs at least ", least_rank,
         least_rank == 1 ? " axis" : " axes");
  }
  return shape(input);
}

void Operands::require_same_dtype(int first, int second) const {
  if (dtype(first) == dtype(second)) return;
  fail(Code::dtype, input_name(first), " is ", dtype(first), " but ", input_name(second), " is ",
       dtype(second), "; dtypes are never promoted, so cast one");
}

void Operands::require_integers(int input) const {
  if (is_integer(dtype(input))) return;
  fail(Code::dtype, input_name(input), " must be int64, int32 or uint8, but is ", dtype(input));
}

Symbols Operands::symbols(int input) const {
  const ValueType& type = types_[node_.inputs[input]];
  if (type.symbols) return *type.symbols;
  if (can_have_symbols(type)) return Symbols(type.shape.count());
  fail(Code::value, describe(input), " must be int64 or int32, with at most one axis, of a fixed ",
       "extent up to ", kMostSymbols);
}

Symbol Operands::symbol(int input) const {
  require_integers(input);
  if (symbols(input).size() != 1) fail(Code::shape, describe(input), " must have one element");
  return symbols(input).front();
}

int Operands::axis(std::string_view attribute, int rank) const {
  return normalize_axis(attributes().integer(attribute), rank);
}

std::string to_string(const Node& node) { return concat(node.op->name, " ", quote(node.name)); }

ValueTypes output_types_of(const Node& node, const ValueTypes& types) {
  const Operands operands(node, types);
  ValueTypes outputs = node.op->infer(operands);
  for (ValueType& output : outputs) {
    if (output.shape.known()) byte_size(output.dtype, output.shape);
    output.symbols.reset();  // It may be a copy of an input's type.
  }
  if (node.op->evaluate && can_have_symbols(outputs[0]) && reads_only_symbols(node, types)) {
    Symbols& symbols = outputs[0].symbols.emplace();
    for (int64_t index = 0; index < outputs[0].shape.count(); ++index) {
      symbols.push_back(node.op->evaluate(operands, index));
    }
  }
  return outputs;
}

ValueTypes infer_outputs(const Node& node, const ValueTypes& types) {
  return with_context([&] { return to_string(node); },
                      [&] { return output_types_of(node, types); });
}

}  // namespace hr
