#pragma once

#include <memory>

#include "kernels/conversion.hpp"
#include "kernels/cuda/queue.hpp"
#include "kernels/kernels.hpp"

namespace hr::cuda {

class Blas;
class CudaDevice;

// A comment names the file that defines each family of methods.
class CudaKernels final : public Kernels {
 public:
  explicit CudaKernels(CudaDevice& device);
  ~CudaKernels() override;

  void gemm(const Gemm& product) override;

  // elementwise.cu
  void unary(Activation function, const float* x, float* y, int64_t count) override;
  void unary_gradient(Activation function, const float* saved, const float* dy, float* dx,
                      int64_t count) override;
  void convert(DType from, const void* x, DType to, void* y, int64_t count, float scale) override;
  void fill(float* y, int64_t count, float value) override;
  void iota(int64_t* y, int64_t count, int64_t first) override;
  void dropout(const float* x, float* y, int64_t count, float rate, uint64_t key) override;
  void zero_padding(const Padding& padding, const float* x, float* y, int64_t count) override;

  // strided.cu
  void binary(Binary function, DType dtype, const Walk& walk, const void* a, const void* b,
              void* out) override;
  void copy(DType dtype, const Walk& walk, const void* from, void* to) override;

  // reductions.cu
  void reduce(Reduction reduction, Axis axis, const float* x, float* y, float scale) override;
  void argmax(Axis axis, const float* x, int64_t* y) override;
  void count_valid(const Padding& padding, int64_t batch, float* y) override;
  void accumulate(RunningMean* mean, const float* values, int64_t count, double weight,
                  const float* weight_factor) override;

  // classification.cu
  void softmax(const Softmax& softmax, const float* x, float* y) override;
  void softmax_gradient(const Softmax& softmax, const float* y, const float* dy,
                        float* dx) override;
  void check_lengths(const int64_t* lengths, int64_t batch, int64_t steps, FaultSink sink) override;
  void cross_entropy(const Classification& task, float* losses, float* normalizers,
                     FaultSink sink) override;
  void cross_entropy_gradient(const Classification& task, const float* normalizers,
                              const float* dlosses, float* dlogits) override;
  void count_hits(const Classification& task, float* hits, FaultSink sink) override;

  // recurrence.cu and recurrence_gradient.cu
  void recurrence(const Recurrence& layer, const RecurrenceResults& results,
                  WeightCache& cache) override;
  void recurrence_gradient(const Recurrence& layer, const RecurrenceGradients& gradients,
                           WeightCache& cache) override;

  // convolution/
  Layout layout() const override { return Layout::channels_first; }
  int choose_tile(const Convolution& conv, ConvolutionPass pass, bool forced) const override;
  void convolve(const Convolution& conv, const float* x, const float* weights,
                const ConvolutionEpilogue& epilogue, float* y, WeightCache& cache) override;
  void convolution_input_gradient(const Convolution& conv, const float* dy, const float* weights,
                                  float* dx, WeightCache& cache) override;
  void convolution_weight_gradient(const Convolution& conv, const float* x, const float* dy,
                                   float* dweights, float* dbias) override;

  // pooling.cu
  void pool(const Pool& pool, const float* x, float* y, int32_t* positions) override;
  void pool_gradient(const Pool& pool, const float* dy, const int32_t* positions,
                     float* dx) override;

  // batch_norm.cu
  void batch_norm(const BatchNorm& norm, Activation activation, const float* x, float* y,
                  const BatchStatistics& statistics) override;
  void batch_norm_gradient(Axis axis, const float* x, const float* saved, const float* dy,
                           const BatchNormGradients& gradients) override;
  void fold_statistics(const BatchNorm& norm, float* scale, float* shift) override;
  void scale_channels(Axis axis, const ChannelScaling& scaling, const float* x, float* y) override;

  // response_norm.cu
  void response_norm(const ResponseNorm& norm, const float* x, float* y) override;
  void response_norm_gradient(const ResponseNorm& norm, const float* x, const float* dy, float* dx,
                              float* workspace) override;

  // margins.cu
  void margins_gradient(const Margins& margins, const float* dy, float* dx) override;

  // embedding.cu
  void embedding(const Lookup& lookup, const float* table, float* y, FaultSink sink) override;
  void embedding_gradient(const Lookup& lookup, const float* dy, float* dtable) override;

  // layer_norm.cu
  void layer_norm(const LayerNorm& norm, float* y) override;
  void layer_norm_gradient(const LayerNorm& norm, const float* dy, float* dx,
                           float* dweight_terms) override;

  // optimizer.cu
  void check_finite(std::span<const FiniteSpan> spans, Fault* fault) override;
  void roll_back(const Fault* fault, const std::byte* from, std::byte* to, int64_t bytes) override;
  void update(const OptimizerSettings& settings, std::span<const ParameterUpdate> updates,
              int64_t* steps, const Fault* fault) override;

 private:
  // Device memory to pass results from one launch to the next. Hold it until both are queued.
  template <class T>
  std::shared_ptr<T> scratch(int64_t count) {
    return std::static_pointer_cast<T>(scratch_bytes(count * static_cast<int64_t>(sizeof(T))));
  }

  std::shared_ptr<void> scratch_bytes(int64_t bytes);

  CudaDevice& device_;
  Queue queue_;
  std::unique_ptr<Blas> blas_;
};

// c = activation(c + bias), with c taken as zero unless `read_c`. In strided.cu.
void apply_epilogue(Queue queue, const Gemm& product, bool read_c);

// The conversion of conversion.hpp, to a larger element type. In elementwise.cu.
void widen(Queue queue, const Conversion& conversion, const void* from, void* to, int64_t count);

}  // namespace hr::cuda
