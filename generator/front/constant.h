// Evaluates what cannot hold tensors: sizes, counts and settings.
#pragma once

#include "ir/job.h"
#include "ops/eval.h"

typedef struct Constants {
    Job *job;
    Diag *diag;
    const Env *env;
} Constants;

// Each of these fails on a NULL expression, which is what a parse error leaves. `what` names the
// number in errors. Only `constant_eval` and `constant_shape` allow run-time sizes.
bool constant_eval(Constants constants, const Expr *expr, Value *value);
bool constant_whole(Constants constants, const Expr *expr, const char *what, int64_t least,
                    int64_t *whole);
bool constant_real(Constants constants, const Expr *expr, const char *what, double *real);

// Interned, and within the limits for elements of `dtype`.
const Shape *constant_shape(Constants constants, const Expr *sizes, sg_dtype dtype,
                            const char *name);
