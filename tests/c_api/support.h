/* Shorthands for the C API, each of which fails the test if a call does, and a problem to train on.
 */
#ifndef SUPPORT_H
#define SUPPORT_H

#include <headrace.h>
#include <stddef.h>

#include "check.h"

/* These stand for two arguments each: a list and its length, in the order that the API has them. */
#define COUNT(type, ...) ((int32_t)(sizeof((type[]){__VA_ARGS__}) / sizeof(type)))
#define SHAPE(...) \
  COUNT(int64_t, __VA_ARGS__), (int64_t[]) { __VA_ARGS__ }
#define NAMES(...) (const char*[]){__VA_ARGS__}, COUNT(const char*, __VA_ARGS__)

/* And these for fields of an hr_op_call. */
#define INPUTS(...) .inputs = (hr_value[]){__VA_ARGS__}, .input_count = COUNT(hr_value, __VA_ARGS__)
#define WITH(...) \
  .attributes = (hr_attribute[]){__VA_ARGS__}, .attribute_count = COUNT(hr_attribute, __VA_ARGS__)
#define INT(key, value) {.name = (key), .kind = HR_ATTRIBUTE_INT, .integer = (value)}
#define FLOAT(key, value) {.name = (key), .kind = HR_ATTRIBUTE_FLOAT, .number = (value)}
#define STRING(key, value) {.name = (key), .kind = HR_ATTRIBUTE_STRING, .string = (value)}
#define INTS(key, ...)                   \
  {.name = (key),                        \
   .kind = HR_ATTRIBUTE_INTS,            \
   .integers = (int64_t[]){__VA_ARGS__}, \
   .integer_count = COUNT(int64_t, __VA_ARGS__)}
#define CALL(...) (&(hr_op_call){.struct_size = sizeof(hr_op_call), .op = __VA_ARGS__})

int on_cpu(void);
int same_floats(const float* a, const float* b, size_t count);

/* A deleter that adds one to an int. */
void count_call(void* counter);

/* `deletions` may be null; otherwise it counts the deleter's calls. */
hr_array describe(void* data, hr_dtype dtype, int32_t rank, const int64_t* shape, int* deletions);
hr_tensor* borrow(void* data, hr_dtype dtype, int32_t rank, const int64_t* shape);
hr_tensor_info info_of(const hr_tensor* tensor);

/* Both take over the handle to the tensor. */
hr_tensor_map* map_of(const char* name, hr_tensor* tensor);
void put(hr_tensor_map* map, const char* name, hr_tensor* tensor);

hr_tensor_info info_in(const hr_tensor_map* map, const char* name);
void read_from(const hr_tensor_map* map, const char* name, void* destination, size_t bytes);

/* An input whose first axis is called `axis`, unless that is null. */
hr_value input(hr_graph* graph, const char* name, hr_dtype dtype, const char* axis, int32_t rank,
               const int64_t* shape);
hr_value apply(hr_graph* graph, const hr_op_call* call);

/* Takes over the graph. */
hr_model* finish_model(hr_graph* graph, const char* output, hr_value value);

hr_trainer* create_sgd(hr_model* model, double lr, double momentum);
hr_feeder* create_feeder(const hr_source* source, int64_t batch_size, int32_t shuffle);

/* The next batch, or null. */
hr_tensor_map* next_batch(hr_feeder* feeder, int64_t ticket);

enum {
  ROWS = 100,
  FEATURES = 4,
  HIDDEN = 16,
  CLASSES = 3,
  PARAMETERS = (FEATURES + 1) * HIDDEN + (HIDDEN + 1) * CLASSES
};

/* Three clusters, and a classifier with inputs "features" and "label", and outputs "logits", "loss"
 * and "accuracy". The source and `batch` borrow the two arrays. */
typedef struct Problem {
  float features[ROWS][FEATURES];
  int64_t labels[ROWS];
  int deletions; /* Of the source's two external buffers. */
  hr_graph* graph;
  hr_model* model;
  hr_trainer* trainer;
  hr_source* source;
  hr_feeder* feeder;
  hr_tensor_map* batch; /* All the rows. */
} Problem;

/* There is one at a time, and it is static, so that it outlives a test that fails. */
Problem* open_problem(void);
void close_problem(Problem* problem);

/* Reads all the parameters, which must come to `count` floats, in the model's order. */
void read_parameters(const hr_model* model, float* values, size_t count);

#endif
