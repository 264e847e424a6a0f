// The forward pass over a recurrent layer, as one parallel region. A chunk of steps is gathered and
// multiplied by W_ih at once; then each step adds its product with W_hh and applies the gates.
#include <array>

#include "base/sizes.hpp"
#include "base/thread_pool.hpp"
#include "kernels/context.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cpu/recurrent/layout.hpp"
#include "kernels/cpu/recurrent/panels.hpp"

namespace hr::cpu {
namespace {

class ForwardPass {
 public:
  ForwardPass(const Recurrence& layer, const RecurrenceResults& results, KernelContext& context)
      : layer_(layer),
        results_(results),
        input_weights_(
            layer,
            {layer.weight_ih, 0, true, layer.features, gate_count(layer.cell), layer.quantized_ih},
            layer.batch * layer.steps, partition_, context),
        state_weights_(
            layer,
            {layer.weight_hh, 0, true, layer.hidden, gate_count(layer.cell), layer.quantized_hh},
            layer.batch, partition_, context) {
    const int64_t chunk_rows = plan_phases();
    inputs_ = workspace_.take(chunk_rows, input_weights_.prepared_stride());
    if (state_weights_.needs_preparing()) {
      prepared_ = workspace_.take(prepares_in_task() ? partition_.tasks() : layer.batch,
                                  state_weights_.prepared_stride());
    }
    if (keeps()) {
      gates_ = {results.saved, sizes_.gates};
      states_ = {gates_[schedule_.rows()], sizes_.state};
    } else {
      gates_ = workspace_.take(chunk_rows, sizes_.gates);
      states_ = workspace_.take(2 * layer.batch, sizes_.state);
    }
  }

  void run() {
    schedule_.zero_padding(results_.y, layer_.hidden);
    for (int64_t rank = 0; rank < layer_.batch; ++rank) {
      const auto [h, c] = state_before(0, rank);
      const int64_t offset = schedule_.sequence(rank) * layer_.hidden;
      copy_or_zero(layer_.h0, offset, layer_.hidden, h);
      if (layer_.cell == Cell::lstm) copy_or_zero(layer_.c0, offset, layer_.hidden, c);
    }
    parallel_phases(std::ssize(phases_), partition_.tasks(), partition_.threads(),
                    [this](PhaseTask task) {
                      const Phase& phase = phases_[task.phase];
                      if (phase.kind == Phase::gather) return gather(phase.chunk, task.index);
                      if (phase.prepares) return prepare(phase, task.index);
                      const Interval all = phase.kind == Phase::project
                                               ? phase.chunk
                                               : Interval{0, schedule_.running(phase.step)};
                      const Interval rows = partition_.rows_of(task.index, all);
                      const int64_t blocks = divide_up(rows.size(), kRowBlock);
                      for (int64_t block = 0; block < blocks; ++block) {
                        if (phase.kind == Phase::project) {
                          project(phase.chunk, rows.part(block, blocks), task);
                        } else {
                          advance(phase, rows.part(block, blocks), task);
                        }
                      }
                    });
  }

 private:
  struct Phase {
    enum Kind : uint8_t { gather, project, reset, advance } kind;
    Interval chunk;  // Of rows.
    int64_t step = 0;
    bool prepares = false;  // Only the rows of a product, for the next phase to multiply.
  };

  struct State {
    float* h;
    float* c;
  };

  bool keeps() const { return results_.saved != nullptr; }

  bool from_zero(int64_t step) const { return step == 0 && layer_.h0 == nullptr; }

  // Each task preparing a lone row for itself takes less time than one more barrier.
  bool prepares_in_task() const { return state_weights_.needs_preparing() && layer_.batch == 1; }

  void plan_product(Phase phase) {
    if (state_weights_.needs_preparing() && !prepares_in_task() && !from_zero(phase.step))
      phases_.push_back({phase.kind, phase.chunk, phase.step, true});
    phases_.push_back(phase);
  }

  // Returns the rows of the largest chunk.
  int64_t plan_phases() {
    int64_t largest = 0;
    for (int64_t step = 0; step < schedule_.steps();) {
      int64_t end = step + 1;
      while (end < schedule_.steps() &&
             schedule_.first_row(end + 1) - schedule_.first_row(step) <= kRowBlock)
        ++end;
      const Interval chunk{schedule_.first_row(step), schedule_.first_row(end)};
      largest = std::max(largest, chunk.size());
      phases_.insert(phases_.end(), {{Phase::gather, chunk}, {Phase::project, chunk}});
      for (; step < end; ++step) {
        if (layer_.cell == Cell::gru_reset_first) plan_product({Phase::reset, chunk, step});
        plan_product({Phase::advance, chunk, step});
      }
    }
    return largest;
  }

  // Inference keeps the gates of one chunk, and the states of two steps.
  float* gates_of(Interval chunk, int64_t row) const {
    return gates_[keeps() ? row : row - chunk.begin];
  }

  // For a sequence that has ended, this is its final state.
  State state_before(int64_t step, int64_t rank) const {
    if (rank >= schedule_.running(step)) {
      const int64_t offset = schedule_.sequence(rank) * layer_.hidden;
      return {results_.h + offset, (results_.c != nullptr ? results_.c : results_.h) + offset};
    }
    float* h = states_[(keeps() ? schedule_.first_row(step) : step % 2 * layer_.batch) + rank];
    return {h, layer_.cell == Cell::lstm ? h + sizes_.slot : h};
  }

