#include "base/template.h"

#include <string.h>

static const Slot *slot_at(const char *text, const Slot *slots, size_t slot_count) {
    for (size_t i = 0; i < slot_count; i++) {
        size_t length = strlen(slots[i].name);
        if (strncmp(text, slots[i].name, length) == 0 && text[length] == '@')
            return &slots[i];
    }
    return NULL;
}

void template_fill(Text *out, const char *template, const Slot *slots, size_t slot_count) {
    for (const char *mark; (mark = strchr(template, '@'));) {
        const Slot *slot = slot_at(mark + 1, slots, slot_count);
        text_bytes(out, template, (size_t)(mark - template));
        text_add(out, slot ? slot->value : "@");
        template = mark + (slot ? strlen(slot->name) + 2 : 1);
    }
    text_add(out, template);
}
