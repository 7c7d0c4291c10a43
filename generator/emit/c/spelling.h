// Users' text and numbers, as C and C++ read them.
#pragma once

#include "base/text.h"

// A string literal of the same bytes, or NULL.
void c_string(Text *out, const char *string);

// Text for a `//` comment: it cannot end the comment, or continue it on the next line.
void c_comment(Text *out, const char *string);

void c_integer(Text *out, int64_t number);

// A literal that reads back as the same double.
void c_real(Text *out, double number);

// Appends `_` and the letters and digits of `name` in capitals, with one `_` for each stretch of
// anything else.
void c_capitals(Text *out, const char *name);
