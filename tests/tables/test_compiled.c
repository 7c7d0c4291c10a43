// The generated code, compiled and loaded, against the tables that `verify` runs and the runtime's
// own queries. For a long run, set SHARDGEN_RANDOM_PLANS and SHARDGEN_RANDOM_SEED.
#include "base/numbers.h"
#include "emit/symbols.h"
#include "shardgen/query.h"
#include "support/load.h"
#include "support/random_plan.h"
#include "tables/dump.h"
#include "tables/fixture.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <string.h>

// What the header says under one name, as the compiler works it out.
typedef struct Constants {
    int64_t id, local[SG_MAX_DIMS + 1], global[SG_MAX_DIMS + 1]; // NUMEL follows the dimensions
} Constants;

typedef struct Sample {
    const char *name, *text;
    const sg_plan *lowered;
    VEC(const Member *) members; // as the program lists their Constants
} Sample;

// What the samples had, since a comparison shows nothing of what they lack.
typedef struct Seen {
    int strides, stages, updates, axes, larger_when_smaller;
} Seen;

static void write_constants(Text *code, const sg_plan *plan, const Member *member) {
    const Family *family = member->family;
    const sg_tensor *tensor = &plan->tensors[sg_find_tensor(plan, member->name)];
    text_format(code, "    {%s", family->identifier);
    for (int i = 0; i < family->index_count; i++)
        text_format(code, "%s%d%s", i ? ", " : "(", member->indices[i],
                    i + 1 == family->index_count ? ")" : "");
    for (int global = 0; global < 2; global++) {
        const char *kind = global ? "GLOBAL" : "LOCAL";
        text_add(code, ", {");
        for (int dim = 0; dim < tensor->shape->dim_count; dim++)
            text_format(code, "%s_%s_%d, ", family->identifier, kind, dim);
        text_format(code, "%s_%s_NUMEL}", family->identifier, kind);
    }
    text_add(code, "},\n");
}

static void claim(Text *code, const char *symbol, int64_t value) {
    text_format(code, "_Static_assert(%s == %" PRId64 ", \"\");\n", symbol, value);
}

// Model code that keeps the header's constants for each tensor, and checks the others.
static void write_user(Text *code, Sample *sample, const Symbols *symbols) {
    const sg_plan *plan = sample->lowered;
    text_format(code,
                "#include \"%s.h\"\n"
                "const struct { int64_t id, local[%d], global[%d]; } %s_constants[] = {\n",
                plan->name, SG_MAX_DIMS + 1, SG_MAX_DIMS + 1, plan->name);
    EACH (family, symbols->tables->named.list) {
        if (is_intermediate((*family)->pattern))
            continue;
        EACH (member, (*family)->members) {
            PUSH(code->arena, sample->members, *member);
            write_constants(code, plan, *member);
        }
    }
    text_add(code, "};\n");
    claim(code, symbols->world_size, sg_mesh_size(&plan->mesh));
    for (int axis = 0; axis < plan->mesh.axis_count; axis++) {
        claim(code, symbols->axes[axis], sg_find_axis(plan, plan->mesh.names[axis]));
        claim(code, symbols->axis_sizes[axis], plan->mesh.sizes[axis]);
    }
    for (int i = 0; i < plan->size_count; i++) {
        claim(code, symbols->sizes[i], sg_find_size(plan, plan->sizes[i].name));
        claim(code, symbols->size_maxima[i], plan->sizes[i].max);
    }
}

// The most that any rank holds of each dimension, and then of all.
static void extend(int64_t *most, const sg_plan *plan, int tensor, const int64_t *sizes) {
    for (int rank = 0; rank < sg_mesh_size(&plan->mesh); rank++) {
        sg_view view;
        cr_assert(sg_view_init(&view, plan, rank));
        view.sizes = sizes;
        int64_t local[SG_MAX_DIMS + 1];
        int dim_count = plan->tensors[tensor].shape->dim_count;
        local[dim_count] = sg_local_shape(&view, tensor, local);
        for (int dim = 0; dim <= dim_count; dim++)
            most[dim] = max_of(most[dim], local[dim]);
    }
}

// A LOCAL size holds every shard. It is exact unless it follows a run-time size, or is shared by
// the members of a repeat.
static void check_constants(const Sample *sample, const sg_plan *plan, const Member *member,
                            const Constants *constants, Seen *seen) {
    const char *name = member->name;
    int tensor = sg_find_tensor(plan, name);
    cr_assert_eq(constants->id, tensor, "%s in\n%s", name, sample->text);
    const sg_shape *shape = plan->tensors[tensor].shape;
    int64_t at_max[SG_MAX_DIMS + 1] = {0}, most[SG_MAX_DIMS + 1] = {0}, numel = 1;
    extend(at_max, plan, tensor, NULL);
    extend(most, plan, tensor, NULL);
    cr_assert_leq(plan->size_count, 1);
    for (int64_t size = 0; plan->size_count && size < plan->sizes->max;) {
        size += plan->sizes->multiple_of;
        extend(most, plan, tensor, &size);
    }
    bool is_shared = member->family->index_count > 0;
    int64_t room = 1;
    for (int dim = 0; dim <= shape->dim_count; dim++) {
        bool is_numel = dim == shape->dim_count;
        int64_t local = constants->local[dim], whole = is_numel ? numel : shape->dims[dim];
        int64_t bound = is_shared            ? whole
                        : is_numel           ? room
                        : shape->varies[dim] ? whole
                                             : most[dim];
        cr_assert(most[dim] <= local && local <= bound && constants->global[dim] == whole,
                  "size %d of %s is %ld of %ld, for shards of up to %ld of %ld, in\n%s", dim, name,
                  local, constants->global[dim], most[dim], whole, sample->text);
        seen->larger_when_smaller += most[dim] > at_max[dim];
        numel *= whole;
        room *= local;
    }
}

