// Along an axis of a size's `per`, a rank's own rows are its shards of the inputs and the state,
// and they must meet its own value of the size. So their cut is followed through the ops, and each
// tensor is one of these:
//
//     x                       rows     cut as the inputs are
//     sum(x)                  terms    partial, with each rank's term from its own rows
//     select(wpe, 0, past)    unalike  each rank has its own version of the whole, so none may move
//     wpe                     shared   all else
//
// An op that reads the size, or an unalike tensor, has a duty. If it has rows or terms, it takes
// them as they lie, and its results are the same whoever holds them next. If not, they are unalike,
// and it may only leave out a part of its work.
#include "shard/own_rows.h"

#include "base/numbers.h"
#include "shard/match.h"
#include "shard/routing.h"
#include "shard/vertex.h"

typedef enum DutyKind {
    DUTY_NONE,
    DUTY_ALONE, // it needs nothing of other ranks
    DUTY_TAKE,  // it takes `port` as `at`
    DUTY_TOKEN, // it keeps the rows of its own tokens
    DUTY_ROUTE, // or those of its own experts, as they come out the same at any size
} DutyKind;

struct Duty {
    DutyKind kind;
    int port;
    sg_placement at;
};

typedef struct Ownership {
    sg_placement at;  // of rows or terms
    bool is_inferred; // from its shape, for a gradient that starts from a constant
    bool is_unalike;
    bool is_scaled; // terms that some op will take with a rank's own size
} Ownership;

typedef struct OwnWalk {
    Strategies *strategies;
    const Graph *graph;
    int axis;
    bool guesses_rows; // no input is pinned as split, so those with `auto` have them first
    Ownership *of;     // by tensor
} OwnWalk;

AxisSet axes_of_arguments(const RunSizes *sizes, const Call *call) {
    unsigned axes = 0;
    for (const sg_arg *arg = call->args; arg && arg < call->args + call->arg_count; arg++)
        for (int i = 0; arg->varies && i < (arg->kind == SG_ARG_INTS ? arg->count : 1); i++)
            axes |= formula_own_axes(sizes, arg->varies[i]);
    return (AxisSet)axes;
}

// The ranks learn the number of routed rows from `ends`.
AxisSet move_barred_axes(const Move *move) {
    Shape shape = *move->from->shape;
    if (move->kind == SG_ALL_TO_ALL && move->from->ragged | move->to->ragged)
        shape.varies[0] = NULL;
    return (AxisSet)shape_own_axes(&shape) & move_joins(move);
}

// The cut that would give a rank the same indices, if no other axis split the tensor.
static sg_placement cut_along(const Layout *layout, int axis) {
    sg_placement cut = layout->plain->at[axis];
    cut.pieces = cut.pieces && !cut.parts ? layout->plain->outer[axis] : cut.pieces;
    return cut;
}

static Ownership *ownership(const OwnWalk *walk, const Vertex *vertex, int port) {
    return &walk->of[vertex->op->operands[port]->index];
}

static void start_from_leaf(const OwnWalk *walk, const Vertex *leaf) {
    const Tensor *tensor = leaf->tensor;
    sg_placement *at = &walk->of[tensor->index].at;
    if (tensor->role == SG_PARAM || tensor->of_optimizer)
        return;
    Size rows = size_in(tensor->shape, 0);
    int ranks = leaf->pinned->mesh->sizes[walk->axis];
    if (has_bit(leaf->pinned->split, walk->axis))
        *at = cut_along(leaf->pinned, walk->axis);
    else if (has_bit(leaf->free, walk->axis) && walk->guesses_rows && size_grain(rows) >= ranks)
        *at = (sg_placement){.pieces = 1, .block = 1, .copies = 1};
}

