// Matching ops with the kernels of model code.
#include "context_state.h"

#include <string.h>

// A program that was written for a plan without techniques can have that plan back.
static const char *way_back(const sg_op *op) {
    return op->within || op->adjustments & SG_ADJUST_HALO
               ? ", or write `techniques: false` in the plan"
               : "";
}

const char *sg_adjustment_name(unsigned bit) {
    static const char *const names[] = {"ONCE", "MASK",   "POSITION", "COUNT",
                                        "SEED", "STAGES", "HALO"};
    enum { COUNT = sizeof names / sizeof *names };
    _Static_assert(2 * SG_ADJUST_HALO == 1 << COUNT, "an adjustment has no name");
    return bit < COUNT ? names[bit] : "";
}

sg_status sg_check_adjustments(sg_context *context, const sg_step *step, unsigned honoured) {
    unsigned lacking = step->op->adjustments & ~honoured;
    for (unsigned bit = 0; lacking >> bit; bit++)
        if (lacking >> bit & 1)
            return sg_context_fail(context, SG_ERROR_KERNEL,
                                   "step `%s` needs SG_ADJUST_%s, which the code for `%s` does not "
                                   "declare; honour it, or pin the operands otherwise%s",
                                   step->name, sg_adjustment_name(bit), step->op->name,
                                   way_back(step->op));
    return SG_OK;
}

static const sg_kernel *find_kernel(const sg_options *options, const char *op) {
    const sg_kernel *general = NULL;
    for (size_t i = 0; i < options->kernel_count; i++) {
        if (!options->kernels[i].op)
            general = &options->kernels[i];
        else if (strcmp(options->kernels[i].op, op) == 0)
            return &options->kernels[i];
    }
    return general;
}

sg_status sg_prepare_kernels(sg_context *context) {
    for (int i = 0; context->options.kernel_count && i < context->plan->step_count; i++) {
        const sg_step *step = &context->plan->steps[i];
        if (context->actions[i].next_kernel != i)
            continue;
        const sg_kernel *kernel = find_kernel(&context->options, step->op->name);
        if (!kernel || !kernel->run)
            return sg_context_fail(context, SG_ERROR_KERNEL,
                                   "there is no kernel for `%s`, which step `%s` needs%s%s",
                                   step->op->name, step->name,
                                   *way_back(step->op) ? "; add one" : "", way_back(step->op));
        if (sg_check_adjustments(context, step, kernel->adjustments))
            return SG_ERROR_KERNEL;
        context->actions[i].kernel = kernel->run;
    }
    return SG_OK;
}

void sg_observe(sg_context *context, const sg_call *call) {
    int result = context->options.observe(call);
    if (result)
        sg_context_fail(context, SG_ERROR_KERNEL, "the observer returned %d at step `%s`", result,
                        call->name);
}
