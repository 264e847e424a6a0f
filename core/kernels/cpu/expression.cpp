// Interprets an expression a block at a time. Each instruction is one SIMD loop over the block, and
// the registers together stay in L1.
#include "kernels/expression.hpp"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "base/thread_pool.hpp"
#include "kernels/cpu/assign_each.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cpu/strided_iterator.hpp"
#include "tensor/element_cast.hpp"

namespace hr::cpu {
namespace {

constexpr int64_t kRegisterFileBytes = 24 << 10;

// A block keeps within a row that has this many elements for each instruction, so that broadcast
// operands are read where they lie. Over shorter rows, copying them costs less than starting each
// instruction so often.
constexpr int64_t kLongRow = 64;

template <class To, class From>
void convert(const From* from, int64_t from_stride, To* to, int64_t to_stride, int64_t count) {
  if (to_stride == 1 && from_stride == 0) {
    return assign_each(to, count, [value = element_cast<To>(*from)](int64_t) { return value; });
  }
  if (to_stride != 1 || from_stride != 1) {
    for (int64_t i = 0; i < count; ++i) to[i * to_stride] = element_cast<To>(from[i * from_stride]);
  } else if constexpr (std::is_same_v<To, float> && std::is_same_v<From, uint8_t>) {
    simd().widen_bytes(from, to, count);
  } else if (std::is_same_v<To, From> && count > kLongRow) {
    std::memmove(to, from, count * sizeof(To));
  } else {
    assign_each(to, count, [=](int64_t i) { return element_cast<To>(from[i]); });
  }
}

template <class Number>
class Interpreter {
 public:
  Interpreter(const Expression& expression, std::span<const Input> inputs,
              std::span<const Output> outputs, int64_t first)
      : expression_(expression),
        inputs_(inputs),
        outputs_(outputs),
        at_(expression.rank, expression.extent, first),
        capacity_(std::ssize(file_) / expression.registers / kLineFloats * kLineFloats) {}

  void run(int64_t count) {
    const bool by_rows = expression_.extent[expression_.rank - 1] >=
                         std::min(kLongRow * expression_.length, capacity_);
    for (; count > 0; count -= size_) {
      size_ = std::min({count, capacity_, by_rows ? at_.left_in_row() : count});
      for (int input = 0; input < std::ssize(inputs_); ++input) load(input);
      for (const Instruction& instruction : std::span(expression_.code, expression_.length)) {
        execute(instruction);
      }
      at_.advance(size_, [](int64_t, int64_t) {});
    }
  }

 private:
  // A register's values: in its own part of the file, in an operand's memory, or one for all.
  struct Register {
    const Number* data;
    int64_t stride;  // 1 or 0.
  };

  static constexpr int64_t kScattered = -1;

  Number* own(int index) { return file_ + index * capacity_; }

  // From one element of the block to the next, if that is the same all through it.
  int64_t stride_in_block(const int64_t* strides) const {
    const int last = expression_.rank - 1;
    for (int axis = 0; size_ > at_.left_in_row() && axis < last; ++axis) {
      if (strides[axis] != strides[axis + 1] * expression_.extent[axis + 1]) return kScattered;
    }
    return strides[last];
  }

  // Calls move(the operand's elements, their stride, where in the block, how many) over the block.
  template <class Pointer, class Move>
  void for_each_run(Pointer operand, const int64_t* strides, Move move) const {
    visit_dtype(operand.dtype, [&]<class Element>(Element) {
      auto* const data = operand.template as<Element>();
      const int64_t stride = strides[expression_.rank - 1];
      StridedIterator at = at_;
      if (stride_in_block(strides) == stride && stride != kScattered) {
        return move(data + at.offset(strides), stride, 0, size_);
      }
      at.advance(size_, [&](int64_t first, int64_t count) {
        move(data + at.offset(strides), stride, first, count);
      });
    });
  }

  void load(int input) {
    const int64_t* strides = expression_.strides[input];
    const int64_t stride = stride_in_block(strides);
    if (inputs_[input].dtype == expression_.dtype && (stride == 0 || stride == 1)) {
      registers_[input] = {inputs_[input].template as<Number>() + at_.offset(strides), stride};
      return;
    }
    for_each_run(inputs_[input], strides, [&](auto* from, int64_t step, int64_t at, int64_t count) {
      convert(from, step, own(input) + at, 1, count);
    });
    registers_[input] = {own(input), 1};
  }

