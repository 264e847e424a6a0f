/* Generated from the op registry, core/graph/ops, by `make ops`. Do not edit.
 *
 * Headrace: a typed function for each op. C99, and usable from C++. Each is an inline call of
 * hr_graph_apply, whose rules and errors it has:
 *
 *   hr_graph_relu(graph, x, NULL, &y);
 *   hr_graph_dense(graph, x, 10, &(hr_graph_dense_options){.name = "head", HR_SET(bias, 0)}, &y);
 *
 *  - The op's required arguments are parameters, and the others are fields of its options.
 *  - Null options, or a field that is zero, mean the default. The options may gain fields at their
 *    end, so initialize them by name.
 *  - `name` labels the op in errors, and prefixes a layer's parameters. Null picks one.
 *  - Names that begin with hr_detail_ or HR_DETAIL_ are private, and may change.
 */
#ifndef HEADRACE_OPS_H
#define HEADRACE_OPS_H

#include <stddef.h>
#include <stdlib.h>

#include "headrace.h"

/* A list, which is read only during the call. If both fields are zero, it is left out. */
typedef struct hr_ints {
  const int64_t* values;
  int64_t count;
} hr_ints;

/* HR_INTS(3, 3) is a list of two. In C++, which has no compound literals, write {array, 2}. */
#define HR_INTS(...)                         \
  ((hr_ints){(const int64_t[]){__VA_ARGS__}, \
             (int64_t)(sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))})

/* An option that is a number or a truth value, for which 0 may differ from the default. */
typedef struct hr_optional_int {
  int32_t is_set;
  int64_t value;
} hr_optional_int;

typedef struct hr_optional_float {
  int32_t is_set;
  double value;
} hr_optional_float;

/* In an initializer, HR_SET(axis, 0) sets the field optional_axis. The field is not called `axis`
 * so that `.axis = 0`, which would leave the default, does not compile. */
#define HR_SET(option, value) .optional_##option = {1, (value)}

/* ---- Private ------------------------------------------------------------------------------ */

/* clang-format off */
#ifdef __cplusplus
#define HR_DETAIL_ZEROS {}
#else
#define HR_DETAIL_ZEROS {0}
#endif
/* clang-format on */

/* One that is not given has no kind, and hr_detail_apply drops it. */
static inline hr_attribute hr_detail_attribute(const char* name, hr_attribute_kind kind,
                                               int given) {
  hr_attribute attribute = HR_DETAIL_ZEROS;
  attribute.name = name;
  attribute.kind = given ? kind : 0;
  return attribute;
}

static inline hr_attribute hr_detail_int(const char* name, int64_t value) {
  hr_attribute attribute = hr_detail_attribute(name, HR_ATTRIBUTE_INT, 1);
  attribute.integer = value;
  return attribute;
}

static inline hr_attribute hr_detail_float(const char* name, double value) {
  hr_attribute attribute = hr_detail_attribute(name, HR_ATTRIBUTE_FLOAT, 1);
  attribute.number = value;
  return attribute;
}

static inline hr_attribute hr_detail_optional_int(const char* name, hr_optional_int option) {
  return option.is_set ? hr_detail_int(name, option.value) : hr_detail_attribute(name, 0, 0);
}

static inline hr_attribute hr_detail_optional_float(const char* name, hr_optional_float option) {
  return option.is_set ? hr_detail_float(name, option.value) : hr_detail_attribute(name, 0, 0);
}

static inline hr_attribute hr_detail_string(const char* name, const char* text) {
  hr_attribute attribute = hr_detail_attribute(name, HR_ATTRIBUTE_STRING, text != NULL);
  attribute.string = text;
  return attribute;
}

static inline hr_attribute hr_detail_ints(const char* name, hr_ints list) {
  hr_attribute attribute = hr_detail_attribute(name, HR_ATTRIBUTE_INTS, list.values || list.count);
  attribute.integers = list.values;
  attribute.integer_count = list.count;
  return attribute;
}

static inline hr_attribute hr_detail_ints_or_string(const char* name, hr_ints list,
                                                    const char* text) {
  return text ? hr_detail_string(name, text) : hr_detail_ints(name, list);
}

static inline hr_attribute hr_detail_dtype(const char* name, hr_dtype dtype) {
  switch (dtype) {
    case HR_FLOAT32: return hr_detail_string(name, "float32");
    case HR_FLOAT64: return hr_detail_string(name, "float64");
    case HR_INT64: return hr_detail_string(name, "int64");
    case HR_INT32: return hr_detail_string(name, "int32");
    case HR_UINT8: return hr_detail_string(name, "uint8");
    case HR_BOOL: return hr_detail_string(name, "bool");
    default: return hr_detail_string(name, dtype ? "not an hr_dtype" : NULL);
  }
}

static inline hr_status hr_detail_apply(hr_graph* graph, const char* op, const char* name,
                                        int32_t reuse, const hr_value* inputs, int64_t input_count,
                                        hr_attribute* attributes, int64_t attribute_count,
                                        hr_value* out, int64_t output_count) {
  hr_op_call call = HR_DETAIL_ZEROS;
  call.struct_size = sizeof call;
  call.op = op;
  call.name = name;
  call.reuse = reuse;
  call.inputs = inputs;
  call.input_count = input_count;
  call.attributes = attributes;
  for (int64_t index = 0; index < attribute_count; ++index) {
    if (attributes[index].kind) attributes[call.attribute_count++] = attributes[index];
  }
  return hr_graph_apply(graph, &call, out, output_count);
}

/* The inputs are `first` and then `rest`. */
static inline hr_status hr_detail_apply_joined(hr_graph* graph, const char* op, const char* name,
                                               int32_t reuse, const hr_value* first,
                                               int64_t first_count, const hr_value* rest,
                                               int64_t rest_count, hr_attribute* attributes,
                                               int64_t attribute_count, hr_value* out,
                                               int64_t output_count) {
  if (rest_count < 0 || (rest_count > 0 && !rest)) { /* The library refuses it, with a message. */
    return hr_detail_apply(graph, op, name, reuse, rest, rest_count, attributes, attribute_count,
                           out, output_count);
  }
  hr_value* inputs = (hr_value*)calloc((size_t)first_count + (size_t)rest_count, sizeof(hr_value));
  if (!inputs) return HR_ERROR_MEMORY;
  for (int64_t index = 0; index < first_count; ++index) inputs[index] = first[index];
  for (int64_t index = 0; index < rest_count; ++index) inputs[first_count + index] = rest[index];
  const hr_status status = hr_detail_apply(graph, op, name, reuse, inputs, first_count + rest_count,
                                           attributes, attribute_count, out, output_count);
  free(inputs);
  return status;
}

/* ---- Activations -------------------------------------------------------------------------- */

typedef struct hr_graph_abs_options {
  const char* name;
} hr_graph_abs_options;

