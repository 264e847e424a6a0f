// What core/base promises on every system. Names are checked through std::filesystem, which has its
// own way to the system's, so that a mistake cannot cancel itself out.

#include "base/os.hpp"

#include <chrono>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

#include "base/file.hpp"
#include "check.hpp"

namespace hr {
namespace {

namespace fs = std::filesystem;

#ifdef _WIN32
constexpr const char* kSystemLibrary = "kernel32.dll";
constexpr const char* kSystemFunction = "GetTickCount";
#else
constexpr const char* kSystemLibrary = "libm.so.6";
constexpr const char* kSystemFunction = "cos";
#endif

fs::path native(const std::string& utf8) { return std::u8string(utf8.begin(), utf8.end()); }

// No single code page holds its name, part of which takes a surrogate pair in UTF-16.
class ScratchFolder {
 public:
  ScratchFolder() { fs::create_directory(native(path_)); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(native(path_), ignored);
  }

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return concat(path_, "/", name); }
  int64_t entries() const { return std::distance(fs::directory_iterator(native(path_)), {}); }

 private:
  std::string path_ =
      concat("données 数据 🌊 ", std::chrono::steady_clock::now().time_since_epoch().count());
};

std::string contents(const std::string& path) {
  const os::File file(path);
  std::string text(file.size(), '\0');
  file.read(0, file.size(), text.data());
  return text;
}

void save(const std::string& path, std::string_view text) {
  os::AtomicFile file(path);
  file.write(text);
  file.commit();
}

TEST(os_reads_and_maps_a_file_with_a_name_beyond_ascii) {
  const ScratchFolder folder;
  const std::string path = folder / "вода.bin";
  const std::string text = "line\r\nend\x1a\n";  // A text mode would change these.
  std::ofstream(native(path), std::ios::binary) << text;
  CHECK_EQUAL(contents(path), text);
  const auto mapped = os::File(path).map();
  CHECK(std::memcmp(mapped.get(), text.data(), text.size()) == 0);

  std::string part(3, '\0');
  os::File(path).read(6, 3, part.data());
  CHECK_EQUAL(part, "end");
  CHECK_FAILS(Code::io, "has shrunk", os::File(path).read(std::ssize(text) - 1, 3, part.data()));
  CHECK_FAILS(Code::not_found, folder / "нет", contents(folder / "нет"));
  CHECK_FAILS(Code::io, "it is a folder", contents(folder.path()));
}

TEST(os_replaces_a_file_only_on_commit) {
  const ScratchFolder folder;
  const std::string path = folder / "模型.bin";
  save(path, "old");
  CHECK_EQUAL(fs::file_size(native(path)), 3U);
  os::AtomicFile(path).write("abandoned");
  CHECK_EQUAL(contents(path), "old");
  save(path, "newer");
  CHECK_EQUAL(contents(path), "newer");
  CHECK_EQUAL(folder.entries(), 1);
  CHECK_FAILS(Code::io, "it is a folder", save(folder.path(), ""));
  CHECK_FAILS(Code::not_found, "absent", save(folder / "absent/file", ""));
}

TEST(os_appends_to_a_log_that_others_read) {
  const ScratchFolder folder;
  os::make_folders(folder / "a/ü/");
  CHECK(fs::is_directory(native(folder / "a/ü")));
  const std::string path = folder / "a/ü/log";
  os::LogFile(path).append("one ");
  os::LogFile log(path);
  log.append("two");
  CHECK_EQUAL(contents(path), "one two");
  CHECK_FAILS(Code::io, "make the folder", os::make_folders(path + "/below"));
}

TEST(os_takes_paths_of_over_260_characters) {
  const ScratchFolder folder;
  const std::string upper = folder / std::string(150, 'a');
  const std::string deep = concat(upper, "/", std::string(150, 'b'));
  os::make_folders(deep);
  save(deep + "/file", "far");
  CHECK_EQUAL(contents(deep + "/file"), "far");
  fs::rename(native(upper), native(folder / "a"));  // Or std::filesystem could not remove it.
}

TEST(os_resolves_paths) {
  const ScratchFolder folder;
  os::make_folders(folder / "inner");
  save(folder / "file", "x");
  const std::string resolved = os::real_path(folder / "inner/../file");
  CHECK_EQUAL(resolved, concat(os::real_path("."), "/", folder / "file"));
  CHECK_EQUAL(contents(resolved), "x");
  CHECK_EQUAL(os::folder_of(resolved), os::real_path(folder.path()));
  CHECK_EQUAL(os::folder_of("file"), ".");
  CHECK_EQUAL(os::folder_of("/file"), "/");
#ifdef _WIN32
  CHECK_EQUAL(os::folder_of("C:\\data\\file"), "C:\\data");
  CHECK_EQUAL(os::folder_of("C:\\file"), "C:\\");
  CHECK_EQUAL(contents(folder.path() + "\\file"), "x");
  CHECK_FAILS(Code::value, "not UTF-8", contents("caf\xE9"));
  CHECK_FAILS(Code::io, "a pipe or a device", contents("NUL"));
#endif
}

TEST(os_loads_libraries_or_says_why_not) {
  std::string error;
  void* library = os::load_library(kSystemLibrary, error);
  CHECK(library != nullptr && os::find_symbol(library, kSystemFunction) != nullptr);
  CHECK(os::find_symbol(library, "hr_no_such_function") == nullptr);
  CHECK(os::load_global_library("./absent-ü", error) == nullptr);
  CHECK(error.find("absent-ü") != std::string::npos);
}

// LeakSanitizer sees whether the blocks are released.
TEST(os_gives_threads_aligned_blocks_until_they_end) {
  int aligned = 0;
  std::thread([&] {
    for (const int64_t bytes : {1, 100, 3 << 20}) {
      void* block = os::allocate(bytes);
      os::release_at_thread_exit(block);
      std::memset(block, 1, bytes);
      aligned += reinterpret_cast<uintptr_t>(block) % 64 == 0 ? 1 : 0;
    }
  }).join();
  CHECK_EQUAL(aligned, 3);
}

}  // namespace
}  // namespace hr
