// Strategies: the ways in which an op can run on shards, derived from its rule alone.
#pragma once

#include "ir/job.h"
#include "layout/extent.h"

enum { NO_FACTOR = -1, NO_LINEARITY = -1 };

// What one mesh axis does in an op. It may both split a factor with `copies` and pass values that
// are partial among those copies.
typedef struct Choice {
    // Of the factor. `pieces` is its `outer` (see Digits), so that it means the same whatever the
    // other axes choose; `reduction` is the kind that passes. With `holders`, and then nothing
    // else, only those ranks run the op, and all its operands are there.
    sg_placement cut;
    int factor, linearity;
    int minor_factor;  // in a sub-axis split, the next factor: the copies of a shard share it out
    int16_t is_uneven; // and may do so unequally
    int16_t technique; // 1 + its index in the rule, if the factor is split by one
} Choice;

typedef VEC(const Choice *) Choices;

typedef struct Program Program;

typedef struct Strategy {
    const Choice *choices[SG_MAX_AXES];
    const Layout **layouts; // by port
    unsigned adjustments;
    const Program *program; // NULL: it is the op itself, as one step
    int64_t matmul_flops;
    Work work;      // of the op as one step
    double seconds; // without the program's moves
} Strategy;

// Start from `Strategies strategies = {job, job->target, .arena = arena}`.
typedef struct Strategies {
    const Job *job;
    Target *target;
    Arena *arena;
    Map choices, by_choices, traces;
} Strategies;

// Equal choices are the same pointer.
const Choice *choice_intern(Strategies *strategies, Choice choice);
const Choice *choice_replicate(Strategies *strategies);
const Choice *choice_cut(Strategies *strategies, int factor, sg_placement cut);

// One choice per mesh axis. NULL if the rule forbids it, or an operand's layout has no spelling.
const Strategy *strategy_of(Strategies *strategies, const Rule *rule, const Choice *const *choices);

// A copy of a strategy, priced for operands that are cut further, as the ops of a program are.
Strategy *strategy_narrowed(Strategies *strategies, const Rule *rule, const Strategy *strategy,
                            const Layout **layouts);

// Replicating, the plain split of each factor, and each linearity: all that a rule suggests by
// itself.
Choices choices_of_rule(Strategies *strategies, const Rule *rule, int axis);

// Adds `choice` unless it is there. Returns whether it was added.
bool choices_add(Arena *arena, Choices *choices, const Choice *choice);
