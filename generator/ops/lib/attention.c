// Scaled dot-product attention, and its fused gradient. With grouped heads, the rule is
//
//     query `... (h g) q e!`, key `... h t! e!`, value `... h t! v!` -> `... (h g) q v!`
//
// so the batch, the key heads `h`, the query heads `g` of each, and the queries may be split. The
// gradient has the same factors, and sums those that a result lacks: `g` and `q`, for key and
// value.
//
// Techniques split the keys too. They attend to one *block* of keys at a time, which also gives the
// log-sum-exp of each query's scores, and weigh the blocks' results by those.
#include "ops/infer.h"
#include "ops/lib/band.h"
#include "ops/promote.h"
#include "ops/signature.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct Attention {
    int query, key, value; // ports
    int inner;             // the dimensions after the batch: 3 with grouped heads, else 2
    Frame batch;
    int heads, group, queries, keys, width,
        value_width; // factors, made in this order after the batch's
} Attention;

static Size size_from_end(const Inference *in, int port, int back) {
    return size_of(in, port, rank_of(in, port) - back);
}

static void attach_from_end(Inference *in, int port, int back, int factor) {
    attach(in, port, rank_of(in, port) - back, factor);
}

static bool frame_batch(Inference *in, Attention *attention) {
    Shape batch = {0};
    for (int port = attention->query; port <= attention->value; port++) {
        if (!need_rank(in, name_of_input(in->bound, port), attention->inner, SG_MAX_DIMS))
            return false;
        Shape own = *shape_of(in, port);
        own.dim_count -= attention->inner;
        if (!broadcast_shapes(in, &batch, &own))
            return false;
    }
    attention->batch = frame_of(in, &batch);
    for (int port = attention->query; port <= attention->value; port++)
        attach_frame(in, port, rank_of(in, port) - attention->inner, &attention->batch);
    return true;
}

// The query's heads are `(h g)`, and the key's and value's `h`.
static bool factor_heads(Inference *in, Attention *attention) {
    Size all = size_from_end(in, attention->query, 3),
         shared = size_from_end(in, attention->key, 3);
    if (!need_same_size(in, shared, size_from_end(in, attention->value, 3), "their heads") ||
        !need_fixed(in, all) || !need_fixed(in, shared))
        return false;
    if (shared.value ? all.value % shared.value : all.value)
        return refuse(in, "cannot share %" PRId64 " key heads evenly among %" PRId64 " query heads",
                      shared.value, all.value);
    if (shared.value != 1)
        attention->heads = free_factor(in, shared);
    if (all.value != shared.value)
        attention->group = free_factor(in, fixed_size(all.value / shared.value));
    for (int port = attention->query; port <= attention->value; port++)
        attach_from_end(in, port, 3, attention->heads);
    attach_from_end(in, attention->query, 3, attention->group);
    return true;
}

static bool factor_matrices(Inference *in, Attention *attention) {
    int query = attention->query, key = attention->key, value = attention->value;
    if (!need_same_size(in, size_from_end(in, query, 1), size_from_end(in, key, 1),
                        "the width of a head") ||
        !need_same_size(in, size_from_end(in, key, 2), size_from_end(in, value, 2),
                        "the number of keys") ||
        !need_fixed(in, size_from_end(in, query, 1)))
        return false;
    attention->queries = free_factor(in, size_from_end(in, query, 2));
    attention->keys = whole_factor(in, size_from_end(in, key, 2));
    attention->width = whole_factor(in, size_from_end(in, key, 1));
    attention->value_width = whole_factor(in, size_from_end(in, value, 1));
    attach_from_end(in, query, 2, attention->queries);
    attach_from_end(in, query, 1, attention->width);
    attach_from_end(in, key, 2, attention->keys);
    attach_from_end(in, key, 1, attention->width);
    attach_from_end(in, value, 2, attention->keys);
    attach_from_end(in, value, 1, attention->value_width);
    return true;
}

