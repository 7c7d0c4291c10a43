// The edge between the runtime's operands and the reference kernels' arrays.
#include "ops/reference.h"

#include "ops/body.h"
#include "ops/interpret.h"
#include "ops/library.h"

#include <string.h>

enum {
    NEEDS_PLACE = SG_ADJUST_MASK | SG_ADJUST_POSITION | SG_ADJUST_COUNT | SG_ADJUST_SEED,
};

static double load_element(const sg_operand *operand, int64_t i) {
    switch (operand->dtype) {
    case SG_I64:
        return (double)((const int64_t *)operand->data)[i];
    case SG_I32:
        return ((const int32_t *)operand->data)[i];
    case SG_I16:
        return ((const int16_t *)operand->data)[i];
    case SG_I8:
        return ((const int8_t *)operand->data)[i];
    case SG_U8:
    case SG_BOOL:
        return ((const uint8_t *)operand->data)[i];
    default:
        return ((const double *)operand->data)[i];
    }
}

static void store_element(const sg_operand *operand, int64_t i, double x) {
    switch (operand->dtype) {
    case SG_I64:
        ((int64_t *)operand->data)[i] = whole_number(x);
        break;
    case SG_I32:
        ((int32_t *)operand->data)[i] = (int32_t)whole_number(x);
        break;
    case SG_I16:
        ((int16_t *)operand->data)[i] = (int16_t)whole_number(x);
        break;
    case SG_I8:
    case SG_U8:
        ((uint8_t *)operand->data)[i] = (uint8_t)whole_number(x);
        break;
    case SG_BOOL:
        ((uint8_t *)operand->data)[i] = x != 0;
        break;
    default:
        ((double *)operand->data)[i] = x;
    }
}

static void place(Arena *arena, const sg_operand *operand, Array *array) {
    for (int d = 0; operand->mesh && d < operand->dim_count; d++) {
        array->global_dims[d] = operand->global_shape[d];
        if (operand->shape[d] == operand->global_shape[d])
            continue;
        sg_indices held;
        sg_operand_indices(operand, d, &held);
        int64_t *positions = NEW_ARRAY(arena, int64_t, operand->shape[d] + 1);
        for (int64_t i = 0; i < operand->shape[d]; i++)
            positions[i] = sg_indices_global(&held, i);
        array->positions[d] = positions;
    }
}

static Array *arrays_for(const Work *work, const sg_operand *operands, int count) {
    Array *arrays = NEW_ARRAY(work->arena, Array, count);
    for (int i = 0; i < count; i++) {
        const sg_operand *operand = &operands[i];
        arrays[i] = array_new(work->arena, operand->dtype, operand->dim_count, operand->shape);
        if (work->adjustments & NEEDS_PLACE || work->bound->body)
            place(work->arena, operand, &arrays[i]);
    }
    return arrays;
}

// On all ranks but one, the numbers that would be added to a partial sum are zero.
static const Bound *without_scalars(Arena *arena, const Bound *bound) {
    Bound *copy = arena_copy(arena, bound, sizeof *bound);
    copy->values.at = arena_copy(arena, bound->values.at, bound->values.count * sizeof(Named));
    EACH (named, copy->values)
        if (named->is_operand)
            named->value = named->value.kind == VALUE_REAL ? real_value(0) : int_value(0);
    return copy;
}

const char *reference_run(const Call *call, const sg_call *step) {
    Arena *arena = arena_new();
    Diag diag = {.arena = arena};
    Builder builder = {graph_new(arena), &diag, library_new(arena), SG_F64, PHASE_FORWARD};
    builder.library->on_shards = true;
    Work work = {.arena = arena,
                 .builder = &builder,
                 .bound = bound_of(call),
                 .input_count = step->input_count,
                 .stage = step->stage,
                 .stage_count = step->stage_count ? step->stage_count : 1,
                 .adjustments = step->adjustments,
                 .seed = step->seed};
    if (step->adjustments & SG_ADJUST_ONCE && !step->first_summand)
        work.bound = without_scalars(arena, work.bound);
    work.in = arrays_for(&work, step->inputs, step->input_count);
    work.out = arrays_for(&work, step->outputs, step->output_count);
    for (int i = 0; i < step->input_count; i++)
        for (int64_t e = 0; e < work.in[i].numel; e++)
            work.in[i].at[e] = load_element(&step->inputs[i], e);
    interpret(&work);
    for (int i = 0; i < step->output_count; i++)
        for (int64_t e = 0; e < work.out[i].numel; e++)
            store_element(&step->outputs[i], e, work.out[i].at[e]);
    arena_free(arena);
    return work.problem;
}

bool reference_exists(const Call *call) {
    const Bound *bound = bound_of(call);
    const OpDef *def = bound->call.def;
    if (!bound->body)
        return def->kernel || def->unary || def->formula || def->decomposition.count;
    EACH (op, bound->body->ops)
        if (!reference_exists((*op)->call))
            return false;
    return true;
}

Domain reference_domain(const Call *call, int input) {
    return bound_of(call)->domains[input];
}

bool reference_carries(const Call *call, int input) {
    return (unsigned)input < bound_of(call)->carried;
}
