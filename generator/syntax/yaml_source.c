#include "syntax/yaml_source.h"

#include "syntax/lexer.h"

#include <iconv.h>
#include <stdlib.h>
#include <string.h>

static bool starts_with(const SourceFile *file, const char *bytes) {
    return file->size >= strlen(bytes) && memcmp(file->text, bytes, strlen(bytes)) == 0;
}

static bool convert_to_utf8(Arena *arena, Diag *diag, SourceFile *file) {
    if (starts_with(file, "\xef\xbb\xbf")) {
        file->text += 3;
        file->size -= 3;
    }
    if (!starts_with(file, "\xff\xfe") && !starts_with(file, "\xfe\xff"))
        return true;
    size_t left = file->size, room = file->size / 2 * 3;
    char *in = (char *)file->text, *text = NEW_ARRAY(arena, char, room + 1), *out = text;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        out_of_memory(arena); // whatever errno says: glibc hides why a converter did not load
    iconv(converter, &in, &left, &out, &room);
    iconv_close(converter);
    file->text = text;
    file->size = (size_t)(out - text);
    return !left || fail(diag, (Source){.file = file}, TAG_SYNTAX, "this is not valid UTF-16");
}

// libyaml refuses a tab on a blank line, before a comment and after a dash, where it indents
// nothing.
static void blank_harmless_tabs(char *text) {
    for (char *line = text; *line; line += strspn(line, "\r\n")) {
        size_t indent = strspn(line, " \t");
        if (strchr("#\r\n", line[indent]))
            memset(line, ' ', indent);
        else if (line[indent] == '-')
            memset(line + indent + 1, ' ', strspn(line + indent + 1, " \t"));
        line += strcspn(line, "\r\n");
    }
}

// Text pasted from a web page has no-break spaces for plain ones, and some of no width. Files that
// were joined have a byte order mark in the middle.
static void flatten_spaces(SourceFile *file, char *text) {
    char *out = text;
    for (const char *in = file->text; in < file->text + file->size; in++) {
        if (strncmp(in, "\u200b", 3) == 0 || strncmp(in, "\ufeff", 3) == 0) {
            in += 2;
            continue;
        }
        bool is_space = in[0] == '\xc2' && in[1] == '\xa0';
        *out++ = (char)(is_space ? ' ' : *in);
        in += is_space;
    }
    file->text = text;
    file->size = (size_t)(out - text);
}

// Of `\ud83d`; otherwise 0.
static long escaped_unit(const char *at) {
    char digits[5] = {0};
    if (strncmp(at, "\\u", 2) != 0 ||
        strspn(strncpy(digits, at + 2, 4), "0123456789abcdefABCDEF") < 4)
        return 0;
    return strtol(digits, NULL, 16);
}

// JSON spells a character past U+FFFF as two escapes, and YAML as one.
static void join_surrogates(SourceFile *file, char *text) {
    char *out = text;
    for (const char *in = file->text, *end = in + file->size; in < end;) {
        long high = escaped_unit(in) - 0xd800,
             low = high >= 0 && high < 0x400 ? escaped_unit(in + 6) - 0xdc00 : -1;
        if (low >= 0 && low < 0x400) {
            out += sprintf(out, "\\U%08lx", 0x10000 + (high << 10 | low));
            in += 12;
            continue;
        }
        if (in[0] == '\\' && in[1] == '\\')
            *out++ = *in++;
        *out++ = *in++;
    }
    file->text = text;
    file->size = (size_t)(out - text);
}

bool source_decode(Arena *arena, Diag *diag, SourceFile *file) {
    if (!convert_to_utf8(arena, diag, file))
        return false;
    if (file->text[strspn(file->text, " \t\r\n")] == '{' && strstr(file->text, "\\u"))
        join_surrogates(file, NEW_ARRAY(arena, char, file->size + 1));
    if (strpbrk(file->text, "\t\xa0\x8b\xbf")) {
        char *text = NEW_ARRAY(arena, char, file->size + 1);
        flatten_spaces(file, text);
        blank_harmless_tabs(text);
    }
    return true;
}

