// Builds the network of a graph.
#include "shard/network.h"

#include "base/numbers.h"
#include "layout/recut.h"
#include "shard/node.h"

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
typedef struct Wire {
    End source;
    Net *nets[BRANCH_COUNT];
    const Tensor *stored;
    AxisSet movable;
    bool is_output;
    Tensors leaders; // the leaves whose gradient or next value it is
} Wire;

typedef struct Wiring {
    Network *network;
    const Job *job;
    Arena *arena;
    Strategies *strategies;
    Diag *diag;
    bool keeps_copies;
    AxisSet all_axes;
    Wire *wires; // by tensor
    Map identities, opened_rules;
    VEC(End) followers;
} Wiring;

static Vertex *add_node(Wiring *wiring, Vertex node) {
    Vertex *added = arena_copy(wiring->arena, &node, sizeof node);
    added->index = wiring->network->nodes.count;
    added->weight = 1;
    added->inputs = NEW_ARRAY(wiring->arena, Net *, node_port_count(added));
    added->kept = NEW_ARRAY(wiring->arena, double, node_port_count(added));
    PUSH(wiring->arena, wiring->network->nodes, added);
    return added;
}

static Phase phase_of(const Vertex *node) {
    const Op *op = node->tensor->producer;
    return op ? op->phase : PHASE_FORWARD;
}

static bool reads_across_passes(End sink, End source) {
    return sink.node->op && phase_of(sink.node) != phase_of(source.node);
}

static Branch branch_for(const Wiring *wiring, const Wire *wire, End sink) {
    const Job *job = wiring->job;
    bool is_param = wire->stored && wire->stored->role == SG_PARAM;
    bool converts_again = is_param ? job->constraints.regather : !wiring->keeps_copies;
    if (sink.node->op && sink.port < 64 && has_bit(sink.node->op->narrow_terms, sink.port))
        return BRANCH_NARROW;
    if (reads_across_passes(sink, wire->source))
        return converts_again ? BRANCH_AGAIN : BRANCH_SHARED;
    bool to_view = is_param && sink.node->op && sink.node->rule->is_view;
    return to_view && job->constraints.regather && job->graph->loss ? BRANCH_TO_VIEWS
                                                                    : BRANCH_SHARED;
}

static void connect(Wiring *wiring, const Tensor *tensor, End sink) {
    Wire *wire = &wiring->wires[tensor->index];
    Branch branch = branch_for(wiring, wire, sink);
    Net **net = &wire->nets[branch];
    if (!*net) {
        *net = NEW(wiring->arena, Net);
        **net = (Net){.index = wiring->network->nets.count,
                      .tensor = tensor,
                      .stored = wire->stored,
                      .movable = wire->movable,
                      .stays_partial = branch == BRANCH_NARROW,
                      .source = wire->source,
                      .weight = branch == BRANCH_TO_VIEWS ? GATHER_BEFORE_VIEW : 1};
        PUSH(wiring->arena, wiring->network->nets, *net);
    }
    PUSH(wiring->arena, (*net)->sinks, sink);
    sink.node->inputs[sink.port] = *net;
    if (branch == BRANCH_AGAIN)
        wire->source.node->kept[wire->source.port] = 1;
}

// `others` gives the placements along the axes that the tensor's pin leaves open.
static Vertex *add_holder(Wiring *wiring, Vertex node, const Layout *others) {
    const Tensor *tensor = node.tensor;
    const char *problem = NULL;
    node.rule = identity_rule(wiring->arena, &wiring->identities, tensor);
    node.pinned = layout_pinned(&wiring->job->target->layouts, tensor->pin, others, &problem);
    if (node.pinned)
        return add_node(wiring, node);
    fail(wiring->diag, tensor->pin->sources[__builtin_ctz(tensor->pin->fixed)], TAG_LAYOUT,
         "the pin does not fit `%s`: %s", tensor->name, problem);
    return NULL;
}

static const Layout *replicated(Wiring *wiring, const Tensor *tensor) {
    return layout_replicated(&wiring->job->target->layouts, tensor->shape);
}

// A gradient with `auto` in its pin is a decision of its own.
static const Tensor *follower_of(const Tensor *leaf) {
    const Tensor *gradient = leaf->gradient;
    return gradient && !(gradient->pin && gradient->pin->automatic) ? gradient : leaf->update;
}

