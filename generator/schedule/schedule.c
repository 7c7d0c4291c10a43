// A conversion runs just before its first reader, so that gathered copies live briefly; but at once
// if it makes the tensor smaller.
#include "schedule/schedule.h"

#include "layout/recut.h"
#include "schedule/memory.h"
#include "schedule/reason.h"
#include "schedule/updates.h"
#include "shard/node.h"

typedef struct NetState {
    VEC(TensorValue *) copies; // the source's, then those made from it
    const Layout *hub;
    const Net *sibling; // the next net from the same node
} NetState;

typedef struct Scheduler {
    Schedule schedule;
    StepWriter writer;
    Reasons reasons;
    Arena *scratch;
    Costs *costs;
    Layouts *layouts;
    NetState *nets;
    const Net **first_nets; // by node
    Updates updates;
    Phase phase;
} Scheduler;

static TensorValue *find_copy(const NetState *state, const Layout *layout) {
    EACH (copy, state->copies)
        if ((*copy)->layout == layout)
            return *copy;
    return NULL;
}

static End reader_of(Scheduler *scheduler, const Net *net, const Layout *layout) {
    const End *sink = net->sinks.at;
    while (end_layout(scheduler->layouts, *sink) != layout)
        sink++;
    return *sink;
}

// Takes up the route at its last layout that has a copy already.
static TensorValue *convert(Scheduler *scheduler, const Net *net, TensorValue *copy,
                            const Layout *layout) {
    NetState *state = &scheduler->nets[net->index];
    End reader = reader_of(scheduler, net, layout);
    const char *reason = conversion_reason(&scheduler->reasons, net, reader, copy->layout, layout);
    Stray stray = {net, reader.node, copy->layout, layout,
                   forbidden_axes(scheduler->costs, net, copy->layout, layout)};
    if (stray.axes)
        PUSH(scheduler->writer.arena, scheduler->schedule.strays, stray);
    const Route *route = costs_route(scheduler->costs, net->tensor->dtype, copy->layout, layout);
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

static bool comes_from_hub(Scheduler *scheduler, const Net *net, const Layout *layout) {
    const NetState *state = &scheduler->nets[net->index];
    return state->hub && layout != state->hub &&
           conversion_cost(scheduler->costs, net, state->hub, layout) <
               conversion_cost(scheduler->costs, net, state->copies.at[0]->layout, layout);
}

static TensorValue *fetch(Scheduler *scheduler, const Net *net, const Layout *layout) {
    NetState *state = &scheduler->nets[net->index];
    TensorValue *origin = state->copies.at[0];
    if (!find_copy(state, layout) && comes_from_hub(scheduler, net, layout))
        origin = fetch(scheduler, net, state->hub);
    TensorValue *found = find_copy(state, layout);
    return found ? found : convert(scheduler, net, origin, layout);
}

// Converts at once if every copy is smaller, and for a gradient or a state's next value. Those are
// at home in their leaf's layout, unless a pin of their own holds them elsewhere.
static void deliver_early(Scheduler *scheduler, const Net *net, const TensorValue *source) {
    bool all_smaller = source->made_by;
    EACH (sink, net->sinks)
        all_smaller &=
            end_layout(scheduler->layouts, *sink)->local_numel < source->layout->local_numel;
    EACH (sink, net->sinks) {
        bool follows_leaf = sink->node->kind == NODE_LEAF;
        if (!all_smaller && !follows_leaf)
            continue;
        TensorValue *copy = fetch(scheduler, net, end_layout(scheduler->layouts, *sink));
        if (follows_leaf && net->source.node->op)
            scheduler->schedule.plan->homes[net->tensor->index] = copy;
        if (follows_leaf && sink->node->tensor->role == SG_STATE)
            PUSH(scheduler->scratch, scheduler->updates, (Update){sink->node->tensor, copy});
    }
}

// Hands a node's results to its nets. `copies` is by port.
static void publish(Scheduler *scheduler, const Vertex *node, TensorValue *const *copies) {
    const Net *net = scheduler->first_nets[node->index];
    for (; net; net = scheduler->nets[net->index].sibling) {
        NetState *state = &scheduler->nets[net->index];
        PUSH(scheduler->scratch, state->copies, copies[net->source.port]);
        if (net->sinks.count > 1)
            net_cost(scheduler->costs, net, &state->hub);
        deliver_early(scheduler, net, copies[net->source.port]);
    }
}

static TensorValue *add_statistic(Scheduler *scheduler, const Vertex *node, int port) {
    Schedule *schedule = &scheduler->schedule;
    const Port *described = &node->rule->ports.at[port];
    Tensor *tensor = NEW(scheduler->writer.arena, Tensor);
    *tensor = (Tensor){
        .name = arena_format(scheduler->writer.arena, "%s~%s", node->tensor->name, described->name),
        .index = schedule->plan->graph->tensors.count + schedule->statistics.count,
        .role = SG_COMPUTED,
        .dtype = described->dtype,
        .shape = described->shape,
        .source = node->op->source,
        .producer = (Op *)node->op};
    PUSH(scheduler->writer.arena, schedule->statistics, tensor);
    TensorValue *copy = add_value(&scheduler->writer, tensor, node->strategy->layouts[port]);
    return schedule->plan->homes[tensor->index] = copy;
}

// Each stage but the last makes one statistic, which all later stages read once it is complete.
static void add_early_stages(Scheduler *scheduler, const Vertex *node, Step *step) {
    for (; step->stage + 1 < step->stage_count; step->stage++) {
        TensorValue *copy = add_statistic(scheduler, node, node_port_count(node) + step->stage);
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
                                          node->op->call->op_name);
        EACH (move, *route)
            copy = add_move(&scheduler->writer, copy, move, step->phase, reason);
        step->inputs[step->input_count++] = copy;
    }
}

