// The learning rate as a function of the number of updates. A GPU works it out itself, since it
// alone knows in time how many updates were skipped.
#pragma once

#include <cmath>
#include <cstdint>

#include "base/portable.hpp"

namespace hr {

// The values are those of hr_schedule_kind.
enum class ScheduleKind : int32_t {
  constant = 1,
  cosine,
  linear,
  step,
  multi_step,
  one_cycle,
  plateau,
};

// The fields are those of hr_schedule, and the defaults PyTorch's.
struct LrSchedule {
  static constexpr int kMostMilestones = 16;

  ScheduleKind kind = ScheduleKind::constant;
  bool cycle_momentum = true;
  int64_t warmup_steps = 0;
  int64_t total_steps = 0;
  double min_lr = 0;

  double gamma = 0.1;
  int64_t step_size = 0;
  int64_t milestone_count = 0;
  int64_t milestones[kMostMilestones] = {};

  double pct_start = 0.3;
  double div_factor = 25;
  double final_div_factor = 1e4;
  double base_momentum = 0.85;
  double max_momentum = 0.95;

  // On a plateau, the host lowers the base rate.
  double factor = 0.1;
  int64_t patience = 10;
  double threshold = 1e-4;
  int64_t cooldown = 0;
};

HR_PORTABLE bool cycles_momentum(const LrSchedule& schedule) {
  return schedule.kind == ScheduleKind::one_cycle && schedule.cycle_momentum;
}

// (1 + cos(pi x)) / 2 for x from 0 to 1, by the sine's series. CUDA's own cosine needs a stack.
HR_PORTABLE double half_cosine(double x) {
  const double angle = (x < 0.5 ? x : 1 - x) * 1.5707963267948966;
  double sine = 1;
  for (int n = 18; n > 0; n -= 2) sine = 1 - sine * angle * angle / (n * (n + 1));
  sine *= angle;
  return x < 0.5 ? 1 - sine * sine : sine * sine;
}

// How far `at` has come from `begin` to `end`. It stays at 1 from there on.
HR_PORTABLE double fraction_between(double begin, double at, double end) {
  return at < end ? (at - begin) / (end - begin) : 1;
}

// Goes from `first` to `peak` and on to `last`, along two half cosines.
HR_PORTABLE double one_cycle(const LrSchedule& schedule, int64_t update, double first, double peak,
                             double last) {
  const auto at = static_cast<double>(update);
  const auto total = static_cast<double>(schedule.total_steps);
  const double turn = schedule.pct_start * total - 1;
  if (at <= turn) return peak + (first - peak) * half_cosine(fraction_between(0, at, turn));
  return last + (peak - last) * half_cosine(fraction_between(turn, at, total - 1));
}

// The rate of `update`, which counts from 0. It is an affine function of the base rate `lr`.
HR_PORTABLE double scheduled_lr(const LrSchedule& schedule, double lr, int64_t update) {
  const auto at = static_cast<double>(update);
  const auto warmup = static_cast<double>(schedule.warmup_steps);
  if (at < warmup) return lr * (at + 1) / warmup;
  switch (schedule.kind) {
    case ScheduleKind::cosine:
    case ScheduleKind::linear: {
      const double x = fraction_between(warmup, at, static_cast<double>(schedule.total_steps));
      const double left = schedule.kind == ScheduleKind::cosine ? half_cosine(x) : 1 - x;
      return schedule.min_lr + (lr - schedule.min_lr) * left;
    }
    case ScheduleKind::step: {
      const int64_t drops = (update - schedule.warmup_steps) / schedule.step_size;
      return lr * pow(schedule.gamma, static_cast<double>(drops));
    }
    case ScheduleKind::multi_step:
      for (int64_t index = 0; index < schedule.milestone_count; ++index) {
        if (update >= schedule.milestones[index]) lr *= schedule.gamma;
      }
      return lr;
    case ScheduleKind::one_cycle: {
      const double first = lr / schedule.div_factor;
      return one_cycle(schedule, update, first, lr, first / schedule.final_div_factor);
    }
    default: return lr;
  }
}

// `momentum` is the optimizer's own, which for Adam is beta1.
HR_PORTABLE double scheduled_momentum(const LrSchedule& schedule, double momentum, int64_t update) {
  if (!cycles_momentum(schedule)) return momentum;
  return one_cycle(schedule, update, schedule.max_momentum, schedule.base_momentum,
                   schedule.max_momentum);
}

}  // namespace hr
