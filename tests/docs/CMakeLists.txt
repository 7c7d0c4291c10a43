find_package(Python3 REQUIRED COMPONENTS Interpreter)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
add_test(NAME docs
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/run_examples.py $<TARGET_FILE:shardgen> ${pages})
