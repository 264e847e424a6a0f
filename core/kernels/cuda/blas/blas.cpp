#include "kernels/cuda/blas/blas.hpp"

#include "base/error.hpp"
#include "base/os.hpp"
#include "kernels/cuda/device/shared_library.hpp"
#include "kernels/expression.hpp"

namespace hr::cuda {
namespace {

SharedLibrary load(const char* name) {
  return {concat("lib", name, ".so.", kMajorVersion), "cuBLAS",
          concat("install it with `pip install \"headrace[cuda]\"`, or put the cuBLAS of CUDA ",
                 kMajorVersion, " on LD_LIBRARY_PATH")};
}

struct Functions {
  // libcublas needs it, and cannot find it by itself in a folder that the system does not search.
  SharedLibrary dependency = load("cublasLt");
  SharedLibrary library = load("cublas");
  cublas::Create_v2* create = library.function("cublasCreate_v2");
  cublas::SetStream_v2* set_stream = library.function("cublasSetStream_v2");
  cublas::SetMathMode* set_math_mode = library.function("cublasSetMathMode");
  cublas::GetStatusString* describe = library.function("cublasGetStatusString");
  cublas::Sgemm_v2_64* gemm = library.function("cublasSgemm_v2_64");
  cublas::SgemmStridedBatched_64* batched_gemm = library.function("cublasSgemmStridedBatched_64");
};

const Functions& functions() {
  static const Functions loaded;
  return loaded;
}

cublas::MathMode math_mode() {
  const std::string setting = os::environment("HEADRACE_TF32");
  if (setting.empty() || setting == "0") return cublas::MathMode::float32;
  if (setting == "1") return cublas::MathMode::tf32;
  fail(Code::value, "HEADRACE_TF32 must be 0 or 1, not ", quote(setting));
}

cublas::Operation operation(const MatrixOperand& matrix) {
  return matrix.transposed ? cublas::Operation::transpose : cublas::Operation::none;
}

}  // namespace

Blas::Blas(Queue queue) : context_(queue.context), mode_(math_mode()) {
  const Context::Scope scope(context_);
  handle_for(queue.stream, mode_);
}

cublas::Handle Blas::handle_for(cudaStream_t stream, cublas::MathMode mode) {
  if (!handles_.contains(stream)) {
    cublas::Handle handle = nullptr;
    check(functions().create(&handle), "start cuBLAS");
    check(functions().set_stream(handle, stream), "give cuBLAS its stream");
    handles_[stream] = {handle, cublas::MathMode::float32};  // cuBLAS's default.
  }
  Handle& found = handles_.at(stream);
  if (found.mode != mode) {
    check(functions().set_math_mode(found.handle, mode), "set cuBLAS's precision");
    found.mode = mode;
  }
  return found.handle;
}

// Read as column-major, a row-major matrix is its own transpose, so this computes c' = b' a'.
void Blas::multiply(Queue queue, const Gemm& product, cublas::MathMode mode) {
  const MatrixOperand& a = product.a;
  const MatrixOperand& b = product.b;
  const float alpha = 1;
  const float beta = product.accumulate ? 1 : 0;
  const Context::Scope scope(context_);
  const std::lock_guard lock(mutex_);
  cublas::Handle handle = handle_for(queue.stream, mode);
  const cublas::Status status =
      product.batches == 1
          ? functions().gemm(handle, operation(b), operation(a), product.n, product.m, product.k,
                             &alpha, b.data, b.row_stride, a.data, a.row_stride, &beta, product.c,
                             product.c_row_stride)
          : functions().batched_gemm(handle, operation(b), operation(a), product.n, product.m,
                                     product.k, &alpha, b.data, b.row_stride, b.batch_stride,
                                     a.data, a.row_stride, a.batch_stride, &beta, product.c,
                                     product.c_row_stride, product.c_batch_stride, product.batches);
  check(status, "multiply matrices");
}

void Blas::check(cublas::Status status, const char* action) const {
  if (status == cublas::Status::success) return;
  fail(status == cublas::Status::allocation_failed ? Code::memory : Code::device,
       context_.description(), " could not ", action, ": ", functions().describe(status));
}

}  // namespace hr::cuda
