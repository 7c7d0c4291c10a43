// What each style name of a Hugging Face `tp_plan` does.
#pragma once

#include "syntax/yaml.h"

typedef enum StyleCut {
    CUT_NOTHING, // it leaves the parameters to other entries
    CUT_NOWHERE, // it replicates them
    CUT_OUTPUTS,
    CUT_INPUTS,
    CUT_FIRST,
    CUT_LAST,
} StyleCut;

typedef enum StyleResult { RESULT_FREE, RESULT_WHOLE, RESULT_SEQUENCE } StyleResult;

typedef struct Style {
    const char *name;
    StyleCut cut;
    bool packed;        // two fused halves
    bool by_heads;      // whole heads, copied where there are fewer than ranks
    StyleResult result; // what the module's result is pinned to
    bool dispatches;    // tokens that are split along the axis go to their experts
} Style;

extern const Style styles[];
extern const size_t style_count;

// NULL after an error.
const Style *style_find(Diag *diag, const Node *name);
