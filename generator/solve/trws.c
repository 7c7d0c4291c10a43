// Kolmogorov's sequential tree-reweighted message passing (TRW-S), for couplings of any size.
//
// Cost can be shifted between a variable and its couplings without changing what any labelling
// costs in all, and the sum of everyone's least cost is then a lower bound. A pass visits the
// variables in order. Each takes from every coupling the least that it costs with each of its
// labels (a message), keeps the lowest total, and shares out the excess (its belief) among the
// couplings that lead to variables still to come. No visit lowers the bound.
//
// Say a and b cost {0, 3} and {2, 0}, and 4 more if they differ. Going forward, a keeps 0 and
// passes on {0, 3}. The message to b is then {min(0, 3 + 4), min(0 + 4, 3)} = {0, 3}, for a total
// of {2, 3}, so the bound is 0 + 2: the optimum. One pass is exact on a chain. Loops need several,
// and may leave a gap.
#include "solve/trws.h"

#include "base/numbers.h"
#include "solve/table.h"

#include <math.h>
#include <string.h>

enum { FORWARD, BACKWARD };

// A terminal whose state is undecided, at a coupling that has another such.
typedef struct Contact {
    MessageTable *table;
    int terminal;
    size_t width;
    const int *states;
    double *message, *pays; // by state
    bool leads[2];          // by direction: whether such a terminal comes later
    bool has_twin;          // the variable is at another terminal of this coupling
} Contact;

typedef struct TrwsVariable {
    int label_count;
    double *costs, *beliefs; // by label
    VEC(Contact) contacts;
    double share; // of its belief that goes to each coupling ahead
} TrwsVariable;

struct Trws {
    TrwsVariable *variables;
    int count;
    double penalty;
    double *state; // holds every `costs`, `message` and `pays`
    size_t state_size;
    int64_t work;
};

static double most_value(const Cost *costs, size_t count) {
    double most = 0;
    for (size_t i = 0; i < count; i++)
        most = costs[i].value > most ? costs[i].value : most;
    return most;
}

// More than any labelling's value.
static double penalty_for(const Problem *problem) {
    double total = 0;
    EACH (variable, problem->variables)
        total += most_value(variable->costs, (size_t)variable->label_count);
    EACH (coupling, problem->couplings) {
        size_t entries = (size_t)coupling_origins(coupling) * (size_t)coupling->sink_states;
        total += most_value(coupling->table, entries) * coupling->weight * coupling->sink_count;
    }
    return total > 0 ? 2 * total : 1;
}

static size_t width_at(const Coupling *coupling, int terminal) {
    return padded(terminal ? coupling->sink_states : coupling->source_states);
}

static double *take_state(Trws *trws, size_t count) {
    trws->state_size += count;
    return trws->state + trws->state_size - count;
}

static bool is_undecided(const Problem *problem, const Terminal *end) {
    for (int l = problem->variables.at[end->variable].label_count - 1; l > 0; l--)
        if (end->states[l] != end->states[0])
            return true;
    return false;
}

// One that only a single variable can change is just a cost on that variable. `zeros` is by
// variable.
static void add_coupling(Trws *trws, Arena *arena, const Problem *problem, const Coupling *coupling,
                         int *zeros) {
    const Terminal *ends = coupling->terminals;
    int first = -1, last = -1; // the undecided terminals that a forward pass meets first and last
    for (int t = 0; t <= coupling->sink_count; t++)
        if (is_undecided(problem, &ends[t])) {
            first = first < 0 || ends[t].variable < ends[first].variable ? t : first;
            last = last < 0 || ends[t].variable >= ends[last].variable ? t : last;
        }
    if (first < 0 || ends[first].variable == ends[last].variable) {
        int v = ends[max_of(first, 0)].variable;
        for (; zeros[v] < trws->variables[v].label_count; zeros[v]++)
            trws->variables[v].costs[zeros[v]] += trws_scalar(trws, coupling_cost(coupling, zeros));
        zeros[v] = 0;
        return;
    }
    MessageTable *table = table_new(arena, coupling, trws->penalty, &trws->work);
    for (int t = 0; t <= coupling->sink_count; t++) {
        TrwsVariable *variable = &trws->variables[ends[t].variable];
        Contact contact = {table, t, width_at(coupling, t), ends[t].states,
                           .leads = {t != last, t != first}};
        contact.message = take_state(trws, contact.width);
        contact.pays = take_state(trws, contact.width);
        fill_infinite(contact.pays, contact.width);
        for (int l = 0; l < variable->label_count; l++)
            contact.pays[contact.states[l]] = 0;
        table_set(table, t, contact.pays);
        if (!is_undecided(problem, &ends[t]))
            continue;
        Contact *latest =
            variable->contacts.count ? &variable->contacts.at[variable->contacts.count - 1] : NULL;
        if (latest && latest->table == table)
            latest->has_twin = contact.has_twin = true;
        PUSH(arena, variable->contacts, contact);
    }
}

