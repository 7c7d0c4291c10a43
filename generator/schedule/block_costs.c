// A value that is there throughout is `fixed`. One that waits for a backward pass counts for the
// block that reads it there, and any other is working memory, from its maker to its last reader.
#include "schedule/block_costs.h"

#include "layout/shards.h"

#include <math.h>

// Of a value and its views. Blocks are counted from 1, and 0 is none.
typedef struct Usage {
    const TensorValue *base; // that it is a view of, or itself
    size_t last_read;        // by the block and pass that make it
    int last_block;          // to read it going forward
    int backward_block;      // the first to read it going back
    bool is_read_by_weights;
} Usage;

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

static void count_memory(const Plan *plan, const Usage *usage, const bool *is_weights,
                         BlockCost *costs) {
    const TensorValue *value = usage->base;
    const Step *maker = value->made_by;
    double bytes = (double)value_bytes(value), stacked = bytes * plan->graph->microbatches;
    BlockCost *own = &costs[maker ? block_of(maker) : max_of(usage->last_block - 1, 0)];
    if (!maker) {
        own->fixed += value->tensor->role == SG_INPUT ? stacked : bytes;
    } else if (maker->phase == PHASE_UPDATE ||
               (maker->move && maker->move->kind == SG_ALL_REDUCE && maker->cadence == SG_LAST)) {
        return; // these use the room that activations leave, or are reduced in place
    } else if (maker->cadence == SG_FIRST || is_step_total(value->tensor)) {
        own->fixed += bytes;
    } else if (value->is_output) {
        own->fixed += stacked;
    } else if (usage->backward_block) {
        BlockCost *reader = &costs[usage->backward_block - 1];
        reader->activations += maker->phase == PHASE_FORWARD ? bytes : 0;
        reader->deferred += usage->is_read_by_weights && !is_weights[maker->index] ? bytes : 0;
    }
}

static void count_time(const Plan *plan, const Step *step, bool is_weights, BlockCost *cost) {
    if (step->cadence != SG_EACH)
        return;
    if (plan->overlaps && step_is_collective(step) &&
        (step->outputs[0]->param || (is_weights && step->move->from->partial)))
        cost->hidden += step->seconds;
    else
        cost->seconds[is_weights ? ACTION_W : (ActionKind)step->phase] += step->seconds;
}

const BlockCost *cost_blocks(Arena *arena, const Plan *plan, const bool *is_portable,
                             const bool *is_weights) {
    BlockCost *costs = NEW_ARRAY(arena, BlockCost, plan->graph->blocks.count);
    const Usage *usages = find_usages(arena, plan, is_weights);
    EACH (value, plan->values) {
        const Usage *usage = &usages[(*value)->index];
        const Step *maker = (*value)->made_by;
        if (usage->base != *value)
            continue;
        count_memory(plan, usage, is_weights, costs);
        if (maker && maker->phase == PHASE_FORWARD && usage->last_block - 1 > block_of(maker) &&
            !is_portable[(*value)->index]) {
            double bytes = (double)value_bytes(*value) * usual_share((*value)->layout);
            costs[block_of(maker)].sent += bytes;
            costs[usage->last_block - 1].sent -= bytes;
        }
    }
    for (size_t i = 1; i < plan->graph->blocks.count; i++)
        costs[i].sent = fmax(costs[i - 1].sent + costs[i].sent, 0);

    double live = 0, *freed = NEW_ARRAY(arena, double, plan->steps.count);
    EACH (entry, plan->steps) {
        const Step *step = *entry;
        if (step->phase == PHASE_UPDATE)
            break;
        BlockCost *cost = &costs[block_of(step)];
        count_time(plan, step, is_weights[step->index], cost);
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
