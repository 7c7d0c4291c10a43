// Wherever an op takes a dimension in groups, that dimension is followed back to the parameters
// that give it, and their cuts are held against the groups. In
//
//     q, k, v = chunk(x @ w, 3, -1)
//
// `chunk` leads to dimension 1 of `w`. A plain cut of that gives one rank all of `q`, and the
// warning names `SS(1,3)`.
#include "driver/cut_groups.h"

#include "base/numbers.h"
#include "ir/framework.h"
#include "layout/extent.h"

#include <inttypes.h>

// How many ops a dimension is followed through, from where it is regrouped back to a parameter.
enum { LONGEST_TRACE = 12 };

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

void warn_of_cut_groups(Warner *warner, const FactorGraph *tied) {
    // Fused pieces first, since the reshape that sets them apart looks like one into heads.
    for (int fused = 1; fused >= 0; fused--)
        EACH (vertex, tied->vertices)
            if ((*vertex)->op)
                warn_of_regrouping(warner, (*vertex)->op, fused);
}
