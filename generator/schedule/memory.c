#include "schedule/memory.h"

#include "base/numbers.h"

#include <inttypes.h>

enum { LARGEST_LISTED = 5 };

size_t *find_last_reads(Arena *arena, const Plan *plan) {
    size_t *last_reads = NEW_ARRAY(arena, size_t, plan->copies.count);
    EACH (step, plan->steps) {
        for (int i = 0; i < (*step)->input_count; i++)
            last_reads[(*step)->inputs[i]->index] = (*step)->index;
        for (int i = 0; i < (*step)->output_count; i++)
            last_reads[(*step)->outputs[i]->index] = (*step)->index;
    }
    EACH (copy, plan->copies)
        if ((*copy)->is_output)
            last_reads[(*copy)->index] = plan->steps.count;
    return last_reads;
}

static int64_t optimizer_bytes(const Plan *plan) {
    int64_t elements = 0;
    EACH (tensor, plan->graph->tensors)
        if ((*tensor)->gradient && (*tensor)->role == SG_PARAM)
            elements = saturating_add(elements,
                                      plan->homes[(*tensor)->gradient->index]->layout->local_numel);
    return saturating_mul(elements, plan->job->constraints.optimizer_bytes);
}

static int64_t resident_bytes(Plan *plan) {
    int64_t resident = optimizer_bytes(plan), *params = &plan->totals.param_bytes;
    EACH (copy, plan->copies) {
        if (!(*copy)->made_by)
            resident = saturating_add(resident, value_bytes(*copy));
        if (!(*copy)->made_by && (*copy)->tensor->role == SG_PARAM)
            *params = saturating_add(*params, value_bytes(*copy));
    }
    return resident;
}

void measure_memory(Plan *plan) {
    Arena *scratch = arena_new();
    const size_t *last_reads = find_last_reads(scratch, plan);
    int64_t *freed = NEW_ARRAY(scratch, int64_t, plan->steps.count + 1);
    int64_t live = plan->totals.peak_bytes = resident_bytes(plan);
    EACH (entry, plan->steps) {
        Step *step = *entry;
        for (int i = 0; i < step->output_count; i++) {
            const TensorValue *made = step->outputs[i];
            int64_t bytes = made->overwrites ? 0 : value_bytes(made);
            live = saturating_add(live, bytes);
            freed[last_reads[made->index]] = saturating_add(freed[last_reads[made->index]], bytes);
        }
        step->live_bytes = live;
        plan->totals.peak_bytes = max_of(plan->totals.peak_bytes, live);
        live -= live < INT64_MAX ? freed[step->index] : 0;
    }
    arena_free(scratch);
}

static const char *in_gib(Arena *arena, int64_t bytes) {
    return bytes < 1 << 24 ? arena_format(arena, "%" PRId64 " bytes", bytes)
                           : arena_format(arena, "%.2f GiB", (double)bytes / (1 << 30));
}

// The index of the first step at which the peak is reached; with no such step, their number.
static size_t peak_moment(const Plan *plan) {
    size_t moment = 0;
    while (moment < plan->steps.count &&
           plan->steps.at[moment]->live_bytes < plan->totals.peak_bytes)
        moment++;
    return moment;
}

Copies copies_at_peak(Arena *arena, const Plan *plan) {
    const size_t *last_reads = find_last_reads(arena, plan);
    size_t moment = peak_moment(plan);
    Copies live = {0};
    EACH (copy, plan->copies) {
        const Step *maker = (*copy)->made_by;
        bool exists = !maker || (maker->index <= moment && moment <= last_reads[(*copy)->index]);
        if (exists && !(*copy)->overwrites)
            PUSH(arena, live, *copy);
    }
    return live;
}

static void note_largest(Diag *diag, const Plan *plan) {
    Copies live = copies_at_peak(diag->arena, plan);
    const TensorValue *largest[LARGEST_LISTED] = {0};
    EACH (entry, live) {
        const TensorValue *copy = *entry;
        for (size_t i = 0; copy && i < LARGEST_LISTED; i++)
            if (!largest[i] || value_bytes(copy) > value_bytes(largest[i])) {
                const TensorValue *displaced = largest[i];
                largest[i] = copy;
                copy = displaced;
            }
    }
    for (size_t i = 0; i < LARGEST_LISTED && largest[i]; i++)
        diag_note(diag, "%s takes %s, as %s", largest[i]->tensor->name,
                  in_gib(diag->arena, value_bytes(largest[i])),
                  layout_text(diag->arena, largest[i]->layout));
}

bool fail_memory(Diag *diag, const Plan *plan) {
    const Constraints *limit = &plan->job->constraints;
    size_t moment = peak_moment(plan);
    fail(diag, limit->memory_source, TAG_MEMORY,
         "no plan found fits in %s; the lowest peak reached is %s",
         in_gib(diag->arena, limit->memory), in_gib(diag->arena, plan->totals.peak_bytes));
    if (moment < plan->steps.count)
        diag_note(diag, "that is during %s, with %s of parameters and %s of optimizer state",
                  plan->steps.at[moment]->id, in_gib(diag->arena, plan->totals.param_bytes),
                  in_gib(diag->arena, optimizer_bytes(plan)));
    note_largest(diag, plan);
    return diag_help(diag, "use more ranks or smaller dims, or let the planner split the "
                           "parameters by pinning `param **: auto`");
}
