/* Cancelling an endless loop with the thread's interrupt callback. */

#include <math.h>

#include "support.h"

/* Counts up to "limit". A step takes so long that no test reaches the limit on steps. */
static hr_model* create_counter(void) {
  hr_graph* graph;
  hr_tensor* tensor;
  hr_value most;
  hr_value zeros;
  hr_value one;
  hr_value loop[2];
  int64_t most_steps = INT64_MAX;
  OK(hr_graph_create(&graph));
  const hr_value limit = input(graph, "limit", HR_FLOAT32, NULL, SHAPE(1));
  tensor = borrow(&most_steps, HR_INT64, 0, NULL);
  OK(hr_graph_constant(graph, tensor, &most));
  hr_tensor_release(tensor);
  OK(hr_tensor_zeros(HR_FLOAT32, SHAPE(1 << 18), "cpu", &tensor));
  OK(hr_graph_constant(graph, tensor, &zeros));
  hr_tensor_release(tensor);
  OK(hr_graph_scalar(graph, 1, zeros, &one));
  OK(hr_graph_apply(graph, CALL("begin_loop", INPUTS(most, 0, zeros)), loop, 2));
  const hr_value after = apply(graph, CALL("add", INPUTS(loop[1], one)));
  const hr_value count = apply(graph, CALL("mean", INPUTS(after)));
  const hr_value again = apply(graph, CALL("less", INPUTS(count, limit)));
  const hr_value last = apply(graph, CALL("end_loop", INPUTS(loop[0], again, after)));
  return finish_model(graph, "count", apply(graph, CALL("mean", INPUTS(last))));
}

static int32_t cancel_at_second_ask(void* asks) { return ++*(int*)asks == 2; }

static void a_callback_ends_an_endless_loop_and_the_model_runs_again(void) {
  float limit = INFINITY;
  float count;
  hr_tensor_map* inputs = map_of("limit", borrow(&limit, HR_FLOAT32, SHAPE(1)));
  hr_tensor_map* results;
  hr_model* model = create_counter();
  int asks = 0;
  hr_set_thread_interrupt(cancel_at_second_ask, &asks);
  const hr_status status = hr_model_run(model, inputs, NULL, 0, NULL, &results);
  hr_set_thread_interrupt(NULL, NULL);
  FAILS(HR_ERROR_INTERRUPTED, "interrupted", status);
  CHECK(asks == 2);

  limit = 3;
  OK(hr_model_run(model, inputs, NULL, 0, NULL, &results));
  read_from(results, "count", &count, sizeof count);
  CHECK(count == 3);
  hr_tensor_map_release(results);
  hr_tensor_map_release(inputs);
  hr_model_release(model);
}

static void the_callback_can_be_read_back(void) {
  hr_interrupt_callback callback;
  void* context;
  hr_set_thread_interrupt(cancel_at_second_ask, &callback);
  OK(hr_get_thread_interrupt(&callback, &context));
  hr_set_thread_interrupt(NULL, NULL);
  CHECK(callback == cancel_at_second_ask && context == &callback);
  OK(hr_get_thread_interrupt(&callback, &context));
  CHECK(callback == NULL);
  FAILS(HR_ERROR_HANDLE, "null", hr_get_thread_interrupt(NULL, &context));
  FAILS(HR_ERROR_HANDLE, "null", hr_get_thread_interrupt(&callback, NULL));
}

void run_cancelling_tests(void) {
  RUN(a_callback_ends_an_endless_loop_and_the_model_runs_again);
  RUN(the_callback_can_be_read_back);
}
