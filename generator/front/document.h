// A plan file and everything that it includes, merged into one tree.
#pragma once

#include "import/import.h"

typedef struct Document {
    // A mapping with known keys. The sections that append (`layouts`, `styles`, `checkpoint`) may
    // now hold a key twice.
    const Node *root;
    Strings files; // the plan first
    VEC(const Import *) imports;
} Document;

// `text`, unless it is NULL, stands for the contents of the file at `path`.
// Without `techniques`, it is as if the plan turned them off.
bool document_read(Arena *arena, Diag *diag, const char *path, const char *text, size_t size,
                   bool techniques, Document *document);
