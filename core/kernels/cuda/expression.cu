// Interprets an expression. A thread takes one pack of each operand through the whole program,
// whose branches are uniform. The program numbers its registers at run time, so they are in shared
// memory: each thread has a column of its own, and needs no barrier.
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/floats.cuh"
#include "kernels/expression.hpp"
#include "tensor/element_cast.hpp"

namespace hr::cuda {
namespace {

// The inputs, and then the outputs.
struct Operands {
  void* data[Expression::kMaxOperands];
  DType dtypes[Expression::kMaxOperands];
  int inputs;
};

// Where a pack lies in the expression's loop. Packs lie along the last axis.
class Place {
 public:
  __device__ Place(const Expression& expression, int64_t packs_per_row, int64_t pack)
      : expression_(expression), last_(expression.rank - 1) {
    int64_t row = last_ == 0 ? 0 : pack / packs_per_row;
    column_ = (pack - row * packs_per_row) * kPackSize;
    size_ = pack_size(expression.extent[last_] - column_);
#pragma unroll
    for (int axis = kOuterAxes - 1; axis > 0; --axis) {
      if (axis >= last_) continue;
      const int64_t rest = row / expression.extent[axis];
      position_[axis] = row - rest * expression.extent[axis];
      row = rest;
    }
    position_[0] = row;
  }

  __device__ __forceinline__ Slice slice(int operand) const {
    const int64_t* strides = expression_.strides[operand];
    int64_t first = column_ * strides[last_];
#pragma unroll
    for (int axis = 0; axis < kOuterAxes; ++axis) {
      if (axis >= last_) break;
      first += position_[axis] * strides[axis];
    }
    return {first, strides[last_], size_};
  }

 private:
  static constexpr int kOuterAxes = StridedLoop::kMaxAxes - 1;

  const Expression& expression_;
  int last_;
  int size_;
  int64_t column_;
  int64_t position_[kOuterAxes] = {};
};

template <class Number>
__device__ __forceinline__ Pack<Number> load_as(void* data, DType dtype, Slice slice) {
  if constexpr (std::is_same_v<Number, float>) {
    if (dtype == DType::bfloat16)
      return map([](uint16_t value) { return widened(value); },
                 load(static_cast<const uint16_t*>(data), slice));
  }
  return visit_dtype(dtype, [&]<class Element>(Element) {
    return map([](Element value) { return element_cast<Number>(value); },
               load(static_cast<const Element*>(data), slice));
  });
}

template <class Number>
__device__ __forceinline__ void store_as(void* data, DType dtype, Slice slice,
                                         const Pack<Number>& values) {
  if constexpr (std::is_same_v<Number, float>) {
    if (dtype == DType::bfloat16)
      return store(static_cast<uint16_t*>(data), slice,
                   map([](float value) { return narrowed(value); }, values));
  }
  visit_dtype(dtype, [&]<class Element>(Element) {
    store(static_cast<Element*>(data), slice,
          map([](Number value) { return element_cast<Element>(value); }, values));
  });
}

// read(i) gives operand i.
template <class Number, class Read>
__device__ __forceinline__ Pack<Number> compute(const Operation& operation, Read read) {
  if (operation.kind == Operation::Kind::constant) {
    return generate([&](int) { return static_cast<Number>(operation.alpha); });
  }
  const Pack<Number> a = read(0);
  if constexpr (std::is_same_v<Number, float>) {
    Pack<float> y{};
    if (operation.kind == Operation::Kind::unary) {
      visit_kind(operation.unary, [&](auto kind) {
        y = map([&](float x) { return unary_value<Math>(kind, operation.alpha, x); }, a);
      });
      return y;
    }
    if (operation.kind == Operation::Kind::gradient) {
      visit_kind(operation.unary, [&](auto kind) {
        const auto slope = [&](float saved, float dy) {
          return unary_gradient_value<Math>(kind, operation.alpha, saved, dy);
        };
        y = map(slope, a, read(1));
      });
      return y;
    }
    if (operation.kind == Operation::Kind::binary) {
      visit_kind(operation.binary, [&](auto kind) {
        y = map([&](float left, float right) { return binary_value<Math>(kind, left, right); }, a,
                read(1));
      });
      return y;
    }
  }
  return map([&](auto... values) { return exact_value(operation, values...); }, a, read(1),
             read(2));
}

template <class Number>
__global__ void __launch_bounds__(kBlockSize)
    expression_kernel(const __grid_constant__ Expression expression,
                      const __grid_constant__ Operands operands, int64_t packs_per_row,
                      int64_t packs) {
  Pack<Number>* const column = dynamic_shared<Pack<Number>>() + threadIdx.x;
  const auto at = [&](int index) -> Pack<Number>& { return column[size_t{blockDim.x} * index]; };
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
#pragma unroll 1
  for (int64_t pack = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; pack < packs;
       pack += stride) {
    const Place place(expression, packs_per_row, pack);
#pragma unroll 1
    for (int input = 0; input < operands.inputs; ++input) {
      at(input) = load_as<Number>(operands.data[input], operands.dtypes[input], place.slice(input));
    }
#pragma unroll 1
    for (int next = 0; next < expression.length; ++next) {
      const Instruction& instruction = expression.code[next];
      const Pack<Number> y = compute<Number>(
          instruction.operation, [&](int operand) { return at(instruction.operands[operand]); });
      at(instruction.result) = y;
      if (instruction.output == Instruction::kNoOutput) continue;
      const int output = operands.inputs + instruction.output;
      store_as(operands.data[output], operands.dtypes[output], place.slice(output), y);
    }
  }
}

template <class Number>
void evaluate(const Gpu& gpu, const Expression& expression, std::span<const Input> inputs,
              std::span<const Output> outputs) {
  if (expression.count == 0) return;
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): unused entries are never read.
  Operands operands{.inputs = static_cast<int>(inputs.size())};
  for (size_t index = 0; index < inputs.size() + outputs.size(); ++index) {
    const Input operand =
        index < inputs.size() ? inputs[index] : Input(outputs[index - inputs.size()]);
    operands.data[index] = const_cast<std::byte*>(operand.address);
    operands.dtypes[index] = operand.dtype;
  }

  constexpr int64_t kSharedBytes = 48 << 10;  // What any block may have without asking.
  const int64_t column_bytes = expression.registers * int64_t{sizeof(Pack<Number>)};
  const int64_t threads =
      std::min<int64_t>(kBlockSize, kSharedBytes / column_bytes / kWarpSize * kWarpSize);
  const int64_t columns = expression.extent[expression.rank - 1];
  const int64_t packs_per_row = runs_of(kPackSize, columns);
  const int64_t packs = expression.count / columns * packs_per_row;
  const Grid grid{.blocks = blocks_for(gpu.queue, runs_of(threads, packs)),
                  .threads = static_cast<unsigned>(threads),
                  .dynamic_shared_bytes = static_cast<size_t>(threads * column_bytes)};
  launch(gpu.queue, grid, expression_kernel<Number>, expression, operands, packs_per_row, packs);
}

const auto kExpressionKernels = Registrar(BackendKind::cuda)
                                    .add<evaluate<float>>(kernel::evaluate, DType::float32)
                                    .add<evaluate<double>>(kernel::evaluate, DType::float64)
                                    .add<evaluate<int64_t>>(kernel::evaluate, DType::int64)
                                    .add<evaluate<int32_t>>(kernel::evaluate, DType::int32);

}  // namespace
}  // namespace hr::cuda
