// Tries, axis by axis and depth first, the choices that the inputs' own placements suggest. A
// choice is dropped as soon as it would give some input another dimension or reduction. Whether the
// cuts fall at the same places shows only at the end, when no input's route may cross an axis.
//
// In `x @ w`, with x as [S(0), S(1)] and w replicated, x suggests splitting the rows along the
// first axis and the inner dimension along the second. So w is sliced to [R, S(0)], and the result
// is [S(0), P(sum)]. Were w [S(1), R], the two would suggest different factors along the first
// axis, and neither leaves the other as it is: that is the obstacle that strict mode reports.
#include "shard/follow.h"

#include "base/numbers.h"
#include "shard/match.h"
#include "shard/route.h"

// How many whole combinations of choices are tried.
enum { MOST_ATTEMPTS = 256 };

typedef struct Follower {
    Strategies *strategies;
    const Rule *rule;
    const Layout *const *inputs;
    const Choice *choices[SG_MAX_AXES];
    int leaders[SG_MAX_AXES]; // the input that each choice was taken from
    Obstacle *obstacle;
    int attempts_left;
} Follower;

static void note_obstacle(Follower *follower, int axis, int input, int rival) {
    if (axis > follower->obstacle->axis)
        *follower->obstacle = (Obstacle){axis, input, rival == input ? -1 : rival};
}

static bool is_replicated(const sg_placement *placement) {
    return !placement->pieces && !placement->reduction && !placement->holders;
}

// A first look: whether the cuts fall at the same places is only known once all axes have chosen.
static bool could_stay(const sg_placement *now, const sg_placement *needed, int axis_size) {
    if (now->holders)
        return !needed->pieces && (needed->reduction || !holders_added(now, needed, axis_size));
    return is_replicated(now) || (!now->pieces == !needed->pieces && now->dim == needed->dim &&
                                  now->reduction == needed->reduction);
}

static bool inputs_could_stay(Follower *follower, const Split *split, int axis) {
    for (int i = 0; i < follower->rule->input_count; i++) {
        sg_placement needed;
        if (!split_placement(split, i, &needed) ||
            !could_stay(&follower->inputs[i]->at[axis], &needed, split->axis_size)) {
            note_obstacle(follower, axis, i, follower->leaders[axis]);
            return false;
        }
    }
    return true;
}

static const Strategy *finish(Follower *follower) {
    Target *target = follower->strategies->target;
    const Strategy *strategy = strategy_of(follower->strategies, follower->rule, follower->choices);
    for (int i = 0; strategy && i < follower->rule->input_count; i++) {
        Route route;
        route_find(&target->layouts, &target->hardware, follower->rule->ports.at[i].dtype,
                   follower->inputs[i], strategy->layouts[i], &route);
        if (!route.axes)
            continue;
        int axis = __builtin_ctz(route.axes);
        follower->obstacle->axis = -1;
        note_obstacle(follower, axis, i, follower->leaders[axis]);
        return NULL;
    }
    return strategy;
}

// Where all the inputs with an `On` are held. If that is nowhere, `holders` will do for
// finding the obstacle.
static const int *common_holders(const Follower *follower, int axis, const int *holders) {
    VEC(int) common = {0};
    for (const int *holder = holders; *holder >= 0; holder++) {
        sg_placement alone = {.holders = (const int[]){*holder, -1}};
        bool has_all = true;
        for (int i = 0; i < follower->rule->input_count; i++)
            has_all &= !holders_added(&follower->inputs[i]->at[axis], &alone, 0);
        if (has_all)
            PUSH(follower->strategies->arena, common, *holder);
    }
    Layouts *layouts = &follower->strategies->target->layouts;
    return common.count ? holders_intern(layouts, common.at, common.count) : holders;
}

