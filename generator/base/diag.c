#include "base/diag.h"

#include <string.h>
#include <unistd.h>

// A generated plan can be one line of megabytes; only this much around the caret is quoted.
enum { QUOTED_BEFORE = 100, QUOTED_AFTER = 60 };

// Each quote costs a pass over the file.
enum { MOST_QUOTES = 100 };

static void record(Diag *diag, Diagnostic diagnostic, const char *format, va_list args)
    PRINTF_LIKE(3, 0);

static void record(Diag *diag, Diagnostic diagnostic, const char *format, va_list args) {
    diagnostic.message = arena_vformat(diag->arena, format, args);
    PUSH(diag->arena, diag->list, diagnostic);
}

bool fail(Diag *diag, Source source, Tag tag, const char *format, ...) {
    va_list args;
    va_start(args, format);
    record(diag, (Diagnostic){.is_error = true, .tag = tag, .source = source}, format, args);
    va_end(args);
    return false;
}

void warn(Diag *diag, Source source, Tag tag, const char *format, ...) {
    va_list args;
    va_start(args, format);
    record(diag, (Diagnostic){.tag = tag, .source = source}, format, args);
    va_end(args);
}

void inform(Diag *diag, Source source, Tag tag, const char *format, ...) {
    va_list args;
    va_start(args, format);
    record(diag, (Diagnostic){.is_note = true, .tag = tag, .source = source}, format, args);
    va_end(args);
}

static bool add_remark(Diag *diag, const char *kind, const char *remark) {
    Diagnostic *latest = &diag->list.at[diag->list.count - 1];
    PUSH(diag->arena, latest->remarks, arena_format(diag->arena, "%s: %s", kind, remark));
    return false;
}

bool diag_note(Diag *diag, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *remark = arena_vformat(diag->arena, format, args);
    va_end(args);
    return add_remark(diag, "note", remark);
}

bool diag_help(Diag *diag, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *remark = arena_vformat(diag->arena, format, args);
    va_end(args);
    return add_remark(diag, "help", remark);
}

const char *tag_name(Tag tag) {
    static const char *const names[] = {
        "io",     "syntax",      "name",  "shape", "layout", "needs-communication",
        "memory", "unsupported", "limit", "usage"};
    return names[tag];
}

Source source_located(Source source) {
    const SourceFile *file = source.file;
    return file && file->locate && source.line ? file->locate(file->context, source) : source;
}

const char *source_text(Arena *arena, Source source) {
    if (!source.file)
        return "the command line";
    if (!source.line)
        return source.file->path;
    return arena_format(arena, "%s:%u", source.file->path, source_located(source).line);
}

static bool ends_line(char c) {
    return c == '\n' || c == '\r';
}

// NULL when the file is shorter than that.
static const char *find_line(const SourceFile *file, uint32_t line) {
    const char *at = file->text, *end = at + file->size;
    for (; at < end && line > 1; at++)
        line -= *at == '\n' || (*at == '\r' && (at + 1 == end || at[1] != '\n'));
    return line == 1 ? at : NULL;
}

// Control characters in a file must not reach the terminal.
static void print_char(char c, FILE *out) {
    fputc(c == '\t' ? ' ' : (unsigned char)c < ' ' || c == '\x7f' ? '?' : c, out);
}

static void print_line(const char *text, FILE *out) {
    for (; *text; text++)
        print_char(*text, out);
}

static void quote_source(Source source, FILE *out) {
    const char *at = find_line(source.file, source.line);
    if (!at)
        return;
    const char *end = source.file->text + source.file->size;
    uint32_t caret = source.column ? source.column : 1;
    uint32_t first = caret > QUOTED_BEFORE ? caret - QUOTED_BEFORE : 1, column = 0;
    int margin = fprintf(out, "%5u |", source.line);
    fputc(' ', out);
    for (; at < end && !ends_line(*at); at++) {
        column += (*at & 0xc0) != 0x80;
        if (column >= first && column <= caret + QUOTED_AFTER)
            print_char(*at, out);
    }
    fprintf(out, "\n%*s %*s\n", margin, "|", (int)(caret - first + 1), "^");
}

static void print_one(const Diagnostic *diagnostic, bool colour, bool quotes, FILE *out) {
    Source source = source_located(diagnostic->source);
    print_line(source.file ? source.file->path : "shardgen", out);
    if (source.line)
        fprintf(out, ":%u:%u", source.line, source.column);
    const char *paint = diagnostic->is_error ? "\033[1;31m" : "\033[1;35m";
    const char *kind = diagnostic->is_error ? "error" : diagnostic->is_note ? "note" : "warning";
    fprintf(out, ": %s%s:%s ", colour ? paint : "", kind, colour ? "\033[0m" : "");
    print_line(diagnostic->message, out);
    fprintf(out, " [%s]\n", tag_name(diagnostic->tag));
    if (quotes && source.line && source.file && source.file->text)
        quote_source(source, out);
    EACH (remark, diagnostic->remarks) {
        print_line(*remark, out);
        fputc('\n', out);
    }
}

void diag_print(const Diag *diag, FILE *out) {
    bool colour = isatty(fileno(out));
    EACH (diagnostic, diag->list)
        print_one(diagnostic, colour, diagnostic - diag->list.at < MOST_QUOTES, out);
}
