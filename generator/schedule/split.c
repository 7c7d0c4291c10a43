// The scheduler knows a model as a chain of blocks, so this adds up what each block's steps take:
// time, memory that waits for a later pass, and bytes that a cut after it would have to send.
//
// The B half of a block's backward pass is what other blocks wait for, and the W half the rest.
//
// Masks, rotary tables and the like follow cheaply from inputs, and many layers read them. They are
// *portable*: each stage makes its own. So are a parameter's gathered copies.
#include "schedule/split.h"

#include "schedule/recompute.h"
#include "schedule/steps.h"

#include <math.h>
#include <stdlib.h>

// Of a value and its views.
typedef struct Usage {
    const TensorValue *base; // that it is a view of, or itself
    size_t last_read;        // by the block and pass that make it
    int last_block,
        backward_block; // the last to read it going forward, the first going back; plus 1
    bool is_read_by_weights;
} Usage;

static int block_of(const Step *step) {
    return step->served->block;
}

static bool is_cheap_input(const TensorValue *value, const bool *is_cheap) {
    const Tensor *tensor = value->tensor;
    return value->made_by
               ? is_cheap[value->index] && !value->param
               : tensor->role == SG_INPUT || (tensor->frozen && tensor->shape->dim_count < 2);
}

static const bool *find_portable(Arena *arena, const Plan *plan) {
    bool *is_cheap = NEW_ARRAY(arena, bool, plan->values.count),
         *is_portable = NEW_ARRAY(arena, bool, plan->values.count);
    EACH (entry, plan->steps) {
        const Step *step = *entry;
        bool cheap = !step->matmul_flops && !is_step_total(step->outputs[0]->tensor) &&
                     !(step->op && step->op->call->rule->is_custom);
        for (int i = 0; i < step->input_count; i++) {
            const TensorValue *input = step->inputs[i];
            cheap &= is_cheap_input(input, is_cheap);
            is_portable[input->index] |=
                is_cheap[input->index] && step->phase != PHASE_UPDATE &&
                (input->param || abs(block_of(step) - block_of(input->made_by)) > 1);
        }
        for (int i = 0; i < step->output_count; i++)
            is_cheap[step->outputs[i]->index] = cheap || step->outputs[i]->param;
    }
    for (size_t at = plan->steps.count; at--;) {
        const Step *step = plan->steps.at[at];
        for (int i = 0; i < step->output_count; i++)
            for (int k = 0; is_portable[step->outputs[i]->index] && k < step->input_count; k++)
                is_portable[step->inputs[k]->index] = step->inputs[k]->made_by;
    }
    return is_portable;
}

// By Step.index.
static const bool *find_weight_half(Arena *arena, const Plan *plan) {
    bool *is_weights = NEW_ARRAY(arena, bool, plan->steps.count);
    EACH (step, plan->steps)
        is_weights[(*step)->index] = (*step)->phase == PHASE_BACKWARD;
    for (size_t at = plan->steps.count; at--;) {
        const Step *step = plan->steps.at[at];
        for (int i = 0; step->phase == PHASE_BACKWARD && i < step->input_count; i++) {
            const Step *maker = step->inputs[i]->made_by;
            if (maker && (!is_weights[at] || block_of(maker) != block_of(step)))
                is_weights[maker->index] = false;
        }
    }
    return is_weights;
}

static const Usage *find_usages(Arena *arena, const Plan *plan, const bool *is_weights) {
    Usage *usages = NEW_ARRAY(arena, Usage, plan->values.count);
    EACH (value, plan->values)
        usages[(*value)->index].base = *value;
    EACH (entry, plan->steps) {
        const Step *step = *entry;
        if (step_is_view(step))
            usages[step->outputs[0]->index].base = usages[step->inputs[0]->index].base;
        for (int i = 0; i < step->input_count; i++) {
            Usage *usage = &usages[usages[step->inputs[i]->index].base->index];
            const Step *maker = usage->base->made_by;
            if (maker && maker->phase == step->phase && block_of(maker) == block_of(step))
                usage->last_read = step->index;
            if (step->phase == PHASE_FORWARD)
                usage->last_block = 1 + block_of(step);
            else if (step->phase == PHASE_BACKWARD && !usage->backward_block)
                usage->backward_block = 1 + block_of(step);
            else if (!usage->last_block && step->served->param) // an optimizer's state
                usage->last_block =
                    usages[plan->homes[step->served->param->index]->index].last_block;
            usage->is_read_by_weights |= is_weights[step->index];
        }
    }
    return usages;
}

