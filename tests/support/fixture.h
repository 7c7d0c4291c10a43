// An arena for each test of a suite: `ARENA_SUITE(name);` declares the suite and `arena`.
#pragma once

#include "base/arena.h"

#include <criterion/criterion.h>

#define ARENA_SUITE(name)                                                                          \
    static Arena *arena;                                                                           \
    static void open_arena(void) {                                                                 \
        arena = arena_new();                                                                       \
    }                                                                                              \
    static void close_arena(void) {                                                                \
        arena_free(arena);                                                                         \
    }                                                                                              \
    TestSuite(name, .init = open_arena, .fini = close_arena)
