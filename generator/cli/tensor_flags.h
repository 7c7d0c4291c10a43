// For the commands that take a tensor on the command line.
#pragma once

#include "cli/command.h"

// The first two options of such a command.
enum { OPTION_MESH, OPTION_SHAPE };
#define TENSOR_OPTIONS                                                                             \
    {"mesh", .value = "AXIS=N,..", .help = "The mesh, outermost axis first", .required = true}, {  \
        "shape", .value = "N,..", .help = "The tensor's sizes", .required = true                   \
    }

// Reads each operand as a layout of that tensor. Returns the graph that holds them, or NULL.
Job *invocation_layouts(Invocation *call, const Layout *layouts[MOST_OPERANDS]);
