// The rounds of one move. Each packs a slice of every share that is not contiguous, sends and
// receives the slices, and then unpacks or reduces them. An all-reduce is a reduce-scatter of equal
// chunks, and one more round in which each rank sends its reduced chunk to all. On rank 1 of 3, in
// two slices:
//
//     source     a a' | b b' | c c'
//     round 0    send a and c; receive two terms of b in the scratch memory; reduce them with b
//     round 1    the same for a', b' and c'
//     round 2    send b b' to both; receive a a' and c c' in the target
//
// No round overwrites a term before it is sent, so the target may be the source.
#include "move.h"
#include "numbers.h"

// Adds a box to its target, one run at a time.
static void add_box(const Copier *to, sg_box box) {
    if (!box.loop_count) {
        to->device->fold(to->self, &(sg_fold){box.target, box.target, box.source, 0, 2,
                                              box.run / (int64_t)sg_dtype_size(to->dtype),
                                              to->dtype, SG_SUM, 1, 1});
        return;
    }
    struct sg_loop loop = box.loops[--box.loop_count];
    for (int64_t i = 0; i < loop.count; i++) {
        add_box(to, box);
        box.target = (char *)box.target + loop.target_stride;
        box.source = (const char *)box.source + loop.source_stride;
    }
}

static bool add_patch(void *copier, const Patch *patch) {
    add_box(copier, sg_patch_box(copier, patch));
    return true;
}

static void copy_share(const MoveTask *task, const Communicator *comm, const Share *share,
                       sg_range elements, Way way) {
    Copier copier = {comm->transport.device, comm->transport.self,
                     way == PACK ? task->scratch + share->staged : task->target,
                     way == UNPACK ? task->scratch + share->staged : task->source,
                     task->move->spec.dtype};
    PatchFn *visit = way == UNPACK && task->move->spec.adds ? add_patch : sg_copy_patch;
    if (!length_of(elements) || copier.target == copier.source)
        return;
    if (share->is_one_patch && length_of(elements) == length_of(share->elements)) {
        visit(&copier, &share->patch);
        return;
    }
    Overlap overlap;
    sg_move_overlap(task->move, share->peer, way, &overlap);
    sg_region_each_patch(&overlap.region, elements, way, task->move->spec.element_size, visit,
                         &copier);
}

void sg_move_copy_own(const MovePart *move, const Communicator *comm, char *target,
                      const char *source) {
    copy_share(&(MoveTask){move, source, .target = target}, comm, &move->own, move->own.elements,
               DIRECT);
}

// An empty shard may be NULL, to which not even 0 may be added.
static char *element_at(const MovePart *move, const char *data, int64_t index) {
    return index ? (char *)data + (size_t)index * move->spec.element_size : (char *)data;
}

// Where a slice of a share lies as it travels.
static char *place_of(const MoveTask *task, const Share *share, const char *shard, sg_range slice) {
    return share->offset < 0 ? task->scratch + share->staged
                             : element_at(task->move, shard, share->offset + slice.start);
}

static void add_message(const MovePart *move, sg_parcel *list, int *count, int peer, char *data,
                        int64_t numel) {
    if (numel && peer != move->own_index)
        list[(*count)++] = message_for(move, peer, data, (size_t)numel * move->spec.element_size);
}

// Terms are always taken in the order of the group, so that replicas come out with the same bits.
// This rank's own is in the target already, unless it is contiguous in the source.
static sg_fold reduction_of(const MoveTask *task, int64_t round) {
    const MovePart *move = task->move;
    sg_range slice = sg_move_slice(move, &move->own, round);
    char *target = element_at(move, task->target, slice.start);
    return (sg_fold){.target = target,
                     .own = move->own.offset < 0 ? target
                                                 : place_of(task, &move->own, task->source, slice),
                     .others = move_receives_in_place(move) ? target : task->scratch,
                     .own_index = move->own_index,
                     .term_count = move->peer_count,
                     .count = length_of(slice),
                     .dtype = move->to->shard.dtype,
                     .reduction = move->reduction ? move->reduction : SG_SUM,
                     .multiplier = move->contribution.multiplier,
                     .divisor = move->contribution.divisor};
}

