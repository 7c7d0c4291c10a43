// A rule suggests replicating, and a plain split of each factor. To add every strided, blocked or
// partial placement would swamp the search, so those spread from where they arise, by a worklist.
// Each is offered to the vertices on its hyperedge. A vertex that has a choice which gives it takes
// that choice, and offers what follows from it on its other hyperedges.
//
// Say a fused weight is pinned SS(0,3), in `q, k, v = chunk(linear(x, w), 3, -1)`. The pin offers
// SS(0,3) to `linear`, which takes it as a cut of its output features, and offers SS(1,3) on its
// result. `chunk` takes that. Its results are then plain S(1), which needs no offer, so it ends
// there.
//
// Cuts spread both ways, and a vertex takes only a few. Partial values spread only forward, from a
// producer that can make one. An `On` spreads both ways from the pins, and breadth first, so that
// each stage of a pipeline gets its own and its neighbours'.
//
// A technique asks more of model code, and takes long to work out. So an op is offered one only for
// a cut that can come to it from a pin, through the options that the vertices on the way have.
// One that saves only memory also needs a limit on that.
#include "shard/options.h"

#include "base/numbers.h"
#include "shard/match.h"
#include "shard/routing.h"
#include "shard/vertex.h"

#include <stdlib.h>

// How many unusual cuts one vertex takes on from others. The search's work grows with their square.
enum { MOST_BORROWED = 3 };

// And how many choices of holders.
enum { MOST_PLACES = 3 };

// A placement that some vertex would like a hyperedge's tensor to have.
typedef struct Offer {
    const Hyperedge *edge;
    sg_placement placement;
} Offer;

typedef struct Attachment {
    const Hyperedge *edge;
    int port;
    bool is_source;
} Attachment;

typedef struct VertexState {
    VEC(Attachment) edges;
    int borrowed, places;
    Choices reached;     // its options that a cut from a pin comes to
    const int *arriving; // the holders of some input, as things stand
} VertexState;

typedef struct Spread {
    Strategies *strategies;
    Arena *arena;
    int axis;
    Choices *options;                          // by vertex
    VertexState *states;                       // by vertex
    VEC(Offer) pending, places;                // a stack, and a queue of those with holders
    VEC(Offer) pinned;                         // the cuts that come from pins
    Map offered;                               // the offers that have been followed
    Map matchers, matches, effects, suggested; // worked out once for each rule
} Spread;

static Matcher *matcher_of(Spread *spread, const Rule *rule) {
    void **slot = map_slot(spread->arena, &spread->matchers, &rule, sizeof rule);
    if (!*slot) {
        Matcher matcher = matcher_new(spread->strategies, rule);
        *slot = arena_copy(spread->arena, &matcher, sizeof matcher);
    }
    return *slot;
}

// What a choice means for each port, with no other axis at work.
static const sg_placement *effects_of(Spread *spread, const Rule *rule, const Choice *choice) {
    const void *key[] = {rule, choice};
    void **slot = map_slot(spread->arena, &spread->effects, key, sizeof key);
    if (*slot)
        return *slot;
    sg_placement *effects = *slot = NEW_ARRAY(spread->arena, sg_placement, rule->ports.count);
    Split *split = &matcher_of(spread, rule)->split;
    bool allowed = split_choose(split, choice, spread->axis);
    for (int port = 0; allowed && port < (int)rule->ports.count; port++) {
        sg_placement *at = &effects[port];
        const Shape *shape = rule->ports.at[port].shape;
        bool is_placed = split_placement(split, port, at);
        *at = cut_without_halo(split->layouts, *at, shape->dims[at->dim]);
        if (!is_placed ||
            placement_simplify(split->layouts, at, split->axis_size, extent_of_dim(shape, at->dim)))
            *at = (sg_placement){0};
    }
    return effects;
}

// Every rule suggests plain splits by itself, so only other placements need to be passed on.
static void offer(Spread *spread, Attachment attachment, sg_placement placement) {
    bool unusual = placement.pieces > 1 || placement.block > 1 || placement.copies > 1 ||
                   cut_is_irregular(&placement) ||
                   (placement.pieces && attachment.edge->tensor->shape->dims[placement.dim] < 2);
    if (placement.holders)
        PUSH(spread->arena, spread->places, (Offer){attachment.edge, placement});
    else if (placement.reduction ? attachment.is_source : unusual)
        PUSH(spread->arena, spread->pending, (Offer){attachment.edge, placement});
}

