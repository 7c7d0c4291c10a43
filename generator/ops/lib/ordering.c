// Sorting, scanning and searching. Each needs its dimension whole.
#include "ops/infer.h"
#include "ops/kernel.h"
#include "ops/promote.h"

#include <inttypes.h>
#include <stdlib.h>

static bool frame_lanes(Inference *in, Frame *frame, int *dim) {
    *frame = frame_input(in, 0);
    if (!read_dim(in, "dim", frame->count, dim))
        return false;
    frame_mark(in, frame, 1u << *dim, FACTOR_WHOLE, SG_COMPLETE, 0);
    return true;
}

enum { INDICES_ONLY = 1 };

// With a `k`, only the first so many.
static bool infer_sort(Inference *in) {
    Frame frame;
    int dim;
    if (!frame_lanes(in, &frame, &dim))
        return false;
    if (is_given(in->bound, "k")) {
        int64_t k = int_argument(in->bound, "k"), size = size_of(in, 0, dim).value;
        if (k < 0 || k > size)
            return refuse(in, "needs `k` from 0 to %" PRId64 ", not %" PRId64, size, k);
        if (k > 1 && !need_fixed(in, size_of(in, 0, dim)))
            return false;
        frame.factors[dim] = whole_factor(in, fixed_size(k));
    }
    if (in->variant != INDICES_ONLY)
        add_result(in, dtype_of(in, 0), &frame);
    add_result(in, SG_I64, &frame);
    return true;
}

typedef struct Ranked {
    double key;
    int64_t index;
} Ranked;

// NaN is larger than any number.
static int compare_keys(const Ranked *a, const Ranked *b) {
    if (a->key == b->key || (isnan(a->key) && isnan(b->key)))
        return 0;
    return a->key < b->key || isnan(b->key) ? -1 : 1;
}

// Either way, equal keys keep their order.
static int ascending(const void *left, const void *right) {
    const Ranked *a = left, *b = right;
    int order = compare_keys(a, b);
    return order ? order : a->index < b->index ? -1 : 1;
}

static int descending(const void *left, const void *right) {
    int order = compare_keys(right, left);
    return order ? order : ascending(left, right);
}

static void sort(Work *work) {
    int dim = (int)int_argument(work->bound, "dim");
    const Array *indices = &work->out[work->bound->call.rule->result_count - 1];
    Lanes from = lanes_of(work->in, dim), to = lanes_of(indices, dim);
    bool descends =
        flag_argument(work->bound, "descending") || flag_argument(work->bound, "largest");
    Ranked *ranked = NEW_ARRAY(work->arena, Ranked, from.length);
    for (int64_t lane = 0; lane < from.count; lane++) {
        const double *values = work->in->at + lane_start(from, lane);
        for (int64_t i = 0; i < from.length; i++)
            ranked[i] = (Ranked){values[i * from.stride], i};
        qsort(ranked, (size_t)from.length, sizeof *ranked, descends ? descending : ascending);
        bool has_gap = is_gap(work, ranked[descends ? 0 : from.length - 1].key);
        for (int64_t i = 0, place = lane_start(to, lane); i < to.length; i++, place += to.stride) {
            work->out->at[place] = has_gap ? NAN : ranked[i].key;
            indices->at[place] = has_gap ? NAN : (double)ranked[i].index;
        }
    }
}

// The variant is the reduction. The extremes also give their indices.
static bool infer_scan(Inference *in) {
    Frame frame;
    int dim;
    if (!frame_lanes(in, &frame, &dim))
        return false;
    bool extreme = in->variant == SG_MAX || in->variant == SG_MIN;
    sg_dtype dtype = dtype_of(in, 0);
    add_result(in, extreme ? dtype : read_dtype(in, accumulating_dtype(dtype)), &frame);
    if (extreme)
        add_result(in, SG_I64, &frame);
    return true;
}

static void scan(Work *work) {
    sg_reduction reduction = (sg_reduction)work->bound->call.def->variant;
    Lanes lanes = lanes_of(work->in, (int)int_argument(work->bound, "dim"));
    bool truncates = !sg_dtype_is_float(work->out->dtype);
    for (int64_t lane = 0; lane < lanes.count; lane++) {
        double so_far = reduction_identity(reduction), index = 0;
        for (int64_t i = 0, at = lane_start(lanes, lane); i < lanes.length;
             i++, at += lanes.stride) {
            double x = truncates ? trunc(work->in->at[at]) : work->in->at[at];
            work->out->at[at] = so_far = combine(reduction, so_far, x);
            index = so_far == x || isnan(x) ? (double)i : index;
            if (work->bound->call.rule->result_count > 1)
                work->out[1].at[at] = is_gap(work, so_far) ? NAN : index;
        }
    }
}

// Each sum is kept as its logarithm: no one shift would suit all the prefixes of a lane.
static void scan_logarithms(Work *work) {
    Lanes lanes = lanes_of(work->in, (int)int_argument(work->bound, "dim"));
    for (int64_t lane = 0; lane < lanes.count; lane++) {
        double so_far = -INFINITY;
        for (int64_t i = 0, at = lane_start(lanes, lane); i < lanes.length;
             i++, at += lanes.stride) {
            double x = work->in->at[at], top = combine(SG_MAX, so_far, x);
            work->out->at[at] = so_far = isinf(top) ? top : top + log1p(exp(-fabs(so_far - x)));
        }
    }
}

