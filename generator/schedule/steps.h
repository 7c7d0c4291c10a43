// Appending values and steps to a plan.
#pragma once

#include "schedule/plan.h"

TensorValue *add_value(Plan *plan, const Tensor *tensor, const Layout *layout);

// Makes it the plan's last step, and the maker of its outputs.
Step *append_step(Plan *plan, Step *step);

// Appends a new step, and works out in which micro-batches it runs.
Step *add_step(Plan *plan, Step step);

// Each returns the value that it makes. A copy keeps the layout.
TensorValue *add_move(Plan *plan, TensorValue *from, const Move *move, Phase phase,
                      const char *reason);
TensorValue *add_copy(Plan *plan, TensorValue *from, Phase phase, sg_cadence cadence,
                      const char *reason);

// For a pass that writes the steps anew, in another order or with more between them.
Steps take_steps(Plan *plan);

// Gives moves and reruns their ids, once the order is final.
void name_steps(Plan *plan);
