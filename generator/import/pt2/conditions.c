// An export's guards: its symbols' bounds, its `guards_code` and its assertions. They come in two
// notations, which one precedence-climbing parser reads into postfix code:
//
//     L['x'].size()[0] % 2 == 0                                   Python
//     Equality(Mod(Symbol('s77'), Integer(2)), Integer(0))        sympy's `srepr`
//     PUSH_SYMBOL, PUSH_NUMBER 2, DO_MODULO, PUSH_NUMBER 0, DO_EQUAL
#include "base/words.h"
#include "import/pt2/decoder.h"
#include "syntax/lexer.h"
#include "syntax/number.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { NEGATION = 3, SIGN = 7 };

// A truth value is 0 or 1, so `and` is a minimum.
static const struct {
    Operation operation;
    int precedence;
    const char *sign, *functions;
} spellings[] = {
    {DO_MAX, 1, "or", "Or Max max torch.sym_max"},
    {DO_MIN, 2, "and", "And Min min torch.sym_min"},
    {DO_LESS, 4, "<", "StrictLessThan"},
    {DO_AT_MOST, 4, "<=", "LessThan"},
    {DO_GREATER, 4, ">", "StrictGreaterThan"},
    {DO_AT_LEAST, 4, ">=", "GreaterThan"},
    {DO_EQUAL, 4, "==", "Equality"},
    {DO_UNEQUAL, 4, "!=", "Unequality"},
    {DO_ADD, 5, "+", "Add"},
    {DO_SUBTRACT, 5, "-", ""},
    {DO_MULTIPLY, 6, "*", "Mul"},
    {DO_DIVIDE, 6, "/", "Rational IntTrueDiv FloatTrueDiv"},
    {DO_FLOOR_DIVIDE, 6, "//", "FloorDiv CleanDiv"},
    {DO_MODULO, 6, "%", "Mod PythonMod"},
    {DO_POWER, 8, "**", "Pow PowByNatural FloatPow"},
    {DO_NOTHING, 0, "", "Integer ToFloat float torch.sym_float"},
    {DO_NOT, 0, "", "Not"},
    {DO_ABS, 0, "", "Abs abs"},
    {DO_FLOOR, 0, "", "FloorToInt math.floor"},
    {DO_CEIL, 0, "", "CeilToInt math.ceil"},
    {DO_TRUNC, 0, "", "TruncToInt math.trunc"},
    {DO_SQRT, 0, "", "math.sqrt torch._sym_sqrt"},
};

typedef struct ConditionParser {
    Arena *arena;
    const Decoder *decoder;
    const Map *arguments; // the decoder's, by name
    Lexer lexer;
    Token token;
    const char *word; // the token's text
    Text shown;       // the tokens before it
    Condition *condition;
    int depth;
} ConditionParser;

static void advance(ConditionParser *parser) {
    const char *end = parser->lexer.at;
    text_add(&parser->shown, parser->word);
    parser->token = lexer_next(&parser->lexer);
    text_add(&parser->shown, parser->token.kind && parser->token.text > end ? " " : "");
    parser->word = arena_string(parser->arena, parser->token.text, parser->token.length);
}

static bool accept(ConditionParser *parser, const char *word) {
    bool found = strcmp(parser->word, word) == 0;
    if (found)
        advance(parser);
    return found;
}

static bool emit(ConditionParser *parser, Instruction instruction) {
    PUSH(parser->arena, parser->condition->code, instruction);
    return true;
}

static bool parse_whole(ConditionParser *parser, const char *text);

// Whether it is more than a multiple of one symbol, and all its symbols may come to vary.
static bool is_compound(const SymbolicSize *size) {
    EACH (symbol, size->symbols)
        if ((*symbol)->hint <= 0)
            return false;
    return size->text && size->symbols.count && !size->real_hint.kind &&
           (size->symbols.count > 1 || !size->is_product || size->factor <= 0);
}

