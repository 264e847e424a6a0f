// Results of a varying number find their rows through a running sum of their counts.
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/team.cuh"
#include "kernels/detection.hpp"
#include "kernels/sorting.hpp"

namespace hr::cuda {
namespace {

// Where each item's rows start, and after the last item, which is also `found`, where they end.
// `counts` has one entry more than there are items, whose value does not matter.
const int64_t* first_rows(const Gpu& gpu, const int64_t* counts, int64_t items, int64_t* found) {
  auto* const starts = gpu.context.scratch<int64_t>(items + 1);
  kernel::cumsum(gpu, {{1, items + 1, 1}, true, false}, counts, starts);
  for_each(gpu.queue, 1, [=] __device__(int64_t) { *found = starts[items]; });
  return starts;
}

void nonzero(const Gpu& gpu, const Mask& mask, const Bool* x, int64_t* rows, int64_t* found) {
  auto* const counts = gpu.context.scratch<int64_t>(mask.count + 1);
  for_each(gpu.queue, mask.count + 1, [=] __device__(int64_t index) {
    counts[index] = index < mask.count && x[index] != Bool{} ? 1 : 0;
  });
  const int64_t* starts = first_rows(gpu, counts, mask.count, found);
  for_each(gpu.queue, mask.count, [=] __device__(int64_t index) {
    if (counts[index] != 0) write_coordinates(mask, index, rows + starts[index] * mask.rank);
  });
}

// Of a thread's places, those that are still in lie in [first, end).
struct Places {
  int64_t first;
  int64_t end;
};

constexpr int64_t kNoPlace = INT64_MAX;

// Sets those of a thread's places whose box does not stay to -1. It passes over the place `taken`,
// which other threads are reading.
template <class Stays>
__device__ Places thin_out(Places places, int64_t taken, int64_t* boxes, Stays stays) {
  Places left{kNoPlace, 0};
  for (int64_t place = places.first; place < places.end; place += kBlockSize) {
    if (place == taken || boxes[place] < 0) continue;
    if (stays(boxes[place])) {
      left = {left.end > 0 ? left.first : place, place + 1};
    } else {
      boxes[place] = -1;
    }
  }
  return left;
}

// A block takes one class of one image, whose boxes `order` has from best to worst. Each thread
// owns every kBlockSize-th place in that. The boxes that stay go to kept (lines, room).
__global__ void __launch_bounds__(kBlockSize)
    suppress_kernel(const __grid_constant__ Suppression suppression, int64_t* order, int64_t* kept,
                    int64_t* counts) {
  const int64_t lines = suppression.batch * suppression.classes;
  const int64_t most = most_kept(suppression);
  const auto earlier = [](int64_t a, int64_t b) { return a < b ? a : b; };
  for (int64_t line = blockIdx.x; line < lines; line += gridDim.x) {
    const int64_t image = line / suppression.classes;
    const float* scores = suppression.scores + line * suppression.count;
    int64_t* const boxes = order + line * suppression.count;
    Places places = thin_out({threadIdx.x, suppression.count}, kNoPlace, boxes,
                             [&](int64_t box) { return is_candidate(suppression, scores[box]); });
    int64_t count = 0;
    for (; count < most; ++count) {
      const int64_t best = Team{}.all_reduce(places.first, earlier);
      if (best == kNoPlace) break;
      if (threadIdx.x == 0) kept[line * suppression.room + count] = boxes[best];
      const Box winner = box_at(suppression, image, boxes[best]);
      places = thin_out(places, best, boxes, [&](int64_t box) {
        return !overlaps(box_at(suppression, image, box), winner, *suppression.iou_threshold);
      });
    }
    if (threadIdx.x == 0) counts[line] = count;
  }
  if (blockIdx.x == 0 && threadIdx.x == 0) counts[lines] = 0;
}

void non_max_suppression(const Gpu& gpu, const Suppression& suppression, int64_t* rows,
                         int64_t* found) {
  const int64_t lines = suppression.batch * suppression.classes;
  const int64_t room = suppression.room;
  if (lines == 0 || room == 0) return kernel::iota(gpu, found, 1, 0);
  auto* const order = gpu.context.scratch<int64_t>(lines * suppression.count);
  auto* const kept = gpu.context.scratch<int64_t>(lines * room);
  auto* const counts = gpu.context.scratch<int64_t>(lines + 1);
  kernel::argsort(gpu, {{lines, suppression.count, 1}, suppression.count, true}, suppression.scores,
                  order);
  launch(gpu.queue, {blocks_for(gpu.queue, lines)}, suppress_kernel, suppression, order, kept,
         counts);
  const int64_t* starts = first_rows(gpu, counts, lines, found);
  for_each(gpu.queue, lines * room, [=] __device__(int64_t index) {
    const int64_t line = index / room;
    if (index % room >= counts[line]) return;
    int64_t* row = rows + 3 * (starts[line] + index % room);
    row[0] = line / suppression.classes;
    row[1] = line % suppression.classes;
    row[2] = kept[index];
  });
}

const auto kDetectionKernels = Registrar(BackendKind::cuda)
                                   .add<nonzero>(kernel::nonzero)
                                   .add<non_max_suppression>(kernel::non_max_suppression);

}  // namespace
}  // namespace hr::cuda
