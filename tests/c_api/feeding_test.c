/* Sources, the feeder and the transferer. */

#include <string.h>

#include "support.h"

enum { COUNT_OF_IDS = 42 };

/* A source whose stream "id" holds 0 to 41. */
static hr_source* create_ids(int32_t** ids) {
  static int32_t values[COUNT_OF_IDS];
  for (int i = 0; i < COUNT_OF_IDS; ++i) values[i] = i;
  if (ids) *ids = values;
  hr_source* source;
  hr_tensor* tensor = borrow(values, HR_INT32, SHAPE(COUNT_OF_IDS));
  OK(hr_source_create_arrays(&source));
  OK(hr_source_add_tensor(source, "id", tensor));
  hr_tensor_release(tensor);
  return source;
}

/* Reads and releases a batch, and returns how many ids it had. */
static int take_ids(hr_tensor_map* batch, int32_t* ids) {
  const hr_tensor_info info = info_in(batch, "id");
  CHECK(strncmp(info.device, device, strlen(device)) == 0);
  read_from(batch, "id", ids, (size_t)info.bytes);
  hr_tensor_map_release(batch);
  return (int)info.shape[0];
}

static int read_epoch(hr_feeder* feeder, int32_t* ids) {
  int64_t ticket;
  int count = 0;
  OK(hr_feeder_begin_epoch(feeder, &ticket));
  for (hr_tensor_map* batch; (batch = next_batch(feeder, ticket));)
    count += take_ids(batch, ids + count);
  return count;
}

static void batches_outlive_their_feeder(void) {
  hr_source* source = create_ids(NULL);
  hr_feeder* feeder = create_feeder(source, 16, 0);
  hr_feeder_stats stats = {.struct_size = sizeof stats};
  hr_tensor_map* batches[4];
  int64_t ticket;
  int64_t count;
  hr_source_release(source);
  OK(hr_feeder_batch_count(feeder, &count));
  OK(hr_feeder_begin_epoch(feeder, &ticket));
  for (int i = 0; i < 4; ++i) batches[i] = next_batch(feeder, ticket);
  OK(hr_feeder_get_stats(feeder, &stats));
  CHECK(count == 3 && !batches[3] && stats.batches == 3 && stats.rows == COUNT_OF_IDS);
  OK(hr_feeder_close(feeder));
  OK(hr_feeder_close(feeder));
  FAILS(HR_ERROR_STATE, "closed", hr_feeder_begin_epoch(feeder, &ticket));
  hr_feeder_release(feeder);

  int32_t ids[COUNT_OF_IDS];
  CHECK(take_ids(batches[0], ids) == 16 && take_ids(batches[1], ids + 16) == 16);
  CHECK(take_ids(batches[2], ids + 32) == 10);
  for (int i = 0; i < COUNT_OF_IDS; ++i) CHECK(ids[i] == i);
}

static void a_source_reads_the_callers_memory(void) {
  int32_t* values;
  int32_t ids[COUNT_OF_IDS];
  hr_source* source = create_ids(&values);
  values[40] = -7;
  hr_feeder* feeder = create_feeder(source, 16, 0);
  CHECK(read_epoch(feeder, ids) == COUNT_OF_IDS && ids[40] == -7);
  hr_feeder_release(feeder);
  hr_source_release(source);
}

static void a_shuffled_epoch_has_each_row_once_and_can_be_resumed(void) {
  int32_t first[COUNT_OF_IDS];
  int32_t second[COUNT_OF_IDS];
  int seen[COUNT_OF_IDS] = {0};
  hr_source* source = create_ids(NULL);
  hr_feeder* feeder = create_feeder(source, 16, 1);
  CHECK(read_epoch(feeder, first) == COUNT_OF_IDS && read_epoch(feeder, second) == COUNT_OF_IDS);
  CHECK(memcmp(first, second, sizeof first) != 0);
  for (int i = 0; i < COUNT_OF_IDS; ++i) CHECK(seen[first[i]]++ == 0);

  int64_t ticket;
  hr_tensor_map* batch;
  hr_feeder_state state = {.struct_size = sizeof state};
  OK(hr_feeder_set_epoch(feeder, 0));
  OK(hr_feeder_begin_epoch(feeder, &ticket));
  take_ids(next_batch(feeder, ticket), second);
  OK(hr_feeder_get_state(feeder, &state));
  OK(hr_feeder_begin_epoch(feeder, &(int64_t){0}));
  FAILS(HR_ERROR_STATE, "", hr_feeder_next(feeder, ticket, -1, &batch));
  hr_feeder_release(feeder);

  feeder = create_feeder(source, 16, 1);
  OK(hr_feeder_set_state(feeder, &state));
  CHECK(read_epoch(feeder, second + 16) == COUNT_OF_IDS - 16);
  CHECK(memcmp(first, second, sizeof first) == 0);
  hr_feeder_release(feeder);
  hr_source_release(source);
}

