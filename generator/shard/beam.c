#include "shard/beam.h"

#include "shard/adopt.h"
#include "shard/vertex.h"

#include <math.h>
#include <stdlib.h>

enum { NARROWEST_BEAM = 4 };

// How many of a hyperedge's sinks are looked at for a copy to share.
enum { MOST_SHARERS = 8 };

// Strategies for the vertices so far, last first.
typedef struct Path {
    double cost;
    size_t number; // breaks ties
    const Strategy *strategy;
    const struct Path *before;
} Path;

typedef VEC(Path *) Paths;

// One sink's conversion, which can be priced once it and the source are decided.
typedef struct Delivery {
    const Hyperedge *edge;
    size_t sink;
} Delivery;

// What deciding one vertex involves.
typedef struct Stage {
    Vertex *vertex;
    VEC(Delivery) deliveries;
    VEC(Endpoint) open_endpoints; // all that later vertices' costs depend on
} Stage;

typedef struct Beam {
    Arena *arena;
    const Round *round;
    Layouts *layouts;
    size_t width;
    double bound;
} Beam;

static Stage stage_of(const Beam *beam, Vertex *vertex) {
    Stage stage = {.vertex = vertex};
    EACH (entry, beam->round->factor_graph->edges) {
        const Hyperedge *edge = *entry;
        size_t source = edge->source.vertex->index;
        bool is_open = edge_last_vertex(edge) > vertex->index;
        if (is_open && source <= vertex->index)
            PUSH(beam->arena, stage.open_endpoints, edge->source);
        for (size_t i = 0; i < edge->sinks.count; i++) {
            size_t sink = edge->sinks.at[i].vertex->index;
            if (is_open && sink <= vertex->index)
                PUSH(beam->arena, stage.open_endpoints, edge->sinks.at[i]);
            if ((source > sink ? source : sink) == vertex->index)
                PUSH(beam->arena, stage.deliveries, (Delivery){edge, i});
        }
    }
    return stage;
}

// From the source, or from the copy of an earlier sink if that is cheaper.
static double delivery_cost(const Beam *beam, Delivery delivery, size_t decided) {
    const Hyperedge *edge = delivery.edge;
    Costs *costs = beam->round->costs;
    const Layout *wanted = endpoint_layout(beam->layouts, edge->sinks.at[delivery.sink]);
    double least =
        conversion_cost(costs, edge, endpoint_layout(beam->layouts, edge->source), wanted);
    for (size_t i = 0; i < delivery.sink && i < MOST_SHARERS; i++) {
        Endpoint other = edge->sinks.at[i];
        if (other.vertex->index <= decided)
            least = fmin(
                least, conversion_cost(costs, edge, endpoint_layout(beam->layouts, other), wanted));
    }
    return least * edge->weight;
}

static void follow_path(const Beam *beam, const Path *path, size_t length) {
    for (; length--; path = path->before)
        beam->round->factor_graph->vertices.at[length]->strategy = path->strategy;
}

// Of the paths that leave the same layouts to later vertices, only the cheapest is kept. They are
// told apart by a hash of those.
static void add_path(const Beam *beam, const Stage *stage, Path path, Map *seen, Paths *paths) {
    uint64_t key[2] = {0};
    EACH (end, stage->open_endpoints) {
        key[1] = (uintptr_t)endpoint_layout(beam->layouts, *end);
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

static Paths extend(const Beam *beam, Paths paths, Vertex *vertex, Candidates candidates) {
    Stage stage = stage_of(beam, vertex);
    Paths longer = {0};
    Map seen = {0};
    size_t number = 0;
    EACH (path, paths) {
        follow_path(beam, *path, vertex->index);
        EACH (candidate, candidates) {
            vertex->strategy = *candidate;
            double cost = (*path)->cost + vertex_cost(beam->round->costs, vertex, *candidate);
            EACH (delivery, stage.deliveries)
                cost += cost < beam->bound ? delivery_cost(beam, *delivery, vertex->index) : 0;
            if (cost < beam->bound)
                add_path(beam, &stage, (Path){cost, number++, *candidate, *path}, &seen, &longer);
        }
    }
    if (longer.count)
        qsort(longer.at, longer.count, sizeof *longer.at, compare_paths);
    longer.count = longer.count < beam->width ? longer.count : beam->width;
    return longer;
}

// By vertex index; NULL if no path beats the bound.
static const Strategy **best_path(const Beam *beam) {
    const FactorGraph *factor_graph = beam->round->factor_graph;
    Paths paths = {0};
    PUSH(beam->arena, paths, NEW(beam->arena, Path));
    for (size_t i = 0; i < factor_graph->vertices.count && paths.count; i++) {
        Vertex *vertex = factor_graph->vertices.at[i];
        paths = extend(beam, paths, vertex, round_candidates(beam->round, beam->arena, vertex));
    }
    if (!paths.count)
        return NULL;
    follow_path(beam, paths.at[0], factor_graph->vertices.count);
    return factor_graph_strategies(beam->arena, factor_graph);
}

bool beam_run(const Round *round, double work) {
    double width = work / round_candidate_count(round);
    if (width < NARROWEST_BEAM)
        return false;
    Beam beam = {arena_new(), round, &round->costs->strategies->target->layouts, (size_t)width,
                 factor_graph_cost(round->costs, round->factor_graph)};
    const Strategy **before = factor_graph_strategies(beam.arena, round->factor_graph);
    const Strategy **proposed = best_path(&beam);
    factor_graph_set_strategies(round->factor_graph, before);
    bool gained =
        proposed && adopt_improvements(beam.arena, round->costs, round->factor_graph, proposed) > 0;
    arena_free(beam.arena);
    return gained;
}
