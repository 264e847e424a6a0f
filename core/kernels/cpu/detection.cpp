#include "kernels/detection.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/sorting.hpp"

namespace hr::cpu {
namespace {

void nonzero(const Mask& mask, const Bool* x, int64_t* rows, int64_t* found) {
  int64_t count = 0;
  for (int64_t index = 0; index < mask.count; ++index) {
    if (x[index] != Bool{}) write_coordinates(mask, index, rows + count++ * mask.rank);
  }
  *found = count;
}

// Boxes in groups, laid out so that the compiler can test a whole group in a few vectors. Most
// groups have no box that even touches a given one.
class KeptBoxes {
 public:
  void clear() {
    groups_.clear();
    count_ = 0;
  }

  void add(const Box& box) {
    if (count_ % kGroup == 0) groups_.emplace_back();  // Its empty boxes overlap nothing.
    for (int axis = 0; axis < 2; ++axis) {
      groups_.back().low[axis][count_ % kGroup] = box.low[axis];
      groups_.back().high[axis][count_ % kGroup] = box.high[axis];
    }
    ++count_;
  }

  bool suppress(const Box box, float threshold) const {
    for (const auto& [low, high] : groups_) {
      int touches[kGroup];
      int any = 0;
      for (int i = 0; i < kGroup; ++i) {
        touches[i] = int{low[0][i] < box.high[0]} & int{box.low[0] < high[0][i]} &
                     int{low[1][i] < box.high[1]} & int{box.low[1] < high[1][i]};
        any |= touches[i];
      }
      for (int i = 0; any != 0 && i < kGroup; ++i) {
        if (touches[i] == 0) continue;
        if (overlaps(box, {{low[0][i], low[1][i]}, {high[0][i], high[1][i]}}, threshold))
          return true;
      }
    }
    return false;
  }

 private:
  static constexpr int kGroup = 32;

  struct Group {
    float low[2][kGroup];
    float high[2][kGroup];
  };

  std::vector<Group> groups_;
  int64_t count_ = 0;
};

// Writes the rows of one class of one image, and returns their number. The candidates are a heap,
// since often only the best few are looked at.
int64_t suppress_class(const Suppression& suppression, int64_t line,
                       std::vector<SortEntry>& candidates, KeptBoxes& kept, int64_t* rows) {
  const float* scores = suppression.scores + line * suppression.count;
  candidates.clear();
  for (int64_t index = 0; index < suppression.count; ++index) {
    if (!is_candidate(suppression, scores[index])) continue;
    candidates.push_back({sort_key(scores[index], true), index});
  }
  const auto follows = [](SortEntry a, SortEntry b) { return precedes(b, a); };
  std::ranges::make_heap(candidates, follows);
  kept.clear();
  const int64_t image = line / suppression.classes;
  int64_t count = 0;
  for (; !candidates.empty() && count < most_kept(suppression); candidates.pop_back()) {
    std::ranges::pop_heap(candidates, follows);
    const int64_t index = candidates.back().position;
    const Box box = box_at(suppression, image, index);
    if (kept.suppress(box, *suppression.iou_threshold)) continue;
    kept.add(box);
    int64_t* row = rows + 3 * count++;
    row[0] = image;
    row[1] = line % suppression.classes;
    row[2] = index;
  }
  return count;
}

void non_max_suppression(const Suppression& suppression, int64_t* rows, int64_t* found) {
  *found = 0;
  if (suppression.room == 0) return;
  const int64_t lines = suppression.batch * suppression.classes;
  const int64_t room = 3 * suppression.room;
  std::vector<int64_t> counts(lines);
  parallel_ranges(lines, grain_for(suppression.count), [&](int64_t begin, int64_t end) {
    std::vector<SortEntry> candidates;
    KeptBoxes kept;
    for (int64_t line = begin; line < end; ++line) {
      counts[line] = suppress_class(suppression, line, candidates, kept, rows + line * room);
    }
  });
  for (int64_t line = 0; line < lines; *found += counts[line++]) {
    std::memmove(rows + 3 * *found, rows + line * room, 3 * counts[line] * sizeof(int64_t));
  }
}

const auto kDetectionKernels = Registrar(BackendKind::cpu)
                                   .add<nonzero>(kernel::nonzero)
                                   .add<non_max_suppression>(kernel::non_max_suppression);

}  // namespace
}  // namespace hr::cpu
