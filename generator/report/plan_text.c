#include "report/plan_text.h"

#include "base/numbers.h"
#include "base/units.h"
#include "estimate/simulate.h"
#include "layout/shards.h"
#include "report/plan_folds.h"
#include "report/spelling.h"
#include "report/stages.h"
#include "report/steps_text.h"
#include "report/totals.h"
#include "report/trained.h"

#include <inttypes.h>
#include <math.h>

enum { COSTLIEST_LISTED = 8 };

static void describe_caveats(Page *page, const Plan *plan) {
    Text usual = {.arena = plan->arena};
    EACH (size, plan->graph->run_sizes)
        if ((*size)->usual)
            text_format(&usual, "%s=%lld, ", (*size)->name, (long long)(*size)->usual);
    if (usual.count)
        page_line(page, "times are at %sand all else is at the largest sizes", usual.at);
    if (plan->gap >= 0)
        page_line(page, "within %.2f%% of optimal, by the search's lower bound%s",
                  fmax(ceil(plan->gap * 1e4), 1) / 100,
                  plan->job->constraints.memory ? ", which ignores the memory limit" : "");
}

static void add_share(Table *table, const char *kind, const char *amount, double share) {
    enum { BAR_WIDTH = 30 };
    Text bar = {.arena = table->arena};
    for (long i = lround(fmin(share, 1) * BAR_WIDTH); i > 0; i--)
        text_add(&bar, "■");
    TABLE_ROW(table, kind, amount, arena_format(table->arena, "%.0f%%", 100 * share),
              text_string(&bar));
}

static void describe_time(Page *page, const Totals *totals) {
    Arena *arena = page->out->arena;
    Table table = {.arena = arena, .columns = "lrrl"};
    TABLE_ROW(&table, "kind", "time", "share", "");
    for (TimeKind kind = 0; kind < TIME_KIND_COUNT; kind++)
        if (totals->time[kind] > totals->seconds / 2000)
            add_share(&table, time_kind_name(kind), seconds_text(arena, totals->time[kind]),
                      totals->time[kind] / totals->seconds);
    if (totals->seconds <= 0)
        return;
    page_heading(page, "time of a step, at %.*f%% of peak FLOP/s", totals->utilization < 0.1,
                 100 * totals->utilization);
    page_table(page, &table);
}

static void describe_memory(Page *page, const Plan *plan) {
    Arena *arena = page->out->arena;
    const Totals *totals = &plan->totals;
    const Step *peak;
    values_at_peak(arena, plan, &peak);
    page_heading(page, "memory at the peak%s",
                 peak ? arena_format(arena, ", during `%s`", peak->id) : "");
    Table table = {.arena = arena, .columns = "lrrl"};
    TABLE_ROW(&table, "kind", "size", "share", "");
    for (MemoryKind kind = 0; kind < MEMORY_KIND_COUNT; kind++)
        if (totals->memory[kind])
            add_share(&table, memory_kind_name(kind), bytes_text(arena, totals->memory[kind]),
                      (double)totals->memory[kind] / (double)totals->peak_bytes);
    page_table(page, &table);
    int64_t limit = plan->job->constraints.memory;
    if (limit)
        page_line(page, "That leaves %s of the limit of %s.",
                  bytes_text(arena, limit - totals->peak_bytes), bytes_text(arena, limit));
}

static void add_traffic(Table *table, const Traffic *traffic) {
    TABLE_ROW(table, arena_format(table->arena, "%" PRId64, traffic->count),
              bytes_text(table->arena, traffic->bytes),
              seconds_text(table->arena, traffic->seconds));
}

static void add_up(Traffic *sum, Traffic term) {
    sum->count += term.count;
    sum->bytes = saturating_add(sum->bytes, term.bytes);
    sum->seconds += term.seconds;
}

// `, at pp=3`, where the ranks differ.
static const char *place_text(Arena *arena, const Plan *plan, RankKind rank) {
    const sg_mesh *mesh = &plan->target->mesh;
    AxisSet placed = 0;
    EACH (value, plan->values)
        placed |= (*value)->layout->placed;
    Text text = {.arena = arena};
    for (int axis = 0; axis < mesh->axis_count; axis++)
        if (has_bit(placed, axis))
            text_format(&text, ", %s%s=%d", text.count ? "" : "at ", mesh->names[axis],
                        rank.coords[axis]);
    return text_string(&text);
}

