// A weight's dimension is followed through the ops in both directions, wherever its major factor is
// that of another operand. From a query weight, that reaches attention's `(h g)` and from there the
// key's `h`, so the greatest common divisor of those factors is the number of KV heads. Each rank
// then gets whole groups or, with twice as many ranks as groups, a part of one:
//
//     heads  KV heads  ranks  query heads of each rank  KV heads
//     64     8         3      24 24 16                  3 3 2
//     64     8         7      16 8 8 8 8 8 8            2 1 1 1 1 1 1
//     28     4         8      4 3 4 3 4 3 4 3           1, on two ranks each
#include "front/heads.h"

#include "base/numbers.h"
#include "layout/extent.h"

enum { MOST_TENSORS = 256 };

typedef struct HeadWalk {
    Arena *arena;
    const Readers *readers;
    Heads heads;
    int64_t most_heads;
} HeadWalk;

static void follow(HeadWalk *walk, const Tensor *tensor, int dim);

static void follow_through(HeadWalk *walk, const Op *op, const Tensor *tensor, int dim) {
    const Rule *rule = op->call->rule;
    int port = 0;
    while (op->operands[port] != tensor)
        port++;
    const RuleDim *own = &rule->ports.at[port].dims[dim];
    const Factor *major = own->count ? &rule->factors.at[own->factors[0]] : NULL;
    if (op->phase != PHASE_FORWARD || !major || major->size < 2 ||
        (major->kind != FACTOR_FREE && major->kind != FACTOR_REDUCED))
        return;
    walk->heads.groups = gcd(walk->heads.groups, major->size);
    for (port = 0; port < rule->input_count + rule->result_count; port++)
        for (int d = 0; d < op->operands[port]->shape->dim_count; d++) {
            const RuleDim *other = &rule->ports.at[port].dims[d];
            if (other->count && other->factors[0] == own->factors[0])
                follow(walk, op->operands[port], d);
        }
}

// In attention, heads come before two more dimensions, which features never do.
static void follow(HeadWalk *walk, const Tensor *tensor, int dim) {
    Map *seen = &walk->heads.tensors;
    if (seen->count == MOST_TENSORS || map_find(seen, &tensor, sizeof tensor))
        return;
    *map_slot(walk->arena, seen, &tensor, sizeof tensor) = (void *)&tensor->shape->dims[dim];
    if (tensor->role != SG_PARAM && dim + 2 < tensor->shape->dim_count)
        walk->most_heads = max_of(walk->most_heads, tensor->shape->dims[dim]);
    if (tensor->producer)
        follow_through(walk, tensor->producer, tensor, dim);
    for (const Use *use = uses_of(walk->readers, tensor); use; use = use->next)
        follow_through(walk, use->op, tensor, dim);
}

Heads heads_of(Arena *arena, const Readers *readers, const Tensor *weight, int dim, int64_t size) {
    int64_t count = weight->shape->dims[dim] / size;
    HeadWalk walk = {arena, readers, {count, size, .groups = count}, count};
    follow(&walk, weight, dim);
    walk.heads.are_shared = walk.most_heads > walk.heads.groups;
    return walk.heads;
}

sg_placement heads_cut(Layouts *layouts, const Heads *heads, int dim, int ranks) {
    int64_t groups = heads->groups, each = heads->count / groups;
    sg_placement cut = {.pieces = 1, .block = each * heads->size, .copies = 1, .dim = dim};
    int copies = heads->are_shared || ranks % groups == 0 ? copies_for(groups, ranks) : 1;
    if (copies > 1 && each == 1) {
        cut.copies = copies;
    } else if (copies > 1) {
        cut.block = heads->size;
        if (each % copies || groups * copies < ranks)
            cut.ends = sizes_balanced(layouts, each, heads->size, copies, groups, ranks);
    } else if (groups > ranks && ceil_div(groups, ranks) * (ranks - 1) >= groups) {
        cut.ends = sizes_balanced(layouts, groups, cut.block, ranks, 1, ranks);
    }
    return cut;
}
