// Custom ops: modules with a rule. One becomes an OpDef like any other, whose `infer` fits the rule
// to the operands. Its `ops`, if it has any, are traced on stand-ins for those operands. That gives
// the results' types and sizes, the work, and the body that `verify` and the backward pass use.
#include "ops/body.h"
#include "ops/eval.h"
#include "ops/infer.h"
#include "ops/library.h"
#include "ops/notation.h"

#include <math.h>
#include <string.h>

typedef struct CustomDef {
    OpDef def;
    CustomOp custom;
    const Notation *notation;
} CustomDef;

static Body *trace(Inference *in, const CustomOp *custom) {
    Body *body = body_begin(in->builder);
    for (int port = 0; port < in->rule->input_count; port++)
        body_add_input(in->builder, body, dtype_of(in, port), shape_of(in, port));
    body->results.at = NEW_ARRAY(in->arena, Tensor *, custom->result_count);
    body->results.count = custom->result_count;
    bool ok = custom->expand(custom->context, in->builder, body->inputs.at, body->results.at);
    body_end(in->builder, body);
    return ok ? body : NULL;
}

// True when the first result is the first input, changed in place by one op that alone reads it.
static bool updates_in_place(const Body *body) {
    const Op *last = body->results.at[0]->producer;
    if (!last || !last->call->rule->in_place || !body->inputs.count ||
        last->inputs.at[0] != body->inputs.at[0] || last->results.count > 1)
        return false;
    int reads = 0;
    EACH (op, body->ops)
        EACH (input, (*op)->inputs)
            reads += *input == body->inputs.at[0];
    return reads == 1;
}

// The patterns fix every size but those of a result's `...`.
static bool check_ellipsis(Inference *in, const Pattern *pattern, int port, const Shape *made) {
    bool agrees = rank_of(in, port) == made->dim_count;
    for (int d = 0; agrees && d < made->dim_count - pattern->term_count; d++) {
        int dim = pattern->ellipsis + d;
        const Factor *factor = factor_at(in, in->rule->ports.at[port].dims[dim].factors[0]);
        agrees = same_size((Size){factor->size, factor->varies}, size_in(made, dim));
    }
    return agrees || refuse(in, "has ops that give the shape %s, which its rule does not",
                            shape_text(in->arena, made));
}

// What the names in `flops` stand for: the rule's factors, then the dims.
typedef struct FlopsNames {
    Env env;
    const CustomDef *def;
    const int64_t *sizes;
} FlopsNames;

static bool find_factor_size(const Env *env, const char *name, Value *value) {
    const FlopsNames *known = (const FlopsNames *)env;
    const CustomDef *def = known->def;
    EACH (factor, def->notation->factors)
        if (!strcmp(factor->name, name)) {
            *value = real_value((double)known->sizes[factor - def->notation->factors.at]);
            return true;
        }
    if (!def->custom.find_dim(def->custom.context, name, value))
        return false;
    *value = value_varies(*value) ? real_value((double)value->integer) : *value;
    return true;
}

// The expression counts the work for one index of `...`, whose factors follow the named ones.
static bool count_flops(Diag *diag, const Rule *rule, const int64_t *sizes, double *flops) {
    const CustomDef *def = rule->flops_context;
    FlopsNames known = {{.find = find_factor_size}, def, sizes};
    Builder numbers = {.graph = &(Graph){.arena = diag->arena}, .diag = diag};
    Value value;
    if (!eval(&numbers, &known.env, def->custom.flops, &value))
        return false;
    if (!value_is_number(value) || !(number_of(&value) >= 0 && number_of(&value) < INFINITY))
        return fail(diag, def->custom.flops->source, TAG_SHAPE,
                    "`flops` must be a number that is not negative, not %s",
                    value_text(diag->arena, value));
    *flops = number_of(&value);
    for (size_t f = def->notation->factors.count; f < rule->factors.count; f++)
        *flops *= (double)sizes[f];
    return true;
}

// An empty shard may make the expression divide by zero, and is no work.
static double flops_at(const Arena *parent, const Rule *rule, const int64_t *sizes) {
    Diag ignored = {.arena = arena_scratch(parent)};
    double flops = 0;
    count_flops(&ignored, rule, sizes, &flops);
    arena_free(ignored.arena);
    return flops;
}

static bool state_flops(Inference *in, const CustomDef *def) {
    Rule *rule = in->rule;
    int64_t *sizes = NEW_ARRAY(in->arena, int64_t, rule->factors.count);
    for (size_t f = 0; f < rule->factors.count; f++)
        sizes[f] = rule->factors.at[f].size;
    rule->flops_at = flops_at;
    rule->flops_context = def;
    return count_flops(in->builder->diag, rule, sizes, &rule->matmul_flops);
}