// Shows it in place of the text from `start` on.
static bool emit_size(ConditionParser *parser, const SymbolicSize *size, size_t start) {
    const Symbol *symbol = size->symbols.count == 1 ? size->symbols.at[0] : NULL;
    bool spaced = parser->shown.at[parser->shown.count - 1] == ' ';
    parser->shown.count = start;
    if (is_compound(size)) {
        ConditionParser inner = *parser;
        if (!parse_whole(&inner, size->text))
            return false;
        parser->shown = inner.shown;
    } else if (symbol && symbol->input && size->is_product && size->factor > 0) {
        if (size->factor == 1)
            text_add(&parser->shown, SYMBOL_MARK);
        else
            text_format(&parser->shown, "(%" PRId64 " * " SYMBOL_MARK ")", size->factor);
        emit(parser, (Instruction){PUSH_SYMBOL, (double)size->factor, (size_t)symbol->size.index});
    } else {
        double hint = size->real_hint.kind ? value_real(size->real_hint) : (double)size->hint;
        text_format(&parser->shown, "%.15g", hint);
        emit(parser, (Instruction){PUSH_NUMBER, .number = hint});
    }
    text_add(&parser->shown, spaced ? " " : "");
    return !size->from_data;
}

// `Symbol('s77', positive=True)`, from its first argument on.
static bool parse_symbol(ConditionParser *parser, size_t start) {
    const Token *id = &parser->token;
    Symbol *symbol = id->kind == TOKEN_STRING
                         ? map_find(&parser->decoder->symbols, id->text + 1, id->length - 2)
                         : NULL;
    while (parser->token.kind && !accept(parser, ")"))
        advance(parser);
    return symbol && symbol->hint > 0 &&
           emit_size(parser,
                     &(SymbolicSize){.hint = symbol->hint,
                                     .symbols = {&symbol, 1, 1},
                                     .is_product = true,
                                     .factor = 1},
                     start);
}

// PyTorch names an argument by its path, in lower case and with `_` for all else. The name of a
// `**kwargs` is left out, and a strict export counts the arguments instead.
static const Arg *find_argument(const ConditionParser *parser, const char *path,
                                size_t first_length) {
    if (strncmp(path, "flat_args_", first_length + 1) == 0) {
        size_t index = strtoul(path + first_length + 1, NULL, 10);
        return index < parser->decoder->model->arguments.count
                   ? &parser->decoder->model->arguments.at[index]
                   : NULL;
    }
    const Arg *arg = map_find_name(parser->arguments, path);
    return arg || !path[first_length] ? arg
                                      : map_find_name(parser->arguments, path + first_length + 1);
}

// `L['batch'].ids[0].size()[1]` or `L['n']`, after the `L`.
static bool parse_argument(ConditionParser *parser, size_t start) {
    Text path = {.arena = parser->arena};
    size_t first_length = 0;
    for (bool is_key; (is_key = accept(parser, "[")) || accept(parser, ".");) {
        size_t quotes = parser->token.kind == TOKEN_STRING;
        text_add(&path, path.count ? "_" : "");
        for (const char *at = parser->word + quotes; *at && at[quotes]; at++)
            text_char(&path, isalnum((unsigned char)*at) ? (char)tolower(*at) : '_');
        first_length = first_length ? first_length : path.count;
        advance(parser);
        if (is_key && !accept(parser, "]"))
            return false;
    }
    const size_t method = strlen("_size");
    bool is_tensor = path.count > method && strcmp(path.at + path.count - method, "_size") == 0 &&
                     accept(parser, "(");
    const char *name =
        arena_string(path.arena, text_string(&path), path.count - (is_tensor ? method : 0));
    const Arg *arg = first_length && first_length <= strlen(name)
                         ? find_argument(parser, name, first_length)
                         : NULL;
    if (!arg || arg->term.kind != (is_tensor ? TERM_VAR : TERM_SIZE))
        return false;
    if (!is_tensor)
        return emit_size(parser, arg->term.size, start);
    if (!accept(parser, ")") || !accept(parser, "[") || parser->token.kind != TOKEN_INTEGER)
        return false;
    long dim = strtol(parser->word, NULL, 10);
    const TensorType *type = arg->term.var->type;
    advance(parser);
    return accept(parser, "]") && dim < type->dim_count &&
           emit_size(parser, type->sizes[dim], start);
}

static bool parse_above(ConditionParser *parser, int precedence);

// After the `(`. A function of two takes any number, from the left.
static bool parse_call(ConditionParser *parser, Operation operation) {
    if (!parse_above(parser, 0))
        return false;
    if (operation >= DO_NOTHING)
        emit(parser, (Instruction){.operation = operation});
    while (operation < DO_NOTHING && accept(parser, ","))
        if (!parse_above(parser, 0) || !emit(parser, (Instruction){.operation = operation}))
            return false;
    return accept(parser, ")");
}

