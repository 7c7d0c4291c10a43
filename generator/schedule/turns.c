// Passes go in the order of their starts in the timetable, and a transfer goes where the pass that
// feeds it ends. Both of its ranks start it there, between two of their own passes, so no order can
// deadlock, even if every send waits for its receive: see runtime/core/moves.c.
//
//     rank 0   F0 |  F1  |  F2  |          transfer 0 is sent by F2, as rank 1 may come to it late,
//     rank 1      |  F0     |  F1          and received by F0, which reads it
#include "schedule/turns.h"

#include <stdlib.h>

// It is kept small, since there may be millions to sort.
typedef struct Event {
    int64_t time; // twice the timetable's, and 1 more for a pass
    const Turn *turn;
} Event;

typedef VEC(Event) Events;

static int compare_events(const void *left, const void *right) {
    const Event *a = left, *b = right;
    return a->time != b->time ? a->time < b->time ? -1 : 1 : a->turn < b->turn ? -1 : 1;
}

static Events list_events(Arena *arena, const Plan *plan) {
    const sg_program *programs = plan->programs.at;
    int(*of_action)[ACTION_KINDS] =
        arena_alloc(arena, (size_t)plan->timetable.stage_count, sizeof *of_action);
    for (int i = 0; i < (int)plan->programs.count - 1; i++)
        if (programs[i].phase != SG_TRANSFER)
            of_action[programs[i].stage]
                     [programs[i].phase == SG_WEIGHTS ? ACTION_W : (int)programs[i].phase] = 1 + i;
    size_t room = plan->programs.count * (size_t)plan->graph->microbatches;
    Events events = {NEW_ARRAY(arena, Event, room), .capacity = room};
    Turn *next = NEW_ARRAY(arena, Turn, room);
    for (int rank = 0; rank < plan->timetable.ranks; rank++) {
        RankOrder *order = &plan->timetable.orders[rank], all = *order;
        order->count = 0; // those without steps drop out
        EACH (listed, all) {
            int program = of_action[listed->stage][listed->kind] - 1;
            if (program < 0)
                continue;
            PipelineAction *action = &order->at[order->count++];
            *action = *listed;
            sg_turn row = {program, .microbatch = action->microbatch};
            *next = (Turn){row, action};
            PUSH(arena, events, (Event){2 * action->start + 1, next++});
            while (programs[++row.program].phase == SG_TRANSFER) {
                *next = (Turn){row, NULL};
                PUSH(arena, events, (Event){2 * action->end, next++});
            }
        }
    }
    qsort(events.at, events.count, sizeof *events.at, compare_events);
    return events;
}

// A transfer must arrive before the first turn that reads any of it.
static void set_receive_deadlines(Arena *arena, const Plan *plan) {
    size_t microbatches = (size_t)plan->graph->microbatches;
    int last = (int)plan->turns.count - 1,
        *turn_of = NEW_ARRAY(arena, int, plan->programs.count *microbatches);
    int *latest_reader = NEW_ARRAY(arena, int, plan->programs.count);
    for (int i = 0; i < last; i++) {
        sg_turn *row = &plan->turns.at[i].row;
        turn_of[(size_t)row->program * microbatches + (size_t)row->microbatch] = i;
        row->received_by = plan->turns.at[i].action ? 0 : last;
    }
    EACH (entry, plan->steps)
        for (int i = 0; i < (*entry)->input_count; i++) {
            const Step *step = *entry, *maker = step->inputs[i]->made_by;
            if (!maker || plan->programs.at[maker->program].phase != SG_TRANSFER ||
                step->phase == PHASE_UPDATE || latest_reader[maker->program] == step->program)
                continue;
            latest_reader[maker->program] = step->program;
            for (size_t m = 0; m < microbatches; m++) {
                int *deadline = &plan->turns.at[turn_of[(size_t)maker->program * microbatches + m]]
                                     .row.received_by;
                *deadline =
                    (int)min_of(*deadline, turn_of[(size_t)step->program * microbatches + m]);
            }
        }
}

// The sender waits only before a pass that starts after the receiver has come to the transfer.
static void set_send_deadlines(Arena *arena, const Plan *plan, Events events) {
    int ranks = plan->timetable.ranks, last = (int)events.count;
    int *next_pass = NEW_ARRAY(arena, int, last), *upcoming = NEW_ARRAY(arena, int, ranks);
    int64_t *busy_until = NEW_ARRAY(arena, int64_t, ranks);
    for (int rank = 0; rank < ranks; rank++)
        upcoming[rank] = last;
    for (int i = last; i--;) {
        int *own = &upcoming[plan->programs.at[plan->turns.at[i].row.program].owner];
        next_pass[i] = *own;
        *own = plan->turns.at[i].action ? i : *own;
    }
    for (int i = 0; i < last; i++) {
        Turn *turn = &plan->turns.at[i];
        const sg_program *program = &plan->programs.at[turn->row.program];
        if (turn->action) {
            busy_until[program->owner] = turn->action->end;
            continue;
        }
        int64_t begun = max_of(busy_until[program->peer], events.at[i].time / 2);
        int *deadline = &turn->row.sent_by;
        for (*deadline = next_pass[i]; *deadline < last && events.at[*deadline].time / 2 <= begun;)
            *deadline = next_pass[*deadline];
    }
}

void order_turns(Plan *plan) {
    Arena *scratch = arena_scratch(plan->arena);
    Events events = list_events(scratch, plan);
    plan->turns.at = NEW_ARRAY(plan->arena, Turn, plan->turns.capacity = events.count + 1);
    EACH (event, events)
        PUSH(plan->arena, plan->turns, *event->turn);
    PUSH(
        plan->arena, plan->turns,
        (Turn){{(int)plan->programs.count - 1, .microbatch = plan->graph->microbatches - 1}, NULL});
    set_receive_deadlines(scratch, plan);
    set_send_deadlines(scratch, plan, events);
    arena_free(scratch);
}
