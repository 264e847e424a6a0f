# Beside the other programs of the benchmarks.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/benchmarks)

add_executable(bare_copy_emulated bare_copy.cpp)
target_link_libraries(bare_copy_emulated PRIVATE
  headrace_emulator headrace_emulator_headers headrace_core)

if(TARGET headrace_cuda_runtime)
  add_executable(bare_copy bare_copy.cpp)
  target_link_libraries(bare_copy PRIVATE headrace_cuda_runtime)
endif()
