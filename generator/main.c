// Finds the command, runs it, and prints what it has to say.
#include "base/nearest.h"
#include "cli/arguments.h"
#include "cli/help.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define COMMAND(name) extern const Command command_##name;
#include "commands.inc"
#undef COMMAND

static const Command *const commands[] = {
#define COMMAND(name) &command_##name,
#include "commands.inc"
#undef COMMAND
    NULL};

static const Command *find_command(Diag *diag, const char *name) {
    Nearest nearest = {.typed = name};
    for (const Command *const *command = commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        nearest_offer(&nearest, (*command)->name);
    }
    if (name[0] == '-') {
        fail(diag, NOWHERE, TAG_USAGE, "a command must come before `%s`", name);
    } else {
        fail(diag, NOWHERE, TAG_USAGE, "there is no command `%s`", name);
        diag_suggest(diag, &nearest);
    }
    diag_note(diag, "`shardgen --help` lists the commands");
    return NULL;
}

static bool asks_for_help(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

// `call->command` stays NULL for a request about shardgen as a whole.
static Request read_request(Invocation *call, int argc, char **argv) {
    if (argc < 2) {
        fail(call->diag, NOWHERE, TAG_USAGE, "a command is needed");
        diag_note(call->diag, "`shardgen --help` lists the commands");
        return REQUEST_INVALID;
    }
    if (strcmp(argv[1], "--version") == 0)
        return REQUEST_VERSION;
    bool help = asks_for_help(argv[1]);
    if (help && (argc == 2 || asks_for_help(argv[2])))
        return REQUEST_HELP;
    call->command = find_command(call->diag, argv[1 + help]);
    if (!call->command)
        return REQUEST_INVALID;
    return help ? REQUEST_HELP : arguments_read(call, argc - 1, argv + 1);
}

static Status serve(Invocation *call, Request request) {
    if (request == REQUEST_INVALID)
        return STATUS_ERROR;
    if (request == REQUEST_RUN)
        return call->command->run(call);
    if (request == REQUEST_VERSION)
        text_add(call->out, "shardgen " SHARDGEN_VERSION "\n");
    else if (call->command)
        help_command(call->out, call->command);
    else
        help_overview(call->out, commands);
    return STATUS_YES;
}

// A full disk must not pass for a whole report.
static bool print_output(const Text *out) {
    if (fwrite(text_string(out), 1, out->count, stdout) == out->count && fflush(stdout) == 0)
        return true;
    Diag diag = {.arena = out->arena};
    fail(&diag, NOWHERE, TAG_IO, "cannot write to standard output: %s", strerror(errno));
    diag_print(&diag, stderr);
    return false;
}

static int output_columns(void) {
    struct winsize size = {0};
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 100;
}

int main(int argc, char **argv) {
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    Arena *arena = arena_new();
    Diag diag = {.arena = arena};
    Text out = {.arena = arena};
    Invocation call = {.arena = arena,
                       .diag = &diag,
                       .out = &out,
                       .colour = isatty(STDOUT_FILENO) && !getenv("NO_COLOR"),
                       .columns = output_columns()};
    Status status = serve(&call, read_request(&call, argc, argv));
    diag_print(&diag, stderr);
    if (status != STATUS_ERROR && !print_output(&out))
        status = STATUS_ERROR;
    arena_free(arena);
    return (int)status;
}
