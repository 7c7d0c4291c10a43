// What changed between two plans.
#pragma once

#include "emit/diff/holding.h"
#include "emit/lock/lock.h"

// A tensor, alias or move on both sides; on one only, when it was added or removed.
typedef struct Change {
    const LockEntry *old, *new;
} Change;

typedef VEC(Change) Changes;

typedef enum Verdict { VERDICT_IDENTICAL, VERDICT_RESHARD, VERDICT_INCOMPATIBLE } Verdict;

typedef struct CheckpointDiff {
    Verdict verdict;
    Changes conflicts; // parameters that came, went, or changed their shape, type or source
    Changes moved;     // parameters with other holders
    int64_t bytes;     // that all ranks together lack of those
} CheckpointDiff;

typedef struct Diff {
    Arena *arena;
    const Lock *old, *new;
    Holdings holdings;

    CheckpointDiff checkpoint;
    bool renamed;
    bool axes_changed;  // in name or size, which the header has
    bool mesh_changed;  // that, or in its ranks
    Strings run_sizes;  // those that came, went or changed
    Changes unbalanced; // tensors whose shards became uneven, or empty
    Changes interface;  // symbols that came, went or mean something else
    Changes tensors;    // that came, went, or changed in any way
    Changes rewired;    // tensors of the same op and shape, but other inputs or arguments
    Changes moves;      // that came or went
    Changes resized;    // moves that stay, with other bytes or another group
} Diff;

// The kinds of change that --fail-on names.
typedef enum ChangeKind {
    CHANGE_CHECKPOINT,
    CHANGE_MEMORY,
    CHANGE_TRAFFIC,
    CHANGE_INTERFACE,
    CHANGE_KIND_COUNT
} ChangeKind;

Diff *diff_locks(Arena *arena, const Lock *old, const Lock *new);

// Fills in `diff->checkpoint`.
void diff_checkpoint(Diff *diff);

bool diff_has(const Diff *diff, ChangeKind kind);
bool diff_is_empty(const Diff *diff);

const char *change_kind_name(ChangeKind kind);
const char *verdict_name(Verdict verdict);

// `up to 64, in multiples of 2`; "" when the lock has no such size.
const char *run_size_text(Arena *arena, const Lock *lock, const char *name);

static inline const LockEntry *change_entry(const Change *change) {
    return change->new ? change->new : change->old;
}
