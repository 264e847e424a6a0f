#pragma once

#include <string>

#include "base/error.hpp"
#include "base/os.hpp"

namespace hr::cuda {

// One of NVIDIA's libraries, loaded at run time so that Headrace also loads where it is missing.
class SharedLibrary {
 public:
  // Converts to whichever function pointer it initialises.
  struct Symbol {
    void* address;

    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };

  SharedLibrary(const std::string& file_name, const char* title, const std::string& remedy)
      : title_(title) {
    std::string error;
    handle_ = os::load_library(file_name, error);
    if (handle_ == nullptr) {
      fail(Code::device, title, " could not be loaded (", error, "); ", remedy);
    }
  }

  Symbol function(const char* name) const {
    void* address = os::find_symbol(handle_, name);
    if (address == nullptr) fail(Code::device, title_, " is too old: it has no ", name);
    return {address};
  }

 private:
  const char* title_;
  void* handle_;
};

}  // namespace hr::cuda
