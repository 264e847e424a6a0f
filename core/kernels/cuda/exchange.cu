// What a step needs around its all-reduces, where the host takes no part in them.
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/launch.cuh"
#include "kernels/device_collectives.hpp"
#include "kernels/optimizer.hpp"

namespace hr::cuda {
namespace {

void vouch(const Gpu& gpu, const Fault* fault, StepTotals* own) {
  for_each(gpu.queue, 1, [=] __device__(int64_t) { own->sound = holds_fault(fault) ? 0 : 1; });
}

void judge_step(const Gpu& gpu, const Ballot* ballots, StepTotals* totals, int ranks,
                Fault* fault) {
  for_each(gpu.queue, 1, [=] __device__(int64_t) {
    const auto all = static_cast<float>(ranks);
    if (totals->samples == 0) totals->samples = 1;
    if (is_unanimous(*ballots, all) && totals->sound == all) return;
    if (!holds_fault(fault)) fault->site = Fault::kElsewhere;
  });
}

void spread_rows(const Gpu& gpu, const float* values, const int64_t* rows, int64_t count,
                 int64_t width, const float* factor, float* table, float* marks) {
  for_each(gpu.queue, count * width, [=] __device__(int64_t index) {
    const int64_t row = rows[index / width];
    if (row < 0) return;
    table[row * width + index % width] = values[index] * *factor;
    if (index % width == 0) marks[row] = 1;
  });
}

void list_marked_rows(const Gpu& gpu, const float* marks, int64_t count, int64_t* rows) {
  for_each(gpu.queue, count,
           [=] __device__(int64_t row) { rows[row] = marks[row] != 0 ? row : -1; });
}

const auto kExchangeKernels = Registrar(BackendKind::cuda)
                                  .add<vouch>(kernel::vouch)
                                  .add<judge_step>(kernel::judge_step)
                                  .add<spread_rows>(kernel::spread_rows)
                                  .add<list_marked_rows>(kernel::list_marked_rows);

}  // namespace
}  // namespace hr::cuda
