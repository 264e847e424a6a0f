#include "runtime/executable.hpp"

namespace hr {

Executable::Executable(const Graph& graph, Request request, std::vector<Tensor> resident,
                       Device& device)
    : request_(std::move(request)),
      program_(compile(graph, request_)),
      resident_(std::move(resident)) {
  for (ValueId id = graph.value_count(); id < program_->graph.value_count(); ++id) {
    const Tensor& constant = program_->graph.value(id).data;
    resident_.push_back(constant.defined() ? constant.to(device) : Tensor());
  }
  for (const Tensor& tensor : resident_)
    addresses_.push_back(tensor.defined() ? tensor.data() : nullptr);
}

std::shared_ptr<const Plan> Executable::plan_for(const ValueTypes& inputs) const {
  return plans_.get(inputs, [&] { return std::make_shared<Plan>(make_plan(*program_, inputs)); });
}

}  // namespace hr
