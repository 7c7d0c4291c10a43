// Mathematical functions, element by element.
#include "ops/lib/elementwise.h"

#include <math.h>

static double x_log_y(const double *x) {
    return x[0] == 0 && !isnan(x[1]) ? 0 : x[0] * log(x[1]);
}

#include "ops/lib/functions.inc"
