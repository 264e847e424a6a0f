# The CUDA kernels against the CPU's, and the Device's own rules: on the emulator in each order of
# threads and as each chip, and as a program for a real GPU that tools/gpu_check.py runs.
file(GLOB cuda_test_sources CONFIGURE_DEPENDS *.cpp)
# chip_test.cpp includes CUDA's header, so each program compiles it with its own.
list(FILTER cuda_test_sources EXCLUDE REGEX "/(emulator_[a-z_]*|chip_test)\\.cpp$")
add_library(cuda_test_objects OBJECT ${cuda_test_sources})
target_link_libraries(cuda_test_objects PRIVATE headrace_check)

add_executable(cuda_tests_emulated chip_test.cpp)
target_link_libraries(cuda_tests_emulated PRIVATE
  cuda_test_objects headrace_check headrace_whole_core headrace_emulator headrace_emulator_headers)
foreach(order 0 1 2)
  add_test(NAME cuda_thread_order_${order} COMMAND cuda_tests_emulated)
  set_tests_properties(cuda_thread_order_${order} PROPERTIES
    ENVIRONMENT HEADRACE_EMULATOR=thread_order=${order},stream_order=${order})
endforeach()
set(chips t4)
if(NOT HEADRACE_SANITIZE)  # Under which the large ones are slow.
  list(APPEND chips a100 h100)
endif()
foreach(chip ${chips})
  add_test(NAME cuda_as_${chip} COMMAND cuda_tests_emulated)
  set_tests_properties(cuda_as_${chip} PROPERTIES ENVIRONMENT HEADRACE_EMULATOR=chip=${chip})
endforeach()

if(TARGET headrace_cuda)
  add_executable(cuda_tests chip_test.cpp)
  target_link_libraries(cuda_tests PRIVATE
    cuda_test_objects headrace_check headrace_whole_core headrace_cuda)
endif()

# The emulator itself: it must catch the faults that are planted in these. And what only its
# timeline can show.
file(GLOB emulator_test_sources CONFIGURE_DEPENDS emulator_*.cpp)
add_executable(emulator_tests ${emulator_test_sources} comparison.cpp convolution_cases.cpp)
target_link_libraries(emulator_tests PRIVATE
  headrace_check headrace_whole_core headrace_emulator headrace_emulator_headers)
add_test(NAME emulator COMMAND emulator_tests)
