#include "lower/lower.h"
#include "shardgen/checkpoint.h"
#include "support/load.h"
#include "support/random.h"
#include "support/scratch.h"
#include "support/tensor_file.h"

#include <criterion/criterion.h>

static Arena *arena;
static TensorFile file;
static sg_checkpoint *checkpoint;
static sg_error error;

static void set_up(void) {
    arena = arena_new();
    file = tensor_file_new(arena);
}

static void tear_down(void) {
    sg_checkpoint_close(checkpoint);
    arena_free(arena);
}

TestSuite(load, .init = set_up, .fini = tear_down);

// Opens what was stored, and starts another file.
static void open_file(void) {
    Text bytes = tensor_file_bytes(&file);
    sg_checkpoint_close(checkpoint);
    checkpoint = sg_checkpoint_open_memory("file", bytes.at, bytes.count, &error);
    cr_assert(checkpoint, "%s", error.message);
    file = tensor_file_new(arena);
}

// Each element of a whole tensor tells where it is.
static float value_at(const int64_t index[3]) {
    return (float)(1 + index[0] * 90000 + index[1] * 300 + index[2]);
}

static void unravel(int64_t flat, const int64_t shape[3], int64_t index[3]) {
    for (int dim = 2; dim >= 0; flat /= shape[dim--])
        index[dim] = flat % shape[dim];
}

// Stores the indices from `start` to `end` of one dimension: of one expert, unless that is -1.
static void store_box(const char *name, const sg_shape *whole, int expert, int dim, sg_range range,
                      bool transposed) {
    int64_t shape[3] = {expert < 0 ? whole->dims[0] : 1, whole->dims[1], whole->dims[2]}, at[3];
    shape[dim] = range.end - range.start;
    int64_t stored[3] = {shape[0], shape[1 + transposed], shape[2 - transposed]};
    int64_t count = shape[0] * shape[1] * shape[2];
    float *values = NEW_ARRAY(arena, float, count);
    for (int64_t i = 0; i < count; i++) {
        unravel(i, stored, at);
        int64_t index[3] = {expert < 0 ? at[0] : expert, at[1 + transposed], at[2 - transposed]};
        index[dim] += range.start;
        values[i] = value_at(index);
    }
    tensor_file_add(&file, name, SG_F32, expert < 0 ? 3 : 2, stored + (expert >= 0), values);
}

static void store_part(const char *name, const sg_shape *whole, int dim, int64_t start,
                       int64_t end) {
    store_box(name, whole, -1, dim, (sg_range){start, end}, false);
}

static sg_placement random_placement(Random *random, const sg_shape *shape, int axis, int ways) {
    sg_placement split = {
        .pieces = 1, .block = 1, .copies = 1, .dim = random_between(random, 0, 2)};
    switch (random_between(random, 0, 6)) {
    case 0:
        return (sg_placement){.reduction = random_between(random, 0, 1) ? SG_SUM : SG_COMPLETE};
    case 1:
        split.pieces = random_between(random, 2, 3);
        break;
    case 2:
        split.block = random_between(random, 2, 3);
        break;
    case 3:
        split.copies = ways % 2 ? 1 : 2;
        break;
    case 4:
        if (axis == 0) {
            int64_t first = random_between(random, 1, (int)shape->dims[split.dim] - 1);
            sg_part parts[] = {{first, 1}, {shape->dims[split.dim] - first, ways}};
            split.parts = arena_copy(arena, parts, sizeof parts);
            split.pieces = 2;
        }
        break;
    case 5: {
        int holders[] = {random_between(random, 0, ways - 1), -1};
        return (sg_placement){.holders = arena_copy(arena, holders, sizeof holders)};
    }
    default:
        break;
    }
    return split;
}

