#include "base/text.h"
#include "shardgen/convert.h"
#include "support/scratch.h"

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

Test(data, a_file_that_does_not_fit_is_refused) {
    Scratch scratch = scratch_new();
    assert_refused(verify(&scratch, SG_F32, &(Entry){"w", 2, {0}}, 1),
                   "[1] in the plan, but [2] in");
    assert_refused(verify(&scratch, SG_F32, &(Entry){"other", 1, {0}}, 1), "none of the plan's");
    assert_refused(verify(&scratch, SG_F32, (Entry[]){{"x", 1, {0}}, {"y", 1, {0}}}, 2),
                   "has the output `y`, but not `w`");
    assert_refused(scratch_run(&scratch, "shardgen verify plan.yaml --data plan.yaml"), "[io]");
    scratch_free(&scratch);
}
