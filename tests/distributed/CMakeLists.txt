add_executable(c_rank c_rank.c)
target_link_libraries(c_rank PRIVATE headrace)
