// Goes through the factor graph's vertices in order, and appends each op with the conversions that
// its strategy needs. A conversion runs just before its first reader, so that gathered values live
// briefly; but at once if it makes the tensor smaller. Each layout of a tensor is made once, from
// the source or from the intermediate that its hyperedge was priced with. recompute.c makes some
// twice. An op whose strategy has a program is replaced by the program's steps.
#include "schedule/expand.h"

#include "schedule/reason.h"
#include "schedule/steps.h"
#include "shard/program.h"
#include "shard/routing.h"
#include "shard/vertex.h"

#include <string.h>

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
    Map ragged;                    // by region: the layouts of its `ends` that ragged rows need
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
    while (sink + 1 < edge->sinks.at + edge->sinks.count &&
           endpoint_layout(expander->layouts, *sink) != layout)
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
    if (route->is_impossible)
        expander->plan->unrouted = edge->tensor;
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
           (!state->intermediate->ragged || find_value(state, state->intermediate)) &&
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
            !to->ragged &&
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

// An op, on its way to being steps.
typedef struct OpExpansion {
    const Vertex *vertex;
    const Program *program;
    Tensor **tensors;     // as the program numbers them; a temporary is NULL until it is needed
    TensorValue **values; // likewise
} OpExpansion;

static Tensor *tensor_for(Plan *plan, const OpExpansion *run, int value) {
    Tensor **tensor = &run->tensors[run->program->values.at[value].tensor];
    if (*tensor)
        return *tensor;
    const Tensor *result = run->vertex->tensor;
    const Port *described = program_port(run->vertex->rule, run->program, value);
    *tensor = NEW(plan->arena, Tensor);
    **tensor = (Tensor){.name = arena_format(plan->arena, "%s~%s", result->name, described->name),
                        .scope = result->scope,
                        .is_intermediate = true,
                        .index = plan->tensors.count,
                        .role = SG_COMPUTED,
                        .dtype = described->dtype,
                        .shape = described->shape,
                        .source = result->producer->source,
                        .producer = result->producer,
                        .is_dropped = result->is_dropped};
    PUSH(plan->arena, plan->tensors, *tensor);
    return *tensor;
}

// An op of a program stands in the same place of the model as the op that it serves.
static Op *inner_op(Plan *plan, const OpExpansion *run, const ProgramStep *inner) {
    int count = inner->input_count + inner->output_count;
    Tensor **operands = NEW_ARRAY(plan->arena, Tensor *, count);
    for (int i = 0; i < count; i++)
        operands[i] = tensor_for(plan, run, inner->operands[i]);
    const Op *served = run->vertex->op;
    Op *op = arena_copy(plan->arena, served, sizeof *served), own = op_of(inner->call, operands);
    op->call = own.call, op->operands = operands, op->inputs = own.inputs,
    op->results = own.results;
    op->forward = served->forward ? served->forward : served; // for its seed
    op->within = served;
    EACH (result, op->results)
        if ((*result)->index >= plan->graph->tensors.count)
            (*result)->producer = op;
    return op;
}

static Step step_for(Plan *plan, const Op *op, const Strategy *strategy, int input_count,
                     int output_count) {
    TensorValue **operands = NEW_ARRAY(plan->arena, TensorValue *, input_count + output_count);
    return (Step){.id = op_id(op),
                  .phase = op->phase,
                  .program = (int)op->phase,
                  .served = op,
                  .inputs = operands,
                  .outputs = operands + input_count,
                  .input_count = input_count,
                  .output_count = output_count,
                  .work = strategy->work,
                  .seconds = strategy->seconds,
                  .op = op,
                  .stage_count = 1,
                  .adjustments = strategy->adjustments,
                  .matmul_flops = strategy->matmul_flops};
}

static TensorValue *add_result(Plan *plan, const Tensor *tensor, const Layout *layout) {
    return plan->homes[tensor->index] = add_value(plan, tensor, layout);
}

static void run_program_step(Expander *expander, const OpExpansion *run, const ProgramStep *inner) {
    Plan *plan = expander->plan;
    const Op *served = run->vertex->op;
    const ProgramValue *values = run->program->values.at;
    const int *inputs = inner->operands, *outputs = inputs + inner->input_count;
    if (!inner->local) {
        TensorValue *value = run->values[*inputs];
        const char *reason =
            arena_format(plan->arena, "%s spans a split dimension", served->call->op_name);
        const Route *route = costs_route(expander->costs, value->tensor->dtype, value->layout,
                                         values[*outputs].layout);
        EACH (move, *route)
            value = add_move(plan, value, move, &expander->latest, reason);
        run->values[*outputs] = value;
        return;
    }
    Step step = step_for(plan, served, inner->local, inner->input_count, inner->output_count);
    step.op = inner->call ? inner_op(plan, run, inner) : served;
    step.stage = inner->stage;
    step.stage_count = inner->stage_count;
    if (step.stage + 1 < step.stage_count)
        step.work = (Work){0}, step.seconds = 0, step.matmul_flops = 0;
    for (int i = 0; i < step.input_count; i++)
        step.inputs[i] = run->values[inputs[i]];
    for (int i = 0; i < step.output_count; i++)
        step.outputs[i] = run->values[outputs[i]] =
            add_result(plan, tensor_for(plan, run, outputs[i]), values[outputs[i]].layout);
    step.id = step.outputs[0]->tensor->name;
    add_step(plan, step);
}

