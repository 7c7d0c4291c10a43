// The steps that the runtime carries out itself. A move starts at its step, a bucket at its last
// step, and each is finished once its deadline is past, whatever else is under way.
//
// Ranks start their moves in one global order, and that alone rules out deadlock. Take the first
// move in that order that some rank of its group has not started. That rank can only be waiting for
// an earlier move, which all have started. Its later rounds need the peers' help, and get it, since
// a rank that waits for one move advances all. Without `progress`, a move takes all its rounds as
// it starts: on a stream of its own after `fork`, and otherwise blocking.
#include "context_state.h"

#include <limits.h>

struct ActiveMove {
    MoveRequest request;
    int first_step;
    int last_turn, last_step; // its deadline: the last that may run before it ends
    int microbatch, event;
    bool is_forked;
};

static bool is_joined_by_next(const sg_plan *plan, int step) {
    return step + 1 < plan->step_count && plan->steps[step + 1].joins;
}

bool sg_prepare_moves(sg_context *context) {
    int largest = 0;
    for (int i = 0, size = 0; i < context->plan->step_count; i++) {
        size = context->plan->steps[i].joins ? size + 1 : 1;
        largest = size > largest ? size : largest;
    }
    ActiveMove *slots = TAKE(&context->pool, ActiveMove, SG_MAX_IN_FLIGHT);
    MoveTask *tasks = TAKE(&context->pool, MoveTask, (size_t)largest * SG_MAX_IN_FLIGHT);
    for (int i = 0; slots && tasks && i < SG_MAX_IN_FLIGHT; i++, tasks += largest) {
        slots[i] = (ActiveMove){.request.tasks = tasks, .event = i};
        context->run.active[i] = &slots[i];
    }
    return slots && tasks && sg_channels_assign(&context->comm, context->moves, &context->pool);
}

// `task` is NULL for an op.
static void observe(sg_context *context, int index, int microbatch, const MoveTask *task) {
    if (!context->options.observe || context->run.failure)
        return;
    const sg_step *step = &context->plan->steps[index];
    sg_operand operands[2];
    for (int i = 0; i < 2; i++)
        operands[i] = buffer_operand(context, context->actions[index].operands[i]);
    if (task) {
        operands[0].data = (char *)task->source;
        operands[1].data = task->target;
    }
    sg_observe(context,
               &(sg_call){.op = step->op ? step->op->name : sg_move_kind_name(step->move->kind),
                          .name = step->name,
                          .inputs = &operands[0],
                          .outputs = &operands[1],
                          .input_count = 1,
                          .output_count = 1,
                          .stage_count = 1,
                          .user = context->options.user,
                          .step = index,
                          .microbatch = microbatch});
}

// Takes in what has arrived, and starts the rounds that were waiting for it.
static void make_progress(sg_context *context, bool waits) {
    const sg_transport *transport = &context->comm.transport;
    const char *problem = transport->progress(transport->self, waits);
    for (int i = 0; !problem && i < context->run.active_count; i++)
        problem = sg_request_advance(&context->run.active[i]->request, &context->comm);
    sg_check_transport(context, problem);
}

static void finish(sg_context *context, int place) {
    const sg_transport *transport = &context->comm.transport;
    Run *run = &context->run;
    ActiveMove *active = run->active[place];
    while (!request_is_done(&active->request) && !context->is_broken)
        make_progress(context, true);
    if (active->is_forked && !context->is_broken)
        sg_check_transport(context, transport->join(transport->self, active->event));
    for (run->active_count--; place < run->active_count; place++)
        run->active[place] = run->active[place + 1];
    run->active[place] = active;
    for (int i = 0; i < active->request.task_count; i++) {
        if (active->request.tasks[i].routing && !context->is_broken)
            sg_routed_finish(context, active->first_step + i, &active->request.tasks[i]);
        observe(context, active->first_step + i, active->microbatch, &active->request.tasks[i]);
    }
}

void sg_finish_moves(sg_context *context, int step) {
    const Run *run = &context->run;
    bool any_waiting = false;
    for (int i = 0; i < run->active_count;) {
        if (run->active[i]->last_turn < run->turn ||
            (run->active[i]->last_turn == run->turn && run->active[i]->last_step < step))
            finish(context, i);
        else
            any_waiting |= !request_is_done(&run->active[i++]->request);
    }
    if (any_waiting && !context->is_broken)
        make_progress(context, false);
}

