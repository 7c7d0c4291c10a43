// Building a rule: its factors, ports and linearities.
#include "ops/infer.h"
#include "ops/library.h"
#include "ops/promote.h"

static int add_factor(Inference *in, Size size, FactorKind kind, sg_reduction reduction) {
    PUSH(in->arena, in->rule->factors,
         (Factor){.size = size.value, .varies = size.varies, .kind = kind, .reduction = reduction});
    return (int)in->rule->factors.count - 1;
}

int free_factor(Inference *in, Size size) {
    return add_factor(in, size, FACTOR_FREE, SG_COMPLETE);
}

int whole_factor(Inference *in, Size size) {
    return add_factor(in, size, FACTOR_WHOLE, SG_COMPLETE);
}

int reduced_factor(Inference *in, Size size, sg_reduction reduction) {
    return add_factor(in, size, FACTOR_REDUCED, reduction);
}

void attach(Inference *in, int port, int dim, int factor) {
    if (factor == NO_FACTOR || dim >= rank_of(in, port))
        return;
    RuleDim *rule_dim = &in->rule->ports.at[port].dims[dim];
    if (rule_dim->count == SG_MAX_DIMS)
        in->too_many_dims = true;
    else
        rule_dim->factors[rule_dim->count++] = factor;
}

Frame frame_of(Inference *in, const Shape *shape) {
    Frame frame = {.count = shape->dim_count};
    for (int d = 0; d < frame.count; d++)
        frame.factors[d] = free_factor(in, size_in(shape, d));
    return frame;
}

Frame frame_input(Inference *in, int port) {
    Frame frame = frame_of(in, shape_of(in, port));
    for (int d = 0; d < frame.count; d++)
        attach(in, port, d, frame.factors[d]);
    return frame;
}

void frame_mark(Inference *in, const Frame *frame, unsigned dims, FactorKind kind,
                sg_reduction reduction, unsigned adjustments) {
    for (int d = 0; d < frame->count; d++)
        if (has_bit(dims, d)) {
            Factor *factor = factor_at(in, frame->factors[d]);
            factor->kind = kind;
            factor->reduction = reduction;
            factor->adjustments |= adjustments | (kind == FACTOR_STAGED ? SG_ADJUST_STAGES : 0);
        }
}

bool broadcast_shapes(Inference *in, Shape *shape, const Shape *other) {
    int dim_count = other->dim_count;
    Shape wider = {.dim_count = (int)max_of(shape->dim_count, dim_count)};
    for (int back = 1; back <= wider.dim_count; back++) {
        Size a = back <= shape->dim_count ? size_in(shape, shape->dim_count - back) : fixed_size(1);
        Size b = back <= dim_count ? size_in(other, dim_count - back) : fixed_size(1);
        if (!is_one(a) && !is_one(b) && !need_same_size(in, a, b, "a size to broadcast"))
            return false;
        wider.dims[wider.dim_count - back] = (is_one(a) ? b : a).value;
        wider.varies[wider.dim_count - back] = (is_one(a) ? b : a).varies;
    }
    *shape = wider;
    return true;
}

bool attach_frame(Inference *in, int port, int dim_count, const Frame *frame) {
    if (dim_count > frame->count)
        return refuse(in, "cannot broadcast %s to %d dimensions",
                      shape_text(in->arena, shape_of(in, port)), frame->count);
    for (int d = 0; d < dim_count; d++) {
        int factor = frame->factors[frame->count - dim_count + d];
        Size size = size_of(in, port, d);
        Size wanted = factor_size(in, factor);
        if (is_one(size) && !is_one(wanted))
            continue;
        if (!need_same_size(in, wanted, size, "a size to broadcast"))
            return false;
        attach(in, port, d, factor);
    }
    return true;
}

bool attach_exactly(Inference *in, int port, const Frame *frame) {
    if (port < 0)
        return true;
    const char *name = name_of_input(in->bound, port);
    Shape wanted = {.dim_count = frame->count};
    bool fits = rank_of(in, port) == frame->count;
    for (int d = 0; d < frame->count; d++) {
        wanted.dims[d] = factor_at(in, frame->factors[d])->size;
        fits &= wanted.dims[d] == size_of(in, port, d).value;
    }
    if (!fits)
        return refuse(in, "needs `%s` to have the shape %s, not %s", name,
                      shape_text(in->arena, &wanted), shape_text(in->arena, shape_of(in, port)));
    for (int d = 0; d < frame->count; d++) {
        if (!need_same_size(in, factor_size(in, frame->factors[d]), size_of(in, port, d), "a size"))
            return false;
        attach(in, port, d, frame->factors[d]);
    }
    return true;
}

