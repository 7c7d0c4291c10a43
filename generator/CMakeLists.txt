# For the planner library, which takes only what it needs, and shows only its own symbols.
set(CMAKE_C_VISIBILITY_PRESET hidden)
add_compile_options(-ffunction-sections -fdata-sections -fno-lto)

find_package(PkgConfig REQUIRED)
pkg_check_modules(SHARDGEN_LIBS REQUIRED IMPORTED_TARGET yaml-0.1 jansson libzip)
pkg_check_modules(CALIBRATE_LIBS REQUIRED IMPORTED_TARGET cminpack)
find_library(LIBCSV csv REQUIRED)
find_program(RE2C re2c REQUIRED)

# What reads the plan language is a library of its own, because the build reads the ops with it.
file(GLOB syntax_sources CONFIGURE_DEPENDS base/*.c layout/*.c syntax/*.c)
file(GLOB stage_sources CONFIGURE_DEPENDS */*.c */*/*.c)
list(REMOVE_ITEM stage_sources ${syntax_sources} ${CMAKE_CURRENT_SOURCE_DIR}/ops/tablegen.c)

file(GLOB lexers CONFIGURE_DEPENDS syntax/*.re)
foreach(lexer IN LISTS lexers)
  cmake_path(GET lexer STEM stem)
  add_custom_command(OUTPUT ${stem}.c DEPENDS ${lexer}
    COMMAND ${RE2C} -W --no-generation-date -o ${stem}.c ${lexer} VERBATIM)
  list(APPEND syntax_sources ${stem}.c)
endforeach()

# templates/plan.h.in becomes `const char template_plan_h_in[]`.
file(GLOB templates CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/templates/*
  ${PROJECT_SOURCE_DIR}/share/devices.yaml)
foreach(template IN LISTS templates)
  cmake_path(GET template FILENAME name)
  string(MAKE_C_IDENTIFIER template_${name} symbol)
  add_custom_command(OUTPUT ${symbol}.c DEPENDS ${template} cmake/embed.cmake
    COMMAND ${CMAKE_COMMAND} -DINPUT=${template} -DOUTPUT=${symbol}.c -DSYMBOL=${symbol}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/cmake/embed.cmake VERBATIM)
  list(APPEND syntax_sources ${symbol}.c)
endforeach()

# ops/lib/NAME.yaml becomes the table NAME.inc. The manual lists these in order, then any others.
set(families arithmetic logic functions special activations reductions reshapes views joins slices products
  matrices experts attention norms losses distances indexing ordering statistics creation random convolution pooling sampling recurrent complex fused)
file(GLOB op_files CONFIGURE_DEPENDS ops/lib/*.yaml)
list(TRANSFORM families REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/ops/lib/\\0.yaml")
list(PREPEND op_files ${families})
list(REMOVE_DUPLICATES op_files)
foreach(op_file IN LISTS op_files)
  cmake_path(GET op_file STEM family)
  list(APPEND op_tables ops/lib/${family}.inc)
  if(NOT ${CMAKE_CURRENT_SOURCE_DIR}/ops/lib/${family}.c IN_LIST stage_sources)
    file(CONFIGURE OUTPUT ops/lib/${family}_table.c CONTENT
      "#include \"ops/kernel.h\"\n#include \"ops/lib/elementwise.h\"\n#include \"${family}.inc\"\n")
    list(APPEND stage_sources ${CMAKE_CURRENT_BINARY_DIR}/ops/lib/${family}_table.c)
  endif()
endforeach()
add_custom_command(OUTPUT ops/lib/op_index.c BYPRODUCTS ${op_tables} DEPENDS op_tablegen ${op_files}
  COMMAND op_tablegen ops/lib ${op_files}
  COMMAND ${CMAKE_COMMAND} -E touch ops/lib/op_index.c VERBATIM)

# cli/cmd_NAME.c defines `command_NAME`.
file(GLOB commands CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} cli/cmd_*.c)
string(REGEX REPLACE "cli/cmd_([a-z]+)\\.c;?" "COMMAND(\\1)\n" commands "${commands}")
file(CONFIGURE OUTPUT commands.inc CONTENT "${commands}")

add_library(shardgen_syntax STATIC ${syntax_sources})
target_include_directories(shardgen_syntax PUBLIC . ../runtime ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(shardgen_syntax PUBLIC _XOPEN_SOURCE=700 SHARDGEN_VERSION="${PROJECT_VERSION}")
target_link_libraries(shardgen_syntax PUBLIC shardgen::runtime PkgConfig::SHARDGEN_LIBS m)

add_executable(op_tablegen ops/tablegen.c)
target_link_libraries(op_tablegen PRIVATE shardgen_syntax)

add_library(shardgen_stages STATIC ${stage_sources} ops/lib/op_index.c)
target_link_libraries(shardgen_stages PUBLIC shardgen_syntax shardgen::threads shardgen::checkpoint
  PRIVATE PkgConfig::CALIBRATE_LIBS ${LIBCSV})

add_executable(shardgen main.c)
add_executable(shardgen::shardgen ALIAS shardgen)
target_link_libraries(shardgen PRIVATE shardgen_stages)
set_target_properties(shardgen PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# A static library would show `fail`, `solve` and all the rest to its user's linker. So they are
# linked into one object first, in which they are then made local.
add_custom_command(OUTPUT planner.o DEPENDS shardgen_stages shardgen_syntax
  COMMAND ${CMAKE_LINKER} -r --gc-sections --force-group-allocation -o planner.o
          -u sg_plan_make -u sg_plan_make_text -u sg_plan_warnings -u sg_plan_free
          $<TARGET_FILE:shardgen_stages> $<TARGET_FILE:shardgen_syntax>
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=sg_plan_*
          $<$<CONFIG:Release>:--strip-unneeded> planner.o COMMAND_EXPAND_LISTS VERBATIM)
set(BUILD_SHARED_LIBS ${SHARDGEN_SHARED_PLANNER})
add_library(shardgen_planner ${CMAKE_CURRENT_BINARY_DIR}/planner.o)
add_library(shardgen::planner ALIAS shardgen_planner)
set_target_properties(shardgen_planner PROPERTIES LINKER_LANGUAGE C
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
find_package(Threads REQUIRED)
target_link_libraries(shardgen_planner
  PUBLIC shardgen::runtime PRIVATE ${SHARDGEN_LIBS_LINK_LIBRARIES} m Threads::Threads)
