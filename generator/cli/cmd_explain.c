#include "base/nearest.h"
#include "cli/command.h"
#include "lock/lock.h"
#include "lock/unfold.h"
#include "report/explain.h"

// A name may be pasted from a report: a fold stands for its first layer, and a move for its tensor.
static const Tensor *find_pasted(Arena *arena, const Graph *graph, const char *typed) {
    FoldedName folded;
    if (!folded_name_read(arena, typed, &folded))
        return NULL;
    int32_t numbers[FOLD_DEPTH];
    const char *name = folded_name_first(arena, &folded, numbers);
    const Tensor *tensor = map_find_name(&graph->names, name);
    return tensor ? tensor : map_find_name(&graph->names, move_tensor_name(arena, name));
}

static const Tensor *find_tensor(Invocation *call, const Graph *graph, const char *typed) {
    const Tensor *found = map_find_name(&graph->names, typed);
    found = found ? found : find_pasted(call->arena, graph, typed);
    if (found)
        return found;
    Nearest nearest = {.typed = typed};
    EACH (tensor, graph->tensors) {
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
    const Tensor *tensor = plan ? find_tensor(call, plan->graph, call->operands[1]) : NULL;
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
