// A formula is a polynomial with its terms in one order, highest degree first, over one divisor.
// With `T: {max: 64, multiple_of: 2}` and `B: {max: 8}`,
//
//     B * (T - 2) / 2    is    (B * T - 2 * B) / 2,    from 0 to 248.
//
// It is whole because each term is, given the sizes' `multiple_of`. Its bounds are its values at
// the corners of the sizes' ranges, which is exact where no size is squared. A square counts as
// two sizes that vary apart, which can only widen them.
//
// A derived size, as `past + T` up to 128, narrows the bounds of what it divides: a formula that is
// q * (past + T) + r lies between its values with the two ends of that range put in.
#include "layout/size.h"

#include "base/numbers.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

// Unused bytes are 0, since it serves as a key.
typedef struct Polynomial {
    int64_t divisor; // 0: it has passed a limit
    int64_t count;
    sg_term terms[MOST_TERMS];
} Polynomial;

static const Size TOO_LARGE = {INT64_MAX, NULL};

// Negative if `a` comes first.
static int compare_terms(const sg_term *a, const sg_term *b) {
    int order = b->degree - a->degree;
    for (int i = 0; !order && i < a->degree; i++)
        order = a->sizes[i] - b->sizes[i];
    return order;
}

static int64_t times(Polynomial *result, int64_t a, int64_t b) {
    int64_t product;
    if (!__builtin_mul_overflow(a, b, &product) && product != INT64_MIN)
        return product;
    result->divisor = 0;
    return 0;
}

static void add_term(Polynomial *sum, const sg_term *term, int64_t factor) {
    sg_term *at = sum->terms, *end = at + sum->count;
    while (at < end && compare_terms(at, term) < 0)
        at++;
    if (at == end || compare_terms(at, term)) {
        if (sum->count == MOST_TERMS) {
            sum->divisor = 0;
            return;
        }
        memmove(at + 1, at, (size_t)(end++ - at) * sizeof *at);
        memset(at, 0, sizeof *at);
        memcpy(at->sizes, term->sizes, (size_t)term->degree * sizeof *at->sizes);
        at->degree = term->degree;
        sum->count++;
    }
    if (__builtin_add_overflow(at->factor, factor, &at->factor) || at->factor == INT64_MIN)
        sum->divisor = 0;
    if (!at->factor) {
        memmove(at, at + 1, (size_t)(--end - at) * sizeof *at);
        sum->count--;
    }
}

static Polynomial constant(int64_t value) {
    Polynomial result = {.divisor = 1};
    add_term(&result, &(sg_term){0}, value);
    return result;
}

static Polynomial polynomial_of(Size size) {
    Polynomial result = constant(size.varies ? 0 : size.value);
    if (size.varies) {
        const sg_formula *table = &size.varies->table;
        result.divisor = table->divisor;
        result.count = table->term_count;
        memcpy(result.terms, table->terms, (size_t)result.count * sizeof *result.terms);
    }
    result.divisor = same_size(size, TOO_LARGE) ? 0 : result.divisor;
    return result;
}

// a + sign * b * c, in lowest terms.
static Polynomial add_product(const Polynomial *a, int sign, const Polynomial *b,
                              const Polynomial *c) {
    Polynomial sum = {.divisor = 1};
    int64_t under = times(&sum, b->divisor, c->divisor);
    sum.divisor = times(&sum, a->divisor, under);
    for (const sg_term *x = a->terms; sum.divisor && x < a->terms + a->count; x++)
        add_term(&sum, x, times(&sum, x->factor, under));
    for (const sg_term *x = b->terms; x < b->terms + b->count; x++)
        for (const sg_term *y = c->terms; sum.divisor && y < c->terms + c->count; y++) {
            sg_term both = {.degree = x->degree + y->degree};
            if (both.degree > SG_MAX_DEGREE)
                return (Polynomial){0};
            for (int i = 0, j = 0; i + j < both.degree;) {
                int *next = &both.sizes[i + j];
                bool from_x = j == y->degree || (i < x->degree && x->sizes[i] < y->sizes[j]);
                *next = from_x ? x->sizes[i++] : y->sizes[j++];
            }
            add_term(&sum, &both,
                     times(&sum, times(&sum, x->factor, y->factor), sign * a->divisor));
        }
    if (!sum.divisor)
        return (Polynomial){0};
    int64_t common = sum.divisor;
    for (int t = 0; t < sum.count; t++)
        common = gcd(common, llabs(sum.terms[t].factor));
    for (int t = 0; t < sum.count; t++)
        sum.terms[t].factor /= common;
    sum.divisor /= common;
    return sum;
}

