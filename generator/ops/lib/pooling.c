// Pooling and interpolation.
#include "ops/lib/resampling.h"

#include <inttypes.h>
#include <math.h>

// An op's `variant` is its number of spatial dimensions, or 0 if an argument tells, plus these.
enum { SPATIAL = 3, MAXIMUM = 4, BACKWARD = 8 };

// The forward op's input and result, of which `sizes` holds the spatial dimensions.
typedef struct Resampled {
    Resampling *how;
    Shape input;
    Size sizes[MOST_SPATIAL];
} Resampled;

// A gradient takes the number of spatial dimensions from the length of the argument `list`.
static bool start(Inference *in, const char *list, Sampling sampling, Resampled *op) {
    op->how = NEW(in->arena, Resampling);
    *op->how = (Resampling){.sampling = sampling,
                            .spatial = in->variant & SPATIAL,
                            .takes_max = in->variant & MAXIMUM,
                            .backward = in->variant & BACKWARD};
    in->bound->detail = op->how;
    read_shape(in, "input", 0, &op->input);
    if (!op->how->spatial)
        op->how->spatial =
            list ? (int)min_of((int64_t)argument(in->bound, list)->list.count, SG_MAX_DIMS)
                 : op->input.dim_count - 2;
    if (op->how->spatial < 1 || op->how->spatial > MOST_SPATIAL)
        return refuse(in, "works on 1 to 3 spatial dimensions");
    return need_rank(in, "input", op->how->spatial + 1, op->how->spatial + 2);
}

static Size extent_of(const Resampled *op, int s) {
    return size_in(&op->input, op->input.dim_count - op->how->spatial + s);
}

static bool finish(Inference *in, const Resampled *op) {
    const Resampling *how = op->how;
    bool with_indices = flag_argument(in->bound, "return_indices");
    int first = op->input.dim_count - how->spatial, input = port_of(in->bound, "input");
    int result = add_result(in, dtype_of(in, 0), NULL);
    Frame places = {.count = op->input.dim_count};
    for (int d = 0; d < places.count; d++) {
        Size extent = size_in(&op->input, d);
        SlideFactors factors = {.inner = NO_FACTOR};
        if (d < first)
            factors.places = factors.outer = free_factor(in, extent);
        else
            factors = slide_factors(in, &how->slides[d - first], extent, op->sizes[d - first]);
        if (d >= first && with_indices)
            factor_at(in, factors.places)->kind = FACTOR_WHOLE;
        places.factors[d] = factors.places;
        add_dim(in, result, how->backward ? factors.outer : factors.places);
        attach(in, result, d, how->backward ? factors.inner : NO_FACTOR);
        if (input >= 0) {
            attach(in, input, d, factors.outer);
            attach(in, input, d, factors.inner);
        }
    }
    if (with_indices)
        add_result(in, SG_I64, &places);
    else
        pass(in, how->takes_max && !how->backward ? 1 << SG_MAX : LINEAR, 0, 1);
    return !how->backward || attach_exactly(in, 0, &places);
}

static bool infer_pool(Inference *in) {
    Resampled op;
    int64_t sizes[MOST_SPATIAL];
    if (!start(in, "kernel_size", SAMPLE_WINDOW, &op) ||
        !read_spatial(in, "kernel_size", op.how->spatial, 1, NULL, sizes) ||
        !read_slides(in, op.how->spatial, sizes, sizes, op.how->slides))
        return false;
    op.how->counts_padding = flag_argument(in->bound, "count_include_pad");
    op.how->divisor = number_argument(in->bound, "divisor_override");
    if (is_given(in->bound, "divisor_override") && op.how->divisor == 0)
        return refuse(in, "cannot take a `divisor_override` of 0");
    for (int s = 0; s < op.how->spatial; s++) {
        if (op.how->slides[s].before > sizes[s] / 2)
            return refuse(in, "needs `padding` of at most half of `kernel_size`");
        if (!count_places(in, &op.how->slides[s], extent_of(&op, s),
                          flag_argument(in->bound, "ceil_mode"), &op.sizes[s]))
            return false;
    }
    return finish(in, &op);
}

static bool set_sizes(Inference *in, Resampled *op, const int64_t *sizes) {
    for (int s = 0; s < op->how->spatial; s++) {
        if (!extent_of(op, s).value || sizes[s] < 1)
            return refuse(in, "needs spatial dimensions that are not empty");
        if (!need_fixed(in, extent_of(op, s)))
            return false;
        op->sizes[s] = fixed_size(sizes[s]);
    }
    return finish(in, op);
}

