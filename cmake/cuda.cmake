# Compiles the CUDA back end if nvcc is found. The emulator builds the same sources either way.

file(GLOB_RECURSE cuda_host_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/core/kernels/cuda/*.cpp)
file(GLOB_RECURSE cuda_kernel_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/core/kernels/cuda/*.cu)
if(NOT HEADRACE_CUDA)
  return()
endif()

include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "No working nvcc was found, so this build is CPU-only")
  return()
endif()

# Left alone, CMake would fill this in with nvcc's default.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES OFF)
endif()
enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12 OR CMAKE_VERSION VERSION_LESS 3.25.2)
  message(WARNING "The CUDA back end needs CUDA 12 and CMake 3.25.2 or later, and these are "
    "${CMAKE_CUDA_COMPILER_VERSION} and ${CMAKE_VERSION}, so this build is CPU-only")
  return()
endif()

# Not FindCUDAToolkit, which wants more of the toolkit than the compiler and the runtime.
find_library(HEADRACE_CUDA_RUNTIME cudart_static REQUIRED NO_DEFAULT_PATH
  HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} ${CMAKE_CUDA_HOST_IMPLICIT_LINK_DIRECTORIES})
add_library(headrace_cuda_runtime INTERFACE)
target_include_directories(headrace_cuda_runtime SYSTEM INTERFACE
  ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(headrace_cuda_runtime INTERFACE
  ${HEADRACE_CUDA_RUNTIME} Threads::Threads ${CMAKE_DL_LIBS} rt)

add_library(headrace_cuda OBJECT ${cuda_host_sources} ${cuda_kernel_sources})
target_link_libraries(headrace_cuda PUBLIC headrace_headers headrace_cuda_runtime)
set_target_properties(headrace_cuda PROPERTIES
  CUDA_STANDARD 20 CUDA_VISIBILITY_PRESET hidden CUDA_RUNTIME_LIBRARY None)

set(nvcc_flags --extended-lambda --expt-relaxed-constexpr)
if(NOT CMAKE_CUDA_ARCHITECTURES)
  # One pass of the front end serves all: its PTX is assembled for each generation from Turing on,
  # whose later members run the same code, and is kept for the driver to assemble for other cards.
  set(code sm_75,sm_80,sm_90)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
    string(APPEND code ,sm_100,sm_120)
  endif()
  list(APPEND nvcc_flags "--generate-code=arch=compute_75,code=[${code},compute_75]")
endif()
if(HEADRACE_WERROR)
  # A kernel that spills registers, or keeps an array in local memory, then fails the build.
  list(APPEND nvcc_flags --Werror=all-warnings -Xcompiler=-Wall,-Wextra,-Werror
    -Xcompiler=-Wno-missing-field-initializers
    -Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error)
endif()
target_compile_options(headrace_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_flags}>")

set(HEADRACE_CUDA_BACKEND headrace_cuda)
