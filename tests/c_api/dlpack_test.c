/* DLPack, against a second statement of its ABI that owes nothing to the core's. */

#include "support.h"

enum { DL_CPU = 1, DL_CUDA = 2, DL_FLOAT = 2, DL_READ_ONLY = 1, DL_COPIED = 2 };

typedef struct View {
  void* data;
  int32_t device_type;
  int32_t device_id;
  int32_t ndim;
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
  int64_t* shape;
  int64_t* strides; /* In elements. */
  uint64_t byte_offset;
} View;

typedef struct Legacy {
  View view;
  void* context;
  void (*deleter)(struct Legacy*);
} Legacy;

typedef struct Versioned {
  uint32_t major;
  uint32_t minor;
  void* context;
  void (*deleter)(struct Versioned*);
  uint64_t flags;
  View view;
} Versioned;

static void count_deletion(Versioned* self) { count_call(self->context); }

static Versioned offer(void* floats, int32_t rank, int64_t* shape, void* deletions) {
  Versioned managed = {.major = 1, .context = deletions, .deleter = count_deletion};
  managed.view = (View){floats, DL_CPU, 0, rank, DL_FLOAT, 32, 1, NULL, NULL, 0};
  managed.view.shape = shape;
  return managed;
}

static void an_export_shares_the_memory_and_keeps_it_alive(void) {
  float data[6] = {0};
  int deletions = 0;
  const hr_array array = describe(data, HR_FLOAT32, SHAPE(2, 3), &deletions);
  hr_tensor* tensor;
  void* exports[2];
  OK(hr_tensor_from_array(&array, HR_COPY_NEVER, &tensor));
  OK(hr_tensor_to_dlpack(tensor, 0, -1, NULL, &exports[0]));
  OK(hr_tensor_to_dlpack(tensor, 1, -1, NULL, &exports[1]));
  hr_tensor_release(tensor);

  Legacy* legacy = exports[0];
  Versioned* versioned = exports[1];
  CHECK(versioned->major == 1 && versioned->flags == 0);
  const View views[2] = {legacy->view, versioned->view};
  for (const View* view = views; view < views + 2; ++view) {
    CHECK((char*)view->data + view->byte_offset == (char*)data && view->device_type == DL_CPU);
    CHECK(view->code == DL_FLOAT && view->bits == 32 && view->lanes == 1);
    CHECK(view->ndim == 2 && view->shape[0] == 2 && view->shape[1] == 3);
    CHECK(!view->strides || (view->strides[0] == 3 && view->strides[1] == 1));
  }
  legacy->deleter(legacy);
  CHECK(deletions == 0);
  versioned->deleter(versioned);
  CHECK(deletions == 1);
}

static void an_exported_copy_says_that_it_is_one(void) {
  float data[2] = {3, 4};
  int deletions = 0;
  const hr_array array = describe(data, HR_FLOAT32, SHAPE(2), &deletions);
  hr_tensor* tensor;
  void* exported;
  OK(hr_tensor_from_array(&array, HR_COPY_NEVER, &tensor));
  OK(hr_tensor_to_dlpack(tensor, 1, -1, "cpu", &exported));
  hr_tensor_release(tensor);
  Versioned* versioned = exported;
  const float* copy = versioned->view.data;
  CHECK(deletions == 1 && versioned->flags == DL_COPIED && copy != data && copy[1] == 4);
  versioned->deleter(versioned);
}

static void an_export_without_elements_has_no_data(void) {
  float data[1] = {0};
  int deletions = 0;
  const hr_array array = describe(data, HR_FLOAT32, SHAPE(0, 3), &deletions);
  hr_tensor* tensor;
  void* exported;
  OK(hr_tensor_from_array(&array, HR_COPY_NEVER, &tensor));
  OK(hr_tensor_to_dlpack(tensor, 1, -1, NULL, &exported));
  hr_tensor_release(tensor);
  Versioned* versioned = exported;
  CHECK(versioned->view.data == NULL && versioned->view.shape[1] == 3);
  versioned->deleter(versioned);
}