static bool infer_adaptive_pool(Inference *in) {
    Resampled op;
    int64_t sizes[MOST_SPATIAL];
    return start(in, "output_size", SAMPLE_SHARE, &op) &&
           read_spatial(in, "output_size", op.how->spatial, 1, NULL, sizes) &&
           set_sizes(in, &op, sizes);
}

static bool read_mode(Inference *in, Resampling *how) {
    static const struct {
        const char *name;
        Sampling sampling;
        int spatial;
    } modes[] = {{"nearest", SAMPLE_NEAREST, 0}, {"nearest-exact", SAMPLE_NEAREST_EXACT, 0},
                 {"area", SAMPLE_SHARE, 0},      {"linear", SAMPLE_LINEAR, 1},
                 {"bilinear", SAMPLE_LINEAR, 2}, {"trilinear", SAMPLE_LINEAR, 3},
                 {"bicubic", SAMPLE_CUBIC, 2}};
    size_t mode = 0;
    while (mode + 1 < COUNT_OF(modes) && !argument_is(in->bound, "mode", modes[mode].name))
        mode++;
    how->sampling = modes[mode].sampling;
    how->aligns_corners = flag_argument(in->bound, "align_corners");
    if (modes[mode].spatial && modes[mode].spatial != how->spatial)
        return need_rank(in, "input", modes[mode].spatial + 2, modes[mode].spatial + 2);
    if (!modes[mode].spatial && is_given(in->bound, "align_corners"))
        return refuse(in, "takes no `align_corners` in the mode \"%s\"", modes[mode].name);
    return !flag_argument(in->bound, "antialias") ||
           refuse_as(in, TAG_UNSUPPORTED, "has no `antialias`");
}

static bool infer_interpolate(Inference *in) {
    Resampled op;
    int64_t sizes[MOST_SPATIAL];
    const Value *factors = argument(in->bound, "scale_factor");
    if (!start(in, NULL, SAMPLE_NEAREST, &op) || !read_mode(in, op.how))
        return false;
    if (is_given(in->bound, "size") == (factors->kind != VALUE_NONE))
        return refuse(in, "needs `size` or `scale_factor`, not both");
    if (factors->kind == VALUE_NONE)
        return read_spatial(in, "size", op.how->spatial, 1, NULL, sizes) &&
               set_sizes(in, &op, sizes);
    if (factors->list.count != 1 && factors->list.count != (size_t)op.how->spatial)
        return refuse(in, "needs one number in `scale_factor`, or %d", op.how->spatial);
    for (int s = 0; s < op.how->spatial; s++) {
        double factor = number_of(&factors->list.at[factors->list.count == 1 ? 0 : s]);
        double size = floor((double)extent_of(&op, s).value * factor);
        if (!(size >= 1 && size <= INT32_MAX))
            return refuse(in, "cannot take %g in `scale_factor`", factor);
        sizes[s] = (int64_t)size;
        op.how->scales[s] = flag_argument(in->bound, "recompute_scale_factor") ? 0 : 1 / factor;
    }
    return set_sizes(in, &op, sizes);
}

#define RESAMPLE(op, params, how, kind, example, backward)                                         \
    {                                                                                              \
        .name = (op), .signature = (params), .examples = (example), .infer = (how),                \
        .variant = (kind), .kernel = resample, .gradient = (backward)                              \
    }

#define WINDOW "kernel_size: ints, stride: ints = None, padding: ints = 0, "
#define MAX_WINDOW WINDOW "dilation: ints = 1, ceil_mode: bool = false"

#define AVG_WINDOW                                                                                 \
    WINDOW "ceil_mode: bool = false, count_include_pad: bool = true, divisor_override: int = None"

#define INDICES ", return_indices: bool = false"

#define MAX_POOL(op, spatial, example)                                                             \
    RESAMPLE(op, "input, " MAX_WINDOW INDICES, infer_pool, MAXIMUM + (spatial), example,           \
             "d_input = max_pool_backward(grad, input, kernel_size, stride, padding, dilation,"    \
             "                            ceil_mode)")

#define AVG_POOL(op, spatial, example)                                                             \
    RESAMPLE(op, "input: float, " AVG_WINDOW, infer_pool, spatial, example,                        \
             "d_input = avg_pool_backward(grad, input, kernel_size, stride, padding, ceil_mode,"   \
             "                            count_include_pad, divisor_override)")

#define ADAPTIVE_MAX_POOL(op, spatial, example)                                                    \
    RESAMPLE(op, "input, output_size: ints" INDICES, infer_adaptive_pool, MAXIMUM + (spatial),     \
             example, "d_input = adaptive_max_pool_backward(grad, input, output_size)")

#define ADAPTIVE_AVG_POOL(op, spatial, example)                                                    \
    RESAMPLE(op, "input: float, output_size: ints", infer_adaptive_pool, spatial, example,         \
             "d_input = adaptive_avg_pool_backward(grad, input, output_size)")

