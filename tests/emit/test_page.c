#include "base/json.h"
#include "base/page.h"
#include "base/units.h"
#include "lock/scalars.h"
#include "syntax/yaml.h"

#include <criterion/criterion.h>
#include <jansson.h>
#include <string.h>

static Arena *arena;
static Text out;

static void set_up(void) {
    arena = arena_new();
    out = (Text){.arena = arena};
}

static void tear_down(void) {
    arena_free(arena);
}

TestSuite(page, .init = set_up, .fini = tear_down);

static const char *const awkward[] = {"plain",        "null",
                                      "a b",          "a: b",
                                      "a:",           "#a",
                                      "a #b",         "\"'\\",
                                      "</script>",    "[x], {y}",
                                      "*a",           "1",

                                      "é→",           "a\nb\tc\x01\x7f",
                                      "a\xc2\x85z",   "a\xe2\x80\xa8z",
                                      "\xef\xbb\xbf", "f(a, b"};

Test(page, tables_align_and_drop_empty_columns) {
    Table table = {.arena = arena, .columns = "llr"};
    TABLE_ROW(&table, "name", "unused", "n");
    TABLE_ROW(&table, "`é`", "", "100");
    TABLE_ROW(&table, "longer", "", "");
    page_table(&(Page){.out = &out}, &table);
    cr_assert_str_eq(out.at, "  name      n\n  é       100\n  longer\n");
}

Test(page, names_stay_text_in_markdown) {
    Page page = {&out, .markdown = true};
    page_line(&page, "`<b>*` is <i>[x](y)_ and `` or `");
    Table table = {.arena = arena, .columns = "l"};
    TABLE_ROW(&table, "name", "`a|b`", "a|b\nc");
    page_table(&page, &table);
    cr_assert_str_eq(out.at, "- `<b>*` is \\<i\\>\\[x\\](y)\\_ and \\`` or `\n\n"
                             "| name |\n| --- |\n| `a\\|b` |\n| a\\|b?c |\n\n");
}

Test(page, control_characters_do_not_reach_a_terminal) {
    page_heading(&(Page){.out = &out}, "a\033[2Jb");
    cr_assert_str_eq(out.at, "a?[2Jb\n");
}

Test(page, json_strings_read_back) {
    for (size_t i = 0; i < COUNT_OF(awkward); i++) {
        out.count = 0;
        json_quoted(&out, awkward[i]);
        cr_assert_null(strchr(out.at, '<'));
        json_t *value = json_loads(out.at, JSON_DECODE_ANY, NULL);
        cr_assert_str_eq(json_string_value(value), awkward[i]);
        json_decref(value);
    }
}

static void check_yaml(const char *string) {
    out.count = 0;
    yaml_line_key(&out, string);
    text_add(&out, "{of: ");
    yaml_scalar(&out, string);
    text_add(&out, "}\n");
    Diag diag = {.arena = arena};
    const Node *root = yaml_read(arena, &diag, &(SourceFile){"a.lock", out.at, .size = out.count});
    cr_assert_not_null(root, "%s", out.at);
    cr_assert_str_eq(root->at[0].key->text, string);
    cr_assert_str_eq(node_get(root->at[0].value, "of")->text, string);
}

Test(page, yaml_names_read_back) {
    for (size_t i = 0; i < COUNT_OF(awkward); i++)
        check_yaml(awkward[i]);
    check_yaml(arena_format(arena, "a%02000d", 0));
}

Test(page, figures_have_three_digits) {
    cr_assert_str_eq(bytes_text(arena, 999), "999 B");
    cr_assert_str_eq(bytes_text(arena, 999600), "1 MB");
    cr_assert_str_eq(bytes_text(arena, INT64_MAX), "9.22 EB");
    cr_assert_str_eq(seconds_text(arena, 0.00183), "1.83 ms");
    cr_assert_str_eq(seconds_text(arena, 5000), "5000 s");
    cr_assert_str_eq(change_text(arena, 200, 199), "-0.5%");
    cr_assert_str_eq(change_text(arena, 1, 3), "+200%");
}
