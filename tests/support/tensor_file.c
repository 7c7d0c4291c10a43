#include "support/tensor_file.h"

#include "shardgen/convert.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

TensorFile tensor_file_new(Arena *arena) {
    return (TensorFile){.entries.arena = arena, .data.arena = arena};
}

void tensor_file_add(TensorFile *file, const char *name, sg_dtype dtype, int dim_count,
                     const int64_t *shape, const float *values) {
    static const char *const names[] = {"F64", "F32", "F16", "BF16", "F8_E4M3", "F8_E5M2",
                                        "I64", "I32", "I16", "I8",   "U8",      "BOOL"};
    size_t count = 1, start = file->data.count;
    for (int dim = 0; dim < dim_count; dim++)
        count *= (size_t)shape[dim];
    char *stored = arena_alloc(file->data.arena, count, sg_dtype_size(dtype));
    sg_convert(stored, dtype, values, SG_F32, count);
    text_bytes(&file->data, stored, count * sg_dtype_size(dtype));
    text_format(&file->entries, ",\"%s\":{\"dtype\":\"%s\",\"shape\":", name, names[dtype]);
    text_int_list(&file->entries, shape, (size_t)dim_count);
    text_format(&file->entries, ",\"data_offsets\":[%zu,%zu]}", start, file->data.count);
}

Text tensor_file_frame(const char *header, Text data) {
    Text bytes = {.arena = data.arena};
    for (int shift = 0; shift < 64; shift += 8)
        text_char(&bytes, (char)((uint64_t)strlen(header) >> shift));
    text_add(&bytes, header);
    text_bytes(&bytes, data.at, data.count);
    return bytes;
}

Text tensor_file_bytes(const TensorFile *file) {
    return tensor_file_frame(arena_format(file->data.arena,
                                          "{\"__metadata__\":{\"format\":\"pt\"}%s}",
                                          text_string(&file->entries)),
                             file->data);
}

void write_bytes(const char *path, Text bytes) {
    FILE *out = fopen(path, "wb");
    cr_assert(out, "cannot write %s", path);
    cr_assert_eq(fwrite(text_string(&bytes), 1, bytes.count, out), bytes.count);
    cr_assert_eq(fclose(out), 0);
}
