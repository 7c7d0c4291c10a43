// Each vertex gets a colour, which is a hash, and those of one colour are tied.
//
// `tie_layers` colours a vertex by its place: its scope with the numbers left out, its position
// among that scope's vertices, its rule and its pins. The colour also covers the forward ops and
// the parameters of each numbered scope that the vertex is in, so a layer that is pinned
// differently anywhere is apart from the others throughout.
//
// `tie_all_but_ends` goes on by colour refinement: each round mixes the colours of a vertex's
// neighbours into its own. Take an embedding e, six layers of one op a, and a head h:
//
//     by place      e  a  a  a  a  a  a  h
//     round 1       e  a1 a2 a2 a2 a2 a3 h      a1 reads e, and a3 feeds h
//     round 2       e  a1 a4 a5 a5 a6 a3 h
//
// Hyperedges are tied when their endpoints are. In the first row that leaves three: e to a and a to
// h of weight 1, and a to itself of weight 5. So tied strategies cost exactly what they do untied.
#include "shard/tie.h"

#include "shard/routing.h"
#include "shard/vertex.h"

#include <stdlib.h>

// How far an end reaches, in hyperedges.
enum { REFINEMENTS = 2 };

// This many alike vertices that were propagated differently from the rest decide for themselves.
enum { FEWEST_APART = 3 };

static uint64_t mix(uint64_t a, uint64_t b) {
    uint64_t mixed = (a ^ (b + 0x9e3779b97f4a7c15U)) * 0xbf58476d1ce4e5b9U;
    return (mixed ^ mixed >> 31) + a * 0x94d049bb133111ebU;
}

// Numbers the distinct colours in order of appearance, in place, and returns how many there are. A
// colour is a hash already, so this needs little of a Map, and takes a tenth of its time.
static size_t number_colours(Arena *arena, uint64_t *colours, size_t count) {
    size_t size = 2, found = 0;
    while (size < count + count / 2)
        size *= 2;
    uint64_t *distinct = NEW_ARRAY(arena, uint64_t, count);
    uint32_t *table = NEW_ARRAY(arena, uint32_t, size); // 1 + a colour's number
    for (size_t i = 0; i < count; i++) {
        size_t slot = colours[i] & (size - 1);
        while (table[slot] && distinct[table[slot] - 1] != colours[i])
            slot = (slot + 1) & (size - 1);
        if (!table[slot]) {
            distinct[found] = colours[i];
            table[slot] = (uint32_t)++found;
        }
        colours[i] = table[slot] - 1;
    }
    return found;
}

// What a holder's pins ask for.
static uint64_t pin_colour(Layouts *layouts, const Vertex *vertex) {
    uint64_t colour = mix((uintptr_t)vertex->pinned, vertex->may_be_partial);
    // `pinned` leaves out a block that would only matter if a free axis cut the same dimension.
    const Pin *pin = vertex->free ? vertex->tensor->pin : NULL;
    for (int axis = 0; pin && pin->fixed >> axis; axis++)
        colour = mix(mix(colour, (uint64_t)pin->at[axis].block), (uintptr_t)pin->at[axis].ends);
    if (!vertex->follower)
        return colour;
    colour =
        mix(colour, (uintptr_t)vertex_layout(layouts, vertex, vertex->strategy, PORT_FOLLOWER));
    return mix(colour, vertex->follower->pin ? vertex->follower->pin->fixed : 0);
}

typedef struct ScopeColour {
    uint64_t contents;                        // of all that is in it or below it
    uint64_t around;                          // the contents of the numbered scopes at or above it
    uint32_t forward_ops, other_ops, holders; // how many so far
} ScopeColour;

