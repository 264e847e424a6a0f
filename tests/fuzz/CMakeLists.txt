# The fuzzer, a project of its own because libFuzzer needs clang. The code that reads files is
# compiled here with sanitizers and coverage, and the rest comes from an ordinary build.
cmake_minimum_required(VERSION 3.24)
project(headrace_fuzz LANGUAGES CXX)

set(HEADRACE_CORE "" CACHE FILEPATH "libheadrace_core.a, built from the same sources")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(Threads REQUIRED)

set(core ${PROJECT_SOURCE_DIR}/../../core)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*.cpp
  ${core}/data/ctf/*.cpp ${core}/data/files/*.cpp ${core}/formats/*.cpp ${core}/graph/*.cpp
  ${core}/runtime/compiler/*.cpp ${core}/runtime/executor/*.cpp)
list(FILTER sources EXCLUDE REGEX "core/formats/onnx/export/")

# Kernels register themselves, so the linker would not take them from the archive.
file(GLOB kernels CONFIGURE_DEPENDS ${core}/kernels/cpu/*.cpp ${core}/kernels/cpu/convolution/*.cpp
  ${core}/kernels/cpu/recurrent/*.cpp)

add_executable(fuzzer ${sources} ${kernels} ${core}/base/crc32.cpp ${core}/base/utf8.cpp
  ${core}/tensor/array_view.cpp ${core}/tensor/shape.cpp ${core}/kernels/no_cuda/backend.cpp)
target_include_directories(fuzzer PRIVATE ${core})
target_compile_definitions(fuzzer PRIVATE _GLIBCXX_ASSERTIONS)
target_precompile_headers(fuzzer PRIVATE <algorithm> <array> <chrono> <cmath> <deque> <functional>
  <map> <memory> <mutex> <optional> <ranges> <set> <span> <string> <variant> <vector>)

set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
target_compile_options(fuzzer PRIVATE ${sanitizers} -O1 -gline-tables-only)
target_link_options(fuzzer PRIVATE ${sanitizers})
target_link_libraries(fuzzer PRIVATE ${HEADRACE_CORE} Threads::Threads ${CMAKE_DL_LIBS})
