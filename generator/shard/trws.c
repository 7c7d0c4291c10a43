#include "shard/trws.h"

#include "base/numbers.h"
#include "shard/edge_table.h"
#include "shard/vertex.h"

#include <math.h>
#include <string.h>

// Which way a sweep goes through the vertices.
typedef enum Direction { BACKWARD, FORWARD } Direction;

// Where a vertex meets a hyperedge.
typedef struct Contact {
    EdgeTable *table;
    int end;
    uint32_t *layout_of; // by candidate: its place in the table's list
    size_t layout_count;
    bool varies;     // the candidates differ in layout here
    bool reaches[2]; // by direction: whether the hyperedge has an undecided end that way
    double *least;   // by layout: the hyperedge's latest message
} Contact;

// A vertex, and the candidates that it chooses among.
typedef struct Variable {
    Candidates candidates;
    double *own_costs;
    VEC(Contact *) contacts; // those whose messages can change
    double share;            // of its belief that goes to each hyperedge ahead
} Variable;

struct Beliefs {
    Arena *arena;
    Variable *variables;
    size_t variable_count;
    VEC(EdgeTable *) tables; // those with two or more undecided ends
    double *belief, *pays, *scratch, *saved;
    size_t widest, state_count;
};

static uint32_t place_in(Arena *arena, LayoutList *list, const Layout *layout) {
    for (size_t i = 0; i < list->count; i++)
        if (list->at[i] == layout)
            return (uint32_t)i;
    PUSH(arena, *list, layout);
    return (uint32_t)list->count - 1;
}

static Endpoint end_at(const Hyperedge *edge, int end) {
    return end == SOURCE_END ? edge->source : edge->sinks.at[end];
}

static void list_layouts(Beliefs *beliefs, Layouts *layouts, const Hyperedge *edge,
                         Contact *contact) {
    Endpoint end = end_at(edge, contact->end);
    Candidates candidates = beliefs->variables[end.vertex->index].candidates;
    EdgeTable *table = contact->table;
    LayoutList *list = contact->end == SOURCE_END ? &table->sources : &table->targets;
    contact->layout_of = NEW_ARRAY(beliefs->arena, uint32_t, candidates.count);
    for (size_t k = 0; k < candidates.count; k++) {
        const Layout *layout = vertex_layout(layouts, end.vertex, candidates.at[k], end.port);
        contact->layout_of[k] = place_in(beliefs->arena, list, layout);
        contact->varies |= contact->layout_of[k] != contact->layout_of[0];
    }
}

static void make_room(Beliefs *beliefs, size_t count) {
    if (count <= beliefs->widest)
        return;
    beliefs->widest = 2 * count;
    beliefs->belief = NEW_ARRAY(beliefs->arena, double, 3 * beliefs->widest);
    beliefs->pays = beliefs->belief + beliefs->widest;
    beliefs->scratch = beliefs->pays + beliefs->widest;
}

// Tells the hyperedge that the vertex takes one of these candidates, at no cost.
static void allow(Beliefs *beliefs, const Contact *contact, size_t first, size_t end) {
    for (size_t l = 0; l < contact->layout_count; l++)
        beliefs->pays[l] = INFINITY;
    for (size_t k = first; k < end; k++)
        beliefs->pays[contact->layout_of[k]] = 0;
    edge_table_set(contact->table, contact->end, beliefs->pays);
}

// Adds the hyperedge's message to the costs of the vertex's `count` candidates.
static void pull(Beliefs *beliefs, const Contact *contact, double *into, size_t count) {
    edge_table_least(contact->table, contact->end, contact->least, beliefs->scratch);
    for (size_t k = 0; k < count; k++)
        into[k] += contact->least[contact->layout_of[k]];
}

