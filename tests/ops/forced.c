#include "forced.h"

#include "driver/passes.h"
#include "schedule/steps.h"
#include "shard/propagate.h"
#include "support/load.h"

#include <criterion/criterion.h>
#include <string.h>

static void pin_inputs(Graph *graph, const Op *op, const Strategy *strategy) {
    EACH (tensor, graph->tensors)
        (*tensor)->pin = NULL;
    for (int port = 0; port < op->call->rule->input_count; port++) {
        Pin *pin = NEW(graph->arena, Pin);
        pin->fixed = (AxisSet)((1 << strategy->layouts[port]->mesh->axis_count) - 1);
        memcpy(pin->at, strategy->layouts[port]->plain->at, sizeof pin->at);
        if (op->operands[port]->role == SG_INPUT)
            op->operands[port]->pin = pin;
    }
}

Verdict verify_forced(Strategies *strategies, const Op *op, const Strategy *strategy,
                      Text *report) {
    Graph *graph = strategies->job->graph;
    Diag diag = {.arena = graph->arena};
    Costs costs = costs_new(strategies);
    FactorGraph factor_graph = {0};
    bool followed;
    pin_inputs(graph, op, strategy);
    if (!factor_graph_build(&factor_graph, strategies, &diag, true) ||
        !propagate(&costs, &factor_graph, &diag, &followed))
        cr_assert_fail("%s", diag_text(&diag));
    EACH (vertex, factor_graph.vertices)
        if ((*vertex)->op == op)
            (*vertex)->strategy = strategy;
    Plan *plan =
        schedule_plan(graph->arena, &costs, &(Outline){.factor_graph = &factor_graph}, NULL);
    name_steps(plan);
    Verdict verdict = verify_plan(plan, &(VerifyOptions){.seed = 1}, &diag, report);
    text_add(report, diag_text(&diag));
    return verdict;
}
