// Giving tensors their names.
#pragma once

#include "base/nearest.h"
#include "ir/graph.h"
#include "syntax/yaml.h"

typedef struct Name {
    const char *text;
    Tensor *tensor;
    Source source;
    bool is_argument; // a module's name for a tensor that was passed to it
} Name;

typedef struct Names {
    Graph *graph;
    Diag *diag;
    Map *tensors;   // the graph's names; any other map keeps them private, and the tensors unnamed
    VEC(Name) list; // all that patterns can match, in order
    size_t excess;  // the bytes by which long names pass the usual length
} Names;

// The tensor's first name is its own; later ones are aliases. Fails if the name is taken.
bool names_add(Names *names, Name name);

// Calls the tensors from number `first` on that are still unnamed `STEM~1`, `STEM~2`, ...
bool names_add_intermediates(Names *names, const char *stem, size_t first, Source source);

// Makes `next` the next value of `tensor`, and calls it `NAME~next` if it has no name.
void set_next_value(Graph *graph, Tensor *tensor, Tensor *next);

// Offers the names that start with `prefix`, without it.
void names_offer(const Names *names, const char *prefix, Nearest *nearest);

// The tensor that `prefix` and then the node's text name. NULL after an error.
Tensor *names_expect(const Names *names, const char *prefix, const Node *node);

// Reports a pattern that matched no name of a `kind` ("tensor", "parameter").
bool names_fail_unmatched(const Names *names, const char *pattern, Source source, const char *kind);

const char *name_join(Arena *arena, const char *first, const char *second);
bool is_gradient_name(const char *name);

// `layers.3.wq` as `layers.*.wq`.
const char *name_with_stars(Arena *arena, const char *name);
