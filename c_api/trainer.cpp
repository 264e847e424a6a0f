#include "train/trainer.hpp"

#include <cstring>

#include "arguments.hpp"
#include "carry.hpp"
#include "guard.hpp"
#include "handles.hpp"

using namespace hr;
using namespace hr::c_api;

namespace {

static_assert(static_cast<hr_optimizer_kind>(OptimizerKind::adagrad) == HR_ADAGRAD);
static_assert(static_cast<hr_schedule_kind>(ScheduleKind::plateau) == HR_SCHEDULE_PLATEAU);

OptimizerSettings read_optimizer(const hr_optimizer* optimizer) {
  const hr_optimizer given = read_struct(optimizer, "optimizer");
  return {.kind = static_cast<OptimizerKind>(given.kind),
          .nesterov = given.nesterov != 0,
          .centered = given.centered != 0,
          .lr = given.lr,
          .weight_decay = given.weight_decay,
          .momentum = given.momentum,
          .beta1 = given.beta1,
          .beta2 = given.beta2,
          .eps = given.eps,
          .alpha = given.alpha,
          .lr_decay = given.lr_decay,
          .initial_accumulator_value = given.initial_accumulator_value};
}

LrSchedule read_schedule(const hr_schedule* schedule) {
  const hr_schedule given = read_struct(schedule, "schedule");
  const auto milestones = items(given.milestones, given.milestone_count, "milestones");
  if (given.milestone_count > LrSchedule::kMostMilestones) {
    fail(Code::value, "the schedule has ", given.milestone_count, " milestones; the most is ",
         LrSchedule::kMostMilestones);
  }
  LrSchedule read{.kind = static_cast<ScheduleKind>(given.kind),
                  .cycle_momentum = given.cycle_momentum != 0,
                  .warmup_steps = given.warmup_steps,
                  .total_steps = given.total_steps,
                  .min_lr = given.min_lr,
                  .gamma = given.gamma,
                  .step_size = given.step_size,
                  .milestone_count = given.milestone_count,
                  .pct_start = given.pct_start,
                  .div_factor = given.div_factor,
                  .final_div_factor = given.final_div_factor,
                  .base_momentum = given.base_momentum,
                  .max_momentum = given.max_momentum,
                  .factor = given.factor,
                  .patience = given.patience,
                  .threshold = given.threshold,
                  .cooldown = given.cooldown};
  std::ranges::copy(milestones, read.milestones);
  return read;
}

ParamGroup read_param_group(const hr_param_group& given) {
  ParamGroup read{.patterns = read_names(given.patterns, given.pattern_count, "patterns")};
  if (given.weight_decay != nullptr) read.weight_decay = *given.weight_decay;
  if (given.lr_scale != nullptr) read.lr_scale = *given.lr_scale;
  return read;
}

TrainerOptions read_trainer_options(const hr_trainer_options& given) {
  TrainerOptions read;
  if (given.loss != nullptr) read.loss = given.loss;
  read.parameters = read_optional_names(given.parameters, given.parameter_count, "parameters");
  if (given.clip_grad_norm != nullptr) read.clip_grad_norm = *given.clip_grad_norm;
  read.carry = read_carry(given.carry, given.carry_count);
  if (given.group != nullptr) read.group = unwrap(given.group);
  for (const auto& group :
       read_structs(given.param_groups, given.param_group_count, "param_groups")) {
    read.param_groups.push_back(read_param_group(group));
  }
  if (given.accumulate != 0) read.accumulate = given.accumulate;
  if (given.ema_decay != nullptr) read.ema_decay = *given.ema_decay;
  return read;
}

}  // namespace

void hr_optimizer_init(hr_optimizer* optimizer, uint64_t struct_size, hr_optimizer_kind kind) {
  const OptimizerSettings defaults = default_settings(static_cast<OptimizerKind>(kind));
  hr_optimizer native;
  std::memset(&native, 0,
              sizeof native);  // Its padding too, so that equal settings are equal bytes.
  native.kind = kind;
  native.lr = defaults.lr;
  native.weight_decay = defaults.weight_decay;
  native.beta1 = defaults.beta1;
  native.beta2 = defaults.beta2;
  native.eps = defaults.eps;
  native.alpha = defaults.alpha;
  init_struct(optimizer, struct_size, native);
}

void hr_schedule_init(hr_schedule* schedule, uint64_t struct_size, hr_schedule_kind kind) {
  const LrSchedule defaults;
  init_struct(schedule, struct_size,
              {.kind = kind,
               .cycle_momentum = defaults.cycle_momentum ? 1 : 0,
               .gamma = defaults.gamma,
               .pct_start = defaults.pct_start,
               .div_factor = defaults.div_factor,
               .final_div_factor = defaults.final_div_factor,
               .base_momentum = defaults.base_momentum,
               .max_momentum = defaults.max_momentum,
               .factor = defaults.factor,
               .patience = defaults.patience,
               .threshold = defaults.threshold});
}

