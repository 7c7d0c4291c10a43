#include "driver/warnings.h"

#include "base/numbers.h"
#include "front/heads.h"
#include "ir/framework.h"
#include "layout/extent.h"

#include <ctype.h>
#include <inttypes.h>

// How many ops a dimension is followed through, from where it is regrouped back to a parameter.
enum { LONGEST_TRACE = 12 };

typedef struct Warner {
    Diag *diag;
    const Plan *plan;
    const Job *job;
    Map warned;
    const Readers *readers; // made when first needed
} Warner;

static Source pin_source(const Tensor *tensor, int axis) {
    return tensor->pin && has_bit(tensor->pin->fixed, axis) ? tensor->pin->sources[axis]
                                                            : tensor->source;
}

// Returns true once for each pin.
static bool is_first_warning(Warner *warner, Source source) {
    void **slot = map_slot(warner->diag->arena, &warner->warned, &source, sizeof source);
    bool first = !*slot;
    *slot = warner;
    return first;
}

static const Layout *stored_layout(const Warner *warner, const Tensor *tensor) {
    return warner->plan->homes[tensor->index]->layout;
}

static bool is_pinned_cut(const Tensor *tensor, const Layout *layout, int axis) {
    return tensor->role == SG_PARAM && tensor->pin &&
           has_bit(tensor->pin->fixed & layout->split, axis);
}

// The axes along which a parameter's pin splits a dimension, and it is not meant to be gathered.
static AxisSet anchored_cuts(const Warner *warner, const Tensor *param, int dim) {
    if (param->role != SG_PARAM || !param->pin)
        return 0;
    AxisSet pinned = layout_axes_on(stored_layout(warner, param), dim) & param->pin->fixed;
    return pinned & (AxisSet)~warner->job->constraints.fsdp;
}

static void suggest(Warner *warner, const Tensor *tensor, int axis, const char *placement) {
    diag_help(warner->diag, "pin `%s: {%s: %s}`", tensor->name,
              warner->job->target->mesh.names[axis], placement);
}

static const char *reader_name(const Violation *violation) {
    return violation->reader ? violation->reader->call->op_name : "its pin";
}

bool check_state_stays(Diag *diag, const Plan *plan) {
    EACH (violation, plan->violations) {
        const Tensor *state = violation->stored;
        if (state->role != SG_STATE)
            continue;
        int axis = __builtin_ctz(violation->axes);
        const char *axis_name = violation->from->mesh->names[axis];
        bool is_update = violation->is_update;
        fail(diag, violation->reader ? violation->reader->source : violation->tensor->source,
             TAG_NEEDS_COMMUNICATION, "the state `%s` would have to move along %s", state->name,
             axis_name);
        diag_note(diag, "%s is %s, but %s needs %s", violation->tensor->name,
                  layout_text(diag->arena, violation->from),
                  is_update ? "the state" : reader_name(violation),
                  layout_text(diag->arena, violation->to));
        const Layout *better = is_update ? violation->from : violation->to;
        if (better->shape == state->shape && !better->at[axis].reduction)
            diag_help(diag, "pin `%s: {%s: %s}`", state->name, axis_name,
                      placement_text(diag->arena, &better->at[axis]));
        return false;
    }
    return true;
}

bool check_stages(Diag *diag, const Plan *plan) {
    const Tensor *tensor = plan->misplaced;
    if (!tensor)
        return true;
    int axis = plan->job->constraints.pipeline.axis;
    const sg_placement *needed = &plan->homes[tensor->index]->layout->at[axis];
    if (tensor->pin && tensor->pin->at[axis].holders &&
        tensor->pin->at[axis].holders != needed->holders) {
        fail(diag, tensor->pin->sources[axis], TAG_LAYOUT,
             "`%s` is pinned %s along %s, but a stage on another rank uses it", tensor->name,
             placement_text(diag->arena, &tensor->pin->at[axis]), plan->target->mesh.names[axis]);
        return diag_help(diag, "leave that axis out of the pin, or say where the `stages` begin");
    }
    fail(diag, tensor->source, TAG_UNSUPPORTED,
         "the state `%s` is updated, and more than one stage uses it", tensor->name);
    return diag_help(diag, "stages work on different micro-batches at once: give each its own "
                           "state, or pass the value as an input");
}

