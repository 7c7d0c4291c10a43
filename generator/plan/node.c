#include "plan/node.h"

#include "base/numbers.h"
#include "plan/match.h"
#include "plan/recut.h"

sg_dtype node_dtype(const Node *node, int port) {
    return node->op                ? node->rule->ports.at[port].dtype
           : port == PORT_FOLLOWER ? node->follower->dtype
                                   : node->tensor->dtype;
}

const Rule *identity_rule(Arena *arena, Map *known, const Tensor *tensor) {
    const Shape *shape = tensor->shape;
    uintptr_t key[] = {(uintptr_t)shape, tensor->dtype};
    void **slot = map_slot(arena, known, key, sizeof key);
    if (*slot)
        return *slot;
    Rule *rule = *slot = NEW(arena, Rule);
    Port port = {.shape = shape, .dtype = tensor->dtype};
    for (int d = 0; d < shape->dim_count; d++) {
        PUSH(arena, rule->factors, (Factor){.size = shape->dims[d], .varies = shape->varies[d]});
        port.dims[d] = (RuleDim){1, {d}};
    }
    PUSH(arena, rule->ports, port);
    rule->input_count = 1;
    Passage passage = {.reductions = ~0U};
    PUSH(arena, passage.inputs, 0);
    PUSH(arena, rule->passages, passage);
    return rule;
}

const Strategy *strategy_holding(Strategies *strategies, const Rule *identity,
                                 const Layout *layout) {
    const Choice *choices[SG_MAX_AXES];
    for (int axis = 0; axis < layout->mesh->axis_count; axis++) {
        sg_placement cut = placement_alone(layout, axis);
        choices[axis] =
            choice_intern(strategies, (Choice){cut, cut.pieces ? cut.dim : NO_FACTOR,
                                               cut.reduction ? 0 : NO_PASSAGE, NO_FACTOR, 0});
    }
    return strategy_of(strategies, identity, choices);
}

const Layout *layout_pinned(Layouts *layouts, const Pin *pin, const Layout *others,
                            const char **problem) {
    if (!pin || !pin->fixed)
        return others;
    sg_placement at[SG_MAX_AXES];
    for (int axis = 0; axis < layouts->mesh->axis_count; axis++)
        at[axis] = has_bit(pin->fixed, axis) ? pin->at[axis] : others->at[axis];
    return layout_of(layouts, others->shape, at, problem);
}

const Layout *node_layout(Layouts *layouts, const Node *node, const Strategy *strategy, int port) {
    if (node->op || port == PORT_HELD)
        return strategy->layouts[port];
    const Layout *held = strategy->layouts[PORT_HELD];
    if (node->tensor->role == ROLE_STATE)
        return held;
    return layout_pinned(layouts, node->follower->pin,
                         layout_completed(layouts, held, held->partial), NULL);
}

static bool meets_pin(const Node *node, const Layout *layout) {
    for (int axis = 0; axis < layout->mesh->axis_count; axis++)
        if (!has_bit(node->free, axis) &&
            !placement_equal(&layout->at[axis], &node->pinned->at[axis]))
            return false;
    return true;
}

const Strategy *node_strategy(Strategies *strategies, const Node *node,
                              const Choice *const *choices, AxisSet absent) {
    const Strategy *strategy = strategy_of(strategies, node->rule, choices);
    if (!strategy || node->op)
        return strategy;
    bool fits =
        !node->follower || node_layout(&strategies->graph->layouts, node, strategy, PORT_FOLLOWER);
    const Layout *held = strategy->layouts[PORT_HELD];
    fits &= node->may_be_partial || !(held->partial & node->free);
    return fits && (absent || meets_pin(node, held)) ? strategy : NULL;
}