hr_status hr_trainer_create(hr_model* model, const hr_optimizer* optimizer,
                            const hr_trainer_options* options, hr_trainer** out) {
  return guard([&] {
    create(out, [&] {
      const hr_trainer_options given = read_options(options, {});
      OptimizerSettings settings = read_optimizer(optimizer);
      if (given.schedule != nullptr) settings.schedule = read_schedule(given.schedule);
      return std::make_shared<Trainer>(unwrap(model), settings, read_trainer_options(given));
    });
  });
}

void hr_trainer_release(hr_trainer* trainer) { delete trainer; }

hr_status hr_trainer_get_lr(const hr_trainer* trainer, double* out) {
  return guard([&] { required(out, "out") = unwrap(trainer)->lr(); });
}

hr_status hr_trainer_set_lr(hr_trainer* trainer, double lr) {
  return guard([&] { unwrap(trainer)->set_lr(lr); });
}

hr_status hr_trainer_report_metric(hr_trainer* trainer, double value, const char* mode) {
  return guard([&] { unwrap(trainer)->report_metric(value, mode_named(text(mode, "mode"))); });
}

hr_status hr_trainer_ema_model(const hr_trainer* trainer, hr_model** out) {
  return guard([&] { create(out, [&] { return unwrap(trainer)->ema_model(); }); });
}

hr_status hr_trainer_get_history(const hr_trainer* trainer, hr_tensor_map** out) {
  return guard([&] { create(out, [&] { return unwrap(trainer)->history(); }); });
}

hr_status hr_trainer_get_best_epoch(const hr_trainer* trainer, int64_t* out) {
  return guard([&] { required(out, "out") = unwrap(trainer)->best_epoch(); });
}

hr_status hr_trainer_set_metadata(hr_trainer* trainer, const char* const* keys,
                                  const char* const* values, int64_t count) {
  return guard([&] {
    const Names texts = read_names(values, count, "values");
    Metadata metadata;
    for (size_t index = 0; const std::string& key : read_names(keys, count, "keys")) {
      metadata[key] = texts[index++];
    }
    unwrap(trainer)->set_metadata(std::move(metadata));
  });
}

hr_status hr_trainer_get_metadata(const hr_trainer* trainer, hr_names** keys, hr_names** values) {
  return guard([&] {
    required(keys, "keys");
    required(values, "values");
    auto key_list = std::make_unique<hr_names>();
    auto value_list = std::make_unique<hr_names>();
    for (const auto& [key, value] : unwrap(trainer)->metadata()) {
      key_list->content.push_back(key);
      value_list->content.push_back(value);
    }
    *keys = key_list.release();
    *values = value_list.release();
  });
}

hr_status hr_trainer_get_steps(const hr_trainer* trainer, int64_t* out) {
  return guard([&] { required(out, "out") = unwrap(trainer)->steps(); });
}

hr_status hr_trainer_set_on_non_finite(hr_trainer* trainer, const char* policy) {
  return guard(
      [&] { unwrap(trainer)->set_on_non_finite(on_non_finite_named(text(policy, "policy"))); });
}

hr_status hr_trainer_get_on_non_finite(const hr_trainer* trainer, const char** out) {
  return guard([&] { required(out, "out") = name_of(unwrap(trainer)->on_non_finite()); });
}

hr_status hr_trainer_get_skipped_steps(const hr_trainer* trainer, int64_t* out) {
  return guard([&] { required(out, "out") = unwrap(trainer)->skipped_steps(); });
}

hr_status hr_trainer_save(const hr_trainer* trainer, const char* path, const hr_feeder* feeder) {
  return guard([&] {
    unwrap(trainer)->save(text(path, "path"), feeder != nullptr ? unwrap(feeder).get() : nullptr);
  });
}

hr_status hr_trainer_load(hr_trainer* trainer, const char* path, hr_feeder* feeder) {
  return guard([&] {
    unwrap(trainer)->load(text(path, "path"), feeder != nullptr ? unwrap(feeder).get() : nullptr);
  });
}

hr_status hr_trainer_reset_carry(hr_trainer* trainer) {
  return guard([&] { unwrap(trainer)->reset_carry(); });
}

hr_status hr_trainer_step(hr_trainer* trainer, const hr_tensor_map* batch,
                          const char* const* outputs, int64_t output_count, hr_tensor_map** out) {
  return guard([&] {
    const Names names = read_names(outputs, output_count, "outputs");
    const auto step = [&] { return unwrap(trainer)->step(unwrap(batch), names); };
    if (out == nullptr && names.empty()) {
      step();
    } else {
      create(out, step);
    }
  });
}

hr_status hr_trainer_apply_gradients(hr_trainer* trainer, const hr_tensor_map* gradients) {
  return guard([&] { unwrap(trainer)->apply_gradients(unwrap(gradients)); });
}
