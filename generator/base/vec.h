// Growable arrays in an arena. A zeroed one is empty. Pushing may move the elements.
#pragma once

#include "base/arena.h"

#define VEC(Type)                                                                                  \
    struct {                                                                                       \
        __typeof__(Type) *at;                                                                      \
        size_t count, capacity;                                                                    \
    }

#define PUSH(arena, vec, ...)                                                                      \
    ((void)((vec).count == (vec).capacity &&                                                       \
            ((vec).at = vec_grow(arena, (vec).at, &(vec).capacity, sizeof *(vec).at))),            \
     (vec).at[(vec).count] = (__VA_ARGS__), (void)(vec).count++)

// Loops over pointers to the elements of anything that has `at` and `count`.
#define EACH(item, vec)                                                                            \
    for (__typeof__ (&*(vec).at)(item) = (vec).at; (item) && (item) != (vec).at + (vec).count;     \
         (item)++)

typedef VEC(const char *) Strings;

void *vec_grow(Arena *arena, const void *elements, size_t *capacity, size_t element_size);
