/* Convolutions, pools, batch norm and pad. */

#include <math.h>

#include "support.h"

static int all_near(const float* actual, const float* expected, int count) {
  for (int i = 0; i < count; ++i) {
    if (!(fabsf(actual[i] - expected[i]) <= 1e-4F)) return 0;
  }
  return 1;
}

/* Takes over the graph and the tensor, which is the input "x". */
static void compute(hr_graph* graph, hr_value y, hr_tensor* x, float* result, size_t bytes) {
  hr_model* model = finish_model(graph, "y", y);
  hr_tensor_map* inputs = map_of("x", x);
  hr_tensor_map* outputs;
  OK(hr_model_run(model, inputs, NAMES("y"), NULL, &outputs));
  read_from(outputs, "y", result, bytes);
  hr_tensor_map_release(outputs);
  hr_tensor_map_release(inputs);
  hr_model_release(model);
}

static void every_algorithm_convolves_an_image_with_itself(void) {
  const char* algorithms[] = {"auto", "direct", "winograd_2", "winograd_4", "winograd_6"};
  float image[] = {1, 2, 0, 0, 1, 0, 0, 0, 3};
  const float expected[] = {4, 2, 0, 2, 15, 2};
  for (int i = 0; i < 5; ++i) {
    float y[6];
    hr_graph* graph;
    OK(hr_graph_create(&graph));
    const hr_value x = input(graph, "x", HR_FLOAT32, NULL, SHAPE(1, 1, 3, 3));
    const hr_value correlation =
        apply(graph, CALL("convolve", INPUTS(x, x),
                          WITH(INTS("padding", 1, 0, 1, 1), STRING("algorithm", algorithms[i]))));
    compute(graph, correlation, borrow(image, HR_FLOAT32, SHAPE(1, 1, 3, 3)), y, sizeof y);
    CHECK(all_near(y, expected, 6));
  }
}

static void a_signal_is_padded_and_pooled(void) {
  float signal[] = {4, 1, 7};
  const float expected[] = {5.5F, 5.5F};
  float y[2];
  hr_graph* graph;
  OK(hr_graph_create(&graph));
  hr_value x = input(graph, "x", HR_FLOAT32, NULL, SHAPE(1, 1, 3));
  /* 7 1 4 1 7, then 7 4 4 7. */
  x = apply(graph, CALL("pad", INPUTS(x), WITH(INTS("padding", 2, 0), STRING("mode", "reflect"))));
  x = apply(graph, CALL("max_pool1d", INPUTS(x), WITH(INT("kernel_size", 2), INT("stride", 1))));
  x = apply(graph, CALL("avg_pool1d", INPUTS(x), WITH(INT("kernel_size", 2))));
  compute(graph, x, borrow(signal, HR_FLOAT32, SHAPE(1, 1, 3)), y, sizeof y);
  CHECK(all_near(y, expected, 2));
}

static void a_step_moves_a_batch_norms_statistics(void) {
  float rows[] = {1, 3, 5};
  const float expected[] = {1, -0.75F, 1.5F, 2.5F}; /* weight, bias, running_mean, running_var */
  float parameters[4];
  hr_graph* graph;
  OK(hr_graph_create(&graph));
  hr_value x = input(graph, "x", HR_FLOAT32, "batch", SHAPE(0, 1));
  x = apply(graph, CALL("batch_norm", INPUTS(x), WITH(FLOAT("momentum", 0.5))));
  hr_model* model = finish_model(graph, "loss", apply(graph, CALL("sum", INPUTS(x))));
  hr_trainer* trainer = create_sgd(model, 0.25, 0);
  hr_tensor_map* batch = map_of("x", borrow(rows, HR_FLOAT32, SHAPE(3, 1)));
  OK(hr_trainer_step(trainer, batch, NULL, 0, NULL));
  read_parameters(model, parameters, 4);
  CHECK(all_near(parameters, expected, 4));
  hr_tensor_map_release(batch);
  hr_trainer_release(trainer);
  hr_model_release(model);
}

static void a_convolution_says_why_it_is_refused(void) {
  hr_graph* graph;
  hr_value y;
  OK(hr_graph_create(&graph));
  const hr_value x = input(graph, "x", HR_FLOAT32, NULL, SHAPE(1, 2, 4, 4));
  FAILS(
      HR_ERROR_SHAPE, "the window's width is 5",
      hr_graph_apply(
          graph, CALL("conv2d", INPUTS(x), WITH(INT("out_channels", 2), INTS("kernel_size", 1, 5))),
          &y, 1));
  FAILS(HR_ERROR_VALUE, "needs a stride of 1",
        hr_graph_apply(graph,
                       CALL("conv2d", INPUTS(x),
                            WITH(INT("out_channels", 2), INT("kernel_size", 3), INT("stride", 2),
                                 STRING("algorithm", "winograd"))),
                       &y, 1));
  hr_graph_release(graph);
}

void run_image_layers_tests(void) {
  RUN(every_algorithm_convolves_an_image_with_itself);
  RUN(a_signal_is_padded_and_pooled);
  RUN(a_step_moves_a_batch_norms_statistics);
  RUN(a_convolution_says_why_it_is_refused);
}
