// Quantised weights: loaded times their scales, or refused.
#include "shardgen/checkpoint.h"
#include "support/random.h"
#include "support/scratch.h"
#include "support/tensor_file.h"

#include <criterion/criterion.h>

static Scratch scratch;
static TensorFile file;
static sg_error error;

static void set_up(void) {
    scratch = scratch_new();
    file = tensor_file_new(scratch.arena);
}

static void tear_down(void) {
    scratch_free(&scratch);
}

TestSuite(scales, .init = set_up, .fini = tear_down);

static const sg_load_options converting = {.convert = true};

static int64_t numel_of(const sg_shape *shape) {
    int64_t count = 1;
    for (int dim = 0; dim < shape->dim_count; dim++)
        count *= shape->dims[dim];
    return count;
}

// Element i holds first + i % period.
static void store(const char *name, sg_dtype dtype, sg_shape shape, int first, int period) {
    float *values = NEW_ARRAY(scratch.arena, float, numel_of(&shape));
    for (int64_t i = 0; i < numel_of(&shape); i++)
        values[i] = (float)(first + i % period);
    tensor_file_add(&file, name, dtype, shape.dim_count, shape.dims, values);
}

// Opens what was stored, and starts another file.
static sg_checkpoint *open_folder(void) {
    write_bytes(scratch_path(&scratch, "model.safetensors"), tensor_file_bytes(&file));
    file = tensor_file_new(scratch.arena);
    sg_checkpoint *checkpoint = sg_checkpoint_open(scratch.path, &error);
    cr_assert(checkpoint, "%s", error.message);
    return checkpoint;
}

#define SHAPE(rows, columns) ((sg_shape){2, {rows, columns}, {0}})

// Loads `l.weight` on one rank, in a plan that may have a second parameter. NULL if it is refused.
static const float *load(sg_dtype dtype, sg_shape shape, const sg_tensor *second) {
    static const sg_placement whole[1];
    sg_tensor tensors[2] = {{"l.weight", SG_PARAM, dtype, &shape, whole, NULL, false}};
    tensors[1] = second ? *second : tensors[0];
    sg_plan plan = {.tensors = tensors, .tensor_count = second ? 2 : 1};
    float *loaded = NEW_ARRAY(scratch.arena, float, numel_of(&shape));
    sg_checkpoint *checkpoint = open_folder();
    bool failed = sg_load_check(checkpoint, &plan, &converting, &error) ||
                  sg_load_tensor(checkpoint, &(sg_view){.plan = &plan}, 0, loaded, SIZE_MAX,
                                 &converting, &error);
    sg_checkpoint_close(checkpoint);
    return failed ? NULL : loaded;
}

static void assert_blocks(sg_shape shape, sg_shape scales, int64_t rows, int64_t columns) {
    store("l.weight", SG_F8E4M3, shape, 2, 1);
    store("l.weight_scale_inv", SG_F32, scales, 3, 9999);
    const float *loaded = load(SG_F32, shape, NULL);
    cr_assert(loaded, "%s", error.message);
    int64_t width = shape.dims[1], across = (width + columns - 1) / columns, wrong = 0;
    for (int64_t i = 0; i < numel_of(&shape); i++) {
        int64_t block = i / width / rows * across + i % width / columns;
        wrong += loaded[i] != (float)(2 * (3 + block));
    }
    cr_assert_eq(wrong, 0);
}

static void assert_refused_with(sg_dtype dtype, sg_shape shape, const char *words) {
    cr_assert_null(load(dtype, shape, NULL), "wanted: %s", words);
    cr_assert_eq(error.status, SG_ERROR_FILE);
    assert_contains(error.message, words);
}

Test(scales, may_be_for_the_tensor_a_channel_or_a_block) {
    assert_blocks(SHAPE(4, 6), (sg_shape){0}, 4, 6);
    assert_blocks(SHAPE(4, 6), (sg_shape){1, {1}, {0}}, 4, 6);
    assert_blocks(SHAPE(4, 6), (sg_shape){1, {4}, {0}}, 1, 6);
    assert_blocks(SHAPE(4, 6), SHAPE(4, 1), 1, 6);
    assert_blocks(SHAPE(2, 2500), SHAPE(1, 2500), 2, 1);
    assert_blocks(SHAPE(4, 64), SHAPE(4, 2), 1, 32);
    assert_blocks(SHAPE(576, 1280), SHAPE(5, 10), 128, 128);
}

