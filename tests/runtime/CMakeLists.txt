find_package(Threads REQUIRED)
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

# Without Criterion or the generator, so that `./dev races` builds little.
add_executable(threads_suite threads_suite.c)
target_compile_definitions(threads_suite PRIVATE _POSIX_C_SOURCE=200809L)
target_link_libraries(threads_suite PRIVATE runtime_suite shardgen::threads Threads::Threads)
add_test(NAME runtime_threads COMMAND threads_suite)
set_tests_properties(runtime_threads PROPERTIES TIMEOUT 300)

if(TARGET shardgen::mpi)
  add_executable(mpi_suite mpi_suite.c)
  target_link_libraries(mpi_suite PRIVATE runtime_suite shardgen::mpi)
  add_mpi_test(runtime_mpi_4 4 mpi_suite 600)
  add_mpi_test(runtime_mpi_6 6 mpi_suite 300)
  add_mpi_test(runtime_mpi_finalize 3 mpi_suite finalize)
  if(NOT SHARDGEN_SANITIZE) # shadowing its gigabytes takes too long
    add_mpi_test(runtime_mpi_large 2 mpi_suite large)
  endif()
endif()

if(TARGET shardgen::nccl)
  add_subdirectory(gpu)
endif()

# It needs the headers of CUDA and NCCL, but neither library.
if(TARGET shardgen::nccl AND TARGET shardgen::mpi)
  find_package(MPI REQUIRED COMPONENTS C)
  find_package(CUDAToolkit REQUIRED)
  set(runtime ${PROJECT_SOURCE_DIR}/runtime)
  add_library(mock_nccl STATIC mock_nccl/mock.c ${runtime}/transports/nccl.c)
  target_include_directories(mock_nccl PRIVATE ${runtime}/core ${runtime}/transports)
  target_include_directories(mock_nccl SYSTEM PUBLIC ${NCCL_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(mock_nccl PUBLIC shardgen::runtime MPI::MPI_C Threads::Threads)
  add_executable(mock_nccl_suite mock_nccl/suite.c)
  target_link_libraries(mock_nccl_suite PRIVATE runtime_suite mock_nccl)
  add_mpi_test(runtime_mock_nccl 4 mock_nccl_suite)
endif()
