// Each rank publishes its transfers, and its peers copy straight out of its buffers.
#include "shardgen/threads.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CACHE_LINE = 64,
    SPINS = 20000,          // before sleeping, when every rank has a processor
    ALL_STACKS = 512 << 20, // shared out when the default size would take more
    SMALLEST_STACK = 256 << 10,
};

typedef _Atomic uint64_t Counter;

typedef struct Rank {
    _Alignas(CACHE_LINE) Counter started, copied; // transfers: published, and read from its peers
    const sg_transfer *transfers[SG_MAX_IN_FLIGHT];
    atomic_bool is_gone; // it reads no peer's buffers again
    uint64_t leave_count;

    _Alignas(CACHE_LINE) _Atomic(const Counter *) awaited; // while it sleeps
    pthread_mutex_t mutex;
    pthread_cond_t wake;

    struct World *world;
    sg_transport transport;
    pthread_t thread;
} Rank;

typedef struct World {
    int size, spins;
    Rank *ranks;
    sg_rank_fn *rank_main;
    void *user;
    atomic_int result;
    atomic_bool lost_a_rank;

    pthread_mutex_t mutex; // guards the rest, and holds ranks back until all exist
    int arrived;
    uint64_t offered[SG_AGREE_COUNT], agreed[SG_AGREE_COUNT];
    Counter rounds;       // of agreement that are over: reached, or called off as a rank left
    uint64_t reached;     // `rounds`, after the last that was reached
    uint64_t leave_count; // the most of any rank
    atomic_int leaver;    // the first that left so often
} World;

static const char rank_is_gone[] = "another rank has stopped";

// Waits until `counter` passes `value`, or `hopeless` is set; false in that case.
static bool await(Rank *self, const Counter *counter, uint64_t value, const atomic_bool *hopeless) {
    for (int spin = 0; spin < self->world->spins; spin++)
        if (*counter > value)
            return true;
    if (*counter > value)
        return true;
    pthread_mutex_lock(&self->mutex);
    self->awaited = counter;
    while (*counter <= value && !*hopeless)
        pthread_cond_wait(&self->wake, &self->mutex);
    self->awaited = NULL;
    pthread_mutex_unlock(&self->mutex);
    return *counter > value;
}

// If it sleeps on `counter`, or on anything when that is NULL.
static void wake(Rank *rank, const Counter *counter) {
    const Counter *awaited = rank->awaited;
    if (!awaited || (counter && awaited != counter))
        return;
    pthread_mutex_lock(&rank->mutex);
    pthread_mutex_unlock(&rank->mutex);
    pthread_cond_signal(&rank->wake);
}

static void advance(Rank *self, Counter *counter, const sg_parcel *parcels, int count) {
    ++*counter;
    for (int i = 0; i < count; i++)
        wake(&self->world->ranks[parcels[i].peer], counter);
}

static bool await_readers(Rank *self, uint64_t number) {
    const sg_transfer *transfer = self->transfers[number % SG_MAX_IN_FLIGHT];
    bool all_read = true;
    for (int i = 0; i < transfer->send_count; i++) {
        Rank *peer = &self->world->ranks[transfer->sends[i].peer];
        all_read &= await(self, &peer->copied, number, &peer->is_gone);
    }
    return all_read;
}

static void wake_all(World *world, const Counter *counter) {
    for (int i = 0; i < world->size; i++)
        wake(&world->ranks[i], counter);
}

// Its buffers may be freed next, so it waits for those that can still read them.
static const char *stop(Rank *self, uint64_t oldest) {
    if (atomic_exchange(&self->is_gone, true))
        return rank_is_gone;
    self->world->lost_a_rank = true;
    wake_all(self->world, NULL);
    for (; oldest < self->started; oldest++)
        await_readers(self, oldest);
    return rank_is_gone;
}

static void threads_revoke(void *rank, bool may_wait) {
    (void)may_wait; // it waits only while a transfer is under way
    Rank *self = rank;
    stop(self, self->copied);
}

static const char *threads_start(void *rank, const sg_transfer *transfer) {
    Rank *self = rank;
    if (self->is_gone)
        return rank_is_gone;
    self->transfers[self->started % SG_MAX_IN_FLIGHT] = transfer;
    advance(self, &self->started, transfer->sends, transfer->send_count);
    return NULL;
}

static bool receive(const sg_parcel *parcel, const sg_transfer *theirs, int rank) {
    for (int i = 0; i < theirs->send_count; i++) {
        if (theirs->sends[i].peer == rank && theirs->sends[i].bytes == parcel->bytes) {
            memcpy(parcel->data, theirs->sends[i].data, parcel->bytes);
            return true;
        }
    }
    return false;
}

