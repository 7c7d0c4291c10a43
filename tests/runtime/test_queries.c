#include "shardgen/query.h"
#include "suite/model.h"
#include "suite/sample.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

// A random tensor of i64 whose every element holds its own offset, plus 1.
typedef struct Counted {
    Sample sample;
    int64_t numel, *whole;
    size_t bytes;
} Counted;

static void count_up(Counted *counted, int seed, sg_reduction reduction) {
    Random random = {(uint64_t)seed};
    Sample *sample = &counted->sample;
    sample_begin(sample, &random, random_between(&random, 1, 12));
    sample->dtype = SG_I64;
    sample_layout(sample, &random, SG_COMPLETE, sample->layouts[0]);
    sample->layouts[0][0].reduction = reduction;
    if (seed % 2)
        sample_place(sample, &random, sample->layouts[0]);
    sample_finish(sample);
    counted->numel = 1;
    for (int dim = 0; dim < sample->shape.dim_count; dim++)
        counted->numel *= sample->shape.dims[dim];
    counted->bytes = (size_t)counted->numel * sizeof(int64_t);
    counted->whole = must_allocate(counted->numel, sizeof(int64_t));
    for (int64_t i = 0; i < counted->numel; i++)
        counted->whole[i] = i + 1;
}

static Held view_at(const Sample *sample, int position, sg_view *view) {
    const sg_mesh *mesh = &sample->plan.mesh;
    int coords[SG_MAX_AXES];
    sg_mesh_coords(mesh, position, coords);
    if (!sg_view_init(view, &sample->plan, mesh->ranks ? mesh->ranks[position] : position))
        cr_assert_fail("no view at %d", position);
    return model_elements(mesh, sample->layouts[0], coords, sample->shape.dims,
                          sample->shape.dim_count);
}

static bool note_run(void *shard, int64_t whole_offset, int64_t shard_offset, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        ((int64_t *)shard)[shard_offset + i] -= whole_offset + i + 1;
    return true;
}

static bool extracts_and_visits(const Counted *counted, const sg_view *view, const Held *held,
                                int64_t *rebuilt) {
    int64_t shape[SG_MAX_DIMS], *shard = must_allocate(held->count, sizeof(int64_t));
    size_t bytes = sg_local_bytes(view, SAMPLE_INPUT);
    bool right =
        sg_local_shape(view, SAMPLE_INPUT, shape) == held->count &&
        !sg_extract(view, SAMPLE_INPUT, counted->whole, counted->bytes, shard, bytes, NULL);
    for (int64_t i = 0; i < held->count; i++)
        right &= shard[i] == held->at[i] + 1;
    if (sg_owns_shard(view, SAMPLE_INPUT))
        right &= !sg_insert(view, SAMPLE_INPUT, shard, bytes, rebuilt, counted->bytes, NULL);
    sg_operand operand = sg_shard(view, SAMPLE_INPUT);
    right &= sg_each_run(&operand, note_run, shard);
    for (int64_t i = 0; i < held->count; i++)
        right &= shard[i] == 0;
    free(shard);
    return right;
}

Test(queries, owners_put_back_what_was_extracted) {
    for (int seed = 0; seed < 600; seed++) {
        Counted counted;
        count_up(&counted, seed, SG_COMPLETE);
        int64_t *rebuilt = must_allocate(counted.numel, sizeof(int64_t));
        for (int position = 0; position < sg_mesh_size(&counted.sample.plan.mesh); position++) {
            sg_view view;
            Held held = view_at(&counted.sample, position, &view);
            if (!extracts_and_visits(&counted, &view, &held, rebuilt))
                cr_assert_fail("seed %d, position %d", seed, position);
            free(held.at);
        }
        cr_assert_eq(memcmp(rebuilt, counted.whole, counted.bytes), 0, "seed %d", seed);
        free(rebuilt);
        free(counted.whole);
    }
}

static void subtract_summands(const Counted *counted, int64_t *left) {
    const sg_mesh *mesh = &counted->sample.plan.mesh;
    int64_t *shard = must_allocate(counted->numel, sizeof(int64_t));
    for (int position = 0; position < mesh->sizes[0]; position++) {
        sg_view view;
        Held held = view_at(&counted->sample, position, &view);
        sg_extract(&view, SAMPLE_INPUT, counted->whole, counted->bytes, shard, counted->bytes,
                   NULL);
        for (int64_t i = 0; i < held.count; i++)
            left[held.at[i]] -= shard[i];
        free(held.at);
    }
    free(shard);
}

