/* Null and wrong-kind handles, and null pointers. In each call, BAD is the only thing wrong.
 * tests/project checks that every handle argument of the header has its line here. */

#include "support.h"

static void* BAD;

/* A handle of another kind than BAD's parameter takes: a transferer, or else a tensor. */
static void* stranger;

#define REFUSES_NULL(call) (BAD = NULL, FAILS(HR_ERROR_HANDLE, "null", call))
#define REFUSES_STRANGER(call) (BAD = stranger, FAILS(HR_ERROR_HANDLE, "handle", call))
#define REFUSES(call) (REFUSES_NULL(call), REFUSES_STRANGER(call))

/* Valid arguments, and room for results. */
static Problem* p;
static hr_tensor* tensor;
static hr_transferer* transferer;
static float number;
static hr_tensor* tensor_out;
static hr_tensor_map* map_out;
static int64_t count;
static const char* text;
static hr_text* text_out;
static double real;

static void check_tensor_functions(void) {
  hr_tensor_info info = {.struct_size = sizeof info};
  const hr_array array = describe(&number, HR_FLOAT32, 0, NULL, NULL);
  void* managed;
  REFUSES(hr_tensor_get_info(BAD, &info));
  REFUSES(hr_tensor_wait(BAD, 0));
  REFUSES(hr_tensor_read(BAD, &number, sizeof number));
  REFUSES(hr_tensor_to(BAD, device, &tensor_out));
  REFUSES(hr_tensor_clone(BAD, &tensor_out));
  REFUSES(hr_tensor_reshape(BAD, SHAPE(1), &tensor_out));
  REFUSES(hr_tensor_index(BAD, NULL, 0, &tensor_out));
  REFUSES(hr_tensor_to_text(BAD, &text_out));
  REFUSES(hr_text_get(BAD, &text));
  REFUSES(hr_tensor_retain(BAD, &tensor_out));
  REFUSES(hr_tensor_to_dlpack(BAD, 1, -1, NULL, &managed));
  REFUSES(hr_tensor_map_set(BAD, "x", tensor));
  REFUSES(hr_tensor_map_set(p->batch, "x", BAD));
  REFUSES(hr_tensor_map_get(BAD, "label", &tensor_out));
  REFUSES(hr_tensor_map_size(BAD, &count));
  REFUSES(hr_tensor_map_name(BAD, 0, &text));
  REFUSES(hr_tensor_map_describe(BAD, "line", &text_out));
  REFUSES(hr_tensor_map_wait(BAD, 0));
  REFUSES(hr_tensor_map_write_safetensors(BAD, "unwritten"));

  REFUSES_NULL(hr_tensor_from_array(BAD, HR_COPY_NEVER, &tensor_out));
  REFUSES_NULL(hr_tensor_from_array(&array, HR_COPY_NEVER, BAD));
  REFUSES_NULL(hr_tensor_borrow(BAD, HR_FLOAT32, SHAPE(1), &tensor_out));
  REFUSES_NULL(hr_tensor_borrow(&number, HR_FLOAT32, 1, BAD, &tensor_out));
  REFUSES_NULL(hr_tensor_zeros(HR_FLOAT32, SHAPE(1), device, BAD));
  REFUSES_NULL(hr_tensor_read_idx(BAD, &tensor_out));
  REFUSES_NULL(hr_tensor_read_npy(BAD, &tensor_out));
  REFUSES_NULL(hr_tensor_index(tensor, BAD, 1, &tensor_out));
  REFUSES_NULL(hr_tensor_to_text(tensor, BAD));
  REFUSES_NULL(hr_tensor_get_info(tensor, BAD));
  REFUSES_NULL(hr_tensor_read(tensor, BAD, sizeof number));
  REFUSES_NULL(hr_tensor_to_dlpack(tensor, 1, -1, NULL, BAD));
  REFUSES_NULL(hr_tensor_from_dlpack(BAD, 1, HR_COPY_NEVER, &tensor_out));
  REFUSES_NULL(hr_tensor_map_create(BAD));
  REFUSES_NULL(hr_tensor_map_set(p->batch, BAD, tensor));
  REFUSES_NULL(hr_tensor_map_size(p->batch, BAD));
  REFUSES_NULL(hr_tensor_map_name(p->batch, 0, BAD));
  REFUSES_NULL(hr_tensor_map_read_safetensors(BAD, &map_out));
  REFUSES_NULL(hr_tensor_map_write_safetensors(p->batch, BAD));
}

