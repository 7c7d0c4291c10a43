#include "solve/pendants.h"

// Moves the cost of a coupling, and of the variable at one end, to the variable at the other.
static Pendant fold(Arena *arena, Variable *variables, const Coupling *coupling, int terminal) {
    Terminal end = coupling->terminals[terminal], anchor = coupling->terminals[!terminal];
    Variable *own = &variables[end.variable], *other = &variables[anchor.variable];
    int states = terminal ? coupling->source_states : coupling->sink_states;
    int *best = NEW_ARRAY(arena, int, states);
    Cost *least = NEW_ARRAY(arena, Cost, states),
         *costs = NEW_ARRAY(arena, Cost, other->label_count);
    for (int state = 0; state < states; state++)
        for (int label = 0; label < own->label_count; label++) {
            int from = terminal ? state : end.states[label],
                to = terminal ? end.states[label] : state;
            Cost entry = coupling->table[from * coupling->sink_states + to];
            Cost cost = cost_add(own->costs[label], cost_times(entry, coupling->weight));
            if (!label || cost_less(cost, least[state])) {
                least[state] = cost;
                best[state] = label;
            }
        }
    for (int label = 0; label < other->label_count; label++)
        costs[label] = cost_add(other->costs[label], least[anchor.states[label]]);
    other->costs = costs;
    own->costs = NEW_ARRAY(arena, Cost, own->label_count);
    return (Pendant){end.variable, anchor, best};
}

Reduction remove_pendants(Arena *arena, const Problem *problem) {
    size_t count = problem->variables.count;
    Reduction reduction = {
        .core.variables = {arena_copy(arena, problem->variables.at, count * sizeof(Variable)),
                           count, count}};

    // With one coupling left at a variable, the exclusive or of their numbers is that one's.
    size_t *degrees = NEW_ARRAY(arena, size_t, count), *numbers = NEW_ARRAY(arena, size_t, count);
    bool *removed = NEW_ARRAY(arena, bool, problem->couplings.count);
    for (size_t c = 0; c < problem->couplings.count; c++)
        for (int t = 0; t <= problem->couplings.at[c].sink_count; t++) {
            degrees[problem->couplings.at[c].terminals[t].variable]++;
            numbers[problem->couplings.at[c].terminals[t].variable] ^= c;
        }
    for (int first = 0; first < (int)count; first++)
        for (int v = first; degrees[v] == 1 && problem->couplings.at[numbers[v]].sink_count == 1;) {
            size_t c = numbers[v];
            const Coupling *coupling = &problem->couplings.at[c];
            Pendant pendant = fold(arena, reduction.core.variables.at, coupling,
                                   coupling->terminals[1].variable == v);
            PUSH(arena, reduction.pendants, pendant);
            removed[c] = true;
            degrees[v] = 0;
            v = pendant.anchor.variable;
            degrees[v]--;
            numbers[v] ^= c;
        }
    for (size_t c = 0; c < problem->couplings.count; c++)
        if (!removed[c])
            PUSH(arena, reduction.core.couplings, problem->couplings.at[c]);
    return reduction;
}

void label_pendants(const Reduction *reduction, int *labels) {
    for (size_t i = reduction->pendants.count; i-- > 0;) {
        const Pendant *pendant = &reduction->pendants.at[i];
        labels[pendant->variable] =
            pendant->best[pendant->anchor.states[labels[pendant->anchor.variable]]];
    }
}
