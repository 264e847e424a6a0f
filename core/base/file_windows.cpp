// A descriptor here is a HANDLE, of which Windows promises that only 32 bits matter.
#include <algorithm>
#include <atomic>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/win32.hpp"

namespace hr::os {
namespace {

constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
constexpr int64_t kLargestTransfer = int64_t{1} << 30;
constexpr std::string_view kSeparators = "/\\";

[[noreturn]] void fail_with(DWORD error, const char* verb, const std::string& path) {
  const bool missing = error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND;
  const bool no_memory = error == ERROR_NOT_ENOUGH_MEMORY || error == ERROR_OUTOFMEMORY;
  const Code code = missing ? Code::not_found : no_memory ? Code::memory : Code::io;
  fail(code, "cannot ", verb, " ", path, ": ", describe_error(error));
}

HANDLE handle_of(int descriptor) { return LongToHandle(descriptor); }

// Negative if it fails. Folders open too, so that the caller can say that they are folders.
int open_path(std::string_view path, DWORD access, DWORD disposition,
              SECURITY_ATTRIBUTES* security = nullptr) {
  return HandleToLong(CreateFileW(to_windows_path(path).c_str(), access, kShareAll, security,
                                  disposition, FILE_FLAG_BACKUP_SEMANTICS, nullptr));
}

// Closes a descriptor at the end of a scope, unless it has been passed on.
class Opened {
 public:
  explicit Opened(int descriptor) : descriptor_(descriptor), error_(GetLastError()) {}
  Opened(const Opened&) = delete;
  Opened& operator=(const Opened&) = delete;
  ~Opened() {
    if (descriptor_ >= 0) CloseHandle(handle());
  }

  DWORD error() const { return descriptor_ < 0 ? error_ : ERROR_SUCCESS; }
  HANDLE handle() const { return handle_of(descriptor_); }
  int pass_on() { return std::exchange(descriptor_, -1); }

 private:
  int descriptor_;
  DWORD error_;
};

// Gives the size.
int64_t require_regular(const Opened& file, const char* verb, const std::string& path) {
  if (GetFileType(file.handle()) != FILE_TYPE_DISK) {
    fail(Code::io, "cannot ", verb, " ", path, ": it is a pipe or a device, not a file");
  }
  BY_HANDLE_FILE_INFORMATION facts{};
  if (GetFileInformationByHandle(file.handle(), &facts) == 0) fail_with(GetLastError(), verb, path);
  if ((facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0) {
    fail(Code::io, "cannot ", verb, " ", path, ": it is a folder, not a file");
  }
  return int64_t{facts.nFileSizeHigh} << 32 | facts.nFileSizeLow;
}

std::string final_path(const Opened& file, const std::string& path) {
  std::wstring wide(GetFinalPathNameByHandleW(file.handle(), nullptr, 0, 0) + 1, L'\0');
  const DWORD length = GetFinalPathNameByHandleW(file.handle(), wide.data(), wide.size(), 0);
  if (length == 0 || length >= wide.size()) fail_with(GetLastError(), "open", path);
  std::string text = to_utf8({wide.data(), length});
  std::ranges::replace(text, '\\', '/');
  if (text.starts_with("//?/UNC/")) return "/" + text.substr(7);
  return text.starts_with("//?/") ? text.substr(4) : text;
}

// Who may do what with a file. Empty where the file system does not keep that.
std::vector<std::byte> permissions_of(const Opened& file) {
  DWORD bytes = 0;
  GetKernelObjectSecurity(file.handle(), DACL_SECURITY_INFORMATION, nullptr, 0, &bytes);
  std::vector<std::byte> permissions(bytes);
  if (GetKernelObjectSecurity(file.handle(), DACL_SECURITY_INFORMATION, permissions.data(), bytes,
                              &bytes) == 0) {
    permissions.clear();
  }
  return permissions;
}

// ERROR_SUCCESS, or the error that stopped it.
DWORD write_all(int descriptor, const void* data, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    DWORD put = 0;
    if (WriteFile(handle_of(descriptor), static_cast<const char*>(data) + done,
                  std::min(bytes - done, kLargestTransfer), &put, nullptr) == 0) {
      return GetLastError();
    }
    done += put;
  }
  return ERROR_SUCCESS;
}

// Windows cannot replace a file that is open. Virus scanners and indexers open new files for a
// moment, so this waits for up to a second.
DWORD replace_file(const std::wstring& from, const std::wstring& to) {
  constexpr int kTries = 20;
  constexpr DWORD kPauseMilliseconds = 50;
  for (int tries = 1;; ++tries) {
    if (MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH)) {
      return ERROR_SUCCESS;
    }
    const DWORD error = GetLastError();
    if (error != ERROR_ACCESS_DENIED && error != ERROR_SHARING_VIOLATION) return error;
    if (tries == kTries) return ERROR_SHARING_VIOLATION;
    Sleep(kPauseMilliseconds);
  }
}

bool is_folder(std::string_view path) {
  const DWORD attributes = GetFileAttributesW(to_windows_path(path).c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
}

}  // namespace

File::File(std::string_view path) : path_(path) {
  Opened file(open_path(path_, GENERIC_READ, OPEN_EXISTING));
  if (file.error() != ERROR_SUCCESS) fail_with(file.error(), "open", path_);
  size_ = require_regular(file, "read", path_);
  descriptor_ = file.pass_on();
}

void File::close_on_disk() const { CloseHandle(handle_of(descriptor_)); }

void File::read_from_disk(int64_t offset, int64_t bytes, void* out) const {
  for (int64_t done = 0; done < bytes;) {
    OVERLAPPED position{};
    position.Offset = static_cast<DWORD>(offset + done);
    position.OffsetHigh = static_cast<DWORD>((offset + done) >> 32);
    DWORD got = 0;
    if (ReadFile(handle_of(descriptor_), static_cast<char*>(out) + done,
                 std::min(bytes - done, kLargestTransfer), &got, &position) == 0) {
      if (const DWORD error = GetLastError(); error != ERROR_HANDLE_EOF) {
        fail_with(error, "read", path_);
      }
    }
    if (got == 0) fail(Code::io, "cannot read ", path_, ": it has shrunk since it was opened");
    done += got;
  }
}

std::shared_ptr<const std::byte> File::map_from_disk() const {
  HANDLE mapping =
      CreateFileMappingW(handle_of(descriptor_), nullptr, PAGE_READONLY, 0, 0, nullptr);
  if (mapping == nullptr) fail_with(GetLastError(), "map", path_);
  void* memory = MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, size_);
  const DWORD error = GetLastError();
  CloseHandle(mapping);  // The view keeps it.
  if (memory == nullptr) fail_with(error, "map", path_);
  return {static_cast<std::byte*>(memory), [](std::byte* data) { UnmapViewOfFile(data); }};
}

