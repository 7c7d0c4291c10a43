#include "verify/make_up.h"

#include "base/numbers.h"
#include "verify/element.h"

#include <math.h>
#include <string.h>

typedef struct Interval {
    double low, high;
} Interval;

const Domain *domains_find(Arena *arena, const Graph *graph) {
    Domain *domains = NEW_ARRAY(arena, Domain, graph->tensors.count);
    for (size_t i = graph->ops.count; i--;)
        domains_narrow(domains, 0, graph->ops.at[i]);
    return domains;
}

// Weights shrink with their width, so that activations neither overflow nor saturate a softmax.
static Interval usual_interval(const Tensor *tensor, ValueStyle style) {
    static const Interval integers[STYLE_COUNT] = {{-8, 9}, {1, 4}, {0, 2}};
    static const Interval reals[STYLE_COUNT] = {{-2, 2}, {0.25, 2}, {0.03125, 0.25}};
    if (tensor->dtype == SG_BOOL)
        return (Interval){0, 2};
    if (tensor->dtype == SG_U8 && style == STYLE_MIXED)
        return (Interval){0, 16};
    if (!is_inexact(tensor->dtype))
        return integers[style];
    const Shape *shape = tensor->shape;
    bool is_weight = tensor->role == SG_PARAM && shape->dim_count > 1;
    double width = is_weight ? (double)max_of(1, shape->dims[shape->dim_count - 1]) : 1;
    double scale = ldexp(1, -ilogb(style == STYLE_MIXED ? sqrt(width) : width));
    return (Interval){reals[style].low * scale, reals[style].high * scale};
}

static Interval interval_for(const Tensor *tensor, const Domain *domain, ValueStyle style) {
    if (tensor->has_range)
        return (Interval){tensor->range[0], tensor->range[1]};
    Interval usual = usual_interval(tensor, style);
    if (!domain->bounded || tensor->dtype == SG_BOOL)
        return usual;
    bool is_index = !is_inexact(tensor->dtype);
    if (is_index && style == STYLE_SMALL) // all that is sure to fit a run-time size at its least
        usual = (Interval){0, 1};
    else if (domain->high - domain->low < 0x1p31)
        usual = (Interval){domain->low, domain->high};
    if (is_index)
        usual.high = fmin(usual.high, ldexp(1, 8 * (int)sg_dtype_size(tensor->dtype) - 1));
    Interval both = {fmax(usual.low, domain->low), fmin(usual.high, domain->high)};
    if (both.low < both.high)
        return both;
    return isfinite(domain->low) ? (Interval){domain->low, fmin(domain->high, domain->low + 2)}
                                 : (Interval){domain->high - 2, domain->high};
}

// Each line along `dim` steps through the interval from its own start, by its own stride.
static void fill_distinct(const sg_operand *value, int dim, Interval interval, uint64_t seed) {
    int64_t length = dim < 0 || dim >= value->dim_count ? value->numel : value->shape[dim],
            inner = 1;
    for (int after = dim + 1; dim >= 0 && after < value->dim_count; after++)
        inner *= value->shape[after];
    int64_t choices = (int64_t)fmax(1, fmin(interval.high - interval.low, 0x1p31));
    for (int64_t at = 0; at < element_count(value); at++) {
        uint64_t bits = random_bits(seed, (uint64_t)(at / inner / length * inner + at % inner));
        int64_t start = (int64_t)(bits >> 33), stride = (int64_t)(bits & 0xffff);
        while (gcd(stride, choices) != 1)
            stride++;
        int64_t choice = (start + stride * (at / inner % length)) % choices;
        element_set_real(value, at, interval.low + (double)choice);
    }
}

static void fill(const sg_operand *value, const Domain *domain, Interval interval, uint64_t seed) {
    if (!holds_reals(value))
        interval = (Interval){ceil(interval.low), ceil(interval.high)};
    if (domain->distinct && !holds_reals(value)) {
        fill_distinct(value, domain->dim, interval, seed);
        return;
    }
    int64_t steps = domain->ascending && value->dim_count ? value->shape[value->dim_count - 1] : 1;
    for (int64_t at = 0; at < element_count(value); at++) {
        double fraction =
            ((double)(at % steps) + random_fraction(seed, (uint64_t)at)) / (double)steps;
        element_set_real(value, at, interval.low + fraction * (interval.high - interval.low));
    }
}

void make_up_values(Trial *trial, const Domain *domains, ValueStyle style) {
    EACH_MICROBATCH (each, trial)
        EACH (entry, trial->plan->graph->tensors) {
            const Tensor *tensor = *entry;
            const Whole *whole = trial_whole(&each, tensor);
            if (tensor->role == SG_COMPUTED || whole->supplied || trial_keeps(trial, tensor) ||
                (each.microbatch && !trial_stacks(trial, tensor)))
                continue;
            const Domain *domain = &domains[tensor->index];
            uint64_t name = hash_bytes(tensor->name, strlen(tensor->name));
            if (tensor->master_of)
                memcpy(whole->value.data, trial_whole(trial, tensor->master_of)->value.data,
                       operand_bytes(&whole->value));
            else
                fill(&whole->value, domain, interval_for(tensor, domain, style),
                     random_bits(trial->seed, name + (uint64_t)each.microbatch));
        }
}
