#include "train/trainer.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/random.hpp"
#include "tensor/fork_guard.hpp"
#include "tensor/trace.hpp"

namespace hr {
namespace {

Recipe recipe_from(OptimizerSettings settings, const TrainerOptions& options) {
  if (options.clip_grad_norm && !(*options.clip_grad_norm > 0)) {
    fail(Code::value, "clip_grad_norm must be positive, not ", *options.clip_grad_norm);
  }
  settings.clip_grad_norm = options.clip_grad_norm.value_or(0);
  return {settings, options.param_groups, options.accumulate, options.ema_decay};
}

// The extent of the axis named "batch", or else that of the first input's first axis.
int64_t rows_of(const TensorMap& batch, const Executable& executable, const Graph& graph) {
  static const int64_t kBatch = named_extent("batch");
  std::optional<int64_t> first;
  for (const auto& [name, id] : executable.inputs()) {
    const Tensor* input = batch.find(name);
    if (input == nullptr) continue;  // It is carried.
    const Shape& declared = graph.types()[id].shape;
    for (int axis = 0; axis < declared.rank(); ++axis) {
      if (declared[axis] == kBatch) return input->shape()[axis];
      if (!first) first = input->shape()[axis];
    }
  }
  return first.value_or(1);
}

// The first `count` results after the outputs, with the rows of those that are sparse.
std::vector<Gradient> gradients_of(const Call& call, size_t count) {
  std::vector<Gradient> gradients(count);
  size_t next_rows = call.output_count() + count;
  for (size_t index = 0; index < count; ++index) {
    const Tensor& values = call.result(call.output_count() + index);
    gradients[index] = call.program().is_sparse[index]
                           ? Gradient::of(values, call.result(next_rows++))
                           : Gradient::of(values);
  }
  return gradients;
}

}  // namespace

Trainer::Trainer(std::shared_ptr<Model> model, const OptimizerSettings& settings,
                 const TrainerOptions& options)
    : model_(std::move(model)),
      group_(options.group),
      loss_(options.loss),
      recipe_(group_->attempt(
          [&] { return recipe_from(settings, options).checked_for(model_->graph()); })),
      carry_(group_->attempt([&] { return Carry(*model_, options.carry); })),
      moved_(group_->attempt([&] { return find_moved(options.parameters); })),
      bare_step_(compile_step({}, false)),
      updater_(group_->attempt(
          [&] { return Updater(*model_, recipe_, moved_, bare_step_->program().is_sparse); })),
      finite_check_(*model_, loss_, moved_.names) {
  if (!group_->alone()) join_ranks();
  updater_.restart_average();
  seed_ = group_->alone() ? model_->take_seed()
                          : group_->gather<uint64_t>({model_->take_seed()}).front();
}

double Trainer::lr() const {
  const auto lock = mutex_.lock_unless_held();
  return updater_.optimizer().lr();
}

void Trainer::set_lr(double lr) {
  const std::lock_guard lock(mutex_);
  updater_.optimizer().set_lr(lr);
}

int64_t Trainer::steps() const {
  const auto lock = mutex_.lock_unless_held();
  return counted_steps();
}

OnNonFinite Trainer::on_non_finite() const {
  const auto lock = mutex_.lock_unless_held();
  return finite_check_.policy;
}

void Trainer::set_on_non_finite(OnNonFinite policy) {
  const std::lock_guard lock(mutex_);
  finite_check_.policy = policy;
}

int64_t Trainer::skipped_steps() const {
  const auto lock = mutex_.lock_unless_held();
  return counted_steps() - updater_.step_count();
}

TensorMap Trainer::step(const TensorMap& batch, const Names& outputs) {
  std::unique_lock turn(mutex_);
  const auto executable =
      outputs.empty() ? bare_step_ : group_->attempt([&] { return compile_step(outputs, false); });
  Call call = prepare(executable, batch);
  learn(call, *executable, rows_of(batch, *executable, model_->graph()), nullptr);
  leave_open_epoch();
  turn.unlock();
  return call.finish(outputs, true);
}

void Trainer::step(const std::shared_ptr<const Executable>& executable, const Batch& batch,
                   EpochMeans& means) {
  std::unique_lock turn(mutex_);
  Call call = prepare(executable, batch.tensors);
  learn(call, *executable, batch.rows, &means);
  turn.unlock();
  call.finish({}, true);
}

bool Trainer::step_without_batch() {
  const std::lock_guard lock(mutex_);
  return !group_->alone() && learn_with_ranks(nullptr, {}, nullptr);
}

void Trainer::reset_carry() {
  const std::lock_guard lock(mutex_);
  const ForkGuard whole;
  carry_.reset();
}

void Trainer::reserve_for_this_thread() {
  if (group_->alone()) return;
  const std::lock_guard lock(mutex_);
  reserved_by_ = this_thread_number();
}

std::shared_ptr<Model> Trainer::ema_model() const {
  if (!recipe_.ema_decay) fail(Code::state, "the trainer keeps no average; give it an ema_decay");
  const std::lock_guard lock(mutex_);
  Graph graph = model_->snapshot();
  for (const auto& [name, average] : updater_.average()) {
    graph.exchange_data(graph.find_parameter(name), average.copy_to(host_device()));
  }
  return std::make_shared<Model>(std::move(graph), model_->device(), model_->seed(),
                                 model_->seeds_taken(), model_->precision());
}

std::shared_ptr<const Executable> Trainer::compile_step(Names outputs, bool weights) const {
  return model_->executable(request_for(std::move(outputs), weights, moved_.names));
}

// As in PyTorch, a parameter without a gradient is left alone, even by weight decay, and freezing a
// layer does not stop its statistics.
Moved Trainer::find_moved(const std::optional<Names>& chosen) const {
  const Graph& graph = model_->graph();
  if (graph.outputs().find(loss_) == kNoValue) {
    fail(Code::name, "there is no output ", quote(loss_),
         " to train on; the outputs are: ", list_names(graph.outputs()),
         ". Name one as the trainer's loss, or include the model in ", "a graph that adds a loss");
  }
  Names asked = names_of(chosen ? graph.trainable_parameters() : graph.unfrozen_parameters());
  if (chosen) {
    for (const std::string& name : *chosen) require_named(graph.parameters(), name, "parameter");
    const std::set<std::string_view> kept(chosen->begin(), chosen->end());
    std::erase_if(asked, [&](const std::string& name) { return !kept.contains(name); });
  }
  const size_t trainable = asked.size();
  for (const auto& [name, id] : graph.parameters()) {
    if (graph.value(id).statistic) asked.push_back(name);
  }

  // Unless the loss ignores some of them, this is the bare step itself.
  const auto probe = model_->executable(request_for({}, false, asked));
  Moved moved;
  for (size_t index = 0; index < asked.size(); ++index) {
    if (!probe->program().has_gradient[index]) continue;
    moved.names.push_back(asked[index]);
    moved.ids.push_back(graph.find_parameter(asked[index]));
    if (index < trainable) ++moved.trained;
  }
  if (moved.trained == 0) {
    fail(Code::value, "the loss ", quote(loss_), " depends on no parameter that is to be trained");
  }
  return moved;
}

// A step always asks for the loss, to check it. Among ranks it also asks for the loss's weight, by
// which the gradients are weighted.
Request Trainer::request_for(Names outputs, bool weights, Names wrt) const {
  if (std::ranges::count(outputs, loss_) == 0) outputs.push_back(loss_);
  return {.outputs = carry_.appended_to(std::move(outputs)),
          .training = true,
          .loss = loss_,
          .wrt = std::move(wrt),
          .weights = weights || !group_->alone(),
          .statistics = true,
          .postpone_products = group_->alone() && recipe_.takes_products(model_->device()),
          .sparsity = recipe_.sparsity(),
          .transient_results = true};
}

// Each rank draws its own dropout masks.
uint64_t Trainer::step_key() const {
  const uint64_t key = random_key(seed_, counted_steps());
  return group_->alone() ? key : derive_key(key, group_->place().rank);
}

Call Trainer::prepare(std::shared_ptr<const Executable> executable, const TensorMap& batch) const {
  return group_->attempt([&] {
    // In a streak, all ranks raise a step's fault from the same later step.
    if (!device_exchange_) model_->queued_calls().raise_unheard();
    return carry_.prepare(std::move(executable), batch, step_key());
  });
}

void Trainer::learn(Call& call, const Executable& executable, int64_t rows, EpochMeans* means) {
  const Span span("train", "step");
  const auto turn = model_->take_turn_to_change();
  const Names& outputs = executable.request().outputs;
  const size_t loss = std::ranges::find(outputs, loss_) - outputs.begin();
  const StepSamples samples{rows, loss, call.result_count() - outputs.size() + loss};
  if (group_->alone()) return learn_alone(call, samples, means);
  learn_with_ranks(&call, samples, means);
}

void Trainer::learn_alone(Call& call, const StepSamples& samples, EpochMeans* means) {
  const ForkGuard whole;
  const auto check_and_update = [&] {
    const std::vector<Gradient> gradients = gradients_of(call, moved_.names.size());
    // A mean over no rows is NaN, and harms nothing.
    finite_check_.finish(call, samples.rows > 0 ? call.result(samples.loss).data<float>() : nullptr,
                         gradients);
    carry_.guard(call);
    std::ranges::sort(call.postponed(), {}, result_of);
    {
      const Span span("train", "optimizer", &model_->device());
      updater_.update(call.kernels(), gradients, call.postponed(), call.fault(),
                      call.is_capturing());
    }
    if (means == nullptr) return;
    const bool skips = finite_check_.policy == OnNonFinite::skip;
    skips ? means->add_unless_failed(call, samples.rows) : means->add(call, samples.rows);
  };
  Sequel sequel{.queue = check_and_update,
                .replays = &replays_,
                .variant = derive_key(samples.rows, static_cast<uint64_t>(finite_check_.policy)),
                .word = updater_.optimizer().rate(),
                .written = moved_.ids};
  carry_.list_state(sequel.state);
  if (means != nullptr) means->list_state(sequel.state);
  call.run(step_key(), finite_check_.begin(call), sequel);
  carry_.keep(call);
  ++steps_;
}

void Trainer::update(std::span<const Gradient> gradients, const Fault* fault) {
  const Span span("train", "optimizer", &model_->device());
  const auto [address, bits] = updater_.optimizer().rate();
  kernel::store_word(kernels_, address, bits);
  updater_.update(kernels_, gradients, {}, fault);
  ++steps_;
}

int64_t Trainer::counted_steps() const {
  return steps_ - (device_exchange_ ? device_exchange_->void_steps() : 0);
}

// After a step of the caller's own, a cancelled fit's epoch is no longer the one under way.
void Trainer::leave_open_epoch() {
  if (open_epoch_.sums.size() == 0) return;
  const ForkGuard whole;
  open_epoch_ = {};
}

}  // namespace hr
