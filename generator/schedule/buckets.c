// A *unit* is the gathers of one layer's parameters in one pass, or the reductions of its
// gradients; outside the layers it is one collective. Units take turns, as in FSDP:
//
// - Gathers start where the unit before is first needed.
// - Reductions start once the last is ready. What reads their results waits for the next unit.
//
//     gather 2, backward 3, reduce 3, gather 1, backward 2, accumulate 3, reduce 2, gather 0, ...
//
// A unit that is small beside another, as a norm's weight is, does not count as its neighbour. An
// activation that is gathered again for the backward pass starts one product ahead.
//
// Each step gets a *slot*: the index of the step that it goes just before. Within a slot come local
// steps, then collectives, then the local steps that read those, and so on by *rank*. Collectives
// of one unit, kind and group that end up side by side are a bucket.
#include "schedule/buckets.h"

#include "base/numbers.h"
#include "schedule/steps.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef struct Unit {
    const Scope *layer;
    size_t first, last; // the indices of its collectives that wait for no other
    int64_t bytes;
    const struct Unit *neighbour; // the one before for gathers, and after for reductions
} Unit;

typedef struct Seat {
    Step *step;
    size_t slot;
    int rank; // INT_MAX: it stays
    const Tensor
        *sum; // the parameter whose gradient or next value it is on the way to, if only that
    const Unit *unit; // that it, or a collective before it, belongs to
    const Unit *turn; // of a reduction: the unit at whose slot it goes; NULL: the end of the pass
    size_t earliest;  // of a step on a parameter: the least slot that it can have
} Seat;

typedef VEC(Unit *) Units;

static Seat *maker_of(Seat *seats, const Step *step, int input) {
    const Step *maker = step->inputs[input]->made_by;
    return maker && maker->program == step->program ? &seats[maker->index] : NULL;
}

// Follows each gradient and next value back through the steps that work on tensors of its size.
static void find_sums(Arena *arena, const Plan *plan, Seat *seats) {
    const Tensor **ends = NEW_ARRAY(arena, const Tensor *, plan->tensors.count);
    EACH (entry, plan->graph->tensors) {
        const Tensor *tensor = *entry;
        if (tensor->role == SG_PARAM && tensor->gradient)
            ends[tensor->gradient->index] =
                ends[(tensor->update ? tensor->update : tensor->gradient)->index] = tensor;
        else if (tensor->producer && tensor->producer->call->rule->kind == SG_ACCUMULATE)
            ends[tensor->index] = tensor->producer->param;
    }
    const Tensor **sums = NEW_ARRAY(arena, const Tensor *, plan->values.count), mixed = {0};
    for (size_t at = plan->steps.count; at--;) {
        const Step *step = plan->steps.at[at];
        const TensorValue *made = step->outputs[0];
        const Tensor *sum = sums[made->index] ? sums[made->index] : ends[made->tensor->index];
        sum = step->output_count == 1 && !made->param ? sum : NULL;
        seats[at].sum = sum = sum == &mixed || step->phase == PHASE_FORWARD ? NULL : sum;
        for (int i = 0; i < step->input_count; i++) {
            const Tensor **known = &sums[step->inputs[i]->index];
            bool is_term =
                sum && shape_numel(step->inputs[i]->tensor->shape) == shape_numel(sum->shape);
            if (maker_of(seats, step, i))
                *known = is_term && (!*known || *known == sum) ? sum : &mixed;
        }
    }
}

static int compare_lasts(const void *left, const void *right) {
    const Unit *a = *(Unit *const *)left, *b = *(Unit *const *)right;
    return (a->last > b->last) - (a->last < b->last);
}

