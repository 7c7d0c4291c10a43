#include "support/fixture.h"
#include "support/load.h"
#include "support/scratch.h"
#include "syntax/expr.h"

ARENA_SUITE(expr);

static const SourceFile file = {.path = "text"};
static const Source start = {&file, 1, 1};

// In postfix order.
static const char *postfix(const char *source) {
    Diag diag = {.arena = arena};
    const Expr *expr = parse_expression(arena, &diag, source, start);
    cr_assert(expr, "%s", diag_text(&diag));
    Exprs parts = {0};
    expr_flatten(arena, expr, &parts);
    Text text = {.arena = arena};
    EACH (part, parts)
        text_format(&text, "%s%s", text.count ? " " : "",
                    (*part)->name                ? (*part)->name
                    : (*part)->kind == EXPR_LIST ? "list"
                                                 : "#");
    return text_string(&text);
}

static const char *refusal(const char *source) {
    Diag diag = {.arena = arena};
    cr_assert_null(parse_statement(arena, &diag, source, start), "%.200s", source);
    return diag_text(&diag);
}

Test(expr, has_the_precedences_of_python) {
    cr_expect_str_eq(postfix("a - b - c * d"), "a b sub c d mul sub");
    cr_expect_str_eq(postfix("-a ** -b ** c"), "a b c pow neg pow neg");
    cr_expect_str_eq(postfix("a @ b // (c + +d) / e"), "a b matmul c d add floor_divide e div");
}

Test(expr, tells_tuples_from_groups) {
    cr_expect_str_eq(postfix("(a)"), "a");
    cr_expect_str_eq(postfix("(a,)"), "a list");
    cr_expect_str_eq(postfix("[a]"), "a list");
    cr_expect_str_eq(postfix("()"), "list");
    cr_expect_str_eq(postfix("a, f(b, k=1,)"), "a b # f list");
}

Test(expr, reads_dotted_quoted_and_accented_names) {
    cr_expect_str_eq(postfix("h.0.attn + `0.weight` * größe # why"),
                     "h.0.attn 0.weight größe mul add");
    cr_expect(is_name("output.0"));
    cr_expect(!is_name("0.weight") && !is_name("None") && !is_name("a b") && !is_name("`a`"));
}

Test(expr, reads_the_names_of_a_statement) {
    Diag diag = {.arena = arena};
    const char *forms[] = {"a, b = f(x)", "(a, b) = f(x)", "[a, b,] = f(x)"};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const Statement *statement = parse_statement(arena, &diag, forms[i], start);
        cr_assert(statement && statement->targets.count == 2);
        cr_expect_str_eq(statement->targets.at[1], "b");
    }
}

Test(expr, counts_lines_and_characters) {
    assert_contains(refusal("é = f(x,\r\n   ü $)"), "text:2:6:");
}

Test(expr, names_the_cause_of_common_slips) {
    assert_contains(refusal("y = x[0]"), "no indexing");
    assert_contains(refusal("y = relu(x).sum()"), "tensor first");
    assert_contains(refusal("y = x < 3"), "lt(a, b)");
    assert_contains(refusal("y += x"), "assigned once");
    assert_contains(refusal("y = to(x, “bf16”)"), "not ASCII");
    assert_contains(refusal("y = to(x, \"bf16)"), "never closed");
    assert_contains(refusal("y = f(x) z = g(y)"), "of its own");
    assert_contains(refusal("y = f(k=1, x)"), "positional");
    assert_contains(refusal("y = 4D"), "`*`");
    assert_contains(refusal("y = f([4,096])"), "starts with a zero");
    assert_contains(refusal("y = 9223372036854775808"), "[limit]");
    assert_contains(refusal("y = 1e999"), "[limit]");
    assert_contains(refusal("relu(x)"), "names = expression");
    assert_contains(refusal("y = f(x"), "the text ends");
    assert_contains(refusal("y ="), "expected a value");
}

Test(expr, limits_nesting_but_not_length) {
    const char *deepest =
        arena_format(arena, "%sa%s", repeated(arena, "(", 64), repeated(arena, ")", 64));
    cr_expect_str_eq(postfix(deepest), "a");
    assert_contains(refusal(arena_format(arena, "y = (%s)", deepest)), "limit of 64");
    assert_contains(refusal(arena_format(arena, "y = %sa", repeated(arena, "-", 9999))), "[limit]");
    assert_contains(refusal(arena_format(arena, "y = %sa", repeated(arena, "a**", 9999))),
                    "[limit]");
    assert_contains(postfix(arena_format(arena, "%sz", repeated(arena, "a+", 100000))),
                    "add z add");
}
