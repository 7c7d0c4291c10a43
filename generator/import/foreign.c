// Foreign ops, which the library lacks or cannot take with these arguments. Each becomes a call of
// a module that the including plan must declare. A module takes tensors by position and numbers by
// keyword, and nothing else, so any other argument (an attribute) is part of which module it is:
//
//     my.pool(x, mode="max", scale=2)    my.pool(x, scale=2)
//     my.pool(y, mode="max", scale=3)    my.pool(y, scale=3)
//     my.pool(y, mode="sum", scale=3)    my.pool_1_1(y, scale=3)
#include "import/passes.h"

#include <math.h>
#include <string.h>

typedef struct Operand {
    const char *name;
    Var *var;
} Operand;
typedef VEC(Operand) Operands;

typedef struct ForeignOp {
    const char *name;
    const ImportStatement *first_call;
    Operands operands;      // of that call
    const char *attributes; // `mode="max", window=[3, 3]`
} ForeignOp;

static Operands operands_of(Arena *arena, const ImportStatement *statement) {
    Operands operands = {0};
    EACH (arg, statement->args) {
        Terms items = term_items(&arg->term);
        EACH (item, items) {
            if (item->kind != TERM_VAR || !item->var->live)
                continue;
            bool named = is_name(arg->name) && arg->term.kind != TERM_LIST;
            const char *name = named ? arg->name : arena_format(arena, "x%zu", operands.count);
            PUSH(arena, operands, (Operand){name, item->var});
        }
    }
    return operands;
}

// A rule gives its results the type of the first operand. If it is another that has their type,
// this moves that one to the front and returns true.
static bool lead_with_type(Operands operands, sg_dtype dtype) {
    for (size_t i = 0; i < operands.count; i++) {
        Operand leader = operands.at[i];
        if (leader.var->type->dtype != dtype)
            continue;
        memmove(operands.at + 1, operands.at, i * sizeof leader);
        operands.at[0] = leader;
        return i > 0;
    }
    return false;
}

static bool is_passed_number(const Arg *arg) {
    const Term *term = &arg->term;
    bool is_number = term->kind == TERM_SIZE || term_is(term, VALUE_INT) ||
                     (term_is(term, VALUE_REAL) && term->literal.real < INFINITY);
    return is_number && is_name(arg->name) && strcmp(arg->name, "repeat") != 0;
}

static const char *attributes_of(Arena *arena, const ImportStatement *statement) {
    Text text = {.arena = arena};
    EACH (arg, statement->args) {
        Terms items = term_items(&arg->term);
        bool is_list = arg->term.kind == TERM_LIST, is_attribute = !items.count;
        EACH (item, items)
            is_attribute |= item->kind != TERM_VAR;
        if (!is_attribute || is_passed_number(arg) || term_is(&arg->term, VALUE_NONE) ||
            arg->is_ignorable)
            continue;
        text_format(&text, "%s%s=%s", text.count ? ", " : "", arg->name, is_list ? "[" : "");
        EACH (item, items) {
            text_add(&text, item == items.at ? "" : ", ");
            if (item->kind == TERM_SIZE)
                text_int(&text, item->size->hint);
            else if (item->kind == TERM_LITERAL)
                literal_print(&text, item->literal);
            else
                text_add(&text, item->kind == TERM_VAR ? "tensor" : "?");
        }
        text_add(&text, is_list ? "]" : "");
    }
    return text_string(&text);
}

static const ForeignOp *op_for(ImportModel *model, const ImportStatement *statement,
                               Operands operands) {
    Arena *arena = model->arena;
    const char *name = statement->op, *attributes = attributes_of(arena, statement);
    if (statement->refusal || strcmp(statement->domain, model->default_domain) != 0)
        name = arena_format(arena, "%s.%s", statement->domain, name);
    Text form = {.arena = arena};
    text_format(&form, "%s %zu %s", name, statement->result_count, attributes);
    EACH (operand, operands)
        text_format(&form, " %s", operand->name);
    ForeignOp **op = (ForeignOp **)map_name_slot(arena, &model->foreign_forms, form.at);
    if (*op)
        return *op;
    if (map_find_name(&model->foreign_names, name))
        name = arena_format(arena, "%s_%zu_%zu", name, operands.count, statement->result_count);
    if (map_find_name(&model->foreign_names, name))
        name = arena_format(arena, "%s_%zu", name, model->foreign_ops.count);
    *map_name_slot(arena, &model->foreign_names, name) = *op = NEW(arena, ForeignOp);
    **op = (ForeignOp){name, statement, operands, attributes};
    PUSH(arena, model->foreign_ops, *op);
    return *op;
}

void foreign_wrap(ImportModel *model, ImportStatement *statement) {
    Operands operands = operands_of(model->arena, statement);
    bool by_keyword = lead_with_type(operands, statement->results.at[0]->type->dtype);
    statement->foreign = op_for(model, statement, operands);
    // The old placeholders stay: a size that the library's op would take must still resolve.
    Expr *call = statement->call = expr_add(model, NULL, EXPR_CALL, statement->foreign->name);
    EACH (operand, operands)
        term_add(model, statement, call, var_term(operand->var))->keyword =
            by_keyword ? operand->name : NULL;
    EACH (arg, statement->args)
        if (is_passed_number(arg))
            term_add(model, statement, call, arg->term)->keyword = arg->name;
}

