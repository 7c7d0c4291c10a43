// Expert parallelism is three more ways to split the rows between a `dispatch` and its `combine`:
//
//     by token    Each rank sorts the rows of its own tokens. Its `ends` are its own too, and so a
//                 partial sum of the whole's. This is how `dispatch` and `combine` split.
//     by expert   Each rank has the rows of its own experts, an all-to-all away from those.
//     by group    The same, but picked out of rows that all ranks have, with no communication.
//
// With x and the experts' weights split along one axis:
//
//     rows, ends = dispatch(x, ids, X)    S(0) -> by token, P(sum)
//     h = silu(grouped_mm(rows, w, ends)) by expert; an all-to-all brings `rows` there
//     y = combine(h, ids, weights)        by token -> S(0); another brings `h` back
//
// Any op that treats its rows one by one can be split in these ways, so the backward pass and the
// other mesh axes need nothing more, and the search weighs it all as it does other layouts.
//
// What a layout cannot say is whose rows they are. So the tensors that such ops join make a
// *region*, and only a region with one `ends` and one `ids` is offered these choices. Rows by token
// are not in the order of the unsharded run, and have no route to any plain layout. They are only
// for a region that is closed: no op that needs to know a row's place reads them.
#include "shard/routing.h"

#include "base/numbers.h"
#include "shard/vertex.h"

static bool leads(const Port *port, int factor) {
    return port->shape->dim_count && port->dims[0].count && port->dims[0].factors[0] == factor;
}

static bool holds_rows(const Rule *rule, const Port *port, int factor) {
    return leads(port, factor) &&
           port->dims[0].count == (rule->rows.sorting == SORTING_TOKENS ? 2 : 1);
}

// Whether the op treats each index of the factor alike, and has it only as a dimension 0.
static bool is_row_factor(const Rule *rule, int factor) {
    if (rule->rows.sorting)
        return factor == rule->rows.factor;
    const Factor *described = &rule->factors.at[factor];
    if ((described->kind != FACTOR_FREE && described->kind != FACTOR_REDUCED) ||
        described->adjustments || rule->adjustments || rule->kind >= SG_ACCUMULATE)
        return false;
    EACH (port, rule->ports)
        for (int d = 0; d < port->shape->dim_count; d++)
            for (int i = 0; i < port->dims[d].count; i++)
                if (port->dims[d].factors[i] == factor && (d || port->dims[d].count > 1))
                    return false;
    return true;
}

// The factor of the rows that a vertex has at a port; NO_FACTOR if it has none there.
static int row_factor(const Vertex *vertex, int port) {
    const Port *described = &vertex->rule->ports.at[vertex->op ? port : PORT_HELD];
    int factor = described->dims[0].factors[0];
    bool has_rows = vertex->op ? vertex->op->phase != PHASE_UPDATE : vertex->kind == VERTEX_PIN;
    return has_rows && holds_rows(vertex->rule, described, factor) &&
                   is_row_factor(vertex->rule, factor)
               ? factor
               : NO_FACTOR;
}

// A set of tensors, as a tree; the root knows about them all.
typedef struct RowSet {
    struct RowSet *parent;
    RowRegion region;
    const Tensor *ids;
    const Vertex *obstacle; // the first that keeps it from being split by token
    bool is_sorted, is_open, is_mixed, is_taken;
    int block; // plus 1
} RowSet;

static RowSet *set_of(RowSet *sets, const Tensor *tensor) {
    RowSet *set = &sets[tensor->index];
    for (; set->parent; set = set->parent)
        set->parent = set->parent->parent ? set->parent->parent : set->parent;
    return set;
}

static void join_rows(RowSet *sets, const Vertex *vertex) {
    for (int port = 1; port < vertex_port_count(vertex); port++) {
        int factor = row_factor(vertex, port), other = 0;
        while (factor != NO_FACTOR &&
               !holds_rows(vertex->rule, &vertex->rule->ports.at[other], factor))
            other++;
        RowSet *a = set_of(sets, vertex_tensor(vertex, port)),
               *b = set_of(sets, vertex_tensor(vertex, other));
        if (factor != NO_FACTOR && a != b)
            a->parent = b;
    }
}

static bool is_stored(const Tensor *tensor) {
    while (tensor->producer && tensor->producer->call->rule->is_view)
        tensor = tensor->producer->operands[0];
    return tensor->role == SG_PARAM || tensor->role == SG_STATE;
}

// Returns `is_one`.
static bool note_obstacle(RowSet *set, const Vertex *vertex, bool is_one) {
    set->obstacle = set->obstacle || !is_one ? set->obstacle : vertex;
    return is_one;
}

