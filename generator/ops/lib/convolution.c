// Convolutions. Each relates three tensors: the image that the window slides over, the map with an
// element for each place of the window, and the filters. An op makes one from the other two.
#include "ops/kernel.h"
#include "ops/lib/window.h"

#include <inttypes.h>

typedef enum Part { IMAGE, MAP, FILTERS, PART_COUNT } Part;

typedef struct Convolution {
    int spatial, batched;
    Part made;
    int ports[PART_COUNT];
    Shape shapes[PART_COUNT];
    Window windows[MOST_SPATIAL];
} Convolution;

static bool read_geometry(Inference *in, Convolution *conv, Part given) {
    const Shape *filters = &conv->shapes[FILTERS];
    conv->spatial = filters->dim_count - 2;
    conv->batched = conv->shapes[given].dim_count - conv->spatial - 1;
    in->bound->detail = conv;
    if (conv->spatial < 1 || conv->spatial > MOST_SPATIAL)
        return refuse(in, "needs filters with 3 to 5 dimensions");
    if (int_argument(in->bound, "groups") < 1 ||
        filters->dims[0] % int_argument(in->bound, "groups"))
        return refuse(in, "needs `groups` that divides the first dimension of the filters");
    for (int d = 0; d < filters->dim_count; d++)
        if (!need_fixed(in, size_in(filters, d)))
            return false;
    return need_rank(in, name_of_input(in->bound, conv->ports[given]), conv->spatial + 1,
                     conv->spatial + 2) &&
           need_same_dtypes(in, 0, in->rule->input_count) &&
           read_windows(in, conv->spatial, filters->dims + 2, NULL, conv->windows);
}

static bool check_shapes(Inference *in, const Convolution *conv, const int64_t channels[2]) {
    const Shape *image = &conv->shapes[IMAGE], *map = &conv->shapes[MAP];
    if (image->dim_count != map->dim_count)
        return refuse(in, "needs an image and a map with equally many dimensions");
    for (Part part = IMAGE; part <= MAP; part++)
        if (!need_same_size(in, size_in(&conv->shapes[part], conv->batched),
                            fixed_size(channels[part]), "their channels"))
            return false;
    return !conv->batched || need_same_size(in, size_in(image, 0), size_in(map, 0), "their batch");
}

// The image is `b (g c) ...`, the map `b (g o) ...` and the filters `(g o) c ...`.
static bool build_rule(Inference *in, Convolution *conv) {
    const Shape *filters = &conv->shapes[FILTERS];
    int64_t groups = int_argument(in->bound, "groups");
    int64_t widths[] = {[IMAGE] = filters->dims[1], [MAP] = filters->dims[0] / groups};
    if (!check_shapes(in, conv,
                      (int64_t[]){saturating_mul(widths[IMAGE], groups), filters->dims[0]}))
        return false;
    int result = conv->ports[conv->made] = add_result(in, dtype_of(in, 0), NULL);
    for (int d = 0; d < conv->shapes[conv->made].dim_count; d++)
        add_dim(in, result, NO_FACTOR);
    int batch = conv->batched ? free_factor(in, size_in(&conv->shapes[MAP], 0)) : NO_FACTOR;
    int group = groups > 1 ? free_factor(in, fixed_size(groups)) : NO_FACTOR;
    attach(in, conv->ports[FILTERS], 0, group);
    for (Part part = IMAGE; part <= MAP; part++) {
        int own = widths[part] != 1 ? free_factor(in, fixed_size(widths[part])) : NO_FACTOR;
        attach(in, conv->ports[part], 0, batch);
        attach(in, conv->ports[part], conv->batched, group);
        attach(in, conv->ports[part], conv->batched, own);
        attach(in, conv->ports[FILTERS], part == IMAGE, own);
    }
    double products = (double)shape_numel(&conv->shapes[MAP]) * (double)widths[IMAGE];
    for (int s = 0, d = conv->batched + 1; s < conv->spatial; s++, d++) {
        sg_halo halo = window_halo(&conv->windows[s]);
        WindowFactors factors = window_factors(in, halo, size_in(&conv->shapes[IMAGE], d),
                                               size_in(&conv->shapes[MAP], d), true);
        attach(in, conv->ports[MAP], d, factors.places);
        attach(in, conv->ports[IMAGE], d, factors.outer);
        attach(in, conv->ports[IMAGE], d, factors.inner);
        attach(in, conv->ports[FILTERS], 2 + s, whole_factor(in, size_in(filters, 2 + s)));
        products *= (double)filters->dims[2 + s];
        if (factors.places != factors.outer && conv->made == IMAGE)
            add_halo(in, factors.outer, conv->ports[MAP], d, halo_inverse(halo));
        else if (factors.places != factors.outer)
            add_halo(in, factors.places, conv->ports[IMAGE], d, halo);
    }
    in->sums_lacking = true;
    in->rule->matmul_flops = 2 * products;
    return true;
}

static bool size_image(Inference *in, const Convolution *conv, int s, Size places, Size *extent) {
    const Window *window = &conv->windows[s];
    int64_t extra = int_at(in->bound, "output_padding", s);
    if (extra >= max_of(window->stride, window->dilation))
        return refuse(in, "needs `output_padding` below `stride` or `dilation`");
    int64_t added = window->dilation * (window->size - 1) + 1 + extra - 2 * window->before;
    *extent =
        size_add(size_mul(places, fixed_size(window->stride)), fixed_size(added - window->stride));
    if (extent->value < 1)
        return refuse(in, "would have a result of size %" PRId64, extent->value);
    return need_at_most(in, fixed_size(1), *extent);
}

