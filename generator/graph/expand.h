// Runs the statements of the plan and of the modules that it calls, to build the forward graph.
#pragma once

#include "graph/module.h"

bool expand_plan(Builder *builder, const Modules *modules, const Scope *dims, Names *names,
                 Pins *pins);
