add_library(headrace_check OBJECT check.cpp)
target_include_directories(headrace_check PUBLIC .)
target_link_libraries(headrace_check PUBLIC headrace_headers)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(core_tests ${test_sources})
target_link_libraries(core_tests PRIVATE headrace_check headrace_whole_core headrace_no_cuda)
add_test(NAME core COMMAND core_tests)
