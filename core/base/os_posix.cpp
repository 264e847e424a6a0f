#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#if defined(__linux__) && defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <thread>
#include <vector>

#include "base/cgroup.hpp"
#include "base/library_search.hpp"
#include "base/os.hpp"

namespace hr::os {
namespace {

void (*ctrl_c_observer)() = nullptr;

// Each of SIGINT's two kinds of handler has a wrapper, which only ever wraps the first one of that
// kind. A later one may be a library's that calls the wrapper, and the two would call each other.
template <class... Arguments>
struct CtrlCWrapper {
  static inline void (*wrapped)(Arguments...) = nullptr;

  static void handle(Arguments... arguments) {
    ctrl_c_observer();
    wrapped(arguments...);
  }

  static bool wrap(void (*&handler)(Arguments...)) {
    if (wrapped == nullptr) wrapped = handler;
    if (handler != wrapped) return false;
    handler = handle;
    return true;
  }
};

constexpr int64_t kCacheLine = 64;
constexpr int64_t kHugePage = int64_t{2} << 20;

// Empty if the file cannot be read. Not os::File, because the kernel's files have no size.
std::string read_text(const std::string& path) {
  std::string text;
  if (std::FILE* file = std::fopen(path.c_str(), "re")) {
    char piece[4096];
    while (const size_t count = std::fread(piece, 1, sizeof piece, file)) text.append(piece, count);
    std::fclose(file);
  }
  return text;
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
  return std::max(1, std::min(static_cast<int>(cores), cgroup_cores(&read_text)));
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
#ifdef __GLIBC__
  on_exit([](int status, void* kept) { reinterpret_cast<void (*)(int)>(kept)(status); },
          reinterpret_cast<void*>(handler));
#else
  static auto* const kept = new std::vector<void (*)(int)>;
  kept->push_back(handler);
  std::atexit([] {
    kept->back()(0);
    kept->pop_back();
  });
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

bool has_arm_dot_product() {
#if defined(__linux__) && defined(__aarch64__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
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

void observe_ctrl_c(void (*observer)()) {
  if (ctrl_c_observer == nullptr) ctrl_c_observer = observer;
  struct sigaction action{};
  sigaction(SIGINT, nullptr, &action);
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) return;
  const bool changed = (action.sa_flags & SA_SIGINFO) != 0
                           ? CtrlCWrapper<int, siginfo_t*, void*>::wrap(action.sa_sigaction)
                           : CtrlCWrapper<int>::wrap(action.sa_handler);
  if (changed) sigaction(SIGINT, &action, nullptr);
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
