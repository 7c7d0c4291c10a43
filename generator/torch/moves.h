// The moves between an export's nodes, forward and back, as autograd will run them.
#pragma once

#include "torch/torch.h"

typedef VEC(const Layout *) LayoutPath; // each one hop from the one before

// One node of autograd's graph. `back` is the way of the gradient, and is empty without one.
typedef struct Leg {
    LayoutPath forth, back;
} Leg;

typedef VEC(Leg) Legs;

typedef struct Itinerary Itinerary;

// `plan` is as expanded. `output` is delivered whole.
Itinerary *itinerary_new(Arena *arena, const Plan *plan, const Tensor *output);

const Step *last_step_of(const Itinerary *itinerary, const Op *op);

// How the node takes an operand, or gives a result. NULL where the plan has no such tensor.
const Layout *port_layout(const Itinerary *itinerary, OpPort port);

// From where the tensor is made, or stored. Readers share the legs that they have in common.
Legs legs_to_operand(Itinerary *itinerary, OpPort operand);
Legs legs_to_output(Itinerary *itinerary);

// The axes along which a parameter's gradient is still partial when the backward passes are over.
AxisSet pending_axes(Itinerary *itinerary, const Tensor *param);
