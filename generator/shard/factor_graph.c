// Builds the factor graph from the graph of ops.
#include "shard/factor_graph.h"

#include "base/numbers.h"
#include "ir/framework.h"
#include "layout/intermediate.h"
#include "shard/mirror.h"
#include "shard/own_rows.h"
#include "shard/routing.h"
#include "shard/vertex.h"

// A parameter that is gathered before a view would stay gathered, as that view, for the backward
// pass. To follow `regather`, this is charged a little more than gathering the view twice.
static const double GATHER_BEFORE_VIEW = 2.01;

// The consumers that share conversions.
typedef enum Branch {
    BRANCH_SHARED,
    BRANCH_AGAIN,    // the backward pass's, where that converts again
    BRANCH_TO_VIEWS, // a parameter's views, where GATHER_BEFORE_VIEW applies
    BRANCH_NARROW,   // those that take it as narrow terms of a parameter's gradient
    BRANCH_UPDATE,   // the optimizer's, of a stored tensor
    BRANCH_COUNT
} Branch;

// Where a tensor's consumers get it from, and what else it must satisfy.
typedef struct DefUse {
    Endpoint source;
    Hyperedge *edges[BRANCH_COUNT];
    const Tensor *stored;
    AxisSet movable;
    bool is_output;
    bool is_redone;          // it is dropped, and the backward pass needs it
    AxisSet reduced_at_once; // of a sum over micro-batches: where its terms must not be partial
    Tensors leaders;         // the leaves whose gradient or next value it is
} DefUse;

typedef struct FactorGraphBuilder {
    FactorGraph *factor_graph;
    const Job *job;
    Arena *arena;
    Strategies *strategies;
    Diag *diag;
    bool keeps_copies;
    AxisSet all_axes;
    DefUse *def_uses; // by tensor
    Map identities, changed_rules;
    VEC(Endpoint) followers;
} FactorGraphBuilder;

static Vertex *add_vertex(FactorGraphBuilder *builder, Vertex vertex) {
    Vertex *added = arena_copy(builder->arena, &vertex, sizeof vertex);
    added->index = builder->factor_graph->vertices.count;
    added->weight = added->share = 1;
    added->inputs = NEW_ARRAY(builder->arena, Hyperedge *, vertex_port_count(added));
    added->kept = NEW_ARRAY(builder->arena, double, vertex_port_count(added));
    PUSH(builder->arena, builder->factor_graph->vertices, added);
    return added;
}

static Phase phase_of(const Vertex *vertex) {
    const Op *op = vertex->tensor->producer;
    return op ? op->phase : PHASE_FORWARD;
}

static bool reads_across_passes(Endpoint sink, Endpoint source) {
    return sink.vertex->op && phase_of(sink.vertex) == PHASE_BACKWARD &&
           phase_of(source.vertex) == PHASE_FORWARD;
}

static bool is_redone(const FactorGraphBuilder *builder, const Op *op) {
    EACH (result, op->results)
        if (builder->def_uses[(*result)->index].is_redone)
            return true;
    return false;
}

static bool is_of_param(const DefUse *def_use) {
    return def_use->stored && def_use->stored->role == SG_PARAM;
}

// How often in a step a tensor is made or converted, leaving recomputation aside.
static double runs_of(const FactorGraphBuilder *builder, const Tensor *tensor) {
    const Job *job = builder->job;
    bool is_held = is_of_param(&builder->def_uses[tensor->index]) && !job->constraints.regather;
    return is_held || is_step_total(tensor) ? 1 : job->graph->microbatches;
}

