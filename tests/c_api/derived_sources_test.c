/* Windows, splits, weighted draws, and rows that are made by number. */

#include <string.h>

#include "support.h"

/* Its stream "x" is made of the rows' own numbers. `context` counts the deleter's calls. */
static hr_status fill_with_numbers(void* context, const int64_t* rows, int64_t count,
                                   const hr_tensor_map* slot) {
  hr_tensor* tensor = NULL;
  hr_tensor_info info = {.struct_size = sizeof info};
  (void)context;
  hr_status status = hr_tensor_map_get(slot, "x", &tensor);
  if (status == HR_OK) status = hr_tensor_get_info(tensor, &info);
  if (status == HR_OK) memcpy(info.data, rows, (size_t)count * sizeof *rows);
  hr_tensor_release(tensor);
  return status;
}

/* Whether `stream` in the first batch has just these values. It takes over the feeder. */
static int first_batch_has(hr_feeder* feeder, const char* stream, int32_t count,
                           const int64_t* expected) {
  int64_t values[16];
  int64_t ticket;
  const size_t bytes = (size_t)count * sizeof *values;
  OK(hr_feeder_begin_epoch(feeder, &ticket));
  hr_tensor_map* batch = next_batch(feeder, ticket);
  read_from(batch, stream, values, bytes);
  hr_tensor_map_release(batch);
  hr_feeder_release(feeder);
  return memcmp(values, expected, bytes) == 0;
}

static void windows_stay_within_their_series(void) {
  static int64_t steps[] = {0, 1, 2, 10, 11, 12, 13, 14, 15};
  const int64_t lengths[] = {3, 6};
  const hr_array array = describe(steps, HR_INT64, SHAPE(9), NULL);
  hr_source* series;
  hr_source* windows = NULL;
  OK(hr_source_create_arrays(&series));
  OK(hr_source_add_sequences(series, "x", &array, lengths, 2));
  OK(hr_source_add_sequences(series, "y", &array, lengths, 2));
  FAILS(HR_ERROR_SHAPE, "series 0 has 3 steps",
        hr_source_create_windows(series, 4, 0, 1, NULL, 0, &windows));
  CHECK(windows == NULL);
  OK(hr_source_create_windows(series, 2, 1, 2, NAMES("y"), &windows));
  hr_source_release(series);

  int64_t count;
  hr_value_info info = {.struct_size = sizeof info};
  OK(hr_source_stream_count(windows, &count));
  OK(hr_source_stream_info(windows, 1, &info));
  CHECK(count == 2 && strcmp(info.name, "y") == 0 && info.rank == 2 && info.shape[1] == 1);
  FAILS(HR_ERROR_INDEX, "no stream at index 2", hr_source_stream_info(windows, 2, &info));
  CHECK(first_batch_has(create_feeder(windows, 8, 0), "x", SHAPE(0, 1, 10, 11, 12, 13)));
  CHECK(first_batch_has(create_feeder(windows, 8, 0), "y", SHAPE(2, 12, 14)));
  hr_source_release(windows);
}

/* test_weighted_sampling.py and DerivedSourceCases.cs expect the same rows. */
static void splits_and_draws_are_those_that_python_and_csharp_get(void) {
  static int deletions;
  const hr_tensor_spec spec = {sizeof spec, "x", HR_INT64, 0, {0}};
  hr_source* source;
  hr_source* training;
  hr_source* validation;
  FAILS(HR_ERROR_VALUE, "row_count",
        hr_source_create_indexed(&spec, 1, -1, fill_with_numbers, &deletions, count_call, &source));
  OK(hr_source_create_indexed(&spec, 1, 10, fill_with_numbers, &deletions, count_call, &source));
  OK(hr_source_split(source, 0.3, 1, 5, &training, &validation));
  hr_source_release(source);
  int64_t held[3];
  FAILS(HR_ERROR_SHAPE, "has 3 rows", hr_source_row_indices(validation, held, 2));
  OK(hr_source_row_indices(validation, held, 3));
  CHECK(memcmp(held, (int64_t[]){6, 8, 9}, sizeof held) == 0);
  hr_source_release(validation);

  hr_feeder* feeder;
  hr_feeder_options options;
  hr_feeder_options_init(&options, sizeof options);
  options.device = device;
  options.seed = 7;
  options.weights = (double[]){0, 1, 2, 3, 4, 5, 6};
  options.weight_count = 7;
  options.num_samples = 8;
  OK(hr_feeder_create(training, &options, &feeder));
  CHECK(first_batch_has(feeder, "x", SHAPE(7, 4, 5, 2, 4, 7, 4, 7)));
  options.num_samples = 4;
  options.replacement = 0;
  OK(hr_feeder_create(training, &options, &feeder));
  CHECK(first_batch_has(feeder, "x", SHAPE(5, 7, 2, 4)));
  CHECK(deletions == 0);
  hr_source_release(training);
  CHECK(deletions == 1);
}

void run_derived_sources_tests(void) {
  RUN(windows_stay_within_their_series);
  RUN(splits_and_draws_are_those_that_python_and_csharp_get);
}
