// Prints an import's tree as YAML, and notes where each node and each part of a statement lands.
#include "import/passes.h"
#include "syntax/lexer.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct YamlPrinter {
    Import *import;
    Text out;
    size_t marked; // the bytes of `out` that come before `here`
    Source here;
    bool quoting; // within single quotes
} YamlPrinter;

// The shortest text that gives the same number and is not taken for an integer.
static void print_real(Text *text, double real) {
    char digits[32] = "";
    for (int count = 15; isfinite(real) && (!*digits || strtod(digits, NULL) != real); count++)
        snprintf(digits, sizeof digits, "%.*g", count, real);
    text_add(text, isnan(real) ? "nan" : *digits ? digits : real < 0 ? "-inf" : "inf");
    text_add(text, *digits && !strpbrk(digits, ".e") ? ".0" : "");
}

void literal_print(Text *text, Value literal) {
    if (literal.kind == VALUE_STRING)
        text_format(text, "\"%s\"", literal.string);
    else if (literal.kind == VALUE_REAL)
        print_real(text, literal.real);
    else if (literal.kind != VALUE_INT)
        text_add(text, !literal.kind ? "None" : literal.integer ? "true" : "false");
    else if (literal.integer == INT64_MIN) // a minus sign is an operator, and this has no opposite
        text_add(text, "-9223372036854775807 - 1");
    else
        text_int(text, literal.integer);
}

static void mark(YamlPrinter *printer, Source source) {
    const char *text = text_string(&printer->out);
    printer->here = source_after(printer->here, text + printer->marked, text + printer->out.count);
    printer->marked = printer->out.count;
    printer->import->places[source.line] = printer->here;
}

static void print_text(YamlPrinter *printer, const char *text) {
    for (const char *quote; printer->quoting && (quote = strchr(text, '\'')); text = quote + 1) {
        text_bytes(&printer->out, text, (size_t)(quote - text));
        text_add(&printer->out, "''");
    }
    text_add(&printer->out, text);
}

static void print_name(YamlPrinter *printer, const char *name) {
    const char *backtick = is_name(name) ? "" : "`";
    text_add(&printer->out, backtick);
    print_text(printer, name);
    text_add(&printer->out, backtick);
}

// A keyword argument is at its keyword, unless it is a call.
static void print_expr(YamlPrinter *printer, const Expr *expr) {
    Text *out = &printer->out;
    mark(printer, expr->source);
    if (expr->keyword)
        text_format(out, "%s=", expr->keyword);
    if (expr->kind != EXPR_LITERAL && expr->literal.kind == VALUE_STRING) { // see fill_size()
        print_text(printer, expr->literal.string);
        return;
    }
    if (expr->kind == EXPR_LITERAL && expr->literal.kind == VALUE_STRING) {
        print_text(printer, arena_format(out->arena, "\"%s\"", expr->literal.string));
    } else if (expr->kind == EXPR_LITERAL) {
        literal_print(out, expr->literal);
    } else if (expr->name) {
        print_name(printer, expr->name);
    }
    if (expr->kind != EXPR_CALL && expr->kind != EXPR_LIST)
        return;
    text_char(out, expr->name ? '(' : '[');
    EACH (operand, expr->operands) {
        text_add(out, operand == expr->operands.at ? "" : ", ");
        print_expr(printer, *operand);
    }
    text_char(out, expr->name ? ')' : ']');
}

static void print_unquoted(YamlPrinter *printer, const Node *node) {
    const Statement *statement = node->statement;
    mark(printer, node->source);
    print_text(printer, node->text);
    if (!statement)
        return;
    EACH (target, statement->targets) {
        text_add(&printer->out, target == statement->targets.at ? "" : ", ");
        print_name(printer, *target);
    }
    text_add(&printer->out, statement->unpacks && statement->targets.count == 1 ? ", = " : " = ");
    print_expr(printer, statement->value);
}

// Prints it bare, and again in quotes if YAML might not take that as it is.
static void print_scalar(YamlPrinter *printer, const Node *node, bool in_flow) {
    mark(printer, node->source);
    size_t start = printer->marked;
    Source here = printer->here;
    print_unquoted(printer, node);
    const char *at = printer->out.at + start;
    const char *signs = node->statement ? "._ =()[],\"+-*/`" : in_flow ? "._ ()+-*/" : "._";
    bool plain = (in_flow ? isalnum : isalpha)((unsigned char)*at) || *at == '_';
    for (; plain && *at; at++)
        plain = isalnum((unsigned char)*at) || strchr(signs, *at);
    if (plain)
        return;
    printer->out.count = printer->marked = start;
    printer->here = here;
    printer->quoting = true;
    text_char(&printer->out, '\'');
    print_unquoted(printer, node);
    text_char(&printer->out, '\'');
    printer->quoting = false;
}

// On the rest of the line.
static void print_node(YamlPrinter *printer, const Node *node, bool in_flow) {
    if (node->kind == NODE_SCALAR) {
        print_scalar(printer, node, in_flow);
        return;
    }
    mark(printer, node->source);
    text_char(&printer->out, node->kind == NODE_LIST ? '[' : '{');
    EACH (entry, *node) {
        text_add(&printer->out, entry == node->at ? "" : ", ");
        if (entry->key) {
            print_scalar(printer, entry->key, true);
            text_add(&printer->out, ": ");
        }
        print_node(printer, entry->value, true);
    }
    text_char(&printer->out, node->kind == NODE_LIST ? ']' : '}');
}

static void print_section(YamlPrinter *printer, const Entry *section) {
    Text *out = &printer->out;
    print_scalar(printer, section->key, false);
    if (section->value->is_flow) {
        text_add(out, ": ");
        print_node(printer, section->value, false);
        text_char(out, '\n');
        return;
    }
    text_add(out, ":\n");
    mark(printer, section->value->source);
    EACH (entry, *section->value) {
        text_add(out, entry->key ? "  " : "  - ");
        if (entry->key) {
            print_scalar(printer, entry->key, false);
            text_add(out, ": ");
        }
        print_node(printer, entry->value, false);
        text_char(out, '\n');
    }
    if (strcmp(section->key->text, "dims") == 0)
        EACH (guard, printer->import->model.guards)
            text_format(out, "  # The export holds only where %s\n", guard->text);
}

const SourceFile *import_text(Import *import) {
    if (import->places)
        return &import->printed;
    Arena *arena = import->model.arena;
    import->places = NEW_ARRAY(arena, Source, import->model.source_count + 1);
    YamlPrinter printer = {import, {.arena = arena}, .here = {&import->printed, 1, 1}};
    mark(&printer, import->root->source);
    EACH (section, *import->root)
        print_section(&printer, section);
    import->printed = (SourceFile){import->file.path, printer.out.at, .size = printer.out.count};
    return &import->printed;
}

// A scalar that is parsed later, such as a size, has its own parts' columns counted from 1.
Source locate_printed(void *import, Source source) {
    import_text(import);
    Source place = ((const Import *)import)->places[source.line];
    place.column += source.column - 1;
    return place;
}
