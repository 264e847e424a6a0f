#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/file.hpp"

namespace hr {

// Where the writer of a format puts its bytes: in an os::AtomicFile, or in memory.
class Destination {
 public:
  Destination() = default;  // Memory.
  explicit Destination(std::string_view path) : path_(path) {}

  // For messages.
  std::string_view name() const { return path_ ? std::string_view(*path_) : os::kNameOfBytes; }

  // Creates the file or takes the memory. Exactly `size` bytes must be written before `commit`.
  void open(int64_t size);
  void write(const void* data, int64_t bytes);
  void write(std::string_view text) { write(text.data(), std::ssize(text)); }
  void commit();

  // What was written to memory. It outlives this object.
  const std::shared_ptr<std::byte>& memory() const { return memory_; }
  int64_t size() const { return size_; }

 private:
  std::optional<std::string> path_;
  std::optional<os::AtomicFile> file_;
  std::shared_ptr<std::byte> memory_;
  int64_t size_ = 0;
  int64_t written_ = 0;
};

}  // namespace hr
