// One pass through the steps, with the collectives that are under way. Each ends:
//
// - before a step reads its result, or writes what it reads;
// - when the next one like it starts, if it holds on to a temporary, so that those do not pile up;
// - to make room for another, or with its program.
//
// If no kernel would run in the meantime, it does not lag at all.
#include "schedule/lags.h"

#include "base/numbers.h"
#include "shardgen/transport.h"

#include <string.h>

typedef struct Bucket {
    Step **moves;
    size_t count;
    int64_t bytes;
    size_t kernels_before;
    bool holds_temporary, has_ended;
} Bucket;

static void end_bucket(Bucket *bucket, size_t now, size_t kernels) {
    if (!bucket || bucket->has_ended)
        return;
    bucket->has_ended = true;
    size_t last =
        kernels > bucket->kernels_before ? now - 1 : bucket->moves[bucket->count - 1]->index;
    for (size_t i = 0; i < bucket->count; i++)
        bucket->moves[i]->lag = (int)(last - bucket->moves[i]->index);
}

static Bucket *bucket_at(Arena *arena, const Plan *plan, size_t at, size_t kernels) {
    Bucket bucket = {&plan->steps.at[at], .kernels_before = kernels};
    do {
        const Step *move = bucket.moves[bucket.count++];
        bucket.bytes = saturating_add(bucket.bytes, move->move->bytes);
        bucket.holds_temporary |=
            move->inputs[0]->buffer->owner->made_by && !move->inputs[0]->param;
    } while (at + bucket.count < plan->steps.count && bucket.moves[bucket.count]->joins);
    return arena_copy(arena, &bucket, sizeof bucket);
}

static bool gives_way(const Bucket *old, const Bucket *next) {
    const Move *a = old->moves[0]->move, *b = next->moves[0]->move;
    // The next kernel reads halos and turns, so they cannot pile up.
    return old->holds_temporary && !(b->from->shifted | b->to->shifted) && a->kind == b->kind &&
           a->axes == b->axes && next->bytes >= old->bytes / 4;
}

void set_lags(Plan *plan) {
    Arena *scratch = arena_scratch(plan->arena);
    Bucket **readers = NEW_ARRAY(scratch, Bucket *, plan->values.count); // by a buffer's owner
    Bucket **writers = NEW_ARRAY(scratch, Bucket *, plan->values.count);
    Bucket *flying[SG_MAX_IN_FLIGHT], *latest = NULL;
    size_t flight_count = 0, kernels = 0, start = 0;
    for (size_t at = 0; at < plan->steps.count; at++) {
        const Step *step = plan->steps.at[at];
        start = step->joins ? start : at;
        if (step_is_collective(step) && !step->joins) {
            latest = bucket_at(scratch, plan, at, kernels);
            size_t kept = 0;
            for (size_t i = 0; i < flight_count; i++) {
                if (gives_way(flying[i], latest))
                    end_bucket(flying[i], at, kernels);
                if (!flying[i]->has_ended)
                    flying[kept++] = flying[i];
            }
            if (kept == SG_MAX_IN_FLIGHT) {
                end_bucket(flying[0], at, kernels);
                memmove(flying, flying + 1, --kept * sizeof *flying);
            }
            flying[kept] = latest;
            flight_count = kept + 1;
        }
        for (int i = 0; i < step->input_count; i++) {
            size_t buffer = step->inputs[i]->buffer->owner->index;
            end_bucket(writers[buffer], start, kernels);
            if (step_is_collective(step) && readers[buffer] != latest) {
                end_bucket(readers[buffer], start, kernels);
                readers[buffer] = latest;
            }
        }
        for (int i = 0; i < step->output_count; i++) {
            size_t buffer = step->outputs[i]->buffer->owner->index;
            if (step_keeps_bytes(step) && step->outputs[0]->buffer == step->inputs[0]->buffer)
                continue;
            end_bucket(writers[buffer], start, kernels);
            if (!step_is_collective(step) || readers[buffer] != latest)
                end_bucket(readers[buffer], start, kernels);
            writers[buffer] = step_is_collective(step) ? latest : NULL;
        }
        if (step_moves_ends(step) && step_is_collective(step))
            end_bucket(latest, at + 1, kernels);
        kernels += step_is_kernel(step) && plan->overlaps;
        if (ends_program(plan->steps, at))
            while (flight_count)
                end_bucket(flying[--flight_count], at + 1, kernels);
    }
    arena_free(scratch);
}
