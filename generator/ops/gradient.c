// An op's gradient is traced once for each call and each choice of wanted inputs, on stand-ins for
// its operands, and that body is then copied for every such op: 80 alike layers run the script
// once.
//
// A script need not undo broadcasting or promotion. For `mul` of f32 [5, 6] and bf16 [6], the line
// `d_other = grad * input` gives f32 [5, 6]; `fit` adds a `sum_to_size` and a cast. It sees the
// conjugates of complex operands, which makes that line right for those too.
#include "ops/gradient.h"

#include "ops/body.h"
#include "ops/library.h"
#include "ops/reference.h"
#include "ops/script.h"
#include "ops/values.h"

#include <string.h>

bool op_has_gradient(const Op *op) {
    return !op->call->bound->def->no_gradient;
}

bool op_states_gradient(const Op *op) {
    const OpDef *def = op->call->bound->def;
    return def->gradient.count || def->differentiate;
}

// The op's arguments; `count`, which follows a run-time size if one of its factors does; and
// `unsharded`, for a decomposition that can then do without it.
static Locals locals_of_op(Builder *builder, const Op *op) {
    const Rule *rule = op->call->rule;
    Locals locals = locals_of_call(builder, op->call->bound, op->inputs.at);
    Size count = fixed_size(1);
    EACH (factor, rule->factors)
        if (factor->adjustments & SG_ADJUST_COUNT)
            count = size_mul(count, (Size){factor->size, factor->varies});
    locals_set(&locals, "count", size_value(count));
    locals_set(&locals, "count_varies", bool_value(count.varies != NULL));
    locals_set(&locals, "unsharded", bool_value(true));
    return locals;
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
static bool name_results(Locals *locals, const Op *op, Tensor *const *grads) {
    Arena *arena = locals->builder->graph->arena;
    Tensor **results = op->results.at;
    int count = (int)op->results.count;
    Tensor *last = results[count - 1];
    if (!op->call->bound->returns_list || !is_inexact(last->dtype)) {
        locals_set(locals, "grad", tensor_value(grads[0]));
        locals_set(locals, "result", tensor_value(results[0]));
        if (count > 1)
            locals_set(locals, "indices", tensor_value(last));
        return true;
    }
    Tensor **filled = NEW_ARRAY(arena, Tensor *, count);
    for (int i = 0; i < count; i++) {
        Value grad = tensor_value(grads[i]);
        if (!grads[i] && !APPLY(locals->builder, &grad, "zeros_like", tensor_value(results[i])))
            return false;
        filled[i] = grad.tensor;
    }
    locals_set(locals, "grad", tensors_value(arena, filled, count));
    locals_set(locals, "result", tensors_value(arena, results, count));
    return true;
}

static bool wants_any(const NamedValue *named, const bool *wanted) {
    size_t count;
    const Value *elements = elements_of(&named->value, &count);
    for (size_t i = 0, port = (size_t)named->first_input; named->first_input >= 0 && i < count; i++)
        if (elements[i].kind == VALUE_TENSOR && wanted[port++])
            return true;
    return false;
}

// The statements see `d_NAME` as true, before they assign it, where that gradient is wanted.
static bool run_gradient(Builder *builder, const Op *op, Tensor *const *result_grads,
                         const bool *wanted, Value *grads) {
    Arena *arena = builder->graph->arena;
    const BoundCall *bound = op->call->bound;
    Locals locals = locals_of_op(builder, op);
    Strings targets = {0};
    VEC(int) ports = {0};
    EACH (named, bound->values)
        if (wants_any(named, wanted)) {
            PUSH(arena, targets, arena_format(arena, "d_%s", named->name));
            PUSH(arena, ports, named->first_input);
            locals_set(&locals, targets.at[targets.count - 1], bool_value(true));
        }
    if (!name_results(&locals, op, result_grads) ||
        !script_run(&locals, bound->def->gradient, targets.at, targets.count))
        return false;
    for (size_t t = 0; t < targets.count; t++) {
        size_t count;
        const Value *elements = elements_of(locals_get(&locals, targets.at[t]), &count);
        for (size_t i = 0; i < count; i++)
            grads[(size_t)ports.at[t] + i] = elements[i];
    }
    return true;
}

static bool append_gradients(Builder *builder, const Op *op, Tensor *const *result_grads,
                             const bool *wanted, Tensor **input_grads) {
    const OpDef *def = op->call->bound->def;
    int input_count = (int)op->inputs.count;
    Value *grads = NEW_ARRAY(builder->graph->arena, Value, input_count);
    if (def->gradient.count && !run_gradient(builder, op, result_grads, wanted, grads))
        return false;
    for (int i = 0; i < input_count; i++) {
        if (!wanted[i])
            continue;
        if (def->differentiate && !def->differentiate(builder, op, result_grads[0], i, &grads[i]))
            return false;
        if (grads[i].kind == VALUE_TENSOR &&
            !fit(builder, grads[i], op->inputs.at[i], &input_grads[i]))
            return false;
    }
    return true;
}

// Those that the gradient does not read are dropped with the rest of what is unused.
static bool conjugate_operands(Builder *builder, const Op *op) {
    for (size_t i = 0; i < op->inputs.count + op->results.count; i++) {
        Value operand = tensor_value(op->operands[i]);
        if (sg_dtype_is_complex(operand.tensor->dtype) &&
            !APPLY(builder, &operand, "conj", operand))
            return false;
        op->operands[i] = operand.tensor;
    }
    return true;
}

// Its inputs are the op's operands and then the results' gradients, or stand-ins for missing ones.
static Body *trace_gradients(Builder *builder, const Op *op, Tensor *const *result_grads,
                             const bool *wanted) {
    Arena *arena = builder->graph->arena;
    Body *body = body_begin(builder);
    EACH (input, op->inputs)
        body_add_input(builder, body, (*input)->dtype, (*input)->shape);
    EACH (result, op->results)
        body_add_input(builder, body, (*result)->dtype, (*result)->shape);
    Tensor **grads = NEW_ARRAY(arena, Tensor *, op->results.count);
    for (size_t r = 0; r < op->results.count; r++) {
        const Tensor *result = op->results.at[r];
        Tensor *grad = body_add_input(builder, body, result->dtype, result->shape);
        grads[r] = result_grads[r] ? grad : NULL;
    }
    body->results.count = op->inputs.count;
    body->results.at = NEW_ARRAY(arena, Tensor *, body->results.count);
    Op stand_in =
        op_of(op->call, arena_copy(arena, body->inputs.at, body->inputs.count * sizeof(Tensor *)));
    bool ok = conjugate_operands(builder, &stand_in) &&
              append_gradients(builder, &stand_in, grads, wanted, body->results.at);
    body_end(builder, body);
    return ok ? body : NULL;
}

Tensor **op_differentiate(Builder *builder, const Op *op, Tensor *const *result_grads,
                          const bool *wanted) {
    Library *library = builder->library;
    size_t results = op->results.count, operands = op->inputs.count + results;
    Text key = {.arena = library->arena};
    text_bytes(&key, (const char *)&op->call, sizeof op->call);
    text_bytes(&key, (const char *)wanted, op->inputs.count * sizeof *wanted);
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

// The steps of an op's backward pass all get its one seed, so they can repeat only its first draw.
static bool check_one_draw(Builder *builder, const Op *op) {
    size_t draws = 0;
    EACH (inner, op->call->bound->body->ops)
        draws += op_is_random(*inner);
    if (draws < 2)
        return true;
    fail(builder->diag, op->source, TAG_UNSUPPORTED,
         "%s has %zu random ops, and a backward pass can repeat only one", op->call->op_name,
         draws);
    return diag_help(builder->diag, "give each a custom op of its own, or drop the `rule`");
}

Tensor **op_decompose(Builder *builder, const Op *op) {
    const BoundCall *bound = op->call->bound;
    if (bound->body)
        return check_one_draw(builder, op)
                   ? body_replay(builder, bound->body, op->inputs.at, op->source)
                   : NULL;
    if (!bound->def->decomposition.count) {
        fail(builder->diag, op->source, TAG_UNSUPPORTED, "%s has no gradient", op->call->op_name);
        if (!reference_exists(op->call))
            diag_help(builder->diag, "give the custom op `ops` that say what it computes");
        return NULL;
    }
    Locals locals = locals_of_op(builder, op);
    return decomposition_run(&locals, "result", op->results.count);
}
