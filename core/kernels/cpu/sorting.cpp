#include "kernels/sorting.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"

namespace hr::cpu {
namespace {

constexpr auto kInOrder = [](SortEntry a, SortEntry b) { return precedes(a, b); };

// Leaves only the first `kept` in order, the last of them at the back.
void keep_first(std::vector<SortEntry>& entries, int64_t kept) {
  if (std::ssize(entries) <= kept) return;
  std::nth_element(entries.begin(), entries.begin() + (kept - 1), entries.end(), kInOrder);
  entries.resize(kept);
}

// Candidates gather until there are twice as many as are wanted. The better half then sets a bar,
// which soon turns most elements away with one comparison.
template <class Element>
void find_first(const Sort& sort, const Element* line, std::vector<SortEntry>& entries) {
  constexpr int64_t kLeastRoom = 32;
  const auto [axis, kept, descending] = sort;
  const int64_t room = kept + std::max(kept, kLeastRoom);
  bool barred = false;
  int64_t bar = 0;
  entries.clear();
  for (int64_t position = 0; position < axis.extent; ++position) {
    const int64_t key = sort_key(line[position * axis.inner], descending);
    if (barred && key >= bar) continue;
    entries.push_back({key, position});
    if (std::ssize(entries) < room) continue;
    keep_first(entries, kept);
    barred = true;
    bar = entries.back().key;
  }
  keep_first(entries, kept);
}

void argsort(const Sort& sort, Input x, int64_t* positions) {
  constexpr int64_t kCostOfElement = 8;
  if (sort.kept == 0) return;
  const Axis axis = sort.axis;
  const int64_t grain = divide_up(grain_for(axis.extent), kCostOfElement);
  parallel_ranges(axis.outer * axis.inner, grain, [&](int64_t begin, int64_t end) {
    std::vector<SortEntry> entries;
    for (int64_t line = begin; line < end; ++line) {
      const int64_t outer = line / axis.inner;
      const int64_t inner = line % axis.inner;
      visit_dtype(x.dtype, [&]<class Element>(Element) {
        find_first<Element>(sort, x + (outer * axis.extent * axis.inner + inner), entries);
      });
      std::ranges::sort(entries, kInOrder);
      for (int64_t place = 0; place < sort.kept; ++place) {
        positions[(outer * sort.kept + place) * axis.inner + inner] = entries[place].position;
      }
    }
  });
}

// `width` neighbouring lines, which are at most `Most`.
template <int Most, class Element>
void sum_lines(const RunningSum& sum, int64_t width, const Element* x, Element* y) {
  const auto [axis, exclusive, reverse] = sum;
  std::array<Accumulator<Element>, Most> totals{};
  for (int64_t step = 0; step < axis.extent; ++step) {
    const int64_t at = (reverse ? axis.extent - 1 - step : step) * axis.inner;
    for (int64_t line = 0; line < (Most == 1 ? 1 : width); ++line) {
      const Accumulator<Element> before = totals[line];
      totals[line] += static_cast<Accumulator<Element>>(x[at + line]);
      y[at + line] = static_cast<Element>(exclusive ? before : totals[line]);
    }
  }
}

template <class Element>
void cumsum(const RunningSum& sum, const Element* x, Element* y) {
  constexpr int kBundle = 64;
  const Axis axis = sum.axis;
  if (axis.extent == 0) return;
  const int64_t bundles = divide_up(axis.inner, kBundle);  // For each outer index.
  const int64_t grain = grain_for(axis.extent * std::min<int64_t>(axis.inner, kBundle));
  parallel_ranges(axis.outer * bundles, grain, [&](int64_t begin, int64_t end) {
    for (int64_t bundle = begin; bundle < end; ++bundle) {
      const int64_t inner = bundle % bundles * kBundle;
      const int64_t first = bundle / bundles * axis.extent * axis.inner + inner;
      const int64_t width = std::min<int64_t>(axis.inner - inner, kBundle);
      width == 1 ? sum_lines<1>(sum, width, x + first, y + first)
                 : sum_lines<kBundle>(sum, width, x + first, y + first);
    }
  });
}

const auto kSortingKernels = Registrar(BackendKind::cpu)
                                 .add_for_all_dtypes<argsort>(kernel::argsort)
                                 .add<cumsum<float>>(kernel::cumsum)
                                 .add<cumsum<double>>(kernel::cumsum, DType::float64)
                                 .add<cumsum<int64_t>>(kernel::cumsum, DType::int64)
                                 .add<cumsum<int32_t>>(kernel::cumsum, DType::int32);

}  // namespace
}  // namespace hr::cpu