static uint64_t *colour_by_place(Arena *arena, const Job *job, const FactorGraph *factor_graph,
                                 bool by_strategy) {
    const Scopes *scopes = &job->graph->scopes;
    uint64_t *colours = NEW_ARRAY(arena, uint64_t, factor_graph->vertices.count);
    ScopeColour *of_scope = NEW_ARRAY(arena, ScopeColour, scopes->list.count);
    EACH (entry, factor_graph->vertices) {
        const Vertex *vertex = *entry;
        const Scope *scope = vertex->tensor->scope;
        ScopeColour *place = &of_scope[scope->index];
        bool is_forward = vertex->op && vertex->op->phase == PHASE_FORWARD;
        uint32_t *count = is_forward   ? &place->forward_ops
                          : vertex->op ? &place->other_ops
                                       : &place->holders;
        uint64_t colour = mix((uintptr_t)scope->first, (*count)++);
        colour =
            mix(mix(colour, (uintptr_t)vertex->rule), vertex->kind | (unsigned)vertex->free << 8);
        colour =
            mix(colour, vertex->op ? vertex->op->phase : pin_colour(&job->target->layouts, vertex));
        if (vertex->region)
            colour = mix(colour, 2U * vertex->region->by_token + vertex->by_expert);
        if (vertex->duties)
            colour = mix(colour, (uintptr_t)vertex->duties);
        if (is_forward || vertex->kind == VERTEX_LEAF)
            place->contents += colour;
        colour = mix(colour, by_strategy || !vertex->free ? (uintptr_t)vertex->strategy : 0);
        colours[vertex->index] = mix(colour, vertex->avoided ? vertex->index + 1 : 0);
    }
    for (size_t i = scopes->list.count; i-- > 0;)
        if (scopes->list.at[i]->parent)
            of_scope[scopes->list.at[i]->parent->index].contents += of_scope[i].contents;
    EACH (entry, scopes->list) {
        const Scope *scope = *entry;
        ScopeColour *place = &of_scope[scope->index];
        place->around = scope->parent ? of_scope[scope->parent->index].around : 0;
        place->around = scope->number < 0 ? place->around : mix(place->around, place->contents);
    }
    EACH (vertex, factor_graph->vertices)
        colours[(*vertex)->index] =
            mix(colours[(*vertex)->index], of_scope[(*vertex)->tensor->scope->index].around);
    return colours;
}

// Two long runs of layers may look alike throughout and yet carry different layouts. So where the
// vertices of a colour fall by strategy into several large subclasses, all but the first of those
// get a colour of their own.
static void split_by_strategy(Arena *arena, const FactorGraph *factor_graph, uint64_t *colours) {
    size_t count = factor_graph->vertices.count;
    uint64_t *subclasses = NEW_ARRAY(arena, uint64_t, count);
    for (size_t i = 0; i < count; i++)
        subclasses[i] = mix(colours[i], (uintptr_t)factor_graph->vertices.at[i]->strategy);
    size_t subclass_count = number_colours(arena, subclasses, count);
    size_t *sizes = NEW_ARRAY(arena, size_t, subclass_count);
    bool *is_apart = NEW_ARRAY(arena, bool, subclass_count);
    bool *has_large = NEW_ARRAY(arena, bool, number_colours(arena, colours, count));
    for (size_t i = 0; i < count; i++)
        if (++sizes[subclasses[i]] == FEWEST_APART) {
            is_apart[subclasses[i]] = has_large[colours[i]];
            has_large[colours[i]] = true;
        }
    for (size_t i = 0; i < count; i++)
        colours[i] = mix(colours[i], is_apart[subclasses[i]] ? 1 + subclasses[i] : 0);
}

static uint64_t at_port(uint64_t colour, int port) {
    return mix(colour, (uint64_t)port);
}

static uint64_t edge_colour(const uint64_t *colours, const Hyperedge *edge) {
    uint64_t sinks = 0;
    EACH (sink, edge->sinks)
        sinks += at_port(colours[sink->vertex->index], sink->port);
    uint64_t source = at_port(colours[edge->source.vertex->index], edge->source.port);
    uint64_t limits = edge->movable + (edge->stays_partial ? 0x100U : 0) +
                      (edge->stored && edge->stored->role == SG_STATE ? 0x200U : 0) +
                      (edge->stays_whole ? 0x400U : 0) + (edge->is_unsteered ? 0x800U : 0) +
                      ((uint64_t)edge->bond << 16) + ((uint64_t)edge->unalike << 24) +
                      ((uint64_t)edge->own_terms << 32);
    return mix(source + limits, sinks);
}

static uint64_t *refine(Arena *arena, const FactorGraph *factor_graph, const uint64_t *colours) {
    uint64_t *refined = arena_copy(arena, colours, factor_graph->vertices.count * sizeof *colours);
    EACH (entry, factor_graph->edges) {
        const Hyperedge *edge = *entry;
        uint64_t colour = edge_colour(colours, edge);
        refined[edge->source.vertex->index] += at_port(~colour, edge->source.port);
        EACH (sink, edge->sinks)
            refined[sink->vertex->index] += at_port(colour, sink->port);
    }
    return refined;
}

// One that stands for no vertex yet.
static void add_tied_vertex(Arena *arena, FactorGraph *tied, const Vertex *first) {
    Vertex *like = arena_copy(arena, first, sizeof *first);
    like->index = tied->vertices.count;
    like->inputs = NULL;
    like->kept = NEW_ARRAY(arena, double, vertex_port_count(first));
    like->weight = like->share = 0;
    PUSH(arena, tied->vertices, like);
}

