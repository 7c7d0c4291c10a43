#include "shard/propagate.h"

#include "base/numbers.h"
#include "ir/framework.h"
#include "layout/intermediate.h"
#include "shard/match.h"
#include "shard/strict_error.h"
#include "shard/vertex.h"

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
static Cost own_cost(Propagation *run, const Vertex *vertex, const Layout *const *inputs,
                     const Strategy *strategy) {
    Cost cost = vertex_cost(run->costs, vertex, strategy);
    for (int port = 0; port < vertex->rule->input_count; port++)
        cost = cost_add(cost, conversion_cost(run->costs, vertex->inputs[port], inputs[port],
                                              strategy->layouts[port]));
    const Layout *result = strategy->layouts[vertex->rule->input_count];
    Hyperedge outgoing = {.tensor = vertex->tensor, .movable = ALL_AXES};
    return cost_add(cost, conversion_cost(run->costs, &outgoing, result,
                                          layout_completed(&run->job->target->layouts, result,
                                                           result->partial)));
}

static Choices choices_near(Propagation *run, const Vertex *vertex, const Layout *const *inputs,
                            int axis) {
    Choices choices = choices_of_rule(run->strategies, vertex->rule, axis);
    Matcher matcher = matcher_new(run->strategies, vertex->rule);
    for (int port = 0; port < vertex->rule->input_count; port++)
        match_placement(&matcher, axis, port, placement_alone(inputs[port], axis), &choices);
    return choices;
}

// Leaves parameters and state where they must stay, and replicates everything else.
static const Strategy *anchored_strategy(Propagation *run, const Vertex *vertex,
                                         const Layout *const *inputs) {
    Layouts *layouts = &run->job->target->layouts;
    const Layout **anchored =
        NEW_ARRAY(run->strategies->arena, const Layout *, vertex->rule->input_count);
    for (int port = 0; port < vertex->rule->input_count; port++) {
        const Layout *replicated = layout_replicated(layouts, inputs[port]->shape);
        anchored[port] =
            layout_borrowing(layouts, inputs[port], vertex->inputs[port]->movable, replicated);
        anchored[port] = anchored[port] ? anchored[port] : replicated;
    }
    Obstacle obstacle;
    return strategy_following(run->strategies, vertex->rule, anchored, &obstacle);
}

// Improves on the anchored strategy one axis at a time, twice round.
static const Strategy *cheapest_alone(Propagation *run, const Vertex *vertex,
                                      const Layout *const *inputs) {
    int axis_count = run->job->target->mesh.axis_count;
    const Choice *choices[SG_MAX_AXES];
    Choices near[SG_MAX_AXES];
    for (int axis = 0; axis < axis_count; axis++) {
        choices[axis] = choice_replicate(run->strategies);
        near[axis] = choices_near(run, vertex, inputs, axis);
    }
    const Strategy *best = anchored_strategy(run, vertex, inputs);
    best = best ? best : strategy_of(run->strategies, vertex->rule, choices);
    memcpy(choices, best->choices, sizeof choices);
    Cost least = own_cost(run, vertex, inputs, best);
    for (int turn = 0; turn < 2 * axis_count - 1; turn++) {
        int axis = turn % axis_count;
        EACH (choice, near[axis]) {
            choices[axis] = *choice;
            const Strategy *strategy = strategy_of(run->strategies, vertex->rule, choices);
            Cost cost = strategy ? own_cost(run, vertex, inputs, strategy) : least;
            best = cost_less(cost, least) ? strategy : best;
            least = cost_least(least, cost);
        }
        choices[axis] = best->choices[axis];
    }
    return best;
}

// Ops with the same rule and the same inputs are decided once.
static Decision **decision_for(Propagation *run, const Vertex *vertex, bool strict) {
    Arena *arena = run->strategies->arena;
    run->inputs.count = run->key.count = 0;
    PUSH(arena, run->key, (uintptr_t)vertex->rule);
    PUSH(arena, run->key, strict);
    for (int port = 0; port < vertex->rule->input_count; port++) {
        PUSH(arena, run->inputs,
             endpoint_layout(&run->job->target->layouts, vertex->inputs[port]->source));
        PUSH(arena, run->key, (uintptr_t)run->inputs.at[port]);
        PUSH(arena, run->key,
             vertex->inputs[port]->movable + (vertex->inputs[port]->stays_partial ? 0x100U : 0));
    }
    return (Decision **)map_slot(arena, &run->decisions, run->key.at,
                                 run->key.count * sizeof *run->key.at);
}

