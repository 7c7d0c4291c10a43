#include "estimate/rank_kinds.h"

// By coordinate: a number that is the same where the same lists of holders have it.
static const uint64_t *colour_coords(Arena *arena, const Plan *plan, int axis) {
    uint64_t *colours = NEW_ARRAY(arena, uint64_t, plan->target->mesh.sizes[axis]);
    Map seen = {0};
    const int *latest = NULL;
    EACH (value, plan->values) {
        const int *holders = (*value)->layout->at[axis].holders;
        void **slot =
            holders && holders != latest ? map_slot(arena, &seen, &holders, sizeof holders) : NULL;
        latest = holders;
        for (const int *at = holders; slot && !*slot && *at >= 0; at++)
            colours[*at] = hash_bytes((uint64_t[]){colours[*at], seen.count}, 2 * sizeof(uint64_t));
        if (slot)
            *slot = colours;
    }
    return colours;
}

RankKinds rank_kinds(Arena *arena, const Plan *plan) {
    RankKinds kinds = {0};
    PUSH(arena, kinds, (RankKind){{0}});
    AxisSet placed = 0;
    EACH (value, plan->values)
        placed |= (*value)->layout->placed;
    for (int axis = 0; placed >> axis; axis++) {
        const uint64_t *colours = has_bit(placed, axis) ? colour_coords(arena, plan, axis) : NULL;
        Map seen = {0};
        size_t before = kinds.count;
        for (int coord = 0; colours && coord < plan->target->mesh.sizes[axis]; coord++) {
            void **slot = map_slot(arena, &seen, &colours[coord], sizeof *colours);
            for (size_t i = 0; coord && !*slot && i < before; i++) {
                RankKind kind = kinds.at[i];
                kind.coords[axis] = coord;
                PUSH(arena, kinds, kind);
            }
            *slot = arena;
        }
    }
    return kinds;
}

const size_t *program_starts(Arena *arena, const Plan *plan) {
    size_t *starts = NEW_ARRAY(arena, size_t, plan->programs.count + 1);
    EACH (step, plan->steps)
        starts[(*step)->program + 1]++;
    for (size_t i = 0; i < plan->programs.count; i++)
        starts[i + 1] += starts[i];
    return starts;
}
