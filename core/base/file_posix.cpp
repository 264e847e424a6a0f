#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/error.hpp"
#include "base/file.hpp"

namespace hr::os {
namespace {

[[noreturn]] void fail_with(int error, const char* verb, const std::string& path) {
  const Code code = error == ENOENT ? Code::not_found : error == ENOMEM ? Code::memory : Code::io;
  fail(code, "cannot ", verb, " ", path, ": ", std::generic_category().message(error));
}

}  // namespace

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
File::File(std::string_view path)
    : path_(path), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) fail_with(errno, "open", path_);
  struct stat status{};
  const int error = fstat(descriptor_, &status) == 0 ? 0 : errno;
  size_ = status.st_size;
  if (error == 0 && S_ISREG(status.st_mode)) return;
  close(descriptor_);
  if (error != 0) fail_with(error, "open", path_);
  fail(Code::io, "cannot read ", path_, ": it is ",
       S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device", ", not a file");
}

File::~File() { close(descriptor_); }

void File::read(int64_t offset, int64_t bytes, void* out) const {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t got =
        pread(descriptor_, static_cast<char*>(out) + done, bytes - done, offset + done);
    if (got == 0) fail(Code::io, "cannot read ", path_, ": it has shrunk since it was opened");
    if (got < 0 && errno != EINTR) fail_with(errno, "read", path_);
    if (got > 0) done += got;
  }
}

std::shared_ptr<const std::byte> File::map() const {
  if (size_ == 0) return nullptr;
  void* memory = mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor_, 0);
  if (memory == MAP_FAILED) fail_with(errno, "map", path_);
  return {static_cast<std::byte*>(memory), [size = size_](std::byte* data) { munmap(data, size); }};
}

}  // namespace hr::os
