#include "suite/model.h"
#include "suite/sample.h"

#include <criterion/criterion.h>
#include <stdlib.h>

static bool agrees(const sg_indices *held, const Held *model, int64_t size) {
    bool same = held->count == model->count;
    for (int64_t local = model->count - 1, end = 0; same && local >= 0; local--) {
        bool continues = local + 1 < model->count && model->at[local + 1] == model->at[local] + 1;
        end = continues ? end : model->at[local] + 1;
        sg_range run = sg_indices_run(held, local);
        same = run.start == model->at[local] && run.end == end &&
               sg_indices_global(held, local) == run.start;
    }
    for (int64_t global = -1, below = 0; same && global <= size + 1; global++) {
        bool is_held = below < model->count && model->at[below] == global;
        same = sg_indices_below(held, global) == below &&
               sg_indices_local(held, global) == (is_held ? below : -1);
        below += is_held;
    }
    return same;
}

// The most that any rank holds; -1 if the runtime and the model differ.
static int64_t compare_ranks(const sg_mesh *mesh, const sg_placement *layout, int64_t size) {
    int64_t largest = 0;
    for (int position = 0; position < sg_mesh_size(mesh) && largest >= 0; position++) {
        int coords[SG_MAX_AXES];
        sg_indices held;
        sg_mesh_coords(mesh, position, coords);
        sg_indices_init(&held, mesh, layout, coords, 0, size);
        Held model = model_indices(mesh, layout, coords, 0, size);
        largest = model.count > largest ? model.count : largest;
        if (!agrees(&held, &model, size) || sg_mesh_position(mesh, coords) != position)
            largest = -1;
        free(model.at);
    }
    return largest;
}

static void random_row(Sample *sample, int seed, bool varies) {
    Random random = {(uint64_t)seed};
    sample_begin(sample, &random, random_between(&random, 1, 24));
    sample->shape =
        (sg_shape){1, {random_between(&random, 0, 70)}, {varies ? &sample->formula : NULL}};
    sample_layout(sample, &random, SG_COMPLETE, sample->layouts[0]);
}

Test(geometry, matches_the_model_on_every_rank) {
    for (int seed = 0; seed < 2500; seed++) {
        Sample sample;
        random_row(&sample, seed, false);
        const sg_mesh *mesh = &sample.plan.mesh;
        int64_t size = sample.shape.dims[0];
        if (compare_ranks(mesh, sample.layouts[0], size) !=
            sg_largest_count(mesh, sample.layouts[0], 0, size))
            cr_assert_fail("seed %d", seed);
    }
}

Test(geometry, capacity_holds_every_smaller_size) {
    int larger_when_smaller = 0;
    for (int seed = 0; seed < 2500; seed++) {
        Sample sample;
        random_row(&sample, seed, true);
        const sg_mesh *mesh = &sample.plan.mesh;
        int64_t max = sample.shape.dims[0],
                at_max = sg_largest_count(mesh, sample.layouts[0], 0, max);
        for (int64_t size = 0; size <= max; size++) {
            int64_t largest = sg_largest_count(mesh, sample.layouts[0], 0, size);
            larger_when_smaller += largest > at_max;
            if (largest > sg_dim_capacity(mesh, sample.layouts[0], 0, max, true))
                cr_assert_fail("seed %d, size %d", seed, (int)size);
        }
    }
    cr_assert_gt(larger_when_smaller, 0);
}

Test(geometry, capacity_of_an_even_shard_is_exact) {
    sg_mesh mesh = {2, {2, 4}, {"a", "b"}, NULL};
    sg_placement layout[] = {{.pieces = 3, .block = 1, .copies = 1}, SPLIT(0)};
    cr_assert_eq(sg_dim_capacity(&mesh, layout, 0, 96, true), 12);
}
