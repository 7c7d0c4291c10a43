// The inverse of split.c, by guessing. A cut of a dimension may be a cut of any factor in it, so
// each gets the cut that would spread to that one, and split.c says whether it does.
//
// Say the dimension is (i j), with i = 8 and j = 16, and the placement SS(0,8). The 8 pieces are
// the indices of i, which leaves a plain split of j. That spreads to SS(0,8) again, so it is kept.
#include "shard/match.h"

#include "base/numbers.h"

Matcher matcher_new(Strategies *strategies, const Rule *rule) {
    Matcher matcher = {.strategies = strategies};
    split_start(&matcher.split, &strategies->target->layouts, rule,
                NEW_ARRAY(strategies->arena, FactorState, rule->factors.count));
    return matcher;
}

// A placement that an operand must get; with no port, anything that the rule allows will do.
typedef struct Goal {
    int axis, port;
    sg_placement placement;
    Choices *found;
} Goal;

static int axis_size(const Matcher *matcher, const Goal *goal) {
    return matcher->split.layouts->mesh->sizes[goal->axis];
}

// Blocks of different sizes can cut at the same places.
static bool same_shards(sg_placement a, sg_placement b, int ranks, Extent extent) {
    if (a.pieces == 1 && b.pieces == 1 && extent_is_steady(extent) &&
        shard_length(extent.largest, a.block, cut_chunks(&a, ranks, a.copies)) ==
            shard_length(extent.largest, b.block, cut_chunks(&b, ranks, b.copies)))
        a.block = b.block;
    return placement_equal(&a, &b);
}

static bool reaches(const Matcher *matcher, const Goal *goal, sg_placement got) {
    sg_placement wanted = goal->placement;
    if (!got.pieces || !wanted.pieces || got.dim != wanted.dim)
        return placement_equal(&got, &wanted);
    const Split *split = &matcher->split;
    const Port *port = &split->rule->ports.at[goal->port];
    Extent extent = split_extent(split, &port->dims[got.dim], 0, port->dims[got.dim].count);
    if (extent.largest > port->shape->dims[got.dim]) // its last block is short
        extent = extent_of_dim(port->shape, got.dim);
    int ranks = axis_size(matcher, goal);
    return !placement_simplify(split->layouts, &got, ranks, extent) &&
           !placement_simplify(split->layouts, &wanted, ranks, extent) &&
           same_shards(got, wanted, ranks, extent);
}

static void try_choice(Matcher *matcher, const Goal *goal, Choice choice) {
    Split *split = &matcher->split;
    sg_placement got;
    if (!split_choose(split, &choice, goal->axis))
        return;
    if (goal->port >= 0 &&
        !(split_placement(split, goal->port, &got) && reaches(matcher, goal, got)))
        return;
    const Choice *interned = choice_intern(matcher->strategies, choice);
    const void *key[] = {interned, &split->layouts->mesh->sizes[goal->axis]};
    void **checked = map_slot(matcher->strategies->arena, &matcher->checked, key, sizeof key);
    for (int port = 0; !*checked && port < (int)split->rule->ports.count; port++)
        if (!split_placement(split, port, &got))
            return;
    *checked = matcher;
    choices_add(matcher->strategies->arena, goal->found, interned);
}

static void try_linearities(Matcher *matcher, const Goal *goal, Choice choice) {
    const Rule *rule = matcher->split.rule;
    choice.cut.reduction = goal->placement.reduction;
    for (choice.linearity = 0; choice.linearity < (int)rule->linearities.count; choice.linearity++)
        if (has_bit(rule->linearities.at[choice.linearity].reductions, (int)choice.cut.reduction))
            try_choice(matcher, goal, choice);
}

// The factor that follows `factor` in some dimension.
static int factor_after(const Rule *rule, int factor) {
    EACH (port, rule->ports)
        for (int d = 0; d < port->shape->dim_count; d++)
            for (int i = 0; i + 1 < port->dims[d].count; i++)
                if (port->dims[d].factors[i] == factor)
                    return port->dims[d].factors[i + 1];
    return NO_FACTOR;
}

