// Parses each module's declarations and statements, and resolves calls of modules by name. Nothing
// is evaluated yet, as dims may differ from one instance to the next. Each line gets a count of its
// ops, for count.c: in `y = relu(x) * (2 * D)`, `relu` and the first `*` have a tensor below them,
// while `2 * D` is only arithmetic.
#include "front/module.h"

#include "syntax/keys.h"

#include <string.h>

typedef struct ModuleReader {
    Arena *arena;
    Diag *diag;
    Modules *modules;
    Map by_name;
    Map readers; // from a module's node, or its `ops`, to the first module that has it
    Map tensors; // the names in the current module that are not dims
    Exprs parts;
    VEC(bool) is_tensor;
} ModuleReader;

bool fail_too_many_ops(Diag *diag, Source source) {
    return fail(diag, source, TAG_LIMIT, "expanded, the plan is over the limit of 2 million ops");
}

// A YAML alias shares its node, so what it repeats need not be parsed again.
static const Module *read_before(ModuleReader *reader, const Node *node, Module *module) {
    void **first = map_slot(reader->arena, &reader->readers, &node, sizeof node);
    const Module *earlier = *first;
    *first = earlier ? *first : module;
    return earlier;
}

static void note_tensor(ModuleReader *reader, const char *name) {
    *map_name_slot(reader->arena, &reader->tensors, name) = reader;
}

static bool read_declarations(ModuleReader *reader, Module *module, const Node *section,
                              sg_role role) {
    if (!node_expect(reader->diag, section, NODE_MAPPING,
                     role == SG_STATE ? "`state`" : "`params`"))
        return false;
    EACH (entry, *section) {
        Declaration declaration = {.role = role, .dtype = reader->modules->dtype};
        if (!declaration_read(reader->arena, reader->diag, entry, &declaration))
            return false;
        PUSH(reader->arena, module->declarations, declaration);
        note_tensor(reader, entry->key->text);
    }
    return true;
}

// Counts the calls and operators that will act on tensors, and refuses a module among them.
static bool count_line_ops(ModuleReader *reader, Line *line) {
    const Expr *value = line->statement->value;
    reader->parts.count = reader->is_tensor.count = 0;
    expr_flatten(reader->arena, value, &reader->parts);
    EACH (part, reader->parts) {
        const Expr *expr = *part;
        bool is_tensor = expr->kind == EXPR_NAME && map_find_name(&reader->tensors, expr->name);
        for (size_t i = 0; i < expr->operands.count; i++)
            is_tensor |= reader->is_tensor.at[--reader->is_tensor.count];
        if (expr->kind == EXPR_CALL) {
            line->callee = map_find_name(&reader->by_name, expr->name);
            is_tensor |= !number_function(expr->name, expr->operands.count);
        }
        if (line->callee && expr != value) {
            fail(reader->diag, expr->source, TAG_SYNTAX,
                 "the module `%s` must be called as the whole right side of a statement",
                 expr->name);
            return diag_help(reader->diag,
                             "give the call a statement of its own, to name the instance");
        }
        line->op_count +=
            is_tensor && !line->callee && (expr->kind == EXPR_CALL || expr->kind == EXPR_OPERATOR);
        PUSH(reader->arena, reader->is_tensor, is_tensor);
    }
    return true;
}

static bool read_line(ModuleReader *reader, Module *module, const Node *node,
                      Strings earlier_targets) {
    Statement *statement =
        node->statement ? node->statement
                        : parse_statement(reader->arena, reader->diag, node->code, node->source);
    if (!statement)
        return false;
    if (earlier_targets.count) {
        EACH (target, statement->targets)
            PUSH(reader->arena, earlier_targets, *target);
        statement->targets = earlier_targets;
    }
    Line line = {.statement = statement};
    if (!count_line_ops(reader, &line))
        return false;
    EACH (target, statement->targets)
        note_tensor(reader, *target);
    PUSH(reader->arena, module->lines, line);
    module->op_count += line.op_count;
    return module->op_count <= LARGEST_GRAPH || fail_too_many_ops(reader->diag, statement->source);
}

// YAML cuts `[a, b = f(x)]` after `a` too, so there a lone name belongs to the next statement.
static bool read_lines(ModuleReader *reader, Module *module, const Node *ops) {
    if (!node_expect(reader->diag, ops, NODE_LIST, "`ops`"))
        return false;
    const Module *same = read_before(reader, ops, module);
    if (same) {
        module->lines = same->lines;
        module->op_count = same->op_count;
        return true;
    }
    Strings cut_targets = {0};
    for (size_t i = 0; i < ops->count; i++) {
        const Node *node = ops->at[i].value;
        if (node->kind == NODE_NULL && !*node->text)
            continue;
        if (!node_expect(reader->diag, node, NODE_SCALAR, "a statement"))
            return diag_note(reader->diag, "a statement is `names = expression`");
        if (node->is_flow && i + 1 < ops->count && is_name(node->text)) {
            PUSH(reader->arena, cut_targets, node->text);
            continue;
        }
        if (!read_line(reader, module, node, cut_targets))
            return false;
        cut_targets = (Strings){0};
    }
    return true;
}

