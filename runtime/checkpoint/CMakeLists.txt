# The rest of the runtime builds without jansson.
find_library(JANSSON_LIBRARY jansson)
find_path(JANSSON_INCLUDE_DIR jansson.h)
if(NOT JANSSON_LIBRARY OR NOT JANSSON_INCLUDE_DIR)
  message(STATUS "jansson not found: shardgen::checkpoint will not be built")
  return()
endif()

add_runtime_library(checkpoint collect.c copy.c draft.c header.c load.c match.c open.c parts.c resume.c save.c
                    scale.c)
target_compile_definitions(shardgen_checkpoint PRIVATE _DEFAULT_SOURCE)
target_include_directories(shardgen_checkpoint PRIVATE ../core ${JANSSON_INCLUDE_DIR})
target_link_libraries(shardgen_checkpoint PRIVATE ${JANSSON_LIBRARY})
