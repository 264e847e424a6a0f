// Cuts attention into tasks for the pool. The arithmetic is in simd/attention*.hpp.
#include <algorithm>
#include <vector>

#include "base/thread_pool.hpp"
#include "kernels/cpu/attention_routines.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cpu/scratch.hpp"

namespace hr::cpu {
namespace {

struct alignas(kLineFloats * sizeof(float)) CacheLine {
  float floats[kLineFloats];
};

// Calls task(index, scratch), on the pool if the work is worth waking it.
template <class Task>
void run_tasks(const Attention& attention, int64_t count, const Task& task) {
  const int64_t floats = attention_scratch(attention);
  const auto run = [&](int64_t index) {
    if (floats <= kGemmScratch) return task(index, thread_scratch());
    std::vector<CacheLine> own(divide_up(floats, kLineFloats));
    task(index, reinterpret_cast<float*>(own.data()));
  };
  // A query takes a vector's lane, and a step that few queries read costs the time to fetch it.
  constexpr double kLeastProducts = 1 << 17;
  const double products = static_cast<double>(attention.heads * (attention.queries + 8)) *
                          static_cast<double>(attention.steps) *
                          static_cast<double>(attention.features + attention.value_features);
  if (products >= kLeastProducts) return parallel_tasks(count, run);
  for (int64_t index = 0; index < count; ++index) run(index);
}

void attend(const Attention& attention, float* y, float* normalizers) {
  const int64_t blocks = divide_up(attention.queries, kBlockQueries);
  run_tasks(attention, attention.heads * blocks, [&](int64_t index, float* scratch) {
    simd().attention->attend(attention, index / blocks, index % blocks, y, normalizers, scratch);
  });
}

// A tile adds to the gradients of its queries and of its steps. To share a long head between
// threads, both are dealt into parts, and in each round every part of the queries meets another
// part of the steps. So no two tasks write the same rows, and the shapes alone fix the order of the
// sums.
void attend_back(const Attention& attention, const AttentionGradient& gradient) {
  constexpr int64_t kEnoughTasks = 16;
  constexpr int64_t kFewestStepsInPart = 8 * kTileSteps;
  if (attention.heads == 0) return;
  const int64_t most =
      std::min(divide_up(attention.queries, kBlockQueries), attention.steps / kFewestStepsInPart);
  const int64_t parts = std::max<int64_t>(std::min(kEnoughTasks / attention.heads, most), 1);
  for (int64_t round = 0; round < parts; ++round) {
    run_tasks(attention, attention.heads * parts, [&](int64_t index, float* scratch) {
      const TileShare share{.head = index / parts,
                            .parts = parts,
                            .first_block = index % parts,
                            .first_run = (index + round) % parts,
                            .accumulate = round > 0};
      simd().attention->attend_back(attention, gradient, share, scratch);
    });
  }
}

const auto kAttentionKernels = Registrar(BackendKind::cpu)
                                   .add<attend>(kernel::attention)
                                   .add<attend_back>(kernel::attention_gradient);

}  // namespace
}  // namespace hr::cpu