static void schedule_op(Scheduler *scheduler, const Vertex *node) {
    const Rule *rule = node->rule;
    const Strategy *strategy = node->strategy;
    int statistics = strategy->staged ? (int)rule->ports.count - node_port_count(node) : 0;
    scheduler->phase = node->op->phase;
    // The inputs, then the statistics that join them stage by stage, then the results.
    TensorValue **copies =
        NEW_ARRAY(scheduler->writer.arena, TensorValue *, node_port_count(node) + statistics);
    Step step = {.id = node->tensor->name,
                 .phase = scheduler->phase,
                 .inputs = copies,
                 .outputs = copies + rule->input_count + statistics,
                 .input_count = rule->input_count,
                 .output_count = rule->result_count,
                 .seconds = strategy->seconds,
                 .op = node->op,
                 .stage_count = statistics + 1,
                 .adjustments = strategy->adjustments,
                 .matmul_flops = strategy->matmul_flops};
    for (int port = 0; port < rule->input_count; port++)
        copies[port] = fetch(scheduler, node->inputs[port], strategy->layouts[port]);
    add_early_stages(scheduler, node, &step);
    for (int i = 0, port = rule->input_count; i < rule->result_count; i++, port++) {
        const Tensor *result = node->op->operands[port];
        step.outputs[i] = add_value(&scheduler->writer, result, strategy->layouts[port]);
        scheduler->schedule.plan->homes[result->index] = step.outputs[i];
    }
    add_step(&scheduler->writer, &step);
    publish(scheduler, node, copies + statistics);
}

static void schedule_holder(Scheduler *scheduler, const Vertex *node) {
    const Layout *layout = node->strategy->layouts[PORT_HELD];
    TensorValue *copy = node->kind == NODE_LEAF
                            ? add_value(&scheduler->writer, node->tensor, layout)
                            : fetch(scheduler, node->inputs[PORT_HELD], layout);
    scheduler->schedule.plan->homes[node->tensor->index] = copy;
    publish(scheduler, node, &copy);
}

static size_t count_statistics(const Network *network) {
    size_t count = 0;
    EACH (node, network->nodes)
        if ((*node)->strategy->staged)
            count += (*node)->rule->ports.count - (size_t)node_port_count(*node);
    return count;
}

Schedule schedule_network(Arena *arena, Costs *costs, const Network *network) {
    const Job *job = costs->strategies->job;
    Graph *graph = job->graph;
    Arena *scratch = arena_new();
    Plan *plan = NEW(arena, Plan);
    *plan = (Plan){job, graph, .target = job->target};
    plan->homes = NEW_ARRAY(arena, TensorValue *, graph->tensors.count + count_statistics(network));
    Scheduler scheduler = {{.plan = plan},
                           {.arena = arena, .plan = plan},
                           {.arena = arena},
                           scratch,
                           costs,
                           &job->target->layouts,
                           .nets = NEW_ARRAY(scratch, NetState, network->nets.count),
                           .first_nets = NEW_ARRAY(scratch, const Net *, network->nodes.count)};
    for (size_t i = network->nets.count; i-- > 0;) {
        const Net **first = &scheduler.first_nets[network->nets.at[i]->source.node->index];
        scheduler.nets[i].sibling = *first;
        *first = network->nets.at[i];
    }
    EACH (node, network->nodes)
        if ((*node)->op)
            schedule_op(&scheduler, *node);
        else
            schedule_holder(&scheduler, *node);
    EACH (output, graph->outputs)
        plan->homes[output->tensor->index]->is_output = true;
    write_updates(&scheduler.writer, scheduler.updates, scheduler.phase);
    measure_memory(plan);
    arena_free(scratch);
    return scheduler.schedule;
}
