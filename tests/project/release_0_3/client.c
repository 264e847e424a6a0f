/* A program of version 0.3.0, compiled against the copy of that version's header beside it. It
 * passes every struct that can grow, at the size that it had then, and checks what comes back.
 *
 * Usage: client GUARD_BYTES, in an empty folder. That many guard bytes follow each struct, and then
 * a page that cannot be touched. So a library that writes past a struct changes them, one that
 * reads past it finds nonsense, and with no guard bytes either one ends the process. The process's
 * end frees what it makes. */
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "headrace.h"

#if HR_VERSION_MAJOR != 0 || HR_VERSION_MINOR != 3
#error "this is not the released header"
#endif

enum { kGuardByte = 0xA5, kMostStructs = 64, kRows = 8, kBatchSize = 4, kEpochs = 40 };

static size_t guard_size;
static const unsigned char* guards[kMostStructs];
static int guard_count;

static void expect(int line, const char* what, int holds) {
  const char* fault = holds ? NULL : "failed";
  for (int index = 0; index < guard_count; ++index) {
    for (size_t byte = 0; byte < guard_size; ++byte) {
      if (guards[index][byte] != kGuardByte) fault = "wrote past a struct";
    }
  }
  if (fault == NULL) return;
  (void)fprintf(stderr, "line %d: %s %s (%s)\n", line, what, fault, hr_last_error());
  _Exit(EXIT_FAILURE);
}

#define CHECK(condition) expect(__LINE__, #condition, (condition))
#define OK(call) CHECK((call) == HR_OK)

/* A copy of the structs, with the guard bytes after it. */
static void* guarded(const void* structs, size_t size) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  const int zeros = open("/dev/zero", O_RDONLY);
  unsigned char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE, zeros, 0);
  CHECK(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0 && close(zeros) == 0);
  CHECK(guard_count < kMostStructs);
  unsigned char* guard = memset(pages + page - guard_size, kGuardByte, guard_size);
  guards[guard_count++] = guard;
  return memcpy(guard - size, structs, size);
}

/* NEW(hr_carry, .input = "h") gives a pointer to a guarded struct with its struct_size set. */
#define NEW(type, ...) \
  ((type*)guarded(&(type){.struct_size = sizeof(type), __VA_ARGS__}, sizeof(type)))
#define EMPTY(type) ((type*)guarded(&(type){.struct_size = sizeof(type)}, sizeof(type)))

/* Two of them, since the size of an element is the stride of an array. */
#define PAIR(type, ...) ((type*)guarded((type[2]){__VA_ARGS__}, sizeof(type[2])))

static hr_value apply(hr_graph* graph, const char* op, const hr_value* inputs, int64_t count) {
  hr_value result = 0;
  const hr_op_call* call = NEW(hr_op_call, .op = op, .inputs = inputs, .input_count = count);
  OK(hr_graph_apply(graph, call, &result, 1));
  return result;
}

/* Fits y = weight * x. Its state "h" counts the batches, and no loss depends on it. */
static hr_model* regression(void) {
  const int64_t shape[] = {-1, 1};
  const char* const axes[] = {"batch", NULL};
  hr_graph* graph = NULL;
  hr_model* model = NULL;
  hr_value x_and_weight[2];
  hr_value guess_and_y[2];
  hr_value h_and_one[2];
  OK(hr_graph_create(&graph));
  OK(hr_graph_input(graph, "x", HR_FLOAT32, 2, shape, axes, &x_and_weight[0]));
  OK(hr_graph_input(graph, "y", HR_FLOAT32, 2, shape, axes, &guess_and_y[1]));
  OK(hr_graph_input(graph, "h", HR_FLOAT32, 2, shape, axes, &h_and_one[0]));
  OK(hr_graph_parameter(graph, "weight", 2, (int64_t[]){1, 1}, "zeros", &x_and_weight[1]));
  OK(hr_graph_scalar(graph, 1, h_and_one[0], &h_and_one[1]));
  guess_and_y[0] = apply(graph, "linear", x_and_weight, 2);
  const hr_value next_h = apply(graph, "add", h_and_one, 2);
  OK(hr_graph_output(graph, "guess", guess_and_y[0]));
  OK(hr_graph_output(graph, "loss", apply(graph, "mse_loss", guess_and_y, 2)));
  OK(hr_graph_output(graph, "next_h", next_h));
  OK(hr_graph_output(graph, "count", apply(graph, "mean", &next_h, 1)));
  OK(hr_model_create(graph, "cpu", 0, &model));

  hr_value_info* value = EMPTY(hr_value_info);
  OK(hr_model_input_info(model, 1, value));
  CHECK(strcmp(value->name, "y") == 0 && strcmp(value->axis_names[0], "batch") == 0);
  hr_node_info* node = EMPTY(hr_node_info);
  OK(hr_model_node_info(model, 0, node));
  CHECK(strcmp(node->op, "linear") == 0);
  return model;
}

