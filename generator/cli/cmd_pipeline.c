// shardgen pipeline: a schedule for alike layers, from measured times.
#include "base/json.h"
#include "base/numbers.h"
#include "base/units.h"
#include "base/words.h"
#include "cli/command.h"
#include "report/timeline.h"

#include <inttypes.h>
#include <string.h>

enum {
    FLAG_RANKS,
    FLAG_MICROBATCHES,
    FLAG_LAYERS,
    FLAG_LAYER,
    FLAG_EMBEDDING,
    FLAG_HEAD,
    FLAG_DELAY,
    FLAG_LIMIT,
    FLAG_SCHEDULE,
    FLAG_CHUNKS,
    FLAG_FULL_BACKWARD,
};

enum { MOST_PIPELINE_RANKS = 1024, MOST_LAYERS = 4096, MOST_GIVEN_CHUNKS = 64 };
enum { MOST_STAGE_RUNS = 1 << 20, MOST_RANKS_LISTED = 32 };
static const int64_t MOST_TIME = INT64_C(1) << 53; // which JSON's readers still hold exactly

static bool read_time(Invocation *call, int flag, const char *text, int64_t *time) {
    return invocation_number(call, flag, text, 0, MOST_TIME, time) ||
           diag_help(
               call->diag,
               "give all the times in one unit, such as microseconds, and leave its name out");
}

static bool read_count(Invocation *call, int flag, int most, int *count) {
    int64_t number = 0;
    if (!invocation_number(call, flag, call->values[flag], 1, most, &number))
        return false;
    *count = (int)number;
    return true;
}

static bool read_times(Invocation *call, int flag, PipelineBlock *block) {
    if (!call->values[flag])
        return true;
    Strings times = split_text(call->arena, call->values[flag], ',');
    if (times.count != ACTION_KINDS)
        return fail(call->diag, NOWHERE, TAG_USAGE, "--%s takes three times, as F,B,W, not `%s`",
                    call->command->options[flag].name, call->values[flag]);
    for (int kind = 0; kind < ACTION_KINDS; kind++)
        if (!read_time(call, flag, times.at[kind], &block->time[kind]))
            return false;
    return true;
}

static bool read_kind(Invocation *call, ScheduleKind *kind) {
    static const char *const names[] = {
        [SCHEDULE_AUTO] = "auto", [SCHEDULE_GPIPE] = "gpipe", [SCHEDULE_1F1B] = "1f1b"};
    const char *typed = call->values[FLAG_SCHEDULE];
    for (*kind = SCHEDULE_AUTO; *kind < COUNT_OF(names); ++*kind)
        if (!typed || strcmp(typed, names[*kind]) == 0)
            return true;
    fail(call->diag, NOWHERE, TAG_USAGE, "--schedule is auto, gpipe or 1f1b, not `%s`", typed);
    return diag_note(call->diag, "the interleaved schedule is 1f1b with --chunks");
}

// The embedding and the head are blocks only if they are given.
static bool read_blocks(Invocation *call, Pipeline *pipeline) {
    PipelineBlock layer = {.activations = 1, .deferred = 1}, embedding = {0}, head = {0};
    int layers;
    if (!read_count(call, FLAG_LAYERS, MOST_LAYERS, &layers) ||
        !read_times(call, FLAG_LAYER, &layer) || !read_times(call, FLAG_EMBEDDING, &embedding) ||
        !read_times(call, FLAG_HEAD, &head) ||
        !read_time(call, FLAG_DELAY, call->values[FLAG_DELAY], &layer.delay))
        return false;
    embedding.delay = layer.delay;
    PipelineBlock *blocks = NEW_ARRAY(call->arena, PipelineBlock, layers + 2), *end = blocks;
    if (call->values[FLAG_EMBEDDING])
        *end++ = embedding;
    while (layers--)
        *end++ = layer;
    if (call->values[FLAG_HEAD])
        *end++ = head;
    pipeline->blocks = blocks;
    pipeline->block_count = (int)(end - blocks);
    return true;
}

