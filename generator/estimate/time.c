// Ops run one after another, each once the host has launched it. A collective starts at its place
// in the steps, once the earlier ones on any of its axes are over. It slows the ops beside it, and
// holds up the first step that its lag does not cover. The first and last micro-batch have steps of
// their own, and all between them are alike.
//
// In a pipeline, each program is timed once for each of those three cases, and the turns are then
// replayed. A transfer starts when both of its ranks have come to it, and slows its sender.
#include "estimate/time.h"

#include <math.h>

// Where a rank's time has gone.
typedef struct Spent {
    double on[TIME_KIND_COUNT];
    double at_peak; // what its matrix work would take
} Spent;

typedef struct Clock {
    const RankKind *kind;
    double now, host, axis_free[SG_MAX_AXES];
    double *ready; // by step, from the first of those that are being run: what must end before it
    Spent spent;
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

static void add_spent(Spent *sum, const Spent *term, double times) {
    for (TimeKind kind = 0; kind < TIME_KIND_COUNT; kind++)
        sum->on[kind] += times * term->on[kind];
    sum->at_peak += times * term->at_peak;
}

static void spend(Clock *clock, TimeKind kind, double seconds) {
    clock->now += seconds;
    clock->spent.on[kind] += seconds;
}

static void wait_until(Clock *clock, TimeKind kind, double time) {
    if (time > clock->now) {
        clock->spent.on[kind] += time - clock->now;
        clock->now = time;
    }
}

static double busy_seconds(const Clock *clock) {
    const double *on = clock->spent.on;
    return on[TIME_COMPUTE] + on[TIME_RECOMPUTE] + on[TIME_UPDATE];
}

static const Clock *busiest(Clocks clocks) {
    const Clock *best = clocks.at;
    EACH (clock, clocks)
        best = busy_seconds(clock) > busy_seconds(best) ? clock : best;
    return best;
}

static double free_time(const Clock *clock, AxisSet axes) {
    double time = clock->now;
    for (int axis = 0; axes >> axis; axis++)
        time = has_bit(axes, axis) ? fmax(time, clock->axis_free[axis]) : time;
    return time;
}

static void run_collective(const Hardware *hardware, Clocks clocks, const Step *step,
                           size_t place) {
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
        spend(clock, TIME_TRAFFIC, hardware->contention * step->seconds);
    }
}

// An optimizer launches one kernel for many parameters.
static void start_step(const Hardware *hardware, Clock *clock, const Step *step) {
    if (hardware->launch > 0 && step->phase != PHASE_UPDATE && !step->joins)
        wait_until(clock, TIME_LAUNCH, clock->host += hardware->launch);
    if (step_is_collective(step))
        return;
    spend(clock,
          step->phase == PHASE_UPDATE ? TIME_UPDATE
          : step->is_rerun            ? TIME_RECOMPUTE
                                      : TIME_COMPUTE,
          step->seconds);
    if (step->work.flops > 0 && !step->is_rerun)
        clock->spent.at_peak += step->work.flops / hardware->flops[step->work.dtype];
}

// Returns the latest clock's time.
static double run_steps(Arena *arena, const Plan *plan, StepRange range, unsigned microbatch,
                        Clocks clocks) {
    const Hardware *hardware = &plan->target->hardware;
    EACH (clock, clocks) {
        clock->ready = NEW_ARRAY(arena, double, range.end - range.first + 1);
        clock->host = clock->now;
    }
    for (size_t at = range.first; at < range.end; at++) {
        const Step *step = plan->steps.at[at];
        bool is_due = step->cadence == SG_EACH ||
                      microbatch & (step->cadence == SG_FIRST ? IS_FIRST : IS_LAST);
        EACH (clock, clocks) {
            wait_until(clock, TIME_TRAFFIC, clock->ready[at - range.first]);
            if (is_due && takes_part(clock, step))
                start_step(hardware, clock, step);
        }
        if (is_due && step_is_collective(step))
            run_collective(hardware, clocks, step, at - range.first);
    }
    double latest = 0;
    EACH (clock, clocks) {
        wait_until(clock, TIME_TRAFFIC, clock->ready[range.end - range.first]);
        latest = fmax(latest, clock->now);
    }
    return latest;
}

static unsigned microbatch_case(const Plan *plan, int microbatch) {
    return (microbatch ? 0U : IS_FIRST) |
           (microbatch + 1 == plan->graph->microbatches ? IS_LAST : 0U);
}

// Ranks of different kinds take a few micro-batches to fall into step. The rest are like the last
// of those.
static double run_microbatches(Arena *arena, const Plan *plan, Clocks clocks) {
    int count = plan->graph->microbatches;
    double now = 0, skipped = 0;
    Spent *before = NEW_ARRAY(arena, Spent, clocks.count);
    for (int i = 0; i < count; i++) {
        double start = now;
        for (size_t k = 0; k < clocks.count; k++)
            before[k] = clocks.at[k].spent;
        now = run_steps(arena, plan, (StepRange){0, plan->steps.count}, microbatch_case(plan, i),
                        clocks);
        if (i != (int)clocks.count || i + 2 >= count)
            continue;
        double times = count - 2 - i;
        skipped = (now - start) * times;
        for (size_t k = 0; k < clocks.count; k++) {
            Spent each = clocks.at[k].spent;
            add_spent(&each, &before[k], -1);
            add_spent(&clocks.at[k].spent, &each, times);
        }
        i = count - 2;
    }
    return now + skipped;
}

