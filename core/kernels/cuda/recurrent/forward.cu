// The forward pass of a recurrent layer.
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/recurrent/sweep.cuh"
#include "kernels/expression.hpp"

namespace hr::cuda {
namespace {

// Inference takes its steps in chunks, whose inputs and gates stay within both of these.
constexpr int64_t kChunkFloats = int64_t{1} << 24;
constexpr int64_t kChunkSteps = 256;

struct Forward {
  static constexpr bool kBackward = false;

  Recurrence layer;
  RecurrenceResults results;  // Its h and c hold each sequence's latest state throughout.
  Tape tape;

  // `operand` times the weights from `first_gate` on. Without h0, step 0 has nothing to multiply.
  __host__ __device__ StepProduct product(const StepRows& operand, int64_t step,
                                          int first_gate = 0) const {
    return {step == 0 && layer.h0 == nullptr ? nullptr : operand.at(step), operand.row_stride,
            layer.hidden, layer.weight_hh + first_gate * layer.hidden * layer.hidden};
  }

  __device__ float& gate(const Spot& spot, int index) const {
    return tape.gates(spot, index * layer.hidden);
  }

  __device__ void emit(const Spot& spot, float h) const {
    results.y[spot.in_y(layer)] = spot.is_padding() ? 0 : h;
    if (!spot.is_padding()) results.h[spot.in_state(layer)] = h;
    if (spot.step + 1 == layer.steps) return;
    Spot next = spot;
    ++next.step;
    tape.h(next) = spot.has_next() ? h : 0;
  }
};

// A gate's terms other than W_hh h.
struct GateTerms {
  float input;
  float bias_ih;
  float bias_hh;

  static __device__ GateTerms fetch(const Forward& pass, const Spot& spot, int gate) {
    const int64_t row = gate * pass.layer.hidden + spot.unit;
    return {pass.gate(spot, gate), value_or_zero(pass.layer.bias_ih, row),
            value_or_zero(pass.layer.bias_hh, row)};
  }

  __device__ float plus(float recurrent) const { return (input + bias_ih) + (recurrent + bias_hh); }
};

// A stage whose product takes h to the first `Gates` gates, and which needs one state besides.
template <int Gates>
struct FromHidden {
  static constexpr int kSums = Gates;

  struct Fetched {
    GateTerms terms[Gates];
    float state;  // c for an LSTM, and h for a GRU.
  };

  static __host__ __device__ StepProduct product(const Forward& pass, int64_t step) {
    return pass.product(pass.tape.h, step);
  }