static void check_graph_functions(void) {
  hr_value_info info = {.struct_size = sizeof info};
  const hr_value x = input(p->graph, "x", HR_FLOAT32, NULL, SHAPE(1));
  hr_value y;
  REFUSES(hr_graph_input(BAD, "y", HR_FLOAT32, SHAPE(1), NULL, &y));
  REFUSES(hr_graph_parameter(BAD, "y", SHAPE(1), NULL, &y));
  REFUSES(hr_graph_parameter_from(BAD, "y", tensor, &y));
  REFUSES(hr_graph_parameter_from(p->graph, "y", BAD, &y));
  REFUSES(hr_graph_find_parameter(BAD, "head.bias", &y));
  REFUSES(hr_graph_constant(BAD, tensor, &y));
  REFUSES(hr_graph_constant(p->graph, BAD, &y));
  REFUSES(hr_graph_scalar(BAD, 1, x, &y));
  REFUSES(hr_graph_apply(BAD, CALL("relu", INPUTS(x)), &y, 1));
  REFUSES(hr_graph_apply_with_parameters(BAD, CALL("rms_norm", INPUTS(x)), &x, 1, &y, 1));
  REFUSES_NULL(
      hr_graph_apply_with_parameters(p->graph, CALL("rms_norm", INPUTS(x)), BAD, 1, &y, 1));
  int64_t count;
  REFUSES(hr_graph_count_results(BAD, CALL("relu", INPUTS(x)), &count));
  REFUSES_NULL(hr_graph_count_results(p->graph, BAD, &count));
  REFUSES_NULL(hr_graph_count_results(p->graph, CALL("relu", INPUTS(x)), BAD));
  const hr_custom_op no_function = {.struct_size = sizeof no_function};
  REFUSES(hr_graph_custom_op(BAD, &no_function, &y));
  REFUSES_NULL(hr_graph_custom_op(p->graph, BAD, &y));
  hr_text* description;
  REFUSES(hr_graph_begin_scope(BAD, "block"));
  REFUSES_NULL(hr_graph_begin_scope(p->graph, BAD));
  REFUSES(hr_graph_end_scope(BAD));
  REFUSES(hr_graph_initialize(BAD, NAMES("*"), "normal", NULL, 0));
  REFUSES_NULL(hr_graph_initialize(p->graph, NAMES("*"), BAD, NULL, 0));
  REFUSES(hr_graph_freeze_batch_norm(BAD, NAMES("*")));
  REFUSES(hr_graph_freeze_parameters(BAD, NAMES("*")));
  REFUSES(hr_graph_index(BAD, x, NULL, 0, &y));
  REFUSES_NULL(hr_graph_index(p->graph, x, BAD, 1, &y));
  REFUSES(hr_graph_describe(BAD, "line", &description));
  REFUSES_NULL(hr_graph_describe(p->graph, BAD, &description));
  REFUSES_NULL(hr_graph_describe(p->graph, "line", BAD));
  REFUSES(hr_graph_output(BAD, "y", x));
  REFUSES(hr_graph_value_info(BAD, x, &info));
  const hr_inclusion nothing = {.struct_size = sizeof nothing};
  REFUSES(hr_graph_include(BAD, p->model, &nothing, &y));
  REFUSES(hr_graph_include(p->graph, BAD, &nothing, &y));
  REFUSES_NULL(hr_graph_include(p->graph, p->model, BAD, &y));

  REFUSES_NULL(hr_graph_create(BAD));
  REFUSES_NULL(hr_graph_input(p->graph, BAD, HR_FLOAT32, SHAPE(1), NULL, &y));
  REFUSES_NULL(hr_graph_input(p->graph, "y", HR_FLOAT32, SHAPE(1), NULL, BAD));
  REFUSES_NULL(hr_graph_parameter(p->graph, "y", SHAPE(1), NULL, BAD));
  REFUSES_NULL(hr_graph_apply(p->graph, BAD, &y, 1));
  REFUSES_NULL(hr_graph_apply(p->graph, CALL(BAD, INPUTS(x)), &y, 1));
  REFUSES_NULL(hr_graph_apply(p->graph, CALL("relu", .inputs = BAD, .input_count = 1), &y, 1));
  REFUSES_NULL(
      hr_graph_apply(p->graph, CALL("cast", INPUTS(x), WITH(STRING("dtype", BAD))), &y, 1));
  REFUSES_NULL(hr_graph_apply(p->graph, CALL("relu", .name = "y", INPUTS(x)), BAD, 1));
  REFUSES_NULL(hr_graph_value_info(p->graph, x, BAD));
  OK(hr_graph_parameter(p->graph, "y", SHAPE(1), NULL, &y)); /* No refusal took the name. */
}

