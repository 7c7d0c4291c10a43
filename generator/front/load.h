// From a plan file to its graph.
#pragma once

#include "ir/job.h"

typedef struct LoadOptions {
    Strings defines; // each `NAME=VALUE`
    bool strict;
    const struct Framework *framework; // as in a Job
    Text *dump;                        // as in a Job
    const char *name;                  // in place of the plan's own, if given
} LoadOptions;

// These return NULL, or false, after an error.
Job *job_load(Arena *arena, Diag *diag, const char *path, const LoadOptions *options);

// As if the file at `path` held `text`.
Job *job_load_text(Arena *arena, Diag *diag, const char *path, const char *text, size_t size,
                   const LoadOptions *options);

// The names in its `mesh`, whatever else is wrong with it.
bool load_axes(Arena *arena, Diag *diag, const char *path, Strings *axes);

// For the commands that take a tensor on the command line: `a=2,b=3`, `10,7`, and a layout in any
// of its forms.
bool load_mesh(Job *job, Diag *diag, const char *text);
const Shape *load_shape(Job *job, Diag *diag, const char *text);
const Layout *load_layout(Job *job, Diag *diag, const Shape *shape, const char *text);
