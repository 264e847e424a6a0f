add_executable(gradients gradients.c)
target_link_libraries(gradients PRIVATE headrace)
