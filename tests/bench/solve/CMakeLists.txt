add_executable(bench_solve iopddl.c)
target_link_libraries(bench_solve PRIVATE shardgen_stages)
