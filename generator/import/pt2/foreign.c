#include "import/pt2/foreign.h"

#include "import/pt2/aten.h"
#include "syntax/expr.h"

#include <string.h>

typedef struct Operand {
    const char *name;
    Var *var;
} Operand;
typedef VEC(Operand) Operands;

static Operands operands_of(Arena *arena, const FxNode *step) {
    Operands operands = {0};
    EACH (arg, step->args) {
        Terms items = term_items(&arg->term);
        EACH (item, items) {
            bool named = is_name(arg->name) && arg->term.kind != TERM_LIST;
            const char *name = named ? arg->name : arena_format(arena, "x%zu", operands.count);
            if (item->kind == TERM_VAR && item->var->live)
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

static void add_factor(Text *rule, size_t factor) {
    text_char(rule, (char)('a' + factor % 26));
    if (factor >= 26)
        text_int(rule, (int64_t)(factor / 26));
}

typedef VEC(const SymbolicSize *) Factors;

// The first factor of that size that the result does not have yet; a new one if there is none.
static size_t result_factor(Arena *arena, Factors *factors, const SymbolicSize *size,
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
static const char *cautious_rule(Arena *arena, const FxNode *step, Operands operands) {
    Text rule = {.arena = arena};
    Factors factors = {0};
    EACH (operand, operands) {
        text_add(&rule, operand == operands.at ? "" : ", ");
        for (int dim = 0; dim < operand->var->type->dim_count; dim++) {
            text_add(&rule, dim ? " " : "");
            add_factor(&rule, factors.count);
            PUSH(arena, factors, operand->var->type->sizes[dim]);
        }
    }
    size_t given = factors.count;
    for (size_t i = 0; i < step->computed; i++) {
        const Type *type = step->results.at[i]->type;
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
        size_print(&rule, factors.at[factor]);
    }
    return text_string(&rule);
}

// A module takes tensors by position and numbers by keyword, and nothing else.
static bool is_passed_number(const Arg *arg) {
    const Term *term = &arg->term;
    bool is_number =
        term->kind == TERM_SIZE || (term->kind == TERM_TEXT && strchr("-0123456789", *term->text));
    return is_number && is_name(arg->name) && strcmp(arg->name, "repeat") != 0;
}

// The arguments that a module cannot take: `mode="max", window=[3, 3]`.
static const char *settings_of(Arena *arena, const FxNode *step) {
    Text text = {.arena = arena};
    EACH (arg, step->args) {
        Terms items = term_items(&arg->term);
        bool is_list = arg->term.kind == TERM_LIST, is_setting = !items.count;
        EACH (item, items)
            is_setting = is_setting || item->kind != TERM_VAR;
        if (!is_setting || is_passed_number(arg) || term_is(&arg->term, "None") ||
            aten_can_drop("", arg->name))
            continue;
        text_format(&text, "%s%s=%s", text.count ? ", " : "", arg->name, is_list ? "[" : "");
        EACH (item, items) {
            text_add(&text, item == items.at ? "" : ", ");
            if (item->kind == TERM_SIZE)
                text_int(&text, item->size->hint);
            else
                text_add(&text, item->kind == TERM_TEXT ? item->text : "tensor");
        }
        text_add(&text, is_list ? "]" : "");
    }
    return text_string(&text);
}

static void declare(Arena *arena, ForeignOp *op, const FxNode *step, Operands operands,
                    const char *settings) {
    Text inputs = {.arena = arena}, outputs = {.arena = arena};
    EACH (operand, operands)
        text_format(&inputs, "%s%s", inputs.count ? ", " : "", operand->name);
    for (size_t i = 0; i < step->computed; i++)
        text_format(&outputs, "%sresult%zu", i ? ", " : "", i);
    const char *lines[] = {
        "modules:",
        arena_format(arena, "  %s:%s%s", op->name, *settings ? "  # with " : "", settings),
        arena_format(arena, "    inputs: [%s]", text_string(&inputs)),
        arena_format(arena, "    rule: \"%s\"", cautious_rule(arena, step, operands)),
        arena_format(arena, "    outputs: [%s]", text_string(&outputs)),
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        PUSH(arena, op->declaration, lines[i]);
}

// A module has fixed operands and results and is never told its settings, so an op that is called
// in several such forms is several modules.
static ForeignOp *op_for(ForeignOps *ops, const FxNode *step, Operands operands,
                         const char *refusal) {
    Arena *arena = ops->arena;
    bool bare = !refusal && strcmp(step->space, "aten") == 0;
    const char *first =
        arena_format(arena, "%s%s%s", bare ? "" : step->space, bare ? "" : ".", step->op);
    const char *settings = settings_of(arena, step);
    Text form = {.arena = arena};
    text_format(&form, "%s %zu %s", first, step->computed, settings);
    EACH (operand, operands)
        text_format(&form, " %s", operand->name);
    ForeignOp *op = map_find_name(&ops->by_form, form.at);
    if (op)
        return op;
    const char *name = first;
    if (map_find_name(&ops->by_name, name))
        name = arena_format(arena, "%s_%zu_%zu", first, operands.count, step->computed);
    if (map_find_name(&ops->by_name, name))
        name = arena_format(arena, "%s_%zu", name, ops->export->foreign_ops.count);
    *map_name_slot(arena, &ops->by_name, name) = op = NEW(arena, ForeignOp);
    *map_name_slot(arena, &ops->by_form, form.at) = op;
    *op = (ForeignOp){.name = name, .first_call = fx_node_text(arena, step), .refusal = refusal};
    declare(arena, op, step, operands, settings);
    PUSH(arena, ops->export->foreign_ops, op);
    return op;
}

static void expect_result(Arena *arena, ForeignOp *op, const Var *var) {
    ForeignResult result = {.name = arena_string(arena, var->name, strlen(var->name)),
                            .dtype = var->type->dtype,
                            .shape.dim_count = var->type->dim_count};
    for (int dim = 0; dim < var->type->dim_count; dim++) {
        const Symbol *symbol;
        if (!size_resolve(var->type->sizes[dim], &result.shape.dims[dim], &symbol) || symbol)
            result.shape.dims[dim] = -1;
    }
    PUSH(arena, op->results, result);
}

FxNode foreign_call(ForeignOps *ops, const FxNode *step, const char *refusal) {
    Arena *arena = ops->arena;
    Operands operands = operands_of(arena, step);
    bool by_keyword = lead_with_type(operands, step->results.at[0]->type->dtype);
    ForeignOp *op = op_for(ops, step, operands, refusal);
    for (size_t i = 0; i < step->computed; i++)
        expect_result(arena, op, step->results.at[i]);
    // A module names its operands after its first result, so that must not be a module's path.
    FxNode called = {.computed = step->computed};
    PUSH(arena, called.results, arena_copy(arena, &(Var){.name = step->name}, sizeof(Var)));
    for (size_t i = 1; i < step->computed; i++)
        PUSH(arena, called.results, step->results.at[i]);
    PUSH(arena, called.call, text_term(arena_format(arena, "%s(", op->name)));
    EACH (operand, operands) {
        PUSH(arena, called.call, text_term(operand == operands.at ? "" : ", "));
        if (by_keyword)
            PUSH(arena, called.call, text_term(arena_format(arena, "%s=", operand->name)));
        PUSH(arena, called.call, var_term(operand->var));
    }
    EACH (arg, step->args) {
        if (!is_passed_number(arg))
            continue;
        const char *comma = called.call.count > 1 ? ", " : "";
        PUSH(arena, called.call, text_term(arena_format(arena, "%s%s=", comma, arg->name)));
        PUSH(arena, called.call, arg->term);
    }
    PUSH(arena, called.call, text_term(")"));
    return called;
}

bool export_fail_undeclared(Diag *diag, const Export *export, const ForeignOp *op) {
    fail(diag, (Source){.file = export->plan}, TAG_UNSUPPORTED, "unknown op %s", op->first_call);
    if (op->refusal)
        diag_note(diag, "the library has an op of this name, but: %s", op->refusal);
    diag_help(diag, "declare it as a custom op in a plan that includes the export, and drop the "
                    "`!` of each factor that may be split:");
    EACH (line, op->declaration)
        PUSH(diag->arena, diag->list.at[diag->list.count - 1].remarks, *line);
    return false;
}

static bool agrees(const ForeignResult *result, const Tensor *tensor) {
    bool same =
        tensor->dtype == result->dtype && tensor->shape->dim_count == result->shape.dim_count;
    for (int dim = 0; same && dim < result->shape.dim_count; dim++)
        same = result->shape.dims[dim] < 0 || result->shape.dims[dim] == tensor->shape->dims[dim];
    return same;
}

bool foreign_check(Diag *diag, const Export *export, const Graph *graph) {
    EACH (op, export->foreign_ops) {
        EACH (result, (*op)->results) {
            const Tensor *tensor = map_find_name(&graph->names, result->name);
            if (!tensor || agrees(result, tensor))
                continue;
            fail(diag, tensor->source, TAG_SHAPE,
                 "module `%s` makes `%s` %s %s, but the export has %s %s", (*op)->name,
                 result->name, sg_dtype_name(tensor->dtype), shape_text(diag->arena, tensor->shape),
                 sg_dtype_name(result->dtype), shape_text(diag->arena, &result->shape));
            return diag_help(diag,
                             tensor->dtype == result->dtype
                                 ? "mend its rule"
                                 : "give it `ops`: a rule alone keeps the first operand's type");
        }
    }
    return true;
}
