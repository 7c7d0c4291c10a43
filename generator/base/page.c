#include "base/page.h"

#include <string.h>

static void add_printable(Text *out, char c) {
    text_char(out, (char)((unsigned char)c < ' ' || c == '\x7f' ? '?' : c));
}

// The length of the name, backticks included, that starts `text`; 0 if none does.
static size_t name_length(const char *text) {
    const char *end = text[0] == '`' ? strchr(text + 1, '`') : NULL;
    return end && end > text + 1 && end[1] != '`' ? (size_t)(end - text) + 1 : 0;
}

// A table is cut into cells before its code spans are read, so there a bar is escaped inside them.
static void add_markdown(Text *out, const char *text, bool in_table) {
    for (size_t in_name = 0; *text; text++) {
        in_name = in_name ? in_name : name_length(text);
        if (in_name ? in_table && *text == '|' : strchr("\\`*_~[]<>&|#$@", *text) != NULL)
            text_char(out, '\\');
        add_printable(out, *text);
        in_name -= in_name > 0;
    }
}

static void add_text(Page *page, const char *text) {
    if (page->markdown)
        add_markdown(page->out, text, false);
    else
        for (; *text; text++)
            add_printable(page->out, *text);
}

static void paint(Page *page, const char *code) {
    if (page->colour && !page->markdown)
        text_format(page->out, "\033[%sm", code);
}

// Markdown needs a blank line between blocks.
static void end_block(Text *out) {
    if (out->count > 1 && out->at[out->count - 2] != '\n')
        text_char(out, '\n');
}

void page_heading(Page *page, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *heading = arena_vformat(page->out->arena, format, args);
    va_end(args);
    end_block(page->out);
    text_add(page->out, page->markdown ? "### " : "");
    paint(page, "1");
    add_text(page, heading);
    paint(page, "0");
    text_add(page->out, page->markdown ? "\n\n" : "\n");
}

void page_line(Page *page, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *line = arena_vformat(page->out->arena, format, args);
    va_end(args);
    text_add(page->out, page->markdown ? "- " : "  ");
    add_text(page, line);
    text_char(page->out, '\n');
}

void table_cells(Table *table, const char *const *cells, size_t count) {
    for (size_t i = 0; i < count; i++)
        PUSH(table->arena, table->cells, cells[i]);
}

const char *quoted(Arena *arena, const char *name) {
    return *name ? arena_format(arena, "`%s`", name) : "";
}

size_t display_width(const char *text) {
    size_t width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

static const char *terminal_cell(Arena *arena, const char *cell) {
    size_t length = strlen(cell);
    return length && name_length(cell) == length ? arena_string(arena, cell + 1, length - 2) : cell;
}

// 0 for a column that has nothing but its heading.
static size_t *column_widths(const Table *table, size_t columns) {
    // One very long name must not widen every other row.
    enum { WIDEST_COLUMN = 72 };
    size_t *widths = NEW_ARRAY(table->arena, size_t, columns);
    for (size_t i = table->cells.count; i-- > 0;) {
        size_t width = display_width(terminal_cell(table->arena, table->cells.at[i]));
        size_t *widest = &widths[i % columns];
        if (width > *widest && (i >= columns || *widest))
            *widest = width < WIDEST_COLUMN ? width : WIDEST_COLUMN;
    }
    return widths;
}

static void terminal_row(Page *page, const Table *table, const size_t *widths,
                         const char *const *cells) {
    size_t gap = 0;
    for (size_t column = 0; table->columns[column]; column++) {
        if (!widths[column])
            continue;
        const char *cell = terminal_cell(table->arena, cells[column]);
        size_t width = display_width(cell);
        size_t padding = widths[column] > width ? widths[column] - width : 0;
        bool right = table->columns[column] == 'r';
        gap += 2 + (right ? padding : 0);
        if (*cell) {
            text_format(page->out, "%*s", (int)gap, "");
            add_text(page, cell);
            gap = 0;
        }
        gap += right ? 0 : padding;
    }
}

// Without `cells`, the row under the headings.
static void markdown_row(Text *out, const Table *table, const size_t *widths,
                         const char *const *cells) {
    for (size_t column = 0; table->columns[column]; column++) {
        if (!widths[column])
            continue;
        text_add(out, "| ");
        add_markdown(out,
                     cells                           ? cells[column]
                     : table->columns[column] == 'r' ? "--:"
                                                     : "---",
                     true);
        text_char(out, ' ');
    }
    text_add(out, "|\n");
}

void page_table(Page *page, const Table *table) {
    size_t columns = strlen(table->columns);
    if (table->cells.count <= columns)
        return;
    const size_t *widths = column_widths(table, columns);
    if (page->markdown) {
        end_block(page->out);
        markdown_row(page->out, table, widths, table->cells.at);
        markdown_row(page->out, table, widths, NULL);
        for (size_t first = columns; first < table->cells.count; first += columns)
            markdown_row(page->out, table, widths, &table->cells.at[first]);
        end_block(page->out);
        return;
    }
    for (size_t first = 0; first < table->cells.count; first += columns) {
        if (!first)
            paint(page, "2");
        terminal_row(page, table, widths, &table->cells.at[first]);
        if (!first)
            paint(page, "0");
        text_char(page->out, '\n');
    }
}
