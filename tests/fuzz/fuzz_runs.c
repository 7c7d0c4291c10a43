// The reader of `calibrate`'s tables.
#include "fuzz/target.h"
#include "tune/runs.h"

#include <stdio.h>

bool fuzz(const Attempt *attempt) {
    SourceFile file = *attempt->input;
    file.path = attempt_path(attempt, "runs.csv");
    save_file(&file);
    MeasuredRuns runs = {0};
    bool is_read = runs_read(attempt->arena, attempt->diag, file.path, &runs);
    remove(file.path);
    EACH (run, runs)
        require(run->seconds > 0 && *run->path, "a run has a plan and a time");
    return is_read;
}
