// Recurrent networks, unrolled into their cells: a plan can then split any dimension but time.
#include "ops/infer.h"
#include "ops/library.h"

// One layer in one direction. `weights` are those of its cell, and then any projection of an LSTM's
// `h`. It takes `states` to their final values, and gives `h` at each step.
static bool run_layer(Inference *in, const Value *steps, bool reversed, Value weights,
                      Value states[2], Value *outputs) {
    Builder *builder = in->builder;
    const char *cell = arena_format(in->arena, "%s_cell", in->bound->def->name);
    const Value *w = weights.list.at, none = {0};
    bool has_biases = weights.list.count > 3, projects = weights.list.count % 2;
    size_t length = steps->list.count;
    Value *hidden = NEW_ARRAY(in->arena, Value, length), next;
    for (size_t i = 0; i < length; i++) {
        size_t t = reversed ? length - 1 - i : i;
        if (!APPLY(builder, &next, cell, steps->list.at[t],
                   in->variant ? list_value(states, 2) : *states, w[0], w[1],
                   has_biases ? w[2] : none, has_biases ? w[3] : none))
            return false;
        for (int s = 0; s <= in->variant; s++)
            states[s] = in->variant ? next.list.at[s] : next;
        if (projects && !APPLY(builder, states, "linear", *states, w[weights.list.count - 1]))
            return false;
        hidden[t] = *states;
    }
    return APPLY(builder, outputs, "stack", list_value(hidden, length),
                 int_value(flag_argument(in->bound, "batch_first")));
}

// The variant is true for an LSTM, which has two states.
static bool infer_network(Inference *in) {
    Builder *builder = in->builder;
    const Value *hx = argument(in->bound, "hx"), *params = argument(in->bound, "params");
    int time = flag_argument(in->bound, "batch_first"), state_count = 1 + in->variant;
    int64_t directions = 1 + flag_argument(in->bound, "bidirectional");
    int64_t runs = saturating_mul(max_of(int_argument(in->bound, "num_layers"), 0), directions);
    size_t each = flag_argument(in->bound, "has_biases") ? 4 : 2;
    each += in->variant && runs && params->list.count / (size_t)runs > each;
    if (!need_rank(in, "input", 3, 3) || !need_fixed(in, size_of(in, 0, time)))
        return false;
    if (!runs || hx->list.count != (size_t)state_count || params->list.count % each ||
        params->list.count / each != (size_t)runs)
        return refuse(in, "needs %d in `hx`, and %zu `params` for each layer and direction",
                      state_count, each);
    Value results[3] = {*argument(in->bound, "input")}, *x = results, steps, outputs[2], states[2];
    Value *finals = NEW_ARRAY(in->arena, Value, 2 * runs);
    bool drops = flag_argument(in->bound, "train") && flag_argument(in->bound, "dropout");
    for (int64_t run = 0; run < runs; run++) {
        bool reversed = run % directions;
        if (!reversed &&
            ((run && drops && !APPLY(builder, x, "dropout", *x, *argument(in->bound, "dropout"))) ||
             !APPLY(builder, &steps, "unbind", *x, int_value(time))))
            return false;
        for (int s = 0; s < state_count; s++)
            if (!need_same_size(in, size_of(in, 1 + s, 0), fixed_size(runs), "their layers") ||
                !APPLY(builder, &states[s], "select", hx->list.at[s], int_value(0), int_value(run)))
                return false;
        if (!run_layer(in, &steps, reversed, list_value(params->list.at + (size_t)run * each, each),
                       states, &outputs[reversed]))
            return false;
        finals[run] = states[0], finals[runs + run] = states[in->variant];
        *x = outputs[0];
        if (reversed && !APPLY(builder, x, "cat", list_value(outputs, 2), int_value(-1)))
            return false;
    }
    for (int s = 0; s < state_count; s++)
        if (!APPLY(builder, &results[1 + s], "stack", list_value(finals + s * runs, (size_t)runs)))
            return false;
    in->answer =
        list_value(arena_copy(in->arena, results, sizeof results), 1 + (size_t)state_count);
    return true;
}

#include "ops/lib/recurrent.inc"
