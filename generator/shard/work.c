#include "shard/work.h"

#include "layout/shards.h"

#include <math.h>

// Tensor cores load rows of narrow types in pieces of this many bytes.
enum { ROW_ALIGNMENT = 16 };

// Unfused, attention goes over its f32 scores this often for each two products: to write, mask,
// normalize and read them.
enum { SCORE_PASSES = 10 };

static double usual_numel(const Layout *layout) {
    return (double)layout->local_numel * usual_share(layout);
}

static double port_bytes(const Rule *rule, const Layout *const *layouts, int port) {
    return usual_numel(layouts[port]) * (double)sg_dtype_size(rule->ports.at[port].dtype);
}

static bool is_indexed(const Rule *rule, const Port *port) {
    for (int d = 0; d < port->shape->dim_count; d++)
        for (int i = 0; i < port->dims[d].count; i++)
            if (rule->factors.at[port->dims[d].factors[i]].adjustments & SG_ADJUST_MASK)
                return true;
    return false;
}

// Every operand is read or written once, but of a table only the rows that are looked up or, in
// place, replaced.
static double bytes_touched(const Rule *rule, const Layout *const *layouts) {
    double written = 0, read = 0;
    for (int p = 0; p < rule->result_count; p++)
        written += port_bytes(rule, layouts, rule->input_count + p);
    for (int p = rule->input_count - 1; p >= 0; p--) {
        double bytes = port_bytes(rule, layouts, p);
        if (is_indexed(rule, &rule->ports.at[p]) || (!p && rule->writes_part)) {
            if (!p && rule->in_place)
                return fmin(2 * read, read + 2 * bytes);
            bytes = fmin(bytes, written);
        }
        read += bytes;
    }
    return written + read;
}

// The wider type of the two largest inputs, which leaves out a bias or a scale.
static sg_dtype product_dtype(const Rule *rule, const Layout *const *layouts) {
    int largest = 0, next = 0;
    for (int p = 1; p < rule->input_count; p++) {
        if (layouts[p]->local_numel > layouts[largest]->local_numel)
            next = largest, largest = p;
        else if (next == largest || layouts[p]->local_numel > layouts[next]->local_numel)
            next = p;
    }
    sg_dtype a = rule->ports.at[largest].dtype, b = rule->ports.at[next].dtype;
    return sg_dtype_size(a) >= sg_dtype_size(b) ? a : b;
}

static bool has_unaligned_rows(const Rule *rule, const Layout *const *layouts) {
    for (int p = 0; p < rule->input_count + rule->result_count; p++) {
        int dims = layouts[p]->shape->dim_count;
        int64_t size = (int64_t)sg_dtype_size(rule->ports.at[p].dtype);
        if (dims > 1 && size < 4 && layouts[p]->local_dims[dims - 1] * size % ROW_ALIGNMENT)
            return true;
    }
    return false;
}

static void count_attention(const Rule *rule, const Layout *const *layouts, Work *work) {
    const AttentionWork *attention = rule->attention;
    const Layout *query = layouts[attention->query], *key = layouts[attention->query + 1];
    int queries = query->shape->dim_count - 2, keys = key->shape->dim_count - 2;
    work->dtype = rule->ports.at[attention->query].dtype;
    if (!attention->is_fused) {
        double scores = work->flops / 4 / fmax((double)query->local_dims[queries + 1], 1);
        work->dtype = work->dtype == SG_F64 ? SG_F64 : SG_F32;
        work->bytes += scores * (double)sg_dtype_size(work->dtype) * SCORE_PASSES /
                       (1 + attention->is_backward);
        return;
    }
    work->kind = WORK_ATTENTION;
    work->flops *= attention->is_backward ? 1.25 : 1; // it makes the scores again
    // Over all the turns of a ring, its queries meet every key.
    if (attention->is_causal && !(key->axes_on[keys] & ~query->axes_on[queries]))
        work->flops *= causal_share(query, queries, key->shape->dims[keys]);
}

Work local_work(const Rule *rule, const Layout *const *layouts, double matmul_flops) {
    if (rule->kind == SG_VIEW || rule->is_free)
        return (Work){.kind = WORK_NONE};
    Work work = {matmul_flops, bytes_touched(rule, layouts), .kind = WORK_PLAIN};
    if (rule->kind == SG_ACCUMULATE) {
        work.bytes /= 2; // engines add in the kernel that makes the term, which only reads more
    } else if (rule->attention) {
        count_attention(rule, layouts, &work);
    } else if (matmul_flops > 0 && rule->input_count) {
        work.dtype = product_dtype(rule, layouts);
        work.results = rule->is_contraction ? usual_numel(layouts[rule->input_count]) : 0;
        if (rule->is_contraction && has_unaligned_rows(rule, layouts))
            work.kind = WORK_UNALIGNED;
    }
    return work;
}
