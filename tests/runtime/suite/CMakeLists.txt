file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(runtime_suite STATIC ${sources} ../../support/random.c)
target_include_directories(runtime_suite PUBLIC .. ../..)
target_link_libraries(runtime_suite PUBLIC shardgen::runtime)
