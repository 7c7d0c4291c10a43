add_executable(bench_loading loading.c)
target_link_libraries(bench_loading PRIVATE shardgen::checkpoint)
target_compile_definitions(bench_loading PRIVATE _XOPEN_SOURCE=700)
