// The planner's passes: propagate, search, meet the memory limit, schedule.
#include "driver/plan.h"

#include "driver/memory_limit.h"
#include "driver/passes.h"
#include "driver/too_large.h"
#include "driver/warnings.h"
#include "ir/check.h"
#include "schedule/steps.h"
#include "shard/propagate.h"
#include "shard/vertex.h"

#include <assert.h>

typedef struct Planner {
    Strategies strategies;
    Costs costs;
    const Tensor *avoided_tensor; // with `avoided`, for the next best plan
    const Layout *avoided;

    // In the second, the backward pass converts activations again instead of keeping the copies.
    Search searches[2];
    Thrift thrift;
} Planner;

// Marks the vertex whose layout becomes the tensor's home: its leaf, or else the last to hold it.
static void avoid_layout(const Planner *planner, const FactorGraph *factor_graph) {
    Endpoint home = {0};
    EACH (entry, factor_graph->vertices) {
        Vertex *vertex = *entry;
        if (home.vertex && home.vertex->kind == VERTEX_LEAF)
            break;
        for (int port = vertex->op ? vertex->rule->input_count : 0;
             port < vertex_port_count(vertex); port++)
            if (vertex_tensor(vertex, port) == planner->avoided_tensor)
                home = (Endpoint){vertex, port};
    }
    if (home.vertex) {
        home.vertex->avoided = planner->avoided;
        home.vertex->avoided_port = home.port;
    }
}

static bool start_search(Planner *planner, Diag *diag, bool keeps_copies, Search *search) {
    bool followed;
    FactorGraph *factor_graph = NEW(planner->strategies.arena, FactorGraph);
    if (!factor_graph_build(factor_graph, &planner->strategies, diag, keeps_copies) ||
        !propagate(&planner->costs, factor_graph, diag, &followed))
        return false;
    if (planner->avoided)
        avoid_layout(planner, factor_graph);
    *search = search_new(&planner->costs, factor_graph, followed);
    return !planner->strategies.job->exact || search_can_be_exact(search, diag);
}

// Returns the factor graph whose vertices have the final strategies; NULL after an error.
static const FactorGraph *decide(Planner *planner, Diag *diag) {
    const Job *job = planner->strategies.job;
    Search *search = planner->searches;
    if (!start_search(planner, diag, true, search))
        return NULL;
    if (job->dump)
        search_dump(search, job->dump);
    search_layers(search, true);
    search_ends(search);
    if (job->wants_bound)
        search_find_bound(search);
    if (!job->constraints.memory)
        return search->factor_graph;
    if (job->graph->loss && !start_search(planner, diag, false, search + 1))
        return NULL;
    return fit_memory(search, job->graph->loss ? 2 : 1, &planner->thrift);
}

static void planner_start(Planner *planner, const Job *job) {
    *planner = (Planner){.strategies = {job, job->target, .arena = arena_new()},
                         .thrift.overlaps = job->constraints.overlap};
    planner->costs = costs_new(&planner->strategies);
}

static bool fits(const Plan *plan) {
    int64_t limit = plan->job->constraints.memory;
    return !limit || plan->totals.peak_bytes <= limit;
}

static Plan *finish(Planner *planner, const FactorGraph *factor_graph, Diag *diag) {
    const Job *job = planner->strategies.job;
    Plan *plan =
        schedule_plan(job->arena, &planner->costs, factor_graph, planner->thrift, job->dump);
    name_steps(plan);
    plan->gap = job->wants_bound ? search_gap(planner->searches, factor_graph) : -1;
    if (!check_state_stays(diag, plan) || !(fits(plan) || fail_memory(diag, plan)))
        return NULL;
    warn_of_pins(diag, plan, &planner->searches->ends.ties.tied);
    return plan;
}

Plan *plan_job(const Job *job, Diag *diag) {
    assert(!graph_check(job->graph));
    if (job->dump)
        graph_dump(job->dump, job->graph);
    Planner planner;
    planner_start(&planner, job);
    const FactorGraph *decided = decide(&planner, diag);
    Plan *plan = decided ? finish(&planner, decided, diag) : NULL;
    arena_free(planner.strategies.arena);
    return plan;
}

bool plan_next_best(const Plan *plan, const Tensor *tensor, Alternative *alternative) {
    Planner planner;
    planner_start(&planner, plan->job);
    planner.avoided_tensor = tensor;
    planner.avoided = plan->homes[tensor->index]->layout;
    Diag diag = {.arena = planner.strategies.arena};
    const FactorGraph *decided = decide(&planner, &diag);
    bool found = false;
    if (decided) {
        const Plan *other =
            schedule_plan(diag.arena, &planner.costs, decided, planner.thrift, NULL);
        const TensorValue *home = other->homes[tensor->index];
        found = home && home->layout != planner.avoided && fits(other);
        if (found)
            *alternative = (Alternative){home->layout, other->totals};
    }
    arena_free(planner.strategies.arena);
    return found;
}
