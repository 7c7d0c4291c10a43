// The planner's passes: propagate, tie, search, schedule; and again at a price per byte, if the
// result does not fit in memory.
#include "driver/plan.h"

#include "driver/passes.h"
#include "driver/too_large.h"
#include "driver/warnings.h"
#include "estimate/simulate.h"
#include "ir/check.h"
#include "schedule/steps.h"
#include "shard/move.h"
#include "shard/propagate.h"
#include "shard/search.h"
#include "shard/vertex.h"

#include <assert.h>
#include <math.h>

// The price starts where the whole peak is worth this share of the step's time.
static const double FIRST_PRICE = 1.0 / 64;
enum { PRICE_FACTOR = 4, MOST_RAISES = 9, BISECTIONS = 3, SQUEEZES = 5 };

// How many times over a tensor is priced for each peak that it has a part in.
static const double PEAK_WEIGHT = 2;

typedef struct Planner {
    Strategies strategies;
    Costs costs;
    FactorGraph factor_graph;
    Search search;
    bool searched;
    Cost bound;                   // without a limit on memory; 0 if unknown
    const Tensor *avoided_tensor; // with `avoided`, for the next best plan
    const Layout *avoided;

    Totals latest; // at the last price tried

    // The quickest that fits or, while none does, the smallest.
    Totals best;
    FactorGraph best_factor_graph;
    const Strategy **best_strategies;
} Planner;

