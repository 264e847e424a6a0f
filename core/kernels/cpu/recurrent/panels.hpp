// A recurrent layer's weights, packed for the tasks of a step.
#pragma once

#include <cstdint>
#include <optional>

#include "kernels/context.hpp"
#include "kernels/cpu/recurrent/layout.hpp"

namespace hr::cpu {

// A matrix b (depth, gates * hidden) as a panel for each group of units and each gate. Those of a
// group are contiguous. Products with it are paired (kernels/cpu/paired.hpp) where that pays.
// Quantized weights are read as they are.
class GatePanels {
 public:
  struct Matrix {
    const float* weights;  // The whole tensor, which the cache knows.
    int64_t offset;        // Of b in it.
    bool transposed;
    int64_t depth;
    int64_t gates;
    const QuantizedOperand* quantized = nullptr;  // In place of `weights`.
  };

  // Products will have up to `rows` rows.
  GatePanels(const Recurrence& layer, const Matrix& matrix, int64_t rows,
             const StepTasks& partition, KernelContext& context);

  bool paired() const { return balance_ != nullptr; }

  // If so, it multiplies only rows that `prepare` has made.
  bool needs_preparing() const {
    return paired() || (quantized_ != nullptr && has_scales(quantized_->weights->encoding));
  }

  int64_t prepared_stride() const { return spread_stride(length_); }
  void prepare(const float* row, float* prepared) const;

  const float* panel(int64_t group, int64_t gate) const {
    return panels_ + (group * gates_ + gate) * panel_size_;
  }

  void multiply(const PanelProduct& product) const;

  struct Place {
    int64_t group;
    int64_t gate;
  };

  // The same by the panel at a place. `next` is the one that this thread will need after it.
  void multiply(PanelProduct product, Place place, std::optional<Place> next) const;

 private:
  const SimdKernels& simd_ = simd();
  const StepTasks& partition_;
  const QuantizedOperand* quantized_;
  bool one_sequence_;
  int64_t rows_;
  int64_t gates_;
  int64_t depth_;
  int64_t length_;  // Of a prepared row.
  int64_t panel_size_ = 0;
  const float* panels_ = nullptr;
  const float* balance_ = nullptr;
};

}  // namespace hr::cpu