static void check_predictor_functions(void) {
  hr_predictor* predictor;
  int64_t count;
  hr_value_info info = {.struct_size = sizeof info};
  hr_buffer buffer = {sizeof buffer, p->features, FEATURES, HR_FLOAT32};
  REFUSES(hr_predictor_create(BAD, NULL, 0, &predictor));
  REFUSES_NULL(hr_predictor_create(p->model, NULL, 0, BAD));
  OK(hr_predictor_create(p->model, NAMES("logits"), &predictor));
  REFUSES(hr_predictor_input_count(BAD, &count));
  REFUSES(hr_predictor_output_count(BAD, &count));
  REFUSES(hr_predictor_input_info(BAD, 0, &info));
  REFUSES(hr_predictor_output_info(BAD, 0, &info));
  REFUSES(hr_predictor_run(BAD, &buffer, 1, &buffer, 1, NULL));
  REFUSES(hr_predictor_swap(BAD, p->model, NULL));
  REFUSES(hr_predictor_swap(predictor, BAD, NULL));
  REFUSES(hr_predictor_version(BAD, &count));
  REFUSES_NULL(hr_predictor_input_count(predictor, BAD));
  REFUSES_NULL(hr_predictor_output_count(predictor, BAD));
  REFUSES_NULL(hr_predictor_input_info(predictor, 0, BAD));
  REFUSES_NULL(hr_predictor_output_info(predictor, 0, BAD));
  REFUSES_NULL(hr_predictor_run(predictor, BAD, 1, &buffer, 1, NULL));
  REFUSES_NULL(hr_predictor_run(predictor, &buffer, 1, BAD, 1, NULL));
  REFUSES_NULL(hr_predictor_version(predictor, BAD));
  hr_predictor_release(predictor);
}

static void check_decoder_functions(void) {
  hr_graph* graph;
  hr_decoder* decoder;
  OK(hr_graph_create(&graph));
  const hr_value past = input(graph, "past", HR_FLOAT32, NULL, SHAPE(1));
  const hr_value x = input(graph, "x", HR_FLOAT32, NULL, SHAPE(1));
  hr_model* model = finish_model(graph, "present", apply(graph, CALL("add", INPUTS(past, x))));
  REFUSES(hr_decoder_create(BAD, NULL, &decoder));
  REFUSES_NULL(hr_decoder_create(model, NULL, BAD));
  OK(hr_decoder_create(model, NULL, &decoder));
  REFUSES(hr_decoder_run(BAD, p->batch, &map_out));
  REFUSES(hr_decoder_run(decoder, BAD, &map_out));
  REFUSES(hr_decoder_length(BAD, &count));
  REFUSES(hr_decoder_state(BAD, &map_out));
  REFUSES(hr_decoder_reset(BAD));
  REFUSES_NULL(hr_decoder_run(decoder, p->batch, BAD));
  REFUSES_NULL(hr_decoder_length(decoder, BAD));
  REFUSES_NULL(hr_decoder_state(decoder, BAD));
  hr_decoder_release(decoder);
  hr_model_release(model);
}