// The choices that an input's placement suggests: as it is spelled, and where its cut falls once
// the earlier axes have sliced the input.
static void suggest(Follower *follower, Matcher *matcher, int axis, int input, Choices *found) {
    const Layout *layout = follower->inputs[input];
    sg_placement placement = layout->at[axis];
    if (placement.holders)
        placement.holders = common_holders(follower, axis, placement.holders);
    match_placement(matcher, axis, input, placement, found);
    if (!placement.pieces || placement.parts)
        return;
    const RuleDim *dim = &follower->rule->ports.at[input].dims[placement.dim];
    int64_t left = max_of(split_extent(&matcher->split, dim, 0, dim->count).largest, 1);
    int64_t most_ways = layout->shape->dims[placement.dim] / left;
    for (int64_t ways = 2; ways <= min_of(most_ways, placement.pieces); ways++)
        if (layout->at[axis].pieces % ways == 0 && most_ways % ways == 0) {
            sg_placement sliced = placement;
            sliced.pieces /= ways;
            match_placement(matcher, axis, input, sliced, found);
        }
}

static const Strategy *follow_axis(Follower *follower, const Split *before, int axis);

static const Strategy *follow_choice(Follower *follower, const Split *before, int axis,
                                     const Choice *choice) {
    const Rule *rule = follower->rule;
    if (choice->factor != NO_FACTOR && rule->factors.at[choice->factor].kind == FACTOR_STAGED)
        return NULL;
    Split split = *before;
    split.factors = arena_copy(follower->strategies->arena, before->factors,
                               rule->factors.count * sizeof *before->factors);
    if (!split_choose(&split, choice, axis) || !inputs_could_stay(follower, &split, axis))
        return NULL;
    split_advance(&split);
    follower->choices[axis] = choice;
    return follow_axis(follower, &split, axis + 1);
}

static const Strategy *follow_axis(Follower *follower, const Split *before, int axis) {
    if (axis == before->layouts->mesh->axis_count)
        return follower->attempts_left-- > 0 ? finish(follower) : NULL;
    Matcher matcher = {follower->strategies, *before, .inputs = follower->inputs};
    Choices tried = {0};
    int first = -1;
    for (int i = 0; i < follower->rule->input_count && follower->attempts_left > 0; i++) {
        if (is_replicated(&follower->inputs[i]->at[axis]))
            continue;
        first = first < 0 ? i : first;
        size_t known = tried.count;
        suggest(follower, &matcher, axis, i, &tried);
        follower->leaders[axis] = i;
        for (size_t c = known; c < tried.count; c++) {
            const Strategy *strategy = follow_choice(follower, &matcher.split, axis, tried.at[c]);
            if (strategy)
                return strategy;
        }
    }
    follower->leaders[axis] = first;
    if (first < 0)
        return follow_choice(follower, &matcher.split, axis,
                             choice_replicate(follower->strategies));
    note_obstacle(follower, axis, first, -1);
    return NULL;
}

// For when the choices all fitted, but together give some operand a layout that has no spelling.
static Obstacle last_cut(const Rule *rule, const Layout *const *inputs) {
    Obstacle last = {.rival = -1};
    for (int i = 0; i < rule->input_count; i++)
        for (int axis = last.axis; axis < inputs[i]->mesh->axis_count; axis++)
            if (has_bit(layout_used_axes(inputs[i]), axis))
                last = (Obstacle){axis, i, -1};
    return last;
}

const Strategy *strategy_following(Strategies *strategies, const Rule *rule,
                                   const Layout *const *inputs, Obstacle *obstacle) {
    *obstacle = (Obstacle){.axis = -1};
    Follower follower = {strategies, rule, inputs, .obstacle = obstacle,
                         .attempts_left = MOST_ATTEMPTS};
    Matcher matcher = matcher_new(strategies, rule);
    const Strategy *strategy = follow_axis(&follower, &matcher.split, 0);
    if (!strategy && obstacle->axis < 0)
        *obstacle = last_cut(rule, inputs);
    return strategy;
}
