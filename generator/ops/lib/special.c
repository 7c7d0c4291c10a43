// Special functions, element by element. Those that libm lacks are accurate to 10 digits or more,
// but for arguments below 1e-10.
#define _DEFAULT_SOURCE // NOLINT(bugprone-reserved-identifier): for lgamma_r
#include "ops/lib/elementwise.h"

#include <math.h>

static double with_sign(const double *x) {
    return copysign(x[0], x[1]);
}

static double x_log1p_y(const double *x) {
    return x[0] == 0 && !isnan(x[1]) ? 0 : x[0] * log1p(x[1]);
}

// Past 25, erfc underflows and the asymptotic series is exact.
static double scaled_erfc(double x) {
    double sum = 1;
    for (int k = 7; k; k--)
        sum = 1 - sum * (k - 0.5) / (x * x);
    return x > 25 ? sum / (x * sqrt(M_PI)) : exp(x * x) * erfc(x);
}

// Newton's method on the logarithm of the lower tail, which is concave, so no step overshoots.
static double normal_quantile(double p) {
    double tail = fmin(p, 1 - p), x = sqrt(-log(2 * tail));
    for (int step = 0; step < 8 && isfinite(x); step++)
        x += (log(scaled_erfc(x) / (2 * tail)) - x * x) * scaled_erfc(x) * sqrt(M_PI) / 2;
    return copysign(x * M_SQRT2, p - 0.5);
}

// `lgamma` writes to a global, and ranks run in threads.
static double log_gamma(double x) {
    return lgamma_r(x, &(int){0});
}

// The sum over k of (x + k) to the power -s, by Euler and Maclaurin's formula. For an `s` of 1 the
// sum diverges, and this is its finite part: minus the digamma function.
static double hurwitz_zeta(double s, double x) {
    static const double bernoulli[] = {1.0 / 6,   -1.0 / 30, 1.0 / 42,
                                       -1.0 / 30, 5.0 / 66,  -691.0 / 2730};
    double sum = 0;
    if (x < -1e6) // too far from where the series holds
        return NAN;
    while (x < 16 + fmin(s, 1000))
        sum += pow(x++, -s);
    sum += pow(x, -s) / 2 + (s == 1 ? -log(x) : pow(x, 1 - s) / (s - 1));
    double term = pow(x, -s - 1) * s / 2;
    for (int k = 1; k <= (int)COUNT_OF(bernoulli); k++) {
        sum += bernoulli[k - 1] * term;
        term *= (s + 2 * k - 1) * (s + 2 * k) / ((2 * k + 1) * (2 * k + 2) * x * x);
    }
    return sum;
}

static double digamma(double x) {
    return x < 0 && x == floor(x) ? NAN : -hurwitz_zeta(1, x);
}

static double zeta(const double *x) {
    bool is_pole = x[0] == 1 || (x[0] > 1 && x[1] <= 0 && x[1] == floor(x[1]));
    return is_pole ? INFINITY : x[0] > 1 ? hurwitz_zeta(x[0], x[1]) : NAN;
}

static bool infer_polygamma(Inference *in) {
    int64_t n = int_argument(in->bound, "n");
    return n >= 0 && n <= 170 ? infer_elementwise(in) : refuse(in, "needs `n` from 0 to 170");
}

static double polygamma(const double *x) {
    return x[0] == 0 ? digamma(x[1])
                     : -pow(-1, x[0]) * tgamma(x[0] + 1) * hurwitz_zeta(x[0] + 1, x[1]);
}

// The modified Bessel function of the first kind, over exp(|x|). It is the mean of a periodic
// function, for which the midpoint rule converges at once; only the peak near 0 counts.
static double scaled_bessel(int order, double x) {
    enum { POINTS = 48 };
    double end = fmin(M_PI, 16 / sqrt(fabs(x))), sum = 0;
    for (int i = 0; i < POINTS && end > 0; i++) {
        double angle = (i + 0.5) * end / POINTS;
        // Integration by parts spares order 1 the terms that would cancel.
        sum += exp(-2 * fabs(x) * pow(sin(angle / 2), 2)) * (order ? x * pow(sin(angle), 2) : 1);
    }
    return sum * end / POINTS / M_PI;
}

static double scaled_i0(double x) {
    return scaled_bessel(0, x);
}

static double scaled_i1(double x) {
    return scaled_bessel(1, x);
}

// That of the second kind, times exp(x), likewise from an integral.
static double scaled_second_bessel(int order, double x) {
    enum { POINTS = 128 };
    double end = 2 * asinh(sqrt(20 / x)), sum = 0;
    for (int i = 0; i < POINTS && end > 0; i++) {
        double t = (i + 0.5) * end / POINTS;
        sum += exp(-2 * x * pow(sinh(t / 2), 2)) * cosh(order * t);
    }
    return x == 0 ? INFINITY : sum * end / POINTS;
}

static double scaled_k0(double x) {
    return scaled_second_bessel(0, x);
}

static double scaled_k1(double x) {
    return scaled_second_bessel(1, x);
}

enum {
    CHEBYSHEV_T,
    CHEBYSHEV_U,
    CHEBYSHEV_V,
    CHEBYSHEV_W,
    HERMITE_H,
    HERMITE_HE,
    LAGUERRE_L,
    LEGENDRE_P,
    SHIFTED
};

// The formula gets the variant as a third number.
static bool infer_polynomial(Inference *in) {
    define(in, "family", int_value(in->variant));
    in->variant = FLOATING;
    return infer_elementwise(in);
}

// Each degree follows from the two before it. Chebyshev's four kinds differ only in degree -1.
static double polynomial(const double *arguments) {
    enum { HIGHEST_DEGREE = 1 << 16 };
    int family = (int)arguments[2] & ~SHIFTED;
    double x = (int)arguments[2] & SHIFTED ? 2 * arguments[0] - 1 : arguments[0],
           n = trunc(arguments[1]);
    double before = (double[SHIFTED]){x, 0, 1, -1}[family], value = 1;
    if (!(n >= 0 && n <= HIGHEST_DEGREE))
        return n < 0 ? 0 : NAN;
    for (int k = 0; k < (int)n; k++) {
        double next = family == HERMITE_H    ? 2 * (x * value - k * before)
                      : family == HERMITE_HE ? x * value - k * before
                      : family == LAGUERRE_L ? ((2 * k + 1 - x) * value - k * before) / (k + 1)
                      : family == LEGENDRE_P ? ((2 * k + 1) * x * value - k * before) / (k + 1)
                                             : 2 * x * value - before;
        before = value, value = next;
    }
    return value;
}

#include "ops/lib/special.inc"
