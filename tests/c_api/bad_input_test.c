/* Each kind of bad input gets its own status and a message that names the cause, and changes
 * nothing. */

#include <stdio.h>
#include <string.h>

#include "support.h"

/* The parameters after one good step, `mischief` and another good step. The optimizer has momentum,
 * so they show whether its state was touched too. */
static void train_around(void (*mischief)(Problem*), float* parameters) {
  Problem* problem = open_problem();
  OK(hr_trainer_step(problem->trainer, problem->batch, NULL, 0, NULL));
  if (mischief) mischief(problem);
  OK(hr_trainer_step(problem->trainer, problem->batch, NULL, 0, NULL));
  read_parameters(problem->model, parameters, PARAMETERS);
  close_problem(problem);
}

static void check_harmless(void (*mischief)(Problem*)) {
  float expected[PARAMETERS];
  float actual[PARAMETERS];
  train_around(NULL, expected);
  train_around(mischief, actual);
  CHECK(same_floats(actual, expected, PARAMETERS));
}

/* A step on the problem's labels and these features, whose handle it takes over. */
static hr_status step_on(Problem* problem, const char* name, hr_tensor* features) {
  hr_tensor_map* batch = map_of("label", borrow(problem->labels, HR_INT64, SHAPE(ROWS)));
  put(batch, name, features);
  const hr_status status = hr_trainer_step(problem->trainer, batch, NULL, 0, NULL);
  hr_tensor_map_release(batch);
  return status;
}

static void wrong_shapes(Problem* p) {
  FAILS(HR_ERROR_SHAPE, "(100, 3)",
        step_on(p, "features", borrow(p->features, HR_FLOAT32, SHAPE(ROWS, 3))));
  FAILS(HR_ERROR_SHAPE, "features",
        step_on(p, "features", borrow(p->features, HR_FLOAT32, SHAPE(ROWS))));
  FAILS(HR_ERROR_SHAPE, "batch",
        step_on(p, "features", borrow(p->features, HR_FLOAT32, SHAPE(7, FEATURES))));

  hr_tensor_map* values = map_of("hidden.bias", borrow(p->features, HR_FLOAT32, SHAPE(HIDDEN)));
  put(values, "head.bias", borrow(p->features, HR_FLOAT32, SHAPE(CLASSES + 1)));
  FAILS(HR_ERROR_SHAPE, "head.bias", hr_model_load_parameters(p->model, values, 0));
  hr_tensor_map_release(values);

  hr_tensor_map* outputs;
  FAILS(HR_ERROR_SHAPE, "logits",
        hr_model_gradients(p->model, p->batch, "logits", NULL, 0, 0, &outputs));
}

static void wrong_dtypes(Problem* p) {
  hr_tensor* tensor;
  FAILS(HR_ERROR_DTYPE, "int32",
        step_on(p, "features", borrow(p->features, HR_INT32, SHAPE(ROWS, FEATURES))));
  FAILS(HR_ERROR_DTYPE, "99", hr_tensor_zeros(99, SHAPE(1), device, &tensor));
  hr_tensor_map* values = map_of("head.bias", borrow(p->labels, HR_INT64, SHAPE(CLASSES)));
  FAILS(HR_ERROR_DTYPE, "head.bias", hr_model_load_parameters(p->model, values, 0));
  hr_tensor_map_release(values);
}

