#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace hr::os {

// A regular file, open for reading from any thread. Errors name its path.
class File {
 public:
  explicit File(std::string_view path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  const std::string& path() const { return path_; }

  // As it was when the file was opened.
  int64_t size() const { return size_; }

  // Reads all the bytes, or fails.
  void read(int64_t offset, int64_t bytes, void* out) const;

  // The whole file as read-only memory, which outlives this object. Null if it is empty.
  std::shared_ptr<const std::byte> map() const;

 private:
  std::string path_;
  int descriptor_;
  int64_t size_ = 0;
};

}  // namespace hr::os
