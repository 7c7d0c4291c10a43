// Dynamic programming over the vertices in order. A state is the layouts at the decided ends of the
// hyperedges that are still open, so every combination is covered and each hyperedge is priced as
// the schedule would.
#include "support/exhaustive.h"

#include "driver/passes.h"
#include "shard/options.h"
#include "shard/propagate.h"
#include "shard/search.h"
#include "shard/vertex.h"

typedef VEC(Endpoint) Endpoints;

typedef struct State {
    Cost cost;
    const Strategy *strategy; // of the latest vertex
    const struct State *before;
} State;

typedef VEC(State *) States;

typedef struct Exhaustion {
    Arena *arena;
    Costs *costs;
    const Search *search;
    const FactorGraph *factor_graph;
    double work;
    Cost bound;
} Exhaustion;

static size_t edge_last_vertex(const Hyperedge *edge) {
    size_t last = edge->source.vertex->index;
    EACH (sink, edge->sinks)
        last = sink->vertex->index > last ? sink->vertex->index : last;
    return last;
}

static Endpoints open_endpoints(const Exhaustion *run, size_t decided) {
    Endpoints ends = {0};
    EACH (edge, run->factor_graph->edges)
        for (size_t i = 0; edge_last_vertex(*edge) > decided && i <= (*edge)->sinks.count; i++) {
            Endpoint end = i ? (*edge)->sinks.at[i - 1] : (*edge)->source;
            if (end.vertex->index <= decided)
                PUSH(run->arena, ends, end);
        }
    return ends;
}

static void restore(const Exhaustion *run, const State *state, size_t decided_count) {
    for (; decided_count--; state = state->before)
        run->factor_graph->vertices.at[decided_count]->strategy = state->strategy;
}

static void keep_if_best(Exhaustion *run, State state, Endpoints ends, Map *seen, States *next) {
    const Layout *key[256] = {0};
    for (size_t i = 0; i < ends.count; i++)
        key[i] = endpoint_layout(&run->costs->strategies->target->layouts, ends.at[i]);
    State **known = (State **)map_slot(run->arena, seen, key, (ends.count + 1) * sizeof *key);
    if (!*known) {
        *known = arena_copy(run->arena, &state, sizeof state);
        PUSH(run->arena, *next, *known);
    } else if (cost_less(state.cost, (*known)->cost)) {
        **known = state;
    }
}

static States decide_vertex(Exhaustion *run, States states, Vertex *vertex, Candidates candidates) {
    Endpoints ends = open_endpoints(run, vertex->index);
    VEC(const Hyperedge *) closing = {0};
    EACH (edge, run->factor_graph->edges)
        if (edge_last_vertex(*edge) == vertex->index)
            PUSH(run->arena, closing, *edge);
    States next = {0};
    Map seen = {0};
    run->work -= (double)states.count * (double)candidates.count;
    for (size_t i = 0; i < states.count && run->work >= 0; i++) {
        restore(run, states.at[i], vertex->index);
        EACH (candidate, candidates) {
            vertex->strategy = *candidate;
            Cost cost = cost_add(states.at[i]->cost, vertex_cost(run->costs, vertex, *candidate));
            EACH (edge, closing)
                cost = cost_add(cost, edge_cost(run->costs, *edge, NULL));
            if (!cost_less(run->bound, cost))
                keep_if_best(run, (State){cost, *candidate, states.at[i]}, ends, &seen, &next);
        }
    }
    return next;
}

static bool exhaust(Exhaustion *run) {
    size_t count = run->factor_graph->vertices.count;
    Choices *options[SG_MAX_AXES];
    for (int axis = 0; run->search->axes >> axis; axis++)
        options[axis] = options_along(run->costs->strategies, run->factor_graph, axis);
    const Candidates *candidates =
        candidates_in(run->arena, run->costs->strategies,
                      (Neighbourhood){run->factor_graph, options, .axes = run->search->axes});
    States states = {0};
    PUSH(run->arena, states, NEW(run->arena, State));
    for (size_t i = 0; i < count; i++)
        states = decide_vertex(run, states, run->factor_graph->vertices.at[i], candidates[i]);
    if (states.count)
        restore(run, states.at[0], count);
    return states.count;
}

bool compare_with_exhaustive(Job *job, double work, Comparison *comparison) {
    Arena *arena = arena_new();
    Strategies strategies = {job, job->target, .arena = arena};
    Costs costs = costs_new(&strategies);
    Diag diag = {.arena = arena};
    FactorGraph factor_graph = {0};
    bool followed;
    bool done = factor_graph_build(&factor_graph, &strategies, &diag, true) &&
                propagate(&costs, &factor_graph, &diag, &followed);
    if (done) {
        Search search = search_new(&costs, arena_new(), &factor_graph, followed);
        search_layers(&search, true);
        search_ends(&search);
        arena_free(search.scratch);
        comparison->ops = job->graph->ops.count;
        comparison->found =
            schedule_plan(arena, &costs, &(Outline){.factor_graph = &factor_graph}, NULL)
                ->totals.seconds;
        Cost bound = cost_times(factor_graph_cost(&costs, &factor_graph), 1 + 1e-12);
        done = exhaust(&(Exhaustion){arena, &costs, &search, &factor_graph, work, bound});
    }
    if (done)
        comparison->optimum =
            schedule_plan(arena, &costs, &(Outline){.factor_graph = &factor_graph}, NULL)
                ->totals.seconds;
    arena_free(arena);
    return done;
}
