// What a pipeline's stages hold, by name. Layers that differ only in their stage are spelled alike,
// and so fold: `On(*)` is the rank of the layer's stage, and `On(*+1)` and `On(*-1)` its
// neighbours.
#pragma once

#include "base/fold.h"
#include "schedule/plan.h"

// Start from `Staging staging = {.arena = arena, .axis = axis}`.
typedef struct Staging {
    Arena *arena;
    int axis; // -1: there is no pipeline
    Map ranks, spellings, texts;
} Staging;

// A layer that is cut in two belongs to the first stage that is added.
void staging_add(Staging *staging, const char *block, int rank);

// Of the layer that a tensor or a step is named after; -1 if there is none.
int staging_rank(const Staging *staging, const char *name);

// How that tensor's or step's layout is written. Equal texts are one pointer.
const char *staged_text(Staging *staging, const char *name, const Layout *layout);

// `text` with its `*` filled in.
const char *unstaged_text(Arena *arena, const char *text, int rank);

Staging plan_staging(Arena *arena, const Plan *plan);

// It joins the layers of all stages.
Folder staging_folder(const Staging *staging);

// By stage: its layers, and the first statement of whatever else it has.
const Strings *stage_contents(Arena *arena, const Plan *plan);

// `h`, `layers.{0..7}`
Strings folded_names(Arena *arena, Strings names);

// The same in one phrase, with the middle left out if they are many.
const char *contents_text(Arena *arena, Strings folded);
