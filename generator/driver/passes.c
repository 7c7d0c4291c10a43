#include "driver/passes.h"

#include "estimate/simulate.h"
#include "schedule/buckets.h"
#include "schedule/buffers.h"
#include "schedule/check.h"
#include "schedule/expand.h"
#include "schedule/lags.h"
#include "schedule/recompute.h"

#include <assert.h>

static void after(const char *pass, const Plan *plan, Text *dump) {
    assert(!plan_check(plan));
    if (!dump)
        return;
    const char *fault = plan_check(plan);
    text_format(dump, "\n# after %s%s%s\n", pass, fault ? ": " : "", fault ? fault : "");
    plan_dump_steps(dump, plan);
}

Plan *schedule_plan(Arena *arena, Costs *costs, const FactorGraph *factor_graph, Thrift thrift,
                    Text *dump) {
    Plan *plan = expand_factor_graph(arena, costs, factor_graph, thrift.overlaps);
    after("expand", plan, dump);
    if (plan->graph->loss) {
        Arena *scratch = arena_new();
        recompute_dropped(plan, choose_drops(scratch, plan, thrift));
        arena_free(scratch);
        after("recompute", plan, dump);
    }
    if (plan->overlaps) {
        form_buckets(plan);
        after("buckets", plan, dump);
    }
    assign_buffers(plan);
    if (plan->overlaps)
        set_lags(plan);
    after("buffers", plan, dump);
    simulate(plan);
    return plan;
}