// A hyperedge with one undecided end is only a cost on that end's vertex.
static void join_contacts(Beliefs *beliefs, const Hyperedge *edge, Contact *contacts,
                          size_t count) {
    size_t undecided = 0, first = SIZE_MAX, last = 0;
    for (size_t i = 0; i < count; i++) {
        size_t index = end_at(edge, contacts[i].end).vertex->index;
        undecided += contacts[i].varies;
        first = contacts[i].varies && index < first ? index : first;
        last = contacts[i].varies && index > last ? index : last;
    }
    for (Contact *contact = contacts; contact < contacts + count; contact++) {
        size_t index = end_at(edge, contact->end).vertex->index;
        Variable *variable = &beliefs->variables[index];
        contact->reaches[BACKWARD] = first < index;
        contact->reaches[FORWARD] = last > index;
        if (undecided > 1 && contact->varies)
            PUSH(beliefs->arena, variable->contacts, contact);
        else if (contact->varies || (!undecided && contact == contacts))
            pull(beliefs, contact, variable->own_costs, variable->candidates.count);
    }
    if (undecided > 1) {
        PUSH(beliefs->arena, beliefs->tables, contacts->table);
        beliefs->state_count += contacts->table->state_count;
    }
}

static void add_edge(Beliefs *beliefs, Costs *costs, const Hyperedge *edge) {
    EdgeTable *table = NEW(beliefs->arena, EdgeTable);
    size_t count = 1 + edge->sinks.count;
    Contact *contacts = NEW_ARRAY(beliefs->arena, Contact, count);
    for (size_t i = 0; i < count; i++) {
        contacts[i] = (Contact){.table = table, .end = (int)i + SOURCE_END};
        list_layouts(beliefs, &costs->strategies->target->layouts, edge, &contacts[i]);
    }
    edge_table_fill(beliefs->arena, costs, edge, table);
    make_room(beliefs, table->sources.count + table->targets.count);
    for (Contact *contact = contacts; contact < contacts + count; contact++) {
        contact->layout_count = contact == contacts ? table->sources.count : table->targets.count;
        contact->least = NEW_ARRAY(beliefs->arena, double, contact->layout_count);
        size_t index = end_at(edge, contact->end).vertex->index;
        allow(beliefs, contact, 0, beliefs->variables[index].candidates.count);
    }
    join_contacts(beliefs, edge, contacts, count);
}

static void find_share(Variable *variable) {
    int64_t reaching[2] = {0};
    EACH (contact, variable->contacts)
        for (Direction way = BACKWARD; way <= FORWARD; way++)
            reaching[way] += (*contact)->reaches[way];
    variable->share = 1 / (double)max_of(1, max_of(reaching[BACKWARD], reaching[FORWARD]));
}

Beliefs *beliefs_new(Arena *arena, Costs *costs, const FactorGraph *factor_graph,
                     const Candidates *candidates) {
    Beliefs *beliefs = NEW(arena, Beliefs);
    beliefs->arena = arena;
    beliefs->variable_count = factor_graph->vertices.count;
    beliefs->variables = NEW_ARRAY(arena, Variable, factor_graph->vertices.count);
    for (size_t i = 0; i < factor_graph->vertices.count; i++) {
        Variable *variable = &beliefs->variables[i];
        variable->candidates = candidates[i];
        variable->own_costs = NEW_ARRAY(arena, double, candidates[i].count);
        for (size_t k = 0; k < candidates[i].count; k++)
            variable->own_costs[k] =
                vertex_cost(costs, factor_graph->vertices.at[i], candidates[i].at[k]);
        make_room(beliefs, candidates[i].count);
    }
    EACH (edge, factor_graph->edges)
        add_edge(beliefs, costs, *edge);
    for (size_t i = 0; i < factor_graph->vertices.count; i++)
        find_share(&beliefs->variables[i]);
    beliefs->saved = NEW_ARRAY(arena, double, beliefs->state_count);
    return beliefs;
}

// Sums a vertex's own costs and its hyperedges' messages. Returns its best candidate, the first if
// several.
static size_t gather(Beliefs *beliefs, const Variable *variable) {
    size_t count = variable->candidates.count, best = 0;
    memcpy(beliefs->belief, variable->own_costs, count * sizeof(double));
    EACH (contact, variable->contacts)
        pull(beliefs, *contact, beliefs->belief, count);
    for (size_t k = 1; k < count; k++)
        best = beliefs->belief[k] < beliefs->belief[best] ? k : best;
    return best;
}

