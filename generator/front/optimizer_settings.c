#include "front/optimizer_settings.h"

#include "base/numbers.h"
#include "base/words.h"
#include "front/mesh.h"
#include "ops/values.h"
#include "syntax/keys.h"

#include <math.h>
#include <string.h>
#include <strings.h>

Expr *keyword_argument(Arena *arena, const char *keyword, Value value, Source source) {
    return arena_copy(arena, &(Expr){EXPR_LITERAL, source, keyword, .literal = value},
                      sizeof(Expr));
}

static bool read_kind(const Instance *top, const Node *kind, OptimizerSettings *settings) {
    Nearest nearest = {.typed = kind->text};
    EACH (module, top->expansion->modules->list) {
        nearest_offer(&nearest, (*module)->name->text);
        if (!strcmp((*module)->name->text, kind->text))
            settings->module = *module;
    }
    static const char *const ops[] = {"adamw", "sgd"};
    for (size_t i = 0; !settings->module && i < COUNT_OF(ops); i++) {
        nearest_offer(&nearest, ops[i]);
        settings->op = strcasecmp(ops[i], kind->text) ? settings->op : ops[i];
    }
    if (settings->op || settings->module)
        return true;
    Diag *diag = top->builder->diag;
    fail(diag, kind->source, TAG_NAME, "unknown optimizer `%s`", kind->text);
    diag_note(diag, "it is `adamw`, `sgd` or a module of the plan");
    return diag_suggest(diag, &nearest);
}

static bool read_number(Constants dims, const Expr *expr, const char *key, double below,
                        double *number) {
    const char *what = arena_format(dims.diag->arena, "`%s`", key);
    return constant_real(dims, expr, what, number) &&
           ((*number >= 0 && *number < below) ||
            fail(dims.diag, expr->source, TAG_SHAPE, "%s must be at least 0 and %s, not %g", what,
                 below == 1 ? "less than 1" : "finite", *number));
}

// An argument of `torch.optim`, as the op takes it.
static bool read_argument(Constants dims, const Entry *entry, OptimizerSettings *settings) {
    Arena *arena = dims.job->arena;
    const char *key = entry->key->text;
    Source source = entry->key->source;
    bool is_adamw = !strcmp(settings->op, "adamw"), flag = false;
    if (has_word(is_adamw ? "momentum dampening nesterov" : "betas eps amsgrad", ' ', key))
        return fail(dims.diag, source, TAG_NAME, "%s takes no `%s`", settings->op, key);
    if (has_word("amsgrad maximize nesterov", ' ', key)) {
        if (!node_bool(dims.diag, entry->value, arena_format(arena, "`%s`", key), &flag))
            return false;
        if (flag && !strcmp(key, "amsgrad"))
            PUSH(arena, settings->moments, "max_exp_avg_sq");
        else if (flag)
            PUSH(arena, settings->arguments,
                 keyword_argument(arena, key, bool_value(true), source));
        return true;
    }
    const Expr *expr = parse_node(arena, dims.diag, entry->value);
    bool is_pair = !strcmp(key, "betas");
    if (expr && is_pair && (expr->kind != EXPR_LIST || expr->operands.count != 2))
        return fail(dims.diag, expr->source, TAG_SYNTAX, "`betas` is a pair, as in [0.9, 0.999]");
    for (int i = 0; expr && i <= is_pair; i++) {
        double number;
        if (!read_number(dims, is_pair ? expr->operands.at[i] : expr, key, is_pair ? 1 : INFINITY,
                         &number))
            return false;
        const char *keyword = is_pair ? i ? "beta2" : "beta1" : key;
        PUSH(arena, settings->arguments,
             keyword_argument(arena, keyword, real_value(number), source));
        if (number > 0 && !strcmp(key, "momentum"))
            PUSH(arena, settings->moments, "momentum_buffer");
    }
    return expr;
}

