#include "base/nearest.h"
#include "cli/command.h"
#include "lock/lock.h"
#include "lock/unfold.h"
#include "report/explain.h"

#include <string.h>

// Statistics are the plan's own, and not in the graph.
static const Tensor *tensor_called(const Plan *plan, const char *name) {
    for (size_t i = plan->graph->tensors.count; i < plan->tensors.count; i++)
        if (!strcmp(plan->tensors.at[i]->name, name))
            return plan->tensors.at[i];
    return map_find_name(&plan->graph->names, name);
}

// A name may be pasted from a report: a fold stands for its first layer, and a move for its tensor.
static const Tensor *find_pasted(Arena *arena, const Plan *plan, const char *typed) {
    const char *gap = strstr(typed, ",…");
    if (gap)
        typed = arena_format(arena, "%.*s%s", (int)(gap - typed), typed, gap + strlen(",…"));
    FoldedName folded;
    if (!folded_name_read(arena, typed, &folded))
        return NULL;
    int32_t numbers[FOLD_DEPTH];
    const char *name = folded_name_first(arena, &folded, numbers);
    const Tensor *tensor = tensor_called(plan, name);
    return tensor ? tensor : tensor_called(plan, move_tensor_name(arena, name));
}

static const Tensor *find_tensor(Invocation *call, const Plan *plan, const char *typed) {
    const Tensor *found = tensor_called(plan, typed);
    found = found ? found : find_pasted(call->arena, plan, typed);
    if (found)
        return found;
    Nearest nearest = {.typed = typed};
    EACH (tensor, plan->tensors) {
        nearest_offer(&nearest, (*tensor)->name);
        EACH (alias, (*tensor)->aliases)
            nearest_offer(&nearest, *alias);
    }
    fail(call->diag, NOWHERE, TAG_NAME, "the plan has no tensor `%s`", typed);
    diag_suggest(call->diag, &nearest);
    return NULL;
}

static Status run(Invocation *call) {
    const Plan *plan = invocation_plan(call, call->operands[0]);
    const Tensor *tensor = plan ? find_tensor(call, plan, call->operands[1]) : NULL;
    if (!tensor)
        return STATUS_ERROR;
    tensor_explain(&(Page){call->out, .colour = call->colour}, plan, tensor);
    return STATUS_YES;
}

const Command command_explain = {
    .name = "explain",
    .operands = {"PLAN", "TENSOR"},
    .summary = "Say why a tensor has its layout and its collectives",
    .details =
        "For each mesh axis, it follows the steps from a pin to the tensor. It then gives the\n"
        "cause of each move, and the cost of the best plan with another layout.\n",
    .reads_plan = true,
    .run = run,
};
