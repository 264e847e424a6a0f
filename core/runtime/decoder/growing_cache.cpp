#include "runtime/decoder/growing_cache.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "graph/ops/strides.hpp"
#include "graph/schedule/schedule.hpp"
#include "tensor/trace.hpp"

namespace hr {
namespace {

constexpr int64_t kLeastCapacity = 64;

// The elements within `shape`, from the start of one tensor to the start of another.
void copy_start(Backend& backend, const Shape& shape, const Tensor& from, const Tensor& to) {
  if (shape.count() == 0) return;
  const Span span("copy", "copy cache", &backend.device);
  KernelContext context(backend);
  kernel::copy(
      context,
      ops::strided_loop(shape, contiguous_strides(from.shape()), contiguous_strides(to.shape())),
      Input(from.data(), from.dtype()), Output(to.data(), to.dtype()));
}

}  // namespace

GrowingCache::GrowingCache(const Tensor& first, int axis, Backend& backend)
    : backend_(&backend), axis_(axis), shape_(first.shape()), buffer_(first) {
  move_to_buffer_for(shape_[axis_] + 1);
}

bool GrowingCache::grow_to(int64_t length) {
  const bool moves = length > buffer_.shape()[axis_];
  if (moves) move_to_buffer_for(length);
  shape_[axis_] = length;
  return moves;
}

void GrowingCache::move_to_buffer_for(int64_t length) {
  Shape room = shape_;
  room[axis_] = kLeastCapacity;
  while (room[axis_] < length) room[axis_] = checked_multiply(room[axis_], 2);
  const Tensor buffer = Tensor::empty(buffer_.dtype(), room, backend_->device);
  copy_start(*backend_, shape_, buffer_, buffer);
  buffer_ = buffer;
}

Tensor GrowingCache::contiguous_copy() const {
  const Tensor copy = Tensor::empty(buffer_.dtype(), shape_, backend_->device);
  copy_start(*backend_, shape_, buffer_, copy);
  return copy;
}

std::optional<InPlaceConcat> concat_in_place(Program& program, ValueId past, size_t result) {
  const ValueId present = program.results[result];
  const auto extends_past = [&](const Node& step) {
    return step.outputs[0] == present && step.op == &find_op("concat") && step.inputs.size() > 1 &&
           step.inputs[0] == past;
  };
  const auto found = std::ranges::find_if(program.steps, extends_past);
  if (found == program.steps.end() ||
      count_readers(program.graph, program.steps, program.results)[past] != 1) {
    return std::nullopt;
  }
  ValueType type = program.graph.types()[past];
  const int axis = Operands(*found, program.graph.types()).axis("axis", type.shape.rank());
  type.shape[axis] = kUnknown;
  const std::string name = concat("the buffer of value ", past);
  const ValueId buffer = program.graph.add_input(name, type);
  program.inputs.push_back({name, buffer});
  program.results[result] = kNoValue;
  for (std::vector<Node>* steps : {&program.steps, &program.optimistic_steps}) {
    for (Node& step : *steps) {
      if (!extends_past(step)) continue;
      step.op = &find_op("concat_in_place");
      step.inputs.insert(step.inputs.begin(), buffer);
    }
  }
  return InPlaceConcat{past, buffer, present, axis};
}

}  // namespace hr
