/* Tensors, their external buffers and their maps. */

#include <string.h>

#include "support.h"

static void a_borrowed_tensor_is_the_callers_memory(void) {
  float data[6] = {1, 2, 3, 4, 5, 6};
  float seen[6];
  hr_tensor* tensor = borrow(data, HR_FLOAT32, SHAPE(2, 3));
  const hr_tensor_info info = info_of(tensor);
  CHECK(info.data == data && info.bytes == sizeof data && strcmp(info.device, "cpu") == 0);
  CHECK(info.dtype == HR_FLOAT32 && info.rank == 2 && info.shape[0] == 2 && info.shape[1] == 3);
  data[4] = 50;
  OK(hr_tensor_read(tensor, seen, sizeof seen));
  CHECK(seen[4] == 50);
  hr_tensor_release(tensor);
}

static void a_model_reads_and_writes_the_callers_memory(void) {
  float x[3] = {1, 2, 3};
  float y[3] = {0};
  hr_graph* graph;
  OK(hr_graph_create(&graph));
  const hr_value value = input(graph, "x", HR_FLOAT32, NULL, SHAPE(3));
  hr_model* model = finish_model(graph, "y", apply(graph, CALL("neg", INPUTS(value))));
  hr_tensor_map* inputs = map_of("x", borrow(x, HR_FLOAT32, SHAPE(3)));
  hr_tensor_map* into = map_of("y", borrow(y, HR_FLOAT32, SHAPE(3)));
  for (int round = 0; round < 2; ++round) {
    hr_tensor_map* outputs;
    x[1] = (float)round + 10;
    OK(hr_model_run(model, inputs, NULL, 0, into, &outputs));
    CHECK(info_in(outputs, "y").data == y);
    CHECK(y[0] == -1 && y[1] == -x[1] && y[2] == -3);
    hr_tensor_map_release(outputs);
  }
  hr_tensor_map_release(into);
  hr_tensor_map_release(inputs);
  hr_model_release(model);
}

static void the_deleter_runs_once_after_the_last_view(void) {
  float data[6] = {0};
  int deletions = 0;
  const hr_array array = describe(data, HR_FLOAT32, SHAPE(2, 3), &deletions);
  hr_tensor* views[4];
  OK(hr_tensor_from_array(&array, HR_COPY_NEVER, &views[0]));
  OK(hr_tensor_reshape(views[0], SHAPE(-1), &views[1]));
  OK(hr_tensor_retain(views[1], &views[2]));
  OK(hr_tensor_to(views[2], "cpu", &views[3]));
  CHECK(info_of(views[1]).shape[0] == 6);
  for (int i = 0; i < 4; ++i) {
    CHECK(info_of(views[i]).data == data && deletions == 0);
    hr_tensor_release(views[i]);
  }
  CHECK(deletions == 1);
}

static void a_copy_releases_the_external_buffer_at_once(void) {
  float data[2] = {1, 2};
  float seen[2];
  int deletions = 0;
  const hr_array array = describe(data, HR_FLOAT32, SHAPE(2), &deletions);
  hr_tensor* copy;
  OK(hr_tensor_from_array(&array, HR_COPY_ALWAYS, &copy));
  CHECK(deletions == 1);
  data[0] = 9;
  OK(hr_tensor_read(copy, seen, sizeof seen));
  CHECK(seen[0] == 1 && seen[1] == 2);
  hr_tensor_release(copy);
  CHECK(deletions == 1);
}

/* `array` holds the int32 values 1 to 4, in a layout that cannot be borrowed for `reason`. */
static void check_needs_a_copy(hr_array array, const char* reason) {
  int32_t seen[4];
  int deletions = 0;
  hr_tensor* tensor = NULL;
  array.deleter = count_call;
  array.deleter_context = &deletions;
  FAILS(HR_ERROR_VALUE, reason, hr_tensor_from_array(&array, HR_COPY_NEVER, &tensor));
  CHECK(tensor == NULL && deletions == 0);
  OK(hr_tensor_from_array(&array, HR_COPY_IF_NEEDED, &tensor));
  CHECK(deletions == 1);
  OK(hr_tensor_read(tensor, seen, sizeof seen));
  CHECK(seen[0] == 1 && seen[1] == 2 && seen[2] == 3 && seen[3] == 4);
  hr_tensor_release(tensor);
}

static void awkward_layouts_give_their_logical_values(void) {
  hr_array array = describe((int32_t[]){1, 3, 2, 4}, HR_INT32, SHAPE(2, 2), NULL);
  array.strides = (int64_t[]){4, 8};
  check_needs_a_copy(array, "contiguous");

  array.data = (int32_t[]){4, 3, 2, 1} + 3;
  array.strides = (int64_t[]){-8, -4};
  check_needs_a_copy(array, "contiguous");

  int32_t room[5];
  array.data = memcpy((char*)room + 1, (int32_t[]){1, 2, 3, 4}, 4 * sizeof(int32_t));
  array.strides = NULL;
  check_needs_a_copy(array, "align");

  array.data = (int32_t[]){1 << 24, 2 << 24, 3 << 24, 4 << 24};
  array.flags = HR_BYTE_SWAPPED;
  check_needs_a_copy(array, "byte");
}

