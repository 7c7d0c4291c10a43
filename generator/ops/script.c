// A script is sliced before it runs: going backward from the wanted names, a line is needed if its
// guards hold and it assigns a name that is wanted, or that a needed line reads. So one script
// serves every gradient or stage of an op, and adds no op that the one asked for does not use:
//
//     share = where(eq(input, other), grad / 2, grad)     needed: the last line reads `share`
//     d_input = masked_fill(share, gt(other, input), 0)   skipped
//     d_other = masked_fill(share, gt(input, other), 0)   wanted
#include "ops/script.h"

#include "ops/library.h"
#include "ops/values.h"

#include <stdlib.h>
#include <string.h>

typedef struct ParsedLine {
    const Statement *statement;
    VEC(size_t) feeders; // the earlier lines that assign a name which it reads
} ParsedLine;

static const Local *find_variable(const Locals *locals, const char *name, size_t length) {
    for (size_t i = locals->variables.count; i--;) {
        const Local *variable = &locals->variables.at[i];
        if (!strncmp(variable->name, name, length) && !variable->name[length])
            return variable;
    }
    return NULL;
}

const Value *locals_get(const Locals *locals, const char *name) {
    const Local *variable = find_variable(locals, name, strlen(name));
    return variable ? &variable->value : NULL;
}

static bool find_name(const Env *env, const char *name, Value *value) {
    const Locals *locals = (const Locals *)env;
    size_t length = strcspn(name, ".");
    const Local *variable = find_variable(locals, name, length);
    if (!variable)
        return false;
    *value = variable->value;
    if (!name[length])
        return true;
    if (value->kind != VALUE_TENSOR)
        return false;
    const Tensor *tensor = value->tensor;
    if (!strcmp(name + length, ".shape"))
        *value = shape_value(locals->builder->graph->arena, tensor->shape);
    else if (!strcmp(name + length, ".ndim"))
        *value = int_value(tensor->shape->dim_count);
    else if (!strcmp(name + length, ".is_inexact"))
        *value = bool_value(is_inexact(tensor->dtype));
    else if (!strcmp(name + length, ".is_complex"))
        *value = bool_value(sg_dtype_is_complex(tensor->dtype));
    else
        *value = string_value(sg_dtype_name(tensor->dtype));
    return true;
}

void locals_set(Locals *locals, const char *name, Value value) {
    PUSH(locals->builder->graph->arena, locals->variables, (Local){name, value, false});
}

void locals_fix(Locals *locals, const char *name, Value value) {
    PUSH(locals->builder->graph->arena, locals->variables, (Local){name, value, true});
}

Locals locals_of_call(Builder *builder, const BoundCall *bound, Tensor *const *inputs) {
    Locals locals = {.env = {.find = find_name}, .builder = builder, .def = bound->def};
    EACH (named, bound->values)
        locals_set(&locals, named->name, with_inputs(builder->graph->arena, named, inputs));
    return locals;
}

// `x.shape` counts as `x`.
static bool assigns(const ParsedLine *line, const char *name) {
    size_t length = strcspn(name, ".");
    EACH (target, line->statement->targets)
        if (!strncmp(*target, name, length) && !(*target)[length])
            return true;
    return false;
}

static void find_feeders(Arena *arena, ParsedLine *lines, size_t reader, const Expr *expr) {
    for (size_t i = 0; expr->kind == EXPR_NAME && i < reader; i++)
        if (assigns(&lines[i], expr->name))
            PUSH(arena, lines[reader].feeders, i);
    EACH (operand, expr->operands)
        find_feeders(arena, lines, reader, *operand);
}

// The build has checked its syntax.
static const ParsedLine *parse_script(Builder *builder, Script script) {
    Arena *arena = builder->library->arena;
    void **known = map_slot(arena, &builder->library->scripts, &script, sizeof script);
    if (*known)
        return *known;
    ParsedLine *lines = *known = NEW_ARRAY(arena, ParsedLine, script.count);
    for (size_t i = 0; i < script.count; i++) {
        lines[i].statement = parse_statement(arena, builder->diag, script.at[i].text, NOWHERE);
        find_feeders(arena, lines, i, lines[i].statement->value);
    }
    return lines;
}

