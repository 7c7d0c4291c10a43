#include "driver/passes.h"

#include "estimate/simulate.h"
#include "schedule/buffers.h"
#include "schedule/check.h"
#include "schedule/expand.h"

#include <assert.h>

static void after(const char *pass, const Plan *plan, Text *dump) {
    assert(!plan_check(plan));
    if (!dump)
        return;
    const char *fault = plan_check(plan);
    text_format(dump, "\n# after %s%s%s\n", pass, fault ? ": " : "", fault ? fault : "");
    plan_dump_steps(dump, plan);
}

Plan *schedule_plan(Arena *arena, Costs *costs, const FactorGraph *factor_graph, Text *dump) {
    Plan *plan = expand_factor_graph(arena, costs, factor_graph);
    after("expand", plan, dump);
    assign_buffers(plan);
    after("buffers", plan, dump);
    simulate(plan);
    return plan;
}