static Branch branch_for(const FactorGraphBuilder *builder, const DefUse *def_use, Endpoint sink) {
    const Job *job = builder->job;
    const Op *op = sink.vertex->op;
    bool is_param = is_of_param(def_use);
    bool converts_again =
        def_use->is_redone || (is_param ? job->constraints.regather : !builder->keeps_copies);
    if (op && op->phase == PHASE_UPDATE && def_use->source.vertex->kind == VERTEX_LEAF)
        return BRANCH_UPDATE;
    if (op && sink.port < 64 && has_bit(op->narrow_terms, sink.port))
        return BRANCH_NARROW;
    if (reads_across_passes(sink, def_use->source))
        return converts_again ? BRANCH_AGAIN : BRANCH_SHARED;
    bool to_view = is_param && op && sink.vertex->rule->is_view;
    return to_view && job->constraints.regather && job->graph->loss ? BRANCH_TO_VIEWS
                                                                    : BRANCH_SHARED;
}

static Hyperedge *add_sink(FactorGraphBuilder *builder, const Tensor *tensor, Branch branch,
                           Endpoint sink) {
    DefUse *def_use = &builder->def_uses[tensor->index];
    Hyperedge **edge = &def_use->edges[branch];
    if (!*edge) {
        double runs = branch == BRANCH_UPDATE ? 1 : runs_of(builder, tensor);
        *edge = NEW(builder->arena, Hyperedge);
        **edge = (Hyperedge){
            .index = builder->factor_graph->edges.count,
            .tensor = tensor,
            .stored = def_use->stored,
            .movable = def_use->movable,
            .stays_partial = branch == BRANCH_NARROW,
            .is_again = branch == BRANCH_AGAIN,
            .is_unsteered = job_steers_by_name(builder->job) && !tensor_is_named(tensor),
            .source = def_use->source,
            .weight = branch == BRANCH_TO_VIEWS ? runs * GATHER_BEFORE_VIEW : runs};
        PUSH(builder->arena, builder->factor_graph->edges, *edge);
    }
    PUSH(builder->arena, (*edge)->sinks, sink);
    if (branch == BRANCH_AGAIN && !def_use->is_redone)
        def_use->source.vertex->kept[def_use->source.port] = 1;
    return *edge;
}

// What is recomputed reads its inputs a second time, among the backward pass's readers.
static void connect(FactorGraphBuilder *builder, const Tensor *tensor, Endpoint sink) {
    const DefUse *def_use = &builder->def_uses[tensor->index];
    const Vertex *vertex = sink.vertex;
    Branch branch = branch_for(builder, def_use, sink);
    vertex->inputs[sink.port] = add_sink(builder, tensor, branch, sink);
    bool reads_again = vertex->op ? is_redone(builder, vertex->op) : def_use->is_redone;
    if (reads_again && branch == BRANCH_SHARED &&
        (!is_of_param(def_use) || builder->job->constraints.regather))
        add_sink(builder, tensor, BRANCH_AGAIN, sink);
}

// `others` gives the placements along the axes that the tensor's pin leaves open.
static Vertex *add_holder(FactorGraphBuilder *builder, Vertex vertex, const Layout *others) {
    const Tensor *tensor = vertex.tensor;
    const char *problem = NULL;
    vertex.rule = identity_rule(builder->arena, &builder->identities, tensor);
    vertex.pinned = layout_pinned(&builder->job->target->layouts, tensor->pin, others, &problem);
    if (vertex.pinned)
        return add_vertex(builder, vertex);
    fail(builder->diag, tensor->pin->sources[__builtin_ctz(tensor->pin->fixed)], TAG_LAYOUT,
         "the pin does not fit `%s`: %s", tensor->name, problem);
    return NULL;
}

static const Layout *replicated(FactorGraphBuilder *builder, const Tensor *tensor) {
    return layout_replicated(&builder->job->target->layouts, tensor->shape);
}

// A gradient with `auto` in its pin is a decision of its own.
static const Tensor *follower_of(const Tensor *leaf) {
    const Tensor *gradient = leaf->gradient;
    if (leaf->update || (gradient && gradient->pin && gradient->pin->automatic))
        return leaf->update;
    return gradient;
}

// `optimizer_bytes` are laid out like a parameter's gradient. A sum over micro-batches is counted
// where it adds up.
static double kept_of_gradient(const FactorGraphBuilder *builder, const Tensor *leaf) {
    int64_t extra = leaf->role == SG_PARAM ? builder->job->constraints.optimizer_bytes : 0;
    return !is_step_total(leaf->gradient) +
           (double)extra / (double)sg_dtype_size(leaf->gradient->dtype);
}

