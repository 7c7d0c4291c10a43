#include "cli/command.h"
#include "import/pt2/export.h"

static Status run(Invocation *call) {
    const Export *export = export_read(call->arena, call->diag, call->operands[0], NOWHERE);
    if (!export)
        return STATUS_ERROR;
    EACH (op, export->foreign_ops)
        export_fail_undeclared(call->diag, export, *op);
    text_bytes(call->out, export->plan->text, export->plan->size);
    return export->foreign_ops.count ? STATUS_ERROR : STATUS_YES;
}

const Command command_import = {
    .name = "import",
    .operands = {"MODEL.pt2"},
    .summary = "Print a PyTorch export as a plan file",
    .details = "The file is what torch.export.save writes. A plan can also name it under\n"
               "`include`, which gives the same graph.\n",
    .run = run,
};
