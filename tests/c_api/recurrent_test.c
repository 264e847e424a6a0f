/* Ops that give several values, with lengths and carried state. */

#include <math.h>

#include "support.h"

enum { BATCH = 3, STEPS = 4 };

/* A ReLU layer of one unit whose weights are 1: on positive inputs, a running sum. */
static hr_model* create_running_sum(void) {
  hr_graph* graph;
  hr_value results[2];
  float one = 1;
  OK(hr_graph_create(&graph));
  const hr_value x = input(graph, "x", HR_FLOAT32, NULL, SHAPE(BATCH, STEPS, 1));
  const hr_value lengths = input(graph, "lengths", HR_INT64, NULL, SHAPE(BATCH));
  const hr_value h0 = input(graph, "h0", HR_FLOAT32, NULL, SHAPE(1, BATCH, 1));
  OK(hr_graph_apply(
      graph,
      CALL("rnn", .name = "r", INPUTS(x, lengths, h0),
           WITH(INT("hidden_size", 1), INT("bias", 0), STRING("nonlinearity", "relu"))),
      results, 2));
  OK(hr_graph_output(graph, "y", results[0]));
  hr_model* model = finish_model(graph, "h", results[1]);
  hr_tensor_map* weights = map_of("r.weight_ih_l0", borrow(&one, HR_FLOAT32, SHAPE(1, 1)));
  put(weights, "r.weight_hh_l0", borrow(&one, HR_FLOAT32, SHAPE(1, 1)));
  OK(hr_model_load_parameters(model, weights, 1));
  hr_tensor_map_release(weights);
  return model;
}

static void the_state_is_carried_in_place_from_each_true_length(void) {
  float x[] = {1, 2, NAN, NAN, NAN, NAN, NAN, NAN, 1, 2, 3, 4};
  int64_t lengths[BATCH] = {2, 0, 4};
  float y[BATCH * STEPS];
  float h[BATCH];
  hr_tensor* state;
  hr_tensor* same_state;
  hr_model* model = create_running_sum();
  OK(hr_tensor_zeros(HR_FLOAT32, SHAPE(1, BATCH, 1), device, &state));
  OK(hr_tensor_retain(state, &same_state));
  hr_tensor_map* into = map_of("h", state);
  hr_tensor_map* inputs = map_of("h0", same_state);
  put(inputs, "x", borrow(x, HR_FLOAT32, SHAPE(BATCH, STEPS, 1)));
  put(inputs, "lengths", borrow(lengths, HR_INT64, SHAPE(BATCH)));
  for (int call = 0; call < 2; ++call) {
    hr_tensor_map* outputs;
    OK(hr_model_run(model, inputs, NAMES("y", "h"), into, &outputs));
    read_from(outputs, "y", y, sizeof y);
    hr_tensor_map_release(outputs);
  }
  read_from(into, "h", h, sizeof h);
  CHECK(same_floats(y, (float[]){4, 6, 0, 0, 0, 0, 0, 0, 11, 13, 16, 20}, sizeof y / sizeof *y));
  CHECK(same_floats(h, (float[]){6, 0, 20}, BATCH));
  hr_tensor_map_release(inputs);
  hr_tensor_map_release(into);
  hr_model_release(model);
}

static void an_lstm_gives_three_values_and_checks_its_state(void) {
  hr_graph* graph;
  hr_value results[3];
  hr_value_info y = {.struct_size = sizeof y};
  hr_value_info c = y;
  OK(hr_graph_create(&graph));
  const hr_value x = input(graph, "x", HR_FLOAT32, NULL, SHAPE(BATCH, STEPS, 2));
  const hr_op_call* layer =
      CALL("lstm", INPUTS(x),
           WITH(INT("hidden_size", 5), INT("num_layers", 2), INT("bidirectional", 1)));
  FAILS(HR_ERROR_VALUE, "lstm gives 3", hr_graph_apply(graph, layer, results, 2));
  OK(hr_graph_apply(graph, layer, results, 3));
  OK(hr_graph_value_info(graph, results[0], &y));
  OK(hr_graph_value_info(graph, results[2], &c));
  CHECK(y.rank == 3 && y.shape[0] == BATCH && y.shape[1] == STEPS && y.shape[2] == 10);
  CHECK(c.rank == 3 && c.shape[0] == 4 && c.shape[1] == BATCH && c.shape[2] == 5);
  const hr_op_call* next = CALL("lstm", INPUTS(x, 0, 0, results[2]), WITH(INT("hidden_size", 5)));
  FAILS(HR_ERROR_SHAPE, "state 'c0'", hr_graph_apply(graph, next, results, 3));
  hr_graph_release(graph);
}

void run_recurrent_tests(void) {
  RUN(the_state_is_carried_in_place_from_each_true_length);
  RUN(an_lstm_gives_three_values_and_checks_its_state);
}
