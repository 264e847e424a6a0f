#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "soak.h"

typedef struct Name {
  char text[64];
} Name;

static Name in_tower(char tower, const char* name) {
  Name full;
  CHECK(snprintf(full.text, sizeof full.text, "%c.%s", tower, name) < (int)sizeof full.text);
  return full;
}

static int64_t size_of(const hr_tensor_map* map) {
  int64_t size;
  OK(hr_tensor_map_size(map, &size));
  return size;
}

static const char* name_at(const hr_tensor_map* map, int64_t index) {
  const char* name;
  OK(hr_tensor_map_name(map, index, &name));
  return name;
}

/* Adds a layer to a tower, and returns the last of its `count` results, or else the first. */
static hr_value layer(hr_graph* graph, char tower, hr_op_call* call, int count, int last) {
  const Name name = in_tower(tower, call->name);
  hr_value results[3];
  call->name = name.text;
  OK(hr_graph_apply(graph, call, results, count));
  return results[last ? count - 1 : 0];
}

static hr_value image_features(hr_graph* graph, char tower, hr_value x) {
  x = layer(graph, tower,
            CALL("conv2d", .name = "stem", INPUTS(x),
                 WITH(INT("out_channels", 16), INT("kernel_size", 3), INT("padding", 1))),
            1, 0);
  x = layer(graph, tower, CALL("batch_norm", .name = "norm", INPUTS(x)), 1, 0);
  x = apply(graph, CALL("relu", INPUTS(x)));
  x = layer(graph, tower,
            CALL("conv2d", .name = "conv", INPUTS(x),
                 WITH(INT("out_channels", 24), INT("kernel_size", 3), INT("padding", 1),
                      STRING("algorithm", "winograd"))),
            1, 0);
  x = apply(graph, CALL("max_pool2d", INPUTS(x), WITH(INT("kernel_size", 2))));
  return apply(graph, CALL("global_avg_pool", INPUTS(x)));
}

static hr_value series_features(hr_graph* graph, char tower, hr_value x, hr_value lengths) {
  x = layer(graph, tower,
            CALL("lstm", .name = "lstm", INPUTS(x, lengths),
                 WITH(INT("hidden_size", 20), INT("bidirectional", 1))),
            3, 0);
  x = layer(graph, tower,
            CALL("gru", .name = "gru", INPUTS(x, lengths), WITH(INT("hidden_size", 72))), 2, 1);
  return apply(graph, CALL("squeeze", INPUTS(x), WITH(INT("axis", 0))));
}

static void output_parameters(hr_graph* graph) {
  hr_model* model;
  hr_tensor_map* parameters;
  OK(hr_model_create(graph, "cpu", 0, &model));
  OK(hr_model_parameters(model, &parameters));
  for (int64_t i = 0; i < size_of(parameters); ++i) {
    hr_value parameter;
    OK(hr_graph_find_parameter(graph, name_at(parameters, i), &parameter));
    OK(hr_graph_output(graph, name_at(parameters, i), parameter));
  }
  hr_tensor_map_release(parameters);
  hr_model_release(model);
}

hr_graph* create_twin_graph(void) {
  hr_graph* graph;
  hr_value image;
  hr_value series;
  OK(hr_graph_create(&graph));
  OK(hr_graph_input(graph, "image", HR_FLOAT32, SHAPE(0, CHANNELS, 0, 0),
                    (const char*[]){"batch", NULL, "height", "width"}, &image));
  OK(hr_graph_input(graph, "series", HR_FLOAT32, SHAPE(0, 0, SERIES_WIDTH),
                    (const char*[]){"batch", "steps", NULL}, &series));
  const hr_value lengths = input(graph, "series_lengths", HR_INT64, "batch", SHAPE(0));
  const hr_value label = input(graph, "label", HR_INT64, "batch", SHAPE(0));
  hr_value losses[2];
  for (int i = 0; i < 2; ++i) {
    const char tower = "ab"[i];
    const hr_value seen = image_features(graph, tower, image);
    const hr_value heard = series_features(graph, tower, series, lengths);
    hr_value x = apply(graph, CALL("concat", INPUTS(seen, heard), WITH(INT("axis", 1))));
    x = layer(graph, tower,
              CALL("dense", .name = "hidden", INPUTS(x),
                   WITH(INT("units", 160), STRING("activation", "tanh"))),
              1, 0);
    x = layer(graph, tower, CALL("dense", .name = "head", INPUTS(x), WITH(INT("units", CLASSES))),
              1, 0);
    const Name logits = in_tower(tower, "logits");
    OK(hr_graph_output(graph, logits.text, x));
    losses[i] = apply(graph, CALL("cross_entropy", INPUTS(x, label)));
  }
  OK(hr_graph_output(graph, "loss", apply(graph, CALL("add", INPUTS(losses[0], losses[1])))));
  output_parameters(graph);
  return graph;
}

hr_model* create_twins(const hr_graph* graph, Dice* dice) {
  hr_model* model;
  OK(hr_model_create(graph, device, (uint64_t)roll(dice, 0, 1 << 30), &model));
  load_twins(model, model);
  return model;
}

void load_twins(hr_model* model, const hr_model* from) {
  hr_tensor_map* weights;
  OK(hr_model_parameters(from, &weights));
  for (int64_t i = 0; i < size_of(weights); ++i) {
    const char* name = name_at(weights, i);
    if (name[0] != 'a') continue;
    const Name twin = in_tower('b', name + 2);
    hr_tensor* tensor;
    OK(hr_tensor_map_get(weights, name, &tensor));
    put(weights, twin.text, tensor);
  }
  OK(hr_model_load_parameters(model, weights, 1));
  hr_tensor_map_release(weights);
}

void check_same(const hr_tensor_map* one, const char* name, const hr_tensor_map* other,
                const char* other_name) {
  const int64_t bytes = info_in(one, name).bytes;
  CHECK(bytes == info_in(other, other_name).bytes);
  float* values = contents(one, name);
  float* others = contents(other, other_name);
  int same = 1;
  for (size_t i = 0; i < (size_t)bytes / sizeof(float) && same; ++i) {
    same = isfinite(values[i]) && values[i] == others[i];
    if (!same) fprintf(stderr, "%s[%zu] is %.9g, against %.9g\n", name, i, values[i], others[i]);
  }
  CHECK(same);
  free(others);
  free(values);
}

void check_twins(const hr_tensor_map* results) {
  int pairs = 0;
  for (int64_t i = 0; i < size_of(results); ++i) {
    const char* name = name_at(results, i);
    if (strncmp(name, "a.", 2) != 0) continue;
    const Name twin = in_tower('b', name + 2);
    check_same(results, name, results, twin.text);
    ++pairs;
  }
  CHECK(pairs > 0);
}

hr_tensor_map* run_twins(const hr_model* model, const hr_tensor_map* batch) {
  hr_tensor_map* results;
  OK(hr_model_run(model, batch, NAMES("a.logits", "b.logits"), NULL, &results));
  check_twins(results);
  return results;
}
