if(NOT TARGET shardgen::checkpoint)
  return()
endif()

# What does not include the plan's header is compiled once.
add_library(train_common STATIC data.c kernels.c)
target_include_directories(train_common PUBLIC .)
target_link_libraries(train_common PUBLIC shardgen::checkpoint m)

# add_train(PROGRAM PLAN NAME=VALUE...) builds PROGRAM and PROGRAM_mpi for the plan with these dims.
function(add_train program plan)
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  shardgen_add_plan(${program}_plan ${plan} NAME train DEFINES ${ARGN})
  add_executable(${program} ${here}/main_threads.c ${here}/loop.c)
  target_link_libraries(${program} PRIVATE ${program}_plan train_common shardgen::threads)
  if(TARGET shardgen::mpi)
    add_executable(${program}_mpi ${here}/main_mpi.c ${here}/loop.c)
    target_link_libraries(${program}_mpi PRIVATE ${program}_plan train_common shardgen::mpi)
  endif()
endfunction()

add_train(train train.yaml)
add_train(train_fsdp fsdp.yaml)
add_train(train_pipelined pipelined.yaml)
add_train(train_unsharded train.yaml dp=1 tp=1)
