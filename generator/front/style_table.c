#include "front/style_table.h"

#include "base/nearest.h"

#include <string.h>

// Where transformers adds a hook only to make the sums and gradients right, the planner needs none.
const Style styles[] = {
    {"colwise", .cut = CUT_OUTPUTS},
    {"rowwise", .cut = CUT_INPUTS},
    {"colwise_gather_output", CUT_OUTPUTS, .result = RESULT_WHOLE},
    {"colwise_rep", CUT_OUTPUTS, .result = RESULT_WHOLE},
    {"rowwise_split_input", .cut = CUT_INPUTS},
    {"rowwise_rep", .cut = CUT_INPUTS},
    {"packed_colwise", CUT_OUTPUTS, .packed = true},
    {"packed_rowwise", CUT_LAST, .packed = true},
    {"unit_colwise", CUT_OUTPUTS, .by_heads = true},
    {"unit_rowwise", CUT_INPUTS, .by_heads = true},
    {"embedding_rowwise", .cut = CUT_FIRST},
    {"embedding_colwise", .cut = CUT_LAST},
    {"grouped_gemm", .cut = CUT_FIRST},
    {"sequence_parallel", CUT_NOWHERE, .result = RESULT_SEQUENCE},
    {"replicate", .cut = CUT_NOWHERE},
    {"replicated_with_grad_allreduce", .cut = CUT_NOWHERE},
    {"mla_kv_a_proj", .cut = CUT_NOWHERE},
    {"all_reduce", .result = RESULT_WHOLE},
    {"moe_tp_experts", .cut = CUT_NOTHING},
    {"moe_identity_expert", .cut = CUT_NOTHING},
    {"local_params", .cut = CUT_NOTHING},
    {"ep_router", .cut = CUT_NOTHING},
    {"ep_dispatch_experts", CUT_NOTHING, .dispatches = true},
    {"local_colwise", .cut = CUT_OUTPUTS},
    {"local_rowwise", .cut = CUT_INPUTS},
    {"local_packed_rowwise", CUT_LAST, .packed = true},
    {"local", .cut = CUT_NOTHING},
    {"gather", .result = RESULT_WHOLE},
};

const size_t style_count = COUNT_OF(styles);

const Style *style_find(Diag *diag, const Node *name) {
    if (!node_expect(diag, name, NODE_SCALAR, "a style"))
        return NULL;
    Nearest nearest = {.typed = name->text};
    for (size_t i = 0; i < COUNT_OF(styles); i++) {
        if (strcmp(styles[i].name, name->text) == 0)
            return &styles[i];
        nearest_offer(&nearest, styles[i].name);
    }
    fail(diag, name->source, TAG_NAME, "unknown style `%s`", name->text);
    diag_suggest(diag, &nearest);
    return NULL;
}
