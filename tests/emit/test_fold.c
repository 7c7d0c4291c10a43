#include "lock/unfold.h"
#include "support/random.h"

#include <criterion/criterion.h>
#include <string.h>

static Arena *arena;

static void set_up(void) {
    arena = arena_new();
}

static void tear_down(void) {
    arena_free(arena);
}

TestSuite(fold, .init = set_up, .fini = tear_down);

typedef struct Row {
    const char *name, *text;
} Row;

static Folds fold_rows(const Row *rows, size_t count, bool joins_runs) {
    Folder folder = folder_new(arena);
    folder.joins_runs = joins_runs;
    for (size_t i = 0; i < count; i++) {
        folder_start(&folder, rows[i].name, &rows[i]);
        folder_text(&folder, rows[i].text);
        folder_end(&folder);
    }
    return folder_finish(&folder);
}

static const char *folded(const Row *rows, size_t count) {
    Text text = {.arena = arena};
    Folds folds = fold_rows(rows, count, false);
    EACH (fold, folds)
        text_format(&text, "%s=%s;", fold_name(arena, fold),
                    fold_text(arena, fold, ((const Row *)fold->item)->text));
    return text_string(&text);
}

Test(fold, joins_neighbours_that_are_alike) {
    const Row rows[] = {{"l.3.w", "a"}, {"l.2.w", "a"}, {"l.1.w", "b"},
                        {"l.0.w", "a"}, {"l.5.w", "a"}, {"head", "a"}};
    cr_assert_str_eq(folded(rows, COUNT_OF(rows)), "l.0.w=a;l.1.w=b;l.{2..3}.w=a;l.5.w=a;head=a;");
}

Test(fold, joins_nested_repeats) {
    const Row rows[] = {{"l.0.e.0", "l.0.e.0.w"},
                        {"l.0.e.1", "l.0.e.1.w"},
                        {"l.1.e.0", "l.1.e.0.w"},
                        {"l.1.e.1", "l.1.e.1.w"}};
    cr_assert_str_eq(folded(rows, COUNT_OF(rows)), "l.{0..1}.e.{0..1}=l.{i}.e.{j}.w;");
}

Test(fold, text_may_name_the_layer_before) {
    const Row rows[] = {{"l.1.x", "l.0.y"}, {"l.2.x", "l.1.y"}};
    cr_assert_str_eq(folded(rows, COUNT_OF(rows)), "l.{1..2}.x=l.{i-1}.y;");
}

Test(fold, text_may_number_the_layers_under_another_name) {
    const Row rows[] = {{"l.5.w", "stage.0.h.5.mlp.2"}, {"l.6.w", "stage.0.h.6.mlp.2"}};
    cr_assert_str_eq(folded(rows, COUNT_OF(rows)), "l.{5..6}.w=stage.0.h.{i}.mlp.2;");
}

Test(fold, text_may_name_the_last_layer_but_one) {
    const Row rows[] = {{"l.2.w", "l.0.y"}, {"l.3.w", "l.1.y"}};
    cr_assert_str_eq(folded(rows, COUNT_OF(rows)), "l.{2..3}.w=l.{i-2}.y;");
}

Test(fold, a_fraction_is_no_layer) {
    const Row rows[] = {{"l.0.y", "p=0.1"}, {"l.1.y", "p=0.1"}, {"l.2.y", "p=0.1"}};
    cr_assert_str_eq(folded(rows, COUNT_OF(rows)), "l.{0..2}.y=p=0.1;");
}

Test(fold, only_whole_segments_are_numbers) {
    const Row rows[] = {{"w1", ""},     {"w2", ""},    {"y~1", ""},      {"y~2", ""},
                        {"a.01", ""},   {"a.02", ""},  {"y:fill.2", ""}, {"y:fill.3", ""},
                        {"a.1b.c", ""}, {"a.2b.c", ""}};
    cr_assert_eq(fold_rows(rows, COUNT_OF(rows), true).count, COUNT_OF(rows));
}

static const char *random_name(Random *random, int shape) {
    static const char *const shapes[] = {"l.%d.w", "l.%d.e.%d", "{x}.%d.%d~1", "a.%d.%d.1.2.3"};
    return arena_format(arena, shapes[shape], random_between(random, 0, 5),
                        random_between(random, 8, 11));
}

static size_t check_unfolds(const Fold *fold, const Map *texts) {
    FoldedName name;
    cr_assert(folded_name_read(arena, fold_name(arena, fold), &name));
    cr_assert_eq(name.count, fold->count);
    int32_t numbers[FOLD_DEPTH];
    folded_name_first(arena, &name, numbers);
    for (int64_t i = 0; i < name.count; i++, folded_name_next(&name, numbers)) {
        Text row_name = {.arena = arena}, text = {.arena = arena};
        cr_assert(unfold_text(&row_name, name.pattern, numbers, name.range_count));
        cr_assert(unfold_text(&text, fold_text(arena, fold, ((const Row *)fold->item)->text),
                              numbers, name.range_count));
        cr_assert_not_null(map_find_name(texts, row_name.at), "%s was made up", row_name.at);
        cr_assert_str_eq(text_string(&text), map_find_name(texts, row_name.at));
    }
    return (size_t)name.count;
}

Test(fold, unfolding_gives_back_every_row) {
    Random random = {7};
    for (int round = 0; round < 200; round++) {
        VEC(Row) rows = {0};
        Map texts = {0};
        for (int i = 0; i < 60; i++) {
            int shape = random_between(&random, 0, 3), choice = random_between(&random, 0, 9);
            const char *name = random_name(&random, shape);
            const char *text = choice < 2   ? random_name(&random, shape)
                               : choice < 7 ? arena_format(arena, "{i} of %s", name)
                                            : "plain";
            void **slot = map_name_slot(arena, &texts, name);
            if (!*slot) {
                *slot = (void *)text;
                PUSH(arena, rows, (Row){name, text});
            }
        }
        size_t unfolded = 0;
        Folds folds = fold_rows(rows.at, rows.count, round % 2);
        EACH (fold, folds)
            unfolded += check_unfolds(fold, &texts);
        cr_assert_eq(unfolded, rows.count);
    }
}

Test(fold, refuses_braces_that_are_no_range) {
    static const char *const names[] = {
        "a.{",       "a.{1,}",  "a.{3..2}",          "a.{1..}",
        "a.{-1..2}", "a.{1..2", "a.{0..9999999999}", "{0..1}{0..1}{0..1}{0..1}{0..1}"};
    FoldedName name;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        cr_assert_not(folded_name_read(arena, names[i], &name), "%s", names[i]);
}
