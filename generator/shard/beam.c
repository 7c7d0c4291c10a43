#include "shard/beam.h"

#include "shard/adopt.h"
#include "shard/node.h"

#include <math.h>
#include <stdlib.h>

enum { NARROWEST_BEAM = 4 };

// How many of a net's sinks are looked at for a copy to share.
enum { MOST_SHARERS = 8 };

// Strategies for the nodes so far, last first.
typedef struct Path {
    double cost;
    size_t number; // breaks ties
    const Strategy *strategy;
    const struct Path *before;
} Path;

typedef VEC(Path *) Paths;

// One sink's conversion, which can be priced once it and the source are decided.
typedef struct Delivery {
    const Net *net;
    size_t sink;
} Delivery;

// What deciding one node involves.
typedef struct Stage {
    Vertex *node;
    VEC(Delivery) deliveries;
    VEC(End) open_ends; // all that later nodes' costs depend on
} Stage;

typedef struct Beam {
    Arena *arena;
    const Round *round;
    Layouts *layouts;
    size_t width;
    double bound;
} Beam;

static Stage stage_of(const Beam *beam, Vertex *node) {
    Stage stage = {.node = node};
    EACH (entry, beam->round->network->nets) {
        const Net *net = *entry;
        size_t source = net->source.node->index;
        bool is_open = net_last_node(net) > node->index;
        if (is_open && source <= node->index)
            PUSH(beam->arena, stage.open_ends, net->source);
        for (size_t i = 0; i < net->sinks.count; i++) {
            size_t sink = net->sinks.at[i].node->index;
            if (is_open && sink <= node->index)
                PUSH(beam->arena, stage.open_ends, net->sinks.at[i]);
            if ((source > sink ? source : sink) == node->index)
                PUSH(beam->arena, stage.deliveries, (Delivery){net, i});
        }
    }
    return stage;
}

// From the source, or from the copy of an earlier sink if that is cheaper.
static double delivery_cost(const Beam *beam, Delivery delivery, size_t decided) {
    const Net *net = delivery.net;
    Costs *costs = beam->round->costs;
    const Layout *wanted = end_layout(beam->layouts, net->sinks.at[delivery.sink]);
    double least = conversion_cost(costs, net, end_layout(beam->layouts, net->source), wanted);
    for (size_t i = 0; i < delivery.sink && i < MOST_SHARERS; i++) {
        End other = net->sinks.at[i];
        if (other.node->index <= decided)
            least =
                fmin(least, conversion_cost(costs, net, end_layout(beam->layouts, other), wanted));
    }
    return least * net->weight;
}

static void follow_path(const Beam *beam, const Path *path, size_t length) {
    for (; length--; path = path->before)
        beam->round->network->nodes.at[length]->strategy = path->strategy;
}

// Of the paths that leave the same layouts to later nodes, only the cheapest is kept. They are told
// apart by a hash of those.
static void add_path(const Beam *beam, const Stage *stage, Path path, Map *seen, Paths *paths) {
    uint64_t key[2] = {0};
    EACH (end, stage->open_ends) {
        key[1] = (uintptr_t)end_layout(beam->layouts, *end);
        key[0] = hash_bytes(key, sizeof key);
    }
    Path **known = (Path **)map_slot(beam->arena, seen, key, sizeof *key);
    if (!*known) {
        *known = arena_copy(beam->arena, &path, sizeof path);
        PUSH(beam->arena, *paths, *known);
    } else if (path.cost < (*known)->cost) {
        **known = path;
    }
}

static int compare_paths(const void *left, const void *right) {
    const Path *a = *(Path *const *)left, *b = *(Path *const *)right;
    if (a->cost != b->cost)
        return a->cost < b->cost ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static Paths extend(const Beam *beam, Paths paths, Vertex *node, Candidates candidates) {
    Stage stage = stage_of(beam, node);
    Paths longer = {0};
    Map seen = {0};
    size_t number = 0;
    EACH (path, paths) {
        follow_path(beam, *path, node->index);
        EACH (candidate, candidates) {
            node->strategy = *candidate;
            double cost = (*path)->cost + node_cost(beam->round->costs, node, *candidate);
            EACH (delivery, stage.deliveries)
                cost += cost < beam->bound ? delivery_cost(beam, *delivery, node->index) : 0;
            if (cost < beam->bound)
                add_path(beam, &stage, (Path){cost, number++, *candidate, *path}, &seen, &longer);
        }
    }
    if (longer.count)
        qsort(longer.at, longer.count, sizeof *longer.at, compare_paths);
    longer.count = longer.count < beam->width ? longer.count : beam->width;
    return longer;
}

// By node index; NULL if no path beats the bound.
static const Strategy **best_path(const Beam *beam) {
    const Network *network = beam->round->network;
    Paths paths = {0};
    PUSH(beam->arena, paths, NEW(beam->arena, Path));
    for (size_t i = 0; i < network->nodes.count && paths.count; i++) {
        Vertex *node = network->nodes.at[i];
        paths = extend(beam, paths, node, round_candidates(beam->round, beam->arena, node));
    }
    if (!paths.count)
        return NULL;
    follow_path(beam, paths.at[0], network->nodes.count);
    return network_strategies(beam->arena, network);
}

bool beam_run(const Round *round, double work) {
    double width = work / round_candidate_count(round);
    if (width < NARROWEST_BEAM)
        return false;
    Beam beam = {arena_new(), round, &round->costs->strategies->target->layouts, (size_t)width,
                 network_cost(round->costs, round->network)};
    const Strategy **before = network_strategies(beam.arena, round->network);
    const Strategy **proposed = best_path(&beam);
    network_set_strategies(round->network, before);
    bool gained =
        proposed && adopt_improvements(beam.arena, round->costs, round->network, proposed) > 0;
    arena_free(beam.arena);
    return gained;
}
