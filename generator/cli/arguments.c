#include "cli/arguments.h"

#include "base/nearest.h"
#include "cli/frameworks.h"
#include "cli/help.h"
#include "cli/options.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// What getopt_long returns for an operand, and for the first option that has no letter.
enum { CODE_OPERAND = 1, CODE_FIRST_LONG = 256 };

typedef struct ArgumentParser {
    Invocation *call;
    Options options;
    struct option *table;
    Text letters;
    int operand_count;
} ArgumentParser;

static void build_table(ArgumentParser *parser) {
    parser->table = NEW_ARRAY(parser->call->arena, struct option, parser->options.count + 1);
    // Operands come back in place whatever the environment says, and errors are left to us.
    text_add(&parser->letters, "-:");
    for (size_t i = 0; i < parser->options.count; i++) {
        const Option *option = parser->options.at[i];
        parser->table[i] = (struct option){
            .name = option->name,
            .has_arg = option->value ? required_argument : no_argument,
            .val = option->letter ? option->letter : CODE_FIRST_LONG + (int)i,
        };
        if (option->letter)
            text_format(&parser->letters, "%c%s", option->letter, option->value ? ":" : "");
    }
}

static const Option *find_option(const ArgumentParser *parser, int code) {
    for (size_t i = 0; i < parser->options.count; i++)
        if (parser->table[i].val == code)
            return parser->options.at[i];
    return NULL;
}

static bool show_usage(const Invocation *call) {
    return diag_note(call->diag, "usage: %s", help_usage(call->arena, call->command));
}

static bool refuse_option(const ArgumentParser *parser, const char *argument) {
    Invocation *call = parser->call;
    const Option *known = find_option(parser, optopt);
    if (known && known->value)
        return fail(call->diag, NOWHERE, TAG_USAGE, "--%s needs a value: %s", known->name,
                    known->value);
    if (known)
        return fail(call->diag, NOWHERE, TAG_USAGE, "--%s takes no value", known->name);
    Nearest nearest = {.typed = arena_string(call->arena, argument, strcspn(argument, "="))};
    fail(call->diag, NOWHERE, TAG_USAGE, "`%s` has no option `%s`", call->command->name,
         nearest.typed);
    EACH (option, parser->options)
        nearest_offer(&nearest, arena_format(call->arena, "--%s", (*option)->name));
    if (strlen(nearest.typed) > 2)
        diag_suggest(call->diag, &nearest);
    return show_usage(call);
}

static bool take_operand(ArgumentParser *parser, const char *operand) {
    Invocation *call = parser->call;
    if (parser->operand_count < MOST_OPERANDS && call->command->operands[parser->operand_count]) {
        call->operands[parser->operand_count++] = operand;
        return true;
    }
    fail(call->diag, NOWHERE, TAG_USAGE, "unexpected argument `%s`", operand);
    return show_usage(call);
}

static bool take_format(Invocation *call, const char *typed) {
    for (call->format = FORMAT_TEXT; call->format < FORMAT_COUNT; call->format++) {
        const char *name = command_format_name(call->command, call->format);
        if (name && strcmp(name, typed) == 0)
            return true;
    }
    return fail(call->diag, NOWHERE, TAG_USAGE, "`%s` prints %s, not `%s`", call->command->name,
                command_formats_text(call->arena, call->command), typed);
}

static bool take_option(Invocation *call, const Option *option, const char *value) {
    if (option == &option_format)
        return take_format(call, value);
    if (option == &option_target)
        return framework_find(call->diag, value, &call->load.framework);
    if (option == &option_define) {
        PUSH(call->arena, call->load.defines, value);
    } else if (option == &option_strict) {
        call->load.strict = true;
    } else if (option == &option_exact) {
        call->exact = true;
    } else if (option == &option_werror) {
        call->werror = true;
    } else if (option->repeats) {
        PUSH(call->arena, call->repeated, value);
    } else {
        const char **slot = &call->values[option - call->command->options];
        if (*slot && option->value && strcmp(*slot, value) != 0)
            return fail(call->diag, NOWHERE, TAG_USAGE, "--%s is given twice", option->name);
        *slot = option->value ? value : "";
    }
    return true;
}

static bool check_complete(const Invocation *call) {
    const Command *command = call->command;
    const char *missing = NULL;
    for (int i = 0; i < MOST_OPERANDS && !missing; i++)
        if (command->operands[i] && command->operands[i][0] != '[' && !call->operands[i])
            missing = command->operands[i];
    for (int i = 0; i < MOST_OWN_OPTIONS && !missing; i++)
        if (command->options[i].required && !call->values[i])
            missing = help_option_usage(call->arena, &command->options[i]);
    if (!missing)
        return true;
    fail(call->diag, NOWHERE, TAG_USAGE, "`%s` needs %s", command->name, missing);
    return show_usage(call);
}

Request arguments_read(Invocation *call, int argc, char **argv) {
    ArgumentParser parser = {.call = call,
                             .options = command_options(call->arena, call->command),
                             .letters = {.arena = call->arena}};
    build_table(&parser);
    for (;;) {
        const char *argument = argv[optind];
        int code = getopt_long(argc, argv, parser.letters.at, parser.table, NULL);
        if (code == -1)
            break;
        const Option *option = find_option(&parser, code);
        if (option == &option_help || option == &option_version)
            return option == &option_help ? REQUEST_HELP : REQUEST_VERSION;
        if (!(option                 ? take_option(call, option, optarg)
              : code == CODE_OPERAND ? take_operand(&parser, optarg)
                                     : refuse_option(&parser, argument)))
            return REQUEST_INVALID;
    }
    for (int i = optind; i < argc; i++) // what follows `--`
        if (!take_operand(&parser, argv[i]))
            return REQUEST_INVALID;
    return check_complete(call) ? REQUEST_RUN : REQUEST_INVALID;
}

bool invocation_number(Invocation *call, int option, const char *text, int64_t least, int64_t most,
                       int64_t *number) {
    const char *name = call->command->options[option].name;
    if (!text)
        return true;
    char *end;
    *number = strtoll(text, &end, 10);
    if (end == text || *end)
        return fail(call->diag, NOWHERE, TAG_USAGE, "--%s takes whole numbers, not `%s`", name,
                    text);
    if (*number < least)
        return fail(call->diag, NOWHERE, TAG_USAGE, "--%s must be at least %" PRId64 ", not %s",
                    name, least, text);
    return *number <= most ||
           fail(call->diag, NOWHERE, TAG_LIMIT, "--%s is over the limit of %" PRId64, name, most);
}
