/* Embedding, layer norm and attention, and state that a trainer carries between batches. */

#include <math.h>

#include "support.h"

static hr_tensor_map* run_on(const hr_model* model, hr_tensor_map* inputs) {
  hr_tensor_map* outputs;
  OK(hr_model_run(model, inputs, NAMES("y"), NULL, &outputs));
  hr_tensor_map_release(inputs);
  return outputs;
}

static void an_embedding_is_looked_up_and_normalized(void) {
  float table[3][2] = {{0, 8}, {5, 1}, {7, 7}};
  int32_t tokens[] = {1, 2, 0};
  const float expected[] = {1, -1, 0, 0, -1, 1};
  float y[6];
  hr_graph* graph;
  OK(hr_graph_create(&graph));
  hr_value x = input(graph, "tokens", HR_INT32, NULL, SHAPE(3));
  x = apply(graph, CALL("embedding", .name = "emb", INPUTS(x),
                        WITH(INT("num_embeddings", 3), INT("embedding_dim", 2))));
  hr_model* model = finish_model(graph, "y", apply(graph, CALL("layer_norm", INPUTS(x))));
  hr_tensor_map* weights = map_of("emb.weight", borrow(table, HR_FLOAT32, SHAPE(3, 2)));
  OK(hr_model_load_parameters(model, weights, 0));
  hr_tensor_map* outputs = run_on(model, map_of("tokens", borrow(tokens, HR_INT32, SHAPE(3))));
  read_from(outputs, "y", y, sizeof y);
  for (int i = 0; i < 6; ++i) CHECK(fabsf(y[i] - expected[i]) < 1e-5F);
  hr_tensor_map_release(outputs);
  hr_tensor_map_release(weights);
  hr_model_release(model);
}

static void attention_sees_neither_padding_nor_the_future(void) {
  float memory[] = {2, 4, NAN};
  float queries[] = {0, 0, 0};
  int64_t length = 2;
  float y[3];
  hr_graph* graph;
  OK(hr_graph_create(&graph));
  const hr_value query = input(graph, "query", HR_FLOAT32, NULL, SHAPE(1, 3, 1));
  const hr_value key = input(graph, "memory", HR_FLOAT32, NULL, SHAPE(1, 3, 1));
  const hr_value lengths = input(graph, "lengths", HR_INT64, NULL, SHAPE(1));
  hr_model* model = finish_model(
      graph, "y",
      apply(graph, CALL("attention", INPUTS(query, key, key, lengths), WITH(INT("causal", 1)))));
  hr_tensor_map* inputs = map_of("query", borrow(queries, HR_FLOAT32, SHAPE(1, 3, 1)));
  put(inputs, "memory", borrow(memory, HR_FLOAT32, SHAPE(1, 3, 1)));
  put(inputs, "lengths", borrow(&length, HR_INT64, SHAPE(1)));
  hr_tensor_map* outputs = run_on(model, inputs);
  read_from(outputs, "y", y, sizeof y);
  CHECK(y[0] == 2 && y[1] == 3 && y[2] == 3);
  hr_tensor_map_release(outputs);
  hr_model_release(model);
}

static float step_total(hr_trainer* trainer, const hr_tensor_map* batch) {
  float total;
  hr_tensor_map* outputs;
  OK(hr_trainer_step(trainer, batch, NAMES("total"), &outputs));
  read_from(outputs, "total", &total, sizeof total);
  hr_tensor_map_release(outputs);
  return total;
}

static void a_trainer_carries_state_until_it_is_reset(void) {
  float x = 2;
  hr_graph* graph;
  OK(hr_graph_create(&graph));
  const hr_value before = input(graph, "before", HR_FLOAT32, "batch", SHAPE(0, 1));
  const hr_value term = input(graph, "x", HR_FLOAT32, "batch", SHAPE(0, 1));
  const hr_value total = apply(graph, CALL("add", INPUTS(before, term)));
  OK(hr_graph_output(graph, "total", total));
  const hr_value y = apply(graph, CALL("dense", INPUTS(total), WITH(INT("units", 1))));
  hr_model* model = finish_model(graph, "loss", apply(graph, CALL("sum", INPUTS(y))));

  hr_optimizer sgd;
  hr_optimizer_init(&sgd, sizeof sgd, HR_SGD);
  hr_carry carry = {sizeof carry, "before", NULL};
  hr_trainer_options options = {.struct_size = sizeof options, .carry = &carry, .carry_count = 1};
  hr_trainer* trainer;
  FAILS(HR_ERROR_HANDLE, "'output' is null", hr_trainer_create(model, &sgd, &options, &trainer));
  carry.output = "loss";
  FAILS(HR_ERROR_SHAPE, "cannot carry", hr_trainer_create(model, &sgd, &options, &trainer));
  carry.output = "total";
  options.carry = (hr_carry[]){carry, carry};
  options.carry_count = 2;
  FAILS(HR_ERROR_VALUE, "carried twice", hr_trainer_create(model, &sgd, &options, &trainer));
  options.carry_count = 1;
  OK(hr_trainer_create(model, &sgd, &options, &trainer));

  hr_tensor_map* batch = map_of("x", borrow(&x, HR_FLOAT32, SHAPE(1, 1)));
  CHECK(step_total(trainer, batch) == 2);
  OK(hr_trainer_step(trainer, batch, NULL, 0, NULL));
  CHECK(step_total(trainer, batch) == 6);
  OK(hr_trainer_reset_carry(trainer));
  CHECK(step_total(trainer, batch) == 2);
  hr_tensor_map_release(batch);
  hr_trainer_release(trainer);
  hr_model_release(model);
}

void run_sequence_layers_tests(void) {
  RUN(an_embedding_is_looked_up_and_normalized);
  RUN(attention_sees_neither_padding_nor_the_future);
  RUN(a_trainer_carries_state_until_it_is_reset);
}