static AxisSet movable_axes(const FactorGraphBuilder *builder, const Tensor *leaf,
                            AxisSet automatic) {
    if (leaf->role == SG_STATE)
        return 0;
    automatic = job_is_eager(builder->job) ? 0 : automatic;
    return leaf->role == SG_PARAM && !leaf->moves_freely
               ? builder->job->constraints.fsdp | automatic
               : builder->all_axes;
}

static bool add_leaf(FactorGraphBuilder *builder, const Tensor *tensor) {
    DefUse *def_use = &builder->def_uses[tensor->index];
    AxisSet automatic = tensor->pin ? tensor->pin->automatic & builder->all_axes : 0;
    Vertex leaf = {VERTEX_LEAF, .tensor = tensor, .follower = follower_of(tensor),
                   .free = automatic};
    Vertex *vertex = add_holder(builder, leaf, replicated(builder, tensor));
    if (!vertex)
        return false;
    def_use->source = (Endpoint){vertex, PORT_HELD};
    def_use->stored = tensor->role == SG_INPUT ? NULL : tensor;
    def_use->movable = movable_axes(builder, tensor, automatic);
    vertex->kept[PORT_HELD] = 1;
    if (vertex->follower)
        PUSH(builder->arena, builder->followers, (Endpoint){vertex, PORT_FOLLOWER});
    if (vertex->follower && !tensor->update)
        vertex->kept[PORT_FOLLOWER] = kept_of_gradient(builder, tensor);
    return true;
}

static bool ensure_leaf(FactorGraphBuilder *builder, const Tensor *tensor) {
    return tensor->role == SG_COMPUTED || builder->def_uses[tensor->index].source.vertex ||
           add_leaf(builder, tensor);
}

static bool add_own_gradient(FactorGraphBuilder *builder, const Tensor *tensor,
                             const Tensor *leaf) {
    if (!ensure_leaf(builder, leaf))
        return false;
    const Layout *held =
        layout_pinned(&builder->job->target->layouts, leaf->pin, replicated(builder, leaf), NULL);
    Vertex pin = {VERTEX_PIN, .tensor = tensor, .free = tensor->pin->automatic & builder->all_axes};
    Vertex *vertex = add_holder(
        builder, pin, layout_completed(&builder->job->target->layouts, held, held->partial));
    if (!vertex)
        return false;
    vertex->kept[PORT_HELD] = kept_of_gradient(builder, leaf);
    connect(builder, tensor, (Endpoint){vertex, PORT_HELD});
    return true;
}

// A result that is pinned or is an output is held in a layout of its own, unless it follows a leaf.
static bool hold_result(FactorGraphBuilder *builder, const Tensor *tensor) {
    DefUse *def_use = &builder->def_uses[tensor->index];
    const Tensor *leader = def_use->leaders.count ? def_use->leaders.at[0] : NULL;
    if (leader && leader->gradient == tensor)
        return follower_of(leader) == tensor || add_own_gradient(builder, tensor, leader);
    AxisSet fixed = tensor->pin ? tensor->pin->fixed : 0;
    if (!fixed && (!def_use->is_output || leader))
        return true;
    Vertex holder = {fixed ? VERTEX_PIN : VERTEX_OUTPUT, .tensor = tensor,
                     .free = builder->all_axes & (AxisSet)~fixed,
                     .may_be_partial = !def_use->is_output};
    Vertex *vertex = add_holder(builder, holder, replicated(builder, tensor));
    if (!vertex)
        return false;
    vertex->kept[PORT_HELD] =
        def_use->is_output && !leader && tensor->producer->call->rule->kind != SG_ACCUMULATE;
    connect(builder, tensor, (Endpoint){vertex, PORT_HELD});
    if (fixed) {
        def_use->source = (Endpoint){vertex, PORT_HELD};
        def_use->edges[BRANCH_SHARED] = def_use->edges[BRANCH_AGAIN] = NULL;
    }
    return true;
}

