// An op takes complex operands wherever its rule says that it is linear. Its kernel runs on the
// real plane and on the imaginary plane of each such group of operands, in every combination, and
// each imaginary plane multiplies that run's results by i:
//
//     add(a, b)     linear a+b            add(re a, re b) + i add(im a, im b)
//     mul(a, b)     linear a; linear b    mul(re a, re b) + i mul(im a, re b) + i mul(re a, im b)
//                                         - mul(im a, im b)
//
// An operand in several groups, such as a bias, is zero in the imaginary planes of all but its
// first.
#include "ops/planes.h"

enum { MOST_GROUPS = 8 };

typedef struct Planes {
    int group_count;
    unsigned *groups; // by input, one bit each
    unsigned scalars; // the groups that add a number, which is real
} Planes;

static bool needs_group(const Inference *in, const Planes *planes, int port) {
    return sg_dtype_is_complex(dtype_of(in, port)) && !planes->groups[port];
}

bool planes_find(Inference *in) {
    Rule *rule = in->rule;
    bool has_complex = false;
    EACH (port, rule->ports)
        has_complex |= sg_dtype_is_complex(port->dtype);
    if (!has_complex || in->bound->def->knows_complex || !in->bound->def->file)
        return true;
    Planes *planes = NEW(in->arena, Planes);
    planes->groups = NEW_ARRAY(in->arena, unsigned, rule->input_count);
    EACH (linearity, rule->linearities) {
        bool is_needed = false;
        EACH (input, linearity->inputs)
            is_needed |= needs_group(in, planes, *input);
        if (!is_needed || !has_bit(linearity->reductions, SG_SUM))
            continue;
        if (planes->group_count == MOST_GROUPS)
            return refuse_as(in, TAG_LIMIT, "multiplies at most %d complex operands", MOST_GROUPS);
        EACH (input, linearity->inputs)
            planes->groups[*input] |= 1u << planes->group_count;
        planes->scalars |= (unsigned)linearity->adds_scalar << planes->group_count++;
    }
    bool fits = planes->group_count || !rule->input_count || rule->linearities.count;
    for (int port = 0; port < rule->input_count; port++)
        fits &= !needs_group(in, planes, port);
    if (!fits) {
        refuse_as(in, TAG_UNSUPPORTED, "takes no complex numbers here");
        return diag_help(in->builder->diag, "apply it to `real` and `imag`, or to `abs`");
    }
    rule->matmul_flops *= 1 << planes->group_count;
    in->bound->planes = planes;
    return true;
}

// `imaginary` has the array's groups that take their imaginary plane, and `first` its first group.
static Array plane_of(const KernelContext *ctx, Array array, unsigned imaginary, unsigned first) {
    const double *real = array.at;
    if (imaginary == first && imaginary && array.imaginary) {
        array.at = array.imaginary;
    } else if (imaginary) {
        array.at = NEW_ARRAY(ctx->arena, double, array.numel);
        for (int64_t i = 0; i < array.numel; i++)
            array.at[i] = is_gap(ctx, real[i]) ? NAN : 0;
    }
    array.dtype = sg_dtype_real(array.dtype);
    array.imaginary = NULL;
    return array;
}

void planes_run(KernelContext *ctx, void (*run)(KernelContext *ctx)) {
    const Planes *planes = ctx->bound->planes;
    int result_count = ctx->stage == ctx->stage_count - 1 ? ctx->bound->rule->result_count : 1;
    Array *in = NEW_ARRAY(ctx->arena, Array, ctx->input_count);
    Array *out = NEW_ARRAY(ctx->arena, Array, result_count);
    for (unsigned choice = 0; choice < 1u << planes->group_count && !ctx->error; choice++) {
        KernelContext real = *ctx;
        real.in = in, real.out = out;
        real.bound =
            choice & planes->scalars ? without_scalars(ctx->arena, ctx->bound) : ctx->bound;
        for (int i = 0; i < ctx->input_count; i++)
            in[i] = plane_of(ctx, ctx->in[i], choice & planes->groups[i],
                             planes->groups[i] & -planes->groups[i]);
        for (int r = 0; r < result_count; r++) {
            out[r] = plane_of(ctx, ctx->out[r], 0, 0);
            out[r].at = NEW_ARRAY(ctx->arena, double, out[r].numel);
        }
        run(&real);
        ctx->error = real.error;
        int power = __builtin_popcount(choice);
        for (int r = 0; r < result_count; r++) {
            double *sum = power % 2 ? ctx->out[r].imaginary : ctx->out[r].at;
            for (int64_t i = 0; sum && i < out[r].numel; i++)
                sum[i] += power & 2 ? -out[r].at[i] : out[r].at[i];
        }
    }
}
