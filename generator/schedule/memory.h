// The memory that a plan's steps need, from when each copy is made and last read.
#pragma once

#include "schedule/plan.h"

// By copy: the index of the last step that needs it. An output is needed after them all.
size_t *find_last_reads(Arena *arena, const Plan *plan);

// Sets each step's `live_bytes`, and the totals of parameter and peak bytes.
void measure_memory(Plan *plan);

typedef VEC(const TensorValue *) Copies;

// Those that take up memory when the peak is first reached.
Copies copies_at_peak(Arena *arena, const Plan *plan);

// The error for a plan whose peak is over the limit, with the largest tensors at that moment.
bool fail_memory(Diag *diag, const Plan *plan);
