// The backward pass of a recurrent layer. The steps find the gradients of the gates' sums, and one
// product over all steps then gives each of the others.
#include <utility>
#include <vector>

#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/recurrent/sweep.cuh"
#include "kernels/expression.hpp"
#include "kernels/reductions.hpp"

namespace hr::cuda {
namespace {

struct Backward {
  static constexpr bool kBackward = true;

  Recurrence layer;
  Tape tape;
  const float* dy;
  // (batch, hidden): what has reached the states so far, other than through the next step's W_hh h.
  float* dh;
  float* dc;
  StepRows da;          // The gradients of a, in the terms of recurrence.hpp.
  StepRows ds;          // Those of s, which differ from them only for Cell::gru.
  StepRows dcandidate;  // For Cell::gru_reset_first, the last gate of `da` again, in aligned rows.

  // How many of the gates take h itself.
  __host__ __device__ int gates_from_h() const {
    return layer.cell == Cell::gru_reset_first ? 2 : gate_count(layer.cell);
  }

  __device__ float gate(const Spot& spot, int index) const {
    return tape.gates(spot, index * layer.hidden);
  }

  __device__ void put(const StepRows& plane, const Spot& spot, int gate, float gradient) const {
    plane(spot, gate * layer.hidden) = spot.is_padding() ? 0 : gradient;
  }

  // SequenceMask leaves a state's gradient as it is, for the sequence's last step to find.
  __device__ void carry(float* state, const Spot& spot, float gradient) const {
    if (!spot.is_padding()) state[spot.in_state(layer)] = gradient;
  }
};

// A stage whose product brings the next step's gradients back to this step's h.
struct ToHidden {
  static constexpr int kSums = 1;

  struct Incoming {
    float carried;
    float dy;

    __device__ float plus(const Spot& spot, const Sums<1>& sums) const {
      return carried + dy + (spot.has_next() ? sums.of[0] : 0);
    }
  };

  static __host__ __device__ StepProduct product(const Backward& pass, int64_t step) {
    return {step + 1 == pass.layer.steps ? nullptr : pass.ds.at(step + 1), pass.ds.row_stride,
            pass.gates_from_h() * pass.layer.hidden, pass.layer.weight_hh};
  }

  static __device__ Incoming incoming(const Backward& pass, const Spot& spot) {
    return {pass.dh[spot.in_state(pass.layer)],
            spot.is_padding() ? 0 : value_or_zero(pass.dy, spot.in_y(pass.layer))};
  }
};

struct Plain : ToHidden {
  struct Fetched {
    Incoming dh;
    float h;
  };

  static __device__ Fetched fetch(const Backward& pass, const Spot& spot) {
    return {incoming(pass, spot), pass.gate(spot, 0)};
  }

  static __device__ void finish(const Backward& pass, const Spot& spot, const Fetched& fetched,
                                const Sums<1>& sums) {
    const Unary kind = pass.layer.cell == Cell::relu ? Unary::relu : Unary::tanh;
    const float dh = fetched.dh.plus(spot, sums);
    pass.put(pass.da, spot, 0, unary_gradient_value<Math>(kind, 0, fetched.h, dh));
    pass.carry(pass.dh, spot, 0);
  }
};

struct Lstm : ToHidden {
  struct Fetched {
    Incoming dh;
    float dc;
    LstmGates<float> gates;
    float c_before;
  };

  static __device__ Fetched fetch(const Backward& pass, const Spot& spot) {
    return {incoming(pass, spot),
            pass.dc[spot.in_state(pass.layer)],
            {pass.gate(spot, 0), pass.gate(spot, 1), pass.gate(spot, 2), pass.gate(spot, 3)},
            pass.tape.extra(spot)};
  }

  static __device__ void finish(const Backward& pass, const Spot& spot, const Fetched& fetched,
                                const Sums<1>& sums) {
    float dc = fetched.dc;
    const LstmGates<float> slopes =
        lstm_step_back<Math>(fetched.gates, fetched.c_before, fetched.dh.plus(spot, sums), dc);
    pass.put(pass.da, spot, 0, slopes.input);
    pass.put(pass.da, spot, 1, slopes.forget);
    pass.put(pass.da, spot, 2, slopes.candidate);
    pass.put(pass.da, spot, 3, slopes.output);
    pass.carry(pass.dh, spot, 0);
    pass.carry(pass.dc, spot, dc);
  }
};

// Either GRU's blend of the candidate with h.
struct Blend : ToHidden {
  struct Fetched {
    Incoming dh;
    float reset;
    float update;
    float candidate;
    float h;
    float extra;
  };

  static __device__ Fetched fetch(const Backward& pass, const Spot& spot) {
    return {incoming(pass, spot), pass.gate(spot, 0), pass.gate(spot, 1),
            pass.gate(spot, 2),   pass.tape.h(spot),  pass.tape.extra(spot)};
  }

