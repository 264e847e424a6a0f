// A recurrent layer as anyone would write it from the ordinary ops. It is the reference for the
// accuracy of the fused kernels, and for their speed, and it runs the layers that they lack.
#include "graph/ops/families.hpp"
#include "graph/ops/recurrence.hpp"

namespace hr::ops {
namespace {

struct State {
  Term h;
  Term c;
};

Term linear(Term x, Term weight, Term bias) { return emit("linear", {x, weight, bias}); }

Terms split(Term x, int axis, int64_t parts) {
  return x ? emit_all("split", {x}, {{"axis", axis}, {"parts", parts}}) : Terms(parts);
}

class UnfusedCell {
 public:
  explicit UnfusedCell(const Sweep& sweep)
      : sweep_(sweep), peepholes_(split(sweep.peephole, 0, 3)) {
    if (sweep.cell != Cell::gru_reset_first) return;
    gate_weights_ = split(sweep.weight_hh, 0, 3);
    gate_biases_ = split(sweep.bias_hh, 0, 3);
  }

  State operator()(Term x, State state) const {
    const Term from_x = linear(x, sweep_.weight_ih, sweep_.bias_ih);
    if (sweep_.cell == Cell::gru || sweep_.cell == Cell::gru_reset_first)
      return {gru(split(from_x, 1, 3), state.h)};
    const Term sums = from_x + from_h(state.h);
    if (sweep_.cell != Cell::lstm) return {sweep_.functions[0](clipped(sums))};
    return lstm(split(sums, 1, 4), state.c);
  }

 private:
  Term clipped(Term sum) const {
    if (!sweep_.clip) return sum;
    return emit("clip", {sum, sum.scalar(-*sweep_.clip), sum.scalar(*sweep_.clip)});
  }

  Term gate(Term sum) const { return sweep_.functions[0](clipped(sum)); }
  Term squash(Term sum) const { return sweep_.functions[1](clipped(sum)); }

  State lstm(const Terms& sums, Term old) const {
    const auto peeping = [&](Term sum, int part, Term c) {
      return gate(sweep_.peephole ? sum + peepholes_[part] * c : sum);
    };
    const Term input = peeping(sums[0], 0, old);
    const Term forget = sweep_.input_forget ? old.scalar(1) - input : peeping(sums[1], 1, old);
    const Term c = forget * old + input * squash(sums[2]);
    return {peeping(sums[3], 2, c) * sweep_.functions[2](c), c};
  }

  Term from_h(Term h) const { return linear(h, sweep_.weight_hh, sweep_.bias_hh); }
  Term from_h(Term h, int part) const { return linear(h, gate_weights_[part], gate_biases_[part]); }

  Term gru(const Terms& from_x, Term h) const {
    const bool reset_first = sweep_.cell == Cell::gru_reset_first;
    const Terms sums = reset_first ? Terms{from_h(h, 0), from_h(h, 1)} : split(from_h(h), 1, 3);
    const Term reset = gate(from_x[0] + sums[0]);
    const Term update = gate(from_x[1] + sums[1]);
    const Term candidate =
        squash(from_x[2] + (reset_first ? from_h(reset * h, 2) : reset * sums[2]));
    return candidate + update * (h - candidate);
  }

  const Sweep& sweep_;
  Terms peepholes_;
  Terms gate_weights_;
  Terms gate_biases_;
};

Term swap_batch_and_time(Term x) { return emit("transpose", {x}, {{"axes", Integers{1, 0, 2}}}); }

}  // namespace

SweepResults unfused_sweep(const Sweep& sweep) {
  Term x = sweep.batch_first ? sweep.x : swap_batch_and_time(sweep.x);
  const Shape shape = x.shape();
  const int64_t steps = shape[1];
  const auto zeros = [&](const Shape& extents) {
    return Term(x.builder(), x.builder().add_constant(Tensor::zeros(DType::float32, extents)));
  };
  const auto by_step = [&](Term sequences) {
    Terms each = split(sequences, 1, steps);
    for (Term& step : each) step = squeeze(step, 1);
    return each;
  };

  // 1 on the steps that a sequence has, and 0 on its padding.
  const Term one = x.scalar(1);
  Terms masks;
  if (sweep.lengths) {
    x = emit("zero_padding", {x, sweep.lengths});
    masks = by_step(emit("zero_padding", {zeros({shape[0], steps, 1}) + one, sweep.lengths}));
  }

  const Term blank = zeros({shape[0], sweep.weight_hh.shape()[1]});
  State state{sweep.h0 ? sweep.h0 : blank, sweep.c0 ? sweep.c0 : blank};
  const UnfusedCell cell(sweep);
  const Terms inputs = by_step(x);
  Terms outputs(steps);
  for (int64_t step = 0; step < steps; ++step) {
    const int64_t time = sweep.reverse ? steps - 1 - step : step;
    const auto masked = [&](Term next) { return sweep.lengths ? next * masks[time] : next; };
    const auto carried = [&](Term next, Term old) {
      return sweep.lengths && next ? masked(next) + old * (one - masks[time]) : next;
    };
    const State next = cell(inputs[time], state);
    outputs[time] = unsqueeze(masked(next.h), 1);
    state = {carried(next.h, state.h), carried(next.c, state.c)};
  }
  const Term y = emit("concat", outputs, {{"axis", 1}});
  return {sweep.batch_first ? y : swap_batch_and_time(y), state.h, state.c};
}

}  // namespace hr::ops
