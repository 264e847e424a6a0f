// Keeps a NaN or an infinity from the weights. It looks at a step's loss and gradients, and leaves
// a fault that makes the optimizer's kernel skip the update, so the host need not wait for a GPU.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/optimizer.hpp"
#include "runtime/executor/call.hpp"
#include "train/gradient.hpp"

namespace hr {

// What a trainer does with such a step. See hr_trainer_set_on_non_finite.
enum class OnNonFinite : uint8_t { raise, skip, allow };

OnNonFinite on_non_finite_named(std::string_view name);
const char* name_of(OnNonFinite policy);

// Not for use from several threads.
class FiniteCheck final : private StepObserver {
 public:
  // The gradients are those of the parameters `moved`, in that order.
  FiniteCheck(const Model& model, const std::string& loss, const Names& moved);

  OnNonFinite policy = OnNonFinite::raise;

  // Before the call runs, with the observer that this returns, which may be null.
  StepObserver* begin(Call& call);

  // After its steps. The call's fault then says whether to update. `loss` is null if it is not to
  // be checked. A postponed product that may not be finite is made now.
  void finish(Call& call, const float* loss, std::span<const Gradient> gradients);

  // What a GPU's report is to raise. Null if the policy is not to.
  NonFiniteMessages messages() const { return policy == OnNonFinite::raise ? messages_ : nullptr; }

  // Only queues the check, unless the policy is to allow anything.
  void check(KernelContext& kernels, const float* loss, std::span<const Gradient> gradients,
             Fault* fault);

  // Checks gradients that are there already. It waits for the device, so that all ranks raise
  // in the same step, and tells whether to update.
  bool passes(const float* loss, std::span<const Gradient> gradients);

 private:
  void before(size_t step, CallContext& context) override;
  void after(size_t /*step*/) override {}

  bool is_bounded(const float* gradient) const;
  void raise_if_asked(const Fault& fault) const;

  const Model& model_;
  KernelContext kernels_;
  NonFiniteMessages messages_;  // For the loss, and then for each gradient.

  // Of the step under way.
  const Plan* plan_ = nullptr;
  std::vector<const float*> gradients_;  // Sorted.
  std::vector<const float*> bounded_;    // Those that their factors show to be finite.
  std::vector<FiniteSpan> spans_;
};

}  // namespace hr
