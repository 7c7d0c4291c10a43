#include "shardgen/safetensors.h"
#include "support/random.h"
#include "support/scratch.h"
#include "support/tensor_file.h"

#include <criterion/criterion.h>
#include <string.h>

static Scratch scratch;
static sg_error error;

static void set_up(void) {
    scratch = scratch_new();
}

static void tear_down(void) {
    scratch_free(&scratch);
}

TestSuite(safetensors, .init = set_up, .fini = tear_down);

// `a` is [2, 2] and `b` is a scalar; all their values are `value`.
static Text sample(float value, bool has_a, bool has_b) {
    TensorFile file = tensor_file_new(scratch.arena);
    float values[] = {value, value, value, value};
    if (has_b)
        tensor_file_add(&file, "b", SG_F32, 0, NULL, values);
    if (has_a)
        tensor_file_add(&file, "a", SG_F32, 2, (int64_t[]){2, 2}, values);
    return tensor_file_bytes(&file);
}

static float first_value(const sg_checkpoint *checkpoint, const char *name) {
    float value;
    memcpy(&value, sg_checkpoint_find(checkpoint, name)->data, sizeof value);
    return value;
}

static void assert_unreadable(const char *name, const char *part) {
    cr_assert_null(sg_checkpoint_open(scratch_path(&scratch, name), &error));
    cr_assert_eq(error.status, SG_ERROR_FILE);
    assert_contains(error.message, part);
}

Test(safetensors, lists_a_file_by_name) {
    write_bytes(scratch_path(&scratch, "model.safetensors"), sample(3, true, true));
    sg_checkpoint *checkpoint = sg_checkpoint_open(scratch.path, &error);
    cr_assert(checkpoint, "%s", error.message);
    size_t count;
    const sg_stored *tensors = sg_checkpoint_tensors(checkpoint, &count);
    cr_assert_eq(count, 2);
    cr_assert_str_eq(tensors[0].name, "a");
    cr_assert(tensors[0].dim_count == 2 && tensors[0].numel == 4 && tensors[0].dtype == SG_F32);
    cr_assert(tensors[1].dim_count == 0 && tensors[1].numel == 1);
    cr_assert_eq(first_value(checkpoint, "b"), 3);
    cr_assert_null(sg_checkpoint_find(checkpoint, "__metadata__"));
    sg_checkpoint_close(checkpoint);
}

Test(safetensors, takes_each_tensor_from_the_file_that_the_index_names) {
    write_bytes(scratch_path(&scratch, "1.safetensors"), sample(1, true, true));
    write_bytes(scratch_path(&scratch, "2.safetensors"), sample(2, true, true));
    scratch_write(&scratch, "model.safetensors.index.json",
                  "{\"weight_map\": {\"a\": \"2.safetensors\", \"b\": \"1.safetensors\"}}");
    sg_checkpoint *checkpoint = sg_checkpoint_open(scratch.path, &error);
    cr_assert(checkpoint, "%s", error.message);
    cr_assert(first_value(checkpoint, "a") == 2 && first_value(checkpoint, "b") == 1);
    sg_checkpoint_close(checkpoint);
}

Test(safetensors, prefers_the_one_file_to_an_index_that_was_left_behind) {
    write_bytes(scratch_path(&scratch, "1.safetensors"), sample(1, true, false));
    write_bytes(scratch_path(&scratch, "model.safetensors"), sample(2, true, false));
    scratch_write(&scratch, "model.safetensors.index.json",
                  "{\"weight_map\": {\"a\": \"1.safetensors\"}}");
    sg_checkpoint *checkpoint = sg_checkpoint_open(scratch.path, &error);
    cr_assert(checkpoint, "%s", error.message);
    cr_assert_eq(first_value(checkpoint, "a"), 2);
    sg_checkpoint_close(checkpoint);
}

Test(safetensors, refuses_an_index_that_its_files_do_not_match) {
    static const char *const cases[][2] = {
        {"{\"weight_map\": {\"b\": \"1.safetensors\"}}", "lacks `b`"},
        {"{\"weight_map\": {\"a\": \"2.safetensors\"}}", "2.safetensors: No such file"},
        {"{\"weight_map\": {\"a\": 1}}", "names no file for `a`"},
        {"{\"model_type\": \"gpt2\"}", "no `weight_map`"},
        {"{\"weight_map\": {", "cannot read"},
    };
    write_bytes(scratch_path(&scratch, "1.safetensors"), sample(1, true, false));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scratch_write(&scratch, "index.json", cases[i][0]);
        assert_unreadable("index.json", cases[i][1]);
    }
}

Test(safetensors, says_what_a_wrong_file_is) {
    assert_unreadable("", "model.safetensors: No such file");
    scratch_write(&scratch, "empty", "");
    assert_unreadable("empty", "truncated");
    scratch_write(&scratch, "pointer",
                  "version https://git-lfs.github.com/spec/v1\noid sha256:1\n");
    assert_unreadable("pointer", "git lfs pull");
    scratch_write(&scratch, "pickle", "PK\x03\x04 and so on");
    assert_unreadable("pickle", "not a safetensors file");
}

