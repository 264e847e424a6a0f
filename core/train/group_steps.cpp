// A trainer's steps among other ranks. All have the same sums, to the bit, and so all decide alike.
#include <bit>

#include "base/error.hpp"
#include "base/random.hpp"
#include "tensor/fork_guard.hpp"
#include "tensor/trace.hpp"
#include "train/group/agreement.hpp"
#include "train/trainer.hpp"

namespace hr {

void Trainer::join_ranks() {
  const OptimizerSettings& settings = recipe_.optimizer;
  std::vector<std::string> phrases = describe_training(model_->graph(), loss_, moved_.names);
  phrases.push_back(concat(settings, " with lr=", settings.lr));
  phrases.push_back(concat("clip_grad_norm=", settings.clip_grad_norm));
  for (const auto& [part, text] : recipe_.describe()) phrases.push_back(concat(part, "=", text));
  phrases.emplace_back("no more settings");
  TensorMap first_weights;
  group_->attempt([&] {
    if (!group_->leads()) return;
    for (const auto& [name, value] : model_->parameters()) {
      first_weights.set(name, value.to(host_device()));
    }
  });
  agreed_ = require_agreement(*group_, phrases);
  const std::vector<bool>& is_sparse = bare_step_->program().is_sparse;
  DeviceTransport* const transport = group_->connect(model_->device());
  group_->attempt([&] {
    if (transport != nullptr && (DeviceTransport::is_demanded() ||
                                 DeviceExchange::suits(*model_, moved_.names, is_sparse))) {
      device_exchange_ =
          std::make_shared<DeviceExchange>(*group_, *transport, *model_, moved_.names, is_sparse);
    } else {
      host_exchange_ = std::make_unique<HostExchange>(*group_, *model_, moved_.names, is_sparse);
    }
  });
  group_->rendezvous(CollectiveTag::create);
  first_weights = group_->share(first_weights);
  if (!group_->leads()) model_->load_parameters(first_weights, true);
}

uint64_t Trainer::step_terms(uint64_t more) const {
  const uint64_t terms =
      derive_key(agreed_ + more, std::bit_cast<uint64_t>(updater_.optimizer().settings().lr));
  return derive_key(terms, static_cast<uint64_t>(finite_check_.policy));
}

bool Trainer::rendezvous_for_step(bool has_batch, uint64_t terms) {
  const Span span("train", "wait for ranks");
  return group_->rendezvous(CollectiveTag::step, step_terms(terms), has_batch) > 0;
}

// False, without a step, if no rank has a batch.
bool Trainer::learn_with_ranks(Call* call, const StepSamples& samples, EpochMeans* means) {
  return device_exchange_ ? learn_on_device(call, samples, means)
                          : learn_through_host(call, samples, means);
}

bool Trainer::learn_through_host(Call* call, const StepSamples& samples, EpochMeans* means) {
  if (!rendezvous_for_step(call != nullptr)) return false;
  host_exchange_->run(call, step_key(), samples);
  const ForkGuard whole;
  if (!finite_check_.passes(host_exchange_->total_loss(), host_exchange_->means())) {
    ++steps_;
    return true;
  }
  if (call != nullptr) carry_.keep(*call);
  update(host_exchange_->means(), nullptr);
  if (call != nullptr && means != nullptr) means->add(*call, samples.rows);
  return true;
}

bool Trainer::learn_on_device(Call* call, const StepSamples& samples, EpochMeans* means) {
  DeviceExchange& exchange = *device_exchange_;
  if (!exchange.goes_on()) {
    if (!rendezvous_for_step(call != nullptr)) return false;
    group_->begin_streak(device_exchange_);
  }
  const std::shared_ptr<FaultReport> report = group_->attempt([&] {
    if (call == nullptr) {
      auto own = std::make_shared<FaultReport>(model_->device(), nullptr);
      own->set_messages(finite_check_.messages());
      return own;
    }
    call->fault_for_check(finite_check_.messages());
    exchange.run(*call, step_key(), samples, {.replays = &replays_, .written = moved_.ids});
    return call->report();
  });
  return exchange.sum(call != nullptr, step_terms(), report, [&] {
    const ForkGuard whole;
    finite_check_.check(kernels_, exchange.total_loss(), exchange.means(), report->fault());
    update(exchange.means(), report->fault());
    if (call == nullptr) return;
    carry_.guard(*call);
    carry_.keep(*call);
    if (means != nullptr) means->add_unless_failed(*call, samples.rows);
  });
}

}  // namespace hr
