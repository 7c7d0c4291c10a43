#include "solve/problem.h"

#include "solve/sets.h"

static int state_of(const Coupling *coupling, int terminal, const int *labels) {
    const Terminal *end = &coupling->terminals[terminal];
    return end->states[labels[end->variable]];
}

Cost coupling_cost(const Coupling *coupling, const int *labels) {
    size_t width = (size_t)coupling->sink_states;
    const Cost *direct = coupling->table + (size_t)state_of(coupling, 0, labels) * width;
    if (coupling->sink_count == 1)
        return cost_times(direct[state_of(coupling, 1, labels)], coupling->weight);
    int wanted[coupling->sink_states], count = 0;
    for (int sink = 1; sink <= coupling->sink_count; sink++) {
        int state = state_of(coupling, sink, labels), i = 0;
        while (i < count && wanted[i] != state)
            i++;
        if (i == count)
            wanted[count++] = state;
    }
    Cost least = {0};
    for (int i = 0; i < count; i++) {
        const Cost *onward =
            coupling->table + (size_t)(coupling->source_states + wanted[i]) * width;
        Cost total = direct[wanted[i]];
        for (int j = 0; j < count; j++)
            total = cost_add(total, cost_least(direct[wanted[j]], onward[wanted[j]]));
        least = i ? cost_least(least, total) : total;
    }
    return cost_times(least, coupling->weight);
}

Cost problem_cost(const Problem *problem, const int *labels) {
    Cost total = {0};
    for (size_t v = 0; v < problem->variables.count; v++)
        total = cost_add(total, problem->variables.at[v].costs[labels[v]]);
    EACH (coupling, problem->couplings)
        total = cost_add(total, coupling_cost(coupling, labels));
    return total;
}

// Joins the variables whose states at a coupling change. Returns one of them, or -1.
static int join_changed(int *parents, const Coupling *coupling, const int *before,
                        const int *after) {
    int first = -1;
    for (int t = 0; t <= coupling->sink_count; t++)
        if (state_of(coupling, t, before) != state_of(coupling, t, after))
            first = sets_join(parents, first, coupling->terminals[t].variable);
    return first;
}

Components problem_components(Arena *arena, const Problem *problem, const int *before,
                              const int *after) {
    int count = (int)problem->variables.count;
    int *parents = NEW_ARRAY(arena, int, count);
    int *changed = NEW_ARRAY(arena, int, problem->couplings.count);
    for (int v = 0; v < count; v++)
        parents[v] = v;
    for (size_t c = 0; c < problem->couplings.count; c++)
        changed[c] = join_changed(parents, &problem->couplings.at[c], before, after);

    Components found = {.component_of = NEW_ARRAY(arena, int, count)};
    int *component_of = found.component_of;
    for (int v = 0; v < count; v++)
        if (before[v] == after[v])
            component_of[v] = -1;
        else
            component_of[v] = parents[v] == v ? found.count++ : component_of[set_root(parents, v)];

    found.before = NEW_ARRAY(arena, Cost, found.count);
    found.after = NEW_ARRAY(arena, Cost, found.count);
    for (int v = 0; v < count; v++) {
        int k = component_of[v];
        if (k < 0)
            continue;
        found.before[k] = cost_add(found.before[k], problem->variables.at[v].costs[before[v]]);
        found.after[k] = cost_add(found.after[k], problem->variables.at[v].costs[after[v]]);
    }
    for (size_t c = 0; c < problem->couplings.count; c++) {
        if (changed[c] < 0)
            continue;
        int k = component_of[changed[c]];
        const Coupling *coupling = &problem->couplings.at[c];
        found.before[k] = cost_add(found.before[k], coupling_cost(coupling, before));
        found.after[k] = cost_add(found.after[k], coupling_cost(coupling, after));
    }
    return found;
}

void problem_fuse(const Arena *parent, const Problem *problem, int *labels, const int *proposed) {
    Arena *arena = arena_scratch(parent);
    Components components = problem_components(arena, problem, labels, proposed);
    for (size_t v = 0; v < problem->variables.count; v++) {
        int k = components.component_of[v];
        if (k >= 0 && cost_less(components.after[k], components.before[k]))
            labels[v] = proposed[v];
    }
    arena_free(arena);
}

static void dump_costs(Text *out, const Cost *costs, int count) {
    for (const Cost *cost = costs; cost < costs + count; cost++)
        if (cost->violations > 0)
            text_format(out, " %g!%.9g", cost->violations, cost->value);
        else
            text_format(out, " %.9g", cost->value);
    text_char(out, '\n');
}

void problem_dump(Text *out, const Problem *problem) {
    for (size_t v = 0; v < problem->variables.count; v++) {
        text_format(out, "variable %zu:", v);
        dump_costs(out, problem->variables.at[v].costs, problem->variables.at[v].label_count);
    }
    EACH (coupling, problem->couplings) {
        text_format(out, "coupling of weight %g\n", coupling->weight);
        for (int t = 0; t <= coupling->sink_count; t++) {
            const Terminal *end = &coupling->terminals[t];
            text_format(out, "  %s %d in states", t ? "sink" : "source", end->variable);
            for (int l = 0; l < problem->variables.at[end->variable].label_count; l++)
                text_format(out, " %d", end->states[l]);
            text_char(out, '\n');
        }
        for (int origin = 0; origin < coupling_origins(coupling); origin++) {
            bool is_source = origin < coupling->source_states;
            text_format(out, "  from %s state %d:", is_source ? "source" : "sink",
                        is_source ? origin : origin - coupling->source_states);
            dump_costs(out, coupling->table + (size_t)origin * (size_t)coupling->sink_states,
                       coupling->sink_states);
        }
    }
}
