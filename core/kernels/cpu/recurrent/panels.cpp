#include "kernels/cpu/recurrent/panels.hpp"

#include "base/thread_pool.hpp"
#include "kernels/cpu/paired.hpp"
#include "kernels/cpu/quantized.hpp"

namespace hr::cpu {

GatePanels::GatePanels(const Recurrence& layer, const Matrix& matrix, int64_t rows,
                       const StepTasks& partition, KernelContext& context)
    : partition_(partition),
      quantized_(matrix.quantized),
      one_sequence_(layer.batch == 1),
      rows_(rows),
      gates_(matrix.gates),
      depth_(matrix.depth) {
  if (quantized_ != nullptr) {
    length_ = routines_for(*quantized_).prepared_length(*quantized_->weights);
    return;
  }
  // Fewer rows wait for the weights to arrive, and not for the FMA units.
  constexpr int64_t kLeastPairedRows = 6;
  const int64_t columns = gates_ * layer.hidden;
  const bool pairs =
      rows >= kLeastPairedRows && pairing_pays(layer.batch * layer.steps, columns, depth_);
  length_ = pairs ? paired_length(depth_) : depth_;
  panel_size_ = length_ * simd_.tile_columns;
  const int64_t count = partition.groups() * gates_;
  const int64_t size = count * panel_size_;  // The balance follows the panels.
  const MatrixOperand b{matrix.weights + matrix.offset, matrix.transposed ? depth_ : columns,
                        matrix.transposed};
  const auto pack = [&](float* panels) {
    if (pairs) find_balance(b, depth_, columns, panels + size);
    parallel_tasks(count, [&](int64_t panel) {
      const Interval units = partition.units(panel / gates_);
      const MatrixOperand part = from_element(b, 0, panel % gates_ * layer.hidden + units.begin);
      float* const to = panels + panel * panel_size_;
      if (pairs) return simd_.paired->pack_panels(part, depth_, units.size(), panels + size, to);
      simd_.pack_panels(part, depth_, units.size(), to);
    });
  };
  panels_ = context.packed(
      matrix.weights,
      {matrix.transposed ? WeightCache::recurrent_forward : WeightCache::recurrent_backward,
       matrix.offset, gates_, layer.hidden, depth_, pairs ? 1 : 0},
      size + (pairs ? depth_ : 0), pack);
  if (pairs) balance_ = panels_ + size;
}

void GatePanels::prepare(const float* row, float* prepared) const {
  if (quantized_ != nullptr)
    return routines_for(*quantized_).prepare_row(*quantized_, row, prepared);
  if (paired()) return simd_.paired->prepare_row(row, depth_, balance_, prepared);
  std::copy_n(row, depth_, prepared);
}

void GatePanels::multiply(const PanelProduct& product) const {
  if (paired() && product.depth > 0) return simd_.paired->multiply(product);
  (one_sequence_ && product.rows == 1 ? simd_.multiply_row : simd_.multiply_panel)(product);
}

void GatePanels::multiply(PanelProduct product, Place place, std::optional<Place> next) const {
  if (quantized_ == nullptr) {
    product.panel = panel(place.group, place.gate);
    product.upcoming = next && rows_ > 1 ? panel(next->group, next->gate) : nullptr;
    return multiply(product);
  }
  if (product.depth == 0) return simd_.multiply_panel(product);  // Only the epilogue is left.
  // A lone row finds its weights in the caches, from the last step, and fetching only slows it.
  const auto channel = [&](Place at) {
    return section_start(*quantized_->weights, at.gate) + partition_.units(at.group).begin;
  };
  multiply_quantized(*quantized_, {.weights = quantized_->weights,
                                   .channel = channel(place),
                                   .columns = product.columns,
                                   .rows = product.rows,
                                   .all_rows = rows_,
                                   .a = product.a,
                                   .a_stride = product.a_stride,
                                   .upcoming = next ? channel(*next) : -1,
                                   .epilogue = product.epilogue});
}

}  // namespace hr::cpu