// Takes the sizes of `part` out of `term`. False if it lacks any.
static bool remove_sizes(sg_term *term, const sg_term *part) {
    int kept = 0, found = 0;
    for (int i = 0; i < term->degree; i++)
        if (found < part->degree && term->sizes[i] == part->sizes[found])
            found++;
        else
            term->sizes[kept++] = term->sizes[i];
    term->degree = kept;
    return found == part->degree;
}

// Long division, which leaves the remainder in `rest`. `by` is not 0.
static Polynomial divide(Polynomial *rest, const Polynomial *by) {
    Polynomial quotient = constant(0), one = constant(1);
    const sg_term *lead = by->terms;
    for (int t = 0; quotient.divisor && t < rest->count; t++) {
        sg_term term = rest->terms[t];
        if (!remove_sizes(&term, lead))
            continue;
        Polynomial part = {.divisor = 1};
        part.divisor = times(&part, rest->divisor, llabs(lead->factor));
        add_term(&part, &term,
                 times(&part, term.factor, lead->factor < 0 ? -by->divisor : by->divisor));
        quotient = add_product(&quotient, 1, &part, &one);
        *rest = add_product(rest, -1, &part, by);
        t--; // that term is gone, and only later ones have changed
    }
    quotient.divisor = rest->divisor ? quotient.divisor : 0;
    return quotient;
}

typedef struct Bounds {
    int64_t least, largest;
} Bounds;

// False past a limit. A term's magnitude stays below 2^62, so that solving for a size is safe too.
static bool bound_at_corners(const RunSizes *sizes, const Polynomial *polynomial, Bounds *bounds) {
    struct {
        int size, power;
    } variables[SG_MAX_DEGREE];
    unsigned uses[MOST_TERMS] = {0}; // of the variables, one bit each
    int count = 0;
    int64_t magnitude = 0;
    for (int t = 0; t < polynomial->count; t++) {
        const sg_term *term = &polynomial->terms[t];
        int64_t product = llabs(term->factor);
        for (int i = 0, power = 0, v; i < term->degree; i++) {
            power = i && term->sizes[i] == term->sizes[i - 1] ? power + 1 : 0;
            for (v = 0; v < count; v++)
                if (variables[v].size == term->sizes[i] && variables[v].power == power)
                    break;
            if (v == SG_MAX_DEGREE)
                return false;
            count += v == count;
            variables[v].size = term->sizes[i], variables[v].power = power;
            uses[t] |= 1U << v;
            product = saturating_mul(product, sizes->at[term->sizes[i]]->max);
        }
        magnitude = saturating_add(magnitude, product);
    }
    if (!polynomial->divisor || magnitude > INT64_C(1) << 62)
        return false;
    *bounds = (Bounds){INT64_MAX, INT64_MIN};
    for (unsigned corner = 0; corner < 1U << count; corner++) {
        int64_t sum = 0;
        for (int t = 0; t < polynomial->count; t++) {
            int64_t product = polynomial->terms[t].factor;
            for (int v = 0; v < count; v++) {
                const RunSize *size = sizes->at[variables[v].size];
                product *= !has_bit(uses[t], v) ? 1 : has_bit(corner, v) ? size->max : size->min;
            }
            sum += product;
        }
        sum /= polynomial->divisor;
        *bounds = (Bounds){min_of(bounds->least, sum), max_of(bounds->largest, sum)};
    }
    return true;
}

static void narrow(Formula *formula, const RunSize *derived) {
    Polynomial rest = polynomial_of(size_of_formula(formula));
    Polynomial by = polynomial_of(size_of_formula(derived->is));
    Polynomial quotient = divide(&rest, &by);
    Bounds ends[2];
    for (int i = 0; i < 2; i++) {
        Polynomial end = constant(i ? derived->max : derived->min);
        end = add_product(&rest, 1, &quotient, &end);
        if (!bound_at_corners(formula->sizes, &end, &ends[i]))
            return;
    }
    int64_t grain = formula->table.grain;
    int64_t least = max_of(formula->least, min_of(ends[0].least, ends[1].least));
    int64_t largest = min_of(formula->largest, max_of(ends[0].largest, ends[1].largest));
    formula->least = least / grain * grain + (least % grain > 0 ? grain : 0);
    formula->largest = largest / grain * grain - (largest % grain < 0 ? grain : 0);
}

