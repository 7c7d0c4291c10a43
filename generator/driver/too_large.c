// The error says what the memory holds, and then what would free the most. Each remedy is offered
// for the bytes at the peak that it acts on, so one that the plan has taken already finds none.
#include "driver/too_large.h"

#include "base/fold.h"
#include "base/units.h"
#include "estimate/simulate.h"
#include "layout/shards.h"

#include <inttypes.h>
#include <math.h>

enum { LARGEST_LISTED = 3, REMEDIES_LISTED = 3 };

typedef struct Peak {
    Arena *arena;
    const Plan *plan;
    TensorValues live;
} Peak;

typedef struct Remedy {
    double bytes;
    const char *advice;
} Remedy;

// In the limit's own unit, to three digits or more. It is rounded up, so a plan fits in it.
static const char *limit_text(const Peak *peak, int64_t bytes) {
    MemoryUnit unit = peak->plan->job->constraints.memory_unit;
    if (unit.bytes <= 1)
        return count_text(peak->arena, bytes, "byte");
    double value = (double)bytes / unit.bytes, scale = 10;
    while (value > 0 && value * scale < 100)
        scale *= 10;
    double digits = ceil(value * scale);
    if (round((digits - 1) / scale * unit.bytes) >= (double)bytes)
        digits--; // a limit is rounded to whole bytes
    return arena_format(peak->arena, "%.15g %s", digits / scale, unit.name);
}

static const char *size_text(const Peak *peak, double bytes) {
    MemoryUnit unit = peak->plan->job->constraints.memory_unit;
    double value = bytes / fmax(unit.bytes, 1);
    if (unit.bytes <= 1 || value < 0.001)
        return bytes_text(peak->arena, (int64_t)fmin(bytes, 0x1p62));
    return arena_format(peak->arena, value < 100 ? "%.3g %s" : "%.0f %s", value, unit.name);
}

static const RankOrder *fullest_rank(const Plan *plan) {
    const RankOrder *orders = plan->timetable.orders, *fullest = orders;
    for (int rank = 0; rank < plan->timetable.ranks; rank++)
        fullest = orders[rank].peak > fullest->peak ? &orders[rank] : fullest;
    return fullest;
}

// Of the values that wait for a later pass.
static int most_in_flight(const Peak *peak) {
    int most = 1;
    EACH (value, peak->live)
        if (!(*value)->buffer->is_stacked)
            most = (int)max_of(most, (*value)->buffer->copies_at_peak);
    return most;
}

static void note_rank(Diag *diag, const Peak *peak) {
    const Plan *plan = peak->plan;
    int64_t least = INT64_MAX;
    for (int rank = 0; rank < plan->timetable.ranks; rank++)
        least = min_of(least, plan->timetable.orders[rank].peak);
    int in_flight = most_in_flight(peak);
    diag_note(diag,
              "that is at %s=%d, with %d micro-batch%s in flight; the least of any rank is %s",
              plan->target->mesh.names[plan->job->constraints.pipeline.axis],
              (int)(fullest_rank(plan) - plan->timetable.orders), in_flight,
              in_flight > 1 ? "es" : "", size_text(peak, (double)least));
}

static void note_kinds(Diag *diag, const Peak *peak, const Step *step) {
    const int64_t *memory = peak->plan->totals.memory;
    Text text = {.arena = peak->arena};
    for (unsigned listed = 0;;) {
        int most = -1;
        for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++)
            if (!has_bit(listed, kind) && memory[kind] > (most < 0 ? 0 : memory[most]))
                most = kind;
        if (most < 0)
            break;
        text_format(&text, "%s%s %s", listed ? ", " : "", memory_kind_name((MemoryKind)most),
                    size_text(peak, (double)memory[most]));
        listed |= 1U << most;
    }
    diag_note(diag, "the peak%s holds %s",
              step ? arena_format(peak->arena, ", during `%s`,", step->id) : "",
              text_string(&text));
}

