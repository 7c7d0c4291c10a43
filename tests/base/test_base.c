#include "base/map.h"
#include "base/nearest.h"
#include "base/text.h"

#include <criterion/criterion.h>

Test(map, keeps_every_key_as_it_grows) {
    Arena *arena = arena_new();
    Map map = {0};
    int values[1000];
    for (int key = 0; key < 1000; key++)
        *map_slot(arena, &map, &key, sizeof key) = &values[key];
    for (int key = 0; key < 1100; key++)
        cr_assert_eq(map_find(&map, &key, sizeof key), key < 1000 ? &values[key] : NULL);
    arena_free(arena);
}

static void count_release(void *count) {
    ++*(int *)count;
}

static void hold_two(Arena *arena, void *count) {
    Arena *first = arena_scratch(arena), *second = arena_scratch(first);
    arena_hold(first, count_release, count);
    arena_hold(second, count_release, count);
    arena_free(first);
}

static void run_out(Arena *arena, void *count) {
    hold_two(arena, count);
    arena_alloc(arena_scratch(arena), SIZE_MAX, 2);
    *(int *)count = -1;
}

Test(arena, an_attempt_releases_everything_once_however_it_ends) {
    int count = 0;
    Arena *left = arena_try(hold_two, &count);
    cr_assert(left && count == 2);
    arena_free(left);
    cr_assert_not(arena_try(run_out, &count));
    cr_assert_eq(count, 4);
}

Test(text, prints_extreme_numbers_and_long_formats) {
    Text text = {.arena = arena_new()};
    text_int_list(&text, (int64_t[]){INT64_MIN, 0, INT64_MAX}, 3);
    cr_assert_str_eq(text_string(&text), "[-9223372036854775808, 0, 9223372036854775807]");
    text_format(&text, "%1000s", "x");
    cr_assert_eq(strlen(text_string(&text)), 1046);
    arena_free(text.arena);
}

Test(nearest, counts_a_swap_as_one_edit) {
    Nearest nearest = {.typed = "layuots"};
    nearest_offer(&nearest, "outputs");
    nearest_offer(&nearest, "layouts");
    nearest_offer(&nearest, "layers");
    cr_assert_str_eq(nearest.best, "layouts");
    cr_assert_eq(nearest.distance, 1);
}

Test(diag, quotes_the_line_with_a_caret_under_the_character) {
    SourceFile file = {"p.yaml", "a\r\né: \033b\r\n", .size = 11};
    Diag diag = {.arena = arena_new()};
    fail(&diag, (Source){&file, 2, 5}, TAG_NAME, "no `%s`", "b");
    diag_help(&diag, "add it");
    char printed[200] = "";
    FILE *out = fmemopen(printed, sizeof printed, "w");
    diag_print(&diag, out);
    fclose(out);
    cr_assert_str_eq(printed, "p.yaml:2:5: error: no `b` [name]\n"
                              "    2 | é: ?b\n"
                              "      |     ^\n"
                              "help: add it\n");
    arena_free(diag.arena);
}
