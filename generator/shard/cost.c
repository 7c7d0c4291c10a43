#include "shard/cost.h"

#include "base/numbers.h"
#include "layout/recut.h"
#include "shard/node.h"

#include <math.h>

// What a move and a byte of memory cost, in seconds, so that ties are broken.
static const double MOVE_TIE = 1e-10, BYTE_TIE = 1e-20;

// Penalties that outweigh any real time. Each is a multiple of the least, so that `ordinary_part`
// can take them off again.
static const double AVOIDED_LAYOUT = 5e3, PARAM_STRAYS = 1e4, STATE_STRAYS = 16e4;

// Hubs are tried among this many of a net's layouts.
enum { MOST_HUBS = 16 };

typedef struct Price {
    const Layout *from, *to;
    const Route *route; // kept only once it is asked for
    double seconds;
    uint8_t element_bytes;
    AxisSet crossed;
    bool reduces;
} Price;

Costs costs_new(Strategies *strategies) {
    return (Costs){.strategies = strategies};
}

// The search's innermost lookup, so it has a table of its own with the keys inline.
static Price *probe(const Costs *costs, const Layout *from, const Layout *to,
                    size_t element_bytes) {
    uint64_t hash = ((uintptr_t)from * 0x9e3779b97f4a7c15U + (uintptr_t)to) * 0xbf58476d1ce4e5b9U;
    for (size_t i = hash >> 32;; i++) {
        Price *price = &costs->prices[i & (costs->price_capacity - 1)];
        if (!price->from ||
            (price->from == from && price->to == to && price->element_bytes == element_bytes))
            return price;
    }
}

static void grow(Costs *costs) {
    Costs old = *costs;
    costs->price_capacity = old.price_capacity ? 4 * old.price_capacity : 512;
    costs->prices = NEW_ARRAY(costs->strategies->arena, Price, costs->price_capacity);
    for (const Price *price = old.prices; price && price < old.prices + old.price_capacity; price++)
        if (price->from)
            *probe(costs, price->from, price->to, price->element_bytes) = *price;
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

static Price *price_of(Costs *costs, sg_dtype dtype, const Layout *from, const Layout *to) {
    if (3 * costs->price_count >= 2 * costs->price_capacity)
        grow(costs);
    size_t element_bytes = sg_dtype_size(dtype);
    Price *price = probe(costs, from, to, element_bytes);
    if (price->from)
        return price;
    *price = (Price){from, to, .element_bytes = (uint8_t)element_bytes};
    costs->price_count++;
    Route route;
    Target *target = costs->strategies->target;
    route_estimate(&target->layouts, &target->hardware, dtype, from, to, &route);
    price->seconds = route.seconds + (double)route.count * MOVE_TIE;
    EACH (move, route)
        price->reduces |= move->kind == SG_ALL_REDUCE || move->kind == SG_REDUCE_SCATTER;
    price->crossed = route.axes & (AxisSet)~shifted_axes(from, to);
    return price;
}

const Route *costs_route(Costs *costs, sg_dtype dtype, const Layout *from, const Layout *to) {
    Price *price = price_of(costs, dtype, from, to);
    if (!price->route) {
        Target *target = costs->strategies->target;
        Route *route = NEW(costs->strategies->job->arena, Route);
        route_find(&target->layouts, &target->hardware, dtype, from, to, route);
        price->route = route;
    }
    return price->route;
}

AxisSet forbidden_axes(Costs *costs, const Net *net, const Layout *from, const Layout *to) {
    return price_of(costs, net->tensor->dtype, from, to)->crossed & (AxisSet)~net->movable;
}

double conversion_cost(Costs *costs, const Net *net, const Layout *from, const Layout *to) {
    if (from == to)
        return 0;
    const Price *price = price_of(costs, net->tensor->dtype, from, to);
    if (net->stays_partial && price->reduces)
        return price->seconds + STATE_STRAYS;
    if (!(price->crossed & ~net->movable))
        return price->seconds;
    return price->seconds + (net->stored->role == SG_STATE ? STATE_STRAYS : PARAM_STRAYS);
}

static double stage_cost(Costs *costs, const Rule *rule, const Strategy *strategy) {
    double seconds = 0;
    for (int p = rule->input_count + rule->result_count; p < (int)rule->ports.count; p++) {
        const Layout *partial = strategy->layouts[p];
        const Layout *complete =
            layout_completed(&costs->strategies->target->layouts, partial, partial->partial);
        seconds += price_of(costs, rule->ports.at[p].dtype, partial, complete)->seconds;
    }
    return seconds;
}

// Alike nodes run one after another, so what each needs only while it runs is counted once.
double node_cost(Costs *costs, const Vertex *node, const Strategy *strategy) {
    double seconds = node->op ? strategy->seconds : 0, bytes = 0;
    if (strategy->staged)
        seconds += stage_cost(costs, node->rule, strategy);
    for (int port = 0, count = node_port_count(node); port < count; port++) {
        const Layout *layout =
            node_layout(&costs->strategies->target->layouts, node, strategy, port);
        double shards = node->kept[port] + (node->op ? 1 : 0);
        bytes += shards * (double)layout->local_numel *
                 (double)sg_dtype_size(node_tensor(node, port)->dtype);
        if (layout == node->avoided && port == node->avoided_port)
            seconds += AVOIDED_LAYOUT;
    }
    return seconds * node->weight + bytes * (costs->byte_price + BYTE_TIE);
}

// The distinct layouts that a net's sinks want, and what each costs from the source.
typedef struct Wanted {
    const Layout *at[MOST_HUBS];
    double direct[MOST_HUBS];
    size_t count;
    double overflow; // for the layouts that did not fit
} Wanted;

static void want(Costs *costs, const Net *net, const Layout *source, const Layout *layout,
                 Wanted *wanted) {
    for (size_t i = 0; i < wanted->count; i++)
        if (wanted->at[i] == layout)
            return;
    double direct = conversion_cost(costs, net, source, layout);
    if (wanted->count == MOST_HUBS) {
        wanted->overflow += direct;
    } else if (layout != source) {
        wanted->at[wanted->count] = layout;
        wanted->direct[wanted->count++] = direct;
    }
}

double net_cost(Costs *costs, const Net *net, const Layout **hub) {
    Layouts *layouts = &costs->strategies->target->layouts;
    const Layout *source = end_layout(layouts, net->source), *best_hub = NULL;
    Wanted wanted;
    wanted.count = 0;
    wanted.overflow = 0;
    EACH (sink, net->sinks)
        want(costs, net, source, end_layout(layouts, *sink), &wanted);
    double best = 0;
    for (size_t i = 0; i < wanted.count; i++)
        best += wanted.direct[i];
    for (size_t h = 0; wanted.count > 1 && h < wanted.count; h++) {
        double total = wanted.direct[h];
        for (size_t i = 0; i < wanted.count; i++)
            total +=
                fmin(wanted.direct[i], conversion_cost(costs, net, wanted.at[h], wanted.at[i]));
        if (total < best * (1 - 1e-12)) {
            best = total;
            best_hub = wanted.at[h];
        }
    }
    if (hub)
        *hub = best_hub;
    return (best + wanted.overflow) * net->weight;
}

double network_cost(Costs *costs, const Network *network) {
    double total = 0;
    EACH (node, network->nodes)
        total += node_cost(costs, *node, (*node)->strategy);
    EACH (net, network->nets)
        total += net_cost(costs, *net, NULL);
    return total;
}

double ordinary_part(double cost) {
    return fmod(cost, AVOIDED_LAYOUT);
}
