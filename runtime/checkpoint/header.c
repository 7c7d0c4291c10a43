// The header of a safetensors file: its length in eight bytes, then JSON that gives each tensor's
// type, shape and place in the rest of the file.
#include "store.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LENGTH_BYTES = 8, LARGEST_HEADER = 100 * 1000 * 1000 }; // the format's own limit

#define METADATA "__metadata__"
#define RUN_COUNT "shardgen_runs"

static const char *const dtype_names[SG_DTYPE_COUNT] = {"F64",     "F32",  "F16", "BF16", "F8_E4M3",
                                                        "F8_E5M2", "I64",  "I32", "I16",  "I8",
                                                        "U8",      "BOOL", "C64", "C128"};

static sg_dtype dtype_named(const char *name) {
    int dtype = 0;
    while (dtype < SG_DTYPE_COUNT && strcmp(dtype_names[dtype], name) != 0)
        dtype++;
    return (sg_dtype)dtype;
}

ShapeText sg_shape_text(int dim_count, const int64_t *dims) {
    ShapeText shape = {"["};
    size_t length = 1;
    for (int dim = 0; dim < dim_count; dim++)
        length += (size_t)snprintf(shape.text + length, sizeof shape.text - length, "%s%" PRId64,
                                   dim ? ", " : "", dims[dim]);
    shape.text[length] = ']';
    return shape;
}

static bool read_shape(const json_t *shape, sg_stored *tensor) {
    tensor->numel = 1;
    for (size_t dim = 0; dim < json_array_size(shape); dim++) {
        const json_t *item = json_array_get(shape, dim);
        int64_t size = json_is_integer(item) ? json_integer_value(item) : -1;
        if (dim < SG_MAX_DIMS)
            tensor->shape[tensor->dim_count++] = 1;
        int64_t *last = &tensor->shape[tensor->dim_count - 1];
        if (size < 0 || __builtin_mul_overflow(tensor->numel, size, &tensor->numel) ||
            __builtin_mul_overflow(*last, size, last))
            return false;
    }
    return json_is_array(shape);
}

static bool fills_its_bytes(const sg_stored *tensor) {
    if (tensor->dtype == SG_DTYPE_COUNT)
        return true;
    size_t element = sg_dtype_size(tensor->dtype);
    return tensor->size % element == 0 && tensor->size / element == (uint64_t)tensor->numel;
}

static bool read_entry(json_t *entry, const sg_stored_file *file, size_t data_start,
                       sg_stored *tensor, sg_error *error) {
    json_t *shape;
    json_int_t first, end;
    if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &tensor->dtype_name, "shape", &shape,
                    "data_offsets", &first, &end) != 0 ||
        first < 0 || end < first)
        return FILE_ERROR(error, "%s: the header's entry for `%s` is damaged", file->path,
                          tensor->name);
    if (!read_shape(shape, tensor))
        return FILE_ERROR(error, "%s: `%s` has no valid shape", file->path, tensor->name);
    if ((uint64_t)end > file->size - data_start)
        return FILE_ERROR(error, "%s is truncated: it has %zu bytes, but `%s` ends at %" PRIu64,
                          file->path, file->size, tensor->name, data_start + (uint64_t)end);
    tensor->dtype =
        json_array_size(shape) > SG_MAX_DIMS ? SG_DTYPE_COUNT : dtype_named(tensor->dtype_name);
    tensor->data = file->bytes + data_start + first;
    tensor->size = (size_t)(end - first);
    return fills_its_bytes(tensor) ||
           FILE_ERROR(error, "%s: `%s` has %zu bytes for %" PRId64 " elements of %s", file->path,
                      tensor->name, tensor->size, tensor->numel, tensor->dtype_name);
}

static int by_place(const void *left, const void *right) {
    const sg_stored *a = left, *b = right;
    if (a->data != b->data)
        return a->data < b->data ? -1 : 1;
    return (a->size > b->size) - (a->size < b->size);
}

static bool check_disjoint(sg_stored *tensors, size_t count, sg_error *error) {
    qsort(tensors, count, sizeof *tensors, by_place);
    for (size_t i = 1; i < count; i++)
        if ((const char *)tensors[i - 1].data + tensors[i - 1].size > (const char *)tensors[i].data)
            return FILE_ERROR(error, "%s: `%s` and `%s` overlap", tensors[i].path,
                              tensors[i - 1].name, tensors[i].name);
    return true;
}

