// Fitting a rule's patterns to the shapes of one call. A dimension with just one factor of unknown
// size gives that size, and this repeats until nothing changes; then every dimension is checked.
// For `... (h d), d -> ... h` on [2, 12] and [4], the second operand gives d = 4, and the next
// round h = 3. What each `...` stands for is broadcast, and gets free factors of its own.
#include "base/words.h"
#include "ops/infer.h"
#include "ops/notation.h"

#include <inttypes.h>
#include <string.h>

// A pattern beside the shape that it describes.
typedef struct RuleOperand {
    const char *name;
    const Pattern *pattern;
    const Shape *shape;
    int port; // -1 for a result
} RuleOperand;

typedef VEC(RuleOperand) RuleOperands;

static int ellipsis_length(const RuleOperand *operand) {
    return operand->shape->dim_count - operand->pattern->term_count;
}

static int dim_of_term(const RuleOperand *operand, int term) {
    int ellipsis = operand->pattern->ellipsis;
    return ellipsis >= 0 && term >= ellipsis ? term + ellipsis_length(operand) : term;
}

static bool check_rank(Inference *in, const RuleOperand *operand) {
    int length = ellipsis_length(operand);
    if (length == 0 || (length > 0 && operand->pattern->ellipsis >= 0))
        return true;
    return refuse(in, "needs `%s` to have %s%d dimension%s, not %d", operand->name,
                  operand->pattern->ellipsis >= 0 ? "at least " : "", operand->pattern->term_count,
                  operand->pattern->term_count == 1 ? "" : "s", operand->shape->dim_count);
}

// A dimension such as `(n j!)` may end within its last block if some operand has one element for
// each, as n = 5 scales cover 576 rows in blocks of j = 128.
static bool may_end_short(const Notation *notation, const RuleTerm *term) {
    bool is_counted = false;
    EACH (pattern, notation->inputs)
        for (const RuleTerm *other = pattern->terms; other < pattern->terms + pattern->term_count;
             other++)
            is_counted |= other->count == 1 && other->names[0] == term->names[0];
    for (int i = 1; i < term->count; i++)
        is_counted &= notation->factors.at[term->names[i]].whole;
    return term->count > 1 && is_counted;
}

// Sizes the one factor of a dimension that has no size yet, if there is just one.
static bool solve_term(Inference *in, const Notation *notation, const RuleTerm *term, Size size) {
    int unknown = -1;
    Size known = fixed_size(1);
    for (int i = 0; i < term->count; i++) {
        const Factor *factor = factor_at(in, term->names[i]);
        if (factor->size < 0 && unknown >= 0)
            return false;
        if (factor->size < 0)
            unknown = i;
        else
            known = size_mul(known, factor_size(in, term->names[i]));
    }
    if (unknown < 0 || !known.value)
        return false;
    Size rest;
    if (!size_divide(size, known, &rest))
        rest = fixed_size(size.value / known.value + // for `check_term` to judge
                          (!unknown && may_end_short(notation, term)));
    factor_at(in, term->names[unknown])->size = rest.value;
    factor_at(in, term->names[unknown])->varies = rest.varies;
    return true;
}

static void solve_sizes(Inference *in, const Notation *notation, const RuleOperands *operands) {
    for (bool progress = true; progress;) {
        progress = false;
        EACH (operand, *operands)
            for (int t = 0; t < operand->pattern->term_count; t++)
                progress |= solve_term(in, notation, &operand->pattern->terms[t],
                                       size_in(operand->shape, dim_of_term(operand, t)));
    }
}

static bool check_term(Inference *in, const Notation *notation, const RuleOperand *operand, int t) {
    const RuleTerm *term = &operand->pattern->terms[t];
    int dim = dim_of_term(operand, t);
    Size size = size_in(operand->shape, dim), product = fixed_size(1);
    Text factors = {.arena = in->arena};
    for (int i = 0; i < term->count; i++) {
        Size factor = factor_size(in, term->names[i]);
        product = size_mul(product, factor);
        text_format(&factors, "%s%s=%s", i ? " times " : "",
                    notation->factors.at[term->names[i]].name, size_spelling(in->arena, factor));
    }
    if (size.value < product.value && !size.varies && !product.varies &&
        may_end_short(notation, term) &&
        product.value - size.value < product.value / factor_at(in, term->names[0])->size)
        return true;
    if (product.value != size.value)
        return refuse(in, "needs dimension %d of `%s` to be %s, not %" PRId64, dim, operand->name,
                      text_string(&factors), size.value);
    return need_same_size(in, product, size, "a run-time size");
}