Source source_at_mark(const SourceFile *file, yaml_mark_t mark) {
    return (Source){file, (uint32_t)mark.line + 1, (uint32_t)mark.column + 1};
}

const char *cursor_seek(TextCursor *cursor, yaml_mark_t mark) {
    for (; cursor->index < mark.index && *cursor->at; cursor->index++)
        while ((*++cursor->at & 0xc0) == 0x80)
            ;
    return cursor->at;
}

bool diag_help_quotes(Diag *diag) {
    return diag_help(diag, "put quotes around text that starts with `*`, `[`, `{` or a backtick, "
                           "and around an item of [...] or {...} that holds brackets or quotes");
}

static bool fail_encoding(Diag *diag, const SourceFile *file, const yaml_parser_t *parser) {
    const char *end = file->text + parser->problem_offset;
    fail(diag, source_after((Source){file, 1, 1}, file->text, end), TAG_SYNTAX,
         "this is not UTF-8 text: %s", parser->problem);
    if (strlen(file->text) < file->size)
        diag_note(diag, "it has zero bytes, as UTF-32 does, or UTF-16 without a byte order mark");
    return diag_help(diag, "save the file as UTF-8");
}

static bool has_line_starting(const SourceFile *file, const char *start) {
    for (const char *at = file->text; *(at += strspn(at, " \t\r\n")); at += strcspn(at, "\r\n"))
        if (strncmp(at, start, strlen(start)) == 0)
            return true;
    return false;
}

// `at` is the text where the parser stopped.
static bool advise(Diag *diag, const SourceFile *file, const yaml_parser_t *parser,
                   const char *at) {
    const char *context = parser->context ? parser->context : "";
    bool starts_earlier = *context && parser->context_mark.line != parser->problem_mark.line;
    if (has_line_starting(file, "<<<<<<<"))
        return diag_help(diag, "resolve the merge conflict that starts at `<<<<<<<`");
    if (has_line_starting(file, "```"))
        return diag_help(diag, "remove the lines of ``` that Markdown puts around code");
    if (has_line_starting(file, "//"))
        return diag_help(diag, "a comment starts with `#`, not `//`");
    if (strstr(context, "simple key"))
        return diag_help(diag, "write `key: value` or `- item`, each with its space");
    if (*at == ',' && strstr(context, "block"))
        return diag_help(diag, "drop the comma, or keep the braces around a pasted dict");
    if (starts_earlier)
        diag_note(diag, "%s that starts at %s", context,
                  source_text(diag->arena, source_at_mark(file, parser->context_mark)));
    if (*at == ':' && !*context)
        return diag_help(diag, "check this line's indent; a mapping within a line needs braces, "
                               "and text that holds `: ` needs quotes");
    if (starts_earlier && strstr(context, "flow"))
        diag_help(diag, "look for a missing comma or closing bracket");
    else if (starts_earlier)
        diag_help(diag, "items of one list or mapping must be indented alike");
    return diag_help_quotes(diag);
}

bool fail_in_yaml(Diag *diag, const SourceFile *file, const yaml_parser_t *parser) {
    if (parser->error == YAML_MEMORY_ERROR)
        out_of_memory(diag->arena);
    if (parser->error == YAML_READER_ERROR)
        return fail_encoding(diag, file, parser);
    // A key without its colon is noticed only on the next line.
    bool lacks_colon = strstr(parser->problem, "expected ':'");
    Source source = source_at_mark(file, lacks_colon ? parser->context_mark : parser->problem_mark);
    const char *at = cursor_seek(&(TextCursor){.at = file->text}, parser->problem_mark);
    if (*at == '\t' || strstr(parser->problem, "a tab ")) {
        fail(diag, source, TAG_SYNTAX, "YAML does not allow a tab here");
        return diag_help(diag, "indent with spaces");
    }
    fail(diag, source, TAG_SYNTAX, "invalid YAML: %s", parser->problem);
    return advise(diag, file, parser, at);
}
