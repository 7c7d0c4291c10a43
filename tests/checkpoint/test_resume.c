// What sg_save() writes and sg_resume() makes of it, on one rank. tests/training has the many.
#include "lower/lower.h"
#include "shardgen/checkpoint.h"
#include "shardgen/convert.h"
#include "support/load.h"
#include "support/scratch.h"
#include "support/tensor_file.h"

#include <criterion/criterion.h>
#include <string.h>

static Scratch scratch;
static const char *path;
static sg_error error;
static VEC(sg_context *) contexts;
static uint64_t last_seed;

static void set_up(void) {
    scratch = scratch_new();
    path = scratch_path(&scratch, "saved");
}

static void tear_down(void) {
    EACH (context, contexts)
        sg_destroy(*context);
    scratch_free(&scratch);
}

TestSuite(resume, .init = set_up, .fini = tear_down);

#define MODEL(dtype)                                                                               \
    "params: {w: {shape: [2], dtype: " dtype "}}\nops: [loss = sum(w * w)]\noutputs: [loss]\n"
#define ADAMW "backward: loss\noptimizer: adamw\n"

static const sg_load_options converting = {.convert = true};

static int note_seed(const sg_call *call) {
    last_seed = call->seed;
    return 0;
}

static sg_context *create(const char *text) {
    static const sg_kernel kernel = {NULL, note_seed, SG_ADJUST_ALL};
    Arena *arena = scratch.arena;
    const Plan *plan = plan_job(load_plan(arena, text), &(Diag){.arena = arena});
    sg_context *context = sg_create(&lower_plan(arena, plan)->plan,
                                    &(sg_options){.kernels = &kernel, .kernel_count = 1}, &error);
    cr_assert(context && !sg_allocate(context), "%s", error.message);
    PUSH(arena, contexts, context);
    return context;
}

static sg_operand shard_named(sg_context *context, const char *name) {
    int tensor = sg_find_tensor(sg_view_of(context)->plan, name);
    cr_assert_geq(tensor, 0, "%s", name);
    sg_operand shard = sg_shard(sg_view_of(context), tensor);
    shard.data = sg_data(context, tensor);
    return shard;
}

// Element i becomes `first + i`.
static void set(sg_context *context, const char *name, double first) {
    sg_operand shard = shard_named(context, name);
    for (size_t i = 0; i < (size_t)shard.numel; i++)
        sg_convert((char *)shard.data + i * sg_dtype_size(shard.dtype), shard.dtype,
                   &(double){first + (double)i}, SG_F64, 1);
}

static double last(sg_context *context, const char *name) {
    sg_operand shard = shard_named(context, name);
    double value;
    sg_convert(&value, SG_F64,
               (char *)shard.data + (size_t)(shard.numel - 1) * sg_dtype_size(shard.dtype),
               shard.dtype, 1);
    return value;
}

static void save(sg_context *context, bool parameters_only) {
    cr_assert_eq(
        sg_save(context, path, &(sg_save_options){.parameters_only = parameters_only}, &error),
        SG_OK, "%s", error.message);
}

static sg_status fill(__typeof__(sg_load) *how, sg_context *context,
                      const sg_load_options *options) {
    sg_checkpoint *checkpoint = sg_checkpoint_open(path, &error);
    cr_assert(checkpoint, "%s", error.message);
    sg_status status = how(checkpoint, context, options, &error);
    sg_checkpoint_close(checkpoint);
    return status;
}

static sg_context *resumed(const char *text, const sg_load_options *options) {
    sg_context *context = create(text);
    cr_assert_eq(fill(sg_resume, context, options), SG_OK, "%s", error.message);
    return context;
}

static void assert_not_resumed(const char *text, const sg_load_options *options, const char *part) {
    sg_context *context = create(text);
    cr_assert_eq(fill(sg_resume, context, options), SG_ERROR_FILE);
    assert_contains(error.message, part);
    cr_assert(last(context, "w") == 0 && sg_run_count(context) == 0);
}

// A context that has taken three steps.
static sg_context *trained(const char *text) {
    sg_context *context = create(text);
    for (int i = 0; i < 3; i++)
        cr_assert_eq(sg_run(context), SG_OK);
    set(context, "w", 1);
    set(context, "w.exp_avg", 5);
    set(context, "optimizer.step", 3);
    return context;
}

