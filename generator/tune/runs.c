#include "tune/runs.h"

#include "base/file.h"
#include "base/text.h"
#include "base/words.h"
#include "syntax/yaml_source.h"

#include <csv.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

enum { LARGEST_TABLE = 16 << 20, MOST_COLUMNS = 16384 };

typedef struct TableReader {
    Arena *arena;
    Diag *diag;
    char delimiter;
    Source line, last_row;   // the latter is the line on which a row last ended
    Strings headings, cells; // `cells` is of the row so far
    size_t plan, seconds;    // columns
    MeasuredRuns *runs;
    bool failed;
} TableReader;

static bool find_column(const TableReader *reader, const char *name, size_t *column) {
    for (*column = 0; *column < reader->headings.count; ++*column)
        if (strcasecmp(reader->headings.at[*column], name) == 0)
            return true;
    fail(reader->diag, reader->line, TAG_SYNTAX, "the first row names no column `%s`", name);
    return diag_note(reader->diag,
                     "the columns are `plan`, `seconds`, and one for each dim or axis");
}

static bool read_headings(TableReader *reader) {
    Strings headings = reader->headings = reader->cells;
    if (headings.count > MOST_COLUMNS)
        return fail(reader->diag, reader->line, TAG_LIMIT, "over the limit of %d columns",
                    MOST_COLUMNS);
    EACH (heading, headings)
        for (const char **other = headings.at; **heading && other < heading; other++)
            if (strcmp(*other, *heading) == 0)
                return fail(reader->diag, reader->line, TAG_SYNTAX, "two columns are named `%s`",
                            *heading);
    return find_column(reader, "plan", &reader->plan) &&
           find_column(reader, "seconds", &reader->seconds);
}

// Where commas part the cells, `1,500` may be a thousand and a half, and so may `1.500` where
// semicolons do.
static bool check_mark(const TableReader *reader, const char *cell, char mark) {
    const char *at = strchr(cell, mark);
    return !at || mark != (reader->delimiter == ';' ? '.' : ',') || strlen(at) != 4 ||
           *cell == '0' || at - cell > 3 ||
           fail(reader->diag, reader->line, TAG_SYNTAX,
                "the %s in `%s` may mark thousands or decimals; write %s, or neither",
                mark == ',' ? "comma" : "point", cell, mark == ',' ? "a point" : "a comma");
}

static bool read_seconds(const TableReader *reader, const char *cell, double *seconds) {
    char *number = arena_string(reader->arena, cell, strlen(cell)), *comma = strchr(number, ','),
         *end;
    if (!check_mark(reader, cell, ','))
        return false;
    if (comma)
        *comma = '.';
    *seconds = strtod(number, &end);
    return (!*end && isfinite(*seconds) && *seconds > 0) ||
           fail(reader->diag, reader->line, TAG_SYNTAX,
                "`seconds` must be a positive number without a unit, not `%s`", cell);
}

// A column of whole numbers may be saved as `8.0`, or `8,0`. NULL after an error.
static const char *define_text(const TableReader *reader, const char *name, const char *cell) {
    size_t digits = strspn(cell, "0123456789"), length = strlen(cell);
    char *number = arena_string(reader->arena, cell, length), *mark = number + digits;
    if (digits && (*mark == '.' || *mark == ',') && !mark[1 + strspn(mark + 1, "0123456789")]) {
        if (!check_mark(reader, cell, *mark))
            return NULL;
        *mark = mark[1 + strspn(mark + 1, "0")] ? '.' : '\0';
    }
    return arena_format(reader->arena, "%s=%s", name, number);
}

