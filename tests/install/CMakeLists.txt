# Each test builds a small outside project. That project cannot link a runtime with sanitizers.
if(SHARDGEN_SANITIZE OR NOT SHARDGEN_INSTALL)
  return()
endif()

function(add_install_test name way)
  add_test(NAME install_${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${way}
                                        ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} ${ARGN})
  set_tests_properties(install_${name} PROPERTIES LABELS install)
endfunction()

if(TARGET shardgen::mpi)
  set(with_mpi -DMORE_COMPONENTS=mpi)
  add_install_test(other_mpi other_mpi)
endif()
add_install_test(find_package_ninja find_package -GNinja ${with_mpi})
add_install_test(find_package_make find_package "-GUnix Makefiles")
add_install_test(fetch_content fetch_content -DSHARDGEN_MPI=OFF -DSHARDGEN_NCCL=OFF)
add_install_test(cross cross -DSHARDGEN_MPI=OFF -DSHARDGEN_NCCL=OFF)
add_install_test(makefile makefile)
add_install_test(packages packages)

# Built here too, so that its source gets the project's warnings and lint.
shardgen_add_plan(outside_tables project/plan.yaml)
add_executable(outside project/main.c)
target_link_libraries(outside PRIVATE outside_tables shardgen::threads)
add_executable(outside_start_up project/start_up.c)
target_link_libraries(outside_start_up PRIVATE shardgen::planner)
