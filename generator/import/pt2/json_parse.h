// jansson's parser, made safe for when memory runs out.
#pragma once

#include "base/arena.h"

#include <jansson.h>

// The result is freed with `holder`. NULL if it is not JSON.
json_t *json_parse(Arena *holder, const char *text, size_t size, json_error_t *error);
