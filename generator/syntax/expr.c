// A recursive-descent parser, with Python's precedences:
//
//     statement = names "=" items
//     sum       = product {("+" | "-") product}
//     product   = sign {("*" | "/" | "//" | "@") sign}
//     sign      = ("+" | "-") sign | atom ["**" sign]
//     atom      = literal | name | name "(" items ")" | "(" items ")" | "[" items "]"
//     items     = [[name "="] sum {"," [name "="] sum} [","]]
//
// So `-a ** 2 * b` is mul(neg(pow(a, 2)), b). Only a call takes keywords. Brackets and signs nest
// to a fixed depth, and chains such as `a + b + c` are loops, so no input can overflow the stack.
#include "syntax/expr.h"

#include "syntax/literal.h"

#include <string.h>

typedef struct Parser {
    Arena *arena;
    Diag *diag;
    Lexer lexer;
    Token token, next;
    int brackets, signs; // how deeply each is nested here; a power counts as a sign
    int operands;
} Parser;

enum { LEVEL_SUM, LEVEL_PRODUCT, LEVEL_SIGN };

static Expr *parse_level(Parser *parser, int level);

static Token take(Parser *parser) {
    Token token = parser->token;
    parser->token = parser->next;
    parser->next = lexer_next(&parser->lexer);
    return token;
}

static Parser parser_start(Arena *arena, Diag *diag, const char *text, Source source) {
    Parser parser = {.arena = arena, .diag = diag, .lexer = {text, source}};
    take(&parser);
    take(&parser);
    return parser;
}

static bool take_if(Parser *parser, int kind) {
    if (parser->token.kind != kind)
        return false;
    take(parser);
    return true;
}

static const char *take_text(Parser *parser) {
    Token token = take(parser);
    size_t quoted = *token.text == '`';
    return arena_string(parser->arena, token.text + quoted, token.length - 2 * quoted);
}

static Expr *expr_new(Arena *arena, ExprKind kind, Source source) {
    Expr *expr = NEW(arena, Expr);
    expr->kind = kind;
    expr->source = source;
    return expr;
}

static bool descend(Parser *parser, int *depth) {
    return ++*depth <= DEEPEST_NESTING ||
           fail(parser->diag, parser->token.source, TAG_LIMIT,
                "this expression is nested deeper than the limit of %d", DEEPEST_NESTING);
}

static bool parse_item(Parser *parser, Expr *list) {
    Source source = parser->token.source;
    const char *keyword = NULL;
    if (list->kind == EXPR_CALL && parser->token.kind == TOKEN_NAME && parser->next.kind == '=') {
        keyword = take_text(parser);
        take(parser);
    } else if (list->operands.count && list->operands.at[list->operands.count - 1]->keyword &&
               parser->token.kind != TOKEN_END) {
        return fail(parser->diag, source, TAG_SYNTAX,
                    "a positional argument cannot follow a keyword argument");
    }
    Expr *item = parse_level(parser, LEVEL_SUM);
    if (!item)
        return false;
    item->keyword = keyword;
    if (keyword && item->kind != EXPR_CALL)
        item->source = source;
    PUSH(parser->arena, list->operands, item);
    return true;
}

// Fills `list` up to the `closer`. With `groups`, one item without a comma stands for itself.
static Expr *parse_items(Parser *parser, Expr *list, int closer, bool groups) {
    bool comma = true;
    while (comma && parser->token.kind != closer) {
        if (!parse_item(parser, list))
            return NULL;
        comma = take_if(parser, ',');
    }
    if (take_if(parser, closer))
        return groups && !comma && list->operands.count == 1 ? list->operands.at[0] : list;
    const char *expected = closer == ')' ? "`,` or `)`"
                           : closer      ? "`,` or `]`"
                                         : "an operator or the end";
    fail_at_token(parser->diag, &parser->token, expected);
    if (!closer && parser->token.kind == TOKEN_NAME && parser->next.kind == '=')
        diag_help(parser->diag, "each statement is one item of `ops`, after a `- ` of its own");
    return NULL;
}