// Each element of the first input is compared with all of the second.
static bool infer_lookup(Inference *in) {
    Frame frame = frame_input(in, 0);
    add_result(in, (sg_dtype)in->variant, &frame);
    return true;
}

static bool infer_bucketize(Inference *in) {
    in->variant = flag_argument(in->bound, "out_int32") ? SG_I32 : SG_I64;
    in->bound->domains[1].ascending = true;
    return need_rank(in, "boundaries", 1, 1) && infer_lookup(in);
}

// The variant is SG_BOOL for `isin`, and otherwise it counts the elements that come before.
static void look_up(Work *work) {
    const Array *known = &work->in[1];
    bool finds = work->bound->call.def->variant == SG_BOOL;
    bool after_equal = flag_argument(work->bound, "right"),
         invert = flag_argument(work->bound, "invert");
    Ranked *sorted = NEW_ARRAY(work->arena, Ranked, known->numel + 1);
    for (int64_t i = 0; i < known->numel; i++)
        sorted[i] = (Ranked){known->at[i], i};
    qsort(sorted, (size_t)known->numel, sizeof *sorted, ascending);
    bool has_gap = known->numel && is_gap(work, sorted[known->numel - 1].key);
    for (int64_t i = 0; i < work->in->numel; i++) {
        Ranked wanted = {work->in->at[i], after_equal ? INT64_MAX : -1};
        int64_t low = 0, high = known->numel;
        while (low < high) {
            int64_t middle = (low + high) / 2;
            if (ascending(&sorted[middle], &wanted) < 0)
                low = middle + 1;
            else
                high = middle;
        }
        bool found = low < known->numel && sorted[low].key == wanted.key;
        work->out->at[i] = has_gap || is_gap(work, wanted.key) ? NAN
                           : finds                             ? found != invert
                                                               : (double)low;
    }
}

// With a range given, the counts of shards add up. Otherwise the range is that of all the data.
static bool infer_histc(Inference *in) {
    int64_t bins = int_argument(in->bound, "bins");
    double low = number_argument(in->bound, "min"), high = number_argument(in->bound, "max");
    if (bins < 1)
        return refuse(in, "needs a positive number of `bins`, not %" PRId64, bins);
    if (!(low <= high) || isinf(high - low))
        return refuse(in, "needs a finite range from `min` up to `max`");
    Frame frame = frame_input(in, 0);
    if (low < high)
        frame_mark(in, &frame, ~0u, FACTOR_REDUCED, SG_SUM, 0);
    add_result(in, dtype_of(in, 0), &(Frame){1, {whole_factor(in, fixed_size(bins))}});
    return true;
}

static void histogram(Work *work) {
    double low = number_argument(work->bound, "min"), high = number_argument(work->bound, "max");
    const Array *input = work->in;
    if (low == high && input->numel) {
        low = INFINITY, high = -INFINITY;
        for (int64_t i = 0; i < input->numel; i++)
            low = fmin(low, input->at[i]), high = fmax(high, input->at[i]);
    }
    if (low == high)
        low--, high++;
    int64_t bins = work->out->numel;
    for (int64_t i = 0; i < input->numel; i++)
        if (input->at[i] >= low && input->at[i] <= high)
            work->out->at[min_of(whole_number((input->at[i] - low) * (double)bins / (high - low)),
                                 bins - 1)]++;
}

#define FROM_INDICES "d_input = gather_backward(grad, input.shape, dim, indices)"
#define SUM_BACK(x) "flip(cumsum(flip(" x ", dim), dim), dim)"
#define SUM_BACK_AROUND SUM_BACK("grad * cumprod(where(first, 1, input), dim)")
#define SUM_BACK_PLAIN SUM_BACK("grad * result")
#define LOG_SUM_BACK(sign)                                                                         \
    "exp(input + flip(logcumsumexp(flip(where(" sign "(grad, 0), terms, -inf), dim), dim), dim))"
#define MEMBERSHIP ", *, assume_unique: bool = false, invert: bool = false"
#define ORDER "dim: int = -1, descending: bool = false, stable: bool = false"

#define SCAN(op, params, reduction, example, ...)                                                  \
    {                                                                                              \
        .name = (op), .signature = "input, dim: int" params, .examples = (example),                \
        .infer = infer_scan, .variant = (reduction), .kernel = scan, __VA_ARGS__                   \
    }