static void note_largest(Diag *diag, const Peak *peak) {
    Folder folder = folder_new(peak->arena);
    Map seen = {0}; // one tensor may be there in several values, which would not fold
    EACH (value, peak->live) {
        int64_t bytes = bytes_at_peak(*value);
        const void *key[] = {(*value)->tensor, (*value)->layout};
        void **slot = map_slot(peak->arena, &seen, key, sizeof key);
        if (*slot)
            continue;
        *slot = &seen;
        folder_start(&folder, (*value)->tensor->name, *value);
        FOLDER_VALUE(&folder, (*value)->layout);
        FOLDER_VALUE(&folder, bytes);
        folder_end(&folder);
    }
    Folds folds = folder_finish(&folder);
    EACH (fold, folds)
        fold->weight = (double)bytes_at_peak(fold->item) * (double)fold->count;
    folds_sort_by_weight(&folds);
    for (size_t i = 0; i < folds.count && i < LARGEST_LISTED; i++)
        diag_note(diag, "`%s` takes %s, as %s", fold_name(peak->arena, &folds.at[i]),
                  size_text(peak, folds.at[i].weight),
                  layout_text(peak->arena, ((const TensorValue *)folds.at[i].item)->layout));
}

// Stored tensors of which each rank along `axes` has a copy.
typedef struct Replicas {
    AxisSet axes;
    double bytes;
} Replicas;

// The axis must have most of the bytes. Those of FSDP go first, since the others change the ops.
static Replicas find_replicas(const Peak *peak, sg_role role, bool of_optimizer) {
    const sg_mesh *mesh = &peak->plan->target->mesh;
    double all = 0, along[SG_MAX_AXES] = {0};
    EACH (value, peak->live) {
        const Tensor *tensor = (*value)->tensor;
        if (tensor->role != role || tensor->of_optimizer != of_optimizer || (*value)->made_by)
            continue;
        AxisSet settled = (*value)->layout->split | (*value)->layout->placed |
                          (tensor->pin ? tensor->pin->automatic : 0);
        all += (double)value_bytes(*value);
        for (int axis = 0; axis < mesh->axis_count; axis++)
            if (mesh->sizes[axis] > 1 && !has_bit(settled, axis) &&
                axis != peak->plan->job->constraints.pipeline.axis &&
                (*value)->layout->local_numel > 1)
                along[axis] += (double)value_bytes(*value);
    }
    Replicas replicas = {.bytes = all};
    for (int axis = 0; axis < mesh->axis_count; axis++)
        replicas.axes |= along[axis] > all / 3 ? axis_bit(axis) : 0;
    AxisSet fsdp = replicas.axes & peak->plan->job->constraints.fsdp;
    replicas.axes = fsdp ? fsdp : replicas.axes;
    for (int axis = 0; axis < mesh->axis_count; axis++)
        replicas.bytes =
            has_bit(replicas.axes, axis) ? fmin(replicas.bytes, along[axis]) : replicas.bytes;
    return replicas.axes ? replicas : (Replicas){0};
}

static const char *replicas_text(const Peak *peak, Replicas replicas, const char *kind) {
    return arena_format(peak->arena, "%s of %s is replicated along %s",
                        size_text(peak, replicas.bytes), kind,
                        axes_text(peak->arena, &peak->plan->target->mesh, replicas.axes));
}

static Remedy shard_optimizer(const Peak *peak) {
    const Plan *plan = peak->plan;
    Replicas replicas = find_replicas(peak, SG_STATE, true);
    AxisSet shard = replicas.axes; // and those that it has now
    EACH (param, plan->graph->tensors)
        if ((*param)->update && (*param)->gradient && (*param)->gradient->pin)
            shard |= (*param)->gradient->pin->implied & (*param)->gradient->pin->fixed &
                     plan->homes[(*param)->gradient->index]->layout->split &
                     (AxisSet)~plan->homes[(*param)->index]->layout->split;
    return (Remedy){replicas.bytes,
                    arena_format(peak->arena, "%s: split it with `shard: [%s]` in `optimizer`",
                                 replicas_text(peak, replicas, "optimizer state"),
                                 axes_text(peak->arena, &plan->target->mesh, shard))};
}

