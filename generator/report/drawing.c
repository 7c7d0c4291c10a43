#include "report/drawing.h"

#include "layout/shards.h"
#include "report/spelling.h"

#include <inttypes.h>

enum { MOST_RANKS_LISTED = 16, MOST_RUNS_LISTED = 4 };

static void describe_shards(Page *page, const Layout *layout) {
    Arena *arena = page->out->arena;
    Balance balance = layout_balance(layout);
    if (balance == BALANCE_EVEN)
        page_line(page, "Every shard is %s.", local_shape_text(arena, layout));
    else
        page_line(page, "Shards are uneven, from %s to %s%s.", smallest_shape_text(arena, layout),
                  local_shape_text(arena, layout),
                  balance == BALANCE_SOME_EMPTY ? ": some ranks hold nothing" : "");
}

static void describe_holders(Page *page, const int *holders, const char *axis_name) {
    Text coords = {.arena = page->out->arena};
    for (const int *holder = holders; *holder >= 0; holder++)
        text_format(&coords, holder == holders ? "%d" : holder[1] < 0 ? " or %d" : ", %d", *holder);
    page_line(page, "Only the ranks at %s=%s hold anything%s.", axis_name, text_string(&coords),
              holders[1] < 0 ? "" : ", and they hold the same");
}

static void describe_axis(Page *page, const Layout *layout, int axis) {
    const sg_placement *placement = &layout->at[axis];
    const char *name = layout->mesh->names[axis];
    const char *reduction = sg_reduction_name(placement->reduction);
    if (placement->reduction != SG_COMPLETE && placement->pieces)
        page_line(page, "The value is the %s of what the neighbours along %s with one shard hold.",
                  reduction, name);
    else if (placement->reduction != SG_COMPLETE)
        page_line(page, "The value is the %s of what the ranks along %s hold.", reduction, name);
    else if (placement->holders)
        describe_holders(page, placement->holders, name);
    else if (!placement->pieces && layout->mesh->sizes[axis] > 1)
        page_line(page, "The ranks along %s hold the same.", name);
}

static const char *ranges_text(Arena *arena, const sg_indices *held) {
    Text text = {.arena = arena};
    int64_t local = 0;
    for (int listed = 0; local < held->count && listed < MOST_RUNS_LISTED; listed++) {
        sg_range run = sg_indices_run(held, local);
        text_format(&text, "%s%" PRId64 ":%" PRId64, listed ? " " : "", run.start, run.end);
        local += run.end - run.start;
    }
    text_add(&text, local < held->count ? " …" : held->count ? "" : "none");
    return text_string(&text);
}

static void list_rank(Table *table, const Layout *layout, int position) {
    Arena *arena = table->arena;
    int coords[SG_MAX_AXES];
    sg_mesh_coords(layout->mesh, position, coords);
    TABLE_ROW(table, arena_format(arena, "%d", rank_at(layout->mesh, position)));
    for (int axis = 0; axis < layout->mesh->axis_count; axis++)
        TABLE_ROW(table, arena_format(arena, "%d", coords[axis]));
    Shape local = {.dim_count = layout->shape->dim_count};
    bool is_held = layout_is_held(layout, coords);
    for (int dim = 0; dim < local.dim_count; dim++) {
        sg_indices held = shard_indices(layout, dim, shard_at(layout, dim, coords));
        local.dims[dim] = held.count;
        TABLE_ROW(table, is_held ? ranges_text(arena, &held) : "");
    }
    TABLE_ROW(table, is_held ? shape_text(arena, &local) : "none");
}

static void list_ranks(Page *page, const Layout *layout) {
    Arena *arena = page->out->arena;
    const sg_mesh *mesh = layout->mesh;
    Table table = {.arena = arena,
                   .columns = arena_format(arena, "%.*s%.*s", mesh->axis_count + 1, "rrrrrrrrr",
                                           layout->shape->dim_count + 1, "lllllllll")};
    TABLE_ROW(&table, "rank");
    table_cells(&table, mesh->names, (size_t)mesh->axis_count);
    for (int dim = 0; dim < layout->shape->dim_count; dim++)
        TABLE_ROW(&table, arena_format(arena, "dim %d", dim));
    TABLE_ROW(&table, "shard");
    int size = sg_mesh_size(mesh);
    int leading = size > MOST_RANKS_LISTED ? MOST_RANKS_LISTED - 2 : size - 1;
    for (int position = 0; position < leading; position++)
        list_rank(&table, layout, position);
    for (int column = 0; leading < size - 1 && table.columns[column]; column++)
        TABLE_ROW(&table, column ? "" : "⋮");
    list_rank(&table, layout, size - 1);
    text_char(page->out, '\n');
    page_table(page, &table);
}

void layout_draw(Page *page, const Layout *layout) {
    Arena *arena = page->out->arena;
    page_heading(page, "%s as %s on %s", shape_text(arena, layout->shape),
                 layout_text(arena, layout), mesh_text(arena, layout->mesh));
    describe_shards(page, layout);
    for (int axis = 0; axis < layout->mesh->axis_count; axis++)
        describe_axis(page, layout, axis);
    grid_draw(page, layout);
    list_ranks(page, layout);
}
