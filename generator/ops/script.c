#include "ops/script.h"

#include "base/words.h"
#include "ops/library.h"
#include "ops/values.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct Guard {
    const char *name, *word; // no word: it tests whether the value is given and not zero
    bool negated;
} Guard;

typedef struct ScriptLine {
    VEC(Guard) guards;
    const Statement *statement;
    uint64_t feeders; // the earlier lines that assign a name which it reads, one bit each
} ScriptLine;

typedef VEC(ScriptLine) Script;

static const Local *find_variable(const Locals *names, const char *name, size_t length) {
    for (size_t i = names->variables.count; i--;) {
        const Local *variable = &names->variables.at[i];
        if (!strncmp(variable->name, name, length) && !variable->name[length])
            return variable;
    }
    return NULL;
}

const Value *names_get(const Locals *names, const char *name) {
    const Local *variable = find_variable(names, name, strlen(name));
    return variable ? &variable->value : NULL;
}

static bool find_name(const Env *env, const char *name, Value *value) {
    const Locals *names = (const Locals *)env;
    size_t length = strcspn(name, ".");
    const Local *variable = find_variable(names, name, length);
    if (!variable)
        return false;
    *value = variable->value;
    if (!name[length])
        return true;
    if (value->kind != VALUE_TENSOR)
        return false;
    const Tensor *tensor = value->tensor;
    if (!strcmp(name + length, ".shape"))
        *value = shape_value(names->builder->graph->arena, tensor->shape);
    else if (!strcmp(name + length, ".ndim"))
        *value = int_value(tensor->shape->dim_count);
    else
        *value = string_value(sg_dtype_name(tensor->dtype));
    return true;
}

void names_set(Locals *names, const char *name, Value value) {
    PUSH(names->builder->graph->arena, names->variables, (Local){name, value, false});
}

void names_fix(Locals *names, const char *name, Value value) {
    PUSH(names->builder->graph->arena, names->variables, (Local){name, value, true});
}

Locals names_of_call(Builder *builder, const Bound *bound, Tensor *const *inputs) {
    Locals names = {.env = {.find = find_name}, .builder = builder};
    EACH (named, bound->values)
        names_set(&names, named->name, with_inputs(builder->graph->arena, named, inputs));
    return names;
}

static bool assigns(const ScriptLine *line, const char *name, size_t length) {
    EACH (target, line->statement->targets)
        if (!strncmp(*target, name, length) && !(*target)[length])
            return true;
    return false;
}

static uint64_t lines_assigning(const Script *script, const char *name) {
    uint64_t lines = 0;
    for (size_t i = 0; i < script->count; i++)
        lines |= (uint64_t)assigns(&script->at[i], name, strcspn(name, ".")) << i;
    return lines;
}

static uint64_t feeders_of(const Script *earlier, const Expr *expr) {
    uint64_t lines = expr->kind == EXPR_NAME ? lines_assigning(earlier, expr->name) : 0;
    EACH (operand, expr->operands)
        lines |= feeders_of(earlier, *operand);
    return lines;
}

static Guard parse_guard(Arena *arena, const char *text) {
    Strings words = split_text(arena, text, ' ');
    bool negated = !strcmp(words.at[1], "not");
    size_t name = 1 + negated;
    return (Guard){words.at[name], words.count > name + 2 ? words.at[name + 2] : NULL, negated};
}

static const Script *parse_script(Builder *builder, const char *text) {
    Library *library = builder->library;
    Arena *arena = library->arena;
    Script *script = map_find(&library->scripts, &text, sizeof text);
    if (script)
        return script;
    script = NEW(arena, Script);
    Strings lines = *text ? split_text(arena, text, ';') : (Strings){0};
    EACH (source, lines) {
        Strings parts = split_text(arena, *source, ':');
        ScriptLine line = {
            .statement = parse_statement(arena, builder->diag, parts.at[--parts.count], NOWHERE)};
        if (!line.statement)
            return NULL;
        EACH (guard, parts)
            PUSH(arena, line.guards, parse_guard(arena, *guard));
        line.feeders = feeders_of(script, line.statement->value);
        PUSH(arena, *script, line);
    }
    *map_slot(arena, &library->scripts, &text, sizeof text) = script;
    return script;
}

static bool guard_holds(const Locals *names, const Guard *guard) {
    Value found = {0};
    const Value *value = &found;
    bool holds;
    if (!find_name(&names->env, guard->name, &found) || value->kind == VALUE_NONE)
        holds = guard->word && !strcmp(guard->word, "None");
    else if (!guard->word)
        holds = !value_is_number(*value) || number_of(value) != 0;
    else if (value_is_number(*value))
        holds =
            isdigit((unsigned char)*guard->word) && number_of(value) == strtod(guard->word, NULL);
    else
        holds = value->kind == VALUE_STRING && !strcmp(value->string, guard->word);
    return holds != guard->negated;
}

static bool applies(const Locals *names, const ScriptLine *line) {
    EACH (guard, line->guards)
        if (!guard_holds(names, guard))
            return false;
    const char *target = line->statement->targets.at[0];
    const Local *known = find_variable(names, target, strlen(target));
    return !known || !known->is_final;
}

static bool run_line(Locals *names, const ScriptLine *line) {
    Value value;
    if (!eval(names->builder, &names->env, line->statement->value, &value))
        return false;
    const Strings *targets = &line->statement->targets;
    for (size_t i = 0; i < targets->count; i++)
        names_set(names, targets->at[i], targets->count > 1 ? value.list.at[i] : value);
    return true;
}

bool script_run(Locals *names, const char *text, const char *const *wanted, size_t wanted_count) {
    const Script *script = parse_script(names->builder, text);
    if (!script)
        return false;
    uint64_t needed = 0, running = 0;
    for (size_t i = 0; i < wanted_count; i++)
        needed |= lines_assigning(script, wanted[i]);
    for (size_t i = script->count; i--;)
        if (needed >> i & 1 && applies(names, &script->at[i])) {
            running |= (uint64_t)1 << i;
            needed |= script->at[i].feeders;
        }
    for (size_t i = 0; i < script->count; i++)
        if (running >> i & 1 && !run_line(names, &script->at[i]))
            return false;
    return true;
}
