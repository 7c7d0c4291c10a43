// Fills in the files of templates/.
#pragma once

#include "base/text.h"

typedef struct Slot {
    const char *name, *value;
} Slot;

// Appends `template`, with each `@name@` replaced by its slot's value. Values are not searched in
// turn, and any other `@` stays as it is.
void template_fill(Text *out, const char *template, const Slot *slots, size_t slot_count);
