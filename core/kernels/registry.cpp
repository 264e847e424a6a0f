#include "kernels/registry.hpp"

#include "base/error.hpp"
#include "kernels/context.hpp"

namespace hr {
namespace {

// bfloat16 goes to float32's kernel, which refuses it if it takes plain pointers.
int index_of(DType dtype) {
  return dtype == DType::bfloat16 ? 0 : static_cast<int>(dtype) - static_cast<int>(kDTypes[0]);
}

}  // namespace

void refuse_reinterpretation(DType held, DType wanted) {
  fail(Code::dtype, "a kernel for ", wanted, " was given ", held);
}

KernelTable::Erased KernelTable::find(BackendKind backend, DType dtype) const {
  return functions_[static_cast<int>(backend)][index_of(dtype)];
}

void KernelTable::set(BackendKind backend, DType dtype, Erased function) {
  functions_[static_cast<int>(backend)][index_of(dtype)] = function;
}

KernelTable::Invocation::Invocation(const KernelTable& kernel, KernelContext& context, DType dtype)
    : context_(context), function_(kernel.find(context.backend().kind, dtype)) {
  if (function_ == nullptr) {
    fail(Code::dtype, context.backend().device.name(), " has no kernel ", quote(kernel.name_),
         " for ", dtype);
  }
  scratch_mark_ = context.workspace().enter();
}

KernelTable::Invocation::~Invocation() { context_.workspace().leave(scratch_mark_); }

}  // namespace hr
