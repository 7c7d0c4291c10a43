#include "emit/shared.h"

#include "base/template.h"
#include "emit/c_text.h"

#include <stdlib.h>
#include <string.h>

// Writes an object's name, and its definition with `@it@` for that name.
typedef void Describe(CObjects *shared, const void *object, Text *name, Text *text);

static void add_hash(Text *name, const Text *text) {
    text_format(name, "_%06x", (unsigned)hash_bytes(text->at, text->count) & 0xffffff);
}

static const char *share(CObjects *shared, const void *object, Describe *describe) {
    Arena *arena = shared->arena;
    const char *known = map_find(&shared->names_by_address, &object, sizeof object);
    if (known)
        return known;
    Text name = {.arena = arena}, text = {.arena = arena};
    describe(shared, object, &name, &text);
    void **taken;
    while (*(taken = map_name_slot(arena, &shared->texts_by_name, name.at)) &&
           strcmp(*taken, text.at) != 0)
        add_hash(&name, &text);
    if (!*taken)
        PUSH(arena, shared->definitions, (CDefinition){name.at, *taken = text.at});
    return *map_slot(arena, &shared->names_by_address, &object, sizeof object) = name.at;
}

static void describe_formula(CObjects *shared, const void *object, Text *name, Text *text) {
    const sg_formula *formula = object;
    text_add(text, "static const sg_term @it@_terms[] = {");
    for (int t = 0; t < formula->term_count; t++) {
        const sg_term *term = &formula->terms[t];
        text_add(text, t ? ", {" : "{");
        c_integer(text, term->factor);
        text_format(text, ", %d, {", term->degree);
        for (int i = 0; i < term->degree; i++)
            text_format(text, "%s%s", i ? ", " : "", shared->symbols->sizes[term->sizes[i]]);
        text_add(text, term->degree ? "}}" : "0}}");
    }
    text_add(text, "};\nstatic const sg_formula @it@ = {");
    c_string(text, formula->text);
    text_format(text, ", @it@_terms, %d, %lld, %lld};\n", formula->term_count,
                (long long)formula->divisor, (long long)formula->grain);
    text_add(name, "formula");
    c_words(name, formula->text);
    add_hash(name, text);
}

void write_formula(CObjects *shared, Text *text, const sg_formula *formula) {
    text_add(text, formula ? "&" : "NULL");
    text_add(text, formula ? share(shared, formula, describe_formula) : "");
}

static void describe_shape(CObjects *shared, const void *object, Text *name, Text *text) {
    const sg_shape *shape = object;
    text_add(name, shape->dim_count ? "shape" : "shape_scalar");
    text_format(text, "static const sg_shape @it@ = {%d, ", shape->dim_count);
    c_integers(text, shape->dims, shape->dim_count);
    text_add(text, shape->dim_count ? ", {" : ", {NULL");
    for (int dim = 0; dim < shape->dim_count; dim++) {
        const sg_formula *size = shape->varies[dim];
        text_char(name, dim ? 'x' : '_');
        text_int(name, shape->dims[dim]);
        text_add(text, dim ? ", " : "");
        c_words(name, size ? size->text : "");
        write_formula(shared, text, size);
    }
    text_add(text, "}};\n");
}

static void write_parts(Text *text, const sg_placement *placement, int axis) {
    text_format(text, "static const sg_part @it@_parts%d[] = {", axis);
    for (int64_t i = 0; i < placement->pieces; i++) {
        text_add(text, i ? ", " : "");
        c_integers(text, (int64_t[]){placement->parts[i].size, placement->parts[i].copies}, 2);
    }
    text_add(text, "};\n");
}

static void write_holders(Text *text, const int *holder, int axis) {
    text_format(text, "static const int @it@_holders%d[] = {", axis);
    for (; *holder >= 0; holder++)
        text_format(text, "%d, ", *holder);
    text_add(text, "-1};\n");
}

static void write_ends(Text *text, const int64_t *ends, int axis_size, int axis) {
    text_format(text, "static const int64_t @it@_ends%d[] = ", axis);
    c_integers(text, ends, axis_size + 1);
    text_add(text, ";\n");
}

