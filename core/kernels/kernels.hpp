#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/convolution.hpp"
#include "kernels/margins.hpp"
#include "kernels/normalization.hpp"
#include "kernels/pooling.hpp"
#include "kernels/recurrence.hpp"
#include "kernels/types.hpp"
#include "tensor/dtype.hpp"

namespace hr {

class WeightCache;

// The arithmetic that a back end provides. Pointers are its device's, aligned only to their element
// size, and calls are queued on its compute stream from any thread. Any count may be zero. Results
// overlap no operand unless that is stated, and equal arguments give equal bits.
class Kernels {
 public:
  virtual ~Kernels() = default;

  virtual void gemm(const Gemm& product) = 0;

  // y may be x.
  virtual void unary(Activation function, const float* x, float* y, int64_t count) = 0;

  // dx = dy * slope. `saved` is the function's output if slope_uses_output, and else its input.
  virtual void unary_gradient(Activation function, const float* saved, const float* dy, float* dx,
                              int64_t count) = 0;

  // float32, int64 or int32; integers wrap. `out` is contiguous, and may be a contiguous `a`.
  virtual void binary(Binary function, DType dtype, const Walk& walk, const void* a, const void* b,
                      void* out) = 0;

  // y = element_cast(x), times `scale` if y is float32.
  virtual void convert(DType from, const void* x, DType to, void* y, int64_t count,
                       float scale) = 0;

  // The walk's operand a is `from`, and b is `to`.
  virtual void copy(DType dtype, const Walk& walk, const void* from, void* to) = 0;

  virtual void fill(float* y, int64_t count, float value) = 0;

  // y[i] = first + i.
  virtual void iota(int64_t* y, int64_t count, int64_t first) = 0;

  // y (outer, inner) = scale * the reduction. max and min propagate NaN, and need an extent.
  virtual void reduce(Reduction reduction, Axis axis, const float* x, float* y, float scale) = 0;

  // y (outer, inner) is the first position of the largest value, NaN counting as largest.
  virtual void argmax(Axis axis, const float* x, int64_t* y) = 0;

  virtual void softmax(const Softmax& softmax, const float* x, float* y) = 0;
  virtual void softmax_gradient(const Softmax& softmax, const float* y, const float* dy,
                                float* dx) = 0;

  // y (count, width) = the tokens' rows of `table`.
  virtual void embedding(const Lookup& lookup, const float* table, float* y, FaultSink sink) = 0;

  // Each row of dtable (rows, width) = the sum of the rows of dy whose token picked it.
  virtual void embedding_gradient(const Lookup& lookup, const float* dy, float* dtable) = 0;

  virtual void layer_norm(const LayerNorm& norm, float* y) = 0;

  // The columns of `dweight_terms` (rows, width) sum to the weight's gradient. It may be null.
  virtual void layer_norm_gradient(const LayerNorm& norm, const float* dy, float* dx,
                                   float* dweight_terms) = 0;

  // y[i] = 0 where random_unit(key, i) < rate, and x[i] * (1 / (1 - rate)) elsewhere.
  virtual void dropout(const float* x, float* y, int64_t count, float rate, uint64_t key) = 0;

  // Reports a length outside [0, steps].
  virtual void check_lengths(const int64_t* lengths, int64_t batch, int64_t steps,
                             FaultSink sink) = 0;

  // y = x on valid items, and 0 on padding.
  virtual void zero_padding(const Padding& padding, const float* x, float* y, int64_t count) = 0;

  // *y = per_step * the sum of the lengths, each clamped to [0, steps].
  virtual void count_valid(const Padding& padding, int64_t batch, float* y) = 0;

  // losses (rows) = -log softmax(row)[label]. `normalizers` (rows, 2) keeps, for the gradient, each
  // row's maximum and log(sum(exp(row - maximum))).
  virtual void cross_entropy(const Classification& task, float* losses, float* normalizers,
                             FaultSink sink) = 0;