static bool reads_size(const OwnWalk *walk, const Vertex *vertex) {
    unsigned axes = axes_of_arguments(&walk->graph->run_sizes, vertex->op->call);
    for (int port = 0; port < vertex_port_count(vertex); port++) {
        axes |= shape_own_axes(vertex->op->operands[port]->shape);
        if (port < vertex->rule->input_count && ownership(walk, vertex, port)->is_unalike)
            return true;
    }
    return has_bit(axes, walk->axis);
}

// Whether the size gives an op on routed rows nothing but their number.
static bool only_counts_rows(const OwnWalk *walk, const Vertex *vertex) {
    const Call *call = vertex->op->call;
    for (int port = 0; port < vertex->rule->input_count; port++)
        if (ownership(walk, vertex, port)->is_unalike)
            return false;
    for (int i = 0; !vertex->rule->rows.sorting && call->args && i < call->arg_count; i++) {
        const sg_arg *arg = &call->args[i];
        bool is_list = arg->kind == SG_ARG_INTS;
        bool is_shape = is_list && arg->count > 1 && arg->count == vertex->tensor->shape->dim_count;
        for (int k = is_shape; arg->varies && k < (is_list ? arg->count : 1); k++)
            if (has_bit(formula_own_axes(&walk->graph->run_sizes, arg->varies[k]), walk->axis))
                return false;
    }
    return true;
}

// The backward pass starts from a scalar, so what else it makes from nothing is zeros.
static bool is_zeros(const Tensor *tensor) {
    const Op *op = tensor->producer;
    return op && op->phase == PHASE_BACKWARD && !op->inputs.count && tensor->shape->dim_count;
}

// Whether a choice passes nothing but terms, and adds nothing to them.
static bool passes_terms(const OwnWalk *walk, const Vertex *vertex, const Choice *choice) {
    const Linearity *linearity = &vertex->rule->linearities.at[choice->linearity];
    EACH (input, linearity->inputs)
        if (!ownership(walk, vertex, *input)->at.reduction &&
            !is_zeros(vertex->op->operands[*input]))
            return false;
    return !linearity->adds_scalar;
}

// The choice that has a port so. NULL if there is none.
static const Choice *choice_with(const OwnWalk *walk, const Vertex *vertex, Matcher *matcher,
                                 int port, sg_placement at) {
    Choices found = {0};
    if (vertex->region && vertex->region->by_token && at.pieces && !at.dim &&
        (at.routing != SG_UNROUTED) != (vertex->rule->rows.sorting == SORTING_TOKENS)) {
        at.routing = SG_BY_TOKEN;
        return choice_cut(walk->strategies, vertex->row_factor, at);
    }
    if (at.routing)
        return NULL;
    match_placement(matcher, walk->axis, port, at, &found);
    if (at.pieces && walk->strategies->job->constraints.techniques)
        match_techniques(matcher, walk->axis, port, at, &found);
    EACH (choice, found)
        if (at.pieces || passes_terms(walk, vertex, *choice))
            return *choice;
    return NULL;
}

static sg_placement effect_on(const OwnWalk *walk, Split *split, const Choice *choice, int port) {
    sg_placement at;
    if (!split_choose(split, choice, walk->axis) || !split_placement(split, port, &at))
        return (sg_placement){0};
    Extent extent = extent_of_dim(split->rule->ports.at[port].shape, at.dim);
    at = cut_without_halo(split->layouts, at, extent.largest);
    return placement_simplify(split->layouts, &at, split->axis_size, extent) ? (sg_placement){0}
                                                                             : at;
}

// The gradient of a sum spreads a value over all rows, without reading any.
static bool infer_rows(const OwnWalk *walk, const Vertex *vertex, Matcher *matcher) {
    const Op *forward = vertex->op->forward;
    int result = vertex->rule->input_count;
    for (size_t i = 0; forward && i < forward->inputs.count; i++) {
        sg_placement at = walk->of[forward->inputs.at[i]->index].at;
        const Choice *choice = at.pieces && forward->inputs.at[i]->shape == vertex->tensor->shape
                                   ? choice_with(walk, vertex, matcher, result, at)
                                   : NULL;
        for (int port = 0; choice && port < result; port++)
            choice = effect_on(walk, &matcher->split, choice, port).pieces ? NULL : choice;
        if (choice) {
            *ownership(walk, vertex, result) =
                (Ownership){at, .is_inferred = true, .is_unalike = reads_size(walk, vertex)};
            return true;
        }
    }
    return false;
}

