// A conversion runs just before its first reader, so that gathered copies live briefly; but at once
// if it makes the tensor smaller.
#include "schedule/schedule.h"

#include "layout/intermediate.h"
#include "schedule/memory.h"
#include "schedule/reason.h"
#include "schedule/updates.h"
#include "shard/vertex.h"

typedef struct EdgeState {
    VEC(TensorValue *) copies; // the source's, then those made from it
    const Layout *intermediate;
    const Hyperedge *sibling; // the next hyperedge from the same vertex
} EdgeState;

typedef struct Scheduler {
    Schedule schedule;
    StepWriter writer;
    Reasons reasons;
    Arena *scratch;
    Costs *costs;
    Layouts *layouts;
    EdgeState *edges;
    const Hyperedge **first_edges; // by vertex
    Updates updates;
    Phase phase;
} Scheduler;

static TensorValue *find_copy(const EdgeState *state, const Layout *layout) {
    EACH (copy, state->copies)
        if ((*copy)->layout == layout)
            return *copy;
    return NULL;
}

static Endpoint reader_of(Scheduler *scheduler, const Hyperedge *edge, const Layout *layout) {
    const Endpoint *sink = edge->sinks.at;
    while (endpoint_layout(scheduler->layouts, *sink) != layout)
        sink++;
    return *sink;
}

// Takes up the route at its last layout that has a copy already.
static TensorValue *convert(Scheduler *scheduler, const Hyperedge *edge, TensorValue *copy,
                            const Layout *layout) {
    EdgeState *state = &scheduler->edges[edge->index];
    Endpoint reader = reader_of(scheduler, edge, layout);
    const char *reason = conversion_reason(&scheduler->reasons, edge, reader, copy->layout, layout);
    Violation violation = {edge, reader.vertex, copy->layout, layout,
                           forbidden_axes(scheduler->costs, edge, copy->layout, layout)};
    if (violation.axes)
        PUSH(scheduler->writer.arena, scheduler->schedule.violations, violation);
    const Route *route = costs_route(scheduler->costs, edge->tensor->dtype, copy->layout, layout);
    size_t first = route->count - 1;
    while (!find_copy(state, route->at[first].from))
        first--;
    copy = find_copy(state, route->at[first].from);
    for (size_t i = first; i < route->count; i++) {
        copy = add_move(&scheduler->writer, copy, &route->at[i], scheduler->phase, reason);
        PUSH(scheduler->scratch, state->copies, copy);
    }
    return copy;
}

static bool comes_from_intermediate(Scheduler *scheduler, const Hyperedge *edge,
                                    const Layout *layout) {
    const EdgeState *state = &scheduler->edges[edge->index];
    return state->intermediate && layout != state->intermediate &&
           conversion_cost(scheduler->costs, edge, state->intermediate, layout) <
               conversion_cost(scheduler->costs, edge, state->copies.at[0]->layout, layout);
}

static TensorValue *fetch(Scheduler *scheduler, const Hyperedge *edge, const Layout *layout) {
    EdgeState *state = &scheduler->edges[edge->index];
    TensorValue *origin = state->copies.at[0];
    if (!find_copy(state, layout) && comes_from_intermediate(scheduler, edge, layout))
        origin = fetch(scheduler, edge, state->intermediate);
    TensorValue *found = find_copy(state, layout);
    return found ? found : convert(scheduler, edge, origin, layout);
}

// Converts at once if every copy is smaller, and for a gradient or a state's next value. Those are
// at home in their leaf's layout, unless a pin of their own holds them elsewhere.
static void deliver_early(Scheduler *scheduler, const Hyperedge *edge, const TensorValue *source) {
    bool all_smaller = source->made_by;
    EACH (sink, edge->sinks)
        all_smaller &=
            endpoint_layout(scheduler->layouts, *sink)->local_numel < source->layout->local_numel;
    EACH (sink, edge->sinks) {
        bool follows_leaf = sink->vertex->kind == VERTEX_LEAF;
        if (!all_smaller && !follows_leaf)
            continue;
        TensorValue *copy = fetch(scheduler, edge, endpoint_layout(scheduler->layouts, *sink));
        if (follows_leaf && edge->source.vertex->op)
            scheduler->schedule.plan->homes[edge->tensor->index] = copy;
        if (follows_leaf && sink->vertex->tensor->role == SG_STATE)
            PUSH(scheduler->scratch, scheduler->updates, (Update){sink->vertex->tensor, copy});
    }
}

// Hands a vertex's results to its hyperedges. `copies` is by port.
static void publish(Scheduler *scheduler, const Vertex *vertex, TensorValue *const *copies) {
    const Hyperedge *edge = scheduler->first_edges[vertex->index];
    for (; edge; edge = scheduler->edges[edge->index].sibling) {
        EdgeState *state = &scheduler->edges[edge->index];
        PUSH(scheduler->scratch, state->copies, copies[edge->source.port]);
        if (edge->sinks.count > 1)
            edge_cost(scheduler->costs, edge, &state->intermediate);
        deliver_early(scheduler, edge, copies[edge->source.port]);
    }
}

static TensorValue *add_statistic(Scheduler *scheduler, const Vertex *vertex, int port) {
    Schedule *schedule = &scheduler->schedule;
    const Port *described = &vertex->rule->ports.at[port];
    Tensor *tensor = NEW(scheduler->writer.arena, Tensor);
    *tensor = (Tensor){.name = arena_format(scheduler->writer.arena, "%s~%s", vertex->tensor->name,
                                            described->name),
                       .index = schedule->plan->graph->tensors.count + schedule->statistics.count,
                       .role = SG_COMPUTED,
                       .dtype = described->dtype,
                       .shape = described->shape,
                       .source = vertex->op->source,
                       .producer = (Op *)vertex->op};
    PUSH(scheduler->writer.arena, schedule->statistics, tensor);
    TensorValue *copy = add_value(&scheduler->writer, tensor, vertex->strategy->layouts[port]);
    return schedule->plan->homes[tensor->index] = copy;
}

