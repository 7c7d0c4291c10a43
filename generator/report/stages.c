#include "report/stages.h"

#include "base/json.h"
#include "base/numbers.h"
#include "base/units.h"
#include "report/staging.h"
#include "report/timeline.h"

enum { MOST_RANKS_LISTED = 32, MOST_STAGES_LISTED = 4 };

static const double TICK = 1e-9;

typedef struct PassTimes {
    double seconds[ACTION_KINDS];
} PassTimes;

// By stage, or else by rank: the mean for one micro-batch.
static const PassTimes *pass_times(Arena *arena, const Timetable *timetable, bool by_stage) {
    PassTimes *times =
        NEW_ARRAY(arena, PassTimes, by_stage ? timetable->stage_count : timetable->ranks);
    for (int rank = 0; rank < timetable->ranks; rank++)
        EACH (action, timetable->orders[rank])
            times[by_stage ? action->stage : rank].seconds[action->kind] +=
                (double)(action->end - action->start) * TICK / timetable->microbatches;
    return times;
}

static const char *rank_stages_text(Arena *arena, const Timetable *timetable,
                                    const Strings *contents, int rank) {
    Text text = {.arena = arena};
    int count = 0;
    for (int stage = 0; stage < timetable->stage_count; stage++)
        if (timetable->stages[stage].rank == rank && count++ < MOST_STAGES_LISTED)
            text_format(&text, "%s%s", text.count ? ", " : "",
                        contents_text(arena, folded_names(arena, contents[stage])));
    if (count > MOST_STAGES_LISTED)
        text_format(&text, ", and %d more", count - MOST_STAGES_LISTED);
    return count ? text.at : "none";
}

void describe_stages(Page *page, const Plan *plan) {
    Arena *arena = page->out->arena;
    const Timetable *timetable = &plan->timetable;
    if (!timetable->stage_count)
        return;
    page_heading(page, "pipeline: %s along %s", count_text(arena, timetable->stage_count, "stage"),
                 plan->target->mesh.names[plan->job->constraints.pipeline.axis]);
    timeline_draw(page, timetable, TICK);
    text_char(page->out, '\n');
    const Strings *contents = stage_contents(arena, plan);
    const PassTimes *times = pass_times(arena, timetable, false);
    Table table = {arena, .columns = "rrrrrl"};
    TABLE_ROW(&table, "rank", "forward", "backward", "weights", "peak", "stages");
    for (int rank = 0; rank < min_of(timetable->ranks, MOST_RANKS_LISTED); rank++) {
        TABLE_ROW(&table, arena_format(arena, "%d", rank));
        for (int kind = 0; kind < ACTION_KINDS; kind++) {
            double seconds = times[rank].seconds[kind];
            TABLE_ROW(&table, seconds > 0 ? seconds_text(arena, seconds) : "");
        }
        TABLE_ROW(&table, bytes_text(arena, timetable->orders[rank].peak),
                  rank_stages_text(arena, timetable, contents, rank));
    }
    page_table(page, &table);
    if (timetable->ranks > MOST_RANKS_LISTED)
        page_line(page, "--format json lists the others.");
}

// By stage: the first step there that makes the tensor or, failing that, the first that reads it.
static const char **find_uses(Arena *arena, const Plan *plan, const Tensor *tensor) {
    const char **uses = NEW_ARRAY(arena, const char *, plan->timetable.stage_count);
    EACH (entry, plan->steps) {
        const Step *step = *entry;
        const sg_program *program = &plan->programs.at[step->program];
        for (int i = 0; program->owner >= 0 && i < step->input_count + step->output_count; i++) {
            if (step_operand(step, i)->tensor != tensor || uses[program->stage])
                continue;
            uses[program->stage] =
                i >= step->input_count
                    ? step->is_rerun ? "computes its own, which is cheaper than sending it"
                                     : "computes it"
                    : arena_format(arena, "reads it, for `%s`", op_id(step->served));
        }
    }
    return uses;
}

void explain_stages(Page *page, const Plan *plan, const Tensor *tensor, const Tensor *param) {
    Arena *arena = page->out->arena;
    const Pipelining *wish = &plan->job->constraints.pipeline;
    const TensorValue *home = plan->homes[tensor->index];
    const Step *maker = home->made_by;
    if (param)
        page_line(page, "It goes with `%s`.", param->name);
    else if (tensor->pin && tensor->pin->at[wish->axis].holders)
        page_line(page, "It is pinned at %s.",
                  source_text(arena, tensor->pin->sources[wish->axis]));
    else if (maker && maker->move && has_bit(maker->move->axes, wish->axis))
        page_line(page, "All ranks get the loss, and any other scalar of the whole step.");
    const char **uses = find_uses(arena, plan, param ? param : tensor);
    const Strings *contents = stage_contents(arena, plan);
    Table table = {arena, .columns = "rrll"};
    TABLE_ROW(&table, "stage", "rank", "with", "");
    int count = 0;
    for (int stage = 0; stage < plan->timetable.stage_count; stage++)
        if (uses[stage] && count++ < 2 * MOST_STAGES_LISTED)
            TABLE_ROW(&table, arena_format(arena, "%d", stage),
                      arena_format(arena, "%d", plan->timetable.stages[stage].rank),
                      contents_text(arena, folded_names(arena, contents[stage])), uses[stage]);
    page_table(page, &table);
    if (count > 2 * MOST_STAGES_LISTED)
        page_line(page, "and %d more", count - 2 * MOST_STAGES_LISTED);
    if (!count)
        page_line(page, tensor->of_optimizer || maker
                            ? "It belongs to the update, which follows all stages."
                            : "No stage reads it.");
    else
        page_line(page,
                  wish->stages.count
                      ? "The stages are those of the `pipeline` at %s."
                      : "The `pipeline` at %s balances the stages by time and memory; "
                        "`stages` would fix them.",
                  source_text(arena, wish->source));
}

static void write_stages(Text *out, const Plan *plan) {
    static const char *const keys[] = {"forward_seconds", "backward_seconds", "weights_seconds"};
    const Timetable *timetable = &plan->timetable;
    const Strings *contents = stage_contents(out->arena, plan);
    const PassTimes *times = pass_times(out->arena, timetable, true);
    json_list_member(out, "peaks");
    for (int rank = 0; rank < timetable->ranks; rank++)
        json_int_item(out, timetable->orders[rank].peak);
    text_char(out, ']');
    json_list_member(out, "stages");
    for (int stage = 0; stage < timetable->stage_count; stage++) {
        json_next_line(out, 2);
        text_char(out, '{');
        json_int_member(out, "rank", timetable->stages[stage].rank);
        json_key(out, "holds");
        json_quoted_list(out, &contents[stage]);
        for (int kind = 0; kind < ACTION_KINDS; kind++)
            json_real_member(out, keys[kind], times[stage].seconds[kind]);
        text_char(out, '}');
    }
    text_char(out, ']');
}

static void start_member(Text *out, const Plan *plan) {
    text_add(out, ",\n \"pipeline\": {");
    json_string_member(out, "axis", plan->target->mesh.names[plan->job->constraints.pipeline.axis]);
    write_stages(out, plan);
}

void stages_json(Text *out, const Plan *plan) {
    if (!plan->timetable.stage_count)
        return;
    start_member(out, plan);
    orders_json(out, &plan->timetable);
    text_char(out, '}');
}

void stages_drawing(Text *out, const Plan *plan) {
    if (!plan->timetable.stage_count)
        return;
    start_member(out, plan);
    json_real_member(out, "seconds", (double)plan->timetable.makespan * TICK);
    timeline_json(out, &plan->timetable);
    text_char(out, '}');
}
