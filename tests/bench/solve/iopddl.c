// Solves a problem of the ASPLOS and EuroSys 2025 contest on intra-operator parallelism
// (github.com/google/iopddl), and prints a strategy for each node as a JSON list.
// Usage: bench_solve PROBLEM.json, which must be well formed.
//
// A node has a cost and a memory usage for each strategy, and is live in a half-open interval. An
// edge has a cost for each pair of strategies. The live nodes may never use more than the limit.
#include "solve/budget.h"
#include "solve/solve.h"

#include <jansson.h>
#include <stdio.h>

// The contest forbids a choice by giving it a cost near 1e18.
static const double FORBIDDEN = 1e17;

// As in the contest, a larger problem gets more time: for each try, and more tries.
enum { WORK_PER_ENTRY = 250, ENTRIES_PER_TRY = 16000 };

typedef struct Contest {
    Problem problem;
    const json_t *intervals, *usages; // by node
    size_t count, duration;
    double *weights; // by node: how many times its usage counts
    int64_t entries;
} Contest;

static double number_at(const json_t *list, size_t i) {
    return json_number_value(json_array_get(list, i));
}

static double usage_at(const Contest *contest, size_t node, size_t label) {
    return number_at(json_array_get(contest->usages, node), label);
}

// The start of its interval, or the end.
static size_t time_at(const Contest *contest, size_t node, bool is_end) {
    return (size_t)number_at(json_array_get(contest->intervals, node), is_end);
}

static Cost *read_costs(Arena *arena, const json_t *list) {
    Cost *costs = NEW_ARRAY(arena, Cost, json_array_size(list));
    for (size_t i = 0; i < json_array_size(list); i++)
        costs[i] = number_at(list, i) < FORBIDDEN ? (Cost){number_at(list, i), 0} : (Cost){0, 1};
    return costs;
}

static Contest read_contest(Arena *arena, const json_t *root) {
    const json_t *nodes = json_object_get(root, "nodes"), *edges = json_object_get(root, "edges");
    Contest contest = {.intervals = json_object_get(nodes, "intervals"),
                       .usages = json_object_get(nodes, "usages")};
    contest.count = json_array_size(contest.usages);
    contest.weights = NEW_ARRAY(arena, double, contest.count);
    Terminal *terminals = NEW_ARRAY(arena, Terminal, contest.count);
    for (size_t node = 0; node < contest.count; node++) {
        const json_t *costs = json_array_get(json_object_get(nodes, "costs"), node);
        int count = (int)json_array_size(costs), *states = NEW_ARRAY(arena, int, count);
        for (int label = 0; label < count; label++)
            states[label] = label;
        terminals[node] = (Terminal){(int)node, states};
        PUSH(arena, contest.problem.variables, (Variable){count, read_costs(arena, costs)});
        if (time_at(&contest, node, true) > contest.duration)
            contest.duration = time_at(&contest, node, true);
    }
    for (size_t edge = 0; edge < json_array_size(json_object_get(edges, "nodes")); edge++) {
        const json_t *pair = json_array_get(json_object_get(edges, "nodes"), edge);
        const json_t *costs = json_array_get(json_object_get(edges, "costs"), edge);
        Terminal ends[] = {terminals[(size_t)number_at(pair, 0)],
                           terminals[(size_t)number_at(pair, 1)]};
        const Variable *variables = contest.problem.variables.at;
        PUSH(arena, contest.problem.couplings,
             (Coupling){arena_copy(arena, ends, sizeof ends), 1,
                        variables[ends[0].variable].label_count,
                        variables[ends[1].variable].label_count, read_costs(arena, costs), 1});
        contest.entries += (int64_t)json_array_size(costs);
    }
    return contest;
}

static int *numbers_of(Arena *arena, const Contest *contest, const Label *labels) {
    int *numbers = NEW_ARRAY(arena, int, contest->count);
    for (size_t node = 0; node < contest->count; node++)
        numbers[node] = (int)labels[node];
    return numbers;
}

