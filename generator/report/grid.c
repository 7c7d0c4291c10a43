#include "base/numbers.h"
#include "layout/shards.h"
#include "report/bands.h"
#include "report/drawing.h"

#include <inttypes.h>

enum { MOST_ROWS = 10, MOST_COLUMNS = 12, WIDEST_GRID = 100, RANKS_NAMED = 4 };

// The ranks that hold one block.
typedef struct Cell {
    int count, first[RANKS_NAMED], last;
    bool evenly_spaced;
    const char *label;
} Cell;

// A side of the grid. Its `dim` is -1 when the tensor has too few dimensions.
typedef struct GridSide {
    int dim;
    Bands bands;
} GridSide;

typedef struct Grid {
    Page *page;
    const Layout *layout;
    GridSide rows, columns;
    Cell cells[MOST_ROWS][MOST_COLUMNS];
    int margin, widths[MOST_COLUMNS];
} Grid;

// The split dimensions are the ones worth showing; the last ones fill up.
static void choose_dims(Grid *grid) {
    int dim_count = grid->layout->shape->dim_count, chosen[2] = {-1, -1}, count = 0;
    for (int dim = 0; dim < dim_count && count < 2; dim++)
        if (layout_axes_on(grid->layout, dim))
            chosen[count++] = dim;
    for (int dim = dim_count - 1; dim >= 0 && count < 2; dim--)
        if (dim != chosen[0])
            chosen[count++] = dim;
    grid->rows.dim = (int)min_of(chosen[0], chosen[1]);
    grid->columns.dim = (int)max_of(chosen[0], chosen[1]);
}

static void cut_side(const Grid *grid, GridSide *side, int most) {
    side->bands = side->dim < 0 ? (Bands){.count = 1, .elided = -1}
                                : bands_of(grid->page->out->arena, grid->layout, side->dim, most);
}

static BandList held_bands(const Grid *grid, const GridSide *side, const int *coords) {
    static const int only_band = 0;
    return side->dim < 0 ? (BandList){&only_band, 1}
                         : side->bands.held[shard_at(grid->layout, side->dim, coords)];
}

static bool is_hidden_split(const Grid *grid, int dim) {
    return dim != grid->rows.dim && dim != grid->columns.dim && layout_axes_on(grid->layout, dim);
}

// The grid is the slice at index 0 of the split dimensions that it cannot show.
static bool holds_slice(const Grid *grid, const int *coords) {
    for (int dim = 0; dim < grid->layout->shape->dim_count; dim++) {
        if (!is_hidden_split(grid, dim))
            continue;
        sg_indices held = shard_indices(grid->layout, dim, shard_at(grid->layout, dim, coords));
        if (!sg_indices_below(&held, 1))
            return false;
    }
    return true;
}

static void add_holder(Cell *cell, int rank) {
    cell->evenly_spaced = cell->count < 2 || (cell->evenly_spaced &&
                                              rank - cell->last == cell->first[1] - cell->first[0]);
    if (cell->count < RANKS_NAMED)
        cell->first[cell->count] = rank;
    cell->last = rank;
    cell->count++;
}

static void find_holders(Grid *grid) {
    const sg_mesh *mesh = grid->layout->mesh;
    for (int position = 0, size = sg_mesh_size(mesh); position < size; position++) {
        int coords[SG_MAX_AXES];
        sg_mesh_coords(mesh, position, coords);
        if (!layout_is_held(grid->layout, coords) || !holds_slice(grid, coords))
            continue;
        BandList rows = held_bands(grid, &grid->rows, coords);
        BandList columns = held_bands(grid, &grid->columns, coords);
        EACH (row, rows)
            EACH (column, columns)
                add_holder(&grid->cells[*row][*column], rank_at(mesh, position));
    }
}

static const char *holders_text(Arena *arena, const Cell *cell) {
    const int *first = cell->first;
    if (cell->count > 2 && cell->evenly_spaced && first[1] == first[0] + 1)
        return arena_format(arena, "%d-%d", first[0], cell->last);
    if (cell->count > RANKS_NAMED && cell->evenly_spaced)
        return arena_format(arena, "%d,%d…%d", first[0], first[1], cell->last);
    if (cell->count > RANKS_NAMED)
        return arena_format(arena, "%d,%d +%d", first[0], first[1], cell->count - 2);
    Text text = {.arena = arena};
    for (int i = 0; i < cell->count; i++)
        text_format(&text, i ? ",%d" : "%d", first[i]);
    return text_string(&text);
}

