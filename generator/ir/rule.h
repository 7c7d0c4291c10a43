// How one call of an op may be sharded: its operands' dimensions as products of factors. This is
// all that the planner knows about an op.
#pragma once

#include "base/vec.h"
#include "layout/shape.h"
#include "shardgen/plan.h"

typedef enum FactorKind {
    FACTOR_FREE,    // may be split; every result has it
    FACTOR_WHOLE,   // is never split
    FACTOR_REDUCED, // where it is split, the results that lack it are partial
    FACTOR_STAGED,  // where it is split, the op all-reduces its statistics; nothing is left partial
    FACTOR_JOINED,  // the `part_count` factors after it, laid end to end (`cat`, `split`)
    FACTOR_PART,    // one of those; it is split only as a piece of the joined factor
} FactorKind;

typedef struct Factor {
    int64_t size;
    const Formula *varies; // as in a Size
    FactorKind kind;
    sg_reduction reduction; // of a reduced factor
    int part_count;
    unsigned adjustments; // the sg_adjustment bits that a split of it brings
} Factor;

// Major first. A dimension with no factors (one that is broadcast, say) is never split, and a
// factor that appears twice in one operand must be whole. Where all but the major one are whole,
// the dimension may end within its last block of them.
typedef struct RuleDim {
    int count;
    int factors[SG_MAX_DIMS];
} RuleDim;

typedef struct Port {
    const Shape *shape; // interned
    sg_dtype dtype;
    RuleDim dims[SG_MAX_DIMS];
    bool addend;            // an input that is added to a reduced sum, as a bias is
    int written_by;         // of an input: 1 + the result that must be written over it; 0: none
    const char *name;       // of a statistic: "max" makes the tensor `y~max`
    sg_reduction reduction; // of a statistic
} Port;

// When these inputs are all partial in one of these ways, and the others are not, so is every
// result.
typedef struct Linearity {
    VEC(int) inputs;
    unsigned reductions; // 1 << sg_reduction, for each
    bool adds_scalar;    // a partial sum then needs SG_ADJUST_ONCE
    uint8_t barred_axes; // the mesh axes along which it is closed: all, if the result is narrower
} Linearity;

// Under a technique, this dimension is cut as a factor is, whatever factors it has itself.
typedef struct TiedDim {
    int port, dim, factor;
    const sg_halo *halo; // with one, a rank holds what its part of the factor covers
    int64_t first, step; // with a `step`, it is a slice, and a rank holds what falls in its part
} TiedDim;

// A way to split factors that the rule keeps whole, by communicating. With a script of local ops
// and collectives, shard/program.c turns it into a part of the plan. Without, it is the op's own
// kernel, on operands that have halos.
typedef struct Technique {
    uint64_t factors;       // that it may split, one bit each. With none, it stands in for a kernel
    sg_reduction reduction; // pending on the results that lack them
    bool is_ordered;        // each shard must be one range of indices
    bool is_lean;           // it saves only memory
    int64_t least;          // indices in each shard
    VEC(TiedDim) tied;
    const struct TechniqueDef *def; // NULL: it has no script
    const struct BoundCall *bound;
} Technique;

static inline bool technique_splits(const Technique *technique, int factor) {
    return factor < 64 && technique->factors >> factor & 1;
}

// NULL if the technique ties no dimension of the port to the factor.
static inline const TiedDim *tied_dim(const Technique *technique, int port, int factor) {
    EACH (tied, technique->tied)
        if (tied->port == port && tied->factor == factor)
            return tied;
    return NULL;
}

// What an op of such a script stands for, along the mesh axes that the technique splits over.
typedef enum Collective {
    COLLECTIVE_NONE,
    COLLECTIVE_SLOTS,    // a view of the ranks' own values as the shards of one tensor
    COLLECTIVE_OWN_SLOT, // the reverse
    COLLECTIVE_GATHER,   // an all-gather or, if its result has a `reduction`, an all-reduce
    COLLECTIVE_TURN,     // each rank hands its shard to the next, in a ring
} Collective;

// What an op has to do with rows that are sorted by expert, in dimension 0. See shard/routing.c.
typedef enum Sorting {
    SORTING_NONE,
    SORTING_TOKENS, // it goes between tokens and their rows, which are (`factor`, choices)
    SORTING_GROUPS, // it treats each expert's rows, of `factor`, with that one of `experts`
} Sorting;

typedef struct SortedRows {
    Sorting sorting;
    int factor, experts;
    int ids, ends; // ports; -1 if it has none
} SortedRows;

// What sets attention's cost apart from that of its products.
typedef struct AttentionWork {
    int query; // its port; the key's is the next
    bool is_causal, is_fused, is_backward;
} AttentionWork;

typedef struct Rule {
    VEC(Factor) factors;
    VEC(Port) ports; // the inputs, then the results, then the statistics of the stages
    int input_count, result_count;
    VEC(Linearity) linearities;
    VEC(Technique) techniques;
    unsigned adjustments; // that hold however it is sharded

    // The unsharded op's matrix work. It shrinks with every factor that is split, unless
    // `flops_at` gives it for the factors' local sizes.
    double matmul_flops;
    double (*flops_at)(const Arena *parent, const struct Rule *rule, const int64_t *sizes);
    const void *flops_context;
    bool is_free; // an engine only changes strides for it, or does it in the kernel before
    const AttentionWork *attention;
    bool is_contraction;

    bool is_view;  // it only rearranges or casts its one input: of a parameter, it is a parameter
    bool in_place; // its first result may be written over its first input
    bool writes_part; // and then only as much as its other inputs hold
    bool is_custom;
    sg_op_kind kind;
    Collective collective;
    SortedRows rows;
} Rule;

static inline bool is_dispatch(const Rule *rule) {
    return rule->rows.sorting == SORTING_TOKENS && rule->rows.ends >= 0;
}