static bool read_body(ModuleReader *reader, Module *module, const Node *node) {
    Diag *diag = reader->diag;
    module->updates = node_section(node, "updates");
    if (!read_declarations(reader, module, node_section(node, "params"), SG_PARAM) ||
        !read_declarations(reader, module, node_section(node, "state"), SG_STATE) ||
        !read_lines(reader, module, node_section(node, "ops")) ||
        !node_expect(diag, module->updates, NODE_MAPPING, "`updates`") ||
        !(module->outputs =
              node_scalars(reader->arena, diag, node_section(node, "outputs"), "`outputs`")))
        return false;
    if (module->outputs->count)
        return true;
    if (!module->name && !node->count)
        return fail(diag, node->source, TAG_SYNTAX, "this plan is empty");
    Source source = module->name ? module->name->source : node->source;
    if (node_get(node, "outputs"))
        source = module->outputs->source;
    fail(diag, source, TAG_SYNTAX, "this %s has no `outputs`", module->name ? "module" : "plan");
    return diag_help(diag, "name at least one tensor, as in `outputs: [y]`");
}

static bool read_custom_op(Arena *arena, Diag *diag, Module *module, const Node *node) {
    const Node *state = node_get(node, "state") ? node_get(node, "state") : module->updates;
    const Node *flops = node_get(node, "flops");
    if (!module->rule)
        return !flops || fail(diag, flops->source, TAG_SYNTAX,
                              "only a custom op, which has a `rule`, can state its `flops`");
    return node_expect(diag, module->rule, NODE_SCALAR, "`rule`") &&
           (!flops || (module->flops = parse_node(arena, diag, flops))) &&
           (!state->count || fail(diag, state->source, TAG_UNSUPPORTED,
                                  "a module with a `rule` cannot have or update state: pass the "
                                  "state in, and update it in the caller"));
}

static bool read_module(ModuleReader *reader, Module *module, const Node *node) {
    Diag *diag = reader->diag;
    reader->tensors = (Map){0};
    if (!node_expect_keys(diag, node, module_keys, "a module"))
        return false;
    const Module *same = read_before(reader, node, module);
    if (same) {
        const Node *name = module->name;
        *module = *same;
        module->name = name;
        return true;
    }
    module->rule = node_get(node, "rule");
    module->inputs =
        node_scalars(reader->arena, diag, node_section(node, "inputs"), "a module's `inputs`");
    if (!module->inputs)
        return diag_note(diag, "they are only names, as in [x, w]: each call brings the shapes");
    EACH (input, *module->inputs) {
        if (!is_name(input->value->text))
            return fail(diag, input->value->source, TAG_SYNTAX,
                        "`%s` is not a name: list a module's inputs as [x, w]", input->value->text);
        note_tensor(reader, input->value->text);
        *map_name_slot(reader->arena, &module->input_entries, input->value->text) = (void *)input;
    }
    return read_body(reader, module, node) && read_custom_op(reader->arena, diag, module, node);
}

// Every call of a custom op gives its kernel the same arguments, in one order.
static void list_keywords(Arena *arena, const Module *caller, Map *listed) {
    EACH (line, caller->lines) {
        Module *callee = line->callee;
        for (size_t i = 0; callee && callee->rule && i < line->statement->value->operands.count;
             i++) {
            const char *keyword = line->statement->value->operands.at[i]->keyword;
            if (!keyword || !strcmp(keyword, "repeat") ||
                map_find_name(&callee->input_entries, keyword))
                continue;
            void **slot = map_name_slot(arena, listed,
                                        arena_format(arena, "%s %s", callee->name->text, keyword));
            if (!*slot)
                PUSH(arena, callee->keywords, keyword);
            *slot = callee;
        }
    }
}

const Modules *modules_read(Arena *arena, Diag *diag, const Node *root) {
    Modules *modules = NEW(arena, Modules);
    ModuleReader reader = {.arena = arena, .diag = diag, .modules = modules};
    const Node *section = node_section(root, "modules");
    modules->dtype = SG_F32;
    if (!dtype_read(diag, node_get(root, "dtype"), &modules->dtype))
        return NULL;
    EACH (entry, *section) {
        Module *module = NEW(arena, Module);
        module->name = entry->key;
        *map_name_slot(arena, &reader.by_name, entry->key->text) = module;
        PUSH(arena, modules->list, module);
    }
    for (size_t i = 0; i < section->count; i++)
        if (!read_module(&reader, modules->list.at[i], section->at[i].value))
            return NULL;
    reader.tensors = (Map){0};
    bool ok = read_declarations(&reader, &modules->top, node_section(root, "inputs"), SG_INPUT) &&
              read_body(&reader, &modules->top, root);
    Map listed = {0};
    list_keywords(arena, &modules->top, &listed);
    EACH (module, modules->list)
        list_keywords(arena, *module, &listed);
    return ok ? modules : NULL;
}
