// jansson gathers each token in a buffer, and does not notice when that fails to grow: it drops a
// character, overruns the buffer or aborts (2.14; its issue 362). The buffer never shrinks, so a
// long string goes first, within which a failure can be caught between two reads:
//
//     ["<enough spaces to make room for any token>",<the text>]
#include "import/pt2/json_parse.h"

#include <errno.h>
#include <string.h>

typedef struct JsonFeed {
    const char *parts[4]; // the opening, its end, the text, and the closing bracket
    size_t sizes[4], part;
} JsonFeed;

static size_t feed_more(void *buffer, size_t room, void *context) {
    JsonFeed *feed = context;
    while (feed->part < COUNT_OF(feed->parts) && !feed->sizes[feed->part])
        feed->part++;
    if (errno == ENOMEM || feed->part == COUNT_OF(feed->parts))
        return 0;
    size_t count = room < feed->sizes[feed->part] ? room : feed->sizes[feed->part];
    memcpy(buffer, feed->parts[feed->part], count);
    feed->parts[feed->part] += count;
    feed->sizes[feed->part] -= count;
    return count;
}

// At the most: no token spans a quote, unless a backslash comes before that.
static size_t longest_token(const char *text, size_t size) {
    const char *start = text, *end = text + size;
    ptrdiff_t longest = 0;
    for (const char *at = text; at < end && (at = memchr(at, '"', (size_t)(end - at))); at++) {
        longest = at - start > longest ? at - start : longest;
        start = at > text && at[-1] == '\\' ? start : at;
    }
    return (size_t)(end - start > longest ? end - start : longest);
}

static void release(void *json) {
    json_decref(json);
}

json_t *json_parse(Arena *holder, const char *text, size_t size, json_error_t *error) {
    // The buffer's size is a power of two, so there is room left for the closing quote.
    size_t length = 64;
    for (size_t longest = longest_token(text, size); length < longest / 2 + 8;)
        length *= 2;
    length += 8;
    char *opening = memset(NEW_ARRAY(holder, char, length), ' ', length);
    opening[0] = '[';
    opening[1] = '"';
    JsonFeed feed = {{opening, "\",", text, "]"}, {length, 2, size, 1}, 0};
    errno = 0;
    json_t *both = json_load_callback(feed_more, &feed, 0, error);
    arena_hold(holder, release, both);
    if (!both && errno == ENOMEM)
        out_of_memory(holder);
    if (json_array_size(both) > 2)
        *error = (json_error_t){.text = "end of file expected"};
    return json_array_size(both) == 2 ? json_array_get(both, 1) : NULL;
}
