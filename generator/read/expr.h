// Expressions and statements of the plan language, parsed.
#pragma once

#include "graph/graph.h"

typedef enum ExprKind {
    EXPR_LITERAL,
    EXPR_NAME,
    EXPR_LIST, // a tuple too
    EXPR_CALL,
    EXPR_OPERATOR, // `name` is its op: "add", "neg", "matmul", ...
} ExprKind;

typedef struct Expr {
    ExprKind kind;
    Source source;
    const char *keyword; // when it is a keyword argument
    const char *name;
    Value literal;
    VEC(struct Expr *) operands;
} Expr;

typedef struct Statement {
    Source source;
    Strings targets;
    Expr *value;
} Statement;

// `source` is where the text starts. These return NULL after an error.
Expr *parse_expression(Arena *arena, Diag *diag, const char *text, Source source);
Statement *parse_statement(Arena *arena, Diag *diag, const char *text, Source source);