// Marks the vertex whose layout becomes the tensor's home: its leaf, or else the last to hold it.
static void avoid_layout(Planner *planner) {
    Endpoint home = {0};
    EACH (entry, planner->factor_graph.vertices) {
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

// Builds the factor graph afresh, and all that the search needs.
static bool prepare(Planner *planner, Diag *diag, bool keeps_copies) {
    bool followed;
    planner->factor_graph = (FactorGraph){0};
    planner->costs.byte_price = 0;
    planner->searched = false;
    if (!factor_graph_build(&planner->factor_graph, &planner->strategies, diag, keeps_copies) ||
        !propagate(&planner->costs, &planner->factor_graph, diag, &followed))
        return false;
    if (planner->avoided)
        avoid_layout(planner);
    planner->search = search_new(&planner->costs, &planner->factor_graph, followed);
    return !planner->strategies.job->exact || search_can_be_exact(&planner->search, diag);
}

static void search_at(Planner *planner, double byte_price) {
    planner->costs.byte_price = byte_price;
    search_layers(&planner->search, !planner->searched);
    if (byte_price == 0)
        search_ends(&planner->search);
    if (planner->strategies.job->wants_bound && !planner->best_strategies) {
        search_find_bound(&planner->search);
        planner->bound = planner->search.bound;
    }
    planner->searched = true;
}

static bool is_better(Totals totals, Totals best, int64_t limit) {
    if (totals.peak_bytes > limit || best.peak_bytes > limit)
        return totals.peak_bytes < best.peak_bytes;
    return totals.seconds < best.seconds;
}

// Returns whether the plan at this price fits.
static bool try_price(Planner *planner, double byte_price) {
    search_at(planner, byte_price);
    Arena *scratch = arena_new();
    Totals totals = schedule_plan(scratch, &planner->costs, &planner->factor_graph, NULL)->totals;
    arena_free(scratch);
    planner->latest = totals;
    int64_t limit = planner->strategies.job->constraints.memory;
    if (!planner->best_strategies || is_better(totals, planner->best, limit)) {
        planner->best = totals;
        planner->best_factor_graph = planner->factor_graph;
        planner->best_strategies =
            factor_graph_strategies(planner->strategies.arena, &planner->factor_graph);
    }
    return totals.peak_bytes <= limit;
}

// It does not depend on the limit, so a peak that is reached under one limit is under any other.
// The latency counts because, in a small plan, one more move may outweigh all the rest.
static double first_price(const Hardware *hardware, Totals unpriced) {
    double seconds = unpriced.seconds + link_across(hardware, ALL_AXES).latency;
    return FIRST_PRICE * seconds / (double)unpriced.peak_bytes;
}

// Makes the tensors that are in memory at the present plan's peak dearer to hold.
static void weigh_peak(Planner *planner) {
    Arena *scratch = arena_new();
    const Plan *plan = schedule_plan(scratch, &planner->costs, &planner->factor_graph, NULL);
    bool *is_live = NEW_ARRAY(scratch, bool, plan->tensors.count);
    const Step *step;
    TensorValues live = values_at_peak(scratch, plan, &step);
    EACH (value, live)
        is_live[(*value)->tensor->index] = true;
    EACH (vertex, planner->factor_graph.vertices)
        for (int port = 0; port < vertex_port_count(*vertex); port++)
            if (is_live[vertex_tensor(*vertex, port)->index])
                planner->search.layers.ties.tied_of[(*vertex)->index]->kept[port] += PEAK_WEIGHT;
    arena_free(scratch);
}

// The last try: a price falls on every byte alike, though only those at the peak count.
static bool squeeze_peak(Planner *planner, double byte_price) {
    planner->searched = false;
    for (int i = 0; i < SQUEEZES; i++) {
        weigh_peak(planner);
        if (try_price(planner, byte_price))
            return true;
    }
    return false;
}

// Looks for the lowest price per byte at which the plan fits.
static bool fit_memory(Planner *planner) {
    if (try_price(planner, 0))
        return true;
    double high = first_price(&planner->strategies.target->hardware, planner->latest);
    for (int raises = 0; !try_price(planner, high); raises++) {
        if (raises == MOST_RAISES)
            return squeeze_peak(planner, high);
        high *= PRICE_FACTOR;
    }
    double low = high / PRICE_FACTOR;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = sqrt(low * high);
        if (try_price(planner, middle))
            high = middle;
        else
            low = middle;
    }
    return true;
}

// Leaves each vertex with its final strategy. Where memory is short, a second factor graph is
// tried, whose backward pass converts activations again instead of keeping the copies.
static bool decide(Planner *planner, Diag *diag) {
    const Job *job = planner->strategies.job;
    if (!prepare(planner, diag, true))
        return false;
    if (job->dump)
        search_dump(&planner->search, job->dump);
    if (!job->constraints.memory) {
        search_at(planner, 0);
        return true;
    }
    bool fits_freely = fit_memory(planner) && planner->costs.byte_price == 0;
    if (!fits_freely && job->graph->loss && prepare(planner, diag, false))
        fit_memory(planner);
    planner->factor_graph = planner->best_factor_graph;
    factor_graph_set_strategies(&planner->factor_graph, planner->best_strategies);
    return true;
}

static void planner_start(Planner *planner, const Job *job) {
    *planner = (Planner){.strategies = {job, job->target, .arena = arena_new()}};
    planner->costs = costs_new(&planner->strategies);
}

static bool fits(const Plan *plan) {
    int64_t limit = plan->job->constraints.memory;
    return !limit || plan->totals.peak_bytes <= limit;
}

static double gap_to(Planner *planner, Cost bound) {
    Cost cost = factor_graph_cost(&planner->costs, &planner->factor_graph);
    bool holds = !cost_less((Cost){0, bound.violations}, (Cost){0, cost.violations});
    return holds && bound.value > 0 ? fmax(cost.value / bound.value - 1, 0) : -1;
}

static Plan *finish(Planner *planner, Diag *diag) {
    const Job *job = planner->strategies.job;
    Plan *plan = schedule_plan(job->arena, &planner->costs, &planner->factor_graph, job->dump);
    name_steps(plan);
    planner->costs.byte_price = 0;
    plan->gap = job->wants_bound ? gap_to(planner, planner->bound) : -1;
    if (!check_state_stays(diag, plan) || !(fits(plan) || fail_memory(diag, plan)))
        return NULL;
    warn_of_pins(diag, plan, &planner->search.ends.ties.tied);
    return plan;
}

Plan *plan_job(const Job *job, Diag *diag) {
    assert(!graph_check(job->graph));
    if (job->dump)
        graph_dump(job->dump, job->graph);
    Planner planner;
    planner_start(&planner, job);
    Plan *plan = decide(&planner, diag) ? finish(&planner, diag) : NULL;
    arena_free(planner.strategies.arena);
    return plan;
}

bool plan_next_best(const Plan *plan, const Tensor *tensor, Alternative *alternative) {
    Planner planner;
    planner_start(&planner, plan->job);
    planner.avoided_tensor = tensor;
    planner.avoided = plan->homes[tensor->index]->layout;
    Diag diag = {.arena = planner.strategies.arena};
    bool found = false;
    if (decide(&planner, &diag)) {
        const Plan *other = schedule_plan(diag.arena, &planner.costs, &planner.factor_graph, NULL);
        const TensorValue *home = other->homes[tensor->index];
        found = home && home->layout != planner.avoided && fits(other);
        if (found)
            *alternative = (Alternative){home->layout, other->totals};
    }
    arena_free(planner.strategies.arena);
    return found;
}
