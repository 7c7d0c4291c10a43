// A placement is parsed as a call. Its name, in any case and after any Python module, gives a form,
// and its arguments are matched to that form's parameters before any is evaluated, since some are
// words. `SS(0, 2)` and `_StridedShard(dim=0, sf=2)` are the same, as are `P(sum)` and `Partial()`.
#include "front/placement.h"

#include "base/numbers.h"
#include "front/style_table.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

typedef enum PlacementForm {
    FORM_REPLICATE,
    FORM_AUTO,
    FORM_SHARD,
    FORM_STRIDED,
    FORM_PARTIAL,
    FORM_MASKED, // a partial sum, whose arguments only say how PyTorch will zero other ranks' rows
    FORM_ON
} PlacementForm;

typedef enum Parameter {
    PARAMETER_DIM,
    PARAMETER_FACTOR,
    PARAMETER_BLOCK,
    PARAMETER_PARTS,
    PARAMETER_COPIES,
    PARAMETER_REDUCTION,
    PARAMETER_INNER,
    PARAMETER_SIZES,
    PARAMETER_ZIGZAG,
    PARAMETER_TURN, // these are only in locks
    PARAMETER_HALO,
    PARAMETER_EDGES,
    PARAMETER_ADDS,
    PARAMETER_BY,
    PARAMETER_CAPACITY,
    PARAMETER_COUNT
} Parameter;

typedef struct PlacementName {
    const char *name;
    PlacementForm form;
} PlacementName;

static const PlacementName spellings[] = {
    {"R", FORM_REPLICATE},
    {"S", FORM_SHARD},
    {"SS", FORM_STRIDED},
    {"P", FORM_PARTIAL},
    {"On", FORM_ON},
    {"auto", FORM_AUTO},
    {"Replicate", FORM_REPLICATE},
    {"Shard", FORM_SHARD},
    {"Partial", FORM_PARTIAL},
    {"StridedShard", FORM_STRIDED},
    {"_StridedShard", FORM_STRIDED},
    {"_S", FORM_STRIDED},
    {"_Partial", FORM_PARTIAL},
    {"_MaskPartial", FORM_MASKED},
    {"MaskPartial", FORM_MASKED},
    {"MaskP", FORM_MASKED},
};

enum { SPLITS = 1 << FORM_SHARD | 1 << FORM_STRIDED };

static const struct {
    const char *name;
    Parameter parameter;
    unsigned forms;
} keywords[] = {
    {"dim", PARAMETER_DIM, SPLITS},
    {"split_factor", PARAMETER_FACTOR, 1 << FORM_STRIDED},
    {"sf", PARAMETER_FACTOR, 1 << FORM_STRIDED},
    {"block", PARAMETER_BLOCK, SPLITS},
    {"parts", PARAMETER_PARTS, 1 << FORM_SHARD},
    {"copies", PARAMETER_COPIES, SPLITS},
    {"partial", PARAMETER_REDUCTION, SPLITS},
    {"inner", PARAMETER_INNER, SPLITS},
    {"sizes", PARAMETER_SIZES, SPLITS},
    {"zigzag", PARAMETER_ZIGZAG, SPLITS},
    {"turn", PARAMETER_TURN, SPLITS},
    {"halo", PARAMETER_HALO, SPLITS},
    {"edges", PARAMETER_EDGES, SPLITS},
    {"adds", PARAMETER_ADDS, SPLITS},
    {"by", PARAMETER_BY, SPLITS},
    {"capacity", PARAMETER_CAPACITY, SPLITS},
    {"reduce_op", PARAMETER_REDUCTION, 1 << FORM_PARTIAL},
};

const char *unqualified(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

static const PlacementName *find_spelling(const Expr *expr) {
    if (expr->kind != EXPR_NAME && expr->kind != EXPR_CALL)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strcasecmp(unqualified(expr->name), spellings[i].name) == 0)
            return &spellings[i];
    return NULL;
}

bool is_placement(const Expr *expr) {
    return find_spelling(expr);
}

