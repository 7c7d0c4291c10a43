// The lexer, the parser and patterns. The input is a text, and then a name for it to match.
#include "fuzz/target.h"
#include "syntax/expr.h"
#include "syntax/lexer.h"
#include "syntax/pattern.h"

#include <string.h>

static void lex(const char *text, Source start) {
    Lexer lexer = {text, start};
    const char *reached = text, *end = text + strlen(text);
    for (Token token; (token = lexer_next(&lexer)).kind != TOKEN_END;) {
        require(token.text >= reached && token.length > 0 && token.text + token.length <= end,
                "tokens follow one another within the text");
        reached = token.text + token.length;
    }
}

static bool parse(const Attempt *attempt, const char *text, Source start) {
    const Statement *statement = parse_statement(attempt->arena, attempt->diag, text, start);
    const Expr *expr =
        statement ? statement->value : parse_expression(attempt->arena, attempt->diag, text, start);
    if (!expr)
        return false;
    Exprs parts = {0};
    expr_flatten(attempt->arena, expr, &parts);
    require(parts.at[parts.count - 1] == expr, "an expression comes after its operands");
    return true;
}

static void match(const Attempt *attempt, const char *text, Source start, const char *name) {
    Patterns patterns = {.arena = attempt->arena, .keeps_stars = true};
    if (!patterns_add(&patterns, attempt->diag, text, start, &patterns))
        return;
    Matches matches = patterns_match(&patterns, name);
    EACH (found, matches)
        pattern_fill(attempt->arena, text, found);
}

bool fuzz(const Attempt *attempt) {
    const SourceFile *file = attempt_next_part(attempt, "input");
    Source start = {file, 1, 1};
    lex(file->text, start);
    match(attempt, file->text, start, attempt->input->text);
    return parse(attempt, file->text, start);
}
