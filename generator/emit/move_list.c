#include "emit/move_list.h"

#include "base/numbered.h"
#include "core/placement.h"
#include "emit/c_text.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct MoveRow {
    const char *first; // the name of one of them
    MoveTraits traits;
    int count, least[MOST_INDICES], most[MOST_INDICES];
} MoveRow;

MoveTraits move_traits(const Move *move, int64_t ranks, sg_dtype dtype) {
    const Layout *from = move->from, *to = move->to;
    return (MoveTraits){move->kind,     move->axes,
                        ranks,          sg_reduction_between(from->mesh, from->at, to->at),
                        dtype,          from->local_numel,
                        to->local_numel};
}

// `layers.{0..31}.y:all_reduce`
static const char *name_with_ranges(Arena *arena, const MoveRow *row) {
    Text name = {.arena = arena};
    const char *rest = row->first, *number;
    int32_t value;
    size_t length;
    for (int i = 0; i < MOST_INDICES && (number = name_next_number(rest, &value, &length)); i++) {
        text_bytes(&name, rest, (size_t)(number - rest));
        if (row->least[i] == row->most[i])
            text_int(&name, value);
        else
            text_format(&name, "{%d..%d}", row->least[i], row->most[i]);
        rest = number + length;
    }
    text_add(&name, rest);
    return name.at;
}

static const char *row_text(Arena *arena, const Symbols *symbols, const MoveRow *row) {
    const MoveTraits *traits = &row->traits;
    Text text = {.arena = arena};
    c_string(&text, name_with_ranges(arena, row));
    text_format(&text, ", %d, SG", row->count);
    c_capitals(&text, sg_move_kind_name((sg_move_kind)traits->kind));
    text_add(&text, traits->axes ? ", (" : ", 0");
    for (int axis = 0; traits->axes >> axis; axis++)
        if (traits->axes >> axis & 1)
            text_format(&text, "1 << %s%s", symbols->axes[axis],
                        traits->axes >> axis > 1 ? " | " : ")");
    text_format(&text, ", %" PRId64 ", SG", traits->ranks);
    c_capitals(&text,
               traits->reduction ? sg_reduction_name((sg_reduction)traits->reduction) : "complete");
    text_add(&text, ", SG");
    c_capitals(&text, sg_dtype_name((sg_dtype)traits->dtype));
    text_format(&text, ", %" PRId64 ", %" PRId64, traits->before, traits->after);
    return text.at;
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void move_list_write(Text *out, const Symbols *symbols) {
    Arena *arena = out->arena;
    VEC(MoveRow *) rows = {0};
    Map by_key = {0};
    Text key = {.arena = arena};
    EACH (entry, symbols->plan->steps) {
        const Step *step = *entry;
        if (!step->move)
            continue;
        MoveTraits traits =
            move_traits(step->move, move_group_size(step->move), step->inputs[0]->tensor->dtype);
        int indices[MOST_INDICES] = {0};
        key.count = 0;
        text_bytes(&key, (const char *)&traits, sizeof traits);
        text_reserve(&key, strlen(step->id));
        char *pattern = key.at + key.count;
        int count = name_split(step->id, pattern, indices);
        key.count += strlen(pattern);
        text_char(&key, (char)count);
        MoveRow **slot = (MoveRow **)map_slot(arena, &by_key, key.at, key.count);
        if (!*slot) {
            *slot = arena_copy(arena, &(MoveRow){step->id, .traits = traits}, sizeof **slot);
            PUSH(arena, rows, *slot);
        }
        MoveRow *row = *slot;
        for (int i = 0; i < count; i++) {
            row->least[i] = !row->count || indices[i] < row->least[i] ? indices[i] : row->least[i];
            row->most[i] = indices[i] > row->most[i] ? indices[i] : row->most[i];
        }
        row->count++;
    }
    const char **texts = NEW_ARRAY(arena, const char *, rows.count);
    for (size_t i = 0; i < rows.count; i++)
        texts[i] = row_text(arena, symbols, rows.at[i]);
    qsort(texts, rows.count, sizeof *texts, compare_texts);
    text_format(out, "#define %s(X)", symbols->moves);
    for (size_t i = 0; i < rows.count; i++)
        text_format(out, " \\\n    X(%s)", texts[i]);
    text_char(out, '\n');
}
