// A coupling's side of message passing: given what each terminal pays for each of its states, the
// least that the coupling and the others' payments come to with one terminal's state held.
#pragma once

#include "solve/problem.h"

#include <math.h>

typedef struct MessageTable MessageTable;

// Lists by state are padded to a multiple of this, so that loops over them have no remainder.
enum { LANES = 4 };

static inline size_t padded(int count) {
    return ((size_t)count + LANES - 1) / LANES * LANES;
}

static inline void fill_infinite(double *list, size_t width) {
    for (double *at = list; at < list + width; at += LANES)
        at[0] = at[1] = at[2] = at[3] = INFINITY;
}

// A violation counts as `penalty`. The entries that it goes through are added to `*work`. Every
// terminal must be set before a message is asked for.
MessageTable *table_new(Arena *arena, const Coupling *coupling, double penalty, int64_t *work);

// `pays` is infinite for the states that the terminal cannot take, and in the padding. It is read
// until the terminal is next set.
void table_set(MessageTable *table, int terminal, const double *pays);

// By state, and always finite.
void table_message(MessageTable *table, int terminal, double *message);
