#include "import/sizes.h"

#include "syntax/expr.h"

#include <string.h>

bool symbolic_varies(const SymbolicSize *size) {
    EACH (symbol, size->symbols)
        if ((*symbol)->varies)
            return true;
    return false;
}

Value hint_value(const SymbolicSize *size) {
    return size->real_hint.kind ? size->real_hint : (Value){VALUE_INT, .integer = size->hint};
}

const char *size_text(Arena *arena, const SymbolicSize *size) {
    Text text = {.arena = arena};
    const char *rest = size->formula;
    if (!symbolic_varies(size)) {
        text_int(&text, size->hint);
        return text.at;
    }
    if (!rest)
        return NULL;
    EACH (each, size->symbols) {
        const Symbol *symbol = *each;
        size_t length = strcspn(rest, SYMBOL_MARK);
        text_bytes(&text, rest, length);
        rest += length + 1;
        if (symbol->hint <= 0)
            return NULL;
        if (symbol->varies)
            text_format(&text, is_name(symbol->size.name) ? "%s" : "`%s`", symbol->size.name);
        else
            text_int(&text, symbol->hint);
    }
    text_add(&text, rest);
    return text.at;
}
