#include "solve/random_problem.h"
#include "solve/solve.h"

#include <criterion/criterion.h>
#include <string.h>

static const Effort UNLIMITED = {0, 8, INT64_MAX}, ONE_SWEEP = {0, 1, 0};

static const char *dump_of(Arena *arena, const Problem *problem) {
    Text text = {.arena = arena};
    problem_dump(&text, problem);
    return text_string(&text);
}

static bool same(Cost a, Cost b) {
    return a.value == b.value && a.violations == b.violations;
}

// The cost is that of the labels, and the bound is under every labelling that it speaks of.
static void expect_truthful(Arena *arena, const Problem *problem, Solution solution) {
    const char *dump = dump_of(arena, problem);
    cr_assert(same(solution.cost, reference_cost(problem, solution.labels, false)), "%s", dump);
    int *labels = NEW_ARRAY(arena, int, problem->variables.count);
    bool holds = true;
    do {
        Cost cost = reference_cost(problem, labels, true);
        holds &= cost.violations > solution.cost.violations || solution.bound <= cost.value + 1e-6;
    } while (next_labelling(problem, labels));
    cr_assert(holds, "%s", dump);
}

Test(solve, finds_and_proves_the_optimum) {
    for (uint64_t seed = 0; seed < 600; seed++) {
        Arena *arena = arena_new();
        ProblemRecipe recipe = {7, 4, 14, 1 + (int)(seed % 2), .has_violations = seed % 3 == 0};
        Problem problem = random_problem(arena, &(Random){seed}, recipe);
        Solution solution = solve(arena, &problem, NULL, UNLIMITED);
        expect_truthful(arena, &problem, solution);
        cr_assert(same(solution.cost, brute_force(arena, &problem, false)), "seed %d", (int)seed);
        cr_assert_float_eq(solution.bound, solution.cost.value, 1e-6);
        arena_free(arena);
    }
}

Test(solve, beats_every_labelling_that_shares_only_intermediates) {
    for (uint64_t seed = 0; seed < 300; seed++) {
        Arena *arena = arena_new();
        ProblemRecipe recipe = {7, 4, 6, 6, .has_violations = seed % 3 == 0};
        Problem problem = random_problem(arena, &(Random){seed}, recipe);
        Solution solution = solve(arena, &problem, NULL, UNLIMITED);
        expect_truthful(arena, &problem, solution);
        cr_assert_not(cost_less(brute_force(arena, &problem, true), solution.cost), "seed %d",
                      (int)seed);
        arena_free(arena);
    }
}

Test(solve, is_truthful_and_no_worse_than_its_start_when_the_work_runs_out) {
    int left_open = 0;
    for (uint64_t seed = 0; seed < 400; seed++) {
        Arena *arena = arena_new();
        Random random = {seed};
        ProblemRecipe recipe = {7, 4, 16, 3, .has_violations = seed % 3 == 0};
        Problem problem = random_problem(arena, &random, recipe);
        int start[7];
        for (int v = 0; v < 7; v++)
            start[v] = random_between(&random, 0, problem.variables.at[v].label_count - 1);
        Solution solution = solve(arena, &problem, start, (Effort){0, 2, (int64_t)seed * 200});
        expect_truthful(arena, &problem, solution);
        cr_assert_not(cost_less(problem_cost(&problem, start), solution.cost));
        left_open += solution.bound < solution.cost.value - 1;
        arena_free(arena);
    }
    cr_assert_gt(left_open, 40);
}

Test(solve, needs_one_sweep_for_a_chain) {
    for (uint64_t seed = 0; seed < 50; seed++) {
        Arena *arena = arena_new();
        Problem problem = random_problem(arena, &(Random){seed},
                                         (ProblemRecipe){200, 6, 199, 1, .is_chain = true});
        Solution solution = solve(arena, &problem, NULL, ONE_SWEEP);
        cr_assert_float_eq(solution.bound, solution.cost.value, 1e-6);
        arena_free(arena);
    }
}

Test(solve, stops_branching_when_its_work_is_done) {
    Arena *arena = arena_new();
    Problem problem =
        random_problem(arena, &(Random){1}, (ProblemRecipe){.variables = 80, 6, 600, 2});
    Solution brief = solve(arena, &problem, NULL, (Effort){0, 8, 0});
    Solution longer = solve(arena, &problem, NULL, (Effort){0, 8, 10 * brief.work});
    cr_assert_lt(longer.bound, longer.cost.value, "the problem is too easy to tell");
    cr_assert(longer.work >= 10 * brief.work && longer.work <= 20 * brief.work);
    cr_assert_geq(longer.bound, brief.bound);
    cr_assert_leq(longer.cost.value, brief.cost.value);
    arena_free(arena);
}

