add_subdirectory(suite)
add_subdirectory(../bench/runtime bench)

file(GLOB tests CONFIGURE_DEPENDS test_*.c)
add_executable(test_runtime ${tests})
target_link_libraries(test_runtime PRIVATE runtime_suite shardgen::threads test_support)
target_include_directories(test_runtime PRIVATE ${PROJECT_SOURCE_DIR}/runtime/core)
# test_memory.c counts the allocations.
target_link_options(test_runtime PRIVATE LINKER:--wrap=malloc,--wrap=calloc)
add_test(NAME runtime COMMAND test_runtime)
set_tests_properties(runtime PROPERTIES TIMEOUT 600)

if(TARGET shardgen::mpi)
  add_executable(mpi_suite mpi_suite.c)
  target_link_libraries(mpi_suite PRIVATE runtime_suite shardgen::mpi)
  add_mpi_test(runtime_mpi_4 4 mpi_suite 600)
  add_mpi_test(runtime_mpi_6 6 mpi_suite 300)
  if(NOT SHARDGEN_SANITIZE) # shadowing its gigabytes takes too long
    add_mpi_test(runtime_mpi_large 2 mpi_suite large)
  endif()
endif()

if(TARGET shardgen::nccl)
  add_subdirectory(gpu)
endif()