  const Number* dense(int index) {
    Register& values = registers_[index];
    if (values.stride == 0) {
      convert(values.data, 0, own(index), 1, size_);
      values = {own(index), 1};
    }
    return values.data;
  }

  void execute(const Instruction& instruction) {
    const bool stored = instruction.output != Instruction::kNoOutput;
    const Output output = stored ? outputs_[instruction.output] : nullptr;
    const int64_t* strides =
        stored ? expression_.strides[inputs_.size() + instruction.output] : nullptr;
    Register& result = registers_[instruction.result];
    bool written = false;
    if (instruction.operation.kind == Operation::Kind::constant) {
      constants_[instruction.result] = static_cast<Number>(instruction.operation.alpha);
      result = {constants_ + instruction.result, 0};
    } else {
      written = stored && output.dtype == expression_.dtype && stride_in_block(strides) == 1;
      Number* const y =
          written ? output.as<Number>() + at_.offset(strides) : own(instruction.result);
      compute(instruction, y);
      result = {y, 1};
    }
    if (!stored || written) return;
    for_each_run(output, strides, [&](auto* to, int64_t step, int64_t at, int64_t count) {
      convert(result.data + at * result.stride, result.stride, to, step, count);
    });
  }

  void compute(const Instruction& instruction, Number* y) {
    const Operation& operation = instruction.operation;
    const auto [a, b, c] = instruction.operands;
    const Register left = registers_[a];
    const Register right = registers_[b];
    if constexpr (std::is_same_v<Number, float>) {
      const Activation function{operation.unary, operation.alpha};
      switch (operation.kind) {
        case Operation::Kind::unary: return simd_.unary(function, dense(a), y, size_);
        case Operation::Kind::gradient:
          return simd_.unary_gradient(function, dense(a), dense(b), y, size_);
        case Operation::Kind::select: return simd_.select(dense(a), dense(b), dense(c), y, size_);
        default:
          return simd_.binary(operation.binary, left.data, left.stride, right.data, right.stride, y,
                              size_);
      }
    } else {
      if constexpr (std::is_integral_v<Number>) {
        if (operation.kind == Operation::Kind::binary)
          return combine(operation.binary, dense(a), dense(b), y);
      }
      const Number* const otherwise = arity(operation) == 3 ? dense(c) : nullptr;
      for (int64_t i = 0; i < size_; ++i) {
        y[i] = exact_value(operation, left.data[i * left.stride], right.data[i * right.stride],
                           otherwise != nullptr ? otherwise[i] : 0);
      }
    }
  }

  // Of integers, with the choice of function outside the loop.
  void combine(Binary function, const Number* a, const Number* b, Number* y) const {
    visit_kind(function, [=, size = size_](auto kind) {
      assign_each(y, size, [=](int64_t i) { return integer_binary_value(kind, a[i], b[i]); });
    });
  }

  alignas(64) Number file_[kRegisterFileBytes / sizeof(Number)];
  Register registers_[Expression::kMaxRegisters];
  Number constants_[Expression::kMaxRegisters];
  const SimdKernels& simd_ = simd();
  const Expression& expression_;
  std::span<const Input> inputs_;
  std::span<const Output> outputs_;
  StridedIterator at_;  // The block's start.
  int64_t capacity_;    // Of a register.
  int64_t size_ = 0;    // Of the block.
};

template <class Number>
void evaluate(const Expression& expression, std::span<const Input> inputs,
              std::span<const Output> outputs) {
  if (expression.count == 0) return;
  parallel_ranges(expression.count, kGrain, [&](int64_t begin, int64_t end) {
    Interpreter<Number>(expression, inputs, outputs, begin).run(end - begin);
  });
}

const auto kExpressionKernels = Registrar(BackendKind::cpu)
                                    .add<evaluate<float>>(kernel::evaluate, DType::float32)
                                    .add<evaluate<double>>(kernel::evaluate, DType::float64)
                                    .add<evaluate<int64_t>>(kernel::evaluate, DType::int64)
                                    .add<evaluate<int32_t>>(kernel::evaluate, DType::int32);

}  // namespace
}  // namespace hr::cpu