bool broadcast_inputs(Inference *in, Frame *frame) {
    Shape shape = {0};
    for (int port = 0; port < in->rule->input_count; port++)
        if (!broadcast_shapes(in, &shape, shape_of(in, port)))
            return false;
    *frame = frame_of(in, &shape);
    for (int port = 0; port < in->rule->input_count; port++)
        attach_frame(in, port, rank_of(in, port), frame);
    return true;
}

static int add_port(Inference *in, sg_dtype dtype) {
    PUSH(in->arena, in->rule->ports, (Port){.shape = NEW(in->arena, Shape), .dtype = dtype});
    return (int)in->rule->ports.count - 1;
}

int add_dim(Inference *in, int port, int factor) {
    Shape *shape = (Shape *)shape_of(in, port); // a result's is its own until the rule is finished
    if (shape->dim_count == SG_MAX_DIMS) {
        in->too_many_dims = true;
        return SG_MAX_DIMS;
    }
    attach(in, port, shape->dim_count++, factor);
    return shape->dim_count - 1;
}

int add_result(Inference *in, sg_dtype dtype, const Frame *frame) {
    int port = add_port(in, dtype);
    in->rule->result_count++;
    for (int d = 0; frame && d < frame->count; d++)
        add_dim(in, port, frame->factors[d]);
    return port;
}

int add_result_like(Inference *in, sg_dtype dtype, int port) {
    int result = add_result(in, dtype, NULL);
    for (int d = 0; d < rank_of(in, port); d++) {
        add_dim(in, result, NO_FACTOR);
        in->rule->ports.at[result].dims[d] = in->rule->ports.at[port].dims[d];
    }
    return result;
}

int add_statistic(Inference *in, const char *name, sg_reduction reduction, const Frame *frame,
                  int width) {
    int port = add_port(in, wide_dtype(dtype_of(in, 0)));
    in->rule->ports.at[port].name = name;
    in->rule->ports.at[port].reduction = reduction;
    for (int d = 0; d < frame->count; d++) {
        bool staged = factor_at(in, frame->factors[d])->kind == FACTOR_STAGED;
        add_dim(in, port, staged ? NO_FACTOR : frame->factors[d]);
    }
    if (width > 1)
        add_dim(in, port, whole_factor(in, fixed_size(width)));
    return port;
}

// The reductions whose partial values survive a change of type. A sum of narrow integers may wrap
// around, which a wider type would undo, and 8-bit floats have too few digits to add up.
static unsigned surviving(sg_dtype from, sg_dtype to) {
    const unsigned arithmetic = 1 << SG_SUM | 1 << SG_PROD, order = 1 << SG_MAX | 1 << SG_MIN;
    if (from == SG_BOOL || to == SG_BOOL)
        return from == to ? MONOTONE : 0;
    if (sg_dtype_is_complex(from) || sg_dtype_is_complex(to))
        return surviving(sg_dtype_real(from), sg_dtype_real(to)) & LINEAR;
    if (from != to && (to == SG_F8E4M3 || to == SG_F8E5M2))
        return sg_dtype_is_float(from) ? order : 0;
    if (sg_dtype_is_float(from))
        return sg_dtype_is_float(to) ? LINEAR | arithmetic | order : 0;
    if (from == to)
        return arithmetic | order;
    return from == SG_I64 || from == SG_I32 ? 1 << SG_SUM : 0;
}

void add_linearity(Inference *in, Linearity linearity) {
    sg_dtype result = dtype_of(in, in->rule->input_count);
    EACH (input, linearity.inputs) {
        linearity.reductions &= surviving(dtype_of(in, *input), result);
        if (promote_pair(dtype_of(in, *input), result) != result)
            linearity.barred_axes = ALL_AXES;
    }
    if (linearity.reductions && linearity.inputs.count)
        PUSH(in->arena, in->rule->linearities, linearity);
}

void pass(Inference *in, unsigned reductions, int first, int count) {
    Linearity linearity = {.reductions = reductions};
    for (int input = first; input < first + count; input++)
        PUSH(in->arena, linearity.inputs, input);
    add_linearity(in, linearity);
    if (reductions == MOVES && first == 0)
        in->bound->carried = (unsigned)count;
}

void mark_view(Inference *in) {
    in->rule->is_view = true;
    pass(in, MOVES, 0, 1);
}

bool bound_index(Inference *in, int port, Size size) {
    in->bound->domains[port] = within(0, (double)max_of(least_size(size), size.value > 0));
    return size.value || !shape_numel(shape_of(in, port)) || in->builder->library->on_shards ||
           refuse(in, "cannot index a dimension that is empty");
}
