#include "base/arena.h"
#include "support/random.h"
#include "verify/element.h"
#include "verify/partial.h"

#include <criterion/criterion.h>
#include <string.h>

enum { SIZE = 24 };

static const sg_mesh mesh = {2, {2, 4}, .names = {"a", "b"}};

static sg_operand vector(void *data, sg_dtype dtype) {
    return (sg_operand){data, dtype, 1, SIZE, {SIZE}, .global_shape = {SIZE}};
}

// Deals `whole` out and reduces it again. Returns how many partial values were negative.
static int round_trip(const sg_operand *whole, const sg_placement *layout,
                      const sg_operand *total) {
    int negatives = 0;
    for (int position = 0; position < sg_mesh_size(&mesh); position++) {
        int coords[SG_MAX_AXES];
        sg_mesh_coords(&mesh, position, coords);
        double room[SIZE];
        sg_operand shard = vector(room, whole->dtype);
        shard.mesh = &mesh, shard.layout = layout, shard.coords = coords;
        sg_indices held;
        sg_operand_indices(&shard, 0, &held);
        shard.numel = shard.shape[0] = held.count;
        shard_deal(&shard, whole, 1, 7);
        shard_reduce_into(total, &shard);
        for (int64_t at = 0; at < shard.numel; at++)
            negatives += element_real(&shard, at) < 0;
    }
    return negatives;
}

static void check_round_trip(sg_dtype dtype, const sg_placement *layout, bool has_mixed_signs) {
    Random random = {dtype};
    double values[SIZE], totals[SIZE];
    sg_operand whole = vector(values, dtype),
               total = vector(totals, dtype == SG_F64 ? SG_F64 : SG_I64);
    for (int at = 0; at < SIZE; at++)
        element_set_real(&whole, at, random_between(&random, 0, 15) / 4.0);
    int negatives = round_trip(&whole, layout, &total);
    for (int at = 0; at < SIZE; at++)
        cr_assert_eq(element_real(&total, at), element_real(&whole, at), "%s, %s: element %d",
                     sg_dtype_name(dtype), sg_reduction_name(layout[1].reduction), at);
    cr_assert(!has_mixed_signs || negatives > SIZE / 8);
}

Test(partial, values_reduce_to_the_whole) {
    static const sg_dtype dtypes[] = {SG_F64, SG_I64, SG_I8, SG_U8, SG_BOOL};
    static const sg_part parts[] = {{12, 1}, {8, 2}, {4, 4}};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        for (sg_reduction kind = SG_SUM; kind < SG_REDUCTION_COUNT; kind++) {
            sg_placement partial = {.reduction = kind}, split = {1, 1, 1, .dim = 0};
            const sg_placement layouts[][2] = {
                {partial, partial},
                {{0}, partial},
                {split, {1, 1, 2, .reduction = kind}},
                {{0}, {3, 1, 1, parts, .reduction = kind}},
                {partial, {3, 1, 1, .parts = parts}},
            };
            for (size_t j = 0; j < COUNT_OF(layouts); j++)
                check_round_trip(dtypes[i], layouts[j], kind <= SG_AVG && dtypes[i] == SG_F64);
        }
    }
}

Test(partial, sums_and_averages_mix) {
    check_round_trip(SG_F64, (sg_placement[]){{.reduction = SG_AVG}, {.reduction = SG_SUM}}, true);
    check_round_trip(SG_I32, (sg_placement[]){{.reduction = SG_SUM}, {.reduction = SG_AVG}}, true);
}
