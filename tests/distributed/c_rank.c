/* One rank of an MPI job, which saves the model that it ends with: c_rank FEATURES LABELS MODEL.
 * The twin of small_training in mpi_rank.py. The process's end frees what it makes. */
#include <headrace.h>
#include <stdio.h>
#include <stdlib.h>

static void check(hr_status status) {
  if (status == HR_OK) return;
  (void)fprintf(stderr, "%s\n", hr_last_error());
  _Exit(EXIT_FAILURE);
}

static hr_model* classifier(uint64_t seed) {
  const int64_t shape[] = {-1, 5};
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
  check(hr_graph_input(graph, "y", HR_INT64, 1, shape, axes, &logits_and_y[1]));
  check(hr_graph_input(graph, "x", HR_FLOAT32, 2, shape, axes, &x));
  check(hr_graph_apply(graph, &dense, &logits_and_y[0], 1));
  check(hr_graph_apply(graph, &entropy, &loss, 1));
  check(hr_graph_output(graph, "loss", loss));
  check(hr_model_create(graph, "cpu", seed, &model));
  return model;
}

int main(int argc, char** argv) {
  if (argc != 4) return EXIT_FAILURE;
  hr_group* group = NULL;
  hr_group_info place = {.struct_size = sizeof place};
  check(hr_group_create_mpi(&group));
  check(hr_group_get_info(group, &place));

  hr_source* source = NULL;
  hr_feeder* feeder = NULL;
  hr_feeder_options shard;
  hr_feeder_options_init(&shard, sizeof shard);
  shard.batch_size = 4;
  shard.rank = place.rank;
  shard.world_size = place.world_size;
  shard.pad_shards = 0;
  check(hr_source_create_arrays(&source));
  check(hr_source_add_file(source, "x", argv[1]));
  check(hr_source_add_file(source, "y", argv[2]));
  check(hr_feeder_create(source, &shard, &feeder));

  hr_model* model = classifier(place.rank);
  hr_trainer* trainer = NULL;
  const hr_trainer_options options = {.struct_size = sizeof options, .group = group};
  hr_optimizer adam;
  hr_optimizer_init(&adam, sizeof adam, HR_ADAM);
  adam.lr = 0.01;
  check(hr_trainer_create(model, &adam, &options, &trainer));
  check(hr_trainer_fit(trainer, feeder, 2, NULL));
  check(hr_model_save(model, argv[3], NULL, 0));
  hr_feeder_release(feeder);
  return EXIT_SUCCESS;
}
