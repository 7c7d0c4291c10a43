// A run, from sg_begin() to sg_end(). sg_run() is the shortest loop that model code could write.
#include "context_state.h"
#include "numbers.h"

#include <string.h>

sg_status sg_begin(sg_context *context) {
    Run *run = &context->run;
    if (run->state == RUN_GOING)
        return sg_context_fail(context, SG_ERROR_USAGE, "the last run has not had its sg_end()");
    run->failure = sg_handshake(context, AT_BEGIN, sg_check_ready(context));
    run->state = run->failure ? RUN_REFUSED : RUN_GOING;
    run->now = run->started = 0;
    run->is_open = false;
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

// How many errands it takes to reach the last one of `tensor` that is due, or that may start.
static int errands_through(const sg_context *context, int tensor, bool early) {
    const Run *run = &context->run;
    int count = 0;
    if (tensor == SG_EVERY) {
        count = early ? run->started : context->tasks[run->now].errands_before;
        while (early && count < context->errand_count &&
               context->errands[count].earliest <= run->now)
            count++;
        return count;
    }
    for (int i = context->tensors[tensor].first_errand; i >= 0;) {
        const Errand *errand = &context->errands[i];
        if (errand->earliest > run->now)
            break;
        count = early || errand->due <= run->now ? i + 1 : count;
        i = errand->next_of_tensor;
    }
    return count;
}

sg_status sg_move_start(sg_context *context, int tensor) {
    sg_status status = resume(context, tensor);
    if (status)
        return status;
    sg_start_errands(context, errands_through(context, tensor, true));
    return context->run.failure;
}

sg_status sg_move(sg_context *context, int tensor) {
    sg_status status = resume(context, tensor);
    if (status)
        return status;
    int count = errands_through(context, tensor, false);
    sg_start_errands(context, count);
    sg_finish_errands(context, count);
    return context->run.failure;
}

static const sg_step *step_of(const sg_context *context, int task) {
    return &context->plan->steps[context->tasks[task].step];
}

static const char *result_name(const sg_context *context, int task) {
    int buffer = context->tasks[task].operands[step_of(context, task)->op->input_count];
    return buffer_name(context->plan, buffer);
}

// The intermediates and statistics of `y` are `y~1` and `y~max`.
static bool in_same_statement(const char *a, const char *b) {
    size_t length = strcspn(a, "~");
    return strcspn(b, "~") == length && strncmp(a, b, length) == 0;
}

static sg_status check_moved(sg_context *context, const char *before) {
    const Run *run = &context->run;
    for (int i = run->started; i < context->tasks[run->now].errands_before; i++) {
        const Errand *errand = &context->errands[i];
        if (errand->due <= run->now && !errand->is_implicit)
            return sg_context_fail(context, SG_ERROR_SKIPPED,
                                   "the move `%s` was skipped: call sg_move() on `%s` before `%s`",
                                   context->plan->steps[errand->step].name,
                                   buffer_name(context->plan, errand->tensor), before);
    }
    return SG_OK;
}

// Whether the next task is on the way to `tensor`. If not, that is the end of its statement, or an
// error.
static bool leads_to(sg_context *context, int tensor) {
    Run *run = &context->run;
    const char *name = context->plan->tensors[tensor].name;
    int maker = context->tensors[tensor].maker;
    bool continues = run->statement == tensor;
    run->statement = -1;
    if (is_stored(context->plan, tensor))
        sg_context_fail(context, SG_ERROR_USAGE, "no op computes `%s`", name);
    else if (maker >= 0 && maker < run->now && !continues)
        sg_context_fail(context, SG_ERROR_USAGE, "`%s` is already computed", name);
    if (maker < run->now)
        return false;
    if (!in_same_statement(result_name(context, run->now), result_name(context, maker))) {
        sg_context_fail(context, SG_ERROR_SKIPPED, "the op `%s` was skipped: it comes before `%s`",
                        step_of(context, run->now)->name, name);
        return false;
    }
    run->statement = tensor;
    return continues || !check_moved(context, name);
}

static const sg_call *open_task(sg_context *context) {
    const Task *task = &context->tasks[context->run.now];
    const sg_step *step = &context->plan->steps[task->step];
    const sg_op *op = step->op;
    sg_operand *operands = context->call_operands;
    for (int i = 0; i < op->input_count + op->output_count; i++) {
        operands[i] = context->buffers[task->operands[i]].form->shard;
        operands[i].data = buffer_data(context, task->operands[i]);
    }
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
        .first_summand = context->buffers[task->operands[op->input_count]].form->first_summand,
        .seed = hash_word(hash_word(task->seed, context->run_count), 0),
        .user = context->options.user,
        .step = task->step};
    return &context->call;
}

const sg_call *sg_next(sg_context *context, int tensor, unsigned adjustments) {
    const Run *run = &context->run;
    if (resume(context, tensor) || (tensor != SG_EVERY && !leads_to(context, tensor)))
        return NULL;
    sg_start_errands(context, errands_through(context, SG_EVERY, tensor == SG_EVERY));
    if (run->now == context->task_count)
        return NULL;
    sg_finish_overdue(context);
    if (run->failure || sg_check_adjustments(context, step_of(context, run->now), adjustments))
        return NULL;
    return open_task(context);
}

sg_status sg_end(sg_context *context) {
    Run *run = &context->run;
    sg_status status = resume(context, SG_EVERY);
    if (run->state == RUN_GOING) {
        if (!status && run->now < context->task_count)
            sg_context_fail(context, SG_ERROR_SKIPPED,
                            "the op `%s` was skipped: the run ended first",
                            step_of(context, run->now)->name);
        else if (!status)
            check_moved(context, "sg_end()");
        // A rank that has failed still takes part in every move, so that no other waits for ever.
        sg_start_errands(context, context->errand_count);
        sg_finish_errands(context, context->errand_count);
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
        sg_kernel_fn *kernel = context->tasks[context->run.now].kernel;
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