static bool guard_holds(const Locals *locals, const Guard *guard) {
    Value found = {0};
    const Value *value = &found;
    bool holds;
    char *end;
    if (!find_name(&locals->env, guard->name, &found) || value->kind == VALUE_NONE)
        holds = !strcmp(guard->word, "None");
    else if (!*guard->word)
        holds = !value_is_number(*value) || number_of(value) != 0 || value_varies(*value);
    else if (value_is_number(*value))
        holds = !value_varies(*value) && number_of(value) == strtod(guard->word, &end) && !*end;
    else
        holds = value->kind == VALUE_STRING && !strcmp(value->string, guard->word);
    return holds != guard->negated;
}

static bool applies(const Locals *locals, const Guard *guard, const Statement *statement) {
    for (; guard; guard = guard->outer)
        if (guard->name && !guard_holds(locals, guard))
            return false;
    const char *target = statement->targets.at[0];
    const Local *known = find_variable(locals, target, strlen(target));
    return !known || !known->is_final;
}

static bool run_statement(Locals *locals, const Statement *statement) {
    Value value;
    if (!eval(locals->builder, &locals->env, statement->value, &value))
        return false;
    size_t count = statement->targets.count;
    if (count > 1 && (value.kind != VALUE_LIST || value.list.count != count))
        return fail(locals->builder->diag, NOWHERE, TAG_SHAPE, "%zu names need as many values",
                    count);
    for (size_t i = 0; i < count; i++)
        locals_set(locals, statement->targets.at[i], count > 1 ? value.list.at[i] : value);
    return true;
}

bool script_run(Locals *locals, Script script, const char *const *wanted, size_t wanted_count) {
    const ParsedLine *lines = parse_script(locals->builder, script);
    bool *needed = NEW_ARRAY(locals->builder->graph->arena, bool, script.count);
    for (size_t i = script.count; i--;) {
        for (size_t w = 0; w < wanted_count; w++)
            needed[i] |= assigns(&lines[i], wanted[w]);
        needed[i] = needed[i] && applies(locals, script.at[i].guard, lines[i].statement);
        EACH (feeder, lines[i].feeders)
            needed[*feeder] |= needed[i];
    }
    for (size_t i = 0; i < script.count; i++)
        if (needed[i] && !run_statement(locals, lines[i].statement))
            return note_definition(locals->builder->diag, locals->def, script.at[i].line);
    return true;
}

static bool is_in_loop(Script script, size_t line) {
    const Guard *guard = line < script.count ? script.at[line].guard : NULL;
    while (guard && guard->name)
        guard = guard->outer;
    return guard;
}

bool script_run_all(Locals *locals, Script script, int laps) {
    const ParsedLine *lines = parse_script(locals->builder, script);
    for (size_t i = 0, loop = 0, lap = 0; i < script.count; i++) {
        if (applies(locals, script.at[i].guard, lines[i].statement) &&
            !run_statement(locals, lines[i].statement))
            return note_definition(locals->builder->diag, locals->def, script.at[i].line);
        if (!is_in_loop(script, i))
            loop = i + 1, lap = 0;
        else if (!is_in_loop(script, i + 1) && ++lap < (size_t)laps)
            i = loop - 1;
    }
    return true;
}

Tensor **tensors_named(Locals *locals, const char *wanted, size_t count) {
    const Value *value = locals_get(locals, wanted);
    size_t given = 0, found = 0;
    const Value *elements = value ? elements_of(value, &given) : NULL;
    Tensor **tensors = NEW_ARRAY(locals->builder->graph->arena, Tensor *, count);
    for (; given == count && found < count && elements[found].kind == VALUE_TENSOR; found++)
        tensors[found] = elements[found].tensor;
    if (found == count)
        return tensors;
    fail(locals->builder->diag, NOWHERE, TAG_SHAPE, "`%s` must be %zu tensor%s", wanted, count,
         count == 1 ? "" : "s");
    note_definition(locals->builder->diag, locals->def, locals->def->line);
    return NULL;
}

Tensor **decomposition_run(Locals *locals, const char *wanted, size_t count) {
    return script_run(locals, locals->def->decomposition, &wanted, 1)
               ? tensors_named(locals, wanted, count)
               : NULL;
}
