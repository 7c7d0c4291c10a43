// Gathers the layouts that a plan asks for, and settles them into each tensor's pin.
#pragma once

#include "front/names.h"
#include "front/written_layout.h"

typedef struct Pins Pins;

// Reads the `layouts` section. NULL after an error.
Pins *pins_read(Constants constants, const Node *layouts);

// Whether a pin is on this input of a module, which then becomes a tensor of its own.
bool pins_match_argument(Pins *pins, const char *name);

// For a layout that does not come from `layouts`.
void pins_claim(Pins *pins, const Tensor *tensor, const WrittenLayout *layout);

// Matches the patterns against every name, and sets each Tensor.pin.
bool pins_settle(Pins *pins, const Names *names);
