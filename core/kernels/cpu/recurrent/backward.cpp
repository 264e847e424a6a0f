// The backward pass over a recurrent layer. One parallel region goes back through the steps and
// leaves the gradients of all the gates' sums, the "slopes". Each other gradient is then one GEMM.
#include <array>
#include <memory>

#include "base/sizes.hpp"
#include "base/thread_pool.hpp"
#include "kernels/context.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cpu/paired.hpp"
#include "kernels/cpu/recurrent/layout.hpp"
#include "kernels/cpu/recurrent/panels.hpp"

namespace hr::cpu {
namespace {

class BackwardPass {
 public:
  BackwardPass(KernelContext& context, const Recurrence& layer,
               const RecurrenceGradients& gradients)
      : context_(context), layer_(layer), gradients_(gradients) {
    if (reset_first())
      candidate_weights_ = std::make_unique<GatePanels>(weights_of(candidate_sums()));
    if (state_weights_.paired())
      prepared_ = workspace_.take(layer.batch, state_weights_.prepared_stride());
    const bool two_sets = layer.cell == Cell::gru;
    input_slopes_ = workspace_.take(schedule_.rows(), spread_stride(two_sets ? 2 * sums_ : sums_));
    state_slopes_ = {input_slopes_.data + (two_sets ? sums_ : 0), input_slopes_.stride};
    dh_ = workspace_.take(layer.batch, spread_stride(layer.hidden));
    dc_ = workspace_.take(layer.batch, spread_stride(layer.hidden));
  }

  void run() {
    const int64_t hidden = layer_.hidden;
    for (int64_t rank = 0; rank < layer_.batch; ++rank) {
      copy_or_zero(gradients_.dh, schedule_.sequence(rank) * hidden, hidden, dh_[rank]);
      copy_or_zero(gradients_.dc, schedule_.sequence(rank) * hidden, hidden, dc_[rank]);
    }
    go_back();
    for (int64_t rank = 0; rank < layer_.batch; ++rank) {
      const int64_t offset = schedule_.sequence(rank) * hidden;
      if (gradients_.dh0 != nullptr) std::copy_n(dh_[rank], hidden, gradients_.dh0 + offset);
      if (gradients_.dc0 != nullptr) std::copy_n(dc_[rank], hidden, gradients_.dc0 + offset);
    }
    bias_gradients();
    state_weight_gradient();
    input_gradients();
  }

 private:
  // It brings some slopes back through W_hh, and then finds more slopes at `step`.
  struct Phase {
    int64_t step;           // -1 for dh0.
    bool reset_only;        // From this step's candidate to its reset gate, not from the next step.
    bool prepares = false;  // Only the rows of a paired product, for the next phase to multiply.

    int64_t source_step() const { return reset_only ? step : step + 1; }
  };

  bool reset_first() const { return layer_.cell == Cell::gru_reset_first; }

  // The sums that multiply h itself, and those that multiply r h.
  Interval sums_over_h() const { return {0, reset_first() ? kCandidate * layer_.hidden : sums_}; }
  Interval candidate_sums() const { return {sums_over_h().end, sums_}; }

  // Those rows of W_hh.
  GatePanels weights_of(Interval sums) const {
    return {layer_,
            {layer_.weight_hh, sums.begin * layer_.hidden, false, sums.size(), 1},
            layer_.batch,
            partition_,
            context_};
  }

  const GatePanels& weights_in(const Phase& phase) const {
    return phase.reset_only ? *candidate_weights_ : state_weights_;
  }

  // By rank.
  Rows<float> slopes_in(const Phase& phase) const {
    const int64_t first = phase.reset_only ? candidate_sums().begin : 0;
    return {state_slopes_[schedule_.first_row(phase.source_step())] + first, state_slopes_.stride};
  }

