// Ties alike vertices, so that the search's work depends on the distinct layers and not on their
// number.
#include "shard/vertex.h"

#include <stdlib.h>

// Vertices this close to something unlike, as at the ends of a stack of layers, decide for
// themselves.
enum { NEIGHBOURHOOD = 2 };

// Tying a graph this small would save nothing.
enum { FEWEST_TIED = 48 };

// This many alike vertices that were propagated differently from the rest decide for themselves
// too.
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
static uint64_t pin_colour(Layouts *layouts, const Vertex *vertex) {
    uint64_t colour = mix((uintptr_t)vertex->pinned, vertex->may_be_partial);
    // `pinned` leaves out a block that would only matter if a free axis cut the same dimension.
    const Pin *pin = vertex->free ? vertex->tensor->pin : NULL;
    for (int axis = 0; pin && pin->fixed >> axis; axis++)
        colour = mix(colour, (uint64_t)pin->at[axis].block);
    if (!vertex->follower)
        return colour;
    colour =
        mix(colour, (uintptr_t)vertex_layout(layouts, vertex, vertex->strategy, PORT_FOLLOWER));
    return mix(colour, vertex->follower->pin ? vertex->follower->pin->fixed : 0);
}

static uint64_t own_colour(Layouts *layouts, const Vertex *vertex, bool by_strategy) {
    uint64_t traits[] = {(uintptr_t)vertex->rule,
                         vertex->op ? 0 : pin_colour(layouts, vertex),
                         by_strategy || !vertex->free ? (uintptr_t)vertex->strategy : 0,
                         vertex->avoided ? vertex->index + 1 : 0,
                         vertex->kind | (unsigned)vertex->free << 8,
                         hash_erased(vertex->tensor->name)};
    return hash_bytes(traits, sizeof traits);
}

static uint64_t endpoint_colour(const uint64_t *colours, Endpoint endpoint) {
    return mix(colours[endpoint.vertex->index], (uint64_t)endpoint.port);
}

static uint64_t edge_colour(const uint64_t *colours, const Hyperedge *edge) {
    uint64_t sinks = 0;
    EACH (sink, edge->sinks)
        sinks += endpoint_colour(colours, *sink);
    return mix(mix(endpoint_colour(colours, edge->source), sinks),
               edge->movable | edge->stays_partial << 8);
}

static uint64_t *refine(Arena *arena, const FactorGraph *factor_graph, const uint64_t *colours) {
    uint64_t *refined = arena_copy(arena, colours, factor_graph->vertices.count * sizeof *colours);
    EACH (entry, factor_graph->edges) {
        const Hyperedge *edge = *entry;
        uint64_t colour = edge_colour(colours, edge);
        refined[edge->source.vertex->index] += mix(colour, ~(uint64_t)edge->source.port);
        EACH (sink, edge->sinks)
            refined[sink->vertex->index] += mix(colour, (uint64_t)sink->port);
    }
    return refined;
}

// Alike vertices get the same colour.
static uint64_t *colour_vertices(Strategies *strategies, const FactorGraph *factor_graph,
                                 bool by_strategy) {
    uint64_t *colours = NEW_ARRAY(strategies->arena, uint64_t, factor_graph->vertices.count);
    bool small = factor_graph->vertices.count < FEWEST_TIED;
    for (size_t i = 0; i < factor_graph->vertices.count; i++)
        colours[i] = small ? i
                           : own_colour(&strategies->target->layouts, factor_graph->vertices.at[i],
                                        by_strategy);
    if (small)
        return colours;
    for (int i = 0; i < NEIGHBOURHOOD; i++)
        colours = refine(strategies->arena, factor_graph, colours);
    return colours;
}

// The vertices of one colour that have one strategy.
typedef struct Subclass {
    size_t count;
    bool is_apart;
    Vertex *tied; // shared by all the subclasses of a colour that are not apart
} Subclass;

