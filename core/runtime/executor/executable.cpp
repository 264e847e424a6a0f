#include "runtime/executor/executable.hpp"

namespace hr {

Executable::Executable(const Graph& graph, Request request, const std::vector<Tensor>& resident,
                       Backend& backend)
    : graph_(graph),
      request_(std::move(request)),
      resident_(resident),
      backend_(backend),
      general_(link(nullptr)) {}

std::shared_ptr<const Executable::Bound> Executable::bind(const ValueTypes& inputs) const {
  return plans_.get(inputs, [&] {
    const auto linked = general_->program->needs_shapes ? specialize(inputs) : general_;
    return std::make_shared<Bound>(linked, make_plan(*linked->program, inputs));
  });
}

std::shared_ptr<const Executable> Executable::continuation(const Request& request) const {
  return continuations_.get(
      request, [&] { return std::make_shared<Executable>(graph_, request, resident_, backend_); });
}

std::shared_ptr<const Executable::Linked> Executable::link(const ValueTypes* types) const {
  auto linked = std::make_shared<Linked>(compile(graph_, request_, backend_, types));
  const Graph& lowered = linked->program->graph;
  for (ValueId id = 0; id < lowered.value_count(); ++id) {
    Tensor tensor = id < graph_.value_count() ? resident_[id] : lowered.value(id).data;
    if (id >= graph_.value_count() && tensor.defined()) {
      tensor = linked->own_constants.emplace_back(tensor.to(backend_.device));
    }
    linked->addresses.push_back(tensor.defined() ? tensor.data() : nullptr);
  }
  return linked;
}

std::shared_ptr<const Executable::Linked> Executable::specialize(const ValueTypes& inputs) const {
  ValueTypes types = infer_types(*general_->program, inputs);
  types.resize(graph_.value_count());
  return link(&types);
}

}  // namespace hr
