#include "cli/command.h"
#include "import/import.h"

static Status run(Invocation *call) {
    Import *import = import_read(call->arena, call->diag, call->operands[0], NOWHERE, true);
    if (!import)
        return STATUS_ERROR;
    const SourceFile *plan = import_text(import);
    text_bytes(call->out, plan->text, plan->size);
    return import_check_declared(call->diag, import, NULL) ? STATUS_YES : STATUS_ERROR;
}

const Command command_import = {
    .name = "import",
    .operands = {"MODEL.pt2"},
    .summary = "Print a PyTorch export as a plan file",
    .details = "The file is what torch.export.save writes. A plan can also name it under\n"
               "`include`, which gives the same graph.\n",
    .run = run,
};
