// The library's example calls, each as a graph of its own.
#pragma once

#include "ir/job.h"
#include "ops/example.h"

// Every example of every op.
Strings all_examples(Arena *arena);

// A builder on an empty graph.
Builder new_builder(Arena *arena);

Job *job_on(Graph *graph, sg_mesh mesh);

// Fails the test unless the call applies.
Example applied(Builder *builder, const char *call);

// Names every tensor, and makes the results outputs.
void deliver_results(Graph *graph, const Example *example);

typedef struct Training {
    Tensor *loss;
    Tensors wrt; // none when the call has nothing to differentiate
} Training;

// The same, with a loss that depends on every result, and its backward pass. False after an error.
bool add_training(Builder *builder, const Example *example, Training *training);
