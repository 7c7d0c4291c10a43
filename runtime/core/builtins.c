// The ops that need no kernel: views, and sums over micro-batches.
#include "context_state.h"

void sg_run_builtin(const sg_context *context, int step) {
    const sg_transport *transport = &context->comm.transport;
    const int *operands = context->actions[step].operands;
    sg_op_kind kind = context->plan->steps[step].op->kind;
    sg_operand input = buffer_operand(context, operands[0]);
    char *result = buffer_data(context, operands[1]);
    if (!input.numel)
        return;
    if (kind == SG_VIEW || !context->run.microbatch) {
        sg_box box = {result, input.data, .run = (int64_t)shard_bytes(&input)};
        if (box.target != box.source)
            transport->device->copy(transport->self, &box);
        return;
    }
    sg_fold sum = {.target = result,
                   .own = result,
                   .others = input.data,
                   .term_count = 2,
                   .count = input.numel,
                   .dtype = input.dtype,
                   .reduction = SG_SUM,
                   .multiplier = 1,
                   .divisor = 1};
    // All terms in one sum, which rounds once: a running one would stall in a narrow type.
    if (kind == SG_AVERAGE) {
        sum.own = input.data;
        sum.others = buffer_data_in(context, operands[0], 0);
        sum.own_index = context->run.microbatch;
        sum.term_count = sum.divisor = context->run.microbatch + 1;
    }
    transport->device->fold(transport->self, &sum);
}
