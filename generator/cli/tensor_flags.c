#include "cli/tensor_flags.h"

Job *invocation_layouts(Invocation *call, const Layout *layouts[MOST_OPERANDS]) {
    Job *job = job_new(call->arena);
    if (!load_mesh(job, call->diag, call->values[OPTION_MESH]))
        return NULL;
    const Shape *shape = load_shape(job, call->diag, call->values[OPTION_SHAPE]);
    if (!shape)
        return NULL;
    for (int i = 0; i < MOST_OPERANDS && call->operands[i]; i++) {
        layouts[i] = load_layout(job, call->diag, shape, call->operands[i]);
        if (!layouts[i])
            return NULL;
    }
    return job;
}