static bool fail_not_placement(Diag *diag, const Expr *expr) {
    bool named = expr->kind == EXPR_NAME || expr->kind == EXPR_CALL;
    if (named)
        fail(diag, expr->source, TAG_LAYOUT, "unknown placement `%s`", expr->name);
    else
        fail(diag, expr->source, TAG_LAYOUT, "expected a placement");
    diag_note(diag,
              "a placement is R, S(dim), SS(dim, factor), P(reduction), On(coordinate) or auto");
    for (size_t i = 0; named && i < style_count; i++)
        if (strcmp(expr->name, styles[i].name) == 0)
            return diag_help(diag, "`%s` is a style: it goes in `styles`, under a mesh axis",
                             expr->name);
    if (named && strstr(expr->name, "PartitionSpec"))
        return diag_help(diag, "a PartitionSpec is a whole layout: write it alone");
    Nearest nearest = {.typed = expr->name};
    for (size_t i = 0; named && i < COUNT_OF(spellings); i++)
        nearest_offer(&nearest, spellings[i].name);
    return diag_suggest(diag, &nearest);
}

// PARAMETER_COUNT after an error.
static Parameter find_parameter(Diag *diag, const Expr *call, PlacementForm form, size_t position) {
    const Expr *argument = call->operands.at[position];
    if (!argument->keyword) {
        size_t most = form == FORM_STRIDED ? 2 : form == FORM_SHARD || form == FORM_PARTIAL;
        if (position < most)
            return form == FORM_PARTIAL ? PARAMETER_REDUCTION : (Parameter)position;
        fail(diag, argument->source, TAG_LAYOUT, "too many arguments for `%s`", call->name);
        if (form == FORM_SHARD)
            diag_help(diag, "one axis splits one dimension; a strided shard is SS(dim, factor)");
        if (form == FORM_PARTIAL)
            diag_help(diag,
                      "here P means partial; a PartitionSpec is a whole layout: write it alone");
        return PARAMETER_COUNT;
    }
    Nearest nearest = {.typed = argument->keyword};
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        if (!(keywords[i].forms >> form & 1))
            continue;
        if (strcasecmp(argument->keyword, keywords[i].name) == 0)
            return keywords[i].parameter;
        if (keywords[i].parameter < PARAMETER_TURN)
            nearest_offer(&nearest, keywords[i].name);
    }
    fail(diag, argument->source, TAG_NAME, "`%s` has no argument `%s`", call->name, nearest.typed);
    diag_suggest(diag, &nearest);
    return PARAMETER_COUNT;
}

static bool bind(Diag *diag, const Expr *call, PlacementForm form,
                 const Expr *given[PARAMETER_COUNT]) {
    for (size_t i = 0; i < call->operands.count; i++) {
        Parameter parameter = find_parameter(diag, call, form, i);
        if (parameter == PARAMETER_COUNT)
            return false;
        if (given[parameter])
            return fail(diag, call->operands.at[i]->source, TAG_LAYOUT, "`%s` is given twice",
                        call->operands.at[i]->keyword);
        given[parameter] = call->operands.at[i];
    }
    return true;
}

static bool read_reduction(Diag *diag, const Expr *expr, sg_reduction *reduction) {
    const char *name = expr_word(expr) ? unqualified(expr_word(expr)) : "";
    Nearest nearest = {.typed = strcasecmp(name, "product") == 0 ? "prod" : name};
    for (*reduction = SG_SUM; *reduction < SG_REDUCTION_COUNT; ++*reduction) {
        if (strcasecmp(nearest.typed, sg_reduction_name(*reduction)) == 0)
            return true;
        nearest_offer(&nearest, sg_reduction_name(*reduction));
    }
    fail(diag, expr->source, TAG_LAYOUT, "unknown reduction `%s`", name);
    diag_note(diag, "a reduction is sum, avg, max, min, prod, all or any");
    return diag_suggest(diag, &nearest);
}

bool is_reduction(Arena *arena, const Expr *expr) {
    return read_reduction(&(Diag){.arena = arena}, expr, &(sg_reduction){0});
}

static bool read_count(Constants constants, const Expr *expr, const char *what, int64_t *count) {
    *count = 1;
    if (expr && !constant_whole(constants, expr, what, INT64_MIN, count))
        return false;
    return *count > 0 || fail(constants.diag, expr->source, TAG_LAYOUT,
                              "%s must be at least 1, not %" PRId64, what, *count);
}

static bool read_parts(Constants constants, const Expr *sizes, const Expr *copies,
                       sg_placement *at) {
    size_t count = sizes->operands.count;
    if (sizes->kind != EXPR_LIST || !count)
        return fail(constants.diag, sizes->source, TAG_LAYOUT,
                    "`parts` must be a list of sizes, such as (24, 8, 8)");
    bool each = copies && copies->kind == EXPR_LIST;
    if (each && copies->operands.count != count)
        return fail(constants.diag, copies->source, TAG_LAYOUT,
                    "`copies` has %zu numbers for %zu parts", copies->operands.count, count);
    sg_part *parts = NEW_ARRAY(constants.job->arena, sg_part, count);
    for (size_t i = 0; i < count; i++)
        if (!constant_whole(constants, sizes->operands.at[i], "a part", 0, &parts[i].size) ||
            !read_count(constants, each ? copies->operands.at[i] : copies, "`copies`",
                        &parts[i].copies))
            return false;
    at->parts = parts;
    at->pieces = (int64_t)count;
    at->copies = 1;
    return true;
}