// One that leaves unequal shards is tried only to reach a placement that has `sizes` or `copies`.
static void try_sub_axis_split(Matcher *matcher, const Goal *goal, int factor) {
    const FactorState *factors = matcher->split.factors;
    int64_t size = factors[factor].extent.largest;
    int ranks = axis_size(matcher, goal);
    if (size < 2 || size >= ranks)
        return;
    sg_placement cut = {.pieces = 1, .block = 1, .copies = copies_for(size, ranks)};
    int minor_factor = cut.copies > 1 ? factor_after(matcher->split.rule, factor) : NO_FACTOR;
    if (minor_factor == NO_FACTOR)
        return;
    bool is_even = ranks % size == 0 && factors[minor_factor].extent.grain % cut.copies == 0;
    if (is_even || goal->placement.ends || goal->placement.copies > 1)
        try_choice(matcher, goal,
                   (Choice){cut, factor, NO_LINEARITY, minor_factor, (int16_t)!is_even, 0});
}

// `cut` counts its pieces in what the earlier axes left of the factor.
static void try_cut(Matcher *matcher, const Goal *goal, int factor, sg_placement cut) {
    Digits digits = matcher->split.factors[factor].digits;
    if (!cut.parts && digits_pieces_for(&digits, cut.pieces) != cut.pieces)
        cut.pieces = digits_add(&digits, cut.pieces, 1);
    cut.reduction = SG_COMPLETE;
    Choice choice = {cut, factor, NO_LINEARITY, NO_FACTOR, 0, 0};
    if (goal->placement.reduction && goal->placement.pieces)
        try_linearities(matcher, goal, choice);
    else
        try_choice(matcher, goal, choice);
}

// How the input that is just this part is cut along the axis, if it is.
static const sg_placement *own_cut(const Matcher *matcher, int axis, int port, int part) {
    const Rule *rule = matcher->split.rule;
    if (!matcher->inputs || port >= rule->input_count)
        return NULL;
    const sg_placement *cut = &matcher->inputs[port]->at[axis];
    const RuleDim *dim = &rule->ports.at[port].dims[cut->dim];
    return cut->pieces && dim->count == 1 && dim->factors[0] == part ? cut : NULL;
}

// Cuts every part of a joined factor as `cut` cuts the one called `part`.
static void try_joined(Matcher *matcher, const Goal *goal, int joined, int part, sg_placement cut) {
    Split *split = &matcher->split;
    if (cut_is_irregular(&cut)) { // then only in pieces of one size
        int64_t piece = max_of(split->factors[part].extent.largest / cut.pieces, 1);
        cut.pieces = max_of(split->factors[joined].extent.largest / piece, 1);
        try_cut(matcher, goal, joined, cut);
        return;
    }
    sg_part pieces[2 * MOST_PARTS];
    int64_t count = 0;
    for (int i = 0; i < split->rule->factors.at[joined].part_count; i++) {
        const sg_placement *own = own_cut(matcher, goal->axis, i, joined + 1 + i);
        int64_t added = cut_list_parts(
            own ? own : &cut, split->factors[joined + 1 + i].extent.largest, pieces + count);
        count += added;
        if (added < 0 || count > MOST_PARTS)
            return;
    }
    cut.pieces = max_of(count, 1);
    cut.parts = count ? parts_intern(split->layouts, pieces, count) : NULL;
    if (!placement_simplify(split->layouts, &cut, axis_size(matcher, goal),
                            split->factors[joined].extent) &&
        cut.pieces)
        try_cut(matcher, goal, joined, cut);
}

static void try_factor(Matcher *matcher, const Goal *goal, int factor, sg_placement cut) {
    const Rule *rule = matcher->split.rule;
    if (rule->factors.at[factor].kind != FACTOR_PART) {
        try_cut(matcher, goal, factor, cut);
        return;
    }
    int joined = factor;
    while (rule->factors.at[joined].kind == FACTOR_PART)
        joined--;
    try_joined(matcher, goal, joined, factor, cut);
}

