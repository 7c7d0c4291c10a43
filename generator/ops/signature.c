#include "ops/signature.h"

#include "base/words.h"
#include "ops/eval.h"
#include "ops/values.h"

#include <string.h>

static const struct {
    const char *word, *description;
    bool is_list;
    ParamType element;
} types[] = {
    [PARAM_TENSOR] = {"tensor", "a tensor", false, 0},
    [PARAM_FLOAT] = {"float", "a floating-point tensor", false, 0},
    [PARAM_INDEX] = {"index", "an integer tensor", false, 0},
    [PARAM_MASK] = {"mask", "a bool tensor", false, 0},
    [PARAM_OPERAND] = {"operand", "a tensor or a number", false, 0},
    [PARAM_TENSORS] = {"tensors", "a list of tensors", true, PARAM_TENSOR},
    [PARAM_INDICES] = {"indices", "a list of integer tensors and Nones", true, PARAM_TENSOR},
    [PARAM_LIKE] = {"like", "a tensor", false, 0},
    [PARAM_INT] = {"int", "an integer", false, 0},
    [PARAM_INTS] = {"ints", "an integer or a list of them", true, PARAM_INT},
    [PARAM_SIZE] = {"size", "a whole number", false, 0},
    [PARAM_SIZES] = {"sizes", "a list of whole numbers", true, PARAM_SIZE},
    [PARAM_NUMBER] = {"number", "a number", false, 0},
    [PARAM_NUMBERS] = {"numbers", "a number or a list of them", true, PARAM_NUMBER},
    [PARAM_EXTENT] = {"extent", "a number", false, 0},
    [PARAM_BOOL] = {"bool", "true or false", false, 0},
    [PARAM_BAND] = {"band", "a list of two integers", true, PARAM_INT},
    [PARAM_HINT] = {"hint", "true or false", false, 0},
    [PARAM_DTYPE] = {"dtype", "an element type, such as \"bf16\"", false, 0},
    [PARAM_STRING] = {"str", "a string", false, 0},
    [PARAM_NONE] = {"none", "None", false, 0},
};

// PyTorch's keywords for where and how a result is stored, which is the plan's business.
static const char ignored_keywords[] =
    "device layout pin_memory memory_format requires_grad non_blocking copy inplace";

static bool find_nothing(const Env *env, const char *name, Value *value) {
    (void)env, (void)name, (void)value;
    return false;
}

static bool parse_param(Builder *builder, const char *text, Param *param) {
    Arena *arena = builder->graph->arena;
    Strings sides = split_text(arena, text, '=');
    Strings declared = split_text(arena, sides.at[0], ':');
    param->spellings = declared.at[0];
    param->name = arena_string(arena, param->spellings, strcspn(param->spellings, "|"));
    if (declared.count > 1) {
        param->choices = declared.at[1];
        while (param->type < PARAM_CHOICE && strcmp(types[param->type].word, param->choices) != 0)
            param->type++;
    }
    param->has_default = sides.count > 1;
    if (!param->has_default)
        return true;
    Expr *expr = parse_expression(arena, builder->diag, sides.at[1], NOWHERE);
    return expr && eval(builder, &(Env){.find = find_nothing}, expr, &param->default_value);
}

bool signature_parse(Builder *builder, const char *text, Signature *signature) {
    Arena *arena = builder->graph->arena;
    bool positional = true;
    Strings pieces = split_text(arena, text, ',');
    EACH (piece, pieces) {
        Param param = {0};
        if (!strcmp(*piece, "*") || !**piece) {
            positional = false;
            continue;
        }
        if (!parse_param(builder, *piece, &param))
            return false;
        PUSH(arena, signature->params, param);
        signature->positional_count += positional;
    }
    return true;
}

static bool tensor_fits(ParamType type, sg_dtype dtype) {
    switch (type) {
    case PARAM_FLOAT:
        return sg_dtype_is_float(dtype);
    case PARAM_INDEX:
        return !is_inexact(dtype) && dtype != SG_BOOL;
    case PARAM_MASK:
        return dtype == SG_BOOL;
    default:
        return type <= PARAM_LIKE;
    }
}

static bool convert_integer(Value *value) {
    int64_t whole;
    if (value->kind == VALUE_REAL && value_whole(*value, &whole))
        *value = int_value(whole);
    return value->kind == VALUE_INT;
}

static bool convert_dtype(Value *value) {
    sg_dtype dtype;
    if (value->kind != VALUE_STRING || !dtype_from_name(value->string, &dtype))
        return false;
    value->string = sg_dtype_name(dtype);
    return true;
}

static bool convert_element(const Param *param, ParamType type, Value *value) {
    if (value->kind == VALUE_TENSOR)
        return tensor_fits(type, value->tensor->dtype);
    switch (type) {
    case PARAM_INT:
    case PARAM_SIZE:
        return convert_integer(value);
    case PARAM_OPERAND:
    case PARAM_NUMBER:
    case PARAM_EXTENT:
        return value_is_number(*value);
    case PARAM_BOOL:
    case PARAM_HINT:
        if (value->kind == VALUE_INT && (value->integer == 0 || value->integer == 1))
            *value = bool_value(value->integer);
        return value->kind == VALUE_BOOL;
    case PARAM_DTYPE:
        return convert_dtype(value);
    case PARAM_STRING:
        return value->kind == VALUE_STRING;
    case PARAM_CHOICE:
        return value->kind == VALUE_STRING && has_word(param->choices, '|', value->string);
    default:
        return value->kind == VALUE_NONE && param->type == PARAM_INDICES;
    }
}

