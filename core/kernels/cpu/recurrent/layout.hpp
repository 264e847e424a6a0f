// How the two passes over a recurrent layer arrange their rows, their units and their memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/cpu/isa.hpp"
#include "kernels/cpu/scratch.hpp"
#include "kernels/recurrence.hpp"

namespace hr::cpu {

// The steps that exist, numbered step by step as "rows". Sequences are ranked longest first, so
// those still running at a step are always the first ranks, and a finished one costs nothing. A
// reversed sequence differs only in where its rows lie in x and y.
class Schedule {
 public:
  explicit Schedule(const Recurrence& layer);

  int64_t steps() const { return std::ssize(first_rows_) - 1; }
  int64_t rows() const { return first_rows_.back(); }
  int64_t first_row(int64_t step) const { return first_rows_[step]; }
  int64_t running(int64_t step) const {
    return step < steps() ? first_rows_[step + 1] - first_rows_[step] : 0;
  }
  int64_t sequence(int64_t rank) const { return sequences_[rank]; }

  // Where a row lies in x and y.
  int64_t place(int64_t row) const { return places_[row]; }

  // Zeroes the rest of a tensor that is laid out like x.
  void zero_padding(float* tensor, int64_t width) const;

 private:
  std::vector<int64_t> sequences_;
  std::vector<int64_t> first_rows_;
  std::vector<int64_t> places_;
  std::vector<int64_t> padding_;  // The other places.
};

struct Interval {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
  Interval part(int64_t index, int64_t parts) const {
    return {begin + size() * index / parts, begin + size() * (index + 1) / parts};
  }
};

// The work of a step, as tasks. Each has a group of units that is one panel wide, with all their
// gates, and so needs no other task's sums. Rows are cut too if that leaves threads idle.
class StepTasks {
 public:
  explicit StepTasks(const Recurrence& layer);

  int64_t groups() const { return groups_; }
  int64_t threads() const { return threads_; }
  int64_t tasks() const { return groups_ * row_parts_; }
  int64_t group_of(int64_t task) const { return task / row_parts_; }
  Interval rows_of(int64_t task, Interval all) const {
    return all.part(task % row_parts_, row_parts_);
  }

  // They depend on the layer alone, not on the batch or the threads, so packed weights stay valid.
  Interval units(int64_t group) const;

 private:
  int64_t hidden_;
  int64_t lanes_;
  int64_t groups_;
  int64_t threads_;
  int64_t row_parts_;
};

template <class Element>
struct Rows {
  Element* data = nullptr;
  int64_t stride = 0;

  Element* operator[](int64_t row) const { return data + row * stride; }
};

// The widths of what is kept for each row: the gates, then the state before the step.
struct RecordSizes {
  explicit RecordSizes(const Recurrence& layer)
      : slot((layer.hidden + 15) / 16 * 16),
        gates(spread_stride((gate_count(layer.cell) == 1 ? 1 : 4) * slot)),
        state(spread_stride((layer.cell == Cell::lstm ? 2 : 1) * slot)) {}

  int64_t slot;
  int64_t gates;
  int64_t state;
};

// Uninitialised rows from the host's cache, for the length of one pass.
class RowStore {
 public:
  Rows<float> take(int64_t rows, int64_t stride);

 private:
  std::vector<std::shared_ptr<const void>> blocks_;
};

// Copies `count` floats from from[offset] on, or writes zeros if `from` is null.
inline void copy_or_zero(const float* from, int64_t offset, int64_t count, float* to) {
  if (from != nullptr) {
    std::copy_n(from + offset, count, to);
  } else {
    std::fill_n(to, count, 0.0F);
  }
}

// Rows of a that are multiplied by one panel before the next: they should stay in L2.
inline constexpr int64_t kRowBlock = 192;

}  // namespace hr::cpu
