file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(c_api_objects OBJECT ${sources})
target_include_directories(c_api_objects PRIVATE ${PROJECT_SOURCE_DIR}/c_api/include)
target_compile_options(c_api_objects PRIVATE -pedantic-errors)
set_target_properties(c_api_objects PROPERTIES C_EXTENSIONS OFF)

function(add_c_api_test device library)
  add_executable(c_api_${device}_tests)
  target_link_libraries(c_api_${device}_tests PRIVATE c_api_objects ${library} m)
  add_test(NAME c_api_${device} COMMAND c_api_${device}_tests ${device})
  # Running out of memory is under test, so a sanitizer must let it happen.
  set_tests_properties(c_api_${device} PROPERTIES TIMEOUT 300 ENVIRONMENT_MODIFICATION
    "ASAN_OPTIONS=string_append::allocator_may_return_null=1;TSAN_OPTIONS=string_append::allocator_may_return_null=1")
endfunction()

add_c_api_test(cpu headrace)
if(TARGET headrace_emulated)
  add_c_api_test(cuda headrace_emulated)
endif()
