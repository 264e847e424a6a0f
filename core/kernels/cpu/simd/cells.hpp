// The gate arithmetic of recurrent cells, on sums that the microkernel has just left in the cache.
#pragma once

#include "kernels/cpu/simd/math.hpp"
#include "kernels/cpu/simd_kernels.hpp"
#include "kernels/recurrence.hpp"

namespace hr::cpu {
namespace {

// One vector's worth of units, in rows of slots that lie `slot` apart.
struct Units {
  int64_t first;
  int64_t count;

  HR_INLINE Vec get(const float* row) const { return load(row + first, count); }
  HR_INLINE void set(float* row, Vec value) const { store(row + first, value, count); }

  HR_INLINE LstmGates<Vec> get_gates(const float* row, int64_t slot) const {
    return {get(row), get(row + slot), get(row + 2 * slot), get(row + 3 * slot)};
  }

  HR_INLINE void set_gates(float* row, int64_t slot, const LstmGates<Vec>& gates) const {
    set(row, gates.input);
    set(row + slot, gates.forget);
    set(row + 2 * slot, gates.candidate);
    set(row + 3 * slot, gates.output);
  }
};

template <class Body>
HR_INLINE void for_each_unit(int64_t count, Body body) {
  for_each_vector(0, count, [&](int64_t first, int64_t n) HR_INLINED { body(Units{first, n}); });
}

HR_INLINE Unary activation_of(Cell cell) { return cell == Cell::relu ? Unary::relu : Unary::tanh; }

void cell_step(const CellStep& given) {
  const CellStep step = given;  // A copy, which no store can alias.
  const auto gate = [&](int index) { return step.gates + index * step.slot; };
  const auto give = [&](Units units, Vec h) HR_INLINED {
    units.set(step.next_h, h);
    units.set(step.y, h);
  };
  const auto squash = [&](Units units, GruSlot index) HR_INLINED {
    const Vec value = sigmoid<Math>(units.get(gate(index)));
    units.set(gate(index), value);
    return value;
  };
  if (step.cell == Cell::lstm) {
    for_each_unit(step.units, [&](Units units) HR_INLINED {
      LstmGates<Vec> gates = units.get_gates(step.gates, step.slot);
      Vec c = units.get(step.c);
      give(units, lstm_step<Math>(gates, c));
      units.set(step.next_c, c);
      if (step.keep) units.set_gates(step.gates, step.slot, gates);
    });
  } else if (step.reset_only) {
    for_each_unit(step.units, [&](Units units) HR_INLINED {
      units.set(gate(kExtra), squash(units, kReset) * units.get(step.h));
    });
  } else if (gate_count(step.cell) == 3) {
    for_each_unit(step.units, [&](Units units) HR_INLINED {
      Vec sum = units.get(gate(kCandidate));
      if (step.cell == Cell::gru) sum += squash(units, kReset) * units.get(gate(kExtra));
      const Vec candidate = Math::tanh(sum);
      units.set(gate(kCandidate), candidate);
      give(units, gru_blend(squash(units, kUpdate), candidate, units.get(step.h)));
    });
  } else {
    for_each_unit(step.units, [&](Units units) HR_INLINED {
      const Vec h = unary_value<Math>(activation_of(step.cell), 0, units.get(step.gates));
      units.set(step.gates, h);
      give(units, h);
    });
  }
}

void cell_step_back(const CellStepBack& given) {
  const CellStepBack step = given;
  const auto gate = [&](int index) { return step.gates + index * step.slot; };
  const auto of_input = [&](int index) { return step.input_slopes + index * step.hidden; };
  const auto of_state = [&](int index) { return step.state_slopes + index * step.hidden; };
  const auto arriving = [&](Units units) HR_INLINED {
    return step.dy != nullptr ? units.get(step.dh) + units.get(step.dy) : units.get(step.dh);
  };
  if (step.cell == Cell::lstm) {
    for_each_unit(step.units, [&](Units units) HR_INLINED {
      Vec dc = units.get(step.dc);
      units.set_gates(step.input_slopes, step.hidden,
                      lstm_step_back<Math>(units.get_gates(step.gates, step.slot),
                                           units.get(step.c), arriving(units), dc));
      units.set(step.dc, dc);
      units.set(step.dh, Vec{});
    });
  } else if (step.reset_only) {
    for_each_unit(step.units, [&](Units units) HR_INLINED {
      const Vec reset = units.get(gate(kReset));
      const Vec through = units.get(step.dc) * reset;
      units.set(of_input(kReset), through * units.get(step.h) * (1.0F - reset));
      units.set(step.dh, units.get(step.dh) + through);
    });
  } else if (gate_count(step.cell) == 3) {
    for_each_unit(step.units, [&](Units units) HR_INLINED {
      const GruSlopes<Vec> slopes =
          gru_blend_back(units.get(gate(kUpdate)), units.get(gate(kCandidate)), units.get(step.h),
                         arriving(units));
      units.set(step.dh, slopes.h);
      units.set(of_input(kUpdate), slopes.update);
      units.set(of_input(kCandidate), slopes.candidate);
      if (step.cell != Cell::gru) return;
      const Vec reset = units.get(gate(kReset));
      const Vec through = slopes.candidate * reset;
      const Vec of_reset = through * units.get(gate(kExtra)) * (1.0F - reset);
      units.set(of_input(kReset), of_reset);
      units.set(of_state(kReset), of_reset);
      units.set(of_state(kUpdate), slopes.update);
      units.set(of_state(kCandidate), through);
    });
  } else {
    for_each_unit(step.units, [&](Units units) HR_INLINED {
      units.set(step.input_slopes,
                unary_gradient_value<Math>(activation_of(step.cell), 0, units.get(step.gates),
                                           arriving(units)));
      units.set(step.dh, Vec{});
    });
  }
}

}  // namespace
}  // namespace hr::cpu