static bool replicate(Propagation *run, Vertex *vertex) {
    const Choice *choices[SG_MAX_AXES];
    for (int axis = 0; axis < run->job->target->mesh.axis_count; axis++)
        choices[axis] = choice_replicate(run->strategies);
    vertex->strategy = strategy_of(run->strategies, vertex->rule, choices);
    run->followed = false;
    return true;
}

static bool decide_op(Propagation *run, Vertex *vertex) {
    bool forward = vertex->op->phase == PHASE_FORWARD,
         strict = run->job->constraints.strict && forward;
    // Replicating breaks no bond, and so neither does any plan that the search prefers.
    if (job_is_mirrored(run->job) && !strict)
        return replicate(run, vertex);
    Decision **slot = decision_for(run, vertex, strict);
    const Layout *const *inputs = run->inputs.at;
    if (!*slot) {
        Obstacle obstacle;
        const Strategy *strategy =
            strategy_following(run->strategies, vertex->rule, inputs, &obstacle);
        if (!strategy && strict)
            return fail_strict(run->strategies, run->diag, vertex, inputs, obstacle);
        *slot = NEW(run->strategies->arena, Decision);
        (*slot)->followed = strategy != NULL;
        (*slot)->strategy = strategy ? strategy : cheapest_alone(run, vertex, inputs);
    }
    vertex->strategy = (*slot)->strategy;
    if (!framework_allows(run->job, vertex, vertex->strategy))
        return strict ? fail(run->diag, vertex->op->source, TAG_NEEDS_COMMUNICATION,
                             "--target %s cannot run `%s` on its operands as they lie",
                             run->job->framework->name, op_id(vertex->op))
                      : replicate(run, vertex);
    vertex->free = strict ? 0 : vertex->free;
    run->followed &= (*slot)->followed || !forward;
    return true;
}

// The pin, and along the free axes what the tensor comes with, if the two fit together.
static const Layout *layout_on_arrival(Propagation *run, const Vertex *vertex, bool strict) {
    Layouts *layouts = &run->job->target->layouts;
    const Layout *made = endpoint_layout(layouts, vertex->inputs[PORT_HELD]->source);
    const Layout *merged = layout_allowed(layouts, vertex, made);
    if (!merged)
        return vertex->pinned;
    return strict || vertex->may_be_partial ? merged
                                            : layout_completed(layouts, merged, vertex->free);
}

static bool decide_holder(Propagation *run, Vertex *vertex) {
    const Op *producer = vertex->tensor->producer;
    bool strict = run->job->constraints.strict && !(producer && producer->phase != PHASE_FORWARD);
    const Layout *layout = producer ? layout_on_arrival(run, vertex, strict) : vertex->pinned;
    vertex->strategy = strategy_holding(run->strategies, vertex->rule, layout);
    vertex->free = strict ? 0 : vertex->free;
    if (!vertex->follower ||
        endpoint_layout(&run->job->target->layouts, (Endpoint){vertex, PORT_FOLLOWER}))
        return true;
    const Pin *pin = vertex->follower->pin;
    return fail(run->diag, pin->sources[__builtin_ctz(pin->fixed)], TAG_LAYOUT,
                "the pin of `%s` does not fit with %s, the layout of `%s` along the other axes",
                vertex->follower->name, layout_text(run->job->arena, layout), vertex->tensor->name);
}

bool propagate(Costs *costs, FactorGraph *factor_graph, Diag *diag, bool *followed) {
    Propagation run = {costs, costs->strategies, costs->strategies->job, diag, .followed = true};
    EACH (vertex, factor_graph->vertices)
        if (!((*vertex)->op ? decide_op(&run, *vertex) : decide_holder(&run, *vertex)))
            return false;
    *followed = run.followed;
    return true;
}
