#include "partial.h"

#include "placement.h"

const int sg_first_coords[SG_MAX_AXES] = {0};

sg_reduction sg_pending_reduction(const sg_operand *shard) {
    for (int axis = 0; axis < shard->mesh->axis_count; axis++) {
        sg_reduction reduction = shard->layout[axis].reduction;
        if (reduction)
            return reduction == SG_AVG ? SG_SUM : reduction;
    }
    return SG_COMPLETE;
}

static int averaged_over(const sg_placement *placement, int axis_size) {
    int sharers = placement->reduction == SG_AVG ? sg_sharers(placement, axis_size) : 1;
    return sharers ? sharers : 1;
}

int sg_pending_divisor(const sg_operand *shard) {
    int divisor = 1;
    for (int axis = 0; axis < shard->mesh->axis_count; axis++)
        divisor *= averaged_over(&shard->layout[axis], shard->mesh->sizes[axis]);
    return divisor;
}

uint64_t sg_identity_bits(sg_dtype dtype, sg_reduction reduction) {
    static const struct {
        uint64_t one, lowest, highest;
    } bits[SG_DTYPE_COUNT] = {
        [SG_F64] = {0x3ff0000000000000, 0xfff0000000000000, 0x7ff0000000000000},
        [SG_F32] = {0x3f800000, 0xff800000, 0x7f800000},
        [SG_F16] = {0x3c00, 0xfc00, 0x7c00},
        [SG_BF16] = {0x3f80, 0xff80, 0x7f80},
        [SG_F8E4M3] = {0x38, 0xfe, 0x7e},
        [SG_F8E5M2] = {0x3c, 0xfc, 0x7c},
        [SG_I64] = {1, 0x8000000000000000, INT64_MAX},
        [SG_I32] = {1, 0x80000000, INT32_MAX},
        [SG_I16] = {1, 0x8000, INT16_MAX},
        [SG_I8] = {1, 0x80, INT8_MAX},
        [SG_U8] = {1, 0, UINT8_MAX},
        [SG_BOOL] = {1, 0, 1},
    };
    if (reduction == SG_PROD || reduction == SG_ALL)
        return bits[dtype].one;
    return reduction == SG_MAX ? bits[dtype].lowest : reduction == SG_MIN ? bits[dtype].highest : 0;
}

bool sg_is_first_summand(const sg_operand *shard) {
    for (int axis = 0; axis < shard->mesh->axis_count; axis++) {
        int sharers = sg_sharers(&shard->layout[axis], shard->mesh->sizes[axis]);
        if (shard->layout[axis].reduction == SG_SUM && sharers && shard->coords[axis] % sharers)
            return false;
    }
    return true;
}

// An axis that was not partial. Ranks that held the same values can all keep them, unless they are
// to be summed or multiplied.
static void become_partial(Contribution *contribution, const sg_placement *from,
                           const sg_operand *to, int axis) {
    int size = to->mesh->sizes[axis];
    int before = sg_sharers(from, size), after = sg_sharers(&to->layout[axis], size);
    int alike = after && after < before ? after : before;
    sg_reduction reduction = to->layout[axis].reduction;
    if (reduction != SG_SUM && reduction != SG_PROD && reduction != SG_AVG)
        return;
    if (from->holders)
        contribution->keeps &= to->coords[axis] == from->holders[0];
    else if (!before)
        contribution->from_filter |= 1U << axis;
    else if (!after && !from->pieces)
        contribution->to_filter |= 1U << axis;
    else if (reduction == SG_AVG)
        contribution->multiplier /= alike;
    else
        contribution->keeps &= to->coords[axis] % alike == 0;
}

Contribution sg_contribution(const sg_placement *from, const sg_operand *to) {
    Contribution contribution = {.keeps = true, .multiplier = sg_pending_divisor(to), .divisor = 1};
    for (int axis = 0; axis < to->mesh->axis_count; axis++) {
        if (from[axis].reduction)
            contribution.divisor *= averaged_over(&from[axis], to->mesh->sizes[axis]);
        else
            become_partial(&contribution, &from[axis], to, axis);
    }
    return contribution;
}
