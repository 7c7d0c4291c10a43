# The distribution's packages are not seen by a Python from elsewhere, which may come first.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND ${Python3_EXECUTABLE} -c "import jsonschema, yaml" RESULT_VARIABLE lacks ERROR_QUIET)
if(lacks)
  set(Python3_EXECUTABLE /usr/bin/python3)
endif()

# While the folder is there, the other tests leave their plans in it. This one runs after them.
add_test(NAME schema_start COMMAND ${CMAKE_COMMAND} -E make_directory plans)
add_test(NAME schema
  COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/validate.py $<TARGET_FILE:shardgen> plans)
set_tests_properties(schema_start PROPERTIES FIXTURES_SETUP kept_plans)
set_tests_properties(schema PROPERTIES FIXTURES_CLEANUP kept_plans)
