// Time: ops run one after another. A collective starts at its place in the steps, once the earlier
// ones on any of its axes are over, and holds up the first step that its lag does not cover. The
// first and last micro-batch have steps of their own, and all between them are alike.
//
// Memory: the plan is lowered, and its arena laid out by the runtime's own code for the largest
// shards. So the peak counts alignment, gaps and the moves' scratch memory, as a run does.
#include "estimate/simulate.h"

#include "base/numbers.h"
#include "core/memory_map.h"
#include "lower/lower.h"
#include "shardgen/device.h"

#include <math.h>

static double microbatch_seconds(Arena *scratch, const Plan *plan, bool is_first, bool is_last) {
    double now = 0, axis_free[SG_MAX_AXES] = {0};
    double *ready = NEW_ARRAY(scratch, double, plan->steps.count + 1);
    EACH (entry, plan->steps) {
        const Step *step = *entry;
        now = fmax(now, ready[step->index]);
        if (step->cadence != SG_EACH && !(step->cadence == SG_FIRST ? is_first : is_last))
            continue;
        if (!step_is_collective(step)) {
            now += step->seconds;
            continue;
        }
        double end = now;
        for (int axis = 0; step->move->axes >> axis; axis++)
            end = has_bit(step->move->axes, axis) ? fmax(end, axis_free[axis]) : end;
        end += step->seconds;
        for (int axis = 0; step->move->axes >> axis; axis++)
            axis_free[axis] = has_bit(step->move->axes, axis) ? end : axis_free[axis];
        double *waiter = &ready[step->index + 1 + (size_t)step->lag];
        *waiter = fmax(*waiter, end);
    }
    return fmax(now, ready[plan->steps.count]);
}

static void simulate_time(Arena *scratch, Plan *plan) {
    Totals *totals = &plan->totals;
    int count = plan->graph->microbatches;
    totals->seconds = microbatch_seconds(scratch, plan, true, count == 1);
    if (count > 1)
        totals->seconds += (count - 2) * microbatch_seconds(scratch, plan, false, false) +
                           microbatch_seconds(scratch, plan, false, true);
    EACH (entry, plan->steps) {
        const Step *step = *entry;
        int64_t *total = step->move ? &totals->comm_bytes : &totals->matmul_flops;
        *total = saturating_add(*total,
                                saturating_mul(step->move ? step->move->bytes : step->matmul_flops,
                                               step_runs(plan, step)));
    }
}

static int64_t room_for(size_t bytes) {
    return bytes > INT64_MAX ? INT64_MAX
                             : saturating_mul(ceil_div((int64_t)bytes, SG_ALIGNMENT), SG_ALIGNMENT);
}

static int64_t optimizer_bytes(const Plan *plan) {
    int64_t elements = 0;
    EACH (tensor, plan->graph->tensors)
        if ((*tensor)->gradient && (*tensor)->role == SG_PARAM)
            elements = saturating_add(elements,
                                      plan->homes[(*tensor)->gradient->index]->layout->local_numel);
    return saturating_mul(elements, plan->job->constraints.optimizer_bytes);
}

static void count_kinds(Arena *scratch, Plan *plan) {
    bool *is_gradient = NEW_ARRAY(scratch, bool, plan->tensors.count);
    EACH (tensor, plan->graph->tensors)
        if ((*tensor)->gradient && (*tensor)->role == SG_PARAM)
            is_gradient[(*tensor)->gradient->index] = true;
    int64_t *memory = plan->totals.memory;
    memory[MEMORY_OPTIMIZER] = optimizer_bytes(plan);
    const Step *peak;
    TensorValues live = values_at_peak(scratch, plan, &peak);
    EACH (entry, live) {
        const TensorValue *value = *entry;
        const Tensor *tensor = value->tensor;
        const Step *maker = value->made_by;
        size_t last_use = value->buffer->last_use;
        bool is_saved =
            maker && !value->param &&
            (maker->is_rerun || (maker->phase == PHASE_FORWARD && last_use < plan->steps.count &&
                                 plan->steps.at[last_use]->phase != PHASE_FORWARD));
        MemoryKind kind =
            tensor->role == SG_PARAM && !maker ? MEMORY_PARAMETERS
            : tensor->role == SG_STATE && !maker
                ? tensor->of_optimizer ? MEMORY_OPTIMIZER : MEMORY_STATE
            : is_gradient[tensor->index] && (value->is_output || is_step_total(tensor))
                ? MEMORY_GRADIENTS
            : is_saved || !maker ? MEMORY_ACTIVATIONS
                                 : MEMORY_BUFFERS;
        memory[kind] = saturating_add(memory[kind], buffer_bytes(plan, value));
    }
    memory[MEMORY_BUFFERS] = plan->totals.peak_bytes;
    for (MemoryKind kind = 0; kind < MEMORY_BUFFERS; kind++)
        memory[MEMORY_BUFFERS] -= min_of(memory[kind], memory[MEMORY_BUFFERS]);
}

static void simulate_memory(Arena *scratch, Plan *plan) {
    const Tables *tables = lower_unnumbered(scratch, plan);
    Pool pool = {0};
    MemoryMap map;
    const size_t *sizes = sg_largest_sizes(&tables->plan, &pool);
    if (!sizes || !sg_map_memory(&map, &tables->plan, sizes, &pool))
        out_of_memory();
    int64_t stored = optimizer_bytes(plan);
    EACH (entry, plan->values) {
        TensorValue *value = *entry;
        int id = tables->buffer_ids[value->index];
        const Lifetime *life = map.lives[id];
        if (life) {
            value->buffer->first_use = (size_t)life->first;
            value->buffer->last_use = (size_t)life->last;
        } else if (!value->made_by) {
            value->buffer->last_use = plan->steps.count;
            stored = saturating_add(stored, room_for(sizes[id]));
        }
        if (!value->made_by && value->tensor->role == SG_PARAM)
            plan->totals.param_bytes = saturating_add(plan->totals.param_bytes, value_bytes(value));
    }
    int64_t *born = NEW_ARRAY(scratch, int64_t, 2 * (plan->steps.count + 1));
    int64_t *freed = born + plan->steps.count + 1, live = stored;
    for (int i = 0; i < buffer_count(&tables->plan) + tables->plan.step_count; i++) {
        const Lifetime *life = map.lives[i];
        if (life) {
            born[life->first] = saturating_add(born[life->first], room_for(life->bytes));
            freed[life->last] = saturating_add(freed[life->last], room_for(life->bytes));
        }
    }
    EACH (step, plan->steps) {
        (*step)->live_bytes = live = saturating_add(live, born[(*step)->index]);
        live -= live < INT64_MAX ? freed[(*step)->index] : 0;
    }
    plan->totals.peak_bytes = saturating_add(stored, room_for(map.arena_bytes));
    sg_pool_free(&pool);
}

void simulate(Plan *plan) {
    Arena *scratch = arena_new();
    plan->totals = (Totals){0};
    simulate_time(scratch, plan);
    simulate_memory(scratch, plan);
    count_kinds(scratch, plan);
    arena_free(scratch);
}

TensorValues values_at_peak(Arena *arena, const Plan *plan, const Step **step) {
    *step = NULL;
    EACH (each, plan->steps)
        *step = !*step || (*each)->live_bytes > (*step)->live_bytes ? *each : *step;
    size_t now = *step ? (*step)->index : 0;
    TensorValues live = {0};
    EACH (value, plan->values) {
        const Buffer *buffer = (*value)->buffer;
        if (buffer->owner == *value && buffer->first_use <= now && now <= buffer->last_use)
            PUSH(arena, live, *value);
    }
    return live;
}
