#include "cli/tensor_flags.h"
#include "report/drawing.h"
#include "report/layout_json.h"

static Status run(Invocation *call) {
    const Layout *layouts[MOST_OPERANDS];
    if (!invocation_layouts(call, layouts))
        return STATUS_ERROR;
    if (call->format == FORMAT_JSON)
        return layout_json(call->out, call->diag, layouts[0]) ? STATUS_YES : STATUS_ERROR;
    layout_draw(&(Page){call->out, .colour = call->colour}, layouts[0]);
    return STATUS_YES;
}

const Command command_layout = {
    .name = "layout",
    .operands = {"LAYOUT"},
    .summary = "Draw which rank holds what under a layout",
    .details = "Example: shardgen layout --mesh a=2,b=3 --shape 10,7 'S(0), S(1)'\n",
    .options = {TENSOR_OPTIONS},
    .formats = {[FORMAT_JSON] = true},
    .run = run,
};