// What a block takes, before it is rounded for the scheduler.
typedef struct BlockCost {
    double seconds[ACTION_KINDS];
    double activations, deferred, fixed;
    double working;   // the most that its own steps need at once
    double more_sent; // than a cut before it would send
} BlockCost;

static void count_value(const Plan *plan, const Usage *usage, bool is_sent, const bool *is_weights,
                        BlockCost *costs) {
    const TensorValue *value = usage->base;
    const Step *maker = value->made_by;
    double bytes = (double)value_bytes(value), copies = plan->graph->microbatches;
    BlockCost *own = &costs[maker ? block_of(maker) : max_of(usage->last_block - 1, 0)];
    if (!maker) {
        own->fixed += value->tensor->role == SG_INPUT ? bytes * copies : bytes;
    } else if (maker->phase == PHASE_UPDATE ||
               (maker->move && maker->move->kind == SG_ALL_REDUCE && maker->cadence == SG_LAST)) {
        return;
    } else if (maker->cadence == SG_FIRST || is_step_total(value->tensor) || value->is_output) {
        own->fixed +=
            maker->cadence == SG_EACH && !is_step_total(value->tensor) ? bytes * copies : bytes;
    } else if (usage->backward_block) {
        BlockCost *reader = &costs[usage->backward_block - 1];
        reader->activations += maker->phase == PHASE_FORWARD ? bytes : 0;
        reader->deferred += usage->is_read_by_weights && !is_weights[maker->index] ? bytes : 0;
    }
    if (is_sent && maker && usage->last_block > 1 + block_of(maker) &&
        maker->phase == PHASE_FORWARD) {
        own->more_sent += bytes;
        costs[usage->last_block - 1].more_sent -= bytes;
    }
}

static const BlockCost *cost_blocks(Arena *arena, const Plan *plan, const bool *is_portable,
                                    const bool *is_weights) {
    BlockCost *costs = NEW_ARRAY(arena, BlockCost, plan->graph->blocks.count);
    const Usage *usages = find_usages(arena, plan, is_weights);
    EACH (value, plan->values)
        if (usages[(*value)->index].base == *value)
            count_value(plan, &usages[(*value)->index], !is_portable[(*value)->index], is_weights,
                        costs);
    double live = 0, *freed = NEW_ARRAY(arena, double, plan->steps.count);
    EACH (entry, plan->steps) {
        const Step *step = *entry;
        if (step->phase == PHASE_UPDATE)
            break;
        BlockCost *cost = &costs[block_of(step)];
        bool is_hidden = plan->overlaps && step_is_collective(step) &&
                         (step->outputs[0]->param || is_weights[step->index]);
        if (step->cadence == SG_EACH && !is_hidden)
            cost->seconds[is_weights[step->index] ? ACTION_W : (ActionKind)step->phase] +=
                step->seconds;
        for (int i = 0; i < step->output_count; i++) {
            const Usage *usage = &usages[step->outputs[i]->index];
            if (usage->base == step->outputs[i] && usage->last_read &&
                (step->phase != PHASE_FORWARD || !usage->backward_block)) {
                live += (double)value_bytes(usage->base);
                freed[usage->last_read] += (double)value_bytes(usage->base);
            }
        }
        cost->working = fmax(cost->working, live);
        live -= freed[step->index];
    }
    return costs;
}

