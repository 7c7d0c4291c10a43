#include "turns.h"

const sg_plan *sg_unroll_turns(const sg_plan *plan, Pool *pool) {
    int count = plan->turn_count;
    for (int i = 0; i < plan->turn_count; i++)
        count += plan->turns[i].repeats;
    if (count == plan->turn_count)
        return plan;
    sg_plan *unrolled = TAKE(pool, sg_plan, 1);
    sg_turn *turns = TAKE(pool, sg_turn, count), *next = turns;
    int *latest = TAKE(pool, int, plan->program_count); // micro-batch
    if (!unrolled || !turns || !latest)
        return NULL;
    for (const sg_turn *row = plan->turns; row < plan->turns + plan->turn_count; row++) {
        *next++ = *row;
        latest[row->program] = row->microbatch;
        for (int i = 0; i < row->repeats; i++, next++) {
            sg_turn earlier = next[-row->period];
            *next = turn_repeated(earlier, row->period, ++latest[earlier.program]);
        }
    }
    *unrolled = *plan;
    unrolled->turns = turns;
    unrolled->turn_count = count;
    return unrolled;
}
