#include "train/lr_schedule.hpp"

#include <algorithm>
#include <functional>
#include <span>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/ranges.hpp"

namespace hr {
namespace {

std::span<const int64_t> milestones_of(const LrSchedule& schedule) {
  return std::span(schedule.milestones).first(schedule.milestone_count);
}

void validate_decay(const LrSchedule& schedule) {
  require_at_least("total_steps", schedule.total_steps, 1);
  if (schedule.warmup_steps < schedule.total_steps) return;
  fail(Code::value, "warmup_steps is ", schedule.warmup_steps, ", but must be below total_steps, ",
       schedule.total_steps, ", which includes the warm-up");
}

void validate_milestones(const LrSchedule& schedule) {
  const auto milestones = milestones_of(schedule);
  if (milestones.empty()) fail(Code::value, "milestones must not be empty");
  if (milestones.front() < schedule.warmup_steps || !std::ranges::is_sorted(milestones)) {
    fail(Code::value, "milestones must be in rising order, and none below warmup_steps, ",
         schedule.warmup_steps, "; got ", join(milestones, std::identity()));
  }
}

void validate_one_cycle(const LrSchedule& schedule) {
  require_at_least("total_steps", schedule.total_steps, 2);
  if (schedule.warmup_steps != 0) {
    fail(Code::value, "one cycle has a warm-up of its own, so warmup_steps must be 0");
  }
  require_fraction("pct_start", schedule.pct_start);
  require_positive("div_factor", schedule.div_factor);
  require_positive("final_div_factor", schedule.final_div_factor);
  require_fraction("base_momentum", schedule.base_momentum);
  require_fraction("max_momentum", schedule.max_momentum);
  if (schedule.base_momentum > schedule.max_momentum) {
    fail(Code::value, "base_momentum is ", schedule.base_momentum,
         ", which is above max_momentum, ", schedule.max_momentum);
  }
}

void validate_plateau(const LrSchedule& schedule) {
  require_positive("factor", schedule.factor);
  require_fraction("factor", schedule.factor);
  require_at_least("patience", schedule.patience, 0);
  require_fraction("threshold", schedule.threshold);
  require_at_least("cooldown", schedule.cooldown, 0);
}

}  // namespace

void validate(const LrSchedule& schedule, double lr) {
  require_at_least("warmup_steps", schedule.warmup_steps, 0);
  require_size("min_lr", schedule.min_lr);
  if (schedule.min_lr > lr) {
    fail(Code::value, "min_lr is ", schedule.min_lr, ", which is above the optimizer's lr, ", lr);
  }
  switch (schedule.kind) {
    case ScheduleKind::constant: return;
    case ScheduleKind::cosine:
    case ScheduleKind::linear: return validate_decay(schedule);
    case ScheduleKind::step:
    case ScheduleKind::multi_step:
      require_positive("gamma", schedule.gamma);
      if (schedule.gamma > 1) fail(Code::value, "gamma must be at most 1, not ", schedule.gamma);
      if (schedule.kind == ScheduleKind::multi_step) return validate_milestones(schedule);
      return require_at_least("step_size", schedule.step_size, 1);
    case ScheduleKind::one_cycle: return validate_one_cycle(schedule);
    case ScheduleKind::plateau: return validate_plateau(schedule);
  }
  fail(Code::value, "there is no schedule of kind ", static_cast<int>(schedule.kind));
}

std::string to_string(const LrSchedule& schedule) {
  const std::string end = concat("warmup_steps=", schedule.warmup_steps, ")");
  switch (schedule.kind) {
    case ScheduleKind::cosine:
    case ScheduleKind::linear:
      return concat(schedule.kind == ScheduleKind::cosine ? "Cosine" : "Linear",
                    "Schedule(total_steps=", schedule.total_steps, ", min_lr=", schedule.min_lr,
                    ", ", end);
    case ScheduleKind::step:
      return concat("StepSchedule(step_size=", schedule.step_size, ", gamma=", schedule.gamma, ", ",
                    end);
    case ScheduleKind::multi_step:
      return concat("MultiStepSchedule(milestones=[",
                    join(milestones_of(schedule), std::identity()), "], gamma=", schedule.gamma,
                    ", ", end);
    case ScheduleKind::one_cycle: {
      const std::string momentum = concat(", base_momentum=", schedule.base_momentum,
                                          ", max_momentum=", schedule.max_momentum);
      return concat("OneCycleSchedule(total_steps=", schedule.total_steps,
                    ", pct_start=", schedule.pct_start, ", div_factor=", schedule.div_factor,
                    ", final_div_factor=", schedule.final_div_factor,
                    schedule.cycle_momentum ? momentum : "", ")");
    }
    case ScheduleKind::plateau:
      return concat("PlateauSchedule(factor=", schedule.factor, ", patience=", schedule.patience,
                    ", threshold=", schedule.threshold, ", cooldown=", schedule.cooldown,
                    ", min_lr=", schedule.min_lr, ", ", end);
    default: return "ConstantSchedule(" + end;
  }
}

bool follows_updates(const LrSchedule& schedule) {
  return schedule.warmup_steps > 0 ||
         (schedule.kind != ScheduleKind::constant && schedule.kind != ScheduleKind::plateau);
}

double base_lr_for(const LrSchedule& schedule, double lr, int64_t update) {
  const double least = scheduled_lr(schedule, 0, update);
  const double slope = scheduled_lr(schedule, 1, update) - least;
  if (slope == 0) {
    fail(Code::state, "lr cannot be set, since the schedule has ended at ", least,
         "; go on with a new trainer");
  }
  if (lr < least) {
    fail(Code::value, "lr cannot be set to ", lr, ", since the schedule's min_lr keeps it above ",
         least);
  }
  return (lr - least) / slope;
}

Mode mode_named(std::string_view name) {
  if (name == "min") return Mode::min;
  if (name == "max") return Mode::max;
  fail(Code::value, "mode must be 'min' or 'max', not ", quote(name));
}

bool improves(Mode mode, double value, double best, double margin) {
  if (!std::isfinite(value)) return false;
  if (std::isnan(best)) return true;
  return mode == Mode::min ? value < best - margin : value > best + margin;
}

void Plateau::watch(std::string_view name) {
  const double hash = name.empty() ? 0 : static_cast<uint32_t>(derive_key(0, name));
  if (hash != metric) *this = {.metric = hash};
}

double Plateau::report(const LrSchedule& schedule, double lr, double value, Mode mode) {
  constexpr double kLeastChange = 1e-8;  // PyTorch's eps.
  ++bad_reports;
  if (improves(mode, value, best, std::abs(best) * schedule.threshold)) {
    best = value;
    bad_reports = 0;
  }
  if (cooldown_left > 0) {
    --cooldown_left;
    bad_reports = 0;
  }
  if (bad_reports <= static_cast<double>(schedule.patience)) return lr;
  bad_reports = 0;
  cooldown_left = static_cast<double>(schedule.cooldown);
  const double lowered = std::max(lr * schedule.factor, schedule.min_lr);
  return lr - lowered > kLeastChange ? lowered : lr;
}

}  // namespace hr