static int compare_endpoints(const void *left, const void *right) {
    const Endpoint *a = left, *b = right;
    return a->vertex != b->vertex
               ? (a->vertex->index > b->vertex->index) - (a->vertex->index < b->vertex->index)
               : a->port - b->port;
}

// Sinks that are tied always want the same layout, and so share one conversion.
static void add_tied_edge(Arena *arena, Ties *ties, const Hyperedge *edge) {
    Hyperedge *like = arena_copy(arena, edge, sizeof *edge);
    like->index = ties->tied.edges.count;
    like->source.vertex = ties->tied_of[edge->source.vertex->index];
    Endpoint *sinks = like->sinks.at =
        arena_copy(arena, edge->sinks.at, edge->sinks.count * sizeof(Endpoint));
    EACH (sink, like->sinks)
        sink->vertex = ties->tied_of[sink->vertex->index];
    qsort(sinks, edge->sinks.count, sizeof(Endpoint), compare_endpoints);
    like->sinks.count = 1;
    for (size_t i = 1; i < edge->sinks.count; i++)
        if (compare_endpoints(&sinks[i], &sinks[like->sinks.count - 1]) != 0)
            sinks[like->sinks.count++] = sinks[i];
    like->weight = 0;
    PUSH(arena, ties->tied.edges, like);
}

static Ties tie_colours(Arena *arena, const FactorGraph *factor_graph, uint64_t *colours) {
    Ties ties = {.tied_of = NEW_ARRAY(arena, Vertex *, factor_graph->vertices.count)};
    uint64_t *edge_colours = NEW_ARRAY(arena, uint64_t, factor_graph->edges.count);
    for (size_t i = 0; i < factor_graph->edges.count; i++)
        edge_colours[i] = edge_colour(colours, factor_graph->edges.at[i]);
    number_colours(arena, edge_colours, factor_graph->edges.count);
    number_colours(arena, colours, factor_graph->vertices.count);
    for (size_t i = 0; i < factor_graph->vertices.count; i++) {
        const Vertex *vertex = factor_graph->vertices.at[i];
        if (colours[i] == ties.tied.vertices.count)
            add_tied_vertex(arena, &ties.tied, vertex);
        Vertex *like = ties.tied_of[i] = ties.tied.vertices.at[colours[i]];
        like->weight += vertex->weight;
        like->share += vertex->share;
        for (int port = 0, count = vertex_port_count(vertex); port < count; port++)
            like->kept[port] += vertex->kept[port];
    }
    for (size_t i = 0; i < factor_graph->edges.count; i++) {
        if (edge_colours[i] == ties.tied.edges.count)
            add_tied_edge(arena, &ties, factor_graph->edges.at[i]);
        ties.tied.edges.at[edge_colours[i]]->weight += factor_graph->edges.at[i]->weight;
    }
    return ties;
}

Ties tie_layers(Arena *arena, const Job *job, const FactorGraph *factor_graph, bool by_strategy) {
    uint64_t *colours = colour_by_place(arena, job, factor_graph, by_strategy);
    split_by_strategy(arena, factor_graph, colours);
    Ties ties = tie_colours(arena, factor_graph, colours);
    EACH (vertex, factor_graph->vertices)
        (*vertex)->share /= ties.tied_of[(*vertex)->index]->share;
    EACH (vertex, ties.tied.vertices)
        (*vertex)->share = 1;
    return ties;
}

Ties tie_all_but_ends(Arena *arena, const FactorGraph *factor_graph, const Ties *layers) {
    size_t count = factor_graph->vertices.count;
    uint64_t *colours = NEW_ARRAY(arena, uint64_t, count);
    for (size_t i = 0; i < count; i++)
        colours[i] = mix(count < FEW_VERTICES ? i : layers->tied_of[i]->index, 0);
    for (int round = 0; round < REFINEMENTS; round++)
        colours = refine(arena, factor_graph, colours);
    return tie_colours(arena, factor_graph, colours);
}

void ties_spread(const Ties *ties, const FactorGraph *factor_graph) {
    EACH (vertex, factor_graph->vertices)
        (*vertex)->strategy = ties->tied_of[(*vertex)->index]->strategy;
}

void ties_gather(const Ties *ties, const FactorGraph *factor_graph) {
    EACH (vertex, factor_graph->vertices)
        ties->tied_of[(*vertex)->index]->strategy = (*vertex)->strategy;
}
