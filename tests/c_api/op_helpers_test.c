/* headrace_ops.h. tests/parity/test_op_parity.py passes every argument of every op through it. */

#include <headrace_ops.h>
#include <string.h>

#include "support.h"

static int has_shape(const hr_graph* graph, hr_value value, int32_t rank, const int64_t* shape) {
  hr_value_info info = {.struct_size = sizeof info};
  OK(hr_graph_value_info(graph, value, &info));
  return info.rank == rank && memcmp(info.shape, shape, rank * sizeof *shape) == 0;
}

static void null_options_and_zero_fields_mean_the_defaults(void) {
  hr_graph* graph;
  hr_value y;
  OK(hr_graph_create(&graph));
  const hr_value x = input(graph, "x", HR_FLOAT32, NULL, SHAPE(2, 3, 4));
  OK(hr_graph_argmax(graph, x, NULL, &y));
  CHECK(has_shape(graph, y, SHAPE(2, 3)));
  OK(hr_graph_argmax(graph, x, &(hr_graph_argmax_options){0}, &y));
  CHECK(has_shape(graph, y, SHAPE(2, 3)));
  OK(hr_graph_argmax(graph, x, &(hr_graph_argmax_options){HR_SET(axis, 0)}, &y));
  CHECK(has_shape(graph, y, SHAPE(3, 4)));
  hr_graph_release(graph);
}

static void a_result_may_replace_its_input(void) {
  hr_graph* graph;
  hr_value found;
  OK(hr_graph_create(&graph));
  hr_value x = input(graph, "x", HR_FLOAT32, NULL, SHAPE(1, 3, 8, 8));
  const hr_graph_conv2d_options stem = {
      .name = "stem", .stride = HR_INTS(2, 1), .padding_name = "same", HR_SET(bias, 0)};
  OK(hr_graph_conv2d(graph, x, 16, HR_INTS(3), &stem, &x));
  CHECK(has_shape(graph, x, SHAPE(1, 16, 4, 8)));
  OK(hr_graph_find_parameter(graph, "stem.weight", &found));
  FAILS(HR_ERROR_NAME, "stem.bias", hr_graph_find_parameter(graph, "stem.bias", &found));
  hr_graph_release(graph);
}

static void a_helper_reports_bad_arguments(void) {
  hr_graph* graph;
  hr_value y = 0;
  OK(hr_graph_create(&graph));
  const hr_value x = input(graph, "x", HR_FLOAT32, NULL, SHAPE(2, 3));
  FAILS(HR_ERROR_HANDLE, "", hr_graph_relu(NULL, x, NULL, &y));
  FAILS(HR_ERROR_HANDLE, "outputs", hr_graph_relu(graph, x, NULL, NULL));
  FAILS(HR_ERROR_VALUE, "'b' is required", hr_graph_add(graph, x, 0, NULL, &y));
  FAILS(HR_ERROR_DTYPE, "not an hr_dtype", hr_graph_cast(graph, x, 99, NULL, &y));
  FAILS(HR_ERROR_NAME, "'shape' is required", hr_graph_reshape(graph, x, (hr_ints){0}, NULL, &y));
  FAILS(HR_ERROR_HANDLE, "integers", hr_graph_reshape(graph, x, (hr_ints){NULL, 1}, NULL, &y));
  FAILS(HR_ERROR_VALUE, "activation must be one of 'relu', ",
        hr_graph_dense(graph, x, 4, &(hr_graph_dense_options){.activation = "rellu"}, &y));
  CHECK(y == 0);
  hr_graph_release(graph);
}

void run_op_helpers_tests(void) {
  RUN(null_options_and_zero_fields_mean_the_defaults);
  RUN(a_result_may_replace_its_input);
  RUN(a_helper_reports_bad_arguments);
}