static const OpDef ops[] = {
    {.name = "sort",
     .signature = "input, " ORDER,
     .examples = "f5x6 | f5x6, 0, true | i5x6, stable=true",
     .infer = infer_sort,
     .kernel = sort,
     .gradient = FROM_INDICES},
    {.name = "argsort",
     .signature = "input, " ORDER,
     .examples = "f5x6 | f5x6, 0, true",
     .infer = infer_sort,
     .variant = INDICES_ONLY,
     .kernel = sort},
    {.name = "topk",
     .signature = "input, k: int, dim: int = -1, largest: bool = true, sorted: bool = true",
     .examples = "f5x6, 2 | f5x6, 3, 0, false",
     .infer = infer_sort,
     .kernel = sort,
     .gradient = FROM_INDICES},
    {.name = "kthvalue",
     .signature = "input, k: int, dim: int = -1, keepdim: bool = false",
     .examples = "f5x6, 2 | f5x6, 1, 0, true",
     .as = "values, indices = topk(input, k, dim, false);"
           "if keepdim: result = [narrow(values, dim, -1, 1), narrow(indices, dim, -1, 1)];"
           "if not keepdim: result = [select(values, dim, -1), select(indices, dim, -1)]"},
    {.name = "median",
     .signature = "input, dim: int = None, keepdim: bool = false",
     .examples = "f5x6, 1 | f5x3",
     .as = "if dim is None: values, indices = median(flatten(input), 0);"
           "if not dim is None: values, indices ="
           "    kthvalue(input, (size(input, dim) + 1) // 2, dim, keepdim);"
           "if not dim is None: top, place = max(input, dim, keepdim);"
           "if not dim is None: lost = isnan(top);"
           "if not dim is None: result = [where(lost, top, values), where(lost, place, indices)];"
           "if dim is None: result = values"},
    SCAN("cumsum", ", dtype: dtype = None", SG_SUM, "f5x6, 1 | b5x6, 0 | i5x6, 1, dtype='i32'",
         .rule = "linear input", .gradient = "d_input = " SUM_BACK("grad")),
    // A product's gradient divides by its factors, so the first zero of a lane is taken apart.
    SCAN("cumprod", ", dtype: dtype = None", SG_PROD, "f5x6, 1", .rule = "passes prod input",
         .gradient =
             "zero = eq(input, 0); first = logical_and(zero, eq(cumsum(zero, dim), 1));"
             "around = " SUM_BACK_AROUND "; plain = " SUM_BACK_PLAIN " / where(zero, 1, input);"
             "d_input = where(first, around, plain)"),
    SCAN("cummax", "", SG_MAX, "f5x6, 1", .gradient = FROM_INDICES),
    SCAN("cummin", "", SG_MIN, "f5x6, 0", .gradient = FROM_INDICES),
    {.name = "logcumsumexp",
     .signature = "input: float, dim: int",
     .examples = "f5x6, 1",
     .infer = infer_scan,
     .variant = SG_SUM,
     .kernel = scan_logarithms,
     // Logarithms have no sign, so the positive and the negative terms are added up apart.
     .gradient = "terms = log(abs(grad)) - result;"
                 "d_input = " LOG_SUM_BACK("gt") " - " LOG_SUM_BACK("lt")},
    {.name = "diff",
     .signature = "input, n: int = 1, dim: int = -1, prepend = None, append = None",
     .examples = "f5x6 | f5x6, 2, 0, f1x6, f2x6 | b5x6",
     .as =
         "x = input; if prepend: x = cat([prepend, x], dim); if append: x = cat([x, append], dim);"
         "later = slice(x, dim, 1); earlier = slice(x, dim, 0, -1);"
         "if not input.dtype is bool: step = later - earlier;"
         "if input.dtype is bool: step = logical_xor(later, earlier);"
         "if n is 0: result = identity(input); if n is 1: result = step;"
         "if n: if not n is 1: result = diff(step, n - 1, dim)"},
    {.name = "isin",
     .signature = "element: number, test_elements" MEMBERSHIP,
     .examples = "2, i5",
     .as = "result = isin(tensor(element), test_elements, invert=invert)"},
    {.name = "isin",
     .signature = "elements, test_element: number" MEMBERSHIP,
     .examples = "i5x6, 2 | i5, 1, invert=true",
     .as = "if invert: result = ne(elements, test_element);"
           "if not invert: result = eq(elements, test_element)"},
    {.name = "isin",
     .signature = "elements, test_elements" MEMBERSHIP,
     .examples = "i5x6, i3 | i5, i2x2, invert=true",
     .infer = infer_lookup,
     .variant = SG_BOOL,
     .kernel = look_up},
    {.name = "bucketize",
     .signature = "input, boundaries, *, out_int32: bool = false, right: bool = false",
     .examples = "f5x6, f4 | i5x6, i4, right=true",
     .infer = infer_bucketize,
     .kernel = look_up},
    {.name = "searchsorted",
     .signature = "sorted_sequence, input, *, out_int32: bool = false, right: bool = false",
     .examples = "f4, f5x6",
     .note = "The sequence has one dimension.",
     .as = "result = bucketize(input, sorted_sequence, out_int32=out_int32, right=right)"},
    {.name = "histc",
     .signature = "input, bins: int = 100, min: number = 0, max: number = 0",
     .examples = "f5x6, 4, -1, 1 | f5x6, 3",
     .infer = infer_histc,
     .kernel = histogram,
     .gradient = NO_GRADIENT},
};

FAMILY(ordering, "Sorting, scans and searches", ops);
