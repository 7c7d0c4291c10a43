// Complex numbers as pairs of real ones, and Fourier transforms.
#include "ops/infer.h"
#include "ops/kernel.h"
#include "ops/library.h"
#include "ops/promote.h"

#include <complex.h>
#include <inttypes.h>

// The variant is true from pairs to complex numbers.
static bool infer_pairs(Inference *in) {
    sg_dtype dtype = dtype_of(in, 0);
    Frame frame = frame_input(in, 0);
    in->rule->is_view = true;
    if (!in->variant) {
        add_dim(in, add_result(in, sg_dtype_real(dtype), &frame), whole_factor(in, fixed_size(2)));
        return sg_dtype_is_complex(dtype) || refuse(in, "needs a complex `input`");
    }
    if (sg_dtype_real(complex_dtype(dtype)) != dtype)
        return refuse(in, "needs an `input` of f32 or f64");
    if (!frame.count-- || !same_size(size_of(in, 0, frame.count), fixed_size(2)))
        return refuse(in, "needs a last dimension of size 2");
    add_result(in, complex_dtype(dtype), &frame);
    return true;
}

static void convert_pairs(KernelContext *ctx) {
    const Array *in = ctx->in, *out = ctx->out;
    for (int64_t i = 0; out->imaginary && i < out->numel; i++)
        out->at[i] = in->at[2 * i], out->imaginary[i] = in->at[2 * i + 1];
    for (int64_t i = 0; in->imaginary && i < in->numel; i++)
        out->at[2 * i] = in->at[i], out->at[2 * i + 1] = in->imaginary[i];
}

static void conjugate(KernelContext *ctx) {
    for (int64_t i = 0; i < ctx->out->numel; i++)
        ctx->out->at[i] = ctx->in->at[i], ctx->out->imaginary[i] = -ctx->in->imaginary[i];
}

// A transform's variant. The spectrum of real numbers is symmetric, so half of it stands for all.
enum { INVERSE = 1, TO_HALF = 2, FROM_HALF = 4 };

// Also defines `adjoint`, the `norm` that scales alike in the other direction, and `resized`, which
// pads what the transform reads back to the input's size.
static bool infer_transform(Inference *in) {
    int dim, rank = rank_of(in, 0);
    if (!need_rank(in, "input", 1, SG_MAX_DIMS) || !read_dim(in, "dim", rank, &dim) ||
        !need_fixed(in, size_of(in, 0, dim)))
        return false;
    int64_t size = size_of(in, 0, dim).value, n = in->variant & FROM_HALF ? 2 * (size - 1) : size;
    n = is_given(in->bound, "n") ? int_argument(in->bound, "n") : n;
    if (n < 1 || n > INT32_MAX)
        return refuse(in, "cannot transform %" PRId64 " points", n);
    if (in->variant & TO_HALF && sg_dtype_is_complex(dtype_of(in, 0)))
        return refuse(in, "needs a real `input`");
    int64_t amounts[2 * SG_MAX_DIMS] = {0}, read = in->variant & FROM_HALF ? n / 2 + 1 : n;
    amounts[2 * (rank - dim) - 1] = size - read;
    if (size != read)
        define(in, "resized", ints_value(in->arena, amounts, 2 * (rank - dim)));
    define(in, "n", int_value(n));
    define(in, "adjoint",
           string_value(argument_is(in->bound, "norm", "ortho")     ? "ortho"
                        : argument_is(in->bound, "norm", "forward") ? "backward"
                                                                    : "forward"));
    Frame frame = frame_input(in, 0);
    frame.factors[dim] = whole_factor(in, fixed_size(in->variant & TO_HALF ? n / 2 + 1 : n));
    sg_dtype dtype = complex_dtype(floating_dtype(in, dtype_of(in, 0)));
    add_result(in, in->variant & FROM_HALF ? sg_dtype_real(dtype) : dtype, &frame);
    return true;
}

// Cooley and Tukey's, by the least factor of `n`: every `radix`-th element makes a shorter
// transform. `roots` has those of unity for the whole length, which is `n * stride`.
static void fourier(double complex *to, const double complex *from, int64_t n, int64_t stride,
                    const double complex *roots, double complex *scratch) {
    if (n == 1) {
        *to = *from;
        return;
    }
    int64_t radix = 2;
    while (n % radix)
        radix++;
    int64_t part = n / radix;
    for (int64_t r = 0; r < radix; r++)
        fourier(scratch + r * part, from + r * stride, part, stride * radix, roots, to);
    for (int64_t k = 0; k < n; k++) {
        to[k] = 0;
        for (int64_t r = 0; r < radix; r++)
            to[k] += scratch[r * part + k % part] * roots[r * k % n * stride];
    }
}