// Of the steps from `start` up to `end`, which are one program. `of_layer` is all NULL, before and
// after.
static void find_units(Arena *arena, Unit **of_layer, Seat *seats, size_t start, size_t end,
                       bool gathers) {
    Units units = {0};
    for (Seat *seat = seats + start; seat < seats + end; seat++) {
        const Step *step = seat->step;
        const Tensor *param = gathers ? step->outputs[0]->param : seat->sum;
        for (int i = 0; param && i < step->input_count; i++) {
            const Seat *maker = maker_of(seats, step, i);
            if (maker && maker->unit && (gathers || maker->sum))
                seat->unit = maker->unit;
        }
        if (!param || seat->unit || !step_is_collective(step))
            continue;
        const Scope *layer = param->scope->layer;
        Unit *unit = layer ? of_layer[layer->index] : NULL;
        if (!unit) {
            unit = arena_copy(arena, &(Unit){layer, .first = step->index}, sizeof *unit);
            PUSH(arena, units, unit);
        }
        if (layer)
            of_layer[layer->index] = unit;
        unit->last = step->index;
        unit->bytes = saturating_add(unit->bytes, step->move->bytes);
        seat->unit = seat->turn = unit;
    }
    if (!gathers && units.count)
        qsort(units.at, units.count, sizeof *units.at, compare_lasts);
    for (size_t i = 0; i < units.count; i++) {
        size_t other = i;
        for (int64_t passed = 0;
             other < units.count && (other == i || passed < units.at[i]->bytes / 4);) {
            other += gathers ? (size_t)-1 : 1;
            passed = saturating_add(passed, other < units.count ? units.at[other]->bytes : 0);
        }
        units.at[i]->neighbour = other < units.count ? units.at[other] : NULL;
        if (units.at[i]->layer)
            of_layer[units.at[i]->layer->index] = NULL;
    }
}

// The forward pass's kernels stay in the order of the model's statements, which model code follows.
static void advance_gathers(Seat *seats, size_t start, size_t end) {
    for (Seat *seat = seats + start; seat < seats + end; seat++) {
        const Step *step = seat->step;
        const Seat *maker = step->outputs[0]->param ? maker_of(seats, step, 0) : NULL;
        seat->earliest = step->phase == PHASE_FORWARD && step_is_kernel(step) ? step->index + 1
                         : maker                                              ? maker->earliest
                                                                              : start;
        if (!step->outputs[0]->param || !step_is_collective(step))
            continue;
        const Unit *unit = seat->unit;
        size_t ahead = unit->neighbour ? unit->neighbour->first : start;
        seat->slot = seat->earliest <= ahead         ? ahead
                     : seat->earliest <= unit->first ? unit->first
                                                     : seat->slot;
        seat->rank = 0;
    }
    for (size_t at = end; at-- > start;) {
        Seat *maker = seats[at].step->outputs[0]->param ? maker_of(seats, seats[at].step, 0) : NULL;
        if (maker && !seats[at].rank && maker->slot >= seats[at].slot) {
            maker->slot = seats[at].slot;
            maker->rank = 0;
        }
    }
}

// Whether its operands are there by `slot`, or are made again by light steps that can go there too.
static bool can_advance(Seat *seats, const Seat *seat, size_t slot, int depth) {
    for (int i = 0; i < seat->step->input_count; i++) {
        const Seat *maker = maker_of(seats, seat->step, i);
        if (maker && maker->slot >= slot &&
            (!depth || !maker->step->is_rerun || maker->step->matmul_flops ||
             step_is_collective(maker->step) || !can_advance(seats, maker, slot, depth - 1)))
            return false;
    }
    return true;
}

static void advance(Seat *seats, Seat *seat, size_t slot) {
    seat->slot = slot;
    seat->rank = 0;
    for (int i = 0; i < seat->step->input_count; i++) {
        Seat *maker = maker_of(seats, seat->step, i);
        if (maker && (maker->slot > slot || (maker->slot == slot && maker->rank)))
            advance(seats, maker, slot);
    }
}

static void advance_regathers(Arena *arena, Seat *seats, size_t start, size_t end) {
    enum { MOST_LIGHT_STEPS = 4 }; // in a row: a norm, its weight, a cast and a view
    const Seat *product = NULL;
    for (Seat *seat = seats + start; seat < seats + end; seat++) {
        const Step *step = seat->step;
        if (step->matmul_flops)
            product = step->phase == PHASE_BACKWARD && seat->rank ? seat : NULL;
        if (!product || !step->is_rerun || seat->unit || !step_is_collective(step) ||
            step->move->kind != SG_ALL_GATHER ||
            !can_advance(seats, seat, product->slot, MOST_LIGHT_STEPS))
            continue;
        seat->unit = arena_copy(arena, &(Unit){.first = step->index}, sizeof(Unit));
        advance(seats, seat, product->slot);
        product = NULL;
    }
}

static void put_off_reductions(Seat *seats, size_t start, size_t end) {
    for (Seat *seat = seats + start; seat < seats + end; seat++) {
        if (!seat->sum || !seat->unit)
            continue;
        size_t own = seat->slot;
        seat->rank = 0;
        seat->slot = seat->turn ? seat->turn->last : 0;
        for (int i = 0; i < seat->step->input_count; i++) {
            const Seat *maker = maker_of(seats, seat->step, i);
            if (!maker || !maker->sum || !maker->unit)
                continue;
            const Unit *turn = maker->turn && step_is_collective(maker->step)
                                   ? maker->turn->neighbour
                                   : maker->turn;
            size_t slot = !turn ? end : turn->last > maker->slot ? turn->last : maker->slot;
            if (slot >= seat->slot) {
                seat->slot = slot;
                seat->turn = turn;
            }
        }
        seat->slot = own > seat->slot ? own : seat->slot;
    }
}

