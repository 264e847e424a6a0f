add_executable(fma_peak fma_peak.c)
target_compile_options(fma_peak PRIVATE -O3 -ffp-contract=fast)
target_link_libraries(fma_peak PRIVATE Threads::Threads)

add_executable(microkernel microkernel.cpp)
target_link_libraries(microkernel PRIVATE headrace_core)

# Each file in programs/ is a client of the C API, and has a twin on the emulated GPU.
file(GLOB programs CONFIGURE_DEPENDS programs/*.c programs/*.cpp)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE headrace)
  if(TARGET headrace_emulated)
    add_executable(${name}_emulated ${source})
    target_link_libraries(${name}_emulated PRIVATE headrace_emulated)
  endif()
endforeach()

add_subdirectory(gpu)
