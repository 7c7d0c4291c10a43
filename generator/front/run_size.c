#include "front/run_size.h"

#include "base/numbers.h"
#include "front/mesh.h"
#include "syntax/keys.h"

#include <inttypes.h>
#include <string.h>

bool run_size_parse(Arena *arena, Diag *diag, const Node *key, const Node *mapping,
                    RunSizeFields *fields) {
    if (!node_expect_keys(diag, mapping, run_size_keys, "a run-time size"))
        return false;
    for (int i = 0; i < SIZE_FIELD_COUNT; i++) {
        const Node *node = node_get(mapping, run_size_keys[i]);
        if (node && !(fields->at[i] = parse_node(arena, diag, node)))
            return false;
    }
    fields->per = node_get(mapping, "per");
    if (fields->at[SIZE_IS_FIELD] &&
        (fields->at[SIZE_MULTIPLE_FIELD] || fields->at[SIZE_USUAL_FIELD] || fields->per))
        return fail(diag, key->source, TAG_SYNTAX,
                    "`%s` follows from other sizes, so it takes only a `min` and a `max`",
                    key->text);
    return fields->at[SIZE_MAX_FIELD] || fields->at[SIZE_IS_FIELD] ||
           fail(diag, key->source, TAG_SYNTAX, "the run-time size `%s` needs a `max`", key->text);
}

// Leaves `*number` as it is if the field is left out.
static bool read_field(Constants constants, const RunSizeFields *fields, int field, int64_t least,
                       int64_t *number) {
    const char *what = arena_format(constants.diag->arena, "`%s`", run_size_keys[field]);
    return !fields->at[field] || constant_whole(constants, fields->at[field], what, least, number);
}

static bool declare_derived(Constants constants, const Node *key, const RunSizeFields *fields,
                            Value *value) {
    RunSizes *sizes = &constants.job->graph->run_sizes;
    const Expr *is = fields->at[SIZE_IS_FIELD];
    RunSize size = {key->text, INT64_MAX, .multiple_of = 1};
    if (!constant_eval(constants, is, value) ||
        !read_field(constants, fields, SIZE_MAX_FIELD, 0, &size.max) ||
        !read_field(constants, fields, SIZE_MIN_FIELD, 0, &size.min))
        return false;
    if (value->kind != VALUE_INT)
        return fail(constants.diag, is->source, TAG_SHAPE, "`is` must be a whole number, not %s",
                    value_text(constants.diag->arena, *value));
    int64_t grain = value->varies ? value->varies->table.grain : 1;
    size.min = max_of(size.min, least_size(value_size(*value)));
    size.max = min_of(size.max, value->integer);
    if (size.min > size.max || size.min > size.max / grain * grain)
        return fail(constants.diag, is->source, TAG_SHAPE,
                    "`%s` is %s, which never lies between its `min` and its `max`", key->text,
                    value_text(constants.diag->arena, *value));
    if (!(size.is = value->varies))
        return true;
    if (size.is->table.term_count == 1 && size.is->table.terms->degree == 1 &&
        (size.min > size.is->least || size.max < size.is->largest))
        return fail(constants.diag, is->source, TAG_UNSUPPORTED,
                    "`%s` follows one run-time size, so give that one the `min` and `max`",
                    key->text);
    if (sizes->derived.count == MOST_DERIVED_SIZES)
        return fail(constants.diag, key->source, TAG_LIMIT,
                    "the plan is over the limit of %d sizes with `is`", MOST_DERIVED_SIZES);
    *value = size_value(run_size_add(sizes, size));
    return true;
}

static bool check_bound(Constants constants, const RunSizeFields *fields, int field,
                        const RunSize *size, int64_t bound) {
    if (bound % size->multiple_of == 0 && bound <= size->max)
        return true;
    return fail(constants.diag, fields->at[field]->source, TAG_SHAPE,
                "the %s of `%s`, %" PRId64 ", is %s %" PRId64, run_size_keys[field], size->name,
                bound, bound > size->max ? "above its max of" : "not a multiple of",
                bound > size->max ? size->max : size->multiple_of);
}

bool run_size_declare(Constants constants, const Node *key, const RunSizeFields *fields,
                      Value *value) {
    if (fields->at[SIZE_IS_FIELD])
        return declare_derived(constants, key, fields, value);
    RunSize size = {key->text, .multiple_of = 1, .min = 1};
    if (!read_field(constants, fields, SIZE_MAX_FIELD, 1, &size.max) ||
        !read_field(constants, fields, SIZE_MULTIPLE_FIELD, 1, &size.multiple_of) ||
        !read_field(constants, fields, SIZE_MIN_FIELD, 0, &size.min) ||
        !check_bound(constants, fields, SIZE_MAX_FIELD, &size, size.max))
        return false;
    size.min = saturating_mul(ceil_div(size.min, size.multiple_of), size.multiple_of);
    if (!check_bound(constants, fields, SIZE_MIN_FIELD, &size, size.min) ||
        !read_field(constants, fields, SIZE_USUAL_FIELD, max_of(size.min, 1), &size.usual) ||
        !check_bound(constants, fields, SIZE_USUAL_FIELD, &size, size.usual))
        return false;
    *value = size_value(run_size_add(&constants.job->graph->run_sizes, size));
    return value->varies || fail(constants.diag, fields->at[SIZE_MAX_FIELD]->source, TAG_LIMIT,
                                 "the max of `%s` is over the limit of 2^62", size.name);
}

bool run_size_read_per(Constants constants, const Node *key, const RunSizeFields *fields) {
    const Target *target = constants.job->target;
    AxisSet axes = 0;
    if (!fields->per)
        return true;
    if (!mesh_read_axes(target, constants.diag, fields->per, "`per`", &axes))
        return false;
    for (int axis = 0; axes >> axis; axis++)
        axes &= target->mesh.sizes[axis] > 1 ? axes : (AxisSet)~axis_bit(axis);
    EACH (size, constants.job->graph->run_sizes)
        if (!strcmp((*size)->name, key->text))
            (*size)->per = axes;
    return true;
}
