/* Building graphs through the one generic call, and running them. tests/ops has the arithmetic. */

#include <string.h>

#include "support.h"

/* Takes over the graph, and checks `y` for the input x = {{1, -2, 3}, {-4, 5, -6}}. */
static void check_result(hr_graph* graph, hr_value y, const float* expected, size_t count) {
  float seen[16];
  hr_model* model = finish_model(graph, "y", y);
  hr_tensor_map* inputs =
      map_of("x", borrow((float[]){1, -2, 3, -4, 5, -6}, HR_FLOAT32, SHAPE(2, 3)));
  hr_tensor_map* outputs;
  OK(hr_model_run(model, inputs, NAMES("y"), NULL, &outputs));
  hr_model_release(model);
  hr_tensor_map_release(inputs);
  read_from(outputs, "y", seen, count * sizeof(float));
  CHECK(same_floats(seen, expected, count));
  hr_tensor_map_release(outputs);
}

static hr_value start_graph(hr_graph** graph) {
  OK(hr_graph_create(graph));
  return input(*graph, "x", HR_FLOAT32, "batch", SHAPE(0, 3));
}

static void every_kind_of_attribute_arrives(void) {
  hr_graph* graph;
  hr_value x = start_graph(&graph);
  x = apply(graph, CALL("leaky_relu", INPUTS(x), WITH(FLOAT("negative_slope", 0.25))));
  x = apply(graph, CALL("leaky_relu", INPUTS(x), WITH(INT("negative_slope", 3))));
  x = apply(graph, CALL("transpose", INPUTS(x), WITH(INTS("axes", 1, 0))));
  x = apply(graph, CALL("slice", INPUTS(x), WITH(INT("axis", 0), INT("step", -2))));
  x = apply(graph, CALL("cast", INPUTS(x), WITH(STRING("dtype", "int32"))));
  x = apply(graph, CALL("cast", INPUTS(x), WITH(STRING("dtype", "float32"))));
  check_result(graph, x, (float[]){3, -4, 1, -3}, 4);
}

static void inputs_may_be_optional_or_many(void) {
  hr_graph* graph;
  const hr_value x = start_graph(&graph);
  hr_value weight;
  float values[3] = {1, 10, 100};
  hr_tensor* tensor = borrow(values, HR_FLOAT32, SHAPE(1, 3));
  OK(hr_graph_constant(graph, tensor, &weight));
  hr_tensor_release(tensor);
  values[0] = 0; /* The graph has a copy. */
  const hr_value y = apply(graph, CALL("linear", INPUTS(x, weight, 0)));
  const hr_value joined = apply(graph, CALL("concat", INPUTS(y, x, y), WITH(INT("axis", 1))));
  check_result(graph, joined, (float[]){281, 1, -2, 3, 281, -554, -4, 5, -6, -554}, 10);
}

static void a_layers_name_is_taken_unless_it_is_reused(void) {
  hr_graph* graph;
  const hr_value x = start_graph(&graph);
  hr_value again;
  hr_op_call* call = CALL("dense", .name = "layer", INPUTS(x), WITH(INT("units", 2)));
  const hr_value first = apply(graph, call);
  FAILS(HR_ERROR_NAME, "layer", hr_graph_apply(graph, call, &again, 1));
  call->reuse = 1;
  again = apply(graph, call);
  check_result(graph, apply(graph, CALL("sub", INPUTS(first, again))), (float[4]){0}, 4);
}