Test(resume, goes_on_with_the_same_seeds) {
    sg_context *first = trained(MODEL("f32") ADAMW);
    save(first, false);
    uint64_t third = last_seed;
    cr_assert_eq(sg_run(first), SG_OK);
    uint64_t fourth = last_seed;
    sg_context *second = resumed(MODEL("f32") ADAMW, NULL);
    cr_assert(sg_run_count(second) == 3 && last(second, "w.exp_avg") == 6);
    cr_assert(!sg_run(second) && last_seed == fourth && fourth != third);
    cr_assert(!fill(sg_resume, first, NULL) && !sg_run(first) && last_seed == fourth);
}

Test(resume, starts_the_optimizer_anew_from_weights_alone) {
    const char *text = MODEL("bf16") ADAMW;
    save(trained(text), true);
    sg_context *context = trained(text);
    set(context, "w", 9);
    set(context, "w.master", 9);
    cr_assert_eq(fill(sg_resume, context, NULL), SG_OK, "%s", error.message);
    cr_assert(last(context, "w") == 2 && last(context, "w.master") == 0);
    cr_assert(last(context, "w.exp_avg") == 0 && last(context, "optimizer.step") == 0);
    cr_assert_eq(sg_run_count(context), 0);
}

// The next step would otherwise put the old master copy back.
Test(resume, is_not_what_sg_load_does) {
    sg_context *context = trained(MODEL("bf16") ADAMW);
    save(context, false);
    cr_assert_eq(fill(sg_load, context, NULL), SG_OK);
    cr_assert(last(context, "w") == 2 && last(context, "optimizer.step") == 0);
    cr_assert_eq(last(context, "w.exp_avg"), 0);
}

Test(resume, refuses_half_a_state) {
    save(trained(MODEL("f32") ADAMW), false);
    assert_not_resumed(MODEL("f32") "backward: loss\noptimizer: {kind: adamw, amsgrad: true}\n",
                       NULL, "but not `w.max_exp_avg_sq`");
    const char *more = MODEL("f32") ADAMW "state: {seen: [2]}\n";
    assert_not_resumed(more, NULL, "but not `seen`");
    int seen = sg_find_tensor(sg_view_of(create(more))->plan, "seen");
    cr_assert_eq(
        last(resumed(more, &(sg_load_options){.skip = &seen, .skip_count = 1}), "w.exp_avg"), 6);
    save(create(MODEL("f32") "state: {a: [2]}\n"), false);
    assert_not_resumed(MODEL("f32") "state: {a: [2], b: [2]}\n", NULL, "`a` but not `b`");
}

Test(resume, takes_a_models_state_without_an_optimizers) {
    sg_context *context = create(MODEL("f32") "state: {mean: [2]}\n");
    set(context, "mean", 7);
    cr_assert_eq(sg_run(context), SG_OK);
    save(context, false);
    context = resumed(MODEL("f32") ADAMW "state: {mean: [2]}\n", NULL);
    cr_assert(last(context, "mean") == 8 && sg_run_count(context) == 0);
}

Test(resume, keeps_every_bit_when_the_parameters_type_changes) {
    const double fine = 1 + 0x1p-20;
    sg_context *context = trained(MODEL("f32") ADAMW);
    set(context, "w", fine);
    save(context, false);
    context = resumed(MODEL("bf16") ADAMW, &converting);
    cr_assert(last(context, "w") == 2 && last(context, "w.master") == fine + 1);
    save(context, false);
    cr_assert_eq(last(resumed(MODEL("f32") ADAMW, &converting), "w"), fine + 1);
}

Test(resume, needs_a_master_copy_only_after_the_first_step) {
    sg_context *context =
        trained(MODEL("bf16") "backward: loss\noptimizer: {kind: adamw, dtype: bf16}\n");
    save(context, false);
    assert_not_resumed(MODEL("bf16") ADAMW, NULL, "convert");
    cr_assert_eq(last(resumed(MODEL("bf16") ADAMW, &converting), "w.master"), 2);
    set(context, "optimizer.step", 0);
    save(context, false);
    context = resumed(MODEL("bf16") ADAMW, &converting);
    cr_assert_eq(last(context, "w"), 2);
    save(context, false);
    cr_assert_eq(last(resumed(MODEL("f32") ADAMW, &converting), "w"), 2);
}

