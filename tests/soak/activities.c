#include <math.h>
#include <stdio.h>
#include <string.h>

#include "soak.h"

enum { MODEL_FILE, ONNX_FILE, CHECKPOINT, TRACE, FILES };

static hr_graph* graph;
static hr_model* model;
static hr_trainer* trainers[2]; /* Plain SGD, whose products are postponed, and Adam. */
static hr_feeder* common_feeder;
static char paths[FILES][64];

void open_world(Dice* dice, const char* folder) {
  const char* const names[FILES] = {"model.safetensors", "model.onnx", "checkpoint.safetensors",
                                    "trace.json"};
  for (int i = 0; i < FILES; ++i) snprintf(paths[i], sizeof paths[i], "%s/%s", folder, names[i]);
  graph = create_twin_graph();
  model = create_twins(graph, dice);
  hr_optimizer adam;
  hr_optimizer_init(&adam, sizeof adam, HR_ADAM);
  trainers[0] = create_sgd(model, 0.01, 0);
  OK(hr_trainer_create(model, &adam, NULL, &trainers[1]));
  common_feeder = draw_feeder(dice);
}

void close_world(void) {
  hr_graph_release(graph);
  hr_model_release(model);
  hr_trainer_release(trainers[0]);
  hr_trainer_release(trainers[1]);
  hr_feeder_release(common_feeder);
  for (int i = 0; i < FILES; ++i) remove(paths[i]);
}

static hr_trainer* either_trainer(Dice* dice) { return trainers[roll(dice, 0, 1)]; }

static void run_on_new_shapes(Dice* dice, const hr_model* which) {
  hr_tensor_map* batch = draw_batch(dice);
  shelve(dice, run_twins(which, batch), check_twins);
  hr_tensor_map_release(batch);
}

static void run(Dice* dice) { run_on_new_shapes(dice, model); }

/* Stale packed weights would be alike in both towers, but a new model has none. */
static void run_against_a_new_model(Dice* dice) {
  hr_tensor_map* batch = draw_batch(dice);
  hr_tensor_map* all;
  hr_model* fresh;
  OK(hr_model_run(model, batch, NULL, 0, NULL, &all));
  OK(hr_model_create(graph, device, 0, &fresh));
  OK(hr_model_load_parameters(fresh, all, 0));
  hr_tensor_map* expected = run_twins(fresh, batch);
  check_same(all, "a.logits", expected, "a.logits");
  hr_tensor_map_release(expected);
  hr_model_release(fresh);
  shelve(dice, all, check_twins);
  shelve(dice, batch, check_batch);
}

static void differentiate(Dice* dice) {
  hr_tensor_map* batch = draw_batch(dice);
  hr_tensor_map* gradients;
  OK(hr_model_gradients(model, batch, "loss", NULL, 0, roll(dice, 0, 1), &gradients));
  hr_tensor_map_release(batch);
  shelve(dice, gradients, check_twins);
}

static void step_on(Dice* dice, const hr_tensor_map* batch) {
  hr_tensor_map* results;
  OK(hr_trainer_step(either_trainer(dice), batch, NAMES("a.logits", "b.logits"), &results));
  shelve(dice, results, check_twins);
}

static void step(Dice* dice) {
  hr_tensor_map* batch = draw_batch(dice);
  step_on(dice, batch);
  hr_tensor_map_release(batch);
}

static void be_refused(Dice* dice) {
  hr_tensor_map* batch = draw_batch(dice);
  hr_tensor_map* results;
  /* On a GPU, a bad label is reported later, perhaps to another thread. */
  if (on_cpu()) {
    *(int64_t*)info_in(batch, "label").data = 77;
    FAILS(HR_ERROR_INDEX, "77", hr_trainer_step(either_trainer(dice), batch, NULL, 0, NULL));
  }
  float row[SERIES_WIDTH + 1] = {0};
  put(batch, "series", borrow(row, HR_FLOAT32, SHAPE(1, 1, SERIES_WIDTH + 1)));
  FAILS(HR_ERROR_SHAPE, "series", hr_model_run(model, batch, NULL, 0, NULL, &results));
  hr_tensor_map_release(batch);
}

static void cancel_a_job(Dice* dice) {
  hr_feeder* feeder = draw_feeder(dice);
  hr_job* job;
  hr_progress progress = {.struct_size = sizeof progress};
  if (roll(dice, 0, 1)) {
    OK(hr_trainer_begin_fit(either_trainer(dice), feeder, 100, &job));
  } else {
    OK(hr_trainer_begin_evaluate(either_trainer(dice), feeder, NAMES("loss"), &job));
  }
  hr_feeder_release(feeder);
  OK(hr_job_advance(job, &progress));
  CHECK(progress.samples == 0 || isfinite(progress.loss));
  hr_job_release(job);
}

