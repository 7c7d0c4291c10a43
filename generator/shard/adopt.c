#include "shard/adopt.h"

// A group is kept only if it costs less than this share of what it did: rounding is no gain.
static const double SURELY_LESS = 1 - 1e-13;

typedef struct Proposal {
    const Strategy *old;  // NULL where the vertex stays as it is
    size_t parent;        // toward the first vertex of its group
    double before, after; // what the group costs, kept at its first vertex
} Proposal;

static Proposal *group_of(Proposal *changes, size_t index) {
    while (changes[index].parent != index)
        index = changes[index].parent = changes[changes[index].parent].parent;
    return &changes[index];
}

// Joins the changed ends of a hyperedge into one group, and returns it; NULL if there are none.
static Proposal *join_ends(Proposal *changes, const Hyperedge *edge) {
    Proposal *group = NULL;
    for (size_t i = 0; i <= edge->sinks.count; i++) {
        size_t index = (i ? edge->sinks.at[i - 1] : edge->source).vertex->index;
        if (!changes[index].old)
            continue;
        Proposal *other = group_of(changes, index);
        group = group ? group : other;
        other->parent = group->parent;
    }
    return group;
}

static void add_costs(Costs *costs, const FactorGraph *factor_graph, Proposal *changes,
                      bool after) {
    EACH (edge, factor_graph->edges) {
        Proposal *group = join_ends(changes, *edge);
        if (group)
            *(after ? &group->after : &group->before) += edge_cost(costs, *edge, NULL);
    }
    EACH (vertex, factor_graph->vertices) {
        Proposal *group =
            changes[(*vertex)->index].old ? group_of(changes, (*vertex)->index) : NULL;
        if (group)
            *(after ? &group->after : &group->before) +=
                vertex_cost(costs, *vertex, (*vertex)->strategy);
    }
}

double adopt_improvements(Arena *arena, Costs *costs, const FactorGraph *factor_graph,
                          const Strategy *const *proposed) {
    Vertex *const *vertices = factor_graph->vertices.at;
    Proposal *changes = NEW_ARRAY(arena, Proposal, factor_graph->vertices.count);
    for (size_t i = 0; i < factor_graph->vertices.count; i++) {
        changes[i].old = proposed[i] != vertices[i]->strategy ? vertices[i]->strategy : NULL;
        changes[i].parent = i;
    }
    EACH (edge, factor_graph->edges)
        join_ends(changes, *edge);
    add_costs(costs, factor_graph, changes, false);
    factor_graph_set_strategies(factor_graph, proposed);
    add_costs(costs, factor_graph, changes, true);
    double saving = 0;
    for (size_t i = 0; i < factor_graph->vertices.count; i++) {
        const Proposal *group = group_of(changes, i);
        if (changes[i].old && !(group->after < group->before * SURELY_LESS))
            vertices[i]->strategy = changes[i].old;
        else if (group == &changes[i])
            saving += group->before - group->after;
    }
    return saving;
}