static void sequences_arrive_padded_and_converted(void) {
  uint8_t steps[6] = {1, 2, 3, 4, 5, 6};
  const int64_t lengths[3] = {2, 1, 3};
  const void* const rows[3] = {steps, steps + 2, steps + 3};
  const hr_array flat = describe(steps, HR_UINT8, SHAPE(6), NULL);
  const hr_array item = describe(NULL, HR_UINT8, 0, NULL, NULL);
  hr_source* source;
  int64_t count;
  OK(hr_source_create_arrays(&source));
  OK(hr_source_add_sequences(source, "flat", &flat, lengths, 3));
  OK(hr_source_add_jagged(source, "jagged", &item, rows, lengths, 3));
  OK(hr_source_row_count(source, &count));
  CHECK(count == 3);

  hr_feeder_options options;
  hr_feeder_options_init(&options, sizeof options);
  options.device = device;
  options.conversions = &(hr_conversion){
      .struct_size = sizeof(hr_conversion), .stream = "flat", .scale = 0.5, .offset = 1};
  options.conversion_count = 1;
  hr_feeder* feeder;
  int64_t ticket;
  OK(hr_feeder_create(source, &options, &feeder));
  OK(hr_feeder_begin_epoch(feeder, &ticket));
  hr_tensor_map* batch = next_batch(feeder, ticket);

  float converted[9];
  uint8_t raw[9];
  int64_t seen_lengths[3];
  read_from(batch, "flat", converted, sizeof converted);
  read_from(batch, "jagged", raw, sizeof raw);
  read_from(batch, "jagged_lengths", seen_lengths, sizeof seen_lengths);
  CHECK(same_floats(converted, (float[]){1.5F, 2, 0, 2.5F, 0, 0, 3, 3.5F, 4}, 9));
  CHECK(memcmp(raw, (uint8_t[]){1, 2, 0, 3, 0, 0, 4, 5, 6}, sizeof raw) == 0);
  CHECK(memcmp(seen_lengths, lengths, sizeof lengths) == 0);
  hr_tensor_map_release(batch);
  hr_feeder_release(feeder);
  hr_source_release(source);
}

/* Makes three batches of one id: 10 * epoch + 0, 1 and 2. Its callbacks run on the feeder's thread,
 * so they report through their status, and not through the harness. */
typedef struct Counter {
  int deletions; /* First, so that count_call finds it. */
  int32_t next;
  int32_t fail_at;
  int32_t buffer;
} Counter;

static hr_status begin_counting(void* context, int64_t epoch) {
  ((Counter*)context)->next = 10 * (int32_t)epoch;
  return HR_OK;
}

static hr_status count_into_source(void* context, hr_source** batch) {
  Counter* counter = context;
  *batch = NULL;
  if (counter->next == counter->fail_at) return HR_ERROR_IO;
  if (counter->next % 10 == 3) return HR_OK;
  counter->buffer = counter->next++;
  const hr_array array = describe(&counter->buffer, HR_INT32, SHAPE(1), NULL);
  const hr_status status = hr_source_create_arrays(batch);
  return status == HR_OK ? hr_source_add_array(*batch, "id", &array) : status;
}

static hr_status count_into_slot(void* context, const hr_tensor_map* slot, int64_t* rows) {
  Counter* counter = context;
  hr_tensor* ids = NULL;
  hr_tensor_info info = {.struct_size = sizeof info};
  if (counter->next == counter->fail_at) return HR_ERROR_IO;
  *rows = counter->next % 10 < 3;
  hr_status status = hr_tensor_map_get(slot, "id", &ids);
  if (status == HR_OK) status = hr_tensor_get_info(ids, &info);
  if (status == HR_OK) *(int32_t*)info.data = counter->next++;
  hr_tensor_release(ids);
  return status;
}