static const char *describe(Arena *arena, const Value *value) {
    if (value->kind != VALUE_TENSOR)
        return value_text(arena, *value);
    return arena_format(arena, "a tensor of type %s and shape %s",
                        sg_dtype_name(value->tensor->dtype),
                        shape_text(arena, value->tensor->shape));
}

typedef struct Binding {
    Builder *builder;
    const Signature *signature;
    const char *op_name;
    Value *values;
    bool *given;
} Binding;

static bool check_element(const Binding *binding, const Param *param, ParamType type, Value *value,
                          Source source) {
    Diag *diag = binding->builder->diag;
    if (!convert_element(param, type, value))
        return !binding->signature->fallback &&
               fail(diag, source, TAG_SHAPE, "`%s` of %s must be %s, not %s", param->name,
                    binding->op_name,
                    type == PARAM_CHOICE ? arena_format(diag->arena, "one of %s", param->choices)
                                         : types[param->type].description,
                    describe(diag->arena, value));
    if (value_varies(*value) && type != PARAM_SIZE && type != PARAM_EXTENT && type != PARAM_OPERAND)
        return fail(diag, source, TAG_UNSUPPORTED,
                    "`%s` of %s cannot follow the run-time size `%s`", param->name,
                    binding->op_name, value->varies->table.text);
    return true;
}

static bool is_list_type(const Param *param) {
    return param->type != PARAM_CHOICE && types[param->type].is_list;
}

static bool set_param(const Binding *binding, size_t index, Value value, Source source) {
    const Param *param = &binding->signature->params.at[index];
    if (binding->given[index])
        return fail(binding->builder->diag, source, TAG_SYNTAX, "%s is given `%s` twice",
                    binding->op_name, param->name);
    binding->given[index] = true;
    if (value.kind == VALUE_NONE && param->has_default && param->default_value.kind == VALUE_NONE)
        return true;
    binding->values[index] = value;
    if (!is_list_type(param))
        return check_element(binding, param, param->type, &binding->values[index], source);

    if (index == 0 && param->type == PARAM_TENSORS && value.kind == VALUE_TENSOR)
        return fail(binding->builder->diag, source, TAG_SHAPE,
                    "`%s` of %s must be a list of tensors, in brackets", param->name,
                    binding->op_name);
    size_t count;
    const Value *given = elements_of(&value, &count);
    Value *elements = NEW_ARRAY(binding->builder->graph->arena, Value, count);
    binding->values[index] = (Value){.kind = VALUE_LIST, .list = {elements, count}};
    for (size_t i = 0; i < count; i++) {
        elements[i] = given[i];
        if (!check_element(binding, param, types[param->type].element, &elements[i], source))
            return false;
    }
    return true;
}

static bool set_keyword(const Binding *binding, const Argument *arg) {
    const Signature *signature = binding->signature;
    // PyTorch takes NumPy's words for these two everywhere.
    const char *keyword = !strcmp(arg->keyword, "axis")       ? "dim"
                          : !strcmp(arg->keyword, "keepdims") ? "keepdim"
                                                              : arg->keyword;
    for (size_t i = 0; i < signature->params.count; i++)
        if (has_word(signature->params.at[i].spellings, '|', keyword))
            return set_param(binding, i, arg->value, arg->source);
    if (has_word(ignored_keywords, ' ', arg->keyword))
        return true;
    Nearest nearest = {.typed = arg->keyword};
    EACH (param, signature->params)
        nearest_offer(&nearest, param->name);
    fail(binding->builder->diag, arg->source, TAG_NAME, "%s has no argument `%s`", binding->op_name,
         arg->keyword);
    return diag_suggest(binding->builder->diag, &nearest);
}

// A list in the last place may be written without its brackets, as in `view(x, 2, 3)`.
static bool set_positional(const Binding *binding, const Argument *args, size_t count) {
    size_t most = binding->signature->positional_count;
    if (count > most && (!most || !is_list_type(&binding->signature->params.at[most - 1])))
        return !binding->signature->fallback &&
               fail(binding->builder->diag, args[most].source, TAG_SYNTAX,
                    "%s takes at most %zu positional argument%s, not %zu", binding->op_name, most,
                    most == 1 ? "" : "s", count);
    for (size_t i = 0; i < count && i < most; i++) {
        Value value = args[i].value;
        if (i + 1 == most && count > most) {
            Value *rest = NEW_ARRAY(binding->builder->graph->arena, Value, count - i);
            for (size_t j = i; j < count; j++)
                rest[j - i] = args[j].value;
            value = (Value){.kind = VALUE_LIST, .list = {rest, count - i}};
        }
        if (!set_param(binding, i, value, args[i].source))
            return false;
    }
    return true;
}

bool signature_bind(Builder *builder, const Signature *signature, const char *op_name,
                    const Argument *args, size_t arg_count, Source source, Value *values) {
    Binding binding = {builder, signature, op_name, values,
                       NEW_ARRAY(builder->graph->arena, bool, signature->params.count)};
    size_t positional = 0;
    while (positional < arg_count && !args[positional].keyword)
        positional++;
    if (!set_positional(&binding, args, positional))
        return false;
    for (size_t i = positional; i < arg_count; i++) {
        if (!args[i].keyword)
            return fail(builder->diag, args[i].source, TAG_SYNTAX,
                        "a positional argument of %s follows a keyword argument", op_name);
        if (!set_keyword(&binding, &args[i]))
            return false;
    }
    for (size_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.at[i];
        if (binding.given[i])
            continue;
        if (!param->has_default)
            return fail(builder->diag, source, TAG_SYNTAX, "%s lacks its argument `%s`", op_name,
                        param->name);
        if (!set_param(&binding, i, param->default_value, source))
            return false;
    }
    return true;
}
