#include "driver/too_large.h"

#include "estimate/simulate.h"

#include <inttypes.h>

enum { LARGEST_LISTED = 5 };

static const char *in_gib(Arena *arena, int64_t bytes) {
    return bytes < 1 << 24 ? arena_format(arena, "%" PRId64 " bytes", bytes)
                           : arena_format(arena, "%.2f GiB", (double)bytes / (1 << 30));
}

static void note_largest(Diag *diag, TensorValues live) {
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
    const Step *step;
    TensorValues live = values_at_peak(diag->arena, plan, &step);
    fail(diag, limit->memory_source, TAG_MEMORY,
         "no plan found fits in %s; the lowest peak reached is %s",
         in_gib(diag->arena, limit->memory), in_gib(diag->arena, plan->totals.peak_bytes));
    if (step)
        diag_note(diag, "that is during %s, with %s of parameters", step->id,
                  in_gib(diag->arena, plan->totals.param_bytes));
    note_largest(diag, live);
    return diag_help(diag, "use more ranks or smaller dims, or let the planner split the "
                           "parameters by pinning `param **: auto`");
}