static bool read_flag(Constants constants, const Expr *expr, bool *flag) {
    Value value;
    if (!expr || (expr_word(expr) && node_is_bool(&(Node){.text = expr_word(expr)}, flag)))
        return true;
    if (!constant_eval(constants, expr, &value))
        return false;
    *flag = value.integer;
    return value.kind == VALUE_BOOL || fail(constants.diag, expr->source, TAG_LAYOUT,
                                            "`%s` must be true or false", expr->keyword);
}

// One number needs no comma after it, as on an axis of one rank.
static bool read_sizes(Constants constants, const Expr *list, sg_placement *at) {
    size_t count = list->kind == EXPR_LIST ? list->operands.count : 1;
    int64_t *sizes = NEW_ARRAY(constants.job->arena, int64_t, count + 1);
    for (size_t i = 0; i < count; i++)
        if (!constant_whole(constants, list->kind == EXPR_LIST ? list->operands.at[i] : list,
                            "a size", 0, &sizes[i]))
            return false;
    at->ends = sizes_intern(&constants.job->target->layouts, sizes, (int)count);
    return true;
}

static bool read_irregular(Constants constants, const Expr *const *given, sg_placement *at) {
    bool zigzag = false;
    if (!read_flag(constants, given[PARAMETER_ZIGZAG], &zigzag))
        return false;
    at->zigzag = zigzag;
    const Expr *sizes = given[PARAMETER_SIZES], *own = zigzag ? given[PARAMETER_ZIGZAG] : sizes;
    const Expr *rivals[] = {given[PARAMETER_PARTS], given[PARAMETER_COPIES],
                            given[PARAMETER_REDUCTION], zigzag ? sizes : given[PARAMETER_BLOCK]};
    for (size_t i = 0; own && i < COUNT_OF(rivals); i++)
        if (rivals[i])
            return fail(constants.diag, rivals[i]->source, TAG_LAYOUT, "`%s` cannot go with `%s`",
                        rivals[i]->keyword, own->keyword);
    return !sizes || read_sizes(constants, sizes, at);
}

// Whether they fit the tensor is checked with the rest of the layout.
static bool read_shift(Constants constants, const Expr *const *given, sg_placement *at) {
    const int64_t most = INT64_C(1) << 60;
    const Expr *list = given[PARAMETER_HALO], *edges = given[PARAMETER_EDGES];
    for (Parameter each = PARAMETER_TURN; each < PARAMETER_COUNT; each++)
        if (given[each] && !constants.job->is_locked)
            return fail(constants.diag, given[each]->source, TAG_LAYOUT,
                        "only the planner gives a placement `%s`: pin the plain split",
                        given[each]->keyword);
    int64_t turn = 0, numbers[] = {0, 0, 1, 1, 0};
    bool adds = false;
    if (!read_flag(constants, given[PARAMETER_ADDS], &adds) ||
        (given[PARAMETER_TURN] &&
         !constant_whole(constants, given[PARAMETER_TURN], "a turn", 0, &turn)))
        return false;
    at->turn = (int)min_of(turn, INT32_MAX);
    for (size_t i = 0; list && i < list->operands.count && i < COUNT_OF(numbers); i++)
        if (!constant_whole(constants, list->operands.at[i], "a halo", i / 2 == 1 ? 1 : -most,
                            &numbers[i]))
            return false;
    sg_halo halo = {numbers[0], numbers[1],    numbers[2], numbers[3],
                    numbers[4], SG_EDGES_FLIP, adds};
    while (halo.edges &&
           !(edges && expr_word(edges) && !strcmp(expr_word(edges), edges_name(halo.edges))))
        halo.edges--;
    at->halo = list ? halo_intern(&constants.job->target->layouts, halo) : NULL;
    return true;
}

int capacity_percent(double factor) {
    return (int)ceil(fmin(fmax(factor, 1), MOST_EXPERT_CAPACITY) * 100 - 1e-6);
}