/* The absolute value. */
static inline hr_status hr_graph_abs(hr_graph* graph, hr_value x,
                                     const hr_graph_abs_options* options, hr_value* out) {
  const hr_graph_abs_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "abs", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_acos_options {
  const char* name;
} hr_graph_acos_options;

/* The inverse cosine, from 0 to pi. */
static inline hr_status hr_graph_acos(hr_graph* graph, hr_value x,
                                      const hr_graph_acos_options* options, hr_value* out) {
  const hr_graph_acos_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "acos", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_acosh_options {
  const char* name;
} hr_graph_acosh_options;

/* The inverse hyperbolic cosine. */
static inline hr_status hr_graph_acosh(hr_graph* graph, hr_value x,
                                       const hr_graph_acosh_options* options, hr_value* out) {
  const hr_graph_acosh_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "acosh", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_asin_options {
  const char* name;
} hr_graph_asin_options;

/* The inverse sine, from `-pi / 2` to `pi / 2`. */
static inline hr_status hr_graph_asin(hr_graph* graph, hr_value x,
                                      const hr_graph_asin_options* options, hr_value* out) {
  const hr_graph_asin_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "asin", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_asinh_options {
  const char* name;
} hr_graph_asinh_options;

/* The inverse hyperbolic sine. */
static inline hr_status hr_graph_asinh(hr_graph* graph, hr_value x,
                                       const hr_graph_asinh_options* options, hr_value* out) {
  const hr_graph_asinh_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "asinh", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_atan_options {
  const char* name;
} hr_graph_atan_options;

/* The inverse tangent, from `-pi / 2` to `pi / 2`. */
static inline hr_status hr_graph_atan(hr_graph* graph, hr_value x,
                                      const hr_graph_atan_options* options, hr_value* out) {
  const hr_graph_atan_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "atan", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_atanh_options {
  const char* name;
} hr_graph_atanh_options;

/* The inverse hyperbolic tangent. */
static inline hr_status hr_graph_atanh(hr_graph* graph, hr_value x,
                                       const hr_graph_atanh_options* options, hr_value* out) {
  const hr_graph_atanh_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "atanh", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_ceil_options {
  const char* name;
} hr_graph_ceil_options;

/* The smallest whole number that is not below `x`. */
static inline hr_status hr_graph_ceil(hr_graph* graph, hr_value x,
                                      const hr_graph_ceil_options* options, hr_value* out) {
  const hr_graph_ceil_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "ceil", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_cos_options {
  const char* name;
} hr_graph_cos_options;

/* The cosine of an angle in radians, however large. */
static inline hr_status hr_graph_cos(hr_graph* graph, hr_value x,
                                     const hr_graph_cos_options* options, hr_value* out) {
  const hr_graph_cos_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "cos", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_cosh_options {
  const char* name;
} hr_graph_cosh_options;

/* The hyperbolic cosine. */
static inline hr_status hr_graph_cosh(hr_graph* graph, hr_value x,
                                      const hr_graph_cosh_options* options, hr_value* out) {
  const hr_graph_cosh_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "cosh", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_dropout_options {
  const char* name;
  /* By default, 0.5. */
  hr_optional_float optional_p;
} hr_graph_dropout_options;

/* In training, zeroes elements with probability `p` and scales the rest by `1 / (1 - p)`.
 * It acts only in training steps, and in gradients that are asked for with `training`. */
static inline hr_status hr_graph_dropout(hr_graph* graph, hr_value x,
                                         const hr_graph_dropout_options* options, hr_value* out) {
  const hr_graph_dropout_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_optional_float("p", options->optional_p)};
  return hr_detail_apply(graph, "dropout", options->name, 0, inputs, 1, attributes, 1, out, 1);
}

typedef struct hr_graph_elu_options {
  const char* name;
  /* By default, 1.0. */
  hr_optional_float optional_alpha;
} hr_graph_elu_options;

/* `x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere. */
static inline hr_status hr_graph_elu(hr_graph* graph, hr_value x,
                                     const hr_graph_elu_options* options, hr_value* out) {
  const hr_graph_elu_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_optional_float("alpha", options->optional_alpha)};
  return hr_detail_apply(graph, "elu", options->name, 0, inputs, 1, attributes, 1, out, 1);
}

typedef struct hr_graph_erf_options {
  const char* name;
} hr_graph_erf_options;

/* The error function. */
static inline hr_status hr_graph_erf(hr_graph* graph, hr_value x,
                                     const hr_graph_erf_options* options, hr_value* out) {
  const hr_graph_erf_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "erf", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_exp_options {
  const char* name;
} hr_graph_exp_options;

/* e to the power `x`. */
static inline hr_status hr_graph_exp(hr_graph* graph, hr_value x,
                                     const hr_graph_exp_options* options, hr_value* out) {
  const hr_graph_exp_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "exp", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_floor_options {
  const char* name;
} hr_graph_floor_options;

/* The largest whole number that is not above `x`. */
static inline hr_status hr_graph_floor(hr_graph* graph, hr_value x,
                                       const hr_graph_floor_options* options, hr_value* out) {
  const hr_graph_floor_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "floor", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_gelu_options {
  const char* name;
} hr_graph_gelu_options;

/* `x` times the standard normal distribution function of `x`: the exact form. */
static inline hr_status hr_graph_gelu(hr_graph* graph, hr_value x,
                                      const hr_graph_gelu_options* options, hr_value* out) {
  const hr_graph_gelu_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "gelu", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_hardsigmoid_options {
  const char* name;
} hr_graph_hardsigmoid_options;

/* `relu6(x + 3) / 6`. */
static inline hr_status hr_graph_hardsigmoid(hr_graph* graph, hr_value x,
                                             const hr_graph_hardsigmoid_options* options,
                                             hr_value* out) {
  const hr_graph_hardsigmoid_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "hardsigmoid", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_hardswish_options {
  const char* name;
} hr_graph_hardswish_options;

/* `x * hardsigmoid(x)`. */
static inline hr_status hr_graph_hardswish(hr_graph* graph, hr_value x,
                                           const hr_graph_hardswish_options* options,
                                           hr_value* out) {
  const hr_graph_hardswish_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "hardswish", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_leaky_relu_options {
  const char* name;
  /* By default, 0.01. */
  hr_optional_float optional_negative_slope;
} hr_graph_leaky_relu_options;

/* `x` where it is positive, and `negative_slope * x` elsewhere. */
static inline hr_status hr_graph_leaky_relu(hr_graph* graph, hr_value x,
                                            const hr_graph_leaky_relu_options* options,
                                            hr_value* out) {
  const hr_graph_leaky_relu_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {
      hr_detail_optional_float("negative_slope", options->optional_negative_slope)};
  return hr_detail_apply(graph, "leaky_relu", options->name, 0, inputs, 1, attributes, 1, out, 1);
}

typedef struct hr_graph_log_options {
  const char* name;
} hr_graph_log_options;

/* The natural logarithm. */
static inline hr_status hr_graph_log(hr_graph* graph, hr_value x,
                                     const hr_graph_log_options* options, hr_value* out) {
  const hr_graph_log_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "log", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_log_softmax_options {
  const char* name;
  /* By default, -1. */
  hr_optional_int optional_axis;
} hr_graph_log_softmax_options;

/* The logarithm of the softmax along `axis`, computed without overflow. */
static inline hr_status hr_graph_log_softmax(hr_graph* graph, hr_value x,
                                             const hr_graph_log_softmax_options* options,
                                             hr_value* out) {
  const hr_graph_log_softmax_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_optional_int("axis", options->optional_axis)};
  return hr_detail_apply(graph, "log_softmax", options->name, 0, inputs, 1, attributes, 1, out, 1);
}

typedef struct hr_graph_neg_options {
  const char* name;
} hr_graph_neg_options;

/* `-x`. */
static inline hr_status hr_graph_neg(hr_graph* graph, hr_value x,
                                     const hr_graph_neg_options* options, hr_value* out) {
  const hr_graph_neg_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "neg", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_relu_options {
  const char* name;
} hr_graph_relu_options;

/* `max(x, 0)`. */
static inline hr_status hr_graph_relu(hr_graph* graph, hr_value x,
                                      const hr_graph_relu_options* options, hr_value* out) {
  const hr_graph_relu_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "relu", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_relu6_options {
  const char* name;
} hr_graph_relu6_options;

/* `x`, limited to the range from 0 to 6. */
static inline hr_status hr_graph_relu6(hr_graph* graph, hr_value x,
                                       const hr_graph_relu6_options* options, hr_value* out) {
  const hr_graph_relu6_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "relu6", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_round_options {
  const char* name;
} hr_graph_round_options;

/* The nearest whole number. A half goes to the even one. */
static inline hr_status hr_graph_round(hr_graph* graph, hr_value x,
                                       const hr_graph_round_options* options, hr_value* out) {
  const hr_graph_round_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "round", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_sigmoid_options {
  const char* name;
} hr_graph_sigmoid_options;

/* `1 / (1 + exp(-x))`. */
static inline hr_status hr_graph_sigmoid(hr_graph* graph, hr_value x,
                                         const hr_graph_sigmoid_options* options, hr_value* out) {
  const hr_graph_sigmoid_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "sigmoid", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_silu_options {
  const char* name;
} hr_graph_silu_options;

/* `x * sigmoid(x)`. */
static inline hr_status hr_graph_silu(hr_graph* graph, hr_value x,
                                      const hr_graph_silu_options* options, hr_value* out) {
  const hr_graph_silu_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "silu", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_sin_options {
  const char* name;
} hr_graph_sin_options;

/* The sine of an angle in radians, however large. */
static inline hr_status hr_graph_sin(hr_graph* graph, hr_value x,
                                     const hr_graph_sin_options* options, hr_value* out) {
  const hr_graph_sin_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "sin", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_sinh_options {
  const char* name;
} hr_graph_sinh_options;

/* The hyperbolic sine. */
static inline hr_status hr_graph_sinh(hr_graph* graph, hr_value x,
                                      const hr_graph_sinh_options* options, hr_value* out) {
  const hr_graph_sinh_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "sinh", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_softmax_options {
  const char* name;
  /* By default, -1. */
  hr_optional_int optional_axis;
  hr_value lengths;
} hr_graph_softmax_options;

/* `exp(x)`, scaled to sum to 1 along `axis`.
 * With `lengths`, of shape (batch,), axis 0 is the batch, and the positions past each row's
 * length are left out and get 0. */
static inline hr_status hr_graph_softmax(hr_graph* graph, hr_value x,
                                         const hr_graph_softmax_options* options, hr_value* out) {
  const hr_graph_softmax_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, options->lengths};
  hr_attribute attributes[] = {hr_detail_optional_int("axis", options->optional_axis)};
  return hr_detail_apply(graph, "softmax", options->name, 0, inputs, 2, attributes, 1, out, 1);
}

typedef struct hr_graph_softplus_options {
  const char* name;
} hr_graph_softplus_options;

/* `log(1 + exp(x))`. */
static inline hr_status hr_graph_softplus(hr_graph* graph, hr_value x,
                                          const hr_graph_softplus_options* options, hr_value* out) {
  const hr_graph_softplus_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "softplus", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_softsign_options {
  const char* name;
} hr_graph_softsign_options;

/* `x / (1 + abs(x))`. */
static inline hr_status hr_graph_softsign(hr_graph* graph, hr_value x,
                                          const hr_graph_softsign_options* options, hr_value* out) {
  const hr_graph_softsign_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "softsign", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_sqrt_options {
  const char* name;
} hr_graph_sqrt_options;

/* The square root. */
static inline hr_status hr_graph_sqrt(hr_graph* graph, hr_value x,
                                      const hr_graph_sqrt_options* options, hr_value* out) {
  const hr_graph_sqrt_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "sqrt", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_tan_options {
  const char* name;
} hr_graph_tan_options;

/* The tangent of an angle in radians, however large. */
static inline hr_status hr_graph_tan(hr_graph* graph, hr_value x,
                                     const hr_graph_tan_options* options, hr_value* out) {
  const hr_graph_tan_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "tan", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_tanh_options {
  const char* name;
} hr_graph_tanh_options;

/* The hyperbolic tangent. */
static inline hr_status hr_graph_tanh(hr_graph* graph, hr_value x,
                                      const hr_graph_tanh_options* options, hr_value* out) {
  const hr_graph_tanh_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "tanh", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

/* ---- Arithmetic --------------------------------------------------------------------------- */

typedef struct hr_graph_add_options {
  const char* name;
} hr_graph_add_options;

/* `a + b`. Also for int64 and int32, which wrap. */
static inline hr_status hr_graph_add(hr_graph* graph, hr_value a, hr_value b,
                                     const hr_graph_add_options* options, hr_value* out) {
  const hr_graph_add_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {a, b};
  return hr_detail_apply(graph, "add", options->name, 0, inputs, 2, NULL, 0, out, 1);
}

typedef struct hr_graph_bitwise_and_options {
  const char* name;
} hr_graph_bitwise_and_options;

/* `a & b`, for integers and bools. */
static inline hr_status hr_graph_bitwise_and(hr_graph* graph, hr_value a, hr_value b,
                                             const hr_graph_bitwise_and_options* options,
                                             hr_value* out) {
  const hr_graph_bitwise_and_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {a, b};
  return hr_detail_apply(graph, "bitwise_and", options->name, 0, inputs, 2, NULL, 0, out, 1);
}

typedef struct hr_graph_bitwise_not_options {
  const char* name;
} hr_graph_bitwise_not_options;

/* `x` with every bit inverted, for integers and bools. */
static inline hr_status hr_graph_bitwise_not(hr_graph* graph, hr_value x,
                                             const hr_graph_bitwise_not_options* options,
                                             hr_value* out) {
  const hr_graph_bitwise_not_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "bitwise_not", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_bitwise_or_options {
  const char* name;
} hr_graph_bitwise_or_options;

/* `a | b`, for integers and bools. */
static inline hr_status hr_graph_bitwise_or(hr_graph* graph, hr_value a, hr_value b,
                                            const hr_graph_bitwise_or_options* options,
                                            hr_value* out) {
  const hr_graph_bitwise_or_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {a, b};
  return hr_detail_apply(graph, "bitwise_or", options->name, 0, inputs, 2, NULL, 0, out, 1);
}

typedef struct hr_graph_bitwise_xor_options {
  const char* name;
} hr_graph_bitwise_xor_options;

/* `a ^ b`, for integers and bools. */
static inline hr_status hr_graph_bitwise_xor(hr_graph* graph, hr_value a, hr_value b,
                                             const hr_graph_bitwise_xor_options* options,
                                             hr_value* out) {
  const hr_graph_bitwise_xor_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {a, b};
  return hr_detail_apply(graph, "bitwise_xor", options->name, 0, inputs, 2, NULL, 0, out, 1);
}

typedef struct hr_graph_cast_options {
  const char* name;
} hr_graph_cast_options;

/* `x`, of any dtype, with elements of another.
 * A float becomes an integer by truncation. Out of range it saturates, and NaN gives 0. */
static inline hr_status hr_graph_cast(hr_graph* graph, hr_value x, hr_dtype dtype,
                                      const hr_graph_cast_options* options, hr_value* out) {
  const hr_graph_cast_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_dtype("dtype", dtype)};
  return hr_detail_apply(graph, "cast", options->name, 0, inputs, 1, attributes, 1, out, 1);
}

typedef struct hr_graph_div_options {
  const char* name;
} hr_graph_div_options;

/* `a / b`, in float32. */
static inline hr_status hr_graph_div(hr_graph* graph, hr_value a, hr_value b,
                                     const hr_graph_div_options* options, hr_value* out) {
  const hr_graph_div_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {a, b};
  return hr_detail_apply(graph, "div", options->name, 0, inputs, 2, NULL, 0, out, 1);
}

typedef struct hr_graph_equal_options {
  const char* name;
} hr_graph_equal_options;

/* `a == b`, as bool. Also for int64, int32 and uint8. */
static inline hr_status hr_graph_equal(hr_graph* graph, hr_value a, hr_value b,
                                       const hr_graph_equal_options* options, hr_value* out) {
  const hr_graph_equal_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {a, b};
  return hr_detail_apply(graph, "equal", options->name, 0, inputs, 2, NULL, 0, out, 1);
}

typedef struct hr_graph_fmod_options {
  const char* name;
} hr_graph_fmod_options;

/* The remainder of `a / b`, with the sign of `a`.
 * Also for int64 and int32, which give `a` where `b` is 0. */
static inline hr_status hr_graph_fmod(hr_graph* graph, hr_value a, hr_value b,
                                      const hr_graph_fmod_options* options, hr_value* out) {
  const hr_graph_fmod_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {a, b};
  return hr_detail_apply(graph, "fmod", options->name, 0, inputs, 2, NULL, 0, out, 1);
}

typedef struct hr_graph_greater_options {
  const char* name;
} hr_graph_greater_options;

/* `a > b`, as bool. Also for int64, int32 and uint8. */
static inline hr_status hr_graph_greater(hr_graph* graph, hr_value a, hr_value b,
                                         const hr_graph_greater_options* options, hr_value* out) {
  const hr_graph_greater_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {a, b};
  return hr_detail_apply(graph, "greater", options->name, 0, inputs, 2, NULL, 0, out, 1);
}

typedef struct hr_graph_greater_equal_options {
  const char* name;
} hr_graph_greater_equal_options;

/* `a >= b`, as bool. Also for int64, int32 and uint8. */
static inline hr_status hr_graph_greater_equal(hr_graph* graph, hr_value a, hr_value b,
                                               const hr_graph_greater_equal_options* options,
                                               hr_value* out) {
  const hr_graph_greater_equal_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {a, b};
  return hr_detail_apply(graph, "greater_equal", options->name, 0, inputs, 2, NULL, 0, out, 1);
}

typedef struct hr_graph_isinf_options {
  const char* name;
} hr_graph_isinf_options;

/* Whether each element is infinite, with either sign, as bool. */
static inline hr_status hr_graph_isinf(hr_graph* graph, hr_value x,
                                       const hr_graph_isinf_options* options, hr_value* out) {
  const hr_graph_isinf_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "isinf", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_isnan_options {
  const char* name;
} hr_graph_isnan_options;

/* Whether each element is NaN, as bool. */
static inline hr_status hr_graph_isnan(hr_graph* graph, hr_value x,
                                       const hr_graph_isnan_options* options, hr_value* out) {
  const hr_graph_isnan_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "isnan", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_less_options {
  const char* name;
} hr_graph_less_options;

/* `a < b`, as bool. Also for int64, int32 and uint8. */
static inline hr_status hr_graph_less(hr_graph* graph, hr_value a, hr_value b,
                                      const hr_graph_less_options* options, hr_value* out) {
  const hr_graph_less_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {a, b};
  return hr_detail_apply(graph, "less", options->name, 0, inputs, 2, NULL, 0, out, 1);
}

typedef struct hr_graph_less_equal_options {
  const char* name;
} hr_graph_less_equal_options;

/* `a <= b`, as bool. Also for int64, int32 and uint8. */
static inline hr_status hr_graph_less_equal(hr_graph* graph, hr_value a, hr_value b,
                                            const hr_graph_less_equal_options* options,
                                            hr_value* out) {
  const hr_graph_less_equal_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {a, b};
  return hr_detail_apply(graph, "less_equal", options->name, 0, inputs, 2, NULL, 0, out, 1);
}

typedef struct hr_graph_maximum_options {
  const char* name;
} hr_graph_maximum_options;

/* The larger of each pair. Also for int64 and int32. */
static inline hr_status hr_graph_maximum(hr_graph* graph, hr_value a, hr_value b,
                                         const hr_graph_maximum_options* options, hr_value* out) {
  const hr_graph_maximum_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {a, b};
  return hr_detail_apply(graph, "maximum", options->name, 0, inputs, 2, NULL, 0, out, 1);
}

typedef struct hr_graph_minimum_options {
  const char* name;
} hr_graph_minimum_options;

/* The smaller of each pair. Also for int64 and int32. */
static inline hr_status hr_graph_minimum(hr_graph* graph, hr_value a, hr_value b,
                                         const hr_graph_minimum_options* options, hr_value* out) {
  const hr_graph_minimum_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {a, b};
  return hr_detail_apply(graph, "minimum", options->name, 0, inputs, 2, NULL, 0, out, 1);
}

typedef struct hr_graph_mul_options {
  const char* name;
} hr_graph_mul_options;

/* `a * b`. Also for int64 and int32, which wrap. */
static inline hr_status hr_graph_mul(hr_graph* graph, hr_value a, hr_value b,
                                     const hr_graph_mul_options* options, hr_value* out) {
  const hr_graph_mul_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {a, b};
  return hr_detail_apply(graph, "mul", options->name, 0, inputs, 2, NULL, 0, out, 1);
}

typedef struct hr_graph_pow_options {
  const char* name;
} hr_graph_pow_options;

/* `a` to the power `b`.
 * Also for int64 and int32, which wrap. With a negative `b`, their result is rounded toward
 * zero. */
static inline hr_status hr_graph_pow(hr_graph* graph, hr_value a, hr_value b,
                                     const hr_graph_pow_options* options, hr_value* out) {
  const hr_graph_pow_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {a, b};
  return hr_detail_apply(graph, "pow", options->name, 0, inputs, 2, NULL, 0, out, 1);
}

typedef struct hr_graph_sub_options {
  const char* name;
} hr_graph_sub_options;

/* `a - b`. Also for int64 and int32, which wrap. */
static inline hr_status hr_graph_sub(hr_graph* graph, hr_value a, hr_value b,
                                     const hr_graph_sub_options* options, hr_value* out) {
  const hr_graph_sub_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {a, b};
  return hr_detail_apply(graph, "sub", options->name, 0, inputs, 2, NULL, 0, out, 1);
}

typedef struct hr_graph_trunc_divide_options {
  const char* name;
} hr_graph_trunc_divide_options;

/* `a / b` for int64 or int32, rounded toward zero. It is 0 where `b` is. */
static inline hr_status hr_graph_trunc_divide(hr_graph* graph, hr_value a, hr_value b,
                                              const hr_graph_trunc_divide_options* options,
                                              hr_value* out) {
  const hr_graph_trunc_divide_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {a, b};
  return hr_detail_apply(graph, "trunc_divide", options->name, 0, inputs, 2, NULL, 0, out, 1);
}

/* ---- Augmentation ------------------------------------------------------------------------- */

typedef struct hr_graph_mixup_options {
  const char* name;
  /* Class numbers of shape (batch,), or probabilities of shape (batch, classes). Without them,
   * the second result is each row's own share, of shape (batch,). */
  hr_value labels;
  /* Class numbers need it. */
  hr_optional_int optional_num_classes;
  /* A row's own share is drawn from Beta(alpha, alpha). By default, 1.0. */
  hr_optional_float optional_alpha;
  /* Layers of this op with equal seeds draw the same numbers in a step, as an image and its mask
   * need. Without one, a layer draws for itself. */
  hr_optional_int optional_seed;
} hr_graph_mixup_options;

/* In training, blends each row of `x`, and its label, with the row before it. Gives `mixed,
 * probabilities`.
 * Both results are float32. Outside training they are `x` and the one-hot labels. See
 * docs/guides/augmentation.md.
 * x: (batch, ...), of float32 or uint8. */
static inline hr_status hr_graph_mixup(hr_graph* graph, hr_value x,
                                       const hr_graph_mixup_options* options, hr_value out[2]) {
  const hr_graph_mixup_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, options->labels};
  hr_attribute attributes[] = {hr_detail_optional_int("num_classes", options->optional_num_classes),
                               hr_detail_optional_float("alpha", options->optional_alpha),
                               hr_detail_optional_int("seed", options->optional_seed)};
  return hr_detail_apply(graph, "mixup", options->name, 0, inputs, 2, attributes, 3, out, 2);
}

typedef struct hr_graph_random_crop_options {
  const char* name;
  /* One number for all sides, (left and right, top and bottom), or (left, top, right, bottom). */
  hr_ints padding;
  /* Pads an image that is too small, on both sides. By default, 0. */
  hr_optional_int optional_pad_if_needed;
  /* What "constant" pads with. By default, 0.0. */
  hr_optional_float optional_fill;
  /* One of "constant", "edge", "reflect" or "symmetric". By default, "constant". */
  const char* padding_mode;
  /* Layers of this op with equal seeds draw the same numbers in a step, as an image and its mask
   * need. Without one, a layer draws for itself. */
  hr_optional_int optional_seed;
} hr_graph_random_crop_options;

/* In training, pads each image and crops it at a random place. It takes any dtype.
 * Outside training it is the centre crop. See docs/guides/augmentation.md.
 * x: (batch, ..., height, width).
 * size: The result's height and width. One number, or one for each axis. */
static inline hr_status hr_graph_random_crop(hr_graph* graph, hr_value x, hr_ints size,
                                             const hr_graph_random_crop_options* options,
                                             hr_value* out) {
  const hr_graph_random_crop_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {
      hr_detail_ints("size", size),
      hr_detail_ints("padding", options->padding),
      hr_detail_optional_int("pad_if_needed", options->optional_pad_if_needed),
      hr_detail_optional_float("fill", options->optional_fill),
      hr_detail_string("padding_mode", options->padding_mode),
      hr_detail_optional_int("seed", options->optional_seed)};
  return hr_detail_apply(graph, "random_crop", options->name, 0, inputs, 1, attributes, 6, out, 1);
}

typedef struct hr_graph_random_erasing_options {
  const char* name;
  /* By default, 0.5. */
  hr_optional_float optional_p;
  /* The range of the rectangle's share of the area. By default, 0.02. */
  hr_optional_float optional_min_scale;
  /* By default, 0.33. */
  hr_optional_float optional_max_scale;
  /* The range of its height over its width. By default, 0.3. */
  hr_optional_float optional_min_ratio;
  /* By default, 3.3. */
  hr_optional_float optional_max_ratio;
  /* One number, one for each channel, or values that broadcast to `x`. By default, 0. */
  hr_value value;
  /* Layers of this op with equal seeds draw the same numbers in a step, as an image and its mask
   * need. Without one, a layer draws for itself. */
  hr_optional_int optional_seed;
} hr_graph_random_erasing_options;

/* In training, sets a random rectangle of each image to `value`, with probability `p`. See
 * docs/guides/augmentation.md.
 * x: (batch, ..., height, width), of any dtype. */
static inline hr_status hr_graph_random_erasing(hr_graph* graph, hr_value x,
                                                const hr_graph_random_erasing_options* options,
                                                hr_value* out) {
  const hr_graph_random_erasing_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, options->value};
  hr_attribute attributes[] = {hr_detail_optional_float("p", options->optional_p),
                               hr_detail_optional_float("min_scale", options->optional_min_scale),
                               hr_detail_optional_float("max_scale", options->optional_max_scale),
                               hr_detail_optional_float("min_ratio", options->optional_min_ratio),
                               hr_detail_optional_float("max_ratio", options->optional_max_ratio),
                               hr_detail_optional_int("seed", options->optional_seed)};
  return hr_detail_apply(graph, "random_erasing", options->name, 0, inputs, 2, attributes, 6, out,
                         1);
}

typedef struct hr_graph_random_flip_options {
  const char* name;
  /* By default, 0.5. */
  hr_optional_float optional_p;
  /* One of "horizontal" or "vertical". By default, "horizontal". */
  const char* direction;
  /* Layers of this op with equal seeds draw the same numbers in a step, as an image and its mask
   * need. Without one, a layer draws for itself. */
  hr_optional_int optional_seed;
} hr_graph_random_flip_options;

/* In training, mirrors each image with probability `p`. See docs/guides/augmentation.md.
 * x: (batch, ..., height, width), of any dtype. */
static inline hr_status hr_graph_random_flip(hr_graph* graph, hr_value x,
                                             const hr_graph_random_flip_options* options,
                                             hr_value* out) {
  const hr_graph_random_flip_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_optional_float("p", options->optional_p),
                               hr_detail_string("direction", options->direction),
                               hr_detail_optional_int("seed", options->optional_seed)};
  return hr_detail_apply(graph, "random_flip", options->name, 0, inputs, 1, attributes, 3, out, 1);
}

typedef struct hr_graph_random_resized_crop_options {
  const char* name;
  /* The range of the part's share of the area. By default, 0.08. */
  hr_optional_float optional_min_scale;
  /* By default, 1.0. */
  hr_optional_float optional_max_scale;
  /* The range of its width over its height. By default, 0.75. */
  hr_optional_float optional_min_ratio;
  /* By default, 1.3333333333333333. */
  hr_optional_float optional_max_ratio;
  /* One of "bilinear", "bicubic", "nearest" or "nearest-exact". By default, "bilinear". */
  const char* interpolation;
  /* Widens the filter by as much as an axis shrinks. By default, 1. */
  hr_optional_int optional_antialias;
  /* Layers of this op with equal seeds draw the same numbers in a step, as an image and its mask
   * need. Without one, a layer draws for itself. */
  hr_optional_int optional_seed;
} hr_graph_random_resized_crop_options;

/* In training, crops a random part of each image and resizes that to `size`.
 * Outside training it resizes the whole image. It takes float32 and uint8, and with a nearest
 * `interpolation` any dtype. See docs/guides/augmentation.md.
 * x: (batch, ..., height, width).
 * size: The result's height and width. One number, or one for each axis. */
static inline hr_status hr_graph_random_resized_crop(
    hr_graph* graph, hr_value x, hr_ints size, const hr_graph_random_resized_crop_options* options,
    hr_value* out) {
  const hr_graph_random_resized_crop_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_ints("size", size),
                               hr_detail_optional_float("min_scale", options->optional_min_scale),
                               hr_detail_optional_float("max_scale", options->optional_max_scale),
                               hr_detail_optional_float("min_ratio", options->optional_min_ratio),
                               hr_detail_optional_float("max_ratio", options->optional_max_ratio),
                               hr_detail_string("interpolation", options->interpolation),
                               hr_detail_optional_int("antialias", options->optional_antialias),
                               hr_detail_optional_int("seed", options->optional_seed)};
  return hr_detail_apply(graph, "random_resized_crop", options->name, 0, inputs, 1, attributes, 8,
                         out, 1);
}

/* ---- Control ------------------------------------------------------------------------------ */

typedef struct hr_graph_begin_loop_options {
  const char* name;
  /* One bool. If it is false, the loop takes no step. */
  hr_value condition;
  /* (state, axis) for each extent that the steps change. The pairs make one flat list. */
  hr_ints varying;
} hr_graph_begin_loop_options;

/* Begins a loop of at most `count` steps. It gives the int64 number of the step, and then the
 * value that each of `states` has in it. Gives the list `values`.
 * What is computed from these up to `end_loop` is the loop's body. See
 * docs/guides/control-flow.md.
 * states: Their values before the first step.
 * out_count: The length of `out`, which must be the number of values. */
static inline hr_status hr_graph_begin_loop(hr_graph* graph, hr_value count, const hr_value* states,
                                            int64_t states_count,
                                            const hr_graph_begin_loop_options* options,
                                            hr_value* out, int64_t out_count) {
  const hr_graph_begin_loop_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {count, options->condition};
  hr_attribute attributes[] = {hr_detail_ints("varying", options->varying)};
  return hr_detail_apply_joined(graph, "begin_loop", options->name, 0, inputs, 2, states,
                                states_count, attributes, 1, out, out_count);
}

typedef struct hr_graph_cond_options {
  const char* name;
  hr_value if_true;
  hr_value if_false;
  /* It and the `cond` just before it, of the same condition, are two results of one pair of
   * branches. Both are then decided whenever either is needed. By default, 0. */
  hr_optional_int optional_shares_branches;
} hr_graph_cond_options;

/* `if_true` if the one bool in `condition` holds, and otherwise `if_false`.
 * Unlike `where`, it computes only the one that it takes, so the other may be invalid in that
 * call. Their extents may differ. Taking one that is left out is an error. See
 * docs/guides/control-flow.md. */
static inline hr_status hr_graph_cond(hr_graph* graph, hr_value condition,
                                      const hr_graph_cond_options* options, hr_value* out) {
  const hr_graph_cond_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {condition, options->if_true, options->if_false};
  hr_attribute attributes[] = {
      hr_detail_optional_int("shares_branches", options->optional_shares_branches)};
  return hr_detail_apply(graph, "cond", options->name, 0, inputs, 3, attributes, 1, out, 1);
}

typedef struct hr_graph_end_loop_options {
  const char* name;
  /* One bool. If it is false, this step is the last. */
  hr_value condition;
  /* By default, 0. */
  hr_optional_int optional_stacked;
  /* That of `begin_loop`. It is needed if the loop may take no step, and a next value has a
   * fixed or named extent on such an axis. The pairs make one flat list. */
  hr_ints varying;
} hr_graph_end_loop_options;

/* Ends the loop that gave `step`, and gives a result for each of `values`. Gives the list
 * `results`.
 * The first are the states' next values, and give their last ones. The others, of which there
 * are `stacked`, give the values of all steps along a new first axis.
 * out_count: The length of `out`, which must be the number of results. */
static inline hr_status hr_graph_end_loop(hr_graph* graph, hr_value step, const hr_value* values,
                                          int64_t values_count,
                                          const hr_graph_end_loop_options* options, hr_value* out,
                                          int64_t out_count) {
  const hr_graph_end_loop_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {step, options->condition};
  hr_attribute attributes[] = {hr_detail_optional_int("stacked", options->optional_stacked),
                               hr_detail_ints("varying", options->varying)};
  return hr_detail_apply_joined(graph, "end_loop", options->name, 0, inputs, 2, values,
                                values_count, attributes, 2, out, out_count);
}

typedef struct hr_graph_if_training_options {
  const char* name;
} hr_graph_if_training_options;

/* `training` wherever dropout acts, and `evaluation` in all other calls.
 * They have one shape, and any one dtype. A call computes only the one that it takes. */
static inline hr_status hr_graph_if_training(hr_graph* graph, hr_value training,
                                             hr_value evaluation,
                                             const hr_graph_if_training_options* options,
                                             hr_value* out) {
  const hr_graph_if_training_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {training, evaluation};
  return hr_detail_apply(graph, "if_training", options->name, 0, inputs, 2, NULL, 0, out, 1);
}

/* ---- Convolution -------------------------------------------------------------------------- */

typedef struct hr_graph_conv1d_options {
  /* Prefixes the parameters. */
  const char* name;
  /* Shares the parameters of the earlier layer of this name, instead of refusing. */
  int32_t reuse;
  /* The step from one window to the next. By default, 1. */
  hr_ints stride;
  /* What is added on each side: one number, one for each axis, or a (before, after) pair for
   * each axis. "valid" adds nothing, and "same" enough for `ceil(side / stride)` outputs. Of an
   * odd amount the extra goes last, or first with "same_lower". In 1D, with "causal" no output
   * sees a later input. By default, 0. */
  hr_ints padding;
  const char* padding_name; /* Such as "same". It is used instead of the numbers. */
  /* The step from one element of a window to the next. By default, 1. */
  hr_ints dilation;
  /* Splits the channels and the filters into independent parts. By default, 1. */
  hr_optional_int optional_groups;
  /* By default, 1. */
  hr_optional_int optional_bias;
  /* The op to apply to the result. One of "relu", "leaky_relu", "elu", "gelu", "silu",
   * "sigmoid", "tanh", "softplus", "softsign", "relu6", "hardsigmoid", "hardswish", "erf",
   * "exp", "log", "sqrt", "abs" or "neg". */
  const char* activation;
  /* A number fixes Winograd's tile. See docs/reference/convolution.md. One of "auto", "direct",
   * "winograd", "winograd_2", "winograd_4" or "winograd_6". By default, "auto". */
  const char* algorithm;
} hr_graph_conv1d_options;

/* `conv2d` for `x` of shape (batch, channels, length).
 * out_channels: The number of filters. */
static inline hr_status hr_graph_conv1d(hr_graph* graph, hr_value x, int64_t out_channels,
                                        hr_ints kernel_size, const hr_graph_conv1d_options* options,
                                        hr_value* out) {
  const hr_graph_conv1d_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {
      hr_detail_int("out_channels", out_channels),
      hr_detail_ints("kernel_size", kernel_size),
      hr_detail_ints("stride", options->stride),
      hr_detail_ints_or_string("padding", options->padding, options->padding_name),
      hr_detail_ints("dilation", options->dilation),
      hr_detail_optional_int("groups", options->optional_groups),
      hr_detail_string("algorithm", options->algorithm),
      hr_detail_optional_int("bias", options->optional_bias),
      hr_detail_string("activation", options->activation)};
  return hr_detail_apply(graph, "conv1d", options->name, options->reuse, inputs, 1, attributes, 9,
                         out, 1);
}

typedef struct hr_graph_conv2d_options {
  /* Prefixes the parameters. */
  const char* name;
  /* Shares the parameters of the earlier layer of this name, instead of refusing. */
  int32_t reuse;
  /* The step from one window to the next. One number, or one for each axis. By default, 1. */
  hr_ints stride;
  /* What is added on each side: one number, one for each axis, or a (before, after) pair for
   * each axis. "valid" adds nothing, and "same" enough for `ceil(side / stride)` outputs. Of an
   * odd amount the extra goes last, or first with "same_lower". In 1D, with "causal" no output
   * sees a later input. By default, 0. */
  hr_ints padding;
  const char* padding_name; /* Such as "same". It is used instead of the numbers. */
  /* The step from one element of a window to the next. One number, or one for each axis. By
   * default, 1. */
  hr_ints dilation;
  /* Splits the channels and the filters into independent parts. By default, 1. */
  hr_optional_int optional_groups;
  /* By default, 1. */
  hr_optional_int optional_bias;
  /* The op to apply to the result. One of "relu", "leaky_relu", "elu", "gelu", "silu",
   * "sigmoid", "tanh", "softplus", "softsign", "relu6", "hardsigmoid", "hardswish", "erf",
   * "exp", "log", "sqrt", "abs" or "neg". */
  const char* activation;
  /* A number fixes Winograd's tile. See docs/reference/convolution.md. One of "auto", "direct",
   * "winograd", "winograd_2", "winograd_4" or "winograd_6". By default, "auto". */
  const char* algorithm;
} hr_graph_conv2d_options;

/* A convolutional layer, from (batch, channels, height, width) to (batch, out_channels, new
 * height, new width).
 * It creates `<name>.weight`, of shape (out_channels, channels / groups, kernel height, kernel
 * width), and with `bias` also `<name>.bias`. The padding is zeros.
 * out_channels: The number of filters.
 * kernel_size: One number, or one for each axis. */
static inline hr_status hr_graph_conv2d(hr_graph* graph, hr_value x, int64_t out_channels,
                                        hr_ints kernel_size, const hr_graph_conv2d_options* options,
                                        hr_value* out) {
  const hr_graph_conv2d_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {
      hr_detail_int("out_channels", out_channels),
      hr_detail_ints("kernel_size", kernel_size),
      hr_detail_ints("stride", options->stride),
      hr_detail_ints_or_string("padding", options->padding, options->padding_name),
      hr_detail_ints("dilation", options->dilation),
      hr_detail_optional_int("groups", options->optional_groups),
      hr_detail_string("algorithm", options->algorithm),
      hr_detail_optional_int("bias", options->optional_bias),
      hr_detail_string("activation", options->activation)};
  return hr_detail_apply(graph, "conv2d", options->name, options->reuse, inputs, 1, attributes, 9,
                         out, 1);
}

typedef struct hr_graph_conv3d_options {
  /* Prefixes the parameters. */
  const char* name;
  /* Shares the parameters of the earlier layer of this name, instead of refusing. */
  int32_t reuse;
  /* The step from one window to the next. One number, or one for each axis. By default, 1. */
  hr_ints stride;
  /* What is added on each side: one number, one for each axis, or a (before, after) pair for
   * each axis. "valid" adds nothing, and "same" enough for `ceil(side / stride)` outputs. Of an
   * odd amount the extra goes last, or first with "same_lower". In 1D, with "causal" no output
   * sees a later input. By default, 0. */
  hr_ints padding;
  const char* padding_name; /* Such as "same". It is used instead of the numbers. */
  /* The step from one element of a window to the next. One number, or one for each axis. By
   * default, 1. */
  hr_ints dilation;
  /* Splits the channels and the filters into independent parts. By default, 1. */
  hr_optional_int optional_groups;
  /* By default, 1. */
  hr_optional_int optional_bias;
  /* The op to apply to the result. One of "relu", "leaky_relu", "elu", "gelu", "silu",
   * "sigmoid", "tanh", "softplus", "softsign", "relu6", "hardsigmoid", "hardswish", "erf",
   * "exp", "log", "sqrt", "abs" or "neg". */
  const char* activation;
  /* A number fixes Winograd's tile. See docs/reference/convolution.md. One of "auto", "direct",
   * "winograd", "winograd_2", "winograd_4" or "winograd_6". By default, "auto". */
  const char* algorithm;
} hr_graph_conv3d_options;

/* `conv2d` for `x` of shape (batch, channels, depth, height, width).
 * out_channels: The number of filters.
 * kernel_size: One number, or one for each axis. */
static inline hr_status hr_graph_conv3d(hr_graph* graph, hr_value x, int64_t out_channels,
                                        hr_ints kernel_size, const hr_graph_conv3d_options* options,
                                        hr_value* out) {
  const hr_graph_conv3d_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {
      hr_detail_int("out_channels", out_channels),
      hr_detail_ints("kernel_size", kernel_size),
      hr_detail_ints("stride", options->stride),
      hr_detail_ints_or_string("padding", options->padding, options->padding_name),
      hr_detail_ints("dilation", options->dilation),
      hr_detail_optional_int("groups", options->optional_groups),
      hr_detail_string("algorithm", options->algorithm),
      hr_detail_optional_int("bias", options->optional_bias),
      hr_detail_string("activation", options->activation)};
  return hr_detail_apply(graph, "conv3d", options->name, options->reuse, inputs, 1, attributes, 9,
                         out, 1);
}

typedef struct hr_graph_conv_transpose1d_options {
  /* Prefixes the parameters. */
  const char* name;
  /* Shares the parameters of the earlier layer of this name, instead of refusing. */
  int32_t reuse;
  /* How far apart neighbouring inputs land in the result. By default, 1. */
  hr_ints stride;
  /* What is taken off each side of the result: one number, one for each axis, or a (before,
   * after) pair for each axis. "valid" takes nothing, and "same" leaves `side * stride` outputs.
   * Of an odd amount the extra comes off the end, or off the start with "same_lower". In 1D,
   * "causal" takes it all off the end. By default, 0. */
  hr_ints padding;
  const char* padding_name; /* Such as "same". It is used instead of the numbers. */
  /* Lengthens each side of the result at its end. It must be less than the stride or the
   * dilation. By default, 0. */
  hr_ints output_padding;
  /* Splits the channels and the filters into independent parts. By default, 1. */
  hr_optional_int optional_groups;
  /* By default, 1. */
  hr_optional_int optional_bias;
  /* The step from one element of a window to the next. By default, 1. */
  hr_ints dilation;
  /* The op to apply to the result. One of "relu", "leaky_relu", "elu", "gelu", "silu",
   * "sigmoid", "tanh", "softplus", "softsign", "relu6", "hardsigmoid", "hardswish", "erf",
   * "exp", "log", "sqrt", "abs" or "neg". */
  const char* activation;
  /* A number fixes Winograd's tile. See docs/reference/convolution.md. One of "auto", "direct",
   * "winograd", "winograd_2", "winograd_4" or "winograd_6". By default, "auto". */
  const char* algorithm;
} hr_graph_conv_transpose1d_options;

/* `conv_transpose2d` for `x` of shape (batch, channels, length). */
static inline hr_status hr_graph_conv_transpose1d(hr_graph* graph, hr_value x, int64_t out_channels,
                                                  hr_ints kernel_size,
                                                  const hr_graph_conv_transpose1d_options* options,
                                                  hr_value* out) {
  const hr_graph_conv_transpose1d_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {
      hr_detail_int("out_channels", out_channels),
      hr_detail_ints("kernel_size", kernel_size),
      hr_detail_ints("stride", options->stride),
      hr_detail_ints_or_string("padding", options->padding, options->padding_name),
      hr_detail_ints("dilation", options->dilation),
      hr_detail_optional_int("groups", options->optional_groups),
      hr_detail_string("algorithm", options->algorithm),
      hr_detail_ints("output_padding", options->output_padding),
      hr_detail_optional_int("bias", options->optional_bias),
      hr_detail_string("activation", options->activation)};
  return hr_detail_apply(graph, "conv_transpose1d", options->name, options->reuse, inputs, 1,
                         attributes, 10, out, 1);
}

typedef struct hr_graph_conv_transpose2d_options {
  /* Prefixes the parameters. */
  const char* name;
  /* Shares the parameters of the earlier layer of this name, instead of refusing. */
  int32_t reuse;
  /* How far apart neighbouring inputs land in the result. One number, or one for each axis. By
   * default, 1. */
  hr_ints stride;
  /* What is taken off each side of the result: one number, one for each axis, or a (before,
   * after) pair for each axis. "valid" takes nothing, and "same" leaves `side * stride` outputs.
   * Of an odd amount the extra comes off the end, or off the start with "same_lower". In 1D,
   * "causal" takes it all off the end. By default, 0. */
  hr_ints padding;
  const char* padding_name; /* Such as "same". It is used instead of the numbers. */
  /* Lengthens each side of the result at its end. It must be less than the stride or the
   * dilation. One number, or one for each axis. By default, 0. */
  hr_ints output_padding;
  /* Splits the channels and the filters into independent parts. By default, 1. */
  hr_optional_int optional_groups;
  /* By default, 1. */
  hr_optional_int optional_bias;
  /* The step from one element of a window to the next. One number, or one for each axis. By
   * default, 1. */
  hr_ints dilation;
  /* The op to apply to the result. One of "relu", "leaky_relu", "elu", "gelu", "silu",
   * "sigmoid", "tanh", "softplus", "softsign", "relu6", "hardsigmoid", "hardswish", "erf",
   * "exp", "log", "sqrt", "abs" or "neg". */
  const char* activation;
  /* A number fixes Winograd's tile. See docs/reference/convolution.md. One of "auto", "direct",
   * "winograd", "winograd_2", "winograd_4" or "winograd_6". By default, "auto". */
  const char* algorithm;
} hr_graph_conv_transpose2d_options;

/* A transposed convolutional layer, which upsamples (batch, channels, height, width) by
 * `stride`.
 * It creates `<name>.weight`, of shape (channels, out_channels / groups, kernel height, kernel
 * width), and with `bias` also `<name>.bias`. See docs/reference/ops.md#transposed-convolution.
 * kernel_size: One number, or one for each axis. */
static inline hr_status hr_graph_conv_transpose2d(hr_graph* graph, hr_value x, int64_t out_channels,
                                                  hr_ints kernel_size,
                                                  const hr_graph_conv_transpose2d_options* options,
                                                  hr_value* out) {
  const hr_graph_conv_transpose2d_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {
      hr_detail_int("out_channels", out_channels),
      hr_detail_ints("kernel_size", kernel_size),
      hr_detail_ints("stride", options->stride),
      hr_detail_ints_or_string("padding", options->padding, options->padding_name),
      hr_detail_ints("dilation", options->dilation),
      hr_detail_optional_int("groups", options->optional_groups),
      hr_detail_string("algorithm", options->algorithm),
      hr_detail_ints("output_padding", options->output_padding),
      hr_detail_optional_int("bias", options->optional_bias),
      hr_detail_string("activation", options->activation)};
  return hr_detail_apply(graph, "conv_transpose2d", options->name, options->reuse, inputs, 1,
                         attributes, 10, out, 1);
}

typedef struct hr_graph_conv_transpose3d_options {
  /* Prefixes the parameters. */
  const char* name;
  /* Shares the parameters of the earlier layer of this name, instead of refusing. */
  int32_t reuse;
  /* How far apart neighbouring inputs land in the result. One number, or one for each axis. By
   * default, 1. */
  hr_ints stride;
  /* What is taken off each side of the result: one number, one for each axis, or a (before,
   * after) pair for each axis. "valid" takes nothing, and "same" leaves `side * stride` outputs.
   * Of an odd amount the extra comes off the end, or off the start with "same_lower". In 1D,
   * "causal" takes it all off the end. By default, 0. */
  hr_ints padding;
  const char* padding_name; /* Such as "same". It is used instead of the numbers. */
  /* Lengthens each side of the result at its end. It must be less than the stride or the
   * dilation. One number, or one for each axis. By default, 0. */
  hr_ints output_padding;
  /* Splits the channels and the filters into independent parts. By default, 1. */
  hr_optional_int optional_groups;
  /* By default, 1. */
  hr_optional_int optional_bias;
  /* The step from one element of a window to the next. One number, or one for each axis. By
   * default, 1. */
  hr_ints dilation;
  /* The op to apply to the result. One of "relu", "leaky_relu", "elu", "gelu", "silu",
   * "sigmoid", "tanh", "softplus", "softsign", "relu6", "hardsigmoid", "hardswish", "erf",
   * "exp", "log", "sqrt", "abs" or "neg". */
  const char* activation;
  /* A number fixes Winograd's tile. See docs/reference/convolution.md. One of "auto", "direct",
   * "winograd", "winograd_2", "winograd_4" or "winograd_6". By default, "auto". */
  const char* algorithm;
} hr_graph_conv_transpose3d_options;

/* `conv_transpose2d` for `x` of shape (batch, channels, depth, height, width).
 * kernel_size: One number, or one for each axis. */
static inline hr_status hr_graph_conv_transpose3d(hr_graph* graph, hr_value x, int64_t out_channels,
                                                  hr_ints kernel_size,
                                                  const hr_graph_conv_transpose3d_options* options,
                                                  hr_value* out) {
  const hr_graph_conv_transpose3d_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {
      hr_detail_int("out_channels", out_channels),
      hr_detail_ints("kernel_size", kernel_size),
      hr_detail_ints("stride", options->stride),
      hr_detail_ints_or_string("padding", options->padding, options->padding_name),
      hr_detail_ints("dilation", options->dilation),
      hr_detail_optional_int("groups", options->optional_groups),
      hr_detail_string("algorithm", options->algorithm),
      hr_detail_ints("output_padding", options->output_padding),
      hr_detail_optional_int("bias", options->optional_bias),
      hr_detail_string("activation", options->activation)};
  return hr_detail_apply(graph, "conv_transpose3d", options->name, options->reuse, inputs, 1,
                         attributes, 10, out, 1);
}

typedef struct hr_graph_convolve_options {
  const char* name;
  hr_value bias;
  /* The step from one window to the next. One number, or one for each axis. By default, 1. */
  hr_ints stride;
  /* What is added on each side: one number, one for each axis, or a (before, after) pair for
   * each axis. "valid" adds nothing, and "same" enough for `ceil(side / stride)` outputs. Of an
   * odd amount the extra goes last, or first with "same_lower". In 1D, with "causal" no output
   * sees a later input. By default, 0. */
  hr_ints padding;
  const char* padding_name; /* Such as "same". It is used instead of the numbers. */
  /* The step from one element of a window to the next. One number, or one for each axis. By
   * default, 1. */
  hr_ints dilation;
  /* Splits the channels and the filters into independent parts. By default, 1. */
  hr_optional_int optional_groups;
  /* A number fixes Winograd's tile. See docs/reference/convolution.md. One of "auto", "direct",
   * "winograd", "winograd_2", "winograd_4" or "winograd_6". By default, "auto". */
  const char* algorithm;
} hr_graph_convolve_options;

/* `conv1d`, `conv2d` or `conv3d`, by the rank of `x`, with a weight and a bias of your own. */
static inline hr_status hr_graph_convolve(hr_graph* graph, hr_value x, hr_value weight,
                                          const hr_graph_convolve_options* options, hr_value* out) {
  const hr_graph_convolve_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, weight, options->bias};
  hr_attribute attributes[] = {
      hr_detail_ints("stride", options->stride),
      hr_detail_ints_or_string("padding", options->padding, options->padding_name),
      hr_detail_ints("dilation", options->dilation),
      hr_detail_optional_int("groups", options->optional_groups),
      hr_detail_string("algorithm", options->algorithm)};
  return hr_detail_apply(graph, "convolve", options->name, 0, inputs, 3, attributes, 5, out, 1);
}

typedef struct hr_graph_convolve_transposed_options {
  const char* name;
  hr_value bias;
  /* How far apart neighbouring inputs land in the result. One number, or one for each axis. By
   * default, 1. */
  hr_ints stride;
  /* What is taken off each side of the result: one number, one for each axis, or a (before,
   * after) pair for each axis. "valid" takes nothing, and "same" leaves `side * stride` outputs.
   * Of an odd amount the extra comes off the end, or off the start with "same_lower". In 1D,
   * "causal" takes it all off the end. By default, 0. */
  hr_ints padding;
  const char* padding_name; /* Such as "same". It is used instead of the numbers. */
  /* Lengthens each side of the result at its end. It must be less than the stride or the
   * dilation. One number, or one for each axis. By default, 0. */
  hr_ints output_padding;
  /* Splits the channels and the filters into independent parts. By default, 1. */
  hr_optional_int optional_groups;
  /* The step from one element of a window to the next. One number, or one for each axis. By
   * default, 1. */
  hr_ints dilation;
  /* A number fixes Winograd's tile. See docs/reference/convolution.md. One of "auto", "direct",
   * "winograd", "winograd_2", "winograd_4" or "winograd_6". By default, "auto". */
  const char* algorithm;
} hr_graph_convolve_transposed_options;

/* `conv_transpose1d`, `conv_transpose2d` or `conv_transpose3d`, by the rank of `x`, with a
 * weight and a bias of your own. */
static inline hr_status hr_graph_convolve_transposed(
    hr_graph* graph, hr_value x, hr_value weight,
    const hr_graph_convolve_transposed_options* options, hr_value* out) {
  const hr_graph_convolve_transposed_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, weight, options->bias};
  hr_attribute attributes[] = {
      hr_detail_ints("stride", options->stride),
      hr_detail_ints_or_string("padding", options->padding, options->padding_name),
      hr_detail_ints("dilation", options->dilation),
      hr_detail_optional_int("groups", options->optional_groups),
      hr_detail_string("algorithm", options->algorithm),
      hr_detail_ints("output_padding", options->output_padding)};
  return hr_detail_apply(graph, "convolve_transposed", options->name, 0, inputs, 3, attributes, 6,
                         out, 1);
}

/* ---- Images ------------------------------------------------------------------------------- */

typedef struct hr_graph_dynamic_resize_options {
  const char* name;
  /* One of "nearest", "linear" or "cubic". By default, "nearest". */
  const char* mode;
  /* The scale of each of `axes`, if `size` is their extents times these, rounded down. */
  hr_value scales;
  /* A part of `x` to resize: where it starts on each of `axes`, and then where it ends. The
   * first element is at 0, and the last at 1. */
  hr_value roi;
  /* Of what `roi` puts outside `x`. By default, 0.0. */
  hr_optional_float optional_extrapolation_value;
  /* By default, all those after the channels. */
  hr_ints axes;
  /* Where the outputs lie among the inputs. One of "half_pixel", "half_pixel_symmetric",
   * "pytorch_half_pixel", "align_corners" or "asymmetric". By default, "half_pixel". */
  const char* coordinate_transformation_mode;
  /* One of "round_prefer_floor", "round_prefer_ceil", "floor" or "ceil". By default,
   * "round_prefer_floor". */
  const char* nearest_mode;
  /* By default, -0.75. */
  hr_optional_float optional_cubic_coeff_a;
  /* Leaves out what lies beyond the edge, instead of repeating the edge. By default, 0. */
  hr_optional_int optional_exclude_outside;
  /* Widens the filter by as much as an axis shrinks. By default, 0. */
  hr_optional_int optional_antialias;
  /* The last two scale all the axes alike, to fit within `size` or to cover it. One of
   * "stretch", "not_larger" or "not_smaller". By default, "stretch". */
  const char* keep_aspect_ratio_policy;
} hr_graph_dynamic_resize_options;

/* `resize`, to a size that comes from shapes, or of a part of `x`.
 * `scales` and `roi` have no gradient. */
static inline hr_status hr_graph_dynamic_resize(hr_graph* graph, hr_value x, hr_value size,
                                                const hr_graph_dynamic_resize_options* options,
                                                hr_value* out) {
  const hr_graph_dynamic_resize_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, size, options->scales, options->roi};
  hr_attribute attributes[] = {
      hr_detail_optional_float("extrapolation_value", options->optional_extrapolation_value),
      hr_detail_string("mode", options->mode),
      hr_detail_ints("axes", options->axes),
      hr_detail_string("coordinate_transformation_mode", options->coordinate_transformation_mode),
      hr_detail_string("nearest_mode", options->nearest_mode),
      hr_detail_optional_float("cubic_coeff_a", options->optional_cubic_coeff_a),
      hr_detail_optional_int("exclude_outside", options->optional_exclude_outside),
      hr_detail_optional_int("antialias", options->optional_antialias),
      hr_detail_string("keep_aspect_ratio_policy", options->keep_aspect_ratio_policy)};
  return hr_detail_apply(graph, "dynamic_resize", options->name, 0, inputs, 4, attributes, 9, out,
                         1);
}

typedef struct hr_graph_grid_sample_options {
  const char* name;
  /* One of "bilinear", "nearest" or "bicubic". By default, "bilinear". */
  const char* mode;
  /* What lies outside `x`. One of "zeros", "border" or "reflection". By default, "zeros". */
  const char* padding_mode;
  /* Puts -1 and 1 at the centres of the outermost pixels, not at their edges. By default, 0. */
  hr_optional_int optional_align_corners;
} hr_graph_grid_sample_options;

/* Samples `x` at the points of `grid`, by interpolation.
 * For images, `x` is (batch, channels, height, width), `grid` is (batch, rows, columns, 2), and
 * the result is (batch, channels, rows, columns). A point gives its place along the width first,
 * and runs from -1 to 1 across `x`. Signals and volumes have one or three numbers for a point. */
static inline hr_status hr_graph_grid_sample(hr_graph* graph, hr_value x, hr_value grid,
                                             const hr_graph_grid_sample_options* options,
                                             hr_value* out) {
  const hr_graph_grid_sample_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, grid};
  hr_attribute attributes[] = {
      hr_detail_string("mode", options->mode),
      hr_detail_string("padding_mode", options->padding_mode),
      hr_detail_optional_int("align_corners", options->optional_align_corners)};
  return hr_detail_apply(graph, "grid_sample", options->name, 0, inputs, 2, attributes, 3, out, 1);
}

typedef struct hr_graph_pixel_shuffle_options {
  const char* name;
  /* The channels that make one block are neighbours in "CRD", as in PyTorch. In "DCR", those
   * that make one pixel are, as in TensorFlow. One of "CRD" or "DCR". By default, "CRD". */
  const char* mode;
} hr_graph_pixel_shuffle_options;

/* Turns (batch, channels * r * r, height, width) into (batch, channels, height * r, width * r),
 * where r is `upscale_factor`. It takes any dtype. */
static inline hr_status hr_graph_pixel_shuffle(hr_graph* graph, hr_value x, int64_t upscale_factor,
                                               const hr_graph_pixel_shuffle_options* options,
                                               hr_value* out) {
  const hr_graph_pixel_shuffle_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_int("upscale_factor", upscale_factor),
                               hr_detail_string("mode", options->mode)};
  return hr_detail_apply(graph, "pixel_shuffle", options->name, 0, inputs, 1, attributes, 2, out,
                         1);
}

typedef struct hr_graph_pixel_unshuffle_options {
  const char* name;
  /* The channels that make one block are neighbours in "CRD", as in PyTorch. In "DCR", those
   * that make one pixel are, as in TensorFlow. One of "CRD" or "DCR". By default, "CRD". */
  const char* mode;
} hr_graph_pixel_unshuffle_options;

/* The inverse of `pixel_shuffle`. */
static inline hr_status hr_graph_pixel_unshuffle(hr_graph* graph, hr_value x,
                                                 int64_t downscale_factor,
                                                 const hr_graph_pixel_unshuffle_options* options,
                                                 hr_value* out) {
  const hr_graph_pixel_unshuffle_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_int("downscale_factor", downscale_factor),
                               hr_detail_string("mode", options->mode)};
  return hr_detail_apply(graph, "pixel_unshuffle", options->name, 0, inputs, 1, attributes, 2, out,
                         1);
}

typedef struct hr_graph_resize_options {
  const char* name;
  /* The new extent of each of `axes`, or of them all. */
  hr_ints size;
  /* In place of `size`. The new extents are rounded down. */
  hr_optional_float optional_scale_factor;
  /* One of "nearest", "linear" or "cubic". By default, "nearest". */
  const char* mode;
  /* By default, all those after the channels. */
  hr_ints axes;
  /* Where the outputs lie among the inputs. One of "half_pixel", "half_pixel_symmetric",
   * "pytorch_half_pixel", "align_corners" or "asymmetric". By default, "half_pixel". */
  const char* coordinate_transformation_mode;
  /* One of "round_prefer_floor", "round_prefer_ceil", "floor" or "ceil". By default,
   * "round_prefer_floor". */
  const char* nearest_mode;
  /* By default, -0.75. */
  hr_optional_float optional_cubic_coeff_a;
  /* Leaves out what lies beyond the edge, instead of repeating the edge. By default, 0. */
  hr_optional_int optional_exclude_outside;
  /* Widens the filter by as much as an axis shrinks. By default, 0. */
  hr_optional_int optional_antialias;
  /* The last two scale all the axes alike, to fit within `size` or to cover it. One of
   * "stretch", "not_larger" or "not_smaller". By default, "stretch". */
  const char* keep_aspect_ratio_policy;
} hr_graph_resize_options;

/* Resizes signals, images or volumes by interpolation, as ONNX's Resize does. See
 * docs/reference/ops.md#resize. */
static inline hr_status hr_graph_resize(hr_graph* graph, hr_value x,
                                        const hr_graph_resize_options* options, hr_value* out) {
  const hr_graph_resize_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {
      hr_detail_ints("size", options->size),
      hr_detail_optional_float("scale_factor", options->optional_scale_factor),
      hr_detail_string("mode", options->mode),
      hr_detail_ints("axes", options->axes),
      hr_detail_string("coordinate_transformation_mode", options->coordinate_transformation_mode),
      hr_detail_string("nearest_mode", options->nearest_mode),
      hr_detail_optional_float("cubic_coeff_a", options->optional_cubic_coeff_a),
      hr_detail_optional_int("exclude_outside", options->optional_exclude_outside),
      hr_detail_optional_int("antialias", options->optional_antialias),
      hr_detail_string("keep_aspect_ratio_policy", options->keep_aspect_ratio_policy)};
  return hr_detail_apply(graph, "resize", options->name, 0, inputs, 1, attributes, 10, out, 1);
}

typedef struct hr_graph_roi_align_options {
  const char* name;
  /* Takes the boxes' coordinates to pixels of `x`. By default, 1.0. */
  hr_optional_float optional_spatial_scale;
  /* The samples along each side of a bin, up to 4096. Unless it is positive, there is one for
   * each pixel that the bin spans. By default, -1. */
  hr_optional_int optional_sampling_ratio;
  /* Puts the centre of the first pixel at 0.5, instead of at 0. By default, 0. */
  hr_optional_int optional_aligned;
} hr_graph_roi_align_options;

/* Cuts boxes out of images, each as a grid of `output_size` bins, as torchvision does.
 * A bin is the mean of bilinear samples. The result is (boxes, channels, rows, columns), and
 * only `x` has a gradient.
 * boxes: (boxes, 4): the left, top, right and bottom of each.
 * batch_indices: (boxes): the image that each is in.
 * output_size: One number, or one for each axis. */
static inline hr_status hr_graph_roi_align(hr_graph* graph, hr_value x, hr_value boxes,
                                           hr_value batch_indices, hr_ints output_size,
                                           const hr_graph_roi_align_options* options,
                                           hr_value* out) {
  const hr_graph_roi_align_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, boxes, batch_indices};
  hr_attribute attributes[] = {
      hr_detail_ints("output_size", output_size),
      hr_detail_optional_float("spatial_scale", options->optional_spatial_scale),
      hr_detail_optional_int("sampling_ratio", options->optional_sampling_ratio),
      hr_detail_optional_int("aligned", options->optional_aligned)};
  return hr_detail_apply(graph, "roi_align", options->name, 0, inputs, 3, attributes, 4, out, 1);
}

/* ---- Losses ------------------------------------------------------------------------------- */

typedef struct hr_graph_accuracy_options {
  const char* name;
  /* Of shape (batch,). Axis 1 then holds steps, and those past a length are left out. */
  hr_value lengths;
  /* The class may be any of this many largest. Of equal logits, the first counts as larger. By
   * default, 1. */
  hr_optional_int optional_top_k;
  /* A label, such as -100 or 255, whose positions are left out. By default there is none. */
  hr_optional_int optional_ignore_index;
  /* The axis of the classes. For a label at each pixel of images, it is 1. By default, -1. */
  hr_optional_int optional_axis;
} hr_graph_accuracy_options;

/* The share of positions whose largest logit is the target's class. It has no gradient.
 * logits: Scores, with the classes on `axis`.
 * target: Integer class indices, or float32 probabilities of the logits' shape. */
static inline hr_status hr_graph_accuracy(hr_graph* graph, hr_value logits, hr_value target,
                                          const hr_graph_accuracy_options* options, hr_value* out) {
  const hr_graph_accuracy_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {logits, target, options->lengths};
  hr_attribute attributes[] = {
      hr_detail_optional_int("top_k", options->optional_top_k),
      hr_detail_optional_int("ignore_index", options->optional_ignore_index),
      hr_detail_optional_int("axis", options->optional_axis)};
  return hr_detail_apply(graph, "accuracy", options->name, 0, inputs, 3, attributes, 3, out, 1);
}

typedef struct hr_graph_binary_cross_entropy_with_logits_options {
  const char* name;
  /* Of shape (batch,). Axis 1 then holds steps, and those past a length are left out. */
  hr_value lengths;
  /* One of "mean", "sum" or "none". By default, "mean". */
  const char* reduction;
  /* Multiplies each element's loss, and broadcasts to the logits' shape. A mean still divides by
   * the number of elements. */
  hr_value weight;
  /* The same for the positive term alone: one number, or one for each class. */
  hr_value pos_weight;
} hr_graph_binary_cross_entropy_with_logits_options;

/* The cross entropy of `sigmoid(logits)` against `target`, for each element.
 * target: Float32 probabilities of the logits' shape. */
static inline hr_status hr_graph_binary_cross_entropy_with_logits(
    hr_graph* graph, hr_value logits, hr_value target,
    const hr_graph_binary_cross_entropy_with_logits_options* options, hr_value* out) {
  const hr_graph_binary_cross_entropy_with_logits_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {logits, target, options->lengths, options->weight,
                             options->pos_weight};
  hr_attribute attributes[] = {hr_detail_string("reduction", options->reduction)};
  return hr_detail_apply(graph, "binary_cross_entropy_with_logits", options->name, 0, inputs, 5,
                         attributes, 1, out, 1);
}

typedef struct hr_graph_cross_entropy_options {
  const char* name;
  /* Of shape (batch,). Axis 1 then holds steps, and those past a length are left out. */
  hr_value lengths;
  /* One of "mean", "sum" or "none". By default, "mean". */
  const char* reduction;
  /* Of shape (classes,). It multiplies each class's terms, and a mean over integer labels
   * divides by the sum of their weights. */
  hr_value weight;
  /* A label, such as -100 or 255, whose positions are left out. By default there is none. */
  hr_optional_int optional_ignore_index;
  /* The share of the target, from 0 to 1, that is spread over all classes. By default, 0.0. */
  hr_optional_float optional_label_smoothing;
  /* The axis of the classes. For a label at each pixel of images, it is 1. By default, -1. */
  hr_optional_int optional_axis;
} hr_graph_cross_entropy_options;

/* The cross entropy of `softmax(logits)` against `target`.
 * A class whose logit is minus infinity and whose probability is 0 adds nothing.
 * logits: Scores, with the classes on `axis`.
 * target: Integer class indices, or float32 probabilities of the logits' shape. */
static inline hr_status hr_graph_cross_entropy(hr_graph* graph, hr_value logits, hr_value target,
                                               const hr_graph_cross_entropy_options* options,
                                               hr_value* out) {
  const hr_graph_cross_entropy_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {logits, target, options->lengths, options->weight};
  hr_attribute attributes[] = {
      hr_detail_string("reduction", options->reduction),
      hr_detail_optional_int("ignore_index", options->optional_ignore_index),
      hr_detail_optional_float("label_smoothing", options->optional_label_smoothing),
      hr_detail_optional_int("axis", options->optional_axis)};
  return hr_detail_apply(graph, "cross_entropy", options->name, 0, inputs, 4, attributes, 4, out,
                         1);
}

typedef struct hr_graph_ctc_greedy_decode_options {
  const char* name;
  /* Of shape (batch,): each row's steps. By default, all. */
  hr_value input_lengths;
  /* The class that stands for no label. By default, 0. */
  hr_optional_int optional_blank;
} hr_graph_ctc_greedy_decode_options;

/* The likeliest class at each step, with repeats merged and blanks dropped. Gives `labels,
 * lengths`.
 * Row `i` of the int64 `labels`, of shape (batch, steps), has `lengths[i]` of them, and is then
 * filled with the blank.
 * log_probs: Of shape (batch, steps, classes): logarithms of probabilities, or logits, which
 * give the same result. */
static inline hr_status hr_graph_ctc_greedy_decode(
    hr_graph* graph, hr_value log_probs, const hr_graph_ctc_greedy_decode_options* options,
    hr_value out[2]) {
  const hr_graph_ctc_greedy_decode_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {log_probs, options->input_lengths};
  hr_attribute attributes[] = {hr_detail_optional_int("blank", options->optional_blank)};
  return hr_detail_apply(graph, "ctc_greedy_decode", options->name, 0, inputs, 2, attributes, 1,
                         out, 2);
}

typedef struct hr_graph_ctc_loss_options {
  const char* name;
  /* Of shape (batch,): each row's steps. By default, all. */
  hr_value input_lengths;
  /* Of shape (batch,): each row's labels. By default, all. */
  hr_value target_lengths;
  /* The class that stands for no label. By default, 0. */
  hr_optional_int optional_blank;
  /* "mean" first divides each row's loss by its number of labels. One of "mean", "sum" or
   * "none". By default, "mean". */
  const char* reduction;
  /* Replaces an infinite loss of a row by 0. By default, 0. */
  hr_optional_int optional_zero_infinity;
} hr_graph_ctc_loss_options;

/* Connectionist temporal classification: minus the logarithm of the probability that the steps
 * spell `targets`, once repeats are merged and blanks are dropped.
 * A row with too few steps to spell its target has an infinite loss, and no gradient.
 * log_probs: Of shape (batch, steps, classes): logarithms of probabilities, or logits, which
 * give the same result.
 * targets: Integers of shape (batch, labels). None of them may be the blank. */
static inline hr_status hr_graph_ctc_loss(hr_graph* graph, hr_value log_probs, hr_value targets,
                                          const hr_graph_ctc_loss_options* options, hr_value* out) {
  const hr_graph_ctc_loss_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {log_probs, targets, options->input_lengths, options->target_lengths};
  hr_attribute attributes[] = {
      hr_detail_optional_int("blank", options->optional_blank),
      hr_detail_string("reduction", options->reduction),
      hr_detail_optional_int("zero_infinity", options->optional_zero_infinity)};
  return hr_detail_apply(graph, "ctc_loss", options->name, 0, inputs, 4, attributes, 3, out, 1);
}

typedef struct hr_graph_huber_loss_options {
  const char* name;
  /* Of shape (batch,). Axis 1 then holds steps, and those past a length are left out. */
  hr_value lengths;
  /* One of "mean", "sum" or "none". By default, "mean". */
  const char* reduction;
  /* The difference at which the line begins, and the line's slope. By default, 1.0. */
  hr_optional_float optional_delta;
} hr_graph_huber_loss_options;

/* Half the squared difference of two values of one shape where that difference is small, and a
 * straight line beyond, so that outliers count for less. */
static inline hr_status hr_graph_huber_loss(hr_graph* graph, hr_value prediction, hr_value target,
                                            const hr_graph_huber_loss_options* options,
                                            hr_value* out) {
  const hr_graph_huber_loss_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {prediction, target, options->lengths};
  hr_attribute attributes[] = {hr_detail_string("reduction", options->reduction),
                               hr_detail_optional_float("delta", options->optional_delta)};
  return hr_detail_apply(graph, "huber_loss", options->name, 0, inputs, 3, attributes, 2, out, 1);
}

typedef struct hr_graph_kl_div_options {
  const char* name;
  /* Of shape (batch,). Axis 1 then holds steps, and those past a length are left out. */
  hr_value lengths;
  /* "mean" divides by the number of elements. For the mean divergence of a row, use "batchmean".
   * One of "mean", "batchmean", "sum" or "none". By default, "mean". */
  const char* reduction;
  /* Whether `target` holds logarithms too. By default, 0. */
  hr_optional_int optional_log_target;
} hr_graph_kl_div_options;

/* The Kullback-Leibler divergence's terms, `target * (log(target) - log_probs)`.
 * A term whose probability in `target` is 0 adds nothing.
 * log_probs: Logarithms of probabilities, as from `log_softmax`.
 * target: Probabilities of the same shape. */
static inline hr_status hr_graph_kl_div(hr_graph* graph, hr_value log_probs, hr_value target,
                                        const hr_graph_kl_div_options* options, hr_value* out) {
  const hr_graph_kl_div_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {log_probs, target, options->lengths};
  hr_attribute attributes[] = {hr_detail_string("reduction", options->reduction),
                               hr_detail_optional_int("log_target", options->optional_log_target)};
  return hr_detail_apply(graph, "kl_div", options->name, 0, inputs, 3, attributes, 2, out, 1);
}

typedef struct hr_graph_l1_loss_options {
  const char* name;
  /* Of shape (batch,). Axis 1 then holds steps, and those past a length are left out. */
  hr_value lengths;
  /* One of "mean", "sum" or "none". By default, "mean". */
  const char* reduction;
} hr_graph_l1_loss_options;

/* The absolute difference of two values of one shape: it refuses to broadcast. */
static inline hr_status hr_graph_l1_loss(hr_graph* graph, hr_value prediction, hr_value target,
                                         const hr_graph_l1_loss_options* options, hr_value* out) {
  const hr_graph_l1_loss_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {prediction, target, options->lengths};
  hr_attribute attributes[] = {hr_detail_string("reduction", options->reduction)};
  return hr_detail_apply(graph, "l1_loss", options->name, 0, inputs, 3, attributes, 1, out, 1);
}

typedef struct hr_graph_mse_loss_options {
  const char* name;
  /* Of shape (batch,). Axis 1 then holds steps, and those past a length are left out. */
  hr_value lengths;
  /* One of "mean", "sum" or "none". By default, "mean". */
  const char* reduction;
} hr_graph_mse_loss_options;

/* The squared difference of two values of one shape: it refuses to broadcast. */
static inline hr_status hr_graph_mse_loss(hr_graph* graph, hr_value prediction, hr_value target,
                                          const hr_graph_mse_loss_options* options, hr_value* out) {
  const hr_graph_mse_loss_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {prediction, target, options->lengths};
  hr_attribute attributes[] = {hr_detail_string("reduction", options->reduction)};
  return hr_detail_apply(graph, "mse_loss", options->name, 0, inputs, 3, attributes, 1, out, 1);
}

/* ---- Noise -------------------------------------------------------------------------------- */

typedef struct hr_graph_bernoulli_options {
  const char* name;
} hr_graph_bernoulli_options;

/* For each element, 1 with the probability `p`, and otherwise 0.
 * Each call draws new numbers. See docs/reference/ops.md#noise. */
static inline hr_status hr_graph_bernoulli(hr_graph* graph, hr_value p,
                                           const hr_graph_bernoulli_options* options,
                                           hr_value* out) {
  const hr_graph_bernoulli_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {p};
  return hr_detail_apply(graph, "bernoulli", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_rand_options {
  const char* name;
} hr_graph_rand_options;

/* Uniform noise from 0 to below 1, in float32.
 * Each call draws new numbers. See docs/reference/ops.md#noise. */
static inline hr_status hr_graph_rand(hr_graph* graph, hr_value shape,
                                      const hr_graph_rand_options* options, hr_value* out) {
  const hr_graph_rand_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {shape};
  return hr_detail_apply(graph, "rand", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_rand_like_options {
  const char* name;
} hr_graph_rand_like_options;

/* `rand` in the shape of `x`, which may have any dtype. */
static inline hr_status hr_graph_rand_like(hr_graph* graph, hr_value x,
                                           const hr_graph_rand_like_options* options,
                                           hr_value* out) {
  const hr_graph_rand_like_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "rand_like", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_randn_options {
  const char* name;
} hr_graph_randn_options;

/* Normal noise with mean 0 and variance 1, in float32.
 * Each call draws new numbers. See docs/reference/ops.md#noise. */
static inline hr_status hr_graph_randn(hr_graph* graph, hr_value shape,
                                       const hr_graph_randn_options* options, hr_value* out) {
  const hr_graph_randn_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {shape};
  return hr_detail_apply(graph, "randn", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_randn_like_options {
  const char* name;
} hr_graph_randn_like_options;

/* `randn` in the shape of `x`, which may have any dtype. */
static inline hr_status hr_graph_randn_like(hr_graph* graph, hr_value x,
                                            const hr_graph_randn_like_options* options,
                                            hr_value* out) {
  const hr_graph_randn_like_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "randn_like", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

/* ---- Normalization ------------------------------------------------------------------------ */

typedef struct hr_graph_batch_norm_options {
  /* Prefixes the parameters. */
  const char* name;
  /* Shares the parameters of the earlier layer of this name, instead of refusing. */
  int32_t reuse;
  /* By default, 1e-05. */
  hr_optional_float optional_eps;
  /* By default, 0.1. */
  hr_optional_float optional_momentum;
  /* By default, 1. */
  hr_optional_int optional_affine;
  /* Whether training also normalizes by the running statistics, and leaves them as they are. The
   * weight and the bias are still trained. By default, 0. */
  hr_optional_int optional_frozen;
} hr_graph_batch_norm_options;

/* `(x - mean) / sqrt(variance + eps) * weight + bias`, for each channel.
 * `x` is (batch, channels), with up to three more axes. Training uses the batch's own mean and
 * variance, and moves `<name>.running_mean` and `<name>.running_var` towards them by `momentum`.
 * Evaluation uses those two. With `affine`, there are also `<name>.weight`, of ones, and
 * `<name>.bias`, of zeros. See docs/reference/ops.md#batch-norm. */
static inline hr_status hr_graph_batch_norm(hr_graph* graph, hr_value x,
                                            const hr_graph_batch_norm_options* options,
                                            hr_value* out) {
  const hr_graph_batch_norm_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_optional_float("eps", options->optional_eps),
                               hr_detail_optional_float("momentum", options->optional_momentum),
                               hr_detail_optional_int("affine", options->optional_affine),
                               hr_detail_optional_int("frozen", options->optional_frozen)};
  return hr_detail_apply(graph, "batch_norm", options->name, options->reuse, inputs, 1, attributes,
                         4, out, 1);
}

typedef struct hr_graph_group_norm_options {
  /* Prefixes the parameters. */
  const char* name;
  /* Shares the parameters of the earlier layer of this name, instead of refusing. */
  int32_t reuse;
  /* By default, 1e-05. */
  hr_optional_float optional_eps;
  /* By default, 1. */
  hr_optional_int optional_affine;
} hr_graph_group_norm_options;

/* `(x - mean) / sqrt(variance + eps) * weight + bias`, over each group of channels of each
 * sample.
 * `x` is (batch, channels), with any more axes. With `affine` it creates `<name>.weight`, of
 * ones, and `<name>.bias`, of zeros, with a number for each channel. */
static inline hr_status hr_graph_group_norm(hr_graph* graph, hr_value x, int64_t num_groups,
                                            const hr_graph_group_norm_options* options,
                                            hr_value* out) {
  const hr_graph_group_norm_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_int("num_groups", num_groups),
                               hr_detail_optional_float("eps", options->optional_eps),
                               hr_detail_optional_int("affine", options->optional_affine)};
  return hr_detail_apply(graph, "group_norm", options->name, options->reuse, inputs, 1, attributes,
                         3, out, 1);
}

typedef struct hr_graph_instance_norm_options {
  /* Prefixes the parameters. */
  const char* name;
  /* Shares the parameters of the earlier layer of this name, instead of refusing. */
  int32_t reuse;
  /* By default, 1e-05. */
  hr_optional_float optional_eps;
  /* By default, 0. */
  hr_optional_int optional_affine;
} hr_graph_instance_norm_options;

/* `group_norm` with a group for each channel.
 * `x` has at least one axis after the channels. There are no running statistics, so training and
 * evaluation compute the same. */
static inline hr_status hr_graph_instance_norm(hr_graph* graph, hr_value x,
                                               const hr_graph_instance_norm_options* options,
                                               hr_value* out) {
  const hr_graph_instance_norm_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_optional_float("eps", options->optional_eps),
                               hr_detail_optional_int("affine", options->optional_affine)};
  return hr_detail_apply(graph, "instance_norm", options->name, options->reuse, inputs, 1,
                         attributes, 2, out, 1);
}

typedef struct hr_graph_layer_norm_options {
  /* Prefixes the parameters. */
  const char* name;
  /* Shares the parameters of the earlier layer of this name, instead of refusing. */
  int32_t reuse;
  /* By default, 1e-05. */
  hr_optional_float optional_eps;
  /* By default, 1. */
  hr_optional_int optional_elementwise_affine;
  /* By default, 1. */
  hr_optional_int optional_bias;
} hr_graph_layer_norm_options;

/* `(x - mean) / sqrt(variance + eps) * weight + bias`, over the last axis.
 * With `elementwise_affine` it creates `<name>.weight`, of ones, and if `bias` is set too
 * `<name>.bias`, of zeros. */
static inline hr_status hr_graph_layer_norm(hr_graph* graph, hr_value x,
                                            const hr_graph_layer_norm_options* options,
                                            hr_value* out) {
  const hr_graph_layer_norm_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {
      hr_detail_optional_float("eps", options->optional_eps),
      hr_detail_optional_int("elementwise_affine", options->optional_elementwise_affine),
      hr_detail_optional_int("bias", options->optional_bias)};
  return hr_detail_apply(graph, "layer_norm", options->name, options->reuse, inputs, 1, attributes,
                         3, out, 1);
}

typedef struct hr_graph_local_response_norm_options {
  const char* name;
  /* By default, 0.0001. */
  hr_optional_float optional_alpha;
  /* By default, 0.75. */
  hr_optional_float optional_beta;
  /* By default, 1.0. */
  hr_optional_float optional_k;
  hr_optional_int optional_before;
} hr_graph_local_response_norm_options;

/* `x / pow(k + alpha * mean(x * x), beta)`, with the mean over `size` neighbouring channels.
 * `before` of those channels precede `x`'s own. By default that is half of `size`, rounded down,
 * as in PyTorch; ONNX takes half of `size - 1`. */
static inline hr_status hr_graph_local_response_norm(
    hr_graph* graph, hr_value x, int64_t size, const hr_graph_local_response_norm_options* options,
    hr_value* out) {
  const hr_graph_local_response_norm_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_int("size", size),
                               hr_detail_optional_float("alpha", options->optional_alpha),
                               hr_detail_optional_float("beta", options->optional_beta),
                               hr_detail_optional_float("k", options->optional_k),
                               hr_detail_optional_int("before", options->optional_before)};
  return hr_detail_apply(graph, "local_response_norm", options->name, 0, inputs, 1, attributes, 5,
                         out, 1);
}

typedef struct hr_graph_rms_norm_options {
  /* Prefixes the parameters. */
  const char* name;
  /* Shares the parameters of the earlier layer of this name, instead of refusing. */
  int32_t reuse;
  /* By default, 1.1920928955078125e-07. */
  hr_optional_float optional_eps;
  /* By default, 1. */
  hr_optional_int optional_elementwise_affine;
} hr_graph_rms_norm_options;

/* `x / sqrt(mean(x * x) + eps) * weight`, over the last axis.
 * With `elementwise_affine` it creates `<name>.weight`, of ones. */
static inline hr_status hr_graph_rms_norm(hr_graph* graph, hr_value x,
                                          const hr_graph_rms_norm_options* options, hr_value* out) {
  const hr_graph_rms_norm_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {
      hr_detail_optional_float("eps", options->optional_eps),
      hr_detail_optional_int("elementwise_affine", options->optional_elementwise_affine)};
  return hr_detail_apply(graph, "rms_norm", options->name, options->reuse, inputs, 1, attributes, 2,
                         out, 1);
}

/* ---- Pooling ------------------------------------------------------------------------------ */

typedef struct hr_graph_adaptive_avg_pool2d_options {
  const char* name;
} hr_graph_adaptive_avg_pool2d_options;

/* Means over a grid of `output_size` windows that covers the image.
 * output_size: One number, or one for each axis. */
static inline hr_status hr_graph_adaptive_avg_pool2d(
    hr_graph* graph, hr_value x, hr_ints output_size,
    const hr_graph_adaptive_avg_pool2d_options* options, hr_value* out) {
  const hr_graph_adaptive_avg_pool2d_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_ints("output_size", output_size)};
  return hr_detail_apply(graph, "adaptive_avg_pool2d", options->name, 0, inputs, 1, attributes, 1,
                         out, 1);
}

typedef struct hr_graph_avg_pool1d_options {
  const char* name;
  /* By default, `kernel_size`. */
  hr_ints stride;
  /* What is added on each side: one number, one for each axis, or a (before, after) pair for
   * each axis. "valid" adds nothing, and "same" enough for `ceil(side / stride)` outputs. Of an
   * odd amount the extra goes last, or first with "same_lower". In 1D, with "causal" no output
   * sees a later input. By default, 0. */
  hr_ints padding;
  const char* padding_name; /* Such as "same". It is used instead of the numbers. */
  /* The step from one element of a window to the next. By default, 1. */
  hr_ints dilation;
  /* Keeps a last window that hangs over the edge. By default, 0. */
  hr_optional_int optional_ceil_mode;
  /* Whether padding counts as zeros, or not at all. What `ceil_mode` reaches beyond it never
   * counts. By default, 1. */
  hr_optional_int optional_count_include_pad;
} hr_graph_avg_pool1d_options;

/* `avg_pool2d` for `x` of shape (batch, channels, length). */
static inline hr_status hr_graph_avg_pool1d(hr_graph* graph, hr_value x, hr_ints kernel_size,
                                            const hr_graph_avg_pool1d_options* options,
                                            hr_value* out) {
  const hr_graph_avg_pool1d_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {
      hr_detail_ints("kernel_size", kernel_size),
      hr_detail_ints("stride", options->stride),
      hr_detail_ints_or_string("padding", options->padding, options->padding_name),
      hr_detail_ints("dilation", options->dilation),
      hr_detail_optional_int("ceil_mode", options->optional_ceil_mode),
      hr_detail_optional_int("count_include_pad", options->optional_count_include_pad)};
  return hr_detail_apply(graph, "avg_pool1d", options->name, 0, inputs, 1, attributes, 6, out, 1);
}

typedef struct hr_graph_avg_pool2d_options {
  const char* name;
  /* By default, `kernel_size`. One number, or one for each axis. */
  hr_ints stride;
  /* What is added on each side: one number, one for each axis, or a (before, after) pair for
   * each axis. "valid" adds nothing, and "same" enough for `ceil(side / stride)` outputs. Of an
   * odd amount the extra goes last, or first with "same_lower". In 1D, with "causal" no output
   * sees a later input. By default, 0. */
  hr_ints padding;
  const char* padding_name; /* Such as "same". It is used instead of the numbers. */
  /* The step from one element of a window to the next. One number, or one for each axis. By
   * default, 1. */
  hr_ints dilation;
  /* Keeps a last window that hangs over the edge. By default, 0. */
  hr_optional_int optional_ceil_mode;
  /* Whether padding counts as zeros, or not at all. What `ceil_mode` reaches beyond it never
   * counts. By default, 1. */
  hr_optional_int optional_count_include_pad;
} hr_graph_avg_pool2d_options;

/* The mean of each window of `x`, which is (batch, channels, height, width).
 * kernel_size: One number, or one for each axis. */
static inline hr_status hr_graph_avg_pool2d(hr_graph* graph, hr_value x, hr_ints kernel_size,
                                            const hr_graph_avg_pool2d_options* options,
                                            hr_value* out) {
  const hr_graph_avg_pool2d_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {
      hr_detail_ints("kernel_size", kernel_size),
      hr_detail_ints("stride", options->stride),
      hr_detail_ints_or_string("padding", options->padding, options->padding_name),
      hr_detail_ints("dilation", options->dilation),
      hr_detail_optional_int("ceil_mode", options->optional_ceil_mode),
      hr_detail_optional_int("count_include_pad", options->optional_count_include_pad)};
  return hr_detail_apply(graph, "avg_pool2d", options->name, 0, inputs, 1, attributes, 6, out, 1);
}

typedef struct hr_graph_avg_pool3d_options {
  const char* name;
  /* By default, `kernel_size`. One number, or one for each axis. */
  hr_ints stride;
  /* What is added on each side: one number, one for each axis, or a (before, after) pair for
   * each axis. "valid" adds nothing, and "same" enough for `ceil(side / stride)` outputs. Of an
   * odd amount the extra goes last, or first with "same_lower". In 1D, with "causal" no output
   * sees a later input. By default, 0. */
  hr_ints padding;
  const char* padding_name; /* Such as "same". It is used instead of the numbers. */
  /* The step from one element of a window to the next. One number, or one for each axis. By
   * default, 1. */
  hr_ints dilation;
  /* Keeps a last window that hangs over the edge. By default, 0. */
  hr_optional_int optional_ceil_mode;
  /* Whether padding counts as zeros, or not at all. What `ceil_mode` reaches beyond it never
   * counts. By default, 1. */
  hr_optional_int optional_count_include_pad;
} hr_graph_avg_pool3d_options;

/* `avg_pool2d` for `x` of shape (batch, channels, depth, height, width).
 * kernel_size: One number, or one for each axis. */
static inline hr_status hr_graph_avg_pool3d(hr_graph* graph, hr_value x, hr_ints kernel_size,
                                            const hr_graph_avg_pool3d_options* options,
                                            hr_value* out) {
  const hr_graph_avg_pool3d_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {
      hr_detail_ints("kernel_size", kernel_size),
      hr_detail_ints("stride", options->stride),
      hr_detail_ints_or_string("padding", options->padding, options->padding_name),
      hr_detail_ints("dilation", options->dilation),
      hr_detail_optional_int("ceil_mode", options->optional_ceil_mode),
      hr_detail_optional_int("count_include_pad", options->optional_count_include_pad)};
  return hr_detail_apply(graph, "avg_pool3d", options->name, 0, inputs, 1, attributes, 6, out, 1);
}

typedef struct hr_graph_global_avg_pool_options {
  const char* name;
} hr_graph_global_avg_pool_options;

/* `mean` over every axis after the channels, giving (batch, channels). */
static inline hr_status hr_graph_global_avg_pool(hr_graph* graph, hr_value x,
                                                 const hr_graph_global_avg_pool_options* options,
                                                 hr_value* out) {
  const hr_graph_global_avg_pool_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "global_avg_pool", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_global_max_pool_options {
  const char* name;
} hr_graph_global_max_pool_options;

/* `max` over every axis after the channels, giving (batch, channels). */
static inline hr_status hr_graph_global_max_pool(hr_graph* graph, hr_value x,
                                                 const hr_graph_global_max_pool_options* options,
                                                 hr_value* out) {
  const hr_graph_global_max_pool_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "global_max_pool", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_max_pool1d_options {
  const char* name;
  /* By default, `kernel_size`. */
  hr_ints stride;
  /* What is added on each side: one number, one for each axis, or a (before, after) pair for
   * each axis. "valid" adds nothing, and "same" enough for `ceil(side / stride)` outputs. Of an
   * odd amount the extra goes last, or first with "same_lower". In 1D, with "causal" no output
   * sees a later input. By default, 0. */
  hr_ints padding;
  const char* padding_name; /* Such as "same". It is used instead of the numbers. */
  /* The step from one element of a window to the next. By default, 1. */
  hr_ints dilation;
  /* Keeps a last window that hangs over the edge. By default, 0. */
  hr_optional_int optional_ceil_mode;
} hr_graph_max_pool1d_options;

/* `max_pool2d` for `x` of shape (batch, channels, length). */
static inline hr_status hr_graph_max_pool1d(hr_graph* graph, hr_value x, hr_ints kernel_size,
                                            const hr_graph_max_pool1d_options* options,
                                            hr_value* out) {
  const hr_graph_max_pool1d_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {
      hr_detail_ints("kernel_size", kernel_size), hr_detail_ints("stride", options->stride),
      hr_detail_ints_or_string("padding", options->padding, options->padding_name),
      hr_detail_ints("dilation", options->dilation),
      hr_detail_optional_int("ceil_mode", options->optional_ceil_mode)};
  return hr_detail_apply(graph, "max_pool1d", options->name, 0, inputs, 1, attributes, 5, out, 1);
}

typedef struct hr_graph_max_pool2d_options {
  const char* name;
  /* By default, `kernel_size`. One number, or one for each axis. */
  hr_ints stride;
  /* What is added on each side: one number, one for each axis, or a (before, after) pair for
   * each axis. "valid" adds nothing, and "same" enough for `ceil(side / stride)` outputs. Of an
   * odd amount the extra goes last, or first with "same_lower". In 1D, with "causal" no output
   * sees a later input. By default, 0. */
  hr_ints padding;
  const char* padding_name; /* Such as "same". It is used instead of the numbers. */
  /* The step from one element of a window to the next. One number, or one for each axis. By
   * default, 1. */
  hr_ints dilation;
  /* Keeps a last window that hangs over the edge. By default, 0. */
  hr_optional_int optional_ceil_mode;
} hr_graph_max_pool2d_options;

/* The largest element of each window of `x`, which is (batch, channels, height, width).
 * NaN counts as the largest, and padding never does. The first of equals gets the gradient.
 * kernel_size: One number, or one for each axis. */
static inline hr_status hr_graph_max_pool2d(hr_graph* graph, hr_value x, hr_ints kernel_size,
                                            const hr_graph_max_pool2d_options* options,
                                            hr_value* out) {
  const hr_graph_max_pool2d_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {
      hr_detail_ints("kernel_size", kernel_size), hr_detail_ints("stride", options->stride),
      hr_detail_ints_or_string("padding", options->padding, options->padding_name),
      hr_detail_ints("dilation", options->dilation),
      hr_detail_optional_int("ceil_mode", options->optional_ceil_mode)};
  return hr_detail_apply(graph, "max_pool2d", options->name, 0, inputs, 1, attributes, 5, out, 1);
}

typedef struct hr_graph_max_pool3d_options {
  const char* name;
  /* By default, `kernel_size`. One number, or one for each axis. */
  hr_ints stride;
  /* What is added on each side: one number, one for each axis, or a (before, after) pair for
   * each axis. "valid" adds nothing, and "same" enough for `ceil(side / stride)` outputs. Of an
   * odd amount the extra goes last, or first with "same_lower". In 1D, with "causal" no output
   * sees a later input. By default, 0. */
  hr_ints padding;
  const char* padding_name; /* Such as "same". It is used instead of the numbers. */
  /* The step from one element of a window to the next. One number, or one for each axis. By
   * default, 1. */
  hr_ints dilation;
  /* Keeps a last window that hangs over the edge. By default, 0. */
  hr_optional_int optional_ceil_mode;
} hr_graph_max_pool3d_options;

/* `max_pool2d` for `x` of shape (batch, channels, depth, height, width).
 * kernel_size: One number, or one for each axis. */
static inline hr_status hr_graph_max_pool3d(hr_graph* graph, hr_value x, hr_ints kernel_size,
                                            const hr_graph_max_pool3d_options* options,
                                            hr_value* out) {
  const hr_graph_max_pool3d_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {
      hr_detail_ints("kernel_size", kernel_size), hr_detail_ints("stride", options->stride),
      hr_detail_ints_or_string("padding", options->padding, options->padding_name),
      hr_detail_ints("dilation", options->dilation),
      hr_detail_optional_int("ceil_mode", options->optional_ceil_mode)};
  return hr_detail_apply(graph, "max_pool3d", options->name, 0, inputs, 1, attributes, 5, out, 1);
}

typedef struct hr_graph_max_pool_indices_options {
  const char* name;
  /* By default, `kernel_size`. One number, or one for each axis. */
  hr_ints stride;
  /* What is added on each side: one number, one for each axis, or a (before, after) pair for
   * each axis. "valid" adds nothing, and "same" enough for `ceil(side / stride)` outputs. Of an
   * odd amount the extra goes last, or first with "same_lower". In 1D, with "causal" no output
   * sees a later input. By default, 0. */
  hr_ints padding;
  const char* padding_name; /* Such as "same". It is used instead of the numbers. */
  /* The step from one element of a window to the next. One number, or one for each axis. By
   * default, 1. */
  hr_ints dilation;
  /* Keeps a last window that hangs over the edge. By default, 0. */
  hr_optional_int optional_ceil_mode;
} hr_graph_max_pool_indices_options;

/* Where `max_pool1d`, `max_pool2d` or `max_pool3d`, by the rank of `x`, finds each of its
 * results.
 * An index is int64, and counts the elements of one channel of one image, as with PyTorch's
 * `return_indices`. It is -1 for a window that misses every input.
 * kernel_size: One number, or one for each axis. */
static inline hr_status hr_graph_max_pool_indices(hr_graph* graph, hr_value x, hr_ints kernel_size,
                                                  const hr_graph_max_pool_indices_options* options,
                                                  hr_value* out) {
  const hr_graph_max_pool_indices_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {
      hr_detail_ints("kernel_size", kernel_size), hr_detail_ints("stride", options->stride),
      hr_detail_ints_or_string("padding", options->padding, options->padding_name),
      hr_detail_ints("dilation", options->dilation),
      hr_detail_optional_int("ceil_mode", options->optional_ceil_mode)};
  return hr_detail_apply(graph, "max_pool_indices", options->name, 0, inputs, 1, attributes, 5, out,
                         1);
}

/* ---- Products ----------------------------------------------------------------------------- */

typedef struct hr_graph_dense_options {
  /* Prefixes the parameters. */
  const char* name;
  /* Shares the parameters of the earlier layer of this name, instead of refusing. */
  int32_t reuse;
  /* The op to apply to the result. One of "relu", "leaky_relu", "elu", "gelu", "silu",
   * "sigmoid", "tanh", "softplus", "softsign", "relu6", "hardsigmoid", "hardswish", "erf",
   * "exp", "log", "sqrt", "abs" or "neg". */
  const char* activation;
  /* By default, 1. */
  hr_optional_int optional_bias;
} hr_graph_dense_options;

/* A fully connected layer: `activation(x @ weight.T + bias)`, over the last axis.
 * That axis must have a fixed extent, and becomes one of `units`. It creates `<name>.weight`, of
 * shape (units, in), and with `bias` also `<name>.bias`. */
static inline hr_status hr_graph_dense(hr_graph* graph, hr_value x, int64_t units,
                                       const hr_graph_dense_options* options, hr_value* out) {
  const hr_graph_dense_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_int("units", units),
                               hr_detail_string("activation", options->activation),
                               hr_detail_optional_int("bias", options->optional_bias)};
  return hr_detail_apply(graph, "dense", options->name, options->reuse, inputs, 1, attributes, 3,
                         out, 1);
}

typedef struct hr_graph_einsum_options {
  const char* name;
} hr_graph_einsum_options;

/* A sum of products in Einstein's notation, such as `"bij,bjk->bik"`.
 * Each operand has a letter for each axis, and `...` stands for any other axes. Letters that are
 * not in the result are summed over, and a letter that one operand repeats takes its diagonal.
 * Without an arrow, the result has the axes of `...` and then the letters that occur once, in
 * alphabetical order. Axes of 1 broadcast.
 * The operands are multiplied from left to right, so put first those whose product is small. */
static inline hr_status hr_graph_einsum(hr_graph* graph, const char* equation,
                                        const hr_value* operands, int64_t count,
                                        const hr_graph_einsum_options* options, hr_value* out) {
  const hr_graph_einsum_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  hr_attribute attributes[] = {hr_detail_string("equation", equation)};
  return hr_detail_apply(graph, "einsum", options->name, 0, operands, count, attributes, 1, out, 1);
}

typedef struct hr_graph_fake_quantize_options {
  const char* name;
  /* By default, 0. */
  hr_optional_int optional_quant_min;
  /* By default, 255. */
  hr_optional_int optional_quant_max;
} hr_graph_fake_quantize_options;

/* `x`, rounded to the nearest `(q - zero_point) * scale` for an integer `q` from `quant_min` to
 * `quant_max`.
 * The result is float32, and ties go to even. As with `round`, the gradient for `x` is zero. The
 * CPU multiplies it by int8 weights as integers. See
 * docs/guides/quantization.md#quantized-onnx-files.
 * scale: One number.
 * zero_point: One number, which is rounded to such an integer. */
static inline hr_status hr_graph_fake_quantize(hr_graph* graph, hr_value x, hr_value scale,
                                               hr_value zero_point,
                                               const hr_graph_fake_quantize_options* options,
                                               hr_value* out) {
  const hr_graph_fake_quantize_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, scale, zero_point};
  hr_attribute attributes[] = {hr_detail_optional_int("quant_min", options->optional_quant_min),
                               hr_detail_optional_int("quant_max", options->optional_quant_max)};
  return hr_detail_apply(graph, "fake_quantize", options->name, 0, inputs, 3, attributes, 2, out,
                         1);
}

typedef struct hr_graph_linear_options {
  const char* name;
  hr_value bias;
} hr_graph_linear_options;

/* `x @ weight.T + bias`, with a weight of shape (out, in) and a bias of your own, such as tied
 * ones. */
static inline hr_status hr_graph_linear(hr_graph* graph, hr_value x, hr_value weight,
                                        const hr_graph_linear_options* options, hr_value* out) {
  const hr_graph_linear_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, weight, options->bias};
  return hr_detail_apply(graph, "linear", options->name, 0, inputs, 3, NULL, 0, out, 1);
}

typedef struct hr_graph_matmul_options {
  const char* name;
} hr_graph_matmul_options;

/* The matrix product by numpy's rules, with vectors and broadcast batch axes. */
static inline hr_status hr_graph_matmul(hr_graph* graph, hr_value a, hr_value b,
                                        const hr_graph_matmul_options* options, hr_value* out) {
  const hr_graph_matmul_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {a, b};
  return hr_detail_apply(graph, "matmul", options->name, 0, inputs, 2, NULL, 0, out, 1);
}

/* ---- Reductions --------------------------------------------------------------------------- */

typedef struct hr_graph_all_options {
  const char* name;
  /* One axis or several. By default, all. */
  hr_ints axis;
  /* Keeps the reduced axes, with an extent of 1. By default, 0. */
  hr_optional_int optional_keepdims;
} hr_graph_all_options;

/* Whether no element is 0, as bool. `x` may have any dtype. */
static inline hr_status hr_graph_all(hr_graph* graph, hr_value x,
                                     const hr_graph_all_options* options, hr_value* out) {
  const hr_graph_all_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_ints("axis", options->axis),
                               hr_detail_optional_int("keepdims", options->optional_keepdims)};
  return hr_detail_apply(graph, "all", options->name, 0, inputs, 1, attributes, 2, out, 1);
}

typedef struct hr_graph_any_options {
  const char* name;
  /* One axis or several. By default, all. */
  hr_ints axis;
  /* Keeps the reduced axes, with an extent of 1. By default, 0. */
  hr_optional_int optional_keepdims;
} hr_graph_any_options;

/* Whether any element is not 0, as bool. `x` may have any dtype. */
static inline hr_status hr_graph_any(hr_graph* graph, hr_value x,
                                     const hr_graph_any_options* options, hr_value* out) {
  const hr_graph_any_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_ints("axis", options->axis),
                               hr_detail_optional_int("keepdims", options->optional_keepdims)};
  return hr_detail_apply(graph, "any", options->name, 0, inputs, 1, attributes, 2, out, 1);
}

typedef struct hr_graph_argmax_options {
  const char* name;
  /* By default, -1. */
  hr_optional_int optional_axis;
  /* By default, 0. */
  hr_optional_int optional_keepdims;
} hr_graph_argmax_options;

/* The int64 position of the first largest element along `axis`. NaN is the largest.
 * Also for integers and bools. */
static inline hr_status hr_graph_argmax(hr_graph* graph, hr_value x,
                                        const hr_graph_argmax_options* options, hr_value* out) {
  const hr_graph_argmax_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_optional_int("axis", options->optional_axis),
                               hr_detail_optional_int("keepdims", options->optional_keepdims)};
  return hr_detail_apply(graph, "argmax", options->name, 0, inputs, 1, attributes, 2, out, 1);
}

typedef struct hr_graph_argmin_options {
  const char* name;
  /* By default, -1. */
  hr_optional_int optional_axis;
  /* By default, 0. */
  hr_optional_int optional_keepdims;
} hr_graph_argmin_options;

/* The int64 position of the first smallest element along `axis`. NaN is the smallest.
 * Also for integers and bools. */
static inline hr_status hr_graph_argmin(hr_graph* graph, hr_value x,
                                        const hr_graph_argmin_options* options, hr_value* out) {
  const hr_graph_argmin_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_optional_int("axis", options->optional_axis),
                               hr_detail_optional_int("keepdims", options->optional_keepdims)};
  return hr_detail_apply(graph, "argmin", options->name, 0, inputs, 1, attributes, 2, out, 1);
}

typedef struct hr_graph_cumsum_options {
  const char* name;
  /* Leaves each element out of its own sum. By default, 0. */
  hr_optional_int optional_exclusive;
  /* Sums from the end. By default, 0. */
  hr_optional_int optional_reverse;
} hr_graph_cumsum_options;

/* The running sums of `x` along `axis`. Also for float64, and for int64 and int32, which wrap.
 * Floats are summed in float64, and each result is rounded once. */
static inline hr_status hr_graph_cumsum(hr_graph* graph, hr_value x, int64_t axis,
                                        const hr_graph_cumsum_options* options, hr_value* out) {
  const hr_graph_cumsum_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_int("axis", axis),
                               hr_detail_optional_int("exclusive", options->optional_exclusive),
                               hr_detail_optional_int("reverse", options->optional_reverse)};
  return hr_detail_apply(graph, "cumsum", options->name, 0, inputs, 1, attributes, 3, out, 1);
}

typedef struct hr_graph_max_options {
  const char* name;
  /* One axis or several. By default, all. */
  hr_ints axis;
  /* Keeps the reduced axes, with an extent of 1. By default, 0. */
  hr_optional_int optional_keepdims;
} hr_graph_max_options;

/* The largest element. Ties share the gradient.
 * Also for integers and bools. */
static inline hr_status hr_graph_max(hr_graph* graph, hr_value x,
                                     const hr_graph_max_options* options, hr_value* out) {
  const hr_graph_max_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_ints("axis", options->axis),
                               hr_detail_optional_int("keepdims", options->optional_keepdims)};
  return hr_detail_apply(graph, "max", options->name, 0, inputs, 1, attributes, 2, out, 1);
}

typedef struct hr_graph_mean_options {
  const char* name;
  /* One axis or several. By default, all. */
  hr_ints axis;
  /* Keeps the reduced axes, with an extent of 1. By default, 0. */
  hr_optional_int optional_keepdims;
} hr_graph_mean_options;

/* The mean of the elements. */
static inline hr_status hr_graph_mean(hr_graph* graph, hr_value x,
                                      const hr_graph_mean_options* options, hr_value* out) {
  const hr_graph_mean_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_ints("axis", options->axis),
                               hr_detail_optional_int("keepdims", options->optional_keepdims)};
  return hr_detail_apply(graph, "mean", options->name, 0, inputs, 1, attributes, 2, out, 1);
}

typedef struct hr_graph_min_options {
  const char* name;
  /* One axis or several. By default, all. */
  hr_ints axis;
  /* Keeps the reduced axes, with an extent of 1. By default, 0. */
  hr_optional_int optional_keepdims;
} hr_graph_min_options;

/* The smallest element. Ties share the gradient.
 * Also for integers and bools. */
static inline hr_status hr_graph_min(hr_graph* graph, hr_value x,
                                     const hr_graph_min_options* options, hr_value* out) {
  const hr_graph_min_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_ints("axis", options->axis),
                               hr_detail_optional_int("keepdims", options->optional_keepdims)};
  return hr_detail_apply(graph, "min", options->name, 0, inputs, 1, attributes, 2, out, 1);
}

typedef struct hr_graph_prod_options {
  const char* name;
  /* One axis or several. By default, all. */
  hr_ints axis;
  /* Keeps the reduced axes, with an extent of 1. By default, 0. */
  hr_optional_int optional_keepdims;
} hr_graph_prod_options;

/* The product of the elements.
 * Integers and bools give int64, which wraps. */
static inline hr_status hr_graph_prod(hr_graph* graph, hr_value x,
                                      const hr_graph_prod_options* options, hr_value* out) {
  const hr_graph_prod_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_ints("axis", options->axis),
                               hr_detail_optional_int("keepdims", options->optional_keepdims)};
  return hr_detail_apply(graph, "prod", options->name, 0, inputs, 1, attributes, 2, out, 1);
}

typedef struct hr_graph_sum_options {
  const char* name;
  /* One axis or several. By default, all. */
  hr_ints axis;
  /* Keeps the reduced axes, with an extent of 1. By default, 0. */
  hr_optional_int optional_keepdims;
} hr_graph_sum_options;

/* The sum of the elements.
 * Integers and bools give int64, which wraps. */
static inline hr_status hr_graph_sum(hr_graph* graph, hr_value x,
                                     const hr_graph_sum_options* options, hr_value* out) {
  const hr_graph_sum_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_ints("axis", options->axis),
                               hr_detail_optional_int("keepdims", options->optional_keepdims)};
  return hr_detail_apply(graph, "sum", options->name, 0, inputs, 1, attributes, 2, out, 1);
}

/* ---- Selection ---------------------------------------------------------------------------- */

typedef struct hr_graph_argsort_options {
  const char* name;
  /* By default, -1. */
  hr_optional_int optional_axis;
  /* By default, 0. */
  hr_optional_int optional_descending;
} hr_graph_argsort_options;

/* The int64 positions that put `x`, of any dtype, in order along `axis`.
 * Equal elements keep their order, and NaN counts as the largest. */
static inline hr_status hr_graph_argsort(hr_graph* graph, hr_value x,
                                         const hr_graph_argsort_options* options, hr_value* out) {
  const hr_graph_argsort_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_optional_int("axis", options->optional_axis),
                               hr_detail_optional_int("descending", options->optional_descending)};
  return hr_detail_apply(graph, "argsort", options->name, 0, inputs, 1, attributes, 2, out, 1);
}

typedef struct hr_graph_clip_options {
  const char* name;
  hr_value min;
  hr_value max;
} hr_graph_clip_options;

/* `x`, raised to `min` and then lowered to `max`. Either bound may be left out. */
static inline hr_status hr_graph_clip(hr_graph* graph, hr_value x,
                                      const hr_graph_clip_options* options, hr_value* out) {
  const hr_graph_clip_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, options->min, options->max};
  return hr_detail_apply(graph, "clip", options->name, 0, inputs, 3, NULL, 0, out, 1);
}

typedef struct hr_graph_embedding_options {
  /* Prefixes the parameters. */
  const char* name;
  /* Shares the parameters of the earlier layer of this name, instead of refusing. */
  int32_t reuse;
  /* Whether a trainer updates only the rows that a batch used, so that a step costs the batch
   * and not the vocabulary. Momentum and weight decay then skip the other rows, and Adam is
   * PyTorch's `SparseAdam`. By default, 0. */
  hr_optional_int optional_sparse;
} hr_graph_embedding_options;

/* A learned vector for each integer token of `indices`, on a new last axis.
 * It creates `<name>.weight`, of shape (num_embeddings, embedding_dim) and standard normal. To
 * tie an output layer to it, look that parameter up and give it to `linear`. A token outside the
 * vocabulary is an error when the model runs. */
static inline hr_status hr_graph_embedding(hr_graph* graph, hr_value indices,
                                           int64_t num_embeddings, int64_t embedding_dim,
                                           const hr_graph_embedding_options* options,
                                           hr_value* out) {
  const hr_graph_embedding_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {indices};
  hr_attribute attributes[] = {hr_detail_int("num_embeddings", num_embeddings),
                               hr_detail_int("embedding_dim", embedding_dim),
                               hr_detail_optional_int("sparse", options->optional_sparse)};
  return hr_detail_apply(graph, "embedding", options->name, options->reuse, inputs, 1, attributes,
                         3, out, 1);
}

typedef struct hr_graph_gather_options {
  const char* name;
} hr_graph_gather_options;

/* An element of `x`, of any dtype, for each of `indices`, as in `torch.gather`.
 * For `axis` 1, `y[i, j]` is `x[i, indices[i, j]]`. The indices have as many axes as `x`, and
 * are no longer on the others. Negative ones count from the end. */
static inline hr_status hr_graph_gather(hr_graph* graph, hr_value x, int64_t axis, hr_value indices,
                                        const hr_graph_gather_options* options, hr_value* out) {
  const hr_graph_gather_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, indices};
  hr_attribute attributes[] = {hr_detail_int("axis", axis)};
  return hr_detail_apply(graph, "gather", options->name, 0, inputs, 2, attributes, 1, out, 1);
}

typedef struct hr_graph_gather_nd_options {
  const char* name;
  /* How many leading axes `x` and `indices` share. The tuples index the axes after those. By
   * default, 0. */
  hr_optional_int optional_batch_dims;
} hr_graph_gather_nd_options;

/* The slices of `x`, of any dtype, that the tuples along the last axis of `indices` name.
 * For pairs, `y[i]` is `x[indices[i, 0], indices[i, 1]]`. Negative indices count from the end. */
static inline hr_status hr_graph_gather_nd(hr_graph* graph, hr_value x, hr_value indices,
                                           const hr_graph_gather_nd_options* options,
                                           hr_value* out) {
  const hr_graph_gather_nd_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, indices};
  hr_attribute attributes[] = {hr_detail_optional_int("batch_dims", options->optional_batch_dims)};
  return hr_detail_apply(graph, "gather_nd", options->name, 0, inputs, 2, attributes, 1, out, 1);
}

typedef struct hr_graph_non_max_suppression_options {
  const char* name;
  /* Only boxes with a higher score take part. */
  hr_value score_threshold;
  /* The most boxes to keep for each class of each image. */
  hr_value max_per_class;
  /* A box is its center, and then its width and height. By default, 0. */
  hr_optional_int optional_center_point_box;
} hr_graph_non_max_suppression_options;

/* The boxes that no better box of their class overlaps too much, as int64 rows `(image, class,
 * box)`.
 * For each class of each image, it goes from the highest score down, and keeps a box unless its
 * intersection over union with one already kept is above `iou_threshold`. Of equal scores the
 * earlier box comes first. The rows are in that order.
 * boxes: (batch, boxes, 4): the two coordinates of a corner, and then those of the opposite one.
 * scores: (batch, classes, boxes). */
static inline hr_status hr_graph_non_max_suppression(
    hr_graph* graph, hr_value boxes, hr_value scores, hr_value iou_threshold,
    const hr_graph_non_max_suppression_options* options, hr_value* out) {
  const hr_graph_non_max_suppression_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {boxes, scores, iou_threshold, options->score_threshold,
                             options->max_per_class};
  hr_attribute attributes[] = {
      hr_detail_optional_int("center_point_box", options->optional_center_point_box)};
  return hr_detail_apply(graph, "non_max_suppression", options->name, 0, inputs, 5, attributes, 1,
                         out, 1);
}

typedef struct hr_graph_nonzero_options {
  const char* name;
} hr_graph_nonzero_options;

/* The int64 coordinates of the elements of `x`, of any dtype, that are not 0, in order.
 * The result has a row for each, and a column for each axis of `x`. NaN is not 0. */
static inline hr_status hr_graph_nonzero(hr_graph* graph, hr_value x,
                                         const hr_graph_nonzero_options* options, hr_value* out) {
  const hr_graph_nonzero_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "nonzero", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_one_hot_options {
  const char* name;
  /* By default, "int64". */
  hr_dtype dtype;
} hr_graph_one_hot_options;

/* For each integer of `indices`, a vector on a new last axis that is 1 at that position and 0
 * elsewhere.
 * One that is negative or too large is an error when the model runs. */
static inline hr_status hr_graph_one_hot(hr_graph* graph, hr_value indices, int64_t num_classes,
                                         const hr_graph_one_hot_options* options, hr_value* out) {
  const hr_graph_one_hot_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {indices};
  hr_attribute attributes[] = {hr_detail_int("num_classes", num_classes),
                               hr_detail_dtype("dtype", options->dtype)};
  return hr_detail_apply(graph, "one_hot", options->name, 0, inputs, 1, attributes, 2, out, 1);
}

typedef struct hr_graph_scatter_options {
  const char* name;
  /* How an update is combined with what is there. Updates of one element apply in their order,
   * so with "none" the last one stays. One of "none", "add", "mul", "max" or "min". By default,
   * "none". */
  const char* reduction;
} hr_graph_scatter_options;

/* `x`, of any dtype, with `updates` at the elements that `gather` would read.
 * `updates` has the shape of `indices`, or is one number. */
static inline hr_status hr_graph_scatter(hr_graph* graph, hr_value x, int64_t axis,
                                         hr_value indices, hr_value updates,
                                         const hr_graph_scatter_options* options, hr_value* out) {
  const hr_graph_scatter_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, indices, updates};
  hr_attribute attributes[] = {hr_detail_int("axis", axis),
                               hr_detail_string("reduction", options->reduction)};
  return hr_detail_apply(graph, "scatter", options->name, 0, inputs, 3, attributes, 2, out, 1);
}

typedef struct hr_graph_scatter_nd_options {
  const char* name;
  /* How an update is combined with what is there. Updates of one element apply in their order,
   * so with "none" the last one stays. One of "none", "add", "mul", "max" or "min". By default,
   * "none". */
  const char* reduction;
} hr_graph_scatter_nd_options;

/* `x`, of any dtype, with `updates` at the slices that `gather_nd` would read.
 * `updates` has the shape of what that would give, or is one number. */
static inline hr_status hr_graph_scatter_nd(hr_graph* graph, hr_value x, hr_value indices,
                                            hr_value updates,
                                            const hr_graph_scatter_nd_options* options,
                                            hr_value* out) {
  const hr_graph_scatter_nd_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, indices, updates};
  hr_attribute attributes[] = {hr_detail_string("reduction", options->reduction)};
  return hr_detail_apply(graph, "scatter_nd", options->name, 0, inputs, 3, attributes, 1, out, 1);
}

typedef struct hr_graph_sort_options {
  const char* name;
  /* By default, -1. */
  hr_optional_int optional_axis;
  /* By default, 0. */
  hr_optional_int optional_descending;
} hr_graph_sort_options;

/* `x`, of any dtype, in order along `axis`, and the positions that `argsort` gives. Gives
 * `values, indices`. */
static inline hr_status hr_graph_sort(hr_graph* graph, hr_value x,
                                      const hr_graph_sort_options* options, hr_value out[2]) {
  const hr_graph_sort_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_optional_int("axis", options->optional_axis),
                               hr_detail_optional_int("descending", options->optional_descending)};
  return hr_detail_apply(graph, "sort", options->name, 0, inputs, 1, attributes, 2, out, 2);
}

typedef struct hr_graph_take_options {
  const char* name;
  /* By default, 0. */
  hr_optional_int optional_axis;
} hr_graph_take_options;

/* The slices of `x`, of any dtype, along `axis` that `indices` name, as in numpy. Negative ones
 * count from the end. */
static inline hr_status hr_graph_take(hr_graph* graph, hr_value x, hr_value indices,
                                      const hr_graph_take_options* options, hr_value* out) {
  const hr_graph_take_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, indices};
  hr_attribute attributes[] = {hr_detail_optional_int("axis", options->optional_axis)};
  return hr_detail_apply(graph, "take", options->name, 0, inputs, 2, attributes, 1, out, 1);
}

typedef struct hr_graph_topk_options {
  const char* name;
  /* By default, -1. */
  hr_optional_int optional_axis;
  /* By default, 1. */
  hr_optional_int optional_largest;
} hr_graph_topk_options;

/* The `k` largest, or smallest, elements of `x` along `axis`, and their int64 positions. Gives
 * `values, indices`.
 * They are the first `k` of `sort`, so of equal elements the earlier comes first. `x` may have
 * any dtype, and `k` may come from a shape. */
static inline hr_status hr_graph_topk(hr_graph* graph, hr_value x, hr_value k,
                                      const hr_graph_topk_options* options, hr_value out[2]) {
  const hr_graph_topk_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, k};
  hr_attribute attributes[] = {hr_detail_optional_int("axis", options->optional_axis),
                               hr_detail_optional_int("largest", options->optional_largest)};
  return hr_detail_apply(graph, "topk", options->name, 0, inputs, 2, attributes, 2, out, 2);
}

typedef struct hr_graph_where_options {
  const char* name;
} hr_graph_where_options;

/* `a` where the bool `condition` holds, and `b` elsewhere. They may have any dtype, and all
 * three broadcast. */
static inline hr_status hr_graph_where(hr_graph* graph, hr_value condition, hr_value a, hr_value b,
                                       const hr_graph_where_options* options, hr_value* out) {
  const hr_graph_where_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {condition, a, b};
  return hr_detail_apply(graph, "where", options->name, 0, inputs, 3, NULL, 0, out, 1);
}

/* ---- Sequences ---------------------------------------------------------------------------- */

typedef struct hr_graph_attention_options {
  const char* name;
  /* Of shape (batch,). Keys and values past a length are ignored, even if NaN. */
  hr_value lengths;
  /* By default, `1 / sqrt(features)`. */
  hr_optional_float optional_scale;
  /* Whether query i sees only the steps up to i. By default, 0. */
  hr_optional_int optional_causal;
  /* The probability with which training drops each weight. By default, 0.0. */
  hr_optional_float optional_dropout;
  /* It broadcasts to (..., queries, steps). A bool one is true where a query sees a step, and a
   * float32 one is added to the scores. */
  hr_value mask;
  /* Makes each score `softcap * tanh(score / softcap)`, before the mask. */
  hr_optional_float optional_softcap;
  /* An integer, or one for each sequence: the step at which the first query stands. With
   * `causal`, query i then sees the steps up to `i + causal_offset`. When decoding, it is the
   * number of steps that were in the cache before. */
  hr_value causal_offset;
} hr_graph_attention_options;

/* Scaled dot-product attention: `softmax(query @ key.T * scale) @ value`.
 * The result is (..., queries, value_features). The leading axes, such as (batch,) or (batch,
 * heads), broadcast. With four axes or more, the key and the value may also have fewer heads
 * than the query: with a quarter as many, each serves four neighbouring ones. A query that sees
 * no step gives zeros.
 * query: Of shape (..., queries, features).
 * key: Of shape (..., steps, features).
 * value: Of shape (..., steps, value_features). */
static inline hr_status hr_graph_attention(hr_graph* graph, hr_value query, hr_value key,
                                           hr_value value,
                                           const hr_graph_attention_options* options,
                                           hr_value* out) {
  const hr_graph_attention_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {
      query, key, value, options->lengths, options->mask, options->causal_offset};
  hr_attribute attributes[] = {hr_detail_optional_float("scale", options->optional_scale),
                               hr_detail_optional_int("causal", options->optional_causal),
                               hr_detail_optional_float("dropout", options->optional_dropout),
                               hr_detail_optional_float("softcap", options->optional_softcap)};
  return hr_detail_apply(graph, "attention", options->name, 0, inputs, 6, attributes, 4, out, 1);
}

typedef struct hr_graph_gru_options {
  /* Prefixes the parameters. */
  const char* name;
  /* Shares the parameters of the earlier layer of this name, instead of refusing. */
  int32_t reuse;
  /* How many layers are stacked. By default, 1. */
  hr_optional_int optional_num_layers;
  /* Adds a direction that starts at each sequence's last step. By default, 0. */
  hr_optional_int optional_bidirectional;
  /* The rate of dropout between layers, in training. By default, 0.0. */
  hr_optional_float optional_dropout;
  /* Of shape (batch,). They may be unsorted, and may be zero. */
  hr_value lengths;
  /* The initial state, shaped like the final one. By default, zeros. */
  hr_value h0;
  /* If false, steps come before the batch in `x` and `y`. By default, 1. */
  hr_optional_int optional_batch_first;
  /* "unfused" composes ordinary ops step by step. One of "auto", "fused" or "unfused". By
   * default, "auto". */
  const char* algorithm;
  /* By default, 1. */
  hr_optional_int optional_bias;
  /* Whether the reset gate scales `h @ weight.T + bias`, as in PyTorch and cuDNN, or `h`, as in
   * ONNX's default. By default, 1. */
  hr_optional_int optional_linear_before_reset;
  /* Other functions for the gates and the candidate, with commas between them. See
   * docs/guides/sequences.md#other-activations-clipping-and-peepholes. */
  const char* activations;
  /* Limits each gate's sum, and the candidate's, to this magnitude. */
  hr_optional_float optional_clip;
} hr_graph_gru_options;

/* Gated recurrent units over whole sequences, with shapes and parameters as in `lstm`. Gives `y,
 * h`.
 * x: Of shape (batch, steps, features).
 * hidden_size: The width of each direction's state. */
static inline hr_status hr_graph_gru(hr_graph* graph, hr_value x, int64_t hidden_size,
                                     const hr_graph_gru_options* options, hr_value out[2]) {
  const hr_graph_gru_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, options->lengths, options->h0};
  hr_attribute attributes[] = {
      hr_detail_int("hidden_size", hidden_size),
      hr_detail_optional_int("num_layers", options->optional_num_layers),
      hr_detail_optional_int("bias", options->optional_bias),
      hr_detail_optional_int("bidirectional", options->optional_bidirectional),
      hr_detail_optional_float("dropout", options->optional_dropout),
      hr_detail_optional_int("batch_first", options->optional_batch_first),
      hr_detail_string("algorithm", options->algorithm),
      hr_detail_optional_int("linear_before_reset", options->optional_linear_before_reset),
      hr_detail_string("activations", options->activations),
      hr_detail_optional_float("clip", options->optional_clip)};
  return hr_detail_apply(graph, "gru", options->name, options->reuse, inputs, 3, attributes, 10,
                         out, 2);
}