// A vertex that only holds a tensor has one layout, however many hyperedges it touches.
static int rule_port(const Vertex *vertex, int port) {
    return vertex->op ? port : PORT_HELD;
}

static void offer_effects(Spread *spread, const Vertex *vertex, const Choice *choice) {
    const sg_placement *effects = effects_of(spread, vertex->rule, choice);
    EACH (attachment, spread->states[vertex->index].edges)
        offer(spread, *attachment, effects[rule_port(vertex, attachment->port)]);
}

static const Choices *matches_of(Spread *spread, const Rule *rule, int port,
                                 sg_placement placement) {
    struct {
        const Rule *rule;
        int64_t port;
        sg_placement placement;
    } key = {rule, port, placement};
    Choices **slot = (Choices **)map_slot(spread->arena, &spread->matches, &key, sizeof key);
    if (!*slot) {
        *slot = NEW(spread->arena, Choices);
        match_placement(matcher_of(spread, rule), spread->axis, port, placement, *slot);
    }
    return *slot;
}

static void take_offer(Spread *spread, Endpoint endpoint, sg_placement placement) {
    const Vertex *vertex = endpoint.vertex;
    VertexState *state = &spread->states[vertex->index];
    int *borrowed = placement.holders ? &state->places : &state->borrowed;
    bool can_take = placement.reduction
                        ? vertex->op || vertex->may_be_partial
                        : *borrowed < (placement.holders ? MOST_PLACES : MOST_BORROWED);
    if (!can_take || !has_bit(vertex->free, spread->axis))
        return;
    EACH (choice, *matches_of(spread, vertex->rule, rule_port(vertex, endpoint.port), placement))
        if (choices_add(spread->arena, &spread->options[vertex->index], *choice)) {
            *borrowed += !placement.reduction;
            offer_effects(spread, vertex, *choice);
        }
}

// Follows one cut as far as it goes, so that whole paths get it before the next takes up room.
static void follow_offers(Spread *spread) {
    for (size_t places = 0; spread->pending.count || places < spread->places.count;) {
        Offer next = spread->pending.count ? spread->pending.at[--spread->pending.count]
                                           : spread->places.at[places++];
        void **seen = map_slot(spread->arena, &spread->offered, &next, sizeof next);
        if (*seen)
            continue;
        *seen = spread;
        if (!next.placement.reduction)
            take_offer(spread, next.edge->source, next.placement);
        EACH (sink, next.edge->sinks)
            take_offer(spread, *sink, next.placement);
    }
}

// Partial values pass only where one can arrive, so linearities are left to the offers.
static void suggest_cuts(Spread *spread, const Vertex *vertex) {
    Choices **slot =
        (Choices **)map_slot(spread->arena, &spread->suggested, &vertex->rule, sizeof vertex->rule);
    if (!*slot) {
        *slot = NEW(spread->arena, Choices);
        **slot = choices_of_rule(spread->strategies, vertex->rule, spread->axis);
    }
    EACH (choice, **slot)
        if ((*choice)->linearity == NO_LINEARITY) {
            PUSH(spread->arena, spread->options[vertex->index], *choice);
            offer_effects(spread, vertex, *choice);
        }
}

// The coarser a cut, the likelier it is to be of use. The list is taken from its end.
static int compare_offers(const void *left, const void *right) {
    const Offer *a = left, *b = right;
    int64_t order[][2] = {{a->placement.pieces, b->placement.pieces},
                          {(int64_t)a->edge->index, (int64_t)b->edge->index},
                          {a->placement.dim, b->placement.dim},
                          {a->placement.block, b->placement.block},
                          {a->placement.copies, b->placement.copies},
                          {a->placement.reduction, b->placement.reduction}};
    for (size_t i = 0; i < COUNT_OF(order); i++)
        if (order[i][0] != order[i][1])
            return order[i][0] < order[i][1] ? 1 : -1;
    for (int64_t i = 0; a->placement.parts && b->placement.parts && i < a->placement.pieces; i++)
        if (a->placement.parts[i].size != b->placement.parts[i].size)
            return a->placement.parts[i].size < b->placement.parts[i].size ? 1 : -1;
    return !a->placement.parts - !b->placement.parts;
}

static void attach_edges(Spread *spread, const FactorGraph *factor_graph) {
    EACH (entry, factor_graph->edges) {
        const Hyperedge *edge = *entry;
        PUSH(spread->arena, spread->states[edge->source.vertex->index].edges,
             (Attachment){edge, edge->source.port, true});
        EACH (sink, edge->sinks)
            PUSH(spread->arena, spread->states[sink->vertex->index].edges,
                 (Attachment){edge, sink->port, false});
    }
}

