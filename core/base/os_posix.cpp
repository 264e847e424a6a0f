#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <thread>
#include <vector>

#include "base/os.hpp"
#include "base/sizes.hpp"

namespace hr::os {
namespace {

constexpr int64_t kCacheLine = 64;
constexpr int64_t kHugePage = int64_t{2} << 20;
constexpr int kUnlimited = 1 << 20;

// The `index`-th word of a file as a number, or 0.
int64_t read_number(const std::string& path, int index) {
  std::ifstream file(path);
  std::string word;
  for (int i = 0; i <= index; ++i) file >> word;
  int64_t number = 0;
  std::from_chars(word.data(), word.data() + word.size(), number);
  return number;
}

int cores_in_quota(int64_t quota, int64_t period) {
  if (quota <= 0 || period <= 0) return kUnlimited;
  return static_cast<int>(std::min<int64_t>(divide_up(quota, period), kUnlimited));
}

int cgroup_cores() {
  const std::string root = "/sys/fs/cgroup";
  int cores = cores_in_quota(read_number(root + "/cpu/cpu.cfs_quota_us", 0),
                             read_number(root + "/cpu/cpu.cfs_period_us", 0));
  // Under cgroup v2, the process's own group and each of its ancestors may set a quota.
  std::string group = "/";
  std::ifstream membership("/proc/self/cgroup");
  for (std::string line; std::getline(membership, line);) {
    if (line.starts_with("0::/")) group = line.substr(3) + "/";
  }
  while (!group.empty()) {
    group.resize(group.rfind('/'));
    const std::string limit = root + group + "/cpu.max";
    cores = std::min(cores, cores_in_quota(read_number(limit, 0), read_number(limit, 1)));
  }
  return cores;
}

struct LibraryDirectories {
  std::mutex mutex;
  std::vector<std::string> paths;
};

LibraryDirectories& library_directories() {
  static auto* directories = new LibraryDirectories;
  return *directories;
}

}  // namespace

int usable_cores() {
  auto cores = static_cast<int>(std::thread::hardware_concurrency());
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
  return std::max(1, std::min(cores, cgroup_cores()));
}

void* allocate(int64_t bytes) {
  // Besides sparing the TLB, a huge page lies evenly over L2's sets, which small ones do not. That
  // matters from about L2's size on, so a block is rounded up to whole ones if it half fills the
  // last.
  const int64_t huge_bytes =
      (std::min(bytes, INT64_MAX / 2) + kHugePage / 2) / kHugePage * kHugePage;
  const bool huge = huge_bytes > 0;
  bytes = std::max(bytes, huge_bytes);
  void* block = nullptr;
  if (posix_memalign(&block, huge ? kHugePage : kCacheLine, bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
  if (huge) madvise(block, huge_bytes, MADV_HUGEPAGE);
#endif
  return block;
}

void release(void* block) { std::free(block); }

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void name_this_thread([[maybe_unused]] const char* name) {
#ifdef __linux__
  pthread_setname_np(pthread_self(), name);
#endif
}

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

void on_fork(const ForkHandlers& handlers) {
  pthread_atfork(handlers.prepare, handlers.parent, handlers.child);
}

uint64_t fork_generation() {
  static std::atomic<uint64_t> generation{0};
  [[maybe_unused]] static const bool registered = (on_fork({.child = [] { ++generation; }}), true);
  return generation.load(std::memory_order_relaxed);
}

void add_library_directory(std::string_view path) {
  auto& directories = library_directories();
  const std::lock_guard lock(directories.mutex);
  directories.paths.emplace_back(path);
}

void* load_library(const std::string& file_name, std::string& error) {
  auto& directories = library_directories();
  const std::lock_guard lock(directories.mutex);
  for (const std::string& path : directories.paths) {
    if (void* library = dlopen(concat(path, "/", file_name).c_str(), RTLD_NOW)) return library;
  }
  void* library = dlopen(file_name.c_str(), RTLD_NOW);
  if (library == nullptr) error = dlerror();
  return library;
}

void* find_symbol(void* library, const char* name) { return dlsym(library, name); }

}  // namespace hr::os