static void write_placement(Text *text, const sg_placement *placement, int axis) {
    text_format(text, "{%lld, %lld, %lld, ", (long long)placement->pieces,
                (long long)placement->block, (long long)placement->copies);
    if (placement->parts)
        text_format(text, "@it@_parts%d", axis);
    else
        text_add(text, "NULL");
    text_format(text, ", %d, SG", placement->dim);
    c_capitals(text, placement->reduction ? sg_reduction_name(placement->reduction) : "complete");
    if (placement->holders)
        text_format(text, ", @it@_holders%d", axis);
    else
        text_add(text, ", NULL");
    text_format(text, placement->ends ? ", @it@_ends%d" : ", NULL", axis);
    text_format(text, ", %d, %d", placement->zigzag, placement->turn);
    text_format(text, placement->halo ? ", &@it@_halo%d" : ", NULL", axis);
    text_add(text, placement->routing ? ", SG_BY" : ", SG");
    c_capitals(text, placement->routing ? routing_name(placement->routing) : "unrouted");
    text_format(text, ", %d}", placement->capacity);
}

static void write_halo(Text *text, const sg_halo *halo, int axis) {
    text_format(text, "static const sg_halo @it@_halo%d = {", axis);
    const int64_t numbers[] = {halo->first, halo->last, halo->stride, halo->divisor, halo->extra};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        c_integer(text, numbers[i]);
        text_add(text, ", ");
    }
    text_add(text, "SG_EDGES");
    c_capitals(text, edges_name(halo->edges));
    text_format(text, ", %d};\n", halo->adds);
}

static void describe_layout(CObjects *shared, const void *object, Text *name, Text *text) {
    const sg_placement *layout = object;
    const sg_mesh *mesh = &shared->plan->mesh;
    const char *spelling = placements_text(shared->arena, mesh, layout);
    text_add(name, "layout");
    c_words(name, spelling);
    for (int axis = 0; axis < mesh->axis_count; axis++) {
        if (layout[axis].parts)
            write_parts(text, &layout[axis], axis);
        if (layout[axis].holders)
            write_holders(text, layout[axis].holders, axis);
        if (layout[axis].halo)
            write_halo(text, layout[axis].halo, axis);
        if (layout[axis].ends)
            write_ends(text, layout[axis].ends, mesh->sizes[axis], axis);
    }
    text_add(text, "static const sg_placement @it@[] = {");
    for (int axis = 0; axis < mesh->axis_count || !axis; axis++) {
        text_add(text, axis ? ", " : "");
        write_placement(text, &layout[axis], axis);
    }
    text_format(text, "}; // %s\n", spelling);
}

static void write_arg(Text *text, const sg_arg *arg, int index) {
    static const char *const kinds[] = {
        [SG_ARG_NONE] = "NONE",      [SG_ARG_BOOL] = "BOOL",     [SG_ARG_INT] = "INT",
        [SG_ARG_REAL] = "REAL",      [SG_ARG_STRING] = "STRING", [SG_ARG_INTS] = "INTS",
        [SG_ARG_TENSORS] = "TENSORS"};
    text_add(text, "    {");
    c_string(text, arg->name);
    text_format(text, ", SG_ARG_%s, %d, ", kinds[arg->kind], arg->count);
    c_integer(text, arg->integer);
    text_add(text, ", ");
    c_real(text, arg->real);
    text_add(text, ", ");
    c_string(text, arg->string);
    if (arg->kind == SG_ARG_INTS && arg->count)
        text_format(text, ", @it@_ints%d", index);
    else
        text_add(text, ", NULL");
    if (arg->varies)
        text_format(text, ", @it@_varies%d},\n", index);
    else
        text_add(text, ", NULL},\n");
}

static void write_arg_formulas(CObjects *shared, Text *text, const sg_arg *arg, int index) {
    text_format(text, "static const sg_formula *const @it@_varies%d[] = {", index);
    for (int i = 0; i < (arg->kind == SG_ARG_INTS ? arg->count : 1); i++) {
        text_add(text, i ? ", " : "");
        write_formula(shared, text, arg->varies[i]);
    }
    text_add(text, "};\n");
}

static void write_args(CObjects *shared, Text *text, const sg_op *op) {
    for (int i = 0; i < op->arg_count; i++) {
        if (op->args[i].varies)
            write_arg_formulas(shared, text, &op->args[i], i);
        if (op->args[i].kind != SG_ARG_INTS || !op->args[i].count)
            continue;
        text_format(text, "static const int64_t @it@_ints%d[] = ", i);
        c_integers(text, op->args[i].integers, op->args[i].count);
        text_add(text, ";\n");
    }
    text_add(text, "static const sg_arg @it@_args[] = {\n");
    for (int i = 0; i < op->arg_count; i++)
        write_arg(text, &op->args[i], i);
    text_add(text, "};\n");
}

