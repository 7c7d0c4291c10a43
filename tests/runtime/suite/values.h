// What a sample's tensor holds. Every value is a function of its place in the tensor, so each rank
// can make its own shard, and check any.
#pragma once

#include "sample.h"

typedef struct Values {
    sg_dtype dtype;
    sg_reduction reduction; // of the input, with SG_AVG as SG_SUM
    bool is_raw;            // nothing is ever partial, so any bits will do
    int term_count, own_term, divisor;
} Values;

// The same for the same element and salt, from `low` to `high`.
int draw(int64_t element, int salt, int low, int high);

Values values_of(const Sample *sample, const int *coords);

// One element of the rank's shard in the sample's first layout, partial if that is.
void values_write(const Values *values, int64_t element, unsigned char *bytes);

// Whether these are the bytes of the complete element.
bool values_match(const Values *values, int64_t element, const unsigned char *bytes);
