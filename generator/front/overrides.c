// A call's overrides are an Env in front of its caller's, so a name is looked up from the innermost
// call outward, and last among the plan's dims. In `a = block(x, F=64)`, `F` is 64 in `block` and
// in every module that it calls.
//
// These Envs are interned. Two calls with `F=64` from the same Env get the same pointer, which then
// is the key under which their shapes, pins and custom ops are worked out only once.
#include "front/overrides.h"

#include <string.h>

enum { MOST_KEYWORDS = 256 }; // in one call: they are searched in turn

static bool find_override(const Env *env, const char *name, Value *value) {
    const Overrides *overrides = (const Overrides *)env;
    EACH (override, overrides->list) {
        if (strcmp(override->argument->keyword, name) == 0) {
            override->used = true;
            *value = override->value;
            return true;
        }
    }
    return overrides->outer->find(overrides->outer, name, value);
}

static void offer_overrides(const Env *env, const Expr *unknown, Nearest *nearest) {
    const Overrides *overrides = (const Overrides *)env;
    if (unknown->kind == EXPR_NAME)
        EACH (override, overrides->list)
            nearest_offer(nearest, override->argument->keyword);
    overrides->outer->offer(overrides->outer, unknown, nearest);
}

long overrides_input_named(const Module *callee, const Expr *argument) {
    const Entry *input = map_find_name(&callee->input_entries, argument->keyword);
    return input ? input - callee->inputs->at : -1;
}

static bool holds_tensor(Value value) {
    for (size_t i = 0; value.kind == VALUE_LIST && i < value.list.count; i++)
        if (holds_tensor(value.list.at[i]))
            return true;
    return value.kind == VALUE_TENSOR;
}

static bool fail_unknown_keyword(Diag *diag, const Env *dims, const Module *callee,
                                 const Expr *argument) {
    Nearest nearest = {.typed = argument->keyword};
    nearest_offer(&nearest, "repeat");
    EACH (input, *callee->inputs)
        nearest_offer(&nearest, input->value->text);
    dims->offer(dims, &(Expr){.kind = EXPR_NAME}, &nearest);
    fail(diag, argument->source, TAG_NAME, "`%s` has no input, and uses no dim, named `%s`",
         callee->name->text, argument->keyword);
    return diag_suggest(diag, &nearest);
}

static bool read_keyword(Constants caller, const Line *line, const Expr *argument,
                         Overrides *overrides) {
    bool is_repeat = strcmp(argument->keyword, "repeat") == 0,
         twice = is_repeat && overrides->repeats;
    EACH (earlier, overrides->list)
        twice |= strcmp(earlier->argument->keyword, argument->keyword) == 0;
    if (twice)
        return fail(caller.diag, argument->source, TAG_SYNTAX, "`%s` is given twice",
                    argument->keyword);
    if (is_repeat) {
        overrides->repeats = true;
        return constant_whole(caller, argument, "`repeat`", 0, &overrides->repeat);
    }
    if (overrides->list.count == MOST_KEYWORDS)
        return fail(caller.diag, argument->source, TAG_LIMIT, "a call may set at most %d dims",
                    MOST_KEYWORDS);
    Override override = {.argument = argument};
    if (!constant_eval(caller, argument, &override.value))
        return false;
    if (holds_tensor(override.value))
        return fail_unknown_keyword(caller.diag, overrides->outer, line->callee, argument);
    PUSH(caller.job->arena, overrides->list, override);
    return true;
}

bool overrides_read(Constants caller, const Env *outer, const Line *line, Overrides *overrides) {
    *overrides = (Overrides){{find_override, offer_overrides}, outer, overrides->list, .repeat = 1};
    overrides->list.count = 0;
    EACH (argument, line->statement->value->operands)
        if ((*argument)->keyword && overrides_input_named(line->callee, *argument) < 0 &&
            !read_keyword(caller, line, *argument, overrides))
            return false;
    return true;
}

const Env *overrides_intern(Arena *arena, Map *known, const Overrides *overrides) {
    if (!overrides->list.count)
        return overrides->outer;
    Text key = {.arena = arena};
    text_bytes(&key, (const char *)&overrides->outer, sizeof overrides->outer);
    EACH (override, overrides->list) {
        text_bytes(&key, override->argument->keyword, strlen(override->argument->keyword) + 1);
        value_add_key(&key, &override->value);
    }
    void **slot = map_slot(arena, known, key.at, key.count);
    return *slot ? *slot : (*slot = arena_copy(arena, overrides, sizeof *overrides));
}

bool overrides_check_used(Diag *diag, const Env *env, const Line *line) {
    const Overrides *overrides = (const Overrides *)env;
    Value unused;
    EACH (override, overrides->list)
        if (!override->used &&
            !overrides->outer->find(overrides->outer, override->argument->keyword, &unused))
            return fail_unknown_keyword(diag, overrides->outer, line->callee, override->argument);
    return true;
}
