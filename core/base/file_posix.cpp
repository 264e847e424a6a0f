#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/error.hpp"
#include "base/file.hpp"

namespace hr::os {
namespace {

[[noreturn]] void fail_with(int error, const char* verb, const std::string& path) {
  const Code code = error == ENOENT ? Code::not_found : error == ENOMEM ? Code::memory : Code::io;
  fail(code, "cannot ", verb, " ", path, ": ", std::generic_category().message(error));
}

constexpr mode_t kNewFileMode = 0666;  // Less the umask.

void require_regular(const struct stat& status, const char* verb, const std::string& path) {
  if (S_ISREG(status.st_mode)) return;
  fail(Code::io, "cannot ", verb, " ", path, ": it is ",
       S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device", ", not a file");
}

// 0, or the error that stopped it.
int write_all(int descriptor, const void* data, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t put = ::write(descriptor, static_cast<const char*>(data) + done, bytes - done);
    if (put < 0 && errno != EINTR) return errno;
    if (put > 0) done += put;
  }
  return 0;
}

// Unlike real_path, this also follows a link to a file that does not exist yet.
std::string follow_links(const std::string& path) {
  constexpr int kMostLinks = 40;
  std::string target = path;
  std::array<char, PATH_MAX> link{};
  for (int followed = 0; followed < kMostLinks; ++followed) {
    const ssize_t length = readlink(target.c_str(), link.data(), link.size());
    if (length <= 0) return target;
    target = concat(link[0] == '/' ? "" : folder_of(target) + "/",
                    std::string_view(link.data(), length));
  }
  fail_with(ELOOP, "write", path);
}

// Makes a rename last through a power cut. Not every file system can, and the file is whole either
// way, so failure is ignored.
void flush_folder(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_DIRECTORY);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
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
  require_regular(status, "read", path_);
}

void File::close_on_disk() const { close(descriptor_); }

void File::read_from_disk(int64_t offset, int64_t bytes, void* out) const {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t got =
        pread(descriptor_, static_cast<char*>(out) + done, bytes - done, offset + done);
    if (got == 0) fail(Code::io, "cannot read ", path_, ": it has shrunk since it was opened");
    if (got < 0 && errno != EINTR) fail_with(errno, "read", path_);
    if (got > 0) done += got;
  }
}

std::shared_ptr<const std::byte> File::map_from_disk() const {
  void* memory = mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor_, 0);
  if (memory == MAP_FAILED) fail_with(errno, "map", path_);
  return {static_cast<std::byte*>(memory), [size = size_](std::byte* data) { munmap(data, size); }};
}

AtomicFile::AtomicFile(std::string_view path) : path_(path), target_(follow_links(path_)) {
  if (path_.empty()) fail(Code::value, "cannot write a file whose path is empty");
  struct stat old{};
  const bool replaces = stat(path_.c_str(), &old) == 0;
  if (!replaces && errno != ENOENT) fail_with(errno, "write", path_);
  if (replaces) require_regular(old, "write", path_);
  if (replaces && access(path_.c_str(), W_OK) != 0) fail_with(errno, "write", path_);

  static std::atomic<uint64_t> attempts{0};
  while (descriptor_ < 0) {
    temporary_ = concat(folder_of(target_), "/.headrace-", getpid(), "-", attempts++, ".tmp");
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                       replaces ? S_IRUSR | S_IWUSR : kNewFileMode);
    if (descriptor_ < 0 && errno != EEXIST) fail_with(errno, "write", path_);
  }
  if (!replaces) return;
  // Only root may give a file away, and not every file system has owners and modes.
  if (fchown(descriptor_, old.st_uid, old.st_gid) != 0) {
    std::ignore = fchown(descriptor_, geteuid(), old.st_gid);
  }
  fchmod(descriptor_, old.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(const void* data, int64_t bytes) {
  if (const int error = write_all(descriptor_, data, bytes)) fail_with(error, "write", path_);
}

void AtomicFile::commit() {
  if (fsync(descriptor_) != 0 || close(std::exchange(descriptor_, -1)) != 0 ||
      rename(temporary_.c_str(), target_.c_str()) != 0) {
    fail_with(errno, "write", path_);
  }
  temporary_.clear();
  flush_folder(folder_of(target_));
}

LogFile::LogFile(std::string_view path)
    : path_(path),
      descriptor_(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, kNewFileMode)) {
  if (descriptor_ < 0) fail_with(errno, "write", path_);
}

LogFile::~LogFile() { close(descriptor_); }

void LogFile::append(std::string_view record) {
  const off_t end = lseek(descriptor_, 0, SEEK_END);
  if (const int error = write_all(descriptor_, record.data(), std::ssize(record))) {
    std::ignore = ftruncate(descriptor_, end);
    fail_with(error, "write", path_);
  }
}

void make_folders(std::string_view path) {
  constexpr mode_t kNewFolderMode = 0777;
  for (size_t end = 0; end != std::string_view::npos;) {
    end = path.find('/', end + 1);
    const std::string folder(path.substr(0, end));
    if (mkdir(folder.c_str(), kNewFolderMode) == 0) continue;
    const int error = errno == EEXIST ? ENOTDIR : errno;
    struct stat status{};
    if (stat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) {
      fail_with(error, "make the folder", folder);
    }
  }
}

std::string folder_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

std::string real_path(std::string_view path) {
  const std::string given(path);
  std::array<char, PATH_MAX> resolved{};
  if (realpath(given.c_str(), resolved.data()) == nullptr) fail_with(errno, "open", given);
  return resolved.data();
}

}  // namespace hr::os
