// Builds the tree that the front end reads, and that `print.c` prints.
#include "base/file.h"
#include "import/passes.h"

#include <inttypes.h>
#include <string.h>

typedef VEC(Entry) Entries;

typedef struct TreeBuilder {
    ImportModel *model;
    Arena *arena;
    Entries root, ops;
    bool marks_trained; // a file that is made for inference may mark no parameter so
    size_t name_bytes;  // in the statements, of which they are nearly all as text
} TreeBuilder;

static Node *scalar(TreeBuilder *builder, const char *text) {
    Node node = {NODE_SCALAR, .source = source_new(builder->model), .text = text, .code = text};
    return arena_copy(builder->arena, &node, sizeof node);
}

static Node *collection(TreeBuilder *builder, NodeKind kind, bool is_flow, Entries entries) {
    Node node = {kind, is_flow,    source_new(builder->model), "",
                 "",   entries.at, .count = entries.count};
    return arena_copy(builder->arena, &node, sizeof node);
}

// `key` is NULL in a list.
static void put(TreeBuilder *builder, Entries *entries, const char *key, const Node *value) {
    PUSH(builder->arena, *entries, (Entry){key ? scalar(builder, key) : NULL, value});
}

static void put_text(TreeBuilder *builder, Entries *entries, const char *key, const char *text) {
    put(builder, entries, key, scalar(builder, text));
}

static void add_section(TreeBuilder *builder, const char *key, Entries entries) {
    if (entries.count)
        put(builder, &builder->root, key, collection(builder, NODE_MAPPING, false, entries));
}

static const Node *run_size_node(TreeBuilder *builder, const RunSize *size) {
    Entries fields = {0};
    if (size->min > size->multiple_of)
        put_text(builder, &fields, "min", arena_format(builder->arena, "%" PRId64, size->min));
    put_text(builder, &fields, "max", arena_format(builder->arena, "%" PRId64, size->max));
    if (size->multiple_of > 1)
        put_text(builder, &fields, "multiple_of",
                 arena_format(builder->arena, "%" PRId64, size->multiple_of));
    return collection(builder, NODE_MAPPING, true, fields);
}

static const Node *declaration_node(TreeBuilder *builder, const Var *var) {
    Entries fields = {0}, sizes = {0}, range = {0};
    for (int dim = 0; dim < var->type->dim_count; dim++)
        put_text(builder, &sizes, NULL, size_text(builder->arena, var->type->sizes[dim]));
    put(builder, &fields, "shape", collection(builder, NODE_LIST, true, sizes));
    put_text(builder, &fields, "dtype", sg_dtype_name(var->type->dtype));
    if (var->frozen && var->role == SG_PARAM)
        put_text(builder, &fields, "frozen", "true");
    if (builder->marks_trained && var->differentiable &&
        var->requires_grad != (var->role == SG_PARAM))
        put_text(builder, &fields, "requires_grad", var->requires_grad ? "true" : "false");
    if (var->is_positive) {
        put_text(builder, &range, NULL, "0.5");
        put_text(builder, &range, NULL, "1.5");
        put(builder, &fields, "range", collection(builder, NODE_LIST, true, range));
    }
    return collection(builder, NODE_MAPPING, true, fields);
}

static void fill_name(TreeBuilder *builder, Expr *expr, const char *name) {
    expr->kind = EXPR_NAME;
    expr->name = name;
    builder->name_bytes += strlen(name);
}

// `48`, `batch` or `6 * batch + 1`. A formula keeps its text, for printing, as its `literal`.
static void fill_size(TreeBuilder *builder, Expr *expr, const SymbolicSize *size) {
    if (!symbolic_varies(size)) {
        expr->literal = hint_value(size);
        return;
    }
    const char *text = size_text(builder->arena, size), *keyword = expr->keyword;
    *expr = *parse_expression(builder->arena, builder->model->diag, text, expr->source);
    if (expr->kind == EXPR_OPERATOR)
        expr->operands.at[0]->chained = expr;
    if (expr->kind != EXPR_NAME)
        expr->literal = (Value){VALUE_STRING, .string = text};
    expr->keyword = keyword;
    builder->name_bytes += strlen(text);
}

