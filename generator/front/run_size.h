// A dim that is a run-time size: `T: {max: 64, min: 2}`, or `L: {is: past + T, max: 128}`.
#pragma once

#include "front/constant.h"

// In the order of `run_size_keys`, where `per` follows these.
enum {
    SIZE_MAX_FIELD,
    SIZE_MIN_FIELD,
    SIZE_MULTIPLE_FIELD,
    SIZE_IS_FIELD,
    SIZE_USUAL_FIELD,
    SIZE_FIELD_COUNT
};

typedef struct RunSizeFields {
    const Expr *at[SIZE_FIELD_COUNT]; // NULL where one is left out
    const Node *per;
} RunSizeFields;

bool run_size_parse(Arena *arena, Diag *diag, const Node *key, const Node *mapping,
                    RunSizeFields *fields);

// Adds the size to the job's graph. A derived one whose sizes are all fixed is only checked.
bool run_size_declare(Constants constants, const Node *key, const RunSizeFields *fields,
                      Value *value);

// Once the mesh is there.
bool run_size_read_per(Constants constants, const Node *key, const RunSizeFields *fields);
