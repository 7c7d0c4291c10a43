#include "cli/command.h"
#include "verify/verify.h"

#include <unistd.h>

enum { OPTION_DATA };

static Status run(Invocation *call) {
    static const Status statuses[] = {
        [VERIFY_AGREES] = STATUS_YES, [VERIFY_DIFFERS] = STATUS_NO, [VERIFY_FAILED] = STATUS_ERROR};
    const Plan *plan = invocation_plan(call, call->operands[0]);
    VerifyOptions options = {call->values[OPTION_DATA],
                             .progress = isatty(STDERR_FILENO) ? stderr : NULL};
    return plan ? statuses[verify_plan(plan, &options, call->diag, call->out)] : STATUS_ERROR;
}

const Command command_verify = {
    .name = "verify",
    .operands = {"PLAN"},
    .summary = "Run the plan on every rank, and compare it with the unsharded run",
    .details = "Ranks are threads. Floating-point tensors are computed in f64, and partial\n"
               "values again in their own types. Values are made up to suit the ops that read\n"
               "them, or an input's `range`. Shrink a large plan with -D. The status is 1 when\n"
               "a tensor differs, or when sharding loses much more to rounding.\n",
    .options = {[OPTION_DATA] = {"data", .value = "FILE",
                                 .help = "Take inputs, parameters and expected outputs from a "
                                         "safetensors file"}},
    .reads_plan = true,
    .run = run,
};
