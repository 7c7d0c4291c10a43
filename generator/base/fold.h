// Folds rows that are alike but for the numbers in their names: `layers.0.wq` to `layers.31.wq`
// become `layers.{0..31}.wq`. In text that belongs to a fold, `{i}` stands for the number in its
// name's first range and `{j-1}` for one less than that in the second; a literal `{` is doubled.
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "base/vec.h"

#include <stdbool.h>

// Numbers nested deeper than this stay as they are.
enum { FOLD_DEPTH = 4 };

// How many layers away text can refer. A gather for one layer follows a step of the last but one.
enum { FOLD_REACH = 2 };

typedef struct Span {
    int32_t first, last;
} Span;

typedef struct Fold {
    const void *item; // of the row with the lowest numbers
    const char *item_name;
    int64_t count; // of rows
    int depth;     // how many numbers its name has
    Span spans[FOLD_DEPTH];
    VEC(Span) later_runs; // of its first number, with `joins_runs`
    size_t order;         // of the first row with this name, numbers aside
    double weight;        // for folds_sort_by_weight
} Fold;

typedef VEC(Fold) Folds;

// Start from `folder_new`. For each row: folder_start, what makes rows alike, then folder_end.
typedef struct Folder {
    Arena *arena;
    bool joins_runs; // even those with gaps between them, as `layers.{0..3,8..11}.wq`
    Map kinds_by_key, orders;
    VEC(Folds *) kinds;
    Fold row;
    Text key;
    size_t name_size; // of the part of `key` that is the name without its numbers
} Folder;

Folder folder_new(Arena *arena);
void folder_start(Folder *folder, const char *name, const void *item);
void folder_bytes(Folder *folder, const void *bytes, size_t size);
void folder_text(Folder *folder, const char *text); // which may follow the name's numbers
void folder_end(Folder *folder);

#define FOLDER_VALUE(folder, value) folder_bytes(folder, &(value), sizeof(value))

// In the order in which their names first came, then by number.
Folds folder_finish(Folder *folder);

const char *fold_name(Arena *arena, const Fold *fold);

// The same for a table, which leaves out the middle of many runs.
const char *fold_label(Arena *arena, const Fold *fold);

// `text` is what folder_text was given for `fold->item`.
const char *fold_text(Arena *arena, const Fold *fold, const char *text);

// The heaviest first, and otherwise in the order that they had.
void folds_sort_by_weight(Folds *folds);
