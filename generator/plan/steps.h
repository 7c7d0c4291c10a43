// Appending copies and steps to a plan.
#pragma once

#include "plan/plan.h"

typedef struct StepWriter {
    Arena *arena;
    Plan *plan;
    Map move_counts; // by tensor and kind
} StepWriter;

Copy *add_copy(StepWriter *writer, const Tensor *tensor, const Layout *layout);

// Its inputs and outputs are set already.
Step *add_step(StepWriter *writer, const Step *step);

// Returns the copy that the move makes.
Copy *add_move(StepWriter *writer, Copy *from, const Move *move, Phase phase, const char *reason);