static bool parse_operand(ConditionParser *parser) {
    size_t start = parser->shown.count;
    const char *word = parser->word;
    int kind = parser->token.kind;
    advance(parser);
    if (kind == TOKEN_INTEGER || kind == TOKEN_REAL || strcmp(word, "math.inf") == 0)
        return emit(
            parser,
            (Instruction){PUSH_NUMBER, .number = strtod(kind == TOKEN_NAME ? "inf" : word, NULL)});
    if (kind == '(')
        return parse_call(parser, DO_NOTHING);
    if (kind == '-')
        return parse_above(parser, SIGN) && emit(parser, (Instruction){.operation = DO_NEGATE});
    if (strcmp(word, "not") == 0)
        return parse_above(parser, NEGATION) && emit(parser, (Instruction){.operation = DO_NOT});
    if (strcmp(word, "L") == 0)
        return parse_argument(parser, start);
    if (kind != TOKEN_NAME || !accept(parser, "("))
        return false;
    if (strcmp(word, "Symbol") == 0)
        return parse_symbol(parser, start);
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (has_word(spellings[i].functions, ' ', word))
            return parse_call(parser, spellings[i].operation);
    return false;
}

// An operand, and the operators after it that bind more tightly than `precedence`.
static bool parse_above(ConditionParser *parser, int precedence) {
    if (++parser->depth > DEEPEST_CONDITION || !parse_operand(parser))
        return false;
    for (size_t i = 0; i < COUNT_OF(spellings);) {
        Operation operation = spellings[i].operation;
        if (spellings[i].precedence <= precedence || !accept(parser, spellings[i].sign)) {
            i++;
            continue;
        }
        if (!parse_above(parser, spellings[i].precedence - (operation == DO_POWER)))
            return false;
        emit(parser, (Instruction){.operation = operation});
        i = 0;
    }
    parser->depth--;
    return true;
}

static bool parse_whole(ConditionParser *parser, const char *text) {
    parser->lexer = (Lexer){text, NOWHERE};
    parser->word = "";
    advance(parser);
    return parse_above(parser, 0) && parser->token.kind == TOKEN_END;
}

static void add_guard(Decoder *decoder, const Map *arguments, const char *text) {
    Arena *arena = decoder->arena;
    Condition guard = {.original = clean_name(arena, text, strlen(text))};
    ConditionParser parser = {arena, decoder, arguments, .shown.arena = arena, .condition = &guard};
    if (!parse_whole(&parser, text))
        guard.code.count = 0;
    guard.text = text_string(&parser.shown);
    PUSH(arena, decoder->model->guards, guard);
}

static bool is_about_data(const SymbolicSize *size) {
    EACH (symbol, size->symbols)
        if (!(*symbol)->input && !(*symbol)->hint)
            return true;
    return false;
}

void decode_guards(Decoder *decoder, const json_t *program) {
    Arena *arena = decoder->arena;
    Map arguments = {0};
    EACH (arg, decoder->model->arguments)
        *map_name_slot(arena, &arguments, arg->name) = arg;
    EACH (each, decoder->model->symbols) {
        Symbol *symbol = *each;
        const json_t *range =
            json_object_get(json_object_get(program, "range_constraints"), symbol->id);
        int64_t lower = json_integer_value(json_object_get(range, "min_val"));
        symbol->upper = json_integer_value(json_object_get(range, "max_val"));
        // PyTorch traces every size as if it were at least 2, yet runs the export on smaller ones.
        if (symbol->hint > 0 && lower > 2)
            add_guard(decoder, &arguments,
                      arena_format(arena, "Symbol('%s') >= %" PRId64, symbol->id, lower));
        if (symbol->hint > 0 && symbol->upper > 0)
            add_guard(decoder, &arguments,
                      arena_format(arena, "Symbol('%s') <= %" PRId64, symbol->id, symbol->upper));
    }
    const json_t *codes = json_object_get(program, "guards_code");
    for (size_t i = 0; i < json_array_size(codes); i++) {
        const char *code = json_string_value(json_array_get(codes, i));
        add_guard(decoder, &arguments, code ? code : "");
    }
    EACH (assertion, decoder->assertions)
        if ((*assertion)->text && !is_about_data(*assertion))
            add_guard(decoder, &arguments, (*assertion)->text);
}
