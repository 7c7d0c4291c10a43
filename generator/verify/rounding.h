// What the floating-point types keep of a number.
#pragma once

#include "shardgen/layout.h"

// As a store into the type would leave it.
double rounded(double value, sg_dtype dtype);

// The distance from 1 to the next number of the type.
double epsilon_of(sg_dtype dtype);

// The root mean square of what rounding takes from numbers of about this size.
double rounding_error(double value, sg_dtype dtype);

// By how much an error that is measured on so few elements may exceed what is usual, by chance.
static inline double chance_factor(double elements) {
    return 1 + 8 / elements;
}
