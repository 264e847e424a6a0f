// Each sequence is one thread's work, with the vectors along its states.
#include "kernels/ctc.hpp"

#include <algorithm>
#include <utility>

#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cpu/ctc_step.hpp"

namespace hr::cpu {
namespace {

// One sequence's recursion, in one direction.
class Sweep {
 public:
  static constexpr int64_t kRows = 7;  // Of scratch memory.

  // Each row has a cache line of margin on either side.
  static int64_t row_size(const Ctc& task) {
    return (divide_up(most_states(task), int64_t{kLineFloats}) + 2) * kLineFloats;
  }

  Sweep(const Ctc& task, const CtcLattice& lattice, int64_t way, float* scratch)
      : lattice_(lattice) {
    const auto row_of = [&, size = row_size(task)](float value) {
      std::fill_n(scratch, size, value);
      return std::exchange(scratch, scratch + size) + kLineFloats;
    };
    float* const skips = row_of(-INFINITY);
    for (int64_t state = 0; state < lattice.states; ++state) {
      if (can_skip_to(lattice, way > 0 ? state : state + 2)) skips[state] = 0;
    }
    log_probs_ = row_of(0);
    step_ = {.states = lattice.states,
             .way = way,
             .log_probs = log_probs_,
             .skips = skips,
             .from = {row_of(0), row_of(-INFINITY)},
             .to = {row_of(0), row_of(-INFINITY)},
             .occupancies = way > 0 ? nullptr : row_of(0)};
    // Paths begin as if they had been on the outermost blank.
    const int64_t start = way > 0 ? 0 : lattice.states - 1;
    step_.from.mantissas[start] = 1;
    step_.from.exponents[start] = 0;
  }

  void take(int64_t step, CtcStep::Row<const float> alphas = {}, float scale = 0) {
    const float* const scores = lattice_.log_probs + step * lattice_.classes;
    std::fill_n(log_probs_, lattice_.states, scores[lattice_.blank]);
    for (int64_t state = 1; state < lattice_.states; state += 2)
      log_probs_[state] = scores[class_of(lattice_, state)];
    step_.alphas = alphas;
    step_.scale = scale;
    simd().ctc_step(step_);
    std::swap(step_.from, step_.to);
  }

  // Both are of the last step taken.
  CtcStep::Row<float> paths() const { return step_.from; }
  const float* occupancies() const { return step_.occupancies; }

 private:
  CtcLattice lattice_;
  float* log_probs_;
  CtcStep step_;
};

// Calls body(sequence, lattice, sweep). Lengths differ, so the tasks are as short as is worthwhile.
template <class Body>
void for_each_sequence(KernelContext& context, const Ctc& task, int64_t way, Body body) {
  const int64_t run = grain_for(task.steps * (4 * most_states(task) + task.classes));
  const int64_t tasks = divide_up(task.batch, run);
  const int64_t size = Sweep::kRows * Sweep::row_size(task);
  float* const scratch = context.scratch(tasks * size);
  parallel_tasks(tasks, [&](int64_t index) {
    const int64_t end = std::min(task.batch, (index + 1) * run);
    for (int64_t sequence = index * run; sequence < end; ++sequence) {
      const CtcLattice lattice = lattice_of(task, sequence);
      body(sequence, lattice, Sweep(task, lattice, way, scratch + index * size));
    }
  });
}

template <class Float>
CtcStep::Row<Float> saved_row(const CtcLattice& lattice, int64_t step, Float* alphas) {
  Float* const first = alphas + 2 * offset_of(lattice, step);
  return {first, first + lattice.states};
}

// A complete path ends on the last blank or on the last label.
template <class Float>
Wide<float> likelihood_of(const CtcLattice& lattice, CtcStep::Row<Float> last) {
  const auto at = [&](int64_t i) { return Wide<float>{last.mantissas[i], last.exponents[i]}; };
  return lattice.states > 1 ? wide_sum(at(lattice.states - 1), at(lattice.states - 2)) : at(0);
}

void check_ctc_targets(const Ctc& task, FaultSink labels, FaultSink blanks) {
  for (int64_t index = 0; index < task.batch * task.labels; ++index) {
    if (!is_bad_target(task, index)) continue;
    const int64_t value = task.targets[index];
    return report(value == task.blank ? blanks : labels, value, task.classes - 1);
  }
}

void ctc_forward(KernelContext& context, const Ctc& task, float* losses, float* alphas) {
  for_each_sequence(context, task, 1,
                    [&](int64_t sequence, const CtcLattice& lattice, Sweep sweep) {
                      for (int64_t step = 0; step < lattice.steps; ++step) {
                        sweep.take(step);
                        const CtcStep::Row<float> saved = saved_row(lattice, step, alphas);
                        std::copy_n(sweep.paths().mantissas, lattice.states, saved.mantissas);
                        std::copy_n(sweep.paths().exponents, lattice.states, saved.exponents);
                      }
                      losses[sequence] = negative_log(likelihood_of(lattice, sweep.paths()));
                    });
}

void ctc_backward(KernelContext& context, const Ctc& task, const float* alphas,
                  const float* dlosses, float* dlog_probs) {
  for_each_sequence(
      context, task, -1, [&](int64_t sequence, const CtcLattice& lattice, Sweep sweep) {
        float* const gradient = dlog_probs + sequence * task.steps * task.classes;
        std::fill_n(gradient, task.steps * task.classes, 0.0F);
        if (lattice.steps == 0) return;
        const float scale =
            likelihood_of(lattice, saved_row(lattice, lattice.steps - 1, alphas)).exponent;
        for (int64_t step = lattice.steps - 1; step >= 0; --step) {
          sweep.take(step, saved_row(lattice, step, alphas), scale);
          share_out(lattice, sweep.occupancies(), dlosses[sequence],
                    gradient + step * task.classes);
        }
      });
}

const auto kCtcKernels = Registrar(BackendKind::cpu)
                             .add<check_ctc_targets>(kernel::check_ctc_targets)
                             .add<ctc_forward>(kernel::ctc_forward)
                             .add<ctc_backward>(kernel::ctc_backward);

}  // namespace
}  // namespace hr::cpu
