#include "shard/cost.h"

#include "base/numbers.h"
#include "ir/framework.h"
#include "shard/hops.h"
#include "shard/mirror.h"
#include "shard/own_rows.h"
#include "shard/program.h"
#include "shard/routing.h"
#include "shard/vertex.h"

#include <math.h>

// What a move and a byte of memory cost, in seconds, so that ties are broken.
static const double MOVE_TIE = 1e-10, BYTE_TIE = 1e-20;

// How many times its price a gather or an exchange is charged if a compiler has to find it unaided.
// Around a `split`, XLA moves more than three times the bytes of the one all-to-all that would do.
static const double UNSTEERED = 4;

// And a scatter that it does badly: still less than an all-reduce, but more with a gather after it.
static const double BAD_SCATTER = 1.5;

// The last resorts, as numbers of violations. The last four are errors, so thousands of layers
// that each take a lesser one must not outweigh them.
enum {
    OUT_OF_RANGE = 1,
    UNDISPATCHED = 1,
    AVOIDED_LAYOUT = 2,
    PARAM_MOVES = 4,
    STATE_MOVES = 1 << 16,
    MIXED_SIZES = 1 << 17,
    NO_ROUTE = 1 << 23,
    BROKEN_BOND = 1 << 30
};

// Intermediates are tried among this many of a hyperedge's layouts.
enum { MOST_INTERMEDIATES = 16 };

typedef struct Price {
    uint32_t to; // 1 + the layout's index; 0 in an empty slot
    uint8_t element_bytes;
    AxisSet crossed, filled;
    bool reduces : 1, slices : 1, scatters : 1, regroups : 1, is_impossible : 1;
    bool is_barred : 1; // it joins ranks that may hold the tensor at different sizes
    double seconds;
} Price;

// The search's innermost lookup. It goes through all the prices from one layout in turn, so each
// layout has a small hash table of its own.
typedef struct PriceRow {
    Price *at;
    size_t count, capacity;
} PriceRow;

Costs costs_new(Strategies *strategies) {
    return (Costs){.strategies = strategies};
}

static Price *probe(const PriceRow *row, uint32_t to, size_t element_bytes) {
    for (size_t i = to * UINT64_C(0x9e3779b97f4a7c15) >> 32;; i++) {
        Price *price = &row->at[i & (row->capacity - 1)];
        if (!price->to || (price->to == to && price->element_bytes == element_bytes))
            return price;
    }
}

static void grow(Arena *arena, PriceRow *row) {
    PriceRow old = *row;
    row->capacity = old.capacity ? 2 * old.capacity : 16;
    row->at = NEW_ARRAY(arena, Price, row->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.at[i].to)
            *probe(row, old.at[i].to, old.at[i].element_bytes) = old.at[i];
}

static PriceRow *prices_from(Costs *costs, const Layout *from) {
    while (costs->prices.count <= from->index)
        PUSH(costs->strategies->arena, costs->prices, NULL);
    PriceRow **row = &costs->prices.at[from->index];
    if (!*row)
        grow(costs->strategies->arena, *row = NEW(costs->strategies->arena, PriceRow));
    return *row;
}

// Gathering an uneven `SS` shifts a few elements along the axes that it was nested in. That does
// not count as a move along them.
static AxisSet shifted_axes(const Layout *from, const Layout *to) {
    AxisSet shifted = 0;
    for (int axis = 0; axis < from->mesh->axis_count; axis++)
        if (from->at[axis].pieces && placement_equal(&from->at[axis], &to->at[axis]) &&
            from->outer[axis] == to->outer[axis])
            shifted |= axis_bit(axis);
    return shifted;
}

