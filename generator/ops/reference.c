// The edge between the runtime's operands and the reference kernels' arrays.
#include "ops/reference.h"

#include "core/placement.h"
#include "ops/body.h"
#include "ops/interpret.h"
#include "shardgen/convert.h"

enum {
    NEEDS_PLACE =
        SG_ADJUST_MASK | SG_ADJUST_POSITION | SG_ADJUST_COUNT | SG_ADJUST_SEED | SG_ADJUST_HALO,
};

static void place(Arena *arena, const sg_operand *operand, Array *array) {
    for (int d = 0; operand->mesh && d < operand->dim_count; d++) {
        array->global_dims[d] = operand->global_shape[d];
        if (operand->shape[d] == operand->global_shape[d])
            continue;
        bool is_ragged = !d && sg_expert_axes(operand->mesh, operand->layout);
        sg_indices held;
        sg_operand_indices(operand, d, &held);
        int64_t *positions = NEW_ARRAY(arena, int64_t, operand->shape[d] + 1);
        for (int64_t i = 0; i < operand->shape[d]; i++)
            positions[i] = is_ragged ? i : sg_indices_global(&held, i);
        array->positions[d] = positions;
    }
}

static Array *arrays_for(const KernelContext *ctx, const sg_operand *operands, int count) {
    Array *arrays = NEW_ARRAY(ctx->arena, Array, count);
    for (int i = 0; i < count; i++) {
        const sg_operand *operand = &operands[i];
        arrays[i] = array_new(ctx->arena, operand->dtype, operand->dim_count, operand->shape);
        if (ctx->adjustments & NEEDS_PLACE || ctx->bound->body)
            place(ctx->arena, operand, &arrays[i]);
    }
    return arrays;
}

// Operands have the two parts of a complex number side by side, and arrays have them apart.
static void read_operand(const Array *array, const sg_operand *operand) {
    const double(*pairs)[2] = (const double(*)[2])operand->data;
    if (!array->imaginary)
        sg_convert(array->at, SG_F64, operand->data, operand->dtype, (size_t)array->numel);
    for (int64_t i = 0; array->imaginary && i < array->numel; i++)
        array->at[i] = pairs[i][0], array->imaginary[i] = pairs[i][1];
}

static void write_operand(const sg_operand *operand, const Array *array) {
    double(*pairs)[2] = operand->data;
    if (!array->imaginary)
        sg_convert(operand->data, operand->dtype, array->at, SG_F64, (size_t)array->numel);
    for (int64_t i = 0; array->imaginary && i < array->numel; i++)
        pairs[i][0] = array->at[i], pairs[i][1] = array->imaginary[i];
}

const char *reference_run(Interpreter *interpreter, const Call *call, const sg_call *step) {
    Arena *arena = arena_new();
    KernelContext ctx = {.arena = arena,
                         .interpreter = interpreter,
                         .bound = bound_at_sizes(arena, call->bound, step->sizes),
                         .input_count = step->input_count,
                         .stage = step->stage,
                         .stage_count = step->stage_count ? step->stage_count : 1,
                         .adjustments = step->adjustments,
                         .seed = step->seed,
                         .sizes = step->sizes};
    // On all ranks but one, the numbers that would be added to a partial sum are zero.
    if (step->adjustments & SG_ADJUST_ONCE && !step->first_summand)
        ctx.bound = without_scalars(arena, ctx.bound);
    ctx.in = arrays_for(&ctx, step->inputs, step->input_count);
    ctx.out = arrays_for(&ctx, step->outputs, step->output_count);
    for (int i = 0; i < step->input_count; i++)
        read_operand(&ctx.in[i], &step->inputs[i]);
    interpret(&ctx);
    for (int i = 0; i < step->output_count; i++)
        write_operand(&step->outputs[i], &ctx.out[i]);
    arena_free(arena);
    return ctx.error;
}

bool reference_exists(const Call *call) {
    const BoundCall *bound = call->bound;
    const OpDef *def = bound->def;
    if (!bound->body)
        return def->kernel || def->unary || def->formula || def->decomposition.count;
    EACH (op, bound->body->ops)
        if (!reference_exists((*op)->call))
            return false;
    return true;
}
