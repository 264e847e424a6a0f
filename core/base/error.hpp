// The core's one exception type.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "base/text.hpp"

namespace hr {

// The values are those of hr_status, where each is described.
enum class Code : int32_t {
  value = 2,
  shape,
  dtype,
  name,
  index,
  overflow,
  memory,
  io,
  not_found,
  format,
  device,
  state,
  handle,
  callback,
  internal,
  non_finite,
  interrupted,
};

class Error : public std::runtime_error {
 public:
  Error(Code code, const std::string& message) : std::runtime_error(message), code_(code) {}

  Code code() const { return code_; }

 private:
  Code code_;
};

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Code code, const Parts&... parts) {
  throw Error(code, concat(parts...));
}

// Runs `work`, and puts `describe()` in front of the message of any Error that it throws.
template <class Describe, class Work>
decltype(auto) with_context(Describe describe, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(error.code(), describe(), ": ", error.what());
  }
}

}  // namespace hr
