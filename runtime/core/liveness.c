// When each buffer is in use, and so where it can lie in the arena.
#include "arena.h"
#include "context_state.h"

static void touch(const sg_context *context, Lifetime *lives, int buffer, int first, int last) {
    Lifetime *life = &lives[buffer];
    if (is_stored(context->plan, context->buffers[buffer].memory))
        return;
    life->first = !life->bytes || first < life->first ? first : life->first;
    life->last = last > life->last ? last : life->last;
    life->bytes = context->buffers[buffer].form->capacity;
}

// With no overlap, steps run one at a time. With it, the moves between two ops share a moment.
static void trace(const sg_context *context, Lifetime *lives, Lifetime *scratches) {
    bool overlaps = context->options.overlap != 0;
    for (int i = 0; i < context->task_count; i++) {
        const Task *task = &context->tasks[i];
        int now = overlaps ? 2 * i + 1 : task->step;
        for (int k = 0; k < sg_step_operand_count(&context->plan->steps[task->step]); k++)
            touch(context, lives, task->operands[k], now, now);
    }
    for (int i = 0; i < context->errand_count; i++) {
        const Errand *errand = &context->errands[i];
        int first = overlaps ? 2 * errand->earliest : errand->step;
        int last = overlaps ? 2 * errand->latest : errand->step;
        touch(context, lives, errand->operands[0], first, last);
        touch(context, lives, errand->operands[1], first, last);
        scratches[i] = (Lifetime){errand->move->scratch_capacity, first, last, 0};
    }
}

bool sg_prepare_arena(sg_context *context, Pool *scratch) {
    const sg_plan *plan = context->plan;
    int buffer_count = plan->tensor_count + plan->copy_count;
    int end = context->options.overlap ? 2 * context->task_count + 1 : plan->step_count;
    Lifetime *lives = TAKE(scratch, Lifetime, buffer_count + context->errand_count);
    if (!lives)
        return false;
    trace(context, lives, lives + buffer_count);
    for (int i = 0; i < plan->output_count; i++)
        touch(context, lives, plan->outputs[i], end, end);
    if (!sg_arena_pack(lives, buffer_count + context->errand_count, end + 1, scratch,
                       &context->arena_bytes))
        return false;
    for (int i = 0; i < buffer_count; i++)
        context->buffers[i].offset = lives[i].offset;
    for (int i = 0; i < context->errand_count; i++)
        context->errands[i].scratch = lives[buffer_count + i].offset;
    return true;
}