static void wrong_names(Problem* p) {
  hr_tensor_map* outputs;
  hr_model* model;
  FAILS(HR_ERROR_NAME, "features",
        step_on(p, "feature", borrow(p->features, HR_FLOAT32, SHAPE(ROWS, FEATURES))));
  FAILS(HR_ERROR_NAME, "lost", hr_trainer_step(p->trainer, p->batch, NAMES("lost"), &outputs));
  FAILS(HR_ERROR_NAME, "lost", hr_model_run(p->model, p->batch, NAMES("lost"), NULL, &outputs));
  FAILS(HR_ERROR_NAME, "tail",
        hr_model_gradients(p->model, p->batch, "loss", NAMES("tail"), 0, &outputs));
  FAILS(HR_ERROR_VALUE, "abacus", hr_model_create(p->graph, "abacus", 0, &model));
  FAILS(HR_ERROR_DEVICE, "cuda:99", hr_model_create(p->graph, "cuda:99", 0, &model));
  hr_tensor_map* values = map_of("head.bias", borrow(p->features, HR_FLOAT32, SHAPE(CLASSES)));
  FAILS(HR_ERROR_NAME, "hidden.weight", hr_model_load_parameters(p->model, values, 1));
  hr_tensor_map_release(values);
}

/* A GPU may report a bad label as late as the next read. */
static hr_status step_and_read(const Problem* p) {
  hr_tensor_map* outputs = NULL;
  hr_status status = hr_trainer_step(p->trainer, p->batch, NAMES("loss"), &outputs);
  if (status == HR_OK && !on_cpu()) status = hr_tensor_map_wait(outputs, -1);
  hr_tensor_map_release(outputs);
  return status;
}

static void labels_out_of_range(Problem* p) {
  const int64_t right = p->labels[57];
  p->labels[57] = CLASSES;
  FAILS(HR_ERROR_INDEX, "3", step_and_read(p));
  p->labels[57] = -1;
  FAILS(HR_ERROR_INDEX, "-1", step_and_read(p));
  p->labels[57] = INT64_C(1) << 32;
  FAILS(HR_ERROR_INDEX, "4294967296", step_and_read(p));
  p->labels[57] = right;
}

static void senseless_values(Problem* p) {
  hr_trainer* trainer;
  hr_tensor* tensor;
  hr_optimizer sgd;
  hr_optimizer_init(&sgd, sizeof sgd, HR_SGD);
  sgd.nesterov = 1;
  FAILS(HR_ERROR_VALUE, "momentum", hr_trainer_create(p->model, &sgd, NULL, &trainer));
  FAILS(HR_ERROR_VALUE, "lr", hr_trainer_set_lr(p->trainer, -1));
  FAILS(HR_ERROR_VALUE, "epochs", hr_trainer_fit(p->trainer, p->feeder, -1, NULL));
  FAILS(HR_ERROR_SHAPE, "-2", hr_tensor_zeros(HR_FLOAT32, SHAPE(3, -2), device, &tensor));
  FAILS(HR_ERROR_SHAPE, "8",
        hr_tensor_zeros(HR_FLOAT32, SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 1), device, &tensor));
  FAILS(HR_ERROR_VALUE, "struct_size", hr_device_memory_stats(device, &(hr_memory_stats){0}));
  hr_array array = describe(p->features, HR_FLOAT32, SHAPE(ROWS), NULL);
  array.flags = 8;
  FAILS(HR_ERROR_VALUE, "flags", hr_tensor_from_array(&array, HR_COPY_IF_NEEDED, &tensor));
}

static void a_wrong_shape_changes_nothing(void) { check_harmless(wrong_shapes); }
static void a_wrong_dtype_changes_nothing(void) { check_harmless(wrong_dtypes); }
static void a_wrong_name_changes_nothing(void) { check_harmless(wrong_names); }
static void a_label_out_of_range_changes_nothing(void) { check_harmless(labels_out_of_range); }
static void a_senseless_value_changes_nothing(void) { check_harmless(senseless_values); }

/* A step on `side` zeros, of which the model makes a cube. */
static hr_status step_on_cube(hr_trainer* trainer, int64_t side) {
  hr_tensor* zeros;
  OK(hr_tensor_zeros(HR_FLOAT32, SHAPE(side), NULL, &zeros));
  hr_tensor_map* batch = map_of("x", zeros);
  const hr_status status = hr_trainer_step(trainer, batch, NULL, 0, NULL);
  hr_tensor_map_release(batch);
  return status;
}

