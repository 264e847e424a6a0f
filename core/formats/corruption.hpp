#pragma once

#include <string_view>

#include "base/error.hpp"

namespace hr {

// Runs `read` on a part of a file. A bad name, shape or size that it meets is then the file's
// fault and not the caller's, and is reported as such.
template <class Read>
decltype(auto) expect_intact(std::string_view path, std::string_view part, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    if (error.code() == Code::memory || error.code() == Code::io) throw;
    fail(Code::format, path, ": ", part, " is corrupt: ", error.what());
  }
}

}  // namespace hr
