find_package(PkgConfig)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(GPT2_LIBS IMPORTED_TARGET GLOBAL openblas jansson)
endif()
if(NOT GPT2_LIBS_FOUND)
  message(STATUS "OpenBLAS or jansson not found: the GPT-2 example will not be built")
  return()
endif()

# What does not include the plan's header is compiled once.
add_library(gpt2_common STATIC kernels.c vocabulary.c)
target_link_libraries(gpt2_common PUBLIC shardgen::checkpoint shardgen::threads PkgConfig::GPT2_LIBS m)
if(TARGET shardgen::mpi)
  target_link_libraries(gpt2_common PUBLIC shardgen::mpi)
  target_compile_definitions(gpt2_common PUBLIC GPT2_HAS_MPI)
endif()

# add_gpt2(PROGRAM NAME=VALUE...) builds the program for the plan with these dims.
function(add_gpt2 program)
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  shardgen_add_plan(${program}_plan ${here}/gpt2.yaml DEFINES ${ARGN})
  add_executable(${program} ${here}/main.c ${here}/model.c)
  target_link_libraries(${program} PRIVATE ${program}_plan gpt2_common)
endfunction()

foreach(ranks 1 2 3 4)
  add_gpt2(gpt2_tp${ranks} tp=${ranks})
endforeach()