// A view of a stored tensor, and a state's next value, are as tied down as that tensor is.
static void start_def_use(FactorGraphBuilder *builder, Vertex *vertex, int port) {
    const Op *op = vertex->op;
    DefUse *def_use = &builder->def_uses[op->operands[port]->index];
    def_use->source = (Endpoint){vertex, port};
    def_use->movable = builder->all_axes;
    vertex->kept[port] = vertex->rule->kind == SG_ACCUMULATE;
    if (vertex->rule->is_view && op->phase != PHASE_UPDATE) {
        def_use->stored = builder->def_uses[op->operands[0]->index].stored;
        def_use->movable = builder->def_uses[op->operands[0]->index].movable;
    }
    if (def_use->leaders.count && def_use->leaders.at[0]->role == SG_STATE) {
        def_use->stored = def_use->leaders.at[0];
        def_use->movable = 0;
    }
}

// A partial value passes through a narrowing cast only along the axes where the user asks for that.
static const Rule *rule_for(FactorGraphBuilder *builder, const Op *op) {
    const Rule *rule = op->call->rule;
    const Tensor *result = op->results.at[0];
    AxisSet open = result->sums_narrow ? ALL_AXES : 0;
    AxisSet closed = builder->def_uses[result->index].reduced_at_once;
    for (int axis = 0; result->pin && axis < SG_MAX_AXES; axis++)
        open |= result->pin->at[axis].reduction ? axis_bit(axis) : 0;
    if (!open && !closed)
        return rule;
    uintptr_t key[] = {(uintptr_t)rule, open, closed};
    Rule **changed = (Rule **)map_slot(builder->arena, &builder->changed_rules, key, sizeof key);
    if (!*changed) {
        *changed = arena_copy(builder->arena, rule, sizeof *rule);
        (*changed)->linearities.at = arena_copy(builder->arena, rule->linearities.at,
                                                rule->linearities.count * sizeof(Linearity));
        EACH (linearity, (*changed)->linearities)
            linearity->barred_axes = (linearity->barred_axes | closed) & (AxisSet)~open;
    }
    return *changed;
}

static bool add_op(FactorGraphBuilder *builder, const Op *op) {
    const Rule *rule = rule_for(builder, op);
    for (int port = 0; port < rule->input_count; port++)
        if (!ensure_leaf(builder, op->operands[port]))
            return false;
    Vertex *vertex =
        add_vertex(builder, (Vertex){VERTEX_OP, .rule = rule, .op = op, .free = builder->all_axes,
                                     .tensor = op->results.at[0]});
    for (int port = 0; port < rule->input_count; port++)
        connect(builder, op->operands[port], (Endpoint){vertex, port});
    for (int port = rule->input_count; port < vertex_port_count(vertex); port++) {
        start_def_use(builder, vertex, port);
        if (!hold_result(builder, op->operands[port]))
            return false;
    }
    vertex->weight = rule->kind == SG_ACCUMULATE ? builder->job->graph->microbatches
                                                 : runs_of(builder, vertex->tensor);
    vertex->weight *= 1 + is_redone(builder, op);
    return true;
}

// What the backward pass reads of the forward pass's tensors waits for it in memory.
static void share_out_kept(const Hyperedge *edge) {
    int readers = 0;
    EACH (sink, edge->sinks)
        readers += reads_across_passes(*sink, edge->source);
    EACH (sink, edge->sinks)
        if (reads_across_passes(*sink, edge->source))
            sink->vertex->kept[sink->port] = 1.0 / readers;
}

static AxisSet split_by_user(const Pin *pin) {
    AxisSet axes = 0;
    for (int axis = 0; pin && axis < SG_MAX_AXES; axis++)
        axes |= pin->at[axis].pieces && !has_bit(pin->implied, axis) ? axis_bit(axis) : 0;
    return axes;
}

