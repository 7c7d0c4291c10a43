// Appending values and steps to a plan.
#pragma once

#include "schedule/plan.h"

TensorValue *add_value(Plan *plan, const Tensor *tensor, const Layout *layout);

// Makes it the plan's last step, and the maker of its outputs.
Step *append_step(Plan *plan, Step *step);

// Appends a new step, and works out in which micro-batches it runs.
Step *add_step(Plan *plan, Step step);

// Each returns the value that it makes, in the program of the step `beside`. A copy keeps the
// layout, and runs as often as that step.
TensorValue *add_move(Plan *plan, TensorValue *from, const Move *move, const Step *beside,
                      const char *reason);
TensorValue *add_copy(Plan *plan, TensorValue *from, const Step *beside, const char *reason);

// For a pass that writes the steps anew, in another order or with more between them.
Steps take_steps(Plan *plan);

// The input that result `r` may be written over, or is a view of; -1 if there is none. `*must` says
// whether its kernel works only in place.
int linked_input(const Step *step, int r, bool *must);

// Sets its `seconds`.
void price_step(const Hardware *hardware, Step *step);

// Makes a move go as one with the step before it.
void join_bucket(const Plan *plan, Step *move);

// Puts the steps in the order of their programs.
void sort_by_program(Plan *plan);

// Gives moves and reruns their ids, once the order is final.
void name_steps(Plan *plan);
