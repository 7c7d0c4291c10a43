// Reads a command's arguments.
#pragma once

#include "cli/command.h"

typedef enum Request { REQUEST_INVALID, REQUEST_RUN, REQUEST_HELP, REQUEST_VERSION } Request;

// Fills in `call` for `call->command`, whose name is argv[0].
Request arguments_read(Invocation *call, int argc, char **argv);