static void gradients_reach_parameters_and_inputs(void) {
  hr_graph* graph;
  const hr_value x = start_graph(&graph);
  hr_value scale;
  hr_value found;
  hr_tensor* initial = borrow((float[]){2, 3, 4}, HR_FLOAT32, SHAPE(3));
  OK(hr_graph_parameter_from(graph, "scale", initial, &scale));
  OK(hr_graph_find_parameter(graph, "scale", &found));
  CHECK(found == scale);
  hr_tensor_release(initial);
  const hr_value product = apply(graph, CALL("mul", INPUTS(x, scale)));
  hr_model* model = finish_model(graph, "total", apply(graph, CALL("sum", INPUTS(product))));

  float seen[6];
  hr_tensor_map* inputs = map_of("x", borrow((float[]){1, 2, 3, 4, 5, 6}, HR_FLOAT32, SHAPE(2, 3)));
  hr_tensor_map* gradients;
  OK(hr_model_gradients(model, inputs, "total", NAMES("x", "scale"), 0, &gradients));
  read_from(gradients, "x", seen, sizeof seen);
  CHECK(same_floats(seen, (float[]){2, 3, 4, 2, 3, 4}, 6));
  read_from(gradients, "scale", seen, 3 * sizeof(float));
  CHECK(same_floats(seen, (float[]){5, 7, 9}, 3));
  hr_tensor_map_release(gradients);
  hr_tensor_map_release(inputs);
  hr_model_release(model);
}

static void an_output_may_be_its_input_but_not_part_of_it(void) {
  hr_graph* graph;
  const hr_value x = start_graph(&graph);
  const hr_value reversed =
      apply(graph, CALL("slice", INPUTS(x), WITH(INT("axis", 1), INT("step", -1))));
  hr_model* model = finish_model(graph, "y", reversed);
  float state[4] = {1, 2, 3, 4};
  hr_tensor_map* inputs = map_of("x", borrow(state, HR_FLOAT32, SHAPE(1, 3)));
  hr_tensor_map* into = map_of("y", borrow(state + 1, HR_FLOAT32, SHAPE(1, 3)));
  hr_tensor_map* outputs;
  FAILS(HR_ERROR_VALUE, "overlap", hr_model_run(model, inputs, NULL, 0, into, &outputs));
  put(into, "y", borrow(state, HR_FLOAT32, SHAPE(1, 3)));
  OK(hr_model_run(model, inputs, NULL, 0, into, &outputs));
  CHECK(same_floats(state, (float[]){3, 2, 1, 4}, 4));
  hr_bound_call* call;
  OK(hr_model_bind(model, inputs, into, &call));
  state[0] = 7;
  OK(hr_bound_call_run(call));
  CHECK(same_floats(state, (float[]){1, 2, 7, 4}, 4));
  hr_bound_call_release(call);
  hr_tensor_map_release(outputs);
  hr_tensor_map_release(into);
  hr_tensor_map_release(inputs);
  hr_model_release(model);
}

static void a_model_describes_the_graph_as_it_stood(void) {
  Problem* problem = open_problem();
  const hr_model* model = problem->model;
  hr_value_info info = {.struct_size = sizeof info};
  const hr_value late = input(problem->graph, "late", HR_UINT8, NULL, SHAPE(7));
  OK(hr_graph_value_info(problem->graph, late, &info));
  CHECK(info.dtype == HR_UINT8 && info.rank == 1 && info.shape[0] == 7 && !info.axis_names[0]);

  int64_t count;
  OK(hr_model_input_count(model, &count));
  OK(hr_model_input_info(model, 1, &info));
  CHECK(count == 2 && strcmp(info.name, "label") == 0 && info.dtype == HR_INT64);
  OK(hr_model_output_count(model, &count));
  OK(hr_model_output_info(model, 0, &info));
  CHECK(count == 3 && strcmp(info.name, "logits") == 0 && info.rank == 2);
  CHECK(info.shape[0] == -1 && strcmp(info.axis_names[0], "batch") == 0 &&
        info.shape[1] == CLASSES);
  FAILS(HR_ERROR_INDEX, "3", hr_model_output_info(model, 3, &info));

  int layers = 0;
  OK(hr_model_node_count(model, &count));
  for (int64_t i = 0; i < count; ++i) {
    hr_node_info node = {.struct_size = sizeof node};
    OK(hr_model_node_info(model, i, &node));
    layers += strcmp(node.name, "hidden") == 0 || strcmp(node.name, "head") == 0;
  }
  CHECK(layers == 2);
  const char* where;
  OK(hr_model_device(model, &where));
  CHECK(strncmp(where, device, strlen(device)) == 0);

  const char* precision;
  hr_model* other;
  OK(hr_model_precision(model, &precision));
  CHECK(strcmp(precision, "float32") == 0);
  FAILS(HR_ERROR_DEVICE, "CPU has no precision 'tf32'",
        hr_model_create_with_precision(problem->graph, "cpu", 0, "tf32", &other));
  FAILS(HR_ERROR_VALUE, "not 'fp16'",
        hr_model_create_with_precision(problem->graph, device, 0, "fp16", &other));
  close_problem(problem);
}

