#include "cli/help.h"

#include "cli/options.h"

void help_overview(Text *out, const Command *const *commands) {
    text_add(out, "Compiles a tensor sharding plan to C tables.\n\n"
                  "Usage: shardgen COMMAND [ARGUMENTS]\n\n"
                  "Commands:\n");
    for (; *commands; commands++)
        text_format(out, "  %-10s%s\n", (*commands)->name, (*commands)->summary);
    text_add(out,
             "\n`shardgen COMMAND --help` lists a command's options, and `shardgen --version`\n"
             "prints the version.\n\n"
             "Exit status: 0 yes; 1 no (the plans differ, the files are stale, the numbers\n"
             "disagree, no schedule fits); 2 the input or the call is wrong.\n");
}

const char *help_option_usage(Arena *arena, const Option *option) {
    if (option->letter)
        return arena_format(arena, "-%c %s", option->letter, option->value);
    return arena_format(arena, "--%s %s", option->name, option->value);
}

const char *help_usage(Arena *arena, const Command *command) {
    Text text = {.arena = arena};
    text_format(&text, "shardgen %s", command->name);
    for (int i = 0; i < MOST_OPERANDS && command->operands[i]; i++)
        text_format(&text, " %s", command->operands[i]);
    for (int i = 0; i < MOST_OWN_OPTIONS; i++)
        if (command->options[i].required)
            text_format(&text, " %s", help_option_usage(arena, &command->options[i]));
    text_add(&text, " [OPTIONS]");
    return text_string(&text);
}

static void describe_option(Text *out, const Command *command, const Option *option) {
    const char *letter = option->letter ? arena_format(out->arena, "-%c,", option->letter) : "";
    const char *spelling =
        arena_format(out->arena, "--%s %s", option->name, option->value ? option->value : "");
    text_format(out, "  %-4s%-20s %s", letter, spelling, option->help);
    if (option == &option_format)
        text_format(out, " %s", command_formats_text(out->arena, command));
    text_char(out, '\n');
}

void help_command(Text *out, const Command *command) {
    text_format(out, "%s.\n\nUsage: %s\n\n", command->summary, help_usage(out->arena, command));
    if (command->details)
        text_format(out, "%s\n", command->details);
    text_add(out, "Options:\n");
    Options options = command_options(out->arena, command);
    EACH (option, options)
        describe_option(out, command, *option);
}
