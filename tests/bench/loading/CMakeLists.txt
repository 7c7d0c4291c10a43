add_executable(bench_loading loading.c)
target_link_libraries(bench_loading PRIVATE shardgen::checkpoint)
target_compile_definitions(bench_loading PRIVATE _XOPEN_SOURCE=700)

add_executable(bench_saving saving.c)
target_link_libraries(bench_saving PRIVATE shardgen::checkpoint shardgen::threads)
target_compile_definitions(bench_saving PRIVATE _XOPEN_SOURCE=700)