Test(scales, take_a_block_that_is_in_doubt_from_the_config) {
    store("l.weight", SG_F8E4M3, SHAPE(192, 128), 1, 1);
    store("l.weight_scale_inv", SG_F32, SHAPE(2, 1), 1, 1);
    assert_refused_with(SG_F32, SHAPE(192, 128), "weight_block_size");
    scratch_write(&scratch, "config.json",
                  "{\"quantization_config\": {\"weight_block_size\": [128, 128]}}");
    assert_blocks(SHAPE(192, 128), SHAPE(2, 1), 128, 128);
    scratch_write(&scratch, "config.json",
                  "{\"quantization_config\": {\"config_groups\": {\"group_0\": {\"weights\": "
                  "{\"block_structure\": [96, 128]}}}}}");
    assert_blocks(SHAPE(192, 128), SHAPE(2, 1), 96, 128);
}

Test(scales, go_by_several_names_and_types) {
    static const struct {
        const char *name;
        sg_dtype weight, scale;
        int stored;
    } cases[] = {{"l.weight_scale", SG_F8E5M2, SG_BF16, 4},
                 {"l.weight_scale", SG_I8, SG_F16, 4},
                 {"l.scale", SG_F8E4M3, SG_F32, 4},
                 {"l.qscale_weight", SG_F8E4M3, SG_F32, 4},
                 {"l.weight_scale_inv", SG_F8E4M3, SG_U8, 129}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        store("l.weight", cases[i].weight, SHAPE(2, 2), -3, 1);
        store(cases[i].name, cases[i].scale, SHAPE(1, 1), cases[i].stored, 1);
        store("l.input_scale", SG_F32, SHAPE(1, 1), 9, 1);
        store("l.inner.weight_scale", SG_F32, SHAPE(1, 1), 9, 1);
        const float *loaded = load(SG_F32, SHAPE(2, 2), NULL);
        cr_assert(loaded && loaded[3] == -12, "case %zu: %s", i, error.message);
    }
}