// A size on its own, or a multiple of one, keeps the bounds that the plan gives it.
static bool may_narrow(const Formula *formula) {
    return formula->table.term_count > 1 || formula->table.terms->degree > 1;
}

// What divides a term of the sum at all run-time sizes.
static int64_t term_grain(const RunSizes *sizes, const sg_term *term) {
    int64_t grain = llabs(term->factor);
    for (int i = 0; i < term->degree; i++)
        grain = saturating_mul(grain, sizes->at[term->sizes[i]]->multiple_of);
    return grain;
}

// The terms that are added come first: `64 - T`.
static const char *spell(const RunSizes *sizes, const Polynomial *polynomial) {
    Text text = {.arena = sizes->arena};
    for (int subtracts = 0; subtracts < 2; subtracts++)
        for (const sg_term *term = polynomial->terms; term < polynomial->terms + polynomial->count;
             term++) {
            if ((term->factor < 0) != subtracts)
                continue;
            text_add(&text, text.count ? (subtracts ? " - " : " + ") : subtracts ? "-" : "");
            bool has_factor = llabs(term->factor) > 1 || !term->degree;
            if (has_factor)
                text_int(&text, llabs(term->factor));
            for (int i = 0; i < term->degree; i++)
                text_format(&text, "%s%s", i || has_factor ? " * " : "",
                            sizes->at[term->sizes[i]]->name);
        }
    if (polynomial->divisor == 1)
        return text.at;
    return arena_format(text.arena, polynomial->count > 1 ? "(%s) / %" PRId64 : "%s / %" PRId64,
                        text.at, polynomial->divisor);
}

// TOO_LARGE also if it is not whole.
static Size size_of_polynomial(RunSizes *sizes, const Polynomial *polynomial) {
    if (!polynomial->divisor)
        return TOO_LARGE;
    if (!polynomial->count || !polynomial->terms->degree)
        return polynomial->divisor > 1
                   ? TOO_LARGE
                   : fixed_size(polynomial->count ? polynomial->terms->factor : 0);
    size_t bytes = (size_t)polynomial->count * sizeof(sg_term);
    size_t key_bytes = offsetof(Polynomial, terms) + bytes;
    Formula *formula = map_find(&sizes->formulas, polynomial, key_bytes);
    if (formula)
        return size_of_formula(formula);
    int64_t grain = 0;
    for (int t = 0; t < polynomial->count; t++)
        grain = gcd(grain, term_grain(sizes, &polynomial->terms[t]));
    Bounds bounds;
    if (!bound_at_corners(sizes, polynomial, &bounds) || grain % polynomial->divisor)
        return TOO_LARGE;
    bool is_constant = bounds.least == bounds.largest && bounds.least > 0;
    formula = NEW(sizes->arena, Formula);
    *formula =
        (Formula){{spell(sizes, polynomial), arena_copy(sizes->arena, polynomial->terms, bytes),
                   (int)polynomial->count, polynomial->divisor,
                   is_constant ? bounds.least : grain / polynomial->divisor},
                  sizes,
                  bounds.least,
                  bounds.largest,
                  sizes->last};
    sizes->last = formula;
    EACH (derived, sizes->derived)
        if (may_narrow(formula))
            narrow(formula, *derived);
    *map_slot(sizes->arena, &sizes->formulas, polynomial, key_bytes) = formula;
    return size_of_formula(formula);
}

Size run_size_value(RunSizes *sizes, int index) {
    if (sizes->at[index]->is)
        return size_of_formula(sizes->at[index]->is);
    Polynomial alone = {.divisor = 1};
    add_term(&alone, &(sg_term){.degree = 1, .sizes = {index}}, 1);
    return size_of_polynomial(sizes, &alone);
}

Size run_size_add(RunSizes *sizes, RunSize size) {
    size.index = (int)sizes->count;
    PUSH(sizes->arena, *sizes, arena_copy(sizes->arena, &size, sizeof size));
    if (size.is)
        PUSH(sizes->arena, sizes->derived, sizes->at[size.index]);
    for (Formula *formula = sizes->last; size.is && formula; formula = formula->before)
        if (may_narrow(formula))
            narrow(formula, &size);
    return run_size_value(sizes, size.index);
}

