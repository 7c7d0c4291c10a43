// What a fuzz target defines, and what it can use. Each fuzz_NAME.c is one program.
#pragma once

#include "base/diag.h"

// One run of a target.
typedef struct Attempt {
    Arena *arena;
    Diag *diag;
    SourceFile *input; // its bytes, followed by a NUL
} Attempt;

// Returns whether the input was accepted. If not, `diag` must say why.
bool fuzz(const Attempt *attempt);

// Runs `fuzz` on these bytes, and prints its diagnostics to nowhere.
bool attempt_run(const uint8_t *bytes, size_t size);

// Ends the process, as a sanitizer would, unless the promise holds.
void require(bool holds, const char *promise);

// Cuts the next part off the input, or gives an empty one. Form feeds, which neither YAML nor JSON
// allows, separate the parts.
SourceFile *attempt_next_part(const Attempt *attempt, const char *path);

// The path of a file in a folder that only this process uses. Remove the file after use.
const char *attempt_path(const Attempt *attempt, const char *name);

void save_file(const SourceFile *file);
