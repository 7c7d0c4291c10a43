#include "syntax/literal.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool spells(const Token *token, const char *text) {
    return *text == *token->text && strlen(text) == token->length &&
           memcmp(text, token->text, token->length) == 0;
}

bool literal_word(const Token *token, Value *value) {
    static const struct {
        const char *word;
        Value value;
    } words[] = {
        {"true", {.kind = VALUE_BOOL, .integer = 1}},
        {"True", {.kind = VALUE_BOOL, .integer = 1}},
        {"false", {.kind = VALUE_BOOL}},
        {"False", {.kind = VALUE_BOOL}},
        {"None", {.kind = VALUE_NONE}},
        {"inf", {.kind = VALUE_REAL, .real = INFINITY}},
    };
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (spells(token, words[i].word)) {
            *value = words[i].value;
            return true;
        }
    }
    return false;
}

static bool number_value(Arena *arena, Diag *diag, const Token *token, Value *value) {
    char *digits = NEW_ARRAY(arena, char, token->length + 1), *end = digits;
    for (size_t i = 0; i < token->length; i++)
        if (token->text[i] != '_')
            *end++ = token->text[i];
    if (token->kind == TOKEN_REAL) {
        *value = (Value){.kind = VALUE_REAL, .real = strtod(digits, NULL)};
        return isfinite(value->real) ||
               fail(diag, token->source, TAG_LIMIT, "%.40s is too large for 64 bits", digits);
    }
    // YAML versions disagree on what 010 is, and `[4,096]` is more likely one size than two.
    if (digits[0] == '0' && isdigit((unsigned char)digits[1])) {
        fail(diag, token->source, TAG_SYNTAX, "the number %.40s starts with a zero", digits);
        return diag_help(diag, "drop the zero; to group digits, write 4_096");
    }
    errno = 0;
    *value = (Value){.kind = VALUE_INT, .integer = strtoll(digits, NULL, 0)};
    return errno == 0 ||
           fail(diag, token->source, TAG_LIMIT, "%.40s is too large for 64 bits", digits);
}

bool literal_value(Arena *arena, Diag *diag, const Token *token, Value *value) {
    if (token->kind != TOKEN_STRING)
        return number_value(arena, diag, token, value);
    const char *string = arena_string(arena, token->text + 1, token->length - 2);
    *value = (Value){.kind = VALUE_STRING, .string = string};
    return true;
}

static const char *advice_for(const Token *token) {
    static const char *const advice[][2] = {
        {"[", "there is no indexing: use slice(x, dim, start, end) or select(x, dim, index)"},
        {".", "write a method as a call with the tensor first: transpose(x, 1, 2)"},
        {"<", "write lt(a, b)"},
        {"<=", "write le(a, b)"},
        {">", "write gt(a, b)"},
        {">=", "write ge(a, b)"},
        {"==", "write eq(a, b) to compare, or one `=` to assign"},
        {"!=", "write ne(a, b)"},
        {"%", "write remainder(a, b)"},
        {"&", "write logical_and(a, b)"},
        {"|", "write logical_or(a, b)"},
        {"~", "write logical_not(a)"},
        {"^", "a power is a ** b"},
        {"+=", "a name is assigned once: give the result a new one"},
        {"*=", "a name is assigned once: give the result a new one"},
        {";", "each statement is one item of `ops`, with no semicolon"},
        {"\"", "this quote is never closed"},
        {"'", "this quote is never closed"},
    };
    for (size_t i = 0; i < COUNT_OF(advice); i++)
        if (spells(token, advice[i][0]))
            return advice[i][1];
    if (token->kind != TOKEN_OTHER)
        return NULL;
    if (isdigit((unsigned char)*token->text))
        return "a number takes no suffix, and a product needs its `*`";
    if (*token->text & 0x80)
        return "this character is not ASCII: retype it as a plain quote, sign or space";
    return NULL;
}

bool fail_at_token(Diag *diag, const Token *token, const char *expected) {
    if (token->kind == TOKEN_END)
        return fail(diag, token->source, TAG_SYNTAX, "expected %s, but the text ends", expected);
    int shown = token->length < 60 ? (int)token->length : 60;
    fail(diag, token->source, TAG_SYNTAX, "expected %s, not `%.*s`", expected, shown, token->text);
    const char *advice = advice_for(token);
    return advice && diag_help(diag, "%s", advice);
}