typedef struct hr_graph_gru_cell_options {
  /* Prefixes the parameters. */
  const char* name;
  /* Shares the parameters of the earlier layer of this name, instead of refusing. */
  int32_t reuse;
  /* The initial state, shaped like the final one. By default, zeros. */
  hr_value h0;
  /* By default, 1. */
  hr_optional_int optional_bias;
  /* Whether the reset gate scales `h @ weight.T + bias`, as in PyTorch and cuDNN, or `h`, as in
   * ONNX's default. By default, 1. */
  hr_optional_int optional_linear_before_reset;
} hr_graph_gru_cell_options;

/* One step of a GRU, with shapes and parameters as in `lstm_cell`.
 * x: Of shape (batch, features). */
static inline hr_status hr_graph_gru_cell(hr_graph* graph, hr_value x, int64_t hidden_size,
                                          const hr_graph_gru_cell_options* options, hr_value* out) {
  const hr_graph_gru_cell_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, options->h0};
  hr_attribute attributes[] = {
      hr_detail_int("hidden_size", hidden_size),
      hr_detail_optional_int("bias", options->optional_bias),
      hr_detail_optional_int("linear_before_reset", options->optional_linear_before_reset)};
  return hr_detail_apply(graph, "gru_cell", options->name, options->reuse, inputs, 2, attributes, 3,
                         out, 1);
}

