// The library's example calls, each as a graph of its own.
#pragma once

#include "ops/example.h"

// Every example of every op.
Strings all_examples(Arena *arena);

// A builder on an empty graph.
Builder new_builder(Arena *arena);

// Fails the test unless the call applies.
Example applied(Builder *builder, const char *call);

// Names every tensor `tN`.
void name_tensors(Graph *graph);

// The name of the op that `call` calls.
const char *called_op(Arena *arena, const char *call);