#define INTERPOLATION                                                                              \
    "size: ints = None, scale_factor: numbers = None,"                                             \
    " mode: nearest|nearest-exact|area|linear|bilinear|trilinear|bicubic = 'nearest',"             \
    " align_corners: bool = None, recompute_scale_factor: bool = None"

static const OpDef ops[] = {
    MAX_POOL("max_pool1d", 1, "f3x2x7, 3, 2, 1 | f3x6, 2 | f2x3x7, 2, 2, 0, 2, true, true"),
    MAX_POOL("max_pool2d", 2, "f2x3x5x6, [3, 2], 2, [1, 0], ceil_mode=true"),
    MAX_POOL("max_pool3d", 3, "f2x2x4x3x4, 2"),
    AVG_POOL("avg_pool1d", 1, "f3x2x7, 3, 2, 1 | f3x6, 2 | f2x3x6, 3, 2, 1, true, false"),
    AVG_POOL("avg_pool2d", 2, "f2x3x6x5, 3, 2, 1, true | f3x4x4, 2, divisor_override=3"),
    AVG_POOL("avg_pool3d", 3, "f2x2x4x3x4, 2"),
    ADAPTIVE_MAX_POOL("adaptive_max_pool1d", 1, "f3x2x7, 3"),
    ADAPTIVE_MAX_POOL("adaptive_max_pool2d", 2, "f3x2x5x4, [2, 3], true"),
    ADAPTIVE_MAX_POOL("adaptive_max_pool3d", 3, "f2x3x3x4, 2"),
    ADAPTIVE_AVG_POOL("adaptive_avg_pool1d", 1, "f3x2x7, 3"),
    ADAPTIVE_AVG_POOL("adaptive_avg_pool2d", 2, "f3x2x5x4, 1 | f3x2x5x4, [2, 5]"),
    ADAPTIVE_AVG_POOL("adaptive_avg_pool3d", 3, "f2x3x3x4, 2"),
    RESAMPLE("interpolate", "input: float, " INTERPOLATION ", antialias: bool = false",
             infer_interpolate, 0,
             "f3x2x3x2, scale_factor=2 | f2x2x3x4, [5, 3], mode='bilinear' |"
             "f2x1x3x4, [4, 6], mode='bicubic' | f2x2x5, 7, mode='linear', align_corners=true |"
             "f2x2x5, scale_factor=1.7, mode='nearest-exact' | f2x2x5, 3, mode='area' |"
             "f1x2x5x3, scale_factor=[0.7, 1.5], mode='bilinear'",
             "d_input = interpolate_backward(grad, input, size, scale_factor, mode, align_corners,"
             "                               recompute_scale_factor)"),
    {.name = "pixel_shuffle",
     .signature = "input, upscale_factor: int",
     .examples = "f2x8x3x2, 2",
     .as = "r = upscale_factor; cells = movedim(unflatten(input, -3, [-1, r, r]), [-4, -3], [-3, "
           "-1]);"
           "result = flatten(flatten(cells, -2), -3, -2)"},
    {.name = "pixel_unshuffle",
     .signature = "input, downscale_factor: int",
     .examples = "f2x3x4x6, 2",
     .as = "r = downscale_factor; cells = unflatten(unflatten(input, -1, [-1, r]), -3, [-1, r]);"
           "result = flatten(movedim(cells, [-3, -1], [-4, -3]), -5, -3)"},
    RESAMPLE("max_pool_backward", "grad: float, input, " MAX_WINDOW, infer_pool, MAXIMUM + BACKWARD,
             "f3x2x4, f3x2x7, 3, 2, 1 | f3x3, f3x6, 2", NULL),
    RESAMPLE("avg_pool_backward", "grad: float, input: like, " AVG_WINDOW, infer_pool, BACKWARD,
             "f3x2x4, f3x2x7, 3, 2, 1 | f3x3, f3x6, 2", NULL),
    RESAMPLE("adaptive_max_pool_backward", "grad: float, input, output_size: ints",
             infer_adaptive_pool, MAXIMUM + BACKWARD, "f3x2x3, f3x2x7, 3", NULL),
    RESAMPLE("adaptive_avg_pool_backward", "grad: float, input: like, output_size: ints",
             infer_adaptive_pool, BACKWARD, "f3x2x3, f3x2x7, 3", NULL),
    RESAMPLE("interpolate_backward", "grad: float, input: like, " INTERPOLATION, infer_interpolate,
             BACKWARD, "f3x2x7, f3x2x5, 7, mode='linear'", NULL),
};

FAMILY(pooling, "Pooling and interpolation", ops);