// Terms could never be added up once their shape follows the size. Only a gradient loses it again.
static bool would_strand_terms(const OwnWalk *walk, const Vertex *vertex, int port) {
    unsigned gained =
        shape_own_axes(vertex->tensor->shape) & ~shape_own_axes(vertex->op->operands[port]->shape);
    return vertex->op->phase == PHASE_FORWARD && has_bit(gained, walk->axis);
}

// Gives the results what follows from taking an input as it lies. False if the op cannot.
static bool follow_input(const OwnWalk *walk, const Vertex *vertex, Matcher *matcher, int port,
                         Duty *duty) {
    const Ownership *input = ownership(walk, vertex, port);
    const SortedRows *rows = &vertex->rule->rows;
    sg_placement at = input->at;
    if (rows->sorting == SORTING_GROUPS && port == rows->ends && at.reduction)
        at = (sg_placement){.pieces = 1, .block = 1, .copies = 1, .routing = SG_BY_TOKEN};
    if (at.reduction && would_strand_terms(walk, vertex, port))
        return false;
    const Choice *choice = choice_with(walk, vertex, matcher, port, at);
    if (!choice)
        return false;
    for (int result = vertex->rule->input_count; result < vertex_port_count(vertex); result++)
        *ownership(walk, vertex, result) = (Ownership){
            effect_on(walk, &matcher->split, choice, result), .is_inferred = input->is_inferred};
    *duty = at.routing ? (Duty){.kind = only_counts_rows(walk, vertex) ? DUTY_ROUTE : DUTY_TOKEN}
                       : (Duty){DUTY_TAKE, port, at};
    return true;
}

// Returns the duty that the op has if anything asks for one. Rows lead, then those that are
// inferred, and then terms.
static Duty follow_op(const OwnWalk *walk, const Vertex *vertex) {
    Matcher matcher = matcher_new(walk->strategies, vertex->rule);
    Duty duty = {.kind = DUTY_ALONE};
    int inputs = vertex->rule->input_count;
    for (int inferred = 0; inferred < 2; inferred++)
        for (int port = 0; port < inputs; port++) {
            const Ownership *input = ownership(walk, vertex, port);
            if (input->at.pieces && input->is_inferred == inferred &&
                follow_input(walk, vertex, &matcher, port, &duty))
                return duty;
        }
    if (infer_rows(walk, vertex, &matcher))
        return duty;
    for (int port = 0; port < inputs; port++)
        if (ownership(walk, vertex, port)->at.reduction &&
            follow_input(walk, vertex, &matcher, port, &duty))
            return duty;
    for (int port = inputs; port < vertex_port_count(vertex); port++)
        ownership(walk, vertex, port)->is_unalike = reads_size(walk, vertex);
    return duty;
}

// Terms that the plan pins otherwise are added up there.
static void follow_pin(const OwnWalk *walk, const Vertex *holder) {
    sg_placement *at = &walk->of[holder->tensor->index].at;
    if (at->reduction && !has_bit(holder->free | holder->pinned->partial, walk->axis))
        *at = (sg_placement){0};
}

// Going backward, since the ops that make scaled terms have a duty too.
static void settle_duty(const OwnWalk *walk, const Vertex *vertex, Duty *duty) {
    bool is_scaled = false;
    for (int port = vertex->rule->input_count; port < vertex_port_count(vertex); port++)
        is_scaled |= ownership(walk, vertex, port)->is_scaled;
    if (!is_scaled && !reads_size(walk, vertex))
        *duty = (Duty){0};
    if (is_scaled && duty->kind == DUTY_ROUTE)
        duty->kind = DUTY_TOKEN;
    for (int port = 0; duty->at.reduction && port < vertex->rule->input_count; port++)
        ownership(walk, vertex, port)->is_scaled |=
            ownership(walk, vertex, port)->at.reduction != SG_COMPLETE;
}