static const char *threads_wait(void *rank) {
    Rank *self = rank;
    uint64_t number = self->copied;
    const sg_transfer *transfer = self->transfers[number % SG_MAX_IN_FLIGHT];
    for (int i = 0; i < transfer->receive_count; i++) {
        Rank *peer = &self->world->ranks[transfer->receives[i].peer];
        if (!await(self, &peer->started, number, &peer->is_gone))
            return stop(self, number);
        if (!receive(&transfer->receives[i], peer->transfers[number % SG_MAX_IN_FLIGHT],
                     self->transport.rank)) {
            stop(self, number);
            return "ranks disagree on the size of a transfer";
        }
    }
    advance(self, &self->copied, transfer->receives, transfer->receive_count);
    return await_readers(self, number) ? NULL : stop(self, number + 1);
}

static const char *threads_agree(void *rank, uint64_t values[SG_AGREE_COUNT]) {
    Rank *self = rank;
    World *world = self->world;
    pthread_mutex_lock(&world->mutex);
    uint64_t round = world->rounds;
    bool is_behind = self->leave_count < world->leave_count;
    bool joins = !is_behind && !world->lost_a_rank;
    for (int i = 0; joins && i < SG_AGREE_COUNT; i++)
        if (!world->arrived || values[i] > world->offered[i])
            world->offered[i] = values[i];
    bool is_last = joins && ++world->arrived == world->size;
    if (is_last) {
        memcpy(world->agreed, world->offered, sizeof world->agreed);
        world->arrived = 0;
        world->reached = round + 1;
        world->rounds++;
    }
    pthread_mutex_unlock(&world->mutex);
    if (is_last)
        wake_all(world, &world->rounds);
    if (!is_behind && !(joins && await(self, &world->rounds, round, &world->lost_a_rank)))
        return rank_is_gone;
    if (!is_behind && world->reached == round + 1)
        memcpy(values, world->agreed, sizeof world->agreed);
    else
        values[0] = SG_LEFT + (uint64_t)world->leaver;
    return NULL;
}

static const char *threads_leave(void *rank) {
    Rank *self = rank;
    World *world = self->world;
    pthread_mutex_lock(&world->mutex);
    bool is_first = ++self->leave_count > world->leave_count;
    if (is_first) {
        world->leave_count++;
        world->leaver = self->transport.rank;
        world->arrived = 0;
        world->rounds++;
    }
    pthread_mutex_unlock(&world->mutex);
    if (is_first)
        wake_all(world, &world->rounds);
    return NULL;
}

static void *run_rank(void *rank) {
    Rank *self = rank;
    World *world = self->world;
    pthread_mutex_lock(&world->mutex);
    sg_rank_fn *rank_main = world->rank_main;
    pthread_mutex_unlock(&world->mutex);
    if (rank_main) {
        int result = rank_main(&self->transport, world->user);
        atomic_compare_exchange_strong(&world->result, &(int){0}, result);
        stop(self, self->copied);
    }
    return NULL;
}

// Returns how many were made. They run only if that is all of them.
static int make_threads(World *world, sg_rank_fn *rank_main) {
    pthread_attr_t attributes;
    size_t stack, share = ALL_STACKS / (size_t)world->size >> 16 << 16;
    if (pthread_attr_init(&attributes))
        return 0;
    if (!pthread_attr_getstacksize(&attributes, &stack) && stack > share)
        pthread_attr_setstacksize(&attributes, share > SMALLEST_STACK ? share : SMALLEST_STACK);
    pthread_mutex_lock(&world->mutex);
    int made = 0;
    while (made < world->size &&
           !pthread_create(&world->ranks[made].thread, &attributes, run_rank, &world->ranks[made]))
        made++;
    world->rank_main = made == world->size ? rank_main : NULL;
    pthread_mutex_unlock(&world->mutex);
    pthread_attr_destroy(&attributes);
    return made;
}

int sg_threads_run(int size, sg_rank_fn *rank_main, void *user) {
    Rank *ranks = size > 0 ? aligned_alloc(CACHE_LINE, (size_t)size * sizeof(Rank)) : NULL;
    if (!ranks)
        return -1;
    World world = {.size = size,
                   .spins = size <= sysconf(_SC_NPROCESSORS_ONLN) ? SPINS : 0,
                   .ranks = ranks,
                   .user = user,
                   .mutex = PTHREAD_MUTEX_INITIALIZER};
    for (int i = 0; i < size; i++)
        ranks[i] = (Rank){.mutex = PTHREAD_MUTEX_INITIALIZER,
                          .wake = PTHREAD_COND_INITIALIZER,
                          .world = &world,
                          .transport = {.self = &ranks[i],
                                        .rank = i,
                                        .size = size,
                                        .agree = threads_agree,
                                        .start = threads_start,
                                        .wait = threads_wait,
                                        .leave = threads_leave,
                                        .revoke = threads_revoke}};
    int made = make_threads(&world, rank_main);
    for (int i = 0; i < made; i++)
        pthread_join(ranks[i].thread, NULL);
    free(ranks);
    return made == size ? world.result : -1;
}