static bool check_size(Invocation *call, const Pipeline *pipeline) {
    int64_t stages = pipeline->ranks * max_of(pipeline->chunks, 1), time = 0;
    for (const PipelineBlock *at = pipeline->blocks; at < pipeline->blocks + pipeline->block_count;
         at++)
        time = saturating_add(time, at->time[ACTION_F] + at->time[ACTION_B] + at->time[ACTION_W] +
                                        2 * at->delay);
    if (saturating_mul(time, pipeline->microbatches) > MOST_TIME) {
        fail(call->diag, NOWHERE, TAG_LIMIT, "the times add up to over the limit of 2^53");
        return diag_help(call->diag, "give them in a larger unit");
    }
    if (stages * pipeline->microbatches > MOST_STAGE_RUNS)
        return fail(call->diag, NOWHERE, TAG_LIMIT,
                    "%" PRId64 " stages times %d micro-batches is over the limit of %d", stages,
                    pipeline->microbatches, MOST_STAGE_RUNS);
    if (stages <= pipeline->block_count || (!pipeline->chunks && call->format != FORMAT_CSV))
        return true;
    fail(call->diag, NOWHERE, TAG_USAGE,
         "%" PRId64 " stages are needed, and the layers, embedding and head can fill only %d",
         stages, pipeline->block_count);
    return !pipeline->chunks && diag_note(call->diag, "PyTorch needs a stage on every rank");
}

static bool read_pipeline(Invocation *call, Pipeline *pipeline) {
    *pipeline = (Pipeline){.has_backward = true, .may_defer = !call->values[FLAG_FULL_BACKWARD]};
    return read_count(call, FLAG_RANKS, MOST_PIPELINE_RANKS, &pipeline->ranks) &&
           read_count(call, FLAG_MICROBATCHES, MOST_MICROBATCHES, &pipeline->microbatches) &&
           read_blocks(call, pipeline) &&
           invocation_number(call, FLAG_LIMIT, call->values[FLAG_LIMIT], 1, MOST_TIME,
                             &pipeline->limit) &&
           read_kind(call, &pipeline->kind) &&
           read_count(call, FLAG_CHUNKS, MOST_GIVEN_CHUNKS, &pipeline->chunks) &&
           check_size(call, pipeline);
}

// Only the layers take memory.
static int64_t layers_of(const Pipeline *pipeline, PipelineStage stage) {
    int64_t layers = 0;
    for (int i = stage.first; i < stage.first + stage.count; i++)
        layers += pipeline->blocks[i].activations;
    return layers;
}

static void print_json(Text *out, const Pipeline *pipeline, const Timetable *timetable) {
    text_char(out, '{');
    json_int_member(out, "makespan", timetable->makespan);
    json_int_member(out, "bound", timetable->bound);
    json_list_member(out, "peaks");
    for (int rank = 0; rank < timetable->ranks; rank++)
        json_int_item(out, timetable->orders[rank].peak);
    text_add(out, "],\n \"stages\": [");
    for (int s = 0; s < timetable->stage_count; s++) {
        json_next_line(out, 2);
        text_char(out, '{');
        json_int_member(out, "rank", timetable->stages[s].rank);
        json_int_member(out, "layers", layers_of(pipeline, timetable->stages[s]));
        text_char(out, '}');
    }
    text_char(out, ']');
    orders_json(out, timetable);
    text_add(out, "}\n");
}

// To PyTorch, B is the whole backward pass, and I its first half.
static void print_csv(Text *out, const Timetable *timetable) {
    const char *letters = timetable->defers ? "FIW" : "FB";
    for (const RankOrder *order = timetable->orders; order < timetable->orders + timetable->ranks;
         order++)
        EACH (action, *order) {
            text_int(out, action->stage);
            text_char(out, letters[action->kind]);
            text_int(out, action->microbatch);
            text_char(out, action + 1 < order->at + order->count ? ',' : '\n');
        }
}

// `embedding+0-1 9 26-27+head`: the rank's stages, or as many as fit in `width`.
static const char *stages_text(Invocation *call, const Pipeline *pipeline,
                               const Timetable *timetable, int rank, int width) {
    Text text = {.arena = call->arena};
    int64_t first = 0;
    for (int s = 0; s < timetable->stage_count; s++) {
        int64_t layers = layers_of(pipeline, timetable->stages[s]);
        first += layers;
        if (timetable->stages[s].rank != rank)
            continue;
        size_t before = text.count;
        text_add(&text, before ? " " : "");
        if (s == 0 && call->values[FLAG_EMBEDDING])
            text_add(&text, layers ? "embedding+" : "embedding");
        if (layers > 1)
            text_format(&text, "%" PRId64 "-", first - layers);
        if (layers)
            text_int(&text, first - 1);
        if (s + 1 == timetable->stage_count && call->values[FLAG_HEAD])
            text_add(&text, layers ? "+head" : "head");
        if ((int)text.count + 2 > width)
            return arena_format(call->arena, "%.*s …", (int)before, text.at);
    }
    return text_string(&text);
}

