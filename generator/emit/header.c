#include "emit/header.h"

#include "base/numbers.h"
#include "base/template.h"
#include "emit/c_text.h"
#include "emit/index_macro.h"
#include "emit/move_list.h"
#include "emit/rank_macros.h"

#include <inttypes.h>
#include <math.h>

extern const char template_plan_h_in[];

// The largest sizes of a tensor, or over a family.
typedef struct SizeConstants {
    int dim_count;
    int64_t dims[SG_MAX_DIMS], numel;
} SizeConstants;

static void write_constant(Text *out, const char *identifier, int64_t value) {
    text_format(out, "#define %s %" PRId64 "\n", identifier, value);
}

static void write_enum(Text *out, const char *plan_name, const char *kind,
                       const char *const *identifiers, int count) {
    text_format(out, "enum %s_%s {", plan_name, kind);
    for (int i = 0; i < count; i++)
        text_format(out, i ? ", %s" : " %s", identifiers[i]);
    text_add(out, " };\n");
}

static void write_mesh(Text *out, const sg_plan *plan, const Symbols *symbols) {
    write_constant(out, symbols->world_size, sg_mesh_size(&plan->mesh));
    for (int axis = 0; axis < plan->mesh.axis_count; axis++)
        write_constant(out, symbols->axis_sizes[axis], plan->mesh.sizes[axis]);
    if (plan->mesh.axis_count)
        write_enum(out, plan->name, "axis", symbols->axes, plan->mesh.axis_count);
    coords_write(out, symbols);
}

static void write_dims(Text *out, const sg_plan *plan, const Symbols *symbols) {
    text_add(out, plan->dim_count ? "\n// The plan's dims.\n" : "");
    for (int i = 0; i < plan->dim_count; i++) {
        const sg_arg *dim = &plan->dims[i];
        text_add(out, isfinite(dim->real) ? "" : "#include <math.h>\n");
        text_format(out, signbit(dim->real) ? "#define %s (" : "#define %s ", symbols->dims[i]);
        c_number(out, dim);
        text_add(out, signbit(dim->real) ? ")\n" : "\n");
    }
}

static void write_run_sizes(Text *out, const sg_plan *plan, const Symbols *symbols) {
    if (!plan->size_count)
        return;
    text_add(out, "\n// Run-time sizes, for sg_bind().\n");
    write_enum(out, plan->name, "size", symbols->sizes, plan->size_count);
    for (int i = 0; i < plan->size_count; i++)
        write_constant(out, symbols->size_maxima[i], plan->sizes[i].max);
}

static void write_repeats(Text *out, const Symbols *symbols) {
    if (symbols->repeats.count)
        text_add(
            out,
            "\n// Repeats. A repeated name takes its indices, and is -1 for any that it lacks.\n");
    EACH (repeat, symbols->repeats)
        write_constant(out, (*repeat)->identifier, (*repeat)->count);
}

static void write_enumerators(Text *out, const Family *family) {
    const char *name = family->identifier;
    if (family->id_count && family->index_count)
        text_format(out, "    %s_first, %s_last = %s_first + %d,\n", name, name, name,
                    family->id_count - 1);
    else if (family->id_count)
        text_format(out, "    %s,\n", name);
}

static void extend(SizeConstants *extent, int dim_count, const int64_t *dims) {
    int64_t numel = 1;
    for (int dim = 0; dim < dim_count; dim++) {
        extent->dims[dim] = max_of(extent->dims[dim], dims[dim]);
        numel = saturating_mul(numel, dims[dim]);
    }
    extent->dim_count = (int)max_of(extent->dim_count, dim_count);
    extent->numel = max_of(extent->numel, numel);
}

static void extend_by_shard(SizeConstants *extent, const sg_mesh *mesh, const sg_tensor *tensor) {
    const sg_shape *shape = tensor->shape;
    int64_t dims[SG_MAX_DIMS];
    for (int dim = 0; dim < shape->dim_count; dim++)
        dims[dim] =
            sg_dim_capacity(mesh, tensor->layout, dim, shape->dims[dim], shape->varies[dim]);
    extend(extent, shape->dim_count, dims);
}