Test(scales, are_refused_where_their_meaning_is_in_doubt) {
    static const char *const cases[][3] = {
        {"l.weight_scale", "l.weight_scale_inv", "together"},
        {"l.weight_scale", "l.weight_zero_point", "together"},
        {"l.weight_scale", "l.weight_g_idx", "together"},
        {"l.weight_scale", "l.weight_global_scale", "together"},
        {"l.scale_weight", "other", "cannot tell how `l.scale_weight`"},
        {"l.block_scale_factor", "other", "cannot tell how"},
        {"m.weight_scale", "other", "has no scale, though"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        store("l.weight", SG_F8E4M3, SHAPE(2, 3), 1, 1);
        store(cases[i][0], SG_F32, SHAPE(1, 1), 1, 1);
        store(cases[i][1], SG_F32, SHAPE(1, 1), 1, 1);
        assert_refused_with(SG_F32, SHAPE(2, 3), cases[i][2]);
    }
    const sg_shape misfits[] = {{1, {3}, {0}}, SHAPE(3, 1), SHAPE(0, 1), {3, {2, 1, 1}, {0}}};
    for (size_t i = 0; i < COUNT_OF(misfits); i++) {
        store("l.weight", SG_F8E4M3, SHAPE(2, 3), 1, 1);
        store("l.weight_scale", SG_F32, misfits[i], 1, 1);
        assert_refused_with(SG_F32, SHAPE(2, 3), "which blocks");
    }
}

Test(scales, are_applied_once_or_the_load_is_refused) {
    sg_shape one = SHAPE(1, 1);
    sg_tensor scale = {"l.weight_scale", SG_PARAM, SG_F32, &one, &(sg_placement){0}, NULL, false};
    static const struct {
        sg_dtype stored, planned;
        bool plan_has_scale;
        const char *refusal;
    } cases[] = {{SG_F8E4M3, SG_F32, true, NULL},
                 {SG_F8E4M3, SG_F8E4M3, true, NULL},
                 {SG_BF16, SG_F32, false, NULL},
                 {SG_F8E4M3, SG_F8E4M3, false, "would lose its scale"},
                 {SG_F8E4M3, SG_F8E5M2, false, "is F8_E4M3 with a scale"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        store("l.weight", cases[i].stored, one, 2, 1);
        store("l.weight_scale", SG_F32, one, 5, 1);
        if (cases[i].refusal) {
            assert_refused_with(cases[i].planned, one, cases[i].refusal);
            continue;
        }
        const float *loaded = load(cases[i].planned, one, cases[i].plan_has_scale ? &scale : NULL);
        cr_assert(loaded, "case %zu: %s", i, error.message);
        cr_assert(cases[i].planned == SG_F32 ? *loaded == 2 : *(const char *)loaded == 0x40);
    }
}

Test(scales, are_not_taken_for_a_computed_tensor_of_the_same_name) {
    sg_shape one = SHAPE(1, 1);
    sg_tensor computed = {"l.weight_scale",   SG_COMPUTED, SG_F32, &one,
                          &(sg_placement){0}, NULL,        false};
    store("l.weight", SG_F8E4M3, one, 2, 1);
    store("l.weight_scale", SG_F32, one, 5, 1);
    cr_assert_eq(*load(SG_F32, one, &computed), 10);
}

// Stacked experts, joined from two parts that have a scale each, and cut anywhere.
Test(scales, follow_their_elements_to_every_rank) {
    Random random = {5};
    for (int round = 0; round < 60; round++) {
        int fused = random_between(&random, 0, 2), ranks = random_between(&random, 1, 5);
        sg_shape part = {3, {2, 8, 12}, {0}}, scales = {3, {2, 2, 3}, {0}}, whole = part;
        whole.dims[fused] *= 2;
        store("e.gate", SG_F8E4M3, part, 1, 7);
        store("e.gate_scale_inv", SG_F32, scales, 1, 99);
        store("e.up", SG_F8E4M3, part, 1, 7);
        store("e.up_scale_inv", SG_F32, scales, 21, 99);
        sg_placement split = {random_between(&random, 1, 2), 1, 1, .dim = round % 3};
        sg_checkpoint_names names = {(const char *[]){"e.gate", "e.up"}, 2};
        sg_tensor tensor = {"w", SG_PARAM, SG_F32, &whole, &split, &names, false};
        sg_plan plan = {.mesh = {1, {ranks}, {"a"}, NULL}, .tensors = &tensor, .tensor_count = 1};
        float expected[384], wanted[384], loaded[384];
        for (int64_t i = 0; i < 384; i++) {
            int64_t at[] = {i / whole.dims[2] / whole.dims[1], i / whole.dims[2] % whole.dims[1],
                            i % whole.dims[2]};
            int64_t which = at[fused] / part.dims[fused];
            at[fused] %= part.dims[fused];
            int64_t block = at[0] * 6 + at[1] / 4 * 3 + at[2] / 4;
            expected[i] =
                (float)((1 + (at[0] * 96 + at[1] * 12 + at[2]) % 7) * (1 + 20 * which + block));
        }
        sg_checkpoint *checkpoint = open_folder();
        for (int rank = 0; rank < ranks; rank++) {
            sg_view view;
            sg_view_init(&view, &plan, rank);
            cr_assert(
                !sg_extract(&view, 0, expected, sizeof expected, wanted, sizeof wanted, NULL));
            cr_assert(
                !sg_load_tensor(checkpoint, &view, 0, loaded, sizeof loaded, &converting, &error),
                "%s", error.message);
            cr_assert_arr_eq(loaded, wanted, sg_local_bytes(&view, 0), "round %d", round);
        }
        sg_checkpoint_close(checkpoint);
    }
}
