#include "emit/index_macro.h"

#include <string.h>

// Along one index: `count` values that are `step` apart, whose ids are `id_step` apart.
typedef struct IndexRun {
    int start, count, step, id_step;
} IndexRun;

// Members whose ids are a linear function of their indices. A regular model's family is one box.
typedef struct Box {
    const Member *first;
    IndexRun spans[MOST_INDICES];
} Box;

static const char index_names[MOST_INDICES] = "ijklmnop";

// Adds `next` to `box` along `level`, if it goes on in the same pattern.
static bool extend(Box *box, const Box *next, int level, bool ids_matter) {
    IndexRun *span = &box->spans[level];
    for (int other = 0; other < MOST_INDICES; other++)
        if (other != level && memcmp(&box->spans[other], &next->spans[other], sizeof *span) != 0)
            return false;
    int distance = next->spans[level].start - span->start;
    int id_distance = ids_matter ? next->first->id - box->first->id : 0;
    if (distance <= 0)
        return false;
    if (span->count == 1) {
        span->step = distance;
        span->id_step = id_distance;
    } else if (distance != (int64_t)span->count * span->step ||
               id_distance != (int64_t)span->count * span->id_step) {
        return false;
    }
    span->count++;
    return true;
}

static size_t find_boxes(Members members, bool ids_matter, Box *boxes) {
    const Family *family = members.at[0]->family;
    size_t count = 0;
    EACH (member, members) {
        boxes[count].first = member_target(*member);
        for (int level = 0; level < family->index_count; level++)
            boxes[count].spans[level] = (IndexRun){(*member)->indices[level], 1, 1, 0};
        count++;
    }
    for (int level = family->index_count - 1; level >= 0; level--) {
        size_t kept = 1;
        for (size_t i = 1; i < count; i++)
            if (!extend(&boxes[kept - 1], &boxes[i], level, ids_matter))
                boxes[kept++] = boxes[i];
        count = kept;
    }
    return count;
}

// As unsigned, one comparison checks both ends, and no type of index draws a warning.
static void write_offset(Text *out, const IndexRun *span, char index) {
    if (span->start)
        text_format(out, "((unsigned)(%c) - %d)", index, span->start);
    else
        text_format(out, "(unsigned)(%c)", index);
}

static void write_test(Text *out, const IndexRun *span, char index) {
    if (span->count == 1) {
        text_format(out, "(%c) == %d", index, span->start);
        return;
    }
    write_offset(out, span, index);
    text_format(out, " < %d", (span->count - 1) * span->step + 1);
    if (span->step > 1)
        text_format(out, " && (%c) %% %d == %d", index, span->step, span->start % span->step);
}

static void write_term(Text *out, const IndexRun *span, char index) {
    if (span->count == 1)
        return;
    text_add(out, " + (int)");
    if (span->start)
        text_format(out, "((%c) - %d)", index, span->start);
    else
        text_format(out, "(%c)", index);
    if (span->step != 1)
        text_format(out, " / %d", span->step);
    if (span->id_step != 1)
        text_format(out, " * %d", span->id_step);
}

void member_id_write(Text *out, const Member *member) {
    const Family *family = member->family;
    text_add(out, family->identifier);
    if (family->index_count)
        text_add(out, "_first");
    if (member->id != family->first_id)
        text_format(out, " + %d", member->id - family->first_id);
}

static void write_box_test(Text *out, const Box *box, int index_count) {
    for (int level = 0; level < index_count; level++) {
        text_add(out, level ? " && " : "");
        write_test(out, &box->spans[level], index_names[level]);
    }
}

void index_parameters_write(Text *out, const Family *family) {
    for (int level = 0; level < family->index_count; level++)
        text_format(out, level ? ", %c" : "%c", index_names[level]);
}

void index_test_write(Text *out, Members members) {
    Box *boxes = NEW_ARRAY(out->arena, Box, members.count);
    for (size_t i = 0, count = find_boxes(members, false, boxes); i < count; i++) {
        text_add(out, i ? " || (" : "(");
        write_box_test(out, &boxes[i], members.at[0]->family->index_count);
        text_char(out, ')');
    }
}

void index_macro_write(Text *out, const Family *family) {
    Box *boxes = NEW_ARRAY(out->arena, Box, family->members.count);
    size_t box_count = find_boxes(family->members, true, boxes);
    text_format(out, "#define %s(", family->identifier);
    index_parameters_write(out, family);
    text_add(out, ") (");
    for (const Box *box = boxes; box < boxes + box_count; box++) {
        text_add(out, box_count > 1 ? " \\\n    " : "");
        write_box_test(out, box, family->index_count);
        text_add(out, " ? ");
        member_id_write(out, box->first);
        for (int level = 0; level < family->index_count; level++)
            write_term(out, &box->spans[level], index_names[level]);
        text_add(out, " :");
    }
    text_add(out, " -1)\n");
}