Trws *trws_new(Arena *arena, const Problem *problem) {
    size_t room = 0;
    EACH (variable, problem->variables)
        room += (size_t)variable->label_count;
    EACH (coupling, problem->couplings)
        room += 2 * (width_at(coupling, 0) + (size_t)coupling->sink_count * width_at(coupling, 1));
    Trws *trws = NEW(arena, Trws);
    *trws = (Trws){NEW_ARRAY(arena, TrwsVariable, problem->variables.count),
                   (int)problem->variables.count, penalty_for(problem),
                   .state = NEW_ARRAY(arena, double, room)};
    for (int v = 0; v < trws->count; v++) {
        int count = problem->variables.at[v].label_count;
        trws->variables[v] = (TrwsVariable){count, take_state(trws, (size_t)count),
                                            .beliefs = NEW_ARRAY(arena, double, count)};
        for (int l = 0; l < count; l++)
            trws->variables[v].costs[l] = trws_scalar(trws, problem->variables.at[v].costs[l]);
    }
    int *zeros = NEW_ARRAY(arena, int, trws->count);
    EACH (coupling, problem->couplings)
        add_coupling(trws, arena, problem, coupling, zeros);
    for (TrwsVariable *variable = trws->variables; variable < trws->variables + trws->count;
         variable++) {
        int64_t ahead[2] = {0};
        EACH (contact, variable->contacts) {
            ahead[FORWARD] += contact->leads[FORWARD];
            ahead[BACKWARD] += contact->leads[BACKWARD];
        }
        variable->share = 1 / (double)max_of(1, max_of(ahead[FORWARD], ahead[BACKWARD]));
    }
    return trws;
}

double trws_scalar(const Trws *trws, Cost cost) {
    return cost.value + cost.violations * trws->penalty;
}

// Gives a coupling back `share` of the variable's belief, less the message that it sent.
static void pay(const TrwsVariable *variable, const Contact *contact, double share) {
    double *restrict pays = contact->pays;
    fill_infinite(pays, contact->width);
    for (int l = 0; l < variable->label_count; l++) {
        int state = contact->states[l];
        double offered = variable->beliefs[l] * share - contact->message[state];
        pays[state] = offered < pays[state] ? offered : pays[state];
    }
    table_set(contact->table, contact->terminal, pays);
}

// Adds the couplings' messages to the variable's own costs, and returns the best label. The message
// of a coupling that this pass has not touched still holds.
static int gather(const TrwsVariable *variable, int direction) {
    int count = variable->label_count, best = 0;
    double *restrict beliefs = variable->beliefs;
    for (int l = 0; l < count; l++)
        beliefs[l] = variable->costs[l];
    for (size_t i = 0; i < variable->contacts.count; i++) {
        const Contact *contact =
            &variable->contacts.at[direction == FORWARD ? i : variable->contacts.count - 1 - i];
        if (contact->leads[!direction])
            table_message(contact->table, contact->terminal, contact->message);
        // What one twin has taken must be gone before the other takes the rest.
        if (contact->has_twin) {
            fill_infinite(contact->pays, contact->width);
            for (int l = 0; l < count; l++)
                if (beliefs[l] < INFINITY)
                    contact->pays[contact->states[l]] = -contact->message[contact->states[l]];
            table_set(contact->table, contact->terminal, contact->pays);
        }
        for (int l = 0; l < count; l++)
            beliefs[l] += contact->message[contact->states[l]];
    }
    for (int l = 1; l < count; l++)
        best = beliefs[l] < beliefs[best] ? l : best;
    return best;
}

// Returns what the variable keeps.
static double visit(const TrwsVariable *variable, int direction, double slack) {
    double *beliefs = variable->beliefs, lowest = beliefs[gather(variable, direction)];
    for (int l = 0; l < variable->label_count; l++) {
        beliefs[l] -= lowest;
        if (beliefs[l] > slack)
            beliefs[l] = variable->costs[l] = INFINITY;
    }
    EACH (contact, variable->contacts)
        if (contact->leads[direction])
            pay(variable, contact, variable->share);
    return lowest;
}

double trws_sweep(Trws *trws, double slack) {
    double bound = 0;
    for (int v = 0; v < trws->count; v++)
        visit(&trws->variables[v], FORWARD, slack);
    for (int v = trws->count - 1; v >= 0; v--)
        bound += visit(&trws->variables[v], BACKWARD, slack);
    trws->work += (int64_t)trws->state_size;
    return bound;
}

void trws_decode(Trws *trws, int *labels) {
    for (int v = 0; v < trws->count; v++) {
        const TrwsVariable *variable = &trws->variables[v];
        labels[v] = gather(variable, FORWARD);
        EACH (contact, variable->contacts)
            if (contact->leads[FORWARD]) {
                fill_infinite(contact->pays, contact->width);
                contact->pays[contact->states[labels[v]]] = 0;
                table_set(contact->table, contact->terminal, contact->pays);
            }
    }
}

const double *trws_beliefs(const Trws *trws, int variable) {
    return trws->variables[variable].beliefs;
}

int trws_degree(const Trws *trws, int variable) {
    return (int)trws->variables[variable].contacts.count;
}

void trws_rule_out(Trws *trws, int variable, int label) {
    trws->variables[variable].costs[label] = INFINITY;
}

size_t trws_state_size(const Trws *trws) {
    return trws->state_size;
}

void trws_save(const Trws *trws, double *state) {
    memcpy(state, trws->state, trws->state_size * sizeof *state);
}

void trws_restore(Trws *trws, const double *state) {
    memcpy(trws->state, state, trws->state_size * sizeof *state);
    for (int v = 0; v < trws->count; v++)
        EACH (contact, trws->variables[v].contacts)
            table_set(contact->table, contact->terminal, contact->pays);
}

int64_t trws_work(const Trws *trws) {
    return trws->work;
}