static void assert_rank_loads(const sg_plan *plan, int tensor, int rank) {
    sg_view view;
    cr_assert(sg_view_init(&view, plan, rank));
    sg_operand shard = sg_shard(&view, tensor);
    float *loaded = NEW_ARRAY(arena, float, shard.numel);
    cr_assert_eq(sg_load_tensor(checkpoint, &view, tensor, loaded, sg_local_bytes(&view, tensor),
                                NULL, &error),
                 SG_OK, "%s", error.message);
    bool counted = true; // one rank of a partial sum has the values
    for (int axis = 0; axis < plan->mesh.axis_count; axis++)
        counted = counted && !(shard.layout[axis].reduction && view.coords[axis]);
    sg_indices held[3];
    for (int dim = 0; dim < 3; dim++)
        sg_operand_indices(&shard, dim, &held[dim]);
    int64_t wrong = 0, index[3];
    for (int64_t i = 0; i < shard.numel; i++) {
        unravel(i, shard.shape, index);
        for (int dim = 0; dim < 3; dim++)
            index[dim] = sg_indices_global(&held[dim], index[dim]);
        wrong += loaded[i] != (counted ? value_at(index) : 0);
    }
    cr_assert_eq(wrong, 0);
}

Test(load, gives_each_rank_its_shard_of_joined_stacked_and_transposed_tensors_under_any_layout) {
    Random random = {11};
    for (int round = 0; round < 600; round++) {
        sg_shape shape = {.dim_count = 3};
        for (int dim = 0; dim < 3; dim++) // some are larger than a tile
            shape.dims[dim] = random_between(&random, 2, dim && round % 40 == 0 ? 299 : 9);
        sg_mesh mesh = {.axis_count = 2};
        sg_placement layout[2];
        for (int axis = 0; axis < 2; axis++) {
            mesh.sizes[axis] = random_between(&random, 1, 4);
            layout[axis] = random_placement(&random, &shape, axis, mesh.sizes[axis]);
        }
        const char *names[3];
        sg_checkpoint_names stored = {.names = names, .count = random_between(&random, 1, 3)};
        bool stacks = random_between(&random, 0, 1);
        int fused_dim = random_between(&random, stacks, 2), size = (int)shape.dims[fused_dim];
        for (int part = 0, start = 0, end; part < stored.count; part++, start = end) {
            bool transposed = random_between(&random, 0, 1);
            end = part + 1 == stored.count ? size : random_between(&random, start, size);
            names[part] = arena_format(arena, transposed ? "transpose(%s.%d)" : "%s.%d",
                                       stacks ? "*" : "-1", part);
            for (int expert = stacks - 1; expert < (stacks ? shape.dims[0] : 0); expert++)
                store_box(arena_format(arena, "%d.%d", expert, part), &shape, expert, fused_dim,
                          (sg_range){start, end}, transposed);
        }
        open_file();
        sg_tensor tensor = {"w", SG_PARAM, SG_F32, &shape, layout, &stored, false};
        sg_plan plan = {.mesh = mesh, .tensors = &tensor, .tensor_count = 1};
        for (int rank = 0; rank < sg_mesh_size(&mesh); rank++)
            assert_rank_loads(&plan, 0, rank);
    }
}

static const sg_plan *plan_of_experts(const char *names) {
    Job *job =
        load_plan(arena, arena_format(arena,
                                      "mesh: {ep: 2}\nparams: {h.7.w: [2, 6, 4]}\noutputs: h.7.w\n"
                                      "layouts: {h.*.w: S(0)}\ncheckpoint: {h.*.w: %s}",
                                      names));
    return &lower_plan(arena, plan_job(job, &(Diag){.arena = arena}))->plan;
}