Test(queries, extracted_summands_add_up_to_the_whole) {
    for (int seed = 0; seed < 600; seed++) {
        Counted counted;
        count_up(&counted, seed, SG_SUM);
        counted.sample.plan.mesh.axis_count = 1;
        int64_t *left = memcpy(must_allocate(counted.numel, 8), counted.whole, counted.bytes);
        subtract_summands(&counted, left);
        for (int64_t i = 0; i < counted.numel; i++)
            if (left[i])
                cr_assert_fail("seed %d, element %d", seed, (int)i);
        free(left);
        free(counted.whole);
    }
}

static const int shuffled[] = {15, 11, 13, 10, 12, 14};
static const sg_shape matrix = {2, {5, 4}, {0}};
static const sg_placement by_row[] = {{0}, {.pieces = 1, .block = 1, .copies = 1}};
static const sg_placement summed[] = {{.reduction = SG_SUM}, {0}};
static const sg_tensor tensors[] = {{"w", SG_PARAM, SG_F32, &matrix, by_row, NULL, false},
                                    {"p", SG_INPUT, SG_F32, &matrix, summed, NULL, false}};
static const sg_alias aliases[] = {{"tied", 0}};
static const sg_plan plan = {.format = SG_FORMAT,
                             .name = "small",
                             .mesh = {2, {2, 3}, {"dp", "tp"}, shuffled},
                             .tensors = tensors,
                             .aliases = aliases,
                             .tensor_count = 2,
                             .alias_count = 1};

Test(queries, follow_the_ranks_of_the_mesh) {
    sg_view view;
    int ranks[3] = {0, 0, -1};
    cr_assert_not(sg_view_init(&view, &plan, 0));
    cr_assert(sg_view_init(&view, &plan, 14));
    cr_assert_eq(sg_local_bytes(&view, sg_find_tensor(&plan, "tied")), 16);
    cr_assert_not(sg_owns_shard(&view, 0));
    cr_assert_eq(sg_group_ranks(&view, 1U << sg_find_axis(&plan, "tp"), ranks, 2), 3);
    cr_assert_arr_eq(ranks, ((int[]){10, 12, -1}), sizeof ranks);
    cr_assert_eq(sg_group_ranks(&view, 1U << sg_find_axis(&plan, "dp"), ranks, 3), 2);
    cr_assert_arr_eq(ranks, ((int[]){13, 14, -1}), sizeof ranks);
}

Test(queries, refuse_what_does_not_fit) {
    sg_view view;
    sg_error error;
    float whole[20] = {0}, shard[20] = {0};
    sg_view_init(&view, &plan, 15);
    cr_assert_eq(sg_find_tensor(&plan, "W"), -1);
    cr_assert_eq(sg_find_axis(&plan, "ep"), -1);
    cr_assert_eq(sg_find_size(&plan, "B"), -1);
    cr_assert_eq(sg_local_bytes(&view, -1), 0);
    cr_assert_eq(sg_extract(&view, 2, whole, 80, shard, 80, &error), SG_ERROR_USAGE);
    cr_assert_eq(sg_extract(&view, 0, whole, 76, shard, 80, &error), SG_ERROR_BUFFER);
    cr_assert_eq(sg_extract(&view, 0, whole, 80, shard, 31, &error), SG_ERROR_BUFFER);
    cr_assert_str_eq(error.message, "`w` needs 32 bytes on rank 15, but its buffer has 31");
    cr_assert_eq(sg_insert(&view, 1, shard, 80, whole, 80, &error), SG_ERROR_USAGE);
}

static const sg_shape scalar = {0};
static const int ends[] = {1, 99, -1};
static const sg_placement on_ends[] = {{.pieces = 1, .block = 1, .copies = 1}, {.holders = ends}};
static const sg_placement on_last[] = {{0}, {.holders = ends + 1}};
static const sg_tensor placed[] = {{"w", SG_PARAM, SG_F32, &matrix, on_ends, NULL, false},
                                   {"loss", SG_INPUT, SG_F32, &scalar, on_last, NULL, false}};

Test(queries, a_rank_that_on_leaves_out_has_nothing) {
    sg_plan staged = {
        .mesh = {2, {2, 100}, {"dp", "pp"}, NULL}, .tensors = placed, .tensor_count = 2};
    for (int rank = 0; rank < 200; rank++) {
        sg_view view;
        int64_t shape[2];
        sg_view_init(&view, &staged, rank);
        int64_t rows = rank % 100 != 1 && rank % 100 != 99 ? 0 : rank < 100 ? 3 : 2;
        cr_assert_eq(sg_local_shape(&view, 0, shape), rows * 4);
        cr_assert(shape[0] == rows && shape[1] == (rows ? 4 : 0));
        cr_assert_eq(sg_owns_shard(&view, 0), rank % 100 == 1);
        cr_assert_eq(sg_local_bytes(&view, 1), rank % 100 == 99 ? 4 : 0);
        cr_assert_eq(sg_owns_shard(&view, 1), rank == 99);
    }
}
