// The ops that a training step adds to a model.
#include "ops/kernel.h"
#include "ops/lib/elementwise.h"
#include "ops/library.h"
#include "ops/promote.h"

#include <string.h>

// These inputs are like the first, element by element, and any other is a scalar. Each but `grad`,
// and `param` where it only lends its value, gets a result in its own buffer.
static bool update_in_place(Inference *in, const char *only_read) {
    static const char *const scalars[] = {"step", "scale", "lr"};
    Frame frame = frame_input(in, 0);
    for (int port = 0; port < in->rule->input_count; port++) {
        const char *name = name_of_input(in->bound, port);
        bool is_scalar = false;
        for (size_t i = 0; i < COUNT_OF(scalars); i++)
            is_scalar |= !strcmp(name, scalars[i]);
        if (is_scalar ? !need_rank(in, name, 0, 0) : port && !attach_exactly(in, port, &frame))
            return false;
        if (!is_scalar && strcmp(name, only_read) != 0) {
            int result = add_result(in, dtype_of(in, port), &frame);
            in->rule->ports.at[port].written_by = 1 + result - in->rule->input_count;
        }
    }
    return true;
}

static bool infer_optimizer(Inference *in) {
    return update_in_place(in, "grad");
}

static bool infer_master_copy(Inference *in) {
    return update_in_place(in, "param");
}

static bool infer_sum_of_squares(Inference *in) {
    Frame frame = frame_input(in, 0);
    sg_dtype wide = wide_dtype(dtype_of(in, 0));
    frame_mark(in, &frame, ~0u, FACTOR_REDUCED, SG_SUM, 0);
    define(in, "wide", string_value(sg_dtype_name(wide)));
    add_result(in, wide, NULL);
    return true;
}

// A running sum stalls in a narrow type: at 256 ones in bf16. `backward` sets a gradient's type.
static bool infer_over_microbatches(Inference *in) {
    if (in->variant == SG_ACCUMULATE && in->builder->phase == PHASE_FORWARD &&
        sg_dtype_size(dtype_of(in, 0)) < sg_dtype_size(SG_F32))
        return APPLY(in->builder, &in->answer, "to", *argument(in->bound, "input"),
                     string_value("f32")) &&
               APPLY(in->builder, &in->answer, "accumulate", in->answer);
    Frame frame = frame_input(in, 0);
    add_result(in, dtype_of(in, 0), &frame);
    pass(in, LINEAR, 0, 1);
    in->rule->kind = (sg_op_kind)in->variant;
    return true;
}

#include "ops/lib/training.inc"