  static __device__ GruSlopes<float> undo(const Backward& pass, const Spot& spot,
                                          const Fetched& fetched, const Sums<1>& sums) {
    const GruSlopes<float> slopes =
        gru_blend_back(fetched.update, fetched.candidate, fetched.h, fetched.dh.plus(spot, sums));
    pass.put(pass.da, spot, 1, slopes.update);
    pass.put(pass.da, spot, 2, slopes.candidate);
    pass.carry(pass.dh, spot, slopes.h);
    return slopes;
  }
};

struct Gru : Blend {
  static __device__ void finish(const Backward& pass, const Spot& spot, const Fetched& fetched,
                                const Sums<1>& sums) {
    const GruSlopes<float> slopes = undo(pass, spot, fetched, sums);
    const float dreset = unary_gradient_value<Math>(Unary::sigmoid, 0, fetched.reset,
                                                    slopes.candidate * fetched.extra);
    pass.put(pass.da, spot, 0, dreset);
    pass.put(pass.ds, spot, 0, dreset);
    pass.put(pass.ds, spot, 1, slopes.update);
    pass.put(pass.ds, spot, 2, slopes.candidate * fetched.reset);
  }
};

struct ResetFirstCandidate : Blend {
  static __device__ void finish(const Backward& pass, const Spot& spot, const Fetched& fetched,
                                const Sums<1>& sums) {
    pass.put(pass.dcandidate, spot, 0, undo(pass, spot, fetched, sums).candidate);
  }
};

// Its product is the gradient of r h.
struct ResetFirstReset {
  static constexpr int kSums = 1;

  struct Fetched {
    float dh;
    float reset;
    float h;
  };

  static __host__ __device__ StepProduct product(const Backward& pass, int64_t step) {
    const int64_t hidden = pass.layer.hidden;
    return {pass.dcandidate.at(step), pass.dcandidate.row_stride, hidden,
            pass.layer.weight_hh + 2 * hidden * hidden};
  }

  static __device__ Fetched fetch(const Backward& pass, const Spot& spot) {
    return {pass.dh[spot.in_state(pass.layer)], pass.gate(spot, 0), pass.tape.h(spot)};
  }

