// A run, from sg_begin() to sg_end(). It goes through the steps in the plan's order, whatever model
// code asks for: each call only says how far. sg_run() is the shortest loop that model code could
// write.
#include "context_state.h"
#include "numbers.h"

sg_status sg_begin(sg_context *context) {
    Run *run = &context->run;
    if (run->state == RUN_GOING)
        return sg_context_fail(context, SG_ERROR_USAGE, "the last run has not had its sg_end()");
    run->failure = sg_handshake(context, AT_BEGIN, sg_check_ready(context));
    run->state = run->failure ? RUN_REFUSED : RUN_GOING;
    run->now = 0;
    run->is_open = run->asked_for_all = false;
    run->statement = -1;
    context->run_count += !run->failure;
    return run->failure;
}

// Model code has run the op that it was handed, since it is calling again.
static sg_status resume(sg_context *context, int tensor) {
    Run *run = &context->run;
    if (run->state == RUN_IDLE)
        return sg_context_fail(context, SG_ERROR_USAGE, "no run has begun");
    if (run->failure)
        return run->failure;
    if (run->is_open) {
        run->is_open = false;
        run->now++;
        if (context->options.observe)
            sg_observe(context, &context->call);
    }
    if (tensor != SG_EVERY && !is_tensor(context->plan, tensor))
        sg_context_fail(context, SG_ERROR_USAGE, NO_SUCH_TENSOR, context->plan->name, tensor);
    return run->failure;
}

// Up to the step `end`, which comes no later than the next kernel's.
static void advance(sg_context *context, int end) {
    while (context->run.now < end && !context->is_broken)
        sg_start_step(context, context->run.now++);
}

static int next_kernel(const sg_context *context) {
    return context->actions[context->run.now].next_kernel;
}

static int moved_tensor(const sg_context *context, int step) {
    return sg_buffer_tensor(context->plan, context->actions[step].operands[0]);
}

sg_status sg_move_start(sg_context *context, int tensor) {
    sg_status status = resume(context, tensor);
    if (status)
        return status;
    int end = next_kernel(context);
    if (tensor == SG_EVERY)
        context->run.asked_for_all = true;
    else
        context->tensors[tensor].asked_in_run = context->run_count;
    while (tensor != SG_EVERY && end > context->run.now && moved_tensor(context, end - 1) != tensor)
        end--;
    while (end < context->plan->step_count && context->plan->steps[end].joins)
        end++;
    advance(context, end);
    return context->run.failure;
}

// Only an output can be seen before an op reads it, so the plan decides when any other arrives.
sg_status sg_move(sg_context *context, int tensor) {
    sg_status status = sg_move_start(context, tensor);
    if (!status && (tensor == SG_EVERY || context->buffers[tensor].is_output))
        sg_finish_moves(context, context->plan->step_count);
    return status ? status : context->run.failure;
}

// Model code need not ask for a move that it has no name for, or that the plan starts ahead of its
// place, or for a plain copy.
static sg_status check_asked(sg_context *context, const char *before) {
    const sg_plan *plan = context->plan;
    for (int i = context->run.now; i < next_kernel(context) && !context->run.asked_for_all; i++) {
        const MovePart *move = context->actions[i].move;
        int tensor = moved_tensor(context, i);
        const TensorState *state = &context->tensors[tensor];
        if (move && move->from != move->to && !plan->steps[i].lag &&
            !is_intermediate_tensor(plan, tensor) && !state->is_near_view &&
            state->asked_in_run != context->run_count)
            return sg_context_fail(context, SG_ERROR_SKIPPED,
                                   "the move `%s` was skipped: call sg_move() on `%s` before `%s`",
                                   plan->steps[i].name, plan->tensors[tensor].name, before);
    }
    return SG_OK;
}