// An empty cell leaves the plan's own value, and a column without a heading is a remark.
static bool read_run(TableReader *reader) {
    Strings *cells = &reader->cells;
    while (cells->count < reader->headings.count)
        PUSH(reader->arena, *cells, "");
    for (size_t i = reader->headings.count; i < cells->count; i++)
        if (*cells->at[i])
            return fail(reader->diag, reader->line, TAG_SYNTAX,
                        "this row has more cells than the first, which has %zu",
                        reader->headings.count);
    const char *table = reader->line.file->path, *plan = cells->at[reader->plan];
    const char *slash = *plan == '/' ? NULL : strrchr(table, '/');
    if (!*plan)
        return fail(reader->diag, reader->line, TAG_SYNTAX, "this row names no plan");
    if (reader->runs->count == MOST_RUNS)
        return fail(reader->diag, reader->line, TAG_LIMIT, "over the limit of %d runs", MOST_RUNS);
    MeasuredRun run = {
        arena_format(reader->arena, "%.*s%s", slash ? (int)(slash + 1 - table) : 0, table, plan),
        .source = reader->line};
    if (!read_seconds(reader, cells->at[reader->seconds], &run.seconds))
        return false;
    for (size_t i = 0; i < reader->headings.count; i++)
        if (i != reader->plan && i != reader->seconds && *reader->headings.at[i] && *cells->at[i]) {
            const char *define = define_text(reader, reader->headings.at[i], cells->at[i]);
            if (!define)
                return false;
            PUSH(reader->arena, run.defines, define);
        }
    PUSH(reader->arena, *reader->runs, run);
    return true;
}

static void end_cell(void *text, size_t length, void *context) {
    TableReader *reader = context;
    PUSH(reader->arena, reader->cells, arena_string(reader->arena, length ? text : "", length));
}

static void end_row(int last, void *context) {
    (void)last;
    TableReader *reader = context;
    bool is_blank = true;
    EACH (cell, reader->cells)
        is_blank &= !**cell;
    if (!is_blank && !reader->failed && *reader->cells.at[0] != '#' &&
        !after_prefix(reader->cells.at[0], "sep="))
        reader->failed = !(reader->headings.count ? read_run : read_headings)(reader);
    reader->cells = (Strings){0};
    reader->last_row = reader->line;
}

// The first that the row of headings has.
static char find_delimiter(const char *text) {
    for (text += strspn(text, " \r\n"); text[*text == '"'] == '#'; text += strspn(text, " \r\n"))
        text += strcspn(text, "\r\n");
    const char *first = strpbrk(text, ",;\t");
    return (char)(first ? *first : ',');
}

bool runs_read(Arena *arena, Diag *diag, const char *path, MeasuredRuns *runs) {
    SourceFile *file = file_read(arena, diag, path, LARGEST_TABLE, NOWHERE);
    if (file && after_prefix(file->text, "PK\3\4"))
        return fail(diag, (Source){.file = file}, TAG_SYNTAX, "this is a workbook; save it as CSV");
    if (!file || !source_decode(arena, diag, file))
        return false;
    TableReader reader = {arena,        diag,         find_delimiter(file->text),
                          {file, 0, 1}, {file, 0, 1}, .runs = runs};
    struct csv_parser parser;
    csv_init(&parser, 0);
    csv_set_delim(&parser, (unsigned char)reader.delimiter);
    // Line by line, so that errors have one.
    for (const char *at = file->text; *at && !reader.failed;) {
        size_t length = strcspn(at, "\r\n");
        length += after_prefix(at + length, "\r\n") ? 2 : at[length] != '\0';
        reader.line.line++;
        if (csv_parse(&parser, at, length, end_cell, end_row, &reader) < length)
            out_of_memory(arena);
        at += length;
    }
    csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
    if (csv_fini(&parser, end_cell, end_row, &reader) && !reader.failed) {
        reader.last_row.line++;
        reader.failed = !fail(diag, reader.last_row, TAG_SYNTAX, "a quote is never closed");
    }
    csv_free(&parser);
    return !reader.failed &&
           (runs->count || fail(diag, (Source){.file = file}, TAG_SYNTAX, "the table has no runs"));
}