static void check_model_functions(void) {
  hr_value_info info = {.struct_size = sizeof info};
  hr_non_finite_report report = {.struct_size = sizeof report};
  hr_node_info node = {.struct_size = sizeof node};
  hr_model* model;
  hr_bound_call* call;
  hr_names* names;
  REFUSES(hr_model_create(BAD, device, 0, &model));
  REFUSES(hr_model_create_with_precision(BAD, device, 0, "float32", &model));
  REFUSES(hr_model_device(BAD, &text));
  REFUSES(hr_model_precision(BAD, &text));
  REFUSES(hr_model_run(BAD, p->batch, NULL, 0, NULL, &map_out));
  REFUSES(hr_model_run(p->model, BAD, NULL, 0, NULL, &map_out));
  REFUSES_STRANGER(hr_model_run(p->model, p->batch, NULL, 0, BAD, &map_out));
  REFUSES(hr_model_bind(BAD, p->batch, p->batch, &call));
  REFUSES(hr_model_bind(p->model, BAD, p->batch, &call));
  REFUSES(hr_model_bind(p->model, p->batch, BAD, &call));
  REFUSES_NULL(hr_model_bind(p->model, p->batch, p->batch, BAD));
  REFUSES(hr_bound_call_run(BAD));
  REFUSES(hr_model_gradients(BAD, p->batch, "loss", NULL, 0, 0, &map_out));
  REFUSES(hr_model_gradients(p->model, BAD, "loss", NULL, 0, 0, &map_out));
  REFUSES(hr_model_find_non_finite(BAD, p->batch, NULL, 1, &report, NULL));
  REFUSES(hr_model_find_non_finite(p->model, BAD, NULL, 1, &report, NULL));
  REFUSES_NULL(hr_model_find_non_finite(p->model, p->batch, NULL, 1, BAD, NULL));
  REFUSES(hr_model_parameters(BAD, &map_out));
  REFUSES(hr_model_load_parameters(BAD, p->batch, 0));
  REFUSES(hr_model_load_parameters(p->model, BAD, 0));
  REFUSES(hr_model_load_parameters_file(BAD, "absent", 0));
  REFUSES(hr_model_load_parameters_with_keys(BAD, p->batch, 0, &names, &names));
  REFUSES(hr_model_load_parameters_with_keys(p->model, BAD, 0, &names, &names));
  REFUSES(hr_model_load_parameters_file_with_keys(BAD, "absent", 0, &names, &names));
  REFUSES(hr_names_size(BAD, &count));
  REFUSES(hr_names_get(BAD, 0, &text));
  REFUSES(hr_model_save(BAD, "unwritten", NULL, 0));
  REFUSES(hr_model_to_bytes(BAD, "onnx", NULL, 0, &tensor_out));
  REFUSES(hr_model_input_count(BAD, &count));
  REFUSES(hr_model_input_info(BAD, 0, &info));
  REFUSES(hr_model_output_count(BAD, &count));
  REFUSES(hr_model_output_info(BAD, 0, &info));
  REFUSES(hr_model_node_count(BAD, &count));
  REFUSES(hr_model_node_info(BAD, 0, &node));
  REFUSES(hr_model_layer_count(BAD, &count));
  REFUSES(hr_model_layer_info(BAD, 0, &info));
  REFUSES(hr_model_describe(BAD, "line", &text_out));

  REFUSES_NULL(hr_model_create(p->graph, device, 0, BAD));
  REFUSES_NULL(hr_model_run(p->model, p->batch, NAMES(BAD), NULL, &map_out));
  REFUSES_NULL(hr_model_run(p->model, p->batch, NULL, 0, NULL, BAD));
  REFUSES_NULL(hr_model_load_parameters_with_keys(p->model, p->batch, 0, BAD, &names));
  REFUSES_NULL(hr_model_load_parameters_with_keys(p->model, p->batch, 0, &names, BAD));
  REFUSES_NULL(hr_model_load(BAD, device, &model));
  REFUSES_NULL(hr_model_load("absent", device, BAD));
  REFUSES_NULL(hr_model_save(p->model, BAD, NULL, 0));
  REFUSES_NULL(hr_model_create_with_precision(p->graph, device, 0, BAD, &model));
  REFUSES_NULL(hr_model_load_with_precision(BAD, device, "float32", &model));
  REFUSES_NULL(hr_model_load_bytes_with_precision("x", 1, device, BAD, &model));
  REFUSES_NULL(hr_model_load_bytes(BAD, 1, device, &model));
  REFUSES_NULL(hr_model_load_bytes("x", 1, device, BAD));
  REFUSES_NULL(hr_model_to_bytes(p->model, BAD, NULL, 0, &tensor_out));
  REFUSES_NULL(hr_model_to_bytes(p->model, "onnx", NULL, 0, BAD));
  REFUSES_NULL(hr_model_input_count(p->model, BAD));
  REFUSES_NULL(hr_model_node_info(p->model, 0, BAD));
}