// A rule that sums over a factor of two operands spells a matrix product.
static double flops_of_rule(const Rule *rule) {
    double flops = 2;
    bool contracts = false;
    for (int f = 0; f < (int)rule->factors.count; f++) {
        int operands = 0;
        for (const Port *port = rule->ports.at; port < rule->ports.at + rule->input_count; port++)
            for (int d = 0; d < port->shape->dim_count; d++)
                for (int i = 0; i < port->dims[d].count; i++)
                    operands += port->dims[d].factors[i] == f;
        contracts |= rule->factors.at[f].reduction == SG_SUM && operands > 1;
        flops *= (double)rule->factors.at[f].size;
    }
    return contracts ? flops : 0;
}

// A kernel's argument can list only integers, so any other list goes as `NAME.0`, `NAME.1`, ...
static void pass_number(Inference *in, const char *name, Value value) {
    bool whole = true;
    for (size_t i = 0; value.kind == VALUE_LIST && i < value.list.count; i++)
        whole &= value.list.at[i].kind == VALUE_INT;
    for (size_t i = 0; !whole && i < value.list.count; i++)
        pass_number(in, arena_format(in->arena, "%s.%zu", name, i), value.list.at[i]);
    if (whole) {
        define(in, name, value);
        publish(in, name);
    }
}

static bool infer_from_ops(Inference *in, const CustomDef *def) {
    const Body *body = trace(in, &def->custom);
    if (!body || !apply_notation(in, def->notation, &body->results))
        return false;
    for (int i = 0; i < in->rule->result_count; i++)
        if (!check_ellipsis(in, &def->notation->results.at[i], in->rule->input_count + i,
                            body->results.at[i]->shape))
            return false;
    if (dtype_of(in, in->rule->input_count) != body->results.at[0]->dtype)
        return refuse(in, "has ops that give %s, which is not the type that it writes in place",
                      sg_dtype_name(body->results.at[0]->dtype));
    EACH (op, body->ops) {
        in->rule->matmul_flops += (*op)->call->rule->matmul_flops;
        in->rule->adjustments |= (*op)->call->rule->adjustments & SG_ADJUST_SEED;
    }
    in->rule->in_place = updates_in_place(body);
    in->bound->body = body;
    in->bound->domains = NEW_ARRAY(in->arena, Domain, body->tensor_count); // the inputs come first
    for (size_t i = body->ops.count; i--;)
        domains_narrow(in->bound->domains, body->first_tensor, body->ops.at[i]);
    return true;
}

static bool infer_custom(Inference *in) {
    const CustomDef *def = (const CustomDef *)in->bound->def;
    const CustomOp *custom = &def->custom;
    in->rule->is_custom = true;
    if (!(custom->expand ? infer_from_ops(in, def) : apply_notation(in, def->notation, NULL)))
        return false;
    if (!custom->expand)
        in->rule->matmul_flops = flops_of_rule(in->rule);
    EACH (name, *custom->numbers) {
        Value value = {0};
        custom->find_dim(custom->context, *name, &value);
        pass_number(in, *name, value);
    }
    return !custom->flops || state_flops(in, def);
}

const OpDef *op_define(Builder *builder, const CustomOp *custom) {
    Library *library = builder->library;
    const Notation *notation = notation_parse(builder, custom->rule, custom, custom->rule_source);
    if (!notation)
        return NULL;
    if (notation->inputs.count != (custom->operands.count ? custom->operands.count : 1) ||
        notation->results.count != custom->result_count) {
        fail(builder->diag, custom->rule_source, TAG_SHAPE,
             "the rule has %zu operands and %zu results, but `%s` has %zu and %zu",
             notation->inputs.count, notation->results.count, custom->name, custom->operands.count,
             custom->result_count);
        diag_note(builder->diag, "a custom op's operands are its inputs, then its params");
        return NULL;
    }
    CustomDef *def = NEW(library->arena, CustomDef);
    *def = (CustomDef){{.name = custom->name, .infer = infer_custom}, *custom, notation};
    Signature *signature = NEW(library->arena, Signature);
    EACH (name, custom->operands)
        PUSH(library->arena, signature->params, (Param){.name = *name, .spellings = *name});
    signature->positional_count = signature->params.count;
    const OpDef *key = &def->def;
    *map_slot(library->arena, &library->signatures, &key, sizeof key) = signature;
    return key;
}
