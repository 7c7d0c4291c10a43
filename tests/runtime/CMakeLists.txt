file(GLOB suite_sources CONFIGURE_DEPENDS suite/*.c)
add_library(runtime_suite STATIC ${suite_sources} ../support/random.c)
target_include_directories(runtime_suite PUBLIC . ..)
target_link_libraries(runtime_suite PUBLIC shardgen::runtime)

file(GLOB tests CONFIGURE_DEPENDS test_*.c)
add_executable(test_runtime ${tests})
target_link_libraries(test_runtime PRIVATE runtime_suite shardgen::threads PkgConfig::CRITERION)
add_test(NAME runtime COMMAND test_runtime)

if(TARGET shardgen::mpi)
  add_executable(mpi_suite mpi_suite.c)
  target_link_libraries(mpi_suite PRIVATE runtime_suite shardgen::mpi)
  # Ranks outnumber the processors and stay on this machine. Open MPI itself leaks at exit.
  set(environment OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1
    OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
    ASAN_OPTIONS=detect_leaks=0)
  function(add_mpi_test ranks mode)
    add_test(NAME runtime_mpi_${ranks}
      COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:mpi_suite> ${mode})
    set_tests_properties(runtime_mpi_${ranks} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300)
  endfunction()
  add_mpi_test(2 large)
  add_mpi_test(4 300)
  add_mpi_test(6 150)
endif()
