# Also a project of its own, for a GPU machine that cannot build the generator: see ./run.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.22)
  project(shardgen_gpu_tests LANGUAGES C CUDA)
  enable_testing()
  add_subdirectory(../../../runtime runtime)
  add_subdirectory(../suite suite)
endif()
enable_language(CUDA)

add_executable(nccl_suite nccl_suite.c check_kernels.c check_graph.cu)
target_link_libraries(nccl_suite PRIVATE runtime_suite shardgen::nccl)
target_include_directories(nccl_suite PRIVATE ../../../runtime/core)
add_test(NAME runtime_nccl COMMAND nccl_suite 4 200)
set_tests_properties(runtime_nccl PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)

add_executable(bench_gpu ../../bench/runtime/gpu.c)
target_link_libraries(bench_gpu PRIVATE shardgen::nccl)
set_target_properties(nccl_suite bench_gpu PROPERTIES CUDA_RUNTIME_LIBRARY None)
