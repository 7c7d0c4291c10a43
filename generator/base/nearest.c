#include "base/nearest.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_COMPARED = 127 };

static bool alike(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

// Edits from one name to the other, ignoring case; swapping two neighbours is one. Gives up, and
// returns `bound`, once that many are needed.
static size_t edit_distance(const char *a, const char *b, size_t bound) {
    size_t rows[3][LONGEST_COMPARED + 1];
    size_t a_length = strnlen(a, LONGEST_COMPARED), b_length = strnlen(b, LONGEST_COMPARED);
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3], *above = rows[(i - 1) % 3], lowest = row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] =
                least(least(above[j], row[j - 1]) + 1, above[j - 1] + !alike(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                row[j] = least(row[j], rows[(i - 2) % 3][j - 2] + 1);
            lowest = least(lowest, row[j]);
        }
        if (lowest >= bound)
            return bound;
    }
    return rows[a_length % 3][b_length];
}

void nearest_offer(Nearest *nearest, const char *known) {
    size_t bound = nearest->best ? nearest->distance : SIZE_MAX;
    size_t distance = edit_distance(nearest->typed, known, bound);
    if (distance < bound) {
        nearest->best = known;
        nearest->distance = distance;
    }
}

bool diag_suggest(Diag *diag, const Nearest *nearest) {
    if (!nearest->best)
        return false;
    if (2 * nearest->distance > strlen(nearest->typed) + 1)
        return diag_note(diag, "the nearest known name is `%s`", nearest->best);
    return diag_help(diag, "did you mean `%s`?", nearest->best);
}
