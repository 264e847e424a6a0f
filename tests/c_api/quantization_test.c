/* Quantizing a model, and the report on it. */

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
  CHECK(strcmp(layer.precision, strcmp(device, "cpu") == 0 ? "int8" : "float32") == 0);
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

void run_quantization_tests(void) {
  RUN(a_quantized_model_outlives_the_original_and_is_not_trained);
  RUN(a_report_has_the_layers_that_are_not_left_out);
}