static void warn_of_violation(Warner *warner, const Violation *violation) {
    const Tensor *param = violation->stored;
    int axis = __builtin_ctz(violation->axes);
    if (!is_first_warning(warner, pin_source(param, axis)))
        return;
    Arena *arena = warner->diag->arena;
    warn(warner->diag, pin_source(param, axis), TAG_LAYOUT,
         "the parameter `%s` moves along %s at every step, since %s needs %s as %s", param->name,
         warner->job->target->mesh.names[axis], reader_name(violation), violation->tensor->name,
         layout_text(arena, violation->to));
    bool same_dims = violation->tensor == param;
    suggest(warner, param, axis,
            same_dims ? placement_text(arena, &violation->to->at[axis]) : "auto");
}

// Gathering along an outer axis leaves the inner one a strided shard, where the model wants a plain
// one.
static void warn_of_nesting(Warner *warner, const Tensor *param) {
    const Layout *layout = stored_layout(warner, param);
    const sg_mesh *mesh = layout->mesh;
    for (int outer = 0; outer < mesh->axis_count; outer++) {
        if (!has_bit(warner->job->constraints.fsdp, outer) || !is_pinned_cut(param, layout, outer))
            continue;
        int dim = layout->at[outer].dim;
        AxisSet others = anchored_cuts(warner, param, dim);
        for (int inner = outer + 1; inner < mesh->axis_count; inner++) {
            if (!has_bit(others, inner) || layout->at[outer].pieces > 1 ||
                !is_first_warning(warner, pin_source(param, outer)))
                continue;
            warn(warner->diag, pin_source(param, outer), TAG_LAYOUT,
                 "`%s` is split over the FSDP axis %s before %s, so gathering it along %s does not "
                 "give its %s shard",
                 param->name, mesh->names[outer], mesh->names[inner], mesh->names[outer],
                 mesh->names[inner]);
            suggest(warner, param, outer,
                    arena_format(warner->diag->arena, "S(%d, inner=true)", dim));
        }
    }
}

// A dimension that an op takes as `count` groups: heads, or the pieces of a fused weight.
typedef struct Grouping {
    const Op *op;
    int64_t count, size;
    bool fused;          // the groups go their own ways, so each should be split
    const Factor *parts; // the groups, where they differ in size
} Grouping;

// `16,4,4`
static const char *part_sizes(Arena *arena, Grouping groups) {
    Text sizes = {.arena = arena};
    for (int64_t i = 0; i < groups.count; i++)
        text_format(&sizes, "%s%" PRId64, i ? "," : "", groups.parts[i].size);
    return text_string(&sizes);
}

static const char *fused_cut(Arena *arena, Grouping groups, int dim) {
    return groups.parts ? arena_format(arena, "S(%d, parts=(%s))", dim, part_sizes(arena, groups))
                        : arena_format(arena, "SS(%d,%" PRId64 ")", dim, groups.count);
}

// Whether a shard of a cut in one piece ends inside a run of `unit` indices.
static bool cuts_units(const sg_placement *cut, int ranks, int64_t size, int64_t unit) {
    int64_t step = shard_length(size, cut->block, cut_chunks(cut, ranks, cut->copies));
    for (int i = 0; cut->ends && i < ranks; i++)
        step = gcd(i ? step : 0, cut->ends[i]);
    return step % unit != 0;
}

static Heads heads_at(Warner *warner, const Tensor *tensor, int dim, int64_t size) {
    warner->readers = warner->readers ? warner->readers : readers_of(warner->job->graph);
    return heads_of(warner->diag->arena, warner->readers, tensor, dim, size);
}

// The first move that takes the heads of an activation from one rank to another along the axis.
static const Move *move_of_heads(const Plan *plan, const Heads *heads, int axis) {
    EACH (step, plan->steps) {
        const Move *move = (*step)->move;
        const Tensor *tensor = move ? (*step)->inputs[0]->tensor : NULL;
        if (move && has_bit(move->axes & move->from->split, axis) && tensor->role != SG_PARAM &&
            map_find(&heads->tensors, &tensor, sizeof tensor) ==
                &tensor->shape->dims[move->from->at[axis].dim])
            return move;
    }
    return NULL;
}