static void check_quantization_functions(void) {
  hr_quantization_report_info info = {.struct_size = sizeof info};
  hr_quantized_layer layer = {.struct_size = sizeof layer};
  hr_quantization_report* report;
  hr_model* small;
  REFUSES(hr_model_quantize(BAD, "int8", NULL, &small));
  REFUSES(hr_model_quantization_report(BAD, p->batch, "int8", NULL, &report));
  REFUSES(hr_model_quantization_report(p->model, BAD, "int8", NULL, &report));
  REFUSES(hr_quantization_report_get_info(BAD, &info));
  REFUSES(hr_quantization_report_layer(BAD, 0, &layer));
  REFUSES(hr_quantization_report_output(BAD, 0, &text, &real));

  OK(hr_model_quantization_report(p->model, p->batch, "int8", NULL, &report));
  REFUSES_NULL(hr_model_quantize(p->model, BAD, NULL, &small));
  REFUSES_NULL(hr_quantization_report_layer(report, 0, BAD));
  REFUSES_NULL(hr_quantization_report_output(report, 0, &text, BAD));
  hr_quantization_report_release(report);
}

static void check_profile_functions(void) {
  const hr_network_call call = {
      .struct_size = sizeof call,
      .network = "alexnet",
      .x = input(p->graph, "image", HR_FLOAT32, NULL, SHAPE(1, 3, 64, 64))};
  hr_profile_info info = {.struct_size = sizeof info};
  hr_layer_profile layer = {.struct_size = sizeof layer};
  hr_kind_profile kind = {.struct_size = sizeof kind};
  hr_block_profile block = {.struct_size = sizeof block};
  hr_profile* profile;
  hr_tracer* tracer;
  hr_value features;
  int32_t finished;
  REFUSES(hr_graph_network(BAD, &call, NULL, &features));
  REFUSES_STRANGER(hr_graph_network(p->graph, &call, BAD, &features));
  REFUSES(hr_model_summary(BAD, &text));
  REFUSES(hr_model_profile(BAD, p->batch, NULL, &profile));
  REFUSES(hr_model_profile(p->model, BAD, NULL, &profile));
  REFUSES(hr_model_begin_profile(BAD, p->batch, NULL, &profile));
  REFUSES(hr_model_begin_profile(p->model, BAD, NULL, &profile));
  REFUSES(hr_profile_advance(BAD, &finished));
  REFUSES(hr_profile_get_info(BAD, &info));
  REFUSES(hr_profile_layer(BAD, 0, &layer));
  REFUSES(hr_profile_kind(BAD, 0, &kind));
  REFUSES(hr_profile_block(BAD, 0, &block));
  REFUSES(hr_profile_render(BAD, "table", &text));
  REFUSES(hr_profile_save(BAD, "absent.txt", NULL));
  REFUSES(hr_tracer_close(BAD));

  OK(hr_model_profile(p->model, p->batch, NULL, &profile));
  REFUSES_NULL(hr_graph_network(p->graph, BAD, NULL, &features));
  REFUSES_NULL(hr_graph_network(p->graph, &call, NULL, BAD));
  REFUSES_NULL(hr_model_summary(p->model, BAD));
  REFUSES_NULL(hr_profile_advance(profile, BAD));
  REFUSES_NULL(hr_profile_layer(profile, 0, BAD));
  REFUSES_NULL(hr_profile_render(profile, BAD, &text));
  REFUSES_NULL(hr_profile_save(profile, BAD, "table"));
  REFUSES_NULL(hr_tracer_create(BAD, 0, &tracer));
  hr_profile_release(profile);
}