// Attaches a port shaped `... heads queries last`, where sizes of 1 are broadcast.
static bool attach_scores(Inference *in, const Attention *attention, int port, int last) {
    int rank = rank_of(in, port);
    for (int back = 1; back <= min_of(attention->inner, rank); back++) {
        Size size = size_from_end(in, port, back);
        Size wanted = back == 1 ? factor_size(in, last) : size_from_end(in, attention->query, back);
        if (is_one(size) && !is_one(wanted))
            continue;
        if (!need_same_size(in, wanted, size, "a size to broadcast"))
            return false;
        attach_from_end(in, port, back,
                        back == 1   ? last
                        : back == 2 ? attention->queries
                                    : attention->heads);
        attach_from_end(in, port, back, back == 3 ? attention->group : NO_FACTOR);
    }
    return attach_frame(in, port, (int)max_of(rank - attention->inner, 0), &attention->batch);
}

static bool read_options(Inference *in, const Attention *attention) {
    int mask = port_of(in->bound, "attn_mask");
    double dropped = number_argument(in->bound, "dropout_p");
    bool causal = flag_argument(in->bound, "is_causal");
    if (mask >= 0 && causal)
        return refuse(in, "takes `attn_mask` or `is_causal`, not both");
    if (mask >= 0 && dtype_of(in, mask) != SG_BOOL && !sg_dtype_is_float(dtype_of(in, mask)))
        return refuse(in, "needs a bool or floating-point `attn_mask`");
    if (!(dropped >= 0 && dropped < 1))
        return refuse(in, "needs `dropout_p` from 0 up to 1");
    if (!is_given(in->bound, "scale"))
        define(in, "scale",
               real_value(1 / sqrt((double)max_of(factor_at(in, attention->width)->size, 1))));
    if (mask >= 0)
        define(in, "masking", string_value(dtype_of(in, mask) == SG_BOOL ? "bool" : "added"));
    factor_at(in, attention->queries)->adjustments = causal ? SG_ADJUST_POSITION : 0;
    define(in, "masks_keys",
           bool_value(mask >= 0 && rank_of(in, mask) && !is_one(size_from_end(in, mask, 1))));
    define(in, "needs_all_keys", bool_value(dropped != 0 || flag_argument(in->bound, "mask_grad")));
    AttentionWork work = {attention->query, causal, !flag_argument(in->bound, "unfused"),
                          .is_backward = attention->query > 0};
    in->rule->attention = arena_copy(in->arena, &work, sizeof work);
    in->rule->adjustments = dropped != 0 ? SG_ADJUST_SEED : 0;
    return mask < 0 || attach_scores(in, attention, mask, attention->keys);
}

// Also counts the work of the forward pass's two products.
static bool read_attention(Inference *in, Attention *attention) {
    int query = port_of(in->bound, "query");
    *attention = (Attention){query,
                             query + 1,
                             query + 2,
                             2 + flag_argument(in->bound, "enable_gqa"),
                             .heads = NO_FACTOR,
                             .group = NO_FACTOR};
    if (!need_same_dtypes(in, query, 3) || !frame_batch(in, attention) ||
        (attention->inner == 3 && !factor_heads(in, attention)) || !factor_matrices(in, attention))
        return false;
    double scores = 1;
    for (int factor = 0; factor <= attention->keys; factor++)
        scores *= (double)factor_at(in, factor)->size;
    in->rule->matmul_flops = 2 * scores *
                             (double)(factor_at(in, attention->width)->size +
                                      factor_at(in, attention->value_width)->size);
    return read_options(in, attention);
}

static Value *value_named(const Signature *signature, Value *values, const char *name) {
    size_t i = 0;
    while (strcmp(signature->params.at[i].name, name) != 0)
        i++;
    return &values[i];
}

static void find_window(const Builder *builder, const Signature *signature, Value *values) {
    const Value *mask = value_named(signature, values, "attn_mask");
    Band band = mask->kind == VALUE_TENSOR ? band_of(mask->tensor) : (Band){1, 0};
    if (band.low <= band.high && fmax(-band.low, band.high) < INT32_MAX)
        *value_named(signature, values, "band") = ints_value(
            builder->graph->arena, (int64_t[]){(int64_t)band.low, (int64_t)band.high}, 2);
}

