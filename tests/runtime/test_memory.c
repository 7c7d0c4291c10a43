#include "arena.h"
#include "shardgen/threads.h"
#include "suite/suite.h"
#include "suite/tower.h"

#include <criterion/criterion.h>

// The linker sends every call here first. NOLINTBEGIN(bugprone-reserved-identifier)
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);

static _Thread_local int allocation_count, failing_allocation = -1;

void *__wrap_malloc(size_t size) {
    return allocation_count++ == failing_allocation ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size) {
    return allocation_count++ == failing_allocation ? NULL : __real_calloc(count, size);
}
// NOLINTEND(bugprone-reserved-identifier)

static int allocations_in_runs(const sg_transport *transport, void *user) {
    (void)user;
    int count = 0;
    for (uint64_t seed = 0; seed < 150; seed++) {
        Sample sample;
        sample_random(&sample, seed, transport->size);
        sg_context *context = sg_create(&sample.plan, &(sg_options){.transport = transport}, NULL);
        sg_allocate(context);
        int before = allocation_count;
        if (sample.size.max)
            count += sg_bind(context, 0, sample.size.multiple_of) != SG_OK;
        count += (sg_run(context) != SG_OK) + allocation_count - before;
        sg_destroy(context);
    }
    return count;
}

Test(memory, nothing_is_allocated_after_set_up) {
    cr_assert_eq(sg_threads_run(4, allocations_in_runs, NULL), 0);
}

// Fails each allocation of set-up in turn.
static int starve_one_rank(const sg_transport *transport, void *user) {
    (void)user;
    Tower tower;
    sg_error error;
    sg_context *context = NULL;
    int round = 0;
    tower_init(&tower, transport->size, 2, SG_F32);
    for (bool is_told = true; is_told && !context; round++) {
        failing_allocation = transport->rank ? -1 : allocation_count + round;
        context = sg_create(&tower.plan, &(sg_options){.transport = transport}, &error);
        is_told = !context && error.status == (transport->rank ? SG_ERROR_PEER : SG_ERROR_MEMORY);
    }
    failing_allocation = allocation_count;
    bool ended_well = context && sg_allocate(context) == SG_ERROR_MEMORY && !sg_allocate(context);
    sg_destroy(context);
    tower_free(&tower);
    return ended_well && round > 20 ? 0 : 1;
}

Test(memory, running_out_on_one_rank_is_an_error_on_all) {
    cr_assert_eq(sg_threads_run(2, starve_one_rank, NULL), 0);
}

enum { LIFE_COUNT = 400, DURATION = 300 };

static size_t peak_of(const Lifetime *lives) {
    size_t peak = 0;
    for (int now = 0; now < DURATION; now++) {
        size_t live = 0;
        for (const Lifetime *life = lives; life < lives + LIFE_COUNT; life++)
            live += life->first <= now && now <= life->last ? life->bytes : 0;
        peak = live > peak ? live : peak;
    }
    return peak;
}

static bool collide(const Lifetime *a, const Lifetime *b) {
    return a->bytes && b->bytes && a->first <= b->last && b->first <= a->last &&
           a->offset < b->offset + b->bytes && b->offset < a->offset + a->bytes;
}

Test(memory, the_arena_keeps_live_buffers_apart_and_stays_near_their_peak) {
    for (uint64_t seed = 0; seed < 40; seed++) {
        Random random = {seed};
        Lifetime lives[LIFE_COUNT];
        for (Lifetime *life = lives; life < lives + LIFE_COUNT; life++) {
            int first = random_between(&random, 0, DURATION - 1);
            int last =
                first + random_between(&random, 0, random_between(&random, 0, 3) ? 4 : DURATION);
            size_t bytes = (size_t)random_between(&random, 0, 7) << random_between(&random, 8, 13);
            *life = (Lifetime){bytes, first, last < DURATION ? last : DURATION - 1, 0};
        }
        Pool pool = {0};
        size_t bytes;
        cr_assert(sg_arena_pack(lives, LIFE_COUNT, DURATION, &pool, &bytes));
        sg_pool_free(&pool);
        for (const Lifetime *a = lives; a < lives + LIFE_COUNT; a++)
            for (const Lifetime *b = lives; b <= a; b++)
                if (a == b ? a->offset + a->bytes > bytes : collide(a, b))
                    cr_assert_fail("seed %d", (int)seed);
        cr_assert_leq(bytes, peak_of(lives) * 5 / 4, "seed %d", (int)seed);
    }
}
