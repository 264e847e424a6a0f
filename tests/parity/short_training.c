/* Prints the bits of each batch of a short training, and then of the parameters.
 * Usage: short_training DEVICE FEATURES LABELS. The process's end frees what it makes. */
#include <headrace.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { kBatchSize = 16, kFeatures = 5 };

static void check(hr_status status) {
  if (status == HR_OK) return;
  (void)fprintf(stderr, "%s\n", hr_last_error());
  _Exit(EXIT_FAILURE);
}

static void print_bits(const hr_tensor_map* map, const char* name) {
  hr_tensor* tensor = NULL;
  hr_tensor_info info = {.struct_size = sizeof info};
  uint32_t bits[kBatchSize * kFeatures];
  check(hr_tensor_map_get(map, name, &tensor));
  check(hr_tensor_get_info(tensor, &info));
  check(hr_tensor_read(tensor, bits, info.bytes));
  for (int64_t i = 0; i < info.bytes / 4; ++i) printf("%s%" PRIu32, i > 0 ? " " : "", bits[i]);
  printf("\n");
  hr_tensor_release(tensor);
}

static hr_model* classifier(const char* device) {
  const int64_t shape[] = {-1, kFeatures};
  const char* const axes[] = {"batch", NULL};
  const hr_attribute units = {.name = "units", .kind = HR_ATTRIBUTE_INT, .integer = 2};
  hr_graph* graph = NULL;
  hr_model* model = NULL;
  hr_value x = 0;
  hr_value loss = 0;
  hr_value logits_and_y[2];
  const hr_op_call dense = {sizeof dense, "dense", "head", &x, 1, &units, 1, 0};
  const hr_op_call entropy = {sizeof entropy, "cross_entropy", NULL, logits_and_y, 2, NULL, 0, 0};
  check(hr_graph_create(&graph));
  check(hr_graph_input(graph, "x", HR_FLOAT32, 2, shape, axes, &x));
  check(hr_graph_apply(graph, &dense, &logits_and_y[0], 1));
  check(hr_graph_input(graph, "y", HR_INT64, 1, shape, axes, &logits_and_y[1]));
  check(hr_graph_apply(graph, &entropy, &loss, 1));
  check(hr_graph_output(graph, "loss", loss));
  check(hr_model_create(graph, device, 0, &model));
  return model;
}

int main(int argc, char** argv) {
  if (argc != 4) return EXIT_FAILURE;
  hr_source* source = NULL;
  hr_feeder* feeder = NULL;
  hr_feeder_options options;
  hr_feeder_options_init(&options, sizeof options);
  options.batch_size = kBatchSize;
  options.shuffle = 1;
  options.seed = 7;
  options.device = argv[1];
  check(hr_source_create_arrays(&source));
  check(hr_source_add_file(source, "x", argv[2]));
  check(hr_source_add_file(source, "y", argv[3]));
  check(hr_feeder_create(source, &options, &feeder));

  hr_model* model = classifier(argv[1]);
  hr_trainer* trainer = NULL;
  hr_optimizer adam;
  hr_optimizer_init(&adam, sizeof adam, HR_ADAM);
  adam.lr = 0.01;
  check(hr_trainer_create(model, &adam, NULL, &trainer));

  for (int epoch = 0; epoch < 2; ++epoch) {
    int64_t ticket = 0;
    check(hr_feeder_begin_epoch(feeder, &ticket));
    for (;;) {
      hr_tensor_map* batch = NULL;
      check(hr_feeder_next(feeder, ticket, -1, &batch));
      if (batch == NULL) break;
      print_bits(batch, "x");
      check(hr_trainer_step(trainer, batch, NULL, 0, NULL));
      hr_tensor_map_release(batch);
    }
  }
  hr_feeder_release(feeder);

  hr_tensor_map* parameters = NULL;
  check(hr_model_parameters(model, &parameters));
  print_bits(parameters, "head.weight");
  print_bits(parameters, "head.bias");
  return EXIT_SUCCESS;
}
