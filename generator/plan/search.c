// The strategies of a node multiply with the mesh's axes, so a round varies only some axes and
// holds the others: first one at a time, then as many together as the work allows.
#include "plan/search.h"

#include "base/numbers.h"
#include "plan/adopt.h"
#include "plan/node.h"
#include "plan/options.h"

#include <string.h>

enum { MOST_SWEEPS = 24, MOST_PASSES = 4 };

// A round stops once it is this close to its lower bound, and gains below this start no new pass.
static const double CLOSE_ENOUGH = 1e-5;

// The pairs of candidates that rounds over several axes may look at, all told.
static const double JOINT_WORK = 4e5;

Search search_new(Costs *costs, const Network *network) {
    Search search = {.costs = costs, .network = network};
    EACH (node, network->nodes)
        search.axes |= (*node)->free;
    for (int axis = 0; search.axes >> axis; axis++)
        if (has_bit(search.axes, axis))
            search.options[axis] = options_along(costs->strategies, network, axis);
    return search;
}

static void add_candidates(const Search *search, Arena *arena, const Node *node, AxisSet axes,
                           const Choice **choices, Candidates *candidates) {
    if (!axes) {
        const Strategy *strategy = node_strategy(search->costs->strategies, node, choices);
        if (strategy && strategy != node->strategy)
            PUSH(arena, *candidates, strategy);
        return;
    }
    int axis = __builtin_ctz(axes);
    AxisSet rest = axes & (AxisSet)(axes - 1);
    const Choice *present = choices[axis];
    add_candidates(search, arena, node, rest, choices, candidates);
    EACH (option, search->options[axis][node->index]) {
        choices[axis] = *option;
        if (*option != present)
            add_candidates(search, arena, node, rest, choices, candidates);
    }
    choices[axis] = present;
}

Candidates search_candidates(const Search *search, Arena *arena, const Node *node, AxisSet axes) {
    Candidates candidates = {0};
    PUSH(arena, candidates, node->strategy);
    const Choice *choices[SG_MAX_AXES];
    memcpy(choices, node->strategy->choices, sizeof choices);
    if (axes & node->free)
        add_candidates(search, arena, node, axes & node->free, choices, &candidates);
    return candidates;
}

// Returns whether it gained enough to be worth another pass.
static bool run_round(const Search *search, AxisSet axes) {
    Arena *arena = arena_new();
    const Network *network = search->network;
    Candidates *candidates = NEW_ARRAY(arena, Candidates, network->nodes.count);
    EACH (node, network->nodes)
        candidates[(*node)->index] = search_candidates(search, arena, *node, axes);
    Beliefs *beliefs = beliefs_new(arena, search->costs, network, candidates);
    const Strategy **picks = NEW_ARRAY(arena, const Strategy *, network->nodes.count);
    double before = network_cost(search->costs, network), cost = before, last_bound = 0;
    for (int sweep = 1; sweep <= MOST_SWEEPS; sweep++) {
        double bound = beliefs_sweep(beliefs);
        bool last = bound - last_bound < CLOSE_ENOUGH * bound || sweep == MOST_SWEEPS ||
                    cost - bound < CLOSE_ENOUGH * cost;
        if (last || sweep % 3 == 0) {
            beliefs_pick(beliefs, picks);
            cost -= adopt_improvements(arena, search->costs, network, picks);
        }
        if (last || cost - bound < CLOSE_ENOUGH * cost)
            break;
        last_bound = bound;
    }
    arena_free(arena);
    return before - cost > CLOSE_ENOUGH * cost;
}

static void vary_each_axis(const Search *search) {
    int axis_count = __builtin_popcount(search->axes), settled = 0, rounds = 0;
    for (int axis = 0; settled < axis_count && rounds < MOST_PASSES * axis_count;
         axis = (axis + 1) % SG_MAX_AXES)
        if (has_bit(search->axes, axis)) {
            settled = run_round(search, axis_bit(axis)) ? 1 : settled + 1;
            rounds++;
        }
}

static double round_work(const Search *search, AxisSet axes) {
    double work = 0;
    EACH (node, search->network->nodes) {
        double candidates = 1;
        for (int axis = 0; axes >> axis; axis++)
            if (has_bit(axes & (*node)->free, axis))
                candidates *= (double)search->options[axis][(*node)->index].count;
        work += candidates * candidates;
    }
    return work;
}

void search_improve(const Search *search) {
    vary_each_axis(search);
    double work_left = JOINT_WORK;
    if (__builtin_popcount(search->axes) > 1 && round_work(search, search->axes) <= work_left) {
        run_round(search, search->axes);
        return;
    }
    for (unsigned pair = 0xff; pair; pair--) {
        if (__builtin_popcount(pair) != 2 || pair & ~search->axes)
            continue;
        double work = round_work(search, (AxisSet)pair);
        if (work > work_left)
            continue;
        work_left -= work;
        if (run_round(search, (AxisSet)pair))
            vary_each_axis(search);
    }
}
