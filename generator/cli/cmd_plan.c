#include "cli/command.h"
#include "report/plan_html.h"
#include "report/plan_json.h"
#include "report/plan_text.h"

enum { OPTION_DUMP };

static Status run(Invocation *call) {
    call->load.dump = call->values[OPTION_DUMP] ? call->out : NULL;
    call->wants_bound = true;
    const Plan *plan = invocation_plan(call, call->operands[0]);
    if (!plan)
        return STATUS_ERROR;
    if (call->load.dump)
        return STATUS_YES;
    if (call->format == FORMAT_JSON)
        plan_json(call->out, plan, call->diag);
    else if (call->format == FORMAT_HTML)
        plan_html(call->out, plan, call->diag);
    else
        plan_describe(&(Page){call->out, .colour = call->colour, .columns = call->columns}, plan);
    return STATUS_YES;
}

const Command command_plan = {
    .name = "plan",
    .operands = {"PLAN"},
    .summary = "Print a plan: its totals, collectives, layouts and steps",
    .details = "Text folds alike layers into one line, JSON has all of the plan, and HTML is one\n"
               "self-contained page with pictures.\n",
    .options = {[OPTION_DUMP] = {"dump", .help = "Print what each pass of the planner leaves"}},
    .formats = {[FORMAT_JSON] = true, [FORMAT_HTML] = true},
    .reads_plan = true,
    .run = run,
};
