add_test(NAME structure COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh)
