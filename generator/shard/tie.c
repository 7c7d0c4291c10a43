// Ties alike nodes, so that the search's work depends on the distinct layers and not on their
// number.
#include "shard/node.h"

#include <stdlib.h>

// Nodes this close to something unlike, as at the ends of a stack of layers, decide for themselves.
enum { NEIGHBOURHOOD = 2 };

// Tying a graph this small would save nothing.
enum { FEWEST_TIED = 48 };

// This many alike nodes that were propagated differently from the rest decide for themselves too.
enum { FEWEST_APART = 3 };

static uint64_t mix(uint64_t a, uint64_t b) {
    uint64_t mixed = (a ^ (b + 0x9e3779b97f4a7c15U)) * 0xbf58476d1ce4e5b9U;
    return (mixed ^ mixed >> 31) + a * 0x94d049bb133111ebU;
}

// Numbers are erased, except the one that tells the intermediates of a statement apart.
static uint64_t hash_erased(const char *name) {
    uint64_t hash = 0;
    for (; *name && *name != '~'; name++)
        if (*name > '9' || *name < '0')
            hash = hash * 33 + (unsigned char)*name;
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    return hash;
}

// What a holder's pins ask for.
static uint64_t pin_colour(Layouts *layouts, const Vertex *node) {
    uint64_t colour = mix((uintptr_t)node->pinned, node->may_be_partial);
    // `pinned` leaves out a block that would only matter if a free axis cut the same dimension.
    const Pin *pin = node->free ? node->tensor->pin : NULL;
    for (int axis = 0; pin && pin->fixed >> axis; axis++)
        colour = mix(colour, (uint64_t)pin->at[axis].block);
    if (!node->follower)
        return colour;
    colour = mix(colour, (uintptr_t)node_layout(layouts, node, node->strategy, PORT_FOLLOWER));
    return mix(colour, node->follower->pin ? node->follower->pin->fixed : 0);
}

static uint64_t own_colour(Layouts *layouts, const Vertex *node, bool by_strategy) {
    uint64_t traits[] = {(uintptr_t)node->rule,
                         node->op ? 0 : pin_colour(layouts, node),
                         by_strategy || !node->free ? (uintptr_t)node->strategy : 0,
                         node->avoided ? node->index + 1 : 0,
                         node->kind | (unsigned)node->free << 8,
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
    return mix(mix(end_colour(colours, net->source), sinks),
               net->movable | net->stays_partial << 8);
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

// Alike nodes get the same colour.
static uint64_t *colour_nodes(Strategies *strategies, const Network *network, bool by_strategy) {
    uint64_t *colours = NEW_ARRAY(strategies->arena, uint64_t, network->nodes.count);
    bool small = network->nodes.count < FEWEST_TIED;
    for (size_t i = 0; i < network->nodes.count; i++)
        colours[i] =
            small ? i : own_colour(&strategies->target->layouts, network->nodes.at[i], by_strategy);
    if (small)
        return colours;
    for (int i = 0; i < NEIGHBOURHOOD; i++)
        colours = refine(strategies->arena, network, colours);
    return colours;
}

// The nodes of one colour that have one strategy.
typedef struct Faction {
    size_t count;
    bool is_apart;
    Vertex *tied; // shared by all the factions of a colour that are not apart
} Faction;

// Two long chains may look alike throughout and yet carry different layouts. So of the large
// factions of a colour, all but the first get a colour of their own. Returns them by node index.
static Faction **find_factions(Arena *arena, const Network *network, uint64_t *colours) {
    Faction **faction_of = NEW_ARRAY(arena, Faction *, network->nodes.count);
    Map factions = {0}, has_large = {0};
    for (size_t i = 0; i < network->nodes.count; i++) {
        uint64_t key = mix(colours[i], (uintptr_t)network->nodes.at[i]->strategy);
        Faction **slot = (Faction **)map_slot(arena, &factions, &key, sizeof key);
        Faction *faction = faction_of[i] = *slot = *slot ? *slot : NEW(arena, Faction);
        if (++faction->count == FEWEST_APART) {
            void **large = map_slot(arena, &has_large, &colours[i], sizeof *colours);
            faction->is_apart = *large;
            *large = faction;
        }
    }
    for (size_t i = 0; i < network->nodes.count; i++)
        if (faction_of[i]->is_apart)
            colours[i] = mix(colours[i], (uintptr_t)network->nodes.at[i]->strategy);
    return faction_of;
}

// One that stands for no node yet.
static Vertex *add_tied_node(Arena *arena, Network *tied, const Vertex *first) {
    Vertex *like = arena_copy(arena, first, sizeof *first);
    like->index = tied->nodes.count;
    like->inputs = NULL;
    like->kept = NEW_ARRAY(arena, double, node_port_count(first));
    like->weight = 0;
    PUSH(arena, tied->nodes, like);
    return like;
}

static Vertex **tie_nodes(Arena *arena, const Network *network, uint64_t *colours, Network *tied) {
    Faction **faction_of = find_factions(arena, network, colours);
    Vertex **tied_of = NEW_ARRAY(arena, Vertex *, network->nodes.count);
    Map by_colour = {0};
    for (size_t i = 0; i < network->nodes.count; i++) {
        const Vertex *node = network->nodes.at[i];
        Faction *faction = faction_of[i];
        if (!faction->tied) {
            void **slot = map_slot(arena, &by_colour, &colours[i], sizeof *colours);
            faction->tied = *slot = *slot ? *slot : add_tied_node(arena, tied, node);
        }
        Vertex *like = tied_of[i] = faction->tied;
        like->weight += node->weight;
        for (int port = 0, count = node_port_count(node); port < count; port++)
            like->kept[port] += node->kept[port];
    }
    return tied_of;
}

static int compare_ends(const void *left, const void *right) {
    const End *a = left, *b = right;
    return a->node != b->node
               ? (a->node->index > b->node->index) - (a->node->index < b->node->index)
               : a->port - b->port;
}

// Sinks that are tied always want the same layout, and so share one conversion.
static Net *tied_net(Arena *arena, const Net *net, Vertex *const *tied_of) {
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
                    Vertex ***tied_of) {
    Arena *arena = strategies->arena;
    uint64_t *colours = colour_nodes(strategies, network, by_strategy);
    Network tied = {0};
    *tied_of = tie_nodes(arena, network, colours, &tied);
    Map nets = {0};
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
