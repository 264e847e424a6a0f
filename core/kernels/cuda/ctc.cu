// A block walks through the steps of a sequence, with a thread for each state. The gradient's terms
// are then added up by one thread for each step, in a fixed order and without atomics.
#include "kernels/ctc.hpp"
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/faults.cuh"
#include "kernels/cuda/simt/launch.cuh"
#include "kernels/expression.hpp"

namespace hr::cuda {
namespace {

constexpr int kMostStateThreads = 512;

using Paths = Wide<float>;  // Their probability.

__device__ Paths emission(const CtcLattice& lattice, int64_t step, int64_t state) {
  return wide_exp<Math>(lattice.log_probs[step * lattice.classes + class_of(lattice, state)]);
}

// One step's part of an array of (batch, steps, most_states). Null before the first step.
template <class Element>
__device__ Element* states_at(const CtcLattice& lattice, int64_t step, Element* all) {
  return step >= 0 ? all + offset_of(lattice, step) : nullptr;
}

// Those that come to `state` from the step `from`, or that begin there if that is null. `Way` is 1
// forward in time, and -1 backward.
template <int Way>
__device__ Paths arriving(const CtcLattice& lattice, const Paths* from, int64_t state) {
  const int64_t behind = Way > 0 ? state : lattice.states - 1 - state;
  if (from == nullptr) return {1, behind < 2 ? 0 : -INFINITY};
  if (behind == 0) return from[state];
  const Paths nearest = wide_sum(from[state], from[state - Way]);
  const bool skips = can_skip_to(lattice, Way > 0 ? state : state + 2);
  return skips ? wide_sum(nearest, from[state - Way - Way]) : nearest;
}

// The complete paths are those that one more step would bring to the last blank.
__device__ Paths likelihood_of(const CtcLattice& lattice, const Paths* alphas) {
  return arriving<1>(lattice, states_at(lattice, lattice.steps - 1, alphas), lattice.states - 1);
}

Grid lattice_grid(Queue queue, const Ctc& task) {
  const int64_t threads = runs_of(kWarpSize, most_states(task)) * kWarpSize;
  return {blocks_for(queue, task.batch),
          static_cast<unsigned>(std::min<int64_t>(threads, kMostStateThreads))};
}

__global__ void __launch_bounds__(kMostStateThreads)
    alphas_kernel(Ctc task, float* losses, Paths* alphas) {
  for (int64_t sequence = blockIdx.x; sequence < task.batch; sequence += gridDim.x) {
    const CtcLattice lattice = lattice_of(task, sequence);
    for (int64_t step = 0; step < lattice.steps; ++step) {
      const Paths* const before = states_at(lattice, step - 1, alphas);
      for (int64_t state = threadIdx.x; state < lattice.states; state += blockDim.x) {
        states_at(lattice, step, alphas)[state] =
            wide_product(arriving<1>(lattice, before, state), emission(lattice, step, state));
      }
      __syncthreads();
    }
    if (threadIdx.x == 0) losses[sequence] = negative_log(likelihood_of(lattice, alphas));
  }
}

// `betas` has two rows for each sequence, which the steps take in turn.
__global__ void __launch_bounds__(kMostStateThreads)
    occupancies_kernel(Ctc task, const Paths* alphas, Paths* betas, float* occupancies) {
  for (int64_t sequence = blockIdx.x; sequence < task.batch; sequence += gridDim.x) {
    const CtcLattice lattice = lattice_of(task, sequence);
    const float scale = likelihood_of(lattice, alphas).exponent;
    const Paths* after = nullptr;
    for (int64_t step = lattice.steps - 1; step >= 0; --step) {
      Paths* const now = betas + (2 * sequence + step % 2) * most_states(task);
      for (int64_t state = threadIdx.x; state < lattice.states; state += blockDim.x) {
        const Paths alpha = states_at(lattice, step, alphas)[state];
        const Paths beta = arriving<-1>(lattice, after, state);
        now[state] = wide_product(beta, emission(lattice, step, state));
        states_at(lattice, step, occupancies)[state] = occupancy(alpha, beta, scale);
      }
      __syncthreads();
      after = now;
    }
  }
}

void check_ctc_targets(const Gpu& gpu, const Ctc& task, FaultSink labels, FaultSink blanks) {
  for_each(gpu.queue, task.batch * task.labels, [=] __device__(int64_t index) {
    const auto is_bad = [&](int64_t i) { return is_bad_target(task, i); };
    if (!is_bad(index)) return;
    const int64_t value = task.targets[index];
    report(value == task.blank ? blanks : labels, index, is_bad, value, task.classes - 1);
  });
}

void ctc_forward(const Gpu& gpu, const Ctc& task, float* losses, float* alphas) {
  if (task.batch == 0) return;
  launch(gpu.queue, lattice_grid(gpu.queue, task), alphas_kernel, task, losses,
         reinterpret_cast<Paths*>(alphas));
}

void ctc_backward(const Gpu& gpu, const Ctc& task, const float* alphas, const float* dlosses,
                  float* dlog_probs) {
  const int64_t rows = task.batch * task.steps;
  if (rows == 0) return;
  auto* const betas = gpu.context.scratch<Paths>(task.batch * 2 * most_states(task));
  float* const occupancies = gpu.context.scratch(rows * most_states(task));
  launch(gpu.queue, lattice_grid(gpu.queue, task), occupancies_kernel, task,
         reinterpret_cast<const Paths*>(alphas), betas, occupancies);
  fill(gpu, dlog_probs, rows * task.classes, 0);
  for_each(gpu.queue, rows, [=] __device__(int64_t row) {
    const int64_t sequence = row / task.steps;
    const int64_t step = row % task.steps;
    const CtcLattice lattice = lattice_of(task, sequence);
    if (step >= lattice.steps) return;
    share_out(lattice, states_at(lattice, step, occupancies), dlosses[sequence],
              dlog_probs + row * task.classes);
  });
}

const auto kCtcKernels = Registrar(BackendKind::cuda)
                             .add<check_ctc_targets>(kernel::check_ctc_targets)
                             .add<ctc_forward>(kernel::ctc_forward)
                             .add<ctc_backward>(kernel::ctc_backward);

}  // namespace
}  // namespace hr::cuda
