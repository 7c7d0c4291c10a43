// Runs the statements of the plan and of the modules that it calls, to build the forward graph.
#pragma once

#include "front/instance.h"

// Returns the plan's own instance, or NULL after an error.
Instance *expand_plan(Constants dims, Builder *builder, const Modules *modules, Names *names,
                      Pins *pins);
