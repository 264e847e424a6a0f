// What gradient accumulation needs beside the optimizer's kernel, which adds up the gradients too.
// A device alone knows in time which steps were skipped, so it also decides when an update is due.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/registry.hpp"
#include "kernels/types.hpp"

namespace hr {

// The sum of one parameter's gradients. For a table whose gradients are sparse, `used_rows` has i
// at i if that row of `width` floats has been added to, and otherwise -1.
struct GradientSum {
  float* values = nullptr;
  int64_t count = 0;
  int64_t* used_rows = nullptr;
  int64_t width = 0;
};

namespace kernel {

// A fault in `gate` holds an update back. This leaves one there, unless `fault` (may be null) has
// none and *steps is a multiple of `every`.
inline constinit Kernel<void(const int64_t* steps, int64_t every, const Fault* fault, Fault* gate)>
    gate_update{"gate_update"};

// Unless `fault` (may be null) holds one, marks those of `rows` that are not negative. Null `rows`
// stands for the first `count`.
inline constinit Kernel<void(const int64_t* rows, int64_t count, int64_t* used_rows,
                             const Fault* fault)>
    mark_rows{"mark_rows"};

// Unless `gate` holds a fault, sets the sums to zero and their rows to unused.
inline constinit Kernel<void(std::span<const GradientSum> sums, const Fault* gate)> clear_sums{
    "clear_sums"};

}  // namespace kernel

}  // namespace hr
