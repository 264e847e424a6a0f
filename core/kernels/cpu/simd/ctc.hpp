#pragma once

#include "kernels/cpu/ctc_step.hpp"
#include "kernels/cpu/simd/math.hpp"
#include "kernels/ctc.hpp"

namespace hr::cpu {
namespace {

void ctc_step(const CtcStep& given) {
  const CtcStep step = given;  // A copy, which no store can change.
  for_each_vector(0, step.states, [&](int64_t i, int64_t n) HR_INLINED {
    const auto at = [n](auto row, int64_t state) HR_INLINED {
      return Wide<Vec>{load(row.mantissas + state, n), load(row.exponents + state, n)};
    };
    Wide<Vec> skipping = at(step.from, i - 2 * step.way);
    skipping.exponent += load(step.skips + i, n);
    const Wide<Vec> arriving =
        wide_sum(wide_sum(at(step.from, i), at(step.from, i - step.way)), skipping);
    const Wide<Vec> leaving = wide_product(arriving, wide_exp<Math>(load(step.log_probs + i, n)));
    store(step.to.mantissas + i, leaving.mantissa, n);
    store(step.to.exponents + i, leaving.exponent, n);
    if (step.occupancies == nullptr) return;
    store(step.occupancies + i, occupancy(at(step.alphas, i), arriving, step.scale), n);
  });
}

}  // namespace
}  // namespace hr::cpu
