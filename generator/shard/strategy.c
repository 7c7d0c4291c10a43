// A strategy is derived from one choice for each mesh axis. Each choice is applied to the local op
// that the earlier axes left (split.c), which gives every operand's placement along that axis. For
// `m k, k n -> m n`, splitting m along dp and then k along tp gives
//
//     [S(0), S(1)], [R, S(0)] -> [S(0), P(sum)]
//
// The largest shards are then priced, and a choice that needs stages or a technique gets a program.
#include "shard/strategy.h"

#include "base/numbers.h"
#include "layout/shards.h"
#include "shard/match.h"
#include "shard/program.h"
#include "shard/routing.h"
#include "shard/work.h"
#include "shardgen/kernel.h"

#include <math.h>
#include <string.h>

// Rules this small, which are nearly all, are worked on without allocating.
enum { SMALL_RULE = 24 };

typedef sg_placement Placements[SG_MAX_AXES];

const Choice *choice_intern(Strategies *strategies, Choice choice) {
    choice.cut.dim = 0;
    return map_intern(strategies->arena, &strategies->choices, &choice, sizeof choice);
}

const Choice *choice_cut(Strategies *strategies, int factor, sg_placement cut) {
    return choice_intern(strategies, (Choice){cut, factor, NO_LINEARITY, NO_FACTOR, 0, 0});
}

const Choice *choice_replicate(Strategies *strategies) {
    return choice_cut(strategies, NO_FACTOR, (sg_placement){0});
}

bool choices_add(Arena *arena, Choices *choices, const Choice *choice) {
    EACH (known, *choices)
        if (*known == choice)
            return false;
    PUSH(arena, *choices, choice);
    return true;
}

static void note_adjustments(Strategy *strategy, const Rule *rule, const Choice *choice) {
    if (choice->factor != NO_FACTOR && !choice->cut.routing)
        strategy->adjustments |= rule->factors.at[choice->factor].adjustments;
    if (choice->minor_factor != NO_FACTOR)
        strategy->adjustments |= rule->factors.at[choice->minor_factor].adjustments;
    if (choice->linearity != NO_LINEARITY && rule->linearities.at[choice->linearity].adds_scalar &&
        choice->cut.reduction == SG_SUM)
        strategy->adjustments |= SG_ADJUST_ONCE;
}

static int64_t local_size(const Split *split, size_t f, bool is_usual) {
    const Factor *factor = &split->rule->factors.at[f];
    int64_t largest = split->factors[f].extent.largest;
    if (!is_usual || !factor->varies || !factor->size)
        return largest;
    double share = (double)size_usual((Size){factor->size, factor->varies}) / (double)factor->size;
    return share < 1 ? (int64_t)ceil((double)largest * share) : largest;
}

// At the largest run-time sizes, or at the usual ones.
static double local_flops(Arena *arena, const Split *split, bool is_usual) {
    if (split->rule->flops_at) {
        int64_t *sizes = NEW_ARRAY(arena, int64_t, split->rule->factors.count);
        for (size_t f = 0; f < split->rule->factors.count; f++)
            sizes[f] = local_size(split, f, is_usual);
        return split->rule->flops_at(arena, split->rule, sizes);
    }
    double flops = split->rule->matmul_flops;
    for (size_t f = 0; f < split->rule->factors.count; f++) {
        const Factor *factor = &split->rule->factors.at[f];
        if (factor->size && factor->kind != FACTOR_PART)
            flops = flops / (double)factor->size * (double)local_size(split, f, is_usual);
    }
    return flops;
}