  static __device__ Fetched fetch(const Forward& pass, const Spot& spot) {
    Fetched fetched{};
#pragma unroll
    for (int gate = 0; gate < Gates; ++gate) {
      fetched.terms[gate] = GateTerms::fetch(pass, spot, gate);
    }
    fetched.state = Gates == 4 ? pass.results.c[spot.in_state(pass.layer)] : pass.tape.h(spot);
    return fetched;
  }
};

struct Plain : FromHidden<1> {
  static __device__ void finish(const Forward& pass, const Spot& spot, const Fetched& fetched,
                                const Sums<1>& sums) {
    const float sum = fetched.terms[0].plus(sums.of[0]);
    const float h =
        pass.layer.cell == Cell::relu ? unary_value<Math>(Unary::relu, 0, sum) : Math::tanh(sum);
    pass.gate(spot, 0) = h;
    pass.emit(spot, h);
  }
};

struct Lstm : FromHidden<4> {
  static __device__ void finish(const Forward& pass, const Spot& spot, const Fetched& fetched,
                                const Sums<4>& sums) {
    const auto total = [&](int gate) { return fetched.terms[gate].plus(sums.of[gate]); };
    LstmGates<float> gates{total(0), total(1), total(2), total(3)};
    float c = fetched.state;
    pass.emit(spot, lstm_step<Math>(gates, c));
    if (spot.is_padding()) return;
    pass.results.c[spot.in_state(pass.layer)] = c;
    pass.tape.extra(spot) = fetched.state;
    pass.gate(spot, 0) = gates.input;
    pass.gate(spot, 1) = gates.forget;
    pass.gate(spot, 2) = gates.candidate;
    pass.gate(spot, 3) = gates.output;
  }
};

struct Gru : FromHidden<3> {
  static __device__ void finish(const Forward& pass, const Spot& spot, const Fetched& fetched,
                                const Sums<3>& sums) {
    const float reset = sigmoid<Math>(fetched.terms[0].plus(sums.of[0]));
    const float update = sigmoid<Math>(fetched.terms[1].plus(sums.of[1]));
    const GateTerms& terms = fetched.terms[2];
    const float recurrent = sums.of[2] + terms.bias_hh;
    const float candidate = Math::tanh(terms.input + terms.bias_ih + reset * recurrent);
    pass.emit(spot, gru_blend(update, candidate, fetched.state));
    pass.tape.extra(spot) = recurrent;
    pass.gate(spot, 0) = reset;
    pass.gate(spot, 1) = update;
    pass.gate(spot, 2) = candidate;
  }
};

// A GRU that resets first needs every unit's r before its candidate's product, hence two stages.
struct ResetFirstGates : FromHidden<2> {
  static __device__ void finish(const Forward& pass, const Spot& spot, const Fetched& fetched,
                                const Sums<2>& sums) {
    const float reset = sigmoid<Math>(fetched.terms[0].plus(sums.of[0]));
    pass.tape.extra(spot) = spot.is_padding() ? 0 : reset * fetched.state;
    pass.gate(spot, 0) = reset;
    pass.gate(spot, 1) = sigmoid<Math>(fetched.terms[1].plus(sums.of[1]));
  }
};

struct ResetFirstCandidate {
  static constexpr int kSums = 1;

  struct Fetched {
    GateTerms terms;
    float update;
    float h;
  };

  static __host__ __device__ StepProduct product(const Forward& pass, int64_t step) {
    return pass.product(pass.tape.extra, step, 2);
  }

  static __device__ Fetched fetch(const Forward& pass, const Spot& spot) {
    return {GateTerms::fetch(pass, spot, 2), pass.gate(spot, 1), pass.tape.h(spot)};
  }