static const int IDENTITY[] = {0, 1};

// Three variables in a loop, where each pair costs 1 if they are equal.
Test(solve, branches_to_close_the_gap_of_an_odd_loop) {
    Arena *arena = arena_new();
    const Cost free[2] = {0}, table[] = {{1, 0}, {0, 0}, {0, 0}, {1, 0}};
    Terminal ends[3][2];
    Problem problem = {0};
    for (int v = 0; v < 3; v++) {
        ends[v][0] = (Terminal){v, IDENTITY};
        ends[v][1] = (Terminal){(v + 1) % 3, IDENTITY};
        PUSH(arena, problem.variables, (Variable){2, free});
        PUSH(arena, problem.couplings, (Coupling){ends[v], 1, 2, 2, table, 1});
    }
    Solution unbranched = solve(arena, &problem, NULL, (Effort){0, 8, 0});
    cr_assert(unbranched.cost.value == 1 && unbranched.bound == 0);
    cr_assert_eq(solve(arena, &problem, NULL, UNLIMITED).bound, 1);
    arena_free(arena);
}

Test(solve, counts_violations_apart_from_values_of_any_size) {
    for (int exponent = -12; exponent <= 12; exponent += 12) {
        double unit = exponent < 0 ? 1e-12 : exponent ? 1e12 : 1;
        Arena *arena = arena_new();
        const Cost own[] = {{0, 1}, {7 * unit, 0}}, other[] = {{2 * unit, 0}, {unit, 0}};
        const Cost table[] = {{0, 2}, {0, 2}, {0, 2}, {0, 2}};
        const Terminal ends[] = {{0, IDENTITY}, {1, IDENTITY}};
        Problem problem = {0};
        PUSH(arena, problem.variables, (Variable){2, own});
        PUSH(arena, problem.variables, (Variable){2, other});
        PUSH(arena, problem.couplings, (Coupling){ends, 1, 2, 2, table, 2.01});
        Solution solution = solve(arena, &problem, NULL, UNLIMITED);
        cr_assert(same(solution.cost, (Cost){7 * unit + unit, 2 * 2.01}));
        cr_assert_float_eq(solution.bound, 8 * unit, 1e-9 * unit);
        if (!exponent)
            cr_assert_str_eq(dump_of(arena, &problem), "variable 0: 1!0 7\n"
                                                       "variable 1: 2 1\n"
                                                       "coupling of weight 2.01\n"
                                                       "  source 0 in states 0 1\n"
                                                       "  sink 1 in states 0 1\n"
                                                       "  from source state 0: 2!0 2!0\n"
                                                       "  from source state 1: 2!0 2!0\n");
        arena_free(arena);
    }
}

Test(solve, takes_a_problem_without_variables) {
    Arena *arena = arena_new();
    Solution solution = solve(arena, &(Problem){0}, NULL, UNLIMITED);
    cr_assert(same(solution.cost, (Cost){0}) && solution.bound == 0);
    arena_free(arena);
}

Test(problem, has_components_that_switch_independently) {
    int several = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        Arena *arena = arena_new();
        Random random = {seed};
        Problem problem =
            random_problem(arena, &random, (ProblemRecipe){.variables = 20, 4, 16, 3});
        int before[20], after[20], mixed[20];
        for (int v = 0; v < 20; v++) {
            before[v] = random_between(&random, 0, problem.variables.at[v].label_count - 1);
            after[v] = random_between(&random, 0, problem.variables.at[v].label_count - 1);
        }
        Components components = problem_components(arena, &problem, before, after);
        int switched = random_between(&random, 0, (1 << 20) - 1);
        double expected = reference_cost(&problem, before, false).value;
        for (int k = 0; k < components.count; k++)
            expected +=
                switched >> k & 1 ? components.after[k].value - components.before[k].value : 0;
        for (int v = 0; v < 20; v++) {
            int k = components.component_of[v];
            cr_assert_eq(k < 0, before[v] == after[v]);
            mixed[v] = k >= 0 && switched >> k & 1 ? after[v] : before[v];
        }
        cr_assert_eq(reference_cost(&problem, mixed, false).value, expected);
        several += components.count > 2;
        arena_free(arena);
    }
    cr_assert_gt(several, 100);
}