  static __device__ void finish(const Backward& pass, const Spot& spot, const Fetched& fetched,
                                const Sums<1>& sums) {
    pass.put(pass.da, spot, 0,
             unary_gradient_value<Math>(Unary::sigmoid, 0, fetched.reset, sums.of[0] * fetched.h));
    pass.carry(pass.dh, spot, fetched.dh + sums.of[0] * fetched.reset);
  }
};

void run_steps(const Sweep& sweep, const Backward& pass) {
  const StepRange steps{0, pass.layer.steps};
  switch (pass.layer.cell) {
    case Cell::tanh:
    case Cell::relu: return sweep.run<Plain>(pass, steps);
    case Cell::lstm: return sweep.run<Lstm>(pass, steps);
    case Cell::gru: return sweep.run<Gru>(pass, steps);
    case Cell::gru_reset_first: return sweep.run<ResetFirstCandidate, ResetFirstReset>(pass, steps);
  }
}

void copy_or_zero(Queue queue, const float* from, float* to, int64_t count) {
  if (to == nullptr) return;
  for_each(queue, count, [=] __device__(int64_t i) { to[i] = value_or_zero(from, i); });
}

// dweight (outputs, inputs) = the sum over all steps of `slopes` times `operand`.
void weight_gradient(const Gpu& gpu, const Recurrence& layer, const StepRows& slopes,
                     int64_t outputs, MatrixOperand operand, int64_t inputs, float* dweight) {
  kernel::gemm(gpu, {.m = outputs,
                     .n = inputs,
                     .k = layer.steps * layer.batch,
                     .a = {slopes.data, slopes.row_stride, true},
                     .b = operand,
                     .c = dweight,
                     .c_row_stride = inputs});
}

void recurrent_gradients(const Gpu& gpu, const Backward& pass, const RecurrenceGradients& wanted) {
  const Recurrence& layer = pass.layer;
  const Tape& tape = pass.tape;
  const int64_t hidden = layer.hidden;
  const int64_t from_h = pass.gates_from_h() * hidden;
  if (wanted.dh0 != nullptr) {
    kernel::gemm(gpu, {.m = layer.batch,
                       .n = hidden,
                       .k = from_h,
                       .a = {pass.ds.data, pass.ds.row_stride},
                       .b = {layer.weight_hh, hidden},
                       .c = wanted.dh0,
                       .c_row_stride = hidden,
                       .accumulate = true});
  }
  if (wanted.dweight_hh == nullptr) return;
  weight_gradient(gpu, layer, pass.ds, from_h, {tape.h.data, tape.h.row_stride}, hidden,
                  wanted.dweight_hh);
  if (layer.cell != Cell::gru_reset_first) return;
  weight_gradient(gpu, layer, pass.dcandidate, hidden, {tape.extra.data, tape.extra.row_stride},
                  hidden, wanted.dweight_hh + from_h * hidden);
}

// `ordered` has room for x, unless x is in step order already.
void input_gradients(const Gpu& gpu, const Backward& pass, const RecurrenceGradients& wanted,
                     float* ordered) {
  const Recurrence& layer = pass.layer;
  const bool reorders = !is_in_step_order(layer);
  const int64_t width = gate_count(layer.cell) * layer.hidden;
  if (wanted.dweight_ih != nullptr) {
    if (reorders) gather_steps(gpu.queue, layer, {0, layer.steps}, ordered);
    weight_gradient(gpu, layer, pass.da, width, {reorders ? ordered : layer.x, layer.features},
                    layer.features, wanted.dweight_ih);
  }
  if (wanted.dx == nullptr) return;
  kernel::gemm(gpu, {.m = layer.steps * layer.batch,
                     .n = layer.features,
                     .k = width,
                     .a = {pass.da.data, pass.da.row_stride},
                     .b = {layer.weight_ih, layer.features},
                     .c = reorders ? ordered : wanted.dx,
                     .c_row_stride = layer.features});
  if (reorders) scatter_steps(gpu.queue, layer, ordered, wanted.dx);
}

// `totals` has room for a row of `da`.
void bias_gradients(const Gpu& gpu, const Backward& pass, const RecurrenceGradients& wanted,
                    float* totals) {
  const Recurrence& layer = pass.layer;
  const float* summed = nullptr;
  const auto sum_rows = [&](const StepRows& slopes, float* dbias) {
    if (dbias == nullptr) return;
    if (std::exchange(summed, slopes.data) != slopes.data) {
      const Axis rows{1, layer.steps * layer.batch, slopes.row_stride};
      kernel::reduce(gpu, Reduction::sum, rows, slopes.data, totals, 1);
    }
    copy_or_zero(gpu.queue, totals, dbias, gate_count(layer.cell) * layer.hidden);
  };
  sum_rows(pass.da, wanted.dbias_ih);
  sum_rows(pass.ds, wanted.dbias_hh);
}

void recurrence_gradient(const Gpu& gpu, const Recurrence& layer,
                         const RecurrenceGradients& gradients) {
  const std::optional<PersistentPlan> plan =
      plan_recurrence(layer, gpu.queue.context, gpu.precision());
  const int64_t rows = layer.steps * layer.batch;
  const int64_t width = gate_count(layer.cell) * layer.hidden;
  const int64_t state = layer.batch * layer.hidden;

  const auto take = [&](int64_t count) { return gpu.context.scratch(count); };
  const auto take_plane = [&](int64_t columns) {
    const int64_t row_stride = in_whole_packs(columns);
    const StepRows plane{take(rows * row_stride), row_stride, layer.batch * row_stride};
    if (row_stride != columns) fill(gpu, plane.data, rows * row_stride, 0);
    return plane;
  };

  Backward pass{.layer = layer, .dy = gradients.dy};
  pass.dh = gradients.dh0 != nullptr ? gradients.dh0 : take(state);
  if (layer.cell == Cell::lstm) pass.dc = gradients.dc0 != nullptr ? gradients.dc0 : take(state);
  copy_or_zero(gpu.queue, gradients.dh, pass.dh, state);
  copy_or_zero(gpu.queue, gradients.dc, pass.dc, state);
  if (rows == 0) {
    copy_or_zero(gpu.queue, nullptr, gradients.dweight_ih, width * layer.features);
    copy_or_zero(gpu.queue, nullptr, gradients.dweight_hh, width * layer.hidden);
    copy_or_zero(gpu.queue, nullptr, gradients.dbias_ih, width);
    copy_or_zero(gpu.queue, nullptr, gradients.dbias_hh, width);
    return;
  }

  pass.tape = tape_in(gradients.saved, layer);
  pass.da = take_plane(width);
  pass.ds = layer.cell == Cell::gru ? take_plane(width) : pass.da;
  if (layer.cell == Cell::gru_reset_first) pass.dcandidate = take_plane(layer.hidden);
  run_steps({gpu, plan, plan ? nullptr : take(state)}, pass);

  recurrent_gradients(gpu, pass, gradients);
  input_gradients(gpu, pass, gradients,
                  is_in_step_order(layer) ? nullptr : take(rows * layer.features));
  bias_gradients(gpu, pass, gradients, take(pass.da.row_stride));
}

const auto kRecurrentBackwardKernels =
    Registrar(BackendKind::cuda).add<recurrence_gradient>(kernel::recurrence_gradient);

}  // namespace
}  // namespace hr::cuda
