#include "shard/subproblem.h"

#include "base/numbers.h"
#include "shard/vertex.h"

#include <string.h>

typedef struct Enumeration {
    Arena *arena;
    Strategies *strategies;
    Neighbourhood near;
    const Vertex *vertex;
    const Choice *choices[SG_MAX_AXES];
    Candidates found;
} Enumeration;

// Adds the strategy of `choices`, unless it is among the first `known`.
static void add_candidate(Enumeration *run, size_t known) {
    const Strategy *strategy =
        vertex_strategy(run->strategies, run->vertex, run->choices, run->near.absent);
    for (size_t i = 0; i < known; i++)
        strategy = strategy == run->found.at[i] ? NULL : strategy;
    if (strategy)
        PUSH(run->arena, run->found, strategy);
}

// Every combination of options along `axes`, the present choices first.
static void add_products(Enumeration *run, AxisSet axes, bool differs) {
    if (!axes) {
        if (differs)
            add_candidate(run, 0);
        return;
    }
    int axis = __builtin_ctz(axes);
    AxisSet rest = axes & (AxisSet)(axes - 1);
    const Choice *present = run->choices[axis];
    add_products(run, rest, differs);
    EACH (option, run->near.options[axis][run->vertex->index]) {
        run->choices[axis] = *option;
        if (*option != present)
            add_products(run, rest, true);
    }
    run->choices[axis] = present;
}

static bool may_trade(const Enumeration *run, int axis, const Choice *choice) {
    if (has_bit(run->vertex->free, axis))
        EACH (option, run->near.trades[axis][run->vertex->index])
            if (*option == choice)
                return true;
    return false;
}

// Axis `a` takes the choice of `b`, or `b` that of `a`, or both.
static void add_trades(Enumeration *run, int a, int b) {
    const Choice *of_a = run->choices[a], *of_b = run->choices[b];
    unsigned allowed = (may_trade(run, a, of_b) ? 1U : 0) | (may_trade(run, b, of_a) ? 2U : 0);
    for (unsigned takers = 1; of_a != of_b && takers <= 3; takers++) {
        run->choices[a] = takers & 1 ? of_b : of_a;
        run->choices[b] = takers & 2 ? of_a : of_b;
        if ((takers & allowed) == takers)
            add_candidate(run, run->found.count);
    }
    run->choices[a] = of_a;
    run->choices[b] = of_b;
}

Candidates *candidates_in(Arena *arena, Strategies *strategies, Neighbourhood near) {
    Candidates *candidates = NEW_ARRAY(arena, Candidates, near.factor_graph->vertices.count);
    Enumeration run = {arena, strategies, .near = near};
    EACH (entry, near.factor_graph->vertices) {
        const Vertex *vertex = run.vertex = *entry;
        run.found = (Candidates){0};
        PUSH(arena, run.found, vertex->strategy);
        memcpy(run.choices, vertex->strategy->choices, sizeof run.choices);
        if (!near.holds_majorities || vertex->share < 0.501)
            add_products(&run, near.axes & vertex->free, false);
        for (int a = 1; near.trades && a < strategies->target->mesh.axis_count; a++)
            for (int b = 0; b < a; b++)
                if (near.axes & (axis_bit(a) | axis_bit(b)))
                    add_trades(&run, a, b);
        candidates[vertex->index] = run.found;
    }
    return candidates;
}

double neighbourhood_pairs(Neighbourhood near) {
    double pairs = 0;
    EACH (vertex, near.factor_graph->vertices) {
        double count = 1;
        for (int axis = 0; near.axes >> axis; axis++)
            if (has_bit(near.axes & (*vertex)->free, axis))
                count *= (double)near.options[axis][(*vertex)->index].count;
        pairs += count * count;
    }
    return pairs;
}

typedef VEC(const Layout *) LayoutList;

// Numbers the layouts that an endpoint's candidates give it by their places in `states`.
static Terminal terminal_at(Arena *arena, Layouts *layouts, Endpoint endpoint,
                            const Candidates *candidates, LayoutList *states) {
    Candidates own = candidates[endpoint.vertex->index];
    int *numbers = NEW_ARRAY(arena, int, own.count);
    for (size_t label = 0; label < own.count; label++) {
        const Layout *layout =
            vertex_layout(layouts, endpoint.vertex, own.at[label], endpoint.port);
        size_t state = 0;
        while (state < states->count && states->at[state] != layout)
            state++;
        if (state == states->count)
            PUSH(arena, *states, layout);
        numbers[label] = (int)state;
    }
    return (Terminal){(int)endpoint.vertex->index, numbers};
}

Problem subproblem_of(Arena *arena, Costs *costs, const FactorGraph *factor_graph,
                      const Candidates *candidates) {
    Problem problem = {0};
    EACH (vertex, factor_graph->vertices) {
        Candidates own = candidates[(*vertex)->index];
        Cost *by_label = NEW_ARRAY(arena, Cost, own.count);
        for (size_t label = 0; label < own.count; label++)
            by_label[label] = vertex_cost(costs, *vertex, own.at[label]);
        PUSH(arena, problem.variables, (Variable){(int)own.count, by_label});
    }
    Layouts *layouts = &costs->strategies->target->layouts;
    LayoutList sources = {0}, targets = {0};
    EACH (entry, factor_graph->edges) {
        const Hyperedge *edge = *entry;
        sources.count = targets.count = 0;
        Terminal *terminals = NEW_ARRAY(arena, Terminal, 1 + edge->sinks.count);
        terminals[0] = terminal_at(arena, layouts, edge->source, candidates, &sources);
        int sinks = 0;
        EACH (sink, edge->sinks) {
            Terminal next = terminal_at(arena, layouts, *sink, candidates, &targets);
            // An op that reads a tensor twice in one layout, as in `x * x`, needs one copy.
            if (!sinks || next.variable != terminals[sinks].variable ||
                memcmp(next.states, terminals[sinks].states,
                       candidates[next.variable].count * sizeof(int)) != 0)
                terminals[++sinks] = next;
        }
        Coupling coupling = {terminals, sinks, (int)sources.count, (int)targets.count,
                             .weight = edge->weight};
        size_t origins = (size_t)coupling_origins(&coupling);
        Cost *cost = NEW_ARRAY(arena, Cost, origins * targets.count);
        coupling.table = cost;
        for (size_t o = 0; o < origins; o++) {
            const Layout *origin =
                o < sources.count ? sources.at[o] : targets.at[o - sources.count];
            conversion_costs(costs, edge, origin, targets.at, targets.count,
                             cost + o * targets.count);
        }
        PUSH(arena, problem.couplings, coupling);
    }
    return problem;
}

void subproblem_dump(Text *out, Arena *arena, Costs *costs, Neighbourhood near) {
    const Candidates *candidates = candidates_in(arena, costs->strategies, near);
    EACH (entry, near.factor_graph->vertices) {
        const Vertex *vertex = *entry;
        text_format(out, "variable %zu is %s of %s, with weight %g\n", vertex->index,
                    vertex->op ? vertex->op->call->op_name : "the layout", vertex->tensor->name,
                    vertex->weight);
        EACH (strategy, candidates[vertex->index]) {
            text_format(out, "  label %td:", strategy - candidates[vertex->index].at);
            for (int port = 0; port < (vertex->op ? vertex_port_count(vertex) : 1); port++)
                text_format(out, " %s", layout_text(arena, (*strategy)->layouts[port]));
            text_char(out, '\n');
        }
    }
    Problem problem = subproblem_of(arena, costs, near.factor_graph, candidates);
    problem_dump(out, &problem);
}