Test(resume, leaves_no_skipped_master_copy_to_overwrite_its_parameter) {
    const char *text = MODEL("bf16") ADAMW;
    sg_context *first = trained(text);
    set(first, "w.master", 1);
    save(first, false);
    static const char *const names[] = {"w", "w.master"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        int skipped = sg_find_tensor(sg_view_of(first)->plan, names[i]);
        sg_context *context = resumed(text, &(sg_load_options){.skip = &skipped, .skip_count = 1});
        cr_assert_eq(sg_run(context), SG_ERROR_USAGE);
        assert_contains(sg_message(context), "fill `w.master`");
        cr_assert_eq(sg_save(context, path, NULL, NULL), SG_ERROR_USAGE);
        set(context, "w.master", 7);
        cr_assert_eq(sg_run(context), SG_OK);
    }
}

Test(resume, tells_the_models_state_from_the_optimizers_whatever_its_name) {
    const char *text = MODEL("f32") ADAMW "state: {w.ema: [2], w.master: [2]}\n";
    save(create(MODEL("f32") "state: {w.ema: [2], w.master: [2]}\n"), false);
    sg_context *context = resumed(text, NULL);
    set(context, "w.ema", 5);
    cr_assert(!fill(sg_load, context, NULL) && last(context, "w.ema") == 6);
}

Test(resume, is_needed_before_a_save_once_any_run_has_failed) {
    sg_context *context =
        trained("params: {w: [2]}\nstate: {n: [2]}\nops: [loss = sum(w * w), m = n + 1]\n"
                "updates: {n: m}\noutputs: [loss]\n" ADAMW);
    save(context, false);
    cr_assert(!sg_begin(context) && sg_end(context) == SG_ERROR_SKIPPED && !sg_run(context));
    cr_assert_eq(sg_save(context, path, NULL, NULL), SG_ERROR_USAGE);
    cr_assert_eq(fill(sg_load, context, NULL), SG_OK);
    cr_assert_eq(sg_save(context, path, NULL, NULL), SG_ERROR_USAGE);
    cr_assert_eq(fill(sg_resume, context, NULL), SG_OK);
    save(context, false);
}

Test(resume, counts_runs_by_the_optimizer_where_the_metadata_is_gone) {
    TensorFile file = tensor_file_new(scratch.arena);
    tensor_file_add(&file, "w", SG_F32, 1, (int64_t[]){2}, (float[]){1, 2});
    tensor_file_add(&file, "optimizer.step", SG_I64, 0, NULL, (float[]){7});
    write_bytes(path, tensor_file_bytes(&file));
    cr_assert_eq(sg_run_count(resumed(MODEL("f32") "backward: loss\noptimizer: sgd\n", NULL)), 7);
}

Test(resume, finds_own_names_before_those_of_the_first_checkpoint) {
    const char *text = "params: {w: [2], head: [2], kv: [4]}\n"
                       "ops: [tied = w, y = w + head]\noutputs: [y]\n"
                       "checkpoint: {head: w, kv: [k, v]}\n";
    TensorFile file = tensor_file_new(scratch.arena);
    for (const char *name = "wkv"; *name; name++)
        tensor_file_add(&file, (char[]){*name, 0}, SG_F32, 1, (int64_t[]){2}, (float[]){0, *name});
    write_bytes(path, tensor_file_bytes(&file));
    sg_context *context = resumed(text, NULL);
    cr_assert(last(context, "head") == 'w' && last(context, "kv") == 'v');
    set(context, "head", 1);
    save(context, true);
    context = create(text);
    cr_assert_eq(fill(sg_load, context, NULL), SG_OK, "%s", error.message);
    cr_assert(last(context, "head") == 2 && last(context, "w") == 'w' &&
              last(context, "kv") == 'v');
    context = resumed("params: {tied: [2], both: [4]}\nops: [w = tied, y = exp(w)]\noutputs: [y]\n"
                      "checkpoint: {both: [w, head]}\n",
                      NULL);
    cr_assert(last(context, "tied") == 'w' && last(context, "both") == 2);
}

Test(resume, keeps_a_quantised_weight_with_its_renamed_scale) {
    const char *text = "params: {w: {shape: [2], dtype: i8}, w_scale: []}\n"
                       "ops: [y = w * w_scale]\noutputs: [y]\ncheckpoint: {w*: model.w*}\n";
    sg_context *context = create(text);
    set(context, "w", 3);
    save(context, false);
    cr_assert_eq(last(resumed(text, NULL), "w"), 4);
}

