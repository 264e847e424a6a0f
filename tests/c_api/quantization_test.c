/* Quantizing a model, and the report on it. */

#include <stdio.h>
#include <string.h>

#include "support.h"

static void a_quantized_model_outlives_the_original_and_is_not_trained(void) {
  Problem* p = open_problem();
  hr_model* small;
  hr_model* refused;
  hr_tensor_map* results;
  hr_profile* profile;
  hr_layer_profile layer = {.struct_size = sizeof layer};
  const hr_profile_options once = {.struct_size = sizeof once, .repeats = 1};
  FAILS(HR_ERROR_VALUE, "not 'int7'", hr_model_quantize(p->model, "int7", NULL, &refused));
  OK(hr_model_quantize(p->model, "int8", NULL, &small));
  hr_model_release(p->model);
  p->model = small;

  OK(hr_model_profile(small, p->batch, &once, &profile));
  OK(hr_profile_layer(profile, 0, &layer));
  CHECK(strcmp(layer.precision, on_cpu() ? "int8" : "float32") == 0);
  printf("integer products by '%s'\n", layer.algorithm); /* For tests/cross. */
  FAILS(HR_ERROR_STATE, "quantized model cannot be trained",
        hr_model_gradients(small, p->batch, "loss", NULL, 0, 0, &results));
  hr_profile_release(profile);
  close_problem(p);
}

static void a_report_has_the_layers_that_are_not_left_out(void) {
  Problem* p = open_problem();
  hr_quantization_report* report;
  hr_quantization_report_info info = {.struct_size = sizeof info};
  hr_quantized_layer layer = {.struct_size = sizeof layer};
  hr_quantize_options options = {.struct_size = sizeof options};
  const char* name;
  double error;
  OK(hr_model_quantization_report(p->model, p->batch, "bfloat16", NULL, &report));
  OK(hr_quantization_report_get_info(report, &info));
  OK(hr_quantization_report_layer(report, 0, &layer));
  CHECK(info.layer_count == 2 && strstr(info.table, layer.name));
  CHECK(strcmp(layer.precision, "bfloat16") == 0 && layer.error > 0 && layer.error < 0.01);
  CHECK(layer.total_error == layer.error);
  OK(hr_quantization_report_output(report, 0, &name, &error));
  CHECK(strstr(info.table, name) && error > 0 && error < 0.01);
  FAILS(HR_ERROR_INDEX, "no layer", hr_quantization_report_layer(report, 2, &layer));

  hr_quantization_report* fewer;
  options.exclude = &layer.name;
  options.exclude_count = 1;
  OK(hr_model_quantization_report(p->model, p->batch, "int8", &options, &fewer));
  OK(hr_quantization_report_get_info(fewer, &info));
  CHECK(info.layer_count == 1);
  hr_quantization_report_release(fewer);
  hr_quantization_report_release(report);
  close_problem(p);
}

enum { MOST_ROWS = 8, DEPTH = 71, UNITS = 83 };

/* Integers whose scales come to 1, so that every precision holds them, and the sums are exact. */
static void check_exact_product(const char* precision, int32_t reduce_range, int64_t rows) {
  static float x[MOST_ROWS][DEPTH];
  static float weight[UNITS][DEPTH];
  static float y[MOST_ROWS][UNITS];
  const int largest = reduce_range ? 63 : 127;
  for (int k = 0; k < DEPTH; ++k) {
    for (int row = 0; row < rows; ++row)
      x[row][k] = (float)(k < 4 ? 255 : (k * 37 + row * 91) % 256);
    for (int unit = 0; unit < UNITS; ++unit) {
      const int extreme = unit % 2 == 0 ? largest : -largest;
      weight[unit][k] = (float)(k < 4 ? extreme : (k * 53 + unit * 29) % (2 * largest) - largest);
    }
  }
  hr_graph* graph;
  OK(hr_graph_create(&graph));
  const hr_value features = input(graph, "x", HR_FLOAT32, NULL, SHAPE(rows, DEPTH));
  hr_model* model = finish_model(graph, "y",
                                 apply(graph, CALL("dense", .name = "layer", INPUTS(features),
                                                   WITH(INT("units", UNITS), INT("bias", 0)))));
  hr_tensor_map* weights = map_of("layer.weight", borrow(weight, HR_FLOAT32, SHAPE(UNITS, DEPTH)));
  hr_tensor_map* inputs = map_of("x", borrow(x, HR_FLOAT32, SHAPE(rows, DEPTH)));
  const hr_quantize_options options = {.struct_size = sizeof options, .reduce_range = reduce_range};
  hr_model* small;
  hr_tensor_map* results;
  OK(hr_model_load_parameters(model, weights, 1));
  OK(hr_model_quantize(model, precision, &options, &small));
  OK(hr_model_run(small, inputs, NULL, 0, NULL, &results));
  read_from(results, "y", y, rows * sizeof y[0]);
  for (int place = 0; place < rows * UNITS; ++place) {
    float sum = 0;
    for (int k = 0; k < DEPTH; ++k) sum += x[place / UNITS][k] * weight[place % UNITS][k];
    CHECK(y[place / UNITS][place % UNITS] == sum);
  }
  hr_tensor_map_release(results);
  hr_tensor_map_release(inputs);
  hr_tensor_map_release(weights);
  hr_model_release(small);
  hr_model_release(model);
}

static void quantized_products_of_integers_are_exact(void) {
  for (int64_t rows = 1; rows <= MOST_ROWS; ++rows) {
    check_exact_product("int8", 0, rows);
    check_exact_product("int8", 1, rows);
    check_exact_product("float16", 0, rows);
    check_exact_product("bfloat16", 0, rows);
  }
}

void run_quantization_tests(void) {
  RUN(quantized_products_of_integers_are_exact);
  RUN(a_quantized_model_outlives_the_original_and_is_not_trained);
  RUN(a_report_has_the_layers_that_are_not_left_out);
}