static void copies_on_the_device_are_independent(void) {
  float data[3] = {1, 2, 3};
  float seen[3];
  hr_tensor* host = borrow(data, HR_FLOAT32, SHAPE(3));
  hr_tensor* moved;
  hr_tensor* clone;
  OK(hr_tensor_to(host, device, &moved));
  OK(hr_tensor_clone(moved, &clone));
  CHECK(strncmp(info_of(clone).device, device, strlen(device)) == 0);
  CHECK(info_of(clone).data != info_of(moved).data);
  data[0] = 9;
  hr_tensor_release(moved);
  OK(hr_tensor_wait(clone, -1));
  OK(hr_tensor_read(clone, seen, sizeof seen));
  CHECK(same_floats(seen, (float[]){1, 2, 3}, 3));
  hr_tensor_release(clone);
  hr_tensor_release(host);
}

static void released_memory_is_cached_and_zeroed_again(void) {
  static float ones[4096];
  for (int i = 0; i < 4096; ++i) ones[i] = 1;
  hr_memory_stats before = {.struct_size = sizeof before};
  hr_memory_stats after = before;
  hr_tensor* host = borrow(ones, HR_FLOAT32, SHAPE(4096));
  hr_tensor* moved;
  hr_tensor* tensor;
  OK(hr_tensor_to(host, device, &moved));
  OK(hr_tensor_clone(moved, &tensor));
  hr_tensor_release(tensor);
  OK(hr_device_synchronize(device));

  OK(hr_device_memory_stats(device, &before));
  OK(hr_tensor_zeros(HR_FLOAT32, SHAPE(4096), device, &tensor));
  OK(hr_device_memory_stats(device, &after));
  OK(hr_tensor_read(tensor, ones, sizeof ones));
  CHECK(ones[0] == 0 && ones[4095] == 0);
  CHECK(after.system_allocations == before.system_allocations);
  CHECK(after.bytes_in_use >= before.bytes_in_use + (int64_t)sizeof ones);

  hr_tensor_release(tensor);
  hr_tensor_release(moved);
  hr_tensor_release(host);
  OK(hr_device_empty_cache(device));
  OK(hr_device_memory_stats(device, &after));
  CHECK(after.bytes_cached == 0);
}

static void a_map_keeps_its_order_and_replaces_by_name(void) {
  float data[3];
  const char* name;
  int64_t size;
  hr_tensor* missing;
  hr_tensor_map* map = map_of("z", borrow(&data[0], HR_FLOAT32, 0, NULL));
  put(map, "a", borrow(&data[1], HR_FLOAT32, 0, NULL));
  put(map, "z", borrow(&data[2], HR_FLOAT32, 0, NULL));
  OK(hr_tensor_map_size(map, &size));
  OK(hr_tensor_map_name(map, 0, &name));
  CHECK(size == 2 && strcmp(name, "z") == 0 && info_in(map, "z").data == &data[2]);
  FAILS(HR_ERROR_INDEX, "2", hr_tensor_map_name(map, 2, &name));
  FAILS(HR_ERROR_NAME, "absent", hr_tensor_map_get(map, "absent", &missing));
  hr_tensor_map_release(map);
}

static void the_library_describes_itself(void) {
  const char* text;
  int32_t count;
  int32_t threads;
  OK(hr_get_isa(&text));
  CHECK(*text && strstr(hr_available_isas(), text));
  OK(hr_device_name(0, &text));
  CHECK(strcmp(text, "cpu") == 0);
  OK(hr_device_count(&count));
  FAILS(HR_ERROR_INDEX, "device", hr_device_name(count, &text));
  OK(hr_cuda_unavailable_reason(&text));
  CHECK((count > 1) == (*text == '\0'));

  OK(hr_get_num_threads(&threads));
  OK(hr_set_num_threads(3));
  FAILS(HR_ERROR_VALUE, "thread", hr_set_num_threads(0));
  OK(hr_get_num_threads(&count));
  CHECK(count == 3);
  OK(hr_set_num_threads(threads));
}

void run_tensor_tests(void) {
  RUN(a_borrowed_tensor_is_the_callers_memory);
  RUN(a_model_reads_and_writes_the_callers_memory);
  RUN(the_deleter_runs_once_after_the_last_view);
  RUN(a_copy_releases_the_external_buffer_at_once);
  RUN(awkward_layouts_give_their_logical_values);
  RUN(copies_on_the_device_are_independent);
  RUN(released_memory_is_cached_and_zeroed_again);
  RUN(a_map_keeps_its_order_and_replaces_by_name);
  RUN(the_library_describes_itself);
}
