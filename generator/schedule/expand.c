// Goes through the factor graph's vertices in order, and appends each op with the conversions that
// its strategy needs. A conversion runs just before its first reader, so that gathered values live
// briefly; but at once if it makes the tensor smaller. Each layout of a tensor is made once, from
// the source or from the intermediate that its hyperedge was priced with. recompute.c makes some
// twice.
#include "schedule/expand.h"

#include "layout/intermediate.h"
#include "schedule/reason.h"
#include "schedule/steps.h"
#include "shard/vertex.h"

typedef VEC(TensorValue *) Conversions; // a source's value, then those made from it

typedef struct EdgeState {
    Conversions *values; // shared with the other edges from its source
    const Layout *intermediate;
    const Hyperedge *sibling; // the next edge from the same vertex
} EdgeState;

typedef struct Expander {
    Plan *plan;
    Reasons reasons;
    Arena *scratch;
    Costs *costs;
    Layouts *layouts;
    EdgeState *edges;
    const Hyperedge **first_edges; // by vertex
    Step latest;                   // the op that is being expanded, or was last
} Expander;

static TensorValue *find_value(const EdgeState *state, const Layout *layout) {
    EACH (value, *state->values)
        if ((*value)->layout == layout)
            return *value;
    return NULL;
}

static Endpoint reader_of(Expander *expander, const Hyperedge *edge, const Layout *layout) {
    const Endpoint *sink = edge->sinks.at;
    while (endpoint_layout(expander->layouts, *sink) != layout)
        sink++;
    return *sink;
}

// Takes up the route at its last layout that has a value already.
static TensorValue *convert(Expander *expander, const Hyperedge *edge, TensorValue *value,
                            const Layout *layout) {
    EdgeState *state = &expander->edges[edge->index];
    Endpoint reader = reader_of(expander, edge, layout);
    const char *reason = conversion_reason(&expander->reasons, edge, reader, value->layout, layout);
    Violation violation = {edge->tensor,
                           edge->stored,
                           reader.vertex->op,
                           reader.vertex->kind == VERTEX_LEAF,
                           value->layout,
                           layout,
                           forbidden_axes(expander->costs, edge, value->layout, layout)};
    if (violation.axes)
        PUSH(expander->plan->arena, expander->plan->violations, violation);
    const Route *route = costs_route(expander->costs, edge->tensor->dtype, value->layout, layout);
    size_t first = route->count - 1;
    while (!find_value(state, route->at[first].from))
        first--;
    value = find_value(state, route->at[first].from);
    for (size_t i = first; i < route->count; i++) {
        value = add_move(expander->plan, value, &route->at[i], &expander->latest, reason);
        PUSH(expander->scratch, *state->values, value);
    }
    return value;
}

static bool comes_from_intermediate(Expander *expander, const Hyperedge *edge,
                                    const Layout *layout) {
    const EdgeState *state = &expander->edges[edge->index];
    return state->intermediate && layout != state->intermediate &&
           cost_less(conversion_cost(expander->costs, edge, state->intermediate, layout),
                     conversion_cost(expander->costs, edge, state->values->at[0]->layout, layout));
}

static TensorValue *fetch(Expander *expander, const Hyperedge *edge, const Layout *layout) {
    EdgeState *state = &expander->edges[edge->index];
    TensorValue *origin = state->values->at[0];
    if (!find_value(state, layout) && comes_from_intermediate(expander, edge, layout))
        origin = fetch(expander, edge, state->intermediate);
    TensorValue *found = find_value(state, layout);
    return found ? found : convert(expander, edge, origin, layout);
}

