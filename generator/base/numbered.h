// The numbers in a name that count repeats, as the 3 of `layers.3.wq`.
#pragma once

#include <stddef.h>
#include <stdint.h>

// The length of the number that starts `text`; 0 if it has a leading zero, over nine digits, or a
// letter after it. No two spellings give the same number.
size_t name_read_number(const char *text, int32_t *number);

// The next number of a name that is a whole segment after a dot, or NULL. What follows a `~` or a
// `:` counts intermediates and moves, not repeats.
const char *name_next_number(const char *name, int32_t *number, size_t *length);
