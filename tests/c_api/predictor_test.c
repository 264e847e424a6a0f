/* Serving from the caller's buffers. */

#include "support.h"

static hr_buffer floats(float* data, int64_t count) {
  return (hr_buffer){sizeof(hr_buffer), data, count, HR_FLOAT32};
}

static void a_request_gives_what_a_run_gives_and_a_swap_changes_it(void) {
  Problem* p = open_problem();
  hr_predictor* predictor;
  hr_model* other;
  hr_tensor_map* results;
  float expected[ROWS * CLASSES];
  float logits[ROWS * CLASSES + 1];
  int64_t version = -1;
  OK(hr_predictor_create(p->model, NAMES("logits"), &predictor));
  OK(hr_model_create(p->graph, device, 1234, &other));
  const hr_buffer in = floats(&p->features[0][0], (int64_t)ROWS * FEATURES);
  hr_buffer out = floats(logits, ROWS * CLASSES + 1);
  for (int64_t turn = 0; turn < 2; ++turn) {
    OK(hr_model_run(turn == 0 ? p->model : other, p->batch, NAMES("logits"), NULL, &results));
    read_from(results, "logits", expected, sizeof expected);
    hr_tensor_map_release(results);
    OK(hr_predictor_run(predictor, &in, 1, &out, 1, &version));
    CHECK(version == turn && same_floats(logits, expected, (size_t)ROWS * CLASSES));
    CHECK(out.rank == 2 && out.shape[0] == ROWS && out.written == out.count - 1);
    OK(hr_predictor_swap(predictor, other, NULL));
  }
  hr_model_release(other);
  hr_predictor_release(predictor);
  close_problem(p);
}

/* As a program that was compiled with a later header passes them. */
static void longer_structs_are_stepped_over(void) {
  Problem* p = open_problem();
  hr_predictor* predictor;
  float logits[CLASSES];
  float loss;
  struct {
    hr_buffer buffer;
    int64_t later;
  } out[2] = {{floats(&loss, 1), 7}, {floats(logits, CLASSES), 7}};
  out[0].buffer.struct_size = out[1].buffer.struct_size = sizeof out[0];
  const hr_buffer in[2] = {floats(p->features[0], FEATURES),
                           {sizeof(hr_buffer), p->labels, 1, HR_INT64}};
  OK(hr_predictor_create(p->model, NAMES("loss", "logits"), &predictor));
  OK(hr_predictor_run(predictor, in, 2, &out[0].buffer, 2, NULL));
  CHECK(out[0].buffer.rank == 0 && out[0].buffer.written == 1 && out[0].later == 7);
  CHECK(out[1].buffer.written == CLASSES && out[1].later == 7);
  hr_predictor_release(predictor);
  close_problem(p);
}

static void bad_buffers_are_refused(void) {
  Problem* p = open_problem();
  hr_predictor* predictor;
  float room[FEATURES];
  hr_buffer out = floats(room, FEATURES);
  FAILS(HR_ERROR_NAME, "twice", hr_predictor_create(p->model, NAMES("loss", "loss"), &predictor));
  FAILS(HR_ERROR_VALUE, "at least one",
        hr_predictor_create(p->model, (const char*[]){"loss"}, 0, &predictor));
  OK(hr_predictor_create(p->model, NAMES("logits"), &predictor));
  hr_buffer in = floats(NULL, FEATURES);
  FAILS(HR_ERROR_HANDLE, "null", hr_predictor_run(predictor, &in, 1, &out, 1, NULL));
  in = floats(room, -FEATURES);
  FAILS(HR_ERROR_VALUE, "negative", hr_predictor_run(predictor, &in, 1, &out, 1, NULL));
  in = (hr_buffer){sizeof in, p->features, FEATURES, HR_FLOAT32, 2, {-1, -FEATURES}};
  FAILS(HR_ERROR_SHAPE, "", hr_predictor_run(predictor, &in, 1, &out, 1, NULL));
  in = floats(room, FEATURES);
  FAILS(HR_ERROR_VALUE, "overlaps", hr_predictor_run(predictor, &in, 1, &out, 1, NULL));
  hr_predictor_release(predictor);
  close_problem(p);
}

void run_predictor_tests(void) {
  RUN(a_request_gives_what_a_run_gives_and_a_swap_changes_it);
  RUN(longer_structs_are_stepped_over);
  RUN(bad_buffers_are_refused);
}