double *beliefs_of(Beliefs *beliefs, size_t vertex) {
    gather(beliefs, &beliefs->variables[vertex]);
    return beliefs->belief;
}

double *beliefs_own_costs(Beliefs *beliefs, size_t vertex) {
    return beliefs->variables[vertex].own_costs;
}

bool beliefs_most_doubtful(Beliefs *beliefs, double slack, size_t *vertex, size_t *best) {
    double most = 0;
    for (size_t i = 0; i < beliefs->variable_count; i++) {
        const Variable *variable = &beliefs->variables[i];
        size_t first = gather(beliefs, variable);
        double margin = INFINITY;
        for (size_t k = 0; k < variable->candidates.count; k++)
            if (k != first)
                margin = fmin(margin, beliefs->belief[k] - beliefs->belief[first]);
        double doubt = (double)variable->contacts.count / (margin + slack);
        if (doubt > most) {
            most = doubt;
            *vertex = i;
            *best = first;
        }
    }
    return most > 0;
}

double beliefs_sweep_work(const Beliefs *beliefs) {
    // Visiting an end at all takes about as long as this many entries.
    const size_t overhead = 40;
    double work = 1;
    EACH (table, beliefs->tables)
        work += (double)(((*table)->sink_count + 1) *
                         ((*table)->targets.count * (*table)->origin_count + overhead));
    return work;
}

// Moves the vertex's belief on to the hyperedges ahead of it, all but its least value, which it
// returns.
static double pass_on(Beliefs *beliefs, const Variable *variable, Direction ahead) {
    double lowest = beliefs->belief[gather(beliefs, variable)], *pays = beliefs->pays;
    EACH (entry, variable->contacts) {
        const Contact *contact = *entry;
        double share = contact->reaches[ahead] ? variable->share : 0;
        for (size_t l = 0; l < contact->layout_count; l++)
            pays[l] = INFINITY;
        for (size_t k = 0; k < variable->candidates.count; k++) {
            uint32_t l = contact->layout_of[k];
            double excess = beliefs->belief[k] - lowest;
            double pay = excess < INFINITY ? share * excess - contact->least[l] : INFINITY;
            pays[l] = pay < pays[l] ? pay : pays[l];
        }
        edge_table_set(contact->table, contact->end, pays);
    }
    return lowest;
}

static double least_of_table(Beliefs *beliefs, const EdgeTable *table) {
    double lowest = INFINITY;
    edge_table_least(table, SOURCE_END, beliefs->pays, beliefs->scratch);
    for (size_t s = 0; s < table->sources.count; s++)
        lowest = fmin(lowest, beliefs->pays[s] + edge_table_source_pays(table)[s]);
    return lowest;
}

double beliefs_sweep(Beliefs *beliefs) {
    double bound = 0;
    for (size_t i = 0; i < beliefs->variable_count; i++)
        pass_on(beliefs, &beliefs->variables[i], FORWARD);
    for (size_t i = beliefs->variable_count; i-- > 0;)
        bound += pass_on(beliefs, &beliefs->variables[i], BACKWARD);
    EACH (table, beliefs->tables)
        bound += least_of_table(beliefs, *table);
    return bound;
}

static void copy_states(Beliefs *beliefs, bool restore) {
    double *saved = beliefs->saved;
    EACH (table, beliefs->tables) {
        size_t count = (*table)->state_count;
        memcpy(restore ? (*table)->state : saved, restore ? saved : (*table)->state,
               count * sizeof *saved);
        saved += count;
    }
}

void beliefs_pick(Beliefs *beliefs, const Strategy **picks) {
    copy_states(beliefs, false);
    for (size_t i = 0; i < beliefs->variable_count; i++) {
        const Variable *variable = &beliefs->variables[i];
        size_t best = gather(beliefs, variable);
        picks[i] = variable->candidates.at[best];
        EACH (contact, variable->contacts)
            allow(beliefs, *contact, best, best + 1);
    }
    copy_states(beliefs, true);
}