void match_factor(Matcher *matcher, int axis, int factor, sg_placement cut, Choices *found) {
    Goal goal = {.axis = axis, .port = -1, .found = found};
    const Factor *described = &matcher->split.rule->factors.at[factor];
    if (described->kind == FACTOR_JOINED)
        try_joined(matcher, &goal, factor, factor + 1, cut);
    else if (described->kind != FACTOR_PART && (described->size > 1 || described->varies))
        try_cut(matcher, &goal, factor, cut);
    try_sub_axis_split(matcher, &goal, factor);
}

// The cut of the factor at `place` that would spread to the dimension's cut.
static bool narrow_cut(const Split *split, const RuleDim *dim, int place, sg_placement *cut) {
    int64_t above = max_of(split_extent(split, dim, 0, place).largest, 1);
    int64_t below = max_of(split_extent(split, dim, place + 1, dim->count).largest, 1);
    if (cut->pieces % above)
        return false;
    cut->pieces /= above;
    cut->block /= gcd(cut->block, below);
    if (cut->ends)
        cut->ends = cut_scaled_ends(split->layouts, cut, 1, below, INT64_MAX);
    if (!cut->parts)
        return true;
    sg_part parts[MOST_PARTS];
    for (int64_t i = 0; i < cut->pieces; i++)
        parts[i] = (sg_part){cut->parts[i].size / below, cut->parts[i].copies};
    cut->parts = parts_intern(split->layouts, parts, cut->pieces);
    Extent own = split->factors[dim->factors[place]].extent;
    return !placement_simplify(split->layouts, cut, split->axis_size, own) && cut->pieces;
}

void match_placement(Matcher *matcher, int axis, int port, sg_placement placement, Choices *found) {
    Goal goal = {axis, port, placement, found};
    matcher->split.axis_size = axis_size(matcher, &goal);
    if (placement.holders) {
        choices_add(matcher->strategies->arena, found,
                    choice_cut(matcher->strategies, NO_FACTOR, placement));
        return;
    }
    if (!placement.pieces) {
        try_linearities(matcher, &goal, (Choice){{0}, NO_FACTOR, NO_LINEARITY, NO_FACTOR, 0, 0});
        return;
    }
    const RuleDim *dim = &matcher->split.rule->ports.at[port].dims[placement.dim];
    for (int place = 0; place < dim->count; place++) {
        sg_placement cut = placement;
        if (narrow_cut(&matcher->split, dim, place, &cut))
            try_factor(matcher, &goal, dim->factors[place], cut);
        try_sub_axis_split(matcher, &goal, dim->factors[place]);
    }
}

void match_techniques(Matcher *matcher, int axis, int port, sg_placement placement,
                      Choices *found) {
    const Rule *rule = matcher->split.rule;
    const RuleDim *dim = &rule->ports.at[port].dims[placement.dim];
    Goal goal = {.axis = axis, .port = -1, .found = found};
    Choice choice = {placement, NO_FACTOR, NO_LINEARITY, NO_FACTOR, 0, 0};
    EACH (technique, rule->techniques) {
        choice.technique++;
        choice.factor = dim->count == 1 ? dim->factors[0] : NO_FACTOR;
        choice.cut = placement;
        EACH (tied, technique->tied) {
            if (tied->port != port || tied->dim != placement.dim)
                continue;
            choice.factor = tied->factor;
            if (tied->halo)
                choice.cut = cut_of_places(matcher->split.layouts, placement, tied->halo,
                                           rule->ports.at[port].shape->dims[tied->dim]);
        }
        if (choice.factor != NO_FACTOR && !placement.reduction &&
            technique_splits(technique, choice.factor))
            try_choice(matcher, &goal, choice);
    }
}

sg_placement placement_alone(const Layout *layout, int axis) {
    sg_placement placement = layout->at[axis];
    if (placement.pieces > 1 && !placement.parts)
        placement.pieces = layout->outer[axis];
    return placement;
}