// Gradients, and the optimizer's state unless it is split already, follow their parameters.
static Remedy split_stored(const Peak *peak, sg_role role) {
    const Plan *plan = peak->plan;
    if (plan->job->constraints.strict)
        return (Remedy){0}; // nothing could gather them
    Replicas replicas = find_replicas(peak, role, false);
    double followers = 0;
    if (role == SG_PARAM && replicas.axes)
        followers =
            (double)plan->totals.memory[MEMORY_GRADIENTS] +
            (plan->job->constraints.optimizer_bytes ? (double)plan->totals.memory[MEMORY_OPTIMIZER]
                                                    : 0);
    Text pin = {.arena = peak->arena};
    for (int axis = 0; replicas.axes >> axis; axis++)
        if (has_bit(replicas.axes, axis))
            text_format(&pin, "%s%s: auto", pin.count ? ", " : "", plan->target->mesh.names[axis]);
    return (Remedy){
        replicas.bytes + followers,
        arena_format(
            peak->arena, "%s: let the planner split it%s by ending `layouts` with `%s **: {%s}`",
            replicas_text(peak, replicas, role == SG_PARAM ? "parameters" : "state"),
            followers > 0 ? ", and the gradients too," : "", role_name(role), text_string(&pin))};
}

static Remedy gather_again(const Peak *peak) {
    const Plan *plan = peak->plan;
    double bytes = 0;
    EACH (value, peak->live)
        if ((*value)->param && (*value)->made_by && (*value)->made_by->phase == PHASE_FORWARD)
            bytes += (double)bytes_at_peak(*value);
    bool is_kept =
        !plan->job->constraints.regather && (plan->graph->loss || plan->graph->microbatches > 1);
    return (Remedy){is_kept ? bytes : 0,
                    arena_format(peak->arena,
                                 "%s of gathered parameters is kept: drop it with `regather: true`",
                                 size_text(peak, bytes))};
}

// `auto` keeps what one layer hands to the next, and what follows the last.
static Remedy recompute(const Peak *peak) {
    const Plan *plan = peak->plan;
    if (!plan->graph->loss || plan->job->constraints.may_recompute)
        return (Remedy){0};
    bool *is_handed_on = NEW_ARRAY(peak->arena, bool, plan->tensors.count), has_layers = false;
    EACH (op, plan->graph->ops) {
        const Scope *layer = (*op)->results.at[0]->scope->layer;
        has_layers |= layer != NULL;
        EACH (input, (*op)->inputs)
            is_handed_on[(*input)->index] |=
                (*op)->phase == PHASE_FORWARD && (*input)->scope->layer != layer;
    }
    double bytes = 0;
    EACH (entry, peak->live) {
        const TensorValue *value = *entry;
        if (value->made_by && value->made_by->phase == PHASE_FORWARD && !value->param &&
            !value->is_output && !is_handed_on[value->tensor->index] &&
            (value->tensor->scope->layer || !has_layers))
            bytes += (double)bytes_at_peak(value);
    }
    return (Remedy){
        bytes, arena_format(peak->arena,
                            "%s of activations is saved for the backward pass: let the planner "
                            "make them again with `recompute: auto`",
                            size_text(peak, bytes))};
}

// The batch is taken to be the first dimension of the first input that is split there, or of the
// first input. What has no parameter's shape is taken to grow with it.
static Remedy shrink_microbatch(const Peak *peak) {
    const Plan *plan = peak->plan;
    const TensorValue *batch = NULL;
    Map stored_shapes = {0};
    EACH (tensor, plan->graph->tensors) {
        const TensorValue *home = plan->homes[(*tensor)->index];
        if ((*tensor)->role == SG_PARAM || (*tensor)->role == SG_STATE)
            *map_slot(peak->arena, &stored_shapes, &(*tensor)->shape, sizeof(Shape *)) = *tensor;
        if ((*tensor)->role == SG_INPUT && (*tensor)->shape->dim_count &&
            (!batch || (home->layout->axes_on[0] && !batch->layout->axes_on[0])))
            batch = home;
    }
    if (!batch || batch->layout->local_dims[0] < 2)
        return (Remedy){0};
    double bytes = 0;
    EACH (value, peak->live)
        if ((*value)->made_by && !(*value)->param && !(*value)->is_output &&
            !map_find(&stored_shapes, &(*value)->tensor->shape, sizeof(Shape *)))
            bytes += (double)bytes_at_peak(*value);
    // With micro-batches, all gradients are there throughout.
    double added = -(double)plan->totals.memory[MEMORY_GRADIENTS];
    EACH (tensor, plan->graph->tensors)
        if ((*tensor)->gradient && (*tensor)->role == SG_PARAM && plan->graph->microbatches == 1)
            added += (double)value_bytes(plan->homes[(*tensor)->gradient->index]);
    bool helps = bytes - bytes / (double)batch->layout->local_dims[0] > 1.5 * added;
    return (Remedy){
        helps ? bytes : 0,
        arena_format(peak->arena,
                     "%s is for the %" PRId64 " rows of `%s` that a rank takes at once: "
                     "make the batch smaller, and `microbatches` as many times larger",
                     size_text(peak, bytes), batch->layout->local_dims[0], batch->tensor->name)};
}

