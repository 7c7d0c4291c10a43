if(NOT TARGET generation)
  return()
endif()

# add_gpt2(PROGRAM NAME=VALUE...) builds the program for the plan with these dims.
function(add_gpt2 program)
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  shardgen_add_plan(${program}_plan ${here}/gpt2.yaml DEFINES ${ARGN})
  add_executable(${program} ${here}/main.c)
  target_link_libraries(${program} PRIVATE ${program}_plan generation)
endfunction()

foreach(ranks 1 2 3 4)
  add_gpt2(gpt2_tp${ranks} tp=${ranks})
endforeach()
