// The solver picks a strategy for every vertex at once, from lists of candidates. A vertex has
// about 6 options along each mesh axis, so 6^n strategies on n axes, and a hyperedge has the square
// of that in conversions to price. When that is little work, the problem is solved whole. Otherwise
// the solver gets one neighbourhood of the present plan after another:
//
// 1. Starts. Plan as if the mesh had one axis, then bring in the others, the largest first. The
//    axis that goes first takes the best dimensions, so each axis gets a turn to.
// 2. Fusion. Each vertex may combine any of the choices that it made in some start. This can take
//    the attention from one start and the experts from another.
// 3. Descent. Each axis in turn may change all its choices, until none gains.
//
// In the last two, axes may also trade their choices. Say an op splits the batch along dp and the
// heads along tp, and the reverse would be quicker. Either axis alone would have to pass through a
// worse plan, in which both split one dimension; a trade gets there in one step.
#include "shard/search.h"

#include "base/numbers.h"
#include "shard/options.h"
#include "shard/vertex.h"
#include "solve/solve.h"

#include <math.h>

// How many pairs of strategies a problem may have to be solved whole: as a matter of course; for a
// small factor graph, or only for its bound; and on request. A million take about 0.1 s.
static const double FEW_PAIRS = 2e4, MANY_PAIRS = 1e6, MOST_PAIRS = 3e7;

// And how many a fusion may have, since the choices of many starts multiply too.
static const double FUSED_PAIRS = 2e5;

// For a start, a neighbourhood, a whole problem, and one that the job wants solved exactly.
static const Effort ROUGH = {1e-2, 24, 0}, USUAL = {1e-8, 24, 0}, WHOLE = {1e-8, 24, 10000000},
                    EXACT = {1e-8, 100, 2000000000};

// A descent ends after this many turns of each axis, or when no turn gains this share.
enum { MOST_TURNS = 3 };
static const double NOTABLE_GAIN = 1e-3;

// The share of the whole cost that it must save for alike layers to differ.
static const double WORTH_DIFFERING = 0.005;

Search search_new(Costs *costs, Arena *scratch, const FactorGraph *factor_graph, bool followed) {
    Strategies *strategies = costs->strategies;
    Arena *arena = strategies->arena;
    Search search = {costs, scratch, factor_graph,
                     .layers.ties = tie_layers(arena, strategies->job, factor_graph, followed)};
    SearchSpace *layers = &search.layers, *ends = &search.ends;
    ends->ties = tie_all_but_ends(arena, factor_graph, &layers->ties);
    EACH (vertex, layers->ties.tied.vertices)
        search.axes |= (*vertex)->free;
    for (int axis = 0; search.axes >> axis; axis++) {
        if (!has_bit(search.axes, axis))
            continue;
        layers->options[axis] = options_along(strategies, &layers->ties.tied, axis);
        ends->options[axis] = NEW_ARRAY(arena, Choices, ends->ties.tied.vertices.count);
        for (size_t i = 0; i < factor_graph->vertices.count; i++)
            ends->options[axis][ends->ties.tied_of[i]->index] =
                layers->options[axis][layers->ties.tied_of[i]->index];
    }
    return search;
}

static Neighbourhood along(const SearchSpace *space, AxisSet axes) {
    return (Neighbourhood){&space->ties.tied, space->options, .axes = axes};
}

typedef struct Outcome {
    Cost before, after;
    double bound;
} Outcome;

static bool saves(Outcome outcome, double share) {
    outcome.before.value *= 1 - share;
    return cost_less(outcome.after, outcome.before);
}

// Gives the vertices the best of their candidates, if that saves over `least_share` of the cost.
static Outcome improve(const Search *search, Neighbourhood near, Effort effort,
                       double least_share) {
    Arena *arena = search->scratch;
    const Candidates *candidates = candidates_in(arena, search->costs->strategies, near);
    Problem problem = subproblem_of(arena, search->costs, near.factor_graph, candidates);
    Solution solution = solve(arena, &problem, NULL, effort);
    Outcome outcome = {problem_cost(&problem, NEW_ARRAY(arena, int, problem.variables.count)),
                       solution.cost, solution.bound};
    for (size_t v = 0; saves(outcome, least_share) && v < problem.variables.count; v++)
        near.factor_graph->vertices.at[v]->strategy = candidates[v].at[solution.labels[v]];
    arena_clear(arena);
    return outcome;
}

