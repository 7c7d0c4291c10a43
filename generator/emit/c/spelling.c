#include "emit/c/spelling.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A `?` could start a trigraph.
static bool is_plain(char c) {
    return c >= ' ' && c <= '~' && c != '\\' && c != '"' && c != '?';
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

void c_capitals(Text *out, const char *name) {
    for (bool apart = true; *name; name++) {
        bool kept = isalnum((unsigned char)*name);
        if (kept && apart)
            text_char(out, '_');
        if (kept)
            text_char(out, (char)toupper((unsigned char)*name));
        apart = !kept;
    }
}
