// The exports that make_archives.py wrote, and a scratch folder for each test.
#pragma once

#include "support/load.h"
#include "support/scratch.h"

#define ARCHIVES SOURCE_DIR "/tests/pt2/archives/"

extern Scratch scratch;
void set_up(void);
void tear_down(void);

// A plan that includes NAME.pt2 and goes on with `rest`.
const char *including(const char *name, const char *rest);

// What `shardgen import` prints for NAME.pt2.
const char *imported(const char *name);

// Fails the test unless that plan gives PyTorch's values, which are in DATA.safetensors.
void assert_verifies(const char *name, const char *data, const char *rest);

// The text of an export's graph, and an archive `edited.pt2` in the scratch folder that holds one.
const char *graph_text(const char *name);
const char *archive_of(const char *graph);

// The same with any members, each a name and a text.
const char *archive_with(const char *const (*members)[2], size_t count);

// Fails the test unless the text has `old`. Only the first is replaced.
const char *replaced(const char *text, const char *old, const char *new);