// The clock of the busiest kind of rank, at the time when the last is done.
static const Clock *time_program(Arena *arena, const Plan *plan, RankKinds kinds,
                                 const sg_program *program, StepRange range, unsigned microbatch) {
    Clocks clocks = {0};
    EACH (kind, kinds)
        if (kind_runs(kind, plan, program))
            PUSH(arena, clocks, (Clock){.kind = kind});
    double end = run_steps(arena, plan, range, microbatch, clocks);
    EACH (clock, clocks)
        wait_until(clock, TIME_TRAFFIC, end);
    return clocks.count ? busiest(clocks) : NEW(arena, Clock);
}

// What a rank waits here for stages that are still at work is a bubble, and not traffic.
static double run_last_program(Arena *arena, const Plan *plan, size_t first, Clocks clocks) {
    const Clock *before = arena_copy(arena, clocks.at, clocks.count * sizeof *clocks.at);
    double latest = 0;
    EACH (clock, clocks)
        latest = fmax(latest, clock->now);
    double end =
        run_steps(arena, plan, (StepRange){first, plan->steps.count}, IS_FIRST | IS_LAST, clocks);
    EACH (clock, clocks) {
        double *on = clock->spent.on;
        double idle = fmin(on[TIME_TRAFFIC] - before->spent.on[TIME_TRAFFIC], latest - before->now);
        on[TIME_TRAFFIC] -= idle;
        on[TIME_BUBBLE] += idle;
        before++;
    }
    return end;
}

static double run_turns(Arena *arena, Plan *plan, RankKinds kinds, Clocks clocks) {
    const size_t *starts = program_starts(arena, plan);
    const Clock *(*known)[4] = arena_alloc(arena, plan->programs.count, sizeof *known); // by case
    size_t last = plan->turns.count - 1, ranks = (size_t)plan->timetable.ranks;
    Clock *own = NEW_ARRAY(arena, Clock, ranks);
    double *receiving = NEW_ARRAY(arena, double, ranks);
    double *ready =
        NEW_ARRAY(arena, double, last + ranks); // by turn; the last has one for each rank
    for (size_t i = 0; i < last; i++) {
        const Turn *turn = &plan->turns.at[i];
        const sg_program *program = &plan->programs.at[turn->row.program];
        unsigned microbatch = microbatch_case(plan, turn->row.microbatch);
        const Clock **timed = &known[turn->row.program][microbatch];
        if (!*timed)
            *timed = time_program(
                arena, plan, kinds, program,
                (StepRange){starts[turn->row.program], starts[turn->row.program + 1]}, microbatch);
        Clock *owner = &own[program->owner];
        if (turn->action) {
            wait_until(owner, TIME_BUBBLE, ready[i]);
            turn->action->start = llround(fmin(owner->now, 1e9) * 1e9);
            owner->now += (*timed)->now;
            turn->action->end = llround(fmin(owner->now, 1e9) * 1e9);
            add_spent(&owner->spent, &(*timed)->spent, 1);
            continue;
        }
        double *end = &receiving[program->peer];
        *end = fmax(*end, fmax(owner->now, own[program->peer].now)) + (*timed)->now;
        spend(owner, TIME_TRAFFIC, plan->target->hardware.contention * (*timed)->now);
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
        clock->now = own[rank].now;
        clock->spent = own[rank].spent;
        wait_until(clock, TIME_BUBBLE, ready[last + (size_t)rank]);
    }
    return run_last_program(arena, plan, starts[plan->programs.count - 1], clocks);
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

// Over a pipeline's ranks, so that a stage with little to do lowers the share of peak.
static double mean_at_peak(Arena *arena, const Plan *plan, Clocks clocks) {
    double *most = NEW_ARRAY(arena, double, plan->timetable.ranks), sum = 0;
    EACH (clock, clocks) {
        double *own = &most[clock->kind->coords[plan->job->constraints.pipeline.axis]];
        sum += fmax(clock->spent.at_peak - *own, 0);
        *own = fmax(clock->spent.at_peak, *own);
    }
    return sum / plan->timetable.ranks;
}

void simulate_time(Arena *scratch, Plan *plan, RankKinds kinds) {
    Clocks clocks = {0};
    EACH (kind, kinds)
        PUSH(scratch, clocks, (Clock){.kind = kind});
    Totals *totals = &plan->totals;
    totals->seconds = plan->turns.count ? run_turns(scratch, plan, kinds, clocks)
                                        : run_microbatches(scratch, plan, clocks);
    const Spent *spent = &busiest(clocks)->spent;
    double idle = totals->seconds;
    for (TimeKind kind = 0; kind < TIME_KIND_COUNT; kind++)
        idle -= totals->time[kind] = spent->on[kind];
    if (idle > totals->seconds * 1e-9) // after it is done, while others are not
        totals->time[plan->turns.count ? TIME_BUBBLE : TIME_TRAFFIC] += idle;
    double at_peak = plan->turns.count ? mean_at_peak(scratch, plan, clocks) : spent->at_peak;
    totals->utilization = totals->seconds > 0 ? at_peak / totals->seconds : 0;
    count_work(scratch, plan, kinds);
}
