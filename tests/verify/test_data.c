#include "base/text.h"
#include "shardgen/convert.h"
#include "support/scratch.h"
#include "support/tensor_file.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>

typedef struct Entry {
    const char *name;
    int count;
    double values[4];
} Entry;

static const char plan[] = "mesh: {tp: 2}\ndims: {B: {max: 4}}\n"
                           "inputs: {x: [B]}\nparams: {w: [1]}\nops: [y = x * w / 3]\n"
                           "outputs: [y]\nlayouts: {x: [S(0)]}\n";

static void save(const Scratch *scratch, sg_dtype dtype, const Entry *entries, int count) {
    Text header = {.arena = scratch->arena}, data = header;
    for (const Entry *entry = entries; entry < entries + count; entry++) {
        char bytes[sizeof entry->values];
        size_t size = (size_t)entry->count * sg_dtype_size(dtype);
        sg_convert(bytes, dtype, entry->values, SG_F64, (size_t)entry->count);
        text_format(&header,
                    "%c\"%s\":{\"dtype\":\"%s\",\"shape\":[%d],\"data_offsets\":[%zu,%zu]}",
                    header.count ? ',' : '{', entry->name, dtype == SG_F32 ? "F32" : "BF16",
                    entry->count, data.count, data.count + size);
        text_bytes(&data, bytes, size);
    }
    text_char(&header, '}');
    FILE *file = fopen(scratch_path(scratch, "data.safetensors"), "wb");
    fwrite(&(uint64_t){header.count}, 8, 1, file);
    fwrite(header.at, 1, header.count, file);
    fwrite(data.at, 1, data.count, file);
    cr_assert_eq(fclose(file), 0);
}

static Outcome verify(const Scratch *scratch, sg_dtype dtype, const Entry *entries, int count) {
    scratch_write(scratch, "plan.yaml", plan);
    save(scratch, dtype, entries, count);
    return scratch_run(scratch, "shardgen verify plan.yaml --data data.safetensors");
}

// The status when the file's last element of y is `factor` times the right one.
static int status_with(sg_dtype dtype, double weight, double factor) {
    Scratch scratch = scratch_new();
    Entry entries[] = {{"x", 3, {1, -2, 4}},
                       {"w", 1, {weight}},
                       {"y", 3, {weight / 3, -2 * weight / 3, factor * 4 * weight / 3}}};
    int status = verify(&scratch, dtype, entries, 3).status;
    scratch_free(&scratch);
    return status;
}

Test(data, the_tolerance_follows_the_type_of_the_file) {
    cr_assert_eq(status_with(SG_F32, 1, 1), 0);
    cr_assert_eq(status_with(SG_F32, 1, 1.002), 1);
    cr_assert_eq(status_with(SG_BF16, 1, 1.005), 0);
    cr_assert_eq(status_with(SG_BF16, 1, 1.09), 1);
    cr_assert_eq(status_with(SG_F32, 1, NAN), 1);
}

Test(data, the_tolerance_follows_the_size_of_the_values) {
    cr_assert_eq(status_with(SG_F32, 0x1p-70, 1), 0);
    cr_assert_eq(status_with(SG_F32, 0x1p-70, -1), 1);
    cr_assert_eq(status_with(SG_F32, 0x1p70, 1), 0);
    cr_assert_eq(status_with(SG_F32, 0x1p70, -1), 1);
}

Test(data, says_what_came_from_the_file) {
    Scratch scratch = scratch_new();
    Outcome outcome = verify(&scratch, SG_F32, &(Entry){"x", 3, {1, 2, 3}}, 1);
    cr_assert_eq(outcome.status, 0);
    assert_contains(outcome.out, "B=3: ");
    assert_contains(outcome.out, "supplies 1 of 2 tensors, and agrees on 0 of 1 output");
    scratch_free(&scratch);
}