static Shape ellipsis_shape(const RuleOperand *operand) {
    Shape shape = {.dim_count = ellipsis_length(operand)};
    for (int d = 0; d < shape.dim_count; d++) {
        shape.dims[d] = operand->shape->dims[operand->pattern->ellipsis + d];
        shape.varies[d] = operand->shape->varies[operand->pattern->ellipsis + d];
    }
    return shape;
}

// The `...` of every input, broadcast together and attached.
static bool frame_ellipses(Inference *in, const RuleOperands *operands, Frame *frame) {
    Shape shape = {0};
    EACH (operand, *operands) {
        Shape own = ellipsis_shape(operand);
        if (operand->port >= 0 && !broadcast_shapes(in, &shape, &own))
            return false;
    }
    *frame = frame_of(in, &shape);
    EACH (operand, *operands)
        for (int d = 0; operand->port >= 0 && d < ellipsis_length(operand); d++) {
            int dim = operand->pattern->ellipsis + d;
            int place = frame->count - ellipsis_length(operand) + d;
            if (same_size(size_in(operand->shape, dim), size_in(&shape, place)))
                attach(in, operand->port, dim, frame->factors[place]);
        }
    return true;
}

static void attach_term(Inference *in, int port, int dim, const RuleTerm *term) {
    for (int i = 0; i < term->count; i++)
        attach(in, port, dim, term->names[i]);
}

// The size of some operand's dimension with just these factors; 0 if there is none.
static int64_t size_of_term(const RuleOperands *operands, const RuleTerm *term) {
    int64_t size = 0;
    EACH (operand, *operands)
        for (int t = 0; t < operand->pattern->term_count; t++) {
            const RuleTerm *other = &operand->pattern->terms[t];
            if (other->count == term->count &&
                !memcmp(other->names, term->names, (size_t)term->count * sizeof *term->names))
                size = operand->shape->dims[dim_of_term(operand, t)];
        }
    return size;
}

static void add_pattern(Inference *in, const RuleOperands *operands, const Pattern *pattern,
                        sg_dtype dtype, const Frame *frame) {
    int port = add_result(in, dtype, NULL);
    for (int t = 0; t <= pattern->term_count; t++) {
        for (int d = 0; t == pattern->ellipsis && d < frame->count; d++)
            add_dim(in, port, frame->factors[d]);
        if (t == pattern->term_count)
            return;
        int dim = add_dim(in, port, NO_FACTOR);
        attach_term(in, port, dim, &pattern->terms[t]);
        if (pattern->terms[t].count > 1 && dim < SG_MAX_DIMS)
            ((Shape *)shape_of(in, port))->dims[dim] = size_of_term(operands, &pattern->terms[t]);
    }
}

static RuleOperands list_operands(Inference *in, const Notation *notation, const Tensors *results) {
    RuleOperands operands = {0};
    for (size_t i = 0; i < notation->inputs.count && i < in->bound->values.count; i++) {
        const NamedValue *named = &in->bound->values.at[i];
        if (named->first_input >= 0)
            PUSH(in->arena, operands,
                 (RuleOperand){named->name, &notation->inputs.at[i],
                               shape_of(in, named->first_input), named->first_input});
    }
    for (size_t i = 0; results && i < results->count; i++)
        PUSH(in->arena, operands,
             (RuleOperand){arena_format(in->arena, "result %zu", i), &notation->results.at[i],
                           results->at[i]->shape, -1});
    return operands;
}

static bool fit_operands(Inference *in, const Notation *notation, const RuleOperands *operands) {
    EACH (operand, *operands)
        if (!check_rank(in, operand))
            return false;
    solve_sizes(in, notation, operands);
    for (size_t f = 0; f < notation->factors.count; f++)
        if (factor_at(in, (int)f)->size < 0) {
            const char *name = notation->factors.at[f].name;
            refuse(in, "has a rule that leaves the size of `%s` open", name);
            return diag_help(in->builder->diag, "add a clause such as `%s=4`", name);
        }
    EACH (operand, *operands)
        for (int t = 0; t < operand->pattern->term_count; t++) {
            if (!check_term(in, notation, operand, t))
                return false;
            if (operand->port >= 0)
                attach_term(in, operand->port, dim_of_term(operand, t),
                            &operand->pattern->terms[t]);
        }
    return true;
}

static bool is_in_inputs(const Notation *notation, int factor) {
    EACH (pattern, notation->inputs)
        for (int t = 0; t < pattern->term_count; t++)
            for (int i = 0; i < pattern->terms[t].count; i++)
                if (pattern->terms[t].names[i] == factor)
                    return true;
    return false;
}