// Converts at once if every value is smaller, or is a reduction that can then run behind other
// steps; and for a gradient or a next value. Those are at home in their leaf's layout, unless a pin
// of their own holds them elsewhere.
static void deliver_early(Expander *expander, const Hyperedge *edge, const TensorValue *source) {
    bool all_smaller = source->made_by;
    bool may_overlap = expander->plan->overlaps && !edge->is_again;
    EACH (sink, edge->sinks) {
        const Layout *from = source->layout, *to = endpoint_layout(expander->layouts, *sink);
        all_smaller &=
            to->local_numel < from->local_numel + (may_overlap && from->partial & ~to->partial);
    }
    EACH (sink, edge->sinks) {
        bool follows_leaf = sink->vertex->kind == VERTEX_LEAF;
        if (!all_smaller && !follows_leaf)
            continue;
        TensorValue *value = fetch(expander, edge, endpoint_layout(expander->layouts, *sink));
        if (follows_leaf && edge->source.vertex->op)
            expander->plan->homes[edge->tensor->index] = value;
        if (follows_leaf && sink->vertex->tensor->update)
            PUSH(expander->plan->arena, expander->plan->updates,
                 (Update){.next = value, .tensor = sink->vertex->tensor});
    }
}

// Hands a vertex's results to its hyperedges. `values` is by port.
static void publish(Expander *expander, const Vertex *vertex, TensorValue *const *values) {
    Conversions *by_port = NEW_ARRAY(expander->scratch, Conversions, vertex_port_count(vertex));
    const Hyperedge *edge = expander->first_edges[vertex->index];
    for (; edge; edge = expander->edges[edge->index].sibling) {
        EdgeState *state = &expander->edges[edge->index];
        state->values = &by_port[edge->source.port];
        if (!state->values->count)
            PUSH(expander->scratch, *state->values, values[edge->source.port]);
        if (edge->sinks.count > 1)
            edge_cost(expander->costs, edge, &state->intermediate);
        deliver_early(expander, edge, values[edge->source.port]);
    }
}

static TensorValue *add_statistic(Plan *plan, const Vertex *vertex, int port) {
    const Port *described = &vertex->rule->ports.at[port];
    Tensor *tensor = NEW(plan->arena, Tensor);
    *tensor =
        (Tensor){.name = arena_format(plan->arena, "%s~%s", vertex->tensor->name, described->name),
                 .scope = vertex->tensor->scope,
                 .is_intermediate = true,
                 .index = plan->tensors.count,
                 .role = SG_COMPUTED,
                 .dtype = described->dtype,
                 .shape = described->shape,
                 .source = vertex->op->source,
                 .producer = (Op *)vertex->op};
    PUSH(plan->arena, plan->tensors, tensor);
    return plan->homes[tensor->index] = add_value(plan, tensor, vertex->strategy->layouts[port]);
}

// Each stage but the last makes one statistic, which all later stages read once it is complete.
static void add_early_stages(Expander *expander, const Vertex *vertex, Step *step) {
    for (; step->stage + 1 < step->stage_count; step->stage++) {
        TensorValue *value =
            add_statistic(expander->plan, vertex, vertex_port_count(vertex) + step->stage);
        Step stage = *step;
        stage.id = value->tensor->name;
        stage.inputs = arena_copy(expander->plan->arena, step->inputs,
                                  (size_t)step->input_count * sizeof *step->inputs);
        stage.outputs = arena_copy(expander->plan->arena, &value, sizeof value);
        stage.output_count = 1;
        stage.seconds = 0;
        stage.matmul_flops = 0;
        add_step(expander->plan, stage);
        const Layout *whole =
            layout_completed(expander->layouts, value->layout, value->layout->partial);
        const Route *route =
            costs_route(expander->costs, value->tensor->dtype, value->layout, whole);
        const char *reason = arena_format(expander->plan->arena, "%s spans a split dimension",
                                          vertex->op->call->op_name);
        EACH (move, *route)
            value = add_move(expander->plan, value, move, step, reason);
        step->inputs[step->input_count++] = value;
    }
}

