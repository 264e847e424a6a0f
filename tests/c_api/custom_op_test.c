/* An op of the caller's own. */

#include "support.h"

typedef struct Counts {
  int deletions; /* First, for count_call. */
  hr_status status;
} Counts;

static float* floats_of(const hr_tensor* tensor) { return info_of(tensor).data; }

static hr_status square(void* context, const hr_custom_call* call) {
  const float* x = floats_of(call->inputs[0]);
  for (int i = 0; i < 2; ++i) floats_of(call->results[0])[i] = x[i] * x[i];
  return ((Counts*)context)->status;
}

static hr_status square_gradient(void* context, const hr_custom_call* call) {
  const float* x = floats_of(call->inputs[0]);
  const float* dy = floats_of(call->result_gradients[0]);
  for (int i = 0; i < 2; ++i) floats_of(call->input_gradients[0])[i] = 2 * x[i] * dy[i];
  return ((Counts*)context)->status;
}

static void a_custom_op_runs_fails_and_is_deleted(void) {
  static Counts counts;
  hr_graph* graph;
  hr_value y;
  OK(hr_graph_create(&graph));
  const hr_value x = input(graph, "x", HR_FLOAT32, "n", SHAPE(0));
  hr_result_spec result = {
      .struct_size = sizeof result, .dtype = HR_FLOAT32, .rank = 1, .axis_names = {"m"}};
  const hr_custom_op op = {.struct_size = sizeof op,
                           .function = square,
                           .gradient = square_gradient,
                           .context = &counts,
                           .deleter = count_call,
                           .inputs = &x,
                           .input_count = 1,
                           .results = &result,
                           .result_count = 1};
  FAILS(HR_ERROR_SHAPE, "the axis 'm'", hr_graph_custom_op(graph, &op, &y));
  result.axis_names[0] = "n";
  FAILS(HR_ERROR_HANDLE, "'values'", hr_graph_custom_op(graph, &op, NULL));
  OK(hr_graph_custom_op(graph, &op, &y));
  hr_model* model = finish_model(graph, "loss", apply(graph, CALL("sum", INPUTS(y))));

  float values[] = {3, -4};
  hr_tensor_map* inputs = map_of("x", borrow(values, HR_FLOAT32, SHAPE(2)));
  hr_tensor_map* out;
  counts.status = HR_ERROR_IO;
  FAILS(HR_ERROR_CALLBACK, "'custom_0': its function failed with status 9",
        hr_model_run(model, inputs, NULL, 0, NULL, &out));
  counts.status = HR_OK;
  float found[2];
  OK(hr_model_run(model, inputs, NULL, 0, NULL, &out));
  read_from(out, "loss", found, sizeof(float));
  CHECK(found[0] == 25);
  hr_tensor_map_release(out);
  OK(hr_model_gradients(model, inputs, "loss", NAMES("x"), 0, &out));
  read_from(out, "x", found, sizeof found);
  CHECK(found[0] == 6 && found[1] == -8);
  hr_tensor_map_release(out);
  hr_tensor_map_release(inputs);

  CHECK(counts.deletions == 0);
  hr_model_release(model);
  OK(hr_device_synchronize(
      device)); /* On a GPU, the failed call holds on until its work is done. */
  CHECK(counts.deletions == 1);
}

static void a_custom_op_cannot_be_added_by_name(void) {
  hr_graph* graph;
  hr_value y;
  OK(hr_graph_create(&graph));
  const hr_value x = input(graph, "x", HR_INT64, NULL, SHAPE(1));
  FAILS(HR_ERROR_VALUE, "no function", hr_graph_apply(graph, CALL("custom", INPUTS(x, x)), &y, 1));
  hr_graph_release(graph);
}

void run_custom_op_tests(void) {
  RUN(a_custom_op_runs_fails_and_is_deleted);
  RUN(a_custom_op_cannot_be_added_by_name);
}
