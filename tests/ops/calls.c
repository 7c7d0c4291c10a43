#include "calls.h"

#include "support/load.h"

#include <criterion/criterion.h>
#include <string.h>

Strings all_examples(Arena *arena) {
    Strings all = {0};
    for (const Family *const *family = op_families; *family; family++)
        EACH (def, **family) {
            Strings calls = example_calls(arena, def);
            EACH (call, calls)
                PUSH(arena, all, *call);
        }
    return all;
}

Builder new_builder(Arena *arena) {
    Diag *diag = NEW(arena, Diag);
    diag->arena = arena;
    Builder builder = {graph_new(arena), diag, library_new(arena), SG_F32, PHASE_FORWARD};
    builder.graph->name = "example";
    return builder;
}

Example applied(Builder *builder, const char *call) {
    Example example;
    if (!example_apply(builder, call, &example))
        cr_assert_fail("%s: %s", call, diag_text(builder->diag));
    return example;
}

void name_tensors(Graph *graph) {
    EACH (tensor, graph->tensors) {
        (*tensor)->name = arena_format(graph->arena, "t%zu", (*tensor)->index);
        *map_name_slot(graph->arena, &graph->names, (*tensor)->name) = *tensor;
    }
}

const char *called_op(Arena *arena, const char *call) {
    return arena_string(arena, call, strcspn(call, "("));
}