AtomicFile::AtomicFile(std::string_view path) : path_(path), target_(path) {
  if (path_.empty()) fail(Code::value, "cannot write a file whose path is empty");
  if (is_folder(path_)) fail(Code::io, "cannot write ", path_, ": it is a folder, not a file");
  std::vector<std::byte> permissions;
  const Opened old(open_path(path_, GENERIC_WRITE, OPEN_EXISTING));
  if (old.error() == ERROR_SUCCESS) {
    require_regular(old, "write", path_);
    target_ = final_path(old, path_);
    permissions = permissions_of(old);
  } else if (old.error() != ERROR_FILE_NOT_FOUND) {
    fail_with(old.error(), "write", path_);
  }

  SECURITY_ATTRIBUTES security{sizeof security, permissions.empty() ? nullptr : permissions.data()};
  static std::atomic<uint64_t> attempts{0};
  while (descriptor_ < 0) {
    temporary_ =
        concat(folder_of(target_), "/.headrace-", GetCurrentProcessId(), "-", attempts++, ".tmp");
    Opened file(open_path(temporary_, GENERIC_WRITE, CREATE_NEW, &security));
    if (file.error() != ERROR_SUCCESS && file.error() != ERROR_FILE_EXISTS) {
      fail_with(file.error(), "write", path_);
    }
    descriptor_ = file.pass_on();
  }
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) CloseHandle(handle_of(descriptor_));
  if (!temporary_.empty()) DeleteFileW(to_windows_path(temporary_).c_str());
}

void AtomicFile::write(const void* data, int64_t bytes) {
  if (const DWORD error = write_all(descriptor_, data, bytes)) fail_with(error, "write", path_);
}

void AtomicFile::commit() {
  if (FlushFileBuffers(handle_of(descriptor_)) == 0 ||
      CloseHandle(handle_of(std::exchange(descriptor_, -1))) == 0) {
    fail_with(GetLastError(), "write", path_);
  }
  if (const DWORD error = replace_file(to_windows_path(temporary_), to_windows_path(target_))) {
    fail_with(error, "write", path_);
  }
  temporary_.clear();
}

LogFile::LogFile(std::string_view path) : path_(path) {
  Opened file(open_path(path_, GENERIC_WRITE, OPEN_ALWAYS));
  if (file.error() != ERROR_SUCCESS) fail_with(file.error(), "write", path_);
  require_regular(file, "write", path_);
  descriptor_ = file.pass_on();
}

LogFile::~LogFile() { CloseHandle(handle_of(descriptor_)); }

void LogFile::append(std::string_view record) {
  HANDLE handle = handle_of(descriptor_);
  LARGE_INTEGER end{};
  if (SetFilePointerEx(handle, {}, &end, FILE_END) == 0) fail_with(GetLastError(), "write", path_);
  if (const DWORD error = write_all(descriptor_, record.data(), std::ssize(record))) {
    if (SetFilePointerEx(handle, end, nullptr, FILE_BEGIN) != 0) SetEndOfFile(handle);
    fail_with(error, "write", path_);
  }
}

// From the end backwards, because a drive or a server's share at the front cannot be made.
void make_folders(std::string_view path) {
  if (is_folder(path)) return;
  if (const std::string above = folder_of(path); above.size() < path.size()) make_folders(above);
  if (CreateDirectoryW(to_windows_path(path).c_str(), nullptr) != 0) return;
  const DWORD error = GetLastError();
  if (!is_folder(path)) fail_with(error, "make the folder", std::string(path));
}

std::string folder_of(std::string_view path) {
  const size_t drive = path.size() >= 2 && path[1] == ':' ? 2 : 0;
  const size_t slash = path.find_last_of(kSeparators);
  if (slash == std::string_view::npos) return concat(path.substr(0, drive), ".");
  return std::string(path.substr(0, std::max(slash, drive + 1)));
}

std::string real_path(std::string_view path) {
  const std::string given(path);
  const Opened file(open_path(given, 0, OPEN_EXISTING));
  if (file.error() != ERROR_SUCCESS) fail_with(file.error(), "open", given);
  return final_path(file, given);
}

}  // namespace hr::os
