add_executable(test_planner test_planner.c ../tables/dump.c ../tables/fixture.c)
target_link_libraries(test_planner PRIVATE shardgen::planner test_support)
add_test(NAME planner COMMAND test_planner)

# The sanitizers have a malloc of their own, and symbols too.
if(SHARDGEN_SANITIZE)
  return()
endif()

add_executable(starve starve.c ../tables/dump.c)
target_link_libraries(starve PRIVATE shardgen::planner shardgen_syntax)
target_include_directories(starve PRIVATE ..)
add_test(NAME planner_starved WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMAND starve plans/staged.yaml plans/custom.yaml plans/wrong.yaml ../pt2/archives/stale-decomposed.pt2)

if(NOT SHARDGEN_SHARED_PLANNER)
  add_test(NAME planner_symbols COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.sh
           ${CMAKE_C_COMPILER} $<TARGET_FILE:shardgen::planner> $<TARGET_FILE:shardgen::runtime>)
endif()
