#include "driver/warnings.h"

#include "base/numbers.h"
#include "driver/cut_groups.h"
#include "driver/stays.h"
#include "layout/extent.h"

#include <ctype.h>

static bool is_pinned_cut(const Tensor *tensor, const Layout *layout, int axis) {
    return tensor->role == SG_PARAM && tensor->pin &&
           has_bit(tensor->pin->fixed & layout->split, axis);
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
    warn_of_cut_groups(&warner, tied);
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
