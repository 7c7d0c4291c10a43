// The plan reader. The input is a plan, and then a file `part.yaml` for it to include.
#include "front/load.h"
#include "fuzz/stages.h"
#include "syntax/yaml.h"

#include <string.h>

// A fuzzed path must not lead out of the scratch folder.
static bool includes_only_neighbours(const Attempt *attempt, SourceFile file) {
    Diag ignored = {.arena = attempt->arena};
    const Node *include = node_section(yaml_read(attempt->arena, &ignored, &file), "include");
    const Node *paths = node_scalars(attempt->arena, &ignored, include, "`include`");
    for (size_t i = 0; paths && i < paths->count; i++) {
        const char *path = paths->at[i].value->text;
        if (strchr(path, '/') || strcmp(path, "..") == 0)
            return fail(attempt->diag, NOWHERE, TAG_IO, "%s is outside the scratch folder", path);
    }
    return true;
}

bool fuzz(const Attempt *attempt) {
    const SourceFile *plan = attempt_next_part(attempt, attempt_path(attempt, "plan.yaml"));
    const SourceFile *part = attempt_next_part(attempt, attempt_path(attempt, "part.yaml"));
    if (!includes_only_neighbours(attempt, *plan) || !includes_only_neighbours(attempt, *part))
        return false;
    if (part->size)
        save_file(part);
    Job *job = job_load_text(attempt->arena, attempt->diag, plan->path, plan->text, plan->size,
                             &(LoadOptions){0});
    remove(part->path);
    return job && run_stages(attempt, job);
}
