// From a plan file to its graph.
#pragma once

#include "graph/graph.h"

typedef struct LoadOptions {
    Strings defines; // each `NAME=VALUE`
    bool strict;
} LoadOptions;

// These return NULL, or false, after an error.
Graph *graph_load(Arena *arena, Diag *diag, const char *path, const LoadOptions *options);

// As if the file at `path` held `text`.
Graph *graph_load_text(Arena *arena, Diag *diag, const char *path, const char *text, size_t size,
                       const LoadOptions *options);

// For the commands that take a tensor on the command line: `a=2,b=3`, `10,7`, and a layout in any
// of its forms.
bool load_mesh(Graph *graph, Diag *diag, const char *text);
const Shape *load_shape(Graph *graph, Diag *diag, const char *text);
const Layout *load_layout(Graph *graph, Diag *diag, const Shape *shape, const char *text);
