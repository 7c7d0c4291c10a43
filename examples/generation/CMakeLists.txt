# What the GPT-2 and Llama examples share. It includes no plan's header.
find_package(PkgConfig)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(GENERATION_LIBS IMPORTED_TARGET GLOBAL openblas jansson)
endif()
if(NOT GENERATION_LIBS_FOUND)
  message(STATUS "OpenBLAS or jansson not found: the GPT-2 and Llama examples will not be built")
  return()
endif()

add_library(generation STATIC job.c kernels.c vocabulary.c)
target_include_directories(generation PUBLIC .)
target_link_libraries(generation
  PUBLIC shardgen::checkpoint shardgen::threads PkgConfig::GENERATION_LIBS m)
if(TARGET shardgen::mpi)
  target_link_libraries(generation PRIVATE shardgen::mpi)
  target_compile_definitions(generation PRIVATE HAS_MPI)
endif()
