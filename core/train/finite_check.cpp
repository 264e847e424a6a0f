#include "train/finite_check.hpp"

#include <algorithm>
#include <array>
#include <new>

#include "base/error.hpp"

namespace hr {
namespace {

constexpr std::array kPolicyNames{"raise", "skip", "allow"};

std::string message_about(const std::string& subject) {
  return concat(
      subject, " has a NaN or an infinity, so the update was skipped; ",
      "model.find_non_finite(batch) names the first layer to make one (FindNonFinite in ",
      "C#, hr_model_find_non_finite in C); check the batch and the learning rate, or set ",
      "on_non_finite to 'skip' to pass over such steps");
}

}  // namespace

OnNonFinite on_non_finite_named(std::string_view name) {
  const auto* found = std::ranges::find(kPolicyNames, name);
  if (found == kPolicyNames.end()) {
    fail(Code::value, "on_non_finite must be 'raise', 'skip' or 'allow', not ", quote(name));
  }
  return static_cast<OnNonFinite>(found - kPolicyNames.begin());
}

const char* name_of(OnNonFinite policy) { return kPolicyNames[static_cast<size_t>(policy)]; }

FiniteCheck::FiniteCheck(const Model& model, const std::string& loss, const Names& moved)
    : model_(model), kernels_(model.backend()) {
  Names messages{message_about("the loss " + quote(loss))};
  for (const std::string& name : moved) {
    const ValueId id = model.graph().find_parameter(name);
    const bool statistic = model.graph().value(id).statistic;
    messages.push_back(message_about((statistic ? "the new " : "the gradient of ") + quote(name)));
  }
  messages_ = std::make_shared<const Names>(std::move(messages));
}

StepObserver* FiniteCheck::begin(Call& call) {
  if (policy == OnNonFinite::allow) return nullptr;
  call.fault_for_check(messages());
  bounded_.clear();
  if (!model_.device().is_host()) return nullptr;
  plan_ = &call.plan();
  gradients_.resize(messages_->size() - 1);
  for (size_t index = call.output_count(); const float*& gradient : gradients_)
    gradient = call.result(index++).data<float>();
  std::ranges::sort(gradients_);
  return this;
}

void FiniteCheck::finish(Call& call, const float* loss, std::span<const Gradient> gradients) {
  if (policy == OnNonFinite::allow) return;
  std::ranges::sort(bounded_);
  for (const Gemm& product : call.postponed()) {
    if (!is_bounded(product.c)) kernel::gemm(kernels_, product);
  }
  std::erase_if(call.postponed(), [&](const Gemm& product) { return !is_bounded(product.c); });
  check(call.kernels(), loss, gradients, call.fault());
  if (!model_.device().is_host() || call.fault()->site == 0) return;
  call.postponed().clear();
  raise_if_asked(*call.fault());
}

bool FiniteCheck::passes(const float* loss, std::span<const Gradient> gradients) {
  if (policy == OnNonFinite::allow) return true;
  Device& device = model_.device();
  const std::shared_ptr<Storage> pinned = device.allocate_pinned(sizeof(Fault));
  auto* fault = new (pinned->data()) Fault;
  bounded_.clear();
  check(kernels_, loss, gradients, fault);
  if (const EventPtr done = device.record(Stream::compute)) done->wait();
  raise_if_asked(*fault);
  return fault->site == 0;
}

// Over a short batch, a weight's gradient is far larger than the two matrices that it is the
// product of, and those are in the cache.
void FiniteCheck::before(size_t step, CallContext& context) {
  const auto& [inputs, limit] = plan_->steps[step].factors;
  if (inputs.empty()) return;
  const auto floats = [&](ValueId id) { return reinterpret_cast<float*>(context.addresses[id]); };
  const float* output = floats(plan_->steps[step].outputs[0]);
  if (!std::ranges::binary_search(gradients_, output)) return;
  spans_.clear();
  for (const auto& [id, count] : inputs) spans_.push_back({floats(id), count, limit});
  Fault too_large;
  kernel::check_finite(kernels_, spans_, &too_large);
  if (too_large.site == 0) bounded_.push_back(output);
}

bool FiniteCheck::is_bounded(const float* gradient) const {
  return std::ranges::binary_search(bounded_, gradient);
}

void FiniteCheck::check(KernelContext& kernels, const float* loss,
                        std::span<const Gradient> gradients, Fault* fault) {
  if (policy == OnNonFinite::allow) return;
  spans_.assign({{loss, loss != nullptr ? 1 : 0}});
  for (const Gradient& gradient : gradients) {
    spans_.push_back({gradient.values, is_bounded(gradient.values) ? 0 : gradient.count});
  }
  kernel::check_finite(kernels, spans_, fault);
}

void FiniteCheck::raise_if_asked(const Fault& fault) const {
  if (fault.site == 0 || policy != OnNonFinite::raise) return;
  fail(Code::non_finite, (*messages_)[fault.value]);
}

}  // namespace hr