#define SIZED(max)                                                                                 \
    "dims: {T: {max: " max "}}\nparams: {w: [T, 2]}\nstate: {cache: [3, T]}\n"                     \
    "ops: [y = exp(w)]\noutputs: [y]\n"

Test(resume, binds_the_sizes_that_a_state_was_saved_at) {
    sg_context *context = create(SIZED("5"));
    set(context, "w", 0);
    cr_assert_eq(sg_bind(context, 0, 2), SG_OK);
    set(context, "cache", 10);
    save(context, false);
    context = resumed(SIZED("5"), NULL);
    cr_assert(sg_view_of(context)->sizes[0] == 2 && last(context, "cache") == 15);
    cr_assert_eq(sg_bind(context, 0, 5), SG_ERROR_USAGE);
    cr_assert(!sg_bind_anew(context, 0, 5) && last(context, "w") == 9);
    assert_not_resumed(SIZED("4"), NULL, "`w` is [5, 2]");
}

Test(resume, keeps_within_a_buffer_that_is_too_short_for_the_largest_size) {
    sg_context *context = create(SIZED("5"));
    float w[2][2] = {{1, 2}, {3, 4}};
    int tensor = sg_find_tensor(sg_view_of(context)->plan, "w");
    save(context, false);
    cr_assert(!sg_bind(context, 0, 2) && !sg_attach(context, tensor, w, sizeof w));
    cr_assert_eq(fill(sg_resume, context, NULL), SG_ERROR_BUFFER);
    save(context, false);
    cr_assert_eq(last(resumed(SIZED("5"), NULL), "w"), 4);
}

Test(resume, from_a_folder_whose_other_files_stay) {
    scratch_succeed(&scratch, "mkdir saved && cd saved && touch model.safetensors config.json "
                              "model.safetensors.old.partial && chmod 600 model.safetensors");
    save(trained(MODEL("f32") ADAMW), false);
    cr_assert_eq(last(resumed(MODEL("f32"), NULL), "w"), 2);
    cr_assert_str_eq(scratch_succeed(&scratch, "ls saved && stat -c %%a saved/model.safetensors"),
                     "config.json\nmodel.safetensors\nmodel.safetensors.old.partial\n600\n");
}

static void assert_not_saved(sg_context *context, const char *to, size_t block_bytes,
                             const char *part) {
    cr_assert_neq(sg_save(context, to, &(sg_save_options){.block_bytes = block_bytes}, &error),
                  SG_OK);
    assert_contains(error.message, part);
}

Test(resume, needs_a_save_that_could_be_made) {
    sg_context *context = create(MODEL("f32"));
    scratch_succeed(&scratch, "mkfifo pipe");
    assert_not_saved(context, scratch_path(&scratch, "pipe"), 0, "not a regular file");
    assert_not_saved(context, scratch_path(&scratch, "index.json"), 0, "no name for");
    assert_not_saved(context, NULL, 0, "no name for");
    assert_not_saved(context, repeated(scratch.arena, "a/", 3000), 0, "too long");
    assert_not_saved(context, path, 100, "multiple of");
    assert_not_saved(create(MODEL("f32") "state: {__metadata__: [1]}\n"), path, 0, "cannot name");
    sg_context *bare = sg_create(sg_view_of(context)->plan, NULL, NULL);
    assert_not_saved(bare, path, 0, "sg_allocate");
    sg_destroy(bare);
    sg_begin(context);
    assert_not_saved(context, path, 0, "during a run");
    cr_assert_str_eq(scratch_succeed(&scratch, "ls"), "pipe\n");
}

Test(resume, keeps_both_parts_of_complex_numbers) {
    static const double parts[] = {1, -2, 3, 0.5};
    sg_context *first = create(MODEL("c128"));
    memcpy(shard_named(first, "w").data, parts, sizeof parts);
    save(first, false);
    const float *loaded = shard_named(resumed(MODEL("c64"), &converting), "w").data;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        cr_assert_eq(loaded[i], parts[i], "%zu is %g", i, loaded[i]);
    assert_not_resumed(MODEL("f64"), &converting, "is C128");
}
