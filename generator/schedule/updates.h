// Gets each state's next value into the state's own buffer.
#pragma once

#include "schedule/steps.h"

typedef struct Update {
    const Tensor *state;
    TensorValue *value; // in the state's layout
} Update;

typedef VEC(Update) Updates;

// The step that makes the value writes it there if it safely can; else a last step copies it.
void write_updates(StepWriter *writer, Updates updates, Phase phase);
