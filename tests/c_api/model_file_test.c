/* Saving, loading and including models. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

/* The CPU's and the GPU's programs may run at once, in one folder. */
static const char* scratch(void) { return on_cpu() ? "model_cpu.tmp" : "model_cuda.tmp"; }

static void read_logits(const hr_model* model, const Problem* p, float* logits) {
  hr_tensor_map* results;
  OK(hr_model_run(model, p->batch, NAMES("logits"), NULL, &results));
  read_from(results, "logits", logits, sizeof(float) * ROWS * CLASSES);
  hr_tensor_map_release(results);
}

static void check_same_logits(const hr_model* model, const Problem* p) {
  float expected[ROWS * CLASSES];
  float actual[ROWS * CLASSES];
  read_logits(p->model, p, expected);
  read_logits(model, p, actual);
  CHECK(same_floats(actual, expected, sizeof actual / sizeof *actual));
}

static void a_saved_model_needs_its_file_no_longer(void) {
  Problem* p = open_problem();
  hr_model* loaded;
  int64_t inputs;
  OK(hr_trainer_step(p->trainer, p->batch, NULL, 0, NULL));
  OK(hr_model_save(p->model, scratch(), NAMES("logits")));
  OK(hr_model_load(scratch(), device, &loaded));
  CHECK(remove(scratch()) == 0);
  OK(hr_model_input_count(loaded, &inputs));
  CHECK(inputs == 1);
  check_same_logits(loaded, p);
  hr_model_release(loaded);
  FAILS(HR_ERROR_NOT_FOUND, scratch(), hr_model_load(scratch(), device, &loaded));
  close_problem(p);
}

static void check_round_trip(const Problem* p, const char* format) {
  hr_tensor* written;
  hr_model* loaded;
  OK(hr_model_to_bytes(p->model, format, NAMES("logits"), &written));
  const hr_tensor_info info = info_of(written);
  CHECK(info.dtype == HR_UINT8 && info.rank == 1 && strcmp(info.device, "cpu") == 0);
  FAILS(HR_ERROR_FORMAT, "<bytes>", hr_model_load_bytes(info.data, 40, device, &loaded));

  char* unaligned = malloc(info.bytes + 1);
  memcpy(unaligned + 1, info.data, info.bytes);
  hr_tensor_release(written);
  const hr_status status = hr_model_load_bytes(unaligned + 1, info.bytes, device, &loaded);
  memset(unaligned, 0xFF, info.bytes + 1);
  free(unaligned);
  OK(status);
  check_same_logits(loaded, p);
  hr_model_release(loaded);
}

static void a_model_from_bytes_needs_them_no_longer(void) {
  Problem* p = open_problem();
  hr_tensor* written;
  hr_model* loaded;
  check_round_trip(p, "safetensors");
  check_round_trip(p, "onnx");
  FAILS(HR_ERROR_VALUE, "'zip'", hr_model_to_bytes(p->model, "zip", NULL, 0, &written));
  FAILS(HR_ERROR_FORMAT, "empty", hr_model_load_bytes(NULL, 0, device, &loaded));
  FAILS(HR_ERROR_VALUE, "negative", hr_model_load_bytes("x", -1, device, &loaded));
  close_problem(p);
}

static void plain_weights_load_into_a_model(void) {
  Problem* p = open_problem();
  hr_tensor_map* weights;
  hr_model* other;
  int64_t count;
  OK(hr_model_parameters(p->model, &weights));
  OK(hr_tensor_map_write_safetensors(weights, scratch()));
  hr_tensor_map_release(weights);
  FAILS(HR_ERROR_FORMAT, "no graph", hr_model_load(scratch(), device, &other));

  OK(hr_model_create(p->graph, device, 12345, &other));
  OK(hr_model_load_parameters_file(other, scratch(), 1));
  check_same_logits(other, p);
  OK(hr_tensor_map_read_safetensors(scratch(), &weights));
  OK(hr_tensor_map_size(weights, &count));
  CHECK(count == 4 && info_in(weights, "head.bias").shape[0] == CLASSES);
  CHECK(remove(scratch()) == 0);
  hr_tensor_map_release(weights);
  hr_model_release(other);
  close_problem(p);
}

static void a_model_is_included_in_another_graph(void) {
  Problem* p = open_problem();
  hr_graph* graph;
  hr_value logits;
  hr_value bias;
  OK(hr_graph_create(&graph));
  const hr_value x = input(graph, "features", HR_FLOAT32, "rows", SHAPE(0, FEATURES));
  hr_inclusion part = {.struct_size = sizeof part,
                       .outputs = (const char*[]){"head"},
                       .output_count = 1,
                       .prefix = "old."};
  FAILS(HR_ERROR_NAME, "'features'", hr_graph_include(graph, p->model, &part, &logits));
  part.input_names = (const char*[]){"features"};
  part.inputs = &x;
  part.input_count = 1;
  OK(hr_graph_include(graph, p->model, &part, &logits));
  OK(hr_graph_find_parameter(graph, "old.head.bias", &bias));
  hr_model* model = finish_model(graph, "logits", logits);
  check_same_logits(model, p);
  hr_model_release(model);
  close_problem(p);
}

void run_model_file_tests(void) {
  RUN(a_saved_model_needs_its_file_no_longer);
  RUN(a_model_from_bytes_needs_them_no_longer);
  RUN(plain_weights_load_into_a_model);
  RUN(a_model_is_included_in_another_graph);
}
