// shardgen search: which mesh, and which values of some dims, give the quickest step.
#include "base/json.h"
#include "base/page.h"
#include "base/units.h"
#include "cli/command.h"
#include "front/mesh.h"
#include "report/plan_json.h"
#include "tune/meshes.h"

#include <math.h>

enum { FLAG_DEVICES, FLAG_VARY, FLAG_EXHAUSTIVE };

enum { PLANNED_LISTED = 12, OTHERS_LISTED = 3 };

static const struct {
    const char *key, *heading;
} standings[] = {[STANDING_SLOWER] = {"slower", "cannot beat the best"},
                 [STANDING_TOO_LARGE] = {"memory", "cannot fit"},
                 [STANDING_INVALID] = {"invalid", "cannot be planned"}};

static bool read_varied(Invocation *call, const char *text, MeshSearch *search) {
    Varied varied;
    if (!varied_read(call->arena, call->diag, "--vary", text, ',', &varied))
        return false;
    EACH (other, search->varied)
        if (strcmp(other->name, varied.name) == 0)
            return fail(call->diag, NOWHERE, TAG_USAGE, "`%s` is varied twice", varied.name);
    PUSH(call->arena, search->varied, varied);
    return true;
}

static void defines_json(Text *out, Strings defines) {
    json_key(out, "defines");
    text_char(out, '{');
    EACH (define, defines) {
        const char *value = strchr(*define, '=') + 1;
        json_next(out);
        json_quoted(out, arena_string(out->arena, *define, (size_t)(value - 1 - *define)));
        text_add(out, ": ");
        if (*value && (*value > '0' || !value[1]) && !value[strspn(value, "0123456789")])
            text_add(out, value);
        else
            json_quoted(out, value);
    }
    text_char(out, '}');
}

static void print_json(const Invocation *call, Contenders contenders) {
    Text *out = call->out;
    for (int failed = 0; failed < 2; failed++) {
        text_add(out, failed ? "],\n \"passed_over\": [" : "{\"candidates\": [");
        EACH (contender, contenders) {
            if ((contender->standing != STANDING_PLANNED) != failed)
                continue;
            json_next_line(out, 2);
            text_char(out, '{');
            defines_json(out, contender->defines);
            if (failed) {
                json_string_member(out, "why", standings[contender->standing].key);
                json_string_member(out, "reason", contender->reason);
            } else {
                json_key(out, "totals");
                totals_json(out, &contender->totals);
            }
            text_char(out, '}');
        }
    }
    text_add(out, "]}\n");
}

static const char *share_text(Arena *arena, double share) {
    return share < 0.005 ? "" : arena_format(arena, "%.0f%%", 100 * share);
}

static void describe_planned(Page *page, const Contender *first, size_t count) {
    Arena *arena = page->out->arena;
    Table table = {arena, .columns = "lrrrrrrrr"};
    TABLE_ROW(&table, "flags", "time", "", "of peak", "memory", "traffic", "bubble",
              "recomputation", "launches");
    for (const Contender *each = first; each < first + min_of((int64_t)count, PLANNED_LISTED);
         each++) {
        const Totals *totals = &each->totals;
        TABLE_ROW(&table, contender_flags(arena, each), seconds_text(arena, totals->seconds),
                  change_text(arena, first->totals.seconds, totals->seconds),
                  share_text(arena, totals->utilization), bytes_text(arena, totals->peak_bytes));
        static const TimeKind lost[] = {TIME_TRAFFIC, TIME_BUBBLE, TIME_RECOMPUTE, TIME_LAUNCH};
        for (size_t i = 0; i < COUNT_OF(lost); i++)
            TABLE_ROW(&table,
                      share_text(arena, totals->time[lost[i]] / fmax(totals->seconds, 1e-300)));
    }
    page_table(page, &table);
}

static void print_text(const Invocation *call, Contenders contenders) {
    Page page = {call->out, .colour = call->colour, .columns = call->columns};
    for (const Contender *first = contenders.at, *end = first;
         first < contenders.at + contenders.count; first = end) {
        while (end < contenders.at + contenders.count && end->standing == first->standing)
            end++;
        size_t count = (size_t)(end - first),
               listed = first->standing ? OTHERS_LISTED : PLANNED_LISTED;
        if (first->standing == STANDING_PLANNED) {
            page_heading(&page, "the quickest of %s",
                         count_text(call->arena, (int64_t)contenders.count, "candidate"));
            describe_planned(&page, first, count);
        } else {
            page_heading(&page, "%zu %s", count, standings[first->standing].heading);
            for (size_t i = 0; i < count && i < listed; i++)
                page_line(&page, "%s: %s", contender_flags(call->arena, &first[i]),
                          first[i].reason);
        }
        if (count > listed)
            page_line(&page, "and %zu more, which --format json lists", count - listed);
    }
}

static Status run(Invocation *call) {
    int64_t devices;
    if (!invocation_number(call, FLAG_DEVICES, call->values[FLAG_DEVICES], 1, MOST_RANKS, &devices))
        return STATUS_ERROR;
    MeshSearch search = {call->operands[0],      call->load,
                         (size_t)devices,        .exact = call->exact,
                         .werror = call->werror, .exhaustive = call->values[FLAG_EXHAUSTIVE]};
    EACH (text, call->repeated)
        if (!read_varied(call, *text, &search))
            return STATUS_ERROR;
    Contenders contenders;
    if (!search_meshes(call->arena, call->diag, &search, &contenders))
        return STATUS_ERROR;
    (call->format == FORMAT_JSON ? print_json : print_text)(call, contenders);
    return contenders.at->standing == STANDING_PLANNED ? STATUS_YES : STATUS_NO;
}

const Command command_search = {
    .name = "search",
    .operands = {"PLAN"},
    .summary = "Rank the meshes of a number of devices by estimated time",
    .details = "It tries every size of each of the plan's axes that -D does not fix. It exits\n"
               "with 1 if no candidate can be planned.\n\n"
               "Example: shardgen search llama.yaml --devices=256 --vary=MB=1,2,4\n",
    .options = {[FLAG_DEVICES] = {"devices", .value = "N", .help = "How many there are",
                                  .required = true},
                [FLAG_VARY] = {"vary", .value = "NAME=a,b,c",
                               .help = "Try these values of a dim or an axis", .repeats = true},
                [FLAG_EXHAUSTIVE] = {"exhaustive",
                                     .help = "Plan even those that cannot beat the best"}},
    .formats = {[FORMAT_JSON] = true},
    .reads_plan = true,
    .run = run,
};
