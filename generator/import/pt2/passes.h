// The passes that take an export to a plan file, in order. Each returns false after an error.
#pragma once

#include "import/pt2/archive.h"
#include "import/pt2/export.h"
#include "import/pt2/terms.h"

// Reads the inputs, nodes and outputs.
bool decode_program(Program *program, const json_t *model);

// Part of that: appends the nodes of the top graph.
bool decode_nodes(Namespace *top);

// Finds the parameters that are other names of one that the graph reads.
bool tie_weights(Program *program, const Archive *archive);

// Makes the steps: without writes in place, implicit casts, or nodes that change nothing.
bool lower_effects(Program *program);

// Drops the steps that no output needs, and refuses any other that no plan can hold.
bool prune_steps(Program *program);

void name_tensors(Program *program);

// The plan, with the symbols that vary as they are marked now. Its errors go to `diag`.
Export *print_plan(const Program *program, Arena *arena, Diag *diag);
