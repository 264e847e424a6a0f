# Against an SDK: cmake -S . -B build -DCMAKE_PREFIX_PATH="$SDK" && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(fashion_mnist C)

if(NOT TARGET headrace::headrace)
  find_package(headrace REQUIRED)
endif()
add_executable(fashion_mnist fashion_mnist.c)
target_link_libraries(fashion_mnist PRIVATE headrace::headrace)
