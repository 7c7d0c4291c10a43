#include "ops/gradient.h"

#include "ops/body.h"
#include "ops/library.h"
#include "ops/script.h"
#include "ops/values.h"

#include <string.h>

bool op_has_gradient(const Op *op) {
    return !bound_of(op->call)->call.def->no_gradient;
}

bool op_states_gradient(const Op *op) {
    const OpDef *def = bound_of(op->call)->call.def;
    return def->gradient.count || def->differentiate;
}

// The op's arguments; `count`, which follows a run-time size if one of its factors does; and
// `unsharded`, for a meaning that can then do without it.
static Locals names_of_op(Builder *builder, const Op *op) {
    const Rule *rule = op->call->rule;
    Locals names = names_of_call(builder, bound_of(op->call), op->operands);
    Value count = int_value(1);
    EACH (factor, rule->factors)
        if (factor->adjustments & SG_ADJUST_COUNT) {
            count.integer *= factor->size;
            count.varies = factor->varies ? factor->varies : count.varies;
        }
    names_set(&names, "count", count);
    names_set(&names, "count_varies", bool_value(count.varies != NULL));
    names_set(&names, "unsharded", bool_value(true));
    return names;
}

// Sums over what was broadcast, and undoes type promotion.
static bool fit(Builder *builder, Value grad, const Tensor *input, Tensor **fitted) {
    if (grad.tensor->shape != input->shape &&
        !APPLY(builder, &grad, "sum_to_size", grad,
               shape_value(builder->graph->arena, input->shape)))
        return false;
    if (grad.tensor->dtype != input->dtype &&
        !APPLY(builder, &grad, "to", grad, string_value(sg_dtype_name(input->dtype))))
        return false;
    *fitted = grad.tensor;
    return true;
}

// `grad` and `result` are lists for an op that cuts a tensor up. One that also gives integers, as
// `topk` does, has them in `indices`.
static bool name_results(Locals *names, const Op *op, Tensor *const *grads) {
    Arena *arena = names->builder->graph->arena;
    const Rule *rule = op->call->rule;
    Tensor **results = op->results.at;
    Tensor *last = results[rule->result_count - 1];
    if (!bound_of(op->call)->returns_list || !sg_dtype_is_float(last->dtype)) {
        names_set(names, "grad", tensor_value(grads[0]));
        names_set(names, "result", tensor_value(results[0]));
        if (rule->result_count > 1)
            names_set(names, "indices", tensor_value(last));
        return true;
    }
    Tensor **filled = NEW_ARRAY(arena, Tensor *, rule->result_count);
    for (int i = 0; i < rule->result_count; i++) {
        Value grad = tensor_value(grads[i]);
        if (!grads[i] && !APPLY(names->builder, &grad, "zeros_like", tensor_value(results[i])))
            return false;
        filled[i] = grad.tensor;
    }
    names_set(names, "grad", tensors_value(arena, filled, rule->result_count));
    names_set(names, "result", tensors_value(arena, results, rule->result_count));
    return true;
}

static bool wants_any(const Named *named, const bool *wanted) {
    size_t count;
    const Value *elements = elements_of(&named->value, &count);
    for (size_t i = 0, port = (size_t)named->first_input; named->first_input >= 0 && i < count; i++)
        if (elements[i].kind == VALUE_TENSOR && wanted[port++])
            return true;
    return false;
}

static const char *prefixed(Arena *arena, const char *prefix, const char *name) {
    Text text = {.arena = arena};
    text_add(&text, prefix);
    text_add(&text, name);
    return text_string(&text);
}

// The statements see `d_NAME` as true, before they assign it, where that gradient is wanted.
static bool run_gradient(Builder *builder, const Op *op, Tensor *const *result_grads,
                         const bool *wanted, Value *grads) {
    Arena *arena = builder->graph->arena;
    const Bound *bound = bound_of(op->call);
    Locals names = names_of_op(builder, op);
    Strings targets = {0};
    VEC(int) ports = {0};
    EACH (named, bound->values)
        if (wants_any(named, wanted)) {
            PUSH(arena, targets, prefixed(arena, "d_", named->name));
            PUSH(arena, ports, named->first_input);
            names_set(&names, targets.at[targets.count - 1], bool_value(true));
        }
    if (!name_results(&names, op, result_grads) ||
        !script_run(&names, bound->call.def->gradient, targets.at, targets.count))
        return false;
    for (size_t t = 0; t < targets.count; t++) {
        size_t count;
        const Value *elements = elements_of(names_get(&names, targets.at[t]), &count);
        for (size_t i = 0; i < count; i++)
            grads[(size_t)ports.at[t] + i] = elements[i];
    }
    return true;
}

