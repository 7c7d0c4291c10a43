#include "fuzz/stages.h"

#include "diff/report.h"
#include "driver/plan.h"
#include "emit/header.h"
#include "emit/identifiers.h"
#include "emit/source.h"
#include "fuzz/verifying.h"
#include "lock/write.h"
#include "report/explain.h"
#include "report/plan_html.h"
#include "report/plan_json.h"
#include "report/plan_text.h"

#include <jansson.h>

// Past this, an input costs more time than it is likely to repay.
enum { MOST_OPS_PLANNED = 40 };

void require_json(const Text *text) {
    json_t *json = json_loadb(text->at, text->count, JSON_DECODE_INT_AS_REAL, NULL);
    require(json, "JSON output parses");
    json_decref(json);
}

void run_diff(const Attempt *attempt, const Lock *old, const Lock *new) {
    const Diff *diff = diff_locks(attempt->arena, old, new);
    require(old != new || diff_is_empty(diff), "a lock equals itself");
    Text text = {.arena = attempt->arena};
    diff_json(&text, diff);
    require_json(&text);
    diff_describe(&(Page){.out = &text}, diff, false);
    diff_describe(&(Page){.out = &text, .markdown = true}, diff, true);
}

static void report(const Attempt *attempt, const Plan *plan) {
    Text text = {.arena = attempt->arena};
    plan_json(&text, plan, attempt->diag);
    require_json(&text);
    plan_html(&text, plan, attempt->diag);
    plan_describe(&(Page){.out = &text}, plan);
    tensor_explain(&(Page){.out = &text}, plan, plan->graph->outputs.at[0].tensor);
}

static void generate(const Attempt *attempt, const Plan *plan) {
    Arena *arena = attempt->arena;
    const Symbols *symbols = symbols_assign(arena, plan);
    Text header = {.arena = arena}, text = {.arena = arena};
    source_compose(arena, symbols, header_write(&header, symbols));
    lock_write(&text, plan, symbols);
    SourceFile *file = NEW(arena, SourceFile);
    *file = (SourceFile){"plan.lock", text.at, .size = text.count};
    const Lock *lock = lock_read(arena, attempt->diag, file);
    if (!lock)
        diag_print(attempt->diag, stderr);
    require(lock, "a lock reads back");
    run_diff(attempt, lock, lock);
}

bool run_stages(const Attempt *attempt, Job *job) {
    if (job->graph->ops.count > MOST_OPS_PLANNED)
        return true;
    const Plan *plan = plan_job(job, attempt->diag);
    if (!plan)
        return false;
    report(attempt, plan);
    if (prefix_is_usable(attempt->diag, job->name))
        generate(attempt, plan);
    verify_if_tiny(attempt, plan);
    return true;
}