static Expr *parse_brackets(Parser *parser, Expr *list) {
    if (!descend(parser, &parser->brackets))
        return NULL;
    bool round = take(parser).kind == '(';
    Expr *expr = parse_items(parser, list, round ? ')' : ']', round && list->kind == EXPR_LIST);
    parser->brackets--;
    return expr;
}

static Expr *parse_atom(Parser *parser) {
    Token token = parser->token;
    Expr *expr = expr_new(parser->arena, EXPR_LITERAL, token.source);
    switch (token.kind) {
    case '(':
    case '[':
        expr->kind = EXPR_LIST;
        return parse_brackets(parser, expr);
    case TOKEN_INTEGER:
    case TOKEN_REAL:
    case TOKEN_STRING:
        take(parser);
        return literal_value(parser->arena, parser->diag, &token, &expr->literal) ? expr : NULL;
    case TOKEN_NAME:
        expr->name = take_text(parser);
        if (literal_word(&token, &expr->literal))
            return expr;
        expr->kind = parser->token.kind == '(' ? EXPR_CALL : EXPR_NAME;
        return expr->kind == EXPR_CALL ? parse_brackets(parser, expr) : expr;
    default:
        fail_at_token(parser->diag, &token, "a value");
        return NULL;
    }
}

// Takes the operator and the operand after it. `left` is NULL for a sign.
static Expr *parse_operator(Parser *parser, const char *name, Expr *left, int right_level) {
    Expr *expr = expr_new(parser->arena, EXPR_OPERATOR, take(parser).source);
    Expr *right = parse_level(parser, right_level);
    if (!right)
        return NULL;
    expr->name = name;
    if (left)
        PUSH(parser->arena, expr->operands, left);
    PUSH(parser->arena, expr->operands, right);
    expr->operands.at[0]->chained = expr;
    return expr;
}

static Expr *parse_sign_or_power(Parser *parser) {
    if (++parser->operands > LARGEST_GRAPH) {
        fail(parser->diag, parser->token.source, TAG_LIMIT,
             "this expression is over the limit of 2 million ops and values");
        return NULL;
    }
    while (take_if(parser, '+'))
        ;
    Expr *base = NULL;
    if (parser->token.kind != '-') {
        base = parse_atom(parser);
        if (!base || parser->token.kind != TOKEN_POWER)
            return base;
    }
    if (!descend(parser, &parser->signs))
        return NULL;
    Expr *expr = parse_operator(parser, base ? "pow" : "neg", base, LEVEL_SIGN);
    parser->signs--;
    return expr;
}

static const char *operator_name(int kind, int level) {
    if (level == LEVEL_SUM)
        return kind == '+' ? "add" : kind == '-' ? "sub" : NULL;
    return kind == '*'                  ? "mul"
           : kind == '/'                ? "div"
           : kind == '@'                ? "matmul"
           : kind == TOKEN_FLOOR_DIVIDE ? "floor_divide"
                                        : NULL;
}

static Expr *parse_level(Parser *parser, int level) {
    if (level == LEVEL_SIGN)
        return parse_sign_or_power(parser);
    Expr *expr = parse_level(parser, level + 1);
    for (const char *name; expr && (name = operator_name(parser->token.kind, level));)
        expr = parse_operator(parser, name, expr, level + 1);
    return expr;
}

static Expr *parse_rest(Parser *parser) {
    if (parser->token.kind == TOKEN_END)
        return parse_atom(parser);
    Expr tuple = {.kind = EXPR_LIST, .source = parser->token.source};
    Expr *expr = parse_items(parser, &tuple, TOKEN_END, true);
    return expr == &tuple ? arena_copy(parser->arena, &tuple, sizeof tuple) : expr;
}

