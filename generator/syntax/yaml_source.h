// What joins libyaml to a source file: its encoding, its positions and its errors.
#pragma once

#include "base/diag.h"

#include <yaml.h>

// Leaves the text in UTF-8 without a byte order mark, so that errors can quote it, and with plain
// spaces for those that libyaml would trip on.
bool source_decode(Arena *arena, Diag *diag, SourceFile *file);

Source source_at_mark(const SourceFile *file, yaml_mark_t mark);

// libyaml counts characters; this finds their bytes. Start from `{file->text}`.
typedef struct TextCursor {
    const char *at;
    size_t index;
} TextCursor;

// It only moves forward.
const char *cursor_seek(TextCursor *cursor, yaml_mark_t mark);

// Reports why the parser stopped, and what usually mends it.
bool fail_in_yaml(Diag *diag, const SourceFile *file, const yaml_parser_t *parser);

bool diag_help_quotes(Diag *diag);
