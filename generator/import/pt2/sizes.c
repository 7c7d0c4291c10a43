#include "import/pt2/sizes.h"

#include "syntax/expr.h"

#include <string.h>

const SymbolicSize *size_of_number(Sizes *sizes, int64_t number) {
    void **slot = map_slot(sizes->arena, &sizes->by_value, &number, sizeof number);
    if (!*slot)
        *slot = arena_copy(sizes->arena, &(SymbolicSize){.hint = number}, sizeof(SymbolicSize));
    return *slot;
}

static bool calls(const Expr *expr, const char *function) {
    return expr->kind == EXPR_CALL && strcmp(expr->name, function) == 0;
}

static Symbol *symbol_named(Sizes *sizes, const char *id) {
    void **slot = map_name_slot(sizes->arena, &sizes->symbols_by_id, id);
    if (!*slot)
        *slot = arena_copy(sizes->arena, &(Symbol){.id = id}, sizeof(Symbol));
    return *slot;
}

// An `srepr` has calls only, so this goes no deeper than brackets may nest.
static void collect_symbols(Sizes *sizes, const Expr *expr, SymbolicSize *size) {
    const Value *first = expr->operands.count ? &expr->operands.at[0]->literal : NULL;
    if (calls(expr, "Symbol") && first && first->kind == VALUE_STRING) {
        PUSH(sizes->arena, size->symbols, symbol_named(sizes, first->string));
    } else if (calls(expr, "Integer")) {
        size->factor = first && first->kind == VALUE_INT ? first->integer : 0;
    } else {
        size->is_product = size->is_product && calls(expr, "Mul");
        for (size_t i = 0; expr->kind == EXPR_CALL && i < expr->operands.count; i++)
            collect_symbols(sizes, expr->operands.at[i], size);
    }
}

const SymbolicSize *size_of_expression(Sizes *sizes, const char *text, SymbolicSize hints) {
    void **slot = map_name_slot(sizes->arena, &sizes->by_text, text);
    if (*slot)
        return *slot;
    // What sympy prints is Python, and within the plan language's part of it.
    const Expr *expr =
        parse_expression(sizes->arena, &(Diag){.arena = sizes->arena}, text, NOWHERE);
    if (!expr)
        return NULL;
    SymbolicSize size = hints;
    size.is_product = !size.real_hint;
    size.factor = 1;
    size.text = arena_string(sizes->arena, text, strlen(text));
    collect_symbols(sizes, expr, &size);
    return *slot = arena_copy(sizes->arena, &size, sizeof size);
}

bool size_resolve(const SymbolicSize *size, int64_t *factor, const Symbol **symbol) {
    *factor = size->hint;
    *symbol = NULL;
    EACH (part, size->symbols) {
        if (!(*part)->varies)
            continue;
        if (*symbol || !size->is_product || size->hint % (*part)->hint != 0)
            return false;
        *symbol = *part;
        *factor /= (*part)->hint;
    }
    return true;
}

bool size_print(Text *text, const SymbolicSize *size) {
    int64_t factor;
    const Symbol *symbol;
    if (!size_resolve(size, &factor, &symbol))
        return false;
    if (size->real_hint)
        text_add(text, size->real_hint);
    else if (!symbol || factor != 1)
        text_int(text, factor);
    if (symbol)
        text_format(text, "%s%s", factor == 1 ? "" : " * ", symbol->name);
    return true;
}
