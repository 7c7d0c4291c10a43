// Users' text and numbers, as C and C++ read them.
#pragma once

#include "layout/layout.h"
#include "shardgen/kernel.h"

// A string literal of the same bytes, or NULL.
void c_string(Text *out, const char *string);

// Text for a `//` comment: it cannot end the comment, or continue it on the next line.
void c_comment(Text *out, const char *string);

void c_integer(Text *out, int64_t number);

// A literal that reads back as the same double.
void c_real(Text *out, double number);

// An argument of either of those kinds.
void c_number(Text *out, const sg_arg *number);

// Initialisers of arrays: `{1, 2}`. C has no empty one, so they have at least a zero.
void c_integers(Text *out, const int64_t *numbers, int count);
void c_strings(Text *out, const char *const *strings, int count);

// These append each stretch of ASCII letters and digits after a `_`. c_words() keeps their case,
// and joins across a `(`, so that `[S(0), R]` gives `_S0_R`.
void c_words(Text *out, const char *text);
void c_capitals(Text *out, const char *name);

// `[S(0), R]`
const char *placements_text(Arena *arena, const sg_mesh *mesh, const sg_placement *placements);
