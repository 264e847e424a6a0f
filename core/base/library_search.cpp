#include "base/library_search.hpp"

#include <mutex>

#include "base/os.hpp"
#include "base/text.hpp"

namespace hr::os {
namespace {

struct LibraryDirectories {
  std::mutex mutex;
  std::vector<std::string> paths;
};

LibraryDirectories& library_directories() {
  static auto* directories = new LibraryDirectories;
  return *directories;
}

}  // namespace

void add_library_directory(std::string_view path) {
  auto& directories = library_directories();
  const std::lock_guard lock(directories.mutex);
  directories.paths.emplace_back(path);
}

std::vector<std::string> library_candidates(const std::string& file_name) {
  std::vector<std::string> candidates;
  if (file_name.find_first_of("/\\") == std::string::npos) {
    auto& directories = library_directories();
    const std::lock_guard lock(directories.mutex);
    for (const std::string& path : directories.paths) {
      candidates.push_back(concat(path, "/", file_name));
    }
  }
  candidates.push_back(file_name);
  return candidates;
}

}  // namespace hr::os
