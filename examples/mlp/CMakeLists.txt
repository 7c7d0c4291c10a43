# The same sources, built against each of two plans.
function(add_mlp name plan)
  shardgen_add_plan(${name}_plan ${plan})
  add_library(${name}_model STATIC model.c kernels.c)
  target_link_libraries(${name}_model PUBLIC ${name}_plan m)

  add_executable(${name} main_threads.c)
  target_link_libraries(${name} PRIVATE ${name}_model shardgen::threads)
  add_test(NAME example_${name} COMMAND ${name})

  if(TARGET shardgen::mpi)
    add_executable(${name}_mpi main_mpi.c)
    target_link_libraries(${name}_mpi PRIVATE ${name}_model shardgen::mpi)
    add_mpi_test(example_${name}_mpi 4 ${name}_mpi)
  endif()
endfunction()

add_mlp(mlp mlp.yaml)
add_mlp(mlp_repinned repinned.yaml)
