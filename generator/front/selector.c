#include "front/selector.h"

#include <string.h>

bool selector_read(Selector *selector, const Node *key, Patterns *patterns, Diag *diag) {
    *selector = (Selector){.key = key, .pattern = key->text};
    for (sg_role role = SG_INPUT; role < SG_COMPUTED; role++) {
        size_t length = strlen(role_name(role));
        if (strncmp(key->text, role_name(role), length) == 0 && key->text[length] == ' ') {
            selector->pattern += length + strspn(key->text + length, " ");
            selector->has_role = true;
            selector->role = role;
        }
    }
    return patterns_add(patterns, diag, selector->pattern, key->source, selector);
}

bool selector_takes(Selector *selector, sg_role role) {
    bool takes = !selector->has_role || selector->role == role;
    selector->matched |= takes;
    return takes;
}

bool selector_check(const Selector *selector, const Names *names, const char *kind) {
    if (selector->matched)
        return true;
    names_fail_unmatched(names, selector->pattern, selector->key->source,
                         selector->has_role ? role_name(selector->role) : kind);
    if (strpbrk(selector->pattern, ",|"))
        return diag_help(names->diag, "give each pattern an entry of its own");
    return strchr(selector->pattern, ' ') &&
           diag_help(names->diag, "only `param`, `input` or `state` may come before a pattern");
}
