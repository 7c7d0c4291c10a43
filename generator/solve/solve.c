// Branch and bound, depth first, on the bounds of message passing (trws.c).
//
// At each node of the tree it sweeps until the bound meets the best cost so far, or stops rising.
// Every few sweeps it decodes labels from the messages, and takes whichever parts of them improve
// the best. If a gap is left, a doubtful variable is tried with its best label and then without.
//
// Say that a, b and c each have two labels, and each pair costs 1 if they are equal. Every coupling
// alone can be met for nothing, so the bound stays at 0, though the best labels cost 1. With a held
// at either label the loop is a chain, whose bound is exact: 1 both times, which proves the
// optimum. Most sharding problems need no branch at all.
#include "solve/solve.h"

#include "solve/pendants.h"
#include "solve/trws.h"

#include <math.h>

enum { SWEEPS_PER_DECODING = 4 };

typedef struct Solver {
    const Arena *arena;
    const Problem *problem;
    Effort effort;
    Trws *trws;
    int *best;
    Cost best_cost;
    int *decoded;
    double *before_decoding; // the messages
} Solver;

// The second term allows for rounding, where there are violations.
static double tolerance(const Solver *solver) {
    return solver->effort.tolerance * solver->best_cost.value +
           1e-13 * trws_scalar(solver->trws, solver->best_cost);
}

static double gap_above(const Solver *solver, double bound) {
    return trws_scalar(solver->trws, solver->best_cost) - bound;
}

static void decode(Solver *solver) {
    trws_save(solver->trws, solver->before_decoding);
    trws_decode(solver->trws, solver->decoded);
    problem_fuse(solver->arena, solver->problem, solver->best, solver->decoded);
    solver->best_cost = problem_cost(solver->problem, solver->best);
}

// The variable whose best labels are closest to a tie, favouring those with many couplings; or -1
// if all are decided. `slack` is the difference that is as good as a tie.
static int most_doubtful(const Solver *solver, double slack, int *best_label) {
    int chosen = -1;
    double most = 0;
    for (int v = 0; v < (int)solver->problem->variables.count; v++) {
        const double *beliefs = trws_beliefs(solver->trws, v);
        double margin = INFINITY;
        int best = -1;
        for (int l = 0; l < solver->problem->variables.at[v].label_count; l++)
            if (best < 0 && beliefs[l] == 0)
                best = l;
            else if (beliefs[l] < margin)
                margin = beliefs[l];
        double doubt = trws_degree(solver->trws, v) / (margin + slack);
        if (doubt > most) {
            most = doubt;
            chosen = v;
            *best_label = best;
        }
    }
    return chosen;
}

// Returns a bound on the labellings that are still allowed, given the parent's. The root is always
// decoded, to settle the differences that are below the tolerance.
static double explore(Solver *solver, double bound, int64_t work_limit, bool is_root) {
    Trws *trws = solver->trws;
    int variable = -1, label = 0;
    for (int sweep = 1; variable < 0; sweep++) {
        double before = bound;
        bound = trws_sweep(trws, fmax(gap_above(solver, bound), 0) + tolerance(solver));
        double gap = gap_above(solver, bound);
        if (gap <= (is_root ? -tolerance(solver) : tolerance(solver)))
            return bound;
        bool stalled = bound - before <= fmin(tolerance(solver), solver->effort.tolerance * bound);
        bool last = stalled || gap <= tolerance(solver) || sweep == solver->effort.most_sweeps;
        if (!last && sweep % SWEEPS_PER_DECODING)
            continue;
        variable = last ? most_doubtful(solver, gap / 16, &label) : -1;
        decode(solver);
        if (gap_above(solver, bound) <= tolerance(solver) ||
            (last && trws_work(trws) >= work_limit))
            return bound;
        if (last && variable < 0)
            return INFINITY; // the one labelling that was left has just been tried
        trws_restore(trws, solver->before_decoding);
    }
    Arena *arena = arena_scratch(solver->arena);
    const double *saved =
        arena_copy(arena, solver->before_decoding, trws_state_size(trws) * sizeof *saved);
    for (int l = 0; l < solver->problem->variables.at[variable].label_count; l++)
        if (l != label)
            trws_rule_out(trws, variable, l);
    int64_t two_thirds = work_limit - (work_limit - trws_work(trws)) / 3;
    double with = explore(solver, bound, two_thirds, false);
    trws_restore(trws, saved);
    arena_free(arena);
    trws_rule_out(trws, variable, label);
    return fmax(bound, fmin(with, explore(solver, bound, work_limit, false)));
}

Solution solve(Arena *arena, const Problem *problem, const int *start, Effort effort) {
    size_t count = problem->variables.count;
    int *labels =
        start ? arena_copy(arena, start, count * sizeof *start) : NEW_ARRAY(arena, int, count);
    Reduction reduction = remove_pendants(arena, problem);
    const Problem *core = &reduction.core;
    Solver solver = {arena,
                     core,
                     effort,
                     trws_new(arena, core),
                     .best = arena_copy(arena, labels, count * sizeof *labels),
                     .best_cost = problem_cost(core, labels),
                     .decoded = NEW_ARRAY(arena, int, count)};
    solver.before_decoding = NEW_ARRAY(arena, double, trws_state_size(solver.trws));
    double gap = fmax(gap_above(&solver, explore(&solver, 0, effort.work, true)), 0);
    label_pendants(&reduction, solver.best);
    problem_fuse(arena, problem, labels, solver.best);
    Cost cost = problem_cost(problem, labels);
    return (Solution){labels, cost, fmax(fmin(solver.best_cost.value - gap, cost.value), 0),
                      trws_work(solver.trws)};
}