static Price add_price(Costs *costs, sg_dtype dtype, const Layout *from, const Layout *to) {
    Route route;
    Target *target = costs->strategies->target;
    if (job_is_eager(costs->strategies->job))
        route_in_hops(target, dtype, from, to, &route);
    else
        route_estimate(&target->layouts, &target->hardware, dtype, from, to, &route);
    Price price = {to->index + 1,
                   (uint8_t)sg_dtype_size(dtype),
                   route.axes & (AxisSet)~shifted_axes(from, to),
                   .slices = to->split & ~layout_used_axes(from),
                   .scatters = to->split & from->partial,
                   .seconds = route.seconds + (double)route.count * MOVE_TIE};
    price.is_impossible = route.is_impossible;
    price.filled = to->partial & (AxisSet)~from->partial;
    EACH (move, route) {
        price.is_barred |= move_barred_axes(move) != 0;
        bool reduces = move->kind == SG_ALL_REDUCE || move->kind == SG_REDUCE_SCATTER;
        price.reduces |= reduces;
        price.regroups |= !reduces && !move_is_local(move->kind);
    }
    PriceRow *row = prices_from(costs, from);
    if (4 * ++row->count > 3 * row->capacity)
        grow(costs->strategies->arena, row);
    return *probe(row, price.to, price.element_bytes) = price;
}

static Price price_of(Costs *costs, sg_dtype dtype, const Layout *from, const Layout *to) {
    const Price *price = probe(prices_from(costs, from), to->index + 1, sg_dtype_size(dtype));
    return price->to ? *price : add_price(costs, dtype, from, to);
}

const Route *costs_route(Costs *costs, sg_dtype dtype, const Layout *from, const Layout *to) {
    uint32_t key[] = {from->index, to->index, (uint32_t)sg_dtype_size(dtype)};
    Route **route = (Route **)map_slot(costs->strategies->arena, &costs->routes, key, sizeof key);
    if (!*route) {
        Target *target = costs->strategies->target;
        *route = NEW(costs->strategies->job->arena, Route);
        if (job_is_eager(costs->strategies->job))
            route_in_hops(target, dtype, from, to, *route);
        else
            route_find(&target->layouts, &target->hardware, dtype, from, to, *route);
    }
    return *route;
}

AxisSet forbidden_axes(Costs *costs, const Hyperedge *edge, const Layout *from, const Layout *to) {
    return price_of(costs, edge->tensor->dtype, from, to).crossed & (AxisSet)~edge->movable;
}

static Cost charge_for(const Hyperedge *edge, Price price) {
    if (price.is_impossible)
        return (Cost){0, NO_ROUTE};
    if (edge->is_unsteered && price.regroups)
        price.seconds *= UNSTEERED;
    if (price.scatters && edge->tensor->scatters_badly)
        price.seconds *= BAD_SCATTER;
    if (price.is_barred || (price.crossed | price.filled) & edge->unalike ||
        price.filled & edge->own_terms || (edge->stays_partial && price.reduces))
        return (Cost){price.seconds, STATE_MOVES};
    if (!(price.crossed & ~edge->movable) && !(price.slices && edge->stays_whole))
        return (Cost){price.seconds, 0};
    return (Cost){price.seconds,
                  edge->stored && edge->stored->role == SG_STATE ? STATE_MOVES : PARAM_MOVES};
}

void conversion_costs(Costs *costs, const Hyperedge *edge, const Layout *from,
                      const Layout *const *to, size_t count, Cost *found) {
    if (from->shifted || edge->bond) {
        for (size_t i = 0; i < count; i++)
            found[i] = conversion_cost(costs, edge, from, to[i]);
        return;
    }
    const PriceRow *row = prices_from(costs, from);
    sg_dtype dtype = edge->tensor->dtype;
    size_t element_bytes = sg_dtype_size(dtype);
    for (size_t i = 0; i < count; i++) {
        const Price *known = probe(row, to[i]->index + 1, element_bytes);
        found[i] =
            from == to[i]
                ? (Cost){0}
                : charge_for(edge, known->to ? *known : add_price(costs, dtype, from, to[i]));
    }
}

Cost conversion_cost(Costs *costs, const Hyperedge *edge, const Layout *from, const Layout *to) {
    if (from->shifted && from != to) // a copy with halos is no source for others
        return (Cost){0, STATE_MOVES + 1};
    if (edge->bond)
        return (Cost){0, bond_holds(edge->bond, from, to) ? 0 : BROKEN_BOND};
    return from == to ? (Cost){0}
                      : charge_for(edge, price_of(costs, edge->tensor->dtype, from, to));
}

static double program_moves(Costs *costs, const Rule *rule, const Program *program) {
    double seconds = 0;
    EACH (step, program->steps) {
        const int *operands = step->operands;
        if (!step->local)
            seconds += price_of(costs, program_port(rule, program, operands[0])->dtype,
                                program->values.at[operands[0]].layout,
                                program->values.at[operands[1]].layout)
                           .seconds;
    }
    return seconds;
}