static void an_import_shares_the_memory_and_owns_the_offer(void) {
  float data[5] = {0};
  int deletions = 0;
  Versioned managed = offer(data, SHAPE(2, 2), &deletions);
  managed.view.byte_offset = sizeof(float);
  managed.flags = DL_READ_ONLY;
  hr_tensor* tensor;
  void* exported;
  OK(hr_tensor_from_dlpack(&managed, 1, HR_COPY_NEVER, &tensor));
  CHECK(info_of(tensor).data == data + 1 && (info_of(tensor).flags & HR_READ_ONLY));
  FAILS(HR_ERROR_VALUE, "read-only", hr_tensor_to_dlpack(tensor, 0, -1, NULL, &exported));
  CHECK(deletions == 0);
  hr_tensor_release(tensor);
  CHECK(deletions == 1);
}

static void a_strided_import_is_copied(void) {
  float seen[4];
  int deletions = 0;
  Versioned managed = offer((float[]){1, 3, 2, 4}, SHAPE(2, 2), &deletions);
  managed.view.strides = (int64_t[]){1, 2};
  hr_tensor* tensor;
  FAILS(HR_ERROR_VALUE, "contiguous", hr_tensor_from_dlpack(&managed, 1, HR_COPY_NEVER, &tensor));
  CHECK(deletions == 0);
  OK(hr_tensor_from_dlpack(&managed, 1, HR_COPY_IF_NEEDED, &tensor));
  OK(hr_tensor_read(tensor, seen, sizeof seen));
  CHECK(same_floats(seen, (float[]){1, 2, 3, 4}, 4));
  hr_tensor_release(tensor);
  CHECK(deletions == 1);
}

static void a_producers_copy_is_not_taken_for_its_memory(void) {
  float data[2] = {0};
  int deletions = 0;
  hr_tensor* tensor;
  Versioned managed = offer(data, SHAPE(2), &deletions);
  managed.flags = DL_COPIED;
  FAILS(HR_ERROR_VALUE, "a copy", hr_tensor_from_dlpack(&managed, 1, HR_COPY_NEVER, &tensor));
  CHECK(deletions == 0);
  OK(hr_tensor_from_dlpack(&managed, 1, HR_COPY_IF_NEEDED, &tensor));
  CHECK(info_of(tensor).data == data);
  hr_tensor_release(tensor);
  CHECK(deletions == 1);
}

static void a_refused_offer_stays_the_callers(void) {
  float data[2] = {0};
  int deletions = 0;
  hr_tensor* tensor;
  Versioned managed = offer(data, SHAPE(2), &deletions);
  managed.view.bits = 16;
  FAILS(HR_ERROR_DTYPE, "float16", hr_tensor_from_dlpack(&managed, 1, HR_COPY_IF_NEEDED, &tensor));
  managed.view.bits = 32;
  managed.major = 2;
  FAILS(HR_ERROR_VALUE, "version", hr_tensor_from_dlpack(&managed, 1, HR_COPY_IF_NEEDED, &tensor));
  CHECK(deletions == 0);
}

static void device_memory_makes_the_round_trip_in_place(void) {
  float seen[3];
  int64_t stream;
  void* managed;
  hr_tensor* host = borrow((float[]){1, 2, 3}, HR_FLOAT32, SHAPE(3));
  hr_tensor* original;
  hr_tensor* imported;
  OK(hr_tensor_to(host, device, &original));
  OK(hr_device_stream(device, &stream));
  CHECK((stream == 0) == on_cpu());
  OK(hr_tensor_to_dlpack(original, 1, on_cpu() ? -1 : stream, NULL, &managed));
  CHECK(((Versioned*)managed)->view.device_type == (on_cpu() ? DL_CPU : DL_CUDA));
  OK(hr_tensor_from_dlpack(managed, 1, HR_COPY_NEVER, &imported));
  CHECK(info_of(imported).data == info_of(original).data);
  hr_tensor_release(original);
  OK(hr_tensor_read(imported, seen, sizeof seen));
  CHECK(same_floats(seen, (float[]){1, 2, 3}, 3));
  hr_tensor_release(imported);
  hr_tensor_release(host);
}

void run_dlpack_tests(void) {
  RUN(an_export_shares_the_memory_and_keeps_it_alive);
  RUN(an_exported_copy_says_that_it_is_one);
  RUN(an_export_without_elements_has_no_data);
  RUN(an_import_shares_the_memory_and_owns_the_offer);
  RUN(a_strided_import_is_copied);
  RUN(a_producers_copy_is_not_taken_for_its_memory);
  RUN(a_refused_offer_stays_the_callers);
  RUN(device_memory_makes_the_round_trip_in_place);
}
