// Writes generated files so that no failure leaves one half-written.
#pragma once

#include "base/diag.h"
#include "base/text.h"

typedef struct OutputFile {
    const char *path;
    Text content;
} OutputFile;

typedef enum Freshness { FILE_CURRENT, FILE_MISSING, FILE_DIFFERENT } Freshness;

Freshness file_freshness(const OutputFile *file);

// False unless both exist.
bool same_file(const char *a, const char *b);

typedef enum Author { BY_NOBODY, BY_SHARDGEN, BY_OTHERS } Author;

// A file is shardgen's if its first line has `banner`, and nobody's if there is nothing to lose.
Author file_author(const char *path, const char *banner);

// Makes `folder` and the files' own folders if need be, and replaces each file that is not current.
// None is replaced until all are written, and runs on one `folder` take turns.
bool files_replace(Diag *diag, const char *folder, const OutputFile *files, size_t count);
