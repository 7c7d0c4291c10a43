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
static const Module *read_before(ModuleReader *reading, const Node *node, Module *module) {
    void **first = map_slot(reading->arena, &reading->readers, &node, sizeof node);
    const Module *earlier = *first;
    *first = earlier ? *first : module;
    return earlier;
}

static void note_tensor(ModuleReader *reading, const char *name) {
    *map_name_slot(reading->arena, &reading->tensors, name) = reading;
}

static bool read_declarations(ModuleReader *reading, Module *module, const Node *section,
                              sg_role role) {
    if (!node_expect(reading->diag, section, NODE_MAPPING,
                     role == SG_STATE ? "`state`" : "`params`"))
        return false;
    EACH (entry, *section) {
        Declaration declaration = {.role = role, .dtype = reading->modules->dtype};
        if (!declaration_read(reading->arena, reading->diag, entry, &declaration))
            return false;
        PUSH(reading->arena, module->declarations, declaration);
        note_tensor(reading, entry->key->text);
    }
    return true;
}

// Counts the calls and operators that will act on tensors, and refuses a module among them.
static bool survey_step(ModuleReader *reading, Line *step) {
    const Expr *value = step->statement->value;
    reading->parts.count = reading->is_tensor.count = 0;
    expr_flatten(reading->arena, value, &reading->parts);
    EACH (part, reading->parts) {
        const Expr *expr = *part;
        bool is_tensor = expr->kind == EXPR_NAME && map_find_name(&reading->tensors, expr->name);
        for (size_t i = 0; i < expr->operands.count; i++)
            is_tensor |= reading->is_tensor.at[--reading->is_tensor.count];
        if (expr->kind == EXPR_CALL) {
            step->callee = map_find_name(&reading->by_name, expr->name);
            is_tensor |= !number_function(expr->name, expr->operands.count);
        }
        if (step->callee && expr != value) {
            fail(reading->diag, expr->source, TAG_SYNTAX,
                 "the module `%s` must be called as the whole right side of a statement",
                 expr->name);
            return diag_help(reading->diag,
                             "give the call a statement of its own, to name the instance");
        }
        step->op_count +=
            is_tensor && !step->callee && (expr->kind == EXPR_CALL || expr->kind == EXPR_OPERATOR);
        PUSH(reading->arena, reading->is_tensor, is_tensor);
    }
    return true;
}

static bool read_step(ModuleReader *reading, Module *module, const Node *node,
                      Strings earlier_targets) {
    Statement *statement = parse_statement(reading->arena, reading->diag, node->code, node->source);
    if (!statement)
        return false;
    if (earlier_targets.count) {
        EACH (target, statement->targets)
            PUSH(reading->arena, earlier_targets, *target);
        statement->targets = earlier_targets;
    }
    Line step = {.statement = statement};
    if (!survey_step(reading, &step))
        return false;
    EACH (target, statement->targets)
        note_tensor(reading, *target);
    PUSH(reading->arena, module->steps, step);
    module->op_count += step.op_count;
    return module->op_count <= LARGEST_GRAPH || fail_too_many_ops(reading->diag, statement->source);
}

// YAML cuts `[a, b = f(x)]` after `a` too, so there a lone name belongs to the next statement.
static bool read_steps(ModuleReader *reading, Module *module, const Node *ops) {
    if (!node_expect(reading->diag, ops, NODE_LIST, "`ops`"))
        return false;
    const Module *same = read_before(reading, ops, module);
    if (same) {
        module->steps = same->steps;
        module->op_count = same->op_count;
        return true;
    }
    Strings cut_targets = {0};
    for (size_t i = 0; i < ops->count; i++) {
        const Node *node = ops->at[i].value;
        if (node->kind == NODE_NULL && !*node->text)
            continue;
        if (!node_expect(reading->diag, node, NODE_SCALAR, "a statement"))
            return diag_note(reading->diag, "a statement is `names = expression`");
        if (node->is_flow && i + 1 < ops->count && is_name(node->text)) {
            PUSH(reading->arena, cut_targets, node->text);
            continue;
        }
        if (!read_step(reading, module, node, cut_targets))
            return false;
        cut_targets = (Strings){0};
    }
    return true;
}

static bool read_body(ModuleReader *reading, Module *module, const Node *node) {
    Diag *diag = reading->diag;
    module->updates = node_section(node, "updates");
    if (!read_declarations(reading, module, node_section(node, "params"), SG_PARAM) ||
        !read_declarations(reading, module, node_section(node, "state"), SG_STATE) ||
        !read_steps(reading, module, node_section(node, "ops")) ||
        !node_expect(diag, module->updates, NODE_MAPPING, "`updates`") ||
        !(module->outputs =
              node_scalars(reading->arena, diag, node_section(node, "outputs"), "`outputs`")))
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

static bool read_module(ModuleReader *reading, Module *module, const Node *node) {
    Diag *diag = reading->diag;
    reading->tensors = (Map){0};
    if (!node_expect_keys(diag, node, module_keys, "a module"))
        return false;
    const Module *same = read_before(reading, node, module);
    if (same) {
        const Node *name = module->name;
        *module = *same;
        module->name = name;
        return true;
    }
    module->rule = node_get(node, "rule");
    module->inputs =
        node_scalars(reading->arena, diag, node_section(node, "inputs"), "a module's `inputs`");
    if (!module->inputs)
        return diag_note(diag, "they are only names, as in [x, w]: each call brings the shapes");
    EACH (input, *module->inputs) {
        if (!is_name(input->value->text))
            return fail(diag, input->value->source, TAG_SYNTAX,
                        "`%s` is not a name: list a module's inputs as [x, w]", input->value->text);
        note_tensor(reading, input->value->text);
        *map_name_slot(reading->arena, &module->input_entries, input->value->text) = (void *)input;
    }
    return read_body(reading, module, node) && read_custom_op(reading->arena, diag, module, node);
}

// Every call of a custom op gives its kernel the same arguments, in one order.
static void list_keywords(Arena *arena, const Module *caller, Map *listed) {
    EACH (step, caller->steps) {
        Module *callee = step->callee;
        for (size_t i = 0; callee && callee->rule && i < step->statement->value->operands.count;
             i++) {
            const char *keyword = step->statement->value->operands.at[i]->keyword;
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
    ModuleReader reading = {.arena = arena, .diag = diag, .modules = modules};
    const Node *section = node_section(root, "modules");
    modules->dtype = SG_F32;
    if (!dtype_read(diag, node_get(root, "dtype"), &modules->dtype))
        return NULL;
    EACH (entry, *section) {
        Module *module = NEW(arena, Module);
        module->name = entry->key;
        *map_name_slot(arena, &reading.by_name, entry->key->text) = module;
        PUSH(arena, modules->list, module);
    }
    for (size_t i = 0; i < section->count; i++)
        if (!read_module(&reading, modules->list.at[i], section->at[i].value))
            return NULL;
    reading.tensors = (Map){0};
    bool ok = read_declarations(&reading, &modules->top, node_section(root, "inputs"), SG_INPUT) &&
              read_body(&reading, &modules->top, root);
    Map listed = {0};
    list_keywords(arena, &modules->top, &listed);
    EACH (module, modules->list)
        list_keywords(arena, *module, &listed);
    return ok ? modules : NULL;
}
