// A scratch folder with the stacked plan in `plan.yaml`, for suites that run the program.
#pragma once

#include "support/review_plans.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <jansson.h>

extern Scratch folder;

void stacked_set_up(void);
void stacked_tear_down(void);

#define STACKED_SUITE(name) TestSuite(name, .init = stacked_set_up, .fini = stacked_tear_down)

// Writes the stacked plan with `more` appended.
void write_variant(const char *name, const char *more);

// The stacked plan as a training step, with these further keys, and `pins` after its own.
const char *training_plan(const char *keys, const char *pins);

#define FSDP_PINS "  param **: {dp: 'S(0, inner=true)'}\n"

// `text` with the first `old` replaced. Fails the test if there is none.
const char *replaced(const char *text, const char *old, const char *new);

// Parses JSON, which lasts as long as the test, and follows a path of keys and indices: `steps/0`.
// NULL when the path leads nowhere.
const json_t *parse_json(const char *text);
const json_t *json_at(const json_t *root, const char *path);

// The same value, written compactly.
const char *json_text(const json_t *root, const char *path);