static void note_rows(RowSet *set, Vertex *vertex) {
    const SortedRows *rows = &vertex->rule->rows;
    const Op *op = vertex->op;
    set->is_mixed |= note_obstacle(set, vertex, set->block && set->block != 1 + op->block);
    set->block = 1 + op->block;
    set->is_sorted |= rows->sorting != SORTING_NONE;
    if (rows->sorting == SORTING_TOKENS) {
        set->is_open |= note_obstacle(set, vertex, set->ids && set->ids != op->operands[rows->ids]);
        set->ids = op->operands[rows->ids];
        set->region.choices = max_of(set->ids->shape->dims[1], 1);
        set->region.dispatched |= vertex->tensor->dispatched;
    } else if (rows->sorting == SORTING_GROUPS) {
        set->is_mixed |= note_obstacle(
            set, vertex, set->region.ends && set->region.ends != op->operands[rows->ends]);
        set->region.ends = op->operands[rows->ends];
        set->region.reader = (Endpoint){vertex, rows->ends};
    }
}

// The first region that reads an `ends` has it to itself.
static void judge(RowSet *sets, RowSet *set, AxisSet of_tokens) {
    const Tensor *ends = set->region.ends;
    const Op *maker = ends ? ends->producer : NULL;
    bool is_own = maker && is_dispatch(maker->call->rule) && !ends->pin &&
                  set_of(sets, maker->results.at[0]) == set;
    set->is_mixed |= ends && (sets[ends->index].is_taken || is_stored(ends));
    set->region.by_token = !set->is_mixed && !set->is_open && set->ids && (!ends || is_own);
    note_obstacle(set, set->region.reader.vertex, !set->region.by_token);
    set->region.by_expert =
        !set->is_mixed && ends && ends->shape->dims[0] > 1 && !ends->shape->varies[0];
    set->region.dispatched &= set->region.by_token && set->region.by_expert ? of_tokens : 0;
    if (ends)
        sets[ends->index].is_taken = true;
    set->is_sorted = false;
}

static void join_region(RowRegion *region, Vertex *vertex, int factor) {
    const Op *op = vertex->tensor->producer, *maker = region->ends ? region->ends->producer : NULL;
    if (!region->first && vertex->op && (!maker || op->index > maker->index))
        region->first = vertex;
    vertex->region = region;
    vertex->row_factor = factor;
    vertex->by_expert = region->by_expert && region->first &&
                        op->index >= region->first->op->index &&
                        vertex->rule->rows.sorting != SORTING_TOKENS;
}

static bool sorts_rows(const Graph *graph) {
    EACH (op, graph->ops)
        if ((*op)->call->rule->rows.sorting)
            return true;
    return false;
}

void find_regions(Arena *arena, const Job *job, FactorGraph *factor_graph) {
    const Graph *graph = job->graph;
    if (!job->constraints.techniques || !sorts_rows(graph))
        return;
    AxisSet of_tokens = axes_that_split_inputs(job);
    RowSet *sets = NEW_ARRAY(arena, RowSet, graph->tensors.count);
    EACH (vertex, factor_graph->vertices)
        if ((*vertex)->op)
            join_rows(sets, *vertex);
    EACH (output, graph->outputs)
        set_of(sets, output->tensor)->is_open = true;
    EACH (vertex, factor_graph->vertices)
        for (int port = 0; port < vertex_port_count(*vertex); port++) {
            RowSet *set = set_of(sets, vertex_tensor(*vertex, port));
            if (row_factor(*vertex, port) == NO_FACTOR)
                set->is_open = note_obstacle(set, *vertex, true);
            else if ((*vertex)->op)
                note_rows(set, *vertex);
            else
                note_obstacle(set, *vertex, set->is_open || of_tokens & ~(*vertex)->free);
        }
    EACH (vertex, factor_graph->vertices)
        for (int port = 0; port < vertex_port_count(*vertex); port++) {
            const Tensor *tensor = vertex_tensor(*vertex, port);
            RowSet *set = set_of(sets, tensor);
            if (set->is_sorted)
                judge(sets, set, of_tokens);
            if (is_dispatch((*vertex)->rule) && port == (*vertex)->rule->input_count)
                (*vertex)->obstacle = set->obstacle;
            if (!set->region.by_token && !set->region.by_expert)
                continue;
            bool is_delivered = !(*vertex)->op && set->is_open;
            if (!(*vertex)->region && !is_delivered && row_factor(*vertex, port) != NO_FACTOR)
                join_region(&set->region, *vertex, row_factor(*vertex, port));
        }
}

// That keeps the rows of the tokens which `cut` keeps.
static sg_placement cut_of_rows(Layouts *layouts, sg_placement cut, int64_t choices) {
    if (cut.ends)
        cut.ends = cut_scaled_ends(layouts, &cut, choices, 1, INT64_MAX);
    else
        cut.block *= choices;
    return cut;
}

// Each piece of the rows must be those of a piece of the tokens.
bool routed_cut_fits(const Split *split) {
    FactorState *state = &split->factors[split->choice.factor];
    if (placement_simplify(split->layouts, &state->cut, split->axis_size, state->extent))
        return false;
    return split->rule->rows.sorting != SORTING_TOKENS ||
           state->extent.grain % state->cut.pieces == 0;
}

