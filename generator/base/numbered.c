#include "base/numbered.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

size_t name_read_number(const char *text, int32_t *number) {
    enum { MOST_DIGITS = 9 };
    size_t length = 0;
    for (*number = 0; text[length] >= '0' && text[length] <= '9' && length < MOST_DIGITS; length++)
        *number = *number * 10 + (text[length] - '0');
    bool whole = !isalnum((unsigned char)text[length]) && text[length] != '_';
    return whole && (length == 1 || *text != '0') ? length : 0;
}

static bool ends_segment(char c) {
    return !c || c == '.' || c == '~' || c == ':';
}

const char *name_next_number(const char *name, int32_t *number, size_t *length) {
    for (; *name && *name != '~' && *name != ':'; name++)
        if (*name == '.' && name[1] <= '9' && (*length = name_read_number(name + 1, number)) &&
            ends_segment(name[1 + *length]))
            return name + 1;
    return NULL;
}
