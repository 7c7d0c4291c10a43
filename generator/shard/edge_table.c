#include "shard/edge_table.h"

#include <math.h>
#include <string.h>

// Unlike fmin, this compiles to one vector instruction.
static inline double lesser(double a, double b) {
    return a < b ? a : b;
}

// By origin: the least that a sink pays, conversion included.
static double *sink_row(const EdgeTable *table, int sink) {
    return table->state + table->sources.count + (size_t)sink * table->origin_count;
}

// [intermediate][source]: the least that all sinks pay together.
static double *sums_of(const EdgeTable *table) {
    return sink_row(table, (int)table->sink_count);
}

void edge_table_fill(Arena *arena, Costs *costs, const Hyperedge *edge, EdgeTable *table) {
    size_t source_count = table->sources.count;
    table->sink_count = edge->sinks.count;
    table->intermediate_count = edge->sinks.count > 1 ? table->targets.count : 0;
    table->origin_count = source_count + table->intermediate_count;
    double *price = NEW_ARRAY(arena, double, table->targets.count * table->origin_count);
    table->prices = price;
    EACH (target, table->targets)
        for (size_t x = 0; x < table->origin_count; x++) {
            const Layout *origin =
                x < source_count ? table->sources.at[x] : table->targets.at[x - source_count];
            *price++ = conversion_cost(costs, edge, origin, *target) * edge->weight;
        }
    table->state_count =
        source_count * (1 + table->intermediate_count) + table->sink_count * table->origin_count;
    table->state = NEW_ARRAY(arena, double, table->state_count);
}

static void add_to_sums(const EdgeTable *table, const double *row, double sign) {
    size_t source_count = table->sources.count;
    double *restrict sums = sums_of(table);
    for (size_t h = 0; h < table->intermediate_count; h++, sums += source_count) {
        double from_intermediate = row[source_count + h];
        for (size_t s = 0; s < source_count; s++)
            sums[s] += sign * lesser(row[s], from_intermediate);
    }
}

void edge_table_set(EdgeTable *table, int end, const double *pays) {
    if (end == SOURCE_END) {
        memcpy(table->state, pays, table->sources.count * sizeof *pays);
        return;
    }
    double *restrict row = sink_row(table, end);
    add_to_sums(table, row, -1);
    for (size_t x = 0; x < table->origin_count; x++)
        row[x] = INFINITY;
    for (size_t t = 0; t < table->targets.count; t++) {
        const double *prices = table->prices + t * table->origin_count;
        double pay = pays[t];
        for (size_t x = 0; pay < INFINITY && x < table->origin_count; x++)
            row[x] = lesser(row[x], prices[x] + pay);
    }
    add_to_sums(table, row, 1);
}

static void least_for_source(const EdgeTable *table, double *restrict least) {
    size_t source_count = table->sources.count;
    const double *sums = sums_of(table), *only = sink_row(table, 0);
    for (size_t s = 0; s < source_count; s++)
        least[s] = table->intermediate_count ? INFINITY : only[s];
    for (size_t h = 0; h < table->intermediate_count; h++, sums += source_count) {
        const double *to_intermediate = table->prices + h * table->origin_count;
        for (size_t s = 0; s < source_count; s++)
            least[s] = lesser(least[s], to_intermediate[s] + sums[s]);
    }
}

// By origin: the least that everything but this sink costs, with that origin at hand.
static const double *cost_of_origins(const EdgeTable *table, int sink, double *restrict origins) {
    size_t source_count = table->sources.count;
    const double *pays = table->state, *row = sink_row(table, sink), *sums = sums_of(table);
    if (!table->intermediate_count)
        return pays;
    for (size_t s = 0; s < source_count; s++)
        origins[s] = INFINITY;
    for (size_t h = 0; h < table->intermediate_count; h++, sums += source_count) {
        const double *to_intermediate = table->prices + h * table->origin_count;
        double from_intermediate = row[source_count + h], with_intermediate = INFINITY;
        for (size_t s = 0; s < source_count; s++) {
            double rest =
                pays[s] + to_intermediate[s] + (sums[s] - lesser(row[s], from_intermediate));
            origins[s] = lesser(origins[s], rest);
            with_intermediate = lesser(with_intermediate, rest);
        }
        origins[source_count + h] = with_intermediate;
    }
    return origins;
}

void edge_table_least(const EdgeTable *table, int end, double *least, double *scratch) {
    if (end == SOURCE_END) {
        least_for_source(table, least);
        return;
    }
    const double *origins = cost_of_origins(table, end, scratch), *prices = table->prices;
    for (size_t t = 0; t < table->targets.count; t++, prices += table->origin_count) {
        double lowest = INFINITY;
        for (size_t x = 0; x < table->origin_count; x++)
            lowest = lesser(lowest, origins[x] + prices[x]);
        least[t] = lowest;
    }
}