void add_routed_options(Strategies *strategies, Arena *arena, const Vertex *vertex, int axis,
                        sg_placement cut, Choices *options) {
    if (!has_bit(vertex->free, axis) || strategies->target->mesh.sizes[axis] == 1 ||
        (cut.pieces && !vertex->region->by_token))
        return;
    if (!cut.pieces) {
        cut = (sg_placement){.pieces = 1, .block = 1, .copies = 1, .routing = SG_BY_GROUP};
    } else {
        if (vertex->rule->rows.sorting != SORTING_TOKENS)
            cut = cut_of_rows(&strategies->target->layouts, cut, vertex->region->choices);
        cut.routing = SG_BY_TOKEN;
        choices_add(arena, options, choice_cut(strategies, vertex->row_factor, cut));
        cut.routing = SG_BY_EXPERT;
    }
    cut.capacity = strategies->job->constraints.expert_capacity;
    if (vertex->by_expert)
        choices_add(arena, options, choice_cut(strategies, vertex->row_factor, cut));
}

static sg_placement placement_of_ends(sg_routing routing) {
    if (routing == SG_BY_TOKEN)
        return (sg_placement){.reduction = SG_SUM};
    return (sg_placement){.pieces = 1,
                          .block = 1,
                          .copies = 1,
                          .routing =
                              routing == SG_BY_EXPERT ? SG_BY_EXPERT_ENDS : SG_BY_GROUP_ENDS};
}

bool routed_placement(const Split *split, int port, sg_placement *placement) {
    const Rule *rule = split->rule;
    const SortedRows *rows = &rule->rows;
    const Port *described = &rule->ports.at[port];
    sg_placement cut = split->factors[split->choice.factor].cut;
    if (rows->sorting && port == rows->ends) {
        *placement = placement_of_ends(cut.routing);
    } else if (rows->sorting == SORTING_TOKENS) {
        if (described->dims[0].count == 2)
            cut = cut_of_rows(split->layouts, cut,
                              max_of(rule->factors.at[described->dims[0].factors[1]].size, 1));
        else
            cut.routing = SG_UNROUTED;
        *placement = cut;
    } else if (rows->sorting && cut.routing != SG_BY_TOKEN && leads(described, rows->experts)) {
        *placement = (sg_placement){.pieces = 1, .block = 1, .copies = 1};
    } else if (leads(described, split->choice.factor)) {
        *placement = cut;
    } else {
        return false;
    }
    return true;
}

// Rows by token cannot be inside a split by group, since they would then be of other tokens.
bool routed_choices_fit(const Rule *rule, const Strategy *strategy, int axis_count) {
    const Choice *routed = NULL;
    unsigned kinds = 0;
    for (int axis = 0; axis < axis_count; axis++) {
        sg_routing routing = strategy->choices[axis]->cut.routing;
        if (routing && routing != SG_BY_GROUP && has_bit(kinds, SG_BY_GROUP))
            return false;
        kinds |= 1U << routing;
        routed = routing ? strategy->choices[axis] : routed;
    }
    for (int axis = 0; routed && axis < axis_count; axis++) {
        const Choice *other = strategy->choices[axis];
        bool cuts_experts =
            rule->rows.sorting == SORTING_GROUPS && other->factor == rule->rows.experts;
        if (!other->cut.routing &&
            (other->factor == routed->factor || other->minor_factor != NO_FACTOR || cuts_experts))
            return false;
    }
    for (size_t port = 0; routed && port < rule->ports.count; port++)
        if (strategy->layouts[port]->shifted)
            return false;
    return !routed ||
           (!strategy->program && !(has_bit(kinds, SG_BY_EXPERT) && has_bit(kinds, SG_BY_GROUP)));
}

const Layout *layout_of_ends(Layouts *layouts, const Shape *shape, const Layout *rows) {
    sg_placement at[SG_MAX_AXES] = {0};
    for (int axis = 0; axis < rows->mesh->axis_count; axis++)
        at[axis] = rows->at[axis].routing ? placement_of_ends(rows->at[axis].routing)
                                          : (sg_placement){.holders = rows->at[axis].holders};
    return layout_of(layouts, shape, at, NULL);
}

int undispatched_axes(const Vertex *vertex, const Strategy *strategy) {
    Sorting sorting = vertex->rule->rows.sorting;
    AxisSet axes = vertex->region && sorting ? vertex->region->dispatched : 0;
    int count = 0;
    for (int axis = 0; axes >> axis; axis++)
        count += has_bit(axes, axis) && strategy->layouts[0]->mesh->sizes[axis] > 1 &&
                 strategy->choices[axis]->cut.routing !=
                     (sorting == SORTING_TOKENS ? SG_BY_TOKEN : SG_BY_EXPERT);
    return count;
}