static void a_refused_op_leaves_no_trace(void) {
  hr_graph* graph;
  const hr_value x = start_graph(&graph);
  const hr_value pair = input(graph, "pair", HR_FLOAT32, NULL, SHAPE(2));
  const hr_value whole = input(graph, "whole", HR_INT64, NULL, SHAPE(3));
  hr_value y;
  FAILS(HR_ERROR_NAME, "rulu", hr_graph_apply(graph, CALL("rulu", INPUTS(x)), &y, 1));
  FAILS(HR_ERROR_NAME, "axes",
        hr_graph_apply(graph, CALL("sum", INPUTS(x), WITH(INT("axes", 0))), &y, 1));
  FAILS(HR_ERROR_VALUE, "axis",
        hr_graph_apply(graph, CALL("softmax", INPUTS(x), WITH(STRING("axis", "0"))), &y, 1));
  FAILS(HR_ERROR_VALUE, "add", hr_graph_apply(graph, CALL("add", INPUTS(x)), &y, 1));
  FAILS(HR_ERROR_VALUE, "relu", hr_graph_apply(graph, CALL("relu", INPUTS(x)), &y, 0));
  FAILS(HR_ERROR_VALUE, "value", hr_graph_apply(graph, CALL("relu", INPUTS(x + 1000)), &y, 1));
  FAILS(HR_ERROR_SHAPE, "(2,)", hr_graph_apply(graph, CALL("add", INPUTS(x, pair)), &y, 1));
  FAILS(HR_ERROR_DTYPE, "int64", hr_graph_apply(graph, CALL("add", INPUTS(x, whole)), &y, 1));
  FAILS(HR_ERROR_DTYPE, "0.5", hr_graph_scalar(graph, 0.5, whole, &y));

  hr_attribute attributes[] = {INT("units", 2), STRING("activation", "rulu")};
  const hr_op_call* layer =
      CALL("dense", .name = "layer", INPUTS(x), .attributes = attributes, .attribute_count = 2);
  FAILS(HR_ERROR_VALUE, "rulu", hr_graph_apply(graph, layer, &y, 1));
  FAILS(HR_ERROR_NAME, "layer.weight", hr_graph_find_parameter(graph, "layer.weight", &y));
  attributes[1].string = "relu";
  OK(hr_graph_apply(graph, layer, &y, 1));
  check_result(graph, apply(graph, CALL("abs", INPUTS(x))), (float[]){1, 2, 3, 4, 5, 6}, 6);
}

static void subscripts_index_as_in_numpy(void) {
  hr_graph* graph;
  const hr_value x = start_graph(&graph);
  hr_value y;
  hr_subscript subscripts[] = {
      {sizeof(hr_subscript), HR_SUBSCRIPT_SLICE, .start = INT64_MAX, .stop = INT64_MIN, .step = -1},
      {sizeof(hr_subscript), HR_SUBSCRIPT_INDEX, .index = 3}};
  FAILS(HR_ERROR_INDEX, "the index 3", hr_graph_index(graph, x, subscripts, 2, &y));
  subscripts[1].index = -1;
  OK(hr_graph_index(graph, x, subscripts, 2, &y));
  subscripts[1].kind = 0;
  FAILS(HR_ERROR_VALUE, "kind 0", hr_graph_index(graph, x, subscripts, 2, &y));
  check_result(graph, y, (float[]){-6, 3}, 2);
}