// Two long chains may look alike throughout and yet carry different layouts. So of the large
// subclasses of a colour, all but the first get a colour of their own. Returns them by vertex
// index.
static Subclass **find_subclasses(Arena *arena, const FactorGraph *factor_graph,
                                  uint64_t *colours) {
    Subclass **subclass_of = NEW_ARRAY(arena, Subclass *, factor_graph->vertices.count);
    Map subclasses = {0}, has_large = {0};
    for (size_t i = 0; i < factor_graph->vertices.count; i++) {
        uint64_t key = mix(colours[i], (uintptr_t)factor_graph->vertices.at[i]->strategy);
        Subclass **slot = (Subclass **)map_slot(arena, &subclasses, &key, sizeof key);
        Subclass *subclass = subclass_of[i] = *slot = *slot ? *slot : NEW(arena, Subclass);
        if (++subclass->count == FEWEST_APART) {
            void **large = map_slot(arena, &has_large, &colours[i], sizeof *colours);
            subclass->is_apart = *large;
            *large = subclass;
        }
    }
    for (size_t i = 0; i < factor_graph->vertices.count; i++)
        if (subclass_of[i]->is_apart)
            colours[i] = mix(colours[i], (uintptr_t)factor_graph->vertices.at[i]->strategy);
    return subclass_of;
}

// One that stands for no vertex yet.
static Vertex *add_tied_vertex(Arena *arena, FactorGraph *tied, const Vertex *first) {
    Vertex *like = arena_copy(arena, first, sizeof *first);
    like->index = tied->vertices.count;
    like->inputs = NULL;
    like->kept = NEW_ARRAY(arena, double, vertex_port_count(first));
    like->weight = 0;
    PUSH(arena, tied->vertices, like);
    return like;
}

static Vertex **tie_vertices(Arena *arena, const FactorGraph *factor_graph, uint64_t *colours,
                             FactorGraph *tied) {
    Subclass **subclass_of = find_subclasses(arena, factor_graph, colours);
    Vertex **tied_of = NEW_ARRAY(arena, Vertex *, factor_graph->vertices.count);
    Map by_colour = {0};
    for (size_t i = 0; i < factor_graph->vertices.count; i++) {
        const Vertex *vertex = factor_graph->vertices.at[i];
        Subclass *subclass = subclass_of[i];
        if (!subclass->tied) {
            void **slot = map_slot(arena, &by_colour, &colours[i], sizeof *colours);
            subclass->tied = *slot = *slot ? *slot : add_tied_vertex(arena, tied, vertex);
        }
        Vertex *like = tied_of[i] = subclass->tied;
        like->weight += vertex->weight;
        for (int port = 0, count = vertex_port_count(vertex); port < count; port++)
            like->kept[port] += vertex->kept[port];
    }
    return tied_of;
}

static int compare_endpoints(const void *left, const void *right) {
    const Endpoint *a = left, *b = right;
    return a->vertex != b->vertex
               ? (a->vertex->index > b->vertex->index) - (a->vertex->index < b->vertex->index)
               : a->port - b->port;
}

// Sinks that are tied always want the same layout, and so share one conversion.
static Hyperedge *tied_edge(Arena *arena, const Hyperedge *edge, Vertex *const *tied_of) {
    Hyperedge *like = arena_copy(arena, edge, sizeof *edge);
    like->source.vertex = tied_of[edge->source.vertex->index];
    Endpoint *sinks = like->sinks.at =
        arena_copy(arena, edge->sinks.at, edge->sinks.count * sizeof(Endpoint));
    EACH (sink, like->sinks)
        sink->vertex = tied_of[sink->vertex->index];
    qsort(sinks, edge->sinks.count, sizeof(Endpoint), compare_endpoints);
    like->sinks.count = 1;
    for (size_t i = 1; i < edge->sinks.count; i++)
        if (compare_endpoints(&sinks[i], &sinks[like->sinks.count - 1]) != 0)
            sinks[like->sinks.count++] = sinks[i];
    like->weight = 0;
    return like;
}

FactorGraph factor_graph_tie(Strategies *strategies, const FactorGraph *factor_graph,
                             bool by_strategy, Vertex ***tied_of) {
    Arena *arena = strategies->arena;
    uint64_t *colours = colour_vertices(strategies, factor_graph, by_strategy);
    FactorGraph tied = {0};
    *tied_of = tie_vertices(arena, factor_graph, colours, &tied);
    Map edges = {0};
    EACH (edge, factor_graph->edges) {
        uint64_t colour = edge_colour(colours, *edge);
        Hyperedge **like = (Hyperedge **)map_slot(arena, &edges, &colour, sizeof colour);
        if (!*like) {
            *like = tied_edge(arena, *edge, *tied_of);
            (*like)->index = tied.edges.count;
            PUSH(arena, tied.edges, *like);
        }
        (*like)->weight += (*edge)->weight;
    }
    return tied;
}
