#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace hr::os {

// What messages call a file that is in memory.
inline constexpr std::string_view kNameOfBytes = "<bytes>";

// A regular file or the same bytes in memory, open for reading from any thread. Errors name its
// path.
class File {
 public:
  explicit File(std::string_view path);

  // Borrows `memory`, which must outlive this object and what `map` returns.
  explicit File(std::span<const std::byte> memory);

  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  const std::string& path() const { return path_; }
  bool in_memory() const { return descriptor_ < 0; }

  // As it was when the file was opened.
  int64_t size() const { return size_; }

  // Reads all the bytes, or fails.
  void read(int64_t offset, int64_t bytes, void* out) const;

  // The whole file as read-only memory, which outlives this object. Null if it is empty.
  std::shared_ptr<const std::byte> map() const;

 private:
  void read_from_disk(int64_t offset, int64_t bytes, void* out) const;
  std::shared_ptr<const std::byte> map_from_disk() const;
  void close_on_disk() const;

  std::string path_;
  int descriptor_ = -1;
  int64_t size_ = 0;
  const std::byte* memory_ = nullptr;
};

// A file that appears under its path whole, or not at all. It is written under a temporary name in
// the same folder, so a failure or a kill before `commit` ends leaves any old file as it was.
// A file that is replaced passes on its permissions, and a symbolic link is written through.
class AtomicFile {
 public:
  // Refuses a path that holds a read-only file, a folder, a pipe or a device.
  explicit AtomicFile(std::string_view path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  // Removes what was not committed.
  ~AtomicFile();

  // Not buffered.
  void write(const void* data, int64_t bytes);
  void write(std::string_view text) { write(text.data(), std::ssize(text)); }

  // Flushes the file to the disk, and gives it its name.
  void commit();

 private:
  std::string path_;
  std::string target_;     // Where the links of `path_` lead.
  std::string temporary_;  // Empty once committed.
  int descriptor_ = -1;
};

// A file that only grows, and is created if need be.
class LogFile {
 public:
  explicit LogFile(std::string_view path);
  LogFile(const LogFile&) = delete;
  LogFile& operator=(const LogFile&) = delete;
  ~LogFile();

  // Other processes see the record on return. If it cannot be written whole, none of it stays.
  void append(std::string_view record);

 private:
  std::string path_;
  int descriptor_;
};

// Makes a folder and those above it, unless they exist.
void make_folders(std::string_view path);

// The folder that holds `path`, from its text alone: "." for a bare name.
std::string folder_of(std::string_view path);

// The absolute path of something that exists, with no link, "." or "..", and with '/' between its
// parts on every system.
std::string real_path(std::string_view path);

}  // namespace hr::os
