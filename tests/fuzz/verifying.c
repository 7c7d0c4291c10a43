#include "fuzz/verifying.h"

#include "base/numbers.h"
#include "verify/verify.h"

enum { MOST_OPS = 12, MOST_RANKS = 4, MOST_ELEMENTS = 2000 };

void verify_if_tiny(const Attempt *attempt, const Plan *plan) {
    const Job *job = plan->job;
    int64_t elements = 0;
    EACH (tensor, job->graph->tensors)
        elements = saturating_add(elements, shape_numel((*tensor)->shape));
    if (job->graph->ops.count <= MOST_OPS && sg_mesh_size(&job->target->mesh) <= MOST_RANKS &&
        elements <= MOST_ELEMENTS)
        verify_plan(plan, &(VerifyOptions){0}, attempt->diag, &(Text){.arena = attempt->arena});
}
