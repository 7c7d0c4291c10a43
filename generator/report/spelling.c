#include "report/spelling.h"

#include "base/json.h"

const char *cadence_name(sg_cadence cadence) {
    static const char *const names[] = {
        [SG_EACH] = "each", [SG_FIRST] = "first", [SG_LAST] = "last"};
    return names[cadence];
}

const char *local_shape_text(Arena *arena, const Layout *layout) {
    Text text = {.arena = arena};
    text_int_list(&text, layout->local_dims, (size_t)layout->shape->dim_count);
    return text.at;
}

static const Spelling *spelling_new(Arena *arena, const Layout *layout) {
    Strings placements = {0};
    for (int axis = 0; axis < layout->mesh->axis_count; axis++)
        PUSH(arena, placements, placement_text(arena, &layout->at[axis]));
    Text json = {.arena = arena};
    json_quoted_list(&json, &placements);

    Spelling *spelling = NEW(arena, Spelling);
    *spelling = (Spelling){.text = layout_text(arena, layout),
                           .json = json.at,
                           .shape = shape_text(arena, layout->shape),
                           .local = local_shape_text(arena, layout)};
    return spelling;
}

const Spelling *spell(Speller *speller, const Layout *layout) {
    void **slot = map_slot(speller->arena, &speller->known, &layout, sizeof layout);
    if (!*slot)
        *slot = (void *)spelling_new(speller->arena, layout);
    return *slot;
}