  static __device__ void finish(const Forward& pass, const Spot& spot, const Fetched& fetched,
                                const Sums<1>& sums) {
    const float candidate = Math::tanh(fetched.terms.plus(sums.of[0]));
    pass.gate(spot, 2) = candidate;
    pass.emit(spot, gru_blend(fetched.update, candidate, fetched.h));
  }
};

void run_steps(const Sweep& sweep, const Forward& pass, StepRange steps) {
  switch (pass.layer.cell) {
    case Cell::tanh:
    case Cell::relu: return sweep.run<Plain>(pass, steps);
    case Cell::lstm: return sweep.run<Lstm>(pass, steps);
    case Cell::gru: return sweep.run<Gru>(pass, steps);
    case Cell::gru_reset_first: return sweep.run<ResetFirstGates, ResetFirstCandidate>(pass, steps);
  }
}

// `first_h` is the tape's h at step 0, or null if there are no steps.
void set_initial_state(Queue queue, const Recurrence& layer, const RecurrenceResults& results,
                       float* first_h) {
  const int64_t row_stride = in_whole_packs(layer.hidden);
  for_each(queue, layer.batch * row_stride, [=] __device__(int64_t index) {
    const Spot spot(layer, 0, index / row_stride, index % row_stride);
    if (spot.unit >= layer.hidden) return;
    const int64_t element = spot.in_state(layer);
    const float h = value_or_zero(layer.h0, element);
    results.h[element] = h;
    if (layer.cell == Cell::lstm) results.c[element] = value_or_zero(layer.c0, element);
    if (first_h != nullptr) first_h[index] = spot.is_padding() ? 0 : h;
  });
}

// The tape of inference: the states of two steps, and then the gates of one chunk.
Tape brief_tape(float* memory, const Recurrence& layer) {
  const auto states = [&](int64_t index) {
    const int64_t width = in_whole_packs(layer.hidden);
    return StepRows{memory + 2 * index * layer.batch * width, width, layer.batch * width, 0, 1};
  };
  const int64_t width = gate_count(layer.cell) * layer.hidden;
  return {{states(2).data, width, layer.batch * width}, states(0), states(1)};
}

// Calls move(visit, slice in step order, slice in x's order) for each pack of these steps' rows.
template <class Move>
void for_each_input_pack(Queue queue, const Recurrence& layer, StepRange steps, Move move) {
  const int64_t packs = runs_of(kPackSize, layer.features);
  for_each(queue, steps.count * layer.batch * packs, [=] __device__(int64_t index) {
    const int64_t row = index / packs;
    const int64_t column = index % packs * kPackSize;
    const int size = pack_size(layer.features - column);
    const Visit visit(layer, steps.first + row / layer.batch, row % layer.batch);
    move(visit, Slice{row * layer.features + column, 1, size},
         Slice{visit.outer_row(layer) * layer.features + column, 1, size});
  });
}

void recurrence(const Gpu& gpu, const Recurrence& layer, const RecurrenceResults& results) {
  const std::optional<PersistentPlan> plan =
      plan_recurrence(layer, gpu.queue.context, gpu.precision());
  if (layer.batch == 0 || layer.steps == 0)
    return set_initial_state(gpu.queue, layer, results, nullptr);

  const bool training = results.saved != nullptr;
  const bool gathers = !is_in_step_order(layer);
  const int64_t width = gate_count(layer.cell) * layer.hidden;
  const int64_t affordable = kChunkFloats / (layer.batch * (width + layer.features));
  const int64_t chunk =
      training ? layer.steps
               : std::clamp<int64_t>(affordable, 1, std::min(layer.steps, kChunkSteps));
  auto* const brief = gpu.context.scratch(
      training ? 0 : layer.batch * (4 * in_whole_packs(layer.hidden) + chunk * width));
  auto* const gathered = gpu.context.scratch(gathers ? chunk * layer.batch * layer.features : 0);
  auto* const products = gpu.context.scratch(plan ? 0 : layer.batch * width);

  Forward pass{layer, results, training ? tape_in(results.saved, layer) : brief_tape(brief, layer)};
  Tape& tape = pass.tape;
  // The persistent kernel reads the states in whole packs. They lie just before the gates.
  if (plan && layer.hidden % kPackSize != 0)
    fill(gpu, tape.h.data, tape.gates.data - tape.h.data, 0);
  set_initial_state(gpu.queue, layer, results, tape.h.data);

  for (int64_t first = 0; first < layer.steps; first += chunk) {
    const StepRange steps{first, std::min(chunk, layer.steps - first)};
    if (gathers) gather_steps(gpu.queue, layer, steps, gathered);
    const float* x = gathers ? gathered : layer.x + first * layer.batch * layer.features;
    tape.gates.first_step = first;
    kernel::gemm(gpu, {.m = steps.count * layer.batch,
                       .n = width,
                       .k = layer.features,
                       .a = {x, layer.features},
                       .b = {layer.weight_ih, layer.features, true},
                       .c = tape.gates.data,
                       .c_row_stride = width});
    run_steps({gpu, plan, products}, pass, steps);
  }
}

const auto kRecurrentForwardKernels =
    Registrar(BackendKind::cuda).add<recurrence>(kernel::recurrence);

}  // namespace

void gather_steps(Queue queue, const Recurrence& layer, StepRange steps, float* ordered_x) {
  const float* x = layer.x;
  for_each_input_pack(queue, layer, steps, [=] __device__(Visit visit, Slice ordered, Slice outer) {
    store(ordered_x, ordered, visit.is_padding() ? Pack<float>{} : load(x, outer));
  });
}

void scatter_steps(Queue queue, const Recurrence& layer, const float* ordered_dx, float* dx) {
  const StepRange steps{0, layer.steps};
  for_each_input_pack(queue, layer, steps, [=] __device__(Visit visit, Slice ordered, Slice outer) {
    store(dx, outer, visit.is_padding() ? Pack<float>{} : load(ordered_dx, ordered));
  });
}

}  // namespace hr::cuda
