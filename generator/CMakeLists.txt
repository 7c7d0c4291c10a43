set(CMAKE_POSITION_INDEPENDENT_CODE OFF) # none of this goes into a shared library

find_package(PkgConfig REQUIRED)
pkg_check_modules(SHARDGEN_LIBS REQUIRED IMPORTED_TARGET yaml-0.1 jansson libzip)
find_program(RE2C re2c REQUIRED)

file(GLOB stage_sources CONFIGURE_DEPENDS */*.c */*/*.c)

file(GLOB lexers CONFIGURE_DEPENDS syntax/*.re)
foreach(lexer IN LISTS lexers)
  cmake_path(GET lexer STEM stem)
  add_custom_command(OUTPUT ${stem}.c DEPENDS ${lexer}
    COMMAND ${RE2C} -W --no-generation-date -o ${stem}.c ${lexer} VERBATIM)
  list(APPEND stage_sources ${stem}.c)
endforeach()

# templates/plan.h.in becomes `const char template_plan_h_in[]`.
file(GLOB templates CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/templates/*)
foreach(template IN LISTS templates)
  cmake_path(GET template FILENAME name)
  string(MAKE_C_IDENTIFIER template_${name} symbol)
  add_custom_command(OUTPUT ${symbol}.c DEPENDS ${template} cmake/embed.cmake
    COMMAND ${CMAKE_COMMAND} -DINPUT=${template} -DOUTPUT=${symbol}.c -DSYMBOL=${symbol}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/cmake/embed.cmake VERBATIM)
  list(APPEND stage_sources ${symbol}.c)
endforeach()

# cli/cmd_NAME.c defines `command_NAME`.
file(GLOB commands CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} cli/cmd_*.c)
string(REGEX REPLACE "cli/cmd_([a-z]+)\\.c;?" "COMMAND(\\1)\n" commands "${commands}")
file(CONFIGURE OUTPUT commands.inc CONTENT "${commands}")

add_library(shardgen_stages STATIC ${stage_sources})
target_include_directories(shardgen_stages PUBLIC . ../runtime ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(shardgen_stages PUBLIC _XOPEN_SOURCE=700 SHARDGEN_VERSION="${PROJECT_VERSION}")
target_link_libraries(shardgen_stages PUBLIC
  shardgen::runtime shardgen::threads shardgen::checkpoint PkgConfig::SHARDGEN_LIBS m)

add_executable(shardgen main.c)
add_executable(shardgen::shardgen ALIAS shardgen)
target_link_libraries(shardgen PRIVATE shardgen_stages)
set_target_properties(shardgen PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
