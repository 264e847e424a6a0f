#include "runtime/executor/predictor.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/error.hpp"
#include "runtime/compiler/result_names.hpp"
#include "runtime/executor/call.hpp"
#include "tensor/array_view.hpp"

namespace hr {
namespace {

using Port = Predictor::Port;
using Ports = std::vector<Port>;

std::string list_ports(const Ports& ports) {
  return join(ports, [](const Port& port) { return quote(port.name); });
}

void require_one_each(const Ports& ports, size_t buffers, const char* noun) {
  if (buffers == ports.size()) return;
  fail(Code::value, "the predictor needs one buffer for each ", noun, " (", list_ports(ports),
       "), but got ", buffers);
}

// The declared shape, with the extent that a call decides chosen to hold `count` elements.
Shape shape_for_count(const Port& input, int64_t count) {
  Shape shape = input.type.shape;
  int64_t* open = nullptr;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (is_known(shape[axis])) continue;
    if (open != nullptr) {
      fail(Code::shape, "the input ", quote(input.name), " has shape ", input.type.shape,
           ", which its length does not decide: give its shape");
    }
    *(open = &shape[axis]) = 1;
  }
  const int64_t others = shape.count();
  if (open != nullptr && others > 0) *open = count / others;
  return shape;
}

Tensor borrow(const Predictor::Buffer& buffer, const Shape& shape) {
  return to_tensor({.data = static_cast<std::byte*>(buffer.data),
                    .dtype = buffer.dtype,
                    .shape = shape,
                    .strides = contiguous_strides(shape, size_of(buffer.dtype))},
                   CopyMode::never);
}

Tensor borrow_input(const Port& input, const Predictor::Buffer& buffer) {
  const Shape shape = buffer.shape ? *buffer.shape : shape_for_count(input, buffer.count);
  if (shape.count() != buffer.count) {
    fail(Code::shape, "the input ", quote(input.name), " has ", buffer.count,
         " elements, which do not fit the shape ", buffer.shape.value_or(input.type.shape));
  }
  return borrow(buffer, shape);
}

Tensor borrow_output(const Port& output, const Predictor::Buffer& buffer, const Shape& shape) {
  if (shape.count() > buffer.count) {
    fail(Code::shape, "the output ", quote(output.name), " has shape ", shape,
         ", but its buffer has room for ", buffer.count, " elements");
  }
  return borrow(buffer, shape);
}

Ports input_ports(const Executable& executable) {
  Ports ports;
  for (const auto& [name, id] : executable.graph().inputs()) {
    if (executable.inputs().find(name) == kNoValue) continue;
    ports.push_back({name, executable.graph().types()[id]});
  }
  return ports;
}

Ports output_ports(const Executable& executable) {
  const Graph& graph = executable.graph();
  ResultNames names(graph);
  Ports ports;
  for (const std::string& name : executable.request().outputs) {
    ports.push_back({name, graph.types()[names.result(name)]});
  }
  return ports;
}

// `fits` is given an extent of the predictor's port, and that of the new model's.
template <class Fits>
void require_alike(const Port& ours, const ValueType& theirs, const char* noun, Fits fits) {
  const auto refuse = [&](Code code, const auto& expected, const auto& found) {
    fail(code, "the new model's ", noun, " ", quote(ours.name), " is ", found,
         ", but the predictor's is ", expected);
  };
  if (theirs.dtype != ours.type.dtype) refuse(Code::dtype, ours.type.dtype, theirs.dtype);
  if (!std::ranges::equal(ours.type.shape, theirs.shape, fits)) {
    refuse(Code::shape, ours.type.shape, theirs.shape);
  }
}

}  // namespace

Predictor::Predictor(std::shared_ptr<const Model> model, const Names& outputs)
    : output_names_(outputs) {
  if (outputs.empty()) fail(Code::value, "a predictor needs at least one output");
  for (const std::string& name : outputs) {
    if (std::ranges::count(outputs, name) > 1) fail(Code::name, quote(name), " is asked for twice");
  }
  served_ = prepare(std::move(model));
  inputs_ = input_ports(*served_->executable);
  outputs_ = output_ports(*served_->executable);
}

int64_t Predictor::run(std::span<const Buffer> inputs, std::span<Buffer> outputs) const {
  require_one_each(inputs_, inputs.size(), "input");
  require_one_each(outputs_, outputs.size(), "output");
  TensorMap given;
  for (size_t index = 0; const Port& port : inputs_) {
    given.set(port.name, borrow_input(port, inputs[index++]));
  }
  const std::shared_ptr<const Served> served = current();
  const Model& model = *served->model;
  const uint64_t key = model.next_run_key();

  // Only the last stage knows the outputs' shapes, if the data decides them.
  Stage stage = last_stage(model, first_stage(model, served->executable, given), {key});
  TensorMap into;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Shape& shape = stage.bound->plan.results[index].type.shape;
    into.set(outputs_[index].name, borrow_output(outputs_[index], outputs[index], shape));
  }
  Call call(model, std::move(stage), into);
  call.run(key);
  call.finish(output_names_);
  for (size_t index = 0; const auto& [name, written] : into) {
    outputs[index].count = written.count();
    outputs[index++].shape = written.shape();
  }
  return served->version;
}

int64_t Predictor::swap_model(std::shared_ptr<const Model> model) {
  const std::shared_ptr<Served> next = prepare(std::move(model));
  require_same_ports(*next);
  std::shared_ptr<const Served> old;  // Freeing a model takes long, so it outlives the lock.
  const ForkGuard whole;
  const std::lock_guard lock(mutex_);
  next->version = served_->version + 1;
  old = std::exchange(served_, next);
  return next->version;
}

std::shared_ptr<Predictor::Served> Predictor::prepare(std::shared_ptr<const Model> model) const {
  auto executable = model->executable({.outputs = output_names_});
  return std::make_shared<Served>(Served{std::move(model), std::move(executable)});
}

std::shared_ptr<const Predictor::Served> Predictor::current() const {
  const std::lock_guard lock(mutex_);
  return served_;
}

// Every request that is right for the first model must be right for this one.
void Predictor::require_same_ports(const Served& served) const {
  for (const auto& [name, type] : input_ports(*served.executable)) {
    const auto ours = std::ranges::find(inputs_, name, &Port::name);
    if (ours == inputs_.end()) {
      fail(Code::name, "the new model needs the input ", quote(name),
           ", but the predictor's inputs are: ", list_ports(inputs_));
    }
    require_alike(*ours, type, "input", [](int64_t old_extent, int64_t extent) {
      return !is_known(extent) || extent == old_extent;
    });
  }
  for (size_t index = 0; const Port& port : output_ports(*served.executable)) {
    require_alike(outputs_[index++], port.type, "output", [](int64_t old_extent, int64_t extent) {
      return !is_known(old_extent) || !is_known(extent) || extent == old_extent;
    });
  }
}

}  // namespace hr
