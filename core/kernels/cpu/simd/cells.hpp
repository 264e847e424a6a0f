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

// Calls body(row, units) for each vector of each row. The row is a copy, which no store can alias.
template <class Row, class Body>
HR_INLINE void for_each_unit(const CellBlock<Row>& block, Body body) {
  const int64_t units = block.units;
  for (const Row *row = block.rows, *end = row + block.row_count; row != end; ++row) {
    for_each_vector(0, units, [&, copy = *row](int64_t first, int64_t count) HR_INLINED {
      body(copy, Units{first, count});
    });
  }
}

HR_INLINE Unary activation_of(Cell cell) { return cell == Cell::relu ? Unary::relu : Unary::tanh; }

HR_INLINE Vec squash_in_place(Units units, float* sums) {
  const Vec gate = sigmoid<Math>(units.get(sums));
  units.set(sums, gate);
  return gate;
}

HR_INLINE void give(const CellRow& row, Units units, Vec h) {
  units.set(row.next_h, h);
  units.set(row.y, h);
}

// A function that takes another's result has a pass of its own. In one pass, the two would make a
// chain too long for the processor to overlap with the next.
void cell_step(const CellBlock<CellRow>& block) {
  const Cell cell = block.cell;
  const int64_t slot = block.slot;
  if (cell == Cell::lstm) {
    for_each_unit(block, [=](const CellRow& row, Units units) HR_INLINED {
      LstmGates<Vec> gates = units.get_gates(row.gates, slot);
      units.set(row.next_c, lstm_remember<Math>(gates, units.get(row.c)));
      units.set_gates(row.gates, slot, gates);
    });
    for_each_unit(block, [=](const CellRow& row, Units units) HR_INLINED {
      give(row, units, units.get_gates(row.gates, slot).output * Math::tanh(units.get(row.next_c)));
    });
  } else if (block.reset_only) {
    for_each_unit(block, [=](const CellRow& row, Units units) HR_INLINED {
      const Vec reset = squash_in_place(units, row.gates + kReset * slot);
      units.set(row.gates + kExtra * slot, reset * units.get(row.h));
    });
  } else if (gate_count(cell) == 3) {
    for_each_unit(block, [=](const CellRow& row, Units units) HR_INLINED {
      squash_in_place(units, row.gates + kUpdate * slot);
      if (cell == Cell::gru) squash_in_place(units, row.gates + kReset * slot);
    });
    for_each_unit(block, [=](const CellRow& row, Units units) HR_INLINED {
      const auto gate = [&](GruSlot index) { return units.get(row.gates + index * slot); };
      Vec sum = gate(kCandidate);
      if (cell == Cell::gru) sum += gate(kReset) * gate(kExtra);
      const Vec candidate = Math::tanh(sum);
      units.set(row.gates + kCandidate * slot, candidate);
      give(row, units, gru_blend(gate(kUpdate), candidate, units.get(row.h)));
    });
  } else {
    for_each_unit(block, [=](const CellRow& row, Units units) HR_INLINED {
      const Vec h = unary_value<Math>(activation_of(cell), 0, units.get(row.gates));
      units.set(row.gates, h);
      give(row, units, h);
    });
  }
}

HR_INLINE Vec arriving(const CellRowBack& row, Units units) {
  return row.dy != nullptr ? units.get(row.dh) + units.get(row.dy) : units.get(row.dh);
}

void cell_step_back(const CellBlock<CellRowBack>& block) {
  const Cell cell = block.cell;
  const int64_t slot = block.slot;
  const int64_t hidden = block.hidden;
  if (cell == Cell::lstm) {
    for_each_unit(block, [=](const CellRowBack& row, Units units) HR_INLINED {
      Vec dc = units.get(row.dc);
      units.set_gates(row.input_slopes, hidden,
                      lstm_step_back<Math>(units.get_gates(row.gates, slot), units.get(row.c),
                                           arriving(row, units), dc));
      units.set(row.dc, dc);
      units.set(row.dh, Vec{});
    });
  } else if (block.reset_only) {
    for_each_unit(block, [=](const CellRowBack& row, Units units) HR_INLINED {
      const Vec reset = units.get(row.gates + kReset * slot);
      const Vec through = units.get(row.dc) * reset;
      units.set(row.input_slopes + kReset * hidden, through * units.get(row.h) * (1.0F - reset));
      units.set(row.dh, units.get(row.dh) + through);
    });
  } else if (gate_count(cell) == 3) {
    for_each_unit(block, [=](const CellRowBack& row, Units units) HR_INLINED {
      const auto gate = [&](GruSlot index) { return units.get(row.gates + index * slot); };
      const GruSlopes<Vec> slopes =
          gru_blend_back(gate(kUpdate), gate(kCandidate), units.get(row.h), arriving(row, units));
      units.set(row.dh, slopes.h);
      units.set(row.input_slopes + kUpdate * hidden, slopes.update);
      units.set(row.input_slopes + kCandidate * hidden, slopes.candidate);
      if (cell != Cell::gru) return;
      const Vec through = slopes.candidate * gate(kReset);
      const Vec of_reset = through * gate(kExtra) * (1.0F - gate(kReset));
      units.set(row.input_slopes + kReset * hidden, of_reset);
      units.set(row.state_slopes + kReset * hidden, of_reset);
      units.set(row.state_slopes + kUpdate * hidden, slopes.update);
      units.set(row.state_slopes + kCandidate * hidden, through);
    });
  } else {
    for_each_unit(block, [=](const CellRowBack& row, Units units) HR_INLINED {
      units.set(row.input_slopes,
                unary_gradient_value<Math>(activation_of(cell), 0, units.get(row.gates),
                                           arriving(row, units)));
      units.set(row.dh, Vec{});
    });
  }
}

}  // namespace
}  // namespace hr::cpu
