#include "shard/propagate.h"

#include "base/numbers.h"
#include "layout/recut.h"
#include "shard/match.h"
#include "shard/node.h"
#include "shard/refusal.h"

#include <math.h>
#include <string.h>

typedef struct Decision {
    const Strategy *strategy;
    bool followed; // it takes its inputs as they lie
} Decision;

typedef struct Propagation {
    Costs *costs;
    Strategies *strategies;
    const Job *job;
    Diag *diag;
    Map decisions;
    VEC(uintptr_t) key;
    VEC(const Layout *) inputs; // of the op at hand
    bool followed;
} Propagation;

// A partial result is charged for completing it, or every product would be left partial.
static double own_cost(Propagation *run, const Vertex *node, const Layout *const *inputs,
                       const Strategy *strategy) {
    double cost = node_cost(run->costs, node, strategy);
    for (int port = 0; port < node->rule->input_count; port++)
        cost +=
            conversion_cost(run->costs, node->inputs[port], inputs[port], strategy->layouts[port]);
    const Layout *result = strategy->layouts[node->rule->input_count];
    Net outgoing = {.tensor = node->tensor, .movable = ALL_AXES};
    return cost +
           conversion_cost(run->costs, &outgoing, result,
                           layout_completed(&run->job->target->layouts, result, result->partial));
}

static Choices choices_near(Propagation *run, const Vertex *node, const Layout *const *inputs,
                            int axis) {
    Choices choices = choices_of_rule(run->strategies, node->rule, axis);
    Matcher matcher = matcher_new(run->strategies, node->rule);
    for (int port = 0; port < node->rule->input_count; port++)
        match_placement(&matcher, axis, port, placement_alone(inputs[port], axis), &choices);
    return choices;
}

// Leaves parameters and state where they must stay, and replicates everything else.
static const Strategy *anchored_strategy(Propagation *run, const Vertex *node,
                                         const Layout *const *inputs) {
    Layouts *layouts = &run->job->target->layouts;
    const Layout **anchored =
        NEW_ARRAY(run->strategies->arena, const Layout *, node->rule->input_count);
    for (int port = 0; port < node->rule->input_count; port++) {
        const Layout *replicated = layout_replicated(layouts, inputs[port]->shape);
        anchored[port] =
            layout_borrowing(layouts, inputs[port], node->inputs[port]->movable, replicated);
        anchored[port] = anchored[port] ? anchored[port] : replicated;
    }
    Obstacle obstacle;
    return strategy_following(run->strategies, node->rule, anchored, &obstacle);
}

// Improves on the anchored strategy one axis at a time, twice round.
static const Strategy *cheapest_alone(Propagation *run, const Vertex *node,
                                      const Layout *const *inputs) {
    int axis_count = run->job->target->mesh.axis_count;
    const Choice *choices[SG_MAX_AXES];
    Choices near[SG_MAX_AXES];
    for (int axis = 0; axis < axis_count; axis++) {
        choices[axis] = choice_replicate(run->strategies);
        near[axis] = choices_near(run, node, inputs, axis);
    }
    const Strategy *best = anchored_strategy(run, node, inputs);
    best = best ? best : strategy_of(run->strategies, node->rule, choices);
    memcpy(choices, best->choices, sizeof choices);
    double least = own_cost(run, node, inputs, best);
    for (int turn = 0; turn < 2 * axis_count - 1; turn++) {
        int axis = turn % axis_count;
        EACH (choice, near[axis]) {
            choices[axis] = *choice;
            const Strategy *strategy = strategy_of(run->strategies, node->rule, choices);
            double cost = strategy ? own_cost(run, node, inputs, strategy) : INFINITY;
            best = cost < least ? strategy : best;
            least = fmin(cost, least);
        }
        choices[axis] = best->choices[axis];
    }
    return best;
}

// Ops with the same rule and the same inputs are decided once.
static Decision **decision_for(Propagation *run, const Vertex *node, bool strict) {
    Arena *arena = run->strategies->arena;
    run->inputs.count = run->key.count = 0;
    PUSH(arena, run->key, (uintptr_t)node->rule);
    PUSH(arena, run->key, strict);
    for (int port = 0; port < node->rule->input_count; port++) {
        PUSH(arena, run->inputs,
             end_layout(&run->job->target->layouts, node->inputs[port]->source));
        PUSH(arena, run->key, (uintptr_t)run->inputs.at[port]);
        PUSH(arena, run->key, node->inputs[port]->movable | node->inputs[port]->stays_partial << 8);
    }
    return (Decision **)map_slot(arena, &run->decisions, run->key.at,
                                 run->key.count * sizeof *run->key.at);
}

static bool decide_op(Propagation *run, Vertex *node) {
    bool forward = node->op->phase == PHASE_FORWARD,
         strict = run->job->constraints.strict && forward;
    Decision **slot = decision_for(run, node, strict);
    const Layout *const *inputs = run->inputs.at;
    if (!*slot) {
        Obstacle obstacle;
        const Strategy *strategy =
            strategy_following(run->strategies, node->rule, inputs, &obstacle);
        if (!strategy && strict)
            return refuse_op(run->strategies, run->diag, node, inputs, obstacle);
        *slot = NEW(run->strategies->arena, Decision);
        (*slot)->followed = strategy != NULL;
        (*slot)->strategy = strategy ? strategy : cheapest_alone(run, node, inputs);
    }
    node->strategy = (*slot)->strategy;
    node->free = strict ? 0 : node->free;
    run->followed &= (*slot)->followed || !forward;
    return true;
}

// The pin, and along the free axes what the tensor comes with, if the two fit together.
static const Layout *layout_on_arrival(Propagation *run, const Vertex *node, bool strict) {
    Layouts *layouts = &run->job->target->layouts;
    const Layout *made = end_layout(layouts, node->inputs[PORT_HELD]->source);
    const Layout *merged = layout_allowed(layouts, node, made);
    if (!merged)
        return node->pinned;
    return strict || node->may_be_partial ? merged : layout_completed(layouts, merged, node->free);
}

static bool decide_holder(Propagation *run, Vertex *node) {
    const Op *producer = node->tensor->producer;
    bool strict = run->job->constraints.strict && !(producer && producer->phase == PHASE_BACKWARD);
    const Layout *layout = producer ? layout_on_arrival(run, node, strict) : node->pinned;
    node->strategy = strategy_holding(run->strategies, node->rule, layout);
    node->free = strict ? 0 : node->free;
    if (!node->follower || end_layout(&run->job->target->layouts, (End){node, PORT_FOLLOWER}))
        return true;
    const Pin *pin = node->follower->pin;
    return fail(run->diag, pin->sources[__builtin_ctz(pin->fixed)], TAG_LAYOUT,
                "the pin of `%s` does not fit with %s, the layout of `%s` along the other axes",
                node->follower->name, layout_text(run->job->arena, layout), node->tensor->name);
}

bool propagate(Costs *costs, Network *network, Diag *diag, bool *followed) {
    Propagation run = {costs, costs->strategies, costs->strategies->job, diag, .followed = true};
    EACH (node, network->nodes)
        if (!((*node)->op ? decide_op(&run, *node) : decide_holder(&run, *node)))
            return false;
    *followed = run.followed;
    return true;
}