bool run_sizes_derive(const RunSizes *sizes, int64_t *values) {
    bool hold = true;
    EACH (each, sizes->derived) {
        int64_t value = values[(*each)->index] = sg_formula_value(&(*each)->is->table, values);
        hold &= value >= (*each)->min && value <= (*each)->max;
    }
    return hold;
}

int64_t size_usual(Size size) {
    const sg_formula *table = size.varies ? &size.varies->table : NULL;
    bool has_usual = false;
    double sum = 0;
    for (int t = 0; table && t < table->term_count; t++) {
        double term = (double)table->terms[t].factor;
        for (int k = 0; k < table->terms[t].degree; k++) {
            const RunSize *part = size.varies->sizes->at[table->terms[t].sizes[k]];
            term *= (double)(part->usual ? part->usual : part->max);
            has_usual |= part->usual > 0;
        }
        sum += term / (double)table->divisor;
    }
    return has_usual && sum < (double)size.value
               ? (int64_t)fmax(round(sum), (double)least_size(size))
               : size.value;
}

unsigned formula_own_axes(const RunSizes *sizes, const sg_formula *formula) {
    unsigned axes = 0;
    for (int t = 0; formula && t < formula->term_count; t++)
        for (int k = 0; k < formula->terms[t].degree; k++)
            axes |= sizes->at[formula->terms[t].sizes[k]]->per;
    return axes;
}

static RunSizes *sizes_of(Size a, Size b) {
    return a.varies ? a.varies->sizes : b.varies ? b.varies->sizes : NULL;
}

// a + sign * b * c
static Size combine(Size a, int sign, Size b, Size c) {
    Polynomial x = polynomial_of(a), y = polynomial_of(b), z = polynomial_of(c);
    Polynomial result = add_product(&x, sign, &y, &z);
    return size_of_polynomial(a.varies ? a.varies->sizes : sizes_of(b, c), &result);
}

Size size_add(Size a, Size b) {
    if (sizes_of(a, b) || a.value == INT64_MAX || b.value == INT64_MAX)
        return combine(a, 1, b, fixed_size(1));
    return fixed_size(saturating_add(a.value, b.value));
}

Size size_sub(Size a, Size b) {
    if (sizes_of(a, b) || a.value == INT64_MAX || b.value == INT64_MAX || b.value == INT64_MIN)
        return combine(a, -1, b, fixed_size(1));
    return fixed_size(saturating_add(a.value, -b.value));
}

// Its corners alone do not show that (T - 1) * (T - 2) is never negative.
Size size_mul(Size a, Size b) {
    if (!sizes_of(a, b))
        return fixed_size(saturating_mul(a.value, b.value));
    Size product = combine(fixed_size(0), 1, a, b);
    if (least_size(product) < 0 && least_size(a) >= 0 && least_size(b) >= 0)
        ((Formula *)product.varies)->least = 0;
    return product;
}

bool size_divide(Size a, Size b, Size *quotient) {
    if (same_size(b, fixed_size(0)))
        return false;
    if (!sizes_of(a, b) && b.value > 0) {
        *quotient = fixed_size(a.value / b.value);
        return a.value % b.value == 0;
    }
    Polynomial rest = polynomial_of(a), by = polynomial_of(b);
    if (!by.divisor)
        return false;
    Polynomial whole = divide(&rest, &by);
    *quotient = size_of_polynomial(sizes_of(a, b), &whole);
    return !rest.count && !same_size(*quotient, TOO_LARGE);
}

bool size_floor_divide(Size a, int64_t b, Size *quotient) {
    int64_t remainder = least_size(a) % b;
    return size_divide(size_sub(a, fixed_size(remainder < 0 ? remainder + b : remainder)),
                       fixed_size(b), quotient);
}

bool size_at_most(Size a, Size b) {
    if (a.value <= least_size(b) || !a.varies || !b.varies)
        return a.value <= least_size(b);
    return size_sub(a, b).value <= 0;
}

const char *size_spelling(Arena *arena, Size size) {
    return size.varies ? size.varies->table.text : arena_format(arena, "%" PRId64, size.value);
}
