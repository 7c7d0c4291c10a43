#include "verify/partial.h"

#include "base/numbers.h"
#include "verify/element.h"
#include "verify/share.h"

#include <math.h>

typedef struct Dealer {
    const sg_operand *shard, *whole;
    double spread; // a power of two, so that the parts of a made-up value add up exactly
    uint64_t seed;
} Dealer;

// One element's partial value on one rank. The holder has the value itself, but for noise that
// cancels; `mine` and `next` are this rank's draw from [0, 1), and that of the one after it.
typedef struct Draw {
    double value, mine, next;
    bool is_holder;
} Draw;

static bool is_unsigned(sg_dtype dtype) {
    return dtype == SG_U8 || dtype == SG_BOOL;
}

static double noise(const Dealer *dealer, double draw) {
    return holds_reals(dealer->whole) ? draw * dealer->spread : floor(draw * 4);
}

static double factor(sg_dtype dtype, double draw) {
    static const double factors[] = {1, -1, 2, -0.5};
    return factors[(int)(draw * (dtype == SG_F64 ? 4 : is_unsigned(dtype) ? 1 : 2))];
}

static double summand(const Dealer *dealer, const ShardMap *share, const Draw *draw) {
    double part = share->divisor == share->count ? draw->value
                  : draw->is_holder              ? draw->value * (double)share->divisor
                                                 : 0;
    if (is_unsigned(dealer->whole->dtype))
        return part;
    return part + (noise(dealer, draw->mine) - noise(dealer, draw->next));
}

// A value that loses to the holder's: a lower one where `direction` is -1.
static double loser(const Dealer *dealer, const Draw *draw, int direction) {
    sg_dtype dtype = dealer->whole->dtype;
    double part = draw->value + direction * noise(dealer, draw->mine);
    if (dtype == SG_F64)
        return part;
    double high = dtype == SG_BOOL ? 2 : ldexp(1, 8 * (int)sg_dtype_size(dtype) - (dtype != SG_U8));
    return fmax(fmin(part, high - 1), is_unsigned(dtype) ? 0 : -high);
}

static double partial_value(const Dealer *dealer, const ShardMap *share, const Draw *draw) {
    sg_dtype dtype = dealer->whole->dtype;
    if (share->reduction == SG_SUM)
        return summand(dealer, share, draw);
    if (share->reduction == SG_PROD)
        return (draw->is_holder ? draw->value : 1) * factor(dtype, draw->mine) /
               factor(dtype, draw->next);
    bool is_logical = share->reduction == SG_ALL || share->reduction == SG_ANY;
    if (draw->is_holder || (is_logical && dtype != SG_BOOL))
        return draw->value;
    return loser(dealer, draw, share->reduction == SG_MAX || share->reduction == SG_ANY ? -1 : 1);
}

static bool deal_element(void *user, int64_t whole_at, int64_t shard_at, const ShardMap *share) {
    const Dealer *dealer = user;
    if (share->count == 1 && !holds_reals(dealer->whole)) {
        element_set_integer(dealer->shard, shard_at, element_integer(dealer->whole, whole_at));
        return true;
    }
    double value = element_real(dealer->whole, whole_at);
    if (share->count > 1) {
        uint64_t seed = random_bits(dealer->seed, (uint64_t)whole_at);
        Draw draw = {value, random_fraction(seed, (uint64_t)share->index),
                     random_fraction(seed, (uint64_t)((share->index + 1) % share->count)),
                     (int64_t)(seed % (uint64_t)share->count) == share->index};
        value = partial_value(dealer, share, &draw);
    }
    element_set_real(dealer->shard, shard_at, value);
    return true;
}

void shard_deal(const sg_operand *shard, const sg_operand *whole, double typical, uint64_t seed) {
    Dealer dealer = {shard, whole, typical > 0 ? ldexp(4, ilogb(typical)) : 1, seed};
    shard_each_element(shard, deal_element, &dealer);
}

static double reduce_reals(sg_reduction reduction, double a, double b) {
    switch (reduction) {
    case SG_SUM:
        return a + b;
    case SG_PROD:
        return a * b;
    case SG_MAX:
        return isnan(a) || a > b ? a : b;
    case SG_MIN:
        return isnan(a) || a < b ? a : b;
    default:
        return reduction == SG_ALL ? (a != 0 ? b : a) : (a != 0 ? a : b);
    }
}

static int64_t reduce_integers(sg_reduction reduction, int64_t a, int64_t b) {
    switch (reduction) {
    case SG_SUM:
        return (int64_t)((uint64_t)a + (uint64_t)b);
    case SG_PROD:
        return (int64_t)((uint64_t)a * (uint64_t)b);
    case SG_MAX:
        return max_of(a, b);
    case SG_MIN:
        return min_of(a, b);
    default:
        return reduction == SG_ALL ? (a ? b : a) : (a ? a : b);
    }
}

static bool reduce_element(void *user, int64_t whole_at, int64_t shard_at, const ShardMap *share) {
    const sg_operand *total = ((const sg_operand **)user)[0],
                     *shard = ((const sg_operand **)user)[1];
    if (share->is_replica)
        return true;
    int64_t divisor = share->index == share->count - 1 ? share->divisor : 1;
    if (holds_reals(total)) {
        double *sum = (double *)total->data + whole_at, part = element_real(shard, shard_at);
        *sum = (share->index ? reduce_reals(share->reduction, *sum, part) : part) / (double)divisor;
    } else {
        int64_t *sum = (int64_t *)total->data + whole_at, part = element_integer(shard, shard_at);
        *sum = (share->index ? reduce_integers(share->reduction, *sum, part) : part) / divisor;
    }
    return true;
}

void shard_reduce_into(const sg_operand *total, const sg_operand *shard) {
    shard_each_element(shard, reduce_element, (const sg_operand *[]){total, shard});
}