static void expand_op(Expander *expander, const Vertex *vertex) {
    const Rule *rule = vertex->rule;
    const Strategy *strategy = vertex->strategy;
    int statistics = strategy->staged ? (int)rule->ports.count - vertex_port_count(vertex) : 0;
    // The inputs, then the statistics that join them stage by stage, then the results.
    TensorValue **values =
        NEW_ARRAY(expander->plan->arena, TensorValue *, vertex_port_count(vertex) + statistics);
    Step step = {.id = vertex->tensor->name,
                 .phase = vertex->op->phase,
                 .program = (int)vertex->op->phase,
                 .served = vertex->op,
                 .inputs = values,
                 .outputs = values + rule->input_count + statistics,
                 .input_count = rule->input_count,
                 .output_count = rule->result_count,
                 .seconds = strategy->seconds,
                 .op = vertex->op,
                 .stage_count = statistics + 1,
                 .adjustments = strategy->adjustments,
                 .matmul_flops = strategy->matmul_flops};
    expander->latest = step;
    for (int port = 0; port < rule->input_count; port++)
        values[port] = fetch(expander, vertex->inputs[port], strategy->layouts[port]);
    add_early_stages(expander, vertex, &step);
    for (int i = 0, port = rule->input_count; i < rule->result_count; i++, port++) {
        const Tensor *result = vertex->op->operands[port];
        step.outputs[i] = add_value(expander->plan, result, strategy->layouts[port]);
        expander->plan->homes[result->index] = step.outputs[i];
    }
    add_step(expander->plan, step);
    publish(expander, vertex, values + statistics);
}

static void expand_holder(Expander *expander, const Vertex *vertex) {
    const Layout *layout = vertex->strategy->layouts[PORT_HELD];
    TensorValue *value = vertex->kind == VERTEX_LEAF
                             ? add_value(expander->plan, vertex->tensor, layout)
                             : fetch(expander, vertex->inputs[PORT_HELD], layout);
    expander->plan->homes[vertex->tensor->index] = value;
    publish(expander, vertex, &value);
}

static size_t count_statistics(const FactorGraph *factor_graph) {
    size_t count = 0;
    EACH (vertex, factor_graph->vertices)
        if ((*vertex)->strategy->staged)
            count += (*vertex)->rule->ports.count - (size_t)vertex_port_count(*vertex);
    return count;
}

Plan *expand_factor_graph(Arena *arena, Costs *costs, const FactorGraph *factor_graph,
                          bool overlaps) {
    const Job *job = costs->strategies->job;
    const Graph *graph = job->graph;
    Arena *scratch = arena_scratch(arena);
    Plan *plan = NEW(arena, Plan);
    size_t tensor_count = graph->tensors.count + count_statistics(factor_graph);
    *plan = (Plan){arena,
                   job,
                   graph,
                   job->target,
                   overlaps,
                   .tensors = {NEW_ARRAY(arena, Tensor *, tensor_count), .capacity = tensor_count},
                   .homes = NEW_ARRAY(arena, TensorValue *, tensor_count)};
    EACH (tensor, graph->tensors)
        PUSH(arena, plan->tensors, *tensor);
    Expander expander = {plan,
                         {.arena = arena},
                         scratch,
                         costs,
                         &job->target->layouts,
                         .edges = NEW_ARRAY(scratch, EdgeState, factor_graph->edges.count),
                         .first_edges =
                             NEW_ARRAY(scratch, const Hyperedge *, factor_graph->vertices.count)};
    for (size_t i = factor_graph->edges.count; i-- > 0;) {
        const Hyperedge **first =
            &expander.first_edges[factor_graph->edges.at[i]->source.vertex->index];
        expander.edges[i].sibling = *first;
        *first = factor_graph->edges.at[i];
    }
    EACH (vertex, factor_graph->vertices)
        if ((*vertex)->op)
            expand_op(&expander, *vertex);
        else
            expand_holder(&expander, *vertex);
    EACH (output, graph->outputs)
        plan->homes[output->tensor->index]->is_output = true;
    for (Phase phase = 0; phase <= expander.latest.phase; phase++)
        PUSH(arena, plan->programs, (sg_program){(sg_phase)phase, .owner = -1, .peer = -1});
    arena_free(scratch);
    return plan;
}
