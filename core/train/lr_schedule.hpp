// The host's side of a schedule. kernels/lr_schedule.hpp has the formulas.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

#include "kernels/lr_schedule.hpp"

namespace hr {

// Refuses a schedule that makes no sense, by itself or with the base rate `lr`.
void validate(const LrSchedule& schedule, double lr);

// The kind, and the settings that it uses: "CosineSchedule(total_steps=1000, ...)".
std::string to_string(const LrSchedule& schedule);

// Whether the rate or the momentum depends on the number of updates.
bool follows_updates(const LrSchedule& schedule);

// The base rate under which `update` takes the rate `lr`.
double base_lr_for(const LrSchedule& schedule, double lr, int64_t update);

// Which way a metric improves.
enum class Mode : uint8_t { min, max };

Mode mode_named(std::string_view name);

// Whether `value` beats `best` by more than `margin`. Any number beats a NaN.
bool improves(Mode mode, double value, double best, double margin);

// PyTorch's ReduceLROnPlateau. A checkpoint holds these four numbers.
struct Plateau {
  double best = NAN;
  double bad_reports = 0;
  double cooldown_left = 0;
  double metric = 0;  // A hash of its name.

  // Starts afresh if this is another metric than before, since their values cannot be compared.
  void watch(std::string_view name);

  // Returns the base rate to go on with.
  double report(const LrSchedule& schedule, double lr, double value, Mode mode);
};

}  // namespace hr