static void write_extent(Text *out, const char *identifier, const char *kind,
                         const SizeConstants *extent) {
    for (int dim = 0; dim <= extent->dim_count; dim++) {
        text_add(out, "#define ");
        text_add(out, identifier);
        text_add(out, kind);
        if (dim < extent->dim_count)
            text_int(out, dim);
        text_add(out, dim < extent->dim_count ? " " : "NUMEL ");
        text_int(out, dim < extent->dim_count ? extent->dims[dim] : extent->numel);
        text_char(out, '\n');
    }
}

static bool alike(const sg_tensor *a, const sg_tensor *b) {
    return a->shape == b->shape && a->layout == b->layout && a->dtype == b->dtype;
}

// `// layers.*.wq: bf16 [R, S(0)]`
static void write_caption(Text *out, const Family *family, const sg_mesh *mesh,
                          const sg_tensor *each) {
    text_add(out, "\n// ");
    c_comment(out, family->pattern);
    if (each)
        text_format(out, ": %s %s\n", sg_dtype_name(each->dtype),
                    placements_text(out->arena, mesh, each->layout));
    else
        text_add(out, ": they differ, and these sizes are the largest\n");
}

static void write_family(Text *out, const sg_plan *plan, const Family *family) {
    SizeConstants local = {0}, global = {0};
    const sg_tensor *previous = NULL;
    int kinds = 0;
    EACH (member, family->members) {
        const sg_tensor *tensor = &plan->tensors[member_target(*member)->id];
        if (previous && alike(previous, tensor))
            continue;
        extend_by_shard(&local, &plan->mesh, tensor);
        extend(&global, tensor->shape->dim_count, tensor->shape->dims);
        previous = tensor;
        kinds++;
    }
    write_caption(out, family, &plan->mesh, kinds == 1 ? previous : NULL);
    if (family->index_count) {
        index_macro_write(out, family);
    } else if (!family->id_count) {
        text_format(out, "#define %s (", family->identifier);
        member_id_write(out, family->members.at[0]->same_as);
        text_add(out, ")\n");
    }
    write_extent(out, family->identifier, "_LOCAL_", &local);
    write_extent(out, family->identifier, "_GLOBAL_", &global);
}

const char *header_write(Text *out, const Symbols *symbols) {
    const Tables *tables = symbols->tables;
    Arena *arena = out->arena;
    const sg_plan *plan = &tables->plan;
    Text constants = {.arena = arena}, ids = {.arena = arena}, tensors = {.arena = arena};
    Text moves = {.arena = arena};
    write_mesh(&constants, plan, symbols);
    write_dims(&constants, plan, symbols);
    write_run_sizes(&constants, plan, symbols);
    write_repeats(&constants, symbols);
    RankMacros macros = {symbols, .helpers.arena = arena};
    EACH (family, tables->named.list) {
        write_enumerators(&ids, *family);
        if (is_intermediate((*family)->pattern))
            continue;
        write_family(&tensors, plan, *family);
        if (!symbols->in_series[family - tables->named.list.at])
            rank_macros_write(&tensors, &macros, *family);
    }
    EACH (family, symbols->series.list) {
        write_family(&tensors, plan, *family);
        rank_macros_write(&tensors, &macros, *family);
    }
    if (macros.helpers.count)
        text_format(&tensors, "\n// For the macros above.\n%s", macros.helpers.at);
    move_list_write(&moves, symbols);
    uint64_t hash = 0;
    const Text *parts[] = {&constants, &ids, &tensors, &moves};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        hash = 3 * hash + hash_bytes(text_string(parts[i]), parts[i]->count);
    const char *stamp = arena_format(arena, "0x%016" PRIx64 "u", hash);
    Slot slots[] = {{"name", plan->name},       {"format", arena_format(arena, "%d", plan->format)},
                    {"stamp", stamp},           {"constants", text_string(&constants)},
                    {"ids", text_string(&ids)}, {"tensors", text_string(&tensors)},
                    {"moves", moves.at}};
    template_fill(out, template_plan_h_in, slots, COUNT_OF(slots));
    return stamp;
}
