// What the script of a technique calls where ranks communicate. shard/program.c makes moves of
// them.
#include "ops/infer.h"
#include "ops/library.h"
#include "ops/notation.h"

static bool need_technique(Inference *in) {
    if (in->builder->library->ways)
        return true;
    refuse_as(in, TAG_UNSUPPORTED, "is only for the op library's own techniques");
    return diag_help(in->builder->diag, "a plan asks for a collective by pinning a tensor");
}

static bool infer_slots(Inference *in) {
    int dim;
    if (!need_technique(in) || !need_rank(in, "input", 1, SG_MAX_DIMS) ||
        !read_dim(in, "dim", rank_of(in, 0), &dim) || !need_fixed(in, size_of(in, 0, dim)))
        return false;
    Frame frame = frame_input(in, 0);
    int64_t size = size_of(in, 0, dim).value, ways = in->builder->library->ways;
    frame.factors[dim] =
        whole_factor(in, fixed_size(in->variant == COLLECTIVE_SLOTS ? size * ways : size / ways));
    add_result(in, dtype_of(in, 0), &frame);
    pass(in, MOVES, 0, 1);
    in->rule->kind = SG_VIEW;
    in->rule->collective = (Collective)in->variant;
    return true;
}

static bool infer_collective(Inference *in) {
    Frame frame = frame_input(in, 0);
    int result = add_result(in, dtype_of(in, 0), &frame);
    if (is_given(in->bound, "op"))
        in->rule->ports.at[result].reduction = reduction_named(argument(in->bound, "op")->string);
    in->rule->collective = (Collective)in->variant;
    return need_technique(in);
}

#include "ops/lib/collectives.inc"
