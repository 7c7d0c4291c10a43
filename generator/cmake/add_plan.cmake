# shardgen_add_plan(TARGET PLAN [NAME name] [LOCK file] [DEFINES NAME=VALUE...] [STRICT] [WERROR])
#
# Makes TARGET a static library of the plan's tables. What links it can include NAME.h, and gets
# shardgen::runtime. docs/cmake.md has the details.
include_guard(GLOBAL)
cmake_policy(VERSION 3.22...3.25)

set(SHARDGEN_EXECUTABLE "" CACHE FILEPATH "A shardgen that runs on this machine, for cross builds")

# The build must know the names of the files before the generator exists, so it reads `name` itself.
function(_shardgen_plan_name plan result)
  cmake_path(GET plan STEM LAST_ONLY name)
  if(EXISTS "${plan}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${plan}")
    set(name_key "^[\"']?name[\"']? *: +[\"']?([^\"'#]*[^\"'# ])")
    file(STRINGS "${plan}" lines ENCODING UTF-8 REGEX "${name_key}")
    if(plan MATCHES "\\.json$")
      file(READ "${plan}" text)
      string(JSON value ERROR_VARIABLE absent GET "${text}" name)
      if(NOT absent)
        set(name "${value}")
      endif()
    elseif(lines MATCHES "${name_key}")
      set(name "${CMAKE_MATCH_1}")
    endif()
  endif()
  string(REGEX REPLACE "[^A-Za-z0-9_]+" _ name "${name}")
  if(NOT name MATCHES "^[A-Za-z]")
    string(PREPEND name plan_)
  endif()
  set(${result} "${name}" PARENT_SCOPE)
endfunction()

function(_shardgen_generator result)
  if(SHARDGEN_EXECUTABLE)
    set(${result} "${SHARDGEN_EXECUTABLE}" PARENT_SCOPE)
  elseif(TARGET shardgen::shardgen)
    set(${result} "$<TARGET_FILE:shardgen::shardgen>" PARENT_SCOPE)
  else()
    message(FATAL_ERROR "shardgen_add_plan: this build has the runtime alone. "
                        "Set SHARDGEN_EXECUTABLE to a shardgen that runs on this machine.")
  endif()
endfunction()

# For shardgen_add_plan, with its variables. It plans in a folder of its own, so as not to race with
# a build of the tables.
function(_shardgen_add_lock_target)
  add_custom_target(${target}_lock
    COMMAND "${generator}" generate "${plan}" ${options} -o "${folder}/accepted"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${folder}/accepted/${arg_NAME}.lock" "${arg_LOCK}"
    DEPENDS "${generator}"
    COMMENT "Updating the lock of ${target}"
    VERBATIM)
  if(NOT TARGET shardgen_locks)
    add_custom_target(shardgen_locks)
  endif()
  add_dependencies(shardgen_locks ${target}_lock)
endfunction()

function(shardgen_add_plan target plan)
  cmake_parse_arguments(PARSE_ARGV 2 arg "STRICT;WERROR" "NAME;LOCK" DEFINES)
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "shardgen_add_plan: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if("LOCK" IN_LIST arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "shardgen_add_plan: LOCK needs a file")
  endif()
  cmake_path(ABSOLUTE_PATH plan NORMALIZE)
  if(NOT DEFINED arg_NAME)
    _shardgen_plan_name("${plan}" arg_NAME)
  endif()
  list(TRANSFORM arg_DEFINES PREPEND -D OUTPUT_VARIABLE options)
  if(arg_STRICT)
    list(APPEND options --strict)
  endif()
  if(arg_WERROR)
    list(APPEND options --werror)
  endif()

  # The generator leaves unchanged files alone, so that nothing recompiles needlessly. The lock is
  # touched to record that it ran. No path goes into a list, which a `[` would run together, and the
  # depfile has none of the build folder's.
  _shardgen_generator(generator)
  set(folder "shardgen_plans/${target}")
  set(stem "${folder}/${arg_NAME}")
  list(PREPEND options --name "${arg_NAME}")
  set(lock_option "")
  if(DEFINED arg_LOCK)
    cmake_path(ABSOLUTE_PATH arg_LOCK NORMALIZE)
    set(lock_option "--lock=${arg_LOCK}")
    _shardgen_add_lock_target()
  endif()
  list(PREPEND options -o "${folder}")
  set(byproducts "${stem}.h" "${stem}.c")
  if(NOT CMAKE_GENERATOR MATCHES Ninja)
    # Only Ninja brings back a byproduct that was deleted. Through these rules Make also looks at the
    # lock after CMake has read the depfile, which it forgets whenever it configures.
    foreach(file IN LISTS byproducts)
      add_custom_command(
        OUTPUT "${file}"
        COMMAND test -e "${file}" || "${generator}" generate "${plan}" ${options}
        DEPENDS "${stem}.lock"
        COMMENT ""
        VERBATIM)
    endforeach()
    set(byproducts "")
  endif()
  # CMake's Makefiles cannot name every file, but the depfile can.
  set(source "${plan}")
  if(plan MATCHES "[:[]" AND EXISTS "${plan}" AND NOT CMAKE_GENERATOR MATCHES Ninja)
    set(source "")
  endif()
  add_custom_command(
    OUTPUT "${stem}.lock"
    BYPRODUCTS ${byproducts}
    COMMAND "${generator}" generate "${plan}" ${options} --depfile "${stem}.d" ${lock_option}
    COMMAND "${CMAKE_COMMAND}" -E touch "${stem}.lock"
    DEPENDS "${generator}" "${source}"
    DEPFILE "${stem}.d"
    COMMENT "Planning ${target}"
    VERBATIM)

  cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  cmake_path(ABSOLUTE_PATH stem BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  add_library(${target} STATIC "${stem}.c" "${stem}.h" "${stem}.lock")
  if(NOT CMAKE_C_COMPILER_LOADED)
    set_source_files_properties("${stem}.c" PROPERTIES LANGUAGE CXX)
  endif()
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  target_link_libraries(${target} PUBLIC shardgen::runtime)
endfunction()
