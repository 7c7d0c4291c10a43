// What `--target` names: a framework that carries the plan out in place of the C runtime. The
// passes ask it what it can do, and know none by name. cli/frameworks.c lists them.
#pragma once

#include "ir/job.h"

struct Plan;

// Only `name` and `write_module` are required.
typedef struct Framework {
    const char *name;

    bool is_mirrored; // its backward pass follows from the forward one: see shard/mirror.c

    // It runs op by op. Each move is along one axis, and only whole modules are recomputed.
    bool is_eager;

    // A compiler chooses the moves, and can be told only of the tensors that have names.
    bool steers_by_name;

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

// Ranks that are 0, 1, 2, ... only give the mesh's size.
static inline bool mesh_is_renumbered(const sg_mesh *mesh) {
    for (int i = 0; mesh->ranks && i < sg_mesh_size(mesh); i++)
        if (mesh->ranks[i] != i)
            return true;
    return false;
}

static inline bool job_is_mirrored(const Job *job) {
    return job->framework && job->framework->is_mirrored;
}

static inline bool job_steers_by_name(const Job *job) {
    return job->framework && job->framework->steers_by_name;
}

static inline bool job_is_eager(const Job *job) {
    return job->framework && job->framework->is_eager;
}
