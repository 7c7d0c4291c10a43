// A quantised weight stands for its stored values times those of a smaller tensor beside it:
//
//     up.weight            F8_E4M3 [576, 256]
//     up.weight_scale_inv  F32     [5, 2]       blocks of 128 x 128; the last row of them is cut
//
// `_scale_inv` multiplies too: it is the inverse of what the weight was multiplied by. A scale of
// one element, or of one for each row, is the same thing with larger blocks.
#include "scale.h"

#include "shardgen/convert.h"
#include "store.h"

#include <math.h>
#include <string.h>

enum { USUAL_BLOCK = 128, BATCH = 1024 };

// The length of what a weight's name shares with those of its scales: `up.` or `experts.down_proj`.
static size_t stem_length(const char *name) {
    const char *dot = strrchr(name, '.'), *last = dot ? dot + 1 : name;
    return strstr(last, "weight") || strstr(last, "data") ? (size_t)(last - name) : strlen(name);
}

// As `input_scale` and `k_scale` are.
static bool is_about_another_tensor(const char *name) {
    static const char *const words[] = {"input", "output", "act", "activation",
                                        "bias",  "q",      "k",   "v"};
    for (size_t length; *name; name += length + (name[length] != '\0')) {
        length = strcspn(name, "._");
        for (size_t i = 0; i < sizeof words / sizeof *words; i++)
            if (strlen(words[i]) == length && strncmp(name, words[i], length) == 0)
                return true;
    }
    return false;
}

// A tensor other than `except` that belongs to the weight, and has `word` in the rest of its name.
// Names are sorted, so those with the weight's stem lie around it.
static const sg_stored *find_companion(const sg_checkpoint *checkpoint, const sg_stored *weight,
                                       const char *word, const sg_stored *except) {
    size_t length = strlen(weight->name), stem = stem_length(weight->name);
    const sg_stored *at = weight, *end = checkpoint->tensors + checkpoint->count;
    while (at > checkpoint->tensors && strncmp(at[-1].name, weight->name, stem) == 0)
        at--;
    for (; at < end && strncmp(at->name, weight->name, stem) == 0; at++) {
        bool extends = strncmp(at->name, weight->name, length) == 0 &&
                       (at->name[length] == '_' || at->name[length] == '.');
        const char *rest = at->name + (extends ? length : stem);
        bool is_sibling = stem < length && at != weight && !strchr(rest, '.');
        if ((extends || is_sibling) && at != except && strstr(rest, word) &&
            !is_about_another_tensor(rest))
            return at;
    }
    return NULL;
}

sg_scale sg_scale_find(const sg_checkpoint *checkpoint, const sg_stored *weight) {
    bool is_narrow = weight->dtype == SG_F8E4M3 || weight->dtype == SG_F8E5M2 ||
                     weight->dtype == SG_I8 || weight->dtype == SG_U8;
    return (sg_scale){
        weight, is_narrow ? find_companion(checkpoint, weight, "scale", NULL) : NULL, {0}};
}

// The names that transformers reads: its own, DeepSeek's and Mistral's.
static bool has_known_name(const sg_scale *scale) {
    const char *weight = scale->weight->name, *name = scale->stored->name;
    size_t length = strlen(weight), stem = stem_length(weight);
    if (strncmp(name, weight, length) == 0)
        return strcmp(name + length, "_scale") == 0 || strcmp(name + length, "_scale_inv") == 0;
    return strcmp(name + stem, "scale") == 0 || strcmp(name + stem, "qscale_weight") == 0;
}

// A byte that is the exponent of a power of two, as in the MX formats.
static bool holds_exponents(const sg_scale *scale) {
    const sg_stored *stored = scale->stored;
    return (stored->dtype == SG_U8 || strcmp(stored->dtype_name, "F8_E8M0") == 0) &&
           stored->size == (uint64_t)stored->numel && sg_dtype_is_float(scale->weight->dtype);
}

static int64_t blocks_in(int64_t size, int64_t block) {
    return (size - 1) / block + 1;
}

// The block that cuts `size` into `count`, or 0 if that is in doubt: 192 in two may be 96 + 96, or
// 128 + 64.
static int64_t infer_block(int64_t size, int64_t count) {
    if (count == 1)
        return size;
    if (size % count)
        return blocks_in(size, USUAL_BLOCK) == count ? USUAL_BLOCK : 0;
    int64_t block = size / count, power = 1;
    while (power < block)
        power *= 2;
    return power == block || blocks_in(size, power) != count ? block : 0;
}

