// As in LZ77: after each row, it looks for the longest run of turns that repeat earlier ones. The
// periods that it tries lead back to the next turn's own program, in the last few micro-batches.
#include "lower/repeats.h"

#include "core/turns.h"

// An interleaved schedule repeats after a micro-batch for each rank.
enum { PERIODS_PER_RANK = 2, SHORTEST_RUN = 8 };

// `earlier` has, for each turn, the one before it of its program, or -1.
static int run_length(const sg_plan *plan, const int *earlier, int start, int period) {
    const sg_turn *turns = plan->turns;
    int end = start;
    for (; end < plan->turn_count && earlier[end] >= 0; end++) {
        sg_turn own = turns[end], expected = turn_repeated(turns[end - period], period,
                                                           turns[earlier[end]].microbatch + 1);
        if (own.program != expected.program || own.microbatch != expected.microbatch ||
            own.sent_by != expected.sent_by || own.received_by != expected.received_by)
            break;
    }
    return end - start;
}

void roll_turns(Arena *arena, sg_plan *plan) {
    int count = plan->turn_count, rows = 0;
    if (!count)
        return;
    int *earlier = NEW_ARRAY(arena, int, count + 1),
        *latest = NEW_ARRAY(arena, int, plan->program_count);
    for (int i = 0; i < count; i++) {
        earlier[i] = latest[plan->turns[i].program] - 1;
        latest[plan->turns[i].program] = i + 1;
    }
    earlier[count] = -1;
    sg_turn *rolled = NEW_ARRAY(arena, sg_turn, count);
    for (int next = 0; next < count; next += rolled[rows++].repeats) {
        sg_turn *row = &rolled[rows];
        *row = plan->turns[next++];
        int tries = PERIODS_PER_RANK * plan->mesh.sizes[plan->pipeline_axis];
        for (int from = earlier[next]; from >= 0 && tries-- && row->repeats <= 4 * row->period;
             from = earlier[from]) {
            int length = run_length(plan, earlier, next, next - from);
            if (length >= SHORTEST_RUN && length > row->repeats) {
                row->period = next - from;
                row->repeats = length;
            }
        }
    }
    plan->turns = rolled;
    plan->turn_count = rows;
}
