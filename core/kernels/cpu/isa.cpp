#include "kernels/cpu/isa.hpp"

#include <vector>

#include "base/error.hpp"
#include "base/os.hpp"

namespace hr::cpu {

// cmake/simd.cmake says which of these exist.
extern const SimdKernels kSimd_avx512, kSimd_avx2, kSimd_baseline, kSimd_neon, kSimd_wide;
extern const PairedRoutines kPaired_avx512, kPaired_wide;

namespace {

[[maybe_unused]] SimdKernels with_paired(SimdKernels table, const char* name,
                                         const PairedRoutines& paired) {
  table.name = name;
  table.paired = &paired;
  return table;
}

std::vector<SimdKernels> runnable() {
  std::vector<SimdKernels> tables;
#if defined(__x86_64__)
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
    // Paired products round differently, so they make an instruction set with a name of its own.
    if (__builtin_cpu_is("amd"))
      tables.push_back(with_paired(kSimd_avx512, "avx512_amd", kPaired_avx512));
    tables.push_back(kSimd_avx512);
  }
  if (avx2) tables.push_back(kSimd_avx2);
#endif
#if defined(__aarch64__)
  tables.push_back(kSimd_neon);
#else
  tables.push_back(kSimd_baseline);
#endif
#ifdef HR_WIDE_ISA
  tables.push_back(with_paired(kSimd_wide, "wide", kPaired_wide));
#endif
  return tables;
}

SimdKernels choose() {
  const std::string wanted = os::environment("HEADRACE_ISA");
  for (const SimdKernels& table : runnable()) {
    if (wanted.empty() || wanted == table.name) return table;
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