static void check_source_functions(void) {
  const hr_array array = describe(&number, HR_FLOAT32, SHAPE(1), NULL);
  const hr_tensor_spec spec = {.struct_size = sizeof spec, .name = "x", .dtype = HR_FLOAT32};
  const hr_ctf_stream stream = {.struct_size = sizeof stream, .name = "x", .dimension = 1};
  const int64_t length = 1;
  hr_source* source;
  REFUSES(hr_source_add_array(BAD, "x", &array));
  REFUSES(hr_source_add_tensor(BAD, "x", tensor));
  REFUSES(hr_source_add_tensor(p->source, "x", BAD));
  REFUSES(hr_source_add_file(BAD, "x", "absent"));
  REFUSES(hr_source_add_sequences(BAD, "x", &array, &length, 1));
  REFUSES(hr_source_add_jagged(BAD, "x", &array, (const void*[]){&number}, NULL, 1));
  REFUSES(hr_source_row_count(BAD, &count));
  REFUSES(hr_source_stream_count(BAD, &count));
  REFUSES(hr_source_stream_info(BAD, 0, &(hr_value_info){.struct_size = sizeof(hr_value_info)}));
  REFUSES(hr_source_create_windows(BAD, 1, 0, 1, NULL, 0, &source));
  REFUSES(hr_source_split(BAD, 0.5, 0, 0, &source, &source));
  REFUSES(hr_source_row_indices(BAD, &count, 1));

  REFUSES_NULL(hr_source_create_arrays(BAD));
  REFUSES_NULL(hr_source_add_array(p->source, "x", BAD));
  REFUSES_NULL(hr_source_add_sequences(p->source, "x", &array, BAD, 1));
  REFUSES_NULL(hr_source_add_jagged(p->source, "x", &array, (const void*[]){BAD}, NULL, 1));
  REFUSES_NULL(hr_source_create_ctf(BAD, &stream, 1, NULL, &source));
  REFUSES_NULL(hr_source_create_iterable(NULL, NULL, NULL, NULL, &source));
  REFUSES_NULL(hr_source_split(p->source, 0.5, 0, 0, &source, BAD));
  REFUSES_NULL(hr_source_row_indices(p->source, BAD, ROWS));
  REFUSES_NULL(hr_source_create_indexed(&spec, 1, 1, NULL, NULL, NULL, &source));
  REFUSES_NULL(hr_source_create_fill(&spec, 1, NULL, NULL, NULL, NULL, &source));
}

static void check_feeder_functions(void) {
  hr_feeder_state state = {.struct_size = sizeof state};
  hr_feeder_stats stats = {.struct_size = sizeof stats};
  hr_feeder* feeder;
  int64_t ticket;
  OK(hr_feeder_begin_epoch(p->feeder, &ticket));
  REFUSES(hr_feeder_create(BAD, NULL, &feeder));
  REFUSES(hr_feeder_begin_epoch(BAD, &ticket));
  REFUSES(hr_feeder_next(BAD, ticket, 0, &map_out));
  REFUSES(hr_feeder_batch_count(BAD, &count));
  REFUSES(hr_feeder_set_epoch(BAD, 0));
  REFUSES(hr_feeder_get_state(BAD, &state));
  REFUSES(hr_feeder_set_state(BAD, &state));
  REFUSES(hr_feeder_get_stats(BAD, &stats));
  REFUSES(hr_feeder_close(BAD));

  REFUSES_NULL(hr_feeder_create(p->source, NULL, BAD));
  REFUSES_NULL(hr_feeder_begin_epoch(p->feeder, BAD));
  REFUSES_NULL(hr_feeder_next(p->feeder, ticket, -1, BAD));
  REFUSES_NULL(hr_feeder_set_state(p->feeder, BAD));
  OK(hr_feeder_get_state(p->feeder, &state));
  CHECK(state.epoch == 0 && state.batches == 0);
}

static void check_transferer_functions(void) {
  const hr_tensor_spec spec = {.struct_size = sizeof spec, .name = "x", .dtype = HR_FLOAT32};
  REFUSES(hr_transferer_reserve(BAD, &spec, 1, &map_out));
  REFUSES(hr_transferer_submit(BAD, p->batch, &map_out));
  REFUSES(hr_transferer_submit(transferer, BAD, &map_out));
  REFUSES(hr_transferer_download(BAD, p->batch, &map_out));
  REFUSES(hr_transferer_download(transferer, BAD, &map_out));

  REFUSES_NULL(hr_transferer_create(device, 2, BAD));
  REFUSES_NULL(hr_transferer_reserve(transferer, BAD, 1, &map_out));
}

