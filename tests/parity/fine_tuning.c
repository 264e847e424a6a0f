/* Adds a loss to a saved model from "x" to "logits", and prints that of each step of AdamW.
 * Usage: fine_tuning DEVICE MODEL LR BATCH... The process's end frees what it makes. */
#include <headrace.h>
#include <stdio.h>
#include <stdlib.h>

static void check(hr_status status) {
  if (status == HR_OK) return;
  (void)fprintf(stderr, "%s\n", hr_last_error());
  _Exit(EXIT_FAILURE);
}

static hr_model* with_loss(const hr_model* saved, const char* device) {
  const char* const names[] = {"x", "logits"};
  hr_value_info info = {.struct_size = sizeof info};
  hr_graph* graph = NULL;
  hr_model* model = NULL;
  hr_value x = 0;
  hr_value loss = 0;
  hr_value logits_and_label[2];
  const hr_inclusion inclusion = {.struct_size = sizeof inclusion,
                                  .input_names = names,
                                  .inputs = &x,
                                  .input_count = 1,
                                  .outputs = names + 1,
                                  .output_count = 1};
  const hr_op_call entropy = {
      sizeof entropy, "cross_entropy", NULL, logits_and_label, 2, NULL, 0, 0};
  check(hr_model_input_info(saved, 0, &info));
  check(hr_graph_create(&graph));
  check(hr_graph_input(graph, "x", info.dtype, info.rank, info.shape, info.axis_names, &x));
  check(hr_graph_include(graph, saved, &inclusion, &logits_and_label[0]));
  check(hr_graph_input(graph, "label", HR_INT64, 1, info.shape, info.axis_names,
                       &logits_and_label[1]));
  check(hr_graph_apply(graph, &entropy, &loss, 1));
  check(hr_graph_output(graph, "loss", loss));
  check(hr_model_create(graph, device, 0, &model));
  return model;
}

int main(int argc, char** argv) {
  if (argc < 5) return EXIT_FAILURE;
  const char* const wanted[] = {"loss"};
  hr_model* saved = NULL;
  hr_trainer* trainer = NULL;
  hr_optimizer optimizer;
  hr_optimizer_init(&optimizer, sizeof optimizer, HR_ADAMW);
  optimizer.lr = strtod(argv[3], NULL);
  check(hr_model_load(argv[2], argv[1], &saved));
  check(hr_trainer_create(with_loss(saved, argv[1]), &optimizer, NULL, &trainer));
  for (int index = 4; index < argc; ++index) {
    hr_tensor_map* batch = NULL;
    hr_tensor_map* results = NULL;
    hr_tensor* loss = NULL;
    float number = 0;
    check(hr_tensor_map_read_safetensors(argv[index], &batch));
    check(hr_trainer_step(trainer, batch, wanted, 1, &results));
    check(hr_tensor_map_get(results, "loss", &loss));
    check(hr_tensor_read(loss, &number, sizeof number));
    printf("%.9g\n", (double)number);
  }
  return EXIT_SUCCESS;
}
