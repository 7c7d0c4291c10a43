// Builds the factor graph from the graph of ops.
#include "shard/factor_graph.h"

#include "base/numbers.h"
#include "layout/intermediate.h"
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
    BRANCH_COUNT
} Branch;

// Where a tensor's consumers get it from, and what else it must satisfy.
typedef struct DefUse {
    Endpoint source;
    Hyperedge *edges[BRANCH_COUNT];
    const Tensor *stored;
    AxisSet movable;
    bool is_output;
    Tensors leaders; // the leaves whose gradient or next value it is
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
    Map identities, opened_rules;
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
    return sink.vertex->op && phase_of(sink.vertex) != phase_of(source.vertex);
}

static Branch branch_for(const FactorGraphBuilder *builder, const DefUse *def_use, Endpoint sink) {
    const Job *job = builder->job;
    bool is_param = def_use->stored && def_use->stored->role == SG_PARAM;
    bool converts_again = is_param ? job->constraints.regather : !builder->keeps_copies;
    if (sink.vertex->op && sink.port < 64 && has_bit(sink.vertex->op->narrow_terms, sink.port))
        return BRANCH_NARROW;
    if (reads_across_passes(sink, def_use->source))
        return converts_again ? BRANCH_AGAIN : BRANCH_SHARED;
    bool to_view = is_param && sink.vertex->op && sink.vertex->rule->is_view;
    return to_view && job->constraints.regather && job->graph->loss ? BRANCH_TO_VIEWS
                                                                    : BRANCH_SHARED;
}

static void connect(FactorGraphBuilder *builder, const Tensor *tensor, Endpoint sink) {
    DefUse *def_use = &builder->def_uses[tensor->index];
    Branch branch = branch_for(builder, def_use, sink);
    Hyperedge **edge = &def_use->edges[branch];
    if (!*edge) {
        *edge = NEW(builder->arena, Hyperedge);
        **edge = (Hyperedge){.index = builder->factor_graph->edges.count,
                             .tensor = tensor,
                             .stored = def_use->stored,
                             .movable = def_use->movable,
                             .stays_partial = branch == BRANCH_NARROW,
                             .source = def_use->source,
                             .weight = branch == BRANCH_TO_VIEWS ? GATHER_BEFORE_VIEW : 1};
        PUSH(builder->arena, builder->factor_graph->edges, *edge);
    }
    PUSH(builder->arena, (*edge)->sinks, sink);
    sink.vertex->inputs[sink.port] = *edge;
    if (branch == BRANCH_AGAIN)
        def_use->source.vertex->kept[def_use->source.port] = 1;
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
    return gradient && !(gradient->pin && gradient->pin->automatic) ? gradient : leaf->update;
}

// The optimizer's state is laid out like a parameter's gradient.
static double kept_of_gradient(const FactorGraphBuilder *builder, const Tensor *leaf) {
    int64_t extra = leaf->role == SG_PARAM ? builder->job->constraints.optimizer_bytes : 0;
    return 1 + (double)extra / (double)sg_dtype_size(leaf->gradient->dtype);
}

static AxisSet movable_axes(const FactorGraphBuilder *builder, const Tensor *leaf,
                            AxisSet automatic) {
    if (leaf->role == SG_STATE)
        return 0;
    return leaf->role == SG_PARAM ? builder->job->constraints.fsdp | automatic : builder->all_axes;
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
    if (vertex->follower && tensor->gradient)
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
    vertex->kept[PORT_HELD] = def_use->is_output && !leader;
    connect(builder, tensor, (Endpoint){vertex, PORT_HELD});
    if (fixed) {
        def_use->source = (Endpoint){vertex, PORT_HELD};
        def_use->edges[BRANCH_SHARED] = NULL;
    }
    return true;
}

// A view of a stored tensor, and a state's next value, are as tied down as that tensor is.
static void start_def_use(FactorGraphBuilder *builder, Vertex *vertex, int port) {
    const Op *op = vertex->op;
    DefUse *def_use = &builder->def_uses[op->operands[port]->index];
    def_use->source = (Endpoint){vertex, port};
    def_use->movable = builder->all_axes;
    if (vertex->rule->is_view) {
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
    for (int axis = 0; result->pin && axis < SG_MAX_AXES; axis++)
        open |= result->pin->at[axis].reduction ? axis_bit(axis) : 0;
    if (!open)
        return rule;
    uintptr_t key[] = {(uintptr_t)rule, open};
    Rule **opened = (Rule **)map_slot(builder->arena, &builder->opened_rules, key, sizeof key);
    if (!*opened) {
        *opened = arena_copy(builder->arena, rule, sizeof *rule);
        (*opened)->linearities.at = arena_copy(builder->arena, rule->linearities.at,
                                               rule->linearities.count * sizeof(Linearity));
        EACH (linearity, (*opened)->linearities)
            linearity->barred_axes &= (AxisSet)~open;
    }
    return *opened;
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

static void find_duties(FactorGraphBuilder *builder) {
    EACH (output, builder->job->graph->outputs)
        builder->def_uses[output->tensor->index].is_output = true;
    EACH (tensor, builder->job->graph->tensors) {
        const Tensor *follower = (*tensor)->gradient ? (*tensor)->gradient : (*tensor)->update;
        if (follower && (*tensor)->role != SG_COMPUTED)
            PUSH(builder->arena, builder->def_uses[follower->index].leaders, *tensor);
    }
    for (int axis = 0; axis < builder->job->target->mesh.axis_count; axis++)
        builder->all_axes |= builder->job->target->mesh.sizes[axis] > 1 ? axis_bit(axis) : 0;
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
        if (builder.def_uses[(*edge)->tensor->index].edges[BRANCH_AGAIN] != *edge)
            share_out_kept(*edge);
    return true;
}

size_t edge_last_vertex(const Hyperedge *edge) {
    size_t last = edge->source.vertex->index;
    EACH (sink, edge->sinks)
        last = sink->vertex->index > last ? sink->vertex->index : last;
    return last;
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
