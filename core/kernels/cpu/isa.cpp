#include "kernels/cpu/isa.hpp"

#include <vector>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "base/error.hpp"
#include "base/os.hpp"

namespace hr::cpu {

// cmake/simd.cmake says which of these exist.
extern const SimdKernels kSimd_avx512, kSimd_avx2, kSimd_baseline, kSimd_neon, kSimd_wide;
extern const PairedRoutines kPaired_avx512, kPaired_wide;
extern const QuantizedRoutines kInteger_avx512_vnni, kInteger_avx_vnni, kInteger_neon_dotprod;

namespace {

[[maybe_unused]] SimdKernels with_paired(SimdKernels table, const char* name,
                                         const PairedRoutines& paired) {
  table.name = name;
  table.paired = &paired;
  return table;
}

// Its integers are the same with the dot-product instruction as without, so it keeps its name.
[[maybe_unused]] SimdKernels with_dot_product(SimdKernels table, bool present,
                                              const QuantizedRoutines& integers) {
  if (present && os::environment("HEADRACE_DOT_PRODUCT") != "0") table.integers = &integers;
  return table;
}

#if defined(__x86_64__)
// For features whose names not every compiler knows. The registers are numbered from eax.
bool has_cpuid_bit(unsigned leaf, unsigned subleaf, int index, int bit) {
  unsigned words[4] = {};
  __get_cpuid_count(leaf, subleaf, words, words + 1, words + 2, words + 3);
  return (words[index] >> bit & 1) != 0;
}

[[maybe_unused]] bool has_avx2() {
  const bool f16c = has_cpuid_bit(1, 0, 2, 29);
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && f16c;
}
#endif

// The fastest first.
std::vector<SimdKernels> runnable() {
  std::vector<SimdKernels> tables;
#ifdef HR_HAS_AVX512
  if (has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
    const SimdKernels avx512 =
        with_dot_product(kSimd_avx512, __builtin_cpu_supports("avx512vnni"), kInteger_avx512_vnni);
    // Paired products round differently, so they make an instruction set with a name of its own.
    if (__builtin_cpu_is("amd"))
      tables.push_back(with_paired(avx512, "avx512_amd", kPaired_avx512));
    tables.push_back(avx512);
  }
#endif
#ifdef HR_HAS_AVX2
  const bool avx_vnni = has_cpuid_bit(7, 1, 0, 4);
  if (has_avx2()) tables.push_back(with_dot_product(kSimd_avx2, avx_vnni, kInteger_avx_vnni));
#endif
#ifdef HR_HAS_NEON
  tables.push_back(with_dot_product(kSimd_neon, os::has_arm_dot_product(), kInteger_neon_dotprod));
#endif
#ifdef HR_HAS_BASELINE
  tables.push_back(kSimd_baseline);
#endif
#ifdef HR_HAS_WIDE
  tables.push_back(with_paired(kSimd_wide, "wide", kPaired_wide));
#endif
  return tables;
}

SimdKernels choose() {
  const std::string wanted = os::environment("HEADRACE_ISA");
  for (const SimdKernels& table : runnable()) {
    if (wanted.empty() || wanted == table.name) return table;
  }
  if (wanted.empty()) {
    fail(Code::value, "this processor has none of the instruction sets that the library was ",
         "compiled for; build it without setting HEADRACE_X86_ISAS");
  }
  fail(Code::value, "HEADRACE_ISA is ", quote(wanted),
       ", but this machine runs only: ", available_isas());
}

}  // namespace

const SimdKernels& simd() {
  static const SimdKernels chosen = choose();
  return chosen;
}

const std::string& available_isas() {
  static const auto* names = [] {
    auto* text = new std::string;
    for (const SimdKernels& table : runnable())
      *text += concat(text->empty() ? "" : " ", table.name);
    return text;
  }();
  return *names;
}

}  // namespace hr::cpu