  // dlogits (rows, classes) = (softmax(row) - one_hot(label)) * dlosses[row].
  virtual void cross_entropy_gradient(const Classification& task, const float* normalizers,
                                      const float* dlosses, float* dlogits) = 0;

  // hits (rows) = 1 where the row's argmax is its label, else 0.
  virtual void count_hits(const Classification& task, float* hits, FaultSink sink) = 0;

  // Both take what workspace they need from the device's cache.
  virtual void recurrence(const Recurrence& layer, const RecurrenceResults& results,
                          WeightCache& cache) = 0;
  virtual void recurrence_gradient(const Recurrence& layer, const RecurrenceGradients& gradients,
                                   WeightCache& cache) = 0;

  // The one in which its convolutions, pools and normalizations take images.
  virtual Layout layout() const = 0;

  // The fastest Convolution::tile whose error is within 1e-5, judged by the sizes alone. It is
  // asked only where Winograd applies, and must not answer 0 if that is `forced`.
  virtual int choose_tile(const Convolution& conv, ConvolutionPass pass, bool forced) const = 0;

  // These take their workspace themselves, and it does not grow with the batch. `dbias` may be
  // null.
  virtual void convolve(const Convolution& conv, const float* x, const float* weights,
                        const ConvolutionEpilogue& epilogue, float* y, WeightCache& cache) = 0;
  virtual void convolution_input_gradient(const Convolution& conv, const float* dy,
                                          const float* weights, float* dx, WeightCache& cache) = 0;
  virtual void convolution_weight_gradient(const Convolution& conv, const float* x, const float* dy,
                                           float* dweights, float* dbias) = 0;

  // A max pool propagates NaN. Unless `positions` is null, it notes there where each result lies in
  // its channel of its image: the first place, among equals. A mean has no positions.
  virtual void pool(const Pool& pool, const float* x, float* y, int32_t* positions) = 0;
  virtual void pool_gradient(const Pool& pool, const float* dy, const int32_t* positions,
                             float* dx) = 0;

  // Normalizes x by the moments of its own channels, each of which has no sample or several.
  virtual void batch_norm(const BatchNorm& norm, Activation activation, const float* x, float* y,
                          const BatchStatistics& statistics) = 0;
  virtual void batch_norm_gradient(Axis axis, const float* x, const float* saved, const float* dy,
                                   const BatchNormGradients& gradients) = 0;

  // The scale and the shift, each (channels), that normalize by the running statistics.
  virtual void fold_statistics(const BatchNorm& norm, float* scale, float* shift) = 0;
  virtual void scale_channels(Axis axis, const ChannelScaling& scaling, const float* x,
                              float* y) = 0;

  // `workspace` is of x's size.
  virtual void response_norm(const ResponseNorm& norm, const float* x, float* y) = 0;
  virtual void response_norm_gradient(const ResponseNorm& norm, const float* x, const float* dy,
                                      float* dx, float* workspace) = 0;

  // Each element of dx = the sum of its copies' in dy, which has the margins.
  virtual void margins_gradient(const Margins& margins, const float* dy, float* dx) = 0;

  // Adds `count` values to `mean`, each with `weight`, times *weight_factor if that is not null.
  virtual void accumulate(RunningMean* mean, const float* values, int64_t count, double weight,
                          const float* weight_factor) = 0;

  // Unless `fault` holds one already, reports the first span that has a NaN or passes its limit.
  // The fault's value is that span's index.
  virtual void check_finite(std::span<const FiniteSpan> spans, Fault* fault) = 0;

  // If `fault` holds one by then, overwrites `to` with `from`, or with zeros if that is null.
  virtual void roll_back(const Fault* fault, const std::byte* from, std::byte* to,
                         int64_t bytes) = 0;

  // Clips the gradients by their joint norm, adds 1 to *steps and updates every parameter, unless
  // `fault` (may be null) holds one by then: in that case nothing changes.
  virtual void update(const OptimizerSettings& settings, std::span<const ParameterUpdate> updates,
                      int64_t* steps, const Fault* fault) = 0;
};

}  // namespace hr
