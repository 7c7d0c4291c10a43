// Copies between two strided shards of one long dimension, where runs repeat many times.
#include "host.h"
#include "region.h"
#include "suite/model.h"
#include "suite/sample.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { SIZE = 720 };

static const sg_mesh mesh = {2, {2, 3}, {"a", "b"}, NULL};

typedef struct End {
    sg_placement layout[2];
    int coords[SG_MAX_AXES];
    Holding holding;
    Held model;
} End;

static void random_end(End *end, Random *random) {
    static const int pieces[] = {0, 0, 1, 1, 2, 7, 12, 20, 24, 40, 60, 120, 360, 720};
    for (int axis = 0; axis < 2; axis++)
        end->layout[axis] =
            (sg_placement){.pieces = pieces[random_between(random, 0, axis ? 13 : 6)],
                           .block = random_between(random, 0, 4) ? 1 : 6,
                           .copies = 1};
    sg_mesh_coords(&mesh, random_between(random, 0, 5), end->coords);
    sg_operand shard = {
        .dim_count = 1, .global_shape = {SIZE}, .mesh = &mesh, .layout = end->layout};
    sg_holding_init(&end->holding, &shard, end->coords);
    end->model = model_indices(&mesh, end->layout, end->coords, 0, SIZE);
}

static void copy(const Region *region, sg_range elements, Way way, int64_t *target,
                 const int64_t *source) {
    sg_region_each_patch(region, elements, way, sizeof(int64_t), sg_copy_patch,
                         &(Copier){&sg_host_device, .target = target, .source = source});
}

static bool arrived(const End *from, const End *to, const int64_t *target) {
    for (int64_t i = 0; i < to->model.count; i++) {
        bool is_common = sg_indices_local(&from->holding.dims[0], to->model.at[i]) >= 0;
        if (target[i] != (is_common ? to->model.at[i] : 0))
            return false;
    }
    return true;
}

Test(regions, carry_the_common_indices_directly_or_in_packed_slices) {
    for (int seed = 0; seed < 3000; seed++) {
        Random random = {(uint64_t)seed};
        End from, to;
        Region region;
        int64_t direct[SIZE] = {0}, packed[SIZE], unpacked[SIZE] = {0};
        random_end(&from, &random);
        random_end(&to, &random);
        sg_region_init(&region, &from.holding, &to.holding);
        copy(&region, (sg_range){0, region.numel}, DIRECT, direct, from.model.at);
        for (int slice = 0, count = 1 + seed % 5; slice < count; slice++) {
            sg_range part = {region.numel * slice / count, region.numel * (slice + 1) / count};
            copy(&region, part, PACK, packed, from.model.at);
            copy(&region, part, UNPACK, unpacked, packed);
        }
        if (!arrived(&from, &to, direct) || !arrived(&from, &to, unpacked))
            cr_assert_fail("seed %d", seed);
        free(from.model.at);
        free(to.model.at);
    }
}

static bool count_patch(void *count, const Patch *patch) {
    *(int64_t *)count += 1 + patch->box.loop_count;
    return true;
}

// Walking its runs one by one would never end.
Test(regions, a_flattened_shard_is_one_patch_of_one_loop) {
    const int64_t rows = (int64_t)1 << 40;
    sg_placement whole[2] = {{0}},
                 strided[2] = {SPLIT(0), {.pieces = rows / 2, .block = 1, .copies = 1}};
    sg_operand shard = {
        .dim_count = 1, .global_shape = {rows * 12}, .mesh = &mesh, .layout = strided};
    Holding from, to;
    Region region;
    int64_t count = 0;
    sg_holding_init(&from, &shard, (int[SG_MAX_AXES]){1, 1});
    shard.layout = whole;
    sg_holding_init(&to, &shard, (int[SG_MAX_AXES]){0});
    sg_region_init(&region, &from, &to);
    sg_region_each_patch(&region, (sg_range){0, region.numel}, UNPACK, 2, count_patch, &count);
    cr_assert_eq(region.numel, rows * 2);
    cr_assert_eq(count, 2);
    sg_region_each_patch(&region, (sg_range){rows, region.numel}, UNPACK, 2, count_patch, &count);
    cr_assert_eq(count, 4, "nor is its second half");
}
