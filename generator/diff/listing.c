#include "diff/listing.h"

#include "base/units.h"

#include <string.h>

// The first layer reads other tensors than the rest, and so has lines of its own, which most tables
// would show alike.
static void fold_side(Folder *folder, const Listing *listing, const LockEntry *entry) {
    const LockLine *line = entry ? entry->line : NULL;
    if (line && line->op && !line->layout && !listing->shows_arguments) { // a rerun
        folder_bytes(folder, line->op, strlen(line->op) + 1);
        return;
    }
    if (!line || line->role != SG_COMPUTED || listing->shows_arguments) {
        FOLDER_VALUE(folder, line);
        return;
    }
    const void *layout = line->written[0] ? line->layout->unplaced : line->layout;
    FOLDER_VALUE(folder, layout);
    FOLDER_VALUE(folder, line->dtype);
    FOLDER_VALUE(folder, line->is_output);
    FOLDER_VALUE(folder, line->cadence);
    const char *texts[] = {line->op, line->varies, line->adjustments,
                           line->symbol ? line->symbol : "",
                           line->written[0] ? line->written[0] : ""};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        folder_bytes(folder, texts[i], strlen(texts[i]) + 1);
}

static const LockEntry *general_entry(Arena *arena, const LockEntry *entry) {
    if (!entry || !entry->line->general)
        return entry;
    LockEntry *general = arena_copy(arena, entry, sizeof *entry);
    general->line = entry->line->general;
    return general;
}

static Folds fold_changes(const Diff *diff, const Listing *listing, const Changes *changes) {
    Arena *arena = diff->arena;
    Folder folder = folder_new(arena);
    folder.joins_runs = diff->old->pipeline.stages.count || diff->new->pipeline.stages.count;
    Change *change = NEW_ARRAY(arena, Change, changes->count);
    for (size_t i = 0; i < changes->count; i++, change++) {
        *change = (Change){general_entry(arena, changes->at[i].old),
                           general_entry(arena, changes->at[i].new)};
        folder_start(&folder, change_entry(change)->name, change);
        fold_side(&folder, listing, change->old);
        fold_side(&folder, listing, change->new);
        folder_end(&folder);
    }
    return folder_finish(&folder);
}

void list_changes(const Report *report, const Listing *listing, const Changes *changes) {
    Page *page = report->page;
    Arena *arena = report->arena;
    size_t most = report->most_rows;
    Folds folds = fold_changes(report->diff, listing, changes);
    EACH (fold, folds)
        fold->weight = listing->weigh(fold, fold->item);
    folds_sort_by_weight(&folds);
    Table table = {.arena = arena, .columns = listing->columns};
    TABLE_ROW(&table, "name");
    table_cells(&table, listing->headings, strlen(listing->columns) - 1);
    size_t rows = 0;
    int64_t restaged = 0;
    EACH (fold, folds) {
        const Change *change = fold->item;
        bool is_staged =
            change->old && change->new && change->new->line->written[0] && listing->shows_layouts;
        if (rows >= most && !is_staged) {
            rows++;
            continue;
        }
        size_t start = table.cells.count;
        TABLE_ROW(&table, quoted(arena, fold_label(arena, fold)));
        listing->fill(&table, fold, change);
        bool reads_alike =
            is_staged && same_text(table.cells.at[start + 1], table.cells.at[start + 2]);
        restaged += reads_alike ? fold->count : 0;
        if (reads_alike || rows++ >= most)
            table.cells.count = start;
    }
    page_table(page, &table);
    if (rows > most)
        page_line(page, "and %zu more, which --all shows", rows - most);
    if (restaged)
        page_line(page, "%s only went to other ranks, with their layers.",
                  count_text(arena, restaged, "tensor"));
}

double weigh_tensor(const Fold *fold, const Change *change) {
    const LockLine *line = change_entry(change)->line;
    if (!line->layout)
        return 0;
    if (line->of_optimizer)
        return 1.5;
    return line->role == SG_PARAM         ? 4
           : line->role != SG_COMPUTED    ? 3
           : strchr(fold->item_name, '~') ? 1
                                          : 2;
}

const char *type_text(Arena *arena, const LockLine *line, bool local) {
    const Layout *layout = line->layout;
    return arena_format(arena, "%s %s", sg_dtype_name(line->dtype),
                        local ? local_shape_text(arena, layout) : shape_text(arena, layout->shape));
}

const char *folded_entry_text(Arena *arena, const Fold *fold, const LockEntry *entry,
                              const char *text) {
    return fold_text(arena, fold, entry_text(arena, entry, text));
}

const char *call_text(Arena *arena, const char *op, Strings items, Strings others) {
    enum { MOST_SHOWN_WHOLE = 4 };
    size_t first = 0, end = items.count, other_end = others.count;
    if (items.count > MOST_SHOWN_WHOLE) {
        while (first < end && first < other_end && same_text(items.at[first], others.at[first]))
            first++;
        while (first < end && first < other_end &&
               same_text(items.at[end - 1], others.at[other_end - 1]))
            end--, other_end--;
    }
    Text text = {.arena = arena};
    text_format(&text, "%s(", op);
    for (size_t i = 0; i < items.count; i++) {
        bool is_shown = first <= i && i < end;
        if (is_shown || !i || (i == end && first < end))
            text_format(&text, "%s%s", i ? ", " : "", is_shown ? items.at[i] : "…");
    }
    text_char(&text, ')');
    return quoted(arena, text.at);
}
