// The least that a transport can be: three functions, with no buffering. A send ends only when its
// receiver, in a `wait` of its own, has taken the bytes. An order that could deadlock does so here.
#include "suite.h"

#include <pthread.h>
#include <string.h>

typedef struct World {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    const sg_parcel *offered[RANKS][RANKS]; // by sender and receiver
    uint64_t largest[SG_AGREE_COUNT], agreed[SG_AGREE_COUNT];
    int arrivals; // at `agree`, ever
    Check *check;
    const char *path;
} World;

typedef struct Rank {
    World *world;
    sg_transport transport;
    const sg_transfer *transfer;
    int failures;
} Rank;

static const char *agree(void *self, uint64_t values[SG_AGREE_COUNT]) {
    World *world = ((Rank *)self)->world;
    pthread_mutex_lock(&world->lock);
    for (int i = 0; i < SG_AGREE_COUNT; i++)
        world->largest[i] = values[i] > world->largest[i] ? values[i] : world->largest[i];
    int round = world->arrivals++ / RANKS;
    if (world->arrivals % RANKS == 0) {
        memcpy(world->agreed, world->largest, sizeof world->agreed);
        memset(world->largest, 0, sizeof world->largest);
        pthread_cond_broadcast(&world->changed);
    }
    while (world->arrivals / RANKS == round)
        pthread_cond_wait(&world->changed, &world->lock);
    memcpy(values, world->agreed, sizeof world->agreed);
    pthread_mutex_unlock(&world->lock);
    return NULL;
}

static const char *start(void *self, const sg_transfer *transfer) {
    ((Rank *)self)->transfer = transfer;
    return NULL;
}

static const char *finish(void *self) {
    Rank *rank = self;
    World *world = rank->world;
    const sg_transfer *transfer = rank->transfer;
    int own = rank->transport.rank;
    bool has_come[RANKS] = {0};
    pthread_mutex_lock(&world->lock);
    for (int i = 0; i < transfer->send_count; i++)
        world->offered[own][transfer->sends[i].peer] = &transfer->sends[i];
    pthread_cond_broadcast(&world->changed);
    for (bool is_done = false; !is_done;) {
        is_done = true;
        for (int i = 0; i < transfer->receive_count; i++) {
            const sg_parcel *wanted = &transfer->receives[i],
                            **offer = &world->offered[wanted->peer][own];
            if (!has_come[i] && *offer) {
                if (CHECK((*offer)->bytes == wanted->bytes, "a message met another's receive"))
                    rank->failures++;
                else
                    memcpy(wanted->data, (*offer)->data, wanted->bytes);
                *offer = NULL;
                has_come[i] = true;
                pthread_cond_broadcast(&world->changed);
            }
            is_done &= has_come[i];
        }
        for (int peer = 0; peer < RANKS; peer++)
            is_done &= !world->offered[own][peer];
        if (!is_done)
            pthread_cond_wait(&world->changed, &world->lock);
    }
    pthread_mutex_unlock(&world->lock);
    return NULL;
}

static void *run_rank(void *self) {
    Rank *rank = self;
    int failures = rank->world->check(&rank->transport, rank->world->path);
    rank->failures += failures;
    return NULL;
}

int on_ranks(Check *check, const char *path) {
    World world = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .check = check,
                   .path = path};
    Rank ranks[RANKS];
    pthread_t threads[RANKS];
    for (int i = 0; i < RANKS; i++) {
        ranks[i] = (Rank){&world, .transport = {&ranks[i], i, RANKS, .agree = agree, .start = start,
                                                .wait = finish}};
        pthread_create(&threads[i], NULL, run_rank, &ranks[i]);
    }
    int failures = 0;
    for (int i = 0; i < RANKS; i++) {
        pthread_join(threads[i], NULL);
        failures += ranks[i].failures;
    }
    return failures;
}

int main(int argc, char **argv) {
    return run_suite(argc, argv, false);
}
