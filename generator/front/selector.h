// A pattern as a plan gives it, perhaps limited to one role: `param layers.*.wq`.
#pragma once

#include "front/names.h"
#include "syntax/pattern.h"

typedef struct Selector {
    const Node *key;
    const char *pattern;
    bool has_role, matched;
    sg_role role;
} Selector;

// Adds its pattern to the set. Embed it first in what a match should lead to.
bool selector_read(Selector *selector, const Node *key, Patterns *patterns, Diag *diag);

// Whether a tensor of this role, whose name matched, is selected; the selector remembers that.
bool selector_takes(Selector *selector, sg_role role);

// Fails if it never took a tensor. `kind` says what it could have, unless it has a role.
bool selector_check(const Selector *selector, const Names *names, const char *kind);
