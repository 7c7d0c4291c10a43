// Ops run one after another. A collective starts at its place in the steps, once the earlier ones
// on any of its axes are over, and holds up the first step that its lag does not cover. The first
// and last micro-batch have steps of their own, and all between them are alike.
//
// In a pipeline, each program is timed once for each of those three cases, and the turns are then
// replayed. A transfer starts when both of its ranks have come to it.
#include "estimate/time.h"

#include <math.h>

typedef struct Clock {
    const RankKind *kind;
    double now, axis_free[SG_MAX_AXES];
    double *ready; // by step, from the first of those that are being run: what must end before it
} Clock;

typedef VEC(Clock) Clocks;

typedef struct StepRange {
    size_t first, end;
} StepRange;

enum { IS_FIRST = 1, IS_LAST = 2 };

static bool takes_part(const Clock *clock, const Step *step) {
    return kind_holds(clock->kind, step->outputs[0]->layout) ||
           (step->move && kind_holds(clock->kind, step->move->from));
}

static double free_time(const Clock *clock, AxisSet axes) {
    double time = clock->now;
    for (int axis = 0; axes >> axis; axis++)
        time = has_bit(axes, axis) ? fmax(time, clock->axis_free[axis]) : time;
    return time;
}

static void run_collective(Clocks clocks, const Step *step, size_t place) {
    const Move *move = step->move;
    double together = 0;
    EACH (clock, clocks)
        if (move->axes & (move->from->placed | move->to->placed) && takes_part(clock, step))
            together = fmax(together, free_time(clock, move->axes));
    EACH (clock, clocks) {
        if (!takes_part(clock, step))
            continue;
        double end = fmax(together, free_time(clock, move->axes)) + step->seconds;
        for (int axis = 0; move->axes >> axis; axis++)
            clock->axis_free[axis] = has_bit(move->axes, axis) ? end : clock->axis_free[axis];
        double *waiter = &clock->ready[place + 1 + (size_t)step->lag];
        *waiter = fmax(*waiter, end);
    }
}

// Returns the latest clock's time.
static double run_steps(Arena *arena, const Plan *plan, StepRange range, unsigned microbatch,
                        Clocks clocks) {
    EACH (clock, clocks)
        clock->ready = NEW_ARRAY(arena, double, range.end - range.first + 1);
    for (size_t at = range.first; at < range.end; at++) {
        const Step *step = plan->steps.at[at];
        bool is_due = step->cadence == SG_EACH ||
                      microbatch & (step->cadence == SG_FIRST ? IS_FIRST : IS_LAST);
        EACH (clock, clocks) {
            clock->now = fmax(clock->now, clock->ready[at - range.first]);
            clock->now +=
                is_due && !step_is_collective(step) && takes_part(clock, step) ? step->seconds : 0;
        }
        if (is_due && step_is_collective(step))
            run_collective(clocks, step, at - range.first);
    }
    double latest = 0;
    EACH (clock, clocks)
        latest = fmax(latest, clock->now = fmax(clock->now, clock->ready[range.end - range.first]));
    return latest;
}

static unsigned microbatch_case(const Plan *plan, int microbatch) {
    return (microbatch ? 0U : IS_FIRST) |
           (microbatch + 1 == plan->graph->microbatches ? IS_LAST : 0U);
}

// Ranks of different kinds take a few micro-batches to fall into step. The rest take as long each.
static double run_microbatches(Arena *arena, const Plan *plan, Clocks clocks) {
    int count = plan->graph->microbatches;
    double now = 0, each = 0, skipped = 0;
    for (int i = 0; i < count; i++) {
        if (i > (int)clocks.count && i + 1 < count) {
            skipped = each * (count - 1 - i);
            i = count - 1;
        }
        double before = now;
        now = run_steps(arena, plan, (StepRange){0, plan->steps.count}, microbatch_case(plan, i),
                        clocks);
        each = now - before;
    }
    return now + skipped;
}