static bool parse_header(sg_stored_file *file, size_t *data_start, bool *repeats_a_key,
                         sg_error *error) {
    static const char lfs_pointer[] = "version https://git-lfs";
    if (file->size >= sizeof lfs_pointer && !memcmp(file->bytes, lfs_pointer, strlen(lfs_pointer)))
        return FILE_ERROR(error, "%s is only a Git LFS pointer: run `git lfs pull`", file->path);
    if (file->size <= LENGTH_BYTES)
        return FILE_ERROR(error, "%s is truncated: it has %zu bytes", file->path, file->size);
    uint64_t length = 0;
    int first = file->bytes[LENGTH_BYTES];
    for (int i = LENGTH_BYTES - 1; i >= 0; i--)
        length = length << 8 | file->bytes[i];
    if (length > LARGEST_HEADER || !first || !strchr("{ \t\r\n", first))
        return FILE_ERROR(error, "%s is not a safetensors file", file->path);
    if (length > file->size - LENGTH_BYTES)
        return FILE_ERROR(error, "%s is truncated: it ends inside its header", file->path);
    json_error_t syntax;
    file->header = json_loadb((const char *)file->bytes + LENGTH_BYTES, (size_t)length,
                              JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &syntax);
    *repeats_a_key = !file->header && json_error_code(&syntax) == json_error_duplicate_key;
    if (*repeats_a_key)
        file->header = json_loadb((const char *)file->bytes + LENGTH_BYTES, (size_t)length,
                                  JSON_ALLOW_NUL, &syntax);
    *data_start = LENGTH_BYTES + (size_t)length;
    return json_is_object(file->header) ||
           FILE_ERROR(error, "%s: the header is damaged: %s", file->path,
                      file->header ? "it is no object" : syntax.text);
}

static bool read_metadata(sg_checkpoint *checkpoint, const sg_stored_file *file, sg_error *error) {
    const char *runs =
        json_string_value(json_object_get(json_object_get(file->header, METADATA), RUN_COUNT));
    char *end = NULL;
    if (runs) {
        checkpoint->is_saved = true;
        checkpoint->run_count = strtoll(runs, &end, 10);
    }
    if (runs && (end == runs || *end || checkpoint->run_count < 0))
        return FILE_ERROR(error, "%s: `" RUN_COUNT "` is not a count", file->path);
    json_object_del(file->header, METADATA);
    return true;
}

bool sg_read_header(sg_checkpoint *checkpoint, sg_stored_file *file, sg_error *error) {
    size_t data_start = 0, before = checkpoint->count;
    bool repeats_a_key = false;
    if (!parse_header(file, &data_start, &repeats_a_key, error) ||
        !read_metadata(checkpoint, file, error))
        return false;
    size_t room = before + json_object_size(file->header) + 1;
    sg_stored *tensors = realloc(checkpoint->tensors, room * sizeof *tensors);
    if (!tensors)
        return FILE_ERROR(error, "out of memory");
    checkpoint->tensors = tensors;
    const char *name;
    json_t *entry;
    size_t end = data_start;
    json_object_foreach(file->header, name, entry) {
        sg_stored *tensor = &tensors[checkpoint->count++];
        *tensor = (sg_stored){.name = name, .path = file->path};
        if (!read_entry(entry, file, data_start, tensor, error))
            return false;
        end += tensor->size;
    }
    // The later of two entries counts, as in the format's own library, unless that loses data.
    if (repeats_a_key && end != file->size)
        return FILE_ERROR(error, "%s: the header has a duplicate key", file->path);
    return check_disjoint(tensors + before, checkpoint->count - before, error);
}

static bool add_entry(json_t *header, const sg_stored *tensor, size_t start) {
    json_t *shape = json_array();
    bool added = !json_object_get(header, tensor->name);
    for (int dim = 0; dim < tensor->dim_count; dim++)
        added &= !json_array_append_new(shape, json_integer(tensor->shape[dim]));
    json_t *entry =
        json_pack("{s:s, s:o, s:[II]}", "dtype", dtype_names[tensor->dtype], "shape", shape,
                  "data_offsets", (json_int_t)start, (json_int_t)start + (json_int_t)tensor->size);
    return !json_object_set_new(header, tensor->name, entry) && added;
}

char *sg_write_header(const sg_stored *tensors, size_t count, uint64_t run_count, size_t *size,
                      sg_error *error) {
    char runs[24];
    snprintf(runs, sizeof runs, "%" PRIu64, run_count);
    // transformers reads no file without the format.
    json_t *header = json_pack("{s:{s:s, s:s}}", METADATA, "format", "pt", RUN_COUNT, runs);
    size_t added = 0;
    for (size_t start = 0; added < count && add_entry(header, &tensors[added], start);)
        start += tensors[added++].size;

    // Spaces pad it, so that every element is aligned.
    size_t length = json_dumpb(header, NULL, 0, JSON_COMPACT), widest = sg_dtype_size(SG_C128);
    *size = (LENGTH_BYTES + length + widest - 1) / widest * widest;
    size_t padded = *size - LENGTH_BYTES;
    char *bytes = added == count && length && padded <= LARGEST_HEADER ? malloc(*size) : NULL;
    if (bytes) {
        for (int i = 0; i < LENGTH_BYTES; i++)
            bytes[i] = (char)((uint64_t)padded >> 8 * i);
        memset(bytes + LENGTH_BYTES, ' ', padded);
    }
    bool written = bytes && json_dumpb(header, bytes + LENGTH_BYTES, length, JSON_COMPACT);
    json_decref(header);
    if (written)
        return bytes;
    free(bytes);
    if (added < count)
        sg_error_set(error, SG_ERROR_FILE, "cannot name `%s` in a safetensors header",
                     tensors[added].name);
    else
        sg_error_set(error, SG_ERROR_FILE, "no room for a safetensors header of %zu bytes", padded);
    return NULL;
}
