#include "stacked.h"

#include <string.h>

STACKED_SUITE(layout);

static const char *draw(const char *mesh, const char *shape, const char *layout) {
    return scratch_succeed(&folder, "shardgen layout --mesh %s --shape '%s' '%s'", mesh, shape,
                           layout);
}

Test(layout, draws_uneven_blocks) {
    const char *drawn = draw("a=2,b=3", "10,7", "S(0), S(1)");
    assert_contains(drawn, "Shards are uneven, from [5, 1] to [5, 3].");
    assert_contains(drawn, "         0:3   3:6   6:7\n"
                           "       ┌─────┬─────┬─────┐\n"
                           "   0:5 │ 0   │ 1   │ 2   │\n"
                           "       ├─────┼─────┼─────┤\n"
                           "  5:10 │ 3   │ 4   │ 5   │\n"
                           "       └─────┴─────┴─────┘\n");
    assert_contains(drawn, "     5  1  2  5:10   6:7    [5, 1]\n");
    assert_lacks(drawn, "\033");
}

Test(layout, draws_strides_copies_and_partial_values) {
    assert_contains(draw("a=2", "8", "SS(0,2)"), "│ 0   │ 1   │ 0   │ 1   │");
    assert_contains(draw("a=4", "12", "S(0, parts=(8,4), copies=(1,2))"),
                    "│ 0   │ 1   │ 2   │ 3   │ 0,1  │ 2,3   │");
    assert_contains(draw("a=2,b=8", "4", "S(0), P(max)"), "│ 0-7 │ 8-15 │");
    assert_contains(draw("a=2", "", "P(max)"), "the max of what the ranks along a hold");
    assert_contains(draw("a=4", "2", "S(0)"), "some ranks hold nothing");
}

Test(layout, leaves_out_the_ranks_that_hold_nothing) {
    const char *drawn = draw("pp=4,tp=2", "6", "On(1,3), S(0)");
    assert_contains(drawn, "Only the ranks at pp=1 or 3 hold anything");
    assert_contains(drawn, "│ 2,6 │ 3,7 │");
    assert_contains(drawn, "     0   0   0         none\n");
    const char *call = "shardgen layout --mesh a=2 'On(1)' --format json --shape";
    cr_assert_str_eq(json_text(parse_json(scratch_succeed(&folder, "%s 3", call)), "ranks"),
                     "[[[]],[[[0,3]]]]");
    cr_assert_str_eq(json_text(parse_json(scratch_succeed(&folder, "%s ''", call)), "ranks"),
                     "[[[]],[]]");
}

Test(layout, a_third_split_dimension_is_drawn_at_its_first_index) {
    const char *drawn = draw("a=2,b=2,c=2", "2,9,4,6", "S(0), S(2), S(3)");
    assert_contains(drawn, "Dimension 0 down, 2 across, 3 at index 0");
    assert_contains(drawn, "│ 4   │ 6   │");
}

Test(layout, a_large_drawing_stays_short) {
    const char *drawn = draw("a=256,b=64", "1000000,1000000000000", "S(0), SS(1,1000000)");
    cr_assert_lt(strlen(drawn), 10000);
    assert_contains(drawn, "996285:1000000 │ 16320");
    assert_contains(drawn, "16383");
}

Test(layout, json_lists_every_range) {
    const json_t *root = parse_json(scratch_succeed(
        &folder, "shardgen layout --mesh a=3 --shape 8,2 'StridedShard(0, 2)' --format json"));
    cr_assert_str_eq(json_text(root, "layout"), "[\"SS(0,2)\"]");
    cr_assert_str_eq(json_text(root, "ranks"),
                     "[[[[0,2],[4,6]],[[0,2]]],[[[2,4],[6,8]],[[0,2]]],[[],[[0,2]]]]");
}

Test(layout, json_refuses_what_it_cannot_list) {
    assert_refused(scratch_run(&folder, "shardgen layout --mesh a=2 --shape 4000000000 "
                                        "'SS(0,1000000000)' --format json"),
                   "[limit]");
}

Test(layout, reshard_prints_a_route) {
    const char *call = "shardgen reshard --mesh a=4 --shape 8,8 --dtype bfloat16";
    const json_t *root = parse_json(scratch_succeed(&folder, "%s 'S(0)' R --format json", call));
    cr_assert_str_eq(json_text(root, ""),
                     "{\"steps\":[{\"kind\":\"all_gather\",\"axes\":[\"a\"],\"group_size\":4,"
                     "\"from\":[\"S(0)\"],\"to\":[\"R\"],\"bytes\":96}],"
                     "\"totals\":{\"comm_bytes\":96}}");
    assert_contains(scratch_succeed(&folder, "%s 'P(sum)' R", call),
                    "all_reduce over a  4 ranks  [R]      192");
    assert_contains(scratch_succeed(&folder, "%s 'On(0)' 'On(3)'", call),
                    "exchange over a  2 ranks  [On(3)]    128");
    assert_contains(scratch_succeed(&folder, "%s R R", call), "Nothing moves");
}

Test(layout, reshard_checks_its_tensor) {
    assert_refused(scratch_run(&folder, "shardgen reshard --mesh a=2 --shape 4 --dtype bf15 R R"),
                   "did you mean `bf16`?");
    assert_refused(
        scratch_run(&folder, "shardgen reshard --mesh a=2 --shape '2**61' --dtype f64 R R"),
        "[limit]");
    assert_refused(scratch_run(&folder, "shardgen reshard --mesh a=2 --shape 4 R 'S(1)'"),
                   "[layout]");
}
