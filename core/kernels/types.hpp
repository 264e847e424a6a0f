// The arguments of kernels. They are plain data, so that CUDA kernels can take them by value and
// files compiled for one instruction set can include them safely.
#pragma once

#include <cfloat>
#include <cstdint>

namespace hr {

enum class Unary : uint8_t {
  identity,
  relu,
  leaky_relu,
  elu,
  gelu,
  silu,
  sigmoid,
  tanh,
  softplus,
  relu6,
  hardsigmoid,
  hardswish,
  erf,
  exp,
  log,
  sqrt,
  abs,
  negative,
};

struct Activation {
  Unary kind = Unary::identity;
  float alpha = 0;  // The slope of leaky_relu, or the scale of elu, below zero.
};

enum class Binary : uint8_t {
  add,
  subtract,
  multiply,
  divide,  // Integers round toward zero, and give 0 where b is 0.
  equal,   // This and the next two give 1 where they hold, else 0.
  less,
  less_equal,
  from_end,  // a + b where a is from -b to -1, else a: an index into b items, counted either way.
  maximum,
  minimum,
  // float32 only:
  power,
  step,  // 0 where a < b, 1/2 where a == b, else 1: the slope of maximum.
};

enum class Reduction : uint8_t { sum, max, min, product };

// A loop over `extent`, last axis fastest, through two operands. Strides are in elements, and may
// be zero or negative. There is at least one axis.
struct Walk {
  static constexpr int kMaxAxes = 8;
  int rank = 0;
  int64_t count = 0;  // The product of the extents.
  int64_t extent[kMaxAxes] = {};
  int64_t a_stride[kMaxAxes] = {};
  int64_t b_stride[kMaxAxes] = {};
};

// A tensor seen as (outer, extent, inner), to be worked on along the middle axis.
struct Axis {
  int64_t outer = 1;
  int64_t extent = 1;
  int64_t inner = 1;
};

// Items seen as (batch, steps, per_step), of which sequence b has lengths[b] valid steps. Without
// lengths, all items are valid. Any length is safe to use: check_lengths reports the bad ones.
struct Padding {
  const int64_t* lengths = nullptr;
  int64_t steps = 1;
  int64_t per_step = 1;
  int64_t per_length = 1;  // Neighbouring sequences that share a length, as attention's heads do.
};

// The first bad value that a call's kernels met. It lies in pinned memory, zeroed by the host.
struct Fault {
  static constexpr int32_t kNonFinite =
      -1;  // The site of check_finite. Those of indices are above 0.

  int32_t site = 0;  // 0 while there is none.
  int64_t value = 0;
  int64_t highest = 0;  // Of the allowed values, which start at 0.
};

// Where a kernel reports. It then goes on without touching memory that is out of bounds.
struct FaultSink {
  Fault* fault = nullptr;
  int32_t site = 0;
};

// Row-major. If `transposed`, the memory holds the transpose of the matrix that the product uses.
struct MatrixOperand {
  const float* data = nullptr;
  int64_t row_stride = 0;  // Of the memory: at least the length of its rows.
  bool transposed = false;
  int64_t batch_stride = 0;  // 0 shares one matrix between all batches.

  // Only for the CPU: if not null, the elements are these times `byte_scale`, and `data` is unused.
  const uint8_t* bytes = nullptr;
  float byte_scale = 1;
};

// c = activation(a b + bias), plus the old c inside the activation if `accumulate`, for each batch.
// a is (m, k), b is (k, n), c is (m, n) and overlaps neither. Any size may be zero.
struct Gemm {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  MatrixOperand a;
  MatrixOperand b;
  float* c = nullptr;
  int64_t c_row_stride = 0;
  int64_t batches = 1;
  int64_t c_batch_stride = 0;
  bool accumulate = false;
  const float* bias = nullptr;  // (n), or null.
  Activation activation;

  // Only for the CPU, and only with `accumulate`: factors on a b and on the old c.
  float product_scale = 1;
  float c_scale = 1;
};

// Softmax along `axis`. With lengths, the outer index o belongs to sequence o / outer_per_length,
// and positions past its length are never read and are written as zero.
struct Softmax {
  Axis axis;
  bool logarithm = false;
  const int64_t* lengths = nullptr;
  int64_t outer_per_length = 1;
  int64_t causal_rows = 0;  // Unless 0, positions past o % causal_rows are masked in the same way.
};

// Rows of a table, picked by tokens. A token outside [0, rows) is a fault, and picks zeros.
struct Lookup {
  const int64_t* tokens = nullptr;  // (count)
  int64_t count = 0;
  int64_t rows = 0;
  int64_t width = 0;
};

// Each row of x is standardized, to (x - mean) / sqrt(variance + eps), then scaled and shifted.
struct LayerNorm {
  const float* x = nullptr;       // (rows, width)
  const float* weight = nullptr;  // (width), or null for ones.
  const float* bias = nullptr;    // (width), or null for zeros.
  int64_t rows = 0;
  int64_t width = 0;
  float eps = 0;
};

// Rows of class scores with one label each. Nothing of a padded row is read, and its results are
// zero. A label outside [0, classes) is a fault, and its row is treated as padding.
struct Classification {
  const float* logits = nullptr;    // (rows, classes)
  const int64_t* labels = nullptr;  // (rows)
  int64_t rows = 0;
  int64_t classes = 0;
  Padding padding;
};

// Floats that should be numbers from -limit to limit.
struct FiniteSpan {
  const float* data = nullptr;
  int64_t count = 0;
  float limit = FLT_MAX;
};

// A weighted mean in the making.
struct RunningMean {
  double total = 0;
  double weight = 0;
};

// The values are those of hr_optimizer_kind.
enum class OptimizerKind : int32_t { sgd = 1, adam, adamw };

struct OptimizerSettings {
  OptimizerKind kind = OptimizerKind::sgd;
  bool nesterov = false;
  double lr = 1e-3;
  double weight_decay = 0;
  double momentum = 0;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double clip_grad_norm = 0;  // 0 means no clipping.
};

// `count` floats each.
struct ParameterUpdate {
  float* weights = nullptr;
  const float* gradient = nullptr;
  float* first_moment = nullptr;   // Null for SGD without momentum.
  float* second_moment = nullptr;  // Null for SGD.
  int64_t count = 0;
};

}  // namespace hr