// Alike vertices run one after another, so what each needs only while it runs is counted once.
double vertex_bytes(Costs *costs, const Vertex *vertex, const Strategy *strategy) {
    double running = vertex->op ? vertex->share : 0;
    double bytes = strategy->program ? running * (double)strategy->program->most_bytes : 0;
    for (int port = 0, count = vertex_port_count(vertex); port < count; port++) {
        const Layout *layout =
            vertex_layout(&costs->strategies->target->layouts, vertex, strategy, port);
        bytes += (vertex->kept[port] + running) * (double)layout->room *
                 (double)sg_dtype_size(vertex_tensor(vertex, port)->dtype);
    }
    return bytes;
}

Cost vertex_cost(Costs *costs, const Vertex *vertex, const Strategy *strategy) {
    double seconds = vertex->op ? strategy->seconds : 0;
    if (strategy->program)
        seconds += program_moves(costs, vertex->rule, strategy->program);
    double bytes = vertex_bytes(costs, vertex, strategy);
    Cost cost = {seconds * vertex->weight + bytes * (costs->byte_price + BYTE_TIE), 0};
    if (vertex->region)
        cost.violations += UNDISPATCHED * undispatched_axes(vertex, strategy);
    if (vertex->duties && mixed_axes(vertex, strategy))
        cost.violations += MIXED_SIZES;
    if (bytes < vertex->least_bytes || (vertex->bytes_under > 0 && bytes >= vertex->bytes_under))
        cost.violations += OUT_OF_RANGE;
    if (vertex->avoided && vertex->avoided == vertex_layout(&costs->strategies->target->layouts,
                                                            vertex, strategy, vertex->avoided_port))
        cost.violations += AVOIDED_LAYOUT;
    return cost;
}

// The distinct layouts that a hyperedge's sinks want, and what each costs from the source.
typedef struct Wanted {
    const Layout *at[MOST_INTERMEDIATES];
    Cost direct[MOST_INTERMEDIATES];
    size_t count;
    Cost overflow; // for the layouts that did not fit
} Wanted;

static void want(Costs *costs, const Hyperedge *edge, const Layout *source, const Layout *layout,
                 Wanted *wanted) {
    for (size_t i = 0; i < wanted->count; i++)
        if (wanted->at[i] == layout)
            return;
    Cost direct = conversion_cost(costs, edge, source, layout);
    if (wanted->count == MOST_INTERMEDIATES) {
        wanted->overflow = cost_add(wanted->overflow, direct);
    } else if (layout != source || edge->bond) {
        wanted->at[wanted->count] = layout;
        wanted->direct[wanted->count++] = direct;
    }
}

Cost edge_cost(Costs *costs, const Hyperedge *edge, const Layout **intermediate) {
    Layouts *layouts = &costs->strategies->target->layouts;
    const Layout *source = endpoint_layout(layouts, edge->source), *best_intermediate = NULL;
    Wanted wanted;
    wanted.count = 0;
    wanted.overflow = (Cost){0};
    EACH (sink, edge->sinks)
        want(costs, edge, source, endpoint_layout(layouts, *sink), &wanted);
    Cost best = {0};
    for (size_t i = 0; i < wanted.count; i++)
        best = cost_add(best, wanted.direct[i]);
    for (size_t h = 0; wanted.count > 1 && h < wanted.count; h++) {
        Cost total = wanted.direct[h];
        for (size_t i = 0; i < wanted.count; i++)
            total = cost_add(total,
                             cost_least(wanted.direct[i],
                                        conversion_cost(costs, edge, wanted.at[h], wanted.at[i])));
        if (cost_less(total, best)) {
            best = total;
            best_intermediate = wanted.at[h];
        }
    }
    if (intermediate)
        *intermediate = best_intermediate;
    return cost_times(cost_add(best, wanted.overflow), edge->weight);
}

Cost factor_graph_cost(Costs *costs, const FactorGraph *factor_graph) {
    Cost total = {0};
    EACH (vertex, factor_graph->vertices)
        total = cost_add(total, vertex_cost(costs, *vertex, (*vertex)->strategy));
    EACH (edge, factor_graph->edges)
        total = cost_add(total, edge_cost(costs, *edge, NULL));
    return total;
}
