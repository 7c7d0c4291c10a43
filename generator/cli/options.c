#include "cli/options.h"

const Option option_format = {"format", .value = "FORMAT", .help = "Print as"};
const Option option_define = {"define", .letter = 'D', .value = "NAME=VALUE",
                              .help = "Override a dim, or the size of a mesh axis"};
const Option option_target = {"target", .value = "NAME",
                              .help = "Plan for c (the default), torch or jax"};
const Option option_strict = {"strict", .help = "Forbid communication that no pin asks for"};
const Option option_exact = {"exact", .help = "Solve all mesh axes together; it may take seconds"};
const Option option_werror = {"werror", .help = "Treat warnings as errors"};
const Option option_help = {"help", .letter = 'h', .help = "Print this help"};
const Option option_version = {"version", .help = "Print the version"};

static int count_formats(const Command *command) {
    int count = 0;
    for (Format format = FORMAT_TEXT; format < FORMAT_COUNT; format++)
        count += command_format_name(command, format) != NULL;
    return count;
}

Options command_options(Arena *arena, const Command *command) {
    Options options = {0};
    for (int i = 0; i < MOST_OWN_OPTIONS && command->options[i].name; i++)
        PUSH(arena, options, &command->options[i]);
    if (count_formats(command) > 1)
        PUSH(arena, options, &option_format);
    if (command->reads_plan) {
        PUSH(arena, options, &option_define);
        PUSH(arena, options, &option_target);
        PUSH(arena, options, &option_strict);
        PUSH(arena, options, &option_exact);
        PUSH(arena, options, &option_werror);
    }
    PUSH(arena, options, &option_help);
    PUSH(arena, options, &option_version);
    return options;
}

const char *command_format_name(const Command *command, Format format) {
    static const char *const names[FORMAT_COUNT] = {"text", "json", "markdown", "html", "csv", "c"};
    return format == FORMAT_TEXT || command->formats[format] ? names[format] : NULL;
}

const char *command_formats_text(Arena *arena, const Command *command) {
    Text text = {.arena = arena};
    int left = count_formats(command);
    for (Format format = FORMAT_TEXT; format < FORMAT_COUNT; format++) {
        const char *name = command_format_name(command, format);
        if (name && --left)
            text_format(&text, left > 1 ? "%s, " : "%s or ", name);
        else if (name)
            text_add(&text, name);
    }
    return text_string(&text);
}
