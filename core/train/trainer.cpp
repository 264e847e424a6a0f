#include "train/trainer.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace hr {
namespace {

// As in PyTorch, a parameter without a gradient is left alone, even by weight decay.
Names trained_parameters(const Graph& graph, const TrainerOptions& options) {
  Names asked = names_of(graph.trainable_parameters());
  if (const auto& chosen = options.parameters) {
    for (const std::string& name : *chosen) require_named(graph.parameters(), name, "parameter");
    std::erase_if(asked,
                  [&](const std::string& name) { return std::ranges::count(*chosen, name) == 0; });
  }
  const auto program = compile(graph, {.training = true, .loss = options.loss, .wrt = asked});
  Names trained;
  for (size_t index = 0; index < asked.size(); ++index) {
    if (program->results[index] != kNoValue) trained.push_back(asked[index]);
  }
  if (trained.empty()) {
    fail(Code::value, "the loss ", quote(options.loss),
         " depends on no parameter that is to be trained");
  }
  return trained;
}

Optimizer make_optimizer(const Model& model, const Names& trained, OptimizerSettings settings,
                         std::optional<double> clip_grad_norm) {
  if (clip_grad_norm && !(*clip_grad_norm > 0)) {
    fail(Code::value, "clip_grad_norm must be positive, not ", *clip_grad_norm);
  }
  settings.clip_grad_norm = clip_grad_norm.value_or(0);
  std::vector<Tensor> parameters;
  for (const std::string& name : trained) {
    parameters.push_back(model.parameter(find_named(model.graph().parameters(), name)));
  }
  return {settings, parameters, model.device()};
}

}  // namespace

Trainer::Trainer(std::shared_ptr<Model> model, OptimizerSettings settings,
                 const TrainerOptions& options)
    : model_(std::move(model)),
      loss_(options.loss),
      trained_(trained_parameters(model_->graph(), options)),
      optimizer_(make_optimizer(*model_, trained_, settings, options.clip_grad_norm)),
      carry_(*model_, options.carry),
      bare_step_(compile_step({}, false)),
      measured_step_(compile_step({loss_}, true)) {}

double Trainer::lr() const {
  const std::lock_guard lock(mutex_);
  return optimizer_.lr();
}

void Trainer::set_lr(double lr) {
  const std::lock_guard lock(mutex_);
  optimizer_.set_lr(lr);
}

TensorMap Trainer::step(const TensorMap& batch, const Names& outputs) {
  auto executable = outputs.empty() ? bare_step_ : compile_step(outputs, false);
  std::unique_lock turn(mutex_);
  Call call = carry_.prepare(std::move(executable), batch);
  learn(call);
  turn.unlock();
  return call.finish(outputs, true);
}

void Trainer::step(const Batch& batch, EpochMeans& mean_loss) {
  std::unique_lock turn(mutex_);
  Call call = carry_.prepare(measured_step_, batch.tensors);
  learn(call);
  turn.unlock();
  mean_loss.add(call, batch.rows);
  call.finish({}, true);
}

void Trainer::reset_carry() {
  const std::lock_guard lock(mutex_);
  carry_.reset();
}

Carry Trainer::carry_for(const Names& outputs) const {
  return {*model_, carry_.links_for(*model_->executable({.outputs = outputs, .weights = true}))};
}

std::shared_ptr<const Executable> Trainer::compile_step(const Names& outputs, bool weights) const {
  return model_->executable({.outputs = carry_.appended_to(outputs),
                             .training = true,
                             .loss = loss_,
                             .wrt = trained_,
                             .weights = weights,
                             .postpone_products = optimizer_.takes_products()});
}

void Trainer::learn(Call& call) {
  model_->queued_calls().raise_unheard();
  std::vector<const float*> gradients(trained_.size());
  for (size_t index = 0; index < gradients.size(); ++index) {
    gradients[index] = call.result(call.output_count() + index).data<float>();
  }
  call.run(model_->random_key(steps_));
  carry_.keep(call);
  const auto lock = model_->write_weights();
  optimizer_.update(model_->kernels(), gradients, call.postponed(), call.fault());
  ++steps_;
}

}  // namespace hr