static void check_tables(Arena *arena, const Sample *sample, const sg_plan *plan, Seen *seen) {
    const char *compiled = plan_dump(arena, plan), *lowered = plan_dump(arena, sample->lowered);
    size_t line = 0;
    for (size_t at = 0; compiled[at] && compiled[at] == lowered[at]; at++)
        line = compiled[at] == '\n' ? at : line;
    cr_assert(strcmp(compiled, lowered) == 0, "compiled:%.300s\nlowered:%.300s\nin\n%s",
              compiled + line, lowered + line, sample->text);
    for (int i = 0; i < plan->step_count; i++) {
        const sg_step *step = &plan->steps[i];
        seen->stages += step->op && step->op->stage > 0;
        for (int axis = 0; step->move && axis < plan->mesh.axis_count; axis++)
            seen->strides += step->move->group.ways[axis] > 1 && step->move->group.stride[axis] > 1;
    }
    seen->updates += plan->update_count;
    seen->axes += plan->mesh.axis_count == 3;
}

// All the plans go into one library, since starting the compiler takes longer than any of them.
static void check_plans(const Scratch *scratch, Strings texts, Seen *seen) {
    Arena *arena = scratch->arena;
    VEC(Sample) samples = {0};
    Text user = {.arena = arena};
    EACH (text, texts) {
        Sample sample = {.name = arena_format(arena, "p%zu", samples.count)};
        sample.text = arena_format(arena, "name: %s\n%s", sample.name, *text);
        const Plan *plan = plan_job(load_plan(arena, sample.text), &(Diag){.arena = arena});
        if (!plan)
            continue;
        const Symbols *symbols = symbols_assign(arena, plan);
        sample.lowered = &symbols->tables->plan;
        generate(scratch, sample.name, sample.text);
        write_user(&user, &sample, symbols);
        PUSH(arena, samples, sample);
    }
    scratch_write(scratch, "user.c", text_string(&user));
    scratch_succeed(scratch, "cc -std=c11 %s -shared -fPIC user.c out/*.c -o plans.so",
                    STRICT_FLAGS);
    void *library = dlopen(scratch_path(scratch, "plans.so"), RTLD_NOW);
    cr_assert_not_null(library);
    EACH (sample, samples) {
        const sg_plan *plan = dlsym(library, arena_format(arena, "%s_plan", sample->name));
        const Constants *row = dlsym(library, arena_format(arena, "%s_constants", sample->name));
        check_tables(arena, sample, plan, seen);
        EACH (member, sample->members)
            check_constants(sample, plan, *member, row++, seen);
    }
    dlclose(library);
}

// A strided shard can be larger at a smaller size: of 13 indices, `SS(0,4)` gives one of two ranks
// 7, but of 12 it gives 8. Few random plans have such sizes, so these try every stride on each.
static const char *strided_plan(Arena *arena, Random *random) {
    Text text = {.arena = arena};
    int first = random_between(random, 2, 4), second = random_between(random, 2, 4);
    text_format(&text, "mesh: {a: %d, b: %d}\n", first, second);
    text_format(&text, "dims: {B: {max: %d}}\noutputs: [x11]\ninputs:\n",
                random_between(random, 3, 40));
    for (int outer = 1; outer <= 5; outer++)
        for (int inner = 1; inner <= 3; inner++)
            text_format(&text, "  x%d%d: {shape: [B, 3], layout: 'SS(0,%d), SS(%d,%d)'}\n", outer,
                        inner, outer, random_between(random, 0, 1), inner);
    return text.at;
}

static const char *sample_plan(Arena *arena, long seed) {
    Random random = {(uint64_t)seed};
    PlanRecipe recipe = {.most_ops = 8,
                         .most_axes = 3,
                         .scale = 1,
                         .backward = seed % 2,
                         .run_size = seed % 3 > 0,
                         .extras = seed % 5 < 3,
                         .whole_step = seed % 4 < 2,
                         .pipeline = seed % 5 == 4};
    return seed % 7 ? random_plan(arena, &random, recipe) : strided_plan(arena, &random);
}

Test(compiled, random_plans_are_their_tables_and_fit_their_constants) {
    enum { BATCH = 60 };
    Seen seen = {0};
    Seeds seeds = random_seeds(BATCH);
    for (long seed = seeds.first; seed < seeds.end;) {
        Scratch scratch = scratch_new();
        Strings texts = {0};
        PUSH(scratch.arena, texts, varied_plan);
        while (texts.count <= BATCH && seed < seeds.end)
            PUSH(scratch.arena, texts, sample_plan(scratch.arena, seed++));
        check_plans(&scratch, texts, &seen);
        scratch_free(&scratch);
    }
    cr_assert(seen.strides && seen.stages && seen.updates && seen.axes && seen.larger_when_smaller);
}
