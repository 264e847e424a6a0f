// cuBLASLt's descriptors and its product with an epilogue. An algorithm needs the alignments that
// were promised when it was chosen.
#include <array>
#include <bit>
#include <cstring>
#include <deque>

#include "libraries.hpp"
#include "machine.hpp"
#include "products.hpp"

struct cublasLtContext {
  int device;
};

struct hr::cublas::Matmul {
  ComputeType compute;
  Operation a_operation = Operation::none;
  Operation b_operation = Operation::none;
  Epilogue epilogue = Epilogue::none;
  const void* bias = nullptr;
};

struct hr::cublas::Layout {
  DataType type;
  int64_t rows;
  int64_t columns;
  int64_t leading;
};

struct hr::cublas::Preference {
  uint64_t workspace_bytes = 0;
  uint32_t reduction_schemes = 7;
  std::array<uint32_t, 4> alignments{256, 256, 256, 256};  // Of A to D.
};

namespace emulator {
namespace {

using namespace hr::cublas;

template <class Field>
void assign(Field& field, const void* value, size_t bytes) {
  if (bytes != sizeof(Field))
    refuse(cudaErrorInvalidValue, "the attribute has ", sizeof(Field), " bytes, not ", bytes);
  std::memcpy(static_cast<void*>(&field), value, bytes);
}

template <class Descriptor>
Status destroy(Descriptor* descriptor) {
  delete descriptor;
  return Status::success;
}

Status create_lt(LtHandle* handle) {
  static auto* const handles = new std::deque<cublasLtContext>;
  return blas_call([&] { *handle = &handles->emplace_back(cublasLtContext{current_device()}); });
}

Status create_matmul(Matmul** matmul, ComputeType compute, DataType scale_type) {
  return blas_call([&] {
    if (scale_type != DataType::float32) refuse(cudaErrorInvalidValue, "the scale must be float32");
    *matmul = new Matmul{compute};
  });
}

Status set_matmul(Matmul* matmul, MatmulAttribute attribute, const void* value, size_t bytes) {
  return blas_call([&] {
    switch (attribute) {
      case MatmulAttribute::a_operation: return assign(matmul->a_operation, value, bytes);
      case MatmulAttribute::b_operation: return assign(matmul->b_operation, value, bytes);
      case MatmulAttribute::epilogue: return assign(matmul->epilogue, value, bytes);
      case MatmulAttribute::bias: return assign(matmul->bias, value, bytes);
    }
  });
}

Status create_layout(Layout** layout, DataType type, uint64_t rows, uint64_t columns,
                     int64_t leading) {
  *layout = new Layout{type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading};
  return Status::success;
}

Status create_preference(Preference** preference) {
  *preference = new Preference;
  return Status::success;
}

Status set_preference(Preference* preference, PreferenceAttribute attribute, const void* value,
                      size_t bytes) {
  return blas_call([&] {
    if (attribute == PreferenceAttribute::workspace_bytes)
      return assign(preference->workspace_bytes, value, bytes);
    if (attribute == PreferenceAttribute::reduction_schemes)
      return assign(preference->reduction_schemes, value, bytes);
    assign(preference->alignments.at(static_cast<size_t>(attribute) -
                                     static_cast<size_t>(PreferenceAttribute::a_alignment)),
           value, bytes);
  });
}

Status find_algorithm(LtHandle /*handle*/, Matmul* /*matmul*/, Layout* /*a*/, Layout* /*b*/,
                      Layout* /*c*/, Layout* /*d*/, Preference* preference, int /*wanted*/,
                      Heuristic* results, int* found) {
  const Status status = blas_call([&] {
    if (preference->reduction_schemes != static_cast<uint32_t>(ReductionScheme::compute_type)) {
      refuse(cudaErrorNotSupported,
             "with these reduction schemes, cuBLASLt may round partial sums");
    }
    *found = machine().epilogues != 0 ? 1 : 0;
    *results = {.workspaceSize = preference->workspace_bytes};
    std::ranges::copy(preference->alignments, results->algo.data);
  });
  return status == Status::success && *found == 0 ? Status::not_supported : status;
}

Matrix matrix_of(const char* name, const void* data, const Layout& layout, uint64_t alignment,
                 Operation operation = Operation::none) {
  if (std::bit_cast<uintptr_t>(data) % alignment != 0)
    refuse(cudaErrorInvalidValue, name, " is not aligned to ", alignment, " bytes");
  Matrix matrix{name, data, layout.type, layout.rows, layout.columns, layout.leading, 0, operation};
  if (operation != Operation::none) std::swap(matrix.rows, matrix.columns);
  return matrix;
}

Status matmul(LtHandle handle, Matmul* described, const void* alpha, const void* a,
              Layout* a_layout, const void* b, Layout* b_layout, const void* beta, const void* c,
              Layout* c_layout, void* d, Layout* d_layout, const Algorithm* algorithm,
              void* workspace, size_t workspace_bytes, cudaStream_t stream) {
  return blas_call([&] {
    const Product product{
        .compute = described->compute,
        .alpha = *static_cast<const float*>(alpha),
        .a = matrix_of("A", a, *a_layout, algorithm->data[0], described->a_operation),
        .b = matrix_of("B", b, *b_layout, algorithm->data[1], described->b_operation),
        .beta = *static_cast<const float*>(beta),
        .c = matrix_of("C", c, *c_layout, algorithm->data[2]),
        .d = matrix_of("D", d, *d_layout, algorithm->data[3]),
        .epilogue = described->epilogue,
        .bias = described->bias};
    const auto is_result = [&](const Matrix& matrix) {
      return matrix.rows == product.a.rows && matrix.columns == product.b.columns;
    };
    if (product.a.columns != product.b.rows || !is_result(product.c) || !is_result(product.d))
      refuse(cudaErrorInvalidValue, "the matrices' sizes do not agree");
    queue_product(product, handle->device, stream, workspace, workspace_bytes);
    ++machine().fused_products;
  });
}

}  // namespace

Symbols cublas_lt_symbols() {
  return {
      {"cublasLtCreate", symbol<LtCreate>(create_lt)},
      {"cublasLtMatmulDescCreate", symbol<LtMatmulDescCreate>(create_matmul)},
      {"cublasLtMatmulDescDestroy", symbol<LtMatmulDescDestroy>(destroy)},
      {"cublasLtMatmulDescSetAttribute", symbol<LtMatmulDescSetAttribute>(set_matmul)},
      {"cublasLtMatrixLayoutCreate", symbol<LtMatrixLayoutCreate>(create_layout)},
      {"cublasLtMatrixLayoutDestroy", symbol<LtMatrixLayoutDestroy>(destroy)},
      {"cublasLtMatmulPreferenceCreate", symbol<LtMatmulPreferenceCreate>(create_preference)},
      {"cublasLtMatmulPreferenceDestroy", symbol<LtMatmulPreferenceDestroy>(destroy)},
      {"cublasLtMatmulPreferenceSetAttribute",
       symbol<LtMatmulPreferenceSetAttribute>(set_preference)},
      {"cublasLtMatmulAlgoGetHeuristic", symbol<LtMatmulAlgoGetHeuristic>(find_algorithm)},
      {"cublasLtMatmul", symbol<LtMatmul>(matmul)},
  };
}

}  // namespace emulator
