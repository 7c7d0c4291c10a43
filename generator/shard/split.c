// From a cut of one factor to the placement of every operand.
//
// Each factor has an extent: what the earlier axes have left of it. An axis cuts one factor. An
// operand that has that factor is cut in the dimension where it lies, once for each index of the
// factors above it there. One that lacks it is replicated or, if it is a result and the factor is
// summed over, partial. Then the factor's extent shrinks, and the next axis has its turn.
//
// Reshaping [8, 16] to [128] has the rule (i, j) -> (i j). On a mesh of a = 2 and b = 4:
//
//     axis  cuts  i, j before  input  result
//     a     i     8, 16        S(0)   S(0)
//     b     j     4, 16        S(1)   SS(0,4), since 4 indices of i are left above j
//
// Two cases cut more than one factor. A joined factor, as of `cat`, hands each of its parts the
// pieces that lie in it. And in a sub-axis split, an axis has more ranks than the factor has
// indices, so the copies of each share out the next factor. On 4 ranks, with 2 key heads that each
// serve 4 query heads, the keys are S(1, copies=2) and the queries plain S(1). If each served 7,
// the queries would be S(1, sizes=(4,3,4,3)).
#include "shard/split.h"

#include "base/numbers.h"
#include "core/placement.h"
#include "shard/routing.h"
#include "shard/sliced.h"

void split_start(Split *split, Layouts *layouts, const Rule *rule, FactorState *factors) {
    *split = (Split){.layouts = layouts,
                     .rule = rule,
                     .factors = factors,
                     .choice = {.factor = NO_FACTOR, .minor_factor = NO_FACTOR}};
    for (size_t f = 0; f < rule->factors.count; f++) {
        factors[f].extent = extent_of(rule->factors.at[f].size, rule->factors.at[f].varies);
        factors[f].digits.count = 0;
        factors[f].cut = (sg_placement){0};
    }
}

Extent split_extent(const Split *split, const RuleDim *dim, int first, int end) {
    Extent product = {1, 1};
    for (int i = first; i < end; i++) {
        Extent extent = split->factors[dim->factors[i]].extent;
        product.largest = saturating_mul(product.largest, extent.largest);
        product.grain = saturating_mul(product.grain, extent.grain);
    }
    return product;
}

// Whether a dimension ends within the last index of its major factor: see RuleDim.
static bool dim_is_short(const Rule *rule, const Port *port, int dim) {
    int64_t product = 1;
    for (int i = 0; i < port->dims[dim].count; i++)
        product = saturating_mul(product, rule->factors.at[port->dims[dim].factors[i]].size);
    return product > port->shape->dims[dim];
}

static bool cut_parts_evenly(Split *split, int joined) {
    const FactorState *whole = &split->factors[joined];
    int64_t size = whole->extent.largest, piece = size / whole->cut.pieces;
    if (whole->cut.parts || !piece || size % whole->cut.pieces)
        return false;
    for (int i = 1; i <= split->rule->factors.at[joined].part_count; i++) {
        FactorState *part = &split->factors[joined + i];
        if (part->extent.largest % piece)
            return false;
        part->cut = whole->cut;
        part->cut.pieces = max_of(part->extent.largest / piece, 1);
    }
    return true;
}

// Hands each part of a joined factor its own pieces. None may reach across two parts.
static bool cut_parts(Split *split, int joined) {
    const FactorState *whole = &split->factors[joined];
    int part_count = split->rule->factors.at[joined].part_count;
    for (int i = 0; i <= part_count; i++)
        if (!extent_is_steady(whole[i].extent))
            return false;
    if (cut_parts_evenly(split, joined))
        return true;
    sg_part pieces[MOST_PARTS];
    int64_t count = cut_list_parts(&whole->cut, whole->extent.largest, pieces), next = 0;
    if (count < 0)
        return false;
    for (int i = 1; i <= part_count; i++) {
        FactorState *part = &split->factors[joined + i];
        int64_t first = next, size = 0;
        while (next < count && size < part->extent.largest)
            size += pieces[next++].size;
        part->cut = (sg_placement){.pieces = max_of(next - first, 1), .block = whole->cut.block};
        part->cut.parts = size ? &pieces[first] : NULL;
        if (size != part->extent.largest ||
            placement_simplify(split->layouts, &part->cut, split->axis_size, part->extent))
            return false;
    }
    return true;
}

static bool sub_axes_are_even(const Split *split) {
    const FactorState *first = &split->factors[split->choice.factor];
    return split->factors[split->choice.minor_factor].extent.grain % first->cut.copies == 0 &&
           first->extent.largest * first->cut.copies == split->axis_size;
}

