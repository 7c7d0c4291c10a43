// What a command declares, and what it is given. Each cli/cmd_NAME.c defines `command_NAME`, and
// the build lists them; parsing, help, diagnostics and printing are done for it.
#pragma once

#include "driver/plan.h"
#include "front/load.h"

// As in diff and grep.
typedef enum Status { STATUS_YES, STATUS_NO, STATUS_ERROR } Status;

typedef enum Format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_MARKDOWN,
    FORMAT_HTML,
    FORMAT_CSV,
    FORMAT_C,
    FORMAT_COUNT
} Format;

typedef struct Option {
    const char *name;  // without the dashes
    char letter;       // 0: no short form
    const char *value; // what the help calls its value, as `FILE`; NULL: it takes none
    const char *help;
    bool required;
    bool repeats; // a command has at most one such option
} Option;

enum { MOST_OPERANDS = 2, MOST_OWN_OPTIONS = 12 };

typedef struct Invocation Invocation;

typedef struct Command {
    const char *name;
    const char *operands[MOST_OPERANDS]; // `PLAN`; an optional one is in brackets: `[NAME]`
    const char *summary;                 // one line, without a full stop
    const char *details;                 // optional: whole lines for --help, up to 80 columns
    Option options[MOST_OWN_OPTIONS];
    bool formats[FORMAT_COUNT]; // besides text; any of them adds --format
    bool reads_plan;            // adds -D, --target, --strict, --exact and --werror

    // Returns STATUS_ERROR after recording an error in `diag`.
    Status (*run)(Invocation *call);
} Command;

struct Invocation {
    Arena *arena;
    Diag *diag;  // printed when the command returns
    Text *out;   // standard output: printed when the command returns, unless it failed
    bool colour; // whether standard output takes it
    int columns; // of its terminal, or 100 if it is none

    const Command *command;
    const char *operands[MOST_OPERANDS]; // NULL for an optional one that was left out
    // By index in `command->options`: NULL when absent, and "" for a given flag.
    const char *values[MOST_OWN_OPTIONS];
    Strings repeated; // all values of the option that repeats
    Format format;
    LoadOptions load;
    bool exact, wants_bound; // as in a Job
    bool werror;
};

// Reads `text`, a value of the option with that index, unless it is NULL.
bool invocation_number(Invocation *call, int option, const char *text, int64_t least, int64_t most,
                       int64_t *number);

// Reads and plans a file. NULL after an error, as a warning is under --werror.
Plan *invocation_plan(Invocation *call, const char *path);

// The same, for a file that has been read already.
Plan *invocation_plan_file(Invocation *call, const SourceFile *file);