// Ranks that have copies of a part may each slice out their own share of it, and so do less work.
// `R` if no part has copies.
static sg_placement without_copies(Layouts *layouts, const Layout *layout, int axis) {
    sg_placement cut = placement_alone(layout, axis);
    if (!cut.parts || cut.reduction || cut_is_disjoint(&cut))
        return (sg_placement){0};
    sg_part parts[MOST_PARTS];
    for (int64_t i = 0; i < cut.pieces; i++)
        parts[i] = (sg_part){cut.parts[i].size, 1};
    cut.parts = parts_intern(layouts, parts, cut.pieces);
    cut.copies = 1;
    Extent extent = extent_of_dim(layout->shape, cut.dim);
    return placement_simplify(layouts, &cut, layout->mesh->sizes[axis], extent) ? (sg_placement){0}
                                                                                : cut;
}

static void offer_pin(Spread *spread, const Vertex *vertex) {
    Layouts *layouts = &spread->strategies->target->layouts;
    EACH (attachment, spread->states[vertex->index].edges) {
        const Layout *layout = vertex_layout(layouts, vertex, vertex->strategy, attachment->port);
        offer(spread, *attachment, without_copies(layouts, layout, spread->axis));
        offer(spread, *attachment, placement_alone(layout, spread->axis));
        if (has_bit(layout->nesting, spread->axis))
            offer(spread, *attachment, layout->unnested[spread->axis]);
    }
}

// Terms that lie on different holders can each be filled to a partial sum where they are.
static void offer_sums(Spread *spread, const Hyperedge *edge) {
    Layouts *layouts = &spread->strategies->target->layouts;
    const int *holders = endpoint_layout(layouts, edge->source)->at[spread->axis].holders;
    for (size_t i = 0; holders && i < edge->sinks.count; i++) {
        const int **arriving = &spread->states[edge->sinks.at[i].vertex->index].arriving;
        if (*arriving && *arriving != holders)
            take_offer(spread, edge->sinks.at[i], (sg_placement){.reduction = SG_SUM});
        *arriving = holders;
    }
}

static void push_cut(Spread *spread, const Hyperedge *edge, sg_placement placement) {
    if (placement.pieces)
        PUSH(spread->arena, spread->pinned, (Offer){edge, placement});
}

static void push_cuts(Spread *spread, const Vertex *vertex, const Choice *choice) {
    if (!choices_add(spread->arena, &spread->states[vertex->index].reached, choice))
        return;
    const sg_placement *effects = effects_of(spread, vertex->rule, choice);
    EACH (attachment, spread->states[vertex->index].edges)
        push_cut(spread, attachment->edge, effects[rule_port(vertex, attachment->port)]);
}

static void pass_pinned_cut(Spread *spread, Endpoint endpoint, sg_placement placement) {
    const Vertex *vertex = endpoint.vertex;
    if (!has_bit(vertex->free, spread->axis))
        return;
    Choices *options = &spread->options[vertex->index], found = {0};
    int port = rule_port(vertex, endpoint.port);
    const Choices *matches = matches_of(spread, vertex->rule, port, placement);
    EACH (match, *matches)
        EACH (option, *options)
            if (*option == *match)
                push_cuts(spread, vertex, *match);
    bool has_limit = spread->strategies->job->constraints.memory > 0;
    if (vertex->rule->techniques.count)
        match_techniques(matcher_of(spread, vertex->rule), spread->axis, port, placement, &found);
    EACH (choice, found)
        if ((has_limit || !vertex->rule->techniques.at[(*choice)->technique - 1].is_lean) &&
            choices_add(spread->arena, options, *choice)) {
            push_cuts(spread, vertex, *choice);
            offer_effects(spread, vertex, *choice);
        }
}

