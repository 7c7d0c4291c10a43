// A route, for people.
#pragma once

#include "base/page.h"
#include "shard/route.h"

void route_describe(Page *page, const Route *route, sg_dtype dtype, const Layout *from,
                    const Layout *to);

// `all_gather over dp, tp`
const char *move_text(Arena *arena, const Move *move);

// `[S(0), P(sum)] → [S(0), R]`
const char *conversion_text(Arena *arena, const Move *move);