static bool place_ports(Split *split, Strategy *strategy, Placements *placements) {
    const Rule *rule = split->rule;
    for (int axis = 0; axis < split->layouts->mesh->axis_count; axis++) {
        const Choice *choice = strategy->choices[axis];
        if (choice->factor == NO_FACTOR && choice->linearity == NO_LINEARITY) {
            for (size_t p = 0; p < rule->ports.count; p++)
                placements[p][axis] = (sg_placement){.holders = choice->cut.holders};
            continue;
        }
        if (!split_choose(split, choice, axis))
            return false;
        for (int p = 0; p < (int)rule->ports.count; p++)
            if (!split_placement(split, p, &placements[p][axis]))
                return false;
        note_adjustments(strategy, rule, choice);
        split_advance(split);
    }
    return true;
}

static void price(Strategies *strategies, const Split *split, Strategy *strategy) {
    const Hardware *hardware = &strategies->target->hardware;
    double flops = local_flops(strategies->arena, split, false);
    strategy->matmul_flops = flops < 0x1p63 ? llround(flops) : INT64_MAX;
    if (flops > 0 && strategies->job->graph->run_sizes.count)
        flops = local_flops(strategies->arena, split, true);
    strategy->work = local_work(split->rule, strategy->layouts, flops);
    strategy->seconds = kernel_seconds(hardware, &strategy->work);
}

Strategy *strategy_narrowed(Strategies *strategies, const Rule *rule, const Strategy *strategy,
                            const Layout **layouts) {
    Strategy *narrowed = arena_copy(strategies->arena, strategy, sizeof *strategy);
    narrowed->layouts = layouts;
    Split split = matcher_new(strategies, rule).split;
    for (int axis = 0; axis < strategies->target->mesh.axis_count; axis++) {
        split_choose(&split, strategy->choices[axis], axis);
        split_advance(&split);
    }
    for (int p = 0; p < rule->input_count; p++)
        for (int d = 0; d < layouts[p]->shape->dim_count; d++) {
            const RuleDim *dim = &rule->ports.at[p].dims[d];
            if (layouts[p]->local_dims[d] < strategy->layouts[p]->local_dims[d])
                split.factors[dim->factors[0]].extent = (Extent){layouts[p]->local_dims[d], 1};
        }
    price(strategies, &split, narrowed);
    return narrowed;
}

// Whether every shard of the factors that a technique splits is as long as it needs.
static bool shards_suffice(const Rule *rule, const Strategy *strategy, const Technique *technique) {
    for (int p = 0; technique->least && p < rule->input_count; p++)
        for (int d = 0; d < rule->ports.at[p].shape->dim_count; d++) {
            const RuleDim *dim = &rule->ports.at[p].dims[d];
            if (dim->count && technique_splits(technique, dim->factors[0]) &&
                (rule->ports.at[p].shape->varies[d] ||
                 smallest_count(strategy->layouts[p], d) < technique->least))
                return false;
        }
    return true;
}

// A strategy uses one technique at most. False if that cannot be carried out.
static bool add_program(Strategies *strategies, const Rule *rule, Strategy *strategy) {
    const Technique *technique = NULL;
    AxisSet axes = 0;
    if (strategy->adjustments & SG_ADJUST_STAGES)
        strategy->program = program_of_stages(strategies, rule, strategy);
    EACH (each, rule->techniques) {
        AxisSet own = 0;
        for (int axis = 0; axis < strategies->target->mesh.axis_count; axis++)
            if (strategy->choices[axis]->technique == 1 + each - rule->techniques.at)
                own |= axis_bit(axis);
        if (own && axes)
            return false;
        if (own || (!each->factors && !axes))
            technique = each, axes = own;
    }
    if (!technique)
        return true;
    for (int axis = 0; axis < strategies->target->mesh.axis_count; axis++) {
        const Choice *other = strategy->choices[axis];
        if (!has_bit(axes, axis) && other->factor != NO_FACTOR &&
            technique_splits(technique, other->factor))
            return false;
    }
    if (!technique->def) {
        strategy->adjustments |= SG_ADJUST_HALO;
        strategy->program = program_of_halos(strategies, rule, strategy);
        return true;
    }
    if (shards_suffice(rule, strategy, technique))
        strategy->program = program_of_technique(strategies, rule, strategy, technique, axes);
    if (!strategy->program)
        return false;
    double seconds = 0;
    int64_t flops = 0;
    EACH (step, strategy->program->steps)
        if (step->local) {
            seconds += step->local->seconds;
            flops = saturating_add(flops, step->local->matmul_flops);
        }
    strategy->seconds = seconds;
    strategy->matmul_flops = flops;
    return true;
}

