#pragma once

#include "kernels/cpu/isa.hpp"
#include "kernels/kernels.hpp"

namespace hr::cpu {

// On the instruction set chosen for this process.
Kernels& kernels();

// The elements that make it worth waking a thread for a cheap loop.
inline constexpr int64_t kGrain = 1 << 14;

// The same in items of `size` elements.
constexpr int64_t grain_for(int64_t size) { return kGrain / (size + 1) + 1; }

// Cuts the work into ranges for the pool, and hands those to the SIMD routines.
class CpuKernels final : public Kernels {
 public:
  // cpu_kernels.cpp
  void gemm(const Gemm& product) override;
  void accumulate(RunningMean* mean, const float* values, int64_t count, double weight,
                  const float* weight_factor) override;
  void check_finite(std::span<const FiniteSpan> spans, Fault* fault) override;
  void roll_back(const Fault* fault, const std::byte* from, std::byte* to, int64_t bytes) override;
  void update(const OptimizerSettings& settings, std::span<const ParameterUpdate> updates,
              int64_t* steps, const Fault* fault) override;

  // elementwise.cpp
  void unary(Activation function, const float* x, float* y, int64_t count) override;
  void unary_gradient(Activation function, const float* saved, const float* dy, float* dx,
                      int64_t count) override;
  void binary(Binary function, DType dtype, const Walk& walk, const void* a, const void* b,
              void* out) override;
  void convert(DType from, const void* x, DType to, void* y, int64_t count, float scale) override;
  void copy(DType dtype, const Walk& walk, const void* from, void* to) override;
  void fill(float* y, int64_t count, float value) override;
  void iota(int64_t* y, int64_t count, int64_t first) override;
  void dropout(const float* x, float* y, int64_t count, float rate, uint64_t key) override;

  // reductions.cpp
  void reduce(Reduction reduction, Axis axis, const float* x, float* y, float scale) override;
  void argmax(Axis axis, const float* x, int64_t* y) override;
  void softmax(const Softmax& softmax, const float* x, float* y) override;
  void softmax_gradient(const Softmax& softmax, const float* y, const float* dy,
                        float* dx) override;

  // recurrent/
  void recurrence(const Recurrence& layer, const RecurrenceResults& results,
                  WeightCache& cache) override;
  void recurrence_gradient(const Recurrence& layer, const RecurrenceGradients& gradients,
                           WeightCache& cache) override;

  // convolution/
  Layout layout() const override { return Layout::channels_last; }
  int choose_tile(const Convolution& given, ConvolutionPass pass, bool forced) const override;
  void convolve(const Convolution& conv, const float* x, const float* weights,
                const ConvolutionEpilogue& epilogue, float* y, WeightCache& cache) override;
  void convolution_input_gradient(const Convolution& conv, const float* dy, const float* weights,
                                  float* dx, WeightCache& cache) override;
  void convolution_weight_gradient(const Convolution& conv, const float* x, const float* dy,
                                   float* dweights, float* dbias) override;

  // pooling.cpp
  void pool(const Pool& pool, const float* x, float* y, int32_t* positions) override;
  void pool_gradient(const Pool& pool, const float* dy, const int32_t* positions,
                     float* dx) override;

  // batch_norm.cpp
  void batch_norm(const BatchNorm& norm, Activation activation, const float* x, float* y,
                  const BatchStatistics& statistics) override;
  void batch_norm_gradient(Axis axis, const float* x, const float* saved, const float* dy,
                           const BatchNormGradients& gradients) override;
  void fold_statistics(const BatchNorm& norm, float* scale, float* shift) override;
  void scale_channels(Axis axis, const ChannelScaling& scaling, const float* x, float* y) override;

  // response_norm.cpp
  void response_norm(const ResponseNorm& norm, const float* x, float* y) override;
  void response_norm_gradient(const ResponseNorm& norm, const float* x, const float* dy, float* dx,
                              float* workspace) override;

  // margins.cpp
  void margins_gradient(const Margins& margins, const float* dy, float* dx) override;

  // embedding.cpp
  void embedding(const Lookup& lookup, const float* table, float* y, FaultSink sink) override;
  void embedding_gradient(const Lookup& lookup, const float* dy, float* dtable) override;

  // layer_norm.cpp
  void layer_norm(const LayerNorm& norm, float* y) override;
  void layer_norm_gradient(const LayerNorm& norm, const float* dy, float* dx,
                           float* dweight_terms) override;

  // losses.cpp
  void check_lengths(const int64_t* lengths, int64_t batch, int64_t steps, FaultSink sink) override;
  void zero_padding(const Padding& padding, const float* x, float* y, int64_t count) override;
  void count_valid(const Padding& padding, int64_t batch, float* y) override;
  void cross_entropy(const Classification& task, float* losses, float* normalizers,
                     FaultSink sink) override;
  void cross_entropy_gradient(const Classification& task, const float* normalizers,
                              const float* dlosses, float* dlogits) override;
  void count_hits(const Classification& task, float* hits, FaultSink sink) override;

 private:
  const SimdKernels& simd_ = simd();
};

// The first position of the largest of `count` elements that lie `stride` apart.
int64_t position_of_largest(const float* x, int64_t count, int64_t stride);

// Keeps a call's first fault. Not for use from several threads.
inline void report(FaultSink sink, int64_t value, int64_t highest) {
  if (sink.fault->site == 0) *sink.fault = {sink.site, value, highest};
}

}  // namespace hr::cpu
