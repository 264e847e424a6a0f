#include <stdlib.h>

#include "soak.h"

enum { MOST_STEPS = 12, MOST_ROWS = 40 };

static int borrowed;

int borrowed_buffers(void) { return __atomic_load_n(&borrowed, __ATOMIC_RELAXED); }

/* The count is relaxed, as it would otherwise order threads, and hide races from the sanitizer. */
static void* lend(size_t bytes) {
  void* memory = calloc(1, bytes);
  CHECK(memory);
  __atomic_add_fetch(&borrowed, 1, __ATOMIC_RELAXED);
  return memory;
}

static void release_borrowed(void* memory) {
  free(memory);
  __atomic_sub_fetch(&borrowed, 1, __ATOMIC_RELAXED);
}

static hr_array lent_array(hr_dtype dtype, int32_t rank, const int64_t* shape) {
  size_t bytes = dtype == HR_INT64 ? sizeof(int64_t) : sizeof(float);
  for (int axis = 0; axis < rank; ++axis) bytes *= (size_t)shape[axis];
  hr_array array = describe(lend(bytes), dtype, rank, shape, NULL);
  array.deleter = release_borrowed;
  array.deleter_context = array.data;
  return array;
}

/* Returns the new tensor's elements. */
static void* add_lent(hr_tensor_map* map, const char* name, hr_dtype dtype, int32_t rank,
                      const int64_t* shape) {
  const hr_array array = lent_array(dtype, rank, shape);
  hr_tensor* tensor;
  OK(hr_tensor_from_array(&array, HR_COPY_NEVER, &tensor));
  put(map, name, tensor);
  return array.data;
}

static float element(int64_t id, int64_t index) {
  return (float)((id * 31 + index * 17) % 101 - 50) / 50;
}

static int64_t length_of(int64_t id) { return 1 + id % MOST_STEPS; }

static float series_element(int64_t id, int64_t index) {
  return index < length_of(id) * SERIES_WIDTH ? element(id, index) : 0;
}

static hr_tensor_map* draw_rows(Dice* dice, int64_t rows) {
  const int64_t height = roll(dice, 4, 18);
  const int64_t width = roll(dice, 4, 18);
  const int64_t pixels = CHANNELS * height * width;
  const int64_t values = (int64_t)MOST_STEPS * SERIES_WIDTH;
  hr_tensor_map* batch;
  OK(hr_tensor_map_create(&batch));
  int64_t* ids = add_lent(batch, "id", HR_INT64, SHAPE(rows));
  int64_t* labels = add_lent(batch, "label", HR_INT64, SHAPE(rows));
  int64_t* lengths = add_lent(batch, "series_lengths", HR_INT64, SHAPE(rows));
  float* images = add_lent(batch, "image", HR_FLOAT32, SHAPE(rows, CHANNELS, height, width));
  float* series = add_lent(batch, "series", HR_FLOAT32, SHAPE(rows, MOST_STEPS, SERIES_WIDTH));
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t id = ids[row] = roll(dice, 0, 1 << 20);
    labels[row] = id % CLASSES;
    lengths[row] = length_of(id);
    for (int64_t i = 0; i < pixels; ++i) images[row * pixels + i] = element(id, i);
    for (int64_t i = 0; i < values; ++i) series[row * values + i] = series_element(id, i);
  }
  return batch;
}

hr_tensor_map* draw_batch(Dice* dice) { return draw_rows(dice, roll(dice, 1, 12)); }

static void add_series(hr_source* source, const int64_t* ids, int64_t rows) {
  int64_t lengths[MOST_ROWS];
  int64_t total = 0;
  for (int64_t row = 0; row < rows; ++row) total += lengths[row] = length_of(ids[row]);
  const int64_t shape[] = {total, SERIES_WIDTH};
  const hr_array steps = lent_array(HR_FLOAT32, 2, shape);
  float* next = steps.data;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < lengths[row] * SERIES_WIDTH; ++i) *next++ = element(ids[row], i);
  }
  OK(hr_source_add_sequences(source, "series", &steps, lengths, rows));
}

static hr_source* draw_arrays(Dice* dice, int64_t rows) {
  const char* const streams[] = {"id", "label", "image"};
  hr_tensor_map* all = draw_rows(dice, rows);
  hr_source* source;
  OK(hr_source_create_arrays(&source));
  for (int i = 0; i < 3; ++i) {
    hr_tensor* tensor;
    OK(hr_tensor_map_get(all, streams[i], &tensor));
    OK(hr_source_add_tensor(source, streams[i], tensor));
    hr_tensor_release(tensor);
  }
  add_series(source, info_in(all, "id").data, rows);
  hr_tensor_map_release(all);
  return source;
}

static hr_status next_drawn_batch(void* dice, hr_source** batch) {
  *batch = roll(dice, 0, 5) ? draw_arrays(dice, roll(dice, 1, 8)) : NULL;
  return HR_OK;
}

hr_feeder* draw_feeder(Dice* dice) {
  hr_feeder_options options;
  hr_feeder_options_init(&options, sizeof options);
  options.device = device;
  options.prefetch = roll(dice, 1, 4);
  hr_source* source;
  if (roll(dice, 0, 2)) {
    source = draw_arrays(dice, roll(dice, 1, MOST_ROWS));
    options.batch_size = roll(dice, 2, 12);
    options.shuffle = roll(dice, 0, 1);
    options.bucket_batches = roll(dice, 0, 2);
    options.max_tokens = roll(dice, 0, 1) ? 0 : 50;
  } else {
    Dice* own = lend(sizeof *own);
    own->state = (uint64_t)roll(dice, 0, 1 << 30);
    OK(hr_source_create_iterable(NULL, next_drawn_batch, own, release_borrowed, &source));
  }
  hr_feeder* feeder;
  OK(hr_feeder_create(source, &options, &feeder));
  hr_source_release(source);
  return feeder;
}

void* contents(const hr_tensor_map* map, const char* name) {
  const size_t bytes = (size_t)info_in(map, name).bytes;
  void* copy = malloc(bytes);
  CHECK(copy);
  read_from(map, name, copy, bytes);
  return copy;
}

static void check_stream(const hr_tensor_map* batch, const char* name, const int64_t* ids,
                         float (*expected)(int64_t id, int64_t index)) {
  const hr_tensor_info info = info_in(batch, name);
  const int64_t count = info.bytes / (int64_t)sizeof(float);
  const int64_t width = count / info.shape[0];
  float* values = contents(batch, name);
  for (int64_t i = 0; i < count; ++i) CHECK(values[i] == expected(ids[i / width], i % width));
  free(values);
}

void check_batch(const hr_tensor_map* batch) {
  int64_t* ids = contents(batch, "id");
  int64_t* labels = contents(batch, "label");
  int64_t* lengths = contents(batch, "series_lengths");
  const int64_t rows = info_in(batch, "id").shape[0];
  for (int64_t row = 0; row < rows; ++row) {
    CHECK(labels[row] == ids[row] % CLASSES && lengths[row] == length_of(ids[row]));
  }
  check_stream(batch, "image", ids, element);
  check_stream(batch, "series", ids, series_element);
  free(lengths);
  free(labels);
  free(ids);
}
