#include "lock/arguments.h"

#include "base/words.h"
#include "report/spelling.h"

#include <string.h>

// A None says something only before a tensor, whose place it shows.
static Strings settings_of(Arena *arena, const Call *call) {
    int last_tensor = -1;
    for (int i = 0; i < call->arg_count; i++)
        last_tensor = call->args[i].kind == SG_ARG_TENSORS ? i : last_tensor;
    Strings settings = {0};
    for (int i = 0; i < call->arg_count; i++) {
        const sg_arg *arg = &call->args[i];
        if (arg->kind != SG_ARG_TENSORS && (arg->kind != SG_ARG_NONE || i < last_tensor))
            PUSH(arena, settings, argument_text(arena, arg));
    }
    for (int i = 0; call->rule->is_custom && i < call->rule->input_count; i++)
        if (call->rule->ports.at[i].written_by)
            PUSH(arena, settings, arena_format(arena, "in_place=%d", i));
    return settings;
}

Arguments arguments_new(Arena *arena, const Graph *graph) {
    Arguments arguments = {.arena = arena};
    EACH (op, graph->ops) {
        if ((*op)->phase == PHASE_UPDATE && has_word("adamw sgd", ' ', (*op)->call->op_name)) {
            Strings settings = settings_of(arena, (*op)->call);
            PUSH(arena, arguments.optimizer, (*op)->call->op_name);
            EACH (setting, settings)
                PUSH(arena, arguments.optimizer, *setting);
            break;
        }
    }
    return arguments;
}

static bool is_optimizers(const Strings *optimizer, const Call *call, Strings settings) {
    bool same = optimizer->count == 1 + settings.count && !strcmp(optimizer->at[0], call->op_name);
    for (size_t i = 0; same && i < settings.count; i++)
        same = !strcmp(optimizer->at[1 + i], settings.at[i]);
    return same;
}

Strings arguments_of(Arguments *arguments, const Op *op) {
    Arena *arena = arguments->arena;
    void **known = map_slot(arena, &arguments->settings, &op->call, sizeof op->call);
    if (!*known) {
        Strings settings = settings_of(arena, op->call);
        if (is_optimizers(&arguments->optimizer, op->call, settings))
            settings.count = 0;
        *known = arena_copy(arena, &settings, sizeof settings);
    }
    const Strings *settings = *known;
    arguments->list.count = 0;
    for (int i = 0; i < op->call->rule->input_count; i++)
        PUSH(arena, arguments->list, op->operands[i]->name);
    EACH (setting, *settings)
        PUSH(arena, arguments->list, *setting);
    return arguments->list;
}
