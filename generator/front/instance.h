// One instance of a module while it is being expanded: what the files of expansion share.
#pragma once

#include "front/module.h"

typedef struct Expansion {
    Job *job; // whose graph outlives any that a custom op is expanded into
    const Modules *modules;
    Pins *pins;
    Map overrides, declarations, custom_ops; // each keeps work that depends only on dims
    Map next_values;                         // the tensors that update a state
    int64_t copies;                          // made by instance_copy
    Text full_name;                          // for looking names up
} Expansion;

typedef struct Instance {
    Env env; // its tensors, then its dims
    Expansion *expansion;
    Builder *builder;
    Names *names;
    const Module *module;
    const Env *dims;
    const char *prefix; // `layers.0.`
    bool defines_op;    // it is, or is inside, the `ops` of a custom op
} Instance;

// Fills in the env.
void instance_start(Instance *instance);

// Gives a tensor a name inside this instance.
bool instance_name(Instance *instance, const char *name, Tensor *tensor, Source source);

// Runs the module's statements, applies its updates and, if asked, finds its outputs.
bool instance_run(Instance *instance, Tensor **outputs);

// Adds the module's declared tensors, and appends them to `declared` if that is given.
bool instance_declare(Instance *instance, Tensors *declared);

// Appends `identity(tensor)`, without a name. NULL after an error.
Tensor *instance_copy(Instance *instance, Tensor *tensor, Source source);

// Runs a line that calls a module. The instance is named `name`.
bool call_module(Instance *caller, const Line *line, const char *name, Tensors *results);

// Appends the one op of an instance whose module has a `rule`, and names its results.
bool call_custom_op(Instance *instance, Tensors operands, Source source, Tensor **results);