void sg_task_run_locally(const MoveTask *task, const Communicator *comm) {
    const MovePart *move = task->move;
    const sg_operand *to = &move->to->shard;
    const sg_device *device = comm->transport.device;
    // Only other ranks drop it. An empty source may have any address.
    if (move->spec.kind == SG_SLICE && task->target == task->source && move->from->shard.numel)
        return;
    if (length_of(move->own.elements) < to->numel)
        device->fill(comm->transport.self, task->target, to->numel, move->spec.element_size,
                     sg_identity_bits(to->dtype, sg_pending_reduction(to)));
    sg_move_copy_own(move, comm, task->target, task->source);
    if (to->numel && move->contribution.multiplier != move->contribution.divisor)
        device->fold(comm->transport.self,
                     &(sg_fold){task->target, task->target, NULL, 0, 1, to->numel, to->dtype,
                                SG_SUM, move->contribution.multiplier, move->contribution.divisor});
}

bool sg_task_is_collective(const MoveTask *task, const Communicator *comm) {
    sg_move_kind kind = task->move->collective.kind;
    return kind == SG_ALL_REDUCE ? task->source != task->target || comm->transport.reduces_in_place
                                 : kind != SG_EXCHANGE;
}

int64_t sg_task_round_count(const MoveTask *task, const Communicator *comm) {
    const MovePart *move = task->move;
    if (sg_task_is_collective(task, comm))
        return 1;
    return move->rounds.is_tree ? sg_tree_round_count(move)
                                : move->rounds.slices + (move->spec.kind == SG_ALL_REDUCE);
}

static void gather_chunks(const MoveTask *task, Communicator *comm, sg_transfer *transfer) {
    const MovePart *move = task->move;
    for (int i = 0; i < move->peer_count; i++)
        add_message(move, comm->sends, &transfer->send_count, i,
                    element_at(move, task->target, move->own.elements.start),
                    length_of(move->own.elements));
    for (const Share *share = move->sends; share < move->sends + move->send_count; share++)
        add_message(move, comm->receives, &transfer->receive_count, share->peer,
                    element_at(move, task->target, share->elements.start),
                    length_of(share->elements));
}

void sg_task_prepare(const MoveTask *task, Communicator *comm, int64_t round,
                     sg_transfer *transfer) {
    const MovePart *move = task->move;
    if (sg_task_is_collective(task, comm)) {
        *transfer = move->collective;
        transfer->source = task->source;
        transfer->target = task->target;
        return;
    }
    *transfer =
        (sg_transfer){.kind = SG_EXCHANGE, .sends = comm->sends, .receives = comm->receives};
    if (move->rounds.is_tree) {
        sg_tree_prepare(task, comm, round, transfer);
        return;
    }
    if (round == move->rounds.slices) {
        gather_chunks(task, comm, transfer);
        return;
    }
    for (const Share *share = move->sends; share < move->sends + move->send_count; share++) {
        sg_range slice = sg_move_slice(move, share, round);
        if (share->offset < 0 && !share->repeats)
            copy_share(task, comm, share, slice, PACK);
        add_message(move, comm->sends, &transfer->send_count, share->peer,
                    place_of(task, share, task->source, slice), length_of(slice));
    }
    for (const Share *share = move->receives; share < move->receives + move->receive_count;
         share++) {
        sg_range slice = sg_move_slice(move, share, round);
        add_message(move, comm->receives, &transfer->receive_count, share->peer,
                    place_of(task, share, task->target, slice), length_of(slice));
    }
    if (!move_reduces(&move->spec))
        return;
    sg_fold reduction = reduction_of(task, round);
    for (int i = 0; i < move->peer_count; i++)
        add_message(move, comm->receives, &transfer->receive_count, i,
                    element_at(move, reduction.others, transfer->receive_count * reduction.count),
                    reduction.count);
}

void sg_task_copy_own(const MoveTask *task, const Communicator *comm) {
    const MovePart *move = task->move;
    if (move->spec.adds)
        sg_task_run_locally(task, comm);
    else if (!sg_task_is_collective(task, comm) && !move->rounds.is_tree &&
             (!move_reduces(&move->spec) || move->own.offset < 0))
        sg_move_copy_own(move, comm, task->target, task->source);
}

void sg_task_complete(const MoveTask *task, const Communicator *comm, int64_t round) {
    const MovePart *move = task->move;
    if (sg_task_is_collective(task, comm))
        return;
    if (move->rounds.is_tree)
        sg_tree_complete(task, comm, round);
    if (move->rounds.is_tree || round == move->rounds.slices)
        return;
    for (const Share *share = move->receives; share < move->receives + move->receive_count; share++)
        if (share->offset < 0)
            copy_share(task, comm, share, sg_move_slice(move, share, round), UNPACK);
    if (!move_reduces(&move->spec))
        return;
    sg_fold reduction = reduction_of(task, round);
    if (reduction.count)
        comm->transport.device->fold(comm->transport.self, &reduction);
}
