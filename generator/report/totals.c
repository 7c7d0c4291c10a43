#include "report/totals.h"

#include "base/units.h"

typedef struct Figure {
    const char *name;
    double value;
    const char *text;
} Figure;

typedef struct Figures {
    Figure at[5];
} Figures;

static Figures figures_of(Arena *arena, const Totals *totals) {
    return (Figures){{
        {"estimated time", totals->seconds, seconds_text(arena, totals->seconds)},
        {"traffic", (double)totals->comm_bytes, bytes_text(arena, totals->comm_bytes)},
        {"peak memory", (double)totals->peak_bytes, bytes_text(arena, totals->peak_bytes)},
        {"parameters", (double)totals->param_bytes, bytes_text(arena, totals->param_bytes)},
        {"matrix work", (double)totals->matmul_flops, flops_text(arena, totals->matmul_flops)},
    }};
}

void totals_describe(Page *page, const Totals *totals) {
    Figures figures = figures_of(page->out->arena, totals);
    Table table = {.arena = page->out->arena, .columns = "lr"};
    TABLE_ROW(&table, "", "per device");
    for (size_t i = 0; i < COUNT_OF(figures.at); i++)
        TABLE_ROW(&table, figures.at[i].name, figures.at[i].text);
    page_table(page, &table);
}

void totals_compare(Page *page, const char *first_heading, const Totals *first,
                    const char *second_heading, const Totals *second) {
    Arena *arena = page->out->arena;
    Figures before = figures_of(arena, first), after = figures_of(arena, second);
    Table table = {.arena = arena, .columns = "lrrr"};
    TABLE_ROW(&table, "", first_heading, second_heading, "change");
    for (size_t i = 0; i < COUNT_OF(before.at); i++)
        TABLE_ROW(&table, before.at[i].name, before.at[i].text, after.at[i].text,
                  change_text(arena, before.at[i].value, after.at[i].value));
    page_table(page, &table);
}