static bool read_routing(Constants constants, const Expr *const *given, sg_placement *at) {
    const Expr *by = given[PARAMETER_BY], *capacity = given[PARAMETER_CAPACITY];
    double factor;
    if (!by && !capacity)
        return true;
    for (sg_routing each = SG_BY_TOKEN; by && expr_word(by) && each <= SG_BY_GROUP_ENDS; each++)
        at->routing = strcmp(expr_word(by), routing_name(each)) ? at->routing : each;
    if (!at->routing || at->dim || at->parts || at->copies > 1)
        return fail(constants.diag, (by ? by : capacity)->source, TAG_LAYOUT,
                    "these rows cannot be split by token or by expert");
    if (capacity && !constant_real(constants, capacity, "`capacity`", &factor))
        return false;
    at->capacity = capacity ? capacity_percent(factor) : 0;
    return true;
}

static bool read_split(Constants constants, const Expr *const *given, WrittenPlacement *placement) {
    sg_placement *at = &placement->at;
    int64_t dim;
    if (!constant_whole(constants, given[PARAMETER_DIM], "a dimension", INT64_MIN, &dim))
        return false;
    if (dim < -SG_MAX_DIMS || dim >= SG_MAX_DIMS)
        return fail(constants.diag, given[PARAMETER_DIM]->source, TAG_LAYOUT,
                    "no tensor has a dimension %" PRId64, dim);
    at->dim = (int)dim;
    return read_count(constants, given[PARAMETER_FACTOR], "a split factor", &at->pieces) &&
           read_count(constants, given[PARAMETER_BLOCK], "`block`", &at->block) &&
           (given[PARAMETER_PARTS]
                ? read_parts(constants, given[PARAMETER_PARTS], given[PARAMETER_COPIES], at)
                : read_count(constants, given[PARAMETER_COPIES], "`copies`", &at->copies)) &&
           read_flag(constants, given[PARAMETER_INNER], &placement->inner) &&
           read_irregular(constants, given, at) && read_shift(constants, given, at) &&
           read_routing(constants, given, at);
}

static bool read_coords(Constants constants, const Expr *call, WrittenPlacement *placement) {
    EACH (argument, call->operands) {
        int64_t coord;
        if ((*argument)->keyword)
            return fail(constants.diag, (*argument)->source, TAG_NAME, "`%s` has no argument `%s`",
                        call->name, (*argument)->keyword);
        if (!constant_whole(constants, *argument, "a coordinate", INT64_MIN, &coord))
            return false;
        PUSH(constants.job->arena, placement->coords, coord);
    }
    return placement->coords.count || fail(constants.diag, call->source, TAG_LAYOUT,
                                           "`%s` needs a coordinate, as in On(0)", call->name);
}

// What the placement lacks, or NULL. As in PyTorch, only `Partial` means a sum by default.
static const char *missing_argument(const PlacementName *spelling, const Expr *const *given) {
    if (spelling->form == FORM_SHARD && !given[PARAMETER_DIM])
        return "a dimension, as in S(0)";
    if (spelling->form == FORM_STRIDED && !(given[PARAMETER_DIM] && given[PARAMETER_FACTOR]))
        return "a dimension and a factor, as in SS(0,2)";
    if (strcmp(spelling->name, "P") == 0 && !given[PARAMETER_REDUCTION])
        return "a reduction, as in P(sum)";
    return NULL;
}

bool placement_read(Constants constants, const Expr *expr, WrittenPlacement *placement) {
    const PlacementName *spelling = find_spelling(expr);
    const Expr *given[PARAMETER_COUNT] = {0};
    if (!spelling)
        return fail_not_placement(constants.diag, expr);
    *placement =
        (WrittenPlacement){.automatic = spelling->form == FORM_AUTO, .source = expr->source};
    if (spelling->form == FORM_ON)
        return read_coords(constants, expr, placement);
    if (spelling->form == FORM_PARTIAL || spelling->form == FORM_MASKED)
        placement->at.reduction = SG_SUM;
    if (spelling->form == FORM_MASKED)
        return true;
    if (!bind(constants.diag, expr, spelling->form, given))
        return false;
    const char *missing = missing_argument(spelling, given);
    if (missing)
        return fail(constants.diag, expr->source, TAG_LAYOUT, "`%s` needs %s", expr->name, missing);
    return (!given[PARAMETER_REDUCTION] ||
            read_reduction(constants.diag, given[PARAMETER_REDUCTION], &placement->at.reduction)) &&
           (!given[PARAMETER_DIM] || read_split(constants, given, placement));
}