typedef struct hr_graph_lstm_options {
  /* Prefixes the parameters. */
  const char* name;
  /* Shares the parameters of the earlier layer of this name, instead of refusing. */
  int32_t reuse;
  /* How many layers are stacked. By default, 1. */
  hr_optional_int optional_num_layers;
  /* Adds a direction that starts at each sequence's last step. By default, 0. */
  hr_optional_int optional_bidirectional;
  /* The rate of dropout between layers, in training. By default, 0.0. */
  hr_optional_float optional_dropout;
  /* Of shape (batch,). They may be unsorted, and may be zero. */
  hr_value lengths;
  /* The initial state, shaped like the final one. By default, zeros. */
  hr_value h0;
  /* The initial state, shaped like the final one. By default, zeros. */
  hr_value c0;
  /* If false, steps come before the batch in `x` and `y`. By default, 1. */
  hr_optional_int optional_batch_first;
  /* "unfused" composes ordinary ops step by step. One of "auto", "fused" or "unfused". By
   * default, "auto". */
  const char* algorithm;
  /* By default, 1. */
  hr_optional_int optional_bias;
  /* Other functions for the gates and the candidate, with commas between them. See
   * docs/guides/sequences.md#other-activations-clipping-and-peepholes. */
  const char* activations;
  /* Limits each gate's sum, and the candidate's, to this magnitude. */
  hr_optional_float optional_clip;
  /* Makes the forget gate one minus the input gate. By default, 0. */
  hr_optional_int optional_input_forget;
  /* Lets the gates see `c`, through `<name>.peephole_l0` and so on. By default, 0. */
  hr_optional_int optional_peepholes;
} hr_graph_lstm_options;

