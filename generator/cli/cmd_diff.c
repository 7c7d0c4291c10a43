#include "base/file.h"
#include "base/nearest.h"
#include "cli/command.h"
#include "diff/report.h"
#include "front/document.h"
#include "lock/write.h"

#include <string.h>

enum { OPTION_FAIL_ON, OPTION_ALL };

static bool read_kind(Invocation *call, const char *typed, bool kinds[CHANGE_KIND_COUNT]) {
    Nearest nearest = {.typed = typed};
    for (ChangeKind kind = 0; kind < CHANGE_KIND_COUNT; kind++) {
        if (strcmp(change_kind_name(kind), typed) == 0)
            return kinds[kind] = true;
        nearest_offer(&nearest, change_kind_name(kind));
    }
    fail(call->diag, NOWHERE, TAG_USAGE,
         "--fail-on takes checkpoint, memory, traffic and interface, not `%s`", typed);
    return *typed && diag_suggest(call->diag, &nearest);
}

static bool read_kinds(Invocation *call, const char *list, bool kinds[CHANGE_KIND_COUNT]) {
    do {
        size_t length = strcspn(list, ", ");
        if (!read_kind(call, arena_string(call->arena, list, length), kinds))
            return false;
        list += length + strspn(list + length, ", ");
    } while (*list);
    return true;
}

// A plan goes through its lock, so that the two cannot compare differently. NULL gives NULL.
static Lock *lock_of_plan(Invocation *call, const Plan *plan, const char *path) {
    if (!plan)
        return NULL;
    Text text = {.arena = call->arena};
    lock_write(&text, plan, symbols_assign(call->arena, plan));
    SourceFile *file = NEW(call->arena, SourceFile);
    *file = (SourceFile){arena_format(call->arena, "the lock of %s", path), text.at,
                         .size = text.count};
    Lock *lock = lock_read(call->arena, call->diag, file);
    if (lock)
        lock->naming = plan->job->name_is_default ? NAMED_BY_PATH : NAMED_BY_KEY;
    return lock;
}

// Git gives /dev/null for the side on which a file does not exist. Text is read only once, as it
// may come from a pipe.
static Lock *read_side(Invocation *call, const char *path, bool *planned) {
    if (strcmp(path, "/dev/null") == 0)
        return lock_of_nothing(call->arena);
    if (path_is_export(path)) {
        *planned = true;
        return lock_of_plan(call, invocation_plan(call, path), path);
    }
    SourceFile *file = file_read(call->arena, call->diag, path, LARGEST_PLAN_FILE, NOWHERE);
    if (!file || is_lock(file))
        return file ? lock_read(call->arena, call->diag, file) : NULL;
    *planned = true;
    return lock_of_plan(call, invocation_plan_file(call, file), path);
}

static Status run(Invocation *call) {
    const char *fail_on = call->values[OPTION_FAIL_ON];
    bool kinds[CHANGE_KIND_COUNT] = {0}, planned = false;
    if (fail_on && !read_kinds(call, fail_on, kinds))
        return STATUS_ERROR;
    const Lock *old = read_side(call, call->operands[0], &planned);
    const Lock *new = old ? read_side(call, call->operands[1], &planned) : NULL;
    if (!new)
        return STATUS_ERROR;
    if (!planned && (call->load.defines.count || call->load.strict || call->exact)) {
        fail(call->diag, NOWHERE, TAG_USAGE,
             "-D, --strict and --exact need a plan file: a lock is final");
        return STATUS_ERROR;
    }
    const Diff *diff = diff_locks(call->arena, old, new);
    Page page = {call->out, call->format == FORMAT_MARKDOWN, .colour = call->colour};
    if (call->format == FORMAT_JSON)
        diff_json(call->out, diff);
    else
        diff_describe(&page, diff, call->values[OPTION_ALL] != NULL);
    for (ChangeKind kind = 0; kind < CHANGE_KIND_COUNT; kind++)
        if (kinds[kind] && diff_has(diff, kind))
            return STATUS_NO;
    return fail_on || diff_is_empty(diff) ? STATUS_YES : STATUS_NO;
}

const Command command_diff = {
    .name = "diff",
    .operands = {"OLD", "NEW"},
    .summary = "Compare two plans, each a plan file or a lock",
    .details = "Says whether checkpoints still load, what became uneven, what it costs, and which\n"
               "collectives came and went. Exits 1 if the plans differ. -D applies to each side\n"
               "that is a plan file. KINDS are checkpoint, memory, traffic and interface.\n",
    .options = {{"fail-on", .value = "KINDS", .help = "Exit 1 only for these kinds of change"},
                {"all", .help = "Do not cut long tables short"}},
    .formats = {[FORMAT_JSON] = true, [FORMAT_MARKDOWN] = true},
    .reads_plan = true,
    .run = run,
};
