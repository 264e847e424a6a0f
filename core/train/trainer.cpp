#include "train/trainer.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace hr {
namespace {

// As in PyTorch, a parameter without a gradient is left alone, even by weight decay, and freezing a
// layer does not stop its statistics.
Moved moved_parameters(const Graph& graph, const TrainerOptions& options) {
  const auto& chosen = options.parameters;
  for (const std::string& name : chosen.value_or(Names())) {
    require_named(graph.parameters(), name, "parameter");
  }
  Names asked;
  for (const auto& [name, id] : graph.parameters()) {
    if (graph.value(id).statistic || !chosen || std::ranges::count(*chosen, name) > 0) {
      asked.push_back(name);
    }
  }
  const auto program =
      compile(graph, {.training = true, .loss = options.loss, .wrt = asked, .statistics = true});
  Moved moved;
  for (size_t index = 0; index < asked.size(); ++index) {
    if (program->results[index] == kNoValue) continue;
    const bool statistic = graph.value(find_named(graph.parameters(), asked[index])).statistic;
    (statistic ? moved.statistics : moved.trained).push_back(asked[index]);
  }
  if (moved.trained.empty()) {
    fail(Code::value, "the loss ", quote(options.loss),
         " depends on no parameter that is to be trained");
  }
  return moved;
}

Optimizer make_optimizer(const Model& model, const Names& names, OptimizerSettings settings,
                         std::optional<double> clip_grad_norm) {
  if (clip_grad_norm && !(*clip_grad_norm > 0)) {
    fail(Code::value, "clip_grad_norm must be positive, not ", *clip_grad_norm);
  }
  settings.clip_grad_norm = clip_grad_norm.value_or(0);
  std::vector<Tensor> parameters;
  for (const std::string& name : names) {
    parameters.push_back(model.parameter(find_named(model.graph().parameters(), name)));
  }
  return {settings, parameters, model.device()};
}

}  // namespace

Trainer::Trainer(std::shared_ptr<Model> model, OptimizerSettings settings,
                 const TrainerOptions& options)
    : model_(std::move(model)),
      loss_(options.loss),
      moved_(moved_parameters(model_->graph(), options)),
      optimizer_(make_optimizer(*model_, moved_.trained, settings, options.clip_grad_norm)),
      statistics_(make_optimizer(*model_, moved_.statistics, {.lr = 1}, {})),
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
  Names wrt = moved_.trained;
  wrt.insert(wrt.end(), moved_.statistics.begin(), moved_.statistics.end());
  return model_->executable({.outputs = carry_.appended_to(outputs),
                             .training = true,
                             .loss = loss_,
                             .wrt = std::move(wrt),
                             .weights = weights,
                             .statistics = true,
                             .postpone_products = optimizer_.takes_products()});
}

void Trainer::learn(Call& call) {
  model_->queued_calls().raise_unheard();
  std::vector<const float*> gradients(moved_.trained.size() + moved_.statistics.size());
  for (size_t index = 0; index < gradients.size(); ++index) {
    gradients[index] = call.result(call.output_count() + index).data<float>();
  }
  call.run(model_->random_key(steps_));
  carry_.keep(call);
  const auto lock = model_->write_weights();
  optimizer_.update(model_->kernels(), gradients, call.postponed(), call.fault());
  if (!moved_.statistics.empty()) {
    statistics_.update(model_->kernels(), std::span(gradients).last(moved_.statistics.size()), {},
                       call.fault());
  }
  ++steps_;
}

}  // namespace hr
