cmake_minimum_required(VERSION 3.22)
project(shardgen VERSION 0.1.0 LANGUAGES C DESCRIPTION "Tensor sharding plans, compiled to C tables")

include(CMakeDependentOption)
include(generator/cmake/add_plan.cmake)
include(generator/cmake/mpi_test.cmake)

cmake_dependent_option(SHARDGEN_GENERATOR "Build the generator, and not just the runtime" ON
                       "NOT SHARDGEN_EXECUTABLE;NOT CMAKE_CROSSCOMPILING" OFF)
cmake_dependent_option(SHARDGEN_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL}
                       "SHARDGEN_GENERATOR OR SHARDGEN_EXECUTABLE" OFF)
option(SHARDGEN_SHARED_PLANNER "Build shardgen::planner as a shared library" OFF)
option(SHARDGEN_INSTALL "Add the rules to install and package" ${PROJECT_IS_TOP_LEVEL})
option(SHARDGEN_TESTS "Build the tests" OFF)
option(SHARDGEN_WERROR "Treat compiler warnings as errors" OFF)
option(SHARDGEN_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ${PROJECT_IS_TOP_LEVEL})

# The libraries are static, and may be linked into shared ones.
set(BUILD_SHARED_LIBS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Fused multiply-adds would round costs differently, and so change plans, between machines.
set(c_flags -Wall -Wextra -Wconversion -ffp-contract=off)
if(SHARDGEN_WERROR)
  list(APPEND c_flags -Werror)
endif()
if(SHARDGEN_SANITIZE)
  list(APPEND c_flags -fsanitize=address,undefined -fno-sanitize-recover=all -DSHARDGEN_SANITIZE)
  add_link_options(-fsanitize=address,undefined)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${c_flags}>")

if(SHARDGEN_TESTS)
  enable_testing()
endif()
add_subdirectory(runtime)
if(SHARDGEN_GENERATOR)
  add_subdirectory(generator)
endif()
if(SHARDGEN_EXAMPLES)
  add_subdirectory(examples)
endif()
if(SKBUILD) # the Python package
  install(TARGETS shardgen DESTINATION shardgen/bin)
elseif(SHARDGEN_INSTALL)
  include(generator/cmake/install.cmake)
endif()
if(SHARDGEN_TESTS AND SHARDGEN_GENERATOR)
  add_subdirectory(tests)
endif()