static void print_text(Invocation *call, const Pipeline *pipeline, const Timetable *timetable) {
    Arena *arena = call->arena;
    Page page = {call->out, .colour = call->colour, .columns = call->columns};
    page_heading(&page, "Makespan %" PRId64 " with %s on %s; the lower bound is %" PRId64,
                 timetable->makespan, count_text(arena, timetable->stage_count, "stage"),
                 count_text(arena, timetable->ranks, "rank"), timetable->bound);
    timeline_draw(&page, timetable, 0);
    text_char(call->out, '\n');
    Table table = {arena, .columns = "rrl"};
    TABLE_ROW(&table, "rank", "peak", "layers of each stage");
    int width = call->columns - (int)strlen("  rank  65536  ");
    for (int rank = 0; rank < min_of(timetable->ranks, MOST_RANKS_LISTED); rank++)
        TABLE_ROW(&table, arena_format(arena, "%d", rank),
                  arena_format(arena, "%" PRId64, timetable->orders[rank].peak),
                  stages_text(call, pipeline, timetable, rank, width));
    page_table(&page, &table);
    if (timetable->ranks > MOST_RANKS_LISTED)
        page_line(&page, "--format json lists the others.");
}

static Status run(Invocation *call) {
    Pipeline pipeline;
    if (!read_pipeline(call, &pipeline))
        return STATUS_ERROR;
    Timetable timetable = pipeline_schedule(call->arena, &pipeline);
    if (call->format == FORMAT_JSON)
        print_json(call->out, &pipeline, &timetable);
    else if (call->format == FORMAT_CSV)
        print_csv(call->out, &timetable);
    else
        print_text(call, &pipeline, &timetable);
    if (timetable.fits)
        return STATUS_YES;
    warn(call->diag, NOWHERE, TAG_MEMORY,
         "no schedule was found within --limit=%" PRId64 "; this one has the lowest peak, %" PRId64,
         pipeline.limit, timetable.peak);
    return STATUS_NO;
}

const Command command_pipeline = {
    .name = "pipeline",
    .summary = "Find a pipeline schedule from measured times",
    .details = "F, B and W are the whole-number times of one micro-batch's forward pass, input\n"
               "gradient and weight gradients. A layer holds one unit of memory for each\n"
               "micro-batch, from the start of its F to the end of its W.\n\n"
               "Example: shardgen pipeline --ranks=4 --microbatches=8 --layers=28 \\\n"
               "             --layer=1000,1084,931 --head=1159,1159,1043 --delay=14 --limit=28\n",
    .options =
        {
            [FLAG_RANKS] = {"ranks", .value = "N", .help = "The ranks of the pipeline",
                            .required = true},
            [FLAG_MICROBATCHES] = {"microbatches", .value = "N",
                                   .help = "The micro-batches in a step", .required = true},
            [FLAG_LAYERS] = {"layers", .value = "N", .help = "The alike layers", .required = true},
            [FLAG_LAYER] = {"layer", .value = "F,B,W", .help = "The times of one layer",
                            .required = true},
            [FLAG_EMBEDDING] = {"embedding", .value = "F,B,W",
                                .help = "The times of what comes before the layers"},
            [FLAG_HEAD] = {"head", .value = "F,B,W", .help = "The times of what comes after them"},
            [FLAG_DELAY] = {"delay", .value = "TIME",
                            .help = "How long a result takes to change rank (default: 0)"},
            [FLAG_LIMIT] = {"limit", .value = "UNITS", .help = "The most that a rank may hold"},
            [FLAG_SCHEDULE] = {"schedule", .value = "SCHEDULE",
                               .help = "auto (the default), gpipe or 1f1b"},
            [FLAG_CHUNKS] = {"chunks", .value = "N",
                             .help = "Stages on each rank; with 1f1b, the interleaved schedule"},
            [FLAG_FULL_BACKWARD] = {"full-backward", .help = "Keep W with B in `auto` too"},
        },
    .formats = {[FORMAT_JSON] = true, [FORMAT_CSV] = true},
    .run = run,
};
