#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <thread>
#include <vector>

#include "base/library_search.hpp"
#include "base/os.hpp"
#include "base/sizes.hpp"

namespace hr::os {
namespace {

constexpr int64_t kCacheLine = 64;
constexpr int64_t kHugePage = int64_t{2} << 20;
constexpr int kUnlimited = 1 << 20;
constexpr size_t kLongestKernelFile = 65536;

// Empty if the file cannot be read. Not os::File, because the kernel's files have no size.
std::string read_text(const std::string& path) {
  std::string text;
  if (std::FILE* file = std::fopen(path.c_str(), "re")) {
    text.resize(kLongestKernelFile);
    text.resize(std::fread(text.data(), 1, text.size(), file));
    std::fclose(file);
  }
  return text;
}

// The number that `text` starts with, or 0.
int64_t leading_number(std::string_view text) {
  int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

int cores_in_quota(std::string_view quota_text, std::string_view period_text) {
  const int64_t quota = leading_number(quota_text);
  const int64_t period = leading_number(period_text);
  if (quota <= 0 || period <= 0) return kUnlimited;
  return static_cast<int>(std::min<int64_t>(divide_up(quota, period), kUnlimited));
}

int cgroup_cores() {
  const std::string root = "/sys/fs/cgroup";
  int cores = cores_in_quota(read_text(root + "/cpu/cpu.cfs_quota_us"),
                             read_text(root + "/cpu/cpu.cfs_period_us"));
  // Under cgroup v2, the process's own group and each of its ancestors may set a quota.
  const std::string membership = "\n" + read_text("/proc/self/cgroup");
  std::string group = "/";
  if (const size_t line = membership.find("\n0::/"); line != std::string::npos) {
    const size_t path = membership.find('/', line);
    group = membership.substr(path, membership.find('\n', path) - path) + "/";
  }
  while (!group.empty()) {
    group.resize(group.rfind('/'));
    const std::string limit = read_text(root + group + "/cpu.max");  // "quota period"
    cores = std::min(cores, cores_in_quota(limit, limit.substr(limit.find(' ') + 1)));
  }
  return cores;
}

void* open_library(const std::string& file_name, int flags, std::string& error) {
  for (const std::string& path : library_candidates(file_name)) {
    if (void* library = dlopen(path.c_str(), flags)) return library;
    error = dlerror();
  }
  return nullptr;
}

}  // namespace

int usable_cores() {
  size_t cores = allowed_cores().size();
  if (cores == 0) cores = std::thread::hardware_concurrency();
  return std::max(1, std::min(static_cast<int>(cores), cgroup_cores()));
}

std::vector<int> allowed_cores() {
  std::vector<int> cores;
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
#endif
  return cores;
}

void at_exit(void (*handler)(int status)) {
  static void (*const kept)(int) = handler;
#ifdef __GLIBC__
  on_exit([](int status, void* /*context*/) { kept(status); }, nullptr);
#else
  std::atexit([] { kept(0); });
#endif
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

void release_at_thread_exit(void* block) {
  thread_local std::vector<std::unique_ptr<void, void (*)(void*)>> blocks;
  blocks.emplace_back(block, release);
}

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

void* load_library(const std::string& file_name, std::string& error) {
  return open_library(file_name, RTLD_NOW, error);
}

void* load_global_library(const std::string& file_name, std::string& error) {
  return open_library(file_name, RTLD_NOW | RTLD_GLOBAL, error);
}

void* find_loaded_library(const std::string& file_name) {
  return dlopen(file_name.c_str(), RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD);
}

void* find_symbol(void* library, const char* name) { return dlsym(library, name); }

}  // namespace hr::os
