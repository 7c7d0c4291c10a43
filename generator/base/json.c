#include "base/json.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>

static bool needs_escape(unsigned char c) {
    return c < ' ' || c == '"' || c == '\\' || c == '<';
}

void json_quoted(Text *out, const char *string) {
    text_char(out, '"');
    while (*string) {
        size_t plain = 0;
        while (!needs_escape((unsigned char)string[plain]))
            plain++;
        text_bytes(out, string, plain);
        string += plain;
        if (*string == '"' || *string == '\\')
            text_format(out, "\\%c", *string++);
        else if (*string)
            text_format(out, "\\u%04x", (unsigned)*string++);
    }
    text_char(out, '"');
}

void json_quoted_list(Text *out, const Strings *strings) {
    text_char(out, '[');
    EACH (string, *strings)
        json_string_item(out, *string);
    text_char(out, ']');
}

static bool just_opened(const Text *out) {
    char last = out->at[out->count - 1];
    return last == '{' || last == '[';
}

void json_next(Text *out) {
    if (!just_opened(out))
        text_bytes(out, ", ", 2);
}

void json_next_line(Text *out, int indent) {
    text_add(out, just_opened(out) ? "\n" : ",\n");
    for (int i = 0; i < indent; i++)
        text_char(out, ' ');
}

void json_key(Text *out, const char *key) {
    text_add(out, just_opened(out) ? "\"" : ", \"");
    text_add(out, key);
    text_bytes(out, "\": ", 3);
}

void json_string_member(Text *out, const char *key, const char *string) {
    json_key(out, key);
    json_quoted(out, string);
}

void json_int_member(Text *out, const char *key, int64_t number) {
    json_key(out, key);
    text_int(out, number);
}

// JSON has no infinity, which absurd hardware figures can give.
void json_real_member(Text *out, const char *key, double number) {
    json_key(out, key);
    text_format(out, "%.9g", fmin(number, DBL_MAX / 2));
}

void json_list_member(Text *out, const char *key) {
    json_key(out, key);
    text_char(out, '[');
}

void json_int_item(Text *out, int64_t number) {
    json_next(out);
    text_int(out, number);
}

void json_string_item(Text *out, const char *string) {
    json_next(out);
    json_quoted(out, string);
}