  void go_back() const {
    std::vector<Phase> phases;
    const auto plan = [&](int64_t step, bool reset_only) {
      if (weights_in({step, reset_only}).paired()) phases.push_back({step, reset_only, true});
      phases.push_back({step, reset_only});
    };
    for (int64_t step = schedule_.steps() - 1; step >= 0; --step) {
      plan(step, false);
      if (reset_first()) plan(step, true);
    }
    if (gradients_.dh0 != nullptr) plan(-1, false);
    parallel_phases(std::ssize(phases), partition_.tasks(), partition_.threads(),
                    [&](PhaseTask task) {
                      const Phase& phase = phases[task.phase];
                      if (phase.prepares) return prepare(phase, task.index);
                      const Interval all = partition_.rows_of(
                          task.index, {0, schedule_.running(std::max<int64_t>(phase.step, 0))});
                      for (int64_t block = 0, blocks = divide_up(all.size(), kRowBlock);
                           block < blocks; ++block) {
                        const Interval ranks = all.part(block, blocks);
                        multiply(phase, ranks, task);
                        if (phase.step >= 0) {
                          find_slopes(phase.step, ranks, phase.reset_only,
                                      partition_.units(partition_.group_of(task.index)));
                        }
                      }
                    });
  }

  void prepare(const Phase& phase, int64_t task) const {
    const Interval ranks =
        Interval{0, schedule_.running(phase.source_step())}.part(task, partition_.tasks());
    for (int64_t rank = ranks.begin; rank < ranks.end; ++rank)
      weights_in(phase).prepare(slopes_in(phase)[rank], prepared_[rank]);
  }

  void multiply(const Phase& phase, Interval ranks, PhaseTask task) const {
    ranks.end = std::min(ranks.end, schedule_.running(phase.source_step()));
    if (ranks.size() <= 0) return;
    const GatePanels& weights = weights_in(phase);
    const auto panel = [&](int64_t index) { return weights.panel(partition_.group_of(index), 0); };
    const Interval units = partition_.units(partition_.group_of(task.index));
    const Rows<float> a = weights.paired() ? prepared_ : slopes_in(phase);
    const Rows<float> to = phase.reset_only ? dc_ : dh_;
    weights.multiply({.rows = ranks.size(),
                      .columns = units.size(),
                      .depth = (phase.reset_only ? candidate_sums() : sums_over_h()).size(),
                      .a = a[ranks.begin],
                      .a_stride = a.stride,
                      .panel = panel(task.index),
                      .upcoming = task.following >= 0 ? panel(task.following) : nullptr,
                      .epilogue = {to[ranks.begin] + units.begin, to.stride, !phase.reset_only}});
  }

  void find_slopes(int64_t step, Interval ranks, bool reset_only, Interval units) const {
    const int64_t first = units.begin;
    std::array<CellRowBack, kRowBlock> rows;
    for (int64_t rank = ranks.begin; rank < ranks.end; ++rank) {
      const int64_t row = schedule_.first_row(step) + rank;
      const float* dy = gradients_.dy;
      rows[rank - ranks.begin] = {
          .gates = gates_[row] + first,
          .h = states_[row] + first,
          .c = states_[row] + sizes_.slot + first,
          .dy = dy != nullptr ? dy + schedule_.place(row) * layer_.hidden + first : nullptr,
          .dh = dh_[rank] + first,
          .dc = dc_[rank] + first,
          .input_slopes = input_slopes_[row] + first,
          .state_slopes = state_slopes_[row] + first};
    }
    simd_.cell_step_back({layer_.cell, reset_only, units.size(), sizes_.slot, layer_.hidden,
                          rows.data(), ranks.size()});
  }