  void gather(Interval chunk, int64_t task) const {
    const Interval rows = chunk.part(task, partition_.tasks());
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      input_weights_.prepare(layer_.x + schedule_.place(row) * layer_.features,
                             inputs_[row - chunk.begin]);
    }
  }

  // What a step multiplies by W_hh, by rank: h, or r h for the candidate if the reset comes first.
  Rows<float> operands(const Phase& phase) const {
    if (layer_.cell == Cell::gru_reset_first && phase.kind == Phase::advance) {
      return {gates_of(phase.chunk, schedule_.first_row(phase.step)) + kExtra * sizes_.slot,
              gates_.stride};
    }
    return {state_before(phase.step, 0).h, states_.stride};
  }

  void prepare(const Phase& phase, int64_t task) const {
    const Interval ranks =
        Interval{0, schedule_.running(phase.step)}.part(task, partition_.tasks());
    const Rows<float> rows = operands(phase);
    for (int64_t rank = ranks.begin; rank < ranks.end; ++rank)
      state_weights_.prepare(rows[rank], prepared_[rank]);
  }

  // Multiplies by each of the task's panels for `gates`. `product` has c at the row's first slot.
  void multiply(PanelProduct product, const GatePanels& weights, const float* bias, Interval gates,
                PhaseTask task) const {
    const int64_t group = partition_.group_of(task.index);
    const Interval units = partition_.units(group);
    const Epilogue row = product.epilogue;
    // Like the tasks, the gates change direction with each phase.
    const auto gate_at = [&](int64_t i) {
      return task.phase % 2 == 0 ? gates.begin + i : gates.end - 1 - i;
    };
    product.columns = units.size();
    for (int64_t i = 0; i < gates.size(); ++i) {
      const int64_t gate = gate_at(i);
      const bool apart =
          layer_.cell == Cell::gru && gate == kCandidate && &weights == &state_weights_;
      product.epilogue = {
          .c = row.c + (apart ? int64_t{kExtra} : gate) * sizes_.slot + units.begin,
          .stride = row.stride,
          .accumulate = row.accumulate && !apart,
          .bias = bias != nullptr ? bias + gate * layer_.hidden + units.begin : nullptr};
      std::optional<GatePanels::Place> next;
      if (i + 1 < gates.size()) {
        next = {group, gate_at(i + 1)};
      } else if (task.following >= 0) {
        next = {partition_.group_of(task.following), gate_at(0)};
      }
      weights.multiply(product, {group, gate}, next);
    }
  }

  void project(Interval chunk, Interval rows, PhaseTask task) const {
    multiply({.rows = rows.size(),
              .depth = layer_.features,
              .a = inputs_[rows.begin - chunk.begin],
              .a_stride = inputs_.stride,
              .epilogue = {gates_of(chunk, rows.begin), gates_.stride}},
             input_weights_, layer_.bias_ih, {0, gate_count(layer_.cell)}, task);
  }

  void advance(const Phase& phase, Interval ranks, PhaseTask task) const {
    const int64_t first_row = schedule_.first_row(phase.step);
    float* const gates = gates_of(phase.chunk, first_row + ranks.begin);
    Rows<float> a = state_weights_.needs_preparing() ? prepared_ : operands(phase);
    if (prepares_in_task()) {
      a.data = a[task.index];
      state_weights_.prepare(operands(phase)[0], a.data);
    }
    const PanelProduct product{.rows = ranks.size(),
                               .depth = from_zero(phase.step) ? 0 : layer_.hidden,
                               .a = a[ranks.begin],
                               .a_stride = a.stride,
                               .epilogue = {gates, gates_.stride, true}};
    Interval summed{0, gate_count(layer_.cell)};
    if (phase.kind == Phase::reset) {
      summed.end = kCandidate;
    } else if (layer_.cell == Cell::gru_reset_first) {
      summed.begin = kCandidate;
    }
    const auto [first, end] = partition_.units(partition_.group_of(task.index));
    std::array<CellRow, kRowBlock> rows;
    for (int64_t rank = ranks.begin; rank < ranks.end; ++rank) {
      const State state = state_before(phase.step, rank);
      const State next = state_before(phase.step + 1, rank);
      rows[rank - ranks.begin] = {
          .gates = gates_of(phase.chunk, first_row + rank) + first,
          .h = state.h + first,
          .c = state.c + first,
          .next_h = next.h + first,
          .next_c = next.c + first,
          .y = results_.y + schedule_.place(first_row + rank) * layer_.hidden + first};
    }
    multiply(product, state_weights_, layer_.bias_hh, summed, task);
    simd_.cell_step({layer_.cell, phase.kind == Phase::reset, end - first, sizes_.slot,
                     layer_.hidden, rows.data(), ranks.size()});
  }

  const Recurrence& layer_;
  const RecurrenceResults& results_;
  const SimdKernels& simd_ = simd();
  const Schedule schedule_{layer_};
  const StepTasks partition_{layer_};
  const RecordSizes sizes_{layer_};
  const GatePanels input_weights_;
  const GatePanels state_weights_;
  std::vector<Phase> phases_;
  RowStore workspace_;
  Rows<float> inputs_;
  Rows<float> prepared_;  // By rank.
  Rows<float> gates_;
  Rows<float> states_;
};

void recurrence(KernelContext& context, const Recurrence& layer, const RecurrenceResults& results) {
  ForwardPass(layer, results, context).run();
}

const auto kRecurrentForwardKernels =
    Registrar(BackendKind::cpu).add<recurrence>(kernel::recurrence);

}  // namespace
}  // namespace hr::cpu
