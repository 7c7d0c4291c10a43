// The only source of a plan's time and memory.
#pragma once

#include "schedule/plan.h"

// Sets the plan's totals, and each step's `live_bytes`.
void simulate(Plan *plan);

// Prices the same steps at the figures that the plan's target has now, and sets just the times.
void simulate_on_new_hardware(Plan *plan);

typedef VEC(const TensorValue *) TensorValues;

// The owners of the buffers that are in use during the step that uses the most, which `*step`
// gets. It is NULL in a plan without steps.
TensorValues values_at_peak(Arena *arena, const Plan *plan, const Step **step);
