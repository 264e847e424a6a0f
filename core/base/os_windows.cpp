#include <malloc.h>

#include <algorithm>
#include <bit>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <thread>
#include <vector>

#include "base/library_search.hpp"
#include "base/os.hpp"
#include "base/text.hpp"
#include "base/win32.hpp"

namespace hr::os {
namespace {

constexpr size_t kCacheLine = 64;

using ThreadBlocks = std::vector<std::unique_ptr<void, void (*)(void*)>>;

// The pool's threads outlive any FreeLibrary, so the library pins itself as it loads.
[[gnu::constructor]] void pin_this_library() {
  HMODULE self = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<const wchar_t*>(&pin_this_library), &self);
}

}  // namespace

int usable_cores() {
  const size_t allowed = allowed_cores().size();
  return std::max(1, static_cast<int>(allowed > 0 ? allowed : std::thread::hardware_concurrency()));
}

// Those of one processor group, so 64 at most.
std::vector<int> allowed_cores() {
  DWORD_PTR allowed = 0;
  DWORD_PTR present = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present);
  std::vector<int> cores;
  for (; allowed != 0; allowed &= allowed - 1) cores.push_back(std::countr_zero(allowed));
  return cores;
}

void at_exit(void (*handler)(int status)) {
  static auto* const kept = new std::vector<void (*)(int)>;
  kept->push_back(handler);
  std::atexit([] {
    kept->back()(0);
    kept->pop_back();
  });
}

void* allocate(int64_t bytes) { return _aligned_malloc(std::max<int64_t>(bytes, 1), kCacheLine); }

void release(void* block) { _aligned_free(block); }

void release_at_thread_exit(void* block) {
  static const DWORD slot = FlsAlloc([](void* held) { delete static_cast<ThreadBlocks*>(held); });
  if (slot == FLS_OUT_OF_INDEXES) return;  // The block then lasts as long as the process.
  if (FlsGetValue(slot) == nullptr) FlsSetValue(slot, new ThreadBlocks);
  static_cast<ThreadBlocks*>(FlsGetValue(slot))->emplace_back(block, release);
}

// Not getenv, which reads the C runtime's own copy, in the ANSI code page.
std::string environment(const char* name) {
  constexpr DWORD kLongestValue = 32768;
  std::wstring value(kLongestValue, L'\0');
  value.resize(GetEnvironmentVariableW(to_utf16(name).c_str(), value.data(), kLongestValue));
  return to_utf8(value);
}

bool has_arm_dot_product() { return false; }

void name_this_thread(const char* name) {
  // Windows 10 gained this in its version 1607.
  using SetDescription = HRESULT WINAPI(HANDLE, const wchar_t*);
  if (void* set = find_symbol(GetModuleHandleW(L"kernel32.dll"), "SetThreadDescription")) {
    reinterpret_cast<SetDescription*>(set)(GetCurrentThread(), to_utf16(name).c_str());
  }
}

void relax() { YieldProcessor(); }

// The C runtime removes a handler as it calls it, and the wrapped one puts itself back.
void observe_ctrl_c(void (*observer)()) {
  static void (*const observe)() = observer;
  static void (*wrapped)(int) = nullptr;
  void (*const wrapper)(int) = [](int number) {
    observe();
    wrapped(number);
  };
  const auto handler = std::signal(SIGINT, SIG_GET);
  if (handler == SIG_DFL || handler == SIG_IGN || handler == SIG_ERR) return;
  if (wrapped == nullptr) wrapped = handler;
  if (handler == wrapped) std::signal(SIGINT, wrapper);
}

void on_fork(const ForkHandlers& /*handlers*/) {}

uint64_t fork_generation() { return 0; }

void* load_library(const std::string& file_name, std::string& error) {
  for (const std::string& path : library_candidates(file_name)) {
    // A library named by its path finds those that it needs beside itself.
    const bool has_folder = path.find_first_of("/\\") != std::string::npos;
    const std::wstring name = has_folder ? to_windows_path(path) : to_utf16(path);
    const DWORD flags = has_folder ? LOAD_WITH_ALTERED_SEARCH_PATH : 0;
    if (HMODULE library = LoadLibraryExW(name.c_str(), nullptr, flags)) return library;
    const DWORD cause = GetLastError();
    error = concat(path, ": ", describe_error(cause));
  }
  return nullptr;
}

// Windows has no shared namespace of symbols.
void* load_global_library(const std::string& file_name, std::string& error) {
  return load_library(file_name, error);
}

void* find_loaded_library(const std::string& file_name) {
  return GetModuleHandleW(to_utf16(file_name).c_str());
}

void* find_symbol(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

}  // namespace hr::os