Test(safetensors, refuses_every_truncation) {
    Text bytes = sample(1, true, true);
    for (size_t size = 0; size < bytes.count; size++) {
        const void *prefix = arena_copy(scratch.arena, bytes.at, size);
        cr_assert_null(sg_checkpoint_open_memory("file", prefix, size, &error));
        assert_contains(error.message, "file is truncated");
    }
}

#define ENTRY(name, dtype, shape, offsets)                                                         \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":" shape ",\"data_offsets\":" offsets "}"

static sg_checkpoint *open_header(const char *entries) {
    Text data = {.arena = scratch.arena};
    text_format(&data, "%16s", "");
    Text bytes = tensor_file_frame(arena_format(scratch.arena, "{%s}  ", entries), data);
    return sg_checkpoint_open_memory("file", bytes.at, bytes.count, &error);
}

Test(safetensors, refuses_a_header_that_contradicts_itself) {
    static const char *const cases[][2] = {
        {ENTRY("a", "F32", "[3]", "[0,16]"), "16 bytes for 3 elements"},
        {ENTRY("a", "F32", "[4611686018427387908]", "[0,16]"), "16 bytes for"},
        {ENTRY("a", "U8", "[4294967296,4294967296]", "[0,0]"), "no valid shape"},
        {ENTRY("a", "F32", "[-2,-2]", "[0,16]"), "no valid shape"},
        {ENTRY("a", "F32", "[1]", "[-4,0]"), "damaged"},
        {ENTRY("a", "F32", "[1]", "[8,4]"), "damaged"},
        {ENTRY("a", "F32", "[1]", "[0,9223372036854775807]"), "truncated"},
        {ENTRY("a", "F32", "[2]", "[0,8]") "," ENTRY("b", "F32", "[2]", "[4,12]"), "overlap"},
        {ENTRY("a", "F32", "[2]", "[0,8]") "," ENTRY("a", "F32", "[2]", "[8,16]"), "duplicate"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert_null(open_header(cases[i][0]), "%s", cases[i][0]);
        assert_contains(error.message, cases[i][1]);
    }
}

Test(safetensors, opens_a_file_with_an_empty_tensor_and_a_type_that_plans_lack) {
    sg_checkpoint *checkpoint =
        open_header(ENTRY("a", "U16", "[8]", "[0,16]") "," ENTRY("b", "F32", "[0,3]", "[0,0]"));
    cr_assert(checkpoint, "%s", error.message);
    cr_assert_eq(sg_checkpoint_find(checkpoint, "a")->dtype, SG_DTYPE_COUNT);
    cr_assert_eq(sg_checkpoint_find(checkpoint, "b")->numel, 0);
    sg_checkpoint_close(checkpoint);
}

Test(safetensors, opens_what_the_library_of_the_format_opens) {
    static const char *const headers[] = {
        " \n{" ENTRY("a", "F32", "[1]", "[0,4]") "}",
        "{\"__metadata__\":null," ENTRY("a", "F32", "[1]", "[0,4]") "}",
        "{\"__metadata__\":{\"k\":\"\\u0000\",\"k\":\"\"}," ENTRY("a", "F32", "[1]", "[0,4]") "}",
        "{" ENTRY("a", "I32", "[1]", "[0,4]") "," ENTRY("a", "F32", "[1]", "[0,4]") "}",
        "{" ENTRY("a", "F32", "[1]", "[0,4]") "," ENTRY("b", "U8", "[0,1,1,1,1,1,1,2,3]",
                                                        "[4,4]") "}",
    };
    Text data = {.arena = scratch.arena};
    text_bytes(&data, (const char *)&(float){7}, sizeof(float));
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        Text bytes = tensor_file_frame(headers[i], data);
        sg_checkpoint *checkpoint =
            sg_checkpoint_open_memory("file", bytes.at, bytes.count, &error);
        cr_assert(checkpoint, "%s: %s", headers[i], error.message);
        cr_expect(sg_checkpoint_find(checkpoint, "a")->dtype == SG_F32 &&
                  first_value(checkpoint, "a") == 7);
        const sg_stored *deep = sg_checkpoint_find(checkpoint, "b");
        cr_expect(!deep || (deep->dtype == SG_DTYPE_COUNT && deep->shape[SG_MAX_DIMS - 1] == 6));
        sg_checkpoint_close(checkpoint);
    }
}

Test(safetensors, never_points_outside_a_damaged_file) {
    Text bytes = sample(1, true, true);
    Random random = {7};
    for (int round = 0; round < 3000; round++) {
        char *damaged = arena_copy(scratch.arena, bytes.at, bytes.count);
        damaged[random_between(&random, 0, (int)bytes.count - 1)] =
            "0123456789-[],\"\xff"[random_between(&random, 0, 15)];
        sg_checkpoint *checkpoint = sg_checkpoint_open_memory("file", damaged, bytes.count, NULL);
        size_t count = 0;
        const sg_stored *tensors = checkpoint ? sg_checkpoint_tensors(checkpoint, &count) : NULL;
        for (size_t i = 0; i < count; i++) {
            const char *data = tensors[i].data;
            cr_assert(data >= damaged && data + tensors[i].size <= damaged + bytes.count);
        }
        sg_checkpoint_close(checkpoint);
    }
}
