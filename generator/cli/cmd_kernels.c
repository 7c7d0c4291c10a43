#include "cli/command.h"
#include "emit/identifiers.h"
#include "report/kernels.h"

static Status run(Invocation *call) {
    const Plan *plan = invocation_plan(call, call->operands[0]);
    if (!plan || (call->format == FORMAT_C && !prefix_is_usable(call->diag, plan->job->name)))
        return STATUS_ERROR;
    if (call->format == FORMAT_C)
        kernels_skeleton(call->out, plan);
    else if (call->format == FORMAT_JSON)
        kernels_json(call->out, plan);
    else
        kernels_describe(&(Page){call->out, .colour = call->colour}, plan);
    return STATUS_YES;
}

const Command command_kernels = {
    .name = "kernels",
    .operands = {"PLAN"},
    .summary = "List the kernels and adjustments that a plan needs",
    .details = "The format c is a skeleton: a function for each kernel, under a comment on its\n"
               "operands and arguments, and the table that sg_create() takes.\n",
    .formats = {[FORMAT_JSON] = true, [FORMAT_C] = true},
    .reads_plan = true,
    .run = run,
};