/* Long short-term memory over whole sequences. Gives `y, (h, c)`.
 * `y` is (batch, steps, directions * hidden_size), and zero past each length. The final state is
 * taken at each row's length, and each of its parts is (num_layers * directions, batch,
 * hidden_size).
 * Its parameters are PyTorch's: `<name>.weight_ih_l0`, `<name>.weight_hh_l0`,
 * `<name>.bias_ih_l0` and `<name>.bias_hh_l0`, then the same ending in `_reverse`, and so on for
 * each layer. See docs/guides/sequences.md.
 * x: Of shape (batch, steps, features).
 * hidden_size: The width of each direction's state. */
static inline hr_status hr_graph_lstm(hr_graph* graph, hr_value x, int64_t hidden_size,
                                      const hr_graph_lstm_options* options, hr_value out[3]) {
  const hr_graph_lstm_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, options->lengths, options->h0, options->c0};
  hr_attribute attributes[] = {
      hr_detail_int("hidden_size", hidden_size),
      hr_detail_optional_int("num_layers", options->optional_num_layers),
      hr_detail_optional_int("bias", options->optional_bias),
      hr_detail_optional_int("bidirectional", options->optional_bidirectional),
      hr_detail_optional_float("dropout", options->optional_dropout),
      hr_detail_optional_int("batch_first", options->optional_batch_first),
      hr_detail_string("algorithm", options->algorithm),
      hr_detail_string("activations", options->activations),
      hr_detail_optional_float("clip", options->optional_clip),
      hr_detail_optional_int("input_forget", options->optional_input_forget),
      hr_detail_optional_int("peepholes", options->optional_peepholes)};
  return hr_detail_apply(graph, "lstm", options->name, options->reuse, inputs, 4, attributes, 11,
                         out, 3);
}

