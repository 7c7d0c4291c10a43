// The first weights, and the text to learn. Both depend only on global positions, never on ranks.
#pragma once

#include <shardgen/context.h>

// Fills this rank's shard of every parameter.
void data_initialize(sg_context *context);

// Example number `index`: `length` characters of text, as tokens below 28, and the one that
// follows.
int32_t data_example(uint64_t index, int32_t *tokens, int length);