  void bias_gradients() const {
    const auto sum_rows = [&](Rows<float> slopes, float* sums) {
      if (sums == nullptr) return;
      parallel_ranges(sums_, grain_for(schedule_.rows()), [&](int64_t begin, int64_t end) {
        simd_.reduce(Reduction::sum, {schedule_.rows(), slopes.stride, end - begin},
                     slopes.data + begin, sums + begin, 1);
      });
    };
    sum_rows(input_slopes_, gradients_.dbias_ih);
    if (state_slopes_.data == input_slopes_.data && gradients_.dbias_ih != nullptr &&
        gradients_.dbias_hh != nullptr) {
      std::copy_n(gradients_.dbias_ih, sums_, gradients_.dbias_hh);
    } else {
      sum_rows(state_slopes_, gradients_.dbias_hh);
    }
  }

  // The rows `sums` of a weight's gradient, from the `width` values that each row multiplied.
  void weight_gradient(Rows<float> slopes, Interval sums, Rows<const float> operands, int64_t width,
                       float* gradient) const {
    paired_gemm(context_, {.m = sums.size(),
                           .n = width,
                           .k = schedule_.rows(),
                           .a = {slopes.data + sums.begin, slopes.stride, true},
                           .b = {operands.data, operands.stride},
                           .c = gradient + sums.begin * width,
                           .c_row_stride = width});
  }

  void state_weight_gradient() const {
    if (gradients_.dweight_hh == nullptr) return;
    weight_gradient(state_slopes_, sums_over_h(), states_, layer_.hidden, gradients_.dweight_hh);
    if (!reset_first()) return;
    weight_gradient(state_slopes_, candidate_sums(),
                    {gates_.data + kExtra * sizes_.slot, gates_.stride}, layer_.hidden,
                    gradients_.dweight_hh);
  }

  void input_gradients() {
    const int64_t features = layer_.features;
    const Rows<float> by_row = workspace_.take(schedule_.rows(), spread_stride(features));
    const auto for_each_row = [&](auto body) {
      parallel_ranges(schedule_.rows(), grain_for(features), [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row)
          body(by_row[row], schedule_.place(row) * features);
      });
    };
    if (gradients_.dweight_ih != nullptr) {
      for_each_row(
          [&](float* row, int64_t offset) { std::copy_n(layer_.x + offset, features, row); });
      weight_gradient(input_slopes_, {0, sums_}, {by_row.data, by_row.stride}, features,
                      gradients_.dweight_ih);
    }
    if (gradients_.dx != nullptr) {
      paired_gemm(context_, {.m = schedule_.rows(),
                             .n = features,
                             .k = sums_,
                             .a = {input_slopes_.data, input_slopes_.stride},
                             .b = {layer_.weight_ih, features},
                             .c = by_row.data,
                             .c_row_stride = by_row.stride});
      for_each_row([&](const float* row, int64_t offset) {
        std::copy_n(row, features, gradients_.dx + offset);
      });
      schedule_.zero_padding(gradients_.dx, features);
    }
  }

  KernelContext& context_;
  const Recurrence& layer_;
  const RecurrenceGradients& gradients_;
  const SimdKernels& simd_ = simd();
  const Schedule schedule_{layer_};
  const StepTasks partition_{layer_};
  const RecordSizes sizes_{layer_};
  const int64_t sums_ = gate_count(layer_.cell) * layer_.hidden;  // In a row.
  const Rows<const float> gates_{gradients_.saved, sizes_.gates};
  const Rows<const float> states_{gates_[schedule_.rows()], sizes_.state};
  const GatePanels state_weights_ = weights_of(sums_over_h());
  std::unique_ptr<GatePanels> candidate_weights_;  // If the reset comes first.
  RowStore workspace_;
  Rows<float> input_slopes_;
  Rows<float> state_slopes_;
  Rows<float> dh_;  // By rank, as are the next two.
  Rows<float> dc_;
  Rows<float> prepared_;
};

void recurrence_gradient(KernelContext& context, const Recurrence& layer,
                         const RecurrenceGradients& gradients) {
  BackwardPass(context, layer, gradients).run();
}

const auto kRecurrentBackwardKernels =
    Registrar(BackendKind::cpu).add<recurrence_gradient>(kernel::recurrence_gradient);

}  // namespace
}  // namespace hr::cpu