static void descend(const Search *search) {
    int axis_count = __builtin_popcount(search->axes), settled = 0, turns = 0;
    for (int axis = 0; settled < axis_count && turns < MOST_TURNS * axis_count;
         axis = (axis + 1) % SG_MAX_AXES) {
        if (!has_bit(search->axes, axis))
            continue;
        Neighbourhood near = along(&search->layers, axis_bit(axis));
        near.trades = search->layers.options;
        settled = saves(improve(search, near, USUAL, 0), NOTABLE_GAIN) ? 1 : settled + 1;
        turns++;
    }
}

// Replicates along the absent axes, and meets the pins along the others as `met` does.
static void set_absent(const Search *search, const Strategy *const *met, AxisSet absent) {
    Strategies *strategies = search->costs->strategies;
    const Choice *choices[SG_MAX_AXES], *replicate = choice_replicate(strategies);
    EACH (entry, search->layers.ties.tied.vertices) {
        Vertex *vertex = *entry;
        const Strategy *pinned = met[vertex->index];
        for (int axis = 0; axis < strategies->target->mesh.axis_count; axis++) {
            const Strategy *model = has_bit(vertex->free, axis) ? vertex->strategy : pinned;
            choices[axis] = has_bit(absent, axis) ? replicate : model->choices[axis];
        }
        const Strategy *strategy = vertex_strategy(strategies, vertex, choices, absent);
        vertex->strategy = strategy ? strategy : pinned;
    }
}

static void start_with(const Search *search, const Strategy *const *met, int axis) {
    const int *sizes = search->costs->strategies->target->mesh.sizes;
    set_absent(search, met, search->axes);
    for (AxisSet absent = search->axes; absent;) {
        Neighbourhood near = along(&search->layers, axis_bit(axis));
        near.absent = absent &= (AxisSet)~axis_bit(axis);
        set_absent(search, met, absent);
        improve(search, near, ROUGH, 0);
        for (int other = 0; absent >> other; other++)
            if (has_bit(absent, other) && (!has_bit(absent, axis) || sizes[other] > sizes[axis]))
                axis = other;
    }
}

// Leaves out the smallest axes, down to two, until there are few enough pairs.
static Neighbourhood narrowed(const Search *search, Neighbourhood near, double most_pairs) {
    const int *sizes = search->costs->strategies->target->mesh.sizes;
    while (__builtin_popcount(near.axes) > 2 && neighbourhood_pairs(near) > most_pairs) {
        int smallest = __builtin_ctz(near.axes);
        for (int axis = smallest; near.axes >> axis; axis++)
            smallest = has_bit(near.axes, axis) && sizes[axis] < sizes[smallest] ? axis : smallest;
        near.axes &= (AxisSet)~axis_bit(smallest);
    }
    return near;
}

static void fuse_starts(const Search *search) {
    Arena *arena = arena_scratch(search->scratch);
    const FactorGraph *tied = &search->layers.ties.tied;
    const Strategy **met = factor_graph_strategies(arena, tied), **best = met;
    Cost least = {0};
    Choices *made[SG_MAX_AXES];
    for (int axis = 0; search->axes >> axis; axis++)
        made[axis] = NEW_ARRAY(arena, Choices, tied->vertices.count);
    // The present plan takes part too.
    for (int first = -1; first < SG_MAX_AXES; first++) {
        if (first >= 0 && !has_bit(search->axes, first))
            continue;
        if (first >= 0)
            start_with(search, met, first);
        EACH (vertex, tied->vertices)
            for (int axis = 0; (*vertex)->free >> axis; axis++)
                choices_add(arena, &made[axis][(*vertex)->index],
                            (*vertex)->strategy->choices[axis]);
        Cost cost = factor_graph_cost(search->costs, tied);
        if (first < 0 || cost_less(cost, least)) {
            least = cost;
            best = factor_graph_strategies(arena, tied);
        }
    }
    factor_graph_set_strategies(tied, best);
    Neighbourhood fusion = {tied, made, search->axes, .trades = search->layers.options};
    improve(search, narrowed(search, fusion, FUSED_PAIRS), USUAL, 0);
    arena_free(arena);
}

