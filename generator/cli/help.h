// What --help prints.
#pragma once

#include "cli/command.h"

// `commands` ends with NULL.
void help_overview(Text *out, const Command *const *commands);
void help_command(Text *out, const Command *command);

// `shardgen generate PLAN -o DIR [OPTIONS]`
const char *help_usage(Arena *arena, const Command *command);

// `-o DIR`
const char *help_option_usage(Arena *arena, const Option *option);
