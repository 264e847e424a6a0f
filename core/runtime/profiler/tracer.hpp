#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "tensor/trace.hpp"

namespace hr {

// A recording that ends as a file in Chrome's trace event format, which Perfetto also reads.
class Tracer {
 public:
  // Refuses a path that cannot be written, before any work is spent. 0 events means the default.
  Tracer(std::string_view path, int64_t most_events);

  // After a failure it may be called again. After a success it does nothing.
  void close();

 private:
  std::string path_;
  std::mutex mutex_;
  std::unique_ptr<Recording> recording_;  // Null once the file is written.
};

}  // namespace hr
