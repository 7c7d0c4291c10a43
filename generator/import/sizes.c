#include "import/sizes.h"

#include "base/numbers.h"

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
    return !*symbol || (*factor >= 0 && saturating_mul(*factor, (*symbol)->size.max) < INT64_MAX);
}

bool symbolic_value(const SymbolicSize *size, Value *value) {
    int64_t factor;
    const Symbol *symbol;
    if (!size_resolve(size, &factor, &symbol))
        return false;
    *value = (Value){VALUE_INT, .integer = factor};
    if (size->real_hint.kind) {
        *value = size->real_hint;
    } else if (symbol && factor) {
        *value = size_value(size_mul(fixed_size(factor), symbol->value));
    }
    return true;
}

const char *size_text(Arena *arena, const SymbolicSize *size) {
    int64_t factor;
    const Symbol *symbol;
    size_resolve(size, &factor, &symbol);
    if (symbol && factor == 1)
        return symbol->size.name;
    Text text = {.arena = arena};
    text_int(&text, factor);
    if (symbol)
        text_format(&text, " * %s", symbol->size.name);
    return text.at;
}