// `duties` has a row for each vertex.
static void walk_axis(const OwnWalk *walk, const FactorGraph *factor_graph,
                      Duty (*duties)[SG_MAX_AXES]) {
    EACH (entry, factor_graph->vertices) {
        const Vertex *vertex = *entry;
        if (vertex->kind == VERTEX_LEAF)
            start_from_leaf(walk, vertex);
        else if (vertex->op)
            duties[vertex->index][walk->axis] = follow_op(walk, vertex);
        else
            follow_pin(walk, vertex);
    }
    for (size_t i = factor_graph->vertices.count; i--;)
        if (factor_graph->vertices.at[i]->op)
            settle_duty(walk, factor_graph->vertices.at[i], &duties[i][walk->axis]);
    EACH (edge, factor_graph->edges) {
        const Ownership *of = &walk->of[(*edge)->tensor->index];
        (*edge)->unalike |= of->is_unalike ? axis_bit(walk->axis) : 0;
        (*edge)->own_terms |= of->is_scaled ? axis_bit(walk->axis) : 0;
    }
}

void find_own_rows(Strategies *strategies, FactorGraph *factor_graph) {
    const Graph *graph = strategies->job->graph;
    unsigned axes = 0;
    EACH (size, graph->run_sizes)
        axes |= (*size)->per;
    if (!axes)
        return;
    Arena *scratch = arena_scratch(strategies->arena);
    Duty(*duties)[SG_MAX_AXES] =
        (void *)NEW_ARRAY(scratch, Duty, SG_MAX_AXES * factor_graph->vertices.count);
    for (int axis = 0; axes >> axis; axis++)
        if (has_bit(axes, axis) && strategies->target->mesh.sizes[axis] > 1)
            walk_axis(&(OwnWalk){strategies, graph, axis,
                                 !has_bit(axes_that_split_inputs(strategies->job), axis),
                                 NEW_ARRAY(scratch, Ownership, graph->tensors.count)},
                      factor_graph, duties);
    Map known = {0};
    EACH (vertex, factor_graph->vertices)
        (*vertex)->duties =
            map_intern(strategies->arena, &known, duties[(*vertex)->index], sizeof *duties);
    arena_free(scratch);
}

static bool does_duty(const Vertex *vertex, const Strategy *strategy, int axis) {
    const Duty *duty = &vertex->duties[axis];
    const Choice *choice = strategy->choices[axis];
    if (duty->kind == DUTY_TAKE) {
        sg_placement at = cut_along(strategy->layouts[duty->port], axis);
        return duty->at.reduction ? at.reduction && !at.pieces : placement_equal(&at, &duty->at);
    }
    if (duty->kind != DUTY_ALONE)
        return !duty->kind || choice->cut.routing == SG_BY_TOKEN ||
               (duty->kind == DUTY_ROUTE && choice->cut.routing == SG_BY_EXPERT);
    if (choice->linearity != NO_LINEARITY || choice->technique || choice->cut.routing > SG_BY_TOKEN)
        return false;
    for (size_t port = 0; port < vertex->rule->ports.count; port++)
        if (has_bit(strategy->layouts[port]->partial, axis))
            return false;
    return true;
}

AxisSet mixed_axes(const Vertex *vertex, const Strategy *strategy) {
    AxisSet axes = 0;
    for (int axis = 0; vertex->duties && axis < strategy->layouts[0]->mesh->axis_count; axis++)
        axes |= does_duty(vertex, strategy, axis) ? 0 : axis_bit(axis);
    return axes;
}