static void find_duties(FactorGraphBuilder *builder) {
    const Graph *graph = builder->job->graph;
    EACH (output, graph->outputs)
        builder->def_uses[output->tensor->index].is_output = true;
    EACH (entry, graph->tensors) {
        Tensor *tensor = *entry;
        const Tensor *follower = tensor->update ? tensor->update : tensor->gradient;
        if (follower && tensor->role != SG_COMPUTED)
            PUSH(builder->arena, builder->def_uses[follower->index].leaders, tensor);
        if (tensor->gradient && is_step_total(tensor->gradient))
            builder->def_uses[tensor->gradient->index].reduced_at_once =
                split_by_user(tensor->gradient->pin) |
                (builder->job->constraints.regather ? split_by_user(tensor->pin) : 0);
    }
    for (size_t i = graph->ops.count; i--;) {
        const Op *op = graph->ops.at[i];
        AxisSet at_once = builder->def_uses[op->results.at[0]->index].reduced_at_once;
        for (size_t k = 0; at_once && op->phase == PHASE_UPDATE && k < op->inputs.count; k++)
            builder->def_uses[op->inputs.at[k]->index].reduced_at_once = at_once;
        if (op->phase == PHASE_BACKWARD || is_redone(builder, op))
            EACH (input, op->inputs)
                builder->def_uses[(*input)->index].is_redone = (*input)->is_dropped;
    }
    for (int axis = 0; axis < builder->job->target->mesh.axis_count; axis++)
        builder->all_axes |= builder->job->target->mesh.sizes[axis] > 1 ? axis_bit(axis) : 0;
}

// A stage holds its share of what is stored, but of the activations of as many micro-batches as are
// in flight.
static void scale_for_stages(const FactorGraphBuilder *builder) {
    int ranks = builder->job->stage_ranks;
    EACH (entry, builder->factor_graph->vertices) {
        Vertex *vertex = *entry;
        for (int port = 0; port < vertex_port_count(vertex); port++) {
            const Tensor *tensor = vertex_tensor(vertex, port);
            bool is_saved = tensor->producer && tensor->producer->phase == PHASE_FORWARD;
            vertex->kept[port] *= is_saved ? activation_share(builder->job) : 1.0 / ranks;
        }
    }
}

bool factor_graph_build(FactorGraph *factor_graph, Strategies *strategies, Diag *diag,
                        bool keeps_copies) {
    Graph *graph = strategies->job->graph;
    FactorGraphBuilder builder = {factor_graph,
                                  strategies->job,
                                  strategies->arena,
                                  strategies,
                                  diag,
                                  keeps_copies,
                                  .def_uses =
                                      NEW_ARRAY(strategies->arena, DefUse, graph->tensors.count)};
    find_duties(&builder);
    EACH (op, graph->ops)
        if (!add_op(&builder, *op))
            return false;
    EACH (tensor, graph->tensors)
        if (!ensure_leaf(&builder, *tensor))
            return false;
    EACH (endpoint, builder.followers)
        connect(&builder, endpoint->vertex->follower, *endpoint);
    EACH (edge, factor_graph->edges)
        if (!(*edge)->is_again)
            share_out_kept(*edge);
    if (builder.job->stage_ranks > 1)
        scale_for_stages(&builder);
    find_regions(builder.arena, builder.job, factor_graph);
    find_own_rows(strategies, factor_graph);
    if (job_is_mirrored(builder.job))
        add_bonds(builder.arena, builder.job, factor_graph);
    return true;
}

const Strategy **factor_graph_strategies(Arena *arena, const FactorGraph *factor_graph) {
    const Strategy **strategies = NEW_ARRAY(arena, const Strategy *, factor_graph->vertices.count);
    EACH (vertex, factor_graph->vertices)
        strategies[(*vertex)->index] = (*vertex)->strategy;
    return strategies;
}

void factor_graph_set_strategies(const FactorGraph *factor_graph,
                                 const Strategy *const *strategies) {
    EACH (vertex, factor_graph->vertices)
        (*vertex)->strategy = strategies[(*vertex)->index];
}
