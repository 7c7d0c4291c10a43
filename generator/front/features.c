// Follows a weight forward through views to an op that sums over one of its factors. That factor is
// its input features, and one that only the weight brings to the result is its output features:
//
//     linear(x, w)       t k, n k -> t n    inputs are dimension 1 of `w`, outputs 0
//     matmul(x, w)       t k, k n -> t n    inputs are 0, outputs 1
//     matmul(x, t(w))                       carried back through the view: 1 and 0 again
//
// Heads are found by following activations, not weights, to the view that splits or joins their
// last dimension: [T, 4096] viewed as [T, 32, 128] has heads of 128.
#include "front/features.h"

#include <string.h>

enum { FARTHEST = 16 }; // ops between a weight and its use, or between that and its heads

struct Readers {
    const Use **first; // by tensor
};

const Readers *readers_of(const Graph *graph) {
    Readers *readers = NEW(graph->arena, Readers);
    readers->first = NEW_ARRAY(graph->arena, const Use *, graph->tensors.count);
    for (size_t i = graph->ops.count; i--;) {
        const Op *op = graph->ops.at[i];
        for (int port = 0; port < op->call->rule->input_count; port++) {
            const Use **first = &readers->first[op->operands[port]->index];
            *first = arena_copy(graph->arena, &(Use){op, port, *first}, sizeof(Use));
        }
    }
    return readers;
}

const Use *uses_of(const Readers *readers, const Tensor *tensor) {
    return readers->first[tensor->index];
}

const Op *first_reader(const Readers *readers, const Tensor *tensor) {
    const Use *use = readers->first[tensor->index];
    return use ? use->op : NULL;
}

static const Tensor *result_of(const Op *op) {
    return op->results.at[0];
}

// The dimension of a port that has this factor, or -1.
static int dim_with(const Port *port, int factor) {
    for (int d = 0; d < port->shape->dim_count; d++)
        for (int i = 0; i < port->dims[d].count; i++)
            if (port->dims[d].factors[i] == factor)
                return d;
    return -1;
}

// Input features are summed over. Output features reach the result from the weight alone.
static bool is_feature(const Rule *rule, int port, int factor, FeatureSide side) {
    if (side == SIDE_INPUT)
        return rule->factors.at[factor].kind == FACTOR_REDUCED;
    for (int other = 0; other < rule->input_count; other++)
        if (other != port && !rule->ports.at[other].addend &&
            dim_with(&rule->ports.at[other], factor) >= 0)
            return false;
    return dim_with(&rule->ports.at[rule->input_count], factor) >= 0;
}

// The last such dimension, since those of experts and batches come first.
static int feature_dim(const Rule *rule, int port, FeatureSide side) {
    const Port *weight = &rule->ports.at[port];
    for (int d = weight->shape->dim_count - 1; d >= 0; d--)
        for (int i = 0; i < weight->dims[d].count; i++)
            if (is_feature(rule, port, weight->dims[d].factors[i], side))
                return d;
    return -1;
}

// The dimension of a view's input that one of its result's comes from, or -1.
static int dim_before_view(const Rule *rule, int dim) {
    const RuleDim *after = dim < 0 ? NULL : &rule->ports.at[rule->input_count].dims[dim];
    return after && after->count ? dim_with(&rule->ports.at[0], after->factors[0]) : -1;
}

static bool is_inside(const char *name, const char *module) {
    size_t length = strlen(module);
    return strncmp(name, module, length) == 0 && strchr(".~", name[length]);
}

static int preference(const Op *op, const char *module) {
    if (!op)
        return 0;
    bool inside = is_inside(result_of(op)->name, module);
    EACH (alias, result_of(op)->aliases)
        inside |= is_inside(*alias, module);
    return 1 + 2 * inside + (op->call->rule->matmul_flops > 0);
}

static Features search(const Readers *readers, const Tensor *tensor, const char *module,
                       int depth) {
    Features best = {.dims = {-1, -1}};
    for (const Use *use = readers->first[tensor->index]; use && depth < FARTHEST; use = use->next) {
        const Rule *rule = use->op->call->rule;
        Features found = {0};
        if (rule->is_view) {
            found = search(readers, result_of(use->op), module, depth + 1);
            for (FeatureSide side = SIDE_OUTPUT; side <= SIDE_INPUT; side++)
                found.dims[side] = dim_before_view(rule, found.dims[side]);
        } else if (rule->input_count > 1 && feature_dim(rule, use->port, SIDE_INPUT) >= 0) {
            found = (Features){use->op,
                               {feature_dim(rule, use->port, SIDE_OUTPUT),
                                feature_dim(rule, use->port, SIDE_INPUT)}};
        }
        if (preference(found.op, module) > preference(best.op, module))
            best = found;
    }
    return best;
}

Features weight_features(const Readers *readers, const Tensor *weight, const char *module) {
    return search(readers, weight, module, 0);
}

static int64_t last_size(const Tensor *tensor) {
    return tensor->shape->dim_count ? tensor->shape->dims[tensor->shape->dim_count - 1] : 0;
}

// The first input that is not a weight or a bias.
static const Tensor *activation_of(const Op *op) {
    for (int port = 0; port < op->call->rule->input_count; port++)
        if (op->operands[port]->role != SG_PARAM)
            return op->operands[port];
    return NULL;
}

// [T, 128] viewed as [T, 1, 128], as the keys of multi-query attention are.
static bool is_one_head(const Op *op) {
    const Shape *shape = result_of(op)->shape;
    return op->call->rule->is_view && shape->dim_count > op->inputs.at[0]->shape->dim_count &&
           shape->dim_count > 1 && shape->dims[shape->dim_count - 2] == 1;
}

int64_t head_size(const Readers *readers, const Op *op, FeatureSide side) {
    int64_t width = 0;
    for (int hops = 0; op && hops < FARTHEST; hops++) {
        const Tensor *tensor = side == SIDE_OUTPUT ? result_of(op) : activation_of(op);
        if (!tensor || !last_size(tensor))
            break;
        if (width && last_size(tensor) != width)
            return op->call->rule->is_view && width % last_size(tensor) == 0 ? last_size(tensor)
                                                                             : 0;
        if (width && side == SIDE_OUTPUT && is_one_head(op))
            return width;
        width = last_size(tensor);
        op = side == SIDE_OUTPUT ? first_reader(readers, tensor) : tensor->producer;
    }
    return 0;
}
