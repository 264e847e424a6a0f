/* The trainer, its jobs, and the lifetimes of all that takes part. */

#include <math.h>
#include <string.h>

#include "support.h"

enum { EPOCHS = 4, BATCHES = 7 };

/* Returns the epoch's mean loss over the samples. */
static double step_through_epoch(const Problem* problem) {
  int64_t ticket;
  double total = 0;
  OK(hr_feeder_begin_epoch(problem->feeder, &ticket));
  for (hr_tensor_map* batch; (batch = next_batch(problem->feeder, ticket));) {
    float loss;
    hr_tensor_map* outputs;
    OK(hr_trainer_step(problem->trainer, batch, NAMES("loss"), &outputs));
    read_from(outputs, "loss", &loss, sizeof loss);
    total += (double)loss * (double)info_in(batch, "label").shape[0];
    hr_tensor_map_release(outputs);
    hr_tensor_map_release(batch);
  }
  return total / ROWS;
}

static void fit_learns_exactly_as_a_loop_of_steps_does(void) {
  double losses[EPOCHS];
  double means[2];
  float fitted[PARAMETERS];
  float stepped[PARAMETERS];
  Problem* problem = open_problem();
  OK(hr_trainer_fit(problem->trainer, problem->feeder, EPOCHS, losses));
  OK(hr_trainer_evaluate(problem->trainer, problem->feeder, NAMES("loss", "accuracy"), means));
  CHECK(losses[0] > 0.5 && losses[EPOCHS - 1] < 0.1 && means[0] < 0.1 && means[1] == 1);
  read_parameters(problem->model, fitted, PARAMETERS);
  close_problem(problem);

  problem = open_problem();
  for (int i = 0; i < EPOCHS; ++i) CHECK(fabs(step_through_epoch(problem) - losses[i]) < 1e-6);
  read_parameters(problem->model, stepped, PARAMETERS);
  CHECK(same_floats(fitted, stepped, PARAMETERS));
  close_problem(problem);
}

static void a_job_reports_each_epoch(void) {
  Problem* problem = open_problem();
  hr_progress progress = {.struct_size = sizeof progress};
  double reported[EPOCHS];
  double results[EPOCHS];
  int64_t epochs = 0;
  hr_job* job;
  OK(hr_trainer_begin_fit(problem->trainer, problem->feeder, EPOCHS, &job));
  FAILS(HR_ERROR_STATE, "finish", hr_job_results(job, results, EPOCHS));
  while (!progress.finished) {
    OK(hr_job_advance(job, &progress));
    if (!progress.epoch_finished) continue;
    CHECK(progress.epoch == epochs && epochs < EPOCHS && progress.samples == (epochs + 1) * ROWS);
    CHECK(progress.batch == BATCHES && progress.batch_count == BATCHES && progress.seconds > 0);
    reported[epochs++] = progress.loss;
  }
  CHECK(epochs == EPOCHS);
  OK(hr_job_results(job, results, EPOCHS));
  for (int i = 0; i < EPOCHS; ++i) CHECK(results[i] == reported[i]);
  hr_job_release(job);
  close_problem(problem);
}

static void evaluation_weighs_a_short_batch_by_its_rows(void) {
  Problem* problem = open_problem();
  hr_tensor_map* outputs;
  float whole;
  double mean;
  OK(hr_model_run(problem->model, problem->batch, NAMES("loss"), NULL, &outputs));
  read_from(outputs, "loss", &whole, sizeof whole);
  OK(hr_trainer_evaluate(problem->trainer, problem->feeder, NAMES("loss"), &mean));
  CHECK(fabs(mean - whole) < 1e-6);
  hr_tensor_map_release(outputs);
  close_problem(problem);
}

static void only_the_named_parameters_are_trained(void) {
  float before[PARAMETERS];
  float after[PARAMETERS];
  double lr;
  Problem* problem = open_problem();
  hr_optimizer adam;
  hr_optimizer_init(&adam, sizeof adam, HR_ADAM);
  const hr_trainer_options options = {.struct_size = sizeof options,
                                      .parameters = NAMES("head.bias")};
  hr_trainer* trainer;
  OK(hr_trainer_create(problem->model, &adam, &options, &trainer));
  OK(hr_trainer_set_lr(trainer, 0.25));
  OK(hr_trainer_get_lr(trainer, &lr));
  read_parameters(problem->model, before, PARAMETERS);
  OK(hr_trainer_step(trainer, problem->batch, NULL, 0, NULL));
  read_parameters(problem->model, after, PARAMETERS);
  CHECK(lr == 0.25 && same_floats(before, after, PARAMETERS - CLASSES));
  /* Adam's first step moves each value by the learning rate. */
  for (int i = PARAMETERS - CLASSES; i < PARAMETERS; ++i)
    CHECK(fabsf(fabsf(after[i] - before[i]) - 0.25F) < 1e-4F);
  hr_trainer_release(trainer);
  close_problem(problem);
}

static void a_snapshot_restores_the_parameters(void) {
  float before[PARAMETERS];
  float after[PARAMETERS];
  hr_tensor_map* snapshot;
  Problem* problem = open_problem();
  read_parameters(problem->model, before, PARAMETERS);
  OK(hr_model_parameters(problem->model, &snapshot));
  OK(hr_trainer_fit(problem->trainer, problem->feeder, 1, NULL));
  read_parameters(problem->model, after, PARAMETERS);
  CHECK(!same_floats(before, after, PARAMETERS));
  OK(hr_model_load_parameters(problem->model, snapshot, 1));
  read_parameters(problem->model, after, PARAMETERS);
  CHECK(same_floats(before, after, PARAMETERS));
  hr_tensor_map_release(snapshot);
  close_problem(problem);
}