// Blocks take turns with their working memory, so that of a usual one comes off the limit, once.
// The scheduler counts in nanoseconds and bytes, or in larger units where those would overflow.
static Timetable schedule_blocks(Arena *scratch, const Plan *plan, const BlockCost *costs,
                                 Thrift thrift) {
    const Pipelining *wish = &plan->job->constraints.pipeline;
    size_t count = plan->graph->blocks.count;
    Link link = plan->target->hardware.links[wish->axis];
    double tick = 1e-9, unit = 1, sent = 0, *sends = NEW_ARRAY(scratch, double, count);
    double most = 0x1p49 / (double)count / plan->graph->microbatches,
           usual = costs[count / 2].working;
    for (size_t i = 0; i < count; i++) {
        const BlockCost *cost = &costs[i];
        sent = fmax(sent + cost->more_sent, 0);
        sends[i] = link.latency + sent / link.bandwidth;
        tick = fmax(tick, (cost->seconds[ACTION_F] + cost->seconds[ACTION_B] +
                           cost->seconds[ACTION_W] + sends[i]) /
                              most);
        unit =
            fmax(unit, (cost->activations + cost->deferred + cost->fixed + cost->working) / most);
    }
    PipelineBlock *blocks = NEW_ARRAY(scratch, PipelineBlock, count);
    for (size_t i = 0; i < count; i++) {
        for (int kind = 0; kind < ACTION_KINDS; kind++)
            blocks[i].time[kind] = 1 + (int64_t)(costs[i].seconds[kind] / tick);
        blocks[i].activations = (int64_t)(costs[i].activations / unit);
        blocks[i].deferred = (int64_t)(costs[i].deferred / unit);
        blocks[i].fixed = (int64_t)((costs[i].fixed + fmax(costs[i].working - usual, 0)) / unit);
        blocks[i].send = (int64_t)(sends[i] / tick);
    }
    Pipeline pipeline = {blocks,
                         (int)count,
                         plan->job->stage_ranks,
                         plan->graph->microbatches,
                         .has_backward = plan->graph->loss,
                         .may_defer = true,
                         .kind = wish->kind == SCHEDULE_AUTO ? SCHEDULE_1F1B : wish->kind,
                         .chunks = wish->chunks,
                         .stages = wish->stages.at,
                         .stage_count = (int)wish->stages.count,
                         .effort = EFFORT_QUICK};
    Timetable timetable = {0};
    if (!thrift.effort || !thrift.limit)
        timetable = pipeline_schedule(plan->arena, &pipeline);
    if (!thrift.effort)
        return timetable;
    pipeline.kind = wish->kind;
    pipeline.effort = thrift.effort;
    pipeline.limit =
        max_of(thrift.limit ? (int64_t)fmin(fmax((double)thrift.limit - usual, 0) / unit, 0x1p53)
                            : timetable.peak,
               1);
    return pipeline_schedule(plan->arena, &pipeline);
}

void split_into_programs(Plan *plan, Thrift thrift) {
    Arena *scratch = arena_scratch(plan->arena);
    const bool *is_portable = find_portable(scratch, plan),
               *is_weights = find_weight_half(scratch, plan);
    plan->timetable =
        schedule_blocks(scratch, plan, cost_blocks(scratch, plan, is_portable, is_weights), thrift);
    const PipelineStage *stages = plan->timetable.stages;
    int count = plan->timetable.stage_count,
        *stage_of = NEW_ARRAY(scratch, int, plan->graph->blocks.count);
    plan->programs.count = 0;
    for (int stage = 0; stage < count; stage++) {
        PUSH(plan->arena, plan->programs,
             (sg_program){SG_FORWARD, 0, stage, stages[stage].rank, stages[stage].rank});
        for (int i = 0; i < stages[stage].count; i++)
            stage_of[stages[stage].first + i] = stage;
    }
    for (int stage = count; stage--;) {
        PUSH(plan->arena, plan->programs,
             (sg_program){SG_BACKWARD, 0, stage, stages[stage].rank, stages[stage].rank});
        PUSH(plan->arena, plan->programs,
             (sg_program){SG_WEIGHTS, 0, stage, stages[stage].rank, stages[stage].rank});
    }
    PUSH(plan->arena, plan->programs, (sg_program){SG_UPDATE, 0, -1, -1, -1});
    EACH (entry, plan->steps) {
        Step *step = *entry;
        int stage = stage_of[block_of(step)];
        step->program =
            step->phase == PHASE_FORWARD ? stage
            : step->phase == PHASE_UPDATE
                ? 3 * count
                : 3 * count - 2 * (stage + 1) + (plan->timetable.defers && is_weights[step->index]);
    }
    sort_by_program(plan);
    recompute_dropped(plan, is_portable, true);
    arena_free(scratch);
}
