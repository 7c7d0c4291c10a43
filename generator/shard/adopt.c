#include "shard/adopt.h"

// A group is kept only if it costs less than this share of what it did: rounding is no gain.
static const double SURELY_LESS = 1 - 1e-13;

typedef struct Proposal {
    const Strategy *old;  // NULL where the node stays as it is
    size_t parent;        // toward the first node of its group
    double before, after; // what the group costs, kept at its first node
} Proposal;

static Proposal *group_of(Proposal *changes, size_t index) {
    while (changes[index].parent != index)
        index = changes[index].parent = changes[changes[index].parent].parent;
    return &changes[index];
}

// Joins the changed ends of a net into one group, and returns it; NULL if there are none.
static Proposal *join_ends(Proposal *changes, const Net *net) {
    Proposal *group = NULL;
    for (size_t i = 0; i <= net->sinks.count; i++) {
        size_t index = (i ? net->sinks.at[i - 1] : net->source).node->index;
        if (!changes[index].old)
            continue;
        Proposal *other = group_of(changes, index);
        group = group ? group : other;
        other->parent = group->parent;
    }
    return group;
}

static void add_costs(Costs *costs, const Network *network, Proposal *changes, bool after) {
    EACH (net, network->nets) {
        Proposal *group = join_ends(changes, *net);
        if (group)
            *(after ? &group->after : &group->before) += net_cost(costs, *net, NULL);
    }
    EACH (node, network->nodes) {
        Proposal *group = changes[(*node)->index].old ? group_of(changes, (*node)->index) : NULL;
        if (group)
            *(after ? &group->after : &group->before) += node_cost(costs, *node, (*node)->strategy);
    }
}

double adopt_improvements(Arena *arena, Costs *costs, const Network *network,
                          const Strategy *const *proposed) {
    Vertex *const *nodes = network->nodes.at;
    Proposal *changes = NEW_ARRAY(arena, Proposal, network->nodes.count);
    for (size_t i = 0; i < network->nodes.count; i++) {
        changes[i].old = proposed[i] != nodes[i]->strategy ? nodes[i]->strategy : NULL;
        changes[i].parent = i;
    }
    EACH (net, network->nets)
        join_ends(changes, *net);
    add_costs(costs, network, changes, false);
    network_set_strategies(network, proposed);
    add_costs(costs, network, changes, true);
    double saving = 0;
    for (size_t i = 0; i < network->nodes.count; i++) {
        const Proposal *group = group_of(changes, i);
        if (changes[i].old && !(group->after < group->before * SURELY_LESS))
            nodes[i]->strategy = changes[i].old;
        else if (group == &changes[i])
            saving += group->before - group->after;
    }
    return saving;
}
