// Expressions and statements of the plan language, parsed.
#pragma once

#include "base/diag.h"
#include "ir/value.h"
#include "syntax/yaml.h"

enum {
    DEEPEST_NESTING = 64,    // of brackets, YAML, modules and includes alike
    LARGEST_GRAPH = 2000000, // in ops
    MOST_WRITTEN_AXES = 32,  // of a mesh, with those of size 1
};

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

    // The operator whose first operand this is. `a + b + c + ...` can be of any length, so it is
    // walked in a loop, from `expr_chain_start` along these.
    const struct Expr *chained;
} Expr;

// The default type in the statements of an export.
#define EXPORT_DTYPE SG_F32

typedef struct Statement {
    Source source;
    Strings targets;
    Expr *value;
    bool unpacks;     // a comma follows the first target, as in `a, = chunk(x, 1)`
    bool is_exported; // its types are those of an export, whatever the plan's `dtype`
} Statement;

// `source` is where the text starts. These return NULL after an error. Commas outside any brackets
// make a tuple.
Expr *parse_expression(Arena *arena, Diag *diag, const char *text, Source source);
Statement *parse_statement(Arena *arena, Diag *diag, const char *text, Source source);

// Of a scalar, a null, or lists of these as shapes and layouts have them.
Expr *parse_node(Arena *arena, Diag *diag, const Node *node);

typedef VEC(const Expr *) Exprs;

// Appends every part of the expression, each after its operands.
void expr_flatten(Arena *arena, const Expr *expr, Exprs *parts);

// The first operand that is not itself an operator; `expr` itself if it is not one.
const Expr *expr_chain_start(const Expr *expr);

// The text of a name or of a string; otherwise NULL.
const char *expr_word(const Expr *expr);

// Whether an expression can use this text as a name without putting it in backticks.
bool is_name(const char *text);