// Collectives have odd ranks.
static void rank_in_slots(Seat *seats, size_t start, size_t end) {
    for (Seat *seat = seats + start; seat < seats + end; seat++) {
        if (seat->rank)
            continue;
        for (int i = 0; i < seat->step->input_count; i++) {
            const Seat *maker = maker_of(seats, seat->step, i);
            if (maker && maker->slot == seat->slot)
                seat->rank = (int)max_of(seat->rank, maker->rank + maker->rank % 2);
        }
        seat->rank += step_is_collective(seat->step);
    }
}

static int compare_holders(const Layout *a, const Layout *b) {
    for (int axis = 0; (a->placed | b->placed) >> axis; axis++) {
        const int *x = a->at[axis].holders, *y = b->at[axis].holders;
        while (x && y && *x == *y && *x >= 0)
            x++, y++;
        if (x != y && (!x || !y || *x != *y))
            return (x ? *x : -2) - (y ? *y : -2);
    }
    return 0;
}

// 0 for two moves that can go as one. A unit that has waited for its turn goes first.
static int compare_buckets(const Seat *a, const Seat *b) {
    if (a->slot != b->slot || a->rank != b->rank)
        return a->slot != b->slot ? a->slot < b->slot ? -1 : 1 : a->rank - b->rank;
    const Step *x = a->step, *y = b->step;
    if (!step_is_collective(x))
        return 0;
    if (a->unit != b->unit)
        return a->unit->first < b->unit->first ? -1 : 1;
    int order = x->cadence != y->cadence ? (int)x->cadence - (int)y->cadence
                                         : (int)x->move->kind - (int)y->move->kind;
    order = order ? order : memcmp(&x->move->group, &y->move->group, sizeof(sg_group));
    order = order ? order : compare_holders(x->move->from, y->move->from);
    return order ? order : compare_holders(x->move->to, y->move->to);
}

static int compare_seats(const void *left, const void *right) {
    const Seat *a = *(Seat *const *)left, *b = *(Seat *const *)right;
    int order = compare_buckets(a, b);
    return order ? order : a < b ? -1 : 1;
}

// Appends the steps that stay, each after those that go in its slot.
static void reseat(Arena *arena, Plan *plan, Seat *seats, size_t start, size_t end) {
    VEC(Seat *) moved = {0};
    for (Seat *seat = seats + start; seat < seats + end; seat++)
        if (seat->rank < INT_MAX)
            PUSH(arena, moved, seat);
    if (moved.count)
        qsort(moved.at, moved.count, sizeof *moved.at, compare_seats);
    for (size_t slot = start, next = 0; slot <= end; slot++) {
        for (; next < moved.count && moved.at[next]->slot == slot; next++) {
            Step *step = moved.at[next]->step;
            if (next && step_is_collective(step) &&
                !compare_buckets(moved.at[next - 1], moved.at[next]))
                join_bucket(plan, step);
            append_step(plan, step);
        }
        if (slot < end && seats[slot].rank == INT_MAX)
            append_step(plan, seats[slot].step);
    }
}

void form_buckets(Plan *plan) {
    Arena *scratch = arena_scratch(plan->arena);
    Seat *seats = NEW_ARRAY(scratch, Seat, plan->steps.count);
    Unit **of_layer = NEW_ARRAY(scratch, Unit *, plan->graph->scopes.list.count);
    for (size_t at = 0; at < plan->steps.count; at++)
        seats[at] = (Seat){plan->steps.at[at], at, .rank = INT_MAX};
    find_sums(scratch, plan, seats);
    Steps steps = take_steps(plan);
    for (size_t start = 0, end = 0; start < steps.count; start = end) {
        while (!ends_program(steps, end++))
            continue;
        if (plan->programs.at[steps.at[start]->program].phase != SG_TRANSFER) {
            find_units(scratch, of_layer, seats, start, end, true);
            find_units(scratch, of_layer, seats, start, end, false);
            advance_gathers(seats, start, end);
            put_off_reductions(seats, start, end);
            advance_regathers(scratch, seats, start, end);
            rank_in_slots(seats, start, end);
        }
        reseat(scratch, plan, seats, start, end);
    }
    arena_free(scratch);
}
