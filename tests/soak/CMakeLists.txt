file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(soak_objects OBJECT ${sources} ../c_api/support.c)
target_include_directories(soak_objects PRIVATE ../c_api ${PROJECT_SOURCE_DIR}/c_api/include)

add_executable(soak)
target_link_libraries(soak PRIVATE soak_objects headrace Threads::Threads m)
add_test(NAME soak COMMAND soak cpu 2)
set_tests_properties(soak PROPERTIES TIMEOUT 300)

if(TARGET headrace_emulated)
  add_executable(soak_emulated)
  target_link_libraries(soak_emulated PRIVATE soak_objects headrace_emulated Threads::Threads m)
endif()
