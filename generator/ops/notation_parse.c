// Reading a rule's text.
#include "ops/notation.h"

#include "base/words.h"
#include "ops/eval.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_FACTORS = 64 };

typedef struct RuleReader {
    Env env;
    Builder *builder;
    const CustomOp *custom;
    Source source;
    Notation *notation;
    const char *at;
} RuleReader;

static bool complain(const RuleReader *reader, const char *wanted) {
    Diag *diag = reader->builder->diag;
    fail(diag, reader->source, TAG_SYNTAX, "the rule needs %s %s", wanted,
         *reader->at ? arena_format(diag->arena, "at `%s`", reader->at) : "at its end");
    return diag_help(diag, "a rule reads like `... k, n k -> ... n; sum k`");
}

static bool take(RuleReader *reader, const char *token) {
    while (isspace((unsigned char)*reader->at))
        reader->at++;
    const char *rest = after_prefix(reader->at, token);
    reader->at = rest ? rest : reader->at;
    return rest != NULL;
}

// NULL when no word comes next.
static const char *take_word(RuleReader *reader) {
    take(reader, "");
    const char *start = reader->at;
    while (isalnum((unsigned char)*reader->at) || *reader->at == '_')
        reader->at++;
    size_t length = (size_t)(reader->at - start);
    return length ? arena_string(reader->builder->graph->arena, start, length) : NULL;
}

static NamedFactor *find_factor(const RuleReader *reader, const char *name) {
    EACH (factor, reader->notation->factors)
        if (!strcmp(factor->name, name))
            return factor;
    return NULL;
}

// A number is a whole factor of that size, shared with no other.
static bool read_factor(RuleReader *reader, RuleTerm *term) {
    Notation *notation = reader->notation;
    const char *name = take_word(reader);
    if (!name)
        return complain(reader, "the name of a factor");
    if (term->count == SG_MAX_DIMS || notation->factors.count == MOST_FACTORS)
        return fail(reader->builder->diag, reader->source, TAG_LIMIT,
                    "a rule has at most %d factors, and %d in a dimension", MOST_FACTORS,
                    SG_MAX_DIMS);
    bool is_size = strspn(name, "0123456789") == strlen(name);
    NamedFactor *factor = is_size ? NULL : find_factor(reader, name);
    if (!factor) {
        PUSH(reader->builder->graph->arena, notation->factors,
             (NamedFactor){name, is_size, .size = is_size ? strtoll(name, NULL, 10) : -1});
        factor = &notation->factors.at[notation->factors.count - 1];
    }
    factor->whole |= take(reader, "!");
    term->names[term->count++] = (int)(factor - notation->factors.at);
    return true;
}

static bool read_term(RuleReader *reader, RuleTerm *term) {
    if (!take(reader, "("))
        return read_factor(reader, term);
    do {
        if (!read_factor(reader, term))
            return false;
    } while (!take(reader, ")"));
    return true;
}

static bool read_pattern(RuleReader *reader, Pattern *pattern) {
    *pattern = (Pattern){.ellipsis = -1};
    for (take(reader, ""); *reader->at && !strchr(",-", *reader->at); take(reader, "")) {
        if (pattern->ellipsis < 0 && take(reader, "..."))
            pattern->ellipsis = pattern->term_count;
        else if (pattern->term_count == SG_MAX_DIMS)
            return fail(reader->builder->diag, reader->source, TAG_LIMIT,
                        "the rule passes the limit of %d dimensions per tensor", SG_MAX_DIMS);
        else if (!read_term(reader, &pattern->terms[pattern->term_count++]))
            return false;
    }
    return true;
}

static bool read_equation(RuleReader *reader) {
    Arena *arena = reader->builder->graph->arena;
    Pattern pattern;
    do {
        if (!read_pattern(reader, &pattern))
            return false;
        PUSH(arena, reader->notation->inputs, pattern);
    } while (take(reader, ","));
    if (!take(reader, "->"))
        return complain(reader, "`->`");
    do {
        if (!read_pattern(reader, &pattern))
            return false;
        PUSH(arena, reader->notation->results, pattern);
    } while (take(reader, ","));
    return !*reader->at || complain(reader, "`;`");
}

static NamedFactor *known_factor(const RuleReader *reader, const char *name) {
    NamedFactor *factor = find_factor(reader, name);
    if (factor)
        return factor;
    Nearest nearest = {.typed = name};
    EACH (other, reader->notation->factors)
        nearest_offer(&nearest, other->name);
    fail(reader->builder->diag, reader->source, TAG_NAME, "the rule has no factor `%s`", name);
    diag_suggest(reader->builder->diag, &nearest);
    return NULL;
}

static bool find_dim(const Env *env, const char *name, Value *value) {
    const CustomOp *custom = ((const RuleReader *)env)->custom;
    return custom && custom->find_dim(custom->context, name, value);
}

static bool read_size(RuleReader *reader, const char *name) {
    Builder *builder = reader->builder;
    NamedFactor *factor = known_factor(reader, name);
    if (!factor)
        return false;
    Expr *expr = parse_expression(builder->graph->arena, builder->diag, reader->at, reader->source);
    Value size;
    if (!expr || !eval(builder, &reader->env, expr, &size))
        return false;
    if (!value_whole(size, &factor->size) || factor->size < 1 ||
        (size.kind == VALUE_INT && size.varies))
        return fail(builder->diag, reader->source, TAG_SHAPE,
                    "the size of the factor `%s` must be a fixed, positive whole number", name);
    return true;
}

sg_reduction reduction_named(const char *word) {
    for (sg_reduction reduction = SG_SUM; reduction < SG_REDUCTION_COUNT; reduction++)
        if (!strcmp(word, sg_reduction_name(reduction)))
            return reduction;
    return SG_COMPLETE;
}

static bool read_clause(RuleReader *reader) {
    const char *clause = reader->at, *word = take_word(reader);
    if (word && take(reader, "="))
        return read_size(reader, word);
    if (word && has_word("linear monotone moves passes addend in_place", ' ', word)) {
        PUSH(reader->builder->graph->arena, reader->notation->clauses, clause);
        return true;
    }
    if (!word || (!reduction_named(word) && strcmp(word, "position") != 0)) {
        reader->at = clause;
        return complain(reader, "a clause such as `sum k`, `linear x` or `k=4`");
    }
    do {
        const char *name = take_word(reader);
        NamedFactor *factor = name ? known_factor(reader, name) : NULL;
        if (!factor)
            return name ? false : complain(reader, "the name of a factor");
        if (reduction_named(word))
            factor->reduction = reduction_named(word);
        else
            factor->adjusts_position = true;
    } while (take(reader, ",") || *reader->at);
    return true;
}

Notation *notation_parse(Builder *builder, const char *text, const CustomOp *custom,
                         Source source) {
    Arena *arena = builder->graph->arena;
    Strings parts = split_text(arena, text, ';');
    RuleReader reader = {{.find = find_dim},   builder,    custom, source,
                         NEW(arena, Notation), parts.at[0]};
    if (!read_equation(&reader))
        return NULL;
    for (size_t i = 1; i < parts.count; i++) {
        reader.at = parts.at[i];
        if (*reader.at && !read_clause(&reader))
            return NULL;
    }
    return reader.notation;
}