static void describe_costliest(Page *page, const Plan *plan, Folds folds, const char *place) {
    Arena *arena = page->out->arena;
    page_heading(page, folds.count ? "costliest collectives%s" : "no data moves between ranks",
                 place);
    Table table = {.arena = arena, .columns = "llrrrrl"};
    TABLE_ROW(&table, "name", "over", "count", "traffic", "time", "behind", "reason");
    Traffic rest = {0};
    EACH (fold, folds) {
        const Launch *launch = fold->item;
        const Step *step = launch->largest;
        int64_t count = fold->count * launch->runs;
        Traffic traffic = {
            .count = count, saturating_mul(launch->bytes, count), .seconds = fold->weight};
        if (fold - folds.at >= COSTLIEST_LISTED) {
            add_up(&rest, traffic);
            continue;
        }
        const char *name = fold_label(arena, fold);
        TABLE_ROW(&table,
                  launch->move_count > 1
                      ? arena_format(arena, "%s + %d", name, launch->move_count - 1)
                      : name,
                  axes_text(arena, &plan->target->mesh, step->move->axes));
        add_traffic(&table, &traffic);
        TABLE_ROW(&table,
                  launch->behind > 0 ? seconds_text(arena, launch->behind * (double)count) : "",
                  fold_text(arena, fold, step->reason));
    }
    if (rest.count) {
        TABLE_ROW(&table, "all others", "");
        add_traffic(&table, &rest);
        TABLE_ROW(&table, "", "");
    }
    page_table(page, &table);
}

static void describe_traffic(Page *page, const Plan *plan, Traffics traffics, const char *place) {
    Arena *arena = page->out->arena;
    if (!traffics.count)
        return;
    page_heading(page, "traffic by axis%s", place);
    Table table = {.arena = arena, .columns = "lrrr"};
    TABLE_ROW(&table, "over", "count", "traffic", "time");
    Traffic all = {0};
    EACH (traffic, traffics) {
        TABLE_ROW(&table, axes_text(arena, &plan->target->mesh, traffic->axes));
        add_traffic(&table, traffic);
        add_up(&all, *traffic);
    }
    if (traffics.count > 1) {
        TABLE_ROW(&table, "in all");
        add_traffic(&table, &all);
    }
    page_table(page, &table);
    double hidden = all.seconds - plan->totals.time[TIME_TRAFFIC];
    if (!plan->turns.count && hidden > all.seconds / 1000)
        page_line(page, "%s of that is hidden by overlap.", seconds_text(arena, hidden));
}

static const char *gradient_text(const Plan *plan, Staging *staging, const Tensor *tensor) {
    return tensor->role == SG_PARAM && tensor->gradient
               ? staged_text(staging, tensor->name, plan->homes[tensor->gradient->index]->layout)
               : "";
}

static void describe_tensors(Page *page, const Plan *plan, Staging *staging,
                             const Tensor *const *params) {
    Arena *arena = page->out->arena;
    Folder folder = staging_folder(staging);
    EACH (entry, plan->tensors) {
        const Tensor *tensor = *entry;
        const TensorValue *home = plan->homes[tensor->index];
        if ((tensor->role == SG_COMPUTED && !home->is_output) ||
            follows_parameter(plan, tensor, params[tensor->index]))
            continue;
        const char *gradient = gradient_text(plan, staging, tensor);
        folder_start_tensor(&folder, staging, home);
        FOLDER_VALUE(&folder, gradient);
        folder_end(&folder);
    }
    page_heading(page, "inputs, parameters, state and outputs");
    Table table = {.arena = arena, .columns = "llllllll"};
    TABLE_ROW(&table, "name", "role", "type", "shape", "layout", "largest shard", "", "gradient");
    Folds folds = folder_finish(&folder);
    bool is_staged = false;
    EACH (fold, folds) {
        const TensorValue *home = fold->item;
        const Layout *layout = home->layout;
        sg_role role = home->tensor->role;
        TABLE_ROW(&table, fold_label(arena, fold), role == SG_COMPUTED ? "output" : role_name(role),
                  sg_dtype_name(home->tensor->dtype), shape_text(arena, layout->shape),
                  staged_text(staging, fold->item_name, layout), local_shape_text(arena, layout),
                  balance_name(layout_balance(layout)), gradient_text(plan, staging, home->tensor));
        is_staged |= staging_rank(staging, fold->item_name) >= 0;
    }
    page_table(page, &table);
    if (is_staged)
        page_line(page, "`On(*)` is the rank of the layer's stage.");
}

void plan_describe(Page *page, const Plan *plan) {
    Arena *arena = page->out->arena;
    int microbatches = plan->graph->microbatches;
    page_heading(page, "%s on %s%s", plan->job->name, mesh_text(arena, &plan->target->mesh),
                 microbatches > 1 ? arena_format(arena, ", in %d micro-batches", microbatches)
                                  : "");
    totals_describe(page, &plan->totals);
    describe_caveats(page, plan);
    describe_time(page, &plan->totals);
    describe_stages(page, plan);
    describe_memory(page, plan);
    Staging staging = plan_staging(arena, plan);
    RankKind busiest;
    Launches launches = busiest_launches(arena, plan, &busiest);
    const char *place = place_text(arena, plan, busiest);
    describe_costliest(page, plan, fold_collectives(&staging, launches), place);
    describe_traffic(page, plan, traffic_by_axes(arena, launches), place);
    const Tensor *const *params = trained_parameters(arena, plan);
    describe_tensors(page, plan, &staging, params);
    describe_followers(page, plan, params);
    describe_passes(page, plan, &staging);
    describe_update(page, plan, params);
}