static void warn_of_cut_heads(Warner *warner, const Tensor *param, int axis, sg_placement cut,
                              Grouping groups) {
    Arena *arena = warner->diag->arena;
    Layouts *layouts = &warner->job->target->layouts;
    int ranks = layouts->mesh->sizes[axis];
    int64_t size = param->shape->dims[cut.dim];
    Heads heads = heads_at(warner, param, cut.dim, groups.size);
    sg_placement better = heads_cut(layouts, &heads, cut.dim, ranks);
    placement_simplify(layouts, &better, ranks, extent_of(size, NULL));
    bool cuts_heads = cuts_units(&cut, ranks, size, groups.size);
    bool parts_groups = heads.are_shared && !placement_equal(&cut, &better) &&
                        move_of_heads(warner->plan, &heads, axis);
    if (!(cuts_heads || parts_groups) || !is_first_warning(warner, pin_source(param, axis)))
        return;
    if (cuts_heads)
        warn(warner->diag, pin_source(param, axis), TAG_LAYOUT,
             "the shards of `%s` along %s cut across its %" PRId64 " heads of %" PRId64
             ", so data must move before %s",
             param->name, layouts->mesh->names[axis], groups.count, groups.size,
             groups.op->call->op_name);
    else
        warn(warner->diag, pin_source(param, axis), TAG_LAYOUT,
             "the shards of `%s` along %s part query heads from their %" PRId64
             " KV heads, so data must move between them",
             param->name, layouts->mesh->names[axis], heads.groups);
    suggest(warner, param, axis, placement_text(arena, &better));
}

static void warn_of_cut_group(Warner *warner, const Tensor *param, int dim, Grouping groups) {
    const Layout *layout = stored_layout(warner, param);
    AxisSet axes = anchored_cuts(warner, param, dim);
    if (!axes)
        return;
    int axis = __builtin_ctz(axes);
    const sg_placement *cut = &layout->at[axis];
    if (cut->pieces > 1 || layout->outer[axis] > 1)
        return;
    if (!groups.fused) {
        warn_of_cut_heads(warner, param, axis,
                          has_bit(layout->nesting, axis) ? layout->unnested[axis] : *cut, groups);
        return;
    }
    if (!is_first_warning(warner, pin_source(param, axis)))
        return;
    Arena *arena = warner->diag->arena;
    warn(warner->diag, pin_source(param, axis), TAG_LAYOUT,
         "the shards of `%s` along %s cut across its %" PRId64 " fused pieces of %s, so data must "
         "move before %s",
         param->name, layout->mesh->names[axis], groups.count,
         groups.parts ? part_sizes(arena, groups) : arena_format(arena, "%" PRId64, groups.size),
         groups.op->call->op_name);
    if (job_steers_by_name(warner->plan->job))
        diag_help(warner->diag, "give each piece a parameter of its own");
    else
        suggest(warner, param, axis, fused_cut(arena, groups, dim));
}

// Follows a dimension back through the ops that pass it on whole. One that has no groups yet is a
// dimension that an op takes apart: it gets them where a reshape makes it a major factor.
static void trace_to_params(Warner *warner, const Tensor *tensor, int dim, Grouping groups,
                            int *budget) {
    if (!tensor->producer) {
        if (groups.size)
            warn_of_cut_group(warner, tensor, dim, groups);
        return;
    }
    const Op *op = tensor->producer;
    const Rule *rule = op->call->rule;
    int result = rule->input_count;
    while (op->operands[result] != tensor)
        result++;
    const RuleDim *made = &rule->ports.at[result].dims[dim];
    if (made->count != 1 || --*budget < 0)
        return;
    for (int port = 0; port < rule->input_count; port++)
        for (int d = 0; d < op->operands[port]->shape->dim_count; d++) {
            const RuleDim *read = &rule->ports.at[port].dims[d];
            if (!read->count || read->factors[0] != made->factors[0] ||
                (read->count > 1 && groups.size))
                continue;
            Grouping found = groups;
            if (read->count > 1)
                found.size = op->operands[port]->shape->dims[d] / groups.count;
            trace_to_params(warner, op->operands[port], d, found, budget);
        }
}

// False if the op does not take this dimension of an input in groups.
static bool find_groups(const Op *op, int port, int dim, Grouping *groups) {
    const Rule *rule = op->call->rule;
    const RuleDim *read = &rule->ports.at[port].dims[dim];
    int64_t size = rule->ports.at[port].shape->dims[dim];
    if (!read->count || size < 2)
        return false;
    const Factor *first = &rule->factors.at[read->factors[0]];
    if (read->count == 1 && first->kind != FACTOR_FREE && first->kind != FACTOR_JOINED) {
        *groups = (Grouping){op, size, .fused = true};
        return rule->is_view &&
               rule->ports.at[1].shape->dim_count < rule->ports.at[0].shape->dim_count;
    }
    if (read->count == 1) {
        *groups = (Grouping){op, first->part_count, size, .fused = true, .parts = first + 1};
        return first->kind == FACTOR_JOINED && first->part_count <= MOST_PARTS;
    }
    bool fused =
        first->kind == FACTOR_WHOLE && rule->factors.at[read->factors[1]].kind != FACTOR_WHOLE;
    *groups = (Grouping){op, first->size, size / first->size, .fused = fused};
    return first->size > 1 && (fused || (first->kind == FACTOR_FREE && rule->input_count == 1));
}