Test(data, prints_the_worst_error_of_what_agrees) {
    Scratch scratch = scratch_new();
    Entry entries[] = {{"x", 3, {3, 6, 9}}, {"w", 1, {1}}, {"y", 3, {1, 2.00002, 3}}};
    Outcome outcome = verify(&scratch, SG_F32, entries, 3);
    cr_assert_eq(outcome.status, 0);
    assert_contains(outcome.out, "worst:   `y` at [1] is 2, not 2.00002");
    assert_contains(outcome.out, "an error of 2e-05");
    scratch_free(&scratch);
}

// Each expert is stored as a transposed FP8 matrix, with a scale that the loader or the plan
// applies.
Test(data, parameters_are_read_as_the_loader_reads_them) {
    Scratch scratch = scratch_new();
    TensorFile file = tensor_file_new(scratch.arena);
    tensor_file_add(&file, "e.0.weight", SG_F8E4M3, 2, (int64_t[]){2, 2}, (float[]){1, 2, 3, 4});
    tensor_file_add(&file, "e.1.weight", SG_F8E4M3, 2, (int64_t[]){2, 2}, (float[]){5, 6, 7, 8});
    tensor_file_add(&file, "e.0.weight_scale", SG_F32, 0, NULL, (float[]){2});
    tensor_file_add(&file, "e.1.weight_scale", SG_F32, 0, NULL, (float[]){-1});
    tensor_file_add(&file, "one", SG_I32, 0, NULL, (float[]){1});
    tensor_file_add(&file, "y", SG_F32, 3, (int64_t[]){2, 2, 2},
                    (float[]){2, 6, 4, 8, -5, -7, -6, -8});
    write_bytes(scratch_path(&scratch, "data"), tensor_file_bytes(&file));
    scratch_write(&scratch, "a.yaml",
                  "params: {w: [2, 2, 2], one: []}\nops: [y = w * one]\noutputs: y\n"
                  "checkpoint: {w: transpose(e.*.weight), one: absent}");
    scratch_write(&scratch, "b.yaml",
                  "params: {w: {shape: [2, 2, 2], dtype: f8e4m3}, s: [2, 1, 1]}\n"
                  "ops: [y = to(w, f32) * s]\noutputs: y\n"
                  "checkpoint: {w: transpose(e.*.weight), s: e.*.weight_scale}");
    scratch_write(&scratch, "c.yaml", "include: a.yaml\ncheckpoint: {w: e.*.weight}");
    assert_contains(scratch_succeed(&scratch, "shardgen verify a.yaml --data data"),
                    "supplies 2 of 2 tensors, and agrees on 1 of 1");
    assert_contains(scratch_succeed(&scratch, "shardgen verify b.yaml --data data"),
                    "supplies 2 of 2 tensors, and agrees on 1 of 1");
    cr_expect_eq(scratch_run(&scratch, "shardgen verify c.yaml --data data").status, 1);
    scratch_succeed(&scratch, "shardgen generate b.yaml -o . && shardgen diff b.lock b.yaml");
    scratch_free(&scratch);
}

Test(data, a_file_that_does_not_fit_is_refused) {
    Scratch scratch = scratch_new();
    assert_refused(verify(&scratch, SG_F32, &(Entry){"w", 2, {0}}, 1),
                   "`w` is [2], which is not the plan's `w` of [1]");
    assert_refused(
        verify(&scratch, SG_F32, (Entry[]){{"x", 1, {0}}, {"w", 1, {0}}, {"y", 2, {0}}}, 3),
        "[1] in the plan, but [2] in");
    assert_refused(verify(&scratch, SG_F32, &(Entry){"other", 1, {0}}, 1), "none of the plan's");
    assert_refused(verify(&scratch, SG_F32, (Entry[]){{"x", 1, {0}}, {"y", 1, {0}}}, 2),
                   "has the output `y`, but not `w`");
    assert_refused(scratch_run(&scratch, "shardgen verify plan.yaml --data plan.yaml"), "[io]");
    scratch_free(&scratch);
}
