#include "shard/round.h"

#include "base/numbers.h"
#include "shard/adopt.h"
#include "shard/vertex.h"

#include <math.h>
#include <string.h>

enum { MOST_SWEEPS = 24, SWEEPS_PER_PICK = 3, RUNNERS_UP = 2 };

// A round stops once it is this close to its lower bound, and a smaller gain is not of note.
static const double CLOSE_ENOUGH = 1e-5;

// Branching closes a gap larger than this share of the cost, within this many table entries.
static const double WORTH_BRANCHING = 2e-3, BRANCHING_WORK = 1e6;

typedef struct Product {
    const Round *round;
    Arena *arena;
    const Vertex *vertex;
    const Choice *choices[SG_MAX_AXES];
    Candidates candidates;
} Product;

static void list_strategy(Product *listing) {
    Strategies *strategies = listing->round->costs->strategies;
    const Vertex *vertex = listing->vertex;
    const Strategy *strategy =
        vertex_strategy(strategies, vertex, listing->choices, listing->round->absent);
    if (strategy && strategy != vertex->strategy)
        PUSH(listing->arena, listing->candidates, strategy);
}

// Every combination of options along `axes`, the present choices first.
static void list_products(Product *listing, AxisSet axes) {
    if (!axes) {
        list_strategy(listing);
        return;
    }
    int axis = __builtin_ctz(axes);
    AxisSet rest = axes & (AxisSet)(axes - 1);
    const Choice *present = listing->choices[axis];
    list_products(listing, rest);
    EACH (option, listing->round->options[axis][listing->vertex->index]) {
        listing->choices[axis] = *option;
        if (*option != present)
            list_products(listing, rest);
    }
    listing->choices[axis] = present;
}

Candidates round_candidates(const Round *round, Arena *arena, const Vertex *vertex) {
    Product listing = {round, arena, vertex, {0}, {0}};
    PUSH(arena, listing.candidates, vertex->strategy);
    memcpy(listing.choices, vertex->strategy->choices, sizeof listing.choices);
    if (round->axes & vertex->free)
        list_products(&listing, round->axes & vertex->free);
    return listing.candidates;
}

static void note_runners_up(const Round *round, Beliefs *beliefs, const Candidates *candidates) {
    int axis = __builtin_ctz(round->axes);
    for (size_t i = 0; i < round->factor_graph->vertices.count; i++) {
        double *costs = beliefs_of(beliefs, i);
        round->runners_up[i].count = 0;
        for (size_t listed = 0; listed <= RUNNERS_UP && listed < candidates[i].count; listed++) {
            size_t best = 0;
            for (size_t k = 1; k < candidates[i].count; k++)
                best = costs[k] < costs[best] ? k : best;
            costs[best] = INFINITY;
            PUSH(round->costs->strategies->arena, round->runners_up[i],
                 candidates[i].at[best]->choices[axis]);
        }
    }
}

typedef struct Descent {
    const Round *round;
    Arena *arena;
    Beliefs *beliefs;
    const Candidates *candidates;
    const Strategy **picks;
    double cost; // of the vertices' present strategies
    double work_done;
} Descent;

// Sweeps until the bound stops rising or reaches the cost, taking better picks as they come.
static double converge(Descent *descent) {
    double last_bound = 0, sweep_work = beliefs_sweep_work(descent->beliefs);
    for (int sweep = 1;; sweep++) {
        double bound = beliefs_sweep(descent->beliefs);
        double tolerance = CLOSE_ENOUGH * fmin(bound, ordinary_part(descent->cost));
        bool last = bound - last_bound < tolerance || descent->cost - bound < tolerance ||
                    sweep == MOST_SWEEPS;
        descent->work_done += sweep_work;
        if (last || sweep % SWEEPS_PER_PICK == 0) {
            beliefs_pick(descent->beliefs, descent->picks);
            descent->cost -= adopt_improvements(descent->arena, descent->round->costs,
                                                descent->round->factor_graph, descent->picks);
        }
        if (last || descent->cost - bound < tolerance)
            return bound;
        last_bound = bound;
    }
}

// Where loops leave the bound short of the cost, a doubtful vertex is tried with its best candidate
// and then without.
static void branch(Descent *descent, double bound, double work_limit) {
    double gap = descent->cost - bound;
    size_t vertex, best;
    if (gap < WORTH_BRANCHING * ordinary_part(descent->cost) || descent->work_done >= work_limit ||
        !beliefs_most_doubtful(descent->beliefs, gap / 16, &vertex, &best))
        return;
    size_t count = descent->candidates[vertex].count;
    double *own = beliefs_own_costs(descent->beliefs, vertex);
    const double *saved = arena_copy(descent->arena, own, count * sizeof *own);
    for (size_t k = 0; k < count; k++)
        own[k] = k == best ? saved[k] : INFINITY;
    double two_thirds = (descent->work_done + 2 * work_limit) / 3;
    branch(descent, converge(descent), two_thirds);

    memcpy(own, saved, count * sizeof *own);
    own[best] = INFINITY;
    branch(descent, converge(descent), work_limit);
    own[best] = saved[best];
}

bool round_run(const Round *round) {
    Arena *arena = arena_new();
    const FactorGraph *factor_graph = round->factor_graph;
    Candidates *candidates = NEW_ARRAY(arena, Candidates, factor_graph->vertices.count);
    EACH (vertex, factor_graph->vertices)
        candidates[(*vertex)->index] = round_candidates(round, arena, *vertex);
    double before = factor_graph_cost(round->costs, factor_graph);
    Descent descent = {round,
                       arena,
                       beliefs_new(arena, round->costs, factor_graph, candidates),
                       candidates,
                       NEW_ARRAY(arena, const Strategy *, factor_graph->vertices.count),
                       .cost = before};
    double bound = converge(&descent);
    if (round->runners_up)
        note_runners_up(round, descent.beliefs, candidates);
    if (!round->absent)
        branch(&descent, bound, descent.work_done + BRANCHING_WORK);
    arena_free(arena);
    return before - descent.cost > CLOSE_ENOUGH * ordinary_part(descent.cost);
}

// At most: some combinations of choices are not allowed.
static double candidates_of(const Round *round, const Vertex *vertex) {
    double count = 1;
    for (int axis = 0; round->axes >> axis; axis++)
        if (has_bit(round->axes & vertex->free, axis))
            count *= (double)round->options[axis][vertex->index].count;
    return count;
}

double round_candidate_count(const Round *round) {
    double count = 0;
    EACH (vertex, round->factor_graph->vertices)
        count += candidates_of(round, *vertex);
    return count;
}

double round_work(const Round *round) {
    double work = 0;
    EACH (vertex, round->factor_graph->vertices) {
        double count = candidates_of(round, *vertex);
        work += count * count;
    }
    return work;
}
