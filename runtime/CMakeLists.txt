file(GLOB core_sources CONFIGURE_DEPENDS core/*.c)
add_library(shardgen_runtime ${core_sources})
add_library(shardgen::runtime ALIAS shardgen_runtime)
target_include_directories(shardgen_runtime PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
