#include <headrace_ops.h>
#include <math.h>

#include "support.h"

/* Takes over the graph and the inputs. */
static void compute(hr_graph* graph, hr_value y, hr_tensor_map* inputs, void* to, size_t bytes) {
  hr_model* model = finish_model(graph, "y", y);
  hr_tensor_map* outputs;
  OK(hr_model_run(model, inputs, NAMES("y"), NULL, &outputs));
  read_from(outputs, "y", to, bytes);
  hr_tensor_map_release(outputs);
  hr_tensor_map_release(inputs);
  hr_model_release(model);
}

static void cross_entropy_smooths_and_ignores_labels(void) {
  float scores[] = {0, 1, 5, 9};
  int64_t labels[] = {1, -100};
  float found;
  hr_graph* graph;
  hr_value loss;
  OK(hr_graph_create(&graph));
  const hr_value x = input(graph, "x", HR_FLOAT32, NULL, SHAPE(2, 2));
  const hr_value label = input(graph, "label", HR_INT64, NULL, SHAPE(2));
  hr_graph_cross_entropy_options options = {HR_SET(ignore_index, -100), HR_SET(label_smoothing, 2)};
  FAILS(HR_ERROR_VALUE, "label_smoothing",
        hr_graph_cross_entropy(graph, x, label, &options, &loss));
  options.optional_label_smoothing.value = 0.5;
  OK(hr_graph_cross_entropy(graph, x, label, &options, &loss));
  hr_tensor_map* inputs = map_of("x", borrow(scores, HR_FLOAT32, SHAPE(2, 2)));
  put(inputs, "label", borrow(labels, HR_INT64, SHAPE(2)));
  compute(graph, loss, inputs, &found, sizeof found);
  CHECK(fabsf(found - 0.5632617F) < 1e-6F); /* log(1 + e) - 0.75 */
}

static void ctc_counts_the_paths_that_spell_a_target(void) {
  float scores[4] = {0};
  int64_t target = 1;
  float found;
  hr_graph* graph;
  hr_value loss;
  OK(hr_graph_create(&graph));
  const hr_value x = input(graph, "x", HR_FLOAT32, NULL, SHAPE(1, 2, 2));
  OK(hr_graph_ctc_loss(graph, x, input(graph, "targets", HR_INT64, NULL, SHAPE(1, 1)), NULL,
                       &loss));
  hr_tensor_map* inputs = map_of("x", borrow(scores, HR_FLOAT32, SHAPE(1, 2, 2)));
  put(inputs, "targets", borrow(&target, HR_INT64, SHAPE(1, 1)));
  compute(graph, loss, inputs, &found, sizeof found);
  CHECK(fabsf(found - 0.2876821F) < 1e-6F); /* Three paths of four: -log(0.75). */
}

void run_losses_tests(void) {
  RUN(cross_entropy_smooths_and_ignores_labels);
  RUN(ctc_counts_the_paths_that_spell_a_target);
}
