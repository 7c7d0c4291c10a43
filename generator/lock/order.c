#include "lock/order.h"

#include "emit/shared.h"

#include <string.h>

// `own` for the tensor's own layout, else the step that made the copy: `op`, or `all_gather.2`.
static const char *copy_name(const Plan *plan, const TensorValue *copy) {
    if (copy == plan->homes[copy->tensor->index])
        return "own";
    const Step *maker = copy->made_by;
    return maker && maker->move ? strrchr(maker->id, ':') + 1 : "op";
}

static const char *call_fields(Arena *arena, const Plan *plan, const Step *step) {
    Text text = {.arena = arena};
    int count = step->op->call->rule->input_count;
    bool reads_copies = false;
    for (int i = 0; i < count; i++)
        reads_copies |= step->inputs[i] != plan->homes[step->inputs[i]->tensor->index];
    for (int i = 0; reads_copies && i < count; i++) {
        text_add(&text, i ? ", " : ", reads: [");
        text_add(&text, copy_name(plan, step->inputs[i]));
    }
    if (reads_copies)
        text_char(&text, ']');
    for (unsigned bit = 0, left = step->adjustments; left; bit++, left >>= 1) {
        if (left & 1)
            text_format(&text, "%s%s%s", left << bit == step->adjustments ? ", adjust: [" : ", ",
                        adjustment_name(bit), left == 1 ? "]" : "");
    }
    return text_string(&text);
}

Making *makings_of(Arena *arena, const Plan *plan) {
    Making *makings = NEW_ARRAY(arena, Making, plan->tensors.count);
    const char *previous = "";
    EACH (entry, plan->steps) {
        const Step *step = *entry;
        if (!step->op)
            continue;
        bool follows_input =
            step->op->call->rule->input_count && strcmp(step->op->operands[0]->name, previous) == 0;
        makings[step->outputs[0]->tensor->index] =
            (Making){follows_input ? NULL : previous, call_fields(arena, plan, step)};
        for (int i = 1; i < step->output_count; i++)
            makings[step->outputs[i]->tensor->index].fields =
                arena_format(arena, ", result: %d", i);
        previous = step->id;
    }
    return makings;
}

const char *move_after(const Plan *plan, const Step *step) {
    const char *previous = step->index ? plan->steps.at[step->index - 1]->id : "";
    return strcmp(previous, step->inputs[0]->tensor->name) == 0 ? NULL : previous;
}

// Locks of different releases are compared, so what goes into a digest is part of the format.
static uint64_t digest(uint64_t so_far, const char *name) {
    return so_far * 31 + hash_bytes(name, strlen(name));
}

void order_write(Text *out, const Tables *tables) {
    const sg_plan *plan = &tables->plan;
    uint64_t names = 0, outputs = 0;
    EACH (family, tables->named.list)
        names = digest(names, (*family)->pattern);
    for (int i = 0; i < plan->alias_count; i++)
        if (!is_intermediate(plan->aliases[i].name))
            names = digest(names, plan->aliases[i].name);
    for (int i = 0; i < plan->output_count; i++)
        outputs = digest(outputs, plan->tensors[plan->outputs[i]].name);
    text_format(out, "order: {names: \"%08x\", outputs: \"%08x\"}\n", (unsigned)names,
                (unsigned)outputs);
}
