// Each sequence is one thread's work.
#include "kernels/ctc.hpp"

#include <algorithm>

#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"

namespace hr::cpu {
namespace {

// Calls body(sequence, lattice). Lengths differ, so there is a task for each that is worth one.
template <class Body>
void for_each_lattice(const Ctc& task, Body body) {
  constexpr int64_t kStateCost = 16;
  const int64_t run = grain_for(task.steps * (most_states(task) * kStateCost + task.classes));
  parallel_tasks(divide_up(task.batch, run), [&](int64_t index) {
    for (int64_t sequence = index * run; sequence < std::min(task.batch, (index + 1) * run);
         ++sequence) {
      body(sequence, lattice_of(task, sequence));
    }
  });
}

// Calls body(state, emission) for a step's states. The blank's emission is computed once.
template <class Body>
[[gnu::flatten]] void for_each_state(const CtcLattice& lattice, int64_t step, Body body) {
  const WideFloat blank = emission(lattice, step, 0);
  body(0, blank);
  for (int64_t label = 0; label < lattice.states / 2; ++label) {
    body(2 * label + 1, emission(lattice, step, 2 * label + 1));
    body(2 * label + 2, blank);
  }
}

void check_ctc_targets(const Ctc& task, FaultSink labels, FaultSink blanks) {
  for (int64_t index = 0; index < task.batch * task.labels; ++index) {
    if (!is_bad_target(task, index)) continue;
    const int64_t value = task.targets[index];
    return report(value == task.blank ? blanks : labels, value, task.classes - 1);
  }
}

void ctc_forward(const Ctc& task, float* losses, float* saved) {
  auto* const alphas = reinterpret_cast<WideFloat*>(saved);
  for_each_lattice(task, [&](int64_t sequence, const CtcLattice& lattice) {
    for (int64_t step = 0; step < lattice.steps; ++step) {
      const WideFloat* const before = states_at(lattice, step - 1, alphas);
      WideFloat* const now = states_at(lattice, step, alphas);
      for_each_state(lattice, step, [&](int64_t state, WideFloat emitted) {
        now[state] = wide_product(arriving<1>(lattice, before, state), emitted);
      });
    }
    losses[sequence] = 0 - wide_log(likelihood_of(lattice, alphas));
  });
}

void ctc_backward(KernelContext& context, const Ctc& task, const float* saved, const float* dlosses,
                  float* dlog_probs) {
  const auto* const alphas = reinterpret_cast<const WideFloat*>(saved);
  // A cache line apart, since neighbouring sequences may be different threads'.
  const int64_t width = most_states(task) + kLineFloats;
  auto* const all_betas = context.scratch<WideFloat>(task.batch * 2 * width);
  float* const all_occupancies = context.scratch(task.batch * width);
  for_each_lattice(task, [&](int64_t sequence, const CtcLattice& lattice) {
    float* const gradient = dlog_probs + sequence * task.steps * task.classes;
    std::fill_n(gradient, task.steps * task.classes, 0.0F);
    float* const occupancies = all_occupancies + sequence * width;
    const WideFloat likelihood = likelihood_of(lattice, alphas);
    const WideFloat* after = nullptr;
    for (int64_t step = lattice.steps - 1; step >= 0; --step) {
      const WideFloat* const alpha = states_at(lattice, step, alphas);
      WideFloat* const now = all_betas + (2 * sequence + step % 2) * width;
      for_each_state(lattice, step, [&](int64_t state, WideFloat emitted) {
        const WideFloat beta = arriving<-1>(lattice, after, state);
        occupancies[state] = occupancy(alpha[state], beta, likelihood);
        now[state] = wide_product(beta, emitted);
      });
      share_out(lattice, occupancies, dlosses[sequence], gradient + step * task.classes);
      after = now;
    }
  });
}

const auto kCtcKernels = Registrar(BackendKind::cpu)
                             .add<check_ctc_targets>(kernel::check_ctc_targets)
                             .add<ctc_forward>(kernel::ctc_forward)
                             .add<ctc_backward>(kernel::ctc_backward);

}  // namespace
}  // namespace hr::cpu
