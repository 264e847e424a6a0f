#include "support.h"

#include <string.h>

int on_cpu(void) { return strcmp(device, "cpu") == 0; }

int same_floats(const float* a, const float* b, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (a[i] != b[i]) return 0;
  }
  return 1;
}

void count_call(void* counter) { ++*(int*)counter; }

hr_array describe(void* data, hr_dtype dtype, int32_t rank, const int64_t* shape, int* deletions) {
  hr_array array = {
      .struct_size = sizeof array, .data = data, .dtype = dtype, .rank = rank, .shape = shape};
  array.deleter = deletions ? count_call : NULL;
  array.deleter_context = deletions;
  return array;
}

hr_tensor* borrow(void* data, hr_dtype dtype, int32_t rank, const int64_t* shape) {
  hr_tensor* tensor;
  OK(hr_tensor_borrow(data, dtype, rank, shape, &tensor));
  return tensor;
}

hr_tensor_info info_of(const hr_tensor* tensor) {
  hr_tensor_info info = {.struct_size = sizeof info};
  OK(hr_tensor_get_info(tensor, &info));
  return info;
}

hr_tensor_map* map_of(const char* name, hr_tensor* tensor) {
  hr_tensor_map* map;
  OK(hr_tensor_map_create(&map));
  put(map, name, tensor);
  return map;
}

void put(hr_tensor_map* map, const char* name, hr_tensor* tensor) {
  OK(hr_tensor_map_set(map, name, tensor));
  hr_tensor_release(tensor);
}

hr_tensor_info info_in(const hr_tensor_map* map, const char* name) {
  hr_tensor* tensor;
  OK(hr_tensor_map_get(map, name, &tensor));
  const hr_tensor_info info = info_of(tensor);
  hr_tensor_release(tensor);
  return info;
}

void read_from(const hr_tensor_map* map, const char* name, void* destination, size_t bytes) {
  hr_tensor* tensor;
  OK(hr_tensor_map_get(map, name, &tensor));
  OK(hr_tensor_read(tensor, destination, (int64_t)bytes));
  hr_tensor_release(tensor);
}

hr_value input(hr_graph* graph, const char* name, hr_dtype dtype, const char* axis, int32_t rank,
               const int64_t* shape) {
  const char* const axes[HR_MAX_RANK] = {axis};
  hr_value value;
  OK(hr_graph_input(graph, name, dtype, rank, shape, axes, &value));
  return value;
}

hr_value apply(hr_graph* graph, const hr_op_call* call) {
  hr_value value;
  OK(hr_graph_apply(graph, call, &value, 1));
  return value;
}

hr_model* finish_model(hr_graph* graph, const char* output, hr_value value) {
  hr_model* model;
  OK(hr_graph_output(graph, output, value));
  OK(hr_model_create(graph, device, 0, &model));
  hr_graph_release(graph);
  return model;
}

hr_trainer* create_sgd(hr_model* model, double lr, double momentum) {
  hr_optimizer sgd;
  hr_optimizer_init(&sgd, sizeof sgd, HR_SGD);
  sgd.lr = lr;
  sgd.momentum = momentum;
  hr_trainer* trainer;
  OK(hr_trainer_create(model, &sgd, NULL, &trainer));
  return trainer;
}

hr_feeder* create_feeder(const hr_source* source, int64_t batch_size, int32_t shuffle) {
  hr_feeder_options options;
  hr_feeder_options_init(&options, sizeof options);
  options.batch_size = batch_size;
  options.shuffle = shuffle;
  options.device = device;
  hr_feeder* feeder;
  OK(hr_feeder_create(source, &options, &feeder));
  return feeder;
}

hr_tensor_map* next_batch(hr_feeder* feeder, int64_t ticket) {
  hr_tensor_map* batch;
  OK(hr_feeder_next(feeder, ticket, -1, &batch));
  return batch;
}

static hr_graph* create_classifier(void) {
  hr_graph* graph;
  OK(hr_graph_create(&graph));
  hr_value x = input(graph, "features", HR_FLOAT32, "batch", SHAPE(0, FEATURES));
  const hr_value label = input(graph, "label", HR_INT64, "batch", SHAPE(0));
  x = apply(graph, CALL("dense", .name = "hidden", INPUTS(x),
                        WITH(INT("units", HIDDEN), STRING("activation", "relu"))));
  x = apply(graph, CALL("dense", .name = "head", INPUTS(x), WITH(INT("units", CLASSES))));
  OK(hr_graph_output(graph, "logits", x));
  OK(hr_graph_output(graph, "loss", apply(graph, CALL("cross_entropy", INPUTS(x, label)))));
  OK(hr_graph_output(graph, "accuracy", apply(graph, CALL("accuracy", INPUTS(x, label)))));
  return graph;
}

Problem* open_problem(void) {
  static Problem p;
  p.deletions = 0;
  for (int row = 0; row < ROWS; ++row) {
    p.labels[row] = row % CLASSES;
    for (int i = 0; i < FEATURES; ++i) {
      const float noise = (float)((row * 37 + i * 11) % 17) / 17 - 0.5F;
      p.features[row][i] = noise + (i == row % CLASSES ? 2.0F : 0.0F);
    }
  }
  p.graph = create_classifier();
  OK(hr_model_create(p.graph, device, 0, &p.model));
  p.trainer = create_sgd(p.model, 0.05, 0.9);

  const hr_array features = describe(p.features, HR_FLOAT32, SHAPE(ROWS, FEATURES), &p.deletions);
  const hr_array labels = describe(p.labels, HR_INT64, SHAPE(ROWS), &p.deletions);
  OK(hr_source_create_arrays(&p.source));
  OK(hr_source_add_array(p.source, "features", &features));
  OK(hr_source_add_array(p.source, "label", &labels));
  p.feeder = create_feeder(p.source, 16, 1);
  p.batch = map_of("features", borrow(p.features, HR_FLOAT32, SHAPE(ROWS, FEATURES)));
  put(p.batch, "label", borrow(p.labels, HR_INT64, SHAPE(ROWS)));
  return &p;
}

void close_problem(Problem* problem) {
  hr_tensor_map_release(problem->batch);
  hr_feeder_release(problem->feeder);
  hr_source_release(problem->source);
  hr_trainer_release(problem->trainer);
  hr_model_release(problem->model);
  hr_graph_release(problem->graph);
  CHECK(problem->deletions == 2);
}

void read_parameters(const hr_model* model, float* values, size_t count) {
  hr_tensor_map* parameters;
  int64_t size;
  OK(hr_model_parameters(model, &parameters));
  OK(hr_tensor_map_size(parameters, &size));
  size_t filled = 0;
  for (int64_t i = 0; i < size; ++i) {
    const char* name;
    OK(hr_tensor_map_name(parameters, i, &name));
    const size_t bytes = (size_t)info_in(parameters, name).bytes;
    CHECK(filled + bytes / sizeof(float) <= count);
    read_from(parameters, name, values + filled, bytes);
    filled += bytes / sizeof(float);
  }
  CHECK(filled == count);
  hr_tensor_map_release(parameters);
}
