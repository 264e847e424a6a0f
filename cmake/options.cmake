# Compiler settings that every target shares.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The SIMD kernels ask for -O3 themselves. The rest is smaller, and no slower, without it.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

set(host_flags -Wall -Wextra -Wno-missing-field-initializers)
# The checks that AddressSanitizer and UBSan insert make GCC warn of faults that are not there.
if(HEADRACE_WERROR AND NOT HEADRACE_SANITIZE MATCHES "address|undefined")
  list(APPEND host_flags -Werror)
endif()
if(HEADRACE_SANITIZE)
  list(APPEND host_flags -fsanitize=${HEADRACE_SANITIZE} -fno-sanitize-recover=all -O1 -g1
    -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${HEADRACE_SANITIZE})
endif()
if(MINGW)
  # GCC spills AVX registers as if the stack were aligned for them, which on Windows it is not.
  list(APPEND host_flags -Wa,-muse-unaligned-vector-move)
  # Nothing then needs mingw's own DLLs, and programs find the library beside themselves.
  add_link_options(-static)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${host_flags}>")
