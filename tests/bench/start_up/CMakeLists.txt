add_executable(bench_start_up start_up.c)
target_link_libraries(bench_start_up PRIVATE shardgen::planner)
target_compile_definitions(bench_start_up PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