static bool attach_bias(Inference *in, const Convolution *conv) {
    int bias = port_of(in->bound, "bias");
    if (bias < 0)
        return true;
    Port *ports = in->rule->ports.at;
    ports[bias].addend = true;
    ports[bias].dims[0] = ports[conv->ports[conv->made]].dims[conv->batched];
    return need_rank(in, "bias", 1, 1) &&
           need_same_size(in, size_in(&conv->shapes[conv->made], conv->batched),
                          size_of(in, bias, 0), "their channels");
}

enum { TRANSPOSED = 4 };

// The variant is the number of spatial dimensions, or 0 for any, perhaps plus TRANSPOSED.
static bool infer_convolution(Inference *in) {
    bool transposed = in->variant & TRANSPOSED || flag_argument(in->bound, "transposed");
    int rank = 2 + in->variant % TRANSPOSED;
    Part given = transposed ? MAP : IMAGE;
    Convolution *conv = NEW(in->arena, Convolution);
    *conv = (Convolution){.made = transposed ? IMAGE : MAP, .ports = {[FILTERS] = 1}};
    conv->shapes[given] = conv->shapes[conv->made] = *shape_of(in, 0);
    conv->shapes[FILTERS] = *shape_of(in, 1);
    define(in, "transposed", bool_value(transposed));
    int64_t extra[MOST_SPATIAL] = {0};
    if ((rank > 2 && !need_rank(in, "weight", rank, rank)) || !read_geometry(in, conv, given) ||
        !read_spatial(in, "output_padding", conv->spatial, 0, extra, extra))
        return false;
    Shape *made = &conv->shapes[conv->made];
    made->dims[conv->batched] =
        transposed ? saturating_mul(size_of(in, 1, 1).value, int_argument(in->bound, "groups"))
                   : size_of(in, 1, 0).value;
    made->varies[conv->batched] = NULL;
    for (int s = 0, d = conv->batched + 1; s < conv->spatial; s++, d++) {
        Size size = size_of(in, 0, d);
        if (!(transposed ? size_image(in, conv, s, size, &size)
                         : count_places(in, &conv->windows[s], size, false, &size)))
            return false;
        made->dims[d] = size.value, made->varies[d] = size.varies;
    }
    define_dims(in, ((1u << made->dim_count) - 1) & ~(1u << conv->batched));
    return build_rule(in, conv) && attach_bias(in, conv);
}

// The variant is true for the gradient of the filters. `size` is the shape of the result.
static bool infer_convolution_backward(Inference *in) {
    Part grad = flag_argument(in->bound, "transposed") ? IMAGE : MAP;
    Part input = grad == MAP ? IMAGE : MAP, other = in->variant ? input : FILTERS;
    Convolution *conv = NEW(in->arena, Convolution);
    conv->made = in->variant ? FILTERS : input;
    conv->ports[other] = 1;
    conv->shapes[grad] = *shape_of(in, 0);
    conv->shapes[other] = *shape_of(in, 1);
    return read_shape(in, "size", 0, &conv->shapes[conv->made]) && read_geometry(in, conv, grad) &&
           build_rule(in, conv);
}

// The element of the image under element `tap` of the filters, when they are at `place` of the map.
// NULL in the padding, and where another rank has it.
static double *under_tap(const Convolution *conv, const Array *const *parts, const Cursor *place,
                         const Cursor *tap, int64_t first_channel) {
    int64_t index[SG_MAX_DIMS] = {place->index[0]};
    index[conv->batched] = first_channel + tap->index[1];
    for (int s = 0, d = conv->batched + 1; s < conv->spatial; s++, d++) {
        const Window *window = &conv->windows[s];
        int64_t start =
            global_position(parts[MAP], d, place->index[d]) * window->stride - window->before;
        index[d] = local_position(parts[IMAGE], d, start + tap->index[2 + s] * window->dilation);
        if (index[d] < 0)
            return NULL;
    }
    return element_at(parts[IMAGE], index);
}

static void slide_filters(KernelContext *ctx, const Convolution *conv, const Array *const *parts) {
    Array filter = *parts[FILTERS]; // that of one channel of the map
    if (!filter.numel || !parts[IMAGE]->numel)
        return;
    int64_t groups = parts[IMAGE]->dims[conv->batched] / filter.dims[1];
    int64_t per_group = filter.dims[0] / groups;
    filter.numel /= filter.dims[0];
    EACH_ELEMENT(place, parts[MAP]) {
        int64_t channel = place.index[conv->batched];
        EACH_ELEMENT(tap, &filter) {
            double *at[PART_COUNT] = {
                under_tap(conv, parts, &place, &tap, channel / per_group * filter.dims[1]),
                &parts[MAP]->at[place.flat], &filter.at[channel * filter.numel + tap.flat]};
            if (at[IMAGE])
                accumulate(ctx, at[conv->made],
                           *at[(conv->made + 1) % PART_COUNT] * *at[(conv->made + 2) % PART_COUNT]);
        }
    }
}

static void convolve(KernelContext *ctx) {
    const Convolution *conv = ctx->bound->detail;
    const Array *parts[PART_COUNT], *bias = input_named(ctx, "bias");
    for (Part part = IMAGE; part < PART_COUNT; part++)
        parts[part] = part == conv->made ? ctx->out : &ctx->in[conv->ports[part]];
    start_sums(ctx, ctx->out);
    slide_filters(ctx, conv, parts);
    if (bias)
        EACH_ELEMENT(at, ctx->out)
    ctx->out->at[at.flat] += bias->at[at.index[conv->batched]];
}

#include "ops/lib/convolution.inc"
