#include "graph/operands.hpp"

#include "base/error.hpp"
#include "graph/extents.hpp"

namespace hr {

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

int Operands::axis(std::string_view attribute, int rank) const {
  return normalize_axis(attributes().integer(attribute), rank);
}

std::string to_string(const Node& node) { return concat(node.op->name, " ", quote(node.name)); }

ValueTypes infer_outputs(const Node& node, const ValueTypes& types) {
  return with_context([&] { return to_string(node); },
                      [&] {
                        ValueTypes outputs = node.op->infer(Operands(node, types));
                        for (const auto& [dtype, shape] : outputs) {
                          if (shape.known()) byte_size(dtype, shape);
                        }
                        return outputs;
                      });
}

}  // namespace hr
