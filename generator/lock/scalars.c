#include "lock/scalars.h"

#include "base/arena.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

// The code point at `at` if YAML would refuse it or take it for a line break, with its length in
// bytes; otherwise 0.
static unsigned unprintable(const unsigned char *at, size_t *length) {
    *length = at[0] == 0xc2 ? 2 : at[0] == 0xe2 || at[0] == 0xef ? 3 : 1;
    if (*length == 1 || strnlen((const char *)at, *length) < *length)
        return at[0] < ' ' || at[0] == 0x7f ? at[0] : 0;
    if (*length == 2)
        return at[1] < 0xa0 ? at[1] : 0;
    unsigned code = (at[0] & 0xfU) << 12 | (at[1] & 0x3fU) << 6 | (at[2] & 0x3fU);
    return code == 0x2028 || code == 0x2029 || code == 0xfeff || code >= 0xfffe ? code : 0;
}

void yaml_quoted(Text *out, const char *string) {
    text_char(out, '"');
    const char *plain = string;
    while (*string) {
        size_t length;
        unsigned code = unprintable((const unsigned char *)string, &length);
        if (!code && *string != '"' && *string != '\\') {
            string++;
            continue;
        }
        text_bytes(out, plain, (size_t)(string - plain));
        if (code)
            text_format(out, "\\u%04x", code);
        else
            text_format(out, "\\%c", *string);
        plain = string += length;
    }
    text_add(out, plain);
    text_char(out, '"');
}

static bool is_plain(const char *string, const char *punctuation) {
    static const char *const keywords[] = {"null", "true", "false", "yes", "no", "on", "off"};
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (strcasecmp(string, keywords[i]) == 0)
            return false;
    if (!isalpha((unsigned char)*string) && *string != '_')
        return false;
    while (isalnum((unsigned char)*string) || (*string && strchr(punctuation, *string)))
        string++;
    return !*string && string[-1] != ':';
}

static void add_scalar(Text *out, const char *string, const char *punctuation) {
    if (is_plain(string, punctuation))
        text_add(out, string);
    else
        yaml_quoted(out, string);
}

void yaml_scalar(Text *out, const char *string) {
    add_scalar(out, string, "_.~");
}

// YAML looks only 1,024 characters ahead for the colon of a key that is not marked as one.
void yaml_line_key(Text *out, const char *name) {
    enum { LONGEST_UNMARKED = 1000 };
    Text key = {.arena = out->arena};
    add_scalar(&key, name, "_.~:{},");
    text_add(out, key.count > LONGEST_UNMARKED ? "  ? " : "  ");
    text_add(out, key.at);
    text_add(out, key.count > LONGEST_UNMARKED ? "\n  : " : ": ");
}
