// A move under way, or a bucket of them, as a state machine that never blocks on a transport with
// `progress`.
//
// A bucket's moves go in batches: as many, in order, as fit in the scratch memory together. A batch
// takes its rounds in step, and each round is one launch. With room for 32 MiB:
//
//     move      a    b    c    d    e
//     scratch   0    8    20   32   0
//     rounds    1    1    2    3    1
//     launches  a b c,  c,     d e,  d,  d
//
// So a bucket of contiguous gathers, or of collectives that the transport offers, is one launch.
// Batches follow from the bounds for all ranks, so the ranks of a group make the same ones.
#include "move.h"
#include "numbers.h"
#include "routing.h"

void sg_request_init(MoveRequest *request, Communicator *comm, int task_count, char *scratch) {
    Channel *channel = request->tasks->move->channel;
    for (int i = 1; i < task_count; i++)
        channel = request->tasks[i].move->channel == channel ? channel : &comm->world;
    *request =
        (MoveRequest){request->tasks, task_count, scratch, channel, .turn = channel->started++};
}

static void take_batch(MoveRequest *request, const Communicator *comm) {
    size_t bound = 0, used = 0;
    for (request->round_count = 0; request->end < request->task_count; request->end++) {
        MoveTask *task = &request->tasks[request->end];
        if (!sg_task_is_collective(task, comm) && task->move->rounds.scratch) {
            if (bound && aligned(bound) + task->move->rounds.scratch > scratch_limit(comm))
                return;
            bound = aligned(bound) + task->move->rounds.scratch;
            task->scratch = request->scratch + aligned(used);
            used = task->move->scratch_bytes ? aligned(used) + task->move->scratch_bytes : used;
        }
        task->round_count = task->routing ? 1 : sg_task_round_count(task, comm);
        request->round_count = greatest(request->round_count, task->round_count);
    }
}

// A routed move's one round has several parts.
static const char *start_transfer(MoveRequest *request, Communicator *comm, const MoveTask *task,
                                  int part, bool has_more) {
    const sg_transport *transport = &comm->transport;
    sg_transfer transfer;
    if (task->routing)
        sg_routed_prepare(task, comm, part, &transfer);
    else
        sg_task_prepare(task, comm, request->round, &transfer);
    transfer.group = transfer.kind != SG_EXCHANGE ? task->move->channel->group
                     : transport->fork            ? request->channel->group
                                                  : NULL;
    transfer.blocking = !transport->progress;
    transfer.has_more = has_more;
    transfer.tag = request->channel->tag;
    transfer.pending = transport->progress ? &request->pending : NULL;
    const char *problem = transport->start(transport->self, &transfer);
    if (!problem && task->routing)
        sg_routed_copy_own(task, comm, part);
    else if (!problem && !request->round)
        sg_task_copy_own(task, comm);
    return problem || transport->progress ? problem : transport->wait(transport->self);
}

static const char *start_round(MoveRequest *request, Communicator *comm) {
    const MoveTask *last = &request->tasks[request->end - 1];
    while (last->round_count <= request->round)
        last--;
    const char *problem = NULL;
    for (const MoveTask *task = &request->tasks[request->first]; task <= last; task++) {
        int parts = task->round_count <= request->round ? 0
                    : task->routing                     ? sg_routed_part_count(task)
                                                        : 1;
        for (int part = 0; !problem && part < parts; part++)
            problem = start_transfer(request, comm, task, part, task != last || part + 1 < parts);
    }
    return problem;
}

const char *sg_request_advance(MoveRequest *request, Communicator *comm) {
    if (!request->end && request->turn != request->channel->posted)
        return NULL;
    while (!request->pending && !request_is_done(request)) {
        if (!request->round)
            take_batch(request, comm);
        for (int i = request->first; request->round && i < request->end; i++)
            if (request->round <= request->tasks[i].round_count && !request->tasks[i].routing)
                sg_task_complete(&request->tasks[i], comm, request->round - 1);
        if (request->round == request->round_count) {
            request->first = request->end;
            request->round = 0;
            continue;
        }
        const char *problem = start_round(request, comm);
        if (problem)
            return problem;
        if (++request->round == request->round_count && request->end == request->task_count)
            request->channel->posted++;
    }
    return NULL;
}
