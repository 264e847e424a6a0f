cmake_minimum_required(VERSION 3.24)
include(cmake/version.cmake)
project(headrace VERSION ${HEADRACE_VERSION} LANGUAGES C CXX
  DESCRIPTION "A small deep-learning runtime")

option(HEADRACE_CUDA "Compile the CUDA back end if nvcc is found" ON)
option(HEADRACE_TESTS "Build the tests, the emulator, the C examples and the benchmarks" OFF)
option(HEADRACE_WERROR "Treat warnings as errors" OFF)
option(HEADRACE_STATIC_RUNTIME "Link libstdc++ into the library, as the packages do" OFF)
option(HEADRACE_UNITY "Compile a folder at a time: quicker from scratch, slower after an edit" OFF)
set(HEADRACE_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

include(cmake/options.cmake)
include(cmake/compile_time.cmake)
find_package(Threads REQUIRED)

# Everything but the CUDA back end, of which a library takes one of three: cuda/ through nvcc,
# cuda/ on the emulator, or no_cuda/.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS core/*.cpp c_api/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "core/kernels/(cuda|no_cuda|cpu/simd)/")
if(WIN32)
  list(FILTER core_sources EXCLUDE REGEX "core/base/[a-z_]+_posix\\.cpp$")
else()
  list(FILTER core_sources EXCLUDE REGEX "core/base/[a-z_]+_windows\\.cpp$")
endif()

add_library(headrace_headers INTERFACE)
target_include_directories(headrace_headers INTERFACE core c_api/include)

# The front end reads, builds and describes graphs. It has no inner loops, so -O1 costs it little
# speed, and saves a third of its compile time.
file(GLOB_RECURSE front_end CONFIGURE_DEPENDS c_api/*.cpp core/formats/onnx/*.cpp core/graph/*.cpp
  core/runtime/compiler/*.cpp core/runtime/profiler/*.cpp)
set(runtime ${core_sources})
list(REMOVE_ITEM runtime ${front_end})
foreach(part front_end runtime)
  add_library(headrace_${part} OBJECT ${${part}})
  target_compile_definitions(headrace_${part} PRIVATE HR_BUILDING)
  target_link_libraries(headrace_${part} PRIVATE headrace_headers)
  # In these folders, files follow one pattern and so have the same file-local names.
  headrace_unite_folders(headrace_${part} core/graph/ops core/kernels)
endforeach()
target_compile_options(headrace_front_end PRIVATE $<$<CONFIG:Release>:-O1>)
headrace_precompile_headers(headrace_front_end core/graph/launch.hpp core/graph/rewrite.hpp)
headrace_precompile_headers(headrace_runtime)
if(HEADRACE_SANITIZE)
  # These hold no arithmetic, so their tests lose less than their build gains.
  set(unoptimized ${core_sources})
  list(FILTER unoptimized INCLUDE REGEX /core/graph/ops/)
  set_source_files_properties(${unoptimized} PROPERTIES COMPILE_OPTIONS -O0)
endif()
set_source_files_properties(c_api/library.cpp PROPERTIES
  COMPILE_DEFINITIONS HR_VERSION="${PROJECT_VERSION}")
# Unfused, so that a conversion gives the same bits on every CPU and on a GPU.
set_source_files_properties(core/data/gather/convert.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-ffp-contract=off" SKIP_PRECOMPILE_HEADERS ON)

add_library(headrace_core STATIC
  $<TARGET_OBJECTS:headrace_front_end> $<TARGET_OBJECTS:headrace_runtime>)
target_link_libraries(headrace_core PUBLIC headrace_headers Threads::Threads ${CMAKE_DL_LIBS})
include(cmake/simd.cmake)

# Kernels register themselves, so nothing refers to their files, and the linker must be told to keep them.
add_library(headrace_whole_core INTERFACE)
target_link_libraries(headrace_whole_core INTERFACE "$<LINK_LIBRARY:WHOLE_ARCHIVE,headrace_core>")

add_library(headrace_no_cuda OBJECT core/kernels/no_cuda/backend.cpp)
target_link_libraries(headrace_no_cuda PRIVATE headrace_headers)

# A shared library that exports the C API and nothing else.
function(headrace_add_library name cuda_backend)
  add_library(${name} SHARED)
  target_link_libraries(${name} PRIVATE headrace_whole_core ${cuda_backend})
  target_include_directories(${name} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/c_api/include>)
  set_target_properties(${name} PROPERTIES
    LINKER_LANGUAGE CXX LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    # nodelete: the pool's threads and the fork handlers outlive any dlclose.
    target_link_options(${name} PRIVATE
      "LINKER:--version-script=${PROJECT_SOURCE_DIR}/c_api/exports.map" "LINKER:-z,nodelete")
  endif()
  if(HEADRACE_STATIC_RUNTIME)
    # Dropping what is unused also drops libstdc++'s calls to the newest parts of glibc.
    target_link_options(${name} PRIVATE -static-libstdc++ LINKER:--gc-sections)
  endif()
endfunction()

set(HEADRACE_CUDA_BACKEND headrace_no_cuda)
include(cmake/cuda.cmake OPTIONAL)
headrace_add_library(headrace ${HEADRACE_CUDA_BACKEND})
add_library(headrace::headrace ALIAS headrace)
include(cmake/install.cmake)

if(HEADRACE_TESTS)
  enable_testing()
  add_subdirectory(tests/core)
  headrace_precompile_headers(core_tests)
  if(WIN32)
    # It has the C API linked in, and so must not import it from the DLL.
    target_compile_definitions(core_tests PRIVATE HR_BUILDING)
  endif()
  if(NOT CMAKE_CROSSCOMPILING)
    add_subdirectory(tests/emulator)
    add_subdirectory(tests/parity)
    add_subdirectory(tests/distributed)
    add_subdirectory(tests/soak)
    add_subdirectory(benchmarks)
    add_subdirectory(tools/generate_ops)
  endif()
  add_subdirectory(tests/c_api)
  add_subdirectory(tests/cross)
  add_subdirectory(examples/c)
endif()