// Each stage but the last makes one statistic, which all later stages read once it is complete.
static void add_early_stages(Scheduler *scheduler, const Vertex *vertex, Step *step) {
    for (; step->stage + 1 < step->stage_count; step->stage++) {
        TensorValue *copy =
            add_statistic(scheduler, vertex, vertex_port_count(vertex) + step->stage);
        Step stage = *step;
        stage.id = copy->tensor->name;
        stage.outputs = arena_copy(scheduler->writer.arena, &copy, sizeof copy);
        stage.output_count = 1;
        stage.seconds = 0;
        stage.matmul_flops = 0;
        add_step(&scheduler->writer, &stage);
        const Layout *whole =
            layout_completed(scheduler->layouts, copy->layout, copy->layout->partial);
        const Route *route =
            costs_route(scheduler->costs, copy->tensor->dtype, copy->layout, whole);
        const char *reason = arena_format(scheduler->writer.arena, "%s spans a split dimension",
                                          vertex->op->call->op_name);
        EACH (move, *route)
            copy = add_move(&scheduler->writer, copy, move, step->phase, reason);
        step->inputs[step->input_count++] = copy;
    }
}

static void schedule_op(Scheduler *scheduler, const Vertex *vertex) {
    const Rule *rule = vertex->rule;
    const Strategy *strategy = vertex->strategy;
    int statistics = strategy->staged ? (int)rule->ports.count - vertex_port_count(vertex) : 0;
    scheduler->phase = vertex->op->phase;
    // The inputs, then the statistics that join them stage by stage, then the results.
    TensorValue **copies =
        NEW_ARRAY(scheduler->writer.arena, TensorValue *, vertex_port_count(vertex) + statistics);
    Step step = {.id = vertex->tensor->name,
                 .phase = scheduler->phase,
                 .inputs = copies,
                 .outputs = copies + rule->input_count + statistics,
                 .input_count = rule->input_count,
                 .output_count = rule->result_count,
                 .seconds = strategy->seconds,
                 .op = vertex->op,
                 .stage_count = statistics + 1,
                 .adjustments = strategy->adjustments,
                 .matmul_flops = strategy->matmul_flops};
    for (int port = 0; port < rule->input_count; port++)
        copies[port] = fetch(scheduler, vertex->inputs[port], strategy->layouts[port]);
    add_early_stages(scheduler, vertex, &step);
    for (int i = 0, port = rule->input_count; i < rule->result_count; i++, port++) {
        const Tensor *result = vertex->op->operands[port];
        step.outputs[i] = add_value(&scheduler->writer, result, strategy->layouts[port]);
        scheduler->schedule.plan->homes[result->index] = step.outputs[i];
    }
    add_step(&scheduler->writer, &step);
    publish(scheduler, vertex, copies + statistics);
}

static void schedule_holder(Scheduler *scheduler, const Vertex *vertex) {
    const Layout *layout = vertex->strategy->layouts[PORT_HELD];
    TensorValue *copy = vertex->kind == VERTEX_LEAF
                            ? add_value(&scheduler->writer, vertex->tensor, layout)
                            : fetch(scheduler, vertex->inputs[PORT_HELD], layout);
    scheduler->schedule.plan->homes[vertex->tensor->index] = copy;
    publish(scheduler, vertex, &copy);
}

static size_t count_statistics(const FactorGraph *factor_graph) {
    size_t count = 0;
    EACH (vertex, factor_graph->vertices)
        if ((*vertex)->strategy->staged)
            count += (*vertex)->rule->ports.count - (size_t)vertex_port_count(*vertex);
    return count;
}

Schedule schedule_factor_graph(Arena *arena, Costs *costs, const FactorGraph *factor_graph) {
    const Job *job = costs->strategies->job;
    Graph *graph = job->graph;
    Arena *scratch = arena_new();
    Plan *plan = NEW(arena, Plan);
    *plan = (Plan){job, graph, .target = job->target};
    plan->homes =
        NEW_ARRAY(arena, TensorValue *, graph->tensors.count + count_statistics(factor_graph));
    Scheduler scheduler = {{.plan = plan},
                           {.arena = arena, .plan = plan},
                           {.arena = arena},
                           scratch,
                           costs,
                           &job->target->layouts,
                           .edges = NEW_ARRAY(scratch, EdgeState, factor_graph->edges.count),
                           .first_edges =
                               NEW_ARRAY(scratch, const Hyperedge *, factor_graph->vertices.count)};
    for (size_t i = factor_graph->edges.count; i-- > 0;) {
        const Hyperedge **first =
            &scheduler.first_edges[factor_graph->edges.at[i]->source.vertex->index];
        scheduler.edges[i].sibling = *first;
        *first = factor_graph->edges.at[i];
    }
    EACH (vertex, factor_graph->vertices)
        if ((*vertex)->op)
            schedule_op(&scheduler, *vertex);
        else
            schedule_holder(&scheduler, *vertex);
    EACH (output, graph->outputs)
        plan->homes[output->tensor->index]->is_output = true;
    write_updates(&scheduler.writer, scheduler.updates, scheduler.phase);
    measure_memory(plan);
    arena_free(scratch);
    return scheduler.schedule;
}
