shardgen_add_plan(decode_sharded decode.yaml NAME sharded STRICT)
shardgen_add_plan(decode_unsharded decode.yaml NAME unsharded DEFINES tp=1)

add_executable(decode main.c kernels.c)
target_link_libraries(decode PRIVATE decode_sharded decode_unsharded shardgen::threads m)
add_test(NAME example_decode COMMAND decode)
