// With one sink, a message is a product in the (min, +) algebra. To the sink in state t, it is
//
//     the least over s of  pays[s] + table[s][t].
//
// With k sinks, trying every combination of states would be exponential. But once the source's
// state s and the intermediate m are fixed, the sinks choose independently. Let reach_i[o] be the
// least that sink i gets by for from origin o, which is the same product turned round. Then
//
//     totals[m][s] = table[s][m] + the sum over i of  min(reach_i[s], reach_i[m]),
//
// and each message is a least entry of that, with the terminal's own part left out. Setting one
// sink changes one term of the sum, so a pass over all k takes time k * states^2.
//
// Say the source is a partial sum P, and two sinks want R. An all-reduce, P to R, costs 2. With
// m = R, each sink has min(2, 0), so the total is 2 + 0 + 0, and not 4.
//
// This is not quite `coupling_cost`. The intermediate may be any state that a sink could take,
// though none does in the end, so a message may be too low until the sinks are decided. And sinks
// that share a state other than the intermediate each pay for it.
#include "solve/table.h"

#include <math.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

// What a product costs besides its entries, in the same unit.
enum { OVERHEAD = 64 };

struct MessageTable {
    int sources, targets; // how many states the source and the sinks have
    int sink_count;

    // Padded lengths of lists: by source's state; by sink's state; and by origin, which is the
    // first of those followed, if there are several sinks, by the second.
    size_t source_width, target_width, origin_width;

    double *from, *to;     // the table by [origin][target], and by [target][origin]
    const double *pays[2]; // the source's, and the only sink's
    int64_t *work;

    // Only with several sinks.
    double *reach;  // [sink][origin]
    double *totals; // [intermediate][source]; kept up only for the states that a sink can take
    bool *takes;    // [sink][target]
    int *takers;    // by target
    double *scratch;
};

// The loops go two numbers at a time, since compilers do poorly with rows as short as these.
typedef double Doubles __attribute__((vector_size(2 * sizeof(double)), aligned(sizeof(double))));
#define AT(pointer) (*(Doubles *)(pointer))

static inline Doubles both(double value) {
    return (Doubles){value, value};
}

static inline Doubles lesser(Doubles a, Doubles b) {
#ifdef __SSE2__
    return _mm_min_pd(a, b);
#else
    return (Doubles){a[0] < b[0] ? a[0] : b[0], a[1] < b[1] ? a[1] : b[1]};
#endif
}

// out[c] = the least over r of add[r] + matrix[r][c]. Rows that are ruled out take no time.
static inline void min_plus(const MessageTable *table, double *out, size_t width,
                            const double *matrix, size_t stride, const double *add, size_t rows) {
    size_t work = OVERHEAD;
    fill_infinite(out, width);
    for (size_t r = 0; r < rows; r++, matrix += stride) {
        if (add[r] == INFINITY)
            continue;
        Doubles added = both(add[r]);
        for (size_t c = 0; c < width; c += LANES) {
            AT(out + c) = lesser(AT(matrix + c) + added, AT(out + c));
            AT(out + c + 2) = lesser(AT(matrix + c + 2) + added, AT(out + c + 2));
        }
        work += width;
    }
    *table->work += (int64_t)work;
}

MessageTable *table_new(Arena *arena, const Coupling *coupling, double penalty, int64_t *work) {
    MessageTable *table = NEW(arena, MessageTable);
    size_t sources = (size_t)coupling->source_states, targets = (size_t)coupling->sink_states;
    size_t sinks = (size_t)coupling->sink_count;
    size_t onward = padded(coupling->source_states), width = padded(coupling->sink_states);
    size_t origins = onward + (sinks > 1 ? width : 0);
    *table = (MessageTable){(int)sources,
                            (int)targets,
                            (int)sinks,
                            onward,
                            width,
                            origins,
                            .from = NEW_ARRAY(arena, double, origins *width),
                            .to = NEW_ARRAY(arena, double, origins *targets),
                            .work = work};
    const Cost *cost = coupling->table;
    for (size_t row = 0; row < (size_t)coupling_origins(coupling); row++) {
        size_t origin = row < sources ? row : onward + row - sources;
        for (size_t t = 0; t < targets; t++, cost++)
            table->from[origin * width + t] = table->to[t * origins + origin] =
                (cost->value + cost->violations * penalty) * coupling->weight;
    }
    if (sinks > 1) {
        table->reach = NEW_ARRAY(arena, double, sinks *origins);
        table->totals = NEW_ARRAY(arena, double, targets *onward);
        table->takes = NEW_ARRAY(arena, bool, sinks *targets);
        table->takers = NEW_ARRAY(arena, int, targets);
        table->scratch = NEW_ARRAY(arena, double, origins);
    }
    return table;
}

