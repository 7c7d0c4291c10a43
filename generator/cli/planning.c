#include "cli/command.h"

static Plan *plan_loaded(Invocation *call, Job *job) {
    if (job) {
        job->exact = call->exact;
        job->wants_bound = call->wants_bound;
    }
    Plan *plan = job ? plan_job(job, call->diag) : NULL;
    bool refused = false;
    EACH (diagnostic, call->diag->list)
        if (call->werror && !diagnostic->is_note)
            refused = diagnostic->is_error = true;
    if (plan && refused)
        diag_note(call->diag, "--werror makes warnings errors");
    return refused ? NULL : plan;
}

Plan *invocation_plan(Invocation *call, const char *path) {
    return plan_loaded(call, job_load(call->arena, call->diag, path, &call->load));
}

Plan *invocation_plan_file(Invocation *call, const SourceFile *file) {
    return plan_loaded(call, job_load_text(call->arena, call->diag, file->path, file->text,
                                           file->size, &call->load));
}