// Each shard of the factor is one index or none, and its copies share out the next factor.
static bool cut_sub_axes(Split *split) {
    const Choice *choice = &split->choice;
    const FactorState *first = &split->factors[choice->factor];
    FactorState *next = &split->factors[choice->minor_factor];
    FactorKind kind = split->rule->factors.at[choice->minor_factor].kind;
    next->cut = (sg_placement){.pieces = 1, .block = 1, .copies = 1};
    if ((kind != FACTOR_FREE && kind != FACTOR_REDUCED) || first->cut.pieces != 1 ||
        !extent_is_steady(first->extent) ||
        first->extent.largest * first->cut.copies > split->axis_size)
        return false;
    if (sub_axes_are_even(split))
        return true;
    if (!choice->is_uneven)
        return false;
    int copies = (int)first->cut.copies;
    next->cut.ends = sizes_balanced(split->layouts, next->extent.largest, 1, copies, 1, copies);
    return extent_is_steady(next->extent);
}

static const Technique *technique_of(const Split *split) {
    return split->choice.technique ? &split->rule->techniques.at[split->choice.technique - 1]
                                   : NULL;
}

static bool cut_factor(Split *split) {
    const Choice *choice = &split->choice;
    FactorKind kind = split->rule->factors.at[choice->factor].kind;
    FactorState *state = &split->factors[choice->factor];
    state->cut = choice->cut;
    state->cut.reduction = SG_COMPLETE;
    if (!state->cut.parts)
        state->cut.pieces = digits_pieces_for(&state->digits, state->cut.pieces);
    if (state->cut.routing)
        return routed_cut_fits(split);
    const Technique *technique = technique_of(split);
    if ((!technique && (kind == FACTOR_WHOLE || kind == FACTOR_PART)) ||
        placement_simplify(split->layouts, &state->cut, split->axis_size, state->extent) ||
        !state->cut.pieces)
        return false;
    if (technique && technique->tied.count && technique->tied.at->step)
        return cut_of_slice(split, technique->tied.at, &(sg_placement){0});
    if (technique)
        return cut_is_disjoint(&state->cut) && (technique->def || state->cut.pieces == 1) &&
               (!technique->is_ordered || sg_keeps_one_range(&state->cut));
    if (choice->minor_factor != NO_FACTOR)
        return kind != FACTOR_STAGED && cut_sub_axes(split);
    // Copies of a reduced shard would be counted several times.
    if ((kind == FACTOR_REDUCED || kind == FACTOR_STAGED) && !cut_is_disjoint(&state->cut))
        return false;
    return kind != FACTOR_JOINED || cut_parts(split, choice->factor);
}

bool split_choose(Split *split, const Choice *choice, int axis) {
    split->axis_size = split->layouts->mesh->sizes[axis];
    if (split->choice.factor != NO_FACTOR)
        for (int i = 0; i <= split->rule->factors.at[split->choice.factor].part_count; i++)
            split->factors[split->choice.factor + i].cut.pieces = 0;
    if (split->choice.minor_factor != NO_FACTOR)
        split->factors[split->choice.minor_factor].cut.pieces = 0;
    split->choice = *choice;
    if (choice->linearity != NO_LINEARITY &&
        has_bit(split->rule->linearities.at[choice->linearity].barred_axes, axis))
        return false;
    return choice->factor == NO_FACTOR || cut_factor(split);
}

static bool repeat_parts(const Split *split, int64_t outer, int64_t inner, int64_t size,
                         sg_placement *cut) {
    sg_part parts[MOST_PARTS];
    int64_t count = cut_list_parts(cut, size, parts);
    if (count <= 0 || saturating_mul(count, outer) > MOST_PARTS)
        return false;
    for (int64_t i = count * outer - 1; i >= 0; i--)
        parts[i] = (sg_part){parts[i % count].size * inner, parts[i % count].copies};
    cut->pieces = count * outer;
    cut->parts = parts_intern(split->layouts, parts, cut->pieces);
    return true;
}

// The cut of a dimension that keeps the same elements as the cut of its factor number `place`.
static bool spread_cut(const Split *split, const Port *port, int place, sg_placement *cut) {
    const RuleDim *dim = &port->dims[cut->dim];
    Extent own = split->factors[dim->factors[place]].extent;
    Extent outer = split_extent(split, dim, 0, place);
    Extent inner = split_extent(split, dim, place + 1, dim->count);
    if (!extent_is_steady(outer))
        return false;
    int64_t above = max_of(outer.largest, 1), below = max_of(inner.largest, 1);
    bool is_short = below > 1 && dim_is_short(split->rule, port, cut->dim);
    if (is_short && cut->pieces > 1)
        return false;
    if (is_short || !cut_is_even(cut, split->axis_size, own)) {
        if (!extent_is_steady(inner))
            return false;
        if (cut->ends)
            cut->ends = cut_scaled_ends(split->layouts, cut, below, 1, port->shape->dims[cut->dim]);
        else
            cut->block = saturating_mul(cut->block, below);
        if (above * below > 1 && (cut->parts || own.grain % cut->pieces))
            return extent_is_steady(own) && repeat_parts(split, above, below, own.largest, cut);
    }
    cut->pieces = saturating_mul(cut->pieces, above);
    return true;
}

