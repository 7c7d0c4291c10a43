// Starts and finishes the moves of a run. Both happen in one fixed order, whatever model code asks
// for first, so that ranks never wait for each other in a circle.
#include "context_state.h"

static void observe_errand(sg_context *context, const Errand *errand) {
    if (!context->options.observe || context->run.failure)
        return;
    sg_operand operands[2] = {errand->move->from->shard, errand->move->to->shard};
    for (int i = 0; i < 2; i++)
        operands[i].data = buffer_data(context, errand->operands[i]);
    const sg_step *step = &context->plan->steps[errand->step];
    sg_observe(context,
               &(sg_call){.op = step->op ? step->op->name : sg_move_kind_name(step->move->kind),
                          .name = step->name,
                          .inputs = &operands[0],
                          .outputs = &operands[1],
                          .input_count = 1,
                          .output_count = 1,
                          .stage_count = 1,
                          .user = context->options.user,
                          .step = errand->step});
}

static int flying_at(const Run *run, unsigned age) {
    return run->flying[(run->oldest + age) % SG_MAX_IN_FLIGHT];
}

void sg_finish_errands(sg_context *context, int count) {
    Run *run = &context->run;
    while (run->flight_count && flying_at(run, 0) < count && !context->is_broken) {
        const Errand *errand = &context->errands[flying_at(run, 0)];
        const Flight *flight = &run->flights[run->oldest++ % SG_MAX_IN_FLIGHT];
        run->flight_count--;
        sg_check_transport(context, sg_flight_finish(flight, &context->site));
        observe_errand(context, errand);
    }
}

void sg_finish_overdue(sg_context *context) {
    const Run *run = &context->run;
    int count = 0;
    for (unsigned age = 0; age < run->flight_count; age++)
        if (context->errands[flying_at(run, age)].latest <= run->now)
            count = flying_at(run, age) + 1;
    sg_finish_errands(context, count);
}

static void launch(sg_context *context, const Errand *errand, Flight *flight) {
    flight->move = errand->move;
    flight->source = buffer_data(context, errand->operands[0]);
    flight->target = buffer_data(context, errand->operands[1]);
    flight->scratch = context->arena.data + errand->scratch;
    sg_check_transport(context, sg_flight_start(flight, &context->site));
}

static void start_errand(sg_context *context, int index) {
    Run *run = &context->run;
    const Errand *errand = &context->errands[index];
    if (run->flight_count)
        sg_finish_errands(context, errand->after + 1);
    if (move_is_alone(errand->move)) {
        if (!run->failure)
            launch(context, errand, &(Flight){0});
        observe_errand(context, errand);
        return;
    }
    if (move_has_two_rounds(errand->move) || run->failure)
        sg_finish_errands(context, index);
    if (run->flight_count == SG_MAX_IN_FLIGHT)
        sg_finish_errands(context, flying_at(run, 0) + 1);
    if (context->is_broken)
        return;
    unsigned place = (run->oldest + run->flight_count++) % SG_MAX_IN_FLIGHT;
    run->flying[place] = index;
    launch(context, errand, &run->flights[place]);
    if (context->site.blocking || errand->touches_state)
        sg_finish_errands(context, index + 1);
}

void sg_start_errands(sg_context *context, int count) {
    while (context->run.started < count && !context->is_broken)
        start_errand(context, context->run.started++);
}
