# bench_NAME, at the top of the build folder.
function(add_runtime_bench name transport)
  if(TARGET shardgen::${transport})
    add_executable(bench_${name} ${name}.c timing.c)
    target_compile_definitions(bench_${name} PRIVATE _DEFAULT_SOURCE)
    target_link_libraries(bench_${name} PRIVATE runtime_suite shardgen::${transport})
    set_target_properties(bench_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  endif()
endfunction()

add_runtime_bench(calls threads)
add_runtime_bench(moves mpi)
add_runtime_bench(gpu nccl)
