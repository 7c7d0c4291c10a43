// A small collective in a large group. Sent directly it would take a message to every peer, so it
// goes up a tree to the group's first rank instead, and the result comes down again. Each level is
// a round, in which a rank has at most three messages. Among 18 ranks:
//
//     round 0    0 <- 1 2 3    4 <- 5 6 7    8 <- 9 10 11    12 <- 13 14 15    16 <- 17
//     round 1    0 <- 4 8 12
//     round 2    0 <- 16
//     3 to 5     the same the other way, from 0 -> 16 on
//
// All get the bits of the first rank. Terms go up in the type of their arithmetic, so small floats
// are rounded once. A reduce-scatter is an all-reduce of which each rank keeps its part. For a
// gather each rank puts its shard among zeros, and the bytes are merged by `or`.
//
// The scratch memory holds the rank's total so far, and then the totals of its children.
#include "move.h"
#include "numbers.h"

#include <string.h>

static int64_t level_count(const MovePart *move) {
    int64_t levels = 0;
    for (int64_t span = 1; span < move->peer_count; span *= TREE_RADIX)
        levels++;
    return levels;
}

int64_t sg_tree_round_count(const MovePart *move) {
    return 2 * level_count(move);
}

// This rank's place in a round.
typedef struct TreeLevel {
    bool goes_up, is_top, is_last;
    int parent, child_count, stride; // -1, or 0, if it has none at this level
    int64_t numel;
    size_t total_bytes;
    char *result;
} TreeLevel;

static TreeLevel level_of(const MoveTask *task, int64_t round) {
    const MovePart *move = task->move;
    int64_t levels = level_count(move);
    TreeLevel level = {round < levels, round == levels - 1, round == 2 * levels - 1, -1,
                       .stride = 1};
    for (int64_t below = level.goes_up ? round : 2 * levels - 1 - round; below; below--)
        level.stride *= TREE_RADIX;
    int digit = move->own_index / level.stride % TREE_RADIX;
    if (move->own_index % level.stride == 0 && digit)
        level.parent = move->own_index - digit * level.stride;
    else if (move->own_index % level.stride == 0)
        level.child_count =
            (int)least(TREE_RADIX - 1, (move->peer_count - 1 - move->own_index) / level.stride);
    level.numel = move_reduces(&move->spec) ? move->from->shard.numel : move->to->shard.numel;
    level.total_bytes = (size_t)level.numel * sg_tree_element_size(&move->spec);
    level.result =
        move->spec.kind == SG_REDUCE_SCATTER ? task->scratch + level.total_bytes : task->target;
    return level;
}

void sg_tree_prepare(const MoveTask *task, Communicator *comm, int64_t round,
                     sg_transfer *transfer) {
    const MovePart *move = task->move;
    TreeLevel level = level_of(task, round);
    if (!level.numel)
        return;
    if (!round && move_reduces(&move->spec)) {
        sg_widen(task->scratch, task->source, move->spec.dtype, (size_t)level.numel);
    } else if (!round) {
        memset(task->scratch, 0, level.total_bytes);
        sg_move_copy_own(move, comm, task->scratch, task->source);
    }
    char *data = level.goes_up ? task->scratch : level.result;
    size_t bytes =
        level.goes_up ? level.total_bytes : (size_t)level.numel * move->spec.element_size;
    sg_parcel *with_parent = level.goes_up ? comm->sends : comm->receives;
    sg_parcel *with_children = level.goes_up ? comm->receives : comm->sends;
    if (level.parent >= 0)
        *with_parent = message_for(move, level.parent, data, bytes);
    for (int child = 1; child <= level.child_count; child++)
        with_children[child - 1] =
            message_for(move, move->own_index + child * level.stride,
                        level.goes_up ? data + (size_t)child * bytes : data, bytes);
    transfer->send_count = level.goes_up ? level.parent >= 0 : level.child_count;
    transfer->receive_count = level.goes_up ? level.child_count : level.parent >= 0;
}

static void merge_bytes(char *restrict total, const char *restrict more, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        total[i] = (char)(total[i] | more[i]);
}

void sg_tree_complete(const MoveTask *task, const Communicator *comm, int64_t round) {
    const MovePart *move = task->move;
    TreeLevel level = level_of(task, round);
    char *total = task->scratch;
    if (level.is_last && move->spec.kind == SG_REDUCE_SCATTER)
        sg_move_copy_own(move, comm, task->target, level.result);
    if (!level.goes_up || !level.child_count || !level.numel)
        return;
    if (move_reduces(&move->spec)) {
        sg_host_reduce(NULL,
                       &(sg_fold){total, total, total + level.total_bytes, 0, 1 + level.child_count,
                                  level.numel, sg_wide_dtype(move->spec.dtype), move->reduction,
                                  level.is_top ? move->contribution.multiplier : 1,
                                  level.is_top ? move->contribution.divisor : 1});
        if (level.is_top)
            sg_narrow(level.result, total, move->spec.dtype, (size_t)level.numel);
        return;
    }
    for (int child = 1; child <= level.child_count; child++)
        merge_bytes(total, total + (size_t)child * level.total_bytes, level.total_bytes);
    if (level.is_top)
        memcpy(level.result, total, level.total_bytes);
}
