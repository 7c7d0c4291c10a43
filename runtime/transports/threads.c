// Messages are matched as MPI matches them, and copied straight from the sender's buffer to the
// receiver's. Each rank has a mailbox, with its receives and the sends to it that lack a partner.
// Whoever posts second finds the pair, and copies a short message on the spot. A long one is left
// for the receiver's next look, so that ranks copy at the same time; a sender takes it over rather
// than sleep. So a transfer ends once its peers have started theirs, whatever they then do:
//
//     rank 0:  start (its send waits in the mailbox)    wait: copies it, and is done
//     rank 1:           start (finds the pair)    a long kernel ..................  wait: is done
#include "shardgen/threads.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CACHE_LINE = 64,
    SPINS = 20000,          // before sleeping, when every rank has a processor
    ALL_STACKS = 512 << 20, // shared out when the default size would take more
    SMALLEST_STACK = 256 << 10,
    SHORT_BYTES = 8 << 10,
    MOST_QUEUES = 256, // in a mailbox; senders share them in a larger world
};

typedef _Atomic uint64_t Counter;

typedef struct Message {
    sg_parcel parcel;
    int sender, tag;
    bool is_send;
    atomic_bool is_done;
    _Atomic(struct Message *) partner; // while the pair waits to be copied
    struct Message *next_unmatched;    // in the receiver's mailbox
    struct Message *first, *next;      // of its transfer

    // The first message stands for the transfer.
    atomic_int left;
    atomic_bool has_partners[2]; // by `is_send`
    int *pending;
    struct Message *next_transfer;
} Message;

typedef struct MessageBlock {
    struct MessageBlock *next;
    Message messages[];
} MessageBlock;

typedef struct Queue {
    Message *head, *tail;
} Queue;

typedef struct Rank {
    _Alignas(CACHE_LINE) pthread_mutex_t mailbox_mutex; // guards `partner` too
    Queue *mailbox;
    Counter events;      // a transfer of its own has ended, or has something to copy
    atomic_int guests;   // peers that are copying from or to its buffers
    atomic_bool is_gone; // none may start to

    _Alignas(CACHE_LINE) Message *transfers, *spare;
    MessageBlock *blocks;
    int unused;  // in the newest block
    int pending; // of the transfers that `wait` ends
    uint64_t leave_count;

    _Alignas(CACHE_LINE) _Atomic(const Counter *) awaited; // while it sleeps
    pthread_mutex_t mutex;
    pthread_cond_t wake;

    struct World *world;
    sg_transport transport;
    pthread_t thread;
} Rank;