// `whole` has the op's inputs, and gets its results.
static void run_program(Expander *expander, const Vertex *vertex, Step *whole) {
    const Program *program = vertex->strategy->program;
    OpExpansion run = {vertex, program,
                       NEW_ARRAY(expander->scratch, Tensor *,
                                 vertex->rule->ports.count + program->temporaries.count),
                       NEW_ARRAY(expander->scratch, TensorValue *, program->values.count)};
    memcpy(run.tensors, vertex->op->operands,
           (size_t)vertex_port_count(vertex) * sizeof *run.tensors);
    memcpy(run.values, whole->inputs, (size_t)whole->input_count * sizeof *run.values);
    EACH (inner, program->steps)
        run_program_step(expander, &run, inner);
    for (int i = 0; i < whole->output_count; i++)
        whole->outputs[i] = expander->plan->homes[vertex->op->results.at[i]->index] =
            run.values[program->results[i]];
}

typedef VEC(const Layout *) EndsLayouts;

static void note_ragged(Expander *expander, const FactorGraph *factor_graph) {
    Plan *plan = expander->plan;
    EACH (vertex, factor_graph->vertices)
        for (int port = 0; (*vertex)->region && port < vertex_port_count(*vertex); port++) {
            const Tensor *tensor = vertex_tensor(*vertex, port);
            const RowRegion *region = (*vertex)->region;
            const Layout *rows = (*vertex)->strategy->layouts[port];
            if (!rows->ragged)
                continue;
            if (!plan->ends)
                plan->ends = NEW_ARRAY(plan->arena, const Tensor *, plan->graph->tensors.count);
            plan->ends[tensor->index] = plan->ends[region->ends->index] = region->ends;
            EndsLayouts **known = (EndsLayouts **)map_slot(expander->scratch, &expander->ragged,
                                                           &region, sizeof region);
            *known = *known ? *known : NEW(expander->scratch, EndsLayouts);
            if (tensor != region->ends)
                PUSH(expander->scratch, **known,
                     layout_of_ends(expander->layouts, region->ends->shape, rows));
        }
}

// The move of `ends` tells the runtime how many rows each rank has, so it comes before all of them.
static void move_ends(Expander *expander, const RowRegion *region) {
    const EndsLayouts *layouts = map_find(&expander->ragged, &region, sizeof region);
    for (size_t i = 0; layouts && i < layouts->count; i++)
        fetch(expander, region->reader.vertex->inputs[region->reader.port], layouts->at[i]);
}

static void expand_op(Expander *expander, const Vertex *vertex) {
    const Strategy *strategy = vertex->strategy;
    Step step = step_for(expander->plan, vertex->op, strategy, vertex->rule->input_count,
                         vertex->rule->result_count);
    expander->latest = step;
    if (vertex->region && vertex->region->first == vertex)
        move_ends(expander, vertex->region);
    for (int port = 0; port < step.input_count; port++)
        step.inputs[port] = fetch(expander, vertex->inputs[port], strategy->layouts[port]);
    if (strategy->program) {
        run_program(expander, vertex, &step);
    } else {
        for (int i = 0, port = step.input_count; i < step.output_count; i++, port++)
            step.outputs[i] =
                add_result(expander->plan, vertex->op->operands[port], strategy->layouts[port]);
        add_step(expander->plan, step);
    }
    publish(expander, vertex, step.inputs);
}

static void expand_holder(Expander *expander, const Vertex *vertex) {
    const Layout *layout = vertex->strategy->layouts[PORT_HELD];
    TensorValue *value = vertex->kind == VERTEX_LEAF
                             ? add_value(expander->plan, vertex->tensor, layout)
                             : fetch(expander, vertex->inputs[PORT_HELD], layout);
    expander->plan->homes[vertex->tensor->index] = value;
    publish(expander, vertex, &value);
}

// At most.
static size_t count_temporaries(const FactorGraph *factor_graph) {
    size_t count = 0;
    EACH (vertex, factor_graph->vertices)
        if ((*vertex)->strategy->program)
            count += (*vertex)->strategy->program->values.count;
    return count;
}

Plan *expand_factor_graph(Arena *arena, Costs *costs, const FactorGraph *factor_graph,
                          bool overlaps) {
    const Job *job = costs->strategies->job;
    const Graph *graph = job->graph;
    Arena *scratch = arena_scratch(arena);
    Plan *plan = NEW(arena, Plan);
    size_t tensor_count = graph->tensors.count + count_temporaries(factor_graph);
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
        if (factor_graph->edges.at[i]->bond)
            continue;
        const Hyperedge **first =
            &expander.first_edges[factor_graph->edges.at[i]->source.vertex->index];
        expander.edges[i].sibling = *first;
        *first = factor_graph->edges.at[i];
    }
    note_ragged(&expander, factor_graph);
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