bool apply_notation(Inference *in, const Notation *notation, const Tensors *results) {
    EACH (named, notation->factors) {
        Size size = fixed_size(named->size);
        int factor = named->whole       ? whole_factor(in, size)
                     : named->reduction ? reduced_factor(in, size, named->reduction)
                                        : free_factor(in, size);
        if (!named->whole && (named->adjusts_position || !is_in_inputs(notation, factor)))
            factor_at(in, factor)->adjustments = SG_ADJUST_POSITION;
    }
    RuleOperands operands = list_operands(in, notation, results);
    Frame frame;
    if (!fit_operands(in, notation, &operands) || !frame_ellipses(in, &operands, &frame))
        return false;
    for (size_t i = 0; i < notation->results.count; i++)
        add_pattern(in, &operands, &notation->results.at[i],
                    results                 ? results->at[i]->dtype
                    : in->rule->input_count ? dtype_of(in, 0)
                                            : in->builder->default_dtype,
                    &frame);
    EACH (clause, notation->clauses)
        if (!apply_clauses(in, *clause))
            return false;
    return true;
}

bool apply_rule(Inference *in, const char *text) {
    const Notation *notation = notation_parse(in->builder, text, NULL, in->source);
    return notation && apply_notation(in, notation, NULL);
}

static bool add_member(Inference *in, const char *name, Linearity *linearity) {
    const NamedValue *named = find_named(in->bound, name);
    if (!named) {
        Nearest nearest = {.typed = name};
        EACH (other, in->bound->values)
            nearest_offer(&nearest, other->name);
        refuse_as(in, TAG_NAME, "has no operand `%s` for its rule to name", name);
        return diag_suggest(in->builder->diag, &nearest);
    }
    EACH (member, linearity->inputs)
        if (*member == named->first_input)
            return true;
    if (named->first_input >= 0)
        PUSH(in->arena, linearity->inputs, named->first_input);
    if (value_is_number(named->value))
        linearity->reductions &= ~(1u << SG_PROD);
    linearity->adds_scalar |= number_of(&named->value) != 0 || value_varies(named->value);
    return true;
}

static unsigned reductions_of(Inference *in, const char *word, const char **rest) {
    if (strcmp(word, "passes") != 0)
        return !strcmp(word, "linear") ? LINEAR : !strcmp(word, "moves") ? MOVES : MONOTONE;
    *rest += strspn(*rest, " ");
    const char *kind = arena_string(in->arena, *rest, strcspn(*rest, " "));
    *rest += strlen(kind);
    return reduction_named(kind) ? 1u << reduction_named(kind) : 0;
}

// The two then have one type, and one layout under every strategy.
static bool mark_overwritten(Inference *in, const Linearity *named) {
    Port *ports = in->rule->ports.at, *result = &ports[in->rule->input_count];
    size_t count = named->inputs.count;
    for (const Port *port = ports; port < result; port++)
        count += port->written_by > 0;
    if (count != 1)
        return refuse_as(in, TAG_SYNTAX, "has a rule that must name one operand as `in_place`");
    Port *input = &ports[named->inputs.at[0]];
    if (input->shape->dim_count != result->shape->dim_count ||
        memcmp(input->dims, result->dims, sizeof input->dims) != 0)
        return refuse(in, "writes `%s` in place, so its first result needs that operand's factors",
                      name_of_input(in->bound, named->inputs.at[0]));
    input->written_by = 1;
    result->dtype = input->dtype;
    return true;
}

static bool apply_clause(Inference *in, const char *clause) {
    const char *word = arena_string(in->arena, clause, strcspn(clause, " \t\n"));
    const char *rest = clause + strlen(word);
    Linearity linearity = {.reductions = reductions_of(in, word, &rest)};
    if (!linearity.reductions)
        return refuse_as(in, TAG_SYNTAX, "has a rule whose `passes` names no reduction");
    Strings names = split_text(in->arena, rest, '+');
    EACH (name, names)
        if (!add_member(in, *name, &linearity))
            return false;
    if (!strcmp(word, "addend")) {
        EACH (input, linearity.inputs)
            in->rule->ports.at[*input].addend = true;
        return true;
    }
    if (!strcmp(word, "in_place"))
        return mark_overwritten(in, &linearity);
    add_linearity(in, linearity);
    return true;
}

bool apply_clauses(Inference *in, const char *text) {
    Strings clauses = split_text(in->arena, text, ';');
    EACH (clause, clauses)
        if (!apply_clause(in, *clause))
            return false;
    return true;
}