// With a fixed schedule, all but one of the micro-batches in flight are there for speed alone.
static Remedy free_schedule(const Peak *peak) {
    const Pipelining *wish = &peak->plan->job->constraints.pipeline;
    double bytes = 0;
    EACH (value, peak->live)
        if (wish->kind != SCHEDULE_AUTO && !(*value)->buffer->is_stacked)
            bytes += (double)(bytes_at_peak(*value) - value_bytes(*value));
    return (Remedy){bytes, arena_format(peak->arena,
                                        "%s is for the other micro-batches in flight: let the "
                                        "planner take fewer at once with `schedule: auto`",
                                        size_text(peak, bytes))};
}

static Remedy free_stages(const Peak *peak) {
    const Plan *plan = peak->plan;
    double bytes = 0;
    for (int rank = 0; plan->job->constraints.pipeline.stages.count && rank < plan->timetable.ranks;
         rank++)
        bytes += (double)(plan->totals.peak_bytes - plan->timetable.orders[rank].peak) /
                 plan->timetable.ranks;
    return (Remedy){bytes, arena_format(peak->arena,
                                        "this rank has %s more than the mean: let the planner "
                                        "balance them with `stages: auto`",
                                        size_text(peak, bytes))};
}

static Remedy shorten_step(const Peak *peak) {
    double bytes = 0;
    EACH (value, peak->live)
        bytes += (*value)->buffer->is_stacked
                     ? (double)(bytes_at_peak(*value) - value_bytes(*value))
                     : 0;
    return (Remedy){bytes,
                    arena_format(peak->arena,
                                 "%s is for the inputs and outputs of the other micro-batches: "
                                 "lower `microbatches`, or deliver less of each",
                                 size_text(peak, bytes))};
}

static void advise(Diag *diag, const Peak *peak) {
    const Plan *plan = peak->plan;
    Remedy remedies[] = {shard_optimizer(peak),
                         split_stored(peak, SG_PARAM),
                         split_stored(peak, SG_STATE),
                         gather_again(peak),
                         recompute(peak),
                         shrink_microbatch(peak),
                         free_schedule(peak),
                         free_stages(peak),
                         shorten_step(peak)};
    double total = (double)plan->totals.peak_bytes,
           excess = total - (double)plan->job->constraints.memory;
    double least = fmax(fmin(excess, total / 10), total / 100);
    for (int i = 0; i < REMEDIES_LISTED; i++) {
        Remedy *best = remedies;
        for (size_t k = 1; k < COUNT_OF(remedies); k++)
            best = remedies[k].bytes > best->bytes ? &remedies[k] : best;
        if (best->bytes < least)
            break;
        diag_help(diag, "%s", best->advice);
        excess -= best->bytes;
        best->bytes = 0;
    }
    if (excess > 0)
        diag_help(diag, "use more ranks or smaller dims");
}

bool fail_memory(Diag *diag, const Plan *plan) {
    const Constraints *limit = &plan->job->constraints;
    const Step *step;
    Peak peak = {diag->arena, plan, values_at_peak(diag->arena, plan, &step)};
    MemoryUnit unit = limit->memory_unit;
    fail(diag, limit->memory_source, TAG_MEMORY,
         "no plan found fits in %s; the lowest peak reached is %s",
         unit.bytes > 1
             ? arena_format(diag->arena, "%.6g %s", (double)limit->memory / unit.bytes, unit.name)
             : limit_text(&peak, limit->memory),
         limit_text(&peak, plan->totals.peak_bytes));
    if (plan->turns.count)
        note_rank(diag, &peak);
    note_kinds(diag, &peak, step);
    note_largest(diag, &peak);
    advise(diag, &peak);
    return false;
}