typedef struct hr_graph_lstm_cell_options {
  /* Prefixes the parameters. */
  const char* name;
  /* Shares the parameters of the earlier layer of this name, instead of refusing. */
  int32_t reuse;
  /* The initial state, shaped like the final one. By default, zeros. */
  hr_value h0;
  /* The initial state, shaped like the final one. By default, zeros. */
  hr_value c0;
  /* By default, 1. */
  hr_optional_int optional_bias;
} hr_graph_lstm_cell_options;

/* One step of an LSTM. Each part of the state is (batch, hidden_size). Gives `h, c`.
 * It creates `<name>.weight_ih`, `<name>.weight_hh`, `<name>.bias_ih` and `<name>.bias_hh`.
 * Later steps share them with `reuse`.
 * x: Of shape (batch, features). */
static inline hr_status hr_graph_lstm_cell(hr_graph* graph, hr_value x, int64_t hidden_size,
                                           const hr_graph_lstm_cell_options* options,
                                           hr_value out[2]) {
  const hr_graph_lstm_cell_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, options->h0, options->c0};
  hr_attribute attributes[] = {hr_detail_int("hidden_size", hidden_size),
                               hr_detail_optional_int("bias", options->optional_bias)};
  return hr_detail_apply(graph, "lstm_cell", options->name, options->reuse, inputs, 3, attributes,
                         2, out, 2);
}