static MoveTask task_of(const sg_context *context, int step) {
    const Action *action = &context->actions[step];
    const Routing *routing = context->buffers[action->operands[0]].routing;
    return (MoveTask){action->move, buffer_data(context, action->operands[0]),
                      .target = buffer_data(context, action->operands[1]),
                      .routing = routing ? routing : context->buffers[action->operands[1]].routing,
                      .microbatch = context->run.microbatch};
}

static void launch(sg_context *context, int first, int last) {
    const sg_transport *transport = &context->comm.transport;
    Run *run = &context->run;
    int lag = context->plan->steps[last].lag, limit = context->options.overlap;
    if (run->active_count == SG_MAX_IN_FLIGHT || (limit && run->active_count == limit))
        finish(context, 0);
    if (context->is_broken)
        return;
    ActiveMove *active = run->active[run->active_count++];
    MoveRequest *request = &active->request;
    active->last_turn = context->plan->turn_count
                            ? turn_deadline(context->plan, context->view.coords, run->turn)
                            : run->turn;
    active->last_step = active->last_turn > run->turn ? INT_MAX : last + lag;
    bool blocks = active->last_step == last || limit == 1;
    active->first_step = first;
    active->microbatch = run->microbatch;
    active->is_forked = !blocks && transport->fork;
    for (int i = first; i <= last; i++)
        request->tasks[i - first] = task_of(context, i);
    sg_request_init(request, &context->comm, last + 1 - first,
                    arena_data(context, context->actions[last].scratch, run->microbatch));

    const char *problem =
        active->is_forked ? transport->fork(transport->self, request->channel->group) : NULL;
    problem = problem ? problem : sg_request_advance(request, &context->comm);
    if (!problem && active->is_forked)
        problem = transport->record(transport->self, active->event);
    sg_check_transport(context, problem);
    if (blocks)
        finish(context, run->active_count - 1);
}

// A rank that has failed still sends the results of the steps that it leaves out, and other ranks'
// kernels may take them for indices. So it makes its integers 0.
static void leave_out(const sg_context *context, int step) {
    const sg_transport *transport = &context->comm.transport;
    const sg_step *row = &context->plan->steps[step];
    const int *operands = context->actions[step].operands;
    int input_count = sg_step_input_count(row);
    for (int i = input_count; !context->is_broken && i < sg_step_operand_count(row); i++) {
        sg_operand result = buffer_operand(context, operands[i]);
        bool is_kept = is_stored(context->plan, context->buffers[operands[i]].memory) ||
                       (input_count && result.data == buffer_data(context, operands[0]));
        if (result.numel && !is_kept && !sg_dtype_is_float(sg_dtype_real(result.dtype)))
            transport->device->fill(transport->self, result.data, result.numel,
                                    sg_dtype_size(result.dtype), 0);
    }
}

// A rank that has failed leaves out only the moves that no other rank depends on.
static void start_bucket(sg_context *context, int last) {
    int first = last + 1;
    bool is_local = true;
    do
        is_local &= context->actions[--first].move->is_local;
    while (context->plan->steps[first].joins);
    if (!is_local)
        launch(context, first, last);
    for (int i = first; is_local && i <= last; i++) {
        if (context->run.failure) {
            leave_out(context, i);
            continue;
        }
        MoveTask task = task_of(context, i);
        if (task.routing) {
            sg_routed_run_locally(&task, &context->comm);
            sg_routed_finish(context, i, &task);
        } else {
            sg_task_run_locally(&task, &context->comm);
        }
        observe(context, i, context->run.microbatch, &task);
    }
}

void sg_start_step(sg_context *context, int index) {
    const Action *action = &context->actions[index];
    sg_finish_moves(context, index);
    if (action->move && !is_joined_by_next(context->plan, index))
        start_bucket(context, index);
    if (!action->move && context->run.failure)
        leave_out(context, index);
    if (action->move || context->run.failure) // as it has if this is a kernel's step
        return;
    sg_run_builtin(context, index);
    observe(context, index, context->run.microbatch, NULL);
}
