/* A 784 -> 200 ReLU -> 10 classifier, its optimizer and its data. Any failure ends the program. */
#ifndef CLASSIFIER_H
#define CLASSIFIER_H

#include <headrace_ops.h>
#include <stdio.h>
#include <stdlib.h>

static void check(hr_status status) {
  if (status == HR_OK) return;
  fprintf(stderr, "error: %s\n", hr_last_error());
  exit(EXIT_FAILURE);
}

static hr_model* create_model(const char* device) {
  const char* const axes[] = {"batch", NULL, NULL};
  hr_graph* graph;
  hr_value x;
  hr_value label;
  check(hr_graph_create(&graph));
  check(hr_graph_input(graph, "image", HR_UINT8, 3, (int64_t[]){0, 28, 28}, axes, &x));
  check(hr_graph_input(graph, "label", HR_UINT8, 1, (int64_t[]){0}, axes, &label));

  hr_value scale;
  check(hr_graph_flatten(graph, x, NULL, &x));
  check(hr_graph_cast(graph, x, HR_FLOAT32, NULL, &x));
  check(hr_graph_scalar(graph, 1.0 / 256, x, &scale));
  check(hr_graph_mul(graph, x, scale, NULL, &x));
  check(hr_graph_dense(graph, x, 200,
                       &(hr_graph_dense_options){.name = "hidden", .activation = "relu"}, &x));
  check(hr_graph_dense(graph, x, 10, &(hr_graph_dense_options){.name = "head"}, &x));
  check(hr_graph_output(graph, "logits", x));

  hr_value loss;
  hr_value accuracy;
  check(hr_graph_cross_entropy(graph, x, label, NULL, &loss));
  check(hr_graph_accuracy(graph, x, label, NULL, &accuracy));
  check(hr_graph_output(graph, "loss", loss));
  check(hr_graph_output(graph, "accuracy", accuracy));

  hr_model* model;
  check(hr_model_create(graph, device, 0, &model));
  hr_graph_release(graph);
  return model;
}

static hr_trainer* create_trainer(hr_model* model) {
  hr_optimizer sgd;
  hr_optimizer_init(&sgd, sizeof sgd, HR_SGD);
  sgd.lr = 0.1;
  hr_trainer* trainer;
  check(hr_trainer_create(model, &sgd, NULL, &trainer));
  return trainer;
}

/* Adds FOLDER/SPLIT-KIND, or else the same with ".gz". */
static void add_file(hr_source* source, const char* name, const char* folder, const char* split,
                     const char* kind) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s-%s", folder, split, kind);
  hr_status status = hr_source_add_file(source, name, path);
  if (status == HR_ERROR_NOT_FOUND) {
    snprintf(path, sizeof path, "%s/%s-%s.gz", folder, split, kind);
    status = hr_source_add_file(source, name, path);
  }
  check(status);
}

/* Shuffled batches of the split "train" or "t10k". */
static hr_feeder* create_feeder(const char* folder, const char* split, int64_t batch_size,
                                const char* device) {
  hr_source* source;
  check(hr_source_create_arrays(&source));
  add_file(source, "image", folder, split, "images-idx3-ubyte");
  add_file(source, "label", folder, split, "labels-idx1-ubyte");

  hr_feeder_options options;
  hr_feeder_options_init(&options, sizeof options);
  options.batch_size = batch_size;
  options.shuffle = 1;
  options.seed = 0;
  options.device = device;
  hr_feeder* feeder;
  check(hr_feeder_create(source, &options, &feeder));
  hr_source_release(source);
  return feeder;
}

#endif
