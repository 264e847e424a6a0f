#include "libraries.hpp"

#include "base/os.hpp"
#include "machine.hpp"

namespace emulator {
namespace {

std::array<char, kMaxDevices> contexts;  // Their addresses are the handles.

int get_context(void** context) {
  *context = current_context() < 0 ? nullptr : &contexts[current_context()];
  return 0;
}

int set_context(void* context) {
  current_context() =
      context == nullptr ? -1 : static_cast<int>(static_cast<char*>(context) - contexts.data());
  return 0;
}

Symbols* find_library(const std::string& file_name) {
  static auto* const libraries = new std::map<std::string, Symbols>{
      {"libcuda.so.1",
       {{"cuCtxGetCurrent", symbol(get_context)}, {"cuCtxSetCurrent", symbol(set_context)}}},
      {"libnccl.so.2", nccl_symbols()},
      {"libcublasLt.so.13", cublas_lt_symbols()},
      {"libcublas.so.13", cublas_symbols()},
  };
  // As with the wheel's files, libcublas loads only once libcublasLt has been loaded.
  static bool has_dependency = false;
  const std::lock_guard lock(machine().mutex);
  if (file_name.starts_with("libcublas") && machine().cublas == 0) return nullptr;
  if (file_name.starts_with("libnccl") && machine().nccl == 0) return nullptr;
  if (file_name.starts_with("libcublasLt.")) has_dependency = true;
  if (file_name.starts_with("libcublas.") && !has_dependency) return nullptr;
  const auto found = libraries->find(file_name);
  return found == libraries->end() ? nullptr : &found->second;
}

}  // namespace
}  // namespace emulator

void* hr::os::load_library(const std::string& file_name, std::string& error) {
  void* library = emulator::find_library(file_name);
  if (library == nullptr) error = "the emulator, which is no GPU, has no " + file_name;
  return library;
}

void* hr::os::find_symbol(void* library, const char* name) {
  const auto& symbols = *static_cast<const emulator::Symbols*>(library);
  const auto found = symbols.find(name);
  return found == symbols.end() ? nullptr : found->second;
}
