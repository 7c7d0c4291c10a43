#include "report/route_text.h"

#include "base/units.h"
#include "layout/shards.h"

#include <inttypes.h>

const char *move_text(Arena *arena, const Move *move) {
    const char *kind = sg_move_kind_name(move->kind);
    if (!move->axes || move_is_local(move->kind))
        return kind;
    return arena_format(arena, "%s over %s", kind, axes_text(arena, move->from->mesh, move->axes));
}

void route_describe(Page *page, const Route *route, sg_dtype dtype, const Layout *from,
                    const Layout *to) {
    Arena *arena = page->out->arena;
    page_heading(page, "%s %s from %s to %s on %s", sg_dtype_name(dtype),
                 shape_text(arena, from->shape), layout_text(arena, from), layout_text(arena, to),
                 mesh_text(arena, from->mesh));
    if (!route->count) {
        page_line(page, "Nothing moves: every rank already holds what it needs.");
        return;
    }
    Table table = {.arena = arena, .columns = "lrlr"};
    TABLE_ROW(&table, "move", "group", "gives", "bytes");
    EACH (move, *route) {
        int group_size = move_group_size(move);
        TABLE_ROW(&table, move_text(arena, move),
                  move_is_local(move->kind) ? "local" : count_text(arena, group_size, "rank"),
                  layout_text(arena, move->to), arena_format(arena, "%" PRId64, move->bytes));
    }
    page_table(page, &table);
    page_line(page, "The busiest rank moves %s.", bytes_text(arena, route->bytes));
}

const char *conversion_text(Arena *arena, const Move *move) {
    return arena_format(arena, "%s → %s", layout_text(arena, move->from),
                        layout_text(arena, move->to));
}