static double program_seconds(Arena *arena, const Plan *plan, RankKinds kinds,
                              const sg_program *program, StepRange range, unsigned microbatch) {
    Clocks clocks = {0};
    EACH (kind, kinds)
        if (kind_runs(kind, plan, program))
            PUSH(arena, clocks, (Clock){.kind = kind});
    return run_steps(arena, plan, range, microbatch, clocks);
}

static double run_turns(Arena *arena, Plan *plan, RankKinds kinds, Clocks clocks) {
    const size_t *starts = program_starts(arena, plan);
    double(*known)[4] =
        arena_alloc(arena, plan->programs.count, sizeof *known); // by program and case
    size_t last = plan->turns.count - 1, ranks = (size_t)plan->timetable.ranks;
    double *now = NEW_ARRAY(arena, double, ranks), *receiving = NEW_ARRAY(arena, double, ranks);
    double *ready =
        NEW_ARRAY(arena, double, last + ranks); // by turn; the last has one for each rank
    for (size_t i = 0; i < last; i++) {
        const Turn *turn = &plan->turns.at[i];
        const sg_program *program = &plan->programs.at[turn->row.program];
        unsigned microbatch = microbatch_case(plan, turn->row.microbatch);
        double *seconds = &known[turn->row.program][microbatch];
        if (*seconds == 0)
            *seconds = program_seconds(
                arena, plan, kinds, program,
                (StepRange){starts[turn->row.program], starts[turn->row.program + 1]}, microbatch);
        if (turn->action) {
            double start = fmax(now[program->owner], ready[i]);
            now[program->owner] = start + *seconds;
            turn->action->start = llround(fmin(start, 1e9) * 1e9);
            turn->action->end = llround(fmin(start + *seconds, 1e9) * 1e9);
            continue;
        }
        double *end = &receiving[program->peer];
        *end = fmax(*end, fmax(now[program->owner], now[program->peer])) + *seconds;
        size_t waiters[] = {(size_t)turn->row.sent_by, (size_t)turn->row.received_by};
        for (int side = 0; side < 2; side++) {
            double *waiter = &ready[waiters[side] < last
                                        ? waiters[side]
                                        : last + (size_t)(side ? program->peer : program->owner)];
            *waiter = fmax(*waiter, *end);
        }
    }
    EACH (clock, clocks) {
        int rank = clock->kind->coords[plan->job->constraints.pipeline.axis];
        clock->now = fmax(now[rank], ready[last + (size_t)rank]);
    }
    return run_steps(arena, plan, (StepRange){starts[plan->programs.count - 1], plan->steps.count},
                     IS_FIRST | IS_LAST, clocks);
}

// A move's bytes count for those who receive them.
static void count_work(Arena *arena, Plan *plan, RankKinds kinds) {
    const size_t *starts = program_starts(arena, plan);
    EACH (kind, kinds) {
        int64_t bytes = 0, flops = 0;
        for (size_t i = 0; i < plan->programs.count; i++)
            for (size_t at = starts[i];
                 kind_runs(kind, plan, &plan->programs.at[i]) && at < starts[i + 1]; at++) {
                const Step *step = plan->steps.at[at];
                int64_t *total = step->move ? &bytes : &flops;
                if (kind_holds(kind, step->outputs[0]->layout))
                    *total = saturating_add(
                        *total, saturating_mul(step->move ? step->move->bytes : step->matmul_flops,
                                               step_runs(plan, step)));
            }
        plan->totals.comm_bytes = max_of(plan->totals.comm_bytes, bytes);
        plan->totals.matmul_flops = max_of(plan->totals.matmul_flops, flops);
    }
}

void simulate_time(Arena *scratch, Plan *plan, RankKinds kinds) {
    Clocks clocks = {0};
    EACH (kind, kinds)
        PUSH(scratch, clocks, (Clock){.kind = kind});
    plan->totals.seconds = plan->turns.count ? run_turns(scratch, plan, kinds, clocks)
                                             : run_microbatches(scratch, plan, clocks);
    count_work(scratch, plan, kinds);
}
