#include "driver/passes.h"

#include "estimate/simulate.h"
#include "schedule/buckets.h"
#include "schedule/buffers.h"
#include "schedule/check.h"
#include "schedule/drops.h"
#include "schedule/expand.h"
#include "schedule/lags.h"
#include "schedule/recompute.h"
#include "schedule/split.h"
#include "schedule/stages.h"
#include "schedule/turns.h"

#include <assert.h>

static void after(const char *pass, const Plan *plan, Text *dump) {
    assert(plan->misplaced || !plan_check(plan)); // one that is misplaced will be refused
    if (!dump)
        return;
    const char *fault = plan_check(plan);
    text_format(dump, "\n# after %s%s%s\n", pass, fault ? ": " : "", fault ? fault : "");
    plan_dump_steps(dump, plan);
}

Plan *schedule_plan(Arena *arena, Costs *costs, const Outline *outline, Text *dump) {
    Thrift thrift = outline->thrift;
    if (outline->strategies)
        factor_graph_set_strategies(outline->factor_graph, outline->strategies);
    Plan *plan = expand_factor_graph(arena, costs, outline->factor_graph, thrift.overlaps);
    after("expand", plan, dump);
    if (plan->graph->loss) {
        Arena *scratch = arena_scratch(arena);
        recompute_dropped(plan, choose_drops(scratch, plan, thrift), false);
        arena_free(scratch);
        after("recompute", plan, dump);
    }
    if (plan->job->stage_ranks > 1) {
        split_into_programs(plan, thrift);
        place_stages(plan);
        order_turns(plan);
        after("stages", plan, dump);
    }
    if (plan->overlaps) {
        form_buckets(plan);
        after("buckets", plan, dump);
    }
    assign_buffers(plan);
    set_lags(plan);
    after("buffers", plan, dump);
    simulate(plan);
    return plan;
}

Totals outline_totals(Costs *costs, const Outline *outline) {
    Arena *arena = arena_scratch(costs->strategies->arena);
    Totals totals = schedule_plan(arena, costs, outline, NULL)->totals;
    arena_free(arena);
    return totals;
}
