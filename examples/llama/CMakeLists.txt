if(NOT TARGET generation OR NOT TARGET shardgen::planner)
  return()
endif()

# The plan's text goes into the program, as a list of its bytes.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS llama.yaml)
file(READ llama.yaml bytes HEX)
string(REGEX REPLACE ".." "0x\\0," bytes "${bytes}")
file(CONFIGURE OUTPUT llama_yaml.inc CONTENT "${bytes}\n")

add_executable(llama config.c main.c plan.c)
target_include_directories(llama PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(llama PRIVATE generation shardgen::planner)