typedef struct World {
    int size, spins, queue_count;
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

// If it sleeps on `counter`.
static void wake(Rank *rank, const Counter *counter) {
    if (rank->awaited != counter)
        return;
    pthread_mutex_lock(&rank->mutex);
    pthread_mutex_unlock(&rank->mutex);
    pthread_cond_signal(&rank->wake);
}

static void notify(Rank *rank) {
    rank->events++;
    wake(rank, &rank->events);
}

static void wake_all(World *world, const Counter *counter) {
    for (int i = 0; i < world->size; i++)
        wake(&world->ranks[i], counter);
}

// Its buffers may be freed next, so it waits for the copies that have begun.
static const char *stop(Rank *self) {
    World *world = self->world;
    if (atomic_exchange(&self->is_gone, true))
        return rank_is_gone;
    bool is_first = !atomic_exchange(&world->lost_a_rank, true);
    if (is_first)
        wake_all(world, &world->rounds);
    for (int i = 0; i < world->size; i++)
        notify(&world->ranks[i]);
    while (self->guests)
        sched_yield();
    return rank_is_gone;
}

static void threads_revoke(void *rank, bool may_wait) {
    (void)may_wait; // it waits for no peer's call
    stop(rank);
}

static void end_message(Rank *owner, Message *message) {
    message->is_done = true;
    if (!--message->first->left)
        notify(owner);
}

static const char *copy_pair(Rank *self, Message *mine, Message *theirs) {
    Rank *peer = &self->world->ranks[mine->parcel.peer];
    const Message *send = mine->is_send ? mine : theirs, *receive = mine->is_send ? theirs : mine;
    if (send->parcel.bytes != receive->parcel.bytes) {
        stop(self);
        return "ranks disagree on the size of a transfer";
    }
    peer->guests++;
    bool is_there = !peer->is_gone;
    if (is_there)
        memcpy(receive->parcel.data, send->parcel.data, send->parcel.bytes);
    peer->guests--;
    if (!is_there)
        return stop(self);
    end_message(peer, theirs);
    end_message(self, mine);
    return NULL;
}

static Rank *receiver_of(Rank *self, const Message *message) {
    return message->is_send ? &self->world->ranks[message->parcel.peer] : self;
}

// Takes the message's partner out of the queue, or else adds the message to it.
static Message *match(Queue *queue, Message *message) {
    for (Message *before = NULL, *other = queue->head; other;
         before = other, other = other->next_unmatched) {
        if (other->is_send == message->is_send || other->tag != message->tag ||
            other->sender != message->sender)
            continue;
        *(before ? &before->next_unmatched : &queue->head) = other->next_unmatched;
        queue->tail = queue->tail == other ? before : queue->tail;
        return other;
    }
    *(queue->tail ? &queue->tail->next_unmatched : &queue->head) = message;
    queue->tail = message;
    return NULL;
}

static const char *post(Rank *self, Message *message) {
    Rank *receiver = receiver_of(self, message);
    bool is_short = message->parcel.bytes <= SHORT_BYTES;
    pthread_mutex_lock(&receiver->mailbox_mutex);
    Message *other = match(&receiver->mailbox[message->sender % self->world->queue_count], message);
    if (other && !is_short) {
        message->partner = other;
        other->partner = message;
        message->first->has_partners[message->is_send] = true;
        other->first->has_partners[other->is_send] = true;
    }
    pthread_mutex_unlock(&receiver->mailbox_mutex);
    if (other && !is_short)
        notify(&self->world->ranks[message->parcel.peer]);
    return other && is_short ? copy_pair(self, message, other) : NULL;
}

// The first is enough for a move among all ranks, and a thousand more messages.
static bool add_block(Rank *rank) {
    int count = 2 * rank->world->size + 1000;
    MessageBlock *block = malloc(sizeof *block + (size_t)count * sizeof(Message));
    if (block) {
        block->next = rank->blocks;
        rank->blocks = block;
        rank->unused = count;
    }
    return block != NULL;
}

static Message *new_message(Rank *self) {
    Message *message = self->spare;
    if (message)
        self->spare = message->next;
    else if (self->unused || add_block(self))
        message = &self->blocks->messages[--self->unused];
    return message;
}

static const char *threads_start(void *rank, const sg_transfer *transfer) {
    Rank *self = rank;
    int count = transfer->send_count + transfer->receive_count;
    const char *problem = self->is_gone ? rank_is_gone : NULL;
    Message *first = NULL, *last = NULL;
    for (int i = 0; i < count && !problem; i++) {
        Message *message = new_message(self);
        if (!message)
            return stop(self), "out of memory";
        bool is_send = i < transfer->send_count;
        sg_parcel parcel =
            is_send ? transfer->sends[i] : transfer->receives[i - transfer->send_count];
        first = first ? first : message;
        *message = (Message){parcel,         is_send ? self->transport.rank : parcel.peer,
                             transfer->tag,  is_send,
                             .first = first, .left = count};
        if (last)
            last->next = message;
        last = message;
        problem = post(self, message);
    }
    if (first) {
        first->pending = transfer->pending ? transfer->pending : &self->pending;
        ++*first->pending;
        first->next_transfer = self->transfers;
        self->transfers = first;
    }
    return problem;
}

// Copies the long messages of a transfer that go one way and have found their partners.
static const char *copy_matched(Rank *self, Message *first, bool is_send) {
    const char *problem = NULL;
    if (!first->has_partners[is_send] || !atomic_exchange(&first->has_partners[is_send], false))
        return NULL;
    for (Message *message = first; message && !problem; message = message->next) {
        if (message->is_send != is_send || !message->partner)
            continue;
        pthread_mutex_t *mutex = &receiver_of(self, message)->mailbox_mutex;
        pthread_mutex_lock(mutex);
        Message *partner = atomic_exchange(&message->partner, NULL);
        if (partner)
            partner->partner = NULL;
        pthread_mutex_unlock(mutex);
        problem = partner ? copy_pair(self, message, partner) : NULL;
    }
    return problem;
}

// Takes the transfers that have ended off the list. True if that ended all of something.
static bool retire(Rank *self) {
    bool is_over = false;
    for (Message **link = &self->transfers, *first; (first = *link);) {
        if (first->left) {
            link = &first->next_transfer;
            continue;
        }
        *link = first->next_transfer;
        is_over |= !--*first->pending;
        Message *last = first;
        while (last->next)
            last = last->next;
        last->next = self->spare;
        self->spare = first;
    }
    return is_over;
}

static bool waits_in_vain(const Rank *self) {
    const World *world = self->world;
    for (const Message *first = self->transfers; world->lost_a_rank && first;
         first = first->next_transfer)
        for (const Message *message = first; message; message = message->next)
            if (world->ranks[message->parcel.peer].is_gone && !message->is_done)
                return true;
    return false;
}

static const char *threads_progress(void *rank, bool waits) {
    Rank *self = rank;
    const char *problem = self->is_gone ? rank_is_gone : NULL;
    while (!problem) {
        uint64_t events = self->events;
        for (int is_send = 0; is_send < 2; is_send++) {
            for (Message *first = self->transfers; first && !problem; first = first->next_transfer)
                problem = copy_matched(self, first, is_send);
            if (problem || retire(self) || !waits)
                return problem;
        }
        if (waits_in_vain(self))
            return stop(self);
        await(self, &self->events, events, &self->is_gone);
    }
    return problem;
}

static const char *threads_wait(void *rank) {
    const char *problem = NULL;
    while (((Rank *)rank)->pending && !problem)
        problem = threads_progress(rank, true);
    return problem;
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
        stop(self);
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

static void free_blocks(Rank *rank) {
    for (MessageBlock *block = rank->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
}

int sg_threads_run(int size, sg_rank_fn *rank_main, void *user) {
    if (size <= 0)
        return -1;
    World world = {.size = size,
                   .spins = size <= sysconf(_SC_NPROCESSORS_ONLN) ? SPINS : 0,
                   .queue_count = size < MOST_QUEUES ? size : MOST_QUEUES,
                   .ranks = aligned_alloc(CACHE_LINE, (size_t)size * sizeof(Rank)),
                   .user = user,
                   .mutex = PTHREAD_MUTEX_INITIALIZER};
    // A spare cache line keeps the mailboxes apart.
    size_t stride = (size_t)world.queue_count + CACHE_LINE / sizeof(Queue);
    Queue *queues = calloc((size_t)size * stride, sizeof(Queue));
    int ready = 0;
    for (; world.ranks && queues && ready < size; ready++) {
        Rank *rank = &world.ranks[ready];
        *rank = (Rank){.mailbox_mutex = PTHREAD_MUTEX_INITIALIZER,
                       .mailbox = &queues[(size_t)ready * stride],
                       .mutex = PTHREAD_MUTEX_INITIALIZER,
                       .wake = PTHREAD_COND_INITIALIZER,
                       .world = &world,
                       .transport = {rank, ready, size, NULL, threads_agree, threads_start,
                                     threads_wait, .leave = threads_leave, .revoke = threads_revoke,
                                     .progress = threads_progress}};
        if (!add_block(rank))
            break;
    }
    int made = ready == size ? make_threads(&world, rank_main) : 0;
    for (int i = 0; i < made; i++)
        pthread_join(world.ranks[i].thread, NULL);
    for (int i = 0; i < ready; i++)
        free_blocks(&world.ranks[i]);
    free(queues);
    free(world.ranks);
    return made == size ? world.result : -1;
}