static void load_parameters(Dice* dice) {
  hr_model* other = create_twins(graph, dice);
  load_twins(model, other);
  hr_model_release(other);
}

static void take_a_snapshot(Dice* dice) {
  hr_tensor_map* weights;
  OK(hr_model_parameters(model, &weights));
  shelve(dice, weights, check_twins);
}

/* Other threads replace the same files meanwhile. */
static void save_and_load(Dice* dice) {
  const int file = roll(dice, MODEL_FILE, ONNX_FILE);
  hr_model* loaded;
  OK(hr_model_save(model, paths[file], NAMES("a.logits", "b.logits")));
  OK(hr_model_load(paths[file], device, &loaded));
  run_on_new_shapes(dice, loaded);
  hr_model_release(loaded);
  if (file == MODEL_FILE) OK(hr_model_load_parameters_file(model, paths[file], 1));
}

static void resume_from_a_checkpoint(Dice* dice) {
  OK(hr_trainer_save(trainers[1], paths[CHECKPOINT], NULL));
  step(dice);
  OK(hr_trainer_load(trainers[1], paths[CHECKPOINT], NULL));
  take_a_snapshot(dice);
}

static void profile(Dice* dice) {
  const hr_profile_options options = {
      .struct_size = sizeof options, .backward = roll(dice, 0, 1), .repeats = 1};
  hr_tensor_map* batch = draw_batch(dice);
  hr_profile* report;
  int32_t finished = 0;
  OK(hr_model_begin_profile(model, batch, &options, &report));
  hr_tensor_map_release(batch);
  while (!finished && roll(dice, 0, 3)) OK(hr_profile_advance(report, &finished));
  if (finished) {
    const char* table;
    OK(hr_profile_render(report, "table", &table));
    CHECK(strstr(table, "b.gru"));
  }
  hr_profile_release(report);
}

static void trace(Dice* dice) {
  hr_tracer* tracer;
  const hr_status status = hr_tracer_create(paths[TRACE], 1000, &tracer);
  if (status == HR_ERROR_STATE) return; /* Another thread's is recording. */
  OK(status);
  step(dice);
  if (roll(dice, 0, 1)) OK(hr_tracer_close(tracer));
  hr_tracer_release(tracer);
}

static void drop_a_feeder(Dice* dice) {
  hr_feeder* feeder = draw_feeder(dice);
  for (int passes = roll(dice, 0, 2); passes > 0; --passes) {
    int64_t ticket;
    OK(hr_feeder_begin_epoch(feeder, &ticket));
    for (int wanted = roll(dice, 0, 4); wanted > 0; --wanted) {
      hr_tensor_map* batch = next_batch(feeder, ticket);
      if (!batch) break;
      if (!roll(dice, 0, 3)) step_on(dice, batch);
      shelve(dice, batch, check_batch);
    }
  }
  if (roll(dice, 0, 1)) OK(hr_feeder_close(feeder));
  hr_feeder_release(feeder);
}

static void compete_for_a_feeder(Dice* dice) {
  int64_t ticket;
  OK(hr_feeder_begin_epoch(common_feeder, &ticket));
  for (;;) {
    hr_tensor_map* batch;
    const hr_status status = hr_feeder_next(common_feeder, ticket, roll(dice, -1, 1), &batch);
    if (status == HR_TIMEOUT) continue;
    if (status == HR_ERROR_STATE) return; /* Another thread has begun an epoch. */
    OK(status);
    if (!batch) return;
    shelve(dice, batch, check_batch);
  }
}

static void change_resources(Dice* dice) {
  OK(hr_set_num_threads(roll(dice, 1, 3)));
  OK(hr_device_empty_cache(device));
  run(dice);
}

#define ACTIVITY(function, weight) {#function, function, weight}

const Activity activities[] = {
    ACTIVITY(run, 30),
    ACTIVITY(run_against_a_new_model, 6),
    ACTIVITY(differentiate, 4),
    ACTIVITY(step, 20),
    ACTIVITY(be_refused, 2),
    ACTIVITY(cancel_a_job, 3),
    ACTIVITY(load_parameters, 4),
    ACTIVITY(take_a_snapshot, 4),
    ACTIVITY(save_and_load, 3),
    ACTIVITY(resume_from_a_checkpoint, 2),
    ACTIVITY(profile, 2),
    ACTIVITY(trace, 1),
    ACTIVITY(drop_a_feeder, 12),
    ACTIVITY(compete_for_a_feeder, 6),
    ACTIVITY(change_resources, 1),
    ACTIVITY(release_in_random_order, 1),
};
const int activity_count = sizeof activities / sizeof *activities;