static void write_adjustments(Text *text, unsigned adjustments) {
    if (!adjustments)
        text_char(text, '0');
    for (unsigned bit = 0; adjustments >> bit; bit++)
        if (adjustments >> bit & 1)
            text_format(text, adjustments >> bit > 1 ? "SG_ADJUST_%s | " : "SG_ADJUST_%s",
                        sg_adjustment_name(bit));
}

static void describe_op(CObjects *shared, const void *object, Text *name, Text *text) {
    const sg_op *op = object;
    if (op->arg_count)
        write_args(shared, text, op);
    text_add(text, "static const sg_op @it@ = {");
    c_string(text, op->name);
    text_format(text, ", %s, %d, %d, %d, %d, %d, ", op->arg_count ? "@it@_args" : "NULL",
                op->arg_count, op->input_count, op->output_count, op->stage, op->stage_count);
    write_adjustments(text, op->adjustments);
    static const char *const kinds[] = {"KERNEL", "VIEW", "ACCUMULATE", "AVERAGE"};
    text_format(text, ", SG_%s, ", kinds[op->kind]);
    c_string(text, op->within);
    text_add(text, "};\n");
    text_add(name, "op");
    c_words(name, op->name);
    add_hash(name, text);
}

static void describe_move(CObjects *shared, const void *object, Text *name, Text *text) {
    const sg_collective *move = object;
    const sg_mesh *mesh = &shared->plan->mesh;
    int64_t ways[SG_MAX_AXES], strides[SG_MAX_AXES];
    text_format(name, "move_%s", sg_move_kind_name(move->kind));
    for (int axis = 0; axis < mesh->axis_count; axis++) {
        ways[axis] = move->group.ways[axis];
        strides[axis] = move->group.stride[axis];
        if (ways[axis] > 1)
            c_words(name, mesh->names[axis]);
        if (ways[axis] > 1 && ways[axis] < mesh->sizes[axis])
            text_format(name, "_%dby%d", (int)ways[axis], (int)strides[axis]);
    }
    text_add(text, "static const sg_collective @it@ = {SG");
    c_capitals(text, sg_move_kind_name(move->kind));
    text_add(text, ", {");
    c_integers(text, ways, mesh->axis_count);
    text_add(text, ", ");
    c_integers(text, strides, mesh->axis_count);
    text_add(text, "}};\n");
}

static void describe_checkpoint(CObjects *shared, const void *object, Text *name, Text *text) {
    (void)shared;
    const sg_checkpoint_names *checkpoint = object;
    text_add(name, "checkpoint");
    c_words(name, checkpoint->names[0]);
    text_add(text, "static const char *const @it@_names[] = ");
    c_strings(text, checkpoint->names, checkpoint->count);
    text_format(text, ";\nstatic const sg_checkpoint_names @it@ = {@it@_names, %d};\n",
                checkpoint->count);
    add_hash(name, text);
}

const char *shared_shape(CObjects *shared, const sg_shape *shape) {
    return share(shared, shape, describe_shape);
}

const char *shared_layout(CObjects *shared, const sg_placement *layout) {
    return share(shared, layout, describe_layout);
}

const char *shared_op(CObjects *shared, const sg_op *op) {
    return share(shared, op, describe_op);
}

const char *shared_move(CObjects *shared, const sg_collective *move) {
    return share(shared, move, describe_move);
}

const char *shared_checkpoint(CObjects *shared, const sg_checkpoint_names *checkpoint) {
    return share(shared, checkpoint, describe_checkpoint);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const CDefinition *)a)->name, ((const CDefinition *)b)->name);
}

void shared_write(Text *out, CObjects *shared) {
    qsort(shared->definitions.at, shared->definitions.count, sizeof(CDefinition), compare_names);
    char kind = 0;
    EACH (definition, shared->definitions) {
        if (definition->name[0] != kind)
            text_char(out, '\n');
        kind = definition->name[0];
        template_fill(out, definition->text, &(Slot){"it", definition->name}, 1);
    }
}
