// Dynamic programming over the nodes in order. A state is the layouts at the decided ends of the
// nets that are still open, so every combination is covered and each net is priced as the schedule
// would.
#include "support/exhaustive.h"

#include "schedule/schedule.h"
#include "shard/node.h"
#include "shard/propagate.h"
#include "shard/search.h"

typedef VEC(End) Ends;

typedef struct State {
    double cost;
    const Strategy *strategy; // of the latest node
    const struct State *before;
} State;

typedef VEC(State *) States;

typedef struct Exhaustion {
    Arena *arena;
    Costs *costs;
    const Search *search;
    const Network *network;
    double work, bound;
} Exhaustion;

static Ends open_ends(const Exhaustion *run, size_t decided) {
    Ends ends = {0};
    EACH (net, run->network->nets)
        for (size_t i = 0; net_last_node(*net) > decided && i <= (*net)->sinks.count; i++) {
            End end = i ? (*net)->sinks.at[i - 1] : (*net)->source;
            if (end.node->index <= decided)
                PUSH(run->arena, ends, end);
        }
    return ends;
}

static void restore(const Exhaustion *run, const State *state, size_t decided_count) {
    for (; decided_count--; state = state->before)
        run->network->nodes.at[decided_count]->strategy = state->strategy;
}

static void keep_if_best(Exhaustion *run, State state, Ends ends, Map *seen, States *next) {
    const Layout *key[256] = {0};
    for (size_t i = 0; i < ends.count; i++)
        key[i] = end_layout(&run->costs->strategies->target->layouts, ends.at[i]);
    State **known = (State **)map_slot(run->arena, seen, key, (ends.count + 1) * sizeof *key);
    if (!*known) {
        *known = arena_copy(run->arena, &state, sizeof state);
        PUSH(run->arena, *next, *known);
    } else if (state.cost < (*known)->cost) {
        **known = state;
    }
}

static States decide_node(Exhaustion *run, States states, Vertex *node, Candidates candidates) {
    Ends ends = open_ends(run, node->index);
    VEC(const Net *) closing = {0};
    EACH (net, run->network->nets)
        if (net_last_node(*net) == node->index)
            PUSH(run->arena, closing, *net);
    States next = {0};
    Map seen = {0};
    run->work -= (double)states.count * (double)candidates.count;
    for (size_t i = 0; i < states.count && run->work >= 0; i++) {
        restore(run, states.at[i], node->index);
        EACH (candidate, candidates) {
            node->strategy = *candidate;
            double cost = states.at[i]->cost + node_cost(run->costs, node, *candidate);
            EACH (net, closing)
                cost += net_cost(run->costs, *net, NULL);
            if (cost <= run->bound)
                keep_if_best(run, (State){cost, *candidate, states.at[i]}, ends, &seen, &next);
        }
    }
    return next;
}

static bool exhaust(Exhaustion *run) {
    size_t count = run->network->nodes.count;
    Round all = {run->costs, run->network, run->search->options, .axes = run->search->axes};
    Candidates *candidates = NEW_ARRAY(run->arena, Candidates, count);
    for (size_t i = 0; i < count; i++)
        candidates[i] = round_candidates(&all, run->arena, run->network->nodes.at[i]);
    States states = {0};
    PUSH(run->arena, states, NEW(run->arena, State));
    for (size_t i = 0; i < count; i++)
        states = decide_node(run, states, run->network->nodes.at[i], candidates[i]);
    if (states.count)
        restore(run, states.at[0], count);
    return states.count;
}

bool compare_with_exhaustive(Job *job, double work, Comparison *comparison) {
    Arena *arena = arena_new();
    Strategies strategies = {job, job->target, .arena = arena};
    Costs costs = costs_new(&strategies);
    Diag diag = {.arena = arena};
    Network network = {0};
    bool followed;
    bool done = network_build(&network, &strategies, &diag, true) &&
                propagate(&costs, &network, &diag, &followed);
    if (done) {
        Search search = search_new(&costs, &network);
        search_improve(&search);
        comparison->ops = job->graph->ops.count;
        comparison->found = schedule_network(arena, &costs, &network).plan->totals.seconds;
        double bound = network_cost(&costs, &network) * (1 + 1e-12);
        done = exhaust(&(Exhaustion){arena, &costs, &search, &network, work, bound});
    }
    if (done)
        comparison->optimum = schedule_network(arena, &costs, &network).plan->totals.seconds;
    arena_free(arena);
    return done;
}