static const char *band_text(Arena *arena, const GridSide *side, int band, const char *ellipsis) {
    sg_range range = side->bands.at[band];
    if (side->dim < 0 || band == side->bands.elided)
        return side->dim < 0 ? "" : ellipsis;
    return arena_format(arena, "%" PRId64 ":%" PRId64, range.start, range.end);
}

static int widen(int width, const char *text) {
    return (int)max_of(width, (int64_t)display_width(text));
}

// Returns the width of the whole grid.
static int label_cells(Grid *grid) {
    Arena *arena = grid->page->out->arena;
    for (int row = 0; row < grid->rows.bands.count; row++)
        grid->margin = widen(grid->margin, band_text(arena, &grid->rows, row, "⋮"));
    int total = grid->margin + 4;
    for (int column = 0; column < grid->columns.bands.count; column++) {
        int width = widen(0, band_text(arena, &grid->columns, column, "…"));
        for (int row = 0; row < grid->rows.bands.count; row++) {
            Cell *cell = &grid->cells[row][column];
            cell->label = column == grid->columns.bands.elided ? "…"
                          : row == grid->rows.bands.elided     ? "⋮"
                                                               : holders_text(arena, cell);
            width = widen(width, cell->label);
        }
        grid->widths[column] = width;
        total += width + 3;
    }
    return total;
}

static void add_padded(Text *out, const char *text, int width, bool right) {
    int padding = width - (int)display_width(text);
    text_format(out, "%*s%s%*s", right ? padding : 0, "", text, right ? 0 : padding, "");
}

static void draw_rule(const Grid *grid, const char *left, const char *middle, const char *right) {
    Text *out = grid->page->out;
    text_format(out, "  %*s ", grid->margin, "");
    for (int column = 0; column < grid->columns.bands.count; column++) {
        text_add(out, column ? middle : left);
        for (int i = 0; i < grid->widths[column] + 2; i++)
            text_add(out, "─");
    }
    text_format(out, "%s\n", right);
}

static void draw_row(const Grid *grid, int row) {
    static const int backgrounds[] = {153, 223, 151, 218, 183, 229, 159, 216, 147, 193, 225};
    Text *out = grid->page->out;
    add_padded(out, band_text(out->arena, &grid->rows, row, "⋮"), grid->margin + 2, true);
    text_add(out, " │");
    for (int column = 0; column < grid->columns.bands.count; column++) {
        const Cell *cell = &grid->cells[row][column];
        bool painted = grid->page->colour && row != grid->rows.bands.elided &&
                       column != grid->columns.bands.elided;
        if (painted)
            text_format(out, "\033[30;48;5;%dm",
                        backgrounds[(size_t)cell->first[0] % COUNT_OF(backgrounds)]);
        text_char(out, ' ');
        add_padded(out, cell->label, grid->widths[column] + 1, false);
        text_add(out, painted ? "\033[0m│" : "│");
    }
    text_char(out, '\n');
}

static void draw_headings(const Grid *grid) {
    Text *out = grid->page->out;
    text_add(out, "\n  ");
    if (grid->rows.dim >= 0)
        text_format(out, "Dimension %d down, %d across", grid->rows.dim, grid->columns.dim);
    else
        text_add(out, "Dimension 0 across");
    for (int dim = 0; dim < grid->layout->shape->dim_count; dim++)
        if (is_hidden_split(grid, dim))
            text_format(out, ", %d at index 0", dim);
    text_format(out, "; in each block, the ranks that hold it:\n  %*s", grid->margin, "");
    for (int column = 0; column < grid->columns.bands.count; column++) {
        const char *label = band_text(out->arena, &grid->columns, column, "…");
        bool last = column == grid->columns.bands.count - 1;
        text_add(out, "   ");
        add_padded(out, label, last ? widen(0, label) : grid->widths[column], false);
    }
    text_char(out, '\n');
}

void grid_draw(Page *page, const Layout *layout) {
    if (!layout->shape->dim_count || !layout->local_numel)
        return;
    Grid grid;
    for (int most = MOST_COLUMNS;;) {
        grid = (Grid){.page = page, .layout = layout};
        choose_dims(&grid);
        cut_side(&grid, &grid.rows, MOST_ROWS);
        cut_side(&grid, &grid.columns, most);
        find_holders(&grid);
        int width = label_cells(&grid), count = grid.columns.bands.count;
        if (width <= WIDEST_GRID || count <= 3)
            break;
        most = (int)max_of(3, count * WIDEST_GRID / width);
    }
    draw_headings(&grid);
    for (int row = 0; row < grid.rows.bands.count; row++) {
        draw_rule(&grid, row ? "├" : "┌", row ? "┼" : "┬", row ? "┤" : "┐");
        draw_row(&grid, row);
    }
    draw_rule(&grid, "└", "┴", "┘");
}
