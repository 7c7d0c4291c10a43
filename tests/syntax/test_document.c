#include "front/document.h"
#include "support/load.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

static Scratch scratch;

static void open_scratch(void) {
    scratch = scratch_new();
}

static void close_scratch(void) {
    scratch_free(&scratch);
}

TestSuite(document, .init = open_scratch, .fini = close_scratch);

static Document read_top(const char *text) {
    scratch_write(&scratch, "top.yaml", text);
    Diag diag = {.arena = scratch.arena};
    Document document;
    cr_assert(document_read(scratch.arena, &diag, scratch_path(&scratch, "top.yaml"), NULL, 0, true,
                            &document),
              "%s", diag_text(&diag));
    return document;
}

static const char *refusal(const char *text) {
    scratch_write(&scratch, "top.yaml", text);
    Diag diag = {.arena = scratch.arena};
    cr_assert(!document_read(scratch.arena, &diag, scratch_path(&scratch, "top.yaml"), NULL, 0,
                             true, &(Document){0}));
    return diag_text(&diag);
}

Test(document, merges_appends_and_replaces) {
    scratch_write(
        &scratch, "lib/base.yaml",
        "name: base\nmesh: {a: 2}\ndims: {A: 1, B: 2}\nops: [first]\nlayouts: {x: R}\ndtype: f16");
    const Node *root = read_top("dims: {A: 3}\nmesh: {b: 2}\nops: [second]\nlayouts: {x: "
                                "auto}\ndtype:\ninclude: lib/base.yaml")
                           .root;
    cr_expect_null(node_get(root, "name"));
    cr_expect_null(node_get(node_get(root, "mesh"), "a"));
    cr_expect_str_eq(node_get(root, "dtype")->text, "f16");
    cr_expect_str_eq(node_get(node_get(root, "dims"), "A")->text, "3");
    cr_expect_str_eq(node_get(node_get(root, "dims"), "B")->text, "2");
    cr_expect_str_eq(node_get(root, "ops")->at[1].value->text, "second");
    cr_expect_str_eq(node_get(root, "layouts")->at[1].value->text, "auto");
}

Test(document, reads_a_file_once_by_whatever_path) {
    scratch_write(&scratch, "base.yaml", "ops: [once]");
    scratch_write(&scratch, "sub/side.yaml", "include: ../base.yaml");
    scratch_succeed(&scratch, "ln -s base.yaml link.yaml");
    Document document = read_top("include: [sub/side.yaml, ./base.yaml, link.yaml]");
    cr_expect_eq(node_get(document.root, "ops")->count, 1);
    cr_expect_eq(document.files.count, 3);
}

Test(document, refuses_cycles_and_what_it_cannot_read) {
    scratch_write(&scratch, "back.yaml", "\ninclude: top.yaml");
    assert_contains(refusal("include: back.yaml"), "back.yaml:2:10: error: including");
    assert_contains(refusal("include: absent.yaml"), "[io]");
    assert_contains(refusal("include: ."), "[io]");
    assert_contains(refusal("include: lib\\base.yaml"), "separate folders with `/`");
    assert_contains(refusal("format: 2\nnovelty: 1"), "upgrade");
    assert_contains(refusal("format: one"), "must be 1");
    assert_contains(refusal("layout: {}"), "did you mean `layouts`?");
    assert_contains(refusal("dims:\n  - B: 4"), "without dashes");
}

Test(document, limits_the_nesting_of_includes) {
    for (int i = 0; i < 64; i++)
        scratch_write(&scratch, arena_format(scratch.arena, "%d.yaml", i),
                      arena_format(scratch.arena, "include: %d.yaml", i + 1));
    scratch_write(&scratch, "64.yaml", "");
    cr_expect_eq(read_top("include: 1.yaml").files.count, 65);
    assert_contains(refusal("include: 0.yaml"), "limit of 64");
}