static void choose(void *context, double price, const Restriction *restrictions, Label *labels) {
    const Contest *contest = context;
    Arena *arena = arena_new();
    Problem priced = {.couplings = contest->problem.couplings};
    for (size_t node = 0; node < contest->count; node++) {
        Variable own = contest->problem.variables.at[node];
        Cost *costs = arena_copy(arena, own.costs, (size_t)own.label_count * sizeof *costs);
        for (size_t label = 0; label < (size_t)own.label_count; label++) {
            double usage = usage_at(contest, node, label);
            costs[label].value += price * contest->weights[node] * usage;
            for (const Restriction *rule = restrictions; rule; rule = rule->next)
                if ((size_t)rule->decision == node)
                    costs[label].violations +=
                        (usage < usage_at(contest, node, rule->label)) != rule->uses_less;
        }
        PUSH(arena, priced.variables, (Variable){own.label_count, costs});
    }
    Effort effort = {3e-3, 24, WORK_PER_ENTRY * contest->entries};
    Solution solution = solve(arena, &priced, numbers_of(arena, contest, labels), effort);
    for (size_t node = 0; node < contest->count; node++)
        labels[node] = (Label)solution.labels[node];
    arena_free(arena);
}

static void find_usage(void *context, const Label *labels, double *usage) {
    const Contest *contest = context;
    for (size_t node = 0; node < contest->count; node++)
        usage[node] = contest->weights[node] * usage_at(contest, node, labels[node]);
}

// `*when` gets the first time at which it is reached.
static double peak_of(const Contest *contest, const Label *labels, size_t *when) {
    Arena *arena = arena_new();
    double *changes = NEW_ARRAY(arena, double, contest->duration + 1), live = 0, peak = 0;
    for (size_t node = 0; node < contest->count; node++) {
        changes[time_at(contest, node, false)] += usage_at(contest, node, labels[node]);
        changes[time_at(contest, node, true)] -= usage_at(contest, node, labels[node]);
    }
    for (size_t time = 0; time < contest->duration; time++) {
        live += changes[time];
        *when = live > peak ? time : *when;
        peak = live > peak ? live : peak;
    }
    arena_free(arena);
    return peak;
}

static Measure measure(void *context, const Label *labels) {
    const Contest *contest = context;
    Arena *arena = arena_new();
    Cost cost = problem_cost(&contest->problem, numbers_of(arena, contest, labels));
    arena_free(arena);
    return (Measure){cost, cost.value, peak_of(contest, labels, &(size_t){0})};
}

static void weigh_peak(void *context, const Label *labels, double weight) {
    const Contest *contest = context;
    size_t time = 0;
    peak_of(contest, labels, &time);
    for (size_t node = 0; node < contest->count; node++)
        if (time_at(contest, node, false) <= time && time < time_at(contest, node, true))
            contest->weights[node] += weight;
}

int main(int argc, char **argv) {
    json_error_t error = {.text = "usage: bench_solve PROBLEM.json"};
    json_t *file = argc == 2 ? json_load_file(argv[1], JSON_DECODE_INT_AS_REAL, &error) : NULL;
    if (!file) {
        fprintf(stderr, "%s\n", error.text);
        return 2;
    }
    Arena *arena = arena_new();
    const json_t *root = json_object_get(file, "problem");
    Contest contest = read_contest(arena, root);
    Budget budget = {.limit = json_number_value(json_object_get(root, "usage_limit")),
                     .decisions.count = contest.count,
                     .tries = (int)(contest.entries / ENTRIES_PER_TRY),
                     .context = &contest,
                     .choose = choose,
                     .find_usage = find_usage,
                     .measure = measure,
                     .weigh_peak = weigh_peak};
    EACH (coupling, contest.problem.couplings) {
        DecisionList link = {0};
        PUSH(arena, link, coupling->terminals[0].variable);
        PUSH(arena, link, coupling->terminals[1].variable);
        PUSH(arena, budget.decisions.links, link);
    }
    // At first the usage is what is live at the peak of the cheapest choices.
    Label *cheapest = NEW_ARRAY(arena, Label, contest.count);
    choose(&contest, 0, NULL, cheapest);
    weigh_peak(&contest, cheapest, 1);
    const Label *labels = budget_fit(arena, &budget, cheapest);
    putchar('[');
    for (size_t node = 0; node < contest.count; node++)
        printf("%s%d", node ? ", " : "", (int)labels[node]);
    puts("]");
    json_decref(file);
    arena_free(arena);
    return 0;
}
