#include "ir/value.h"

#include "ir/graph.h"

#include <string.h>

void value_add_key(Text *key, const Value *value) {
    text_char(key, (char)value->kind);
    if (value->kind == VALUE_TENSOR) {
        text_char(key, (char)value->tensor->dtype);
        text_bytes(key, (const char *)&value->tensor->shape, sizeof value->tensor->shape);
    } else if (value->kind == VALUE_LIST) {
        text_bytes(key, (const char *)&value->list.count, sizeof value->list.count);
        EACH (element, value->list)
            value_add_key(key, element);
    } else if (value->kind == VALUE_STRING) {
        text_bytes(key, value->string, strlen(value->string) + 1);
    } else if (value->kind == VALUE_REAL) {
        text_bytes(key, (const char *)&value->real, sizeof value->real);
    } else if (value->kind != VALUE_NONE) {
        text_bytes(key, (const char *)&value->integer, sizeof value->integer);
        if (value->kind == VALUE_INT && value->varies)
            text_format(key, "@%p", (const void *)value->varies);
    }
}
