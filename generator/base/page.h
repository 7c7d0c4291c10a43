// Headings, lines and tables, laid out for a terminal or as Markdown. Everything given is plain
// text, in which backticks mark names; nothing in it can become markup or steer a terminal.
#pragma once

#include "base/text.h"
#include "base/vec.h"

#include <stdbool.h>

typedef struct Page {
    Text *out;
    bool markdown, colour;
    int columns; // of its terminal, for drawings
} Page;

// Starts a section, after a blank line unless it is the first.
void page_heading(Page *page, const char *format, ...) PRINTF_LIKE(2, 3);

// A line under the heading: an item of a list, in Markdown.
void page_line(Page *page, const char *format, ...) PRINTF_LIKE(2, 3);

typedef struct Table {
    Arena *arena;
    const char *columns; // one letter each: `l`eft or `r`ight aligned
    Strings cells;       // row by row, from the headings on
} Table;

#define TABLE_ROW(table, ...)                                                                      \
    table_cells(table, (const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__})))

void table_cells(Table *table, const char *const *cells, size_t count);

// Leaves out the columns that are empty below the heading.
void page_table(Page *page, const Table *table);

// `name` in backticks. In a terminal, a cell that is one name shows without them.
const char *quoted(Arena *arena, const char *name);

// The columns that UTF-8 text takes, at one per character.
size_t display_width(const char *text);
