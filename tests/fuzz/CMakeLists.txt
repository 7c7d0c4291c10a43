# With SHARDGEN_FUZZ, which tests/fuzz/run sets, the targets link to libFuzzer. Otherwise each is a
# test that replays its folder in inputs/.
set(scratch ${CMAKE_CURRENT_BINARY_DIR}/scratch)
file(MAKE_DIRECTORY ${scratch})

add_library(fuzz_support OBJECT target.c stages.c verifying.c)
target_include_directories(fuzz_support PUBLIC ..)
target_compile_definitions(fuzz_support PRIVATE SCRATCH_DIR="${scratch}")
target_link_libraries(fuzz_support PUBLIC shardgen_stages)

add_library(fuzz_mutator OBJECT mutator.c)
add_library(fuzz_replay OBJECT replay.c)
target_link_libraries(fuzz_mutator PRIVATE fuzz_support)
target_link_libraries(fuzz_replay PRIVATE fuzz_support)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} fuzz_*.c)
foreach(source IN LISTS sources)
  string(REGEX REPLACE "fuzz_(.*)\\.c" "\\1" name ${source})
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
  if(SHARDGEN_FUZZ)
    target_sources(fuzz_${name} PRIVATE ../support/random.c)
    target_link_libraries(fuzz_${name} PRIVATE fuzz_mutator -fsanitize=fuzzer)
  else()
    target_link_libraries(fuzz_${name} PRIVATE fuzz_replay)
    file(GLOB inputs CONFIGURE_DEPENDS inputs/${name}/*)
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${inputs})
  endif()
endforeach()