static bool append_gradients(Builder *builder, const Op *op, Tensor *const *result_grads,
                             const bool *wanted, Tensor **input_grads) {
    const OpDef *def = bound_of(op->call)->call.def;
    int input_count = op->call->rule->input_count;
    Value *grads = NEW_ARRAY(builder->graph->arena, Value, input_count);
    if (def->gradient.count && !run_gradient(builder, op, result_grads, wanted, grads))
        return false;
    for (int i = 0; i < input_count; i++) {
        if (!wanted[i])
            continue;
        if (def->differentiate && !def->differentiate(builder, op, result_grads[0], i, &grads[i]))
            return false;
        if (grads[i].kind == VALUE_TENSOR &&
            !fit(builder, grads[i], op->operands[i], &input_grads[i]))
            return false;
    }
    return true;
}

// Its inputs are the op's operands and then the results' gradients, or stand-ins for missing ones.
static Body *trace_gradients(Builder *builder, const Op *op, Tensor *const *result_grads,
                             const bool *wanted) {
    Arena *arena = builder->graph->arena;
    const Rule *rule = op->call->rule;
    Body *body = body_begin(builder);
    for (int port = 0; port < rule->input_count + rule->result_count; port++)
        body_add_input(builder, body, rule->ports.at[port].dtype, rule->ports.at[port].shape);
    Tensor **grads = NEW_ARRAY(arena, Tensor *, rule->result_count);
    for (int r = 0; r < rule->result_count; r++) {
        const Port *port = &rule->ports.at[rule->input_count + r];
        Tensor *grad = body_add_input(builder, body, port->dtype, port->shape);
        grads[r] = result_grads[r] ? grad : NULL;
    }
    body->results.at = NEW_ARRAY(arena, Tensor *, rule->input_count);
    body->results.count = (size_t)rule->input_count;
    Op stand_in = op_of(op->call, body->inputs.at);
    bool ok = append_gradients(builder, &stand_in, grads, wanted, body->results.at);
    body_end(builder, body);
    return ok ? body : NULL;
}

// Alike ops have alike gradients, so these are worked out once and then copied.
Tensor **op_differentiate(Builder *builder, const Op *op, Tensor *const *result_grads,
                          const bool *wanted) {
    Library *library = builder->library;
    const Rule *rule = op->call->rule;
    size_t results = (size_t)rule->result_count, operands = (size_t)rule->input_count + results;
    Text key = {.arena = library->arena};
    text_bytes(&key, (const char *)&op->call, sizeof op->call);
    text_bytes(&key, (const char *)wanted, (size_t)rule->input_count * sizeof *wanted);
    for (size_t r = 0; r < results; r++)
        text_char(&key, (char)(result_grads[r] != NULL));
    void **body = map_slot(library->arena, &library->gradients, key.at, key.count);
    if (!*body)
        *body = trace_gradients(builder, op, result_grads, wanted);
    Tensor **inputs = NEW_ARRAY(library->arena, Tensor *, operands + results);
    memcpy(inputs, op->operands, operands * sizeof *inputs);
    memcpy(inputs + operands, result_grads, results * sizeof *inputs);
    return *body ? body_replay(builder, *body, inputs, op->source) : NULL;
}

Tensor **op_unfold(Builder *builder, const Op *op) {
    const Bound *bound = bound_of(op->call);
    if (bound->body)
        return body_replay(builder, bound->body, op->operands, op->source);
    if (!bound->call.def->decomposition.count) {
        fail(builder->diag, op->source, TAG_UNSUPPORTED, "%s has no gradient", op->call->op_name);
        if (!reference_exists(op->call))
            diag_help(builder->diag, "give the custom op `ops` that say what it computes");
        return NULL;
    }
    Locals names = names_of_op(builder, op);
    if (!script_run(&names, bound->call.def->decomposition, (const char *[]){"result"}, 1))
        return NULL;
    size_t count;
    const Value *values = elements_of(names_get(&names, "result"), &count);
    Tensor **results = NEW_ARRAY(builder->graph->arena, Tensor *, count);
    for (size_t i = 0; i < count; i++)
        results[i] = values[i].tensor;
    return results;
}