static double pairs_in(const Search *search, const SearchSpace *space) {
    return neighbourhood_pairs(along(space, search->axes));
}

static bool is_exact(const Search *search) {
    return search->costs->strategies->job->exact;
}

static bool is_solved_whole(const Search *search, const SearchSpace *space) {
    bool is_small = search->factor_graph->vertices.count < FEW_VERTICES;
    return __builtin_popcount(search->axes) < 2 ||
           pairs_in(search, space) <= (is_small ? MANY_PAIRS : FEW_PAIRS);
}

static Outcome solve_whole(const Search *search, const SearchSpace *space, double least_share) {
    return improve(search, along(space, search->axes), is_exact(search) ? EXACT : WHOLE,
                   least_share);
}

static void note_bound(Search *search, Outcome outcome) {
    if (search->costs->byte_price > 0)
        return;
    search->has_bound = true;
    search->bound = (Cost){outcome.bound, outcome.after.violations};
}

static bool has_ends(const Search *search) {
    return search->ends.ties.tied.vertices.count > search->layers.ties.tied.vertices.count;
}

void search_layers(Search *search, bool afresh) {
    bool is_whole = is_solved_whole(search, &search->layers);
    if (afresh && !is_whole)
        fuse_starts(search);
    if (!is_whole)
        descend(search);
    if (is_whole || is_exact(search)) {
        Outcome outcome = solve_whole(search, &search->layers, 0);
        if (!has_ends(search))
            note_bound(search, outcome);
    }
    ties_spread(&search->layers.ties, search->factor_graph);
}

void search_ends(Search *search) {
    if (!has_ends(search))
        return;
    const SearchSpace *ends = &search->ends;
    ties_gather(&ends->ties, search->factor_graph);
    if (is_exact(search) || is_solved_whole(search, ends)) {
        note_bound(search, solve_whole(search, ends, WORTH_DIFFERING));
    } else {
        for (int axis = 0; search->axes >> axis; axis++) {
            Neighbourhood near = along(ends, axis_bit(axis));
            near.holds_majorities = true;
            if (has_bit(search->axes, axis))
                improve(search, near, ROUGH, WORTH_DIFFERING);
        }
    }
    ties_spread(&ends->ties, search->factor_graph);
}

bool search_can_be_exact(const Search *search, Diag *diag) {
    double pairs = pairs_in(search, &search->ends);
    if (pairs <= MOST_PAIRS)
        return true;
    fail(diag, NOWHERE, TAG_LIMIT,
         "--exact would weigh %.0f million pairs of strategies on %d mesh axes; the limit is %.0f "
         "million",
         ceil(pairs / 1e6), __builtin_popcount(search->axes), MOST_PAIRS / 1e6);
    return diag_help(diag, "plan without --exact, or on fewer axes: each multiplies the pairs by "
                           "about 40");
}

void search_find_bound(Search *search) {
    if (search->has_bound || pairs_in(search, &search->ends) > MANY_PAIRS)
        return;
    ties_gather(&search->ends.ties, search->factor_graph);
    note_bound(search, solve_whole(search, &search->ends, 0));
}

double search_gap(const Search *search, const FactorGraph *factor_graph) {
    Cost cost = factor_graph_cost(search->costs, factor_graph), bound = search->bound;
    if (!search->has_bound || cost_less((Cost){0, bound.violations}, (Cost){0, cost.violations}))
        return -1;
    return cost.value <= bound.value ? 0 : bound.value > 0 ? cost.value / bound.value - 1 : -1;
}

void search_dump(const Search *search, Text *out) {
    Neighbourhood near = narrowed(search, along(&search->layers, search->axes), FEW_PAIRS);
    text_format(out, "\n# the search's problem%s\n",
                near.axes == search->axes ? "" : ", along its largest axes");
    Arena *arena = arena_scratch(search->scratch);
    subproblem_dump(out, arena, search->costs, near);
    arena_free(arena);
}
