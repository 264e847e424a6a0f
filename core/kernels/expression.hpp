// Any chain of elementwise functions over broadcast operands, in one pass over memory. It is a
// short program that each back end interprets, so nothing is compiled at run time. Every
// instruction rounds its own result, so a chain gives the bits that its links give one by one.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>

#include "kernels/functions.hpp"
#include "kernels/registry.hpp"
#include "kernels/strided.hpp"

namespace hr {

// A function of up to three values, a, b and c. Only float32 has those of Unary but `identity`.
struct Operation {
  enum class Kind : uint8_t {
    constant,  // alpha
    unary,
    gradient,  // Of `unary`: b times its slope. a is as unary_gradient_value's `saved`.
    binary,
    select,  // b where a is not 0, and else c.
  };

  static constexpr Operation constant(float value) { return {Kind::constant, {}, {}, value}; }
  static constexpr Operation of(Binary function) { return {Kind::binary, {}, function}; }
  static constexpr Operation of(Activation function, Kind kind = Kind::unary) {
    return {kind, function.kind, {}, function.alpha};
  }

  Kind kind = Kind::unary;
  Unary unary = Unary::identity;
  Binary binary = Binary::add;
  float alpha = 0;
};

HR_PORTABLE int arity(const Operation& operation) {
  if (operation.kind == Operation::Kind::constant) return 0;
  if (operation.kind == Operation::Kind::unary) return 1;
  return operation.kind == Operation::Kind::select ? 3 : 2;
}

// In int32, int64 or float64. The last only moves and adds values.
template <class Number>
HR_PORTABLE Number exact_value(const Operation& operation, Number a, Number b, Number c) {
  if (operation.kind == Operation::Kind::constant) return static_cast<Number>(operation.alpha);
  if (operation.kind == Operation::Kind::select) return a != 0 ? b : c;
  if (operation.kind != Operation::Kind::binary) return a;
  if constexpr (std::is_integral_v<Number>) {
    return integer_binary_value(operation.binary, a, b);
  } else {
    return a + b;
  }
}

struct Instruction {
  static constexpr int kNoOutput = -1;

  Operation operation;
  uint8_t operands[3] = {};  // Registers. Those past its arity repeat the first.
  uint8_t result = 0;
  int16_t output = kNoOutput;  // Where the result is also stored.
};

// Input i starts in register i. Loads and stores convert as element_cast does.
struct Expression {
  static constexpr int kMaxOperands = 12;  // Inputs and outputs together.
  static constexpr int kMaxInstructions = 24;
  static constexpr int kMaxRegisters = kMaxOperands + kMaxInstructions;

  DType dtype = DType::float32;  // Of the registers: float32, float64, int64 or int32.
  int registers = 0;
  int length = 0;
  Instruction code[kMaxInstructions];

  // As in StridedLoop, for the inputs and then the outputs.
  int rank = 0;
  int64_t count = 0;
  int64_t extent[StridedLoop::kMaxAxes] = {};
  int64_t strides[kMaxOperands][StridedLoop::kMaxAxes] = {};
};

namespace kernel {

// An output may be an input with the same strides, if only the last instruction stores.
inline constinit Kernel<void(const Expression& expression, std::span<const Input> inputs,
                             std::span<const Output> outputs)>
    evaluate{"evaluate"};

}  // namespace kernel

// Elements `stride` apart.
struct Run {
  Input first;
  int64_t stride = 1;
};

// y (count) = one operation on the runs, in y's dtype.
void apply(KernelContext& context, const Operation& operation, std::initializer_list<Run> operands,
           Output y, int64_t count);

inline void fill(KernelContext& context, Output y, int64_t count, float value) {
  apply(context, Operation::constant(value), {}, y, count);
}

}  // namespace hr