static double argument_of(const OptimizerSettings *settings, const char *keyword) {
    EACH (argument, settings->arguments)
        if (!strcmp((*argument)->keyword, keyword))
            return number_of(&(*argument)->literal);
    return 0;
}

// A name that is no dim, nor one in other letters, is that of a scalar.
static bool names_scalar(const Instance *top, const Node *node) {
    Value value;
    if (map_find_name(top->names->tensors, node->text))
        return true;
    if (!is_name(node->text) || top->dims->find(top->dims, node->text, &value))
        return false;
    Nearest nearest = {.typed = node->text};
    top->dims->offer(top->dims, &(Expr){.kind = EXPR_NAME}, &nearest);
    return !nearest.best || !strcmp(node->text, "lr") || strcasecmp(nearest.best, node->text) != 0;
}

static bool read_entry(const Instance *top, const Entry *entry, OptimizerSettings *settings) {
    Constants dims = {top->expansion->job, top->builder->diag, top->dims};
    Arena *arena = dims.job->arena;
    const char *key = entry->key->text;
    const Node *value = entry->value;
    if (!strcmp(key, "kind") || value->kind == NODE_NULL)
        return true;
    if (!strcmp(key, "shard"))
        return mesh_read_axes(dims.job->target, dims.diag, value, "`shard`", &settings->shard);
    if (!strcmp(key, "dtype"))
        return dtype_read(dims.diag, value, &settings->dtype) &&
               ((sg_dtype_is_float(settings->dtype) && sg_dtype_size(settings->dtype) > 1) ||
                fail(dims.diag, value->source, TAG_SHAPE,
                     "an optimizer cannot keep its state in %s", sg_dtype_name(settings->dtype)));
    if (!strcmp(key, "clip"))
        return read_number(dims, parse_node(arena, dims.diag, value), key, INFINITY,
                           &settings->clip);
    if (!strcmp(key, "lr") && value->kind == NODE_SCALAR && names_scalar(top, value))
        return (settings->lr = value);
    if (settings->op)
        return read_argument(dims, entry, settings);
    Expr *argument = parse_node(arena, dims.diag, value);
    if (argument) {
        argument->keyword = key;
        PUSH(arena, settings->arguments, argument);
    }
    return argument;
}

bool optimizer_settings_read(const Instance *top, const Node *node, OptimizerSettings *settings) {
    Diag *diag = top->builder->diag;
    Arena *arena = top->builder->graph->arena;
    *settings = (OptimizerSettings){node->source, .dtype = SG_F32};
    const Node *kind = node->kind == NODE_MAPPING ? node_get(node, "kind") : node;
    if (!kind || kind->kind != NODE_SCALAR) {
        fail(diag, node->source, TAG_SYNTAX, "`optimizer` needs one `kind`");
        return diag_help(diag, "write `optimizer: adamw` or `optimizer: {kind: adamw, lr: 3e-4}`");
    }
    if (!read_kind(top, kind, settings) ||
        (settings->op && kind != node &&
         !node_expect_keys(diag, node, optimizer_keys, "`optimizer`")))
        return false;
    if (settings->op && !strcmp(settings->op, "adamw")) {
        PUSH(arena, settings->moments, "exp_avg");
        PUSH(arena, settings->moments, "exp_avg_sq");
    }
    EACH (entry, *node)
        if (!read_entry(top, entry, settings))
            return false;
    int axis = top->expansion->job->constraints.pipeline.axis;
    if (axis >= 0 && has_bit(settings->shard, axis))
        return fail(diag, node_get(node, "shard")->source, TAG_LAYOUT,
                    "`shard` cannot have the pipeline's axis: each stage keeps its own state");
    return !settings->op || argument_of(settings, "nesterov") == 0 ||
           (settings->moments.count && argument_of(settings, "dampening") == 0) ||
           fail(diag, node_get(node, "nesterov")->source, TAG_SHAPE,
                "`nesterov` needs a `momentum`, and no `dampening`");
}
