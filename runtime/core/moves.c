// The steps that the runtime carries out itself: moves and views. Moves start in the plan's order
// and end in the same, on every rank, so that ranks never wait for each other in a circle.
#include "context_state.h"

static void observe(sg_context *context, int index) {
    if (!context->options.observe || context->run.failure)
        return;
    const sg_step *step = &context->plan->steps[index];
    sg_operand operands[2];
    for (int i = 0; i < 2; i++)
        operands[i] = buffer_operand(context, context->actions[index].operands[i]);
    sg_observe(context,
               &(sg_call){.op = step->op ? step->op->name : sg_move_kind_name(step->move->kind),
                          .name = step->name,
                          .inputs = &operands[0],
                          .outputs = &operands[1],
                          .input_count = 1,
                          .output_count = 1,
                          .stage_count = 1,
                          .user = context->options.user,
                          .step = index});
}

static int step_in_flight(const Run *run, unsigned age) {
    return run->flying[(run->oldest + age) % SG_MAX_IN_FLIGHT];
}

static void finish_oldest(sg_context *context, unsigned count) {
    Run *run = &context->run;
    for (; count && !context->is_broken; count--) {
        int step = step_in_flight(run, 0);
        const Flight *flight = &run->flights[run->oldest++ % SG_MAX_IN_FLIGHT];
        run->flight_count--;
        sg_check_transport(context, sg_flight_finish(flight, &context->site));
        observe(context, step);
    }
}

void sg_finish_moves(sg_context *context, int step) {
    const Run *run = &context->run;
    unsigned count = 0;
    for (unsigned age = 0; age < run->flight_count; age++) {
        int started = step_in_flight(run, age);
        if (started + context->plan->steps[started].lag < step)
            count = age + 1;
    }
    finish_oldest(context, count);
}

static void launch(sg_context *context, const Action *action, Flight *flight) {
    flight->move = action->move;
    flight->source = buffer_data(context, action->operands[0]);
    flight->target = buffer_data(context, action->operands[1]);
    flight->scratch = context->arena.data + action->scratch;
    sg_check_transport(context, sg_flight_start(flight, &context->site));
}

static void start_move(sg_context *context, int index) {
    Run *run = &context->run;
    const Action *action = &context->actions[index];
    unsigned limit = (unsigned)context->options.overlap;
    if (move_has_two_rounds(action->move) || run->failure)
        finish_oldest(context, run->flight_count);
    if (run->flight_count == SG_MAX_IN_FLIGHT || (limit && run->flight_count == limit))
        finish_oldest(context, 1);
    if (context->is_broken)
        return;
    unsigned place = (run->oldest + run->flight_count++) % SG_MAX_IN_FLIGHT;
    run->flying[place] = index;
    launch(context, action, &run->flights[place]);
    if (action->move->blocking)
        finish_oldest(context, run->flight_count);
}

// A view is a copy where its result has to have memory of its own.
static void take_view(const sg_context *context, const Action *action) {
    const sg_transport *transport = &context->site.transport;
    sg_operand source = buffer_operand(context, action->operands[0]);
    sg_box box = {buffer_data(context, action->operands[1]), source.data,
                  .run = (int64_t)shard_bytes(&source)};
    if (box.run && box.target != box.source)
        transport->device->copy(transport->self, &box);
}

void sg_start_step(sg_context *context, int index) {
    const Action *action = &context->actions[index];
    sg_finish_moves(context, index);
    if (action->move && !move_is_alone(action->move)) {
        start_move(context, index);
        return;
    }
    if (context->run.failure) // as it has if this is a kernel's step
        return;
    if (action->move)
        launch(context, action, &(Flight){0});
    else
        take_view(context, action);
    observe(context, index);
}
