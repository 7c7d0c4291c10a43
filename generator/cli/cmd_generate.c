#include "base/file.h"
#include "base/output_files.h"
#include "cli/command.h"
#include "diff/report.h"
#include "emit/depfile.h"
#include "emit/header.h"
#include "emit/identifiers.h"
#include "emit/source.h"
#include "lock/write.h"

#include <string.h>

enum { OPTION_OUTPUT, OPTION_DEPFILE, OPTION_CHECK, OPTION_NAME };

// The order in which they are replaced. The lock is first since CMake wants the depfile to start
// with it.
enum { LOCK, HEADER, SOURCE, DEPFILE, FILE_COUNT };

static OutputFile output_file(const Invocation *call, const Plan *plan, const char *extension) {
    const char *folder = call->values[OPTION_OUTPUT];
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    return (OutputFile){
        arena_format(call->arena, "%s%s%s.%s", folder, slash, plan->job->name, extension),
        {.arena = call->arena}};
}

static void compose(const Invocation *call, const Plan *plan, OutputFile *files) {
    files[LOCK] = output_file(call, plan, "lock");
    files[HEADER] = output_file(call, plan, "h");
    files[SOURCE] = output_file(call, plan, "c");
    const Symbols *symbols = symbols_assign(call->arena, plan);
    lock_write(&files[LOCK].content, plan, symbols);
    const char *stamp = header_write(&files[HEADER].content, symbols);
    files[SOURCE].content = source_compose(call->arena, symbols, stamp);
}

static bool compose_depfile(const Invocation *call, const Plan *plan, OutputFile *files) {
    const char *path = call->values[OPTION_DEPFILE];
    files[DEPFILE] = (OutputFile){path, {.arena = call->arena}};
    Strings targets = {0};
    for (int i = 0; i < DEPFILE; i++)
        PUSH(call->arena, targets, files[i].path);
    const Strings lists[] = {targets, plan->job->files};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        EACH (other, lists[i])
            if (same_file(path, *other))
                return fail(call->diag, NOWHERE, TAG_USAGE, "--depfile would overwrite %s", *other);
    return depfile_write(&files[DEPFILE].content, call->diag, targets, plan->job->files);
}

// Model code for mlp.yaml is apt to be called mlp.c too.
static bool spares_model_code(Diag *diag, const OutputFile *files) {
    for (int i = HEADER; i <= SOURCE; i++) {
        if (!file_is_handwritten(files[i].path))
            continue;
        fail(diag, NOWHERE, TAG_IO, "will not replace %s, which shardgen did not write",
             files[i].path);
        return diag_help(diag, "choose another folder with -o, or another name with --name");
    }
    return true;
}

// Says nothing of a lock that cannot be read: it is stale all the same.
static void describe_changes(const Invocation *call, const OutputFile *lock) {
    Diag ignored = {.arena = call->arena};
    SourceFile *saved = file_read(call->arena, &ignored, lock->path, LARGEST_PLAN_FILE, NOWHERE);
    SourceFile *fresh = NEW(call->arena, SourceFile);
    *fresh = (SourceFile){lock->path, lock->content.at, lock->content.count};
    const Lock *old = saved ? lock_read(call->arena, &ignored, saved) : NULL;
    const Lock *new = old ? lock_read(call->arena, &ignored, fresh) : NULL;
    const Diff *diff = new ? diff_locks(call->arena, old, new) : NULL;
    if (!diff || diff_is_empty(diff))
        return;
    text_char(call->out, '\n');
    Page page = {.out = call->out, .colour = call->colour};
    diff_describe(&page, diff, false);
}

static Status check(const Invocation *call, const OutputFile *files) {
    Freshness freshness[DEPFILE];
    Status status = STATUS_YES;
    for (int i = 0; i < DEPFILE; i++) {
        freshness[i] = file_freshness(&files[i]);
        if (freshness[i] == FILE_CURRENT)
            continue;
        text_format(call->out, "%s is %s\n", files[i].path,
                    freshness[i] == FILE_MISSING ? "missing" : "stale");
        status = STATUS_NO;
    }
    if (freshness[LOCK] == FILE_DIFFERENT)
        describe_changes(call, &files[LOCK]);
    if (status == STATUS_NO)
        text_add(call->out, "\nRun the same command without --check to bring them up to date.\n");
    return status;
}

static Status run(Invocation *call) {
    if (!*call->values[OPTION_OUTPUT]) {
        fail(call->diag, NOWHERE, TAG_USAGE, "-o needs a folder; the current one is `.`");
        return STATUS_ERROR;
    }
    call->load.name = call->values[OPTION_NAME];
    Plan *plan = invocation_plan(call, call->operands[0]);
    if (!plan || !prefix_is_usable(call->diag, plan->job->name))
        return STATUS_ERROR;
    OutputFile files[FILE_COUNT];
    compose(call, plan, files);
    if (call->values[OPTION_CHECK])
        return check(call, files);
    bool has_depfile = call->values[OPTION_DEPFILE];
    bool written = spares_model_code(call->diag, files) &&
                   (!has_depfile || compose_depfile(call, plan, files)) &&
                   files_replace(call->diag, call->values[OPTION_OUTPUT], files,
                                 has_depfile ? FILE_COUNT : DEPFILE);
    return written ? STATUS_YES : STATUS_ERROR;
}

const Command command_generate = {
    .name = "generate",
    .operands = {"PLAN"},
    .summary = "Write the plan as C tables, with a lock file for review",
    .details = "Writes NAME.h, NAME.c and NAME.lock. A file is replaced only when it changes,\n"
               "and a run that fails leaves the earlier files as they were.\n",
    .options = {[OPTION_OUTPUT] = {"output", 'o', "DIR", "Write into this folder", true},
                [OPTION_DEPFILE] = {"depfile", .value = "FILE",
                                    .help = "Write a Make rule that lists every file read"},
                [OPTION_CHECK] = {"check", .help = "Write nothing; exit with 1 if DIR is stale"},
                [OPTION_NAME] = {"name", .value = "NAME",
                                 .help = "Name the files and symbols so, whatever the plan says"}},
    .reads_plan = true,
    .run = run,
};
