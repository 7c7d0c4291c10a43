// Ops and rules, for people.
#pragma once

#include "ops/def.h"

// In the notation of custom ops: `a b, c b -> a c; sum b; linear input`.
const char *rule_text(Arena *arena, const Call *call);

// As in Python, without the types: `sum(input, dim=None, keepdim=false, *, dtype=None)`.
const char *signature_text(Arena *arena, const OpDef *def);

// One of an op's examples, worked out.
typedef struct Shown {
    const char *call; // `sum(f32[5, 6], 1)`
    const char *rule; // or, for a call that becomes several ops, their names
    bool is_composite;
} Shown;

// Ends with a zeroed element, early after an error.
const Shown *show_examples(Arena *arena, Diag *diag, const OpDef *def);

// What is said of the op besides its signature and examples; perhaps "".
const char *remarks_text(Arena *arena, const OpDef *def);
