#include "solve/random_problem.h"

static Cost *random_costs(Arena *arena, Random *random, int count, int most, bool has_violations) {
    Cost *costs = NEW_ARRAY(arena, Cost, count);
    for (int i = 0; i < count; i++)
        costs[i] = (Cost){random_between(random, 0, most),
                          has_violations && random_between(random, 0, 2) == 0};
    return costs;
}

static Terminal random_terminal(Arena *arena, Random *random, const Problem *problem, int variable,
                                int state_count) {
    int count = problem->variables.at[variable].label_count;
    int *states = NEW_ARRAY(arena, int, count);
    for (int label = 0; label < count; label++)
        states[label] = random_between(random, 0, state_count - 1);
    return (Terminal){variable, states};
}

Problem random_problem(Arena *arena, Random *random, ProblemRecipe recipe) {
    Problem problem = {0};
    for (int v = 0; v < recipe.variables; v++) {
        int count = random_between(random, 1, recipe.most_labels);
        PUSH(arena, problem.variables,
             (Variable){count, random_costs(arena, random, count, 20, recipe.has_violations)});
    }
    for (int c = 0; c < recipe.couplings; c++) {
        int sinks = random_between(random, 1, recipe.most_sinks);
        int sources = random_between(random, 2, 6), targets = random_between(random, 2, 6);
        Terminal *terminals = NEW_ARRAY(arena, Terminal, 1 + sinks);
        for (int t = 0; t <= sinks; t++) {
            int v = recipe.is_chain ? c + t : random_between(random, 0, recipe.variables - 1);
            terminals[t] = random_terminal(arena, random, &problem, v, t ? targets : sources);
        }
        Cost *table =
            random_costs(arena, random, (sources + targets) * targets, 100, recipe.has_violations);
        for (int t = 0; t < targets; t++)
            table[(sources + t) * targets + t] = (Cost){0};
        PUSH(arena, problem.couplings,
             (Coupling){terminals, sinks, sources, targets, table, random_between(random, 1, 3)});
    }
    return problem;
}

static Cost lower(Cost a, Cost b) {
    if (a.violations != b.violations)
        return a.violations < b.violations ? a : b;
    return a.value < b.value ? a : b;
}

static Cost delivery_cost(const Coupling *coupling, const int *labels, bool each_sink_pays) {
    int states[16] = {0}, width = coupling->sink_states;
    for (int t = 0; t <= coupling->sink_count; t++)
        states[t] = coupling->terminals[t].states[labels[coupling->terminals[t].variable]];
    Cost best = {0};
    for (int first = 1; first <= coupling->sink_count; first++) {
        int origin = coupling->source_states + states[first];
        unsigned made = 1U << states[first];
        Cost total = coupling->table[states[0] * width + states[first]];
        for (int t = 1; t <= coupling->sink_count; t++) {
            if (!(made >> states[t] & 1))
                total = cost_add(total, lower(coupling->table[states[0] * width + states[t]],
                                              coupling->table[origin * width + states[t]]));
            made |= each_sink_pays ? 0 : 1U << states[t];
        }
        best = first == 1 ? total : lower(best, total);
    }
    return cost_times(best, coupling->weight);
}

Cost reference_cost(const Problem *problem, const int *labels, bool each_sink_pays) {
    Cost total = {0};
    for (size_t v = 0; v < problem->variables.count; v++)
        total = cost_add(total, problem->variables.at[v].costs[labels[v]]);
    EACH (coupling, problem->couplings)
        total = cost_add(total, delivery_cost(coupling, labels, each_sink_pays));
    return total;
}

bool next_labelling(const Problem *problem, int *labels) {
    for (size_t v = 0; v < problem->variables.count; v++) {
        if (++labels[v] < problem->variables.at[v].label_count)
            return true;
        labels[v] = 0;
    }
    return false;
}

Cost brute_force(Arena *arena, const Problem *problem, bool each_sink_pays) {
    int *labels = NEW_ARRAY(arena, int, problem->variables.count);
    Cost best = reference_cost(problem, labels, each_sink_pays);
    while (next_labelling(problem, labels))
        best = lower(best, reference_cost(problem, labels, each_sink_pays));
    return best;
}
