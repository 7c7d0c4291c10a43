// What `--target` names: a framework that carries the plan out in place of the C runtime. The
// passes ask it what it can do, and know none by name. cli/frameworks.c lists them.
#pragma once

#include "ir/job.h"

struct Plan;

// Only `name` and `write_module` are required.
typedef struct Framework {
    const char *name;

    // It runs the forward pass op by op, and autograd mirrors that: see shard/mirror.c. Each move
    // is along one axis, and only whole modules are recomputed.
    bool is_eager;

    // Once a job is loaded: refuses what the framework cannot do, and narrows what is left open.
    bool (*admit)(Job *job, Diag *diag);

    // What the search may choose. Replicating must always be allowed. `layouts` is by port.
    bool (*can_hold)(const Job *job, const Tensor *tensor, const Layout *layout);
    bool (*can_run)(const Job *job, const Op *op, const Layout *const *layouts,
                    unsigned adjustments);

    // Of an eager one: the axes along which it gathers a parameter that is stored so, and can drop
    // it.
    AxisSet (*fsdp_axes)(const Job *job, const Layout *stored);

    // In place of the runtime's arena: fills in the plan's peak, and what it is made of.
    void (*count_memory)(Arena *scratch, struct Plan *plan);

    // The text of NAME.py. False after an error.
    bool (*write_module)(Text *out, const struct Plan *plan, Diag *diag);
} Framework;

static inline bool job_is_eager(const Job *job) {
    return job->framework && job->framework->is_eager;
}
