// Appending copies and steps to a plan.
#pragma once

#include "schedule/plan.h"

typedef struct StepWriter {
    Arena *arena;
    Plan *plan;
    Map move_counts; // by tensor and kind
} StepWriter;

TensorValue *add_value(StepWriter *writer, const Tensor *tensor, const Layout *layout);

// Its inputs and outputs are set already.
Step *add_step(StepWriter *writer, const Step *step);

// Returns the copy that the move makes.
TensorValue *add_move(StepWriter *writer, TensorValue *from, const Move *move, Phase phase,
                      const char *reason);
