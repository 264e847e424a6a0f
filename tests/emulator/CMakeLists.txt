# The CUDA back end's own sources, built by the host compiler against a stand-in for CUDA.

add_library(headrace_emulator_headers INTERFACE)
target_include_directories(headrace_emulator_headers INTERFACE include .)
target_link_libraries(headrace_emulator_headers INTERFACE headrace_headers)
# Kernels read floats as packs, and give nvcc hints that mean nothing here.
target_compile_options(headrace_emulator_headers INTERFACE -fno-strict-aliasing -Wno-unknown-pragmas)

file(GLOB emulator_sources CONFIGURE_DEPENDS *.cpp)
add_library(headrace_emulator OBJECT ${emulator_sources} ${cuda_host_sources} ${cuda_kernel_sources})
target_link_libraries(headrace_emulator PRIVATE headrace_emulator_headers)
target_compile_definitions(headrace_emulator PRIVATE
  load_library=load_emulated_library find_symbol=find_emulated_symbol)
target_compile_options(headrace_emulator PRIVATE -ffp-contract=off)
set_source_files_properties(${cuda_kernel_sources} PROPERTIES LANGUAGE CXX)
set_source_files_properties(products.cpp PROPERTIES COMPILE_OPTIONS -O3)

headrace_add_library(headrace_emulated headrace_emulator)

add_subdirectory(../cuda ../cuda)
