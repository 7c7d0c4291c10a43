// Decodes the arguments and tensor types of one exported graph.
#pragma once

#include "import/pt2/program.h"

#include <jansson.h>

// A nested graph has names of its own.
typedef struct Namespace {
    Program *program;
    const json_t *graph;
    Map terms; // by the export's names
} Namespace;

// "" unless the object has a string under that key.
const char *json_text(const json_t *object, const char *key);

// A union is an object with one key. Gives that key, or "", and its value.
const char *json_variant(json_t *object, json_t **value);

// A copy that is fit to be a name in a plan.
const char *clean_name(Arena *arena, const char *text, size_t length);

bool decode_term(Namespace *space, json_t *argument, Term *term);

// Makes the tensor that `{"name": ...}` names. NULL after an error.
Var *define_var(Namespace *space, const json_t *tensor, sg_role role);

// Makes the name in `argument` stand for `term`.
void bind_term(Namespace *space, json_t *argument, Term term);