static void a_step_too_large_changes_nothing(void) {
  hr_graph* graph;
  hr_value cube;
  OK(hr_graph_create(&graph));
  OK(hr_graph_parameter(graph, "offset", 0, NULL, "ones", &cube));
  hr_value edge = input(graph, "x", HR_FLOAT32, "side", SHAPE(0));
  for (int axis = 0; axis < 3; ++axis) {
    cube = apply(graph, CALL("add", INPUTS(cube, edge)));
    edge = apply(graph, CALL("unsqueeze", INPUTS(edge), WITH(INT("axis", -1))));
  }
  hr_model* model = finish_model(graph, "loss", apply(graph, CALL("mean", INPUTS(cube))));
  hr_trainer* trainer = create_sgd(model, 0.25, 0);

  float offset;
  FAILS(HR_ERROR_MEMORY, "memory", step_on_cube(trainer, 1 << 16));
  FAILS(HR_ERROR_OVERFLOW, "", step_on_cube(trainer, 1 << 21));
  OK(step_on_cube(trainer, 2));
  read_parameters(model, &offset, 1);
  CHECK(offset == 0.75F);
  hr_trainer_release(trainer);
  hr_model_release(model);
}

static void a_tensor_too_large_is_refused(void) {
  const int64_t large = INT64_C(1) << 31;
  float number;
  hr_tensor* tensor = NULL;
  FAILS(HR_ERROR_OVERFLOW, "", hr_tensor_zeros(HR_UINT8, SHAPE(large, large, 2), device, &tensor));
  FAILS(HR_ERROR_OVERFLOW, "", hr_tensor_borrow(&number, HR_FLOAT32, SHAPE(large, large), &tensor));
  FAILS(HR_ERROR_MEMORY, "memory",
        hr_tensor_zeros(HR_FLOAT32, SHAPE(large, 1 << 20), device, &tensor));
  CHECK(!tensor);
}

static void write_file(const char* path, const void* bytes, size_t count) {
  FILE* file = fopen(path, "wb");
  CHECK(file && fwrite(bytes, 1, count, file) == count && fclose(file) == 0);
}

static void a_file_cut_anywhere_is_refused(void) {
  const uint8_t idx[] = {0, 0, 8, 2, 0, 0, 0, 2, 0, 0, 0, 3, 1, 2, 3, 4, 5, 6};
  char path[64];
  snprintf(path, sizeof path, "cut-%s.idx", device);
  hr_source* source;
  hr_tensor* tensor;
  OK(hr_source_create_arrays(&source));
  for (size_t length = 0; length < sizeof idx; ++length) {
    write_file(path, idx, length);
    FAILS(HR_ERROR_FORMAT, path, hr_tensor_read_idx(path, &tensor));
    FAILS(HR_ERROR_FORMAT, path, hr_source_add_file(source, "x", path));
  }
  write_file(path, idx, sizeof idx);
  OK(hr_source_add_file(source, "x", path));
  OK(hr_tensor_read_idx(path, &tensor));
  CHECK(info_of(tensor).shape[1] == 3 && memcmp(info_of(tensor).data, idx + 12, 6) == 0);
  hr_tensor_release(tensor);
  hr_source_release(source);
  CHECK(remove(path) == 0);
  FAILS(HR_ERROR_NOT_FOUND, path, hr_tensor_read_idx(path, &tensor));
}

void run_bad_input_tests(void) {
  RUN(a_wrong_shape_changes_nothing);
  RUN(a_wrong_dtype_changes_nothing);
  RUN(a_wrong_name_changes_nothing);
  RUN(a_label_out_of_range_changes_nothing);
  RUN(a_senseless_value_changes_nothing);
  RUN(a_step_too_large_changes_nothing);
  RUN(a_tensor_too_large_is_refused);
  RUN(a_file_cut_anywhere_is_refused);
}
