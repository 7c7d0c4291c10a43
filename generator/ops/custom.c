// Custom ops: modules with a rule.
#include "ops/body.h"
#include "ops/infer.h"
#include "ops/library.h"
#include "ops/notation.h"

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

// An operand is valid for the op where it is for the ops that read it, through any views.
static void inherit_domains(Inference *in, const Body *body) {
    Domain *domains = NEW_ARRAY(in->arena, Domain, body->tensor_count);
    for (size_t i = body->ops.count; i--;) {
        const Op *op = body->ops.at[i];
        const Rule *rule = op->call->rule;
        for (int input = 0; input < rule->input_count; input++) {
            Domain domain = reference_domain(op->call, input);
            if (!domain.bounded && reference_carries(op->call, input)) {
                domain = domains[body_slot(body, op->operands[rule->input_count])];
                domain.dim = -1;
            }
            if (domain.bounded)
                domains[body_slot(body, op->operands[input])] = domain;
        }
    }
    for (size_t i = 0; i < body->inputs.count; i++)
        in->bound->domains[i] = domains[i];
}

// True when the first result is the first input, changed in place by one op that alone reads it.
static bool updates_in_place(const Body *body) {
    const Op *last = body->results.at[0]->producer;
    if (!last || !last->call->rule->in_place || !body->inputs.count ||
        last->operands[0] != body->inputs.at[0] || last->call->rule->result_count > 1)
        return false;
    int reads = 0;
    EACH (op, body->ops)
        for (int input = 0; input < (*op)->call->rule->input_count; input++)
            reads += (*op)->operands[input] == body->inputs.at[0];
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

static bool infer_custom(Inference *in) {
    const CustomDef *def = (const CustomDef *)in->bound->call.def;
    if (!def->custom.expand)
        return apply_notation(in, def->notation, NULL);
    const Body *body = trace(in, &def->custom);
    if (!body || !apply_notation(in, def->notation, &body->results))
        return false;
    for (int i = 0; i < in->rule->result_count; i++)
        if (!check_ellipsis(in, &def->notation->results.at[i], in->rule->input_count + i,
                            body->results.at[i]->shape))
            return false;
    EACH (op, body->ops) {
        in->rule->matmul_flops += (*op)->call->rule->matmul_flops;
        in->rule->adjustments |= (*op)->call->rule->adjustments & SG_ADJUST_SEED;
    }
    in->rule->in_place = updates_in_place(body);
    in->bound->body = body;
    inherit_domains(in, body);
    return true;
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