static void warn_of_regrouping(Warner *warner, const Op *op, bool fused) {
    for (int port = 0; op->phase == PHASE_FORWARD && port < op->call->rule->input_count; port++)
        for (int d = 0; d < op->operands[port]->shape->dim_count; d++) {
            Grouping groups;
            int budget = LONGEST_TRACE;
            if (find_groups(op, port, d, &groups) && groups.fused == fused)
                trace_to_params(warner, op->operands[port], d, groups, &budget);
        }
}

static void warn_of_copied_state(Warner *warner, const Tensor *state) {
    const Op *op = state->update->producer;
    const Rule *rule = op->call->rule;
    const sg_arg *operand = NULL;
    for (int i = rule->input_count - 1; rule->is_custom && !rule->in_place && i >= 0; i--) {
        if (rule->ports.at[i].written_by)
            return;
        operand = op->inputs.at[i] == state ? &op->call->args[i] : operand;
    }
    if (!operand || !is_first_warning(warner, op->source))
        return;
    warn(warner->diag, op->source, TAG_LAYOUT,
         "the state `%s` is copied at every run, so that %s finds its old value in its result",
         state->name, op->call->op_name);
    diag_help(warner->diag,
              "if the kernel can write into its operand, add `; in_place %s` to its rule",
              operand->name);
}

// `key_cache_*`
static const char *pattern_of_kin(Arena *arena, const char *name) {
    Text pattern = {.arena = arena};
    for (const char *at = name; *at; at++) {
        bool counts = isdigit((unsigned char)*at) && (at == name || at[-1] == '.' || at[-1] == '_');
        text_bytes(&pattern, counts ? "*" : at, 1);
        while (counts && isdigit((unsigned char)at[1]))
            at++;
    }
    return pattern.at;
}

// A cut of a dimension that has some indices for each of the state's, as a cut of the state's.
static sg_placement cut_for_state(Warner *warner, const Layout *from, int axis, const Tensor *state,
                                  int dim) {
    Layouts *layouts = &warner->job->target->layouts;
    sg_placement cut = from->at[axis];
    int64_t size = state->shape->dims[dim], each = max_of(from->shape->dims[cut.dim] / size, 1);
    sg_placement own = {.pieces = 1, max_of(cut.block / each, 1), cut.copies, .dim = dim};
    own.ends = cut.ends ? cut_scaled_ends(layouts, &cut, 1, each, size) : NULL;
    placement_simplify(layouts, &own, layouts->mesh->sizes[axis], extent_of_dim(state->shape, dim));
    return own;
}

// A cache that no pin splits is whole on every rank, so what is written to it has to be gathered.
static void warn_of_whole_state(Warner *warner, const Tensor *state, AxisSet gathered) {
    Arena *arena = warner->diag->arena;
    const Layout *layout = stored_layout(warner, state);
    const Pin *pin = state->pin;
    AxisSet said = pin ? (pin->fixed | pin->automatic) & (AxisSet)~pin->implied : 0;
    AxisSet axes = gathered & (AxisSet) ~(said | layout_used_axes(layout));
    if (!axes || state->role != SG_STATE || state->update->producer->phase != PHASE_FORWARD)
        return;
    void **warned = map_name_slot(arena, &warner->warned, pattern_of_kin(arena, state->name));
    for (int dim = 0; !*warned && dim < state->shape->dim_count; dim++) {
        Heads heads = heads_at(warner, state, dim, 1);
        for (int axis = 0; !*warned && axes >> axis; axis++) {
            const Move *move = has_bit(axes, axis) && heads.count > 1
                                   ? move_of_heads(warner->plan, &heads, axis)
                                   : NULL;
            if (!move || move->kind != SG_ALL_GATHER)
                continue;
            *warned = warner;
            const char *name = layout->mesh->names[axis];
            sg_placement cut = cut_for_state(warner, move->from, axis, state, dim);
            warn(warner->diag, state->source, TAG_LAYOUT,
                 "every rank along %s holds all of the state `%s`, though they split its dimension "
                 "%d, so its new values are gathered at every run",
                 name, state->name, dim);
            diag_help(warner->diag, "pin `state %s: {%s: %s}`, or `R` if that is meant",
                      pattern_of_kin(arena, state->name), name, placement_text(arena, &cut));
        }
    }
}

