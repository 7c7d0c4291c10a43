// shardgen ops: the built-in ops, with their arguments and sharding rules.
#include "cli/command.h"
#include "ops/describe.h"
#include "ops/library.h"

static const char table_head[] = "| Op | Example and rule |\n|---|---|\n";

static void print_op(Invocation *call, const OpDef *def, bool every_example) {
    Text *out = call->out;
    const char *remarks = remarks_text(out->arena, def);
    text_format(out, "%s\n", signature_text(out->arena, def));
    if (*remarks)
        text_format(out, "    %s\n", remarks);
    for (const Shown *shown = show_examples(out->arena, call->diag, def); shown->call; shown++) {
        text_format(out, "    %s\n        %s%s\n", shown->call,
                    shown->is_composite ? "becomes " : "", shown->rule);
        if (!every_example)
            break;
    }
}

static void print_row(Invocation *call, const OpDef *def) {
    Text *out = call->out;
    const Shown *shown = show_examples(out->arena, call->diag, def);
    text_format(out, "| `%s` | ", signature_text(out->arena, def));
    if (shown->call)
        text_format(out, shown->is_composite ? "`%s` becomes %s" : "`%s`<br>`%s`", shown->call,
                    shown->rule);
    const char *remarks = remarks_text(out->arena, def);
    text_format(out, "%s%s |\n", shown->call && *remarks ? "<br>" : "", remarks);
}

static void print_family(Invocation *call, const OpFamily *family) {
    bool markdown = call->format == FORMAT_MARKDOWN;
    text_format(call->out, "%s %s\n\n%s", markdown ? "###" : "#", family->title,
                markdown ? table_head : "");
    EACH (def, *family)
        if (markdown)
            print_row(call, def);
        else
            print_op(call, def, false);
}

static Status print_one(Invocation *call, const char *name) {
    const OpDef *def = op_find(library_new(call->arena), name);
    if (!def) {
        Nearest nearest = {.typed = name};
        op_offer_names(&nearest);
        fail(call->diag, NOWHERE, TAG_NAME, "unknown op `%s`", name);
        diag_suggest(call->diag, &nearest);
        return STATUS_ERROR;
    }
    text_add(call->out, call->format == FORMAT_MARKDOWN ? table_head : "");
    for (; def; def = next_overload(def))
        if (call->format == FORMAT_MARKDOWN)
            print_row(call, def);
        else
            print_op(call, def, true);
    return call->diag->list.count ? STATUS_ERROR : STATUS_YES;
}

static Status run(Invocation *call) {
    if (call->operands[0])
        return print_one(call, call->operands[0]);
    for (const OpFamily *const *family = op_families; *family; family++) {
        text_add(call->out, family == op_families ? "" : "\n");
        print_family(call, *family);
    }
    return call->diag->list.count ? STATUS_ERROR : STATUS_YES;
}

const Command command_ops = {
    .name = "ops",
    .operands = {"[NAME]"},
    .summary = "List the ops with their arguments and sharding rules",
    .details = "A rule depends on the shapes and arguments, so each is shown for an example.\n"
               "With NAME, it shows all of that op's examples.\n",
    .formats = {[FORMAT_MARKDOWN] = true},
    .run = run,
};
