#include "support/fixture.h"
#include "support/load.h"
#include "support/scratch.h"
#include "syntax/pattern.h"

#include "support/random.h"

#include <fnmatch.h>
#include <string.h>

ARENA_SUITE(pattern);

static Matches match_one(const char *pattern, const char *name) {
    Patterns patterns = {.arena = arena, .keeps_stars = true};
    Diag diag = {.arena = arena};
    cr_assert(patterns_add(&patterns, &diag, pattern, NOWHERE, NULL), "%s", diag_text(&diag));
    return patterns_match(&patterns, name);
}

Test(pattern, matches_ranges_as_numbers) {
    for (int i = 0; i < 120; i++)
        cr_expect_eq(match_one("h.{7..14}.w", arena_format(arena, "h.%d.w", i)).count,
                     i >= 7 && i <= 14);
    cr_expect(match_one("{0..9223372036854775807}", "77").count);
    cr_expect(match_one("{5..5}", "5").count);
    cr_expect(match_one("fc{1..2}", "fc2").count);
    cr_expect(!match_one("{0..3}", "x").count);
}

Test(pattern, refuses_what_is_malformed) {
    const char *malformed[] = {"w[qk",  "{3..1}", "{q,k}_proj",
                               "{1..}", "{",      repeated(arena, "?", 65)};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        cr_expect(!patterns_add(&(Patterns){.arena = arena}, &(Diag){.arena = arena}, malformed[i],
                                NOWHERE, NULL));
}

Test(pattern, does_not_backtrack_without_end) {
    cr_expect(
        !match_one(arena_format(arena, "%sb", repeated(arena, "*a", 40)), repeated(arena, "a", 200))
             .count);
    cr_expect(!match_one(arena_format(arena, "%sb", repeated(arena, "**.a.", 40)),
                         repeated(arena, "a.", 200))
                   .count);
}

Test(pattern, carries_stars_over) {
    cr_expect_str_eq(pattern_fill(arena, "h.*.*_proj", match_one("l.*.w*", "l.12.wq").at),
                     "h.12.q_proj");
    cr_expect_str_eq(pattern_fill(arena, "m.**.weight", match_one("**.w", "a.b.w").at),
                     "m.a.b.weight");
    cr_expect_str_eq(pattern_fill(arena, "m.**.weight", match_one("**.w", "w").at), "m.weight");
    cr_expect_str_eq(pattern_fill(arena, "m.**", match_one("a.**", "a.b.c").at), "m.b.c");
    cr_expect_null(pattern_fill(arena, "*.*", match_one("a.*", "a.b").at));
}

typedef struct Segments {
    const char *at[4], *joined;
    int count;
} Segments;

static Segments random_segments(Random *random, const char *const *choices, int choice_count) {
    Segments segments = {.count = random_between(random, 1, 4)};
    Text joined = {.arena = arena};
    for (int i = 0; i < segments.count; i++) {
        segments.at[i] = choices[random_between(random, 0, choice_count - 1)];
        text_format(&joined, "%s%s", i ? "." : "", segments.at[i]);
    }
    segments.joined = text_string(&joined);
    return segments;
}

static bool matches_plainly(const Segments *pattern, int p, const Segments *name, int n) {
    if (p == pattern->count)
        return n == name->count;
    if (strcmp(pattern->at[p], "**") == 0)
        return matches_plainly(pattern, p + 1, name, n) ||
               (n < name->count && matches_plainly(pattern, p, name, n + 1));
    return n < name->count && fnmatch(pattern->at[p], name->at[n], 0) == 0 &&
           matches_plainly(pattern, p + 1, name, n + 1);
}

Test(pattern, a_set_agrees_with_matching_each_segment_by_segment) {
    static const char *const pieces[] = {"a", "b",  "ab",  "ba",   "*",     "**",
                                         "?", "a*", "*a*", "[!a]", "[a-b]?"};
    Random random = {7};
    Segments set[400];
    Patterns patterns = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(set); i++) {
        set[i] = random_segments(&random, pieces, COUNT_OF(pieces));
        cr_assert(
            patterns_add(&patterns, &(Diag){.arena = arena}, set[i].joined, NOWHERE, &set[i]));
    }
    for (int round = 0; round < 200; round++) {
        Segments name = random_segments(&random, pieces, 4);
        bool found[COUNT_OF(set)] = {0};
        Matches matches = patterns_match(&patterns, name.joined);
        EACH (match, matches)
            found[(Segments *)match->owner - set] = true;
        for (size_t i = 0; i < COUNT_OF(set); i++)
            if (found[i] != matches_plainly(&set[i], 0, &name, 0))
                cr_assert_fail("`%s` on `%s` gives %d", set[i].joined, name.joined, found[i]);
    }
}
