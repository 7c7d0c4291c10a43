// Reading whole files.
#pragma once

#include "base/diag.h"

enum { LARGEST_PLAN_FILE = 256 << 20 };

// The file's bytes, followed by a NUL. Errors, a size over `limit` among them, point to
// `wanted_at`.
SourceFile *file_read(Arena *arena, Diag *diag, const char *path, size_t limit, Source wanted_at);