/* The counter fails on the third batch of the second epoch. */
static void check_callback_source(hr_source* source, const Counter* counter) {
  int32_t ids[3];
  int64_t ticket;
  int64_t count;
  hr_tensor_map* batch;
  hr_feeder* feeder = create_feeder(source, 4, 0);
  hr_source_release(source);
  OK(hr_feeder_batch_count(feeder, &count));
  CHECK(count == -1);
  CHECK(read_epoch(feeder, ids) == 3 && ids[0] == 0 && ids[1] == 1 && ids[2] == 2);
  OK(hr_feeder_begin_epoch(feeder, &ticket));
  take_ids(next_batch(feeder, ticket), &ids[0]);
  take_ids(next_batch(feeder, ticket), &ids[1]);
  FAILS(HR_ERROR_CALLBACK, "", hr_feeder_next(feeder, ticket, -1, &batch));
  CHECK(ids[0] == 10 && ids[1] == 11 && counter->deletions == 0);
  hr_feeder_release(feeder);
  CHECK(counter->deletions == 1);
}

static void an_iterable_source_may_refill_one_buffer(void) {
  static Counter counter = {.fail_at = 12};
  hr_source* source;
  OK(hr_source_create_iterable(begin_counting, count_into_source, &counter, count_call, &source));
  check_callback_source(source, &counter);
}

static void a_fill_source_writes_into_the_slot(void) {
  static Counter counter = {.fail_at = 12};
  const hr_tensor_spec spec = {.struct_size = sizeof spec, .name = "id", .dtype = HR_INT32};
  hr_source* source;
  OK(hr_source_create_fill(&spec, 1, begin_counting, count_into_slot, &counter, count_call,
                           &source));
  check_callback_source(source, &counter);
}

static void the_transferer_has_read_its_input_on_return(void) {
  enum { SUBMITS = 7 };
  int32_t value;
  hr_transferer* transferer;
  hr_tensor_map* sent[SUBMITS];
  hr_tensor_map* host = map_of("id", borrow(&value, HR_INT32, SHAPE(1)));
  OK(hr_transferer_create(device, 2, &transferer));
  for (value = 0; value < SUBMITS; ++value)
    OK(hr_transferer_submit(transferer, host, &sent[value]));
  hr_transferer_release(transferer);
  for (int i = 0; i < SUBMITS; ++i) CHECK(take_ids(sent[i], &value) == 1 && value == i);
  hr_tensor_map_release(host);
}

static void a_reserved_slot_goes_there_and_back(void) {
  const hr_tensor_spec spec = {
      .struct_size = sizeof spec, .name = "x", .dtype = HR_FLOAT32, .rank = 1, .shape = {3}};
  const float values[3] = {1, 2, 3};
  hr_transferer* transferer;
  hr_tensor_map* maps[3];
  OK(hr_transferer_create(device, 2, &transferer));
  OK(hr_transferer_reserve(transferer, &spec, 1, &maps[0]));
  CHECK(on_cpu() || (info_in(maps[0], "x").flags & HR_PINNED));
  memcpy(info_in(maps[0], "x").data, values, sizeof values);
  OK(hr_transferer_submit(transferer, maps[0], &maps[1]));
  OK(hr_transferer_download(transferer, maps[1], &maps[2]));
  OK(hr_tensor_map_wait(maps[2], -1));
  OK(hr_tensor_map_wait(maps[2], 0));
  CHECK(same_floats(info_in(maps[2], "x").data, values, 3));
  hr_transferer_release(transferer);
  for (int i = 0; i < 3; ++i) hr_tensor_map_release(maps[i]);
}

static void an_array_of_structs_has_the_stride_of_its_struct_size(void) {
  const struct {
    hr_tensor_spec known;
    int64_t later;
  } specs[] = {{{sizeof specs[0], "a", HR_UINT8, 1, {3}}, 0},
               {{sizeof specs[0], "b", HR_INT32, 1, {5}}, 0}};
  hr_transferer* transferer;
  hr_tensor_map* slot;
  OK(hr_transferer_create(device, 1, &transferer));
  FAILS(HR_ERROR_VALUE, "struct_size",
        hr_transferer_reserve(transferer, &(hr_tensor_spec){.name = "a"}, 1, &slot));
  OK(hr_transferer_reserve(transferer, &specs[0].known, 2, &slot));
  CHECK(info_in(slot, "a").bytes == 3 && info_in(slot, "b").bytes == 20);
  hr_tensor_map_release(slot);
  hr_transferer_release(transferer);
}

void run_feeding_tests(void) {
  RUN(batches_outlive_their_feeder);
  RUN(a_source_reads_the_callers_memory);
  RUN(a_shuffled_epoch_has_each_row_once_and_can_be_resumed);
  RUN(sequences_arrive_padded_and_converted);
  RUN(an_iterable_source_may_refill_one_buffer);
  RUN(a_fill_source_writes_into_the_slot);
  RUN(the_transferer_has_read_its_input_on_return);
  RUN(a_reserved_slot_goes_there_and_back);
  RUN(an_array_of_structs_has_the_stride_of_its_struct_size);
}