static void total_afresh(const MessageTable *table, size_t m, double *totals) {
    memcpy(totals, table->to + m * table->origin_width, table->source_width * sizeof *totals);
    const double *reach = table->reach;
    for (int i = 0; i < table->sink_count; i++, reach += table->origin_width) {
        Doubles via = both(reach[table->source_width + m]);
        for (size_t s = 0; s < table->source_width; s += 2)
            AT(totals + s) += lesser(AT(reach + s), via);
    }
}

void table_set(MessageTable *table, int terminal, const double *pays) {
    if (!terminal || table->sink_count == 1) {
        table->pays[terminal] = pays;
        return;
    }
    size_t width = table->source_width, origins = table->origin_width;
    size_t sink = (size_t)terminal - 1, targets = (size_t)table->targets;
    double *reach = table->reach + sink * origins, *totals = table->totals;
    bool *takes = table->takes + sink * targets;
    const double *old = memcpy(table->scratch, reach, origins * sizeof *reach);
    min_plus(table, reach, origins, table->to, origins, pays, targets);
    for (size_t m = 0; m < targets; m++, totals += width) {
        bool was_kept_up = table->takers[m];
        table->takers[m] += (pays[m] < INFINITY) - takes[m];
        takes[m] = pays[m] < INFINITY;
        if (!table->takers[m])
            continue;
        *table->work += (int64_t)width;
        if (!was_kept_up) {
            total_afresh(table, m, totals);
            continue;
        }
        Doubles via = both(reach[width + m]), old_via = both(old[width + m]);
        for (size_t s = 0; s < width; s += 2)
            AT(totals + s) += lesser(AT(reach + s), via) - lesser(AT(old + s), old_via);
    }
}

// By origin: the least that all but this sink comes to, with that origin at hand.
static const double *cost_of_origins(const MessageTable *table, size_t sink) {
    size_t width = table->source_width;
    const double *pays = table->pays[0], *totals = table->totals;
    const double *reach = table->reach + sink * table->origin_width;
    double *costs = table->scratch;
    fill_infinite(costs, table->origin_width);
    for (size_t m = 0; m < (size_t)table->targets; m++, totals += width) {
        if (!table->takers[m])
            continue;
        Doubles via = both(reach[width + m]), least = both(INFINITY);
        for (size_t s = 0; s < width; s += 2) {
            Doubles rest = AT(pays + s) + (AT(totals + s) - lesser(AT(reach + s), via));
            AT(costs + s) = lesser(AT(costs + s), rest);
            least = lesser(least, rest);
        }
        costs[width + m] = lesser(least, both(least[1]))[0];
        *table->work += (int64_t)width;
    }
    return costs;
}

void table_message(MessageTable *table, int terminal, double *message) {
    size_t sources = (size_t)table->sources, targets = (size_t)table->targets;
    size_t width = terminal ? table->target_width : table->source_width;
    if (table->sink_count == 1 && terminal) {
        min_plus(table, message, width, table->from, width, table->pays[0], sources);
    } else if (table->sink_count == 1) {
        min_plus(table, message, width, table->to, width, table->pays[1], targets);
    } else if (terminal) {
        const double *origins = cost_of_origins(table, (size_t)terminal - 1);
        min_plus(table, message, width, table->from, width, origins, table->source_width + targets);
    } else {
        for (size_t m = 0; m < targets; m++)
            table->scratch[m] = table->takers[m] ? 0 : INFINITY;
        min_plus(table, message, width, table->totals, width, table->scratch, targets);
    }
}
