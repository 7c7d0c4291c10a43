// Turns sympy's `srepr` of a size into the plan language. It keeps the form, and leaves it to the
// front end to work out, since a plan may change the sizes' bounds:
//
//     Add(Mul(Integer(2), Max(Integer(1), Symbol('s7'))), Integer(-1))     2 * max(1, $) - 1
#include "base/words.h"
#include "import/pt2/decoder.h"

#include <string.h>

// How tightly a text binds.
typedef enum Tightness { LOOSE, PRODUCT, ATOM } Tightness;

static const struct Form {
    const char *functions, *opening, *sign;
    Tightness own, first, rest; // and what its operands need
    bool is_binary;
} forms[] = {
    {"Add", "", " + ", LOOSE, PRODUCT, PRODUCT, false},
    {"Mul", "", " * ", PRODUCT, PRODUCT, ATOM, false},
    {"Pow PowByNatural", "", " ** ", PRODUCT, ATOM, ATOM, true},
    {"FloorDiv CleanDiv", "", " // ", LOOSE, ATOM, ATOM, true},
    {"Max", "max(", ", ", ATOM, LOOSE, LOOSE, true},
    {"Min", "min(", ", ", ATOM, LOOSE, LOOSE, true},
};

static const char *spell(Arena *arena, const Expr *expr, Tightness needed);

static const char *spell_operands(Arena *arena, const Expr *call, const struct Form *form) {
    Text text = {.arena = arena};
    text_add(&text, form->opening);
    EACH (operand, call->operands) {
        bool is_first = operand == call->operands.at;
        const char *part = spell(arena, *operand, is_first ? form->first : form->rest);
        if (!part)
            return NULL;
        bool subtracts = !is_first && *part == '-' && !strcmp(call->name, "Add");
        text_add(&text, is_first ? "" : subtracts ? " - " : form->sign);
        text_add(&text, part + (!subtracts ? 0 : after_prefix(part, "-1 * ") ? 5 : 1));
    }
    text_add(&text, *form->opening ? ")" : "");
    return text.at;
}

static const char *spell(Arena *arena, const Expr *expr, Tightness needed) {
    if (expr->kind != EXPR_CALL || !expr->operands.count)
        return NULL;
    const Expr *first = expr->operands.at[0];
    if (!strcmp(expr->name, "Symbol"))
        return first->literal.kind == VALUE_STRING ? SYMBOL_MARK : NULL;
    const char *text = NULL;
    Tightness own = ATOM;
    if (!strcmp(expr->name, "Integer")) {
        own = first->kind == EXPR_OPERATOR && !strcmp(first->name, "neg") ? PRODUCT : ATOM;
        Value digits = own == ATOM ? first->literal : first->operands.at[0]->literal;
        if (digits.kind == VALUE_INT)
            text = arena_format(arena, "%s%lld", own == ATOM ? "" : "-", (long long)digits.integer);
    }
    for (const struct Form *form = forms; form < forms + COUNT_OF(forms); form++)
        if (has_word(form->functions, ' ', expr->name) &&
            (!form->is_binary || expr->operands.count == 2)) {
            text = spell_operands(arena, expr, form);
            own = form->own;
        }
    return text && own < needed ? arena_format(arena, "(%s)", text) : text;
}

const char *formula_of(Arena *arena, const Expr *srepr) {
    return spell(arena, srepr, LOOSE);
}
