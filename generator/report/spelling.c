#include "report/spelling.h"

#include "base/json.h"
#include "emit/c_text.h"

const char *cadence_name(sg_cadence cadence) {
    static const char *const names[] = {
        [SG_EACH] = "each", [SG_FIRST] = "first", [SG_LAST] = "last"};
    return names[cadence];
}

static void add_formulas(Text *text, const sg_arg *arg) {
    if (arg->kind == SG_ARG_INT) {
        text_add(text, arg->varies[0]->text);
        return;
    }
    for (int i = 0; i < arg->count; i++) {
        text_add(text, i ? ", " : "[");
        if (arg->varies[i])
            text_add(text, arg->varies[i]->text);
        else
            text_int(text, arg->integers[i]);
    }
    text_char(text, ']');
}

const char *argument_text(Arena *arena, const sg_arg *arg) {
    Text text = {.arena = arena};
    text_format(&text, "%s=", arg->name);
    if (arg->varies)
        add_formulas(&text, arg);
    else if (arg->kind == SG_ARG_INT)
        text_int(&text, arg->integer);
    else if (arg->kind == SG_ARG_REAL)
        c_real(&text, arg->real);
    else if (arg->kind == SG_ARG_INTS)
        text_int_list(&text, arg->integers, (size_t)arg->count);
    else if (arg->kind == SG_ARG_TENSORS)
        text_format(&text, arg->count == 1 ? "inputs[%d]" : "inputs[%d:%d]", (int)arg->integer,
                    (int)arg->integer + arg->count);
    else if (arg->kind == SG_ARG_BOOL)
        text_add(&text, arg->integer ? "true" : "false");
    else
        text_add(&text, arg->kind == SG_ARG_STRING ? arg->string : "None");
    return text.at;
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
