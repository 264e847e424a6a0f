// What the core needs from the operating system, apart from files.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hr::os {

// The cores that this process may keep busy, given its affinity and its cgroup's quota.
int usable_cores();

// The numbers of the cores in this process's affinity mask, in order. Empty if there is no telling.
std::vector<int> allowed_cores();

// Calls `handler` with the exit status when the process ends normally, or with 0 where the system
// does not tell it. The handler that came last runs first.
void at_exit(void (*handler)(int status));

// Aligned to a cache line at least. Null when memory has run out.
void* allocate(int64_t bytes);
void release(void* block);

// Releases a block of `allocate` when the calling thread ends. It stands in for a thread_local with
// a destructor, which mingw runs after it has freed the variable's own memory.
void release_at_thread_exit(void* block);

// Empty when the variable is not set.
std::string environment(const char* name);

// Whether this is an Arm processor with the instruction SDOT.
bool has_arm_dot_product();

void name_this_thread(const char* name);

// Tells the core that this thread is in a spin loop.
void relax();

// Has SIGINT call `observer` before the handler that the process has now. It lasts until another
// handler is set, and may be repeated, always with the same observer and from one thread.
void observe_ctrl_c(void (*observer)());

struct ForkHandlers {
  void (*prepare)() = nullptr;
  void (*parent)() = nullptr;
  void (*child)() = nullptr;
};

void on_fork(const ForkHandlers& handlers);

// Differs between a process and its forked child, in which threads and CUDA state are gone.
uint64_t fork_generation();

// A folder that load_library tries before the system's own.
void add_library_directory(std::string_view path);

// Loads a shared library for good, since unloading is never safe. Null, with `error` set, if it
// cannot be. A name with a folder in it is not searched for.
void* load_library(const std::string& file_name, std::string& error);

// The same for a library whose own plug-ins expect its symbols to be visible to all, as MPI's do.
void* load_global_library(const std::string& file_name, std::string& error);

// One of that name that the process has loaded already, from whichever folder, or null.
void* find_loaded_library(const std::string& file_name);

void* find_symbol(void* library, const char* name);

}  // namespace hr::os
