// The time comes from a relaxed job, which has no memory limit, and runs the whole model on the
// ranks of one stage. A limit only adds time. Stages share that time out, at best evenly, and no
// better than the scheduler's own bound allows.
#include "tune/bound.h"

#include "driver/plan.h"
#include "pipeline/bound.h"

#include <math.h>

// The search is not exact and knows nothing of overlap, so the relaxed plan may be this much slower
// than it has to be.
static const double SLACK = 0.03;

static double least_share(const Job *job, const Tensor *tensor) {
    const sg_mesh *mesh = &job->target->mesh;
    const Pin *pin = tensor->pin;
    double bytes = (double)shape_numel(tensor->shape) * (double)sg_dtype_size(tensor->dtype);
    for (int axis = 0; axis < mesh->axis_count; axis++)
        if (axis == job->constraints.pipeline.axis ||
            (pin &&
             (has_bit(pin->automatic, axis) || pin->at[axis].pieces || pin->at[axis].holders)))
            bytes /= mesh->sizes[axis];
    return bytes;
}

// The sums over micro-batches are all there, as the optimizer pins them, when the update starts.
int64_t least_stored_bytes(const Job *job) {
    double sum = 0;
    EACH (entry, job->graph->tensors) {
        const Tensor *tensor = *entry;
        if (tensor->role == SG_PARAM || tensor->role == SG_STATE)
            sum += least_share(job, tensor);
        if (tensor->role == SG_PARAM && tensor->update && tensor->gradient &&
            is_step_total(tensor->gradient))
            sum += least_share(job, tensor->gradient);
    }
    return llround(fmin(sum, 0x1p62));
}

// The scheduler's bound over an even share, from the kernels' times.
static double imbalance(const Job *job, const Plan *relaxed) {
    enum { TICKS = 1 << 30 };
    const Graph *graph = job->graph;
    PipelineBlock *blocks = NEW_ARRAY(job->arena, PipelineBlock, graph->blocks.count);
    double tick = relaxed->totals.seconds / graph->microbatches / TICKS, all = 0;
    EACH (entry, relaxed->steps) {
        const Step *step = *entry;
        if (step->phase == PHASE_UPDATE || step->cadence != SG_EACH || step_is_collective(step))
            continue;
        int64_t ticks = llround(step->seconds / tick);
        blocks[step->served->block].time[step->phase == PHASE_FORWARD ? ACTION_F : ACTION_W] +=
            ticks;
        all += (double)ticks;
    }
    Pipeline pipeline = {blocks, (int)graph->blocks.count, job->stage_ranks, graph->microbatches,
                         .has_backward = graph->loss};
    double ratio = (double)pipeline_bound(&pipeline, 0) / fmax(all * graph->microbatches, 1) *
                   job->stage_ranks;
    // With one stage for each rank, a stage is idle while the first micro-batch comes to it and
    // while the last goes back. So even the best split makes each stage less than the one before.
    const Pipelining *wish = &job->constraints.pipeline;
    if (wish->kind != SCHEDULE_AUTO && wish->chunks <= 1 &&
        (int)wish->stages.count <= job->stage_ranks) {
        double microbatches = graph->microbatches;
        ratio = fmax(ratio, job->stage_ranks / microbatches /
                                (1 - pow(1 - 1 / microbatches, job->stage_ranks)));
    }
    return ratio;
}

double least_seconds(const Job *job) {
    Job *relaxed = arena_copy(job->arena, job_of_one_stage(job), sizeof *job);
    relaxed->whole = NULL;
    relaxed->stage_ranks = 1;
    relaxed->constraints.pipeline.axis = -1;
    relaxed->constraints.memory = 0;
    const Plan *plan = plan_job(relaxed, &(Diag){.arena = job->arena});
    if (!plan || plan->totals.seconds <= 0)
        return 0;
    const double *time = plan->totals.time;
    double kernels = time[TIME_COMPUTE] + time[TIME_RECOMPUTE], seconds = plan->totals.seconds;
    if (job->stage_ranks > 1)
        seconds += kernels * (imbalance(job, plan) - 1);
    return seconds / job->stage_ranks * (1 - SLACK);
}
