#include "train/carry.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "graph/extents.hpp"
#include "kernels/optimizer.hpp"

namespace hr {

Carry::Carry(const Model& model, std::vector<CarryLink> links)
    : model_(&model), links_(std::move(links)) {
  check_links(model.graph(), links_);
}

std::vector<CarryLink> Carry::links_for(const Executable& executable) const {
  const auto is_read = [&](const CarryLink& link) {
    return executable.inputs().find(link.input) != kNoValue;
  };
  return std::ranges::any_of(links_, is_read) ? links_ : std::vector<CarryLink>();
}

Names Carry::appended_to(Names outputs) const {
  for (const CarryLink& link : links_) outputs.push_back(link.output);
  return outputs;
}

Call Carry::prepare(std::shared_ptr<const Executable> executable, const TensorMap& batch,
                    uint64_t random_key) const {
  if (links_.empty()) return {*model_, std::move(executable), batch, {}, {random_key}};
  TensorMap inputs = batch;
  for (size_t index = 0; index < links_.size(); ++index) {
    const std::string& name = links_[index].input;
    if (batch.find(name) != nullptr) {
      fail(Code::value, "the input ", quote(name), " is carried, so the batch must not have it");
    }
    const ValueType type = type_for(name, batch);
    const Shape& shape = type.shape;
    if (!state_.empty() && !unify(state_[index].shape(), shape)) {
      fail(Code::shape, "the state carried to ", quote(name), " has shape ", state_[index].shape(),
           ", but this batch needs ", shape,
           "; keep the batches' size with chunk_length or drop_last, or reset the carry");
    }
    if (state_.empty() && !shape.known()) {
      fail(Code::shape, "the carried input ", quote(name), " has shape ", shape,
           ", but no input in the batch has those named axes; got: ", list_names(batch));
    }
    inputs.set(name,
               state_.empty() ? Tensor::zeros(type.dtype, shape, model_->device()) : state_[index]);
  }
  return {*model_, std::move(executable), inputs, {}, {random_key}};
}

const Tensor& Carry::next_state(const Call& call, size_t link) const {
  return call.result(call.output_count() - links_.size() + link);
}

void Carry::guard(const Call& call) const {
  for (size_t link = 0; call.fault() != nullptr && link < links_.size(); ++link) {
    const Tensor& next = next_state(call, link);
    const bool fits = !state_.empty() && state_[link].shape() == next.shape();
    kernel::roll_back(call.kernels(), call.fault(), fits ? state_[link].data() : nullptr,
                      next.data(), next.bytes());
  }
}

void Carry::list_state(std::vector<Tensor*>& state) {
  for (Tensor& tensor : state_) state.push_back(&tensor);
}

void Carry::keep(const Call& call) {
  state_.resize(links_.size());
  for (size_t link = 0; link < links_.size(); ++link) state_[link] = next_state(call, link);
}

TensorMap Carry::state() const {
  TensorMap state;
  for (size_t index = 0; index < state_.size(); ++index)
    state.set(links_[index].input, state_[index]);
  return state;
}

Carry Carry::with_state(const TensorMap& state) const {
  Carry carry(*model_, links_);
  if (state.size() == 0) return carry;
  const Graph& graph = model_->graph();
  for (const CarryLink& link : links_) {
    const Tensor* tensor = state.find(link.input);
    if (tensor == nullptr) break;
    const ValueType& type = graph.types()[graph.inputs().find(link.input)];
    if (tensor->dtype() != type.dtype || !unify(tensor->shape(), type.shape)) {
      fail(Code::shape, "the state carried to ", quote(link.input), " is ", tensor->dtype(), " ",
           tensor->shape(), ", but the input is ", type.dtype, " ", type.shape);
    }
    carry.state_.push_back(tensor->to(model_->device()));
  }
  if (std::ssize(links_) != state.size() || carry.state_.size() != links_.size()) {
    const std::string carried = join(links_, [](const auto& link) { return quote(link.input); });
    fail(Code::value, "it carries state to ", list_names(state),
         ", but this trainer carries it to ", links_.empty() ? "no input" : carried);
  }
  return carry;
}

ValueType Carry::type_for(const std::string& input, const TensorMap& batch) const {
  const Graph& graph = model_->graph();
  ValueType type = graph.types()[graph.inputs().find(input)];
  for (int axis = 0; axis < type.shape.rank(); ++axis) {
    int64_t& extent = type.shape[axis];
    if (extent < kUnknown) extent = extent_in(batch, graph, extent);
  }
  return type;
}

}  // namespace hr
