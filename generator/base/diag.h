// Errors and warnings, each tied to a place in a file. They are collected here and printed by the
// command that owns the list.
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct Source Source;

typedef struct SourceFile {
    const char *path;
    const char *text; // UTF-8, for the quoted line; NULL when there is none to quote
    size_t size;

    // Set where the text is not worked out until a message needs it, as an import's is. The `line`
    // of a source then means something only to this, which gives the true place.
    Source (*locate)(void *context, Source source);
    void *context;
} SourceFile;

// Lines and columns (in characters) count from 1. Line 0 is the file as a whole; no file is the
// command line.
struct Source {
    const SourceFile *file;
    uint32_t line, column;
};

#define NOWHERE ((Source){0})

typedef enum Tag {
    TAG_IO,
    TAG_SYNTAX,
    TAG_NAME,
    TAG_SHAPE,
    TAG_LAYOUT,
    TAG_NEEDS_COMMUNICATION,
    TAG_MEMORY,
    TAG_UNSUPPORTED,
    TAG_LIMIT,
    TAG_USAGE,
} Tag;

typedef struct Diagnostic {
    bool is_error;
    bool is_note; // less than a warning: nothing needs changing
    Tag tag;
    Source source;
    const char *message;
    Strings remarks; // whole lines: "note: ..." and "help: ..."
} Diagnostic;

typedef struct Diag {
    Arena *arena;
    VEC(Diagnostic) list;
} Diag;

// Records an error and returns false, so that a check ends in `return fail(...)`.
bool fail(Diag *diag, Source source, Tag tag, const char *format, ...) PRINTF_LIKE(4, 5);
void warn(Diag *diag, Source source, Tag tag, const char *format, ...) PRINTF_LIKE(4, 5);
void inform(Diag *diag, Source source, Tag tag, const char *format, ...) PRINTF_LIKE(4, 5);

// These add a line to the latest diagnostic, and return false too.
bool diag_note(Diag *diag, const char *format, ...) PRINTF_LIKE(2, 3);
bool diag_help(Diag *diag, const char *format, ...) PRINTF_LIKE(2, 3);

const char *tag_name(Tag tag);

// The same place, with a line and column that can be shown.
Source source_located(Source source);

// `mlp.yaml:15`
const char *source_text(Arena *arena, Source source);

// In colour when `out` is a terminal.
void diag_print(const Diag *diag, FILE *out);
