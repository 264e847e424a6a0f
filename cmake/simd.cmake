# Compiles core/kernels/cpu/simd once for each instruction set. core/kernels/cpu/isa.cpp chooses.

option(HEADRACE_WIDE_ISA "Add 'wide', the AVX-512 shape in baseline instructions, for tests" OFF)
set(HEADRACE_X86_ISAS "baseline;avx2;avx512" CACHE STRING
  "The instruction sets to compile for on x86-64. With fewer, it runs on fewer processors")

# The integer products alone, which is all that a dot-product instruction changes.
function(headrace_add_integer_isa name lanes registers)
  set(target headrace_simd_${name})
  add_library(${target} OBJECT core/kernels/cpu/simd/integer_table.cpp)
  target_link_libraries(${target} PRIVATE headrace_headers)
  target_compile_definitions(${target} PRIVATE
    HR_ISA="${name}" HR_INTEGER_TABLE=kInteger_${name} HR_LANES=${lanes} HR_REGISTERS=${registers})
  # Contraction turns a * b + c into one instruction. The other two only drop errno and traps.
  target_compile_options(${target} PRIVATE
    -ffp-contract=fast -fno-math-errno -fno-trapping-math -Wno-psabi -Wno-unused-function ${ARGN})
  if(HEADRACE_SANITIZE OR name STREQUAL "wide")
    target_compile_definitions(${target} PRIVATE HR_CHECKING_ONLY)
  else()
    target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O3>)
  endif()
  target_sources(headrace_core PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

function(headrace_add_isa name lanes registers)
  headrace_add_integer_isa(${ARGV})
  set(target headrace_simd_${name})
  target_sources(${target} PRIVATE
    core/kernels/cpu/simd/table.cpp core/kernels/cpu/simd/convolution_table.cpp
    core/kernels/cpu/simd/forward_table.cpp core/kernels/cpu/simd/attention_table.cpp
    core/kernels/cpu/simd/widening_table.cpp)
  target_compile_definitions(${target} PRIVATE
    HR_TABLE=kSimd_${name} HR_CONVOLUTION_TABLE=kConvolution_${name}
    HR_FORWARD_TABLE=kForward_${name} HR_ATTENTION_TABLE=kAttention_${name}
    HR_WIDENING_TABLE=kWidening_${name})
  string(TOUPPER HR_HAS_${name} is_compiled)
  set_property(SOURCE core/kernels/cpu/isa.cpp APPEND PROPERTY COMPILE_DEFINITIONS ${is_compiled})
  if(lanes EQUAL 16)
    target_sources(${target} PRIVATE core/kernels/cpu/simd/paired_table.cpp)
    target_compile_definitions(${target} PRIVATE HR_PAIRED_TABLE=kPaired_${name})
  endif()
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64|ARM64")
  headrace_add_isa(neon 4 32)
  headrace_add_integer_isa(neon_dotprod 4 32 -march=armv8.2-a+dotprod)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c)
  set(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mprefer-vector-width=512)
  foreach(isa IN LISTS HEADRACE_X86_ISAS)
    if(isa STREQUAL "baseline")
      headrace_add_isa(baseline 4 16)
    elseif(isa STREQUAL "avx2")
      headrace_add_isa(avx2 8 16 ${avx2})
      headrace_add_integer_isa(avx_vnni 8 16 ${avx2} -mavxvnni)
    elseif(isa STREQUAL "avx512")
      headrace_add_isa(avx512 16 32 ${avx512})
      headrace_add_integer_isa(avx512_vnni 16 32 ${avx512} -mavx512vnni)
    else()
      message(FATAL_ERROR "HEADRACE_X86_ISAS takes baseline, avx2 and avx512, not '${isa}'")
    endif()
  endforeach()
else()
  headrace_add_isa(baseline 4 16)
endif()

if(HEADRACE_WIDE_ISA)
  headrace_add_isa(wide 16 32 -O1)
endif()