static bool find_blocks(const sg_checkpoint *checkpoint, sg_scale *scale) {
    const sg_stored *weight = scale->weight, *stored = scale->stored;
    int rank = weight->dim_count;
    bool by_rows = stored->dim_count == 1 && rank && stored->shape[0] == weight->shape[0];
    if (!stored->numel || (stored->numel > 1 && !by_rows && stored->dim_count != rank))
        return false;
    int64_t counts[SG_MAX_DIMS];
    for (int dim = 0; dim < rank; dim++)
        counts[dim] = dim < stored->dim_count ? stored->shape[dim] : 1;
    const int64_t *stated = checkpoint->block_size;
    bool is_stated = rank >= 2 && stated[0] > 0 && stated[1] > 0 &&
                     blocks_in(weight->shape[rank - 2], stated[0]) == counts[rank - 2] &&
                     blocks_in(weight->shape[rank - 1], stated[1]) == counts[rank - 1];
    for (int dim = 0; dim < rank; dim++) {
        scale->block[dim] = is_stated && dim >= rank - 2
                                ? stated[dim - (rank - 2)]
                                : infer_block(weight->shape[dim], counts[dim]);
        if (!scale->block[dim])
            return false;
    }
    return true;
}

bool sg_scale_resolve(const sg_checkpoint *checkpoint, sg_scale *scale, sg_error *error) {
    const sg_stored *weight = scale->weight, *stored = scale->stored;
    const char *remedy = "`skip` it and fill it yourself";
    static const char *const words[] = {"scale", "zero", "g_idx"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        const sg_stored *other = find_companion(checkpoint, weight, words[i], stored);
        if (other)
            return FILE_ERROR(error, "%s: cannot tell how `%s` and `%s` together scale `%s`; %s",
                              weight->path, stored->name, other->name, weight->name, remedy);
    }
    if (!has_known_name(scale) || weight->dtype == SG_U8 ||
        !(sg_dtype_is_float(stored->dtype) || holds_exponents(scale)))
        return FILE_ERROR(error, "%s: cannot tell how `%s`, of %s, scales `%s`, of %s; %s",
                          weight->path, stored->name, stored->dtype_name, weight->name,
                          weight->dtype_name, remedy);
    return !weight->numel || find_blocks(checkpoint, scale) ||
           FILE_ERROR(error,
                      "%s: cannot tell which blocks of `%s`, of %s, the scales %s of `%s` are for; "
                      "give `quantization_config.weight_block_size` in config.json, or %s",
                      weight->path, weight->name,
                      sg_shape_text(weight->dim_count, weight->shape).text,
                      sg_shape_text(stored->dim_count, stored->shape).text, stored->name, remedy);
}

static void read_scales(float *factors, const sg_scale *scale, int64_t first, int64_t count) {
    const sg_stored *stored = scale->stored;
    const unsigned char *bytes = stored->data;
    if (sg_dtype_is_float(stored->dtype)) {
        sg_convert(factors, SG_F32, bytes + (size_t)first * sg_dtype_size(stored->dtype),
                   stored->dtype, (size_t)count);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        uint32_t exponent = bytes[first + i], bits = exponent << 23;
        memcpy(&factors[i], &bits, sizeof bits);
        factors[i] = exponent == 0 ? 0x1p-127F : exponent == 255 ? NAN : factors[i];
    }
}

// The products are taken in f32 and then rounded, as transformers takes them.
void sg_scale_convert(void *to, sg_dtype to_type, const sg_scale *scale, int64_t offset,
                      int64_t count) {
    const sg_stored *weight = scale->weight;
    int last = weight->dim_count - 1;
    int64_t width = last < 0 ? 1 : weight->shape[last], block = last < 0 ? 1 : scale->block[last];
    for (int64_t done = 0, length; done < count; done += length) {
        // A batch lies within one row, so its scales are consecutive.
        int64_t column = (offset + done) % width, rest = (offset + done) / width;
        length = count - done < width - column ? count - done : width - column;
        length = length < BATCH ? length : BATCH;
        int64_t first = column / block, stride = blocks_in(width, block);
        for (int dim = last - 1; dim >= 0; rest /= weight->shape[dim--]) {
            first += rest % weight->shape[dim] / scale->block[dim] * stride;
            stride *= blocks_in(weight->shape[dim], scale->block[dim]);
        }
        float values[BATCH], factors[BATCH];
        read_scales(factors, scale, first, (column + length - 1) / block - column / block + 1);
        sg_convert(values, SG_F32, (const char *)weight->data + offset + done, weight->dtype,
                   (size_t)length);
        const float *factor = factors;
        for (int64_t i = 0, left = block - column % block; i < length; left = block, factor++)
            for (int64_t end = left < length - i ? i + left : length; i < end; i++)
                values[i] *= *factor;
        sg_convert((char *)to + (size_t)done * sg_dtype_size(to_type), to_type, values, SG_F32,
                   (size_t)length);
    }
}
