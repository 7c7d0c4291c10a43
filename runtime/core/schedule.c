// Sorts the plan's steps into tasks and errands, and gives each errand its window in time.
#include "context_state.h"
#include "numbers.h"

#include <stdlib.h>

// What is known of a buffer as the steps are read.
typedef struct Use {
    int ready;        // the moment from which a move can read it without waiting
    int first_task;   // that reads it, plus 1; 0 if none does
    int maker_errand; // plus 1
} Use;

static void add_task(sg_context *context, Use *uses, int index, const int *operands) {
    const sg_step *step = &context->plan->steps[index];
    int now = context->task_count++;
    uint64_t seed =
        hash_text(context->options.seed, step->seed_name ? step->seed_name : step->name);
    context->tasks[now] = (Task){.step = index, .operands = operands, .seed = seed};
    for (int i = 0; i < sg_step_operand_count(step); i++) {
        Use *use = &uses[operands[i]];
        if (i >= step->op->input_count) {
            use->ready = now + 1;
            context->tensors[sg_buffer_tensor(context->plan, operands[i])].maker = now;
        } else if (!use->first_task) {
            use->first_task = now + 1;
        }
    }
}

static Move *move_of(sg_context *context, const Shared *moves, const sg_collective *row,
                     const int *operands) {
    const Form *from = context->buffers[operands[0]].form, *to = context->buffers[operands[1]].form;
    void **shared = sg_shared_at(moves, row, from, to);
    if (*shared)
        return *shared;
    Move *move = *shared = sg_move_new(&context->pool, &context->site, row, from, to);
    if (move) {
        move->next = context->moves;
        context->moves = move;
    }
    return move;
}

static bool is_state(const sg_context *context, int buffer) {
    int memory = context->buffers[buffer].memory;
    return is_tensor(context->plan, memory) && context->plan->tensors[memory].role == SG_STATE;
}

static void add_errand(sg_context *context, Use *uses, int index, const int *operands, Move *move) {
    int due = context->task_count;
    // An update overwrites a state, so its moves keep their places among the other steps.
    bool touches_state = is_state(context, operands[0]) || is_state(context, operands[1]);
    int slack = touches_state ? 0 : context->options.overlap;
    int earliest = (int)greatest(uses[operands[0]].ready, due - slack);
    context->errands[context->errand_count++] =
        (Errand){.step = index,
                 .tensor = sg_buffer_tensor(context->plan, operands[1]),
                 .operands = operands,
                 .move = move,
                 .earliest = earliest,
                 .due = due,
                 .touches_state = touches_state};
    uses[operands[1]].ready = move_is_alone(move) ? earliest : due;
}

static int by_earliest(const void *left, const void *right) {
    const Errand *a = left, *b = right;
    return a->earliest != b->earliest ? a->earliest - b->earliest : a->step - b->step;
}

static int latest_end(const sg_context *context, const Errand *errand, const Use *result) {
    if (errand->touches_state || move_is_alone(errand->move))
        return errand->due;
    int needed = result->first_task ? result->first_task - 1 : context->task_count;
    return (int)least(needed, (int64_t)errand->due + context->options.overlap);
}

static void link_errands(sg_context *context, Use *uses) {
    if (context->options.overlap)
        qsort(context->errands, (size_t)context->errand_count, sizeof(Errand), by_earliest);
    for (int i = 0; i < context->errand_count; i++) {
        Errand *errand = &context->errands[i];
        errand->latest = latest_end(context, errand, &uses[errand->operands[1]]);
        errand->after = uses[errand->operands[0]].maker_errand - 1;
        uses[errand->operands[1]].maker_errand = i + 1;
        context->tasks[errand->due].errands_before = i + 1;
    }
    for (int i = context->errand_count - 1; i >= 0; i--) {
        int *first = &context->tensors[context->errands[i].tensor].first_errand;
        context->errands[i].next_of_tensor = *first;
        *first = i;
    }
}

bool sg_prepare_schedule(sg_context *context, Pool *scratch) {
    const sg_plan *plan = context->plan;
    int move_count = 0;
    for (int i = 0; i < plan->step_count; i++)
        move_count += !plan->steps[i].op;
    Shared moves;
    Use *uses = TAKE(scratch, Use, plan->tensor_count + plan->copy_count);
    context->tensors = TAKE(&context->pool, TensorSteps, plan->tensor_count);
    context->errands = TAKE(&context->pool, Errand, move_count);
    // One task more stands for the end of the run.
    context->tasks = TAKE(&context->pool, Task, plan->step_count - move_count + 1);
    if (!uses || !context->tensors || !context->errands || !context->tasks ||
        !sg_shared_init(&moves, scratch, (size_t)move_count))
        return false;
    for (int i = 0; i < plan->tensor_count; i++)
        context->tensors[i] = (TensorSteps){-1, -1};

    const int *operands = plan->operands;
    for (int i = 0; i < plan->step_count; operands += sg_step_operand_count(&plan->steps[i++])) {
        if (plan->steps[i].op) {
            add_task(context, uses, i, operands);
            continue;
        }
        Move *move = move_of(context, &moves, plan->steps[i].move, operands);
        if (!move)
            return false;
        add_errand(context, uses, i, operands, move);
    }
    link_errands(context, uses);
    return true;
}
