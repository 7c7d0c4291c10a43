#include "ops/eval.h"

#include <math.h>
#include <string.h>

// Names that PyTorch code and YAML use as values, when the plan gives them no other meaning.
static bool find_constant(const char *name, Value *value) {
    static const struct {
        const char *name;
        double real;
    } constants[] = {{"nan", NAN},           {"math.nan", NAN},       {"torch.nan", NAN},
                     {"math.inf", INFINITY}, {"torch.inf", INFINITY}, {"math.pi", M_PI},
                     {"torch.pi", M_PI}};
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        if (strcmp(name, constants[i].name) == 0) {
            *value = (Value){.kind = VALUE_REAL, .real = constants[i].real};
            return true;
        }
    }
    if (strcmp(name, "null") == 0) {
        *value = (Value){.kind = VALUE_NONE};
        return true;
    }
    // A bare `half` or `long` is more likely a mistyped tensor than a type.
    sg_dtype dtype;
    if ((!strpbrk(name, ".0123456789") && strcmp(name, "bool") != 0) ||
        !dtype_from_name(name, &dtype))
        return false;
    *value = (Value){.kind = VALUE_STRING, .string = sg_dtype_name(dtype)};
    return true;
}

// The `x` of `x.shape` or `x.transpose(1, 2)`, when that is a tensor.
static const char *tensor_before_dot(Builder *builder, const Env *env, const char *name) {
    const char *dot = strrchr(name, '.');
    const char *owner = dot ? arena_string(builder->diag->arena, name, (size_t)(dot - name)) : NULL;
    Value value;
    return owner && env->find(env, owner, &value) && value.kind == VALUE_TENSOR ? owner : NULL;
}

static bool fail_unknown(Builder *builder, const Env *env, const Expr *expr) {
    Diag *diag = builder->diag;
    bool is_call = expr->kind == EXPR_CALL;
    fail(diag, expr->source, TAG_NAME, "unknown %s `%s`", is_call ? "op" : "name", expr->name);
    const char *owner = tensor_before_dot(builder, env, expr->name);
    if (owner && is_call)
        return diag_help(diag, "write a method as a call with the tensor first: %s(%s, ...)",
                         expr->name + strlen(owner) + 1, owner);
    if (owner)
        diag_note(diag,
                  "tensors have no attributes: take sizes from `dims`, and transpose by a call");
    Nearest nearest = {.typed = expr->name};
    if (env->offer)
        env->offer(env, expr, &nearest);
    if (is_call)
        op_offer_names(&nearest);
    return diag_suggest(diag, &nearest);
}

static bool eval_list(Builder *builder, const Env *env, const Expr *expr, Value *value) {
    Value *items = NEW_ARRAY(builder->graph->arena, Value, expr->operands.count);
    for (size_t i = 0; i < expr->operands.count; i++)
        if (!eval(builder, env, expr->operands.at[i], &items[i]))
            return false;
    *value = (Value){.kind = VALUE_LIST, .list = {items, expr->operands.count}};
    return true;
}

static bool apply(Builder *builder, const Env *env, const Expr *expr, const Argument *args,
                  Value *value) {
    if (!builder->library)
        return fail(builder->diag, expr->source, TAG_SYNTAX,
                    "expected a number here, not a call of `%s`", expr->name);
    const OpDef *def = op_find(builder->library, expr->name);
    if (!def)
        return fail_unknown(builder, env, expr);
    return op_apply(builder, def, args, expr->operands.count, expr->source, value);
}

static bool eval_call(Builder *builder, const Env *env, const Expr *expr, Value *value) {
    size_t count = expr->operands.count;
    Argument few[8] = {0};
    Argument *args =
        count > COUNT_OF(few) ? NEW_ARRAY(builder->graph->arena, Argument, count) : few;
    bool plain = true;
    for (size_t i = 0; i < count; i++) {
        const Expr *operand = expr->operands.at[i];
        args[i] = (Argument){.keyword = operand->keyword, .source = operand->source};
        if (!eval(builder, env, operand, &args[i].value))
            return false;
        plain = plain && !operand->keyword && args[i].value.kind != VALUE_TENSOR;
    }
    const NumberFunction *function = plain ? number_function(expr->name, count) : NULL;
    if (!function)
        return apply(builder, env, expr, args, value);
    return number_call(builder->diag, expr, function, args[0].value, args[count - 1].value, value);
}

// `*value` holds the first operand, and gets the result.
static bool eval_operator(Builder *builder, const Env *env, const Expr *expr, Value *value) {
    Argument args[2] = {{.value = *value, .source = expr->operands.at[0]->source}};
    args[1] = args[0];
    if (expr->operands.count == 2) {
        args[1].source = expr->operands.at[1]->source;
        if (!eval(builder, env, expr->operands.at[1], &args[1].value))
            return false;
    }
    if (value_is_number(args[0].value) && value_is_number(args[1].value))
        return number_operator(builder->diag, expr, args[0].value, args[1].value, value);
    for (size_t i = 0; i < 2; i++) {
        Value operand = args[i].value;
        if (operand.kind != VALUE_TENSOR && !value_is_number(operand))
            return fail(builder->diag, args[i].source, TAG_SHAPE,
                        "an operator takes numbers and tensors, not %s",
                        value_text(builder->diag->arena, operand));
    }
    return apply(builder, env, expr, args, value);
}

static bool eval_operand(Builder *builder, const Env *env, const Expr *expr, Value *value) {
    switch (expr->kind) {
    case EXPR_NAME:
        return env->find(env, expr->name, value) || find_constant(expr->name, value) ||
               fail_unknown(builder, env, expr);
    case EXPR_LIST:
        return eval_list(builder, env, expr, value);
    case EXPR_CALL:
        return eval_call(builder, env, expr, value);
    default:
        *value = expr->literal;
        return true;
    }
}

bool eval(Builder *builder, const Env *env, const Expr *expr, Value *value) {
    const Expr *step = expr_chain_start(expr);
    bool ok = eval_operand(builder, env, step, value);
    while (ok && step != expr) {
        step = step->chained;
        ok = eval_operator(builder, env, step, value);
    }
    return ok;
}
