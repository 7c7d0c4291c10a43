// The `styles` section: a Hugging Face `tp_plan` for each mesh axis.
#pragma once

#include "front/pins.h"

// Call it before the backward pass is added.
bool styles_apply(Target *target, const Names *names, Pins *pins, const Node *section);
