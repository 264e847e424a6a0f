#include <algorithm>
#include <array>
#include <bitset>
#include <utility>

#include "kernels/expression_builder.hpp"

namespace hr {

static_assert(StridedLoop::kMaxAxes == kMaxRank);

int ExpressionBuilder::input(const Strides& strides) {
  inputs_.push_back(strides);
  const auto value = static_cast<int>(values_.size());
  values_.push_back({.is_input = true, .last_use = value});
  return value;
}

int ExpressionBuilder::apply(const Operation& operation, std::span<const int> operands) {
  const auto value = static_cast<int>(values_.size());
  Instruction instruction{operation};
  for (size_t index = 0; !operands.empty() && index < std::size(instruction.operands); ++index) {
    instruction.operands[index] = operands[index < operands.size() ? index : 0];
    values_[instruction.operands[index]].last_use = value;
  }
  values_.push_back({.instruction = instruction, .last_use = value});
  return value;
}

void ExpressionBuilder::output(int value, const Strides& strides) {
  values_[value].instruction.output = static_cast<int16_t>(outputs_.size());
  outputs_.push_back(strides);
}

Expression ExpressionBuilder::finish() const {
  Expression expression{.dtype = dtype_, .count = shape_.count()};
  merge_axes(expression);
  assign_registers(expression);
  return expression;
}

// Two axes are one if every operand steps over the first as over all of the second.
void ExpressionBuilder::merge_axes(Expression& expression) const {
  std::vector<Strides> operands = inputs_;
  operands.insert(operands.end(), outputs_.begin(), outputs_.end());
  int& rank = expression.rank;
  for (int axis = 0; axis < shape_.rank(); ++axis) {
    const int64_t extent = shape_[axis];
    if (extent == 1) continue;
    bool merges = rank > 0;
    for (size_t index = 0; merges && index < operands.size(); ++index) {
      merges = expression.strides[index][rank - 1] == operands[index][axis] * extent;
    }
    if (!merges) expression.extent[rank++] = 1;
    expression.extent[rank - 1] *= extent;
    for (size_t index = 0; index < operands.size(); ++index) {
      expression.strides[index][rank - 1] = operands[index][axis];
    }
  }
  if (rank > 0) return;
  expression.extent[rank++] = 1;
  for (auto& strides : expression.strides) strides[0] = 1;
}

// A result takes the first register whose value is dead, which may be one of its own operands'.
void ExpressionBuilder::assign_registers(Expression& expression) const {
  std::array<uint8_t, Expression::kMaxRegisters> registers{};  // By value.
  std::bitset<Expression::kMaxRegisters> live;
  const auto take = [&](size_t value) {
    while (live[registers[value]]) ++registers[value];
    live.set(registers[value]);
    expression.registers = std::max(expression.registers, registers[value] + 1);
    return registers[value];
  };
  const auto release_after = [&](size_t value, size_t read) {
    if (std::cmp_equal(values_[read].last_use, value)) live.reset(registers[read]);
  };
  for (size_t value = 0; value < values_.size(); ++value) {
    if (values_[value].is_input) take(value);
  }
  for (size_t value = 0; value < values_.size(); ++value) {
    if (values_[value].is_input) continue;
    Instruction& instruction = expression.code[expression.length++] = values_[value].instruction;
    for (uint8_t& operand : instruction.operands) {
      if (arity(instruction.operation) == 0) break;
      release_after(value, operand);
      operand = registers[operand];
    }
    instruction.result = take(value);
    release_after(value, value);
  }
}

void apply(KernelContext& context, const Operation& operation, std::initializer_list<Run> operands,
           Output y, int64_t count) {
  Expression expression{.dtype = y.dtype,
                        .registers = 1,
                        .length = 1,
                        .code = {{.operation = operation, .output = 0}},
                        .rank = 1,
                        .count = count,
                        .extent = {count}};
  std::array<Input, 3> inputs;
  uint8_t index = 0;
  for (const Run& run : operands) {
    inputs[index] = run.first;
    expression.strides[index][0] = run.stride;
    expression.code[0].operands[index] = index;
    expression.registers = ++index;
  }
  expression.strides[index][0] = 1;
  kernel::evaluate(context, expression, std::span(inputs).first(index), {&y, 1});
}

}  // namespace hr
