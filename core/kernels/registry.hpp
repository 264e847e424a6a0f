// How kernels are declared, registered and called. A family's header declares a Kernel, and a back
// end registers its function for some dtypes in the file that defines it:
//
//   inline constinit Kernel<void(Axis axis, Input x, int64_t* y)> argmax{"argmax"};
//   const auto kReductions = Registrar(BackendKind::cpu).add<argmax>(kernel::argmax);
//   kernel::argmax(context, axis, x, y);
//
// Pointers are the device's, aligned only to their element size, and calls are queued on its
// compute stream. Any count may be zero. Results overlap no operand unless that is stated, and
// equal arguments give equal bits.
#pragma once

#include <cstdint>
#include <iterator>
#include <type_traits>

#include "kernels/pointers.hpp"

namespace hr {

class KernelContext;

// `none` has no kernels, so compiling for it lowers every op that can be lowered.
enum class BackendKind : uint8_t { none, cpu, cuda, count };

// A kernel's implementations, by back end and dtype.
class KernelTable {
 public:
  explicit constexpr KernelTable(const char* name) : name_(name) {}

  bool supports(BackendKind backend, DType dtype) const { return find(backend, dtype) != nullptr; }

 protected:
  using Erased = void (*)();

  // Finds the implementation or raises. At its end, the scratch memory that it took is free again.
  class Invocation {
   public:
    Invocation(const KernelTable& kernel, KernelContext& context, DType dtype);
    Invocation(const Invocation&) = delete;
    Invocation& operator=(const Invocation&) = delete;
    ~Invocation();

    Erased function() const { return function_; }

   private:
    KernelContext& context_;
    Erased function_;
    int64_t scratch_mark_;
  };

  Erased find(BackendKind backend, DType dtype) const;
  void set(BackendKind backend, DType dtype, Erased function);

 private:
  const char* name_;
  Erased functions_[static_cast<int>(BackendKind::count)][std::size(kDTypes)] = {};
};

template <class Signature>
class Kernel;

// The first argument that has a `dtype` chooses the implementation. Without one, it is float32's.
template <class Result, class... Arguments>
class Kernel<Result(Arguments...)> : public KernelTable {
 public:
  using KernelTable::KernelTable;

  Result operator()(KernelContext& context, Arguments... arguments) const {
    const Invocation invocation(*this, context, first_dtype(arguments...));
    return reinterpret_cast<Implementation>(invocation.function())(context, arguments...);
  }

  // `Function` may take plain pointers for Input and Output, and may leave out the context.
  template <auto Function>
  void implement(BackendKind backend, DType dtype) {
    const Implementation adapter = []([[maybe_unused]] KernelContext& context,
                                      Arguments... arguments) {
      if constexpr (std::is_invocable_v<decltype(Function), Arguments...>) {
        return Function(arguments...);
      } else {
        return Function(context, arguments...);
      }
    };
    set(backend, dtype, reinterpret_cast<Erased>(adapter));
  }

 private:
  using Implementation = Result (*)(KernelContext&, Arguments...);

  static DType first_dtype() { return DType::float32; }

  template <class First, class... Rest>
  static DType first_dtype([[maybe_unused]] const First& first,
                           [[maybe_unused]] const Rest&... rest) {
    if constexpr (requires { first.dtype; }) {
      return first.dtype;
    } else {
      return first_dtype(rest...);
    }
  }
};

// Registers a file's kernels before main, as the initializer of a constant.
class Registrar {
 public:
  explicit Registrar(BackendKind backend) : backend_(backend) {}

  template <auto Function, class Signature>
  Registrar add(Kernel<Signature>& kernel, DType dtype = DType::float32) const {
    kernel.template implement<Function>(backend_, dtype);
    return *this;
  }

  template <auto Function, class Signature>
  Registrar add_for_all_dtypes(Kernel<Signature>& kernel) const {
    for (const DType dtype : kDTypes) add<Function>(kernel, dtype);
    return *this;
  }

 private:
  BackendKind backend_;
};

}  // namespace hr
