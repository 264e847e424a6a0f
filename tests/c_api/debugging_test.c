/* Layers by name, the search for a NaN, and tensors that print and index. */

#include <string.h>

#include "support.h"

/* loss = sum(sqrt(x)). */
static hr_model* create_roots(void) {
  hr_graph* graph;
  OK(hr_graph_create(&graph));
  const hr_value x = input(graph, "x", HR_FLOAT32, NULL, SHAPE(2));
  const hr_value root = apply(graph, CALL("sqrt", .name = "root", INPUTS(x)));
  return finish_model(graph, "loss", apply(graph, CALL("sum", INPUTS(root))));
}

/* Takes over the handle. */
static int starts_with(hr_text* text, const char* start) {
  const char* characters;
  OK(hr_text_get(text, &characters));
  const int same = strncmp(characters, start, strlen(start)) == 0;
  hr_text_release(text);
  return same;
}

static void a_layer_gives_its_result_and_its_gradient_from_doubles(void) {
  hr_model* model = create_roots();
  double x[] = {4, 9};
  hr_tensor_map* inputs = map_of("x", borrow(x, HR_FLOAT64, SHAPE(2)));
  hr_value_info layer = {.struct_size = sizeof layer};
  hr_tensor_map* results;
  float values[2];
  int64_t count;
  OK(hr_model_layer_count(model, &count));
  OK(hr_model_layer_info(model, 0, &layer));
  CHECK(count == 2 && strcmp(layer.name, "root") == 0 && layer.shape[0] == 2);
  FAILS(HR_ERROR_INDEX, "no layer at index 2", hr_model_layer_info(model, 2, &layer));

  OK(hr_model_run(model, inputs, NAMES("root"), NULL, &results));
  read_from(results, "root", values, sizeof values);
  CHECK(same_floats(values, (float[]){2, 3}, 2));
  hr_tensor_map_release(results);
  OK(hr_model_gradients(model, inputs, "loss", NAMES("root"), 0, &results));
  read_from(results, "root", values, sizeof values);
  CHECK(same_floats(values, (float[]){1, 1}, 2));
  hr_tensor_map_release(results);
  FAILS(HR_ERROR_NAME, "mean 'root'", hr_model_run(model, inputs, NAMES("roof"), NULL, &results));
  hr_tensor_map_release(inputs);
  hr_model_release(model);
}

static void the_layer_that_makes_a_nan_is_found(void) {
  hr_model* model = create_roots();
  float x[] = {4, -1};
  hr_tensor_map* inputs = map_of("x", borrow(x, HR_FLOAT32, SHAPE(2)));
  hr_non_finite_report report = {.struct_size = sizeof report};
  hr_text* message;
  OK(hr_model_find_non_finite(model, inputs, NULL, 1, &report, &message));
  CHECK(strcmp(report.name, "root") == 0 && strcmp(report.kind, "layer") == 0 && !report.backward);
  CHECK(starts_with(message, "the layer 'root' (sqrt) makes a NaN in the forward pass"));
  x[1] = 0;
  OK(hr_model_find_non_finite(model, inputs, "loss", 1, &report, NULL));
  CHECK(strcmp(report.name, "root") == 0 && report.backward);
  x[1] = 1;
  OK(hr_model_find_non_finite(model, inputs, NULL, 1, &report, NULL));
  CHECK(report.name == NULL);
  report.struct_size = 0;
  FAILS(HR_ERROR_VALUE, "struct_size",
        hr_model_find_non_finite(model, inputs, NULL, 1, &report, NULL));
  hr_tensor_map_release(inputs);
  hr_model_release(model);
}

static void a_tensor_is_indexed_and_printed(void) {
  int32_t numbers[] = {1, 2, 3, 4, 5, 6};
  hr_tensor* host = borrow(numbers, HR_INT32, SHAPE(2, 3));
  hr_tensor* grid;
  hr_tensor* picked;
  hr_text* text;
  OK(hr_tensor_to(host, device, &grid));
  /* grid[-1, ::-2] */
  hr_subscript subscripts[] = {{sizeof(hr_subscript), HR_SUBSCRIPT_INDEX, .index = -1},
                               {sizeof(hr_subscript), HR_SUBSCRIPT_SLICE, .start = INT64_MAX,
                                .stop = INT64_MIN, .step = -2}};
  OK(hr_tensor_index(grid, subscripts, 2, &picked));
  OK(hr_tensor_to_text(picked, &text));
  CHECK(starts_with(text, "Tensor([6, 4], shape=(2,), dtype=int32"));
  subscripts[0].index = 2;
  FAILS(HR_ERROR_INDEX, "axis 0", hr_tensor_index(grid, subscripts, 2, &grid));
  subscripts[0].kind = HR_SUBSCRIPT_VALUE;
  FAILS(HR_ERROR_VALUE, "a graph's value", hr_tensor_index(grid, subscripts, 2, &grid));
  FAILS(HR_ERROR_VALUE, "negative", hr_tensor_index(grid, subscripts, -1, &grid));
  hr_tensor_release(picked);
  hr_tensor_release(grid);
  hr_tensor_release(host);
}

static void a_model_and_a_batch_are_described(void) {
  Problem* p = open_problem();
  hr_text* text;
  OK(hr_model_describe(p->model, "line", &text));
  CHECK(starts_with(text, "Model(inputs=[features: float32 ("));
  OK(hr_tensor_map_describe(p->batch, "table", &text));
  CHECK(starts_with(text, "name      dtype    shape     device\nfeatures  float32  (100, 4)  cpu"));
  FAILS(HR_ERROR_VALUE, "no format 'pdf'", hr_tensor_map_describe(p->batch, "pdf", &text));
  close_problem(p);
}

void run_debugging_tests(void) {
  RUN(a_layer_gives_its_result_and_its_gradient_from_doubles);
  RUN(the_layer_that_makes_a_nan_is_found);
  RUN(a_tensor_is_indexed_and_printed);
  RUN(a_model_and_a_batch_are_described);
}