typedef struct hr_graph_rnn_options {
  /* Prefixes the parameters. */
  const char* name;
  /* Shares the parameters of the earlier layer of this name, instead of refusing. */
  int32_t reuse;
  /* How many layers are stacked. By default, 1. */
  hr_optional_int optional_num_layers;
  /* Adds a direction that starts at each sequence's last step. By default, 0. */
  hr_optional_int optional_bidirectional;
  /* The rate of dropout between layers, in training. By default, 0.0. */
  hr_optional_float optional_dropout;
  /* Of shape (batch,). They may be unsorted, and may be zero. */
  hr_value lengths;
  /* The initial state, shaped like the final one. By default, zeros. */
  hr_value h0;
  /* If false, steps come before the batch in `x` and `y`. By default, 1. */
  hr_optional_int optional_batch_first;
  /* "unfused" composes ordinary ops step by step. One of "auto", "fused" or "unfused". By
   * default, "auto". */
  const char* algorithm;
  /* By default, 1. */
  hr_optional_int optional_bias;
  /* One of "tanh" or "relu". By default, "tanh". */
  const char* nonlinearity;
  /* Other functions for the gates and the candidate, with commas between them. See
   * docs/guides/sequences.md#other-activations-clipping-and-peepholes. */
  const char* activations;
  /* Limits each gate's sum, and the candidate's, to this magnitude. */
  hr_optional_float optional_clip;
} hr_graph_rnn_options;