static AxisSet gathered_axes(const Plan *plan) {
    AxisSet axes = 0;
    EACH (step, plan->steps)
        if ((*step)->move && (*step)->move->kind == SG_ALL_GATHER)
            axes |= (*step)->move->axes;
    return axes;
}

static void warn_of_gathered_tokens(Warner *warner, const Vertex *dispatch, AxisSet of_tokens) {
    const Vertex *obstacle = dispatch->obstacle;
    const Tensor *rows = dispatch->tensor, *tensor = obstacle->tensor;
    const Layout *made = dispatch->strategy->layouts[dispatch->rule->input_count];
    AxisSet gathered = 0;
    for (int axis = 0; of_tokens >> axis; axis++)
        if (has_bit(of_tokens, axis) && made->mesh->sizes[axis] > 1 && !made->at[axis].routing)
            gathered |= axis_bit(axis);
    if (!gathered || !is_first_warning(warner, rows->source))
        return;
    warn(warner->diag, rows->source, TAG_NEEDS_COMMUNICATION,
         "`%s` needs the tokens of all ranks along %s, not just its own", rows->name,
         warner->job->target->mesh.names[__builtin_ctz(gathered)]);
    if (!obstacle->op)
        diag_note(warner->diag, "`%s` has its rows, and is pinned, an input or an output",
                  tensor->name);
    else if (obstacle->rule->rows.sorting)
        diag_note(warner->diag,
                  "the %s that makes `%s` is in another stage, or has other `ids` or `ends`, or "
                  "pinned ones",
                  obstacle->op->call->op_name, tensor->name);
    else
        diag_note(warner->diag, "the %s that makes `%s` needs to know the place of each row",
                  obstacle->op->call->op_name, tensor->name);
    diag_help(warner->diag,
              "treat each row by itself until `combine`, and pin only the tokens and the weights");
}

static void warn_of_idle_axes(Warner *warner) {
    const Job *job = warner->job;
    AxisSet used = job->stage_ranks > 1 ? axis_bit(job->constraints.pipeline.axis) : 0;
    EACH (tensor, job->graph->tensors) {
        const Pin *pin = (*tensor)->pin;
        const Layout *layout = stored_layout(warner, *tensor);
        used |= pin ? (pin->automatic & (AxisSet)~pin->implied) |
                          (pin->fixed & layout_used_axes(layout))
                    : 0;
    }
    for (int axis = 0; axis < job->target->mesh.axis_count; axis++) {
        if (has_bit(used, axis) || job->target->mesh.sizes[axis] == 1)
            continue;
        const char *name = job->target->mesh.names[axis];
        warn(
            warner->diag, job->target->axis_sources[axis], TAG_LAYOUT,
            "no pin uses the mesh axis %s, so its %d ranks all hold the same inputs and parameters",
            name, job->target->mesh.sizes[axis]);
        diag_help(warner->diag,
                  "split the batch with `input **: {%s: S(0)}`, or let the planner "
                  "split the parameters with `param **: {%s: auto}`",
                  name, name);
    }
}

void warn_of_pins(Diag *diag, const Plan *plan, const FactorGraph *tied) {
    Warner warner = {diag, plan, .job = plan->job};
    EACH (vertex, tied->vertices)
        if ((*vertex)->kind == VERTEX_LEAF)
            warn_of_nesting(&warner, (*vertex)->tensor);
    EACH (violation, plan->violations)
        warn_of_violation(&warner, violation);
    // Fused pieces first, since the reshape that sets them apart looks like one into heads.
    for (int fused = 1; fused >= 0; fused--)
        EACH (vertex, tied->vertices)
            if ((*vertex)->op)
                warn_of_regrouping(&warner, (*vertex)->op, fused);
    AxisSet gathered = gathered_axes(plan);
    EACH (update, plan->updates) {
        warn_of_copied_state(&warner, update->tensor);
        warn_of_whole_state(&warner, update->tensor, gathered);
    }
    AxisSet of_tokens = axes_that_split_inputs(plan->job);
    EACH (vertex, tied->vertices)
        if ((*vertex)->obstacle)
            warn_of_gathered_tokens(&warner, *vertex, of_tokens);
    warn_of_idle_axes(&warner);
}
