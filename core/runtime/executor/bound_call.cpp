#include "runtime/executor/bound_call.hpp"

#include "base/error.hpp"
#include "runtime/executor/call.hpp"

namespace hr {

BoundCall::BoundCall(std::shared_ptr<const Model> model, TensorMap inputs, TensorMap into)
    : model_(std::move(model)), inputs_(std::move(inputs)), into_(std::move(into)) {
  Names outputs;
  for (const auto& [name, buffer] : into_) outputs.push_back(name);
  if (outputs.empty()) fail(Code::value, "a bound call needs a buffer for at least one output");
  executable_ = model_->executable({.outputs = outputs});
  Stage first = first_stage(*model_, executable_, inputs_);
  // Where the data decides the outputs' shapes, only a run can check the buffers.
  if (!first.bound->linked->program->cut) const Call rehearsal(*model_, std::move(first), into_);
}

void BoundCall::run() const {
  const uint64_t key = model_->next_run_key();
  Call call(*model_, executable_, inputs_, into_, {key});
  call.run(key);
  call.finish(executable_->request().outputs);
}

}  // namespace hr