static Statement *add_op(TreeBuilder *builder, const char *target, Expr *value) {
    Node *node = scalar(builder, "");
    node->statement = NEW(builder->arena, Statement);
    *node->statement = (Statement){node->source, .value = value, .is_exported = true};
    PUSH(builder->arena, node->statement->targets, target);
    builder->name_bytes += strlen(target);
    put(builder, &builder->ops, NULL, node);
    return node->statement;
}

static void add_alias(TreeBuilder *builder, const char *alias, const char *name) {
    add_op(builder, alias, expr_add(builder->model, NULL, EXPR_NAME, name));
}

static void add_aliases(TreeBuilder *builder, const Var *var) {
    EACH (alias, var->aliases)
        add_alias(builder, *alias, var->name);
}

static void add_statement(TreeBuilder *builder, const ImportStatement *statement) {
    EACH (operand, statement->placeholders) {
        operand->expr->literal = (Value){0};
        if (operand->term.kind == TERM_VAR)
            fill_name(builder, operand->expr, operand->term.var->name);
        else
            fill_size(builder, operand->expr, operand->term.size);
    }
    // A module's instance is named after its first result, so that must not be a module's path.
    const char *first = statement->results.at[0]->name;
    const char *target = statement->foreign ? statement->name : first;
    Statement *added = add_op(builder, target, statement->call);
    added->unpacks = statement->gives_list && !statement->foreign;
    for (size_t i = 1; i < statement->result_count; i++)
        PUSH(builder->arena, added->targets, statement->results.at[i]->name);
    if (target != first)
        add_alias(builder, first, target);
    for (size_t i = 0; i < statement->result_count; i++)
        add_aliases(builder, statement->results.at[i]);
}

bool build_tree(Import *import) {
    ImportModel *model = &import->model;
    TreeBuilder *builder = &(TreeBuilder){model, .arena = model->arena};
    Entries dims = {0}, declared[SG_COMPUTED] = {0}, updates = {0}, outputs = {0};
    EACH (symbol, model->symbols)
        if ((*symbol)->varies)
            put(builder, &dims, (*symbol)->size.name, run_size_node(builder, &(*symbol)->size));
    EACH (input, model->inputs)
        builder->marks_trained |= (*input)->requires_grad;
    EACH (input, model->inputs) {
        const Var *var = *input;
        put(builder, &declared[var->role], var->name, declaration_node(builder, var));
        add_aliases(builder, var);
        if (var->update)
            put_text(builder, &updates, var->name, var->update->name);
    }
    EACH (statement, model->statements)
        add_statement(builder, *statement);
    EACH (output, model->outputs) {
        add_alias(builder, output->name, output->var->name);
        put_text(builder, &outputs, NULL, output->name);
    }

    add_section(builder, "dims", dims);
    add_section(builder, "inputs", declared[SG_INPUT]);
    add_section(builder, "params", declared[SG_PARAM]);
    add_section(builder, "state", declared[SG_STATE]);
    put(builder, &builder->root, "ops", collection(builder, NODE_LIST, false, builder->ops));
    add_section(builder, "updates", updates);
    put(builder, &builder->root, "outputs", collection(builder, NODE_LIST, true, outputs));
    import->root = collection(builder, NODE_MAPPING, false, builder->root);
    import->file.locate = locate_printed;
    import->file.context = import;
    return builder->name_bytes <= LARGEST_PLAN_FILE ||
           fail(model->diag, model->source, TAG_LIMIT,
                "as a plan file, the export is over the limit of %d MiB", LARGEST_PLAN_FILE >> 20);
}