static bool derive(Strategies *strategies, const Rule *rule, Strategy *strategy) {
    Target *target = strategies->target;
    FactorState few_factors[SMALL_RULE], *factors = few_factors;
    Placements few_ports[SMALL_RULE], *placements = few_ports;
    if (rule->factors.count > SMALL_RULE || rule->ports.count > SMALL_RULE) {
        factors = NEW_ARRAY(strategies->arena, FactorState, rule->factors.count);
        placements = NEW_ARRAY(strategies->arena, Placements, rule->ports.count);
    }
    Split split;
    split_start(&split, &target->layouts, rule, factors);
    strategy->adjustments = rule->adjustments;
    if (!place_ports(&split, strategy, placements))
        return false;
    strategy->layouts = NEW_ARRAY(strategies->arena, const Layout *, rule->ports.count);
    for (size_t p = 0; p < rule->ports.count; p++) {
        const Shape *shape = rule->ports.at[p].shape;
        // Operands are often alike, and comparing is quicker than hashing.
        bool repeats = p && shape == rule->ports.at[p - 1].shape &&
                       !memcmp(placements[p], placements[p - 1],
                               (size_t)target->mesh.axis_count * sizeof **placements);
        strategy->layouts[p] = repeats ? strategy->layouts[p - 1]
                                       : layout_of(&target->layouts, shape, placements[p], NULL);
        if (!strategy->layouts[p])
            return false;
    }
    price(strategies, &split, strategy);
    return add_program(strategies, rule, strategy) &&
           routed_choices_fit(rule, strategy, target->mesh.axis_count);
}

const Strategy *strategy_of(Strategies *strategies, const Rule *rule,
                            const Choice *const *choices) {
    size_t axis_count = (size_t)strategies->target->mesh.axis_count;
    const void *key[1 + SG_MAX_AXES] = {rule};
    for (size_t axis = 0; axis < axis_count; axis++)
        key[1 + axis] = choices[axis];
    void **slot =
        map_slot(strategies->arena, &strategies->by_choices, key, (1 + axis_count) * sizeof *key);
    Strategy *strategy = *slot;
    if (!strategy) {
        *slot = strategy = NEW(strategies->arena, Strategy);
        for (size_t axis = 0; axis < axis_count; axis++)
            strategy->choices[axis] = choices[axis];
        if (!derive(strategies, rule, strategy))
            strategy->layouts = NULL;
    }
    return strategy->layouts ? strategy : NULL;
}

Choices choices_of_rule(Strategies *strategies, const Rule *rule, int axis) {
    Choices choices = {0};
    PUSH(strategies->arena, choices, choice_replicate(strategies));
    if (strategies->target->mesh.sizes[axis] == 1)
        return choices;
    Matcher matcher = matcher_new(strategies, rule);
    sg_placement plain = {.pieces = 1, .block = 1, .copies = 1};
    for (int f = 0; f < (int)rule->factors.count; f++)
        match_factor(&matcher, axis, f, plain, &choices);
    for (int p = 0; p < (int)rule->linearities.count; p++)
        for (sg_reduction kind = SG_SUM; kind < SG_REDUCTION_COUNT; kind++)
            if (has_bit(rule->linearities.at[p].reductions, (int)kind)) {
                Choice choice = {{.reduction = kind}, NO_FACTOR, p, NO_FACTOR, 0, 0};
                PUSH(strategies->arena, choices, choice_intern(strategies, choice));
            }
    return choices;
}
