// The libraries that the back end loads at run time. The emulator's build renames its calls of
// os::load_library and os::find_symbol, so that they find these.
#pragma once

#include <map>
#include <string_view>

namespace emulator {

using Symbols = std::map<std::string_view, void*>;

template <class Function>
void* symbol(Function* function) {
  return reinterpret_cast<void*>(function);
}

Symbols cublas_symbols();
Symbols cublas_lt_symbols();
Symbols nccl_symbols();

}  // namespace emulator
