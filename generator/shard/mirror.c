// Autograd leaves the backward pass no choice: it reads what an op saved as that op had it, and
// each gradient is split as its tensor is there. For `y = linear(x, w)`:
//
//     forward     x: R        w: S(0)       y: S(1)
//     backward    x.grad: P   w.grad: S(0)  y.grad: S(1)
//
// The backward ops are still vertices, so that they are priced like any other, but each is tied to
// its forward op by *bonds*: hyperedges that carry nothing, and cost a violation unless the layouts
// at their ends agree. Along an axis where the forward op is replicated, they leave the search one
// choice, which is whether a partial gradient is reduced before it or passes through.
//
// Bonds also keep together the ops of one node of an export, since the framework runs it as one.
#include "shard/mirror.h"

#include "ir/export.h"
#include "ir/framework.h"
#include "shard/vertex.h"

typedef struct Bonder {
    Arena *arena;
    FactorGraph *factor_graph;
    Vertex **of_op; // by Op.index
} Bonder;

bool bond_holds(Bond bond, const Layout *a, const Layout *b) {
    if (bond == BOND_EQUAL)
        return a == b;
    for (int axis = 0; a->split >> axis; axis++)
        if (a->at[axis].pieces && !placement_equal(&a->at[axis], &b->at[axis]))
            return false;
    return a->split == b->split && !(a->partial & b->partial);
}

static void add_bond(const Bonder *bonder, Bond bond, Endpoint source, Endpoint sink) {
    Hyperedge edge = {bonder->factor_graph->edges.count,
                      vertex_tensor(source.vertex, source.port),
                      .movable = ALL_AXES,
                      .bond = bond,
                      .source = source,
                      .weight = 1};
    PUSH(bonder->arena, edge.sinks, sink);
    PUSH(bonder->arena, bonder->factor_graph->edges, arena_copy(bonder->arena, &edge, sizeof edge));
}

static void bond_to_forward(const Bonder *bonder, Endpoint own) {
    const Op *forward = own.vertex->op->forward;
    const Tensor *tensor = vertex_tensor(own.vertex, own.port);
    Endpoint other = {bonder->of_op[forward->index], 0};
    for (; other.port < vertex_port_count(other.vertex); other.port++) {
        // The sum of a tensor's gradients reads its terms in any layout.
        bool is_crosswise = (own.port < (int)own.vertex->op->inputs.count) !=
                            (other.port < (int)forward->inputs.count);
        if (tensor == forward->operands[other.port])
            add_bond(bonder, BOND_EQUAL, other, own);
        else if (is_crosswise && tensor == forward->gradients[other.port])
            add_bond(bonder, BOND_MIRROR, other, own);
    }
}

// To the first port in the node that has the same tensor. A count may be reduced inside a node.
static void bond_within_node(const Bonder *bonder, Endpoint own) {
    const Tensor *tensor = vertex_tensor(own.vertex, own.port);
    EACH (op, own.vertex->op->node->ops)
        for (Endpoint first = {bonder->of_op[(*op)->index], 0};
             first.port < vertex_port_count(first.vertex); first.port++) {
            if ((*op)->operands[first.port] != tensor)
                continue;
            if ((first.vertex != own.vertex || first.port != own.port) && tensor->shape->dim_count)
                add_bond(bonder, BOND_EQUAL, first, own);
            return;
        }
}

// A parameter's gradient adds up as the parameter lies, so a slice of one would be gathered back
// for each micro-batch. And FSDP reduce-scatters even a gradient that needs only slicing.
static void forbid_slices(Arena *arena, const Graph *graph, FactorGraph *factor_graph) {
    bool *is_term = NEW_ARRAY(arena, bool, graph->tensors.count);
    EACH (edge, factor_graph->edges) {
        const Tensor *tensor = (*edge)->tensor;
        (*edge)->stays_whole = tensor->role == SG_PARAM && !tensor->frozen;
        if (tensor->role == SG_PARAM && tensor->gradient)
            is_term[tensor->gradient->index] = true;
    }
    for (size_t i = graph->ops.count; i--;) {
        const Op *op = graph->ops.at[i];
        bool adds_terms = is_term[op->results.at[0]->index];
        EACH (input, op->inputs)
            adds_terms &= (*input)->shape == op->results.at[0]->shape && (*input)->producer &&
                          (*input)->producer->phase != PHASE_FORWARD;
        EACH (input, op->inputs)
            is_term[(*input)->index] |= adds_terms;
    }
    EACH (edge, factor_graph->edges)
        (*edge)->stays_whole |= is_term[(*edge)->tensor->index];
}

// The sum over micro-batches is split as the parameter is stored or, if that stays gathered, read.
static void bond_sums(const Bonder *bonder, const Job *job, size_t edge_count) {
    const Hyperedge **first_edges =
        NEW_ARRAY(bonder->arena, const Hyperedge *, job->graph->tensors.count);
    for (size_t i = edge_count; i--;)
        first_edges[bonder->factor_graph->edges.at[i]->tensor->index] =
            bonder->factor_graph->edges.at[i];
    EACH (op, job->graph->ops) {
        const Hyperedge *edge = (*op)->param ? first_edges[(*op)->param->index] : NULL;
        if (edge && (*op)->call->rule->kind == SG_ACCUMULATE)
            add_bond(bonder, BOND_MIRROR,
                     job->constraints.regather ? edge->source : edge->sinks.at[0],
                     (Endpoint){bonder->of_op[(*op)->index], 1});
    }
}

void add_bonds(Arena *arena, const Job *job, FactorGraph *factor_graph) {
    Bonder bonder = {arena, factor_graph, NEW_ARRAY(arena, Vertex *, job->graph->ops.count)};
    size_t edge_count = factor_graph->edges.count;
    if (job_is_eager(job))
        forbid_slices(arena, job->graph, factor_graph);
    EACH (entry, factor_graph->vertices) {
        const Op *op = (*entry)->op;
        if (op)
            bonder.of_op[op->index] = *entry;
        for (int port = 0; op && port < vertex_port_count(*entry); port++)
            if (op->forward && op->forward->gradients)
                bond_to_forward(&bonder, (Endpoint){*entry, port});
            else if (op->node && port < (int)op->inputs.count)
                bond_within_node(&bonder, (Endpoint){*entry, port});
    }
    if (job_is_eager(job))
        bond_sums(&bonder, job, edge_count);
}