// Under a banded mask, a rank needs only the keys near its queries.
static bool add_band_halos(Inference *in, const Attention *attention) {
    const Value *band = argument(in->bound, "band");
    int mask = port_of(in->bound, "attn_mask");
    if (band->kind == VALUE_NONE)
        return true;
    sg_halo halo = {int_at(in->bound, "band", 0), int_at(in->bound, "band", 1), 1, .divisor = 1};
    if (band->list.count != 2 || mask < 0 || halo.first <= -INT32_MAX || halo.last >= INT32_MAX ||
        halo.first > halo.last)
        return refuse(in,
                      "takes as `band` the lowest and highest diagonal that `attn_mask` leaves");
    if (flag_argument(in->bound, "needs_all_keys") || !flag_argument(in->bound, "masks_keys") ||
        rank_of(in, mask) < 2 || is_one(size_from_end(in, mask, 2)))
        return true;
    for (int port = attention->key; port < (int)in->rule->ports.count; port++) {
        int dim = rank_of(in, port) - 2;
        if (dim >= 0 && in->rule->ports.at[port].dims[dim].count &&
            in->rule->ports.at[port].dims[dim].factors[0] == attention->keys)
            add_halo(in, attention->queries, port, dim, halo);
    }
    return true;
}

static void add_rows(Inference *in, const Attention *attention, sg_dtype dtype, int last) {
    int result = add_result(in, dtype, &attention->batch);
    if (attention->inner == 3)
        attach(in, result, add_dim(in, result, attention->heads), attention->group);
    add_dim(in, result, attention->queries);
    add_dim(in, result, last);
}

// The variant is true for a block, whose masks go by the keys' global positions.
static void place_keys(Inference *in, const Attention *attention) {
    if (in->variant &&
        (flag_argument(in->bound, "is_causal") || flag_argument(in->bound, "masks_keys")))
        factor_at(in, attention->keys)->adjustments = SG_ADJUST_POSITION;
}

static bool infer_attention(Inference *in) {
    Attention attention;
    if (!read_attention(in, &attention))
        return false;
    place_keys(in, &attention);
    add_rows(in, &attention, dtype_of(in, 0), attention.value_width);
    if (in->variant)
        add_rows(in, &attention, wide_dtype(dtype_of(in, 0)), NO_FACTOR);
    return add_band_halos(in, &attention);
}

static bool infer_merge(Inference *in) {
    if (!need_rank(in, "out", 1, SG_MAX_DIMS))
        return false;
    Frame frame = frame_input(in, 0), rows = frame;
    rows.factors[rows.count - 1] = whole_factor(in, fixed_size(1));
    add_result(in, wide_dtype(dtype_of(in, 0)), &frame);
    add_result(in, wide_dtype(dtype_of(in, 0)), &rows);
    return attach_exactly(in, 1, &rows) && attach_exactly(in, 2, &frame) &&
           attach_exactly(in, 3, &rows);
}

// Whether an attached port is broadcast nowhere.
static bool is_result_shaped(const Inference *in, const Attention *attention, int port) {
    int64_t numel = factor_at(in, attention->value_width)->size;
    for (int factor = 0; factor <= attention->queries; factor++)
        numel = saturating_mul(numel, factor_at(in, factor)->size);
    return rank_of(in, port) == attention->batch.count + attention->inner &&
           shape_numel(shape_of(in, port)) == numel;
}

static bool infer_attention_backward(Inference *in) {
    Attention attention;
    bool with_mask = flag_argument(in->bound, "mask_grad");
    if (!read_attention(in, &attention) || !attach_scores(in, &attention, 0, attention.value_width))
        return false;
    if (!is_result_shaped(in, &attention, 0))
        return refuse(in, "needs a `grad` with the shape of the attention's result");
    if (with_mask && !argument_is(in->bound, "masking", "added"))
        return refuse(in, "needs a floating-point `attn_mask` for `mask_grad`");
    for (int port = attention.value + 1; in->variant && port <= attention.value + 2; port++) {
        if (!need_rank(in, name_of_input(in->bound, port), rank_of(in, 0), rank_of(in, 0)) ||
            !need_same_size(in, fixed_size(1), size_from_end(in, port, 1), "a last size") ||
            !attach_scores(in, &attention, port, attention.value_width))
            return false;
    }
    place_keys(in, &attention);
    for (int port = attention.query; port <= attention.value + with_mask; port++)
        add_result_like(in, dtype_of(in, port), port);
    in->sums_lacking = true;
    in->rule->matmul_flops *= 2;
    return add_band_halos(in, &attention);
}

#include "ops/lib/attention.inc"
