/* Profiles, traces and the model library. */

#include <stdio.h>
#include <string.h>

#include "support.h"

static void a_profile_is_read_once_it_has_finished(void) {
  Problem* p = open_problem();
  const hr_profile_options options = {.struct_size = sizeof options, .backward = 1, .repeats = 2};
  hr_profile_info info = {.struct_size = sizeof info};
  hr_layer_profile layer = {.struct_size = sizeof layer};
  hr_kind_profile kind = {.struct_size = sizeof kind};
  hr_profile* profile;
  const char* csv;
  const char* table;
  OK(hr_model_begin_profile(p->model, p->batch, &options, &profile));
  close_problem(p);
  FAILS(HR_ERROR_STATE, "not finished", hr_profile_get_info(profile, &info));
  for (int32_t finished = 0; !finished;) OK(hr_profile_advance(profile, &finished));

  OK(hr_profile_get_info(profile, &info));
  CHECK(info.repeats == 2 && info.parameters == PARAMETERS && info.kind_count == 2);
  OK(hr_profile_layer(profile, 0, &layer));
  CHECK(strcmp(layer.op, "dense") == 0 && layer.backward_ms > 0);
  CHECK(layer.rank == 2 && layer.shape[0] == ROWS && layer.shape[1] == HIDDEN);
  FAILS(HR_ERROR_INDEX, "no layer", hr_profile_layer(profile, info.layer_count, &layer));
  FAILS(HR_ERROR_INDEX, "no kind", hr_profile_kind(profile, -1, &kind));
  OK(hr_profile_render(profile, "csv", &csv));
  OK(hr_profile_render(profile, "table", &table));
  CHECK(strncmp(csv, "name,op,", 8) == 0 && strstr(table, "fully connected"));
  hr_profile_release(profile);
}

static void a_profile_has_blocks_and_the_geometry_of_convolutions(void) {
  hr_graph* graph;
  hr_value features;
  hr_model* model;
  OK(hr_graph_create(&graph));
  hr_network_call call = {.struct_size = sizeof call, .network = "resnet18"};
  call.x = input(graph, "image", HR_FLOAT32, "batch", SHAPE(1, 3, 32, 32));
  OK(hr_graph_network(graph, &call, NULL, &features));
  OK(hr_graph_output(graph, "features", features));
  OK(hr_model_create(graph, "cpu", 0, &model));

  hr_tensor* image;
  hr_tensor_map* inputs;
  OK(hr_tensor_zeros(HR_FLOAT32, SHAPE(1, 3, 32, 32), "cpu", &image));
  OK(hr_tensor_map_create(&inputs));
  OK(hr_tensor_map_set(inputs, "image", image));
  const hr_profile_options options = {.struct_size = sizeof options, .repeats = 1};
  hr_profile_info info = {.struct_size = sizeof info};
  hr_layer_profile layer = {.struct_size = sizeof layer};
  hr_block_profile block = {.struct_size = sizeof block};
  hr_profile* profile;
  OK(hr_model_profile(model, inputs, &options, &profile));
  OK(hr_profile_get_info(profile, &info));
  OK(hr_profile_layer(profile, 0, &layer));
  CHECK(layer.kernel_rank == 2 && layer.kernel_size[1] == 7 && layer.stride[0] == 2);
  CHECK(layer.groups == 1 && layer.block[0] == '\0' && info.block_count == 9);
  OK(hr_profile_block(profile, 1, &block));
  CHECK(strcmp(block.name, "layer1.0") == 0 && block.layer_count == 2 && block.share > 0);
  FAILS(HR_ERROR_INDEX, "no block", hr_profile_block(profile, info.block_count, &block));
  hr_profile_release(profile);
  hr_tensor_map_release(inputs);
  hr_tensor_release(image);
  hr_model_release(model);
  hr_graph_release(graph);
}

static void a_tracer_writes_its_file_when_it_is_closed(void) {
  static char text[1 << 16];
  char path[64];
  Problem* p = open_problem();
  hr_tracer* tracer;
  snprintf(path, sizeof path, "trace_%s.json", on_cpu() ? "cpu" : "cuda");
  OK(hr_tracer_create(path, 0, &tracer));
  OK(hr_trainer_fit(p->trainer, p->feeder, 1, NULL));
  OK(hr_tracer_close(tracer));
  FILE* file = fopen(path, "rb");
  CHECK(file);
  text[fread(text, 1, sizeof text - 1, file)] = '\0';
  fclose(file);
  CHECK(strstr(text, "\"gather\"") && strstr(text, "\"backward\"") &&
        strstr(text, "\"optimizer\""));
  CHECK(remove(path) == 0);
  OK(hr_tracer_close(tracer));
  CHECK(remove(path) != 0);
  hr_tracer_release(tracer);
  close_problem(p);
}

static void a_network_joins_a_graph(void) {
  hr_graph* graph;
  hr_value features;
  hr_value_info info = {.struct_size = sizeof info};
  OK(hr_graph_create(&graph));
  hr_network_call call = {.struct_size = sizeof call, .network = "resnet50"};
  FAILS(HR_ERROR_VALUE, "missing", hr_graph_network(graph, &call, NULL, &features));
  call.x = input(graph, "image", HR_FLOAT32, "batch", SHAPE(1, 3, 224, 224));
  OK(hr_graph_network(graph, &call, NULL, &features));
  OK(hr_graph_value_info(graph, features, &info));
  CHECK(info.rank == 2 && info.shape[1] == 2048 && strstr(hr_network_names(), call.network));
  hr_graph_release(graph);
}

void run_profile_tests(void) {
  RUN(a_profile_is_read_once_it_has_finished);
  RUN(a_profile_has_blocks_and_the_geometry_of_convolutions);
  RUN(a_tracer_writes_its_file_when_it_is_closed);
  RUN(a_network_joins_a_graph);
}
