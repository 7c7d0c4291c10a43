// Sorts the plan's steps into tasks and errands, and gives each errand its window in time.
#include "context_state.h"
#include "numbers.h"

#include <stdlib.h>
#include <string.h>

// What is known of a buffer as the steps are read.
typedef struct Use {
    int ready;        // the moment from which a move can read it without waiting
    int first_task;   // that reads it, plus 1; 0 if none does
    int maker_errand; // plus 1
    bool is_identity; // the op `identity` makes this tensor
} Use;

// Pins can add an `identity`, so model code is spared it.
static const sg_collective *move_in(const sg_context *context, const sg_step *step,
                                    const int *operands) {
    static const sg_collective copy = {.kind = SG_SLICE};
    if (!step->op)
        return step->move;
    return strcmp(step->op->name, "identity") == 0 && sg_step_operand_count(step) == 2 &&
                   context->buffers[operands[0]].form == context->buffers[operands[1]].form
               ? &copy
               : NULL;
}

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

static MovePart *move_of(sg_context *context, const Shared *moves, const sg_collective *row,
                         const int *operands) {
    const Form *from = context->buffers[operands[0]].form, *to = context->buffers[operands[1]].form;
    void **shared = sg_shared_at(moves, row, from, to);
    if (*shared)
        return *shared;
    MovePart *move = *shared = sg_move_new(&context->pool, &context->site, row, from, to);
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

static void add_errand(sg_context *context, Use *uses, int index, const int *operands,
                       MovePart *move) {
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

// In `y = identity(f(x))`, the statement's last task is `f`.
static void note_identity(sg_context *context, Use *uses, const int *operands) {
    int source = sg_buffer_tensor(context->plan, operands[0]);
    int result = sg_buffer_tensor(context->plan, operands[1]);
    uses[result].is_identity = true;
    if (strchr(buffer_name(context->plan, source), '~'))
        context->tensors[result].maker = context->tensors[source].maker;
}

// Model code may have no name for an intermediate or an `identity`, and does not write the copy
// that ends a state's update.
static bool is_unnamed(const sg_context *context, const Errand *errand, const Use *uses) {
    return uses[errand->tensor].is_identity ||
           context->buffers[errand->operands[1]].memory != errand->operands[1] ||
           strchr(buffer_name(context->plan, errand->tensor), '~');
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
        Errand *errand = &context->errands[i];
        errand->next_of_tensor = context->tensors[errand->tensor].first_errand;
        context->tensors[errand->tensor].first_errand = i;
        errand->is_implicit |= is_unnamed(context, errand, uses);
        if (errand->is_implicit && errand->after >= 0)
            context->errands[errand->after].is_implicit = true;
    }
}

bool sg_prepare_schedule(sg_context *context, Pool *scratch) {
    const sg_plan *plan = context->plan;
    const int *operands = plan->operands;
    int move_count = 0;
    for (int i = 0; i < plan->step_count; operands += sg_step_operand_count(&plan->steps[i++]))
        move_count += move_in(context, &plan->steps[i], operands) != NULL;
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

    operands = plan->operands;
    for (int i = 0; i < plan->step_count; operands += sg_step_operand_count(&plan->steps[i++])) {
        const sg_collective *row = move_in(context, &plan->steps[i], operands);
        if (!row) {
            add_task(context, uses, i, operands);
            continue;
        }
        MovePart *move = move_of(context, &moves, row, operands);
        if (!move)
            return false;
        add_errand(context, uses, i, operands, move);
        if (plan->steps[i].op)
            note_identity(context, uses, operands);
    }
    link_errands(context, uses);
    return true;
}