static void a_scopes_layers_are_initialized_and_frozen_by_name(void) {
  hr_graph* graph;
  hr_value x = start_graph(&graph);
  const hr_attribute two = FLOAT("val", 2);
  hr_text* description;
  const char* text;
  OK(hr_graph_begin_scope(graph, "block"));
  x = apply(graph, CALL("batch_norm", .name = "norm", INPUTS(x), WITH(FLOAT("eps", 0))));
  OK(hr_graph_freeze_batch_norm(graph, NAMES("norm")));
  OK(hr_graph_end_scope(graph));
  FAILS(HR_ERROR_STATE, "no open scope", hr_graph_end_scope(graph));
  FAILS(HR_ERROR_NAME, "'block.norm'", hr_graph_freeze_batch_norm(graph, NAMES("norm")));
  FAILS(HR_ERROR_NAME, "'orthogonal'", hr_graph_initialize(graph, NAMES("*"), "eye", NULL, 0));
  FAILS(HR_ERROR_NAME, "'val'", hr_graph_initialize(graph, NAMES("*"), "normal", &two, 1));
  OK(hr_graph_initialize(graph, NAMES("block.*.weight"), "constant", &two, 1));
  OK(hr_graph_describe(graph, "line", &description));
  OK(hr_text_get(description, &text));
  CHECK(strstr(text, "layers=1, parameters=6") != NULL);
  hr_text_release(description);
  check_result(graph, x, (float[]){2, -4, 6, -8, 10, -12}, 6);
}

static void a_layer_takes_given_values_as_its_parameters(void) {
  hr_graph* graph;
  const hr_value x = start_graph(&graph);
  const hr_op_call* layer = CALL("dense", INPUTS(x), WITH(INT("units", 1), INT("bias", 0)));
  hr_value weight;
  hr_value y;
  OK(hr_graph_parameter(graph, "half", SHAPE(1, 3), "ones", &weight));
  OK(hr_graph_freeze_parameters(graph, NAMES("h*")));
  FAILS(HR_ERROR_NAME, "'half'", hr_graph_freeze_parameters(graph, NAMES("whole")));
  weight = apply(graph, CALL("add", INPUTS(weight, weight)));
  FAILS(HR_ERROR_VALUE, "got 0", hr_graph_apply_with_parameters(graph, layer, NULL, 0, &y, 1));
  FAILS(HR_ERROR_SHAPE, "(1, 3)", hr_graph_apply_with_parameters(graph, layer, &x, 1, &y, 1));
  FAILS(HR_ERROR_VALUE, "no parameters",
        hr_graph_apply_with_parameters(graph, CALL("relu", INPUTS(x)), &weight, 1, &y, 1));
  OK(hr_graph_apply_with_parameters(graph, layer, &weight, 1, &y, 1));
  check_result(graph, y, (float[]){4, -10}, 2);
}

void run_graph_tests(void) {
  RUN(a_layer_takes_given_values_as_its_parameters);
  RUN(every_kind_of_attribute_arrives);
  RUN(inputs_may_be_optional_or_many);
  RUN(a_layers_name_is_taken_unless_it_is_reused);
  RUN(gradients_reach_parameters_and_inputs);
  RUN(an_output_may_be_its_input_but_not_part_of_it);
  RUN(a_model_describes_the_graph_as_it_stood);
  RUN(a_refused_op_leaves_no_trace);
  RUN(subscripts_index_as_in_numpy);
  RUN(a_scopes_layers_are_initialized_and_frozen_by_name);
}
