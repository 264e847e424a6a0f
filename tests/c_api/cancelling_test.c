/* Cancelling calls with the thread's flag, and endless loops with its interrupt callback. */

#include <math.h>
#include <stdio.h>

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

static volatile int32_t cancel_flag;

/* As an op, it counts its calls, and the first sets the flag. */
static hr_status cancel_once(void* calls, const hr_custom_call* call) {
  (void)call;
  if (++*(int*)calls == 1) cancel_flag = 1;
  return HR_OK;
}

static void the_flag_ends_a_run_before_its_next_layer(void) {
  static int calls;
  float x = 0;
  hr_graph* graph;
  hr_tensor_map* results;
  OK(hr_graph_create(&graph));
  hr_value value = input(graph, "x", HR_FLOAT32, NULL, SHAPE(1));
  for (int layer = 0; layer < 2; ++layer) {
    const hr_value before = value;
    const hr_result_spec result = {.struct_size = sizeof result, .like = before};
    const hr_custom_op op = {sizeof op, NULL,    cancel_once, NULL,    &calls,
                             NULL,      &before, 1,           &result, 1};
    OK(hr_graph_custom_op(graph, &op, &value));
  }
  hr_model* model = finish_model(graph, "y", value);
  hr_tensor_map* inputs = map_of("x", borrow(&x, HR_FLOAT32, SHAPE(1)));
  CHECK(hr_set_thread_cancel_flag(&cancel_flag) == NULL);
  FAILS(HR_ERROR_INTERRUPTED, "cancelled", hr_model_run(model, inputs, NULL, 0, NULL, &results));
  CHECK(calls == 1);
  cancel_flag = 0;
  OK(hr_model_run(model, inputs, NULL, 0, NULL, &results));
  CHECK(calls == 3 && hr_set_thread_cancel_flag(NULL) == &cancel_flag);
  hr_tensor_map_release(results);
  hr_tensor_map_release(inputs);
  hr_model_release(model);
}

static void the_flag_ends_loads_saves_and_fits(void) {
  const char* path = on_cpu() ? "cancelled_cpu.tmp" : "cancelled_cuda.tmp";
  const hr_ctf_stream stream = {.struct_size = sizeof stream, .name = "x", .dimension = 1};
  Problem* p = open_problem();
  hr_model* model;
  hr_tensor* onnx;
  hr_source* source;
  int64_t count;
  FILE* file = fopen(path, "w");
  CHECK(file != NULL && fputs("|x 1\n", file) >= 0 && fclose(file) == 0);
  OK(hr_model_to_bytes(p->model, "onnx", NULL, 0, &onnx));
  const hr_tensor_info bytes = info_of(onnx);

  cancel_flag = 1;
  hr_set_thread_cancel_flag(&cancel_flag);
  const hr_status statuses[] = {hr_model_save(p->model, path, NULL, 0),
                                hr_trainer_save(p->trainer, path, NULL),
                                hr_trainer_load(p->trainer, path, NULL),
                                hr_model_load(path, device, &model),
                                hr_model_load_bytes(bytes.data, bytes.bytes, device, &model),
                                hr_source_create_ctf(path, &stream, 1, NULL, &source),
                                hr_trainer_fit(p->trainer, p->feeder, 1, NULL)};
  hr_set_thread_cancel_flag(NULL);
  cancel_flag = 0;
  for (size_t i = 0; i < sizeof statuses / sizeof *statuses; ++i) {
    FAILS(HR_ERROR_INTERRUPTED, "cancelled", statuses[i]);
  }
  OK(hr_trainer_get_steps(p->trainer, &count));
  CHECK(count == 0);
  OK(hr_source_create_ctf(path, &stream, 1, NULL, &source)); /* The file is as it was. */
  hr_source_release(source);
  hr_tensor_release(onnx);
  remove(path);
  close_problem(p);
}

void run_cancelling_tests(void) {
  RUN(the_flag_ends_a_run_before_its_next_layer);
  RUN(the_flag_ends_loads_saves_and_fits);
  RUN(a_callback_ends_an_endless_loop_and_the_model_runs_again);
  RUN(the_callback_can_be_read_back);
}
