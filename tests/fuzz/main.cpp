// libFuzzer's entry point. HEADRACE_FUZZ_TARGET chooses the target.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "base/error.hpp"
#include "base/os.hpp"
#include "targets.hpp"

namespace hr::fuzz {
namespace {

struct Target {
  std::string_view name;
  void (*read)(std::string_view input);
};

constexpr auto kTargets = std::to_array<Target>({
    {"idx", read_array},
    {"npy", read_array},
    {"gzip", read_gzip},
    {"ctf", read_ctf},
    {"json", read_json},
    {"safetensors", read_safetensors},
    {"model", read_model},
    {"graph", read_graph},
    {"onnx", read_onnx},
});

const Target& chosen_target() {
  const auto* found =
      std::ranges::find(kTargets, os::environment("HEADRACE_FUZZ_TARGET"), &Target::name);
  require(found != kTargets.end(), "HEADRACE_FUZZ_TARGET names a target");
  return *found;
}

}  // namespace

std::string as_file(std::string_view input) {
  const char* path = "input";
  std::remove(path);  // Truncating it instead would make some file systems wait for the disk.
  std::FILE* file = std::fopen(path, "wb");
  require(file != nullptr, "the current folder is writable");
  const size_t written = std::fwrite(input.data(), 1, input.size(), file);
  require(std::fclose(file) == 0 && written == input.size(), "the input is written");
  return path;
}

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "this does not hold: %s\n", what);
  std::abort();
}

}  // namespace hr::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto& target = hr::fuzz::chosen_target();
  try {
    target.read({reinterpret_cast<const char*>(data), size});
  } catch (const hr::Error& error) {
    hr::fuzz::require(error.code() != hr::Code::internal, error.what());
  }
  return 0;
}
