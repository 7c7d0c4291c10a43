#include "support/fixture.h"
#include "support/load.h"
#include "support/scratch.h"
#include "syntax/yaml.h"

#include <string.h>

ARENA_SUITE(yaml);

static void write_node(Text *text, const Node *node) {
    text_add(text, node->kind == NODE_LIST ? "[" : node->kind == NODE_MAPPING ? "{" : node->text);
    EACH (entry, *node) {
        text_add(text, entry == node->at ? "" : "|");
        if (entry->key)
            text_format(text, "%s=", entry->key->text);
        write_node(text, entry->value);
    }
    text_add(text, node->kind == NODE_LIST ? "]" : node->kind == NODE_MAPPING ? "}" : "");
}

// The tree on one line, or the diagnostics.
static const char *read_bytes(const char *bytes, size_t size) {
    Diag diag = {.arena = arena};
    SourceFile file = {"file", bytes, .size = size};
    const Node *root = yaml_read(arena, &diag, &file);
    if (!root)
        return diag_text(&diag);
    Text text = {.arena = arena};
    write_node(&text, root);
    return text_string(&text);
}

static const char *read_text(const char *text) {
    return read_bytes(text, strlen(text));
}

Test(yaml, rejoins_what_commas_cut) {
    cr_expect_str_eq(read_text("[SS(0,2), S(0)]"), "[SS(0,2)|S(0)]");
    cr_expect_str_eq(read_text("{é: SS(0,2), b: SS(1, 2), c: R}"), "{é=SS(0,2)|b=SS(1, 2)|c=R}");
    cr_expect_str_eq(read_text("{a: S(0, parts=(2,2,2)), b: R}"), "{a=S(0, parts=(2,2,2))|b=R}");
    cr_expect_str_eq(read_text("[y = f(x, [1, 2], 3), z]"), "[y = f(x, [1, 2], 3)|z]");
    cr_expect_str_eq(read_text("{a: f(x, [1], 3), b: c}"), "{a=f(x, [1], 3)|b=c}");
    cr_expect_str_eq(read_text("[&s SS(0,2), *s]"), "[SS(0,2)|SS(0,2)]");
    cr_expect_str_eq(read_text("a:\r\n  b: [f(x,y)]\r\n"), "{a={b=[f(x,y)]}}");
    cr_expect_str_eq(read_text("['(', b]"), "[(|b]");
    assert_contains(read_text("[S(0, R]"), "file:1:2: error: a `(` here is never closed");
}

Test(yaml, needs_no_space_after_a_colon_in_braces) {
    cr_expect_str_eq(read_text("{dp:2, tp :4 }"), "{dp=2|tp=4}");
    cr_expect_str_eq(read_text("{é:SS(0,2),b:S(1, parts=(2,2)), c: R}"),
                     "{é=SS(0,2)|b=S(1, parts=(2,2))|c=R}");
    cr_expect_str_eq(read_text("{y:gather: 1, 'a:b'}"), "{y:gather=1|a:b=}");
    assert_contains(read_text("{a:1, a:2}"), "file:1:7: error: duplicate key `a`");
}

Test(yaml, merges_where_the_merge_stands_and_own_keys_win) {
    cr_expect_str_eq(
        read_text("- &a {x: 1, y: 2}\n- &b {y: 3, z: 4}\n- {w: 0, <<: [*a, *b], x: 5}"),
        "[{x=1|y=2}|{y=3|z=4}|{w=0|y=2|z=4|x=5}]");
    cr_expect_str_eq(read_text("{'<<': {a: 1}}"), "{<<={a=1}}");
    assert_contains(read_text("{<<: 3}"), "must be a mapping");
}

Test(yaml, reads_each_encoding_alike) {
    cr_expect_str_eq(read_text("\xef\xbb\xbf[f(a,b)]"), "[f(a,b)]");
    cr_expect_str_eq(read_bytes("\xff\xfe[\0\xe9\0]\0", 8), "[é]");
    cr_expect_str_eq(read_bytes("\xfe\xff\0[\0\xe9\0]", 8), "[é]");
    cr_expect_str_eq(read_text("a\u200b: 1\n\ufeffb: 2\n"), "{a=1|b=2}");
    cr_expect_str_eq(read_text("{\"a\": \"\\ud83d\\ude00\\u00e9\\\\ud83d\"}"),
                     "{a=\U0001F600é\\ud83d}");
    assert_contains(read_bytes("[\0]\0", 4), "without a byte order mark");
    assert_contains(read_bytes("\xff\xfe[\0]", 5), "not valid UTF-16");
    assert_contains(read_text("a: 1\nb: 2 # caf\xe9 noir\n"), "file:2:");
}

Test(yaml, allows_no_break_spaces_and_tabs_that_indent_nothing) {
    cr_expect_str_eq(read_text("a:\n\u00a0\u00a0à:\u00a01\n"), "{a={à=1}}");
    cr_expect_str_eq(read_text("a:\t1\t\n\t\n\t# why\nb:\n-\tc\n\t"), "{a=1|b=[c]}");
    cr_expect_str_eq(read_text("{\n\t\"a\":[\n\t\t-1]}"), "{a=[-1]}");
}

Test(yaml, allows_one_document_among_empty_ones) {
    cr_expect_str_eq(read_text("---\n---\na: 1\n---\n"), "{a=1}");
    assert_contains(read_text("a: 1\n---\nb: 2\n"), "file:2:1: error: a second YAML document");
}

Test(yaml, says_what_mends_a_mistake) {
    assert_contains(read_text("a: 1\nb: 2\na: 3\n"), "file:3:1: error: duplicate key `a`");
    assert_contains(read_text("a:\n\tb: 1\n"), "indent with spaces");
    assert_contains(read_text("a: 1\nb:2\nc: 3\n"), "file:2:1:");
    assert_contains(read_text("a: !include b\n"), "`!include`");
    assert_contains(read_text("a: \"x\\0y\"\n"), "NUL");
    assert_contains(read_text("a: 1\n<<<<<<< HEAD\nb: 2\n"), "merge conflict");
    assert_contains(read_text("```yaml\na: 1\n```\n"), "Markdown");
    assert_contains(read_text("{\n  // why\n  \"a\": 1}"), "starts with `#`");
    assert_contains(read_text("'a': 'b',\n'c': 'd',\n"), "drop the comma");
    const char *unquoted[] = {"*.w: R",    "**: R",          "*_proj : R",
                              "[qk]: R",   "a: [f(x, [1])]", "a: [to(x, \"f16\")]",
                              "a: &a [*a]"};
    for (size_t i = 0; i < COUNT_OF(unquoted); i++)
        assert_contains(read_text(unquoted[i]), "put quotes");
}

static const char *nested(const char *inside, size_t depth) {
    return arena_format(arena, "%s%s%s", repeated(arena, "[", depth), inside,
                        repeated(arena, "]", depth));
}

Test(yaml, counts_aliases_toward_the_limits) {
    cr_expect_str_eq(read_text(nested("a", 64)), nested("a", 64));
    assert_contains(read_text(nested("a", 65)), "limit of 64");
    assert_contains(
        read_text(arena_format(arena, "- &a %s\n- %s", nested("x", 40), nested("*a", 24))),
        "limit of 64");
    Text doubling = {.arena = arena};
    text_add(&doubling, "- &n0 leaf\n");
    for (int i = 0; i < 30; i++)
        text_format(&doubling, "- &n%d [*n%d, *n%d]\n", i + 1, i, i);
    assert_contains(read_text(text_string(&doubling)), "limit of 256 MiB");
}