Test(load, stacks_experts_by_a_star_or_a_list_and_says_what_does_not_fit) {
    const sg_shape shape = {.dim_count = 3, .dims = {2, 6, 4}};
    for (int expert = 0; expert < 3; expert++)
        for (int half = 0; half < 2; half++) {
            sg_range rows = {half ? 3 : 0, half ? 6 : 3};
            store_box(arena_format(arena, "%d.7.%d", half, expert), &shape, expert, 1, rows, false);
            if (expert < 2)
                store_box(arena_format(arena, "7.%d.%d", expert, half), &shape, expert, 1, rows,
                          half);
        }
    open_file();
    for (int rank = 0; rank < 2; rank++) {
        assert_rank_loads(plan_of_experts("['*.*.0', transpose(*.*.1)]"), 0, rank);
        assert_rank_loads(plan_of_experts("[0.*.0, 1.*.0, 0.*.1, 1.*.1]"), 0, rank);
    }
    static const char *const refusals[][2] = {
        {"[0.*.*, 1.*.*]", "has `0.7.2`, but the plan's `h.7.w` is only [2, 6, 4]"},
        {"['*.*.0', '*.*.2']", "no `7.0.2`"},
        {"['*.*.0', '*.*.1']", "write transpose(NAME)"},
        {"['*.*.0']", "`7.0.0` is [3, 4], which cannot be part of"},
        {"['*.*.0', '*.*.0', '*.*.0']", "add up to 9 along dimension 1, not 6"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        cr_assert_eq(sg_load_check(checkpoint, plan_of_experts(refusals[i][0]), NULL, &error),
                     SG_ERROR_FILE);
        assert_contains(error.message, refusals[i][1]);
    }
}

Test(load, follows_the_names_that_a_plan_gives) {
    Job *job = load_plan(arena, "mesh: {tp: 2}\n"
                                "params: {layers.7.kv: [2, 6, 1], head: [2, 6, 1]}\n"
                                "ops: [model.table = head, y = layers.7.kv + head]\n"
                                "outputs: [y]\n"
                                "layouts: {layers.*.kv: S(0), head: S(0)}\n"
                                "checkpoint: {layers.*.kv: [h.*.k, h.*.v], model.*: '*'}\n");
    const sg_plan *plan = &lower_plan(arena, plan_job(job, &(Diag){.arena = arena}))->plan;
    const sg_shape *shape = plan->tensors[sg_find_tensor(plan, "head")].shape;
    store_part("h.7.k", shape, 1, 0, 4);
    store_part("h.7.v", shape, 1, 4, 6);
    store_part("table", shape, 1, 0, 6);
    open_file();
    for (int rank = 0; rank < 2; rank++) {
        assert_rank_loads(plan, sg_find_tensor(plan, "layers.7.kv"), rank);
        assert_rank_loads(plan, sg_find_tensor(plan, "head"), rank);
    }
}

// One rank, with two parameters of two elements. The second is tied to `wte.weight`.
enum { BIAS, HEAD };
static const sg_shape pair = {.dim_count = 1, .dims = {2}};
static const sg_placement whole[1];
static sg_tensor tensors[] = {{"model.bias", SG_PARAM, SG_F32, &pair, whole, NULL, false},
                              {"head.weight", SG_PARAM, SG_F32, &pair, whole, NULL, false}};
static const sg_plan small = {.format = SG_FORMAT,
                              .name = "small",
                              .tensors = tensors,
                              .tensor_count = 2,
                              .aliases = &(sg_alias){"wte.weight", HEAD},
                              .alias_count = 1};
static float loaded[2][2];

static void store(const char *name, sg_dtype dtype, int64_t size) {
    tensor_file_add(&file, name, dtype, 1, &size, (float[]){1, 2, 3});
}

static sg_status load_small(const sg_load_options *options) {
    open_file();
    sg_context *context = sg_create(&small, &(sg_options){0}, &error);
    cr_assert(context, "%s", error.message);
    for (int tensor = 0; tensor < 2; tensor++)
        cr_assert_eq(sg_attach(context, tensor, loaded[tensor], sizeof *loaded), SG_OK);
    sg_status status = sg_load(checkpoint, context, options, &error);
    sg_destroy(context);
    return status;
}

static void assert_nothing_loads(const sg_load_options *options, const char *part) {
    cr_assert_eq(load_small(options), SG_ERROR_FILE);
    assert_contains(error.message, part);
    cr_assert(loaded[BIAS][0] == 0 && loaded[HEAD][0] == 0);
}

Test(load, finds_a_tied_weight_by_its_other_name) {
    store("model.bias", SG_F32, 2);
    store("wte.weight", SG_F32, 2);
    cr_assert_eq(load_small(NULL), SG_OK, "%s", error.message);
    cr_assert(loaded[BIAS][1] == 2 && loaded[HEAD][1] == 2);
}

Test(load, writes_nothing_when_any_parameter_differs) {
    store("model.bias", SG_F32, 2);
    assert_nothing_loads(NULL, "no `head.weight`");
    store("model.bias", SG_F32, 2);
    store("head.weight", SG_F32, 3);
    assert_nothing_loads(NULL,
                         "`head.weight` is [3], which is not the plan's `head.weight` of [2]");
    store("model.bias", SG_F32, 2);
    store("head.weight", SG_BF16, 2);
    assert_nothing_loads(NULL, "is BF16, but the plan's `head.weight` is f32");
    store("bias", SG_F32, 2);
    assert_nothing_loads(NULL, "if it is `bias`");
}

Test(load, refuses_parts_that_do_not_add_up) {
    tensors[BIAS].checkpoint =
        &(sg_checkpoint_names){.names = (const char *[]){"a", "b"}, .count = 2};
    store("a", SG_F32, 1);
    store("b", SG_F32, 2);
    assert_nothing_loads(NULL, "add up to 3 along dimension 0, not 2");
}

Test(load, converts_only_between_floating_point_types) {
    store("model.bias", SG_F16, 2);
    store("head.weight", SG_I32, 2);
    assert_nothing_loads(&(sg_load_options){.convert = true}, "is I32");
    store("model.bias", SG_F16, 2);
    store("head.weight", SG_BF16, 2);
    cr_assert_eq(load_small(&(sg_load_options){.convert = true}), SG_OK);
    cr_assert(loaded[BIAS][1] == 2 && loaded[HEAD][1] == 2);
}

Test(load, leaves_skipped_parameters_alone) {
    store("head.weight", SG_F32, 2);
    cr_assert_eq(load_small(&(sg_load_options){.skip = (int[]){BIAS}, .skip_count = 1}), SG_OK);
    cr_assert(loaded[BIAS][1] == 0 && loaded[HEAD][1] == 2);
}

Test(load, refuses_a_parameter_that_a_bound_size_has_shrunk) {
    Job *job = load_plan(arena, "dims: {T: {max: 2}}\nparams: {w: [2, T]}\n"
                                "ops: [y = exp(w)]\noutputs: [y]\n");
    const sg_plan *plan = &lower_plan(arena, plan_job(job, &(Diag){.arena = arena}))->plan;
    tensor_file_add(&file, "w", SG_F32, 2, (int64_t[]){2, 2}, (float[]){1, 2, 3, 4});
    open_file();
    sg_context *context = sg_create(plan, NULL, &error);
    cr_assert(!sg_allocate(context) && !sg_bind(context, 0, 1));
    cr_assert_eq(sg_load(checkpoint, context, NULL, &error), SG_ERROR_USAGE);
    assert_contains(error.message, "while T is at its maximum");
    cr_assert(!sg_bind(context, 0, 2) && !sg_load(checkpoint, context, NULL, &error));
    sg_destroy(context);
}

Test(load, refuses_a_short_or_missing_buffer) {
    store("model.bias", SG_F32, 2);
    store("head.weight", SG_F32, 2);
    open_file();
    sg_context *context = sg_create(&small, &(sg_options){0}, &error);
    cr_assert_eq(sg_load(checkpoint, context, NULL, &error), SG_ERROR_BUFFER);
    assert_contains(error.message, "sg_allocate");
    const sg_view *view = sg_view_of(context);
    cr_assert_eq(sg_load_tensor(checkpoint, view, BIAS, loaded, 7, NULL, NULL), SG_ERROR_BUFFER);
    cr_assert_eq(sg_load_tensor(checkpoint, view, 2, loaded, 8, NULL, NULL), SG_ERROR_USAGE);
    sg_destroy(context);
}
