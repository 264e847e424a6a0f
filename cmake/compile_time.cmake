# Shortens builds from scratch, in which most time goes on the headers that all files share.

# Precompiles the standard headers, and those in ARGN.
# A compiler cache cannot share what is compiled this way, and GCC 12 crashes on it under the
# sanitizers.
function(headrace_precompile_headers target)
  if(CMAKE_CROSSCOMPILING OR
     (HEADRACE_UNITY AND NOT CMAKE_CXX_COMPILER_LAUNCHER AND NOT HEADRACE_SANITIZE))
    set(headers algorithm array atomic chrono cmath condition_variable deque functional map memory
      mutex numeric optional ranges set span string thread unordered_map variant vector)
    list(TRANSFORM headers REPLACE ".+" "<\\0>")
    target_precompile_headers(${target} PRIVATE ${headers} ${ARGN})
    # GCC collects its garbage less often below this many kB, which saves a tenth of its time.
    target_compile_options(${target} PRIVATE
      $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=524288>)
  endif()
endfunction()

# Compiles the files of each folder of `target` as one. The folders in ARGN, with their subfolders,
# are left out.
function(headrace_unite_folders target)
  # The macros of <windows.h> would reach the files that follow it.
  if(NOT HEADRACE_UNITY OR WIN32)
    return()
  endif()
  get_target_property(sources ${target} SOURCES)
  list(JOIN ARGN "|" left_out)
  foreach(source IN LISTS sources)
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${source})
    if(NOT path MATCHES "^(${left_out})/")
      cmake_path(GET path PARENT_PATH folder)
      string(MAKE_C_IDENTIFIER ${folder} group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC takes an included source for a header, where a member of a file-local type is a mistake.
    # As a flag, this would also change the other files' keys in a compiler cache.
    set_target_properties(${target} PROPERTIES
      UNITY_BUILD_CODE_BEFORE_INCLUDE [[#pragma GCC diagnostic ignored "-Wsubobject-linkage"]])
  endif()
endfunction()
