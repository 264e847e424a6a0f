/* Decoders, over a model that gives the sum of all that it has seen. */

#include "support.h"

static hr_model* create_total(void) {
  hr_graph* graph;
  OK(hr_graph_create(&graph));
  const hr_value past = input(graph, "past", HR_FLOAT32, "steps", SHAPE(1));
  const hr_value x = input(graph, "x", HR_FLOAT32, NULL, SHAPE(2));
  const hr_value seen = apply(graph, CALL("concat", INPUTS(past, x)));
  OK(hr_graph_output(graph, "present", seen));
  return finish_model(graph, "total", apply(graph, CALL("sum", INPUTS(seen))));
}

static float total_after(hr_decoder* decoder, float first, float second) {
  float x[] = {first, second};
  float total;
  hr_tensor_map* inputs = map_of("x", borrow(x, HR_FLOAT32, SHAPE(2)));
  hr_tensor_map* outputs;
  OK(hr_decoder_run(decoder, inputs, &outputs));
  read_from(outputs, "total", &total, sizeof total);
  hr_tensor_map_release(outputs);
  hr_tensor_map_release(inputs);
  return total;
}

static void a_decoder_keeps_its_model_and_its_cache(void) {
  hr_model* model = create_total();
  hr_decoder* decoder;
  hr_tensor_map* state;
  float seen[4];
  int64_t length;
  OK(hr_decoder_create(model, NULL, &decoder));
  hr_model_release(model);
  CHECK(total_after(decoder, 1, 2) == 3);
  CHECK(total_after(decoder, 4, 8) == 15);
  OK(hr_decoder_length(decoder, &length));
  CHECK(length == 4);
  OK(hr_decoder_state(decoder, &state));
  OK(hr_decoder_reset(decoder));
  CHECK(total_after(decoder, 5, 5) == 10);
  hr_decoder_release(decoder);
  read_from(state, "past", seen, sizeof seen);
  CHECK(same_floats(seen, (float[]){1, 2, 4, 8}, 4));
  hr_tensor_map_release(state);
}

static void a_decoder_checks_its_options(void) {
  hr_model* model = create_total();
  hr_decoder* decoder;
  const hr_carry link = {sizeof link, "past", "future"};
  hr_decoder_options options = {.struct_size = sizeof options, .carry = &link, .carry_count = 1};
  FAILS(HR_ERROR_NAME, "no output 'future'", hr_decoder_create(model, &options, &decoder));
  options.carry_count = 0;
  FAILS(HR_ERROR_VALUE, "at least one", hr_decoder_create(model, &options, &decoder));
  options.struct_size = 0;
  FAILS(HR_ERROR_VALUE, "struct_size", hr_decoder_create(model, &options, &decoder));
  FAILS(HR_ERROR_HANDLE, "decoder", hr_decoder_reset((hr_decoder*)model));
  hr_model_release(model);
}

void run_decoder_tests(void) {
  RUN(a_decoder_keeps_its_model_and_its_cache);
  RUN(a_decoder_checks_its_options);
}
