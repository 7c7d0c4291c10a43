// Ties alike nodes, so that the search's work depends on the distinct layers and not on their
// number.
#include "plan/node.h"

#include <stdlib.h>

// Nodes this close to something unlike, as at the ends of a stack of layers, decide for themselves.
enum { NEIGHBOURHOOD = 2 };

// Tying a graph this small would save nothing.
enum { FEWEST_TIED = 48 };

static uint64_t mix(uint64_t a, uint64_t b) {
    uint64_t mixed = (a ^ (b + 0x9e3779b97f4a7c15U)) * 0xbf58476d1ce4e5b9U;
    return (mixed ^ mixed >> 31) + a * 0x94d049bb133111ebU;
}

// Numbers are erased, except the one that tells the intermediates of a statement apart.
static uint64_t hash_erased(const char *name) {
    uint64_t hash = 0;
    for (bool intermediate = false; *name; name++) {
        intermediate |= *name == '~';
        if (intermediate || *name < '0' || *name > '9')
            hash = hash * 131 + (unsigned char)*name;
    }
    return hash;
}

static uint64_t own_colour(Strategies *strategies, const Node *node, bool by_strategy) {
    const Layout *follower = NULL;
    if (node->follower)
        follower = end_layout(&strategies->graph->layouts, (End){(Node *)node, PORT_FOLLOWER});
    bool frozen = node->op && !node->free;
    uint64_t traits[] = {(uintptr_t)node->rule,
                         (uintptr_t)node->pinned,
                         (uintptr_t)follower,
                         node->follower && node->follower->pin ? node->follower->pin->fixed : 0,
                         by_strategy || frozen || !node->free ? (uintptr_t)node->strategy : 0,
                         node->avoided ? node->index + 1 : 0,
                         node->kind | (unsigned)node->free << 8 |
                             (unsigned)node->may_be_partial << 16,
                         hash_erased(node->tensor->name)};
    return hash_bytes(traits, sizeof traits);
}

static uint64_t end_colour(const uint64_t *colours, End end) {
    return mix(colours[end.node->index], (uint64_t)end.port);
}

static uint64_t net_colour(const uint64_t *colours, const Net *net) {
    uint64_t sinks = 0;
    EACH (sink, net->sinks)
        sinks += end_colour(colours, *sink);
    return mix(mix(end_colour(colours, net->source), sinks), net->movable);
}

static uint64_t *refine(Arena *arena, const Network *network, const uint64_t *colours) {
    uint64_t *refined = arena_copy(arena, colours, network->nodes.count * sizeof *colours);
    EACH (entry, network->nets) {
        const Net *net = *entry;
        uint64_t colour = net_colour(colours, net);
        refined[net->source.node->index] += mix(colour, ~(uint64_t)net->source.port);
        EACH (sink, net->sinks)
            refined[sink->node->index] += mix(colour, (uint64_t)sink->port);
    }
    return refined;
}

static uint64_t *colour_nodes(Strategies *strategies, const Network *network, bool by_strategy) {
    uint64_t *colours = NEW_ARRAY(strategies->arena, uint64_t, network->nodes.count);
    bool small = network->nodes.count < FEWEST_TIED;
    EACH (node, network->nodes)
        colours[(*node)->index] =
            small ? (*node)->index : own_colour(strategies, *node, by_strategy);
    for (int i = 0; i < NEIGHBOURHOOD && !small; i++)
        colours = refine(strategies->arena, network, colours);
    return colours;
}

static Node *tie_node(Arena *arena, Network *tied, void **slot, const Node *node) {
    Node *like = *slot;
    if (!like) {
        *slot = like = arena_copy(arena, node, sizeof *node);
        like->index = tied->nodes.count;
        like->inputs = NULL;
        like->kept = NEW_ARRAY(arena, double, node_port_count(node));
        like->weight = 0;
        PUSH(arena, tied->nodes, like);
    }
    like->weight += node->weight;
    for (int port = 0; port < node_port_count(node); port++)
        like->kept[port] += node->kept[port];
    return like;
}

static int compare_ends(const void *left, const void *right) {
    const End *a = left, *b = right;
    return a->node != b->node
               ? (a->node->index > b->node->index) - (a->node->index < b->node->index)
               : a->port - b->port;
}

// Sinks that are tied always want the same layout, and so share one conversion.
static Net *tied_net(Arena *arena, const Net *net, Node *const *tied_of) {
    Net *like = arena_copy(arena, net, sizeof *net);
    like->source.node = tied_of[net->source.node->index];
    End *sinks = like->sinks.at = arena_copy(arena, net->sinks.at, net->sinks.count * sizeof(End));
    EACH (sink, like->sinks)
        sink->node = tied_of[sink->node->index];
    qsort(sinks, net->sinks.count, sizeof(End), compare_ends);
    like->sinks.count = 1;
    for (size_t i = 1; i < net->sinks.count; i++)
        if (compare_ends(&sinks[i], &sinks[like->sinks.count - 1]) != 0)
            sinks[like->sinks.count++] = sinks[i];
    like->weight = 0;
    return like;
}

Network network_tie(Strategies *strategies, const Network *network, bool by_strategy,
                    Node ***tied_of) {
    Arena *arena = strategies->arena;
    const uint64_t *colours = colour_nodes(strategies, network, by_strategy);
    Network tied = {0};
    Map nodes = {0}, nets = {0};
    *tied_of = NEW_ARRAY(arena, Node *, network->nodes.count);
    EACH (node, network->nodes) {
        void **slot = map_slot(arena, &nodes, &colours[(*node)->index], sizeof *colours);
        (*tied_of)[(*node)->index] = tie_node(arena, &tied, slot, *node);
    }
    EACH (net, network->nets) {
        uint64_t colour = net_colour(colours, *net);
        Net **like = (Net **)map_slot(arena, &nets, &colour, sizeof colour);
        if (!*like) {
            *like = tied_net(arena, *net, *tied_of);
            (*like)->index = tied.nets.count;
            PUSH(arena, tied.nets, *like);
        }
        (*like)->weight += (*net)->weight;
    }
    return tied;
}