/* The plain recurrent layer, with shapes and parameters as in `lstm`. Gives `y, h`.
 * x: Of shape (batch, steps, features).
 * hidden_size: The width of each direction's state. */
static inline hr_status hr_graph_rnn(hr_graph* graph, hr_value x, int64_t hidden_size,
                                     const hr_graph_rnn_options* options, hr_value out[2]) {
  const hr_graph_rnn_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, options->lengths, options->h0};
  hr_attribute attributes[] = {
      hr_detail_int("hidden_size", hidden_size),
      hr_detail_optional_int("num_layers", options->optional_num_layers),
      hr_detail_optional_int("bias", options->optional_bias),
      hr_detail_optional_int("bidirectional", options->optional_bidirectional),
      hr_detail_optional_float("dropout", options->optional_dropout),
      hr_detail_optional_int("batch_first", options->optional_batch_first),
      hr_detail_string("algorithm", options->algorithm),
      hr_detail_string("nonlinearity", options->nonlinearity),
      hr_detail_string("activations", options->activations),
      hr_detail_optional_float("clip", options->optional_clip)};
  return hr_detail_apply(graph, "rnn", options->name, options->reuse, inputs, 3, attributes, 10,
                         out, 2);
}

typedef struct hr_graph_rotary_embedding_options {
  const char* name;
  /* Pairs feature 2i with feature 2i + 1 instead. By default, 0. */
  hr_optional_int optional_interleaved;
} hr_graph_rotary_embedding_options;

/* Rotates pairs of features, each by its own angle: `(a, b)` becomes `(a * cos - b * sin, a *
 * sin + b * cos)`.
 * With n angles, feature i is paired with feature i + n, and the features from 2n on are left as
 * they are.
 * x: Of shape (..., features), such as an attention's queries.
 * cos: Of shape (..., n), whose leading axes broadcast to `x`'s.
 * sin: Of the same shape as `cos`. */
static inline hr_status hr_graph_rotary_embedding(hr_graph* graph, hr_value x, hr_value cos,
                                                  hr_value sin,
                                                  const hr_graph_rotary_embedding_options* options,
                                                  hr_value* out) {
  const hr_graph_rotary_embedding_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, cos, sin};
  hr_attribute attributes[] = {
      hr_detail_optional_int("interleaved", options->optional_interleaved)};
  return hr_detail_apply(graph, "rotary_embedding", options->name, 0, inputs, 3, attributes, 1, out,
                         1);
}

/* ---- Shapes ------------------------------------------------------------------------------- */

typedef struct hr_graph_arange_options {
  const char* name;
} hr_graph_arange_options;

/* The int64 numbers from 0 to below `stop`, which may come from a shape. */
static inline hr_status hr_graph_arange(hr_graph* graph, hr_value stop,
                                        const hr_graph_arange_options* options, hr_value* out) {
  const hr_graph_arange_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {stop};
  return hr_detail_apply(graph, "arange", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_broadcast_to_options {
  const char* name;
} hr_graph_broadcast_to_options;

/* `x`, repeated as it would be beside an operand of `shape`. */
static inline hr_status hr_graph_broadcast_to(hr_graph* graph, hr_value x, hr_value shape,
                                              const hr_graph_broadcast_to_options* options,
                                              hr_value* out) {
  const hr_graph_broadcast_to_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, shape};
  return hr_detail_apply(graph, "broadcast_to", options->name, 0, inputs, 2, NULL, 0, out, 1);
}

typedef struct hr_graph_concat_options {
  const char* name;
  /* By default, 0. */
  hr_optional_int optional_axis;
} hr_graph_concat_options;

/* Joins values, of any dtype, along an axis that they all have. */
static inline hr_status hr_graph_concat(hr_graph* graph, const hr_value* values, int64_t count,
                                        const hr_graph_concat_options* options, hr_value* out) {
  const hr_graph_concat_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  hr_attribute attributes[] = {hr_detail_optional_int("axis", options->optional_axis)};
  return hr_detail_apply(graph, "concat", options->name, 0, values, count, attributes, 1, out, 1);
}

typedef struct hr_graph_detach_options {
  const char* name;
} hr_graph_detach_options;

/* `x`, with no gradient flowing back through it. */
static inline hr_status hr_graph_detach(hr_graph* graph, hr_value x,
                                        const hr_graph_detach_options* options, hr_value* out) {
  const hr_graph_detach_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "detach", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_dynamic_reshape_options {
  const char* name;
} hr_graph_dynamic_reshape_options;

/* `x` in a shape that comes from other shapes. One extent may be -1, and 0 means 0. */
static inline hr_status hr_graph_dynamic_reshape(hr_graph* graph, hr_value x, hr_value shape,
                                                 const hr_graph_dynamic_reshape_options* options,
                                                 hr_value* out) {
  const hr_graph_dynamic_reshape_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, shape};
  return hr_detail_apply(graph, "dynamic_reshape", options->name, 0, inputs, 2, NULL, 0, out, 1);
}

typedef struct hr_graph_dynamic_slice_options {
  const char* name;
  /* By default, 1. */
  hr_optional_int optional_step;
} hr_graph_dynamic_slice_options;

/* `slice`, with bounds that come from shapes. */
static inline hr_status hr_graph_dynamic_slice(hr_graph* graph, hr_value x, int64_t axis,
                                               hr_value start, hr_value stop,
                                               const hr_graph_dynamic_slice_options* options,
                                               hr_value* out) {
  const hr_graph_dynamic_slice_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, start, stop};
  hr_attribute attributes[] = {hr_detail_int("axis", axis),
                               hr_detail_optional_int("step", options->optional_step)};
  return hr_detail_apply(graph, "dynamic_slice", options->name, 0, inputs, 3, attributes, 2, out,
                         1);
}

typedef struct hr_graph_flatten_options {
  const char* name;
  /* By default, 1. */
  hr_optional_int optional_start_axis;
  /* By default, -1. */
  hr_optional_int optional_end_axis;
} hr_graph_flatten_options;

/* Merges the axes from `start_axis` to `end_axis`, both included: by default, all but the batch.
 * It takes any dtype, and costs nothing. */
static inline hr_status hr_graph_flatten(hr_graph* graph, hr_value x,
                                         const hr_graph_flatten_options* options, hr_value* out) {
  const hr_graph_flatten_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_optional_int("start_axis", options->optional_start_axis),
                               hr_detail_optional_int("end_axis", options->optional_end_axis)};
  return hr_detail_apply(graph, "flatten", options->name, 0, inputs, 1, attributes, 2, out, 1);
}

typedef struct hr_graph_pad_options {
  const char* name;
  /* A reflection is about the outermost element. One of "constant", "reflect" or "replicate". By
   * default, "constant". */
  const char* mode;
  /* What "constant" pads with. By default, 0.0. */
  hr_optional_float optional_value;
} hr_graph_pad_options;

/* Extends the last axes of `x`, of any dtype, or crops them by negative amounts. See
 * docs/reference/ops.md#pad.
 * padding: A (before, after) pair for each of the last axes, in their order, such as `[(top,
 * bottom), (left, right)]`. The pairs make one flat list. */
static inline hr_status hr_graph_pad(hr_graph* graph, hr_value x, hr_ints padding,
                                     const hr_graph_pad_options* options, hr_value* out) {
  const hr_graph_pad_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_ints("padding", padding),
                               hr_detail_string("mode", options->mode),
                               hr_detail_optional_float("value", options->optional_value)};
  return hr_detail_apply(graph, "pad", options->name, 0, inputs, 1, attributes, 3, out, 1);
}

typedef struct hr_graph_reshape_options {
  const char* name;
} hr_graph_reshape_options;

/* `x`, of any dtype, in another shape, at no cost.
 * One extent may be -1, which is inferred, and 0 keeps `x`'s extent on that axis. */
static inline hr_status hr_graph_reshape(hr_graph* graph, hr_value x, hr_ints shape,
                                         const hr_graph_reshape_options* options, hr_value* out) {
  const hr_graph_reshape_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_ints("shape", shape)};
  return hr_detail_apply(graph, "reshape", options->name, 0, inputs, 1, attributes, 1, out, 1);
}

typedef struct hr_graph_shape_options {
  const char* name;
} hr_graph_shape_options;

/* The int64 extents that `x` has in a call.
 * They, and integers computed from them and from constants, can be given to `arange`,
 * `broadcast_to`, `dynamic_reshape` and `dynamic_slice`. See
 * docs/reference/ops.md#shapes-as-values. */
static inline hr_status hr_graph_shape(hr_graph* graph, hr_value x,
                                       const hr_graph_shape_options* options, hr_value* out) {
  const hr_graph_shape_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  return hr_detail_apply(graph, "shape", options->name, 0, inputs, 1, NULL, 0, out, 1);
}

typedef struct hr_graph_slice_options {
  const char* name;
  hr_optional_int optional_start;
  hr_optional_int optional_stop;
  /* By default, 1. */
  hr_optional_int optional_step;
} hr_graph_slice_options;

/* Python's `x[start:stop:step]` along `axis`, for any dtype. Negative positions count from the
 * end, and a negative step goes backwards. */
static inline hr_status hr_graph_slice(hr_graph* graph, hr_value x, int64_t axis,
                                       const hr_graph_slice_options* options, hr_value* out) {
  const hr_graph_slice_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_int("axis", axis),
                               hr_detail_optional_int("start", options->optional_start),
                               hr_detail_optional_int("stop", options->optional_stop),
                               hr_detail_optional_int("step", options->optional_step)};
  return hr_detail_apply(graph, "slice", options->name, 0, inputs, 1, attributes, 4, out, 1);
}

typedef struct hr_graph_split_options {
  const char* name;
  /* Each part's extent. One number is that of all the parts, of which the last may be shorter. */
  hr_ints sizes;
  /* By default, 0. */
  hr_optional_int optional_axis;
  /* The number of parts. Each has the extent divided by this and rounded up, or what is left. */
  hr_optional_int optional_parts;
} hr_graph_split_options;

/* Cuts `x`, of any dtype, into consecutive parts along `axis`, at no cost. Gives the list
 * `parts`.
 * Give either `sizes` or `parts`.
 * out_count: The length of `out`, which must be the number of parts. */
static inline hr_status hr_graph_split(hr_graph* graph, hr_value x,
                                       const hr_graph_split_options* options, hr_value* out,
                                       int64_t out_count) {
  const hr_graph_split_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_ints("sizes", options->sizes),
                               hr_detail_optional_int("axis", options->optional_axis),
                               hr_detail_optional_int("parts", options->optional_parts)};
  return hr_detail_apply(graph, "split", options->name, 0, inputs, 1, attributes, 3, out,
                         out_count);
}

typedef struct hr_graph_squeeze_options {
  const char* name;
} hr_graph_squeeze_options;

/* Removes an axis of extent 1. It takes any dtype, and costs nothing. */
static inline hr_status hr_graph_squeeze(hr_graph* graph, hr_value x, int64_t axis,
                                         const hr_graph_squeeze_options* options, hr_value* out) {
  const hr_graph_squeeze_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_int("axis", axis)};
  return hr_detail_apply(graph, "squeeze", options->name, 0, inputs, 1, attributes, 1, out, 1);
}

typedef struct hr_graph_transpose_options {
  const char* name;
  hr_ints axes;
} hr_graph_transpose_options;

/* Permutes the axes of `x`, of any dtype, as numpy does.
 * Axis i of the result is `axes[i]` of `x`. Without `axes`, they are reversed. */
static inline hr_status hr_graph_transpose(hr_graph* graph, hr_value x,
                                           const hr_graph_transpose_options* options,
                                           hr_value* out) {
  const hr_graph_transpose_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_ints("axes", options->axes)};
  return hr_detail_apply(graph, "transpose", options->name, 0, inputs, 1, attributes, 1, out, 1);
}

typedef struct hr_graph_unsqueeze_options {
  const char* name;
} hr_graph_unsqueeze_options;

/* Inserts an axis of extent 1. It takes any dtype, and costs nothing. */
static inline hr_status hr_graph_unsqueeze(hr_graph* graph, hr_value x, int64_t axis,
                                           const hr_graph_unsqueeze_options* options,
                                           hr_value* out) {
  const hr_graph_unsqueeze_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x};
  hr_attribute attributes[] = {hr_detail_int("axis", axis)};
  return hr_detail_apply(graph, "unsqueeze", options->name, 0, inputs, 1, attributes, 1, out, 1);
}

/* ---- Signals ------------------------------------------------------------------------------ */

typedef struct hr_graph_stft_options {
  const char* name;
  /* From one frame to the next. By default, a quarter of `n_fft`. */
  hr_optional_int optional_hop_length;
  /* By default, `n_fft`. A shorter window lies in the frame's middle. */
  hr_optional_int optional_win_length;
  /* Multiplies each frame. By default it is all ones. */
  hr_value window;
  /* Pads each end of `x` by half of `n_fft`. By default, 1. */
  hr_optional_int optional_center;
  /* One of "reflect", "constant" or "replicate". By default, "reflect". */
  const char* pad_mode;
  /* Divides by the square root of `n_fft`. By default, 0. */
  hr_optional_int optional_normalized;
  /* Gives only the first `n_fft / 2 + 1` frequencies. By default, 1. */
  hr_optional_int optional_onesided;
} hr_graph_stft_options;

/* The short-time Fourier transform of `x`, which is (length) or (batch, length).
 * The length gives way to (frequencies, frames, 2), with the real and the imaginary part last.
 * See docs/reference/ops.md#stft.
 * n_fft: The length of a frame, up to 8192. */
static inline hr_status hr_graph_stft(hr_graph* graph, hr_value x, int64_t n_fft,
                                      const hr_graph_stft_options* options, hr_value* out) {
  const hr_graph_stft_options defaults = HR_DETAIL_ZEROS;
  if (!options) options = &defaults;
  const hr_value inputs[] = {x, options->window};
  hr_attribute attributes[] = {hr_detail_int("n_fft", n_fft),
                               hr_detail_optional_int("hop_length", options->optional_hop_length),
                               hr_detail_optional_int("win_length", options->optional_win_length),
                               hr_detail_optional_int("center", options->optional_center),
                               hr_detail_string("pad_mode", options->pad_mode),
                               hr_detail_optional_int("normalized", options->optional_normalized),
                               hr_detail_optional_int("onesided", options->optional_onesided)};
  return hr_detail_apply(graph, "stft", options->name, 0, inputs, 2, attributes, 7, out, 1);
}

#endif
