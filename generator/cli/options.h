// The options of a command: its own, and those that commands share.
#pragma once

#include "cli/command.h"

extern const Option option_format, option_define, option_target, option_strict, option_exact,
    option_werror, option_help, option_version;

typedef VEC(const Option *) Options;

// The command's own come first.
Options command_options(Arena *arena, const Command *command);

// NULL when the command does not print that format.
const char *command_format_name(const Command *command, Format format);

// `text, json or html`
const char *command_formats_text(Arena *arena, const Command *command);
