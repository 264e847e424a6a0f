#pragma once

#include <span>
#include <vector>

#include "kernels/expression.hpp"
#include "tensor/shape.hpp"

namespace hr {

// Numbers an expression's values as they are added, and gives them registers at the end. The caller
// keeps within Expression's limits. Strides are along the axes of `shape`.
class ExpressionBuilder {
 public:
  ExpressionBuilder(DType dtype, const Shape& shape) : dtype_(dtype), shape_(shape) {}

  int input(const Strides& strides);
  int apply(const Operation& operation, std::span<const int> operands = {});

  // Once at most for each value, which is no input.
  void output(int value, const Strides& strides);

  Expression finish() const;

 private:
  struct Value {
    bool is_input = false;
    Instruction instruction;  // Its operands are values, not yet registers.
    int last_use = 0;         // The value that reads it last, or itself.
  };

  void merge_axes(Expression& expression) const;
  void assign_registers(Expression& expression) const;

  DType dtype_;
  Shape shape_;
  std::vector<Value> values_;
  std::vector<Strides> inputs_;
  std::vector<Strides> outputs_;
};

}  // namespace hr