static void add_factor(Text *rule, size_t factor) {
    text_char(rule, (char)('a' + factor % 26));
    if (factor >= 26)
        text_int(rule, (int64_t)(factor / 26));
}

typedef VEC(const SymbolicSize *) FactorSizes;

// The first factor of that size that the result does not have yet; a new one if there is none.
static size_t result_factor(Arena *arena, FactorSizes *factors, const SymbolicSize *size,
                            const size_t *used, int used_count) {
    for (size_t factor = 0; factor < factors->count; factor++) {
        bool fits = factors->at[factor] == size;
        for (int i = 0; i < used_count; i++)
            fits = fits && used[i] != factor;
        if (fits)
            return factor;
    }
    PUSH(arena, *factors, size);
    return factors->count - 1;
}

// A rule that is safe for any op: it splits nothing, and only says what the shapes are.
static const char *cautious_rule(Arena *arena, const ImportStatement *statement,
                                 Operands operands) {
    Text rule = {.arena = arena};
    FactorSizes factors = {0};
    EACH (operand, operands) {
        text_add(&rule, operand == operands.at ? "" : ", ");
        for (int dim = 0; dim < operand->var->type->dim_count; dim++) {
            text_add(&rule, dim ? " " : "");
            add_factor(&rule, factors.count);
            PUSH(arena, factors, operand->var->type->sizes[dim]);
        }
    }
    size_t given = factors.count;
    for (size_t i = 0; i < statement->result_count; i++) {
        const TensorType *type = statement->results.at[i]->type;
        size_t used[SG_MAX_DIMS];
        text_add(&rule, i ? "," : " ->");
        for (int dim = 0; dim < type->dim_count; dim++) {
            used[dim] = result_factor(arena, &factors, type->sizes[dim], used, dim);
            text_char(&rule, ' ');
            add_factor(&rule, used[dim]);
            text_char(&rule, '!');
        }
    }
    for (size_t factor = given; factor < factors.count; factor++) {
        text_add(&rule, "; ");
        add_factor(&rule, factor);
        text_char(&rule, '=');
        text_add(&rule, size_text(arena, factors.at[factor]));
    }
    return text_string(&rule);
}

static void fail_undeclared(const ImportModel *model, const ForeignOp *op, Diag *diag) {
    Arena *arena = diag->arena;
    const ImportStatement *call = op->first_call;
    fail(diag, model->source, TAG_UNSUPPORTED, "unknown op %s", statement_text(arena, call));
    if (call->refusal)
        diag_note(diag, "the library has an op of this name, but: %s", call->refusal);
    diag_help(diag, "declare it as a custom op in a plan that includes the export, and drop the "
                    "`!` of each factor that may be split:");
    Text inputs = {.arena = arena}, outputs = {.arena = arena};
    EACH (operand, op->operands)
        text_format(&inputs, "%s%s", inputs.count ? ", " : "", operand->name);
    for (size_t i = 0; i < call->result_count; i++)
        text_format(&outputs, "%sresult%zu", i ? ", " : "", i);
    const char *lines[] = {
        "modules:",
        arena_format(arena, "  %s:%s%s", op->name, *op->attributes ? "  # with " : "",
                     op->attributes),
        arena_format(arena, "    inputs: [%s]", text_string(&inputs)),
        arena_format(arena, "    rule: \"%s\"", cautious_rule(arena, call, op->operands)),
        arena_format(arena, "    outputs: [%s]", text_string(&outputs)),
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        PUSH(arena, diag->list.at[diag->list.count - 1].remarks, lines[i]);
}

bool import_check_declared(Diag *diag, const Import *import, const Node *modules) {
    size_t errors = diag->list.count;
    EACH (op, import->model.foreign_ops)
        if (!node_get(modules, (*op)->name))
            fail_undeclared(&import->model, *op, diag);
    return diag->list.count == errors;
}

static bool check_result(const Var *var, const Tensor *tensor, Diag *diag) {
    const TensorType *type = var->type;
    Shape shape = {.dim_count = type->dim_count};
    bool same = tensor->dtype == type->dtype && tensor->shape->dim_count == type->dim_count;
    for (int dim = 0; dim < type->dim_count; dim++) {
        bool varies = symbolic_varies(type->sizes[dim]); // and so the plan may redefine it
        shape.dims[dim] = varies ? -1 : type->sizes[dim]->hint;
        same = same && (varies || shape.dims[dim] == tensor->shape->dims[dim]);
    }
    if (same)
        return true;
    fail(diag, tensor->source, TAG_SHAPE, "module `%s` makes `%s` %s %s, but the export has %s %s",
         var->producer->foreign->name, var->name, sg_dtype_name(tensor->dtype),
         shape_text(diag->arena, tensor->shape), sg_dtype_name(type->dtype),
         shape_text(diag->arena, &shape));
    return diag_help(diag, tensor->dtype == type->dtype
                               ? "mend its rule"
                               : "give it `ops`: a rule alone keeps the first operand's type");
}

bool foreign_check(const ImportModel *model, const Graph *graph, Diag *diag) {
    EACH (statement, model->statements) {
        for (size_t i = 0; (*statement)->foreign && i < (*statement)->result_count; i++) {
            const Var *var = (*statement)->results.at[i];
            const Tensor *tensor = map_find_name(&graph->names, var->name);
            if (tensor && !check_result(var, tensor, diag))
                return false;
        }
    }
    return true;
}
