#include "front/settings.h"

#include <string.h>

enum { MOST_KEYWORDS = 256 }; // in one call: they are searched in turn

static bool find_setting(const Env *env, const char *name, Value *value) {
    const Settings *settings = (const Settings *)env;
    EACH (setting, settings->list) {
        if (strcmp(setting->argument->keyword, name) == 0) {
            setting->used = true;
            *value = setting->value;
            return true;
        }
    }
    return settings->outer->find(settings->outer, name, value);
}

static void offer_settings(const Env *env, const Expr *unknown, Nearest *nearest) {
    const Settings *settings = (const Settings *)env;
    if (unknown->kind == EXPR_NAME)
        EACH (setting, settings->list)
            nearest_offer(nearest, setting->argument->keyword);
    settings->outer->offer(settings->outer, unknown, nearest);
}

long settings_input_named(const Module *callee, const Expr *argument) {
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

static bool read_keyword(Constants caller, const Line *step, const Expr *argument,
                         Settings *settings) {
    bool is_repeat = strcmp(argument->keyword, "repeat") == 0,
         twice = is_repeat && settings->repeats;
    EACH (earlier, settings->list)
        twice |= strcmp(earlier->argument->keyword, argument->keyword) == 0;
    if (twice)
        return fail(caller.diag, argument->source, TAG_SYNTAX, "`%s` is given twice",
                    argument->keyword);
    if (is_repeat) {
        settings->repeats = true;
        return constant_whole(caller, argument, "`repeat`", 0, &settings->repeat);
    }
    if (settings->list.count == MOST_KEYWORDS)
        return fail(caller.diag, argument->source, TAG_LIMIT, "a call may set at most %d dims",
                    MOST_KEYWORDS);
    Setting setting = {.argument = argument};
    if (!constant_eval(caller, argument, &setting.value))
        return false;
    if (holds_tensor(setting.value))
        return fail_unknown_keyword(caller.diag, settings->outer, step->callee, argument);
    PUSH(caller.job->arena, settings->list, setting);
    return true;
}

bool settings_read(Constants caller, const Env *outer, const Line *step, Settings *settings) {
    *settings = (Settings){{find_setting, offer_settings}, outer, settings->list, .repeat = 1};
    settings->list.count = 0;
    EACH (argument, step->statement->value->operands)
        if ((*argument)->keyword && settings_input_named(step->callee, *argument) < 0 &&
            !read_keyword(caller, step, *argument, settings))
            return false;
    return true;
}

static void add_value(Text *key, Value value) {
    text_char(key, (char)value.kind);
    if (value.kind == VALUE_LIST) {
        text_int(key, (int64_t)value.list.count);
        for (size_t i = 0; i < value.list.count; i++)
            add_value(key, value.list.at[i]);
    } else if (value.kind == VALUE_STRING) {
        text_bytes(key, value.string, strlen(value.string) + 1);
    } else if (value.kind == VALUE_REAL) {
        text_bytes(key, (const char *)&value.real, sizeof value.real);
    } else if (value.kind != VALUE_NONE) {
        int64_t numbers[] = {value.integer, value.varies ? value.varies->index : -1};
        text_bytes(key, (const char *)numbers, sizeof numbers);
    }
}

const Env *settings_intern(Arena *arena, Map *known, const Settings *settings) {
    if (!settings->list.count)
        return settings->outer;
    Text key = {.arena = arena};
    text_bytes(&key, (const char *)&settings->outer, sizeof settings->outer);
    EACH (setting, settings->list) {
        text_bytes(&key, setting->argument->keyword, strlen(setting->argument->keyword) + 1);
        add_value(&key, setting->value);
    }
    void **slot = map_slot(arena, known, key.at, key.count);
    return *slot ? *slot : (*slot = arena_copy(arena, settings, sizeof *settings));
}

bool settings_check_used(Diag *diag, const Env *env, const Line *step) {
    const Settings *settings = (const Settings *)env;
    Value unused;
    EACH (setting, settings->list)
        if (!setting->used &&
            !settings->outer->find(settings->outer, setting->argument->keyword, &unused))
            return fail_unknown_keyword(diag, settings->outer, step->callee, setting->argument);
    return true;
}