Expr *parse_expression(Arena *arena, Diag *diag, const char *text, Source source) {
    Parser parser = parser_start(arena, diag, text, source);
    return parse_rest(&parser);
}

static bool parse_targets(Parser *parser, Statement *statement) {
    int closer = take_if(parser, '(') ? ')' : take_if(parser, '[') ? ']' : '=';
    bool comma = true;
    do {
        Value unused;
        if (parser->token.kind != TOKEN_NAME || literal_word(&parser->token, &unused))
            return fail_at_token(parser->diag, &parser->token, "a name for the result");
        PUSH(parser->arena, statement->targets, take_text(parser));
        comma = take_if(parser, ',');
        statement->unpacks |= comma;
    } while (comma && parser->token.kind != closer);
    if ((closer == '=' || take_if(parser, closer)) && take_if(parser, '='))
        return true;
    fail_at_token(parser->diag, &parser->token, "`=`");
    return diag_note(parser->diag, "a statement is `names = expression`");
}

Statement *parse_statement(Arena *arena, Diag *diag, const char *text, Source source) {
    Parser parser = parser_start(arena, diag, text, source);
    Statement *statement = NEW(arena, Statement);
    statement->source = parser.token.source;
    if (!parse_targets(&parser, statement))
        return NULL;
    statement->value = parse_rest(&parser);
    return statement->value ? statement : NULL;
}

// Aliases can make a small file hold huge lists, so those that cannot be right are not copied.
static bool check_list(Diag *diag, const Node *node, int depth) {
    if (node->kind == NODE_MAPPING)
        return fail(diag, node->source, TAG_SYNTAX, "expected a value or a list, not a mapping");
    if (node->kind == NODE_LIST && depth == 2)
        return fail(diag, node->source, TAG_SYNTAX, "expected a value, not a list");
    return node->count <= MOST_WRITTEN_AXES ||
           fail(diag, node->source, TAG_LIMIT,
                "this list has %zu items, but the limits are %d dimensions and %d mesh axes",
                node->count, SG_MAX_DIMS, MOST_WRITTEN_AXES);
}

static Expr *parse_nested(Arena *arena, Diag *diag, const Node *node, int depth) {
    if (node->kind == NODE_SCALAR)
        return parse_expression(arena, diag, node->code, node->source);
    if (!check_list(diag, node, depth))
        return NULL;
    Expr *expr = expr_new(arena, node->kind == NODE_LIST ? EXPR_LIST : EXPR_LITERAL, node->source);
    EACH (entry, *node) {
        Expr *item = parse_nested(arena, diag, entry->value, depth + 1);
        if (!item)
            return NULL;
        PUSH(arena, expr->operands, item);
    }
    return expr;
}

Expr *parse_node(Arena *arena, Diag *diag, const Node *node) {
    return parse_nested(arena, diag, node, 0);
}

void expr_flatten(Arena *arena, const Expr *expr, Exprs *parts) {
    for (const Expr *link = expr_chain_start(expr);; link = link->chained) {
        for (size_t i = link->kind == EXPR_OPERATOR; i < link->operands.count; i++)
            expr_flatten(arena, link->operands.at[i], parts);
        PUSH(arena, *parts, link);
        if (link == expr)
            return;
    }
}

const Expr *expr_chain_start(const Expr *expr) {
    while (expr->kind == EXPR_OPERATOR)
        expr = expr->operands.at[0];
    return expr;
}

const char *expr_word(const Expr *expr) {
    if (expr->kind == EXPR_NAME)
        return expr->name;
    return expr->kind == EXPR_LITERAL && expr->literal.kind == VALUE_STRING ? expr->literal.string
                                                                            : NULL;
}

bool is_name(const char *text) {
    Token token = lexer_next(&(Lexer){.at = text});
    Value unused;
    return token.kind == TOKEN_NAME && *text != '`' && token.length == strlen(text) &&
           !literal_word(&token, &unused);
}