static void a_partial_load_lists_what_it_leaves_out(void) {
  float bias[CLASSES] = {1, 2, 3};
  float after[PARAMETERS];
  hr_names* missing;
  hr_names* unexpected;
  const char* name;
  int64_t count;
  Problem* problem = open_problem();
  put(problem->batch, "head.bias", borrow(bias, HR_FLOAT32, SHAPE(CLASSES)));
  FAILS(
      HR_ERROR_NAME, "'label'",
      hr_model_load_parameters_with_keys(problem->model, problem->batch, 1, &missing, &unexpected));
  OK(hr_model_load_parameters_with_keys(problem->model, problem->batch, 0, &missing, &unexpected));
  read_parameters(problem->model, after, PARAMETERS);
  CHECK(same_floats(after + PARAMETERS - CLASSES, bias, CLASSES));
  OK(hr_names_size(missing, &count));
  OK(hr_names_get(missing, 2, &name));
  CHECK(count == 3 && strcmp(name, "head.weight") == 0);
  OK(hr_names_get(unexpected, 1, &name));
  CHECK(strcmp(name, "label") == 0);
  FAILS(HR_ERROR_INDEX, "there are 2", hr_names_get(unexpected, 2, &name));
  hr_names_release(missing);
  hr_names_release(unexpected);
  close_problem(problem);
}

static void a_nan_is_refused_or_skipped(void) {
  float before[PARAMETERS];
  float after[PARAMETERS];
  int64_t skipped_before;
  int64_t skipped;
  const char* policy;
  Problem* problem = open_problem();
  for (int row = 0; row < ROWS; ++row) problem->features[row][0] = NAN;
  read_parameters(problem->model, before, PARAMETERS);
  OK(hr_trainer_set_on_non_finite(problem->trainer, "skip"));
  OK(hr_trainer_get_on_non_finite(problem->trainer, &policy));
  OK(hr_trainer_get_skipped_steps(problem->trainer, &skipped_before));
  OK(hr_trainer_step(problem->trainer, problem->batch, NULL, 0, NULL));
  OK(hr_trainer_get_skipped_steps(problem->trainer, &skipped));
  CHECK(strcmp(policy, "skip") == 0 && skipped_before == 0 && skipped == 1);
  read_parameters(problem->model, after, PARAMETERS);
  CHECK(same_floats(before, after, PARAMETERS));
  OK(hr_trainer_set_on_non_finite(problem->trainer, "raise"));
  FAILS(HR_ERROR_NON_FINITE, "NaN", hr_trainer_fit(problem->trainer, problem->feeder, 1, NULL));
  close_problem(problem);
}

enum { OWNERS = 5, RELEASE_ORDERS = 120 };

/* Releases the graph, model, trainer, source and feeder, in the order with this number. */
static void release_in_order(Problem* problem, int order) {
  int left[OWNERS] = {0, 1, 2, 3, 4};
  for (int count = OWNERS; count > 0; order /= count--) {
    switch (left[order % count]) {
      case 0: hr_graph_release(problem->graph); break;
      case 1: hr_model_release(problem->model); break;
      case 2: hr_trainer_release(problem->trainer); break;
      case 3: hr_source_release(problem->source); break;
      default: hr_feeder_release(problem->feeder); break;
    }
    left[order % count] = left[count - 1];
  }
}

static void handles_may_be_released_in_any_order(void) {
  hr_memory_stats before = {.struct_size = sizeof before};
  hr_memory_stats after = before;
  OK(hr_device_synchronize(device));
  OK(hr_device_memory_stats(device, &before));
  for (int order = 0; order < RELEASE_ORDERS; ++order) {
    Problem* problem = open_problem();
    int64_t ticket;
    OK(hr_feeder_begin_epoch(problem->feeder, &ticket));
    hr_tensor_map* batch = next_batch(problem->feeder, ticket);
    OK(hr_trainer_step(problem->trainer, batch, NULL, 0, NULL));
    release_in_order(problem, order);
    CHECK(problem->deletions == 2);
    hr_tensor_map_release(batch);
    hr_tensor_map_release(problem->batch);
  }
  OK(hr_device_synchronize(device));
  OK(hr_device_memory_stats(device, &after));
  CHECK(after.bytes_in_use == before.bytes_in_use);
}

static void a_job_keeps_all_that_it_needs(void) {
  Problem* problem = open_problem();
  hr_progress progress = {.struct_size = sizeof progress};
  hr_job* job;
  OK(hr_trainer_begin_evaluate(problem->trainer, problem->feeder, NAMES("loss"), &job));
  release_in_order(problem, 0);
  hr_tensor_map_release(problem->batch);
  while (!progress.finished) OK(hr_job_advance(job, &progress));
  CHECK(progress.samples == ROWS && progress.loss > 0);
  hr_job_release(job);
  CHECK(problem->deletions == 2);
}

void run_training_tests(void) {
  RUN(fit_learns_exactly_as_a_loop_of_steps_does);
  RUN(a_job_reports_each_epoch);
  RUN(evaluation_weighs_a_short_batch_by_its_rows);
  RUN(only_the_named_parameters_are_trained);
  RUN(a_snapshot_restores_the_parameters);
  RUN(a_partial_load_lists_what_it_leaves_out);
  RUN(a_nan_is_refused_or_skipped);
  RUN(handles_may_be_released_in_any_order);
  RUN(a_job_keeps_all_that_it_needs);
}
