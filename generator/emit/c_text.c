#include "emit/c_text.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A `?` could start a trigraph, and a `@` a slot of a template.
static bool is_plain(char c) {
    return c >= ' ' && c <= '~' && c != '\\' && c != '"' && c != '?' && c != '@';
}

static void write_escaped(Text *out, const char *string) {
    while (*string) {
        size_t plain = 0;
        while (is_plain(string[plain]))
            plain++;
        text_bytes(out, string, plain);
        string += plain;
        if (*string)
            text_format(out, "\\%03o", (unsigned char)*string++);
    }
}

void c_string(Text *out, const char *string) {
    if (!string) {
        text_add(out, "NULL");
        return;
    }
    text_char(out, '"');
    write_escaped(out, string);
    text_char(out, '"');
}

void c_comment(Text *out, const char *string) {
    write_escaped(out, string);
}

void c_integer(Text *out, int64_t number) {
    if (number == INT64_MIN)
        text_add(out, "INT64_MIN");
    else
        text_int(out, number);
}

void c_real(Text *out, double number) {
    if (!isfinite(number)) {
        text_add(out, isnan(number) ? "NAN" : number < 0 ? "-INFINITY" : "INFINITY");
        return;
    }
    char digits[32];
    snprintf(digits, sizeof digits, "%.15g", number);
    if (strtod(digits, NULL) != number)
        snprintf(digits, sizeof digits, "%.17g", number);
    text_add(out, digits);
    if (!strpbrk(digits, ".e"))
        text_add(out, ".0");
}

void c_number(Text *out, const sg_arg *number) {
    if (number->kind == SG_ARG_REAL)
        c_real(out, number->real);
    else
        c_integer(out, number->integer);
}

void c_integers(Text *out, const int64_t *numbers, int count) {
    text_add(out, count ? "{" : "{0");
    for (int i = 0; i < count; i++) {
        text_add(out, i ? ", " : "");
        c_integer(out, numbers[i]);
    }
    text_char(out, '}');
}

void c_strings(Text *out, const char *const *strings, int count) {
    text_add(out, count ? "{" : "{NULL");
    for (int i = 0; i < count; i++) {
        text_add(out, i ? ", " : "");
        c_string(out, strings[i]);
    }
    text_char(out, '}');
}

void c_words(Text *out, const char *text) {
    for (bool joined = false; *text;) {
        size_t length = 0;
        while (isalnum((unsigned char)text[length]))
            length++;
        if (length && !joined)
            text_char(out, '_');
        text_bytes(out, text, length);
        joined = length && text[length] == '(';
        text += length + (text[length] != 0);
    }
}

void c_capitals(Text *out, const char *name) {
    size_t start = out->count;
    c_words(out, name);
    for (size_t i = start; i < out->count; i++)
        out->at[i] = (char)toupper((unsigned char)out->at[i]);
}

const char *placements_text(Arena *arena, const sg_mesh *mesh, const sg_placement *placements) {
    Layout layout = {.mesh = mesh};
    memcpy(layout.at, placements, (size_t)mesh->axis_count * sizeof *placements);
    return layout_text(arena, &layout);
}