static void transform(KernelContext *ctx) {
    int variant = ctx->bound->def->variant, dim = (int)int_argument(ctx->bound, "dim");
    int64_t n = int_argument(ctx->bound, "n");
    bool divides = argument_is(ctx->bound, "norm", "forward") != (variant & INVERSE);
    double divisor = argument_is(ctx->bound, "norm", "ortho") ? sqrt((double)n)
                     : divides                                ? (double)n
                                                              : 1;
    double complex *roots = NEW_ARRAY(ctx->arena, double complex, 4 * n);
    double complex *points = roots + n, *sums = points + n;
    for (int64_t k = 0; k < n; k++)
        roots[k] = cexp((variant & INVERSE ? 2 : -2) * M_PI * I * (double)k / (double)n);
    const Array *in = ctx->in, *out = ctx->out;
    Lanes from = lanes_of(in, dim), to = lanes_of(out, dim);
    for (int64_t lane = 0; lane < to.count; lane++) {
        for (int64_t k = 0; k < min_of(n, from.length); k++) {
            int64_t at = lane_start(from, lane) + k * from.stride;
            points[k] = in->at[at] + I * (in->imaginary ? in->imaginary[at] : 0);
        }
        for (int64_t k = n / 2 + 1; variant & FROM_HALF && k < n; k++)
            points[k] = conj(points[n - k]);
        fourier(sums, points, n, 1, roots, sums + n);
        for (int64_t k = 0, at = lane_start(to, lane); k < to.length; k++, at += to.stride) {
            out->at[at] = creal(sums[k]) / divisor;
            if (out->imaginary)
                out->imaginary[at] = cimag(sums[k]) / divisor;
        }
    }
}

// `dim`, or else the last `usual` dimensions.
static bool read_transformed(Inference *in, int usual, int64_t *dims, int *count) {
    int rank = rank_of(in, 0);
    if (!need_rank(in, "input", (int)max_of(usual, 1), SG_MAX_DIMS))
        return false;
    for (*count = 0; *count < usual; ++*count)
        dims[*count] = rank - usual + *count;
    return !is_given(in->bound, "dim") || read_dim_list(in, "dim", rank, dims, count);
}

// One transform for each dimension, so that the others may be split meanwhile. The last dimension
// is the halved one, and is transformed next to the real numbers.
static bool infer_transforms(Inference *in) {
    static const char *const names[] = {"fft", "ifft", "rfft", "ihfft", "hfft", "irfft"};
    const Value *sizes = argument(in->bound, "s");
    int64_t dims[SG_MAX_DIMS];
    int count, given = sizes->kind ? (int)min_of((int64_t)sizes->list.count, SG_MAX_DIMS + 1)
                                   : rank_of(in, 0);
    if (!read_transformed(in, given, dims, &count))
        return false;
    if (!count || (sizes->kind && count != given))
        return refuse(in, "needs at least one dimension, and as many in `s` as in `dim`");
    in->answer = *argument(in->bound, "input");
    for (int step = 0; step < count; step++) {
        int i = in->variant & FROM_HALF ? step : count - 1 - step;
        Value n = sizes->kind ? sizes->list.at[i] : (Value){0};
        n = n.integer == -1 ? int_value(size_of(in, 0, (int)dims[i]).value) : n;
        if (!APPLY(in->builder, &in->answer, names[in->variant & (i == count - 1 ? ~0 : INVERSE)],
                   in->answer, n, int_value(dims[i]), *argument(in->bound, "norm")))
            return false;
    }
    return true;
}

static bool infer_shift(Inference *in) {
    int64_t dims[SG_MAX_DIMS], shifts[SG_MAX_DIMS];
    int count;
    if (!read_transformed(in, rank_of(in, 0), dims, &count))
        return false;
    for (int i = 0; i < count; i++) {
        Size size = size_of(in, 0, (int)dims[i]);
        if (!need_fixed(in, size))
            return false;
        shifts[i] = size.value / (in->variant & INVERSE ? -2 : 2);
    }
    return APPLY(in->builder, &in->answer, "roll", *argument(in->bound, "input"),
                 ints_value(in->arena, shifts, count), ints_value(in->arena, dims, count));
}

#include "ops/lib/complex.inc"