// The optimizer's state is laid out like a parameter's gradient.
static double kept_of_gradient(const Wiring *wiring, const Tensor *leaf) {
    int64_t extra = leaf->role == SG_PARAM ? wiring->job->constraints.optimizer_bytes : 0;
    return 1 + (double)extra / (double)sg_dtype_size(leaf->gradient->dtype);
}

static AxisSet movable_axes(const Wiring *wiring, const Tensor *leaf, AxisSet automatic) {
    if (leaf->role == SG_STATE)
        return 0;
    return leaf->role == SG_PARAM ? wiring->job->constraints.fsdp | automatic : wiring->all_axes;
}

static bool add_leaf(Wiring *wiring, const Tensor *tensor) {
    Wire *wire = &wiring->wires[tensor->index];
    AxisSet automatic = tensor->pin ? tensor->pin->automatic & wiring->all_axes : 0;
    Vertex leaf = {NODE_LEAF, .tensor = tensor, .follower = follower_of(tensor), .free = automatic};
    Vertex *node = add_holder(wiring, leaf, replicated(wiring, tensor));
    if (!node)
        return false;
    wire->source = (End){node, PORT_HELD};
    wire->stored = tensor->role == SG_INPUT ? NULL : tensor;
    wire->movable = movable_axes(wiring, tensor, automatic);
    node->kept[PORT_HELD] = 1;
    if (node->follower)
        PUSH(wiring->arena, wiring->followers, (End){node, PORT_FOLLOWER});
    if (node->follower && tensor->gradient)
        node->kept[PORT_FOLLOWER] = kept_of_gradient(wiring, tensor);
    return true;
}

static bool ensure_leaf(Wiring *wiring, const Tensor *tensor) {
    return tensor->role == SG_COMPUTED || wiring->wires[tensor->index].source.node ||
           add_leaf(wiring, tensor);
}

static bool add_own_gradient(Wiring *wiring, const Tensor *tensor, const Tensor *leaf) {
    if (!ensure_leaf(wiring, leaf))
        return false;
    const Layout *held =
        layout_pinned(&wiring->job->target->layouts, leaf->pin, replicated(wiring, leaf), NULL);
    Vertex pin = {NODE_PIN, .tensor = tensor, .free = tensor->pin->automatic & wiring->all_axes};
    Vertex *node = add_holder(wiring, pin,
                              layout_completed(&wiring->job->target->layouts, held, held->partial));
    if (!node)
        return false;
    node->kept[PORT_HELD] = kept_of_gradient(wiring, leaf);
    connect(wiring, tensor, (End){node, PORT_HELD});
    return true;
}

// A result that is pinned or is an output is held in a layout of its own, unless it follows a leaf.
static bool hold_result(Wiring *wiring, const Tensor *tensor) {
    Wire *wire = &wiring->wires[tensor->index];
    const Tensor *leader = wire->leaders.count ? wire->leaders.at[0] : NULL;
    if (leader && leader->gradient == tensor)
        return follower_of(leader) == tensor || add_own_gradient(wiring, tensor, leader);
    AxisSet fixed = tensor->pin ? tensor->pin->fixed : 0;
    if (!fixed && (!wire->is_output || leader))
        return true;
    Vertex holder = {fixed ? NODE_PIN : NODE_OUTPUT, .tensor = tensor,
                     .free = wiring->all_axes & (AxisSet)~fixed,
                     .may_be_partial = !wire->is_output};
    Vertex *node = add_holder(wiring, holder, replicated(wiring, tensor));
    if (!node)
        return false;
    node->kept[PORT_HELD] = wire->is_output && !leader;
    connect(wiring, tensor, (End){node, PORT_HELD});
    if (fixed) {
        wire->source = (End){node, PORT_HELD};
        wire->nets[BRANCH_SHARED] = NULL;
    }
    return true;
}

// A view of a stored tensor, and a state's next value, are as tied down as that tensor is.
static void start_wire(Wiring *wiring, Vertex *node, int port) {
    const Op *op = node->op;
    Wire *wire = &wiring->wires[op->operands[port]->index];
    wire->source = (End){node, port};
    wire->movable = wiring->all_axes;
    if (node->rule->is_view) {
        wire->stored = wiring->wires[op->operands[0]->index].stored;
        wire->movable = wiring->wires[op->operands[0]->index].movable;
    }
    if (wire->leaders.count && wire->leaders.at[0]->role == SG_STATE) {
        wire->stored = wire->leaders.at[0];
        wire->movable = 0;
    }
}

