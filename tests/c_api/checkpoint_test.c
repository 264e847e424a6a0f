/* Checkpoints, logs and groups. tests/distributed has a C program as a rank of an MPI job. */

#include <stddef.h>
#include <stdio.h>

#include "support.h"

static const char* checkpoint(void) { return on_cpu() ? "checkpoint-cpu" : "checkpoint-cuda"; }

static void a_loaded_checkpoint_trains_as_its_trainer_did(void) {
  float first[PARAMETERS];
  float second[PARAMETERS];
  int64_t steps = 0;
  Problem* p = open_problem();
  hr_trainer* trainer = create_sgd(p->model, 0.1, 0.9);
  OK(hr_trainer_step(trainer, p->batch, NULL, 0, NULL));
  OK(hr_trainer_save(trainer, checkpoint(), p->feeder));
  OK(hr_trainer_fit(trainer, p->feeder, 1, NULL));
  read_parameters(p->model, first, PARAMETERS);

  OK(hr_trainer_set_lr(trainer, 5));
  OK(hr_trainer_load(trainer, checkpoint(), p->feeder));
  CHECK(remove(checkpoint()) == 0);
  OK(hr_trainer_get_steps(trainer, &steps));
  OK(hr_trainer_fit(trainer, p->feeder, 1, NULL));
  read_parameters(p->model, second, PARAMETERS);
  CHECK(steps == 1 && same_floats(first, second, PARAMETERS));
  FAILS(HR_ERROR_NOT_FOUND, checkpoint(), hr_trainer_load(trainer, checkpoint(), NULL));
  hr_trainer_release(trainer);
  close_problem(p);
}

static void a_recipe_is_followed_until_patience_ends(void) {
  const double none = 0;
  const double decay = 0.5;
  const hr_param_group biases = {sizeof biases, NAMES("*.bias"), &none, NULL};
  hr_optimizer rmsprop;
  hr_schedule cosine;
  const hr_trainer_options recipe = {.struct_size = sizeof recipe,
                                     .schedule = &cosine,
                                     .param_groups = &biases,
                                     .param_group_count = 1,
                                     .accumulate = 2,
                                     .ema_decay = &decay};
  Problem* p = open_problem();
  /* No later epoch beats the first by that much. */
  const hr_fit_options options = {
      .struct_size = sizeof options, .validation = p->feeder, .patience = 2, .min_delta = 100};
  double losses[9];
  double scores[3];
  double score = 0;
  int64_t epochs = 0;
  hr_trainer* trainer;
  hr_tensor_map* history;
  hr_model* average;
  hr_optimizer_init(&rmsprop, sizeof rmsprop, HR_RMSPROP);
  hr_schedule_init(&cosine, sizeof cosine, HR_SCHEDULE_COSINE);
  FAILS(HR_ERROR_VALUE, "total_steps", hr_trainer_create(p->model, &rmsprop, &recipe, &trainer));
  cosine.total_steps = 100;
  OK(hr_trainer_create(p->model, &rmsprop, &recipe, &trainer));

  OK(hr_trainer_fit_with_options(trainer, p->feeder, 9, &options, losses, &epochs));
  CHECK(epochs == 3 && losses[2] < losses[0]);
  OK(hr_trainer_get_history(trainer, &history));
  read_from(history, "val_loss", scores, sizeof scores);
  OK(hr_model_evaluate(p->model, p->feeder, NAMES("loss"), NULL, &score));
  CHECK(score > scores[0] - 1e-6 && score < scores[0] + 1e-6 && scores[2] < scores[0] - 1e-3);
  OK(hr_trainer_ema_model(trainer, &average));
  OK(hr_model_evaluate(average, p->feeder, NAMES("loss"), NULL, &score));
  CHECK(score > scores[0]); /* It lags. */
  hr_model_release(average);
  hr_tensor_map_release(history);
  hr_trainer_release(trainer);
  close_problem(p);
}

static void a_log_is_set_before_a_job_begins(void) {
  hr_progress progress = {.struct_size = sizeof progress};
  const hr_log_options backwards = {.struct_size = sizeof backwards, .log_every = -1};
  hr_job* job;
  Problem* p = open_problem();
  OK(hr_trainer_begin_fit(p->trainer, p->feeder, 1, &job));
  FAILS(HR_ERROR_VALUE, "log_every", hr_job_set_log(job, "logs", &backwards));
  OK(hr_job_advance(job, &progress));
  FAILS(HR_ERROR_STATE, "has begun", hr_job_set_log(job, "logs", NULL));
  FAILS(HR_ERROR_VALUE, "UTF-8", hr_log_scalar("logs", "\xff", 1, 0));
  hr_job_release(job);
  close_problem(p);
}

static void trainer_options_from_before_groups_are_accepted(void) {
  hr_optimizer sgd;
  hr_trainer* trainer;
  Problem* p = open_problem();
  const hr_trainer_options old = {.struct_size = offsetof(hr_trainer_options, group),
                                  .group = (hr_group*)p->feeder};
  hr_trainer_options current = old;
  current.struct_size = sizeof current;
  hr_optimizer_init(&sgd, sizeof sgd, HR_SGD);
  FAILS(HR_ERROR_HANDLE, "group", hr_trainer_create(p->model, &sgd, &current, &trainer));
  OK(hr_trainer_create(p->model, &sgd, &old, &trainer));
  hr_trainer_release(trainer);
  close_problem(p);
}

/* The other rank is a mirror image of this one. */
static hr_status add_mirror(void* context, float* values, int64_t count) {
  (void)context;
  for (int64_t i = 0; i < count; ++i) values[i] *= 2;
  return HR_OK;
}

static hr_status refuse_broadcast(void* context, void* data, int64_t bytes, int32_t root) {
  (void)context, (void)data, (void)bytes, (void)root;
  return HR_ERROR_IO;
}

static void a_group_of_callbacks_lasts_until_one_fails(void) {
  int deletions = 0;
  float values[] = {1, 2};
  hr_group_info info = {.struct_size = sizeof info};
  hr_group* group;
  FAILS(HR_ERROR_VALUE, "world_size",
        hr_group_create(0, 0, 0, add_mirror, refuse_broadcast, &deletions, count_call, &group));
  OK(hr_group_create(1, 2, 0, add_mirror, refuse_broadcast, &deletions, count_call, &group));
  OK(hr_group_get_info(group, &info));
  CHECK(info.rank == 1 && info.world_size == 2 && info.local_rank == 0);
  OK(hr_group_all_reduce(group, values, 2));
  CHECK(values[0] == 2 && values[1] == 4 && deletions == 0);
  FAILS(HR_ERROR_CALLBACK, "status 9", hr_group_broadcast(group, values, sizeof values, 0));
  FAILS(HR_ERROR_STATE, "cannot go on", hr_group_barrier(group));
  hr_group_release(group);
  CHECK(deletions == 1);
}

void run_checkpoint_tests(void) {
  RUN(a_loaded_checkpoint_trains_as_its_trainer_did);
  RUN(a_recipe_is_followed_until_patience_ends);
  RUN(a_log_is_set_before_a_job_begins);
  RUN(trainer_options_from_before_groups_are_accepted);
  RUN(a_group_of_callbacks_lasts_until_one_fails);
}