static void check_trainer_functions(void) {
  float before[PARAMETERS];
  float after[PARAMETERS];
  hr_progress progress = {.struct_size = sizeof progress};
  hr_optimizer sgd;
  hr_optimizer_init(&sgd, sizeof sgd, HR_SGD);
  hr_trainer* trainer;
  hr_model* average;
  hr_names* keys;
  hr_job* job;
  read_parameters(p->model, before, PARAMETERS);
  OK(hr_trainer_begin_fit(p->trainer, p->feeder, 1, &job));
  REFUSES(hr_trainer_create(BAD, &sgd, NULL, &trainer));
  REFUSES(hr_trainer_get_lr(BAD, &real));
  REFUSES(hr_trainer_set_lr(BAD, 1));
  REFUSES(hr_trainer_reset_carry(BAD));
  REFUSES(hr_trainer_step(BAD, p->batch, NULL, 0, NULL));
  REFUSES(hr_trainer_step(p->trainer, BAD, NULL, 0, NULL));
  REFUSES(hr_trainer_fit(BAD, p->feeder, 1, NULL));
  REFUSES(hr_trainer_fit(p->trainer, BAD, 1, NULL));
  REFUSES(hr_trainer_evaluate(BAD, p->feeder, NAMES("loss"), &real));
  REFUSES(hr_trainer_evaluate(p->trainer, BAD, NAMES("loss"), &real));
  REFUSES(hr_trainer_begin_fit(BAD, p->feeder, 1, &job));
  REFUSES(hr_trainer_begin_fit(p->trainer, BAD, 1, &job));
  REFUSES(hr_trainer_begin_evaluate(BAD, p->feeder, NAMES("loss"), &job));
  REFUSES(hr_trainer_begin_evaluate(p->trainer, BAD, NAMES("loss"), &job));
  REFUSES(hr_trainer_fit_with_options(BAD, p->feeder, 1, NULL, NULL, NULL));
  REFUSES(hr_trainer_fit_with_options(p->trainer, BAD, 1, NULL, NULL, NULL));
  REFUSES(hr_trainer_begin_fit_with_options(BAD, p->feeder, 1, NULL, &job));
  REFUSES(hr_trainer_begin_fit_with_options(p->trainer, BAD, 1, NULL, &job));
  REFUSES(hr_model_evaluate(BAD, p->feeder, NAMES("loss"), NULL, &real));
  REFUSES(hr_model_evaluate(p->model, BAD, NAMES("loss"), NULL, &real));
  REFUSES(hr_model_begin_evaluate(BAD, p->feeder, NAMES("loss"), NULL, &job));
  REFUSES(hr_model_begin_evaluate(p->model, BAD, NAMES("loss"), NULL, &job));
  REFUSES(hr_trainer_apply_gradients(BAD, p->batch));
  REFUSES(hr_trainer_apply_gradients(p->trainer, BAD));
  REFUSES(hr_trainer_report_metric(BAD, 1, "min"));
  REFUSES(hr_trainer_ema_model(BAD, &average));
  REFUSES(hr_trainer_get_history(BAD, &map_out));
  REFUSES(hr_trainer_get_best_epoch(BAD, &count));
  REFUSES(hr_trainer_set_metadata(BAD, NULL, NULL, 0));
  REFUSES(hr_trainer_get_metadata(BAD, &keys, &keys));
  REFUSES(hr_job_result_count(BAD, &count));
  REFUSES(hr_trainer_get_steps(BAD, &count));
  REFUSES(hr_trainer_get_skipped_steps(BAD, &count));
  REFUSES(hr_trainer_get_on_non_finite(BAD, &text));
  REFUSES(hr_trainer_set_on_non_finite(BAD, "skip"));
  REFUSES(hr_trainer_save(BAD, "refused", NULL));
  REFUSES_STRANGER(hr_trainer_save(p->trainer, "refused", BAD));
  REFUSES(hr_trainer_load(BAD, "refused", NULL));
  REFUSES_STRANGER(hr_trainer_load(p->trainer, "refused", BAD));
  REFUSES(hr_job_set_log(BAD, "refused", NULL));
  REFUSES(hr_job_advance(BAD, &progress));
  REFUSES(hr_job_results(BAD, &real, 1));

  REFUSES_NULL(hr_trainer_create(p->model, &sgd, NULL, BAD));
  REFUSES_NULL(hr_trainer_set_on_non_finite(p->trainer, BAD));
  REFUSES_NULL(hr_trainer_get_lr(p->trainer, BAD));
  REFUSES_NULL(hr_trainer_step(p->trainer, p->batch, NAMES("loss"), BAD));
  REFUSES_NULL(hr_trainer_evaluate(p->trainer, p->feeder, NAMES("loss"), BAD));
  REFUSES_NULL(hr_trainer_save(p->trainer, BAD, NULL));
  REFUSES_NULL(hr_trainer_load(p->trainer, BAD, NULL));
  REFUSES_NULL(hr_job_set_log(job, BAD, NULL));
  REFUSES_NULL(hr_log_scalar(BAD, "tag", 1, 0));
  REFUSES_NULL(hr_log_scalar("refused", BAD, 1, 0));
  REFUSES_NULL(hr_job_advance(job, BAD));
  hr_job_release(job);
  read_parameters(p->model, after, PARAMETERS);
  CHECK(same_floats(before, after, PARAMETERS));
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the callback's type fixes it. */
static hr_status sum_alone(void* context, float* values, int64_t length) {
  (void)context, (void)values, (void)length;
  return HR_OK;
}

static hr_status send_alone(void* context, void* data, int64_t bytes, int32_t root) {
  (void)context, (void)data, (void)bytes, (void)root;
  return HR_OK;
}

static void check_group_functions(void) {
  hr_group_info info = {.struct_size = sizeof info};
  hr_group* group;
  REFUSES(hr_group_get_info(BAD, &info));
  REFUSES(hr_group_device(BAD, &text));
  REFUSES(hr_group_all_reduce(BAD, &number, 1));
  REFUSES(hr_group_broadcast(BAD, &number, sizeof number, 0));
  REFUSES(hr_group_barrier(BAD));
  REFUSES(hr_group_all_reduce_tensor(BAD, NULL));
  REFUSES(hr_group_set_device_all_reduce(BAD, NULL));
  REFUSES(hr_group_set_timeout(BAD, 1));
  REFUSES(hr_group_get_timeout(BAD, &count));
  REFUSES(hr_group_set_interrupt(BAD, NULL, NULL));

  REFUSES_NULL(hr_group_create_mpi(BAD));
  REFUSES_NULL(hr_group_create(0, 1, 0, NULL, NULL, NULL, NULL, &group));

  OK(hr_group_create(0, 1, 0, sum_alone, send_alone, NULL, NULL, &group));
  REFUSES(hr_group_all_reduce_tensor(group, BAD));
  hr_group_release(group);
}

static void library_functions_refuse_null(void) {
  REFUSES_NULL(hr_get_isa(BAD));
  REFUSES_NULL(hr_get_num_threads(BAD));
  REFUSES_NULL(hr_device_count(BAD));
  REFUSES_NULL(hr_device_name(0, BAD));
  REFUSES_NULL(hr_cuda_unavailable_reason(BAD));
  REFUSES_NULL(hr_device_stream(device, BAD));
  REFUSES_NULL(hr_device_memory_stats(device, BAD));
  REFUSES_NULL(hr_add_library_directory(BAD));
  REFUSES_NULL(hr_python_install(BAD));
}

/* Releasing null is no failure, so it leaves the latest message alone. */
static void release_accepts_null(void) {
  const hr_status status = hr_set_num_threads(-12345);
  BAD = NULL;
  hr_tensor_release(BAD);
  hr_tensor_map_release(BAD);
  hr_graph_release(BAD);
  hr_bound_call_release(BAD);
  hr_decoder_release(BAD);
  hr_predictor_release(BAD);
  hr_model_release(BAD);
  hr_names_release(BAD);
  hr_text_release(BAD);
  hr_source_release(BAD);
  hr_feeder_release(BAD);
  hr_transferer_release(BAD);
  hr_group_release(BAD);
  hr_trainer_release(BAD);
  hr_job_release(BAD);
  hr_profile_release(BAD);
  hr_quantization_report_release(BAD);
  hr_tracer_release(BAD);
  FAILS(HR_ERROR_VALUE, "-12345", status);
}

static void bad_handles_are_refused(void) {
  p = open_problem();
  tensor = borrow(&number, HR_FLOAT32, SHAPE(1));
  OK(hr_transferer_create(device, 2, &transferer));
  stranger = transferer;
  check_tensor_functions();
  check_graph_functions();
  check_model_functions();
  check_decoder_functions();
  check_predictor_functions();
  check_profile_functions();
  check_quantization_functions();
  check_source_functions();
  check_feeder_functions();
  check_group_functions();
  check_trainer_functions();
  stranger = tensor;
  check_transferer_functions();
  CHECK(!tensor_out && !map_out);
  hr_transferer_release(transferer);
  hr_tensor_release(tensor);
  close_problem(p);
}

void run_handle_tests(void) {
  RUN(bad_handles_are_refused);
  RUN(library_functions_refuse_null);
  RUN(release_accepts_null);
}
