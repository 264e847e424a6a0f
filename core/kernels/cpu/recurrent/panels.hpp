// A recurrent layer's weights, packed for the tasks of a step.
#pragma once

#include <cstdint>

#include "kernels/context.hpp"
#include "kernels/cpu/recurrent/layout.hpp"

namespace hr::cpu {

// A matrix b (depth, gates * hidden) as a panel for each group of units and each gate. Those of a
// group are contiguous. Products with it are paired (kernels/cpu/paired.hpp) where that pays.
class GatePanels {
 public:
  struct Matrix {
    const float* weights;  // The whole tensor, which the cache knows.
    int64_t offset;        // Of b in it.
    bool transposed;
    int64_t depth;
    int64_t gates;
  };

  // Products will have up to `rows` rows.
  GatePanels(const Recurrence& layer, const Matrix& matrix, int64_t rows,
             const StepTasks& partition, KernelContext& context);

  // If so, it multiplies only rows that `prepare` has made.
  bool paired() const { return balance_ != nullptr; }

  int64_t prepared_stride() const { return spread_stride(length_); }
  void prepare(const float* row, float* prepared) const;

  const float* panel(int64_t group, int64_t gate) const {
    return panels_ + (group * gates_ + gate) * panel_size_;
  }

  void multiply(const PanelProduct& product) const;

 private:
  const SimdKernels& simd_ = simd();
  bool one_sequence_;
  int64_t gates_;
  int64_t depth_;
  int64_t length_;  // Of a prepared row.
  int64_t panel_size_;
  const float* panels_;
  const float* balance_ = nullptr;
};

}  // namespace hr::cpu
