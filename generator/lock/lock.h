// A lock, read back and unfolded: all that `diff` knows of a plan.
#pragma once

#include "base/fold.h"
#include "report/spelling.h"
#include "report/staging.h"
#include "syntax/yaml.h"

enum { LOCK_FORMAT = 2 };

#define LOCK_TITLE "# shardgen lock"

// One line of the lock. Its text may refer to the numbers in an entry's name: see entry_text.
typedef struct LockLine {
    const char *symbol;      // in the header; NULL if it has none
    const char *bare_symbol; // without the plan's name
    const char *same_as;     // of an alias, which has nothing else

    const Layout *layout; // NULL unless it is a tensor
    sg_dtype dtype;
    sg_role role;
    bool is_output, of_optimizer;
    const char *op, *varies; // "" when there is none
    Strings checkpoint_names;
    Strings made_of; // its op's inputs and other arguments, a next value, or `same_as`

    // From format 2 on.
    const char *after;               // the op before this op, or the step before this move; or ""
    const char *until;               // the step that waits for a move; NULL: no other overlaps it
    const char *reads, *adjustments; // their items joined by commas
    int64_t result;                  // which of its op's results; a later one is made of the first
    Phase phase;
    sg_cadence cadence;
    int runs; // in a step
    bool joins;

    Move move; // without its group and its time
    int64_t group_size;
    const char *reason;

    // A line with an `On(*)` is read once for each rank. Those copies have it as their `general`,
    // and it alone has its layouts as they were written: a tensor's, or a move's two.
    const struct LockLine *general;
    const char *written[2];
} LockLine;

// One tensor, alias, move or rerun.
typedef struct LockEntry {
    const char *name;
    const LockLine *line;
    int32_t numbers[FOLD_DEPTH]; // one for each range in the line's name
} LockEntry;

typedef struct LockSection {
    LockEntry *at;
    size_t count;
    Map by_name;
} LockSection;

// Where a plan's name comes from. A lock does not say.
typedef enum Naming { NAMED_IN_LOCK, NAMED_BY_KEY, NAMED_BY_PATH } Naming;

typedef struct LockStage {
    int rank;
    Strings holds; // folded
} LockStage;

// Without one, it has no stages and its texts are NULL.
typedef struct LockPipeline {
    Staging staging;
    VEC(LockStage) stages;
    bool defers;
    const char *timetable, *passes; // digests
} LockPipeline;

typedef struct Lock {
    int format;
    Job *job;      // only its name, mesh, run-time sizes, micro-batches and layouts are filled in
    Totals totals; // with `memory` from format 2 on
    const char *target; // NULL: the C runtime
    Strings optimizer;  // its op and arguments
    LockPipeline pipeline;
    const Node *dims; // a mapping, from format 2 on; NULL in a lock of nothing
    Naming naming;
    const char *name_order, *output_order; // digests, from format 2 on
    LockSection tensors, aliases, moves, reruns;
} Lock;

// What a line means by leaving `runs` out.
static inline sg_cadence usual_cadence(Phase phase, int microbatches) {
    return phase == PHASE_UPDATE && microbatches > 1 ? SG_LAST : SG_EACH;
}

// Whether the file is meant as a lock, even a damaged one, whatever it is called.
bool is_lock(const SourceFile *file);

// NULL after an error.
Lock *lock_read(Arena *arena, Diag *diag, SourceFile *file);

// The side of a diff on which the plan does not exist.
Lock *lock_of_nothing(Arena *arena);

// Text of the entry's line, with the entry's numbers filled in.
const char *entry_text(Arena *arena, const LockEntry *entry, const char *text);

// A tensor's layout, as a report shows it.
const char *line_layout_text(Arena *arena, const LockLine *line);

// The tensor or the alias of this name, or NULL.
const LockEntry *lock_find_name(const Lock *lock, const char *name);

// The tensor that has this name or alias, or NULL.
const LockEntry *lock_find_tensor(Arena *arena, const Lock *lock, const char *name);

// The name of the tensor that the id of a move or a rerun was made from.
const char *move_tensor_name(Arena *arena, const char *id);