// A partial value passes through a narrowing cast only along the axes where the user asks for that.
static const Rule *rule_for(Wiring *wiring, const Op *op) {
    const Rule *rule = op->call->rule;
    const Tensor *result = op->results.at[0];
    AxisSet open = result->sums_narrow ? ALL_AXES : 0;
    for (int axis = 0; result->pin && axis < SG_MAX_AXES; axis++)
        open |= result->pin->at[axis].reduction ? axis_bit(axis) : 0;
    if (!open)
        return rule;
    uintptr_t key[] = {(uintptr_t)rule, open};
    Rule **opened = (Rule **)map_slot(wiring->arena, &wiring->opened_rules, key, sizeof key);
    if (!*opened) {
        *opened = arena_copy(wiring->arena, rule, sizeof *rule);
        (*opened)->linearities.at = arena_copy(wiring->arena, rule->linearities.at,
                                               rule->linearities.count * sizeof(Linearity));
        EACH (linearity, (*opened)->linearities)
            linearity->barred_axes &= (AxisSet)~open;
    }
    return *opened;
}

static bool add_op(Wiring *wiring, const Op *op) {
    const Rule *rule = rule_for(wiring, op);
    for (int port = 0; port < rule->input_count; port++)
        if (!ensure_leaf(wiring, op->operands[port]))
            return false;
    Vertex *node =
        add_node(wiring, (Vertex){NODE_OP, .rule = rule, .op = op, .free = wiring->all_axes,
                                  .tensor = op->results.at[0]});
    for (int port = 0; port < rule->input_count; port++)
        connect(wiring, op->operands[port], (End){node, port});
    for (int port = rule->input_count; port < node_port_count(node); port++) {
        start_wire(wiring, node, port);
        if (!hold_result(wiring, op->operands[port]))
            return false;
    }
    return true;
}

// What the backward pass reads of the forward pass's tensors waits for it in memory.
static void share_out_kept(const Net *net) {
    int readers = 0;
    EACH (sink, net->sinks)
        readers += reads_across_passes(*sink, net->source);
    EACH (sink, net->sinks)
        if (reads_across_passes(*sink, net->source))
            sink->node->kept[sink->port] = 1.0 / readers;
}

static void find_duties(Wiring *wiring) {
    EACH (output, wiring->job->graph->outputs)
        wiring->wires[output->tensor->index].is_output = true;
    EACH (tensor, wiring->job->graph->tensors) {
        const Tensor *follower = (*tensor)->gradient ? (*tensor)->gradient : (*tensor)->update;
        if (follower && (*tensor)->role != SG_COMPUTED)
            PUSH(wiring->arena, wiring->wires[follower->index].leaders, *tensor);
    }
    for (int axis = 0; axis < wiring->job->target->mesh.axis_count; axis++)
        wiring->all_axes |= wiring->job->target->mesh.sizes[axis] > 1 ? axis_bit(axis) : 0;
}

bool network_build(Network *network, Strategies *strategies, Diag *diag, bool keeps_copies) {
    Graph *graph = strategies->job->graph;
    Wiring wiring = {network,
                     strategies->job,
                     strategies->arena,
                     strategies,
                     diag,
                     keeps_copies,
                     .wires = NEW_ARRAY(strategies->arena, Wire, graph->tensors.count)};
    find_duties(&wiring);
    EACH (op, graph->ops)
        if (!add_op(&wiring, *op))
            return false;
    EACH (tensor, graph->tensors)
        if (!ensure_leaf(&wiring, *tensor))
            return false;
    EACH (end, wiring.followers)
        connect(&wiring, end->node->follower, *end);
    EACH (net, network->nets)
        if (wiring.wires[(*net)->tensor->index].nets[BRANCH_AGAIN] != *net)
            share_out_kept(*net);
    return true;
}

size_t net_last_node(const Net *net) {
    size_t last = net->source.node->index;
    EACH (sink, net->sinks)
        last = sink->node->index > last ? sink->node->index : last;
    return last;
}

const Strategy **network_strategies(Arena *arena, const Network *network) {
    const Strategy **strategies = NEW_ARRAY(arena, const Strategy *, network->nodes.count);
    EACH (node, network->nodes)
        strategies[(*node)->index] = (*node)->strategy;
    return strategies;
}

void network_set_strategies(const Network *network, const Strategy *const *strategies) {
    EACH (node, network->nodes)
        (*node)->strategy = strategies[(*node)->index];
}