/* Both streams are the numbers from 0 to 7, which become x = n / 8 and y = 3 x. */
static hr_feeder* new_feeder(void) {
  static unsigned char numbers[kRows] = {0, 1, 2, 3, 4, 5, 6, 7};
  const int64_t shape[] = {kRows, 1};
  const hr_array* array =
      NEW(hr_array, .data = numbers, .dtype = HR_UINT8, .rank = 2, .shape = shape);
  hr_source* source = NULL;
  OK(hr_source_create_arrays(&source));
  OK(hr_source_add_array(source, "x", array));
  OK(hr_source_add_array(source, "y", array));

  hr_feeder_options* options = EMPTY(hr_feeder_options);
  hr_feeder_options_init(options, sizeof *options);
  CHECK(options->batch_size == 64 && options->prefetch == 2 && options->world_size == 1);
  options->batch_size = kBatchSize;
  options->conversions = PAIR(hr_conversion, {sizeof(hr_conversion), "x", HR_FLOAT32, 0.125, 0},
                              {sizeof(hr_conversion), "y", HR_FLOAT32, 0.375, 0});
  options->conversion_count = 2;
  hr_feeder* feeder = NULL;
  OK(hr_feeder_create(source, options, &feeder));
  return feeder;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is hr_all_reduce_callback. */
static hr_status sum_alone(void* context, float* values, int64_t count) {
  (void)context, (void)values, (void)count;
  return HR_OK;
}

static hr_status broadcast_alone(void* context, void* data, int64_t bytes, int32_t root) {
  (void)context, (void)data, (void)bytes, (void)root;
  return HR_OK;
}

static hr_group* new_group(void) {
  hr_group* group = NULL;
  OK(hr_group_create(0, 1, 0, sum_alone, broadcast_alone, NULL, NULL, &group));
  hr_group_info* info = NEW(hr_group_info, .rank = -1, .local_rank = -1);
  OK(hr_group_get_info(group, info));
  CHECK(info->rank == 0 && info->world_size == 1 && info->local_rank == 0);
  return group;
}

static void train(hr_model* model, hr_feeder* feeder) {
  hr_optimizer* sgd = EMPTY(hr_optimizer);
  hr_optimizer_init(sgd, sizeof *sgd, HR_SGD);
  CHECK(sgd->kind == HR_SGD && sgd->lr == 1e-3);
  sgd->lr = 0.5;
  const double most = 10;
  const hr_carry* carry = NEW(hr_carry, .input = "h", .output = "next_h");
  const hr_trainer_options* options = NEW(hr_trainer_options, .clip_grad_norm = &most,
                                          .carry = carry, .carry_count = 1, .group = new_group());
  hr_trainer* trainer = NULL;
  hr_job* job = NULL;
  OK(hr_trainer_create(model, sgd, options, &trainer));
  OK(hr_trainer_begin_fit(trainer, feeder, kEpochs, &job));
  OK(hr_job_set_log(job, "logs", NEW(hr_log_options, .log_every = 10)));
  hr_progress* progress = EMPTY(hr_progress);
  while (!progress->finished) OK(hr_job_advance(job, progress));
  CHECK(progress->struct_size == sizeof *progress && progress->loss < 1e-8);
  CHECK(progress->epoch == kEpochs - 1 && progress->samples == (int64_t)kEpochs * kRows);
  hr_job_release(job);

  hr_feeder_stats* stats = EMPTY(hr_feeder_stats);
  OK(hr_feeder_get_stats(feeder, stats));
  CHECK(stats->rows == (int64_t)kEpochs * kRows);
  hr_feeder_state* state = EMPTY(hr_feeder_state);
  OK(hr_feeder_get_state(feeder, state));
  CHECK(state->epoch == kEpochs);
  OK(hr_feeder_set_state(feeder, state));

  double mean_count = 0;
  OK(hr_trainer_evaluate(trainer, feeder, (const char*[]){"count"}, 1, &mean_count));
  CHECK(mean_count == 1.5);
  OK(hr_trainer_save(trainer, "checkpoint", feeder));
  OK(hr_trainer_load(trainer, "checkpoint", feeder));
  OK(hr_feeder_close(feeder));
}

static float* floats_of(const hr_tensor_map* map, const char* name, int64_t count) {
  hr_tensor* tensor = NULL;
  hr_tensor_info* info = EMPTY(hr_tensor_info);
  OK(hr_tensor_map_get(map, name, &tensor));
  OK(hr_tensor_get_info(tensor, info));
  CHECK(info->dtype == HR_FLOAT32 && info->bytes == 4 * count && strcmp(info->device, "cpu") == 0);
  return info->data;
}

static void profile(const hr_model* model, const hr_tensor_map* inputs) {
  hr_profile* times = NULL;
  OK(hr_model_profile(model, inputs, NEW(hr_profile_options, .repeats = 2), &times));
  hr_profile_info* info = EMPTY(hr_profile_info);
  hr_layer_profile* layer = EMPTY(hr_layer_profile);
  hr_kind_profile* kind = EMPTY(hr_kind_profile);
  OK(hr_profile_get_info(times, info));
  OK(hr_profile_layer(times, 0, layer));
  OK(hr_profile_kind(times, 0, kind));
  CHECK(info->repeats == 2 && info->parameters == 1 && kind->layer_count == 1);
  CHECK(strcmp(layer->op, "linear") == 0 && layer->rank == 2 && layer->phases.output_ms == 0);
}

static void reuse(const hr_model* trained) {
  hr_graph* graph = NULL;
  hr_model* model = NULL;
  hr_value x = 0;
  hr_value guess = 0;
  OK(hr_graph_create(&graph));
  OK(hr_graph_input(graph, "x", HR_FLOAT32, 2, (int64_t[]){1, 1}, NULL, &x));
  const char* const names[] = {"x", "guess"};
  const hr_inclusion* part = NEW(hr_inclusion, .input_names = names, .inputs = &x, .input_count = 1,
                                 .outputs = names + 1, .output_count = 1);
  OK(hr_graph_include(graph, trained, part, &guess));
  OK(hr_graph_output(graph, "guess", guess));
  OK(hr_model_create(graph, "cpu", 0, &model));

  hr_transferer* transferer = NULL;
  hr_tensor_map* inputs = NULL;
  hr_tensor_map* outputs = NULL;
  const hr_tensor_spec* specs =
      PAIR(hr_tensor_spec, {sizeof(hr_tensor_spec), "unused", HR_INT64, 1, {3}},
           {sizeof(hr_tensor_spec), "x", HR_FLOAT32, 2, {1, 1}});
  OK(hr_transferer_create("cpu", 1, &transferer));
  OK(hr_transferer_reserve(transferer, specs, 2, &inputs));
  *floats_of(inputs, "x", 1) = 2;
  OK(hr_model_run(model, inputs, NULL, 0, NULL, &outputs));
  CHECK(fabsf(*floats_of(outputs, "guess", 1) - 6) < 1e-4F);
  CHECK(hr_model_run(model, outputs, NULL, 0, NULL, &inputs) == HR_ERROR_NAME);
  profile(model, inputs);
}

static void add_a_network(void) {
  hr_graph* graph = NULL;
  hr_value image = 0;
  hr_value logits = 0;
  OK(hr_graph_create(&graph));
  OK(hr_graph_input(graph, "image", HR_FLOAT32, 4, (int64_t[]){1, 3, 32, 32}, NULL, &image));
  const hr_network_call* call =
      NEW(hr_network_call, .network = "resnet18", .x = image, .num_classes = 7);
  OK(hr_graph_network(graph, call, NULL, &logits));
  hr_value_info* info = EMPTY(hr_value_info);
  OK(hr_graph_value_info(graph, logits, info));
  CHECK(info->rank == 2 && info->shape[1] == 7);
}

static void read_text(void) {
  FILE* file = fopen("rows.ctf", "w");
  CHECK(file != NULL && fputs("|a 1 2 |b 0:1\n|a 3 4 |b 2:1\n", file) >= 0 && fclose(file) == 0);
  const hr_ctf_stream* streams = PAIR(hr_ctf_stream, {sizeof(hr_ctf_stream), "a", NULL, 2, 0, 0},
                                      {sizeof(hr_ctf_stream), "label", "b", 3, 1, 1});
  hr_ctf_options* options = EMPTY(hr_ctf_options);
  hr_ctf_options_init(options, sizeof *options);
  hr_source* source = NULL;
  int64_t rows = 0;
  OK(hr_source_create_ctf("rows.ctf", streams, 2, options, &source));
  OK(hr_source_row_count(source, &rows));
  CHECK(rows == 2);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  guard_size = strtoul(argv[1], NULL, 10);
  hr_model* model = regression();
  train(model, new_feeder());
  reuse(model);
  add_a_network();
  read_text();
  hr_memory_stats* memory = EMPTY(hr_memory_stats);
  OK(hr_device_memory_stats("cpu", memory));
  CHECK(memory->bytes_in_use > 0);
  puts(hr_version());
  return EXIT_SUCCESS;
}