// An input or a state that is `auto` counts as pinned in every way.
static void offer_techniques(Spread *spread, const FactorGraph *factor_graph) {
    Layouts *layouts = &spread->strategies->target->layouts;
    EACH (entry, factor_graph->vertices) {
        const Vertex *vertex = *entry;
        if (!has_bit(vertex->free, spread->axis)) {
            EACH (attachment, spread->states[vertex->index].edges) {
                const Layout *layout =
                    vertex_layout(layouts, vertex, vertex->strategy, attachment->port);
                push_cut(spread, attachment->edge, without_copies(layouts, layout, spread->axis));
                push_cut(spread, attachment->edge, placement_alone(layout, spread->axis));
            }
        } else if (vertex->kind == VERTEX_LEAF && vertex->tensor->role != SG_PARAM) {
            EACH (option, spread->options[vertex->index])
                push_cuts(spread, vertex, *option);
        }
    }
    for (Map passed = {0}; spread->pinned.count;) {
        Offer next = spread->pinned.at[--spread->pinned.count];
        void **seen = map_slot(spread->arena, &passed, &next, sizeof next);
        if (*seen)
            continue;
        *seen = spread;
        pass_pinned_cut(spread, next.edge->source, next.placement);
        EACH (sink, next.edge->sinks)
            pass_pinned_cut(spread, *sink, next.placement);
    }
    follow_offers(spread);
}

static void note_token_cut(Spread *spread, Choices *cuts, sg_placement cut) {
    if (cut.pieces && !cut.dim && !cut.parts && !cut.routing && cut.copies == 1)
        choices_add(spread->arena, cuts, choice_cut(spread->strategies, 0, cut));
}

static void note_token_cuts(Spread *spread, Choices *cuts, Endpoint source) {
    const Vertex *vertex = source.vertex;
    Layouts *layouts = &spread->strategies->target->layouts;
    if (!has_bit(vertex->free, spread->axis))
        note_token_cut(spread, cuts,
                       placement_alone(endpoint_layout(layouts, source), spread->axis));
    EACH (option, spread->options[vertex->index])
        note_token_cut(spread, cuts,
                       effects_of(spread, vertex->rule, *option)[rule_port(vertex, source.port)]);
}

// A cut that can come to the tokens of one `dispatch` goes to every region, since vertices that are
// tied may stand for different layers.
static void offer_routings(Spread *spread, const FactorGraph *factor_graph) {
    Choices cuts = {0};
    note_token_cut(spread, &cuts, (sg_placement){.pieces = 1, .block = 1, .copies = 1});
    EACH (vertex, factor_graph->vertices) {
        if ((*vertex)->region && is_dispatch((*vertex)->rule))
            EACH (attachment, spread->states[(*vertex)->index].edges)
                if (attachment->port == 0)
                    note_token_cuts(spread, &cuts, attachment->edge->source);
    }
    EACH (vertex, factor_graph->vertices) {
        Choices *options = &spread->options[(*vertex)->index];
        for (size_t i = 0; (*vertex)->region && i <= cuts.count; i++)
            add_routed_options(spread->strategies, spread->arena, *vertex, spread->axis,
                               i < cuts.count ? cuts.at[i]->cut : (sg_placement){0}, options);
    }
}

static bool has_techniques(const FactorGraph *factor_graph) {
    EACH (vertex, factor_graph->vertices)
        if ((*vertex)->rule->techniques.count)
            return true;
    return false;
}

Choices *options_along(Strategies *strategies, const FactorGraph *factor_graph, int axis) {
    Arena *arena = arena_scratch(strategies->arena);
    Spread spread = {strategies, arena, axis,
                     .options = NEW_ARRAY(strategies->arena, Choices, factor_graph->vertices.count),
                     .states = NEW_ARRAY(arena, VertexState, factor_graph->vertices.count)};
    attach_edges(&spread, factor_graph);
    EACH (vertex, factor_graph->vertices)
        if (has_bit((*vertex)->free, axis))
            suggest_cuts(&spread, *vertex);
    if (spread.pending.count)
        qsort(spread.pending.at, spread.pending.count, sizeof(Offer), compare_offers);
    EACH (vertex, factor_graph->vertices)
        if (!has_bit((*vertex)->free, axis))
            offer_pin(&spread, *vertex);
    for (size_t i = 0; spread.places.count && i < factor_graph->edges.count; i++)
        offer_sums(&spread, factor_graph->edges.at[i]);
    follow_offers(&spread);
    if (strategies->job->constraints.techniques && has_techniques(factor_graph))
        offer_techniques(&spread, factor_graph);
    offer_routings(&spread, factor_graph);
    for (size_t i = 0; i < factor_graph->vertices.count; i++) {
        Choices *options = &spread.options[i];
        options->capacity = options->count;
        options->at = arena_copy(strategies->arena, options->at, options->count * sizeof(Choice *));
    }
    arena_free(arena);
    return spread.options;
}