// The same where the factor after it is shared out among its copies: the two are cut as one.
static bool spread_sub_axes(const Split *split, const RuleDim *dim, int place, sg_placement *cut) {
    Extent inner = split_extent(split, dim, place + 2, dim->count);
    int64_t groups = split->factors[dim->factors[place]].extent.largest;
    int64_t each = split->factors[dim->factors[place + 1]].extent.largest, copies = cut->copies;
    cut->copies = 1;
    if (sub_axes_are_even(split))
        return !cut->parts;
    cut->block = 1;
    cut->ends =
        sizes_balanced(split->layouts, each, inner.largest, (int)copies, groups, split->axis_size);
    return !cut->parts && extent_is_steady(inner);
}

// Finds the dimension that holds a factor which is cut. The placement stays `R` if there is none.
static bool place_cut(const Split *split, const Port *port, sg_placement *placement,
                      bool *has_minor) {
    int minor_factor = split->choice.minor_factor;
    for (int d = 0; d < port->shape->dim_count; d++) {
        const RuleDim *dim = &port->dims[d];
        for (int i = 0; i < dim->count; i++) {
            int factor = dim->factors[i];
            if (!split->factors[factor].cut.pieces)
                continue;
            if (placement->pieces || factor == minor_factor)
                return false;
            *placement = split->factors[factor].cut;
            placement->dim = d;
            if (!spread_cut(split, port, i, placement))
                return false;
            *has_minor = i + 1 < dim->count && dim->factors[i + 1] == minor_factor;
            if (*has_minor && !spread_sub_axes(split, dim, i, placement))
                return false;
            i += *has_minor;
        }
    }
    return true;
}

static bool place_tied(const Split *split, int port, sg_placement *placement) {
    const Technique *technique = technique_of(split);
    const TiedDim *tied = technique ? tied_dim(technique, port, split->choice.factor) : NULL;
    if (!tied)
        return false;
    *placement = split->factors[tied->factor].cut;
    if (tied->step)
        cut_of_slice(split, tied, placement);
    placement->dim = tied->dim;
    placement->halo = tied->halo ? halo_intern(split->layouts, *tied->halo) : NULL;
    return true;
}

static bool passes_through(const Split *split, int port) {
    const Rule *rule = split->rule;
    if (split->choice.linearity == NO_LINEARITY || port >= rule->input_count + rule->result_count)
        return false;
    EACH (input, rule->linearities.at[split->choice.linearity].inputs)
        if (*input == port)
            return true;
    return port >= rule->input_count;
}

// What is pending on an operand that lacks a split factor. False if it may not lack it.
static bool reduction_without(const Split *split, int port, int factor, sg_reduction *reduction) {
    const Rule *rule = split->rule;
    const Factor *lacked = &rule->factors.at[factor];
    bool is_input = port < rule->input_count;
    bool is_statistic = port >= rule->input_count + rule->result_count;
    if (split->choice.technique) {
        *reduction = is_input ? SG_COMPLETE : technique_of(split)->reduction;
        return true;
    }
    if (is_statistic && lacked->kind == FACTOR_STAGED)
        *reduction = rule->ports.at[port].reduction;
    else if (lacked->kind == FACTOR_REDUCED && !is_statistic &&
             (!is_input || rule->ports.at[port].addend))
        *reduction = lacked->reduction;
    return is_input || is_statistic || lacked->kind == FACTOR_REDUCED ||
           lacked->kind == FACTOR_STAGED;
}

bool split_placement(const Split *split, int port, sg_placement *placement) {
    const Choice *choice = &split->choice;
    *placement = (sg_placement){.holders = choice->cut.holders};
    if (choice->cut.routing && routed_placement(split, port, placement))
        return true;
    bool has_minor = false;
    if (choice->factor != NO_FACTOR && !place_tied(split, port, placement)) {
        if (!place_cut(split, &split->rule->ports.at[port], placement, &has_minor))
            return false;
        if (!placement->pieces &&
            !reduction_without(split, port, choice->factor, &placement->reduction))
            return false;
    }
    if (choice->minor_factor != NO_FACTOR && !has_minor) {
        sg_reduction among_copies = SG_COMPLETE;
        if (!reduction_without(split, port, choice->minor_factor, &among_copies) ||
            (!placement->pieces && among_copies != placement->reduction))
            return false;
        placement->reduction = among_copies;
    }
    if (!passes_through(split, port))
        return true;
    placement->reduction = choice->cut.reduction;
    return choice->factor == NO_FACTOR || (placement->pieces && placement->copies > 1);
}

void split_advance(Split *split) {
    for (int f = 0; f < (int)split->rule->factors.count; f++) {
        FactorState *state = &split->factors[f];
        if (!state->cut.pieces)
            continue;
        int ranks =
            f == split->choice.minor_factor ? (int)split->choice.cut.copies : split->axis_size;
        state->extent = extent_after(state->extent, &state->cut, ranks);
        digits_add(&state->digits, state->cut.pieces, cut_ways(&state->cut, ranks));
    }
}
