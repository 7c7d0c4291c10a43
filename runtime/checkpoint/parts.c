#include "parts.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

sg_parts sg_parts_new(const sg_checkpoint *checkpoint, const sg_shape *whole,
                      sg_checkpoint_names names) {
    bool repeats = strchr(names.names[0], '*') && whole->dim_count && whole->dims[0];
    sg_parts parts = {checkpoint, whole, names, .count = names.count};
    if (repeats && __builtin_mul_overflow(parts.count, whole->dims[0], &parts.count))
        parts.count = INT64_MAX;
    return parts;
}

sg_stored_part sg_part_at(const sg_parts *parts, int64_t index) {
    sg_stored_part part = {0};
    const char *name = parts->names.names[index % parts->names.count];
    int length = (int)strlen(name);
    part.is_transposed = !parts->is_literal && strncmp(name, TRANSPOSE, strlen(TRANSPOSE)) == 0 &&
                         name[length - 1] == ')';
    if (part.is_transposed) {
        name += strlen(TRANSPOSE);
        length -= (int)strlen(TRANSPOSE ")");
    }
    const char *star = parts->is_literal ? NULL : strchr(name, '*');
    int before = star ? (int)(star - name) : length;
    length = star ? snprintf(part.name, sizeof part.name, "%.*s%" PRId64 "%.*s", before, name,
                             index / parts->names.count, length - before - 1, star + 1)
                  : snprintf(part.name, sizeof part.name, "%.*s", length, name);
    bool is_plain = !star && !part.is_transposed;
    if (is_plain || length < (int)sizeof part.name)
        part.stored = sg_checkpoint_find(parts->checkpoint, is_plain ? name : part.name);

    int own = part.stored ? part.stored->dim_count : 0, last = parts->whole->dim_count - 1;
    part.is_transposed &= own >= 2;
    for (int back = 0; back <= last; back++) {
        int from = part.is_transposed && back < 2 ? 1 - back : back;
        part.shape[last - back] = from < own ? part.stored->shape[own - 1 - from] : 1;
    }
    return part;
}