// Whether the next kernel is on the way to `tensor`. If not, that is the end of its statement, or
// an error.
static bool leads_to(sg_context *context, int tensor) {
    Run *run = &context->run;
    const sg_plan *plan = context->plan;
    const char *name = plan->tensors[tensor].name;
    int maker = context->tensors[tensor].maker, next = next_kernel(context);
    bool continues = run->statement == tensor;
    run->statement = -1;
    if (is_stored(plan, tensor))
        return !sg_context_fail(context, SG_ERROR_USAGE, "no op computes `%s`", name);
    if (maker < next && !continues && !plan->steps[maker].op->is_view)
        return !sg_context_fail(context, SG_ERROR_USAGE, "`%s` is already computed", name);
    if (maker < next) {
        advance(context, maker + 1);
        return false;
    }
    if (context->actions[next].next_named < maker)
        return !sg_context_fail(context, SG_ERROR_SKIPPED,
                                "the op `%s` was skipped: it comes before `%s`",
                                plan->steps[next].name, name);
    run->statement = tensor;
    return continues || !check_asked(context, name);
}

static const sg_call *open_call(sg_context *context) {
    int index = context->run.now;
    const Action *action = &context->actions[index];
    const sg_step *step = &context->plan->steps[index];
    const sg_op *op = step->op;
    sg_operand *operands = context->call_operands;
    for (int i = 0; i < op->input_count + op->output_count; i++)
        operands[i] = buffer_operand(context, action->operands[i]);
    context->run.is_open = true;
    context->call = (sg_call){
        .op = op->name,
        .name = step->name,
        .inputs = operands,
        .outputs = operands + op->input_count,
        .args = op->args,
        .input_count = op->input_count,
        .output_count = op->output_count,
        .arg_count = op->arg_count,
        .stage = op->stage,
        .stage_count = op->stage_count,
        .adjustments = op->adjustments,
        .first_summand = context->buffers[action->operands[op->input_count]].form->first_summand,
        .seed = hash_word(hash_word(action->seed, context->run_count), 0),
        .user = context->options.user,
        .step = index};
    return &context->call;
}

const sg_call *sg_next(sg_context *context, int tensor, unsigned adjustments) {
    const Run *run = &context->run;
    if (resume(context, tensor) || (tensor != SG_EVERY && !leads_to(context, tensor)))
        return NULL;
    advance(context, next_kernel(context));
    sg_finish_moves(context, run->now);
    if (run->failure || run->now == context->plan->step_count ||
        sg_check_adjustments(context, &context->plan->steps[run->now], adjustments))
        return NULL;
    return open_call(context);
}

sg_status sg_end(sg_context *context) {
    Run *run = &context->run;
    const sg_plan *plan = context->plan;
    sg_status status = resume(context, SG_EVERY);
    if (run->state == RUN_GOING) {
        if (!status && next_kernel(context) < plan->step_count)
            sg_context_fail(context, SG_ERROR_SKIPPED,
                            "the op `%s` was skipped: the run ended first",
                            plan->steps[next_kernel(context)].name);
        else if (!status)
            check_asked(context, "sg_end()");
        // A rank that has failed still takes part in every move, so that no other waits for ever.
        advance(context, plan->step_count);
        sg_finish_moves(context, plan->step_count);
        status = sg_handshake(context, AT_END, run->failure);
    }
    run->state = RUN_IDLE;
    return status;
}

sg_status sg_run(sg_context *context) {
    sg_status status = sg_begin(context);
    if (status)
        return status;
    for (const sg_call *call; (call = sg_next(context, SG_EVERY, SG_ADJUST_ALL));) {
        sg_kernel_fn *kernel = context->actions[call->step].kernel;
        int result = kernel ? kernel(call) : 0;
        if (!kernel)
            sg_context_fail(context, SG_ERROR_KERNEL, "sg_run() needs `kernels` in the options");
        else if (result)
            sg_context_fail(context, SG_ERROR_KERNEL,
                            "the kernel for `%s` returned %d at step `%s` on rank %d", call->op,
                            result, call->name, context->view.rank);
    }
    return sg_end(context);
}
